"""Pieces of work that each run as one Tune trial."""

import pickle
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ray import cloudpickle, tune

from skewtune.search.execution.remote import CachedObjectRef
from skewtune.search.execution.trial_queue import QueueSearcher, WorkerReusingScheduler
from skewtune.search.execution.tune_experiment import (
    ErrorReportingTrainable,
    OnResult,
    run_experiment,
)
from skewtune.search.execution.tune_storage import TuneStorage

type _Config = dict[str, Any]
type _BoundJob = Callable[[_Config], tuple[dict[str, Any], Any]]

# Tune's own limit, which also bounds its pending trials. `QueueSearcher` applies the real one.
_MAX_CONCURRENT_TRIALS = 10_000


def run_trials(
    job: _BoundJob,
    configs: Mapping[str, _Config],
    *,
    storage: TuneStorage,
    on_done: Callable[[str, Any], None],
    workers: int | None = None,
) -> tune.ResultGrid:
    """Run ``job(config)`` for each named config, inside ``ray_session``.

    As each job ends, ``on_done(name, value)`` is called in this process.
    """
    trial_configs = (
        {**config, "job": name, "number": n} for n, (name, config) in enumerate(configs.items())
    )
    return run_queued_trials(
        partial(_run_job, job, dict(configs)),
        trial_configs.__next__,
        len(configs),
        lambda: workers,
        storage=storage,
        name_trial=lambda trial: format_job_name(trial.config["number"], trial.config["job"]),
        on_result=lambda config, result: on_done(config["job"], pickle.loads(result.pop("value"))),
    )


def run_queued_trials(
    function: Callable[[_Config], dict[str, Any]],
    get_next_config: Callable[[], _Config | None],
    count: int,
    get_max_workers: Callable[[], int | None],
    *,
    on_result: OnResult,
    **experiment: Any,
) -> tune.ResultGrid:
    """Run ``function(config)`` for ``count`` configs. It crosses the object store once.

    The other arguments are those of `QueueSearcher` and `run_experiment`.
    """

    def finish_trial(config: _Config, result: dict[str, Any]) -> None:
        result["done"] = True  # If the trainable reported this, Tune would bypass the scheduler.
        on_result(config, result)

    searcher = QueueSearcher(get_next_config, count, get_max_workers)
    return run_experiment(
        tune.with_parameters(_SingleStepTrainable, function_ref=CachedObjectRef(function)),
        search_alg=searcher,
        scheduler=WorkerReusingScheduler(searcher),
        on_result=finish_trial,
        num_samples=-1,
        max_concurrent_trials=_MAX_CONCURRENT_TRIALS,
        max_resubmissions=2,
        **experiment,
    )


def _run_job(job: _BoundJob, configs: Mapping[str, _Config], trial_config: _Config) -> _Config:
    metrics, value = job(configs[trial_config["job"]])
    return {**metrics, "value": cloudpickle.dumps(value)}


def format_job_name(number: int, name: str) -> str:
    return f"{number:05}_{re.sub(r'[^A-Za-z0-9.-]+', '_', name)[:80]}"


class _SingleStepTrainable(ErrorReportingTrainable):
    def setup(self, config: _Config, function_ref: Any = None) -> None:
        self._function_ref = function_ref

    def run_step(self) -> dict[str, Any]:
        return self._function_ref.get_value()(self.config)

    def reset_config(self, new_config: _Config) -> bool:
        return True
