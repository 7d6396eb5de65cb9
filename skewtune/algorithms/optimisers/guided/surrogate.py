"""The guided optimiser's two models, and the choice of where and with which one to propose."""

import math
from dataclasses import dataclass

import numpy as np

from skewtune.algorithms.optimisers.guided.acquisition import (
    Factor,
    find_best_rows,
    find_feasible,
    select_corner,
)
from skewtune.algorithms.optimisers.guided.gaussian_process import GaussianProcess
from skewtune.algorithms.optimisers.guided.grid import Grid
from skewtune.algorithms.optimisers.guided.history import TrainingData
from skewtune.algorithms.optimisers.guided.hyperparameters import Hyperparameters, SurrogateConfig
from skewtune.algorithms.optimisers.guided.moves import rank_candidates

LOCAL = SurrogateConfig(
    linear_range=1.0,
    prior_mean_offset=1.5,
    exploration_scale=0.8,
    log_roughness=0.7,
    log_noise=-9.0,
    noise_precision=0.1,
    scale_precision=1.5,
    rotation_precision=2.0,
    redraw_probability=0.0,
    step_rank=8,
)
"""Interpolates the results and refines the best."""

GLOBAL = SurrogateConfig(
    linear_range=0.5,
    prior_mean_offset=0.25,
    exploration_scale=1.0,
    log_roughness=0.75,
    log_noise=-4.0,
    noise_precision=0.3,
    scale_precision=1.5,
    rotation_precision=20.0,
    redraw_probability=0.3,
    step_rank=30,
)
"""Smooths over noise and local optima. It omits the dense cluster of LOCAL's proposals."""

GLOBAL_PROBABILITY, STAGNANT_GLOBAL_PROBABILITY = 0.2, 0.6
BRANCH_RATE, MAX_BRANCH_PROBABILITY = 0.03, 0.4
"""The probability of proposing in another branch: per result per active parameter, and at most."""
RANDOM_BRANCH_PROBABILITY = 0.3
"""The probability that a proposal in another branch is uniform instead of model-based."""
COST_EXPONENT, MAX_COST_SCALE = 0.6, 10.0
"""Early stopping makes a poor trial cheap, so exploration grows as this power of the saving."""
PREY_COUNT = 10
WARM_UP_STEPS = 40
"""Until a model has this many gradient steps, it takes one for each result, whoever proposed it."""
MAX_EXTRA_STEPS = 4
STEP_PROBABILITY = 0.4
"""The probability of a gradient step after the warm-up."""


@dataclass(frozen=True)
class _Region:
    """Where to propose: near row ``centre``, and optionally in ``branch`` and below ``corner``."""

    centre: int
    branch: int | None
    corner: np.ndarray | None
    is_feasible: bool


class Surrogate:
    """The hyperparameters of a local and a global model for each objective and constraint."""

    def __init__(self, grid: Grid, objective_count: int, output_count: int) -> None:
        self._grid, self._objective_count = grid, objective_count
        self._local, self._global = (
            [Hyperparameters(grid.is_choice, config) for _ in range(output_count)]
            for config in (LOCAL, GLOBAL)
        )

    def rank_candidates(
        self,
        data: TrainingData,
        pending: np.ndarray,
        progress: float,
        rng: np.random.Generator,
        *,
        has_stagnated: bool,
    ) -> tuple[np.ndarray, bool]:
        """Return canonical candidates, the best first, and whether the global model ranked them."""
        probability = STAGNANT_GLOBAL_PROBABILITY if has_stagnated else GLOBAL_PROBABILITY
        is_global = rng.random() < probability
        best_rows, branch = find_best_rows(data.values, self._objective_count), None
        if len(self._grid.branches) and rng.random() < self._get_branch_probability(
            data, best_rows
        ):
            branch, members = self._select_branch(data, pending, rng.choice(best_rows), rng)
            if len(members) < 2 or rng.random() < RANDOM_BRANCH_PROBABILITY:
                draws, best = rng.random((16, self._grid.dimension)), data.points[best_rows[-1:]]
                if len(members) < 2:  # The first evidence is at the best's shared parameters.
                    np.copyto(draws[:1], best, where=self._grid.find_active(best))
                return self._grid.snap_points(draws, branch), True
            best_rows = members[find_best_rows(data.values[members], self._objective_count)]
            is_global = True
        region = self._select_region(data, best_rows, branch, rng)
        centre = region.centre
        if is_global and region.corner is None:
            data, centre = data.select_global_rows(centre)
        factors = []
        for column, hyperparameters in enumerate(self._global if is_global else self._local):
            # Until a result is feasible, only the constraints count.
            if region.is_feasible or column >= self._objective_count:
                model = _fit_model(hyperparameters, data, column, centre, pending)
                factors.append(self._create_factor(model, column, region, data.cost_ratio, rng))
        prey = data.points[data.values[:, 0].argsort(kind="stable")[:PREY_COUNT]]
        candidates = rank_candidates(factors, self._grid, branch, prey, progress, rng)
        for factor in factors:
            is_warming_up = factor.model.hyperparameters.step_count < WARM_UP_STEPS
            if is_warming_up or rng.random() < STEP_PROBABILITY:
                factor.model.update_hyperparameters()
        return candidates, is_global

    def _get_branch_probability(self, data: TrainingData, best_rows: np.ndarray) -> float:
        """Return a probability that grows faster the fewer parameters the best result has."""
        active_count = self._grid.find_active(data.points[best_rows[-1:]]).sum()
        return min(BRANCH_RATE * len(data.points) / active_count, MAX_BRANCH_PROBABILITY)

    def _select_branch(
        self, data: TrainingData, pending: np.ndarray, best_row: int, rng: np.random.Generator
    ) -> tuple[int, np.ndarray]:
        """Return a branch other than the best result's, and the rows that succeeded in it.

        Branches with few results for their number of parameters are the most likely.
        """
        is_member = self._grid.find_branches(np.concatenate([data.points, pending]))
        weights = (1 + self._grid.branch_sizes) / (1 + is_member.sum(axis=0)) ** 2
        weights[is_member[best_row]] *= 1e-9
        branch = int(rng.choice(len(weights), p=weights / weights.sum()))
        has_succeeded = data.values[:, 0] < np.inf
        return branch, np.flatnonzero(is_member[: len(data.points), branch] & has_succeeded)

    def _select_region(
        self, data: TrainingData, rows: np.ndarray, branch: int | None, rng: np.random.Generator
    ) -> _Region:
        # The latest of equal values is the centre, so that the search can cross a plateau.
        centre, count = int(rows[-1]), self._objective_count
        is_feasible = data.values.shape[1] == count or find_feasible(data.values, count)[centre]
        if count == 1 or not is_feasible:
            return _Region(centre, branch, None, is_feasible)
        index, corner = select_corner(data.values[rows, :count], data.values[:, :count], rng)
        return _Region(int(rows[index]), branch, corner, is_feasible)

    def _create_factor(
        self,
        model: GaussianProcess,
        column: int,
        region: _Region,
        cost_ratio: float,
        rng: np.random.Generator,
    ) -> Factor:
        if column >= self._objective_count:
            return Factor(model, model.warp.transform_value(0.0), 1.0, is_objective=False)
        if region.corner is not None:
            threshold = model.warp.transform_value(region.corner[column])
        elif region.branch is None and len(self._local) == 1:
            threshold = model.means.min()
        else:
            threshold = model.means[0]  # A lower mean may be infeasible or in another branch.
        scale = model.hyperparameters.config.exploration_scale * math.exp(0.5 * rng.normal())
        scale *= min(cost_ratio**COST_EXPONENT, MAX_COST_SCALE)
        return Factor(model, threshold, scale, is_objective=True)


def _fit_model(
    hyperparameters: Hyperparameters,
    data: TrainingData,
    column: int,
    centre: int,
    pending: np.ndarray,
) -> GaussianProcess:
    errors = None if data.errors is None else data.errors[:, column]
    arguments = (hyperparameters, data.points, data.values[:, column], errors, centre)
    missing_steps = min(len(data.points), WARM_UP_STEPS) - hyperparameters.step_count - 1
    for _ in range(min(missing_steps, MAX_EXTRA_STEPS)):
        GaussianProcess(*arguments, pending[:0]).update_hyperparameters()
    return GaussianProcess(*arguments, pending)
