import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from skewtune import C50Classifier
from skewtune.algorithms.trees import RankedTable, builder, fit_c50
from skewtune.errors import InputError

SETTINGS = {"t1": {}, "t1_noglobal": {"global_pruning": False}, "t10": {"trials": 10}}


def get_splits_by_path(tree, names, node=0, path=""):
    if tree["feature"][node] < 0:
        return {}
    left = tree["left"][node]
    return (
        {path or "root": (names[tree["feature"][node]], tree["threshold"][node])}
        | get_splits_by_path(tree, names, left, path + "L")
        | get_splits_by_path(tree, names, left + 1, path + "R")
    )


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", ["wdbc", "wine", "pbc", "flchain"])
def test_trees_and_predictions_match_r(shared, name, setting):
    def read_reference(file):
        return pd.read_csv(shared(f"reference/c50/{file}.csv"))

    X = read_reference(name)
    y, train = X.pop("y"), X.pop("split") == "train"
    model = C50Classifier(**SETTINGS[setting]).fit(X[train], y[train])

    nodes = read_reference("trees").query("table == @name and setting == @setting")
    assert len(model.trees_) == nodes["trial"].nunique()
    for tree, n_leaves, (_, expected_nodes) in zip(
        model.trees_, model.n_leaves_, nodes.groupby("trial"), strict=True
    ):
        assert n_leaves == expected_nodes["feature"].isna().sum()
        assert get_splits_by_path(tree, X.columns) == {
            node.path: (node.feature, pytest.approx(node.threshold, rel=1e-6))
            for node in expected_nodes.dropna(subset="feature").itertuples()
        }

    expected = read_reference(f"{name}_predictions")
    rows = X.iloc[expected["row"]]
    np.testing.assert_array_equal(model.predict(rows), expected[f"{setting}_class"])
    probabilities = expected.filter(regex=rf"^{setting}_p\d")
    np.testing.assert_allclose(model.predict_proba(rows)[:, 1:], probabilities, atol=1e-4)


def make_step_table():
    X = pd.DataFrame({"dose": np.arange(30.0), "noise": np.arange(30) % 2})
    return X, np.where(X["dose"] < 20, "well", "ill")


def test_single_split_matches_worked_example():
    model = C50Classifier().fit(*make_step_table())
    assert model.export_text() == "dose <= 19: well (20)\ndose > 19: ill (10)"
    assert list(model.feature_importances_) == [1, 0]
    # (N p + the root's share) / (N + 1). A missing dose follows the branches 2 to 1.
    new = pd.DataFrame({"dose": [19, 19.4, np.nan], "noise": 0})
    np.testing.assert_allclose(model.predict_proba(new)[:, 0], [1 / 63, 31 / 33, 1 / 3])


def test_boosting_stops_at_zero_training_error():
    assert C50Classifier(trials=10).fit(*make_step_table()).n_leaves_ == [2]


def test_threads_do_not_change_the_trees(monkeypatch):
    monkeypatch.setattr(builder, "_MIN_CELLS_FOR_THREADS", 1000)
    X, y = make_classification(600, n_informative=6, n_classes=3, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    one, three = (C50Classifier(trials=4, n_jobs=count).fit(X, y) for count in (1, 3))
    assert len(one.trees_) == 4
    assert one.export_text() == three.export_text()


def test_fit_on_subset_equals_fit_on_copied_rows():
    X, y = make_classification(400, random_state=0)
    rows = np.arange(0, 400, 3)
    np.testing.assert_allclose(
        fit_c50(RankedTable(X, y), rows, trials=5).predict_proba(X),
        C50Classifier(trials=5).fit(X[rows], y[rows]).predict_proba(X),
    )


def test_float32_overflow_raises():
    X, y = make_step_table()
    with pytest.raises(InputError, match=r"position 1.*Rescale"):
        C50Classifier().fit(X.assign(noise=1e60), y)


@pytest.mark.parametrize(
    ("seed", "sizes_in_r"),
    [(2, [9, 4, 4, 4, 4]), (14, [10, 7, 9, 9, 9]), (31, [19, 11, 12, 11, 16])],
)
def test_boosting_tie_breaking_matches_r(seed, sizes_in_r):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 12, (120, 3))
    y = np.digitize(X.sum(axis=1) + rng.integers(0, 14, 120), [17, 22])
    assert C50Classifier(trials=5).fit(X, y).n_leaves_ == sizes_in_r
