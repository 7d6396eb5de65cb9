"""From a classifier's scores to probabilities that hold at the real class frequencies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from skewtune.stored_types import register_stored_type

# Added to probabilities before their logarithm is taken. A vote of 0 in 3 needs a large offset;
# a logistic model's 1e-5 means what it says. The calibration's likelihood picks one.
_OFFSETS = (1e-6, 1e-3, 0.03, 1.0)
# Held-out scores of pure noise tend to fall as risk rises; a calibration must not invert a model.
_MIN_SLOPE = 1e-3
_INTERCEPT_STEPS = 20
_MAX_NEWTON_STEPS = 50

#: Some rows' class scores, and their class codes.
type LabelledScores = tuple[np.ndarray, np.ndarray]


def predict_class_scores(model: Any, X: Any) -> np.ndarray:
    """Return a column per class: probabilities, or else margins, or else 1 for the prediction."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), dtype=np.float64)
    if hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X), dtype=np.float64)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    return np.eye(len(model.classes_))[model.predict(X)]


@register_stored_type("calibration", ["slope", "intercepts", "offset", "informative"])
@dataclass
class Calibration:
    """Platt's scaling for any number of classes: ``softmax(slope * z + intercepts)``.

    ``z`` is a margin or the logarithm of a probability. The intercepts undo the shift in class
    frequencies that resampling causes, and the slope undoes over- or under-confidence.
    """

    slope: float
    intercepts: np.ndarray
    #: Added to probabilities before their logarithm is taken; None for margins.
    offset: float | None
    #: False if the scores said nothing about the held-out rows' classes.
    informative: bool

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray, *, margins: bool = False) -> Self:
        """Fit to a column of scores per class, given to real rows by models that never saw them."""
        counts = np.bincount(y, minlength=scores.shape[1])
        # Platt's targets, (n + 1) / (n + 2), keep the slope finite when the classes separate.
        smoothing = 1 / (counts[y] + 2)
        targets = np.repeat(smoothing[:, None] / (len(counts) - 1), len(counts), axis=1)
        targets[np.arange(len(y)), y] = 1 - smoothing
        offsets = (None,) if margins else _OFFSETS
        fits = [_fit_softmax(_apply_link(scores, offset), targets) for offset in offsets]
        best = int(np.argmin([fit[0] for fit in fits]))
        _, slope, intercepts, informative = fits[best]
        return cls(slope, intercepts, offsets[best], informative)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return a calibrated probability for each row and class."""
        return softmax(self.slope * _apply_link(scores, self.offset) + self.intercepts, axis=1)

    def transfer_intercepts(self, folds: Sequence[LabelledScores], final: LabelledScores) -> Self:
        """Return this calibration of the folds' fits, shifted to suit the final fit.

        Each fit resamples, and perhaps tunes, in its own way, which shifts all of its scores. The
        shift shows in the scores that it gives to its own real training rows, which are passed
        here. Those are overconfident, but alike in every fit, so only their difference is used.
        """
        fold_shift = np.mean([self._fit_intercept_shift(*fold) for fold in folds], axis=0)
        return replace(
            self, intercepts=self.intercepts + self._fit_intercept_shift(*final) - fold_shift
        )

    def _fit_intercept_shift(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the shift of the intercepts that makes mean probabilities the class shares."""
        logs = self.slope * _apply_link(scores, self.offset) + self.intercepts
        shares, shift = np.bincount(y) / len(y), np.zeros(len(self.intercepts))
        for _ in range(_INTERCEPT_STEPS):
            shift += np.log(shares / softmax(logs + shift, axis=1).mean(axis=0))
        return shift


def _apply_link(scores: np.ndarray, offset: float | None) -> np.ndarray:
    return scores if offset is None else np.log(scores + offset)


def _fit_softmax(z: np.ndarray, targets: np.ndarray) -> tuple[float, float, np.ndarray, bool]:
    """Return the minimum cross-entropy, its slope and intercepts, and whether the slope is free."""
    z = z - z.mean(axis=1, keepdims=True)
    centres = z.mean(axis=0)
    spread = float((z - centres).std())
    if spread < 1e-12:
        z, spread = np.zeros_like(z), np.inf
    z = (z - centres) / spread

    # Classes in rows: sums over a short last axis are slow.
    z, targets = np.ascontiguousarray(z.T), np.ascontiguousarray(targets.T)
    class_count, row_count = z.shape

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = weights[0] * z + weights[1:, None]
        logits -= logits.max(axis=0)
        exponentials = np.exp(logits)
        totals = exponentials.sum(axis=0)
        return (np.log(totals).sum() - np.vdot(targets, logits)) / row_count, exponentials / totals

    weights = np.append(_MIN_SLOPE, np.log(targets.mean(axis=1)))
    loss, probabilities = compute_loss(weights)
    informative = bool(np.vdot(probabilities - targets, z) < -1e-12 * row_count)
    hessian = np.empty((class_count + 1, class_count + 1))
    for _ in range(_MAX_NEWTON_STEPS if informative else 0):
        errors = probabilities - targets
        gradient = np.append(np.vdot(errors, z), errors.sum(axis=1))
        deviations = probabilities * (z - (probabilities * z).sum(axis=0))
        hessian[0, 0] = np.vdot(deviations, z) + 1e-9
        hessian[0, 1:] = hessian[1:, 0] = deviations.sum(axis=1)
        # The added 1 fixes the intercepts' sum, on which the loss does not depend.
        hessian[1:, 1:] = np.diag(probabilities.sum(axis=1)) - probabilities @ probabilities.T + 1
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-12 * row_count:
            break
        while (trial := compute_loss(weights - step))[0] > loss + 1e-14:
            step /= 2
        weights, (loss, probabilities) = weights - step, trial
    slope = float(max(weights[0], _MIN_SLOPE) / spread)
    return loss, slope, weights[1:] - slope * centres, informative
