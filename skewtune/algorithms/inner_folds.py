"""Inner folds, each prepared without its test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin, clone

from skewtune.algorithms.folds import make_stratified_splits

INNER_FOLD_COUNT = 3


@dataclass(frozen=True)
class Fold:
    """One inner fold. ``train`` and ``test`` are row numbers in the whole table."""

    train: np.ndarray
    test: np.ndarray
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    #: The transformer that was fitted to the training rows, if any.
    preparer: Any = None


def make_inner_folds(
    X: np.ndarray | pd.DataFrame,
    y: np.ndarray,
    *,
    groups: ArrayLike | None,
    prepare: TransformerMixin | None,
    seed: int,
    n_splits: int = INNER_FOLD_COUNT,
    fewest: int = 2,
) -> list[Fold]:
    """Split the rows, fitting a copy of ``prepare`` on the training side of each fold.

    Without ``prepare``, a DataFrame's rows stay raw.
    """
    folds = []
    for train, test in make_stratified_splits(y, n_splits, groups=groups, seed=seed, fewest=fewest):
        X_train, X_test = X.take(train, axis=0), X.take(test, axis=0)
        preparer = None if prepare is None else clone(prepare)
        if preparer is not None:
            params = {} if groups is None else {"groups": np.asarray(groups)[train]}
            X_train = preparer.fit_transform(X_train, y[train], **params)
            X_test = preparer.transform(X_test)
        if preparer is not None or isinstance(X, np.ndarray):
            X_train, X_test = (np.ascontiguousarray(side, np.float64) for side in (X_train, X_test))
        folds.append(Fold(train, test, X_train, y[train], X_test, y[test], preparer))
    return folds
