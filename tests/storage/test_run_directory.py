import errno
import json
import os
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Barrier

import numpy as np
import pandas as pd
import pytest

from skewtune import InputError
from skewtune.storage import run_directory
from skewtune.storage.model_file import write_model
from skewtune.storage.run_directory import RunDirectory
from skewtune.storage.stored_run import read_run


def make_directory(path, command="search", seed=0, data="abc", **options):
    return RunDirectory(path, command, settings={"seed": seed}, data={"t": data}, **options)


def run_empty(*arguments, **options):
    with make_directory(*arguments, **options) as directory:
        return directory


@contextmanager
def limit_file_size(byte_count):
    """Make the kernel fail longer writes, as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("kind", ["text", "csv", "parquet", "model"])
def test_failed_write_keeps_previous_file(tmp_path, kind):
    frame = pd.DataFrame({"x": np.random.default_rng(0).random(20_000)})
    with make_directory(tmp_path) as directory:
        directory.write_text("result", "complete")
        with (
            pytest.raises(InputError, match=r"result \(File too large\).*--resume") as raised,
            limit_file_size(50_000),
        ):
            if kind == "model":
                with directory.stage_file("result") as path:
                    write_model(path, {"x": frame.to_numpy()}, {})
            else:
                content = frame.to_csv() if kind == "text" else frame
                getattr(directory, f"write_{kind}")("result", content)
    assert "partial" not in str(raised.value)
    assert (tmp_path / "result").read_text() == "complete"
    assert {path.name for path in tmp_path.iterdir()} == {"result", "settings.json"}


def test_full_disk_in_block_gives_input_error(tmp_path):
    with (
        pytest.raises(InputError, match=r"No space left on device\). Free some space, or choose"),
        make_directory(tmp_path / "out", "predict"),
    ):
        raise OSError(errno.ENOSPC, "A library's long text")
    assert not (tmp_path / "out").exists()


def test_full_disk_on_entry_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match=r"Cannot write .*settings\.json"), limit_file_size(10):
        run_empty(tmp_path / "a" / "b")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["file", "file/out"])
def test_unwritable_path_is_refused_on_entry(tmp_path, name):
    (tmp_path / "file").write_text("data")
    with pytest.raises(InputError, match=r"Cannot write to .*; choose another --out"):
        run_empty(tmp_path / name)
    assert (tmp_path / "file").read_text() == "data"


def test_read_only_file_system_is_refused_on_entry(tmp_path, monkeypatch):
    def fail_mkdir(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Path, "mkdir", fail_mkdir)
    for path in (None, "out"):
        with pytest.raises(InputError, match=r"Cannot write to \S+ \(Read-only file system\)"):
            run_empty(path)


@pytest.mark.parametrize("error", [InputError, KeyboardInterrupt])
@pytest.mark.parametrize("path", [None, "a/b", "."])
def test_failure_before_work_leaves_nothing(tmp_path, monkeypatch, path, error):
    monkeypatch.chdir(tmp_path)
    Path("table.csv").touch()
    with pytest.raises(error), make_directory(path) as directory:
        (directory.path / "journal.jsonl").touch()
        raise error
    assert list(tmp_path.iterdir()) == [tmp_path / "table.csv"]


def test_failure_after_work_keeps_run(tmp_path):
    with pytest.raises(InputError), make_directory(tmp_path) as directory:
        directory.write_text("folds/1", "scores")
        raise InputError
    assert not run_empty(tmp_path, resume=True).stored.finished


@pytest.mark.parametrize("resume", [False, True])
def test_concurrent_run_is_refused(tmp_path, resume):
    with make_directory(tmp_path / "out") as first:
        for _ in range(2):
            with pytest.raises(InputError, match="Another run"):
                run_empty(tmp_path / "out", resume=resume)
        first.write_summary({})
    assert read_run(tmp_path / "out").finished


def test_concurrent_default_directories_differ(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    barrier = Barrier(3, timeout=30)

    def run_command(_):
        directory = make_directory(None, "fit")
        barrier.wait()
        with directory:
            barrier.wait()
        return directory.path.name

    with ThreadPoolExecutor(3) as pool:
        names = sorted(pool.map(run_command, range(3)))
    assert names == ["skewtune-fit", "skewtune-fit-2", "skewtune-fit-3"]


@pytest.mark.parametrize(
    ("first", "second", "is_suggested"),
    [("search", "search", True), ("predict", "predict", False), ("search", "compare", False)],
)
def test_resume_is_suggested_only_where_it_works(tmp_path, first, second, is_suggested):
    run_empty(tmp_path, first)
    with pytest.raises(InputError, match="already holds results") as raised:
        run_empty(tmp_path, second)
    assert ("--resume" in str(raised.value)) == is_suggested


def test_resume_requires_same_run(tmp_path):
    run_empty(tmp_path)
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        run_empty(tmp_path, seed=1, resume=True)
    with pytest.raises(InputError, match="the data differ"):
        run_empty(tmp_path, data="xyz", resume=True)
    with pytest.raises(InputError, match="the command was 'search' and is now 'compare'"):
        run_empty(tmp_path, "compare", resume=True)
    with make_directory(tmp_path, resume=True) as directory:
        directory.write_summary({"score": float("nan")})
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["format_version"], summary["result"]) == (2, {"score": None})


def test_resume_records_every_set_of_versions(tmp_path, monkeypatch, capsys):
    for number in ("1.0", "2.0", "2.0", "3.0"):
        monkeypatch.setattr(run_directory, "get_package_versions", lambda n=number: {"numpy": n})
        with make_directory(tmp_path, "compare", resume=True) as directory:
            if number == "3.0":
                directory.write_summary({})
    run = read_run(tmp_path)
    assert run.versions == {"numpy": "3.0"}
    assert run.earlier_versions == [{"numpy": "1.0"}, {"numpy": "2.0"}]
    assert run.notes == capsys.readouterr().err.splitlines()
    assert "numpy 1.0 and then 2.0" in run.notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "format version 3"),
        ({"data": None}, "'data' is missing"),
        ({"extra": 1}, "'extra' is unknown"),
    ],
)
def test_invalid_record_is_refused(tmp_path, change, message):
    run_empty(tmp_path)
    path = tmp_path / "settings.json"
    path.write_text(text := json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        run_empty(tmp_path, resume=True)
    assert path.read_text() == text
