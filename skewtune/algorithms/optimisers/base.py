"""The base class of the optimisers: the budget, the proposal ids and the best point."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from skewtune.errors import InputError

UNLIMITED = sys.maxsize
"""The budget of a search without an evaluation limit. Tune turns ``num_samples=-1`` into it."""

FIRST_CYCLE_LENGTH = 120
"""Evaluations in the first pass through a schedule, when the length of the search is unknown."""

type Curve = Sequence[tuple[float, ArrayLike]]
"""An evaluation's (fidelity, value) pairs, in the order reported."""


def check_count(name: str, value: object, minimum: int = 1) -> None:
    """Raise ``InputError`` unless ``value`` is an integer of at least ``minimum``."""
    if not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


class Optimiser(ABC):
    """Minimise through ``ask`` and ``tell``, over the unit cube or over bit strings.

    Proposals are numbered 0, 1, 2, ... as they are asked for. One ``ask(n)`` equals n calls of
    ``ask(1)``, and likewise for ``tell``. A synchronous optimiser proposes the same points in
    whatever order a generation's values arrive. Pickling keeps the random generator.

    Attributes
    ----------
    best_point, best_value
        The lowest value told and its point, which is None until an evaluation succeeds.
    time_used : float or None
        The elapsed fraction of a time limit, which a caller with such a limit updates.
    binary : bool
        Whether points are bit strings.
    """

    binary = False

    def __init__(self, dimension: int, *, budget: int, seed: int | None = None) -> None:
        check_count("dimension", dimension)
        check_count("budget", budget)
        self.dimension = dimension
        self.budget = budget
        self.n_asked = 0
        self.best_point: np.ndarray | None = None
        self.best_value = np.inf
        self.time_used: float | None = None
        self._best_id = -1
        self._initial_proposals = np.empty((0, dimension))
        self._in_flight: dict[int, np.ndarray] = {}
        self._rng = np.random.default_rng(seed)

    @property
    def finished(self) -> bool:
        """Whether the whole budget has been asked for and told."""
        return self.n_asked >= self.budget and not self._in_flight

    def start_from(self, points: ArrayLike) -> None:
        """Make ``points`` the first proposals. A NaN coordinate is left to the optimiser."""
        self._initial_proposals = np.asarray(points, float).reshape(-1, self.dimension)

    def ask(self, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids and points of up to ``count`` proposals.

        Fewer come back when the budget ends, or when a synchronous generation does.
        """
        points = self._propose_points(min(count, self.budget - self.n_asked))
        if self.n_asked < len(self._initial_proposals):
            given = self._initial_proposals[self.n_asked : self.n_asked + len(points)]
            np.copyto(points[: len(given)], given, casting="unsafe", where=~np.isnan(given))
        ids = np.arange(self.n_asked, self.n_asked + len(points))
        self.n_asked += len(points)
        self._in_flight.update(zip(ids.tolist(), points, strict=True))
        return ids, points.copy()

    def tell(self, ids: ArrayLike, values: ArrayLike) -> None:
        """Report values in any order. NaN marks a failed evaluation and counts as +infinity."""
        reported = np.ravel(values).tolist()
        for proposal, value in zip(np.ravel(ids).tolist(), reported, strict=True):
            point = self._in_flight.pop(proposal)
            self._process_result(proposal, point, self._update_best(proposal, point, value))

    def report(self, proposal: int, fidelity: float, value: ArrayLike) -> None:  # noqa: B027
        """Report a value of a proposal in flight at a fidelity. Only ``GuidedMPA`` uses it."""

    def add_result(self, point: np.ndarray, value: ArrayLike, curve: Curve = ()) -> None:
        """Add an evaluation that was not proposed here. It uses none of the budget."""
        self._insert_result(point, self._update_best(-1, point, np.ravel(value).item()))

    def restore_progress(self, n_asked: int, in_flight: Mapping[int, np.ndarray]) -> None:
        """Continue the numbering of another optimiser, and await its proposals ``in_flight``."""
        self.n_asked, self._in_flight = n_asked, dict(in_flight)

    def _update_best(self, proposal: int, point: np.ndarray, value: float) -> float:
        """Keep ``point`` if it is the best, and return ``value`` with +infinity for NaN."""
        value = np.inf if value != value else value
        # Ties go to the earlier proposal, so the order of arrival does not matter.
        if (value, proposal) < (self.best_value, self._best_id):
            self.best_point, self.best_value, self._best_id = point, value, proposal
        return value

    def _get_progress(self, evaluation_count: int, step: int = 1) -> float:
        """Return the completed fraction of the search, in [0, 1), after ``evaluation_count``.

        It is the larger of the fractions of the time limit and of the budget, which is rounded up
        to a multiple of ``step``. With neither, it runs from 0 to 1 in cycles of doubling length.
        """
        if self.budget < UNLIMITED or self.time_used is not None:
            return max(
                evaluation_count / (-(-self.budget // step) * step), (self.time_used or 0.0) % 1
            )
        cycle = FIRST_CYCLE_LENGTH << (
            (evaluation_count // FIRST_CYCLE_LENGTH + 1).bit_length() - 1
        )
        return (evaluation_count + FIRST_CYCLE_LENGTH - cycle) / cycle

    @abstractmethod
    def _propose_points(self, count: int) -> np.ndarray:
        """Return up to ``count`` (perhaps zero) new points, the first of which is ``n_asked``."""

    def _process_result(self, proposal: int, point: np.ndarray, value: float) -> None:  # noqa: B027
        """Process one result. ``point`` differs from the proposed one after ``start_from``."""

    def _insert_result(self, point: np.ndarray, value: float) -> None:  # noqa: B027
        """Process a result from ``add_result``."""
