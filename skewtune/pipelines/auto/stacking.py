"""The ensemble's weights and calibration, from its members' out-of-fold margins."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr

from skewtune.algorithms.calibration import Calibration

# The weights pay this many nats for each nat of divergence from their prior, times the share of the
# log loss that remains: the stronger the signal, the less of a difference between members is luck.
_PRIOR_STRENGTH = 14.0
_MIN_PRIOR_STRENGTH = 2.0
# A gamma prior on the slope, whose density is slope ** shape * exp(-slope / scale). Without it,
# chance flattens a weak signal in some samples and overstates a nearly perfect one in others.
_SLOPE_SHAPE, _SLOPE_SCALE = 1.5, 5.0
# Platt's smoothing of the targets times this keeps a class that is never held out possible.
_TARGET_SMOOTHING = 0.3
# Margins that vary less are not scaled up to unit spread: a refit may vary much more.
_MIN_SPREAD = 0.25
_MIN_COEFFICIENT = 1e-6


class Stack(NamedTuple):
    """Probabilities are ``calibration.probabilities(sum(weights * scales * margins))``."""

    #: The members' shares, which sum to 1.
    weights: np.ndarray
    scales: np.ndarray
    calibration: Calibration
    #: The log loss, summed over the table's rows.
    loss: float


def fit_stack(margins: np.ndarray, y: np.ndarray, priors: np.ndarray, repeats: int) -> Stack:
    """Return the posterior mode, given margins of shape (members, rows, classes).

    Each of the table's rows occurs ``repeats`` times.
    """
    member_count, _, class_count = margins.shape
    spreads = np.sqrt(2 * margins.var(axis=1).sum(axis=1))
    scales = np.where(spreads > 0, 1 / np.maximum(spreads, _MIN_SPREAD), 0.0)
    # Classes come before rows, since NumPy reduces a short last axis slowly.
    features = (margins * scales[:, None, None]).transpose(0, 2, 1).reshape(member_count, -1)
    priors = priors / priors.sum()
    counts = np.bincount(y, minlength=class_count) / repeats
    smoothing = _TARGET_SMOOTHING / (counts[y] + 2)
    is_true = np.arange(class_count)[:, None] == y
    targets = np.where(is_true, 1 - smoothing, smoothing / (class_count - 1))
    slope_scale = _SLOPE_SCALE * np.clip(priors @ (spreads * scales), 0.05, 1)

    # The parameters are each member's slope * weight, then the intercepts, in which the log loss
    # is convex.
    def compute_log_probabilities(parameters: np.ndarray) -> np.ndarray:
        coefficients, intercepts = parameters[:member_count], parameters[member_count:]
        logits = (coefficients @ features).reshape(class_count, -1) + intercepts[:, None]
        logits -= logits.max(axis=0)
        return logits - np.log(np.exp(logits).sum(axis=0))

    def compute_objective(parameters: np.ndarray, strength: float) -> tuple[float, np.ndarray]:
        logs, slope = compute_log_probabilities(parameters), parameters[:member_count].sum()
        weights, errors = parameters[:member_count] / slope, (np.exp(logs) - targets) / repeats
        log_ratios = np.log(weights / priors)
        divergence = weights @ log_ratios
        value = -np.vdot(targets, logs) / repeats + strength * divergence
        value += slope / slope_scale - _SLOPE_SHAPE * np.log(slope)
        gradient = features @ errors.ravel() + 1 / slope_scale
        gradient += (strength * (log_ratios - divergence) - _SLOPE_SHAPE) / slope
        return value, np.concatenate([gradient, errors.sum(axis=1)])

    parameters = np.concatenate([priors, np.log(targets.mean(axis=1))])
    bounds = [(_MIN_COEFFICIENT, None)] * member_count + [(None, None)] * class_count
    loss = chance_loss = float(counts.sum() * entr(counts / counts.sum()).sum())
    for _ in range(2):
        strength = max(_PRIOR_STRENGTH * loss / chance_loss, _MIN_PRIOR_STRENGTH)
        parameters = minimize(
            compute_objective, parameters, (strength,), "L-BFGS-B", jac=True, bounds=bounds
        ).x
        loss = float(-compute_log_probabilities(parameters)[is_true].sum() / repeats)
    coefficients, intercepts = parameters[:member_count], parameters[member_count:]
    slope = coefficients.sum()
    calibration = Calibration(float(slope), intercepts, None, bool(loss < chance_loss - 1e-3))
    return Stack(coefficients / slope, scales, calibration, loss)
