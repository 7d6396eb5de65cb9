"""Routing rows to the leaves of fitted trees."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="arg-type, assignment, call-overload, operator, var-annotated"

import math

import numpy as np
from numba import uint64

from skewtune.algorithms.numerics.jit import compile_kernel
from skewtune.algorithms.trees import layout
from skewtune.algorithms.trees.layout import NONE, Nodes
from skewtune.errors import InputError

_BLOCK = 2048
_INDEX_DTYPES = np.int32, np.uint32
#: A leaf with less weight counts as empty, and uses its parent's class proportions.
_MIN_LEAF_WEIGHT = 0.05
#: With this many rows per node of a tree, partitioning them is faster than descending by levels.
_MIN_ROWS_PER_NODE = 0.5


def sum_leaves(
    nodes: Nodes, values: np.ndarray, *, n_trees: int = 1, n_subsets: int = 1
) -> np.ndarray:
    """Sum, over each subset's trees, the class proportions and weight of the leaf a row reaches.

    ``values`` has a row per feature. The result has the shape (n_subsets, n_classes + 1, n_rows).
    A row that lacks a tested feature takes both branches, in proportion to their training weights.
    """
    _check_nodes(nodes, len(values), n_trees * n_subsets)
    n_nodes, n_classes = nodes.weights.shape
    sums = np.zeros((n_subsets, n_classes + 1, values.shape[1]))
    if not all(array.flags.writeable for array in nodes):  # They would compile a second time.
        nodes = Nodes(*map(np.array, nodes))
    has_missing = bool(np.isnan(values.min(initial=0)))
    rows_per_node = min(values.shape[1], _BLOCK) * n_trees * n_subsets / n_nodes
    is_partitioned = not has_missing and rows_per_node >= _MIN_ROWS_PER_NODE
    _route_to_leaves(
        *(*nodes, n_trees, values, is_partitioned, has_missing, sums),
        *(
            np.zeros((n_classes + 1, n_nodes + 1)),
            *np.empty((2, n_nodes), np.int64),
            np.empty(n_nodes),
        ),
        *np.empty((2, _BLOCK), np.uint32),
    )
    return sums


def _check_nodes(nodes: Nodes, n_features: int, n_roots: int) -> None:
    """Check every index, because the kernel does not, and the arrays may come from a model file."""
    feature, left, n_nodes = nodes.feature, nodes.left, len(nodes.weights)
    is_valid = 0 < n_roots <= n_nodes and feature.shape == left.shape == nodes.threshold.shape
    if is_valid and feature.shape == (n_nodes,) and (feature.dtype, left.dtype) == _INDEX_DTYPES:
        is_split = (feature >= 0) & (feature < n_features)
        is_split &= (left > np.arange(n_nodes, dtype=np.uint32)) & (left < n_nodes - 1)
        if (is_split | (feature == NONE)).all():
            return
    raise InputError("The model's tree arrays are inconsistent. Fit the model again.")


@compile_kernel(layout)
def _route_to_leaves(
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    weights: np.ndarray,
    n_trees: int,
    values: np.ndarray,
    is_partitioned: bool,
    has_missing: bool,
    sums: np.ndarray,
    outputs: np.ndarray,
    stack: np.ndarray,
    stack_ends: np.ndarray,
    stack_shares: np.ndarray,
    reached: np.ndarray,
    active: np.ndarray,
) -> None:
    n_classes, n_roots = weights.shape[1], len(sums) * n_trees
    for node in range(len(feature)):
        total = 0.0
        for k in range(n_classes):
            total += weights[node, k]
        for k in range(n_classes):
            outputs[k, node] = weights[node, k] / total
        outputs[n_classes, node] = total
    for node in range(len(feature)):
        if feature[node] != NONE:
            for child in range(left[node], left[node] + 2):
                if outputs[n_classes, child] < _MIN_LEAF_WEIGHT:
                    for k in range(n_classes):
                        outputs[k, child] = outputs[k, node]

    for root in range(n_roots):
        subset = root // n_trees
        for first in range(0, values.shape[1], _BLOCK):
            size, offset = uint64(min(_BLOCK, values.shape[1] - first)), uint64(first)
            for i in range(size):
                reached[i], active[i] = root, i
            # One of two loops takes each row to a leaf, or to the first feature that it lacks.
            # The first partitions the rows of each node, which keeps its split in registers.
            stack[0], stack_ends[0], start, depth = root, size, 0, np.int64(is_partitioned)
            while depth:
                depth -= 1
                node, end = stack[depth], stack_ends[depth]
                if feature[node] == NONE or start == end:
                    for slot in range(start, end):
                        reached[active[slot]] = node
                    start = end
                    continue
                column, limit, middle = values[feature[node], first:], threshold[node], start
                for slot in range(start, end):  # Lomuto's partition, without branches
                    item = active[slot]
                    active[slot], active[middle] = active[middle], item
                    middle += column[item] <= limit
                stack[depth], stack_ends[depth] = left[node] + 1, end
                stack[depth + 1], stack_ends[depth + 1] = left[node], middle
                depth += 2
            # A block of rows descends one level at a time, so that no load depends on the last.
            n_active = size if feature[root] != NONE and not is_partitioned else uint64(0)
            while n_active:
                n_remaining = uint64(0)
                for slot in range(n_active):
                    item = active[slot]
                    current = reached[item]
                    value = values[uint64(feature[current]), offset + item]
                    if not math.isnan(value):
                        following = uint64(left[current]) + uint64(value > threshold[current])
                        reached[item], active[n_remaining] = following, item
                        n_remaining += uint64(feature[following] != NONE)
                n_active = n_remaining

            for i in range(size if has_missing else uint64(0)):
                node = np.int64(reached[i])
                if feature[uint64(node)] == NONE:
                    continue
                share, depth, reached[i] = 1.0, 0, len(feature)  # The last output is zero.
                while True:
                    if feature[node] == NONE:
                        for k in range(n_classes + 1):
                            sums[subset, k, offset + i] += share * outputs[k, node]
                        if depth == 0:
                            break
                        depth -= 1
                        node, share = stack[depth], stack_shares[depth]
                        continue
                    value, child = values[feature[node], offset + i], np.int64(left[node])
                    if math.isnan(value):
                        share /= outputs[n_classes, child] + outputs[n_classes, child + 1]
                        stack[depth] = child + 1
                        stack_shares[depth] = share * outputs[n_classes, child + 1]
                        share *= outputs[n_classes, child]
                        depth += 1
                    node = child + (value > threshold[node])
            for k in range(n_classes + 1):
                for i in range(size):
                    sums[subset, k, offset + i] += outputs[k, reached[i]]
