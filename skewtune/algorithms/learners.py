"""Turn a classifier name, definition or estimator into an estimator or a compiled learner."""

import numpy as np
from sklearn.base import BaseEstimator, clone

from skewtune.algorithms.classifiers.base import AugmentedLearner, EstimatorLearner, Learner, Task
from skewtune.algorithms.classifiers.registry import (
    YANG_CLASSIFIERS,
    YANG_COMMITTEE,
    ClassifierDefinition,
    get_classifier,
    make_unknown_classifier_error,
)
from skewtune.algorithms.samplers.interpolation import append_synthetic_rows, find_binary_columns

__all__ = [
    "YANG_CLASSIFIERS",
    "YANG_COMMITTEE",
    "Classifier",
    "Learner",
    "Task",
    "fit_predict",
    "make_augmented_learner",
    "make_classifier",
    "make_learner",
    "resolve_definition",
]


type Classifier = str | ClassifierDefinition | BaseEstimator


def resolve_definition(classifier: Classifier) -> ClassifierDefinition | None:
    """Return the definition of a name or definition, and None for a user's estimator."""
    if isinstance(classifier, str):
        return get_classifier(classifier)
    if isinstance(classifier, ClassifierDefinition):
        return classifier
    if isinstance(classifier, type) or not hasattr(classifier, "fit"):
        raise make_unknown_classifier_error(classifier)
    return None


def make_classifier(classifier: Classifier, *, random_state: int | None = None) -> BaseEstimator:
    """Return an unfitted scikit-learn estimator.

    Parameters
    ----------
    classifier : str, ClassifierDefinition or estimator
        A registered name, a definition, or an estimator, which is only cloned.
    random_state : int, optional
        The seed of a named classifier. An estimator keeps its own.
    """
    definition = resolve_definition(classifier)
    return clone(classifier) if definition is None else definition.make_estimator(random_state)


def make_learner(classifier: Classifier, task: Task) -> Learner:
    """Prepare a classifier for fits on subsets of the task's rows, compiled if possible."""
    definition = resolve_definition(classifier)
    if definition and definition.make_learner and (learner := definition.make_learner(task)):
        return learner
    return EstimatorLearner(task, make_classifier(classifier, random_state=task.seed))


def make_augmented_learner(classifier: Classifier, task: Task) -> AugmentedLearner:
    """Prepare a classifier for fits on the task's rows plus synthetic rows."""
    definition = resolve_definition(classifier)
    make = definition.make_augmented_learner if definition else None
    return (make and make(task)) or _RefittingLearner(classifier, task)


class _RefittingLearner(AugmentedLearner):
    """Builds the resampled matrix and fits the classifier from scratch on every call."""

    def __init__(self, classifier: Classifier, task: Task) -> None:
        self.classifier, self.task = classifier, task
        self.is_copied = find_binary_columns(task.X_train)

    def predict(self, parents: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        task = self.task
        X = append_synthetic_rows(task.X_train, parents, gaps, self.is_copied)
        y = np.concatenate([task.y_train, task.y_train[parents[:, 0]]])
        return fit_predict(self.classifier, X, y, task.X_test, seed=task.seed)


def fit_predict(
    classifier: Classifier,
    X_train: np.ndarray,
    y_train: np.ndarray,
    X_test: np.ndarray,
    *,
    seed: int,
) -> np.ndarray:
    """Fit on a finite float64 matrix and its class codes, and return the test rows' codes."""
    if resolve_definition(classifier) is None:
        return make_classifier(classifier).fit(X_train, y_train).predict(X_test)
    classes = np.bincount(y_train).nonzero()[0]
    if len(classes) == 1:
        return classes.repeat(len(X_test))
    task = Task(X_train, classes.searchsorted(y_train), X_test, len(classes), seed, single_fit=True)
    labels, _ = make_learner(classifier, task).predict(np.ones((1, len(X_train)), dtype=bool))
    return classes[labels[0]]
