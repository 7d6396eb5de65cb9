"""The acquisition function: a product of one factor for each objective and each constraint.

An objective's factor is its expected improvement on a threshold, and a constraint's is the
probability that it holds. With several objectives, the thresholds are a corner of the region that
the Pareto front leaves undominated, so the product is a lower bound on the expected hypervolume
improvement.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skewtune.algorithms.optimisers.guided.gaussian_process import GaussianProcess
from skewtune.algorithms.optimisers.guided.kernels import find_non_dominated

IDEAL_MARGIN = 0.2
"""The distance from the front to the origin of the random directions, as a share of its range."""
CONCENTRATION = 1.0
REFERENCE_QUANTILE = 0.9


@dataclass(frozen=True)
class Factor:
    """One output's model, its warped threshold, and the scale of its standard deviation."""

    model: GaussianProcess
    threshold: float
    scale: float
    is_objective: bool


def evaluate_acquisition(factors: list[Factor], points: np.ndarray) -> np.ndarray:
    """Return the logarithm of the product of ``factors`` at each point."""
    total: Any = 0
    for f in factors:
        total += f.model.evaluate_acquisition(
            points, f.threshold, f.scale, is_objective=f.is_objective
        )
    return total


def compute_acquisition_gradients(factors: list[Factor], indices: np.ndarray) -> np.ndarray:
    """Return the gradients of ``evaluate_acquisition`` at rows ``indices`` of its last points."""
    total: Any = 0
    for factor in factors:
        total += factor.model.compute_acquisition_gradients(indices)
    return total


def find_feasible(values: np.ndarray, objective_count: int) -> np.ndarray:
    """Return the mask of rows that succeeded and whose constraint columns are at most 0."""
    return (values < np.inf).all(axis=1) & (values[:, objective_count:] <= 0).all(axis=1)


def find_pareto_front(values: np.ndarray, objective_count: int) -> np.ndarray:
    """Return the indices of the feasible rows that no other feasible row dominates."""
    feasible = np.flatnonzero(find_feasible(values, objective_count))
    return feasible[find_non_dominated(np.ascontiguousarray(values[feasible, :objective_count]))]


def find_best_rows(values: np.ndarray, objective_count: int) -> np.ndarray:
    """Return the indices of the feasible Pareto front, or else of the smallest violation."""
    if values.shape[1] == 1:
        return np.flatnonzero(values == values.min())
    if len(front := find_pareto_front(values, objective_count)):
        return front
    violations = np.maximum(values[:, objective_count:], 0)
    scales = violations.max(axis=0, where=violations < np.inf, initial=1e-300)
    return np.array([(violations / scales).sum(axis=1).argmin()])


def select_corner(
    front: np.ndarray, objectives: np.ndarray, rng: np.random.Generator
) -> tuple[int, np.ndarray]:
    """Return a random row of ``front`` and an adjacent corner of the undominated region.

    The row is the best by a randomly weighted Chebyshev distance. The corner equals it in the
    binding objective. Each other objective is relaxed up to the next row that would dominate, or
    else to a poor value among ``objectives``, the rows of all results.
    """
    ideal, nadir = front.min(axis=0), front.max(axis=0)
    normalised = (front - ideal) / np.where(nadir > ideal, nadir - ideal, 1) + IDEAL_MARGIN
    terms = normalised * rng.dirichlet(np.full(len(ideal), CONCENTRATION))
    row = int(terms.max(axis=1).argmin())
    succeeded = np.sort(objectives[objectives[:, 0] < np.inf], axis=0)
    reference = np.maximum(succeeded[int(REFERENCE_QUANTILE * len(succeeded))], nadir)
    corner = front[row].copy()
    for column in terms[row].argsort()[:-1]:
        is_lower = front < corner
        is_lower[:, column] = True
        corner[column] = front[is_lower.all(axis=1), column].min(initial=reference[column])
    return row, corner
