"""Recognise counts, proportions and raw intensities, and the clinical columns beside them."""

import warnings

import numpy as np
import pandas as pd

# Fewer columns than the first are never an assay; fewer than the second need stronger evidence.
_MIN_COLUMNS = 20
_MIN_WIDE_COLUMNS = 50
_MIN_MICROARRAY_COLUMNS = 200
_SAMPLED_ROWS = 200
# Of a wider table, this many columns are examined at each end, and twice as many in between.
_EDGE_COLUMNS = 200
_OUTER_COLUMNS = 10
_MAX_CLINICAL_VALUE = 300
_MAX_DOSAGE = 2
_MAX_ORDINAL_VALUE = 20
_MAX_EXTRA_COLUMNS = 40
_STANDARD_TOTALS = np.array([1, 100, 1e6])
# Whole names only, since gene symbols and taxa contain such words (BMI1, AGER).
_CLINICAL_NAME = (
    r"(?i)^(?:(?:patient|subject|host|donor|tumou?r|body)[ _.]?)?"
    r"(?:age|sex|gender|male|female|bmi|weight|height|stage|grade|smoker|smoking|batch|year)"
    r"(?:[ _.(\[].*)?$"
)


def sample_evenly(matrix: np.ndarray, count: int) -> np.ndarray:
    """Return a view of at most ``count`` evenly spaced rows."""
    return matrix[:: max(-(-len(matrix) // count), 1)]


def find_assay(
    matrix: np.ndarray, names: pd.Index, eligible: np.ndarray, assay: str
) -> tuple[str, np.ndarray]:
    """Return the kind of assay and the indices of its columns. ``assay`` may fix the kind."""
    columns = np.flatnonzero(eligible)
    no_assay = "none", columns[:0]
    if assay == "none" or len(columns) < (_MIN_COLUMNS if assay == "auto" else 1):
        return no_assay
    if names.inferred_type == "string":
        columns = columns[~np.asarray(names.str.contains(_CLINICAL_NAME), dtype=bool)[columns]]
    if not len(columns):
        return no_assay
    rows = sample_evenly(matrix, _SAMPLED_ROWS)
    # Columns without a known or a positive value give NaN statistics, which pass no test.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        examined = columns[_choose_examined(rows[:4, columns])]
        values = np.array(rows[:, examined], order="C")
        is_count = assay == "counts" or _has_whole_counts(values)
        if assay == "proportions" or (assay == "auto" and not is_count):
            composition = sample_evenly(rows, _SAMPLED_ROWS // 4)
            if (parts := _find_composition(composition[:, columns], values)) is not None:
                return "proportions", columns[parts]
            is_count = _has_scaled_counts(values)
        is_clinical = _find_clinical_columns(values, is_count)
        if is_clinical.mean() > 0.5:
            if assay == "auto":
                return no_assay
            is_clinical[:] = False
        columns = np.setdiff1d(columns, examined[is_clinical], assume_unique=True)
        if assay == "auto":
            assay = _classify_assay(values[:, ~is_clinical], is_count)
    return no_assay if assay == "none" else (assay, columns)


def _choose_examined(rows: np.ndarray) -> np.ndarray:
    """Return the indices of both ends, an even sample, and the few columns of an unusual type."""
    width = rows.shape[1]
    if width <= 4 * _EDGE_COLUMNS:
        return np.arange(width)
    chosen = np.zeros(width, dtype=bool)
    chosen[:_EDGE_COLUMNS] = chosen[-_EDGE_COLUMNS:] = True
    sample_evenly(chosen, 2 * _EDGE_COLUMNS)[:] = True
    for unusual in (rows < 0).any(axis=0), (np.abs(rows - np.rint(rows)) > 0).any(axis=0):
        if unusual.sum() <= _EDGE_COLUMNS:
            chosen |= unusual
    return np.flatnonzero(chosen)


def _has_whole_counts(values: np.ndarray) -> bool:
    """Return whether most values are whole numbers, as in read counts and their estimates."""
    positive = values > 0
    if not positive.any() or (values < 0).any(axis=0).mean() > 0.2:
        return False
    # Mass spectrometers also write whole numbers, but none near 0, and they leave cells empty.
    smallest = np.median(np.where(positive, values, np.inf).min(axis=1))
    is_censored = smallest > (5 if np.isnan(values).any() else 1000)
    return bool((values == np.rint(values))[positive].mean() > 0.5 and not is_censored)


def _has_scaled_counts(values: np.ndarray) -> bool:
    """Return whether each row is whole numbers times a factor of its own."""
    ordered = np.sort(np.nan_to_num(sample_evenly(values, _SAMPLED_ROWS // 8)), axis=1)
    gaps = np.diff(ordered, axis=1, prepend=0)
    units = np.where(gaps > 1e-6 * ordered, gaps, np.inf).min(axis=1)
    multiples = ordered / units[:, None]
    is_low = (multiples > 1.5) & (multiples < 1000)
    is_whole = is_low & (np.abs(multiples - np.rint(multiples)) < 1e-2)
    units = units[(is_whole.sum(axis=1) > 0.8 * is_low.sum(axis=1)) & (is_low.sum(axis=1) > 4)]
    # A unit that the rows share is only the precision of the file.
    factor_count = len(np.unique(np.log(units).round(3)))
    return bool(ordered.min() >= 0 and len(units) > len(ordered) / 2 and factor_count > 3)


def _has_long_tail(values: np.ndarray) -> bool:
    """Return whether the positive values have a longer upper tail than logged values have."""
    positive = values[values > 0]
    if not len(positive):
        return False
    median, high, top = np.quantile(positive, [0.5, 0.9, 0.999])
    return bool(top > 3 * high or (top > 50 and top > 5 * median))


def _find_composition(values: np.ndarray, examined: np.ndarray) -> np.ndarray | None:
    """Return a mask of the columns that have a constant row total, if few are left out."""
    parts = ~(values < 0).any(axis=0)
    if parts.mean() < 0.8:
        return None
    values = np.nan_to_num(values)
    totals, centred = values @ parts, values - values.mean(axis=0)
    squares = np.einsum("ij,ij->j", centred, centred)
    best, best_total = None, 0.0
    # Greedily remove the column that accounts for most of the variance of the totals.
    for removed_count in range(min(_MAX_EXTRA_COLUMNS, len(values) // 2) + 1):
        deviations = totals - totals.mean()
        # Independent columns give a ratio of 1. Chance lowers it a little with each removal.
        ratio = deviations @ deviations / (squares @ parts)
        if ratio < (2e-3 if removed_count else 0.05) and totals.std() < 0.05 * totals.mean():
            best, best_total = parts.copy(), totals.max()
        gains = np.where(parts, 2 * deviations @ centred - squares, 0) / (deviations @ deviations)
        column = gains.argmax()
        if not (ratio > 1e-5 and gains[column] > (0.03 if best is None else 0.5)):
            break
        parts[column] = False
        totals -= values[:, column]
    # Quantile normalisation also gives logged values a constant total.
    is_standard = np.isclose(best_total, _STANDARD_TOTALS, rtol=0.005).any()
    return best if best is not None and (is_standard or _has_long_tail(examined)) else None


def _find_clinical_columns(values: np.ndarray, is_count: bool) -> np.ndarray:
    """Return a mask of the columns whose values are unlike those of an assay's other columns."""
    is_whole = ~(np.abs(values - np.rint(values)) > 0).any(axis=0)
    is_negative = (values < 0).any(axis=0)
    is_clinical = is_negative & (is_negative.mean() < 0.05)
    high, known = np.nanmax(values, axis=0), (~np.isnan(values)).sum(axis=0)
    mean, variance = np.nanmean(values, axis=0), np.nanvar(values, axis=0)
    # Joined columns are usually first or last, so less evidence is enough there.
    is_outer = np.ones(len(mean), dtype=bool)
    is_outer[_OUTER_COLUMNS:-_OUTER_COLUMNS] = False
    if not is_count:
        variation = np.sqrt(variance) / np.abs(mean)
        is_steady = (variation > 0) & (variation < np.nanquantile(variation, 0.2) / 3)
        is_clinical |= is_outer & is_steady & (high <= _MAX_CLINICAL_VALUE)
        if (values == np.rint(values))[values > 0].mean() < 0.5:
            return is_clinical | (is_whole & (high > 0) & ((values > 0).sum(axis=0) > 4))
        return is_clinical | (~is_negative & (high > 0) & (high <= _MAX_ORDINAL_VALUE))
    if is_whole.mean() > 0.8:
        is_clinical |= ~is_whole & ((values != np.rint(values)).mean(axis=0) > 0.5)
    # Sampling gives counts at least Poisson variance; scores and 0/1 flags have less. The
    # statistic is Wilson and Hilferty's normal approximation of the chi-squared distribution.
    dispersion = (np.cbrt(variance / mean) - 1) / np.sqrt(2 / (9 * known))
    is_clinical |= (
        is_whole & (high <= _MAX_ORDINAL_VALUE) & (dispersion < np.where(is_outer, -2.7, -4.5))
    )
    # A count is proportional to the sequencing depth; an age varies less, and independently.
    depth = np.nanmean(np.log1p(values[:, ~is_clinical & (mean > 10)]), axis=1)
    depth = np.nan_to_num(depth - np.nanmean(depth))
    deviations = np.nan_to_num(values / mean - 1)
    spread = deviations.std(axis=0)
    slope = depth @ deviations / (depth @ depth)
    error = spread / np.sqrt(depth @ depth)
    ignores_depth = (np.abs(slope) < 3 * error) & (1 - slope > 6 * error)
    has_depth = depth.std() > 0.1 and np.nanmedian(slope[mean > 10]) > 0.5
    return is_clinical | (
        ignores_depth & has_depth & (spread < 0.4) & (high <= _MAX_CLINICAL_VALUE)
    )


def _classify_assay(values: np.ndarray, is_count: bool) -> str:
    """Return "counts", "intensities" or "none" for columns that hold no clinical variable."""
    values = values[:, np.nanmax(values, axis=0) > np.nanmin(values, axis=0)]
    if values.shape[1] < _MIN_COLUMNS:
        return "none"
    mean, deviation = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    standard = (values - mean) / deviation
    skewness = np.nanmean(standard * standard * standard, axis=0)
    is_wide = values.shape[1] >= _MIN_WIDE_COLUMNS
    is_skewed = ((skewness > 0) & (deviation > 0.4 * mean)).mean() > 0.9
    high = np.nanmax(values, axis=0)
    if is_count:
        # Dosages, scores and pixels are bounded, so many columns share the table's maximum.
        if high.max() <= _MAX_ORDINAL_VALUE or (high == high.max()).mean() > 0.1:
            return "none"
        is_overdispersed = (deviation**2 > 0.5 * mean).mean() > 0.9
        has_depth = np.nanmean(standard, axis=1).std() > 0.5
        has_evidence = has_depth or _has_long_tail(values)
        if is_wide:
            has_evidence = is_skewed or has_depth or (has_evidence and np.median(skewness) > 0.1)
        return "counts" if is_overdispersed and has_evidence and (is_wide or is_skewed) else "none"
    if not (_has_long_tail(values) and np.median(skewness) > 0.2 and (is_wide or is_skewed)):
        return "none"
    if high.max() <= _MAX_DOSAGE and (high > 0.9).mean() > 0.1:
        return "none"
    if (values < 0).any():
        # A microarray's negative intensities are background noise, far smaller than the signal.
        low, top = np.nanquantile(values, [0.001, 0.999])
        is_array = values.shape[1] >= _MIN_MICROARRAY_COLUMNS and (mean > 0).mean() > 0.5
        return "intensities" if is_array and top > max(100, -4 * low) else "none"
    return "intensities"
