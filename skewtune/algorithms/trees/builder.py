"""Call the tree kernels and handle their status codes.

A kernel returns to resize buffers, to score features in parallel or to regrow a subtree.
"""

import sys
from functools import lru_cache

import numpy as np

from skewtune.algorithms.numerics.rounding import allocate_largest_remainder
from skewtune.algorithms.trees import growing, layout, pruning, weighted_scoring
from skewtune.algorithms.trees.layout import (
    GrowthRules,
    Nodes,
    PackedRows,
    Subsets,
    Traversal,
    WeightedRows,
)
from skewtune.algorithms.trees.table import RankedTable, ThreadPool, split_range
from skewtune.algorithms.validation import make_read_only

#: Threads share the features of a node that has at least this many cells.
_MIN_CELLS_FOR_THREADS = 200_000
#: Merging ranks repays its cost if the roots together scan each feature this often.
_MIN_SCANS_FOR_MERGING = 4
_INITIAL_NODES = 2**14
#: A weighted bootstrap resolves weights to the mean weight divided by this.
_LOOKUP_ENTRIES_PER_ROW = 64


class TreeBuilder:
    """Builds a tree, or a forest, on each of some subsets of a table's rows.

    Parameters
    ----------
    table : RankedTable
    masks : bool array of shape (n_subsets, n_rows)
    rules : GrowthRules
    weights : array of length n_rows, optional
        Row weights or, for a forest, the probabilities of the bootstrap. Only with one subset.
    n_trees : int, optional
        Grow this many trees on bootstrap samples of each subset, instead of one on its rows.
    threads : ThreadPool, optional
    allow_packed : bool, default=True
        Use `PackedRows` if the table permits. The trees are the same either way, but the kernels
        compile once for each form, so a caller that also needs weights passes False.
    """

    def __init__(
        self,
        table: RankedTable,
        masks: np.ndarray,
        rules: GrowthRules,
        weights: np.ndarray | None = None,
        *,
        seed: int = 0,
        n_trees: int | None = None,
        threads: ThreadPool | None = None,
        allow_packed: bool = True,
    ) -> None:
        self.table, self.rules, self.threads = table, rules, threads
        n_rows, lookup = table.n_rows, np.empty(0, np.uint32)
        if n_trees and weights is not None:
            weights = weights[masks[0]]
            counts = allocate_largest_remainder(weights, _LOOKUP_ENTRIES_PER_ROW * len(weights))
            lookup, weights = np.arange(len(weights), dtype=np.uint32).repeat(counts), None
        self.subsets = Subsets(
            masks=make_read_only(masks, bool),
            weights=make_read_only([] if weights is None else weights),
            lookup=lookup,
            rows=np.empty(n_rows + 1, np.uint32),
            row_weights=np.empty(n_rows),
            n_bootstraps=n_trees or 0,
            seed=hash((seed, 0)),  # Hashing spreads consecutive seeds over the generator's cycle.
        )
        self.n_roots = len(masks) * (n_trees or 1)
        size = min(self.n_roots * n_rows, _INITIAL_NODES) + self.n_roots
        self.nodes = Nodes(
            np.empty(size, np.int32),
            np.zeros(size),
            np.zeros(size, np.uint32),
            np.empty((size, table.n_classes)),
        )
        self.traversal = Traversal(
            np.empty((size, 4), np.int64),
            np.array([layout.NONE, self.n_roots, 0, 0, layout.NONE, 0], np.int64),
            np.empty(table.n_features, np.uint32),
            np.empty((table.n_features, 3)),
        )

        self.has_unit_weights = weights is None and table.is_complete
        self.multiclass_count = None if table.n_classes == 2 else table.n_classes
        self.packed: PackedRows | None = None
        self.weighted: WeightedRows | None = None
        can_pack = table.n_classes == 2 and n_rows < 2**layout.COUNT_BITS
        if allow_packed and can_pack and self.has_unit_weights:
            self.packed = self._make_packed_rows()
            is_unconstrained = rules.criterion != layout.GAIN_RATIO and rules.min_branch == 1
            n_scans = self.n_roots * rules.n_drawn / table.n_features
            if is_unconstrained and n_scans >= _MIN_SCANS_FOR_MERGING:
                self.rules = rules._replace(has_merged_ranks=True)
        else:
            rows, row_weights = np.empty(3 * n_rows, np.uint32), np.empty(3 * n_rows)
            self.weighted = self._make_weighted_rows(rows, row_weights)

    def grow_trees(self, min_weight: float = 0.0) -> None:
        """Grow every tree, leaving out the rows whose weight is at most ``min_weight``."""
        subsets, weights = self.subsets, self.subsets.weights
        if min_weight:
            subsets = subsets._replace(weights=make_read_only(weights * (weights > min_weight)))
        self.traversal.state[layout.N_ROOTS] = self.n_roots
        self._grow_until(layout.NONE, subsets, 0)

    def prune_trees(self, *, regrow: bool) -> None:
        """Prune every tree locally, on all its rows. Removed nodes stay in the arrays, unreachable.

        ``regrow`` is allowed only with one tree.
        """
        state = self.traversal.state
        state[layout.N_ROOTS] = self.n_roots
        estimates, trial = np.empty(len(self.nodes.left)), np.empty(self.nodes.weights.shape)
        while status := pruning.prune_trees(
            *(self.table.columns, self.nodes, self.traversal, self.packed, self.weighted),
            *(self.subsets, estimates, trial, self.table.is_complete, regrow),
        ):
            if status == layout.NEEDS_MEMORY:
                self._enlarge_buffers()
            else:
                node = state[layout.STEP]
                stop = self.traversal.spans[node, layout.NEXT]
                self._grow_until(stop, self.subsets, int(state[layout.N_NODES]))
                state[layout.STEP] = node
            if len(estimates) < len(self.nodes.left):
                estimates = np.resize(estimates, len(self.nodes.left))
                trial = np.empty(self.nodes.weights.shape)

    def get_nodes(self) -> Nodes:
        """Return the nodes created so far."""
        count = self.traversal.state[layout.N_NODES]
        return Nodes(*[array[:count] for array in self.nodes])

    def _grow_until(self, stop: int, subsets: Subsets, first_new_node: int) -> None:
        status, min_parallel_rows = layout.DONE, sys.maxsize
        if self.threads is not None and self.threads.count > 1:
            min_parallel_rows = _MIN_CELLS_FOR_THREADS // self.table.n_features
        columns = self.table.merged_columns if self.rules.has_merged_ranks else self.table.columns
        while status := growing.grow_trees(
            *(columns, self.nodes, self.traversal, self.packed, self.weighted),
            *(subsets, self.rules, stop, min_parallel_rows, status == layout.NEEDS_SCORES),
            self.multiclass_count,
        ):
            if status == layout.NEEDS_MEMORY:
                self._enlarge_buffers()
            else:
                self._score_in_threads()
        if self.rules.criterion == layout.GAIN_RATIO:
            end = self.traversal.state[layout.N_NODES]
            growing.undo_ineffective_splits(self.nodes, np.empty(end), first_new_node, end)

    def _score_in_threads(self) -> None:
        weighted, node = self.weighted, self.traversal.state[layout.STEP]
        assert self.threads is not None and weighted is not None

        def score_features(part: slice) -> None:
            buffers = self._make_weighted_rows(*weighted[:2]) if part.start else weighted
            weighted_scoring.score_weighted_features(
                *(self.table.columns, self.traversal, buffers, self.rules),
                *(node, part.start, part.stop, self.multiclass_count),
            )

        parts = split_range(self.table.n_features, self.threads.count)
        self.threads.map_slices(score_features, parts)

    def _make_packed_rows(self) -> PackedRows:
        n_rows, n_ranks = self.table.n_rows, self.table.columns.levels.shape[1]
        n_bits = None if self.rules.criterion == layout.GINI else n_rows.bit_length()
        return PackedRows(
            *(np.empty(n_rows + 1, np.uint64), np.zeros(4 * n_ranks, np.uint64)),
            *(np.zeros(n_ranks + 64, np.uint8), np.zeros(n_ranks + 1, np.uint64)),
            _tabulate_x_log_x(n_bits, is_fixed_point=True),
            *(self.table.columns.ranks, self.table.columns.levels),
        )

    def _make_weighted_rows(self, rows: np.ndarray, weights: np.ndarray) -> WeightedRows:
        n_ranks, n_classes = self.table.columns.levels.shape[1], self.table.n_classes
        cuts = np.empty((n_ranks + 1, layout.CLASSES + n_classes))
        cuts[0] = 0.0
        n_bits = self.table.n_rows.bit_length() if self.has_unit_weights else None
        histogram, flags = np.zeros(n_ranks * n_classes), np.zeros(n_ranks + 64, np.uint8)
        return WeightedRows(rows, weights, histogram, flags, cuts, _tabulate_x_log_x(n_bits))

    def _enlarge_buffers(self) -> None:
        spans, weighted = self.traversal.spans, self.weighted
        if weighted is None or self.traversal.state[layout.N_NODES] + 2 > len(spans):
            self.nodes = Nodes(*map(_double_length, self.nodes))
            self.traversal = self.traversal._replace(spans=_double_length(spans))
        else:
            rows, weights = map(_double_length, weighted[:2])
            self.weighted = weighted._replace(rows=rows, weights=weights)


def _double_length(array: np.ndarray) -> np.ndarray:
    larger = np.zeros((2 * len(array), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@lru_cache
def _tabulate_x_log_x(n_bits: int | None, *, is_fixed_point: bool = False) -> np.ndarray:
    """Return x log2 x for the integers below ``2**n_bits``, or an empty table for None."""
    x = np.arange(0.0 if n_bits is None else 2.0**n_bits)
    values = x * np.log2(np.maximum(x, 1))
    if is_fixed_point:
        return make_read_only(np.rint(values * layout.FIXED_POINT_SCALE), np.int64)
    return make_read_only(values)
