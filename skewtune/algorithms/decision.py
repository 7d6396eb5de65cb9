"""From calibrated probabilities to classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, softmax

from skewtune.algorithms.metrics import compute_mcc
from skewtune.stored_types import register_stored_type

# In log odds: a row this near the threshold counts partly on each side of it.
_SMOOTHING_WIDTH = 0.25
_PRIOR_EXPONENTS = np.linspace(0, 1, 21)
_MAX_MCC_ROWS = 20_000
_EPSILON = 1e-15


@register_stored_type("decision-rule", ["weights"])
@dataclass
class DecisionRule:
    """Choose the class whose probability times its weight is largest; a tie gives the first."""

    weights: np.ndarray

    @classmethod
    def from_threshold(cls, threshold: float) -> Self:
        """Call the second of two classes where its probability exceeds ``threshold``."""
        return cls(np.array([threshold, 1 - threshold]))

    @property
    def threshold(self) -> float | None:
        """With two classes, the probability above which the second is called."""
        return float(self.weights[0] / self.weights.sum()) if len(self.weights) == 2 else None

    def predict(self, probabilities: np.ndarray) -> np.ndarray:
        """Return each row's class code."""
        return (probabilities * self.weights).argmax(axis=1)


def make_balanced_rule(priors: np.ndarray) -> DecisionRule:
    """Maximise the mean recall. With two classes, the threshold is the prevalence."""
    return DecisionRule(1 / priors)


def fit_mcc_rule(
    probabilities: np.ndarray, priors: np.ndarray, row_weights: np.ndarray | None = None
) -> DecisionRule:
    """Return the weights ``priors ** -t``, 0 <= t <= 1, with the highest expected MCC.

    With two classes, t moves the threshold from 0.5 to the prevalence. The expectation is over the
    calibrated held-out ``probabilities``, since a few positives' labels would give a noisy curve.
    ``row_weights`` undo a subsampling of the rows.
    """
    step = -(-len(probabilities) // _MAX_MCC_ROWS)
    rows = np.argsort(probabilities[:, -1], kind="stable")[step // 2 :: step]
    logs = np.log(probabilities[rows] + 1e-300)
    expected_labels = probabilities[rows].T * (1 if row_weights is None else row_weights[rows])
    tilted = logs - _PRIOR_EXPONENTS[:, None, None] * np.log(priors)
    scores = compute_mcc(expected_labels @ softmax(tilted / _SMOOTHING_WIDTH, axis=2))
    # Constant probabilities tie at 0 up to rounding, and then the likeliest class is called.
    return DecisionRule(priors ** -_PRIOR_EXPONENTS[np.round(scores, 6).argmax()])


def fit_f1_rule(probabilities: np.ndarray, y: np.ndarray) -> tuple[DecisionRule, float]:
    """Return the rule with each class's best F1 on held-out rows, and that (macro) F1."""
    thresholds, scores = [], []
    for code in [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1]):
        cuts, true_positives, false_positives = _count_calls(probabilities[:, code], y == code)
        f1 = 2 * true_positives / (true_positives + false_positives + true_positives[-1])
        thresholds.append(cuts[f1.argmax()])
        scores.append(f1.max())
    if len(thresholds) == 1:
        return DecisionRule.from_threshold(thresholds[0]), float(scores[0])
    return DecisionRule(1 / np.array(thresholds)), float(np.mean(scores))


def fit_sensitivity_rule(probabilities: np.ndarray, y: np.ndarray, target: float) -> DecisionRule:
    """Return the highest threshold whose sensitivity on held-out rows reaches ``target``."""
    cuts, true_positives, _ = _count_calls(probabilities[:, 1], y == 1)
    reaches_target = true_positives >= target * true_positives[-1] - 1e-9
    return DecisionRule.from_threshold(cuts[reaches_target][0])


def fit_specificity_rule(probabilities: np.ndarray, y: np.ndarray, target: float) -> DecisionRule:
    """Return the lowest threshold whose specificity on held-out rows reaches ``target``."""
    mirrored = fit_sensitivity_rule(probabilities[:, ::-1], 1 - y, target)
    return DecisionRule(mirrored.weights[::-1].copy())


def _count_calls(
    probabilities: np.ndarray, is_positive: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a threshold below each distinct probability, descending, and the calls above it.

    Thresholds lie midway in log odds, so that a small shift of the final model's probabilities
    does not move a block of tied rows across one.
    """
    log_odds = logit(np.clip(probabilities, _EPSILON, 1 - _EPSILON))
    negated_levels, codes = np.unique(-log_odds, return_inverse=True)
    cuts = expit(-(negated_levels + np.append(negated_levels[1:], negated_levels[-1] + 2)) / 2)
    return cuts, np.bincount(codes, is_positive).cumsum(), np.bincount(codes, ~is_positive).cumsum()
