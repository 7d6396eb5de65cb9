"""What ``ridge`` and ``elastic-net`` share: the loss, and the choice of the penalty.

Both solve penalised least squares along a path of penalties. A long, narrow table gets the logistic
loss, by iteratively reweighted least squares; any other, the squared loss and Platt's scaling.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from sklearn.utils.class_weight import compute_sample_weight

from skewtune.algorithms.calibration import Calibration
from skewtune.algorithms.classifiers.margins import LogOddsClassifier, check_weights, make_targets
from skewtune.algorithms.validation import (
    align_by_index,
    check_groups,
    check_training_data,
)

FITTED_FIELDS = ("class_weight", "classes_", "n_features_in_", "coef_", "intercept_", "penalty_")

_MIN_ROWS_PER_LOGISTIC_FEATURE = 5
_MAX_LOGISTIC_FEATURES = 200
_MAX_GROUP_FOLDS = 10
_MAX_NEWTON_STEPS = 30
# Newton's method stops when a step lowers the objective by less than this share of it.
_PILOT_TOLERANCE, _FINAL_TOLERANCE = 3e-2, 1e-4
_MIN_CURVATURE = 1e-6
# A quadratic approximation cannot show the overfitting of nearly separable classes at a much lower
# penalty than the pilot's. Such a penalty pays this many nats times the squared log of the ratio.
_EXTRAPOLATION_COST = 1.5


class Solution(NamedTuple):
    """The coefficients at the chosen penalty, and the held-out predictions that chose it."""

    coefficients: np.ndarray
    penalty: float
    held_out: np.ndarray


@dataclass(frozen=True)
class LeastSquaresProblem:
    """Centred features and targets, each row multiplied by the root of its weight."""

    X: np.ndarray
    targets: np.ndarray
    roots: np.ndarray
    feature_means: np.ndarray
    target_means: np.ndarray

    @classmethod
    def create(cls, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Self:
        """Build the problem from raw features, a column for each target, and positive weights."""
        shares, roots = weights / weights.sum(), np.sqrt(weights)[:, None]
        feature_means, target_means = shares @ X, shares @ targets
        X = X - feature_means
        if weights.min() < weights.max() or weights[0] != 1:
            X *= roots
        return cls(X, (targets - target_means) * roots, roots, feature_means, target_means)

    @property
    def rounding_error(self) -> float:
        """A bound on the sum of squares that centring leaves in constant features."""
        return 1e-20 * len(self.X) * (self.feature_means @ self.feature_means) + 1e-300

    def compute_intercepts(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the unpenalised intercept of each target."""
        return self.target_means - self.feature_means @ coefficients


#: Maps held-out predictions of shape (penalties, rows, targets), and the penalties, to losses.
type Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]


class PenalisedClassifier(LogOddsClassifier):
    """A linear classifier that chooses its own penalty. It expects features on a common scale."""

    #: The share of the penalty that is on the absolute coefficients.
    _l1_ratio: float

    def __init__(self, *, class_weight: Any = None) -> None:
        self.class_weight = class_weight

    @abstractmethod
    def _solve(self, problem: LeastSquaresProblem, penalty: float) -> np.ndarray:
        """Return the coefficients at one penalty."""

    @abstractmethod
    def _tune(self, problem: LeastSquaresProblem, folds: np.ndarray | None, loss: Loss) -> Solution:
        """Return the solution on the path whose held-out predictions have the least loss."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the penalty on held-out rows, with ``groups`` whole, and fit."""
        matrix, self.classes_, codes = check_training_data(self, X, y)
        folds = check_groups(align_by_index(X, groups, "groups"), len(codes))
        if self.class_weight is not None:
            class_weights = compute_sample_weight(self.class_weight, self.classes_[codes])
            sample_weight = check_weights(sample_weight, codes) * class_weights
        weights = check_weights(sample_weight, codes)
        if not weights.all():
            rows = np.flatnonzero(weights)
            matrix, codes, weights = matrix[rows], codes[rows], weights[rows]
            folds = None if folds is None else np.unique(folds[rows], return_inverse=True)[1]
        if folds is not None:
            folds = folds % _MAX_GROUP_FOLDS if 0 < folds.max() < len(folds) - 1 else None
        targets = make_targets(codes)
        if uses_logistic_loss(matrix.shape):
            fits = [self._fit_logistic(matrix, target, weights, folds) for target in targets.T]
            self.coef_, self.intercept_, self.penalty_ = map(np.array, zip(*fits, strict=True))
        else:
            self._fit_squared(matrix, targets, weights, folds)
        return self

    def _compute_margins(self, matrix: np.ndarray) -> np.ndarray:
        return matrix @ self.coef_.T + self.intercept_

    def _fit_squared(
        self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, folds: np.ndarray | None
    ) -> None:
        problem = LeastSquaresProblem.create(X, targets, weights)
        solution = self._tune(
            problem, folds, lambda held_out, _: ((held_out - targets) ** 2).sum(axis=2) @ weights
        )
        coefficients = solution.coefficients
        slopes, intercepts = np.transpose(
            [
                _fit_platt(held_out, target, weights)
                for held_out, target in zip(solution.held_out.T, targets.T, strict=True)
            ]
        )
        self.coef_ = slopes[:, None] * coefficients.T
        self.intercept_ = slopes * problem.compute_intercepts(coefficients) + intercepts
        self.penalty_ = np.full(len(slopes), solution.penalty)

    def _fit_logistic(
        self, X: np.ndarray, target: np.ndarray, weights: np.ndarray, folds: np.ndarray | None
    ) -> tuple[np.ndarray, float, float]:
        """Tune on the quadratic approximation around a pilot fit, then converge at that penalty."""
        model = LogisticProblem(X, target, weights)
        start = model.make_null_parameters()
        # 1 suits standardised features; features that were weighted down need less.
        penalty = float(np.clip(X.var(axis=0).max(), 1e-12, 1))
        pilot = model.minimise(start, solve_ridge, penalty, 0, _PILOT_TOLERANCE)
        problem = model.linearise(X @ pilot[1:] + pilot[0])
        solution = self._tune(problem, folds, partial(model.compute_tuning_loss, penalty))
        start = np.append(problem.compute_intercepts(solution.coefficients), solution.coefficients)
        parameters = model.minimise(start, self._solve, solution.penalty, self._l1_ratio)
        return parameters[1:], parameters[0], solution.penalty


@dataclass(frozen=True)
class LogisticProblem:
    """Features, 0/1 targets and weights. Parameters are the intercept, then the coefficients."""

    X: np.ndarray
    target: np.ndarray
    weights: np.ndarray

    def make_null_parameters(self) -> np.ndarray:
        """Return the parameters that give every row the class frequency."""
        return np.append(logit(self.weights @ self.target / self.weights.sum()), 0 * self.X[0])

    def compute_loss(self, margins: np.ndarray) -> np.ndarray:
        """Return the weighted log loss, summed over the last axis."""
        # Several times faster than np.logaddexp, which is not vectorised.
        softplus = np.log1p(np.exp(-np.abs(margins))) + np.maximum(margins, 0)
        return (softplus - self.target * margins) @ self.weights

    def compute_tuning_loss(
        self, pilot_penalty: float, held_out: np.ndarray, penalties: np.ndarray
    ) -> np.ndarray:
        """Return the held-out loss at each penalty, plus the cost of extrapolating to it."""
        distances = np.maximum(np.log(pilot_penalty / penalties), 0)
        return self.compute_loss(held_out[..., 0]) + _EXTRAPOLATION_COST * distances**2

    def linearise(self, margins: np.ndarray) -> LeastSquaresProblem:
        """Return the quadratic approximation of the loss at ``margins``."""
        probabilities = expit(margins)
        curvatures = np.maximum(probabilities * (1 - probabilities), _MIN_CURVATURE)
        responses = margins + (self.target - probabilities) / curvatures
        return LeastSquaresProblem.create(self.X, responses[:, None], self.weights * curvatures)

    def minimise(
        self,
        parameters: np.ndarray,
        solve: Callable[[LeastSquaresProblem, float], np.ndarray],
        penalty: float,
        l1_ratio: float = 0,
        tolerance: float = _FINAL_TOLERANCE,
    ) -> np.ndarray:
        """Return the penalised optimum, by Newton's method with step halving."""
        objective, step = np.inf, np.zeros(len(parameters))
        for _ in range(_MAX_NEWTON_STEPS):
            coefficients = parameters[1:] + step[1:]
            margins = self.X @ coefficients + (parameters[0] + step[0])
            norms = l1_ratio * np.abs(coefficients) + (1 - l1_ratio) * coefficients**2 / 2
            candidate = self.compute_loss(margins) + penalty * norms.sum()
            if abs(objective - candidate) < tolerance * candidate:
                return parameters + step
            if candidate > objective:
                step /= 2
                continue
            parameters, objective = parameters + step, candidate
            problem = self.linearise(margins)
            coefficients = solve(problem, penalty)
            step = np.append(problem.compute_intercepts(coefficients), coefficients) - parameters
        return parameters


def uses_logistic_loss(shape: tuple[int, ...]) -> bool:
    """Return whether a table of this shape is long and narrow enough for the logistic loss."""
    return shape[1] <= min(shape[0] / _MIN_ROWS_PER_LOGISTIC_FEATURE, _MAX_LOGISTIC_FEATURES)


def solve_ridge(problem: LeastSquaresProblem, penalty: float) -> np.ndarray:
    """Return the ridge coefficients at one penalty, from the smaller Gram matrix."""
    X = problem.X
    is_wide = X.shape[1] > len(X)
    gram = X @ X.T if is_wide else X.T @ X
    # The relative term keeps collinear features of a very large scale solvable.
    gram.flat[:: len(gram) + 1] += penalty + 1e-12 * gram.diagonal()
    if is_wide:
        return (np.linalg.solve(gram, problem.targets).T @ X).T
    return np.linalg.solve(gram, X.T @ problem.targets)


def _fit_platt(scores: np.ndarray, target: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the slope and the intercept that turn held-out scores into weighted log odds."""
    y = target.astype(np.intp)
    calibration = Calibration.fit(np.outer(scores, (0, 1)), y, margins=True)
    shifted = calibration.intercepts + np.log(np.bincount(y, weights) / np.bincount(y))
    return calibration.slope, shifted[1] - shifted[0]
