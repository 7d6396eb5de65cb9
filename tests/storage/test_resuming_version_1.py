"""``compare`` and ``reproduce`` directories that version 1 wrote, resumed through the commands."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from skewtune.cli import main

FIXTURES = Path(__file__).parents[1] / "fixtures" / "version1"
COMMANDS = json.loads((FIXTURES / "runs/commands.json").read_text())


@pytest.fixture(autouse=True)
def copy_fixtures(tmp_path, monkeypatch):
    for name in ("runs", "tables"):
        shutil.copytree(FIXTURES / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.*")}


def resume_run(name, directory):
    result = CliRunner().invoke(main, [*COMMANDS[name], "--out", str(directory), "--resume"])
    assert result.exit_code == 0, (result.output, result.exception)
    return result.output


@pytest.mark.parametrize(("name", "column"), [("compare", "value"), ("reproduce", "leak_free")])
def test_finished_run_is_read_unchanged(name, column):
    directory = Path(f"runs/{name}-finished")
    before = read_files(directory)
    output = resume_run(name, directory)
    assert read_files(directory) == before
    stored_auc = pd.read_csv(directory / "scores.csv").query("metric == 'auc'")[column].iloc[0]
    assert f"{stored_auc:.2f}" in output or f"{stored_auc:.3f}" in output


@pytest.mark.parametrize("name", ["compare", "search-bpso"])
def test_finished_run_is_read_when_fingerprint_changed(name):
    directory = Path(f"runs/{name}-finished")
    lines = resume_run(name, directory).splitlines()
    expected = [line for line in lines if line.startswith(("none + ", "Best tuning score"))]
    table = pd.read_csv(COMMANDS[name][1])
    table.assign(patient=table.index // 2).to_csv(COMMANDS[name][1], index=False)
    before = read_files(directory)
    output = resume_run(name, directory)
    assert "stored results of version 1" in output
    assert expected
    assert set(expected) <= set(output.splitlines())
    assert read_files(directory) == before


@pytest.mark.parametrize("name", ["compare", "compare-defaults", "reproduce"])
def test_interrupted_run_is_recomputed_under_stored_settings(name):
    directory = Path(f"runs/{name}-interrupted")
    stored = json.loads((directory / "settings.json").read_text())["settings"]
    folds = read_files(directory / "folds")
    assert "kept in version-1/" in resume_run(name, directory)
    assert read_files(directory / "version-1/folds") == folds
    settings = json.loads((directory / "summary.json").read_text())["settings"]
    assert {key: settings[key] for key in stored} == stored
    if name != "reproduce":
        assert (settings["rule"], settings["assay"]) == ("method", "none")


def test_reproduce_keeps_released_figures():
    resume_run("reproduce", "again")
    expected = pd.read_csv("runs/reproduce-finished/scores.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again/scores.csv"), expected)
