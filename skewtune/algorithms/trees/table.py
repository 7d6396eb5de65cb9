"""A training table, sorted once so that no tree has to sort."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from skewtune.algorithms.numerics.jit import compile_kernel
from skewtune.algorithms.validation import make_read_only
from skewtune.errors import InputError

_MAX_VALUE = float(np.finfo(np.float32).max)
_ROWS_PER_COPY = 512
_CELLS_PER_SORT = 2**20


class Columns(NamedTuple):
    """The arrays that the kernels read. The matrices have a row for each feature."""

    values: np.ndarray
    #: The rank of each value among the feature's distinct ones, from 1; 0 marks a missing value.
    ranks: np.ndarray
    #: The value that has each rank.
    levels: np.ndarray
    highest_ranks: np.ndarray
    y: np.ndarray


class RankedTable:
    """Features in single precision with their ranks, and the class codes ``0 .. n_classes - 1``."""

    def __init__(
        self, X: np.ndarray, y: np.ndarray, n_classes: int | None = None, *, n_threads: int = 1
    ) -> None:
        values = transpose_features(X)
        self.n_features, self.n_rows = values.shape
        self.n_classes = max(int(np.max(y)) + 1, n_classes or 2)
        ranks = np.empty(values.shape, np.uint32)
        levels = np.zeros((self.n_features, self.n_rows + 1), np.float32)
        highest = np.empty(self.n_features, np.uint32)

        def rank_features(part: slice) -> None:
            _assign_ranks(
                values[part], np.argsort(values[part]), ranks[part], levels[part], highest[part]
            )

        parts = split_range(self.n_features, values.size // _CELLS_PER_SORT + 1)
        with ThreadPool(n_threads) as threads:
            threads.map_slices(rank_features, parts)
        self.is_complete = bool(ranks.all())
        columns = Columns(
            values, ranks, levels[:, : highest.max() + 1], highest, np.array(y, np.uint32)
        )
        self.__setstate__({"columns": columns})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__dict__.pop("merged_columns", None)
        self.columns = _make_read_only_columns(state["columns"])

    @cached_property
    def merged_columns(self) -> Columns:
        """The columns with one rank for each run of values that occur in a single class.

        No cut inside such a run minimises entropy or Gini's impurity (Fayyad and Irani, 1992), in
        any subset of the rows. A rank's level is the highest original rank in its run. For two
        classes and no missing values.
        """
        values, ranks, levels, highest_ranks, y = self.columns
        features = np.arange(self.n_features)[:, None]
        classes = np.zeros(levels.shape, np.uint8)
        classes[features, ranks[:, y == 0]] = 1
        classes[features, ranks[:, y == 1]] += 2
        is_last = classes == 3
        is_last[:, :-1] |= classes[:, :-1] != classes[:, 1:]
        is_last[:, -1] = classes[:, -1] > 0
        merged = is_last.cumsum(axis=1, dtype=np.uint32) - is_last
        highest_ranks = merged[features[:, 0], highest_ranks]
        merged_levels = np.zeros((self.n_features, highest_ranks.max() + 1), np.float32)
        run_features, run_ends = is_last.nonzero()
        merged_levels[run_features, merged[is_last]] = run_ends
        return _make_read_only_columns(
            Columns(values, merged[features, ranks], merged_levels, highest_ranks, y)
        )

    def make_mask(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the masks, of shape (1, n_rows), of one subset: ``rows``, or by default all."""
        masks = np.zeros((1, self.n_rows), bool)
        masks[0, slice(None) if rows is None else rows] = True
        return masks


def _make_read_only_columns(columns: Columns) -> Columns:
    return Columns(*(make_read_only(array, array.dtype) for array in columns))


def transpose_features(X: np.ndarray) -> np.ndarray:
    """Return ``X`` transposed, in single precision and read-only."""
    values = np.empty(X.shape[::-1], np.float32)
    try:
        with np.errstate(over="raise"):
            for start in range(0, len(X), _ROWS_PER_COPY):  # a block stays in the cache
                values[:, start : start + _ROWS_PER_COPY] = X[start : start + _ROWS_PER_COPY].T
    except FloatingPointError:
        raise InputError(
            f"The column at position {(np.abs(X) > _MAX_VALUE).any(axis=0).argmax()} holds a value "
            f"beyond {_MAX_VALUE:.1e}, the most that a tree takes. Rescale it."
        ) from None
    values.flags.writeable = False
    return values


def split_range(length: int, count: int) -> list[slice]:
    """Cut ``range(length)`` into at most ``count`` slices of about one size."""
    count = min(count, length)
    return [slice(*ends) for ends in pairwise(length * i // count for i in range(count + 1))]


class ThreadPool(ThreadPoolExecutor):
    """A pool whose threads include the caller's, so that a pool of one starts none."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.count = count

    def map_slices(self, function: Callable[[slice], None], parts: list[slice]) -> None:
        """Call ``function`` on each part, and wait for all."""

        def run_thread(thread: int) -> None:
            for part in parts[thread :: self.count]:
                function(part)

        results = self.map(run_thread, range(1, min(self.count, len(parts))))
        run_thread(0)
        list(results)


@compile_kernel()
def _assign_ranks(
    values: np.ndarray,
    orders: np.ndarray,
    ranks: np.ndarray,
    levels: np.ndarray,
    highest_ranks: np.ndarray,
) -> None:
    for feature in range(len(values)):
        rank, previous = 0, np.float32(np.nan)
        for position in range(values.shape[1]):
            row = orders[feature, position]
            value = values[feature, row]
            if value == value:
                rank += value != previous
                previous = levels[feature, rank] = value
                ranks[feature, row] = rank
            else:
                ranks[feature, row] = 0
        highest_ranks[feature] = rank
