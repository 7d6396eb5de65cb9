"""The supervised views of a table: which columns a classifier sees, and how they are weighted."""

from dataclasses import dataclass, replace

import numpy as np

from skewtune.algorithms.classifiers.lda import ShrinkageLDAClassifier
from skewtune.pipelines.auto.features import ColumnProperties, FeatureMatrices
from skewtune.stored_types import register_stored_type

_MAX_WEIGHTED_COLUMNS = 6000
# Bounds the multiplications of one Gram matrix on a table that is both long and wide.
_MAX_GRAM_PRODUCTS = 2e10
# A weighted view drops its lightest columns up to this share of the summed squared weight.
_DROPPED_WEIGHT_SHARE = 0.02
_SELECTED_COLUMNS = 200
_SPLINE_COLUMNS = 60
_KNOTS = (-0.7, 0.7)
_MAX_STANDARD_DEVIATIONS = 5.0
_MAX_LANDMARKS = 100
_KERNEL_GAMMA = 0.4


@register_stored_type(
    "feature_view", ("columns", "weights", "is_softened", "splines", "landmarks", "projection")
)
@dataclass
class FeatureView:
    """Weighted columns, optionally extended by linear splines or mapped by a Gaussian kernel."""

    columns: np.ndarray
    weights: np.ndarray
    is_softened: bool = True
    #: Indices into ``columns`` of those that get a spline term at each knot.
    splines: np.ndarray | None = None
    landmarks: np.ndarray | None = None
    projection: np.ndarray | None = None

    def transform(self, matrices: FeatureMatrices) -> np.ndarray:
        """Return the float64 matrix that the classifier sees."""
        values = matrices.softened if self.is_softened else matrices.standard
        if len(self.columns) < values.shape[1]:
            values = values.take(self.columns, axis=1)
        if not self.is_softened:
            values = values.clip(-_MAX_STANDARD_DEVIATIONS, _MAX_STANDARD_DEVIATIONS)
        matrix = values * self.weights
        if self.splines is not None:
            numbers, weights = values[:, self.splines], self.weights[self.splines] / 2
            return np.hstack([matrix, *(np.abs(numbers - knot) * weights for knot in _KNOTS)])
        if self.landmarks is not None:
            return _compute_kernel(matrix, self.landmarks) @ self.projection
        return matrix

    def aggregate_importances(self, importances: np.ndarray | None) -> np.ndarray:
        """Map importances of the output columns to ``columns``; if None, use the weights."""
        if importances is None or self.landmarks is not None:
            return self.weights**2
        if self.splines is None:
            return importances
        origins = np.concatenate([np.arange(len(self.columns)), *[self.splines] * len(_KNOTS)])
        return np.bincount(origins, importances)


class TrainingRows:
    """The rows of ``matrices`` that views are fitted on. No other row's label is given."""

    def __init__(
        self,
        matrices: FeatureMatrices,
        properties: ColumnProperties,
        rows: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray | None,
        seed: int,
    ) -> None:
        self.matrices, self.properties = matrices, properties
        self.rows, self.y, self.groups, self.seed = rows, y, groups, seed
        self.relevance = _compute_correlation_ratios(matrices.softened, rows, y)

    def fit_view(self, name: str) -> FeatureView:
        """Return the view of that name; docs/auto.md has the table."""
        prior, relevance = self.properties.prior_weights, self.relevance
        match name:
            case "softened":
                return self._weight_columns(prior ** (2 / 3), prior * relevance)
            case "weighted":
                return self._weight_columns(prior * relevance)
            case "sparse":
                return self._weight_columns(prior * relevance**2)
            case "adaptive":
                view = self._weight_columns(prior, prior * relevance)
                X = view.transform(self.matrices)[self.rows]
                coefficients = ShrinkageLDAClassifier(penalty=0.5).fit(X, self.y).coef_
                weights = np.zeros(len(prior))
                weights[view.columns] = np.linalg.norm(coefficients, axis=0) ** 1.5
                return self._weight_columns(weights)
        count = _SPLINE_COLUMNS if name == "spline" else _SELECTED_COLUMNS
        columns = _find_largest(relevance + self.properties.is_clinical * (relevance > 0.1), count)
        # The sampling variance of a correlation is added, so that no column is lost by chance.
        strengths = np.sqrt(relevance[columns] ** 2 + 1 / len(self.y))
        match name:
            case "standard":
                return FeatureView(columns, strengths, is_softened=False)
            case "spline":
                values = self.matrices.standard[self.rows[:, None], columns]
                has_inner_value = ((values > values.min(0)) & (values < values.max(0))).any(axis=0)
                splines = np.flatnonzero(has_inner_value & self.properties.is_number[columns])
                return FeatureView(columns, strengths**0.75, is_softened=False, splines=splines)
            case "kernel":
                return self._fit_kernel(FeatureView(columns, np.sqrt(strengths)))
        return FeatureView(columns, np.ones(len(columns)))

    def _weight_columns(self, weights: np.ndarray, ranks: np.ndarray | None = None) -> FeatureView:
        """Keep the heaviest columns, or the highest by ``ranks``, with a total square of 1."""
        weights = weights / (np.linalg.norm(weights) or 1.0)
        is_clinical = self.properties.is_clinical
        # A clinical column gets at least the share of the total that it explains alone.
        weights = np.where(is_clinical, np.maximum(weights, self.relevance), weights)
        count = _MAX_WEIGHTED_COLUMNS
        if len(self.y) ** 2 * count > _MAX_GRAM_PRODUCTS:
            count = int((_MAX_GRAM_PRODUCTS / len(self.y)) ** 0.5)
        if ranks is None and len(weights) > _SELECTED_COLUMNS:
            dropped = np.sort(weights**2).cumsum().searchsorted(_DROPPED_WEIGHT_SHARE)
            count = min(count, max(len(weights) - dropped, _SELECTED_COLUMNS))
        columns = _find_largest((weights if ranks is None else ranks) + is_clinical, count)
        return FeatureView(columns, weights[columns])

    def _fit_kernel(self, view: FeatureView) -> FeatureView:
        """Add Nystroem's approximation, with landmarks drawn about equally from each class."""
        X = view.transform(self.matrices)[self.rows]
        spread = np.sqrt(X.var(axis=0).sum()) or 1.0
        keys = np.random.default_rng(self.seed).random(len(X)) * np.bincount(self.y)[self.y]
        landmarks = X[np.argsort(keys)[: np.clip(len(X) // 5, 2, _MAX_LANDMARKS)]] / spread
        eigenvalues, vectors = np.linalg.eigh(_compute_kernel(landmarks, landmarks))
        is_retained = eigenvalues > 1e-5
        projection = vectors[:, is_retained] / np.sqrt(eigenvalues[is_retained])
        weights = view.weights / spread
        return replace(view, weights=weights, landmarks=landmarks, projection=projection)


def _compute_correlation_ratios(matrix: np.ndarray, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each column's correlation ratio with the class: for two classes, Pearson's |r|."""
    counts = np.bincount(y)
    membership = np.zeros((len(counts), len(matrix)), dtype=np.float32)
    membership[y, rows] = 1
    class_means = (membership @ matrix) / counts[:, None]
    means = counts @ class_means / len(y)
    squares = np.einsum("i,ij,ij->j", membership.sum(axis=0), matrix, matrix) / len(y)
    variances = squares - means**2
    between = counts @ (class_means - means) ** 2 / len(y)
    # In float32, a column that is constant in these rows has a variance of rounding error.
    return np.sqrt(between / np.where(variances > 1e-4 * squares, variances, np.inf))


def _find_largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the sorted indices of the ``count`` largest values."""
    if count >= len(values):
        return np.arange(len(values))
    return np.sort(np.argpartition(-values, count)[:count])


def _compute_kernel(X: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    exponents = X @ (2 * _KERNEL_GAMMA * landmarks.T)
    exponents -= _KERNEL_GAMMA * np.einsum("ij,ij->i", X, X)[:, None]
    exponents -= _KERNEL_GAMMA * np.einsum("ij,ij->i", landmarks, landmarks)
    return np.exp(exponents, out=exponents)
