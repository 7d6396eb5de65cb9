"""The ``python`` and ``bash`` blocks of this manual and of the first release's, and its links."""

import re
import runpy
from pathlib import Path

import pytest

from tests.processes import run_command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED_PAGES = sorted((ROOT / "tests/fixtures/version1/manual").glob("*.md"))


def extract_code(page, language):
    text = page.read_text(encoding="utf-8")
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S))


def collect_scripts(language):
    """Return each distinct page script once: an unchanged released page needs no second run."""
    scripts = {extract_code(page, language): page for page in [*RELEASED_PAGES, *PAGES]}
    return [
        pytest.param(code, id=f"{page.parent.name}-{page.stem}")
        for code, page in scripts.items()
        if code
    ]


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("code", collect_scripts("bash"))
def test_bash_snippets_run(code):
    run_command(["bash", "-euo", "pipefail", "-c", code])


@pytest.mark.usefixtures("ray_cluster")
@pytest.mark.parametrize("code", collect_scripts("python"))
def test_python_snippets_run(code):
    Path("page.py").write_text(code, encoding="utf-8")
    runpy.run_path("page.py", run_name="__main__")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
