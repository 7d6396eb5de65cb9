"""The status and value of each trial. The value of a trial that was stopped early is not final."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skewtune.search.analysis.experiment import ITERATION, Experiment, Objective, Trial, is_finite
from skewtune.search.analysis.parameters import Parameter, flatten_configs, infer_parameters

COMPLETE, STOPPED, UNFINISHED, FAILED = "complete", "stopped early", "unfinished", "failed"
#: The prior variance of the slope, around 1, between values at successive fidelities.
SLOPE_VARIANCE = 0.25
MAX_RUNGS = 16
POPULATION_SCHEDULERS = ("PopulationBasedTraining", "PB2")
#: The config keys with which this package's own searches identify a trial.
_BOOKKEEPING_KEYS = {"swarm", "proposal"}


@dataclass
class TrialTable:
    """Arrays with one entry for each trial of ``experiment``."""

    experiment: Experiment
    objectives: Sequence[Objective]

    def get_values(self, key: str) -> np.ndarray:
        """Return each trial's last value of ``key``; NaN if it is not a finite number."""
        return _to_floats([trial.metrics.get(key) for trial in self.experiment.trials])

    def get_curve(self, trial: Trial, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the increasing fidelities at which a trial reported ``metric``, and the values."""
        time_attr = self.experiment.time_attr
        # A trial that is restored from a checkpoint reports some fidelities again.
        points = {
            report[time_attr]: report[metric]
            for report in trial.reports
            if is_finite(report.get(metric)) and is_finite(report.get(time_attr))
        }
        fidelities, values = np.array(sorted(points.items()), float).reshape(-1, 2).T
        return fidelities, values

    @cached_property
    def fidelities(self) -> np.ndarray:
        return self.get_values(self.experiment.time_attr)

    @cached_property
    def losses(self) -> np.ndarray:
        """The objectives' last values, signed so that lower is better; a column for each."""
        columns = [item.sign * self.get_values(item.metric) for item in self.objectives]
        return np.reshape(columns, (len(columns), len(self.fidelities))).T

    @cached_property
    def statuses(self) -> np.ndarray:
        """A trial that ended without a finite value for every objective counts as failed."""
        states = np.array([trial.state for trial in self.experiment.trials], object)
        is_scored = (states == "terminated") & ~np.isnan(self.losses).any(axis=1)
        has_started = np.array([bool(trial.metrics) for trial in self.experiment.trials], bool)
        has_started &= ~np.isnan(self.fidelities) | np.isnan(self.fidelities).all()
        return np.select(
            [
                (states == "unfinished") | ((states == "terminated") & ~has_started),
                ~is_scored,
                self._find_truncated(is_scored),
            ],
            [UNFINISHED, FAILED, STOPPED],
            COMPLETE,
        )

    @cached_property
    def scored_rows(self) -> np.ndarray:
        """The indices of the trials that are complete or were stopped early."""
        return np.flatnonzero(np.isin(self.statuses, (COMPLETE, STOPPED)))

    @cached_property
    def configs(self) -> list[dict[str, Any]]:
        configs = flatten_configs([trial.config for trial in self.experiment.trials])
        if all(config.keys() >= _BOOKKEEPING_KEYS for config in configs):
            return [{k: v for k, v in c.items() if k not in _BOOKKEEPING_KEYS} for c in configs]
        return configs

    @cached_property
    def parameters(self) -> list[Parameter]:
        """The parameters, with an entry for each of the ``scored_rows``."""
        return infer_parameters([self.configs[row] for row in self.scored_rows])

    @cached_property
    def is_feasible(self) -> np.ndarray:
        is_feasible = np.ones(len(self.fidelities), bool)
        for key, (lower, upper) in self.experiment.constraints.items():
            values = self.get_values(key)
            is_feasible &= values >= (lower if is_finite(lower) else -np.inf)
            is_feasible &= values <= (upper if is_finite(upper) else np.inf)
        return is_feasible

    def _find_truncated(self, is_scored: np.ndarray) -> np.ndarray:
        experiment, fidelities = self.experiment, self.fidelities
        highest = np.nanmax(fidelities, initial=0)
        is_short = fidelities < min(highest, experiment.max_fidelity or np.inf)
        # With a time as the fidelity, a fast trial that ran every iteration is not short.
        iterations = self.get_values(ITERATION)
        is_short &= iterations != np.nanmax(iterations, initial=0)
        has_returned = np.array([trial.has_returned for trial in experiment.trials], float)
        if experiment.scheduler is None:
            can_stop = _has_rungs(fidelities[is_scored]) and not self._is_length_tuned(is_scored)
        else:
            can_stop = experiment.scheduler not in ("FIFOScheduler", *POPULATION_SCHEDULERS)
        return is_short & np.where(np.isnan(has_returned), can_stop, has_returned == 0)

    def _is_length_tuned(self, is_scored: np.ndarray) -> bool:
        """Return whether a parameter, such as ``epochs``, equals every trial's last fidelity."""
        configs = [self.configs[row] for row in np.flatnonzero(is_scored)]
        columns = (_to_floats([config.get(name) for config in configs]) for name in configs[0])
        return any(np.array_equal(column, self.fidelities[is_scored]) for column in columns)

    def estimate_final_losses(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the losses and rungs of the ``scored_rows``; losses are comparable within a rung.

        With learning curves, a stopped trial's loss is extrapolated and all rungs are 0. Without,
        its loss is the last one and its rung, from 1, is a bin of its fidelity.
        """
        rows, objective = self.scored_rows, self.objectives[column]
        losses, is_stopped = self.losses[rows, column], self.statuses[rows] == STOPPED
        rungs = np.zeros(len(rows), int)
        if is_stopped.any():
            curves = [self.get_curve(self.experiment.trials[row], objective.metric) for row in rows]
            if all(len(values) for _, values in curves):
                curves = [(steps, objective.sign * values) for steps, values in curves]
                return _extrapolate(losses, curves, is_stopped), rungs
            lengths = self.fidelities[rows][is_stopped]
            rungs[is_stopped] = np.searchsorted(_select_rungs(lengths), lengths, "right")
        return losses, rungs


def _to_floats(values: list[Any]) -> np.ndarray:
    return np.array([value if is_finite(value) else np.nan for value in values], float)


def _has_rungs(lengths: np.ndarray) -> bool:
    """Return whether lengths look like a scheduler's: geometric, few, or with a shared maximum."""
    distinct, counts = np.unique(lengths[~np.isnan(lengths)], return_counts=True)
    if len(distinct) < 2 or distinct[0] <= 0:
        return False
    is_geometric = not (distinct[1:-1] % distinct[:-2]).any()
    return is_geometric or counts[-1] > 1 or len(distinct) <= len(lengths) / 3


def _select_rungs(lengths: np.ndarray) -> np.ndarray:
    rungs = np.unique(lengths)
    return rungs[:: -(-len(rungs) // MAX_RUNGS)]


def _extrapolate(
    losses: np.ndarray, curves: list[tuple[np.ndarray, np.ndarray]], is_stopped: np.ndarray
) -> np.ndarray:
    """Predict stopped trials' final losses, rung by rung, from the trials that continued."""
    lengths = np.array([steps[-1] for steps, _ in curves])
    rungs = _select_rungs(lengths[is_stopped])
    at_rungs = np.array([np.interp(rungs, *curve) for curve in curves])
    last_rungs = np.where(is_stopped, np.searchsorted(rungs, lengths, "right") - 1, len(rungs))
    finals = losses.copy()
    for rung in reversed(range(len(rungs))):
        continued, stopped = last_rungs > rung, last_rungs == rung
        if not continued.any():
            continue
        x, y = at_rungs[continued, rung], finals[continued]
        slope = 1.0
        if len(x) > 3 and x.var() > 0:
            fitted = np.cov(x, y, bias=True)[0, 1] / x.var()
            variance = (y - fitted * x).var() / x.var() / (len(x) - 2)
            slope += (fitted - 1) * SLOPE_VARIANCE / (SLOPE_VARIANCE + variance)
        slope = np.clip(slope, 0, 2)
        finals[stopped] = np.median(y - slope * x) + slope * at_rungs[stopped, rung]
    return finals


def find_pareto_front(losses: np.ndarray) -> np.ndarray:
    """Return the indices of the rows that no other row dominates, in lexicographic order."""
    front = np.empty_like(losses)
    indices: list[int] = []
    for index in np.lexsort(losses.T[::-1]).tolist():
        others, row = front[: len(indices)], losses[index]
        # With two objectives, only the latest member of the front can dominate the row.
        others = others[-1:] if len(row) == 2 else others
        if not ((others <= row).all(axis=1) & (others < row).any(axis=1)).any():
            front[len(indices)] = row
            indices.append(index)
    return np.array(indices, int)
