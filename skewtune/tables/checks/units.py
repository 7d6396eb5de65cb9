"""Telling a change of unit from the ordinary differences between cohorts, feature by feature."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from skewtune.tables.checks.profile import (
    MAX,
    MEDIAN,
    MIN,
    OUTLIER_EXCESS,
    P01,
    P99,
    Q1,
    Q3,
    FeatureProfile,
    compute_moments,
    compute_nonzero_quantiles,
    compute_quantiles,
)

#: A feature is reported as shifted from this many training standard deviations.
MIN_SHIFT = 0.5
#: The test statistic, in standard errors, from which a difference is not sampling error.
MIN_Z_SCORE = 4.0
#: Up to this many features, each is a measurement with a unit of its own.
MAX_PANEL_SIZE = 100

# Below kg to lb (2.2), the smallest common factor, and above the ratio of two cohorts' median ages.
_MIN_UNIT_RATIO = 1.8
# The factor required when the distributions overlap, as they do for skewed features.
_MIN_OVERLAPPING_RATIO = 4.0
_MIN_SPREAD_RATIO = 6.0
_SIGNIFICANCE = 1e-3
_IQR_PER_STANDARD_DEVIATION = 1.349
_MEDIAN_STANDARD_ERROR = 1.253


@dataclass(frozen=True, eq=False)
class NumericComparison:
    """New values against a `FeatureProfile`, with one entry per numeric feature."""

    quantiles: np.ndarray
    counts: np.ndarray
    #: The difference of the means, in training standard deviations.
    shift: np.ndarray
    is_shifted: np.ndarray
    #: The evidence points to another unit or normalisation.
    is_changed: np.ndarray


@np.errstate(invalid="ignore", divide="ignore")
def compare_numeric_features(
    profile: FeatureProfile, values: np.ndarray, excess: np.ndarray
) -> NumericComparison:
    """Compare ``values``, whose `compute_excess` is ``excess``, with the training distributions."""
    quantiles, counts = compute_quantiles(values)
    training, (means, deviations) = profile.quantiles, profile.moments
    shift = (compute_moments(values)[0] - means) / deviations
    shift[deviations == 0] = np.nan
    # Clipping keeps a few extreme samples from shifting the cohort.
    clipped = (compute_moments(values.clip(training[MIN], training[MAX]))[0] - means) / deviations
    standard_error = np.sqrt(1 / counts + 1 / profile.counts)
    is_shifted = np.abs(clipped) > np.maximum(MIN_SHIFT, MIN_Z_SCORE * standard_error)
    outside_chance = 2 / (profile.counts + 1)
    is_shifted |= _is_frequent((excess > OUTLIER_EXCESS).sum(axis=0), counts, 0.1, outside_chance)
    is_shifted &= (counts > 1) & (training[MIN] < training[MAX])

    nonzero = compute_nonzero_quantiles(values, quantiles, counts)
    is_nonnegative = training[MIN] >= 0
    is_displaced, is_rescaled = _compare_positive_values(profile, values, *nonzero)
    is_displaced = np.where(
        is_nonnegative, is_displaced, _compare_signed_values(profile, values, quantiles, counts)
    )
    # Part of the samples in another unit, as in a file merged from two laboratories.
    ratios = values / profile.nonzero_quantiles[MEDIAN]
    is_far = (excess > 1) & ~(is_nonnegative & _is_within(ratios, _MIN_UNIT_RATIO))
    is_far |= (excess > 2 * OUTLIER_EXCESS) & (ratios > 0) & (ratios < 1 / _MIN_OVERLAPPING_RATIO)
    far_counts = is_far.sum(axis=0)
    is_mixed = _is_frequent(far_counts, counts, 0.1, outside_chance / 2)
    is_mixed &= (far_counts >= 5) | (far_counts == counts)

    names = pd.Index(profile.columns)
    is_measured = (training[MIN] < training[MAX]) & ~names.isin(list(profile.levels))
    is_displaced = (is_displaced | is_mixed) & is_measured
    is_rescaled &= is_nonnegative & is_measured
    is_changed = _select_changed(profile, is_shifted, is_displaced, is_rescaled, is_measured)
    is_shifted |= is_displaced | is_rescaled
    return NumericComparison(quantiles, counts, shift, is_shifted, is_changed)


def _compare_positive_values(
    profile: FeatureProfile, values: np.ndarray, quantiles: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks of the features whose nonzero values are multiples of the training ones.

    In the first, most values also left the training range; in the second, the ranges may overlap.
    """
    training = profile.nonzero_quantiles
    ratios = quantiles[[Q1, MEDIAN, Q3]] / training[[Q1, MEDIAN, Q3]]
    above = (values > training[P99]).sum(axis=0)
    below = ((values < training[P01]) & (values != 0)).sum(axis=0)
    chance = 0.01 + 1 / (profile.nonzero_counts + 1)
    # A new unit multiplies every quartile alike; another population also changes the shape.
    is_proportional = _is_within(ratios[0] / ratios[2], 1.2) & (counts >= 20)
    min_share = np.where(is_proportional, 0.2, 0.5)
    is_outside = _is_frequent(np.maximum(above, below), counts, min_share, chance) & (counts >= 3)
    is_distant = _is_distant(quantiles[MEDIAN], training) & ~_is_within(ratios[1], 1.25)
    is_displaced = is_outside & (is_distant | ~_is_within(ratios[1], _MIN_UNIT_RATIO))

    log_ratios = np.log(ratios)
    log_deviation = np.log(training[Q3] / training[Q1]) / _IQR_PER_STANDARD_DEVIATION
    error = (
        log_deviation * _MEDIAN_STANDARD_ERROR * np.sqrt(1 / counts + 1 / profile.nonzero_counts)
    )
    smallest = np.maximum(log_ratios.min(axis=0), -log_ratios.max(axis=0))
    is_rescaled = smallest > np.log(_MIN_OVERLAPPING_RATIO)
    is_rescaled &= (np.abs(log_ratios[1]) > MIN_Z_SCORE * error) & (counts >= 5)
    has_reference = profile.nonzero_counts >= 8
    return is_displaced & has_reference, is_rescaled & has_reference


def _compare_signed_values(
    profile: FeatureProfile, values: np.ndarray, quantiles: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Return a mask of the features with a distant median, or a much larger or smaller spread."""
    training = profile.quantiles
    outside = ((values < training[P01]) | (values > training[P99])).sum(axis=0)
    is_outside = _is_frequent(outside, counts, 0.5, 0.02 + 2 / (profile.counts + 1))
    spread_ratio = (quantiles[Q3] - quantiles[Q1]) / (training[Q3] - training[Q1])
    range_ratio = (quantiles[P99] - quantiles[P01]) / (training[P99] - training[P01])
    is_wider = (spread_ratio > _MIN_SPREAD_RATIO) & np.isfinite(spread_ratio)
    is_narrower = (np.maximum(spread_ratio, range_ratio) < 1 / _MIN_SPREAD_RATIO) & (counts >= 20)
    is_narrower &= spread_ratio > 0
    return is_narrower | (is_outside & (is_wider | _is_distant(quantiles[MEDIAN], training)))


def _select_changed(
    profile: FeatureProfile,
    is_shifted: np.ndarray,
    is_displaced: np.ndarray,
    is_rescaled: np.ndarray,
    is_measured: np.ndarray,
) -> np.ndarray:
    """Return the features whose change is not explained by the rest of the table.

    The features of one assay share a unit, and some of them differ widely between any two cohorts.
    They count as changed only together, or when the other features are stable.
    """
    is_suspect = is_displaced | is_rescaled
    if is_suspect.sum() >= max(5, 0.4 * is_measured.sum()):
        return is_suspect
    is_separate = is_measured & ~pd.Index(profile.columns).isin(profile.assay_columns)
    is_other = is_separate & ~is_suspect
    other_shifts, is_panel = (is_shifted & is_other).sum(), is_separate.sum() <= MAX_PANEL_SIZE
    # Version 1 has no zero counts; there, a minimum of 0 in most features marks abundances.
    is_sparse = (profile.nonzero_counts < 0.7 * profile.counts) | (
        np.isnan(profile.moments[0]) & (profile.quantiles[MIN] == 0)
    )
    is_abundance = (is_sparse & is_separate).sum() > max(2, is_separate.sum() / 2)
    if is_abundance:
        return is_separate & is_displaced & ~is_sparse & is_panel & (other_shifts == 0)
    if is_panel:
        is_stable = other_shifts <= max(2, 0.25 * is_other.sum())
        return is_separate & (is_suspect if is_stable else is_displaced)
    return is_separate & is_displaced & (other_shifts <= 0.02 * is_other.sum())


def _is_frequent(
    event_counts: np.ndarray, counts: np.ndarray, min_share: float | np.ndarray, chance: np.ndarray
) -> np.ndarray:
    """Return where events are at least two, at least ``min_share``, and beyond ``chance``."""
    is_candidate = event_counts >= np.maximum(2, min_share * counts)
    p_values = bdtrc(event_counts - 1, np.maximum(counts, event_counts), np.minimum(chance, 1))
    return is_candidate & (p_values < _SIGNIFICANCE / max(1, len(counts) / 10))


def _is_within(ratios: np.ndarray, factor: float) -> np.ndarray:
    return (ratios > 1 / factor) & (ratios < factor)


def _is_distant(medians: np.ndarray, training: np.ndarray) -> np.ndarray:
    width = training[P99] - training[P01]
    return (medians > training[P99] + width) | (medians < training[P01] - width)
