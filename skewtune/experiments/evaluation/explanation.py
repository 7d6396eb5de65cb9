"""An additive approximation of a fitted pipeline, which splits each prediction among features."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg

from skewtune.algorithms.preprocessing.preparer import TablePreparer
from skewtune.pipelines import FittedPipeline
from skewtune.stored_types import register_stored_type

#: Up to this many columns, a pipeline is queried on perturbed rows; beyond, on real rows only.
MAX_PERTURBED_COLUMNS = 200

_ROW_COUNT = 1000
_KNOT_QUANTILES = (0.2, 0.5, 0.8)
_MIN_LINEAR_R_SQUARED = 0.99
_MAX_BATCH_CELLS = 4_000_000
_TOP_FEATURE_COUNT = 3


@dataclass(eq=False, repr=False)
class AdditiveExplainer:
    """Log odds as a sum of one piecewise linear function per prepared column.

    The functions are fitted by least squares to the pipeline's outputs, not to the labels, so they
    are a linear pipeline's own coefficients. With two classes there is one output, the log odds of
    class 1; with more, each class's log probability minus the mean over the classes.
    """

    preparer: TablePreparer
    #: The explained input columns.
    feature_names: list[str]
    #: The preparer's output columns that come from them, grouped by feature.
    indices: np.ndarray
    #: For each feature, the position of its first column in ``indices``.
    starts: np.ndarray
    #: The best linear approximation, of shape (columns, outputs).
    slopes: np.ndarray
    #: Of shape (knots, columns); there are none for a linear approximation.
    knots: np.ndarray
    #: Of shape (1 + knots, columns, outputs).
    weights: np.ndarray
    #: Each column's mean contribution in training, of shape (columns, outputs).
    means: np.ndarray
    #: Whether ``slopes`` describe the pipeline, and do not merely approximate it.
    is_linear: bool

    @classmethod
    def fit(cls, pipeline: FittedPipeline, features: pd.DataFrame, y: np.ndarray) -> Self:
        """Approximate ``pipeline`` around its training ``features``."""
        if len(pipeline.required_columns) < features.shape[1]:
            features = features[pipeline.required_columns]
        preparer = _get_preparer(pipeline, features, y)
        is_selected = pd.Index(preparer.feature_names_in_).isin(pipeline.selected_columns)
        indices = np.flatnonzero(is_selected[preparer.sources_])
        indices = indices[np.argsort(preparer.sources_[indices], kind="stable")]
        sources, starts = np.unique(preparer.sources_[indices], return_index=True)

        rows, real_count = _sample_rows(features)
        X = preparer.transform(rows)[:, indices]
        outputs = compute_log_outputs(pipeline.predict_proba(rows))
        coefficients = np.asarray(getattr(pipeline.model, "coef_", ()))
        is_linear = coefficients.shape == (outputs.shape[1], len(preparer.sources_))
        if is_linear:
            # Only the calibration's slope is left to fit, which needs far fewer rows than columns.
            directions = coefficients.T[indices]
            mixing, _ = _solve_least_squares(X[:real_count] @ directions, outputs[:real_count])
            slopes = directions @ mixing
        else:
            slopes, r_squared = _solve_least_squares(X, outputs)
            # With too few rows, any outputs can be interpolated.
            is_linear = r_squared >= _MIN_LINEAR_R_SQUARED and 2 * len(indices) <= len(X)
        knots, weights = np.empty((0, len(indices))), slopes[None]
        if not is_linear and 8 * len(indices) <= len(X):
            knots = np.quantile(X, _KNOT_QUANTILES, axis=0)
            design = np.hstack(_expand_columns(X, knots))
            weights, _ = _solve_least_squares(design, outputs, penalty=1e-2)
            weights = weights.reshape(len(knots) + 1, len(indices), -1)
        basis_means = np.array([basis[:real_count].mean(0) for basis in _expand_columns(X, knots)])
        means = (basis_means[:, :, None] * weights).sum(axis=0)
        names = preparer.feature_names_in_[sources].tolist()
        return cls(preparer, names, indices, starts, slopes, knots, weights, means, is_linear)

    def compute_contributions(self, features: pd.DataFrame) -> np.ndarray:
        """Return an array of shape (rows, features, outputs), 0 for the average training row."""
        bases = _expand_columns(self.preparer.transform(features)[:, self.indices], self.knots)
        by_column = sum(basis[:, :, None] * w for basis, w in zip(bases, self.weights, strict=True))
        by_column -= self.means
        is_grouped = len(self.starts) < len(self.indices)
        return np.add.reduceat(by_column, self.starts, axis=1) if is_grouped else by_column

    def split_rows(self, row_count: int) -> list[slice]:
        """Return batches of rows whose contributions take a bounded amount of memory."""
        cells_per_row = max(self.means.size, len(self.preparer.required_columns_))
        step = max(1, _MAX_BATCH_CELLS // cells_per_row)
        return [slice(start, start + step) for start in range(0, row_count, step)]

    def format_top_features(self, features: pd.DataFrame, codes: np.ndarray) -> list[str]:
        """Return each row's largest contributions, as "age (+1.20); sex (-0.31)".

        They are in log odds of the positive class or, with several, of the class in ``codes``.
        """
        names, count = self.feature_names, min(_TOP_FEATURE_COUNT, len(self.feature_names))
        texts: list[str] = []
        for batch in self.split_rows(len(features)):
            contributions = self.compute_contributions(features.iloc[batch])
            outputs = np.asarray(codes)[batch] if contributions.shape[2] > 1 else 0
            values = contributions[np.arange(len(contributions)), :, outputs]
            top = np.argpartition(-np.abs(values), range(count), axis=1)[:, :count]
            rows = zip(top.tolist(), np.take_along_axis(values, top, axis=1).tolist(), strict=True)
            texts += [
                "; ".join(f"{names[i]} ({v:+.3g})" for i, v in zip(*row, strict=True) if v)
                for row in rows
            ]
        return texts


register_stored_type("additive-explainer", [field.name for field in fields(AdditiveExplainer)])(
    AdditiveExplainer
)


def compute_log_outputs(probabilities: np.ndarray) -> np.ndarray:
    """Return the outputs that `AdditiveExplainer` approximates."""
    logs = np.log(np.maximum(probabilities, 1e-12))
    return np.diff(logs, axis=1) if logs.shape[1] == 2 else logs - logs.mean(axis=1, keepdims=True)


def _get_preparer(pipeline: FittedPipeline, features: pd.DataFrame, y: np.ndarray) -> Any:
    """Return the pipeline's own preparer if it has one that reads just the required columns."""
    preparer = pipeline.preparer or getattr(pipeline.model, "preparer_", None)
    if isinstance(preparer, TablePreparer) and len(preparer.required_columns_) == features.shape[1]:
        return preparer
    return TablePreparer(n_features=None).fit(features, y)


def _sample_rows(features: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Return real rows, then rows with each column drawn independently, and the count of the first.

    Independent columns tell apart the effects of correlated features, and a classifier cannot have
    memorised the labels of such rows.
    """
    rng = np.random.default_rng(0)
    real = features
    if len(features) > _ROW_COUNT:
        real = features.take(rng.choice(len(features), _ROW_COUNT, replace=False))
    if features.shape[1] > MAX_PERTURBED_COLUMNS:
        return real, len(real)
    draws = rng.integers(len(features), size=(features.shape[1], _ROW_COUNT))
    columns = {
        name: column.array.take(rows)
        for (name, column), rows in zip(features.items(), draws, strict=True)
    }
    return pd.concat([real, pd.DataFrame(columns)], ignore_index=True), len(real)


def _expand_columns(X: np.ndarray, knots: np.ndarray) -> list[np.ndarray]:
    return [X, *(np.maximum(X - row, 0) for row in knots)]


def _solve_least_squares(
    X: np.ndarray, outputs: np.ndarray, penalty: float = 1e-6
) -> tuple[np.ndarray, float]:
    """Return the weights of a ridge regression on standardised columns, and its R squared."""
    X, outputs = X - X.mean(axis=0), outputs - outputs.mean(axis=0)
    norms = np.sqrt(np.einsum("ij,ij->j", X, X))
    norms[norms < 1e-9] = np.inf
    X /= norms
    is_wide = X.shape[1] > len(X)
    gram = X @ X.T if is_wide else X.T @ X
    gram[np.diag_indices_from(gram)] += penalty
    solution = linalg.cho_solve(linalg.cho_factor(gram), outputs if is_wide else X.T @ outputs)
    weights = X.T @ solution if is_wide else solution
    total = np.sum(outputs**2)
    r_squared = 1 - np.sum((outputs - X @ weights) ** 2) / total if total > 1e-18 else 0.0
    return weights / norms[:, None], float(r_squared)
