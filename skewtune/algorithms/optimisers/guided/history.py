"""The bounded set of results since the guided optimiser's last restart."""

from collections import deque
from typing import NamedTuple

import numpy as np

from skewtune.algorithms.optimisers.guided.acquisition import find_best_rows, find_feasible
from skewtune.algorithms.optimisers.guided.curves import LearningCurve, estimate_final_values

MAX_RESULTS = 400
EARLY_COUNT = 25
"""The number of first results that the global model uses, whichever model proposed them."""
STAGNATION_TOLERANCE = 1e-3


class TrainingData(NamedTuple):
    """A row for each result. The last two fields are from ``estimate_final_values``."""

    points: np.ndarray
    values: np.ndarray
    is_global: np.ndarray
    errors: np.ndarray | None = None
    cost_ratio: float = 1.0

    def select_global_rows(self, centre: int) -> tuple[TrainingData, int]:
        """Return the rows of the global model plus row ``centre``, and that row's new index."""
        mask = self.is_global.copy()
        mask[centre] = True
        errors = None if self.errors is None else self.errors[mask]
        selected = TrainingData(
            self.points[mask], self.values[mask], mask[mask], errors, self.cost_ratio
        )
        return selected, int(mask[:centre].sum())


class History:
    """Results in order of arrival.

    Attributes
    ----------
    points : ndarray of shape (count, dimension)
    values : ndarray of shape (count, output_count)
        Objectives, then constraints. A failure is +infinity in all columns.
    is_global : ndarray of bool
        The results that the global model uses.
    """

    def __init__(
        self, dimension: int, objective_count: int, output_count: int, window: int
    ) -> None:
        self.points, self.values = np.empty((0, dimension)), np.empty((0, output_count))
        self.is_global = np.empty(0, bool)
        self._curves: list[LearningCurve | None] = []
        self._last_bins: set[int] = set()
        self._objective_count = objective_count
        self._best_values: deque[float] = deque([np.inf], maxlen=window + 1)

    def add_result(
        self, point: np.ndarray, values: np.ndarray, curve: LearningCurve | None, *, is_global: bool
    ) -> None:
        """Append a result. Beyond ``MAX_RESULTS``, drop an old one that is not among the best."""
        is_global = is_global or len(self.values) < EARLY_COUNT
        self.points = np.concatenate([self.points, point[None]])
        self.values = np.concatenate([self.values, values[None]])
        self.is_global = np.concatenate([self.is_global, [is_global]])
        self._curves.append(curve if values[0] < np.inf else None)
        if curve:
            self._last_bins.add(curve.last_bin)
        is_feasible = len(values) == 1 or find_feasible(values[None], self._objective_count)[0]
        self._best_values.append(min(self._best_values[-1], values[0] if is_feasible else np.inf))
        if len(self.values) > MAX_RESULTS:
            is_majority = self.is_global == (2 * self.is_global.sum() > MAX_RESULTS)
            priorities = 1 + is_majority
            priorities[find_best_rows(self.values, self._objective_count)] = 0
            row = int(priorities.argmax())
            self.points, self.values, self.is_global = (
                np.concatenate([array[:row], array[row + 1 :]])
                for array in (self.points, self.values, self.is_global)
            )
            del self._curves[row]

    def get_training_data(self, running: list[tuple[np.ndarray, LearningCurve]]) -> TrainingData:
        """Return points, final values and their errors, with the ``running`` evaluations last."""
        if running or len(self._last_bins) > 1:
            estimates = estimate_final_values(
                self._curves + [curve for _, curve in running],
                np.vstack([self.values, *(curve.last_values for _, curve in running)]),
                len(self.values),
                self._objective_count,
            )
            if estimates:
                points = np.vstack([self.points, *(point for point, _ in running)])
                is_global = np.concatenate([self.is_global, np.ones(len(running), bool)])
                return TrainingData(points, estimates[0], is_global, *estimates[1:])
        return TrainingData(self.points, self.values, self.is_global)

    def has_stagnated(self, window: int) -> bool:
        """Return whether the last ``window`` results improved little against (median - best)."""
        best_values = self._best_values
        if self._objective_count > 1 or len(best_values) <= window:
            return False
        previous, best = best_values[-window - 1], best_values[-1]
        if previous == np.inf:
            return False
        ordered = np.sort(self.values[:, 0])
        median = ordered[ordered.searchsorted(np.inf) // 2]
        return previous - best <= STAGNATION_TOLERANCE * abs(median - best)
