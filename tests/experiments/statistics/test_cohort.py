import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint

from skewtune.experiments.statistics import calibration, curves
from skewtune.experiments.statistics.cohort import (
    Cohort,
    compute_operating_points,
    compute_predictive_values,
)
from skewtune.experiments.statistics.scores import HeldOutFold, estimate_cohort_metrics


def make_cohort(y, risks, clusters=None, threshold=0.3):
    y, risks, rows = np.asarray(y), np.asarray(risks), np.arange(len(y))
    scores = np.column_stack([1 - risks, risks])
    predictions = HeldOutFold(y, (risks >= threshold).astype(int), scores)
    return Cohort(predictions, rows, rows if clusters is None else clusters)


def simulate_risks(seed=0, row_count=400):
    """Return outcomes, and risks with a true calibration slope of 0.5."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-1, 1.3, row_count)
    return (rng.random(row_count) < expit(log_odds)).astype(int), expit(2 * log_odds + 0.5)


def get_bounds(interval):
    return interval["low"], interval["high"]


def test_calibration_matches_statsmodels():
    y, risks = simulate_risks()
    scores = make_cohort(y, risks).compute_scores()
    slope = sm.Logit(y, sm.add_constant(logit(risks))).fit(disp=0)
    intercept = sm.GLM(y, np.ones(len(y)), sm.families.Binomial(), offset=logit(risks)).fit()
    assert scores["calibration_slope"]["value"] == pytest.approx(slope.params[1])
    assert scores["calibration_intercept"]["value"] == pytest.approx(intercept.params[0])
    assert get_bounds(scores["calibration_slope"]) == pytest.approx(slope.conf_int()[1], abs=0.01)


def test_slope_interval_matches_cluster_robust_errors():
    y, risks = (values.repeat(4) for values in simulate_risks(row_count=100))
    clusters = np.arange(400) // 4
    fit = sm.Logit(y, sm.add_constant(logit(risks))).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": clusters}
    )
    actual = make_cohort(y, risks, clusters).compute_scores()["calibration_slope"]
    assert get_bounds(actual) == pytest.approx(fit.conf_int()[1], abs=0.005)


def test_separated_classes_get_firth_slope():
    # With two distinct risks, Firth's estimate adds one half to each cell of the 2 x 2 table.
    is_positive, risks = np.repeat([False, True], [12, 5]), np.repeat(expit([-1, 2]), [12, 5])
    slope = calibration.fit_calibration_slope(is_positive, risks)
    assert slope.value == pytest.approx(np.log(12.5 * 5.5 / 0.25) / 3)
    assert np.isnan(calibration.fit_calibration_slope(is_positive, np.full(17, 0.3)).value)


def test_intercept_converges_on_extreme_risks():
    is_positive = np.arange(50) < 10
    intercept = calibration.fit_calibration_intercept(is_positive, np.full(50, 1 - 1e-9))
    assert intercept.value == pytest.approx(logit(0.2) - logit(1 - 1e-9))


def test_auc_variance_matches_delong():
    y, risks = simulate_risks()
    cohort = make_cohort(y, risks.round(2))
    wins = (np.sign(risks.round(2)[y == 1, None] - risks.round(2)[y == 0]) + 1) / 2
    delong = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    auc = estimate_cohort_metrics(cohort.predictions, cohort.clusters)["auc"]
    assert auc.value == pytest.approx(metrics.roc_auc_score(y, risks.round(2)))
    assert auc.by_fold.var(ddof=1) / len(y) == pytest.approx(delong, rel=0.02)


def test_rate_intervals_match_wilson():
    y, risks = simulate_risks()
    tn, fp, fn, tp = metrics.confusion_matrix(y, risks >= 0.3).ravel()
    counts = {"sensitivity": (tp, fn), "specificity": (tn, fp), "precision": (tp, fp)}
    scores = make_cohort(y, risks).compute_scores()
    for name, (hits, misses) in (counts | {"npv": (tn, fn)}).items():
        expected = proportion_confint(hits, hits + misses, method="wilson")
        assert get_bounds(scores[name]) == pytest.approx(expected, abs=0.002), name


def test_copies_within_groups_do_not_narrow_intervals():
    y, risks = simulate_risks(row_count=120)
    expected = make_cohort(y, risks).compute_scores()
    actual = make_cohort(y.repeat(5), risks.repeat(5), np.arange(600) // 5).compute_scores()
    for name in ("auc", "average_precision", "mcc", "sensitivity", "npv", "brier"):
        assert actual[name] == pytest.approx(expected[name]), name


def test_intervals_cover_true_values_with_correlated_rows():
    truth = {"auc": stats.norm.cdf(1 / np.sqrt(2)), "calibration_slope": 1.0}
    rng, clusters = np.random.default_rng(0), np.arange(180) // 3
    covered = []
    for _ in range(150):
        y = (rng.random(60) < 0.35).astype(int)[clusters]
        marker = y + 0.8 * rng.normal(size=60)[clusters] + 0.6 * rng.normal(size=180)
        scores = make_cohort(y, expit(marker - 0.5 + logit(0.35)), clusters).compute_scores(truth)
        covered.append([scores[m]["low"] <= truth[m] <= scores[m]["high"] for m in truth])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.045)


def test_stratified_auc_ignores_pairs_across_strata():
    # Stratum 0 has 1 concordant pair of 2, and stratum 1 has 0 of 1.
    cohort = make_cohort([0, 0, 1, 0, 1], [0.1, 0.3, 0.2, 0.9, 0.8])
    scores = cohort.compute_scores(["auc"], strata=np.array([0, 0, 0, 1, 1]))
    assert scores["auc"]["value"] == pytest.approx(1 / 3)


def test_single_class_subset_has_only_its_own_rate():
    scores = make_cohort([0, 0, 0, 0], [0.1, 0.2, 0.1, 0.6]).compute_scores()
    assert scores["specificity"]["value"] == 0.75
    assert np.isnan([scores[name]["value"] for name in ("auc", "sensitivity")]).all()


def test_net_benefit_matches_worked_example():
    is_positive = np.array([1, 1, 1, 0, 0, 0, 0, 0, 0, 0], dtype=bool)
    risks = np.array([0.9, 0.5, 0.1, 0.6, 0.3, 0.2, 0.1, 0.1, 0.1, 0.1])
    actual = curves.compute_net_benefit(is_positive, risks, np.array([0, 0.2, 0.5, 0.8]))
    assert actual == pytest.approx([0.3, 0.2 - 0.3 / 4, 0.2 - 0.1, 0.1])


def test_calibration_curve_matches_scikit_learn():
    y, risks = simulate_risks()
    observed, predicted = calibration_curve(y, risks, n_bins=10, strategy="quantile")
    actual = curves.compute_calibration_curve(y == 1, risks)
    assert (actual["x"], actual["y"]) == (pytest.approx(predicted), pytest.approx(observed))


def test_operating_points_reach_their_targets():
    y, risks = simulate_risks()
    points = {point["label"]: point for point in compute_operating_points(make_cohort(y, risks))}
    for name, code in {"sensitivity": 1, "specificity": 0}.items():
        point = points[f"{name.capitalize()} of 90%"]
        expected = metrics.recall_score(y, risks >= point["threshold"], pos_label=code)
        assert point["scores"][name]["value"] == pytest.approx(expected)
        assert 0.9 <= expected < 0.9 + 1 / np.sum(y == code)


def test_predictive_values_follow_bayes_rule():
    # Of 1,000 people at 1%: 9 true positives, 1 false negative, 198 false positives, 792 cleared.
    sensitivity = {"value": 0.9, "low": 0.8, "high": 1.0}
    values = compute_predictive_values(sensitivity, {"value": 0.8, "low": 0.7, "high": 0.9}, 0.01)
    assert values["precision"] == pytest.approx(
        {"value": 9 / 207, "low": 8 / 305, "high": 10 / 109}
    )
    assert values["npv"]["value"] == pytest.approx(792 / 793)
