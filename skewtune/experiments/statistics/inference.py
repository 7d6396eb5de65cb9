"""Intervals and paired tests that allow for the overlap between cross-validation's folds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from skewtune.experiments.statistics.scores import (
    CALIBRATION_METRICS,
    DECIDING_METRICS,
    FROM_COUNTS,
    Estimate,
)
from skewtune.reports.text import ALPHA

#: ``value``, ``low`` and ``high``.
type Interval = dict[str, float]


@dataclass(frozen=True)
class Difference:
    """One estimate minus another, with a 95% interval and a two-sided p-value."""

    value: float
    low: float
    high: float
    p: float


def count_independent_units(
    y: np.ndarray, groups: np.ndarray | None, class_count: int = 0
) -> np.ndarray:
    """Count each class's rows, or the groups that its rows belong to."""
    if groups is not None:
        base = y.max(initial=0) + 1
        y = np.unique(groups * base + y) % base
    return np.bincount(y, minlength=class_count)


def compute_confidence_interval(
    metric: str, estimate: Estimate, units: np.ndarray
) -> tuple[float, float]:
    """Return a 95% interval that stays in the metric's range and is never a single point.

    It is Wilson's interval for a proportion, at the sample size that would give the corrected
    variance, but no larger than the number of independent units behind the metric. So 7 of 7
    patients found is not a sensitivity of exactly 1, however often the folds are redrawn. The
    calibration slope and intercept are unbounded, and get a t interval.
    """
    if np.isnan(estimate.value):
        return np.nan, np.nan
    variance, quantile = _compute_variance(estimate), _compute_t_quantile(estimate)
    if metric in CALIBRATION_METRICS:
        half_width = quantile * np.sqrt(variance)
        return float(estimate.value - half_width), float(estimate.value + half_width)
    width = _get_range_width(metric)
    proportion = min(max(1 + (estimate.value - 1) / width, 0.0), 1.0)
    size = _get_max_sample_size(metric, units)
    if estimate.denominator_share is not None:
        size = estimate.denominator_share * units.sum()
    if variance > 1e-12 and 0 < proportion < 1:
        effective_size = proportion * (1 - proportion) / variance * width**2
        # Squared errors vary far less than a proportion of the same mean does.
        size = effective_size if metric == "brier" else min(size, effective_size)
    shrinkage = quantile**2 / max(size, 1e-9)
    centre = (proportion + shrinkage / 2) / (1 + shrinkage)
    half_width = np.sqrt(shrinkage * proportion * (1 - proportion) + shrinkage**2 / 4)
    bounds = centre + np.array([-half_width, half_width]) / (1 + shrinkage)
    low, high = 1 + (np.clip(bounds, 0, 1) - 1) * width
    return float(min(low, estimate.value)), float(max(high, estimate.value))


def compute_intervals(estimates: Mapping[str, Estimate], units: np.ndarray) -> dict[str, Interval]:
    """Return each metric's value with its `compute_confidence_interval`."""
    intervals = {}
    for metric, estimate in estimates.items():
        low, high = compute_confidence_interval(metric, estimate, units)
        intervals[metric] = {"value": estimate.value, "low": low, "high": high}
    return intervals


def compute_difference(
    metric: str, estimate: Estimate, other: Estimate, units: np.ndarray
) -> Difference:
    """Test two estimates from the same folds with the corrected resampled t-test."""
    difference = estimate.value - other.value
    if np.isnan(difference):
        return Difference(np.nan, np.nan, np.nan, np.nan)
    variance = _compute_variance(replace(estimate, by_fold=estimate.by_fold - other.by_fold))
    if metric in FROM_COUNTS or variance < 1e-12:
        # A difference d of two proportions of n units has a variance of d (1 - d) / n or more.
        size, width = _get_max_sample_size(metric, units), _get_range_width(metric)
        proportion = (abs(difference) / width * size + 0.5) / (size + 1)
        variance = max(variance, proportion * (1 - proportion) / size * width**2)
    standard_error = np.sqrt(variance)
    half_width = float(_compute_t_quantile(estimate) * standard_error)
    p = 2 * special.stdtr(len(estimate.by_fold) - 1, -abs(difference) / standard_error)
    limit = _get_range_width(metric) if metric in DECIDING_METRICS else np.inf
    low, high = max(difference - half_width, -limit), min(difference + half_width, limit)
    return Difference(difference, low, high, float(p))


def compute_null_auc_variance(units: np.ndarray) -> float:
    """Return Mann and Whitney's variance of the AUC of scores that ignore the classes."""
    return 1 / (3 * _get_max_sample_size("auc", units))


def compute_chance_p_value(auc: Estimate, units: np.ndarray) -> float:
    """Return the one-sided p-value of an AUC against 0.5."""
    # Overlapping folds can only add to the variance under chance.
    standard_error = np.sqrt(np.fmax(_compute_variance(auc), compute_null_auc_variance(units)))
    return float(special.stdtr(len(auc.by_fold) - 1, (0.5 - auc.value) / standard_error))


def adjust_holm(p_values: ArrayLike) -> np.ndarray:
    """Adjust p-values so that the chance of any false claim among them is at most alpha."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    steps = np.count_nonzero(~np.isnan(p)) - np.arange(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * steps), 1)
    return adjusted


def _compute_variance(estimate: Estimate) -> float:
    """Return s^2 / folds, plus Nadeau and Bengio's s^2 test / train if the folds overlap."""
    fold_count = len(estimate.by_fold)
    if fold_count < 2:
        return np.nan
    factor = 1 / fold_count
    if estimate.has_overlapping_folds:
        factor += 1 / (fold_count / estimate.n_repeats - 1)
    return max(float(estimate.by_fold.var(ddof=1) * factor), estimate.min_variance)


def _compute_t_quantile(estimate: Estimate) -> float:
    return float(special.stdtrit(max(len(estimate.by_fold) - 1, 1), 1 - ALPHA / 2))


def _get_max_sample_size(metric: str, units: np.ndarray) -> float:
    if metric in ("accuracy", "brier"):
        return float(units.sum())
    if len(units) == 2 and metric in ("sensitivity", "specificity"):
        return float(units[int(metric == "sensitivity")])
    # A mean of one proportion per class is as precise as one proportion of this many units.
    present = units[units > 0]
    return float(len(present) ** 2 / (1 / present).sum())


def _get_range_width(metric: str) -> int:
    return 2 if metric == "mcc" else 1
