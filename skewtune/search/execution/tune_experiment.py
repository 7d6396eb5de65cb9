"""One quiet Tune experiment, set up for cheap trials."""

import signal
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ray import cloudpickle, tune
from ray.exceptions import RayTaskError
from ray.tune.experiment import Trial

from skewtune.search.cluster import validate_nodes
from skewtune.search.cluster.environment import override_environment
from skewtune.search.execution.journal import format_json
from skewtune.search.execution.remote import MAX_RETRIES
from skewtune.search.execution.tune_storage import TuneStorage

_TUNE_SETTINGS = {
    # Tune's loggers write five files per trial. Its dataframes need only `result.json`.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # A reported error has no score.
    "TUNE_FORCE_TRIAL_CLEANUP_S": "3",  # After Ctrl-C, do not wait for a long evaluation.
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even at verbose=0.
}

_ERROR_KEY = "pickled_error"
# How long a step of Tune's event loop waits for an event.
_IDLE_STEP_SECONDS = 0.1

type OnResult = Callable[[dict[str, Any], dict[str, Any]], None]


class ErrorReportingTrainable(tune.Trainable):
    """A trial whose own errors end the experiment at once; Tune retries only lost workers."""

    def run_step(self) -> dict[str, Any]:
        raise NotImplementedError

    def step(self) -> dict[str, Any]:
        try:
            return self.run_step()
        except Exception as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            cause.add_note(f"On a worker:\n{traceback.format_exc()}")
            return {_ERROR_KEY: cloudpickle.dumps(cause), "done": True}


class _ResultCallback(tune.Callback, tune.Stopper):
    """Delivers and logs results, and stops the experiment after Ctrl-C or a final failure."""

    def __init__(
        self,
        on_result: OnResult | None = None,
        max_resubmissions: int = 0,
        on_idle: Callable[[], object] | None = None,
    ) -> None:
        self._on_idle, self._step_start_time = on_idle, 0.0
        self._on_result, self._max_resubmissions = on_result, max_resubmissions
        self._failure_counts: Counter[str] = Counter()
        self.error: BaseException | None = None

    def on_step_begin(self, iteration: int, trials: list[Trial], **_: Any) -> None:
        self._step_start_time = time.monotonic()

    def on_step_end(self, iteration: int, trials: list[Trial], **_: Any) -> None:
        # The first steps request resources and start the first worker.
        is_idle = iteration > 2 and time.monotonic() - self._step_start_time >= _IDLE_STEP_SECONDS
        if self._on_idle and is_idle:
            on_idle, self._on_idle = self._on_idle, None
            on_idle()

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **_: Any
    ) -> None:
        try:
            if _ERROR_KEY in result:
                raise cloudpickle.loads(result.pop(_ERROR_KEY))
            if self._on_result:
                self._on_result(trial.config, result)
            assert trial.local_path
            with Path(trial.local_path, "result.json").open("a", encoding="utf-8") as file:
                file.write(format_json(result) + "\n")
        except Exception as error:  # Tune would wrap it in a TuneError.
            self.error = self.error or error

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        self._failure_counts[str(trial)] += 1
        if self._failure_counts[str(trial)] > self._max_resubmissions:
            self.error = self.error or RuntimeError(
                f"The worker of trial {trial} died on every retry, perhaps for lack of memory. "
                f"See error.txt in {trial.path}."
            )

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.error is not None

    def __reduce__(self) -> tuple[Any, ...]:
        # Tune pickles its callbacks, but `on_result` belongs to this process.
        return tune.Callback, ()


@dataclass(frozen=True)
class _TrialNamer:
    """Pickles as ``str``, so that reading the experiment later needs no class of skewtune."""

    name_trial: Callable[[Trial], str]

    def __call__(self, trial: Trial) -> str:
        return self.name_trial(trial)

    def __deepcopy__(self, memo: Any) -> _TrialNamer:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (str,)


def run_experiment(
    trainable: Any,
    storage: TuneStorage,
    *,
    name_trial: Callable[[Trial], str],
    on_result: OnResult | None = None,
    param_space: dict[str, Any] | None = None,
    max_resubmissions: int = 0,
    on_idle: Callable[[], object] | None = None,
    **tune_settings: Any,
) -> tune.ResultGrid:
    """Run Tune, calling ``on_result(config, result)`` before each result is logged.

    An error in a trial, or Ctrl-C, stops the experiment with its dataframes saved, and is then
    raised. ``max_resubmissions`` is how often the searcher may replace a failed trial.
    ``on_idle`` is called the first time that Tune waits, which is usually for a worker to start.
    """
    validate_nodes()
    storage.archive_previous_attempt()
    # What Ray's dashboard and `ps` show, in place of the name of Tune's wrapper class.
    trainable.__name__ = trainable.__qualname__ = "SkewtuneTrial"
    callback = _ResultCallback(on_result, max_resubmissions, on_idle)
    with _defer_interrupt(callback), override_environment(_TUNE_SETTINGS):
        results = tune.Tuner(
            trainable,
            param_space=param_space,
            tune_config=tune.TuneConfig(
                reuse_actors=True,
                trial_name_creator=_TrialNamer(name_trial),
                trial_dirname_creator=_TrialNamer(name_trial),
                **tune_settings,
            ),
            run_config=tune.RunConfig(
                name=storage.name,
                storage_path=storage.storage,
                verbose=0,
                callbacks=[callback],
                stop=callback,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                failure_config=tune.FailureConfig(max_failures=MAX_RETRIES),
            ),
        ).fit()
    if callback.error:
        raise callback.error
    return results


@contextmanager
def _defer_interrupt(callback: _ResultCallback) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def request_stop(*_: Any) -> None:
        callback.error = KeyboardInterrupt()
        signal.signal(signal.SIGINT, previous_handler)  # A second Ctrl-C does not wait.

    previous_handler = signal.signal(signal.SIGINT, request_stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
