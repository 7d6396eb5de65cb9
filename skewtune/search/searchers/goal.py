"""What a searcher optimises, and how a Tune result becomes the optimiser's values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from ray.tune.result import DEFAULT_METRIC

from skewtune.errors import InputError

type Result = dict[str, float]
type Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Goal:
    """The metrics, their modes, the bounds on reported values, and the name of the fidelity."""

    metric: Any
    mode: Any
    constraints: Mapping[str, Bounds] | None
    time_attr: str | None

    def __post_init__(self) -> None:
        metric, mode = self.metric, self.mode
        if isinstance(metric, list) or isinstance(mode, list):
            are_lists = isinstance(metric, list) and isinstance(mode, list)
            if not (are_lists and len(set(map(str, metric))) == len(metric) == len(mode) > 0):
                raise InputError(
                    f"metric={metric!r} and mode={mode!r} must be lists of equal length, with each "
                    "metric once."
                )
        if not all(isinstance(name, str) for name in self.metrics):
            raise InputError(f"metric must be the name of a reported value, not {metric!r}.")
        if mode is not None and not all(entry in ("min", "max") for entry in self.modes):
            raise InputError(f"mode must be 'min' or 'max', not {mode!r}.")
        if not isinstance(self.time_attr, str | None):
            raise InputError(f"time_attr must be a name or None, not {self.time_attr!r}.")
        if not isinstance(self.constraints, Mapping | None):
            raise InputError(
                f"constraints must be a dict of name: (low, high), not {self.constraints!r}."
            )
        for name, bounds in (self.constraints or {}).items():
            _validate_bounds(name, bounds)

    @cached_property
    def metrics(self) -> list[str]:
        """The names of the objectives."""
        return self.metric if isinstance(self.metric, list) else [self.metric or DEFAULT_METRIC]

    @cached_property
    def modes(self) -> list[str]:
        """The mode of each objective."""
        return self.mode if isinstance(self.mode, list) else [self.mode]

    @cached_property
    def required_names(self) -> list[str]:
        """The values that a trial must report."""
        return [*self.metrics, *(self.constraints or ())]

    @cached_property
    def bounds(self) -> list[tuple[str, int, float]]:
        """(name, sign, bound) of each finite bound, which holds if sign * (value - bound) <= 0."""
        return [
            (name, sign, bound)
            for name, pair in (self.constraints or {}).items()
            for sign, bound in zip((-1, 1), pair, strict=True)
            if bound is not None and math.isfinite(bound)
        ]

    def merge_tune_config(self, metric: Any, mode: Any) -> Goal:
        """Return the goal completed by ``TuneConfig``'s metric and mode, which must agree."""
        if isinstance(self.metric, list):
            pairs = zip(self.metric, self.mode, strict=True)
            agrees = any(metric in (None, name) and mode in (None, own) for name, own in pairs)
            agrees = agrees or (metric, mode) == (self.metric, self.mode)
        else:
            pairs = zip((self.metric, self.mode), (metric, mode), strict=True)
            agrees = all(not own or not other or own == other for own, other in pairs)
        if not agrees:
            raise InputError(
                f"The searcher has metric={self.metric!r} and mode={self.mode!r}, but TuneConfig "
                f"has metric={metric!r} and mode={mode!r}. Make them agree, or use a new searcher."
            )
        return replace(self, metric=self.metric or metric, mode=self.mode or mode)

    def select_values(self, result: Mapping[str, Any] | None) -> Result | None:
        """Return the required values and the fidelity, or None if a required one is absent."""
        if not result or any(result.get(name) is None for name in self.required_names):
            return None
        selected = {name: float(result[name]) for name in self.required_names}
        fidelity = result.get(self.time_attr) if self.time_attr else None
        if (
            self.time_attr
            and isinstance(fidelity, int | float | np.number)
            and math.isfinite(fidelity)
        ):
            selected[self.time_attr] = float(fidelity)
        return selected

    def get_fidelity(self, result: Result) -> float | None:
        """Return the fidelity of selected values, if they have one."""
        return result.get(self.time_attr) if self.time_attr else None

    def compute_values(self, result: Result | None) -> list[float]:
        """Return the objectives to minimise, then the violation of each bound. None gives NaN."""
        if result is None:
            return [math.nan] * (len(self.metrics) + len(self.bounds))
        objectives = zip(self.metrics, self.modes, strict=True)
        return [
            *(-result[name] if mode == "max" else result[name] for name, mode in objectives),
            *(sign * (result[name] - bound) for name, sign, bound in self.bounds),
        ]


def _validate_bounds(name: str, bounds: Any) -> None:
    is_pair = isinstance(bounds, Sequence) and len(bounds) == 2
    if is_pair and all(isinstance(bound, Real | None) for bound in bounds):
        low, high = bounds
        if (-math.inf if low is None else low) <= (math.inf if high is None else high):
            return
    raise InputError(
        f"constraints[{name!r}] must be (low, high) with low <= high and None for no bound, "
        f"not {bounds!r}."
    )
