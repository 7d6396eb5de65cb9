"""Decide what missing values say: about the class, and about the value that is missing."""

import numpy as np
from scipy.special import chdtri, xlogy

_MIN_MISSING_ROWS = 5
_SIGNIFICANCE = 0.01
_MIN_CENSORED_COLUMNS = 50
_MAX_CENSORING_CORRELATION = -0.5
_MAX_SPORADIC_SHARE = 0.1


def find_informative_missingness(is_missing: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return a mask of the columns whose missingness depends on the class, by a G-test."""
    class_counts = np.bincount(y)
    missing = np.eye(len(class_counts))[y].T @ is_missing
    observed = np.stack([missing, class_counts[:, None] - missing])
    totals = observed.sum(axis=1, keepdims=True)
    expected = np.maximum(totals * class_counts[:, None] / len(y), 1e-12)
    statistic = 2 * xlogy(observed, observed / expected).sum(axis=(0, 1))
    is_frequent = totals.min(axis=(0, 1)) >= _MIN_MISSING_ROWS
    return is_frequent & (statistic > chdtri(len(class_counts) - 1, _SIGNIFICANCE))


def is_left_censored(is_missing: np.ndarray, medians: np.ndarray, *, are_intensities: bool) -> bool:
    """Return whether values are missing because they are low, given the incomplete columns.

    They are if columns with lower medians have more missing values, as in proteomics. Raw
    intensities are presumed so, unless many columns have sporadic gaps without that pattern.
    """
    rates = is_missing.mean(axis=0)
    rates, medians = rates[rates < 1], medians[rates < 1]
    if len(rates) < _MIN_CENSORED_COLUMNS or not (np.ptp(rates) and np.ptp(medians)):
        return are_intensities
    if are_intensities and rates.mean() > _MAX_SPORADIC_SHARE:
        return True
    return bool(np.corrcoef(rates, medians)[0, 1] < _MAX_CENSORING_CORRELATION)
