"""The plain data of a Tune experiment's page."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from skewtune.errors import InputError
from skewtune.messages import format_count
from skewtune.search.analysis.experiment import Experiment, Objective, Trial, is_finite
from skewtune.search.analysis.importances import MIN_R2, estimate_importances
from skewtune.search.analysis.parameters import format_value
from skewtune.search.analysis.trials import (
    COMPLETE,
    FAILED,
    POPULATION_SCHEDULERS,
    STOPPED,
    UNFINISHED,
    TrialTable,
    find_pareto_front,
)

LISTED_TRIALS = 10
LISTED_FRONT = 30
LISTED_FAILURES = 10
MAX_OTHER_METRICS = 3
MAX_CURVES = 150
MAX_TRACEBACK_LENGTH = 4000

_DEFAULT_NAMES = {"BasicVariantGenerator": "Random or grid search", "FIFOScheduler": "None"}
_ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;]*m")
_EXCEPTION_LINE = re.compile(r"^[\w.]*(?:Error|Exception|Exit|Interrupt)(?::.*)?$", re.M)


def describe_experiment(experiment: Experiment, objectives: Sequence[Objective]) -> dict[str, Any]:
    """Return the page's data. Without objectives, it has only the progress and the failures."""
    table = TrialTable(experiment, objectives)
    statuses, seconds = table.statuses, _get_elapsed_seconds(table)
    is_eligible = (statuses == COMPLETE) & table.is_feasible
    eligible = np.flatnonzero(is_eligible)
    front = eligible[find_pareto_front(table.losses[eligible])] if len(objectives) > 1 else None
    if front is not None and len(front):
        positions = np.linspace(0, len(front) - 1, min(len(front), LISTED_FRONT)).astype(int)
        listed = front[positions]
    elif objectives:
        listed = _rank_trials(table, is_eligible)[:LISTED_TRIALS]
    else:
        listed = np.flatnonzero(statuses != FAILED)[::-1][:LISTED_TRIALS]
    counts = Counter(statuses.tolist())
    settings = {"Searcher": experiment.searcher, "Scheduler": experiment.scheduler}
    return {
        "name": experiment.name,
        "counts": {status: counts[status] for status in (COMPLETE, STOPPED, FAILED, UNFINISHED)},
        "facts": {key: _DEFAULT_NAMES.get(name, name) for key, name in settings.items() if name},
        "notes": [*experiment.notes, *_write_notes(table, is_eligible)],
        "is_complete": statuses == COMPLETE,
        "is_eligible": is_eligible,
        "is_stopped": statuses == STOPPED,
        "seconds": seconds,
        "time_attr": experiment.time_attr,
        "objectives": [_describe_objective(table, i, eligible) for i in range(len(objectives))],
        "parameters": [
            {key: getattr(item, key) for key in ("name", "numbers", "codes", "levels", "is_log")}
            | {"parent": item.parent and item.parent.name, "is_discrete": item.is_discrete}
            for item in table.parameters
        ],
        "scored_rows": table.scored_rows,
        "front": front,
        "listing": _list_trials(table, listed),
        "failures": _group_failures(table),
    }


def _get_elapsed_seconds(table: TrialTable) -> np.ndarray:
    """Return the time from the first trial's start to each trial's last result."""
    ends = table.get_values("timestamp")
    starts = np.array([trial.start_time for trial in table.experiment.trials], float)
    durations = table.get_values("time_total_s")
    # Timestamps are whole seconds, so the start and duration are more exact unless a trial paused.
    ends = np.fmax(ends, starts + durations)
    return ends - np.nanmin(np.fmin(starts, ends - np.nan_to_num(durations)), initial=np.inf)


def _rank_trials(table: TrialTable, is_eligible: np.ndarray) -> np.ndarray:
    """Order the eligible trials by value; if there are none, the others by fidelity and value."""
    losses = table.losses[:, 0]
    if is_eligible.any():
        rows = np.flatnonzero(is_eligible)
        return rows[np.argsort(losses[rows], kind="stable")]
    rows = np.flatnonzero(~np.isnan(losses) & (table.statuses != FAILED))
    return rows[np.lexsort([losses[rows], -table.fidelities[rows]])]


def _write_notes(table: TrialTable, is_eligible: np.ndarray) -> list[str]:
    experiment, notes = table.experiment, []
    if experiment.constraints:
        count = int(((table.statuses == COMPLETE) & ~is_eligible).sum())
        notes.append(
            f"Excluded from the best trials for violating the constraints on "
            f"{', '.join(experiment.constraints)}: {format_count(count, 'complete trial')}."
        )
    stopped = np.flatnonzero((table.statuses == STOPPED) & table.is_feasible)
    if len(table.objectives) == 1 and len(stopped) and is_eligible.any():
        row, objective = stopped[table.losses[stopped, 0].argmin()], table.objectives[0]
        if table.losses[row, 0] < table.losses[is_eligible, 0].min():
            notes.append(
                f"Trial {experiment.trials[row].trial_id} had a better {objective.metric}, "
                f"{objective.sign * table.losses[row, 0]:.4g}, when it was stopped at "
                f"{experiment.time_attr} {table.fidelities[row]:g}. That value is not final."
            )
    if experiment.scheduler in POPULATION_SCHEDULERS:
        notes.append("This scheduler changes configs during a trial; each trial's last is shown.")
    return notes


def _describe_objective(table: TrialTable, column: int, eligible: np.ndarray) -> dict[str, Any]:
    objective, trials = table.objectives[column], table.experiment.trials
    best = int(eligible[table.losses[eligible, column].argmin()]) if len(eligible) else None
    losses, rungs = table.estimate_final_losses(column)
    try:
        estimate = estimate_importances(table.parameters, losses, rungs)
        importances = vars(estimate) | {"is_reliable": estimate.r2 >= MIN_R2}
        reason = None
    except InputError as error:
        importances, reason = None, str(error)
    return objective._asdict() | {
        "values": table.get_values(objective.metric),
        "final_values": objective.sign * losses,
        "is_extrapolated": bool((table.statuses == STOPPED).any() and not rungs.any()),
        "best_row": best,
        "best_trial_id": None if best is None else trials[best].trial_id,
        "best_config": {} if best is None else _format_config(table.configs[best], exact=True),
        "importances": importances,
        "no_importances_reason": reason,
        "curves": _select_curves(table, objective.metric, best),
    }


def _select_curves(table: TrialTable, metric: str, best: int | None) -> list[dict[str, Any]]:
    """Return a sample of the learning curves, with the best trial's; none if all are constant."""
    trials = table.experiment.trials
    if all(len(trial.reports) < 2 for trial in trials):
        return []
    rows = np.random.default_rng(0).permutation(len(trials))[:MAX_CURVES].tolist()
    curves: list[dict[str, Any]] = []
    for row in sorted({*rows, *([] if best is None else [best])}):
        fidelities, values = table.get_curve(trials[row], metric)
        if len(values):
            status = "best" if row == best else str(table.statuses[row])
            curves.append({"status": status, "fidelities": fidelities, "values": values})
    return curves if any(np.ptp(curve["values"]) for curve in curves) else []


def _format_config(config: dict[str, Any], *, exact: bool = False) -> dict[str, str]:
    return {
        name: f"{value:.4g}" if isinstance(value, float) and not exact else format_value(value)
        for name, value in config.items()
    }


def _list_trials(table: TrialTable, rows: np.ndarray) -> dict[str, Any]:
    experiment = table.experiment
    metrics = [objective.metric for objective in table.objectives]
    others = dict.fromkeys([*experiment.constraints, *experiment.list_metrics()])
    metrics += [name for name in others if name not in metrics][:MAX_OTHER_METRICS]
    configs = [_format_config(table.configs[row]) for row in rows]
    names = dict.fromkeys(name for config in configs for name in config)
    varying = {parameter.name for parameter in table.parameters}
    values = [table.get_values(name) for name in metrics]
    return {
        "metrics": metrics,
        "parameters": [
            name
            for name in names
            if name in varying or len({config.get(name) for config in configs}) > 1
        ],
        "has_statuses": bool((table.statuses[rows] != COMPLETE).any()),
        "rows": [
            {
                "number": row + 1,
                "trial_id": experiment.trials[row].trial_id,
                "status": table.statuses[row],
                "metrics": [column[row] for column in values],
                "config": config,
            }
            for row, config in zip(rows.tolist(), configs, strict=True)
        ],
    }


def _group_failures(table: TrialTable) -> list[dict[str, Any]]:
    """Group the failed trials by their message, ignoring the numbers in it; largest group first."""
    groups: dict[str, dict[str, Any]] = {}
    for row in np.flatnonzero(table.statuses == FAILED):
        trial = table.experiment.trials[row]
        traceback = _ANSI_ESCAPE.sub("", trial.error).strip()
        message = _get_failure_message(trial, traceback, table.objectives)
        example = {
            "message": message,
            "count": 0,
            "trial_id": trial.trial_id,
            "config": _format_config(table.configs[row], exact=True),
            "traceback": traceback[-MAX_TRACEBACK_LENGTH:],
        }
        groups.setdefault(re.sub(r"0x\w+|-?\d[\d.e+-]*", "", message), example)["count"] += 1
    return sorted(groups.values(), key=lambda group: -group["count"])[:LISTED_FAILURES]


def _get_failure_message(trial: Trial, traceback: str, objectives: Sequence[Objective]) -> str:
    if traceback:
        return (_EXCEPTION_LINE.findall(traceback) or traceback.splitlines())[-1]
    if trial.state == "failed":
        return "The trial raised an error, but its error.txt is missing."
    names = [name for name, _ in objectives if not is_finite(trial.metrics.get(name))]
    return f"No finite value of {', '.join(names)} was reported."
