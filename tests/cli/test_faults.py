"""Killed and interrupted processes. SKEWTUNE_KILLS sets how many drivers are killed."""

import json
import os
import random
import signal
import sys
from contextlib import contextmanager, suppress
from importlib.metadata import version

import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

from skewtune.cli import main
from tests.processes import (
    RAY,
    SKEWTUNE,
    count_journal_lines,
    find_free_port,
    get_session_processes,
    kill_session_processes,
    run_command,
    start_process,
    wait_until,
)

BUDGETS = {"trial": 150, "batch": 2400, "local": 2400}
KILL_CASES = [
    ("trial", "searching"),
    ("batch", "searching"),
    ("trial", "starting"),
    ("local", "writing"),
    ("local", "searching"),
    ("batch", "starting"),
    ("trial", "writing"),
    ("batch", "writing"),
]
KILL_COUNT = int(os.environ.get("SKEWTUNE_KILLS", 4))


def make_demo_command(execution, out, *options):
    settings = f"--method bpso --population-size 6 --budget {BUDGETS[execution]}".split()
    return [SKEWTUNE, "demo", *settings, "--execution", execution, "--out", out, *options]


def invoke_in_process(command):
    result = CliRunner().invoke(main, list(map(str, command[1:])), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def expected_runs(tmp_path_factory):
    """The directory of an uninterrupted local run with each execution's budget."""
    runs = {budget: tmp_path_factory.mktemp("expected") for budget in set(BUDGETS.values())}
    for budget, out in runs.items():
        invoke_in_process(make_demo_command("local", out, "--budget", budget))
    return {execution: runs[budget] for execution, budget in BUDGETS.items()}


def assert_same_results(out, expected):
    frames = (pd.read_parquet(path / "evaluations.parquet") for path in (out, expected))
    assert_frame_equal(*frames, check_exact=True)
    assert (out / "resampled.csv").read_bytes() == (expected / "resampled.csv").read_bytes()


def get_phase(out):
    if (out / "summary.json").exists():
        return "finished"
    if (out / "evaluations.parquet").exists():
        return "writing"
    return "searching" if count_journal_lines(out) else "starting"


def has_process(leader, *titles):
    """Return whether a process in the session of ``leader`` has one of ``titles``."""
    with suppress(psutil.NoSuchProcess):
        text = " ".join(" ".join(member.cmdline()) for member in get_session_processes(leader))
        return any(title in text for title in titles)


@pytest.mark.parametrize("attempt", range(KILL_COUNT))
def test_sigkill_leaves_no_process_and_run_resumes(tmp_path, request, expected_runs, attempt):
    execution, phase = KILL_CASES[attempt % len(KILL_CASES)]
    out, expected = tmp_path / "out", expected_runs[execution]
    with start_process(
        make_demo_command(execution, out, "--workers=1"), tmp_path / "log"
    ) as driver:
        if phase == "starting":
            wait_until(lambda: has_process(driver, "raylet"))
        elif phase == "searching":
            line_count = random.Random(attempt).randint(2, count_journal_lines(expected) // 2)
            wait_until(lambda: count_journal_lines(out) >= line_count)
        else:
            wait_until((out / "evaluations.parquet").exists)
        driver.kill()
        assert driver.wait() == -signal.SIGKILL
        wait_until(lambda: not get_session_processes(driver), 5)
    assert get_phase(out) == phase
    resume_execution = execution if phase == "searching" else "local"
    if resume_execution != "local":
        request.getfixturevalue("ray_cluster")
    options = "--resume", "--workers=1", "--execution", resume_execution
    invoke_in_process(make_demo_command(execution, out, *options))
    assert_same_results(out, expected)
    assert "</html>" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("execution", ["trial", "batch"])
def test_ctrl_c_keeps_evaluations_and_leaves_no_process(tmp_path, execution):
    out, log = tmp_path / "out", tmp_path / "log"
    with start_process(make_demo_command(execution, out, "--budget", 900_000), log) as driver:
        wait_until(lambda: count_journal_lines(out) > 10)
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(60) == 130
        assert not get_session_processes(driver)
    evaluations = pd.read_parquet(out / "evaluations.parquet")
    assert len(evaluations) >= 10
    assert evaluations["score"].notna().all()
    assert f"{len(evaluations):,} finished evaluations are kept" in log.read_text()
    assert b"Traceback" not in log.read_bytes()
    assert b"\r" not in log.read_bytes()
    assert not (out / "summary.json").exists()


@contextmanager
def start_node(log, *options, **environment):
    common = "--block", "--disable-usage-stats", "--num-cpus=1", "--include-log-monitor=false"
    command = [RAY, "start", *common, "--dashboard-agent-listen-port", find_free_port(), *options]
    # At Ray's default niceness, other tests would leave the workers no CPU time.
    with start_process(command, log, RAY_worker_niceness="0", **environment) as process:
        wait_until(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield process


def start_second_node(log, address, **environment):
    ports = "--min-worker-port=21000", "--max-worker-port=21999"
    return start_node(log, "--address", address, *ports, **environment)


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    """A cluster's address, and that of its job server."""
    port, jobs_port = find_free_port(), find_free_port()
    # Detect a dead node in seconds; Ray's default is a minute.
    checks = {"health_check_period_ms": 300, "health_check_initial_delay_ms": 500}
    options = "--head", "--port", port, "--dashboard-port", jobs_port, "--system-config"
    with start_node(tmp_path_factory.mktemp("head") / "log", *options, json.dumps(checks)):
        yield f"127.0.0.1:{port}", f"http://127.0.0.1:{jobs_port}"


@pytest.mark.parametrize("execution", ["batch", "trial"])
def test_search_survives_killed_node(tmp_path, expected_runs, head, execution):
    out, log, storage = tmp_path / "out", tmp_path / "log", tmp_path / "storage"
    options = "--address", head[0], "--workers=2", "--storage", storage
    with (
        start_second_node(tmp_path / "node", head[0]) as node,
        start_process(make_demo_command(execution, out, *options), log) as driver,
    ):
        titles = "evaluate_configs", "ray::SkewtuneTrial"
        wait_until(lambda: count_journal_lines(out) > 5 and has_process(node, *titles))
        kill_session_processes(node)
        assert get_phase(out) == "searching"
        assert driver.wait(300) == 0, log.read_text()
    assert_same_results(out, expected_runs[execution])
    tune_path = json.loads((out / "summary.json").read_text())["result"]["tune_path"]
    assert [str(path) for path in storage.iterdir()] == [tune_path]


COMPARE_SCRIPT = """
import os, sys, time
from pathlib import Path
from pandas.testing import assert_frame_equal
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from skewtune import compare

directory = Path(sys.argv[1])

class BlockingClassifier(GaussianNB):
    '''Records the node that it runs on, and waits for the file "release".'''

    def fit(self, X, y):
        (directory / os.environ.get("NODE_NAME", "head")).touch()
        while not (directory / "release").exists():
            time.sleep(0.02)
        return super().fit(X, y)

X, y = make_classification(90, weights=[0.7], random_state=0)
options = {"methods": ["none"], "classifiers": [BlockingClassifier()], "folds": 4, "repeats": 1}
actual = compare(X, y, address=sys.argv[2], **options)
assert_frame_equal(actual.scores, compare(X, y, execution="local", **options).scores)
"""


def test_compare_uses_added_node_and_survives_its_death(tmp_path, head):
    log, old_package = tmp_path / "log", tmp_path / "old" / "skewtune"
    old_package.mkdir(parents=True)
    (old_package / "__init__.py").write_text("raise ImportError('another version')")
    environment = {"NODE_NAME": "second", "PYTHONPATH": str(old_package.parent)}
    with start_process([sys.executable, "-c", COMPARE_SCRIPT, tmp_path, head[0]], log) as driver:

        def wait_for_job(node_name):
            wait_until(lambda: (tmp_path / node_name).exists() or driver.poll() is not None)
            assert driver.poll() is None, log.read_text()

        wait_for_job("head")
        with start_second_node(tmp_path / "node", head[0], **environment):
            wait_for_job("second")
        (tmp_path / "release").touch()
        assert driver.wait(300) == 0, log.read_text()


def test_version_mismatch_names_package_and_versions(tmp_path, head):
    (tmp_path / "imbalanced_learn-99.dist-info").mkdir()
    (tmp_path / "imbalanced_learn-99.dist-info" / "METADATA").write_text("Version: 99")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    command = make_demo_command("batch", tmp_path / "out", "--address", head[0])
    with start_process(command, tmp_path / "log", PYTHONPATH=path) as driver:
        assert driver.wait(300) == 2
    expected = f"imbalanced-learn is {version('imbalanced-learn')} there and 99 here"
    assert expected in (tmp_path / "log").read_text()


def test_submitted_job_uses_cluster(tmp_path, expected_runs, head):
    command = make_demo_command("batch", tmp_path / "out", "--budget", BUDGETS["trial"])
    job = run_command([RAY, "job", "submit", "--address", head[1], "--", *command])
    assert "Best tuning score" in job.stdout
    assert_same_results(tmp_path / "out", expected_runs["trial"])
