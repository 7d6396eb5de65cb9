"""``elastic-net`` on fixed training rows plus synthetic rows that change with each candidate.

Under the logistic loss, every candidate keeps the penalty of a reference fit to a plain SMOTE
resample, and starts from its coefficients. Under the squared loss the predictions depend on each
candidate's own cross-validation, so the estimator is refitted.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from skewtune.algorithms.classifiers.base import AugmentedLearner, Task
from skewtune.algorithms.classifiers.margins import make_targets
from skewtune.algorithms.classifiers.penalised import LogisticProblem, uses_logistic_loss
from skewtune.algorithms.samplers.cluster_smote import draw_plain_smote
from skewtune.algorithms.samplers.interpolation import append_synthetic_rows, find_binary_columns


class AugmentedElasticNet(AugmentedLearner):
    """The fixed-penalty form of the estimator that ``make_estimator`` returns."""

    def __init__(self, make_estimator: Callable[[int], Any], task: Task) -> None:
        self.make_estimator, self.task = make_estimator, task
        self.is_copied = find_binary_columns(task.X_train)
        self.references: dict[bytes, Any] = {}

    def predict(self, parents: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        task, (X, y) = self.task, self._resample(parents, gaps)
        if not uses_logistic_loss(X.shape):
            return self.make_estimator(task.seed).fit(X, y).predict(task.X_test)
        reference = self._get_reference(np.bincount(y[len(task.y_train) :], minlength=y.max() + 1))
        starts = np.column_stack([reference.intercept_, reference.coef_])
        parameters = np.array(
            [
                LogisticProblem(X, target, np.ones(len(y))).minimise(
                    start, reference._solve, penalty, reference._l1_ratio
                )
                for target, start, penalty in zip(
                    make_targets(y).T, starts, reference.penalty_, strict=True
                )
            ]
        )
        margins = task.X_test @ parameters[:, 1:].T + parameters[:, 0]
        return (margins[:, 0] > 0).astype(np.intp) if len(starts) == 1 else margins.argmax(1)

    def _get_reference(self, counts: np.ndarray) -> Any:
        if counts.tobytes() not in self.references:
            task = self.task
            rows = self._resample(*draw_plain_smote(task.X_train, task.y_train, counts, task.seed))
            self.references[counts.tobytes()] = self.make_estimator(task.seed).fit(*rows)
        return self.references[counts.tobytes()]

    def _resample(self, parents: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X, y = self.task.X_train, self.task.y_train
        return append_synthetic_rows(X, parents, gaps, self.is_copied), np.append(
            y, y[parents[:, 0]]
        )
