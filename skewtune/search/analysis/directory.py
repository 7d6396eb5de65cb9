"""Reading an experiment directory from its JSON files, without Ray and without unpickling.

``experiment_state-*.json`` has every trial's status and last result, even without loggers. A
trial's ``result.json`` or ``progress.csv`` adds its learning curve. Tune rewrites these files while
an experiment runs, so any of them may be incomplete.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_count, format_names
from skewtune.search.analysis.experiment import (
    ITERATION,
    Experiment,
    Objective,
    Trial,
    flatten_dict,
    is_number,
    to_list,
)
from skewtune.search.analysis.pickles import (
    PickledObject,
    decode_embedded_pickle,
    iterate_wrapped,
    parse_pickle,
)

#: Longer curves are subsampled, so that about this many results are parsed in all.
MAX_REPORTS = 100_000
MIN_REPORTS_PER_TRIAL = 16

_SNAPSHOT_PATTERN = "experiment_state-*.json"
_STATES: dict[str, Any] = {"TERMINATED": "terminated", "ERROR": "failed"}


def is_experiment_directory(path: Path) -> bool:
    patterns = ("tuner.pkl", _SNAPSHOT_PATTERN, "*/result.json", "*/params.json")
    return any(any(path.glob(pattern)) for pattern in patterns)


def read_experiment_directory(path: Path) -> Experiment:
    """Return the experiment at ``path``, finished or not. Nothing is written."""
    _validate_directory(path)
    experiment = Experiment(path.resolve().name, [])
    trials, snapshot = _read_snapshot(path, experiment)
    names = {entry.name for entry in path.iterdir()} | trials.keys()
    max_reports = max(MIN_REPORTS_PER_TRIAL, MAX_REPORTS // len(names))
    session_start = snapshot.get("stats", {}).get("start_time", 0)
    earlier_count = 0
    for name in sorted(names):
        trial = trials.get(name) or Trial(name, {}, {}, state="unfinished")
        _add_trial_files(trial, path / name, max_reports)
        if name in trials or not (trial.metrics or (trial.error and not snapshot)):
            continue
        if trial.metrics.get("timestamp", np.inf) < int(session_start):
            earlier_count += 1
        else:
            _infer_trial_state(trial, has_snapshot=bool(snapshot))
            trials[name] = trial
    if earlier_count:
        experiment.notes.append(
            f"Omitted: {format_count(earlier_count, 'trial')} of an earlier experiment that used "
            "the same directory."
        )
    experiment.trials = sorted(trials.values(), key=lambda trial: trial.start_time or np.inf)
    _add_settings(experiment, path, snapshot.get("runner_data", {}).get("_metric"))
    return experiment


def _validate_directory(path: Path) -> None:
    if not path.is_dir():
        raise InputError(f"{path} is not a directory. Give Tune's STORAGE_PATH/NAME.")
    if not is_experiment_directory(path):
        children = sorted({file.parent.name for file in path.glob(f"*/{_SNAPSHOT_PATTERN}")})
        remedy = "Give Tune's STORAGE_PATH/NAME."
        if children:
            remedy = f"Give one of its subdirectories: {format_names(children)}."
        raise InputError(f"{path} is not a Tune experiment directory. {remedy}")


def _read_snapshot(path: Path, experiment: Experiment) -> tuple[dict[str, Trial], dict[str, Any]]:
    """Return the trials and other fields of the newest readable snapshot. Each session has one."""
    for file in sorted(path.glob(_SNAPSHOT_PATTERN), reverse=True):
        try:
            snapshot = json.loads(file.read_bytes())
            return dict(_parse_trial_state(*pair) for pair in snapshot.pop("trial_data")), snapshot
        except OSError, ValueError, LookupError, TypeError:
            experiment.notes.append(f"{file.name} is incomplete or unreadable, and was skipped.")
    return {}, {}


def _parse_trial_state(state_json: str, metadata_json: str) -> tuple[str, Trial]:
    """Return the name of a trial's directory, and the trial with its embedded pickles undecoded."""
    state, metadata = json.loads(state_json), json.loads(metadata_json)
    metrics = metadata["last_result"]
    metrics.pop("config", None)
    return state["relative_logdir"] or state["trial_id"], Trial(
        state["trial_id"],
        state["config"],
        metrics,
        state=_STATES.get(state["status"], "unfinished"),
        start_time=metadata["start_time"],
    )


def _decode_pickles(item: Any) -> Any:
    if isinstance(item, list):
        return [_decode_pickles(child) for child in item]
    if isinstance(item, dict):
        return decode_embedded_pickle({key: _decode_pickles(child) for key, child in item.items()})
    return item


def _add_trial_files(trial: Trial, path: Path, max_reports: int) -> None:
    reports = _read_reports(path, max_reports)
    configs = [report.pop("config", None) for report in reports]
    config = configs[-1] if configs else None
    if config is None:
        with suppress(OSError, ValueError):
            config = json.loads((path / "params.json").read_bytes())
    trial.config = _decode_pickles(trial.config) if config is None else config
    trial.reports = [flatten_dict(report) for report in reports]
    last_result = flatten_dict(_decode_pickles(trial.metrics))
    trial.metrics = {}
    for report in trial.reports:
        trial.metrics |= report
    infer_return(trial, last_result)
    if last_result.get(ITERATION, 0) >= trial.metrics.get(ITERATION, 0):
        trial.metrics |= last_result
    if trial.state != "terminated":
        with suppress(OSError):
            trial.error = (path / "error.txt").read_text(encoding="utf-8", errors="replace")


def infer_return(trial: Trial, last_result: dict[str, Any]) -> None:
    """Set ``has_returned``. Tune marks a returned function's last result done after logging it."""
    if last_result.get("done") is False:
        trial.has_returned = False
    elif last_result.get("done") and trial.reports and not trial.reports[-1].get("done", True):
        trial.has_returned = True


def _read_reports(path: Path, max_reports: int) -> list[dict[str, Any]]:
    try:
        lines = (path / "result.json").read_bytes().splitlines()
    except OSError:
        with suppress(OSError, ValueError):
            frame = pd.read_csv(path / "progress.csv", dtype={"trial_id": str})
            return frame.iloc[_select_indices(len(frame), max_reports)].to_dict("records")
        return []
    reports = []
    for index in _select_indices(len(lines), max_reports):
        with suppress(ValueError):
            reports.append(json.loads(lines[index]))
    return [report for report in reports if isinstance(report, dict)]


def _select_indices(count: int, max_count: int) -> list[int]:
    """Return at most ``max_count`` indices: densest at the start, and the last four."""
    if count <= max_count:
        return list(range(count))
    early = np.unique((np.linspace(0, 1, max_count - 4) ** 2 * (count - 5)).astype(int))
    return [*early.tolist(), *range(count - 4, count)]


def _infer_trial_state(trial: Trial, *, has_snapshot: bool) -> None:
    """Complete a trial that is in no snapshot."""
    trial.trial_id = str(trial.metrics.get("trial_id", trial.trial_id))
    if trial.metrics.get("done") or (trial.metrics and not has_snapshot and not trial.error):
        trial.state = "terminated"
    elif trial.error:
        trial.state = "failed"
    if is_number(timestamp := trial.metrics.get("timestamp")):
        trial.start_time = timestamp - trial.metrics.get("time_total_s", 0)


def _read_pickle(path: Path) -> Any:
    with suppress(OSError):
        return parse_pickle(path.read_bytes())
    return None


def _add_settings(experiment: Experiment, path: Path, snapshot_metric: str | None) -> None:
    """Add the objectives, searcher and scheduler. Tune's JSON files record only a single metric."""
    tuner = _read_pickle(path / "tuner.pkl")
    tune_config = tuner.get("_tune_config") if isinstance(tuner, dict) else None
    owners = []
    if isinstance(tune_config, PickledObject):
        settings = tune_config.attributes
        searchers = list(iterate_wrapped(settings.get("search_alg")))
        name = searchers[-1].name if searchers else settings.get("search_alg")
        experiment.searcher = name or "BasicVariantGenerator"
        scheduler = settings.get("scheduler") or PickledObject("FIFOScheduler")
        if isinstance(scheduler, PickledObject):
            experiment.scheduler = scheduler.name
            experiment.time_attr = scheduler.attributes.get("_time_attr") or ITERATION
            experiment.max_fidelity = scheduler.attributes.get("_max_t")
        owners = [owner.attributes for owner in [*searchers[::-1], tune_config]]
        owners.append(getattr(scheduler, "attributes", {}))
    else:  # `tune.run` writes no tuner.pkl.
        states = sorted(path.glob("searcher-state-*.pkl"))[-1:]
        owners = [state for state in map(_read_pickle, states) if isinstance(state, dict)]
    if goal := _find_goal(owners[0] if owners else {}):
        owners.insert(0, goal)
        experiment.constraints = goal.get("constraints") or {}
    metrics = _find_setting(owners, "metric") or to_list(snapshot_metric)
    modes = _find_setting(owners, "mode")
    modes = modes * len(metrics) if len(modes) == 1 and metrics else modes
    if len(modes) != len(metrics):
        metrics, modes = metrics or [""], [""] * len(metrics) or modes[:1]
    experiment.objectives = [Objective(*pair) for pair in zip(metrics, modes, strict=True)]


def _find_goal(searcher: dict[str, Any]) -> dict[str, Any]:
    """Return the metrics, modes and constraints in the state of one of this package's searchers."""
    state = searcher.get("_stored", searcher).get("state")
    match parse_pickle(state) if isinstance(state, bytes) else state:
        case {"goal": dict(goal)}:
            return goal
    return {}


def _find_setting(owners: list[dict[str, Any]], name: str) -> list[str]:
    """Return the first string, or list of strings, that an owner has as ``name`` or ``_name``."""
    for value in (owner.get(key) for owner in owners for key in (name, f"_{name}")):
        values: list[Any] = value if isinstance(value, list) else [value]
        if values and all(isinstance(item, str) for item in values):
            return values
    return []
