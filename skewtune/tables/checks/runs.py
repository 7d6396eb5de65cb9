"""Runs of consecutive rows that are alike, as in a file sorted by a subject column that it lacks.

Comparing a row with the next one only separates noisier visits than a neighbour search can.
"""

import numpy as np

from skewtune.tables.checks.matrix import MAX_PROBE_ROWS, FeatureMatrix
from skewtune.tables.checks.partitions import (
    Relation,
    contains_whole_classes,
    count_groups,
    get_group_sizes,
    has_shared_labels,
)

_MIN_ROWS = 40
_SCREENED_ROWS = 400
# With more features, the neighbour search separates visits, and runs are experimental series.
_MIN_COLUMNS, _MAX_COLUMNS = 3, 100
# Rows this far apart belong to different subjects, but mostly to one batch or site.
_CONTROL_LAG = 16
_MIN_CONTROLS = 8
_MAX_SQUARED_DISTANCE_RATIO = 0.75
_MAX_MEAN_RUN_LENGTH = 16


def find_similar_runs(matrix: FeatureMatrix, y: np.ndarray) -> Relation | None:
    """Return the runs of close consecutive rows, if these share labels beyond any smooth signal."""
    if len(y) < _MIN_ROWS or not _MIN_COLUMNS <= len(matrix.names) <= _MAX_COLUMNS:
        return None
    for row_count in sorted({min(len(y), _SCREENED_ROWS), len(y)}):
        points = matrix.embed_rows(np.arange(row_count))[0]
        steps, controls = (
            np.sum((points[lag:] - points[:-lag]) ** 2, axis=1) for lag in (1, _CONTROL_LAG)
        )
        # In a file sorted by class, only distant rows would span the gap between the classes.
        controls = controls[y[_CONTROL_LAG:row_count] == y[: row_count - _CONTROL_LAG]]
        if len(controls) < _MIN_CONTROLS:
            return None
        if not 0 < steps.mean() < _MAX_SQUARED_DISTANCE_RATIO * controls.mean():
            return None
    # Cut where the steps are most in excess of the controls, which minimises the wrong cuts.
    thresholds = np.quantile(steps, np.linspace(0.05, 0.99, 48))
    false_shares = np.searchsorted(np.sort(controls), thresholds, "right") / len(controls)
    threshold = thresholds[np.argmax(np.linspace(0.05, 0.99, 48) - 0.6 * false_shares)]
    is_cut = steps > threshold
    codes, tested = np.cumsum(np.append(False, is_cut)), slice(MAX_PROBE_ROWS)
    if get_group_sizes(codes).mean() > _MAX_MEAN_RUN_LENGTH or count_groups(codes) < 12:
        return None
    if not has_shared_labels(y[tested], codes[tested], points[tested]):
        return None
    codes = np.cumsum(np.append(False, is_cut | (y[1:] != y[:-1])))
    if contains_whole_classes(codes, y).any():
        return None
    ratio = float(np.sqrt(steps[~is_cut].mean() / controls.mean()))
    return Relation(
        codes,
        "similar consecutive rows",
        [],
        f"The samples form {count_groups(codes):,} runs of consecutive rows that share a label, "
        f"at {ratio:.0%} of the usual distance, as visits do. Each run stays in one fold.",
        {"group_count": count_groups(codes), "distance_ratio": ratio},
    )
