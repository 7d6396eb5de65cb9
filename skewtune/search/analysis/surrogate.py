"""The regression model from which importances are computed."""

from collections.abc import Sequence
from itertools import combinations
from typing import Self

import numpy as np
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from skewtune.search.analysis.parameters import Parameter

MAX_INTERACTIONS = 6
#: Only the first of these parameters are searched for pairwise interactions.
MAX_PAIRED_PARAMETERS = 24
MAX_PAIRED_LEVELS = 6
INTERACTION_ALPHA = 0.01

_KNOTS = np.linspace(0, 1, 9)[1:-1]


class Surrogate:
    """Additive splines and significant pairwise interactions, plus trees for their residuals.

    Trees alone shrink weak effects in small experiments, and splines alone miss thresholds and
    interactions of higher order. A point has a column of `Parameter.coordinates` per parameter.
    """

    def __init__(self, parameters: Sequence[Parameter], tree_count: int = 48) -> None:
        self.parameters = parameters
        self._pairs: list[tuple[int, int]] = []
        self._ridge = RidgeCV(np.logspace(-5, 2, 15))
        self._trees = ExtraTreesRegressor(tree_count, min_samples_leaf=2, random_state=0)

    def fit(self, points: np.ndarray, targets: np.ndarray) -> Self:
        self._pairs = self._select_pairs(points, self._fit_ridge(points, targets))
        self._trees.fit(self._encode_one_hot(points), self._fit_ridge(points, targets))
        return self

    def predict(self, points: np.ndarray) -> np.ndarray:
        trend = self._ridge.predict(self._encode_splines(points))
        return trend + self._trees.predict(self._encode_one_hot(points))

    def remove_group_offsets(
        self, points: np.ndarray, targets: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Subtract an offset for each group above 0, fitted together with the splines."""
        indicators = 10.0 * (groups[:, None] == 1 + np.arange(groups.max()))  # Hardly penalised.
        self._ridge.fit(np.hstack([indicators, self._encode_splines(points)]), targets)
        return targets - indicators @ self._ridge.coef_[: groups.max()]

    def _fit_ridge(self, points: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Fit the splines and the selected pairs, and return the residuals."""
        design = self._encode_splines(points)
        return targets - self._ridge.fit(design, targets).predict(design)

    def _select_pairs(self, points: np.ndarray, residuals: np.ndarray) -> list[tuple[int, int]]:
        """Return the pairs whose products explain the residuals, by F tests with Bonferroni."""
        count = min(len(self.parameters), MAX_PAIRED_PARAMETERS)
        bases = [self._encode_polynomials(points, index) for index in range(count)]
        p_values, total = {}, residuals @ residuals
        for first, second in combinations(range(count), 2):
            design = _multiply_columns(bases[first], bases[second])
            coefficients, _, rank, _ = np.linalg.lstsq(design.T @ design, design.T @ residuals)
            if total > 0 and 0 < rank < len(points) / 3:
                r2 = np.square(design @ coefficients).sum() / total
                p_values[first, second] = stats.beta.sf(r2, rank / 2, (len(points) - rank) / 2)
        pairs = sorted(p_values, key=p_values.__getitem__)[:MAX_INTERACTIONS]
        return [pair for pair in pairs if p_values[pair] * len(p_values) < INTERACTION_ALPHA]

    def _encode_levels(self, points: np.ndarray, index: int) -> np.ndarray:
        return points[:, [index]] == 2 + np.arange(len(self.parameters[index].levels))

    def _encode_one_hot(self, points: np.ndarray) -> np.ndarray:
        levels = [self._encode_levels(points, index) for index in range(len(self.parameters))]
        return np.hstack([np.where(points > 1, -1, points), *levels])

    def _encode_polynomials(self, points: np.ndarray, index: int) -> np.ndarray:
        """Return functions of one parameter that have mean 0 over its range."""
        column = points[:, index]
        if self.parameters[index].levels:
            levels = self._encode_levels(points, index)[:, :MAX_PAIRED_LEVELS]
            return levels - 1 / len(self.parameters[index].levels)
        legendre = np.polynomial.legendre.legvander(2 * column - 1, 3)[:, 1:]
        return legendre * [0.5, 0.35, 0.25] * (column >= 0)[:, None]

    def _encode_splines(self, points: np.ndarray) -> np.ndarray:
        blocks = []
        for index, parameter in enumerate(self.parameters):
            blocks.append(self._encode_levels(points, index))
            if not np.isnan(parameter.numbers).all():
                column = points[:, [index]]
                is_number, centred = (column >= 0) & (column <= 1), column - 0.5
                basis = np.hstack([centred, 2 * centred**2, np.abs(column - _KNOTS) / 4])
                blocks += [is_number, is_number * basis]
        for pair in self._pairs:
            blocks.append(_multiply_columns(*(self._encode_polynomials(points, i) for i in pair)))
        return np.hstack(blocks, dtype=float)


def _multiply_columns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
