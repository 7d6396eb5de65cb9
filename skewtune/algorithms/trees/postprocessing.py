"""C5.0's last steps on a locally pruned tree: global pruning and threshold rounding."""

import numpy as np

from skewtune.algorithms.numerics.jit import compile_kernel
from skewtune.algorithms.trees import layout
from skewtune.algorithms.trees.layout import NONE, ROUNDING, Nodes
from skewtune.algorithms.trees.table import Columns
from skewtune.algorithms.validation import make_read_only


def compact_nodes(nodes: Nodes, columns: Columns, masks: np.ndarray) -> Nodes:
    """Drop unreachable nodes, and lower each threshold to a value of one of its tree's rows.

    ``masks`` has a row for each root.
    """
    compact = Nodes(*[np.zeros(array.shape, array.dtype) for array in nodes])
    roots = np.arange(len(nodes.left))
    compact.left[:] = roots
    count = _copy_reachable_nodes(nodes, compact, columns, make_read_only(masks, bool), roots)
    return Nodes(*[array[:count] for array in compact])


def prune_globally(nodes: Nodes, budget: float) -> None:
    """Collapse the subtrees that save the fewest errors per leaf, adding at most ``budget``."""
    weights = nodes.weights.sum(axis=1)
    errors = weights - nodes.weights.max(axis=1)
    _collapse_subtrees(
        nodes.feature, nodes.left, weights, errors, budget, np.empty((4, len(errors)))
    )


@compile_kernel(layout)
def _copy_reachable_nodes(
    nodes: Nodes, compact: Nodes, columns: Columns, masks: np.ndarray, roots: np.ndarray
) -> int:
    # Until a node is copied, its entry of compact.left holds its index in nodes.
    values, ranks, node, count = columns.values, columns.ranks, 0, len(masks)
    while node < count:
        old, root = compact.left[node], roots[node]
        feature = compact.feature[node] = nodes.feature[old]
        for k in range(nodes.weights.shape[1]):
            compact.weights[node, k] = nodes.weights[old, k]
        compact.left[node] = 0
        if feature != NONE:
            threshold, rank = np.float32(nodes.threshold[old]), np.uint32(0)
            for row in range(masks.shape[1]):
                is_below, candidate = values[feature, row] <= threshold, ranks[feature, row]
                rank = max(rank, candidate if is_below & masks[root, row] else np.uint32(0))
            compact.threshold[node], compact.left[node] = columns.levels[feature, rank], count
            compact.left[count], compact.left[count + 1] = nodes.left[old], nodes.left[old] + 1
            roots[count] = roots[count + 1] = root
            count += 2
        node += 1
    return count


@compile_kernel(layout)
def _collapse_subtrees(
    feature: np.ndarray,
    left: np.ndarray,
    weights: np.ndarray,
    errors: np.ndarray,
    budget: float,
    scratch: np.ndarray,
) -> None:
    leaf_errors, n_leaves, cost_per_leaf, is_reachable = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
    )
    while budget > 0:
        for node in range(len(feature) - 1, -1, -1):
            leaf_errors[node], n_leaves[node] = errors[node], weights[node] >= 0.05
            cost_per_leaf[node], is_reachable[node] = np.inf, node == 0
            if feature[node] != NONE:
                leaf_errors[node] = leaf_errors[left[node]] + leaf_errors[left[node] + 1]
                n_leaves[node] = n_leaves[left[node]] + n_leaves[left[node] + 1]
                cost = errors[node] - leaf_errors[node]
                if cost <= budget and n_leaves[node] > 1:
                    cost_per_leaf[node] = cost / (n_leaves[node] - 1)
        min_cost = np.inf
        for node in range(len(feature)):
            min_cost = min(min_cost, cost_per_leaf[node])
        total = 0.0
        for node in range(len(feature)):
            if is_reachable[node] and cost_per_leaf[node] <= min_cost + ROUNDING:
                total += errors[node] - leaf_errors[node]
            elif is_reachable[node] and feature[node] != NONE:
                is_reachable[left[node]] = is_reachable[left[node] + 1] = 1.0
        if min_cost == np.inf or total > budget:
            return
        # Nodes inside a collapsed subtree become leaves too, so that they have no cost.
        for node in range(len(feature)):
            if not is_reachable[node] or cost_per_leaf[node] <= min_cost + ROUNDING:
                feature[node] = NONE
        budget -= total
