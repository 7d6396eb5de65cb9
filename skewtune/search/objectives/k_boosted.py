"""Zhang's method as an objective: border rows and boosted C5.0 on each fold, and the pooled MCC."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from skewtune.algorithms import metrics
from skewtune.algorithms.inner_folds import Fold, make_inner_folds
from skewtune.algorithms.samplers.border import compute_relative_distances, select_rows
from skewtune.algorithms.trees import RankedTable, fit_c50
from skewtune.search.objective import Objective
from skewtune.search.spaces.space import Integer, ParameterSpace, Real


class KBoostedObjective(Objective):
    """Scores ``eta`` and ``trials`` of ``KBoostedC50Classifier``.

    On each fold, a candidate's predictions equal the classifier's with the same seed.
    The space covers the paper's choices (eta from 0.25 to 1.6, up to 10 trials) and, at eta = 0,
    boosting on all rows.

    Parameters
    ----------
    X, y : table and class codes
    groups : array, optional
        Rows of one group stay on one side of every fold.
    prepare : transformer, optional
        Fitted on the training side of each fold, before the clustering.
    seed : int
    folds : sequence of Fold, optional
        Ready-made folds, instead of ``groups`` and ``prepare``.
    """

    score_name = "MCC"

    def __init__(
        self,
        X: np.ndarray | pd.DataFrame,
        y: np.ndarray,
        *,
        groups: ArrayLike | None = None,
        prepare: TransformerMixin | None = None,
        seed: int,
        folds: Sequence[Fold] | None = None,
    ) -> None:
        if folds is None:
            folds = make_inner_folds(X, y, groups=groups, prepare=prepare, seed=seed)
        self._scorers = [_FoldScorer(fold, seed) for fold in folds]
        self.n_folds = len(folds)
        self.spaces = [ParameterSpace({"eta": Real(0.0, 1.6), "trials": Integer(1, 10)})]

    def evaluate(self, swarm: int, configs: Sequence[Mapping[str, Any]]) -> np.ndarray:
        counts = [[score(**config) for config in configs] for score in self._scorers]
        return metrics.compute_mcc(np.sum(counts, axis=0)) if configs else np.empty(0)


class _FoldScorer:
    """One fold's confusion matrix for any candidate. It clusters and ranks the fold once."""

    def __init__(self, fold: Fold, seed: int) -> None:
        self.table = RankedTable(fold.X_train, fold.y_train)
        self.distances = compute_relative_distances(fold.X_train, seed)
        self.X_test, self.y_test = fold.X_test, fold.y_test
        self.cache: dict[tuple[int, int], np.ndarray] = {}

    def __call__(self, eta: float, trials: int) -> np.ndarray:
        rows = select_rows(self.distances, self.table.columns.y, eta)[0]
        # Selections are nested, so their size identifies them. Two trials equal one.
        key = len(rows), trials if trials > 2 else 1
        if key not in self.cache:
            predicted = fit_c50(self.table, rows, trials=key[1]).predict(self.X_test)
            self.cache[key] = metrics.compute_confusion(
                self.y_test, predicted, self.table.n_classes
            )
        return self.cache[key]
