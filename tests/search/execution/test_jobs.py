import os
import sys
import threading
import time

import psutil
import pytest
import ray
import sklearn
from threadpoolctl import threadpool_info, threadpool_limits

from skewtune import InputError
from skewtune.search.execution import process_pool
from skewtune.search.execution.config import ExecutionConfig
from skewtune.search.execution.jobs import run_jobs
from tests.processes import get_session_processes, start_process, wait_until


@pytest.fixture
def eager_workers(monkeypatch):
    """Start the one worker process however little work remains."""
    monkeypatch.setattr(process_pool, "WORKER_START_SECONDS", 1e-6)
    monkeypatch.setattr(process_pool, "_WARM_UP_SECONDS", 0)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)


def collect_values(job, count, shared=None, execution="auto", **options):
    values = {}
    run_jobs(
        job,
        {str(index): {"index": index} for index in range(count)},
        shared=shared,
        on_done=lambda name, value: values.update({int(name): value}),
        execution_config=ExecutionConfig(execution, **options),
    )
    return [values[index] for index in range(count)]


def create_reporting_job(marker, on_worker=lambda: None):
    """Return a job that, in this process, waits until a worker has started a job."""
    parent = os.getpid()

    def report_settings(shared, config):
        if os.getpid() != parent:
            marker.touch()
            on_worker()
        deadline = time.monotonic() + 120
        while not marker.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        threads = {library["num_threads"] for library in threadpool_info()}
        settings = threads, sklearn.get_config()["assume_finite"]
        return {}, (shared * config["index"], os.getpid(), settings)

    return report_settings


@pytest.mark.usefixtures("eager_workers")
def test_worker_process_shares_jobs_under_same_settings(tmp_path):
    children = psutil.Process().children()
    with sklearn.config_context(assume_finite=True), threadpool_limits(2):
        rows = collect_values(create_reporting_job(tmp_path / "marker"), 6, shared=10)
    values, pids, settings = zip(*rows, strict=True)
    assert values == (0, 10, 20, 30, 40, 50)
    assert pids[0] == os.getpid() != pids[1]
    assert settings == (({1}, True),) * 6
    assert psutil.Process().children() == children


@pytest.mark.usefixtures("eager_workers")
def test_job_of_crashed_worker_runs_in_this_process(tmp_path):
    job = create_reporting_job(tmp_path / "marker", on_worker=lambda: os._exit(9))
    rows = collect_values(job, 3, shared=10)
    assert (tmp_path / "marker").exists()
    assert [row[:2] for row in rows] == [(value, os.getpid()) for value in (0, 10, 20)]


@pytest.mark.usefixtures("eager_workers")
def test_job_error_reaches_caller():
    with pytest.raises(ZeroDivisionError):
        collect_values(lambda shared, config: ({}, 1 / config["index"]), 3)


@pytest.mark.parametrize(
    ("shared", "seconds", "options"),
    [
        (None, 0.1, {}),
        (threading.Lock(), 0.3, {}),
        (None, 0.3, {"workers": 1}),
        (None, 0.3, {"execution": "local"}),
    ],
    ids=["little work", "unpicklable", "one worker", "local"],
)
def test_no_worker_starts(monkeypatch, request, shared, seconds, options):
    if seconds > 0.1:
        request.getfixturevalue("eager_workers")
    starts = []
    monkeypatch.setattr(process_pool, "_start_worker", lambda: starts.append(1))

    def sleep_once(shared, config):
        time.sleep(0 if config["index"] else 3 * seconds)
        return {}, config["index"]

    assert collect_values(sleep_once, 2, shared, **options) == [0, 1]
    assert not starts


def test_unguarded_script_runs_once_and_its_worker_exits_after_sigkill(tmp_path):
    script, log = tmp_path / "script.py", tmp_path / "log"
    script.write_text(
        "import joblib, time\n"
        "from skewtune.search.execution.jobs import ExecutionConfig, run_jobs\n"
        "joblib.cpu_count = lambda: 2\n"
        "print('script', flush=True)\n"
        "def sleep(shared, config):\n"
        "    print('job', flush=True)\n"
        "    time.sleep(600)\n"
        "configs = dict.fromkeys(map(str, range(99)), {})\n"
        "run_jobs(sleep, configs, shared=0, on_done=print, execution_config=ExecutionConfig())\n"
    )
    with start_process([sys.executable, script], log) as driver:
        wait_until(lambda: log.read_text().count("job") == 2)
        driver.kill()
        wait_until(lambda: not get_session_processes(driver), 10)
    assert log.read_text().split() == ["script", "job", "job"]


@pytest.mark.usefixtures("ray_cluster")
def test_trials_run_under_same_settings_and_nested_jobs_stay_in_process(tmp_path):
    with sklearn.config_context(assume_finite=True):
        job = create_reporting_job(tmp_path / "marker")
        rows = collect_values(job, 3, shared=10, execution="trial", workers=1)
    assert [(value, settings) for value, _, settings in rows] == [
        (value, ({1}, True)) for value in (0, 10, 20)
    ]

    def get_nested_settings():
        from skewtune.search.execution.jobs import _get_process_count

        os.environ["RAY_ADDRESS"] = "auto"
        return _get_process_count(ExecutionConfig()), ExecutionConfig().requires_ray

    assert ray.get(ray.remote(max_calls=1)(get_nested_settings).remote()) == (1, False)
    with pytest.raises(InputError, match="cannot be sent"):
        collect_values(job, 1, shared=threading.Lock(), execution="trial")


def test_ray_address_variable_requires_ray(monkeypatch):
    assert not ExecutionConfig().requires_ray
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    assert ExecutionConfig().requires_ray
    assert not ExecutionConfig("local").requires_ray
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:8265")
    assert not ExecutionConfig().requires_ray
