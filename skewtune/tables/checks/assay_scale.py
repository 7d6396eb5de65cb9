"""A change of unit that affects a whole assay, which a few transformed features may not show."""

import numpy as np

_MIN_TOTAL_RATIO = 10
# Logged counts have an evenness of 0.4 to 0.9. Raw counts are dominated by a few features.
_MIN_LOGGED_EVENNESS, _MIN_EVENNESS_RATIO = 0.35, 3
_MIN_SAMPLE_COUNT, _MIN_COHORT_SIZE, _MIN_PANEL_SIZE = 3, 20, 5


def summarise_assay_scale(values: np.ndarray, normalises: bool) -> list[float]:
    """Return the minimum, median and maximum over the samples of their raw assay ``values``' scale.

    The scale is a sample's total. If the transform ``normalises`` by that total, it is Simpson's
    evenness instead, which no per-sample factor changes. Without assay columns the list is empty.
    """
    values = np.fmax(values, 0)
    scales = values.sum(axis=1)
    if normalises:
        values, totals = values[scales > 0], scales[scales > 0]
        squares = np.einsum("ij,ij->i", values, values)
        scales = totals**2 / squares / np.count_nonzero(values, axis=1)
    return np.quantile(scales, [0, 0.5, 1]).tolist() if values.size else []


def describe_assay_change(training: list[float], values: np.ndarray, normalises: bool) -> str:
    """Return how ``values`` contradict the ``training`` scale, or an empty string."""
    if not training or not (new := summarise_assay_scale(values, normalises)):
        return ""
    (low, median, high), scale = training, new[1]
    comparison = f"is {scale:.3g}, but was {median:.3g} ({low:.3g} to {high:.3g}) in training"
    if normalises:
        is_logged = scale > max(high, _MIN_LOGGED_EVENNESS, _MIN_EVENNESS_RATIO * median)
        return is_logged * f"the counts look logged, as their median evenness {comparison}"
    # Complete proportions have a constant total, so that one sample is evidence enough.
    has_evidence = len(values) >= _MIN_SAMPLE_COUNT or high < 2 * low
    is_larger = scale > max(high, _MIN_TOTAL_RATIO * median)
    # The total of a sparse panel reaches 0 in training, so there the maxima are compared too.
    is_compressed = values.shape[1] >= _MIN_PANEL_SIZE and len(values) >= _MIN_COHORT_SIZE
    is_compressed &= new[2] < high / _MIN_TOTAL_RATIO
    is_smaller = 0 < scale < median / _MIN_TOTAL_RATIO and (scale < low or is_compressed)
    is_changed = has_evidence and (is_larger or is_smaller)
    return is_changed * f"the median total of the model's assay features {comparison}"
