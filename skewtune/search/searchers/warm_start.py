"""Conversion of evaluations made elsewhere into finished trials."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from ray import tune
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.utils import flatten_dict

from skewtune.errors import InputError
from skewtune.search.searchers.goal import Goal
from skewtune.search.searchers.run import Trial


def convert_evaluated_point(
    goal: Goal,
    config: Mapping[str, Any],
    value: Any,
    *,
    error: bool = False,
    intermediate_values: Sequence[Any] | None = None,
) -> Trial:
    """Return the trial for the arguments of ``Searcher.add_evaluated_point``."""
    if not isinstance(config, Mapping):
        raise InputError(f"An evaluated config must be a dict, not {config!r}.")
    trial = Trial(dict(config))
    values = [] if intermediate_values is None else list(intermediate_values)
    steps: list[dict[Any, int]] = [{goal.time_attr: step} for step in range(1, len(values) + 1)]
    if value is not None:
        values, steps = [*values, value], [*steps, steps[-1] if steps else {}]
    for entry, step in zip(values, steps, strict=True) if not error else ():
        result = goal.select_values(step | _name_values(goal, entry))
        if result is None:
            raise InputError(
                f"An evaluated reward must have a value for each of {goal.required_names}, not "
                f"{entry!r}. With constraints, give it as a dict."
            )
        trial.add_result(result, goal)
    return trial


def _name_values(goal: Goal, value: Any) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    values = np.ravel(value).tolist()
    if len(values) != len(goal.metrics) or not all(isinstance(entry, Real) for entry in values):
        return {}
    return dict(zip(goal.metrics, values, strict=True))


def convert_experiment(goal: Goal, source: Any, metric: str | Sequence[str] | None) -> list[Trial]:
    """Return the trials of an earlier experiment, in which the objectives are named ``metric``."""
    names = [metric] if isinstance(metric, str) else list(metric or goal.metrics)
    if len(names) != len(goal.metrics):
        raise InputError(f"metric={metric!r} must have one name for each of {goal.metrics}.")
    trials = []
    for config, reports, has_failed in _read_trials(source):
        trial = Trial(config, is_imported=True)
        for report in reports if not has_failed else ():
            renamed = {own: report.get(name) for own, name in zip(goal.metrics, names, strict=True)}
            if result := goal.select_values(report | renamed):
                trial.add_result(result, goal)
        if trial.results or has_failed:
            trials.append(trial)
    if not any(trial.results for trial in trials):
        required = [*names, *(goal.constraints or ())]
        raise InputError(f"No trial of the earlier experiment reported {required}. Check metric=.")
    return trials


def _read_trials(source: Any) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]], bool]]:
    """Yield each trial's config, its flattened reports, and whether it failed."""
    if isinstance(source, str | os.PathLike):
        source = tune.ExperimentAnalysis(Path(source).expanduser().resolve())
    if isinstance(source, tune.ExperimentAnalysis):
        source = tune.ResultGrid(source)
    entries: Any = source if isinstance(source, Iterable | tune.ResultGrid) else [source]
    for entry in entries:
        if isinstance(entry, TuneTrial):
            yield entry.config, [flatten_dict(entry.last_result)], entry.status == TuneTrial.ERROR
        elif isinstance(entry, tune.Result):
            frame = entry.metrics_dataframe
            reports = [] if frame is None else frame.select_dtypes("number").to_dict("records")
            last_report = flatten_dict(entry.metrics or {})
            if entry.config:
                yield entry.config, [*reports, last_report], entry.error is not None
        else:
            raise InputError(
                "Expected a ResultGrid, an ExperimentAnalysis, an experiment directory or trials, "
                f"not a {type(entry).__name__}."
            )
