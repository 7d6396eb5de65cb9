import sys

import psutil
import pytest
from click.testing import CliRunner

from skewtune.cli import COMMANDS, main
from tests.processes import run_command


def format_rows(labels, cell="1.5"):
    lines = [f"{n * 7 % 11}.25,{cell if n == 3 else n % 4},{c}" for n, c in enumerate(labels)]
    return "\n".join(["a,b,label", *lines])


VALID_TEXT = format_rows("nnnp" * 6)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (None, [], "t.csv"),
        (VALID_TEXT, ["--target", "lable"], "label"),
        (format_rows("n" * 20), [], "one class"),
        (format_rows("n" * 20 + "pp"), [], "'p' has 2 rows"),
        (format_rows("nnnp" * 6, "inf"), [], "infinite"),
        (format_rows("np" * 9), [], "already balanced"),
        (VALID_TEXT, ["--classifier", "knm"], "knn"),
        (VALID_TEXT, ["--method", "smote"], "spectral-smote"),
        (VALID_TEXT, ["--method", "bpso", "--searcher", "mpa"], "cannot tune"),
        (VALID_TEXT, ["--execution", "local", "--address", "auto"], "without Ray"),
        (VALID_TEXT, ["--storage", "nowhere://x"], "--storage"),
        (VALID_TEXT, ["--out", "taken"], "already holds results"),
        (VALID_TEXT, ["--resume"], "give --out"),
    ],
)
def test_invalid_input_gives_short_error_and_changes_nothing(
    tmp_path, monkeypatch, text, options, cause
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ray.init", lambda *a, **k: pytest.fail("ray.init was called"))
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "resampled.csv").write_text("mine")
    if text:
        (tmp_path / "t.csv").write_text(text)
    children = psutil.Process().children()
    before = set(tmp_path.rglob("*"))
    result = CliRunner().invoke(main, ["search", "t.csv", "--target", "label", *options])
    assert result.exit_code == 2
    message = result.stderr[result.stderr.index("Error: ") :]
    assert cause in message
    assert len(message.splitlines()) <= 2
    assert set(tmp_path.rglob("*")) == before
    assert psutil.Process().children() == children


def test_help_imports_no_heavy_library():
    program = (
        "import sys, skewtune, skewtune.search; from skewtune.cli import main\n"
        "main(['--help'], standalone_mode=False)\n"
        "assert not {'ray', 'numba', 'numpy', 'pandas'} & set(sys.modules)"
    )
    help_text = run_command([sys.executable, "-c", program]).stdout
    assert all(command in help_text for command in COMMANDS)
