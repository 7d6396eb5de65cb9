"""Independent jobs, such as outer folds, run on this machine's cores or as Tune trials."""

import multiprocessing
import tempfile
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib
import sklearn
from threadpoolctl import threadpool_limits

from skewtune.search.cluster import is_ray_worker, ray_session
from skewtune.search.execution.config import ExecutionConfig
from skewtune.search.execution.monitoring import announce_dashboard
from skewtune.search.execution.process_pool import run_with_processes
from skewtune.search.execution.tune_storage import TuneStorage

#: Given the shared value and a config, returns numbers for Tune's dataframes and any picklable.
type Job = Callable[[Any, dict[str, Any]], tuple[dict[str, Any], Any]]

_is_inside_job = ContextVar("is_inside_job", default=False)


def run_jobs(
    job: Job,
    configs: Mapping[str, dict[str, Any]],
    *,
    shared: Any,
    on_done: Callable[[str, Any], None],
    execution_config: ExecutionConfig,
    directory: Path | None = None,
) -> None:
    """Run ``job(shared, config)`` for each named config, and pass each value to ``on_done``.

    Jobs start in the order given, so the longest should come first. ``on_done(name, value)`` is
    called in this thread, in any order. Unless ``execution_config`` asks for Ray, this process runs
    the jobs, and under ``auto`` worker processes join it where that finishes sooner. Tune's files
    go under ``directory``, or into a temporary one.
    """
    bound_job = _BoundJob(job, shared)
    if not execution_config.requires_ray:
        process_count = _get_process_count(execution_config)
        run_with_processes(bound_job.compute_value, configs, on_done, process_count)
        return
    workers, dashboard = execution_config.workers, execution_config.dashboard
    with tempfile.TemporaryDirectory(prefix="skewtune-") as temporary_directory:
        parent = directory or Path(temporary_directory)
        storage = TuneStorage.create(parent, execution_config.storage)
        with ray_session(execution_config.address, workers, dashboard) as url:
            from skewtune.search.execution.tune_jobs import run_trials

            if dashboard:
                announce_dashboard(url)
            run_trials(bound_job, configs, storage=storage, on_done=on_done, workers=workers)


@dataclass(frozen=True)
class _BoundJob:
    """A job with its shared value, which runs under the same settings in every process."""

    job: Job
    shared: Any
    sklearn_config: dict[str, Any] = field(default_factory=sklearn.get_config)

    def __call__(self, config: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        # With more threads, sums and ties would depend on the number of cores.
        with (
            threadpool_limits(1),
            sklearn.config_context(**self.sklearn_config),
            _is_inside_job.set(True),
        ):
            return self.job(self.shared, config)

    def compute_value(self, config: dict[str, Any]) -> Any:
        return self(config)[1]


def _get_process_count(execution_config: ExecutionConfig) -> int:
    """Return 1 if that was requested, or if this process is one of several workers already."""
    is_worker = (
        _is_inside_job.get()
        or is_ray_worker()
        or multiprocessing.current_process().name != "MainProcess"
    )
    if is_worker or execution_config.execution == "local" or execution_config.workers == 1:
        return 1
    return joblib.cpu_count()
