import pickle
from functools import partial

import numpy as np
import pytest

from skewtune.algorithms.trees import RankedTable, builder, fit_c50, forests, prediction
from skewtune.algorithms.trees.table import transpose_features

FITS = {
    "tree": partial(forests.fit_tree, seed=0),
    "forest": partial(forests.fit_forest, seed=0, n_trees=3, min_leaf=2),
    "weka forest": partial(forests.fit_forest, seed=0, n_trees=3, weka=True),
    "j48": forests.fit_j48,
}


def make_table(n_rows, positive_share):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, 6))
    X[:, :3] = np.round(X[:, :3] * [0.7, 3, 30])
    X[:, 5] = X[:, 5] > 1
    scores = X @ [1, 0.2, 0.02, 1, 0.5, 1] + rng.normal(size=n_rows)
    return X, (scores > np.quantile(scores, 1 - positive_share)).astype(int)


@pytest.mark.parametrize(("n_rows", "positive_share"), [(40, 0.3), (500, 0.4), (3000, 0.05)])
@pytest.mark.parametrize("name", FITS)
def test_packed_batch_equals_weighted_rows_fitted_one_by_one(
    name, n_rows, positive_share, monkeypatch
):
    monkeypatch.setattr(builder, "_INITIAL_NODES", 16)
    X, y = make_table(n_rows, positive_share)
    masks = np.random.default_rng(0).random((4, n_rows)) < 0.7
    batch = FITS[name](RankedTable(X, y), masks).predict_subsets(transpose_features(X), 4)
    monkeypatch.setattr(forests, "TreeBuilder", partial(builder.TreeBuilder, allow_packed=False))
    for mask, probabilities in zip(masks, batch, strict=True):
        expected = FITS[name](RankedTable(X[mask], y[mask])).predict_proba(X)
        np.testing.assert_array_equal(probabilities, expected)


def test_merged_ranks_join_each_run_of_one_class():
    X = np.array([[1, 2, 3, 3, 4, 5, 6, 7], [5, 5, 5, 5, 5, 5, 5, 5]], float).T
    table = RankedTable(X, np.array([0, 0, 0, 1, 1, 1, 0, 0]))
    for columns in table.merged_columns, pickle.loads(pickle.dumps(table)).merged_columns:
        assert columns.ranks.tolist() == [[1, 1, 2, 2, 3, 3, 4, 4], [1] * 8]
        assert columns.highest_ranks.tolist() == [4, 1]
        assert columns.levels[0, 1:].tolist() == [2, 3, 5, 7]


def test_partitioned_and_levelwise_prediction_agree(monkeypatch):
    X, y = make_table(700, 0.4)
    # Adjacent single-precision values, whose midpoint single precision cannot represent.
    X[:, 5] = 1 + np.argsort(np.argsort(X[:, 3])) // 50 * 2.0**-23
    forest = FITS["forest"](RankedTable(X, y))
    results = []
    for limit in (0, 10**6):
        monkeypatch.setattr(prediction, "_MIN_ROWS_PER_NODE", limit)
        results.append(forest.predict_proba(X))
    np.testing.assert_array_equal(*results)
    X[0, 3] = np.nan
    with_missing = forest.predict_proba(X)
    np.testing.assert_array_equal(with_missing[1:], results[0][1:])
    np.testing.assert_allclose(with_missing.sum(axis=1), 1)


def test_c50_breaks_a_tie_between_mirrored_features_by_column_order():
    for n_rows in range(10, 60):
        for n_positive in range(3, n_rows // 2):
            x = np.arange(n_rows, dtype=float)
            table = RankedTable(np.c_[x, -x], (x < n_positive).astype(int))
            assert fit_c50(table).trees[0].feature[0] == 0
