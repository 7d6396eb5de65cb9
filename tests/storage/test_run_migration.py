import json
import shutil
from pathlib import Path

import pytest

from skewtune import InputError
from skewtune.storage.run_directory import RunDirectory
from skewtune.storage.stored_run import read_run

RUNS = Path(__file__).parents[1] / "fixtures" / "version1" / "runs"


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def open_copy(name, path, settings=None, data=None):
    if not (path / "settings.json").exists():
        shutil.copytree(RUNS / name, path, dirs_exist_ok=True)
    run = read_run(RUNS / name)
    settings = run.settings | {"added_in_version_2": True} | (settings or {})
    return RunDirectory(path, run.command, settings=settings, data=data or run.data, resume=True)


@pytest.mark.parametrize("name", [path.name for path in sorted(RUNS.glob("*-finished"))])
def test_finished_run_is_read_unchanged(tmp_path, name):
    with open_copy(name, tmp_path) as directory:
        directory.restart_run("the scores changed")
        assert directory.finished
    assert (
        directory.stored.result == json.loads((RUNS / name / "summary.json").read_text())["result"]
    )
    assert read_files(tmp_path) == read_files(RUNS / name)


def test_result_files_are_read_without_table():
    run = read_run(RUNS / "search-spectral-smote-finished")
    assert run.read_frame("evaluations.parquet")["score"].max() == run.result["best_tuning_score"]
    scores = read_run(RUNS / "compare-finished").read_frame("scores.csv")
    assert set(scores["method"]) == {"none", "smote", "threshold"}
    with pytest.raises(InputError, match="missing or damaged"):
        run.read_frame("scores.csv")


@pytest.mark.parametrize("name", [path.name for path in sorted(RUNS.glob("*-interrupted"))])
def test_restart_keeps_old_files(tmp_path, name, capsys):
    (tmp_path / "table.csv").write_text("x\n1\n")
    with open_copy(name, tmp_path) as directory:
        assert directory.stored.format_version == 1
        directory.restart_run("the scores changed")
    assert "because the scores changed. Its files are kept in version-1/" in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"settings.json", "table.csv", "version-1"}
    archived, original = read_files(tmp_path / "version-1"), read_files(RUNS / name)
    assert archived == original | {Path("settings.json"): archived[Path("settings.json")]}
    assert read_run(tmp_path / "version-1").settings == read_run(RUNS / name).settings
    with open_copy(name, tmp_path) as directory:
        assert directory.stored.format_version == 2
        directory.write_summary({})
    assert "the scores changed" in read_run(tmp_path).notes[0]


def test_interrupted_run_refuses_other_settings_or_table(tmp_path):
    name = "compare-interrupted"
    with (
        pytest.raises(InputError, match="folds was 3 and is now 4"),
        open_copy(name, tmp_path, settings={"folds": 4}),
    ):
        pass
    with pytest.raises(InputError, match="data differ"), open_copy(name, tmp_path, data={"t": "0"}):
        pass
    assert read_files(tmp_path) == read_files(RUNS / name)


def test_changed_fingerprint_restarts_only_interrupted_run(tmp_path):
    data = {"clinic": "with subject groups"}
    with open_copy("compare-interrupted", tmp_path / "a", data=data) as directory:
        assert directory.stored is None
        assert not (directory.path / "folds").exists()
    with open_copy("compare-finished", tmp_path / "b", data=data) as directory:
        assert directory.stored.finished
    with (
        pytest.raises(InputError, match="data differ"),
        open_copy("compare-finished", tmp_path / "c", data={"another table": "0"}),
    ):
        pass
