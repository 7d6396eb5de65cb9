"""An `Experiment` from a directory, a ``ResultGrid`` or a dataframe."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.search.analysis.directory import (
    infer_return,
    is_experiment_directory,
    read_experiment_directory,
)
from skewtune.search.analysis.experiment import Experiment, Trial, flatten_dict

_CONFIG_PREFIX = "config/"


def load_experiment(results: Any) -> Experiment:
    """Return the experiment in a directory, ``ResultGrid``, ``ExperimentAnalysis`` or dataframe."""
    if isinstance(results, Experiment):
        return results
    if isinstance(results, pd.DataFrame):
        return convert_dataframe(results)
    if isinstance(results, str | os.PathLike):
        if "://" in str(results):
            raise InputError(
                f"{results} is not a local directory. Copy it to this machine, or pass "
                "Tuner.restore(...).get_results() to the Python function."
            )
        return read_experiment_directory(Path(results).expanduser())
    if not hasattr(results, "experiment_path"):
        raise InputError(
            "results must be a ResultGrid, a dataframe or an experiment directory, "
            f"not {type(results).__name__}."
        )
    # Only the directory has the scheduler, the objectives and each trial's status.
    path = Path(results.experiment_path)
    if is_experiment_directory(path):
        return read_experiment_directory(path)
    if hasattr(results, "dataframe"):
        return convert_dataframe(results.dataframe())
    return Experiment(path.name, [_convert_result(result) for result in results])


def convert_dataframe(frame: pd.DataFrame) -> Experiment:
    """Convert a row per trial, with a ``config/NAME`` column per parameter, as Tune returns it."""
    names = [name for name in frame.columns if str(name).startswith(_CONFIG_PREFIX)]
    if not names:
        raise InputError(
            "The dataframe has no 'config/NAME' columns. Pass ResultGrid.get_dataframe(), or the "
            "ResultGrid itself if the experiment ran without loggers."
        )
    trials = []
    for index, row in zip(frame.index, frame.to_dict("records"), strict=True):
        values = {name.removeprefix(_CONFIG_PREFIX): row.pop(name) for name in names}
        config = {name: value for name, value in values.items() if not _is_missing(value)}
        trials.append(Trial(str(row.get("trial_id", index)), config, _convert_scalars(row)))
    return Experiment("The dataframe", trials)


def _is_missing(value: Any) -> bool:
    return value is pd.NA or (isinstance(value, float) and value != value)


def _convert_scalars(values: dict[Any, Any]) -> dict[str, Any]:
    return {
        str(key): value.item() if isinstance(value, np.generic) else value
        for key, value in values.items()
        if not str(key).startswith(_CONFIG_PREFIX)
    }


def _convert_result(result: Any) -> Trial:
    metrics = _convert_scalars(flatten_dict(result.metrics or {}))
    curve = result.metrics_dataframe
    trial = Trial(
        str(metrics.get("trial_id", Path(result.path).name)),
        result.config or {},
        metrics,
        [] if curve is None else [_convert_scalars(row) for row in curve.to_dict("records")],
        state="failed" if result.error else "terminated",
        error=str(result.error or ""),
    )
    infer_return(trial, metrics)
    return trial
