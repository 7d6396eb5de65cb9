"""Gaussian naive Bayes."""

from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB

from skewtune.algorithms.classifiers.base import Learner, Task, attach_labels, convert_logits
from skewtune.algorithms.classifiers.registry import ClassifierDefinition, ParameterRange
from skewtune.algorithms.numerics.centring import compute_centre
from skewtune.algorithms.validation import check_features, check_training_data
from skewtune.stored_types import register_stored_type

# scikit-learn's ``var_smoothing``: this share of the largest variance is added to every variance.
_SMOOTHING = 1e-9
# Weka's minimum standard deviation is a sixth of the precision.
_WEKA_MIN_VARIANCE = 1 / 36


@register_stored_type(
    "weka_naive_bayes",
    ("classes_", "n_features_in_", "precision_", "gaussian_"),
    ("feature_names_in_",),
)
class WekaNaiveBayes(ClassifierMixin, BaseEstimator):
    """Gaussian naive Bayes on features rounded to their precision; see `BayesLearner`."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate each feature's precision, then each class's means and variances."""
        matrix, self.classes_, codes = check_training_data(self, X, y)
        self.precision_ = _estimate_precision(matrix)
        rounded = _round_to_precision(matrix, self.precision_)
        self.gaussian_ = GaussianNB(var_smoothing=0).fit(rounded, codes, sample_weight)
        self.gaussian_.var_ = np.maximum(self.gaussian_.var_, _WEKA_MIN_VARIANCE)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class of ``classes_``."""
        matrix = check_features(self, X, reset=False)
        return self.gaussian_.predict_proba(_round_to_precision(matrix, self.precision_))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


class BayesLearner(Learner):
    """scikit-learn's GaussianNB or, with ``rounded``, Weka's NaiveBayes.

    Weka rounds each feature to its precision, the mean gap between its distinct values, and keeps
    every deviation at a sixth of that or more. Here the precision is that of all training rows.
    """

    def __init__(self, task: Task, *, rounded: bool = False) -> None:
        X, X_test = task.X_train, task.X_test
        self.smoothing, self.min_variance = (
            (0.0, _WEKA_MIN_VARIANCE) if rounded else (_SMOOTHING, 0.0)
        )
        if rounded:
            precision = _estimate_precision(X)
            X, X_test = _round_to_precision(X, precision), _round_to_precision(X_test, precision)
        self.members = [np.flatnonzero(task.y_train == code) for code in range(task.n_classes)]
        # Deviations from each class's own centre keep its sums of squares accurate.
        self.centres = np.array([compute_centre(X[rows]) for rows in self.members])
        self.powers = [
            _stack_powers(X[r] - c) for r, c in zip(self.members, self.centres, strict=True)
        ]
        self.test_powers = np.array([_stack_powers(X_test - centre) for centre in self.centres])

    def predict(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Stacked products are computed one at a time, so no subset affects another's rounding.
        sums = np.stack(
            [
                (powers @ masks.take(rows, axis=1)[..., None].astype(np.float64))[..., 0]
                for rows, powers in zip(self.members, self.powers, strict=True)
            ],
            axis=1,
        )
        sizes = sums[..., :1]  # by subset and class
        means, squares = np.split(sums[..., 1:] / sizes, 2, axis=2)
        variances = np.maximum(squares - means**2, 0)
        priors, positions = (
            sizes / sizes.sum(axis=1, keepdims=True),
            self.centres - self.centres[0] + means,
        )
        between = (positions - (priors * positions).sum(axis=1, keepdims=True)) ** 2
        largest = (priors * (variances + between)).sum(axis=1).max(axis=1)[:, None, None]
        variances = np.maximum(variances + self.smoothing * largest, self.min_variance)
        # Only a subset of identical rows has a zero variance, and then the priors decide.
        precisions = np.divide(1, variances, out=np.zeros_like(means), where=variances > 0)
        terms = np.log(np.where(variances > 0, variances, 1)) + means**2 * precisions
        constants = np.log(priors) - terms.sum(axis=2, keepdims=True) / 2
        coefficients = np.concatenate([constants, means * precisions, -precisions / 2], axis=2)
        log_densities = (coefficients[:, :, None] @ self.test_powers)[:, :, 0]
        return attach_labels(convert_logits(log_densities))


def _stack_powers(X: np.ndarray) -> np.ndarray:
    """Return a row of ones, a row per feature and a row per squared feature."""
    powers = np.ones((1 + 2 * X.shape[1], len(X)))
    powers[1:] = np.vstack([X.T, X.T**2])
    return powers


def _round_to_precision(X: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Return ``X`` in integer multiples of ``precision``; a constant feature becomes 0."""
    return np.rint(X / np.where(precision > 0, precision, np.inf))


def _estimate_precision(X: np.ndarray) -> np.ndarray:
    gaps = np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0)
    return np.ptp(X, axis=0) / np.maximum(gaps, 1)


def _make_naive_bayes(seed: int | None) -> GaussianNB:
    return GaussianNB()


def _make_weka_naive_bayes(seed: int | None) -> WekaNaiveBayes:
    return WekaNaiveBayes()


NAIVE_BAYES = ClassifierDefinition(
    "nb",
    _make_naive_bayes,
    BayesLearner,
    search_space={"var_smoothing": ParameterRange(1e-9, 1, _SMOOTHING, log=True)},
)
WEKA_NAIVE_BAYES = ClassifierDefinition(
    "NB", _make_weka_naive_bayes, partial(BayesLearner, rounded=True)
)
