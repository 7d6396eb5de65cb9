"""Calibration slope and intercept of predicted probabilities (Cox, 1958)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

_MIN_PROBABILITY = 1e-12
_MAX_ITERATIONS = 100
_MAX_STEP = 2.0


@dataclass(frozen=True)
class Coefficient:
    """A logistic regression coefficient; all NaN if the data do not identify it."""

    value: float
    #: Each row's first-order effect on ``value``, for variances that respect clusters.
    influence: np.ndarray
    #: The inverse Fisher information: the variance if the rows were independent.
    model_variance: float


def compute_log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return the logit, kept finite at 0 and 1."""
    return logit(np.clip(probabilities, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY))


def fit_calibration_slope(is_positive: np.ndarray, risks: np.ndarray) -> Coefficient:
    """Regress the outcome on ``logit(risks)``. 1 is ideal; below 1 the risks are too extreme.

    If the risks separate the classes, the likelihood has no maximum, and Firth's penalty is used.
    """
    log_odds = compute_log_odds(risks)
    scale = log_odds.std()
    if not scale > 1e-9 or np.ptp(is_positive.astype(int)) == 0:
        return Coefficient(np.nan, np.full(len(risks), np.nan), np.nan)
    positives, negatives = log_odds[is_positive], log_odds[~is_positive]
    is_separated = positives.min() >= negatives.max() or positives.max() <= negatives.min()
    design = np.column_stack([np.ones(len(risks)), (log_odds - log_odds.mean()) / scale])
    slope = _fit_logistic(design, is_positive, 0.0, firth=is_separated)
    return Coefficient(
        slope.value / scale, slope.influence / scale, slope.model_variance / scale**2
    )


def fit_calibration_intercept(is_positive: np.ndarray, risks: np.ndarray) -> Coefficient:
    """Fit an intercept with the slope fixed at 1. 0 is ideal; below 0 the risks are too high."""
    if np.isnan(risks).any() or np.ptp(is_positive.astype(int)) == 0:
        return Coefficient(np.nan, np.full(len(risks), np.nan), np.nan)
    return _fit_logistic(np.ones((len(risks), 1)), is_positive, compute_log_odds(risks))


def _fit_logistic(
    design: np.ndarray, y: np.ndarray, offset: np.ndarray | float, firth: bool = False
) -> Coefficient:
    """Return the coefficient of the last column of ``design``, by damped Fisher scoring."""
    coefficients = np.zeros(design.shape[1])
    max_step, previous_step = _MAX_STEP, np.zeros_like(coefficients)
    for _ in range(_MAX_ITERATIONS):
        fitted = expit(design @ coefficients + offset)
        weights = fitted * (1 - fitted)
        covariance = np.linalg.pinv(design.T * weights @ design)
        residuals = y - fitted
        if firth:
            residuals += weights * (design @ covariance * design).sum(axis=1) * (0.5 - fitted)
        step = covariance @ (design.T @ residuals)
        length = np.abs(step).max()
        if length < 1e-9:
            break
        if step @ previous_step < 0:  # The last step overshot the maximum.
            max_step = np.abs(previous_step).max() / 2
        else:
            max_step *= 1.5
        previous_step = step * min(1.0, max_step / length)
        coefficients += previous_step
    influence = residuals * (design @ covariance[-1])
    return Coefficient(float(coefficients[-1]), influence, float(covariance[-1, -1]))
