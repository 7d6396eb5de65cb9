"""MPA guided by a surrogate: of many moves, only the most promising is evaluated."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skewtune.algorithms.optimisers.base import Curve, Optimiser, check_count
from skewtune.algorithms.optimisers.guided.curves import LearningCurve
from skewtune.algorithms.optimisers.guided.grid import Conditions, Coordinate, Grid
from skewtune.algorithms.optimisers.guided.history import History
from skewtune.algorithms.optimisers.guided.surrogate import Surrogate

STAGNATION_WINDOW = 10
MIN_RESTART_WINDOW = 60
MAX_VALUE = 1e150
"""Values are clipped here, so that the squares of their differences do not overflow."""


@dataclass
class _Proposal:
    """A proposal that is not in the history yet. ``values`` is None while it is in flight."""

    point: np.ndarray
    is_global: bool = True
    curve: LearningCurve | None = None
    values: np.ndarray | None = None


class GuidedMPA(Optimiser):
    """Minimise an expensive function over the unit cube in few evaluations.

    For each proposal, MPA's moves and two others give 72 candidates, and a Gaussian
    process selects and refines the one with the highest expected improvement. The cost of a
    proposal is bounded, and a search that has stagnated restarts.

    Parameters
    ----------
    dimension : int
        Number of coordinates.
    budget : int
        Number of evaluations.
    population_size : int, optional
        Number of initial points, the first of which is the cube's centre, and the size of a
        synchronous generation. By default 5, or 8 if ``synchronous``.
    seed : int, optional
        Seed of the random generator.
    synchronous : bool, default True
        Whether a generation waits for the last one's values. The proposals then depend neither on
        the order of the results nor on how many are in flight.
    coordinates : sequence of Dimension, optional
        The type of each coordinate, so that no integer or choice is evaluated twice and choices
        have no order. By default all are real numbers.
    conditions : dict, optional
        The ``conditions`` of a ``ParameterSpace``.
    objective_count, constraint_count : int, default 1 and 0
        An evaluation's value is a row of its objectives and then its constraints. A constraint
        holds if its value is at most 0. ``best_value`` is the lowest feasible first objective.
    """

    def __init__(
        self,
        dimension: int,
        *,
        budget: int,
        population_size: int | None = None,
        seed: int | None = None,
        synchronous: bool = True,
        coordinates: Sequence[Coordinate] | None = None,
        conditions: Conditions | None = None,
        objective_count: int = 1,
        constraint_count: int = 0,
    ) -> None:
        super().__init__(dimension, budget=budget, seed=seed)
        default_size = 8 if synchronous else 5
        self.population_size = default_size if population_size is None else population_size
        check_count("population_size", self.population_size, 2)
        check_count("objective_count", objective_count)
        check_count("constraint_count", constraint_count, 0)
        self.synchronous = synchronous
        self.objective_count = objective_count
        self._output_count = objective_count + constraint_count
        self._grid = Grid(dimension, coordinates, conditions)
        self._pending: dict[int, _Proposal] = {}
        self._restart_window = MIN_RESTART_WINDOW + 10 * dimension
        self._restart_search(0)

    def tell(self, ids: ArrayLike, values: ArrayLike) -> None:
        """Report a value, or a row of values, for each id. NaN marks a failed evaluation."""
        rows = np.asarray(values).reshape(-1, self._output_count)
        for proposal, row in zip(np.asarray(ids).ravel().tolist(), rows, strict=True):
            point = self._in_flight.pop(proposal)
            self._pending[proposal].values = self._record_values(proposal, point, row)

    def report(self, proposal: int, fidelity: float, value: ArrayLike) -> None:
        """Report a value of a proposal in flight at a fidelity, such as a number of epochs."""
        self._extend_curve(self._pending[proposal], fidelity, value)

    def add_result(self, point: np.ndarray, value: ArrayLike, curve: Curve = ()) -> None:
        """Add an evaluation that was not proposed here. It uses none of the budget."""
        result = _Proposal(self._grid.claim_point(point))
        for fidelity, reported in curve:
            self._extend_curve(result, fidelity, reported)
        values = self._record_values(-1, point, value)
        self._history.add_result(result.point, values, result.curve, is_global=True)
        self._added_count += 1

    def restore_progress(self, n_asked: int, in_flight: Mapping[int, np.ndarray]) -> None:
        """Continue the numbering of another optimiser, and await its proposals ``in_flight``."""
        super().restore_progress(n_asked, in_flight)
        for proposal, point in in_flight.items():
            self._pending[proposal] = _Proposal(self._grid.claim_point(point))

    def _record_values(self, proposal: int, point: np.ndarray, value: ArrayLike) -> np.ndarray:
        """Update the best point, and return the values as the history stores them."""
        row = np.asarray(value, float).ravel().tolist()
        values = self._clip_values(row)
        if values[0] < np.inf and all(entry <= 0 for entry in row[self.objective_count :]):
            self._update_best(proposal, point, row[0])
        return values

    def _clip_values(self, row: list[float]) -> np.ndarray:
        if not all(entry < math.inf for entry in row):
            return np.full(self._output_count, np.inf)
        return np.array([min(max(entry, -MAX_VALUE), MAX_VALUE) for entry in row], float)

    def _extend_curve(self, proposal: _Proposal, fidelity: float, value: ArrayLike) -> None:
        values = self._clip_values(np.asarray(value, float).ravel().tolist())
        if values[0] < np.inf:
            proposal.curve = proposal.curve or LearningCurve(self._output_count)
            proposal.curve.add_report(fidelity, values)

    def _restart_search(self, first_id: int) -> None:
        self._first_id, self._added_count = first_id, 0
        self._history = History(
            self.dimension, self.objective_count, self._output_count, self._restart_window
        )
        self._surrogate = Surrogate(self._grid, self.objective_count, self._output_count)
        # A Latin hypercube, so that the initial points cover the options and ranges evenly.
        shape = (self.population_size, self.dimension)
        strata = self._rng.random(shape).argsort(axis=0)
        self._initial_points = (strata + self._rng.random(shape)) / self.population_size
        if first_id == 0:
            self._initial_points[0] = 0.5

    def _propose_points(self, count: int) -> np.ndarray:
        points = []
        for proposal in range(self.n_asked, self.n_asked + count):
            if not self.synchronous or proposal % self.population_size == 0:
                if self.synchronous and any(p.values is None for p in self._pending.values()):
                    break
                self._update_history(proposal)
            self._pending[proposal] = self._create_proposal(proposal)
            points.append(self._pending[proposal].point)
        return np.array(points).reshape(-1, self.dimension)

    def _update_history(self, next_id: int) -> None:
        for proposal, result in list(self._pending.items()):
            if result.values is not None:
                del self._pending[proposal]
                if proposal >= self._first_id:
                    self._history.add_result(
                        result.point, result.values, result.curve, is_global=result.is_global
                    )
        window = self._restart_window
        # A restarted search needs enough budget to overtake the previous one.
        can_restart = next_id - self._first_id >= window and self.budget - next_id >= 2 * window
        if can_restart and self._history.has_stagnated(window):
            self._restart_search(next_id)

    def _create_proposal(self, proposal: int) -> _Proposal:
        rng, grid = self._rng, self._grid
        index = proposal - self._first_id + self._added_count
        is_global, candidates = True, None
        if proposal < len(self._initial_proposals):
            given = self._initial_proposals[proposal]
            point = np.where(np.isnan(given), rng.random(self.dimension), given)
            return _Proposal(grid.claim_point(point))
        if index < self.population_size:
            candidates = grid.snap_points(self._initial_points[index : index + 1])
        else:
            candidates, is_global = self._rank_candidates(proposal)
        if candidates is not None and (new_point := grid.claim_new_point(candidates)) is not None:
            return _Proposal(new_point, is_global)
        draws = grid.snap_points(rng.random((256, self.dimension)))
        new_point = grid.claim_new_point(draws)
        return _Proposal(draws[0].copy() if new_point is None else new_point)

    def _rank_candidates(self, proposal: int) -> tuple[np.ndarray | None, bool]:
        """Return the surrogate's ranking, or no candidates if the results are uninformative."""
        pending = [entry for key, entry in self._pending.items() if key >= self._first_id]
        running = [] if self.synchronous else [(p.point, p.curve) for p in pending if p.curve]
        data = self._history.get_training_data(running)
        if len(data.values) < 3 or (data.values == data.values[0]).all():
            return None, True
        return self._surrogate.rank_candidates(
            data,
            np.array([entry.point for entry in pending]).reshape(-1, self.dimension),
            self._get_progress(proposal),
            self._rng,
            has_stagnated=self._history.has_stagnated(STAGNATION_WINDOW),
        )
