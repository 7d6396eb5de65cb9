"""The support vector machine of scikit-learn's default ``SVC``: RBF kernel, C = 1."""

from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from skewtune.algorithms.classifiers.base import Learner, Task
from skewtune.algorithms.classifiers.registry import ClassifierDefinition, ParameterRange
from skewtune.algorithms.numerics.jit import compile_kernel
from skewtune.stored_types import register_stored_type

# LIBSVM's stopping tolerance, and its lower bound on the curvature between duplicate rows.
_TOLERANCE = 1e-3
_MIN_CURVATURE = 1e-12
_MAX_STEPS = 10_000_000
# The learner stores the whole kernel matrix; with more rows, LIBSVM is faster.
_MAX_LEARNER_ROWS = 1_500
#: A fit takes time at least quadratic in the rows, and a search makes hundreds of fits.
MAX_TUNING_ROWS = 20_000


@register_stored_type("hard_label_svc", ("classes_", "svc_"))
class HardLabelSVC(ClassifierMixin, BaseEstimator):
    """A linear SVC that, like Weka's uncalibrated SMO, gives its predicted class probability 1."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the SVC."""
        self.svc_ = SVC(kernel="linear").fit(X, y, sample_weight)
        self.classes_ = self.svc_.classes_
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class of each row."""
        return self.svc_.predict(X)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return 1 for the predicted class and 0 for the others."""
        return (self.predict(X)[:, None] == self.classes_).astype(np.float64)


class SVMLearner(Learner):
    """One binary SVM for each pair of classes, solved on the whole kernel matrix."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def predict(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        task = self.task
        votes, margins = task.allocate_scores(len(masks)), task.allocate_scores(len(masks))
        for subset, mask in enumerate(masks):
            X, y = task.X_train[mask], task.y_train[mask]
            gamma = 1 / (X.shape[1] * X.var() or 1)
            for first, second in combinations(range(task.n_classes), 2):
                pair = (y == first) | (y == second)
                values = _compute_decision_values(X[pair], y[pair] == second, task.X_test, gamma)
                votes[subset, :, first] += values <= 0
                votes[subset, :, second] += values > 0
                margins[subset, :, first] -= values
                margins[subset, :, second] += values
        if task.n_classes == 2:
            return votes.argmax(-1), margins
        # As in scikit-learn, margins shrunk into (-1/3, 1/3) order the rows with equal votes.
        return votes.argmax(-1), votes + margins / (3 * (np.abs(margins) + 1))


def _compute_decision_values(
    X: np.ndarray, positive: np.ndarray, X_test: np.ndarray, gamma: float
) -> np.ndarray:
    rows = (np.concatenate([X, X_test]) - X[0]) * np.sqrt(2 * gamma)
    half_norms = np.einsum("ij,ij->i", rows, rows) / 2
    n = len(X)
    coefficients = np.zeros(n)
    intercept = _solve_dual(
        _compute_kernel(rows[:n], half_norms[:n], rows[:n], half_norms[:n]),
        positive.astype(np.float64),
        np.where(positive, 1.0, -1.0),
        coefficients,
    )
    return (
        _compute_kernel(rows[n:], half_norms[n:], rows[:n], half_norms[:n]) @ coefficients
        + intercept
    )


def _compute_kernel(
    A: np.ndarray, A_half_norms: np.ndarray, B: np.ndarray, B_half_norms: np.ndarray
) -> np.ndarray:
    """Return exp(-|a - b|^2 / 2), given half of each row's squared length."""
    exponents = A @ B.T
    exponents -= A_half_norms[:, None]
    exponents -= B_half_norms
    return np.exp(exponents, out=exponents)


@compile_kernel()
def _solve_dual(
    kernel: np.ndarray, upper: np.ndarray, residuals: np.ndarray, coefficients: np.ndarray
) -> float:
    """Solve the dual by sequential minimal optimisation, and return the intercept.

    Coefficient t is y_t alpha_t, between ``upper[t] - 1`` and ``upper[t]``, and its residual is
    y_t - sum_s coefficient_s K_st. Pairs are chosen by second-order gain, as in LIBSVM.
    """
    n = len(upper)
    highest = lowest = 0.0
    for _ in range(_MAX_STEPS):
        i = j = 0
        highest, lowest, best_gain, best_step = -np.inf, np.inf, 0.0, 0.0
        for t in range(n):
            if residuals[t] >= highest and coefficients[t] < upper[t]:
                i, highest = t, residuals[t]
        for t in range(n):
            # Selecting values, where a branch would be mispredicted half of the time.
            residual = residuals[t] if coefficients[t] > upper[t] - 1 else np.inf
            lowest = min(lowest, residual)
            gap = max(highest - residual, 0.0)
            step = gap / max(2 - 2 * kernel[i, t], _MIN_CURVATURE)
            if gap * step > best_gain:
                j, best_gain, best_step = t, gap * step, step
        if highest - lowest < _TOLERANCE:
            break
        max_step_i, max_step_j = upper[i] - coefficients[i], coefficients[j] - (upper[j] - 1)
        step = min(best_step, min(max_step_i, max_step_j))
        coefficients[i] = upper[i] if step == max_step_i else coefficients[i] + step
        coefficients[j] = upper[j] - 1 if step == max_step_j else coefficients[j] - step
        for t in range(n):
            residuals[t] -= step * (kernel[i, t] - kernel[j, t])
    # Every free support vector's residual, which is the intercept, lies between these two.
    return (highest + lowest) / 2


def _make_svm(seed: int | None) -> SVC:
    return SVC()


def _make_weka_smo(seed: int | None) -> Pipeline:
    return make_pipeline(MinMaxScaler(), HardLabelSVC())


def _make_learner(task: Task) -> SVMLearner | None:
    return SVMLearner(task) if len(task.X_train) <= _MAX_LEARNER_ROWS else None


SVM = ClassifierDefinition(
    "svm",
    _make_svm,
    _make_learner,
    search_space={"C": ParameterRange(0.03, 300, 1, log=True)},
    max_tuning_rows=MAX_TUNING_ROWS,
)
WEKA_SMO = ClassifierDefinition("SMO", _make_weka_smo)
