import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from skewtune.experiments.statistics import inference
from skewtune.experiments.statistics.ranks import rank_methods
from skewtune.experiments.statistics.scores import Estimate, HeldOutFold, estimate_metrics


def make_random_folds(rng, n_classes):
    folds = []
    for _ in range(4):
        y = np.arange(18) % n_classes
        votes = rng.integers(1, 4, (18, n_classes)) + np.eye(n_classes)[y]
        scores = votes / votes.sum(axis=1, keepdims=True)
        folds.append(HeldOutFold(y, scores.argmax(axis=1), scores, True))
    return folds


@pytest.mark.parametrize("n_classes", [2, 3])
def test_values_match_scikit_learn(n_classes):
    folds = make_random_folds(np.random.default_rng(0), n_classes)
    y, predicted, scores = (
        np.concatenate([getattr(fold, part) for fold in folds])
        for part in ("y", "predicted", "scores")
    )
    kind = "binary" if n_classes == 2 else "macro"
    columns = 1 if n_classes == 2 else slice(None)
    truth = np.eye(n_classes)[y][:, columns]
    expected = {
        "f1": metrics.f1_score(y, predicted, average=kind),
        "precision": metrics.precision_score(y, predicted, average=kind),
        "sensitivity": metrics.recall_score(y, predicted, average=kind),
        "npv": np.mean(
            [
                metrics.precision_score(y != code, predicted != code)
                for code in np.atleast_1d(np.arange(n_classes)[columns])
            ]
        ),
        "mcc": metrics.matthews_corrcoef(y, predicted),
        "average_precision": metrics.average_precision_score(truth, scores[:, columns]),
        "brier": metrics.mean_squared_error(truth, scores[:, columns]),
        "auc": np.mean(
            [metrics.roc_auc_score(f.y, f.scores[:, columns], multi_class="ovr") for f in folds]
        ),
    }
    actual = estimate_metrics([folds])
    assert {name: actual[name].value for name in expected} == pytest.approx(expected)
    per_fold = [metrics.accuracy_score(fold.y, fold.predicted) for fold in folds]
    assert actual["accuracy"].by_fold == pytest.approx(per_fold)


def test_corrected_t_test_matches_formula():
    differences = np.array([0.1, 0.0, 0.2, 0.1, 0.15, 0.05, 0.1, 0.0, 0.2, 0.1])
    base = Estimate(0.6, np.full(10, 0.6), 2)
    actual = inference.compute_difference(
        "auc", Estimate(0.7, 0.6 + differences, 2), base, np.array([50, 50])
    )
    t = 0.1 / np.sqrt(0.005 * (1 / 10 + 1 / 4))
    assert actual.p == pytest.approx(2 * stats.t.sf(t, 9))
    assert actual.high - 0.1 == pytest.approx(stats.t.ppf(0.975, 9) * 0.1 / t)


def test_perfect_score_has_wilson_interval_of_group_count():
    y, patients = np.repeat([0, 1], [90, 21]), np.arange(111) // 3
    units = inference.count_independent_units(y, patients)
    assert units.tolist() == [30, 7]
    perfect = Estimate(1.0, np.ones(500), 100)
    wilson = stats.binomtest(7, 7).proportion_ci(method="wilson")
    assert inference.compute_confidence_interval("sensitivity", perfect, units) == pytest.approx(
        wilson, abs=0.002
    )


def test_holm_adjustment_matches_worked_example():
    adjusted = inference.adjust_holm([0.04, 0.01, np.nan, 0.03, 0.6])
    np.testing.assert_allclose(adjusted, [0.09, 0.04, np.nan, 0.09, 0.6])


def test_rank_p_values_match_qin_table(shared):
    published = pd.read_csv(shared("reference/published/qin_resampling.csv"))
    rows = published.query("classifier == 'KNN' and metric == 'f1'")
    ranking = rank_methods(rows.pivot(index="dataset", columns="sampler", values="value"))
    adjusted = ranking.compute_p_values_against("Proposed")
    assert adjusted["SMOTE-E"] == pytest.approx(0.0271, abs=0.0001)  # as printed
    # The last of the seven, 5.1 ranks behind. The paper prints this one before adjustment.
    assert adjusted["SMOTE-T"] / 7 == pytest.approx(0.0010, abs=0.0001)


def test_critical_difference_and_two_methods():
    scores = pd.DataFrame(np.random.default_rng(0).random((14, 4)))
    assert rank_methods(scores).critical_difference == pytest.approx(1.25, abs=0.005)  # Demšar
    assert rank_methods(pd.DataFrame({"a": [1] * 6, "b": [0] * 6})).p == pytest.approx(2 / 64)
    assert rank_methods(pd.DataFrame(np.ones((3, 3)))).p == 1
