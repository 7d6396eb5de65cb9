import numpy as np
import pandas as pd
import pytest
from scipy.special import rel_entr
from scipy.stats.contingency import crosstab

from skewtune import InputError, MRMRSelector


def compute_information(a, b):
    joint = crosstab(a, b).count / len(a)
    return rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum()


def select_by_definition(X, y, count, threshold):
    z = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    levels = (np.sign(z) * (abs(z) > threshold)).T
    relevance = np.array([compute_information(column, y) for column in levels])
    redundancy, selected = np.zeros(len(levels)), []
    for step in range(count):
        scores = (relevance - redundancy / max(step, 1)).round(11)
        scores[selected] = -np.inf
        selected.append(scores.argmax())
        redundancy += [compute_information(column, levels[selected[-1]]) for column in levels]
    return selected


@pytest.mark.parametrize(
    ("rows", "classes", "threshold"), [(12, 2, 1.0), (64, 2, 1.0), (150, 4, 0.5)]
)
def test_selection_matches_definition(rows, classes, threshold):
    rng = np.random.default_rng(rows)
    y = np.arange(rows) % classes
    X = rng.normal(size=(rows, 60)) + y[:, None] * rng.random(60) + rng.normal(size=(rows, 1))
    selector = MRMRSelector(15, threshold=threshold).fit(X, y)
    assert selector.selected_.tolist() == select_by_definition(X, y, 15, threshold)


def test_selects_signal_and_skips_duplicate():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 3000))
    X[:, [5, 700, 2900]] += 3 * y[:, None]
    X[:, 701] = X[:, 700]
    assert MRMRSelector(3).fit(X, y).get_support(indices=True).tolist() == [5, 700, 2900]


def test_balanced_binary_feature_keeps_two_levels():
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(size=(40, 9))
    X[:, 6] = y
    assert MRMRSelector(1).fit(X, y).selected_.tolist() == [6]


def test_constant_columns_are_selected_last():
    y = np.arange(30) % 2
    signal = np.random.default_rng(0).normal(size=30) + y
    X = np.column_stack([np.full(30, 0.1), np.zeros(30), signal, signal, signal])
    assert MRMRSelector(4).fit(X, y).selected_.tolist() == [2, 3, 4, 0]
    assert MRMRSelector(50).fit_transform(X, y).shape == X.shape


def test_frame_keeps_index_names_and_values():
    y = np.arange(20) % 2
    frame = pd.DataFrame({"flat": 1.0, "gene": y * 7}, index=[f"s{i}" for i in range(20)])
    selector = MRMRSelector(1).fit(frame, y)
    pd.testing.assert_frame_equal(selector.transform(frame), frame[["gene"]])
    assert selector.get_feature_names_out().tolist() == ["gene"]


def test_invalid_count_is_rejected():
    with pytest.raises(InputError, match="n_features_to_select must be a whole number"):
        MRMRSelector(0.5).fit(np.eye(4), [0, 0, 1, 1])
