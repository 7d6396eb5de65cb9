import json
import sys
from pathlib import Path

from tests.processes import run_command


def test_wheel_runs_compiled_search_outside_checkout(tmp_path, monkeypatch, shared):
    for name in ("NUMBA_BOUNDSCHECK", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    site, python = tmp_path / "site", [sys.executable, "-m"]
    run_command(
        [*python, "build", "--wheel", "--no-isolation", "-o", tmp_path, Path(__file__).parents[1]]
    )
    [wheel] = tmp_path.glob("*.whl")
    run_command([*python, "pip", "install", "--no-deps", "--no-index", "--target", site, wheel])

    search = "search", shared("data/TOX_171.mat"), "--positive=3", "--budget=20", "--out=out"
    printed = run_command([*python, "skewtune", *search], cwd=tmp_path, PYTHONPATH=str(site))

    assert list(site.rglob("*.nbi")), "no kernel was compiled and cached in the installed package"
    result = json.loads((tmp_path / "out" / "summary.json").read_text())["result"]
    assert (result["execution"], result["evaluations"]) == ("trial", 20)
    assert result["classes"]["3"] == {"before": 39, "after": 132}
    assert "best tuning score" in printed.stderr
    assert "ray" not in printed.stderr.lower()
