"""``ridge``: a linear classifier whose whole L2 path comes from one eigendecomposition."""

from functools import partial

import numpy as np

from skewtune.algorithms.classifiers.penalised import (
    FITTED_FIELDS,
    LeastSquaresProblem,
    Loss,
    PenalisedClassifier,
    Solution,
    solve_ridge,
)
from skewtune.algorithms.classifiers.registry import ClassifierDefinition
from skewtune.algorithms.classifiers.ridge_augmented import RELATIVE_PENALTIES, AugmentedRidge
from skewtune.stored_types import register_stored_type


@register_stored_type("ridge_classifier", FITTED_FIELDS, ("feature_names_in_",))
class TunedRidgeClassifier(PenalisedClassifier):
    """A ridge classifier that chooses its penalty by closed-form cross-validation.

    With at least five rows per feature and at most 200 features it is logistic regression, and
    otherwise least squares with Platt's scaling. Several classes are fitted one against the rest.

    Parameters
    ----------
    class_weight : dict or "balanced", optional

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_, penalty_ : ndarray of shape (1,) or (n_classes,)
    """

    _l1_ratio = 0.0

    def _solve(self, problem: LeastSquaresProblem, penalty: float) -> np.ndarray:
        return solve_ridge(problem, penalty)

    def _tune(self, problem: LeastSquaresProblem, folds: np.ndarray | None, loss: Loss) -> Solution:
        X = problem.X
        is_wide = X.shape[1] > len(X)
        eigenvalues, vectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
        is_retained = eigenvalues > max(1e-12 * eigenvalues[-1], problem.rounding_error)
        eigenvalues, vectors = eigenvalues[is_retained], vectors[:, is_retained]
        basis = vectors if is_wide else X @ (vectors / np.sqrt(eigenvalues))
        penalties = RELATIVE_PENALTIES * (eigenvalues.mean() if is_retained.any() else 1.0)
        factors = eigenvalues / (eigenvalues + penalties[:, None])
        projections = basis.T @ problem.targets
        fitted = np.stack([(factors * column) @ basis.T for column in projections.T], axis=2)
        held_out = _predict_held_out(problem, basis, factors, fitted, folds)
        best = loss(held_out, penalties).argmin()
        dual = basis @ (projections / (eigenvalues + penalties[best])[:, None])
        return Solution(X.T @ dual, penalties[best], held_out[best])


def _predict_held_out(
    problem: LeastSquaresProblem,
    basis: np.ndarray,
    factors: np.ndarray,
    fitted: np.ndarray,
    folds: np.ndarray | None,
) -> np.ndarray:
    """Return the predictions that leave out each row, or each fold, in the targets' units.

    For penalty ``l``, the hat matrix is ``basis @ diag(factors[l]) @ basis.T`` plus the
    intercept's, and ``fitted[l]`` holds the fitted values. The result has ``fitted``'s shape.
    """
    residuals, constant = problem.targets - fitted, problem.roots / np.linalg.norm(problem.roots)
    if folds is None:
        leverages = factors @ (basis * basis).T + constant.T**2
        residuals /= np.maximum(1 - leverages, 1e-10)[:, :, None]
    else:
        basis = np.hstack([basis, constant])
        factors = np.pad(factors, ((0, 0), (0, 1)), constant_values=1)
        for fold in range(folds.max() + 1):
            rows = np.flatnonzero(folds == fold)
            residuals[:, rows] = _inflate_residuals(basis[rows], factors, residuals[:, rows])
    return (problem.targets - residuals) / problem.roots + problem.target_means


def _inflate_residuals(basis: np.ndarray, factors: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return ``(I - H)^-1 r`` for one fold's block of each hat matrix, on its smaller side."""
    row_count, rank = basis.shape
    if row_count <= rank:
        hats = (basis * factors[:, None]) @ basis.T
        return np.linalg.solve((1 + 1e-10) * np.eye(row_count) - hats, residuals)
    # Woodbury's identity.
    inner = (1 + 1e-10) * np.eye(rank) / factors[:, None] - basis.T @ basis
    return residuals + basis @ np.linalg.solve(inner, basis.T @ residuals)


def _make_ridge(seed: int | None) -> TunedRidgeClassifier:
    return TunedRidgeClassifier()


RIDGE = ClassifierDefinition(
    "ridge",
    _make_ridge,
    make_augmented_learner=partial(AugmentedRidge, _make_ridge),
    uses_all_features=True,
)
