"""Each input feature's importance on one fold's held-out rows."""

import numpy as np
import pandas as pd

from skewtune.algorithms.preprocessing.preparer import LEVEL_INDICATOR, NUMBER
from skewtune.experiments.evaluation.explanation import AdditiveExplainer
from skewtune.pipelines import FittedPipeline

#: The rows to predict in a fold, divided among the features. A larger fold is subsampled by class;
#: a smaller one is repeated, with other replacement values each time.
_PREDICTION_BUDGET = 10_000
_MIN_ROWS_PER_FEATURE = 300
_MAX_BATCH_CELLS = 2_000_000


def compute_permutation_importances(
    pipeline: FittedPipeline, training: pd.DataFrame, test: pd.DataFrame, y: np.ndarray
) -> pd.Series:
    """Return the rise in log loss on ``test`` when a feature takes random ``training`` values."""
    rng, class_sizes = np.random.default_rng(0), np.bincount(y)
    by_class = [rng.permutation(np.flatnonzero(y == code)) for code in range(len(class_sizes))]
    row_count = max(_PREDICTION_BUDGET // len(pipeline.selected_columns), _MIN_ROWS_PER_FEATURE)
    rows = np.concatenate([indices[: row_count // 2] for indices in by_class])
    rows = np.tile(rows, max(1, row_count // len(rows)))
    labels = y[rows]
    weights = class_sizes[labels] / np.bincount(labels)[labels] / len(y)
    test = test[pipeline.required_columns]

    def compute_losses(replaced_names: list[str | None]) -> np.ndarray:
        """Return the loss of one copy of the rows for each name, from a single prediction."""
        copies = test.take(np.tile(rows, len(replaced_names))).reset_index(drop=True)
        for copy_index, name in enumerate(replaced_names):
            if name is not None:
                donors = training[name].array.take(rng.integers(len(training), size=len(rows)))
                positions = slice(copy_index * len(rows), (copy_index + 1) * len(rows))
                copies.iloc[positions, copies.columns.get_loc(name)] = donors
        probabilities = pipeline.predict_proba(copies).reshape(len(replaced_names), len(rows), -1)
        return -np.log(np.maximum(probabilities[:, np.arange(len(rows)), labels], 1e-12)) @ weights

    names = [None, *pipeline.selected_columns]
    step = max(1, _MAX_BATCH_CELLS // (len(rows) * test.shape[1]))
    losses = np.concatenate(
        [compute_losses(names[start : start + step]) for start in range(0, len(names), step)]
    )
    return pd.Series(losses[1:] - losses[0], pipeline.selected_columns)


def compute_separation_importances(
    explainer: AdditiveExplainer, test: pd.DataFrame, y: np.ndarray
) -> pd.Series:
    """Return each feature's part of the difference in mean log odds between a class and the rest.

    For an additive model, that is what shuffling the feature would remove from the difference. It
    takes one pass over ``test``, however many features there are.
    """
    indicators = np.eye(y.max() + 1)[y][:, -explainer.means.shape[1] :]
    contrasts = indicators / indicators.sum(axis=0) - (1 - indicators) / (1 - indicators).sum(
        axis=0
    )
    importances = sum(
        np.einsum("rfo,ro->f", explainer.compute_contributions(test.iloc[batch]), contrasts[batch])
        for batch in explainer.split_rows(len(test))
    )
    return pd.Series(importances / contrasts.shape[1], explainer.feature_names)


def get_feature_slopes(explainer: AdditiveExplainer) -> np.ndarray:
    """Return slopes of shape (features, outputs): NaN for a text feature of over two levels."""
    slopes = explainer.slopes[explainer.starts]
    kinds = explainer.preparer.kinds_[explainer.indices[explainer.starts]]
    column_counts = np.diff(explainer.starts, append=len(explainer.indices))
    has_direction = (kinds == NUMBER) | ((kinds == LEVEL_INDICATOR) & (column_counts == 1))
    return np.where(has_direction[:, None], slopes, np.nan)
