"""Edge-case inputs, applied to every public estimator."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.utils import get_tags

from benchmarks.allocations import measure_peak_megabytes
from skewtune import InputError, MRMRSelector
from skewtune.algorithms.validation import align_by_index
from tests.estimators.cases import (
    BALANCING,
    CLASSIFIERS,
    ESTIMATORS,
    OVERSAMPLERS,
    SAMPLERS,
    SELF_TUNING,
    TAKE_RAW_TABLES,
    fit_and_apply,
    make_blobs,
    make_estimator,
)

pytestmark = pytest.mark.filterwarnings("error", "ignore:No cluster passed")
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)
#: Preparing a narrow table never looks at the labels.
supervised = pytest.mark.parametrize("name", [n for n in ESTIMATORS if n != "TablePreparer"])


def make_frame():
    X, y = make_blobs()
    ids = pd.Index([f"S{number:02}" for number in range(len(y))], name="sample")
    table = pd.DataFrame(X, index=ids, columns=["age", "dose", "TP53", "BRCA1"])
    return table, pd.Series(np.where(y, "case", "control"), index=ids, name="outcome")


@pytest.mark.parametrize("name", [*SAMPLERS, "C50Classifier"])
def test_pure_noise_scores_at_chance(name):
    tables, y = np.random.default_rng(0).normal(size=(4, 60, 2000)), np.arange(60) < 20
    steps = [MRMRSelector(), make_estimator(name)] + [LogisticRegression()] * (name in SAMPLERS)
    # One table's AUC has a deviation of about 0.11; with a leak it is above 0.95.
    scores = [cross_val_score(make_pipeline(*steps), X, y, scoring="roc_auc", cv=3) for X in tables]
    assert np.mean(scores) < 0.7


@every_estimator
@pytest.mark.parametrize("dtype", ["uint8", "int8", "Int64", "Float64", "float32", "object"])
def test_column_dtype_does_not_change_result(name, dtype):
    X, y = make_blobs()
    table = pd.DataFrame(np.clip(X * 15 + 45, 0, 127).round())
    table[4] = X[:, 0] > 1
    typed = table.astype(dict.fromkeys(range(4), dtype))
    expected = fit_and_apply(make_estimator(name), table.to_numpy(dtype=float), y)
    np.testing.assert_allclose(fit_and_apply(make_estimator(name), typed, y), expected, rtol=1e-6)


@pytest.mark.parametrize("name", OVERSAMPLERS)
def test_oversampler_interpolates_integers_and_copies_discrete_columns(name):
    X, y = make_blobs()
    table = pd.DataFrame(
        {
            "count": np.uint8(X[:, 0] * 25 + 100),
            "smoker": X[:, 1] > 3,
            "sex": 1 + (X[:, 2] > 3),
            "stage": pd.Categorical(np.digitize(X[:, 3], [2, 3, 4]) * 10),
        }
    )
    resampled, _ = make_estimator(name).fit_resample(table, y)
    assert (resampled["count"] % 1 > 0).sum() > 20
    for column in ["smoker", "sex", "stage"]:
        assert set(resampled[column]) == set(table[column])
        assert resampled[column].dtype == table[column].dtype


@pytest.mark.parametrize("name", SAMPLERS)
def test_sampler_preserves_names_ids_and_labels(name):
    table, labels = make_frame()
    resampled, new_labels = make_estimator(name).fit_resample(table, labels)
    real = resampled.index.intersection(table.index)
    assert resampled.index.is_unique
    assert resampled.index.equals(new_labels.index)
    assert len(real) == min(len(table), len(resampled))
    pd.testing.assert_frame_equal(resampled.loc[real], table.loc[real])
    pd.testing.assert_series_equal(new_labels.loc[real], labels.loc[real])


@every_estimator
def test_duplicate_column_names_remain_distinct(name):
    table, labels = make_frame()
    repeated = table.set_axis(["TP53", "TP53", "MYC", "TP53"], axis=1)
    np.testing.assert_array_equal(
        fit_and_apply(make_estimator(name), repeated, labels),
        fit_and_apply(make_estimator(name), table, labels),
    )


@supervised
def test_shuffled_labels_are_aligned_by_id(name):
    table, labels = make_frame()
    expected = fit_and_apply(make_estimator(name), table, labels)
    np.testing.assert_array_equal(
        fit_and_apply(make_estimator(name), table, labels[::-1]), expected
    )


@pytest.mark.parametrize(
    ("row_ids", "label_ids", "expected"),
    [([7, 5, 6], [5, 6, 7], "cab"), ([0, 1, 2], [2, 0, 1], "abc"), ([0, 2, 5], [9, 2, 0], "abc")],
)
def test_integer_ids_are_aligned_but_range_index_is_not(row_ids, label_ids, expected):
    labels = align_by_index(pd.DataFrame(index=row_ids), pd.Series(list("abc"), index=label_ids))
    assert "".join(labels) == expected


@supervised
def test_unmatched_label_ids_raise(name):
    table, labels = make_frame()
    with pytest.raises(InputError, match="S07"):
        fit_and_apply(make_estimator(name), table, labels.rename({"S07": "S99"}))


@pytest.mark.parametrize("name", [*CLASSIFIERS, "MRMRSelector"])
def test_reordered_columns_are_not_matched_by_position(name):
    table, labels = make_frame()
    model = make_estimator(name).fit(table, labels)
    apply = model.predict_proba if name in CLASSIFIERS else model.transform
    assert model.feature_names_in_.tolist() == table.columns.tolist()
    if name in TAKE_RAW_TABLES:
        np.testing.assert_array_equal(apply(table.iloc[:, ::-1]), apply(table))
    else:
        with pytest.raises(ValueError, match="same order"):
            apply(table.iloc[:, ::-1])


@pytest.mark.parametrize("name", [*SAMPLERS, *CLASSIFIERS])
@pytest.mark.parametrize(
    "names", [["well", "ill"], [True, False], [-1, 7], ["10", "9", "b"]], ids=str
)
def test_label_type_is_preserved(name, names):
    X, codes = make_blobs((45, 15, 21)[: len(names)])
    y = np.array(names)[codes]
    if name in SAMPLERS:
        X, returned = make_estimator(name).fit_resample(X, y)
    else:
        returned = make_estimator(name).fit(X, y).predict(X)
    assert returned.dtype == y.dtype
    assert set(returned) == set(y)
    truth = np.array(names)[np.clip(X.mean(axis=1) / 3, 0, len(names) - 1).round().astype(int)]
    assert (returned == truth).mean() > 0.8


@pytest.mark.parametrize("name", BALANCING)
@pytest.mark.parametrize(
    ("sizes", "over", "under"),
    [
        ((45, 15), 0.6, 0.6),
        ((20, 20), "auto", "auto"),
        ((30, 9, 18), "auto", "auto"),
        ((30, 9, 18), "minority", "majority"),
        ((30, 9, 18), "all", "not majority"),
        ((30, 9, 18), {"a": 40, "c": 19}, {"a": 12, "b": 5}),
        ((30, 9, 18), lambda y: {"b": len(y)}, lambda y: {"c": len(y) // 10}),
    ],
)
def test_sampling_strategy_matches_imbalanced_learn(name, sizes, over, under):
    X, codes = make_blobs(sizes)
    y = np.array(list("abc"))[codes]
    peer, strategy = (
        (RandomOverSampler, over) if name in OVERSAMPLERS else (RandomUnderSampler, under)
    )
    expected = peer(sampling_strategy=strategy).fit_resample(X, y)[1]
    assert Counter(
        make_estimator(name, sampling_strategy=strategy).fit_resample(X, y)[1]
    ) == Counter(expected)


@pytest.mark.parametrize("name", [n for n in ESTIMATORS if n != "BPSOUnderSampler"])
def test_class_with_two_rows(name):
    X, y = make_blobs((30, 2))
    estimator = make_estimator(name)
    result = fit_and_apply(estimator, X, y)
    assert np.isfinite(result).all()
    if name in BALANCING:
        assert len(result) == (60 if name in OVERSAMPLERS else 4)
    if name in SELF_TUNING:
        assert estimator.n_folds_ == 2


@pytest.mark.parametrize("name", SELF_TUNING)
def test_class_too_small_for_inner_folds_raises(name):
    X, y = make_blobs((30, 1))
    with pytest.raises(InputError, match="'ill' has 1 row"):
        make_estimator(name).fit_resample(X, np.where(y, "ill", "well"))
    X, y = make_blobs()
    groups = np.where(y, -1, np.arange(60))
    with pytest.raises(InputError, match="'ill' has 1 group"):
        make_estimator(name).fit_resample(X, np.where(y, "ill", "well"), groups=groups)
    with pytest.raises(InputError, match="groups has 59 entries"):
        make_estimator(name).fit_resample(X, y, groups=groups[1:])


@every_estimator
@pytest.mark.parametrize("case", ["duplicates", "constant columns", "all alike", "one column"])
def test_degenerate_tables_give_finite_numbers_and_exact_counts(name, case):
    X, y = make_blobs()
    X = {
        "duplicates": np.where(y[:, None], X[y == 1][0], X.round()),
        "constant columns": X * [0, 1, 0, 0] + 0.1,
        "all alike": np.ones_like(X),
        "one column": X[:, :1],
    }[case]
    result = fit_and_apply(make_estimator(name), X, y)
    assert np.isfinite(result).all()
    if name in BALANCING:
        assert len(result) == (90 if name in OVERSAMPLERS else 30)
    if name in CLASSIFIERS:
        np.testing.assert_allclose(result.sum(axis=1), 1)
    if name == "MRMRSelector":
        assert result.shape[1] == min(2, X.shape[1])


@every_estimator
@pytest.mark.parametrize("dtype", ["float64", "Float64"])
def test_missing_value_is_handled_or_raises(name, dtype):
    table, labels = make_frame()
    table = table.astype(dtype)
    table.loc["S03", "dose"] = None
    if get_tags(make_estimator(name)).input_tags.allow_nan:
        assert np.isfinite(fit_and_apply(make_estimator(name), table, labels)).all()
    else:
        with pytest.raises(InputError, match="'dose' has missing"):
            fit_and_apply(make_estimator(name), table, labels)


@every_estimator
def test_text_column_is_encoded_or_raises(name):
    table, labels = make_frame()
    table["site"] = ["Leeds", "Porto"] * 30
    if name in TAKE_RAW_TABLES:
        assert np.isfinite(fit_and_apply(make_estimator(name), table, labels)).all()
    else:
        with pytest.raises(InputError, match="'site' holds text"):
            fit_and_apply(make_estimator(name), table, labels)


@every_estimator
def test_infinite_or_sparse_input_raises(name):
    table, labels = make_frame()
    with pytest.raises(InputError, match="toarray"):
        fit_and_apply(make_estimator(name), sparse.csr_array(table.to_numpy()), labels)
    table.loc["S03", "TP53"] = -np.inf
    with pytest.raises(InputError, match="'TP53' holds an infinite"):
        fit_and_apply(make_estimator(name), table, labels)


@supervised
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["ill"] * 60, "one class"),
        (["ill", "well"] * 29, "58 labels"),
        (["ill", "well", None] * 20, "missing"),
        (["ill", "well", np.nan] * 20, "missing"),
        (np.linspace(0, 1, 60), "continuous"),
    ],
    ids=["one class", "too few", "None", "NaN", "measurements"],
)
def test_invalid_labels_raise(name, y, message):
    with pytest.raises(InputError, match=message):
        fit_and_apply(make_estimator(name), make_blobs()[0], y)


@every_estimator
@pytest.mark.parametrize(("sizes", "n_features"), [((18, 9), 20_000), ((19_800, 200), 3)])
def test_memory_is_subquadratic_on_wide_and_long_tables(name, sizes, n_features):
    fit_and_apply(make_estimator(name), *make_blobs())
    X, y = make_blobs(sizes, n_features)
    # Half a byte for each of 20,000 x 20,000 cells.
    assert measure_peak_megabytes(lambda: fit_and_apply(make_estimator(name), X, y)) < 200


@pytest.mark.parametrize("name", SAMPLERS)
def test_sampler_accepts_categorical_text_column(name):
    X, y = make_blobs()
    table = pd.DataFrame(X, columns=list("abcd"))
    table.insert(1, "site", pd.Categorical(np.resize(["lung", "liver", "skin"], len(y))))
    table["grade"] = pd.Categorical(np.resize(["I", "I", "II", "III"], len(y)), ordered=True)
    sampler = make_estimator(name)
    resampled, _ = sampler.fit_resample(table, y)
    assert resampled.dtypes.equals(table.dtypes)
    assert sampler.feature_names_in_.tolist() == table.columns.tolist()
    if name in OVERSAMPLERS:
        nearer = np.where(sampler.gaps_ < 0.5, *sampler.parents_.T)
        for column in ["site", "grade"]:
            assert resampled[column][len(y) :].tolist() == table[column].iloc[nearer].tolist()
    table.loc[3, "site"] = np.nan
    with pytest.raises(InputError, match="'site' has missing values"):
        sampler.fit_resample(table, y)
