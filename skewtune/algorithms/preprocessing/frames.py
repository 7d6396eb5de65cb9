"""Read the numeric and the text columns of a raw table. Imports only NumPy and pandas."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skewtune.errors import InputError

_NUMERIC_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
# A block of this many float64 values stays in the processor's cache over several passes.
_BLOCK_CELLS = 65_536
_MIN_BLOCK_WIDTH = 128


def find_text_columns(frame: pd.DataFrame) -> np.ndarray:
    """Return a mask of the columns that hold neither numbers nor booleans."""
    # select_dtypes works block by block, so 60,000 numeric columns cost nothing.
    numbered = frame.set_axis(range(frame.shape[1]), axis=1)
    is_text = np.zeros(frame.shape[1], dtype=bool)
    for index, column in numbered.select_dtypes(exclude=["number", "bool"]).items():
        is_text[index] = pd.api.types.infer_dtype(column) not in _NUMERIC_KINDS
    return is_text


def find_covariates(frame: pd.DataFrame, covariates: Sequence[Any]) -> np.ndarray:
    """Return a mask of the columns that ``covariates`` names. An array's labels are its indices."""
    names = [covariates] if isinstance(covariates, str) else list(covariates)
    if not names:
        return np.zeros(frame.shape[1], dtype=bool)
    unknown = [name for name in names if name not in frame.columns]
    if unknown:
        raise InputError(f"covariates names {unknown[0]!r}, which is not a column of the table.")
    return frame.columns.isin(names)


def read_numbers(frame: pd.DataFrame, indices: np.ndarray) -> np.ndarray:
    """Return the columns at ``indices`` as float64, NaN if missing. May share memory."""
    if not np.array_equal(indices, np.arange(frame.shape[1])):
        frame = frame.take(indices, axis=1)
    try:
        matrix = frame.to_numpy(dtype=np.float64)
    except TypeError, ValueError:
        matrix = np.column_stack([_parse_numbers(column) for _, column in frame.items()])
    if np.isinf(matrix).any():
        raise InputError(
            f"Column {frame.columns[np.isinf(matrix).any(axis=0).argmax()]!r} holds an infinite "
            "value. Replace it with a number, or leave the cell empty."
        )
    return matrix


def read_levels(frame: pd.DataFrame, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells' codes, -1 if missing, and the sorted strings that the codes index."""
    cells = frame.take(indices, axis=1).to_numpy(dtype=object)
    codes, values = pd.factorize(cells.ravel())
    recoded, levels = pd.factorize(np.array([*map(str, values)], dtype=object), sort=True)
    return np.append(recoded, -1)[codes].reshape(cells.shape), levels


def take_columns(matrix: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the columns at the sorted, distinct ``indices``, as a view if they are adjacent."""
    if len(indices) and indices[-1] - indices[0] == len(indices) - 1:
        return matrix[:, indices[0] : indices[-1] + 1]
    return matrix[:, indices]


def iterate_column_blocks(matrix: np.ndarray) -> Iterator[slice]:
    """Yield slices that cover the columns in blocks that fit in the cache."""
    width = max(_BLOCK_CELLS // max(len(matrix), 1), _MIN_BLOCK_WIDTH)
    for start in range(0, matrix.shape[1], width):
        yield slice(start, min(start + width, matrix.shape[1]))


def compute_medians(matrix: np.ndarray) -> np.ndarray:
    """Return each column's median over its known cells, or 0 if it has none."""
    # NumPy's vectorised sort is several times faster than the partition in np.median.
    ordered = np.array(matrix.T, order="C")
    ordered.sort(axis=1)
    known = np.full(len(ordered), len(matrix))
    incomplete = np.isnan(ordered[:, -1])
    known[incomplete] -= np.isnan(ordered[incomplete]).sum(axis=1)
    columns = np.arange(len(ordered))
    return np.nan_to_num((ordered[columns, (known - 1) // 2] + ordered[columns, known // 2]) / 2)


def _parse_numbers(column: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(column, errors="coerce")
    unparsed = column[numbers.isna() & column.notna()]
    if len(unparsed):
        raise InputError(
            f"Column {column.name!r} held numbers in training, but holds {unparsed.iloc[0]!r}. "
            "Replace that with a number, or leave the cell empty."
        )
    return numbers.to_numpy(dtype=np.float64, na_value=np.nan)
