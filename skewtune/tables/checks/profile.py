"""The distribution of each training feature, as a model stores it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skewtune.tables.cells import format_cell
from skewtune.tables.frames import get_text_columns

PROBABILITIES = np.array([0, 0.01, 0.25, 0.5, 0.75, 0.99, 1])
#: The indices of `PROBABILITIES`.
MIN, P01, Q1, MEDIAN, Q3, P99, MAX = range(len(PROBABILITIES))

#: A value is an outlier if it is beyond the training range by this multiple of the range's width.
OUTLIER_EXCESS = 0.25

# Integers of one digit that span at most this many values are also checked as codes.
_MAX_CODE_COUNT = 5
# The share of training samples that the limits of `FeatureProfile` would not flag.
_UNFLAGGED_SHARE = 0.975


@dataclass(frozen=True, eq=False)
class FeatureProfile:
    """Statistics of the numeric features, and level counts of the categorical ones.

    Attributes
    ----------
    columns : list of str
        The numeric features.
    quantiles : ndarray of shape (len(PROBABILITIES), len(columns))
    counts : ndarray
        The number of values that are not missing.
    nonzero_quantiles, nonzero_counts : ndarray
        The same for the values other than zero, the ones that a change of unit affects.
    moments : ndarray of shape (2, len(columns))
        Means and standard deviations.
    levels : dict
        For each text feature and each feature of integer codes, the count of each level.
    assay_columns : list of str
        The features that an assay transform produced.
    assay_scale : list of float
        The `summarise_assay_scale` of the assay's raw columns that the model reads.
    sample_count : int
    max_outlier_count, max_excess : float
        The number of outliers, and the largest `compute_excess`, that an ordinary sample can
        have. They grow with the number of features and the weight of their tails.
    """

    columns: list[str]
    quantiles: np.ndarray
    counts: np.ndarray
    nonzero_quantiles: np.ndarray
    nonzero_counts: np.ndarray
    moments: np.ndarray
    levels: dict[str, dict[str, int]]
    assay_columns: list[str]
    assay_scale: list[float]
    sample_count: int
    max_outlier_count: float
    max_excess: float

    @classmethod
    def from_features(
        cls,
        features: pd.DataFrame,
        assay_columns: Collection[str] = (),
        assay_scale: Sequence[float] = (),
    ) -> FeatureProfile:
        """Return the profile of ``features``, in which ``assay_columns`` are transformed."""
        text_columns = get_text_columns(features)
        numeric = features.drop(columns=text_columns)
        values = numeric.to_numpy(float)
        quantiles, counts = compute_quantiles(values)
        nonzero_quantiles, nonzero_counts = compute_nonzero_quantiles(values, quantiles, counts)
        is_assay = numeric.columns.isin(list(assay_columns))
        is_code = (quantiles[MAX] - quantiles[MIN] < _MAX_CODE_COUNT) & ~is_assay
        is_code &= np.abs(quantiles).max(axis=0) < 10
        is_code[is_code] = ~(values[:, is_code] % 1 > 0).any(axis=0)
        max_outlier_count, max_excess = _estimate_outlier_limits(values, counts)
        return cls(
            columns=list(numeric.columns),
            quantiles=quantiles,
            counts=counts,
            nonzero_quantiles=nonzero_quantiles,
            nonzero_counts=nonzero_counts,
            moments=compute_moments(values),
            levels=count_levels(features, [*text_columns, *numeric.columns[is_code]]),
            assay_columns=list(numeric.columns[is_assay]),
            assay_scale=list(assay_scale),
            sample_count=len(features),
            max_outlier_count=max_outlier_count,
            max_excess=max_excess,
        )

    @classmethod
    def from_ranges(
        cls,
        columns: Sequence[str],
        ranges: np.ndarray,
        levels: Mapping[str, Sequence[str]],
        sample_count: int,
    ) -> FeatureProfile:
        """Return the profile of a version 1 model: ``ranges`` holds the minima and the maxima.

        The midrange stands in for the median. Quartiles and moments are NaN, level counts are 0.
        """
        ranges = np.reshape(ranges, (2, len(columns)))
        quantiles = np.full((len(PROBABILITIES), len(columns)), np.nan)
        quantiles[[MIN, MAX]] = quantiles[[P01, P99]] = ranges
        quantiles[MEDIAN] = ranges.mean(axis=0)
        counts = np.full(len(columns), sample_count)
        # A new sample is outside the range of n training samples in 2 / (n + 1) of its features.
        max_outlier_count = 2 * len(columns) // (sample_count + 1)
        return cls(
            columns=list(columns),
            quantiles=quantiles,
            counts=counts,
            nonzero_quantiles=quantiles,
            nonzero_counts=counts,
            moments=np.full_like(ranges, np.nan, dtype=float),
            levels={name: dict.fromkeys(values, 0) for name, values in levels.items()},
            assay_columns=[],
            assay_scale=[],
            sample_count=sample_count,
            max_outlier_count=max_outlier_count,
            max_excess=OUTLIER_EXCESS + max_outlier_count,
        )


def compute_quantiles(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's quantiles at `PROBABILITIES`, and its count, without missing values."""
    # np.nanquantile loops over the columns in Python.
    ordered, counts = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    positions = PROBABILITIES[:, None] * np.maximum(counts - 1, 0)
    lower = np.take_along_axis(ordered, np.floor(positions).astype(int), axis=0)
    upper = np.take_along_axis(ordered, np.ceil(positions).astype(int), axis=0)
    return lower + (upper - lower) * (positions % 1), counts


def compute_nonzero_quantiles(
    values: np.ndarray, quantiles: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `compute_quantiles` without zeros, given its result with them."""
    quantiles, counts, has_zero = quantiles.copy(), counts.copy(), (values == 0).any(axis=0)
    nonzero = np.where(values[:, has_zero] == 0, np.nan, values[:, has_zero])
    quantiles[:, has_zero], counts[has_zero] = compute_quantiles(nonzero)
    return quantiles, counts


@np.errstate(invalid="ignore", divide="ignore")
def compute_moments(values: np.ndarray) -> np.ndarray:
    """Return each column's mean and standard deviation; NaN for an empty column."""
    counts = (~np.isnan(values)).sum(axis=0)
    means = np.nansum(values, axis=0) / counts
    return np.array([means, np.sqrt(np.nansum((values - means) ** 2, axis=0) / counts)])


@np.errstate(invalid="ignore", divide="ignore")
def compute_excess(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return how far each value is outside ``[low, high]``, in multiples of that range's width.

    Below a positive range it is measured on the log scale. It is 0 for a missing value and for a
    constant feature, which no model depends on.
    """
    linear = np.fmax(values - high, low - values) / (high - low)
    logarithmic = np.where((low > 0) & (values > 0), np.log(low / values) / np.log(high / low), 0)
    return np.where(high > low, np.fmax(np.fmax(linear, logarithmic), 0), 0)


def _estimate_outlier_limits(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """Return ``max_outlier_count`` and ``max_excess``, by leaving out each training sample.

    Only the sample with a feature's minimum or maximum can be outside the range of the others.
    """
    values, counts = values[:, counts > 2], counts[counts > 2]
    order, columns = np.argsort(values, axis=0), np.arange(len(counts))
    rows = order[np.array([0 * counts, 0 * counts + 1, counts - 2, counts - 1]), columns]
    lowest, second_lowest, second_highest, highest = values[rows, columns]
    excess = np.concatenate(
        [
            compute_excess(lowest, second_lowest, highest),
            compute_excess(highest, lowest, second_highest),
        ]
    )
    samples, largest = np.concatenate([rows[0], rows[3]]), np.zeros(len(values))
    np.maximum.at(largest, samples, excess)
    outlier_counts = np.bincount(samples, excess > OUTLIER_EXCESS, len(values))
    count_limit, excess_limit = np.quantile([outlier_counts, largest], _UNFLAGGED_SHARE, axis=1)
    return float(count_limit), max(float(excess_limit), OUTLIER_EXCESS)


def count_levels(features: pd.DataFrame, names: Sequence[str]) -> dict[str, dict[str, int]]:
    """Return the count of each level of the columns ``names``, with numbers as text."""
    levels = {}
    for name, cells in zip(names, features[list(names)].to_numpy().T, strict=True):
        codes, distinct = pd.factorize(cells)
        counts = np.bincount(codes[codes >= 0]).tolist()
        levels[name] = dict(zip(map(format_cell, distinct), counts, strict=True))
    return levels
