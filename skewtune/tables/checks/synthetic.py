"""The synthetic rows that skewtune's oversamplers add, which must never be test rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skewtune.errors import InputError
from skewtune.messages import format_count, format_names
from skewtune.tables.checks.matrix import FeatureMatrix, compute_squared_distances, sample_rows
from skewtune.tables.table import NO_GROUPS, Finding, Table

#: The columns of ``resampled.csv`` that hold the ids of a synthetic row's parents.
PARENT_COLUMN = re.compile(r"parent_[12]_*")

_SYNTHETIC_ID = re.compile(r"synthetic-\d+")
_MAX_ID_CANDIDATES = 100
# Limits of the search for interpolated rows.
_MIN_COLUMNS, _MAX_COLUMNS = 4, 8
_TESTED_ROWS = 10
_MAX_CLASS_ROWS = 5000
_MAX_PARENT_CANDIDATES = 100
_TOLERANCE = 1e-3


def is_synthetic_id(cells: np.ndarray) -> np.ndarray:
    """Return a mask of the cells that read ``synthetic-1``, ``synthetic-2`` and so on."""
    return np.array(
        [isinstance(cell, str) and _SYNTHETIC_ID.fullmatch(cell) is not None for cell in cells],
        dtype=bool,
    )


def describe_synthetic_rows(row_count: int, parent_columns: Sequence[str]) -> Finding:
    """Return the finding that ``row_count`` synthetic rows were removed."""
    return Finding(
        check="synthetic rows",
        columns=list(parent_columns),
        message=f"Left out {format_count(row_count, 'synthetic row')} (ids 'synthetic-N'), which "
        "would leak their parents into test folds. Methods resample inside each training fold.",
        evidence={"row_count": row_count},
    )


def remove_synthetic_rows(table: Table) -> Table:
    """Remove the rows that the index or an id column marks as synthetic, and the parent columns."""
    parents = [name for name in table.column_order if PARENT_COLUMN.fullmatch(name)]
    columns = [table.features.index.get_level_values(0)]
    names = [*table.others, *table.text_columns[:_MAX_ID_CANDIDATES]]
    columns += [table.get_column(name) for name in names if name != table.labels.name]
    for column in columns:
        if column.dtype.kind in "biuf":
            continue
        # Synthetic rows are the last ones or, after shuffling, a sizeable share of all.
        cells = column.to_numpy(object)
        if not is_synthetic_id(cells[:: -max(1, len(cells) // 1000)]).any():
            continue
        if not (is_synthetic := is_synthetic_id(cells)).all():
            finding = describe_synthetic_rows(int(is_synthetic.sum()), parents)
            table = _select_rows(table, ~is_synthetic).add_finding(finding)
            return table.exclude_columns(dict.fromkeys(parents, "parent ids"))
    return table


def validate_no_interpolated_rows(table: Table, matrix: FeatureMatrix) -> None:
    """Raise `InputError` if rows lie between two others of their class, as SMOTE places them.

    Without their ids, synthetic rows cannot all be told from real ones, so none is removed.
    """
    columns = np.flatnonzero(~matrix.is_text & (matrix.tie_rates < 0.05))[:_MAX_COLUMNS]
    if len(columns) < _MIN_COLUMNS:
        return
    matrix, y = matrix.select_columns(columns), table.y
    # Oversamplers append their rows, and enlarge every class but the largest.
    for code in dict.fromkeys([y[-1], *np.argsort(np.bincount(y))[:2]]):
        rows = np.flatnonzero(y == code)[-_MAX_CLASS_ROWS:]
        values = matrix.get_values(rows)
        is_complete = ~np.isnan(values).any(axis=1)
        rows, values = rows[is_complete], values[is_complete]
        if len(rows) < _TESTED_ROWS:
            continue
        values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-300)
        # Columns that are all multiples of one measurement put every row on one line.
        if np.linalg.matrix_rank(values[:200], rtol=_TOLERANCE) < 3:
            continue
        tested = np.union1d(sample_rows(len(rows), _TESTED_ROWS), len(rows) - 1 - np.arange(4))
        distances = compute_squared_distances(values[tested], values)
        found = [
            rows[index]
            for index, row_distances in zip(tested, distances, strict=True)
            if _is_interpolated(values, index, row_distances)
        ]
        if len(found) >= 3:
            raise InputError(
                f"{table.name} has synthetic rows: samples such as "
                f"{format_names(table.features.index[found], 3)} lie exactly between two others. "
                "Give the table from before oversampling, since --method resamples inside each "
                f"training fold, or declare the samples independent with --groups {NO_GROUPS}."
            )


def _is_interpolated(values: np.ndarray, index: int, distances: np.ndarray) -> bool:
    count = min(_MAX_PARENT_CANDIDATES, len(values) - 1)
    offsets = values[np.argpartition(distances, count)[: count + 1]] - values[index]
    directions = offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-300)
    first, second = offsets[list(divmod(int(np.argmin(directions @ directions.T)), len(offsets)))]
    spans = first - second
    if np.count_nonzero(spans) < _MIN_COLUMNS:
        return False
    fraction = first @ spans / (spans @ spans)
    # Rounded measurements fall on halves and thirds of a segment by chance.
    is_lattice_point = abs(12 * fraction - round(12 * fraction)) < 1e-6
    is_on_segment = (np.abs(first - fraction * spans) <= _TOLERANCE * np.abs(spans) + 1e-12).all()
    return bool(0 < fraction < 1 and is_on_segment and not is_lattice_point)


def _select_rows(table: Table, mask: np.ndarray) -> Table:
    return replace(
        table,
        features=table.features[mask],
        labels=table.labels[mask],
        groups=None if table.groups is None else table.groups[mask],
        others=table.others[mask].reset_index(drop=True),
        sheet=table.sheet if table.sheet.empty else table.sheet[mask],
    )
