"""The learner interfaces: one train/test split, fitted many times on varying training rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone

from skewtune.algorithms.calibration import predict_class_scores


@dataclass(frozen=True)
class Task:
    """Training and test rows, as float64 matrices and class codes 0..K-1."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    n_classes: int
    seed: int
    #: Whether only one fit follows, in which case a learner skips precomputation.
    single_fit: bool = False

    def allocate_scores(self, n_subsets: int) -> np.ndarray:
        """Return zeros for each subset, test row and class."""
        return np.zeros((n_subsets, len(self.X_test), self.n_classes))


class Learner(ABC):
    """A classifier tied to one `Task`. It precomputes what is independent of the subset."""

    @abstractmethod
    def predict(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit on each subset of the training rows, and classify the test rows.

        Parameters
        ----------
        masks : bool array of shape (n_subsets, n_train)
            Each subset must hold every class.

        Returns
        -------
        labels : array of shape (n_subsets, n_test)
        scores : array of shape (n_subsets, n_test, n_classes)
            Probabilities where the classifier has them, otherwise decision values.
        """


class AugmentedLearner(ABC):
    """A classifier tied to one `Task`, fitted on all its training rows plus synthetic ones."""

    @abstractmethod
    def predict(self, parents: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Return the test rows' class codes. The result must not depend on earlier calls.

        The synthetic rows are those of ``interpolate(X_train, parents, gaps)``, and each has the
        class of its parents.
        """


class EstimatorLearner(Learner):
    """Any scikit-learn classifier, cloned for each fit and otherwise used as given."""

    def __init__(self, task: Task, estimator: BaseEstimator) -> None:
        self.task = task
        self.estimator = estimator

    def predict(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        task = self.task
        scores = task.allocate_scores(len(masks))
        labels = np.empty(scores.shape[:2], dtype=np.intp)
        for subset, mask in enumerate(masks):
            model = clone(self.estimator).fit(task.X_train[mask], task.y_train[mask])
            labels[subset] = model.predict(task.X_test)
            if hasattr(model, "predict_proba") or hasattr(model, "decision_function"):
                scores[subset] = predict_class_scores(model, task.X_test)
            else:
                scores[subset] = np.eye(task.n_classes)[labels[subset]]
        return labels, scores


def attach_labels(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the class with the highest score (ties: the first), and the scores."""
    if scores.shape[-1] == 2:  # several times faster than argmax over so short an axis
        return (scores[..., 1] > scores[..., 0]).astype(np.intp), scores
    return scores.argmax(-1), scores


def convert_logits(logits: np.ndarray) -> np.ndarray:
    """Turn logits by subset, class and row into probabilities by subset, row and class.

    A single class axis holds the log odds of class 1 against class 0.
    """
    if logits.shape[1] > 2:
        return softmax(logits, axis=1).transpose(0, 2, 1)
    log_odds = logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]
    probabilities = np.empty((2, *log_odds.shape))
    odds = np.exp(np.minimum(log_odds, 700))
    totals = 1 + odds
    np.divide(1, totals, out=probabilities[0])
    np.divide(odds, totals, out=probabilities[1])
    return probabilities.transpose(1, 2, 0)


def compute_scale_factors(spread: np.ndarray) -> np.ndarray:
    """Return the factors that give each column a spread of 1, and 0 for a constant column."""
    return 1 / np.where(spread > 0, spread, np.inf)
