"""The Tune searcher and scheduler that turn a queue of configs into single-result trials."""

import time
from collections.abc import Callable
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler

from skewtune.search.cluster import get_worker_count

type _Config = dict[str, Any]

_CLUSTER_POLL_SECONDS = 1.0
# A trial that has waited this long for a new worker takes an idle one.
_WORKER_START_TIMEOUT_SECONDS = 30.0


class QueueSearcher(tune.search.Searcher):
    """Suggests ``count`` configs, each again if Tune gives up on it.

    Tune does that, whatever retries are left, when a node dies with two calls to a trial pending.
    None from ``get_next_config`` means wait. None from ``get_max_workers`` means every core that
    the cluster has at the time.
    """

    def __init__(
        self,
        get_next_config: Callable[[], _Config | None],
        count: int,
        get_max_workers: Callable[[], int | None],
    ) -> None:
        super().__init__()
        self._get_next_config, self._get_max_workers = get_next_config, get_max_workers
        self._unsent_count = count
        self._running: dict[str, _Config] = {}
        self._failed: list[_Config] = []
        self._core_count, self._next_poll_time = 1, 0.0
        #: Set by the scheduler, until it has given the last suggestion an idle worker.
        self.is_paused = False

    @property
    def is_exhausted(self) -> bool:
        return not (self._unsent_count or self._failed)

    def get_core_count(self) -> int:
        if time.monotonic() >= self._next_poll_time:
            self._core_count = get_worker_count()
            self._next_poll_time = time.monotonic() + _CLUSTER_POLL_SECONDS
        return self._core_count

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        return True

    def suggest(self, trial_id: str) -> Any:
        if self.is_exhausted:
            return None if self._running else self.FINISHED
        # The surplus over the cores stays pending, which shows an autoscaler that there is work.
        max_count = self._get_max_workers() or (3 * self.get_core_count() + 1) // 2
        if self.is_paused or len(self._running) >= max_count:
            return None
        if self._failed:
            self._running[trial_id] = self._failed.pop()
        elif config := self._get_next_config():
            self._running[trial_id] = config
            self._unsent_count -= 1
        return self._running.get(trial_id)

    def on_trial_result(self, trial_id: str, result: Any) -> None:
        self._running.pop(trial_id, None)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        config = self._running.pop(trial_id, None)
        if error and config:
            self._failed.append(config)

    def __reduce__(self) -> tuple[Any, ...]:
        # Tune pickles its searcher, but our own records are what a run resumes from.
        return tune.search.Searcher, ()


class WorkerReusingScheduler(FIFOScheduler):
    """Stops a trial that has reported only once another trial can take over its worker.

    Tune keeps one idle worker and ends the others, so it would restart them, at seconds each, after
    every generation. It would also abandon a starting worker whenever another became idle, so that
    short trials would never reach a node that joins later.
    """

    def __init__(self, searcher: QueueSearcher) -> None:
        super().__init__()
        self._queue = searcher
        self._idle: list[Trial] = []
        self._creation_times: dict[Trial, float] = {}  # Of the trials that have not reported.

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._creation_times[trial] = time.monotonic()
        self._queue.is_paused = bool(self._idle)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: _Config) -> str:
        self._creation_times.pop(trial, None)
        self._idle.append(trial)
        return self.NOOP

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        self._creation_times.pop(trial, None)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        pending = [trial for trial in self._creation_times if trial.status == Trial.PENDING]
        has_new_trial, self._queue.is_paused = self._queue.is_paused, False
        if not pending:
            while self._idle and self._queue.is_exhausted:
                tune_controller.stop_trial(self._idle.pop())
            return None
        if not self._idle:
            return pending[0]
        # The oldest pending trials have workers starting on the cores that no other trial holds.
        running_count = len(self._creation_times) - len(pending) + len(self._idle)
        starting_count = max(self._queue.get_core_count() - running_count, 0)
        waited_seconds = time.monotonic() - self._creation_times[pending[0]]
        if self._queue.is_exhausted or waited_seconds > _WORKER_START_TIMEOUT_SECONDS:
            starting_count = 0
        if not has_new_trial and starting_count >= len(pending):
            return None
        tune_controller.stop_trial(self._idle.pop())
        return pending[min(starting_count, len(pending) - 1)]

    def __reduce__(self) -> tuple[Any, ...]:
        return FIFOScheduler, ()
