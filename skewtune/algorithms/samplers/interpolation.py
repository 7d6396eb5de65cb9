"""Synthetic rows between pairs of real ones, for arrays and for tables of mixed columns."""

from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd

from skewtune.algorithms.numerics.jit import compile_kernel
from skewtune.algorithms.validation import make_read_only


def interpolate_rows(table: Any, parents: np.ndarray, gaps: np.ndarray) -> Any:
    """Return the rows ``first + gap * (second - first)``.

    Numbers are interpolated in floating point. A cell with no meaningful value in between is
    copied from the nearer parent: one in a text, category or two-valued column, and one that
    either parent lacks.

    Parameters
    ----------
    table : array or DataFrame of shape (n_rows, n_features)
    parents : integer array of shape (n_new, 2)
        Row indices.
    gaps : array of shape (n_new,)
        How far each new row lies from its first parent towards its second, from 0 to 1.

    Returns
    -------
    array or DataFrame of shape (n_new, n_features)
        A DataFrame is indexed by ``make_synthetic_ids``.
    """
    if isinstance(table, pd.DataFrame):
        return _interpolate_frame(table, parents, gaps)
    return append_synthetic(table, parents, gaps)[len(table) :]


def append_synthetic(table: Any, parents: np.ndarray, gaps: np.ndarray) -> Any:
    """Return ``table`` followed by the rows that ``interpolate`` makes."""
    if not len(gaps):
        return table.copy()
    if isinstance(table, pd.DataFrame):
        return pd.concat([table, _interpolate_frame(table, parents, gaps)])
    matrix = make_read_only(table)
    copied = find_binary_columns(matrix)
    rows = append_synthetic_rows(matrix, parents, gaps, copied)
    return rows.astype(table.dtype, copy=False) if table.dtype.kind == "f" or copied.all() else rows


def append_synthetic_rows(
    matrix: np.ndarray, parents: np.ndarray, gaps: np.ndarray, copied: np.ndarray
) -> np.ndarray:
    """Append new rows to a matrix, taking the columns marked in ``copied`` from one parent."""
    rows = np.empty((len(matrix) + len(gaps), matrix.shape[1]))
    rows[: len(matrix)] = matrix
    inputs = make_read_only(parents, np.intp), make_read_only(gaps), make_read_only(copied, bool)
    _interpolate_rows(make_read_only(matrix), *inputs, rows[len(matrix) :])
    return rows


# Bounds are checked because ``parents`` may come from the user.
@compile_kernel(boundscheck=True)
def _interpolate_rows(
    matrix: np.ndarray, parents: np.ndarray, gaps: np.ndarray, copied: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(gaps)):
        first, second, gap = parents[row, 0], parents[row, 1], gaps[row]
        for column in range(matrix.shape[1]):
            start, end = matrix[first, column], matrix[second, column]
            between, nearer = start + gap * (end - start), start if gap < 0.5 else end
            out[row, column] = nearer if copied[column] | np.isnan(between) else between


def find_binary_columns(matrix: np.ndarray) -> np.ndarray:
    """Mark the columns that hold at most two distinct values, missing cells apart."""
    # The first 256 rows rule out most columns of a long table.
    marked = _has_no_interior_value(matrix[:256])
    marked[marked] = _has_no_interior_value(matrix[:, marked])
    return marked


def _has_no_interior_value(matrix: np.ndarray) -> np.ndarray:
    lowest, highest = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    return ~((matrix > lowest) & (matrix < highest)).any(axis=0)


def make_synthetic_ids(index: pd.Index, n_new: int) -> pd.Index:
    """Return ids for new rows that cannot collide with those of real rows.

    A range index from 0 continues; other integer ids get -1, -2, ..., since larger numbers may
    belong to held-out rows; any other ids get ``synthetic-1``, ``synthetic-2``, ...
    """
    if index.equals(pd.RangeIndex(len(index))):
        return pd.RangeIndex(len(index), len(index) + n_new, name=index.name)
    if index.dtype.kind == "i":
        return pd.Index(min(index.min(), 0) - 1 - np.arange(n_new), name=index.name)
    taken = set(index.get_level_values(0))
    candidates = (f"synthetic-{number}" for number in count(1))
    names = list(islice((name for name in candidates if name not in taken), n_new))
    if isinstance(index, pd.MultiIndex):
        return pd.MultiIndex.from_arrays([names] * index.nlevels, names=index.names)
    return pd.Index(names, name=index.name)


def _interpolate_frame(frame: pd.DataFrame, parents: np.ndarray, gaps: np.ndarray) -> pd.DataFrame:
    # Columns go by position, since names may repeat, and in blocks of one type, for wide tables.
    table = frame.set_axis(range(frame.shape[1]), axis=1).infer_objects()
    nearer = np.where(gaps < 0.5, parents[:, 0], parents[:, 1])
    positions: dict[Any, list[int]] = {}
    for position, dtype in enumerate(table.dtypes):
        positions.setdefault(dtype, []).append(position)
    blocks = []
    for dtype, columns in positions.items():
        block = table[columns]
        if dtype.kind in "iuf":
            matrix = block.to_numpy(dtype=np.float64, na_value=np.nan)
            varied = ~find_binary_columns(matrix)
            matrix = matrix if varied.all() else matrix[:, varied]
            rows = append_synthetic_rows(matrix, parents, gaps, ~varied[varied])[len(matrix) :]
            interpolated = pd.DataFrame(rows, columns=block.columns[varied], copy=False)
            blocks.append(interpolated.astype(dtype) if dtype.kind == "f" else interpolated)
            block = block.loc[:, ~varied]
        blocks.append(block.take(nearer).reset_index(drop=True))
    result = pd.concat(blocks, axis=1).sort_index(axis=1)
    result.index, result.columns = make_synthetic_ids(frame.index, len(gaps)), frame.columns
    return result
