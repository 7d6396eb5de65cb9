"""The structure of the guided optimiser's space: bins, conditions and the points proposed."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from skewtune.algorithms.optimisers.guided.kernels import (
    INACTIVE_CHOICE,
    INACTIVE_NUMBER,
    snap_points,
)
from skewtune.errors import InputError

MAX_PROPOSED = 10_000
"""The number of most recent points that are not proposed again."""

type Conditions = Mapping[int, Sequence[Sequence[tuple[int, int]]]]
"""For each conditional coordinate, the clauses of (choice, option) pairs that activate it."""


class Coordinate(Protocol):
    """One parameter, as the classes of ``skewtune.search.spaces.dimensions`` describe it."""

    @property
    def levels(self) -> int:
        """The number of equal-width bins, or 0 if it has none."""

    @property
    def ordered(self) -> bool:
        """Whether adjacent bins are more similar than distant ones."""

    def decode(self, unit: float) -> Any:
        """Return the value at a coordinate."""


class Grid:
    """The unit cube, with bins along integers and choices.

    A canonical point is at the centres of its bins, and has a fixed value in each inactive
    coordinate, so that those affect neither identity nor distance.

    Attributes
    ----------
    is_choice : ndarray of bool
        The unordered coordinates.
    structure : tuple
        The bins and conditions, as the kernels take them.
    branches : ndarray of shape (branch_count, dimension)
        For each option of each choice that has conditional parameters, the coordinates that select
        it. The others are NaN.
    branch_sizes : ndarray of shape (branch_count,)
        The number of conditional parameters in each branch.
    """

    def __init__(
        self,
        dimension: int,
        coordinates: Sequence[Coordinate] | None = None,
        conditions: Conditions | None = None,
    ) -> None:
        if coordinates is not None and len(coordinates) != dimension:
            raise InputError(f"coordinates must have {dimension} entries, not {len(coordinates)}.")
        self.dimension = dimension
        self.is_choice, self._levels = np.zeros(dimension, bool), np.zeros(dimension)
        for index, coordinate in enumerate(coordinates or ()):
            self.is_choice[index], self._levels[index] = not coordinate.ordered, coordinate.levels
        self._unbinned = [(i, c) for i, c in enumerate(coordinates or ()) if not c.levels]
        inactive_values = np.where(self.is_choice, INACTIVE_CHOICE, INACTIVE_NUMBER)
        self._claimed: dict[tuple, None] = {}

        clauses = [(i, tuple(c)) for i, options in (conditions or {}).items() for c in options]
        depth = max((len(clause) for _, clause in clauses), default=0)
        clause_rows = np.full((len(clauses), 1 + 2 * depth), -1, np.int64)
        for row, (index, clause) in zip(clause_rows, clauses, strict=True):
            row[: 1 + 2 * len(clause)] = [index, *np.ravel(clause)]
        self.structure = self._levels, inactive_values, clause_rows
        branches = dict.fromkeys(
            (*clause[:-1], (clause[-1][0], option))
            for _, clause in clauses
            for option in range(int(self._levels[clause[-1][0]]))
        )
        self.branches = np.full((len(branches), dimension), np.nan)
        for row, branch in zip(self.branches, branches, strict=True):
            for choice, option in branch:
                row[choice] = (option + 0.5) / self._levels[choice]
        self.branch_sizes = np.array([sum(c == b for _, c in clauses) for b in branches])

    def snap_points(self, points: np.ndarray, branch: int | None = None) -> np.ndarray:
        """Make ``points`` canonical in place, in ``branch`` if it is given, and return them."""
        if branch is not None:
            np.copyto(points, self.branches[branch], where=~np.isnan(self.branches[branch]))
        snap_points(points, self.structure)
        return points

    def find_active(self, points: np.ndarray) -> np.ndarray:
        """Return the mask of the active coordinates of ``points``."""
        return snap_points(points.copy(), self.structure)

    def find_branches(self, points: np.ndarray) -> np.ndarray:
        """Return whether each canonical point (rows) is in each branch (columns)."""
        branches, choices = np.nonzero(~np.isnan(self.branches))
        differs = points[:, choices] != self.branches[branches, choices]
        return ~np.logical_or.reduceat(differs, np.unique(branches, return_index=True)[1], axis=1)

    def claim_new_point(self, points: np.ndarray) -> np.ndarray | None:
        """Return the first canonical point not yet claimed, if there is one, and claim it."""
        for point in points:
            if (key := self._get_key(point)) not in self._claimed:
                self._claimed[key] = None
                if len(self._claimed) > MAX_PROPOSED:
                    del self._claimed[next(iter(self._claimed))]
                return point.copy()
        return None

    def claim_point(self, point: np.ndarray) -> np.ndarray:
        """Return a canonical copy of any point, and claim it."""
        points = self.snap_points(np.array([point], float))
        self.claim_new_point(points)
        return points[0]

    def _get_key(self, point: np.ndarray) -> tuple:
        key = point.tolist()
        # Decoding detects the repeats of a log-uniform integer, whose bins have unequal widths.
        for index, coordinate in self._unbinned:
            key[index] = coordinate.decode(key[index])
        return tuple(key)
