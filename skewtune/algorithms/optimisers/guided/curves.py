"""Learning curves: the final value that a stopped or running evaluation would reach.

A curve has a row for each fidelity bin, with the first values reported in that bin, or NaN.
"""

import numpy as np

from skewtune.algorithms.optimisers.fidelity import BIN_COUNT, BINS_PER_OCTAVE, get_fidelity_bin

SLOPE_PRIOR_COUNT = 3.0
"""The weight, in curves, of the prior that a difference between curves persists (slope 1)."""
MIN_STOPPED_WORSE_SHARE = 0.7
"""A scheduler is assumed if this share of short curves is worse than the median longer curve."""


class LearningCurve:
    """The values that one evaluation has reported.

    Attributes
    ----------
    bins : ndarray of shape (BIN_COUNT, output_count)
    last_bin : int
    last_values : ndarray of shape (output_count,)
    """

    def __init__(self, output_count: int) -> None:
        self.bins = np.full((BIN_COUNT, output_count), np.nan)
        self.last_bin = -1

    def add_report(self, fidelity: float, values: np.ndarray) -> None:
        """Record finite ``values`` at ``fidelity``."""
        index = get_fidelity_bin(fidelity)
        if index != self.last_bin:
            self.bins[index] = values
        self.last_bin, self.last_values = index, values


def estimate_final_values(
    curves: list[LearningCurve | None],
    values: np.ndarray,
    finished_count: int,
    objective_count: int,
) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Return each row's values at the highest fidelity, their standard errors, and a cost ratio.

    The ratio is the highest fidelity over the median at which finished rows were stopped, or 1.

    From the highest fidelity down, the rows that end in a bin are predicted by a linear regression
    on the rows that continued past it. Rows from ``finished_count`` on are still running. A row
    without a curve is final.

    Return None if the last values are already final: all rows end in the same bin, or the rows that
    ended early were not worse than those that continued, so no scheduler stopped them.
    """
    rows = np.array([row for row, curve in enumerate(curves) if curve], int)
    known = [curve for curve in curves if curve]
    last_bins = np.array([curve.last_bin for curve in known], int)
    levels = np.unique(last_bins)
    if len(levels) < 2:
        return None
    observed = np.array([curve.bins for curve in known])
    finals, errors = values[rows], np.zeros(values.shape)
    best = finals[last_bins == levels[-1]].min(axis=0)
    stopped_count, worse_counts = 0, np.zeros(objective_count)
    for level in levels[-2::-1]:
        ended = np.flatnonzero(last_bins == level)
        continued = np.flatnonzero((last_bins > level) & ~np.isnan(observed[:, level, 0]))
        if not len(continued):
            continue
        x, y, queries = observed[continued, level], finals[continued], observed[ended, level]
        stopped = queries[rows[ended] < finished_count, :objective_count]
        stopped_count += len(stopped)
        worse_counts += (stopped >= np.sort(x, axis=0)[len(x) // 2, :objective_count]).sum(axis=0)
        predicted, errors[rows[ended]] = _regress_values(x, y, queries)
        # An estimate never replaces the best observed value.
        finals[ended] = np.maximum(predicted, np.nextafter(best, np.inf))
    if worse_counts.max() < MIN_STOPPED_WORSE_SHARE * stopped_count:
        return None
    estimates = values.copy()
    estimates[rows] = finals
    stopped_bins = last_bins[(rows < finished_count) & (last_bins < levels[-1])]
    gap = levels[-1] - np.sort(stopped_bins)[len(stopped_bins) // 2] if len(stopped_bins) else 0
    return estimates, errors, 2.0 ** (gap / BINS_PER_OCTAVE)


def _regress_values(x: np.ndarray, y: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the predictions at ``queries`` and the residual deviation, column by column."""
    count = len(x)
    x_mean, y_mean = x.sum(axis=0) / count, y.sum(axis=0) / count
    x, y = x - x_mean, y - y_mean
    slope = np.maximum((x * y).sum(axis=0) / ((x * x).sum(axis=0) + 1e-300), 0)
    slope = (count * slope + SLOPE_PRIOR_COUNT) / (count + SLOPE_PRIOR_COUNT)
    error = np.sqrt(((y - slope * x) ** 2).sum(axis=0) / count)
    return y_mean + slope * (queries - x_mean), error
