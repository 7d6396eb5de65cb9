"""A bounded part of a table's features, as numbers on which rows can be compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

#: Up to this many rows are compared with each other; a longer table is judged on a probe.
MAX_PROBE_ROWS = 2000

_MAX_COLUMNS = 300
_SCREENED_COLUMNS = 1500
_EDGE_COLUMNS = 20
_SCREENED_ROWS = 200
_CONSECUTIVE_PROBE_ROWS = 200
_CELL_PROBE_ROWS = 700
_LEVEL_DIMENSIONS = 4
# From this many features, a row's mean mostly reflects sequencing depth or sample loading.
_MIN_CENTRED_COLUMNS = 100


@dataclass(frozen=True)
class FeatureMatrix:
    """The most informative features of a table, those with the fewest ties first.

    Attributes
    ----------
    names : list of str
    columns : list of ndarray
        Float or object arrays.
    tie_rates : ndarray
        For each column, the estimated probability that two rows have the same value.
    row_count : int
    """

    names: list[str]
    columns: list[np.ndarray]
    tie_rates: np.ndarray
    row_count: int

    @classmethod
    def from_features(cls, features: pd.DataFrame) -> FeatureMatrix:
        """Select the columns from a sample of the rows, leaving out the constant ones."""
        row_count, column_count = features.shape
        if column_count > _SCREENED_COLUMNS:
            spaced = np.linspace(0, column_count - 1, _SCREENED_COLUMNS).astype(int)
            edges = np.arange(-_EDGE_COLUMNS, _EDGE_COLUMNS) % column_count
            features = features.iloc[:, np.union1d(spaced, edges)]
        sample_size = _SCREENED_ROWS if column_count > _MAX_COLUMNS else 2 * _SCREENED_ROWS
        sample = features.iloc[sample_rows(row_count, sample_size)]
        tie_rates = _estimate_tie_rates(_encode_frame(sample))
        is_constant = (tie_rates == 1) & (len(sample) == row_count or column_count > _MAX_COLUMNS)
        order = np.argsort(tie_rates, kind="stable")
        order = order[~is_constant[order]][:_MAX_COLUMNS]
        names = list(features.columns[order])
        return cls(
            names, [features[name].to_numpy() for name in names], tie_rates[order], row_count
        )

    @cached_property
    def is_text(self) -> np.ndarray:
        """A mask of the text columns."""
        return np.array([column.dtype.kind != "f" for column in self.columns], dtype=bool)

    def select_columns(self, indices: np.ndarray | list[int]) -> FeatureMatrix:
        """Return the matrix of the columns at ``indices``."""
        names = [self.names[index] for index in indices]
        columns = [self.columns[index] for index in indices]
        return FeatureMatrix(names, columns, self.tie_rates[indices], self.row_count)

    def get_values(self, rows: np.ndarray) -> np.ndarray:
        """Return ``rows`` as floats, with a code for each text level and NaN where missing."""
        return np.array([_encode_column(column[rows]) for column in self.columns]).T

    def embed_rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return Euclidean coordinates for ``rows``, and the column of each coordinate.

        Numbers become normal scores, so that units, skew and outliers have no effect. A text level
        becomes a random unit vector. A missing cell is at the origin.
        """
        values = self.get_values(rows)
        scores = _compute_normal_scores(values[:, ~self.is_text])
        if scores.shape[1] >= _MIN_CENTRED_COLUMNS:
            scores -= scores.mean(axis=1, keepdims=True)
        parts, rng = [scores], np.random.default_rng(0)
        for codes in np.nan_to_num(values[:, self.is_text], nan=-1).astype(int).T:
            vectors = rng.standard_normal((codes.max() + 2, _LEVEL_DIMENSIONS))
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            vectors[-1] = 0
            parts.append(vectors[codes])
        text_sources = np.repeat(np.flatnonzero(self.is_text), _LEVEL_DIMENSIONS)
        return np.hstack(parts), np.concatenate([np.flatnonzero(~self.is_text), text_sources])

    @cached_property
    def probe_rows(self) -> np.ndarray:
        """Every row or, of a long table, a subset that contains related rows together.

        A random subset would separate them. This one is a run of consecutive rows, for files
        sorted by subject, and a cell of the feature space.
        """
        rows = np.arange(self.row_count)
        if self.row_count <= MAX_PROBE_ROWS:
            return rows
        rng = np.random.default_rng(0)
        numeric = np.flatnonzero(~self.is_text & (self.tie_rates < 0.6))
        for index in np.tile(numeric, 8):
            if len(rows) <= _CELL_PROBE_ROWS:
                break
            # A cut in the tail separates fewer close pairs per halving than one at the median.
            values = self.columns[index][rows] * rng.choice([-1, 1])
            cell_size = max(len(rows) // 4, _CELL_PROBE_ROWS)
            rows = rows[np.argpartition(values, cell_size)[:cell_size]]
        start = (self.row_count - _CONSECUTIVE_PROBE_ROWS) // 2
        return np.union1d(rows[:_CELL_PROBE_ROWS], start + np.arange(_CONSECUTIVE_PROBE_ROWS))

    def find_equal_rows(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Return, for each of ``rows`` (by default all), the position of the first equal one."""
        rows = np.arange(self.row_count) if rows is None else rows
        first, tied = np.arange(len(rows)), np.arange(len(rows))
        codes = np.zeros(len(rows), dtype=np.int64)
        # Rows without a tie so far are dropped, so a few columns settle most tables.
        for column in self.columns:
            column_codes = pd.factorize(column[rows[tied]])[0] + 1
            codes = pd.factorize(codes * (len(tied) + 1) + column_codes)[0]
            is_tied = np.bincount(codes)[codes] > 1
            tied, codes = tied[is_tied], codes[is_tied]
            if not len(tied):
                return first
        _, starts, inverse = np.unique(codes, return_index=True, return_inverse=True)
        first[tied] = tied[starts][inverse]
        return first


def sample_rows(row_count: int, size: int) -> np.ndarray:
    """Return at most ``size`` row indices in increasing order, the same in every run."""
    if row_count <= size:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, size, replace=False))


def compute_squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean distance from each row of ``first`` to each of ``second``."""
    distances = (-2 * first) @ second.T
    distances += np.einsum("ij,ij->i", first, first)[:, None]
    distances += np.einsum("ij,ij->i", second, second)
    return distances


def _encode_column(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind == "f":
        return cells
    codes = pd.factorize(cells)[0]
    return np.where(codes < 0, np.nan, codes)


def _encode_frame(frame: pd.DataFrame) -> np.ndarray:
    is_numeric = np.array([dtype.kind == "f" for dtype in frame.dtypes], dtype=bool)
    values = np.empty(frame.shape, order="F")
    values[:, is_numeric] = frame.loc[:, is_numeric].to_numpy(float)
    text = frame.loc[:, ~is_numeric].to_numpy(object)
    for index, cells in zip(np.flatnonzero(~is_numeric), text.T, strict=True):
        values[:, index] = _encode_column(cells)
    return values


def _find_run_starts(ordered: np.ndarray) -> np.ndarray:
    """Return, for each entry of sorted rows, the index at which its run of equal values starts."""
    starts = np.zeros(ordered.shape, dtype=np.intp)
    starts[:, 1:] = np.where(ordered[:, 1:] != ordered[:, :-1], np.arange(1, ordered.shape[1]), 0)
    return np.maximum.accumulate(starts, axis=1)


def _estimate_tie_rates(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(np.where(np.isnan(values), np.inf, values).T, axis=1)
    pair_counts = (np.arange(len(values)) - _find_run_starts(ordered)).sum(axis=1)
    return pair_counts / max(1, len(values) * (len(values) - 1) // 2)


def _compute_normal_scores(values: np.ndarray) -> np.ndarray:
    columns = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values).T)
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    ends = len(values) - _find_run_starts(ordered[:, ::-1])[:, ::-1]
    present_counts = np.isfinite(ordered).sum(axis=1, keepdims=True)
    shares = (_find_run_starts(ordered) + ends) / np.maximum(2 * present_counts, 1)
    shares = np.where(np.isfinite(ordered), shares, 0.5).astype(np.float32)
    # Tukey's lambda approximation of the normal quantile, which spares importing SciPy.
    np.put_along_axis(columns, order, 4.91 * (shares**0.14 - (1 - shares) ** 0.14), axis=1)
    return columns.T
