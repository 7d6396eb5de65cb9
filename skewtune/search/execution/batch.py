"""The ``batch`` execution: one long-lived trial that spreads each generation over the workers."""

import math
import time
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from typing import Any

import numpy as np
import ray
from ray import tune

from skewtune.search.cluster import get_worker_count
from skewtune.search.execution.journal import Journal
from skewtune.search.execution.local import limit_batch_size
from skewtune.search.execution.progress import ProgressCallback
from skewtune.search.execution.remote import CachedObjectRef, evaluate_configs
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.execution.search_state import Batch, SearchState
from skewtune.search.execution.tune_experiment import ErrorReportingTrainable, run_experiment
from skewtune.search.execution.tune_storage import TuneStorage
from skewtune.search.objective import Objective

# A report costs the driver as much as dozens of evaluations, so a step may span generations.
_MAX_STEPS = 100
_MAX_STEP_SECONDS = 2.0
# A task costs about half a millisecond to send; shorter ones are not worth splitting further.
_MIN_TASK_SECONDS = 0.005
# Queued tasks hide the round trip, and show an autoscaler that there is work.
_TASKS_PER_WORKER = 3


def run_as_batches(
    objective: Objective,
    search_config: SearchConfig,
    journal: Journal,
    on_progress: ProgressCallback,
    *,
    storage: TuneStorage,
    name: str,
    workers: int | None,
    on_idle: Callable[[], object] | None = None,
) -> tune.ResultGrid:
    """Finish the journal's search on ``workers`` cores, by default all that the cluster has."""
    # The trial shares the driver's node, and so its journal, and leaves every core to the tasks.
    selector = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    placement = tune.PlacementGroupFactory([{"memory": 2**20}], bundle_label_selector=[selector])
    trainable = tune.with_parameters(
        _Coordinator,
        search=(CachedObjectRef(objective), objective.spaces, search_config, journal, workers),
    )
    return run_experiment(
        tune.with_resources(trainable, placement),
        storage,
        name_trial=lambda trial: f"{name}_batch",
        on_result=lambda config, result: on_progress(result["evaluations"], result["score"]),
        param_space={key: getattr(search_config, key) for key in ("searcher", "budget", "seed")},
        on_idle=on_idle,
        metric="score",
        mode="max",
    )


class _Coordinator(ErrorReportingTrainable):
    """Owns the optimisers. Each step reports the best evaluation so far."""

    def setup(self, config: dict[str, Any], search: Any = None) -> None:
        self._objective_ref, spaces, search_config, journal, self._max_workers = search
        self._exit_stack = ExitStack()
        self._state = SearchState.create(spaces, search_config)
        self._state.on_record = self._exit_stack.enter_context(journal.open_writer())
        self._state.replay_records(journal.read_records())
        generation = self._state.population_size * len(spaces)
        self._step_size = generation * math.ceil(search_config.budget / generation / _MAX_STEPS)
        self._reported_count = 0
        self._best_score = -math.inf
        self._evaluation_seconds = math.inf
        self._running: dict[ray.ObjectRef, tuple[Batch, list[Hashable]]] = {}

    def run_step(self) -> dict[str, Any]:
        state, start = self._state, self._reported_count
        stop = min((start // self._step_size + 1) * self._step_size, state.budget)
        deadline = time.monotonic() + _MAX_STEP_SECONDS
        core_count = get_worker_count()
        self._submit_tasks(core_count)
        while len(state.history) < stop:
            if len(state.history) > start and time.monotonic() > deadline:
                break
            [finished], _ = ray.wait(list(self._running))
            scores, self._evaluation_seconds = ray.get(finished)
            state.tell_unscored(*self._running.pop(finished), scores)
            self._submit_tasks(core_count)
        scores = state.history[start:stop]
        self._reported_count += len(scores)
        self._best_score = max(self._best_score, *scores)
        return {
            "score": self._best_score,
            "step_mean_score": float(np.mean(scores)),
            "evaluations": self._reported_count,
            "done": self._reported_count == state.budget,
        }

    def cleanup(self) -> None:
        self._exit_stack.close()

    def _submit_tasks(self, core_count: int) -> None:
        worker_count = min(core_count, self._max_workers or core_count)
        even_size = math.ceil(self._state.population_size / worker_count)
        min_size = int(_MIN_TASK_SECONDS / max(self._evaluation_seconds, 1e-6))
        size = limit_batch_size(max(even_size, min_size), self._evaluation_seconds)
        # On a cluster larger than the user allowed, a queued task would start at once.
        max_tasks = worker_count * (1 if worker_count < core_count else _TASKS_PER_WORKER)
        while len(self._running) < max_tasks and (batch := self._state.ask(size)):
            if unscored := self._state.list_unscored_configs(batch):
                configs = list(unscored.values())
                task = evaluate_configs.remote(self._objective_ref, batch.swarm, configs)
                self._running[task] = batch, list(unscored)
            else:
                self._state.tell_unscored(batch, [], [])
