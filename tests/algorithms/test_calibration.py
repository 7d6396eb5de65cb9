import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.svm import LinearSVC

from skewtune.algorithms.calibration import (
    Calibration,
)


def stack_classes(positive):
    return np.column_stack([1 - positive, positive])


def test_margins_match_scikit_learn_platt_scaling():
    rng = np.random.default_rng(0)
    y = (np.arange(200) % 8 == 0).astype(int)
    X = rng.normal(size=(200, 2)) + y[:, None]
    svm = LinearSVC().fit(X, y)
    expected = CalibratedClassifierCV(FrozenEstimator(svm)).fit(X, y).predict_proba(X)
    scores = np.outer(svm.decision_function(X), [-1, 1])
    actual = Calibration.fit(scores, y, margins=True).probabilities(scores)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_shifted_and_overconfident_probabilities_are_restored():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3)) + np.log([0.8, 0.15, 0.05])
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = softmax(2 * (logits - np.log([0.8, 0.15, 0.05])), axis=1)
    actual = Calibration.fit(scores, y).probabilities(scores)
    assert np.abs(actual - softmax(logits, axis=1)).mean() < 0.01


def test_votes_get_their_observed_rates():
    rates = expit(np.array([-4.0, -2.5, -1.0, 0.5]))
    votes = np.repeat(np.arange(4), 2000)
    y = (np.tile(np.arange(2000), 4) < 2000 * rates[votes]).astype(int)
    actual = Calibration.fit(stack_classes(votes / 3), y).probabilities(
        stack_classes(np.arange(4) / 3)
    )
    np.testing.assert_allclose(actual[:, 1], rates, atol=0.01)


@pytest.mark.parametrize("scores", [np.linspace(0.1, 0.9, 100), np.full(100, 0.3)])
def test_uninformative_scores_give_prevalence_without_inversion(scores):
    calibration = Calibration.fit(stack_classes(scores), (np.arange(100) < 10).astype(int))
    risks = calibration.probabilities(stack_classes(scores))[:, 1]
    assert not calibration.informative
    assert (np.diff(risks) >= 0).all()
    np.testing.assert_allclose(risks, 0.1, atol=0.005)


def test_transfer_intercepts_undoes_log_odds_shift():
    rng = np.random.default_rng(0)
    y = (np.arange(400) < 40).astype(int)
    margins = np.outer(y + rng.normal(size=400), [-0.5, 0.5])
    shifted = margins + np.array([0, 3])
    calibration = Calibration.fit(margins, y, margins=True)
    transferred = calibration.transfer_intercepts([(margins, y)] * 2, (shifted, y))
    np.testing.assert_allclose(
        transferred.probabilities(shifted), calibration.probabilities(margins), atol=1e-6
    )
