import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skewtune import InputError, TablePreparer
from skewtune.algorithms.preprocessing.forward_selection import select_forward
from skewtune.algorithms.preprocessing.mrmr import select_mrmr


def test_numbers_match_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(41, 6)) * [1, 10, 100, 0, 1, 1]
    X[rng.random(X.shape) < 0.2] = np.nan
    before = X.copy()
    reference = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    ours = TablePreparer()
    np.testing.assert_allclose(ours.fit_transform(X[:30]), reference.fit_transform(X[:30]))
    np.testing.assert_allclose(ours.transform(X[30:]), reference.transform(X[30:]))
    np.testing.assert_array_equal(X, before)


def test_text_nullable_and_empty_columns():
    train = pd.DataFrame(
        {
            "site": ["a", "b", "a", None, "b", "once"],
            "count": pd.array([1, None, 3, 5, 7, 9], dtype="Int64"),
            "sex": pd.Categorical(list("fmfmff")),
            "smokes": pd.array([True, None, False, True, True, False], dtype="boolean"),
            "empty": [None] * 6,
        }
    )
    preparer = TablePreparer(scale=False)
    fitted = preparer.fit_transform(train)
    names = ["count", "smokes", "empty", "site=a", "site=b", "sex=m"]
    assert preparer.get_feature_names_out().tolist() == names
    assert fitted[1].tolist() == [5, 1, 0, 0, 1, 1]
    np.testing.assert_array_equal(preparer.transform(train), fitted)
    new = pd.DataFrame([{"sex": "m", "site": "new", "count": None, "smokes": False, "empty": 2}])
    assert preparer.transform(new).tolist() == [[5, 0, 2, 0, 0, 1]]


def test_wide_table_keeps_and_requires_fifty_columns():
    rng = np.random.default_rng(1)
    y = np.arange(40) % 2
    X = pd.DataFrame(rng.normal(size=(40, 300))).add_prefix("g")
    X["g77"] += 6 * y
    preparer = TablePreparer()
    fitted = preparer.fit_transform(X, y)
    names = preparer.get_feature_names_out()
    assert len(names) == 50
    assert "g77" in names
    np.testing.assert_array_equal(preparer.transform(X[names[::-1]]), fitted)
    with pytest.raises(InputError, match="lacks the columns g77"):
        preparer.transform(X.drop(columns="g77"))


def test_invalid_cell_error_names_column():
    with pytest.raises(InputError, match="'b' holds an infinite"):
        TablePreparer().fit(pd.DataFrame({"a": [1, 2], "b": [1, np.inf]}))
    fitted = TablePreparer().fit(pd.DataFrame({"a": [1, 2]}))
    with pytest.raises(InputError, match="'a' held numbers in training, but holds 'high'"):
        fitted.transform(pd.DataFrame({"a": ["1", "high"]}))


def test_covariates_are_kept_and_not_counted():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(40, 20))).add_prefix("g"), np.arange(40) % 2
    X = X.assign(g5=X["g5"] + 6 * y, site=rng.choice(list("abc"), 40))
    preparer = TablePreparer(n_features=1, covariates=["g0", "site"]).fit(X, y)
    assert preparer.get_feature_names_out().tolist() == ["g0", "g5", "site=a", "site=b", "site=c"]
    assert preparer.required_columns_.tolist() == [0, 5, 20]
    with pytest.raises(InputError, match="covariates names 'age'"):
        TablePreparer(covariates=["age"]).fit(X, y)


def test_indicator_is_added_only_for_informative_missingness():
    y = np.arange(100) < 30
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["bmi", "age"])
    X.loc[:19, "bmi"] = X.loc[::5, "age"] = np.nan
    preparer = TablePreparer(informative_missing=True)
    prepared = preparer.fit_transform(X, y)
    assert preparer.get_feature_names_out().tolist() == ["bmi", "age", "bmi=missing"]
    np.testing.assert_array_equal(prepared[:, 2], np.arange(100) < 20)
    np.testing.assert_array_equal(preparer.transform(X), prepared)
    assert TablePreparer().fit_transform(X, y).shape == (100, 2)


@pytest.mark.parametrize("is_censored", [True, False])
def test_left_censored_values_are_imputed_by_the_minimum(is_censored):
    rng = np.random.default_rng(0)
    X = rng.normal(rng.normal(22, 1, 200), 1, (50, 200))
    X[X < 21 if is_censored else rng.random(X.shape) < 0.2] = np.nan
    prepared = TablePreparer(scale=False, n_features=None, informative_missing=True).fit_transform(
        X
    )
    fill_values = (np.nanmin if is_censored else np.nanmedian)(X, axis=0)
    np.testing.assert_allclose(prepared, np.where(np.isnan(X), fill_values, X))


def make_codes(codes):
    return pd.DataFrame({"code": np.char.add("c", codes.astype(str))})


def test_target_encoding_covers_every_level():
    rng = np.random.default_rng(0)
    codes = rng.integers(200, size=3000)
    y = rng.random(3000) < np.where(codes % 4 == 0, 0.6, 0.05)
    preparer = TablePreparer().fit(make_codes(codes), y)
    assert preparer.get_feature_names_out()[30:].tolist() == ["code:class1"]
    encoded = preparer.transform(make_codes(np.arange(200)))[:, -1]
    assert roc_auc_score(np.arange(200) % 4 == 0, encoded) > 0.99
    assert not preparer.transform(pd.DataFrame({"code": ["unseen", None]})).any()


def test_target_encoding_of_training_rows_excludes_their_own_group():
    groups = np.arange(100).repeat(6)
    X, y = make_codes(groups), groups % 3 == 0
    assert roc_auc_score(y, TablePreparer().fit_transform(X, y)[:, -1]) > 0.99
    assert not TablePreparer().fit_transform(X, y, groups)[:, -1].any()


def test_target_encoding_does_not_leak_labels_of_several_classes():
    rng = np.random.default_rng(0)
    X, y = make_codes(rng.integers(300, size=900)), rng.integers(3, size=900)
    encoded = TablePreparer().fit_transform(X, y)[:, 30:]
    scores = [roc_auc_score(y == label, encoded[:, label]) for label in range(3)]
    assert encoded.shape[1] == 3 and scores == pytest.approx([0.5] * 3, abs=0.07)


def test_selector_chooses_the_selection_algorithm():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 40)), np.arange(60) % 2
    expected = {"mrmr": select_mrmr(X, y, 5), "forward": select_forward(X, y, 5)}
    assert set(expected["mrmr"]) != set(expected["forward"])
    for selector, columns in expected.items():
        preparer = TablePreparer(n_features=5, selector=selector).fit(X, y)
        assert preparer.sources_.tolist() == sorted(columns)
    with pytest.raises(InputError, match="selector must be one of mrmr, forward; got 'lasso'"):
        TablePreparer(selector="lasso").fit(X, y)
