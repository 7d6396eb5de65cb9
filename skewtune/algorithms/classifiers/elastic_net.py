"""``elastic-net``: a sparse linear classifier, tuned along one warm-started path."""

from functools import partial

import numpy as np

from skewtune.algorithms.classifiers.elastic_net_augmented import AugmentedElasticNet
from skewtune.algorithms.classifiers.penalised import (
    FITTED_FIELDS,
    LeastSquaresProblem,
    Loss,
    PenalisedClassifier,
    Solution,
)
from skewtune.algorithms.classifiers.registry import ClassifierDefinition
from skewtune.algorithms.numerics.jit import compile_kernel
from skewtune.stored_types import register_stored_type

_L1_RATIO = 0.5
# Multiples of the smallest penalty at which every coefficient is 0.
_RELATIVE_PENALTIES = 0.8 * 0.6 ** np.arange(14)
# The path ends after this many consecutive penalties that do not lower the held-out loss.
_STAGNATION_WINDOW = 2
_FOLD_COUNT = 5
_MAX_FOLD_FEATURES = 1000
_MAX_ADDED_FEATURES = 150
_MAX_SWEEPS = 1000
# Descent stops when no update lowers the squared error by more than this share of the targets'.
_TOLERANCE = 1e-7


@register_stored_type("elastic_net_classifier", FITTED_FIELDS, ("feature_names_in_",))
class TunedElasticNetClassifier(PenalisedClassifier):
    """An elastic net, half L1 and half L2, that chooses its penalty by cross-validation.

    With at least five rows per feature and at most 200 features the loss is logistic, and otherwise
    squared, with Platt's scaling. Several classes are fitted one against the rest. Each of the five
    folds keeps its 1,000 most correlated features; the final fit is exact, over all of them.

    Parameters
    ----------
    class_weight : dict or "balanced", optional

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_, penalty_ : ndarray of shape (1,) or (n_classes,)
    """

    _l1_ratio = _L1_RATIO

    def _solve(self, problem: LeastSquaresProblem, penalty: float) -> np.ndarray:
        solvers = [_PathSolver(problem.X, target) for target in problem.targets.T]
        return np.column_stack([solver.descend(penalty) for solver in solvers])

    def _tune(self, problem: LeastSquaresProblem, folds: np.ndarray | None, loss: Loss) -> Solution:
        # Closed-form leave-one-out on the non-zero features fails once a leverage nears 1.
        targets = problem.targets
        if folds is None:
            folds = np.argsort(np.lexsort(targets.T))
        folds = folds % _FOLD_COUNT
        paths = [
            _FoldPath(problem, folds == fold, index)
            for fold in range(folds.max() + 1)
            for index in range(targets.shape[1])
        ]
        largest = max(np.abs(targets.T @ problem.X).max() / _L1_RATIO, 1e-6)
        penalties, predictions, losses = largest * _RELATIVE_PENALTIES, [], []
        for penalty in penalties:
            predictions.append(np.empty(targets.shape))
            for path in paths:
                predictions[-1][path.is_test, path.target_index] = path.predict(penalty)
            losses.append(loss(predictions[-1][None], penalty[None])[0])
            if len(losses) - np.argmin(losses) > _STAGNATION_WINDOW:
                break
        best = np.argmin(losses)
        return Solution(self._solve(problem, penalties[best]), penalties[best], predictions[best])


class _FoldPath:
    """The path of one target without one fold, and its predictions for that fold."""

    def __init__(
        self, problem: LeastSquaresProblem, is_test: np.ndarray, target_index: int
    ) -> None:
        self.is_test, self.target_index = is_test, target_index
        X, target, roots = problem.X, problem.targets[:, target_index], problem.roots[:, 0]
        constant = np.where(is_test, 0, roots)
        self.weight_share = (constant @ constant) / (roots @ roots)
        target_mean = (constant @ target) / (constant @ constant)
        target = np.where(is_test, 0, target - target_mean * roots)
        if X.shape[1] > _MAX_FOLD_FEATURES:
            X = X[:, np.argpartition(-np.abs(target @ X), _MAX_FOLD_FEATURES)[:_MAX_FOLD_FEATURES]]
        X = X - np.outer(roots, (constant @ X) / (constant @ constant))
        self.solver = _PathSolver(X[~is_test], target[~is_test])
        self.X_test = X[is_test] / roots[is_test, None]
        self.intercept = target_mean + problem.target_means[target_index]

    def predict(self, penalty: float) -> np.ndarray:
        """Return the fold's predictions at the penalty that all rows would get."""
        return self.X_test @ self.solver.descend(penalty * self.weight_share) + self.intercept


class _PathSolver:
    """Coordinate descent for one target, on a working set that grows until it is optimal."""

    def __init__(self, X: np.ndarray, target: np.ndarray) -> None:
        self.X, self.target = X, target
        self.coefficients, self.gradient = np.zeros(X.shape[1]), target @ X
        self.tolerance = _TOLERANCE * (target @ target)
        self.working = np.empty(0, dtype=np.intp)
        self.columns = np.empty((0, len(X)))
        self.gram = X.T @ X if X.shape[1] <= _MAX_ADDED_FEATURES else np.empty((0, 0))

    def descend(self, penalty: float) -> np.ndarray:
        """Move to the optimum at ``penalty``, and return the coefficients."""
        l1, l2 = _L1_RATIO * penalty, (1 - _L1_RATIO) * penalty
        if self.X.shape[1] <= _MAX_ADDED_FEATURES:
            _descend(self.gram, self.gradient, self.coefficients, l1, l2, self.tolerance)
            return self.coefficients
        violators = self._find_violators(l1)
        while True:
            self._add_features(violators)
            coefficients = self.coefficients[self.working]
            _descend(self.gram, self.gradient[self.working], coefficients, l1, l2, self.tolerance)
            self.coefficients[self.working] = coefficients
            self.gradient = (self.target - coefficients @ self.columns) @ self.X
            if not len(violators := self._find_violators(1.001 * l1)):
                return self.coefficients

    def _find_violators(self, l1: float) -> np.ndarray:
        """Return the features outside the working set that most violate optimality."""
        sizes = np.abs(self.gradient)
        sizes[self.working] = 0
        violators = np.flatnonzero(sizes > l1)
        return violators[np.argsort(-sizes[violators], kind="stable")[:_MAX_ADDED_FEATURES]]

    def _add_features(self, features: np.ndarray) -> None:
        if len(features):
            self.working = np.append(self.working, features)
            self.columns = np.vstack([self.columns, self.X.T[features]])
            self.gram = self.columns @ self.columns.T


@compile_kernel()
def _descend(
    gram: np.ndarray,
    gradient: np.ndarray,
    coefficients: np.ndarray,
    l1: float,
    l2: float,
    tolerance: float,
) -> None:
    """Update ``coefficients`` in place; ``gradient`` is the features' product with the residual."""
    for _ in range(_MAX_SWEEPS):
        largest_gain = 0.0
        for j in range(len(coefficients)):
            value = gradient[j] + gram[j, j] * coefficients[j]
            shrunken = value - l1 if value > l1 else value + l1 if value < -l1 else 0.0
            step = shrunken / (gram[j, j] + l2) - coefficients[j]
            if step != 0:
                coefficients[j] += step
                for k in range(len(gradient)):
                    gradient[k] -= step * gram[j, k]
                largest_gain = max(largest_gain, gram[j, j] * step * step)
        if largest_gain <= tolerance:
            return


def _make_elastic_net(seed: int | None) -> TunedElasticNetClassifier:
    return TunedElasticNetClassifier()


ELASTIC_NET = ClassifierDefinition(
    "elastic-net",
    _make_elastic_net,
    make_augmented_learner=partial(AugmentedElasticNet, _make_elastic_net),
    uses_all_features=True,
)
