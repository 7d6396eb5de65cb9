import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve

from skewtune.algorithms import decision

RISKS = np.array([0.9, 0.8, 0.6, 0.6, 0.4, 0.3, 0.2, 0.1])
LABELS = np.array([1, 0, 1, 0, 1, 0, 1, 0])
PROBABILITIES = np.column_stack([1 - RISKS, RISKS])


@pytest.mark.parametrize(("target", "call_count"), [(0.25, 1), (0.5, 4), (0.6, 5), (1, 7)])
def test_sensitivity_rule_takes_highest_sufficient_threshold(target, call_count):
    rule = decision.fit_sensitivity_rule(PROBABILITIES, LABELS, target)
    assert rule.predict(PROBABILITIES).tolist() == [1] * call_count + [0] * (8 - call_count)


@pytest.mark.parametrize(("target", "call_count"), [(0.25, 7), (0.5, 5), (0.75, 2), (1, 1)])
def test_specificity_rule_takes_lowest_sufficient_threshold(target, call_count):
    rule = decision.fit_specificity_rule(PROBABILITIES, LABELS, target)
    assert rule.predict(PROBABILITIES).tolist() == [1] * call_count + [0] * (8 - call_count)


@pytest.mark.parametrize("seed", range(5))
def test_f1_rule_matches_precision_recall_curve(seed):
    rng = np.random.default_rng(seed)
    risks = rng.random(60).round(1).clip(0.05, 0.95)
    y = (rng.random(60) < risks).astype(int)
    precision, recall, thresholds = precision_recall_curve(y, risks)
    f1 = (2 * precision * recall / (precision + recall + 1e-300))[:-1]
    probabilities = np.column_stack([1 - risks, risks])
    rule, score = decision.fit_f1_rule(probabilities, y)
    assert score == pytest.approx(f1.max())
    np.testing.assert_array_equal(rule.predict(probabilities), risks >= thresholds[f1.argmax()])


def test_balanced_rule_cuts_at_prevalence():
    assert decision.make_balanced_rule(np.array([0.8, 0.2])).threshold == pytest.approx(0.2)
    rule = decision.make_balanced_rule(np.array([0.7, 0.2, 0.1]))
    assert rule.predict(np.array([[0.6, 0.25, 0.15], [0.8, 0.15, 0.05]])).tolist() == [2, 0]


@pytest.mark.parametrize("prevalence", [0.1, 0.9])
def test_mcc_rule_calls_majority_on_constant_probabilities(prevalence):
    priors = np.array([1 - prevalence, prevalence])
    probabilities = np.tile(priors, (50, 1))
    assert set(decision.fit_mcc_rule(probabilities, priors).predict(probabilities)) == {
        priors.argmax()
    }
