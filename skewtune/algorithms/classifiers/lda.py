"""``lda``: shrinkage discriminant analysis, solved in the smaller of feature and sample space."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from skewtune.algorithms.classifiers.margins import MarginClassifier, check_weights, make_targets
from skewtune.algorithms.classifiers.penalised import LeastSquaresProblem, solve_ridge
from skewtune.algorithms.classifiers.registry import ClassifierDefinition, ParameterRange
from skewtune.algorithms.validation import check_number, check_training_data
from skewtune.stored_types import register_stored_type


@register_stored_type(
    "shrinkage_lda",
    ("penalty", "classes_", "n_features_in_", "coef_", "intercept_"),
    ("feature_names_in_",),
)
class ShrinkageLDAClassifier(MarginClassifier):
    """Ridge regression on class indicators, which for two classes has the direction of LDA.

    A margin is the fitted class share less the class frequency, over the indicator's variance.

    Parameters
    ----------
    penalty : float, default=1.0
        In units of the mean squared length of the centred training rows.
    """

    def __init__(self, *, penalty: float = 1.0) -> None:
        self.penalty = penalty

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve for the coefficients."""
        check_number("penalty", self.penalty, 1e-9)
        matrix, self.classes_, codes = check_training_data(self, X, y)
        weights = check_weights(sample_weight, codes)
        problem = LeastSquaresProblem.create(matrix, make_targets(codes), weights)
        squared_length = np.vdot(problem.X, problem.X) / weights.sum()
        coefficients = solve_ridge(problem, self.penalty * squared_length + problem.rounding_error)
        self.coef_ = (coefficients / (problem.target_means * (1 - problem.target_means))).T
        self.intercept_ = -self.coef_ @ problem.feature_means
        return self

    def _compute_margins(self, matrix: np.ndarray) -> np.ndarray:
        return matrix @ self.coef_.T + self.intercept_


def _make_lda(seed: int | None) -> ShrinkageLDAClassifier:
    return ShrinkageLDAClassifier()


LDA = ClassifierDefinition(
    "lda",
    _make_lda,
    search_space={"penalty": ParameterRange(0.01, 30, 1, log=True)},
    uses_all_features=True,
)
