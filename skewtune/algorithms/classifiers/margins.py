"""Base classes for classifiers that score the second of two classes, or each against the rest."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from skewtune.algorithms.validation import check_features
from skewtune.errors import InputError


class MarginClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Predicts the class with the largest margin."""

    classes_: np.ndarray

    @abstractmethod
    def _compute_margins(self, matrix: np.ndarray) -> np.ndarray:
        """Return a column of margins for each column of `make_targets`."""

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the margin of the second of two classes, or of each class against the rest."""
        margins = self._compute_margins(check_features(self, X, reset=False))
        return margins[:, 0] if margins.shape[1] == 1 else margins

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class of each row."""
        margins = self.decision_function(X)
        return self.classes_[(margins > 0).astype(int) if margins.ndim == 1 else margins.argmax(1)]


class LogOddsClassifier(MarginClassifier):
    """A classifier whose margins are log odds."""

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class of ``classes_``."""
        margins = self.decision_function(X)
        if margins.ndim == 1:
            return expit(np.outer(margins, (-1, 1)))
        return softmax(log_expit(margins), axis=1)


def check_weights(sample_weight: ArrayLike | None, codes: np.ndarray) -> np.ndarray:
    """Return a weight per row, scaled so that the positive ones have a mean of 1."""
    weights = np.ones(len(codes)) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != codes.shape or not (weights.min() >= 0 and weights.max() < np.inf):
        raise InputError("sample_weight must hold one finite, non-negative weight per row.")
    if not np.bincount(codes, weights).all():
        raise InputError("A whole class has zero weight; give every class a positive weight.")
    return weights / weights[weights > 0].mean()


def make_targets(codes: np.ndarray) -> np.ndarray:
    """Return a 0/1 column for the second of two classes, or for each of more."""
    class_count = codes.max() + 1
    return np.eye(class_count)[codes, int(class_count == 2) :]
