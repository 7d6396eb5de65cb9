"""An experiment's trials and settings, whichever source they were read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from skewtune.errors import InputError
from skewtune.messages import format_names

ITERATION = "training_iteration"
#: Result keys that Tune adds itself.
AUTOMATIC_KEYS = frozenset(
    {
        ITERATION,
        *("checkpoint_dir_name", "date", "done", "episodes_total", "experiment_tag", "hostname"),
        *("iterations_since_restore", "logdir", "node_ip", "pid", "should_checkpoint"),
        *("time_since_restore", "time_this_iter_s", "time_total_s", "timestamp"),
        *("timesteps_since_restore", "timesteps_total", "trial_id"),
    }
)
#: A larger number, such as ``sys.float_info.max``, stands for infinity; its square would overflow.
MAX_MAGNITUDE = 1e150

type Names = str | Sequence[str] | None


class Objective(NamedTuple):
    """A metric and its mode, ``"min"`` or ``"max"``. An experiment may record only one of them."""

    metric: str
    mode: str

    @property
    def sign(self) -> int:
        """The factor that turns the metric into a loss."""
        return 1 if self.mode == "min" else -1


@dataclass
class Trial:
    """One trial. ``metrics`` and ``reports`` have flattened keys, such as ``val/loss``."""

    trial_id: str
    config: dict[str, Any]
    #: The last value of each key.
    metrics: dict[str, Any]
    reports: list[dict[str, Any]] = field(default_factory=list)
    state: Literal["terminated", "failed", "unfinished"] = "terminated"
    error: str = ""
    start_time: float | None = None
    #: True if the trainable returned, False if Tune ended it between results, None if unknown.
    has_returned: bool | None = None


@dataclass
class Experiment:
    """Trials in order of their start, and the settings that were recorded with them."""

    name: str
    trials: list[Trial]
    objectives: list[Objective] = field(default_factory=list)
    #: The (lower, upper) bounds of reported values; None is no bound.
    constraints: dict[str, Sequence[float | None]] = field(default_factory=dict)
    searcher: str | None = None
    #: The scheduler's class name; None if that is not recorded.
    scheduler: str | None = None
    time_attr: str = ITERATION
    max_fidelity: float | None = None
    notes: list[str] = field(default_factory=list)

    def list_metrics(self) -> list[str]:
        """Return the keys for which the trainable reported a number."""
        keys = {
            key: None
            for trial in self.trials
            for key, value in trial.metrics.items()
            if key not in AUTOMATIC_KEYS and is_number(value)
        }
        return list(keys)

    def resolve_objectives(self, metric: Names, mode: Names) -> list[Objective]:
        """Complete ``metric`` and ``mode`` from the recorded objectives, or raise `InputError`."""
        reported, recorded = self.list_metrics(), dict(self.objectives)
        metrics, modes = to_list(metric), to_list(mode)
        metrics = metrics or list(filter(None, recorded)) or (reported if len(reported) < 2 else [])
        candidates = f"The trials report {format_names(reported, 20) or 'no numbers'}."
        if not metrics:
            raise InputError(
                f"{self.name} does not record which metric it optimised. {candidates} "
                "Give --metric NAME and --mode min or max (in Python, metric= and mode=)."
            )
        for name in metrics:
            if reported and not any(name in trial.metrics for trial in self.trials):
                raise InputError(f"No trial of {self.name} reports {name!r}. {candidates}")
        if len(modes) not in (0, 1, len(metrics)) or not set(modes) <= {"min", "max"}:
            raise InputError(
                f"mode must be 'min' or 'max', once or for each of {format_names(metrics)}; "
                f"got {format_names(modes)}."
            )
        modes = modes * (len(metrics) if len(modes) == 1 else 1)
        modes = modes or [recorded.get(name) or recorded.get("", "") for name in metrics]
        if unknown := [name for name, value in zip(metrics, modes, strict=True) if not value]:
            raise InputError(
                f"{self.name} does not record whether to minimise or maximise "
                f"{format_names(unknown)}. Give --mode min or --mode max (in Python, mode=)."
            )
        return [Objective(*pair) for pair in dict(zip(metrics, modes, strict=True)).items()]


def to_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_finite(value: Any) -> bool:
    return is_number(value) and abs(value) < MAX_MAGNITUDE


def flatten_dict(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Join nested keys with slashes, as Tune's dataframes do."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, dict) and value:
            flat |= flatten_dict(value, f"{prefix}{key}/")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
