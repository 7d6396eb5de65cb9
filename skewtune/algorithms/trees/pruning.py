"""C5.0's local pruning."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="arg-type, assignment, call-overload, operator, var-annotated"

import math

import numpy as np

from skewtune.algorithms.numerics.jit import compile_helper, compile_kernel
from skewtune.algorithms.trees import layout, partitioning
from skewtune.algorithms.trees.layout import (
    DONE,
    MIN_CASES,
    N_ROOTS,
    NEEDS_MEMORY,
    NEEDS_REGROWTH,
    NEXT,
    NONE,
    REPLACED,
    STEP,
    Nodes,
    PackedRows,
    Subsets,
    Traversal,
    WeightedRows,
)
from skewtune.algorithms.trees.partitioning import (
    get_weight_and_errors,
    partition_rows,
    start_next_tree,
)
from skewtune.algorithms.trees.table import Columns

#: C5.0's confidence level, and the deviate that it interpolates for that level.
_CONFIDENCE, _Z = 0.25, 0.6925


@compile_helper()
def _estimate_leaf_errors(sums: np.ndarray, node: int) -> float:
    """Return the upper confidence limit of the errors that a node would make as a leaf."""
    weight, errors = get_weight_and_errors(sums, node)
    if weight <= 0:
        return 0.0
    is_interpolated = errors < 1e-6 or (weight > 1 and errors < 0.9999)
    counted = 1.0 if is_interpolated else errors
    half = counted + 0.5
    if half >= weight:
        extra = 0.67 * (weight - counted)
    else:
        root = math.sqrt(half * (1 - half / weight) + _Z * _Z / 4)
        extra = weight * (half + _Z * _Z / 2 + _Z * root) / (weight + _Z * _Z) - counted
    if is_interpolated:
        error_free = weight * (1 - math.exp(math.log(_CONFIDENCE) / weight))
        extra = error_free + errors * (extra - error_free)
    return errors + extra


@compile_kernel(layout, partitioning)
def prune_trees(
    columns: Columns,
    nodes: Nodes,
    traversal: Traversal,
    packed: PackedRows | None,
    weighted: WeightedRows | None,
    subsets: Subsets,
    estimates: np.ndarray,
    trial: np.ndarray,
    is_complete: bool,
    regrow: bool,
) -> int:
    """Prune from the leaves up, raising subtrees. Step n enters node n, and step -2 - n leaves it.

    ``trial`` holds the weights that a subtree would have if it were raised. In a table with no
    missing values its own rows would go where they went before, so only its sibling's are routed.
    """
    feature, sums, spans, state = nodes.feature, nodes.weights, traversal.spans, traversal.state
    y = columns.y
    while state[STEP] != NONE or state[N_ROOTS]:
        if state[STEP] == NONE:
            start_next_tree(y, sums, traversal, packed, weighted, subsets)
        node = state[STEP] if state[STEP] >= 0 else -2 - state[STEP]
        left = np.int64(nodes.left[node])
        weight = get_weight_and_errors(sums, node)[0]
        if state[STEP] >= 0 and feature[node] != NONE and weight >= 0.05:
            if not partition_rows(columns.values, nodes, spans, y, packed, weighted, node, sums):
                return NEEDS_MEMORY
            state[STEP], spans[left + 1, NEXT] = left, -2 - node
            continue

        leaf_errors, subtree_errors, raised_errors = (
            _estimate_leaf_errors(sums, node),
            np.inf,
            np.inf,
        )
        raised, raised_weight = np.int64(NONE), 0.0
        if state[STEP] < 0:
            subtree_errors, n_small_children = 0.0, 0
            for child in range(left, left + 2):
                share = get_weight_and_errors(sums, child)[0]
                n_small_children += share < MIN_CASES
                subtree_errors += (
                    _estimate_leaf_errors(sums, child) if share < MIN_CASES else estimates[child]
                )
                is_other_test = feature[child] != NONE and feature[child] != feature[node]
                if is_other_test and share >= 0.1 * weight and share > raised_weight:
                    raised, raised_weight = child, share
            subtree_errors = leaf_errors if n_small_children == 2 else subtree_errors

        if raised != NONE:
            source = 2 * left + 1 - raised if is_complete else node
            for column in range(NEXT):
                spans[raised, column] = spans[source, column]
            for k in range(sums.shape[1]):
                trial[raised, k] = sums[node, k]
            raised_errors, current, spans[raised, NEXT] = 0.0, raised, NONE
            while current != NONE:
                below, max_weight = np.int64(nodes.left[current]), 0.0
                if (
                    feature[current] != NONE
                    and get_weight_and_errors(trial, current)[0] >= MIN_CASES
                ):
                    if not partition_rows(
                        columns.values, nodes, spans, y, packed, weighted, current, trial
                    ):
                        return NEEDS_MEMORY
                    for child in range(below, below + 2):
                        for k in range(sums.shape[1] * is_complete):
                            trial[child, k] += sums[child, k]
                        max_weight = max(max_weight, get_weight_and_errors(trial, child)[0])
                if max_weight >= MIN_CASES:
                    current = below
                else:
                    raised_errors += _estimate_leaf_errors(trial, current)
                    current = spans[current, NEXT]

        if leaf_errors <= min(subtree_errors, raised_errors) + 0.1:
            feature[node], estimates[node] = NONE, leaf_errors
        elif raised_errors <= subtree_errors + 0.1:
            feature[node], nodes.threshold[node] = feature[raised], nodes.threshold[raised]
            nodes.left[node], state[STEP] = nodes.left[raised], node
            if state[REPLACED] == NONE:  # nothing is regrown within a replacement
                state[REPLACED] = node
                if regrow and raised_weight < 0.95 * weight:
                    return NEEDS_REGROWTH
            continue
        else:
            estimates[node] = subtree_errors
        if state[REPLACED] == node:
            state[REPLACED] = NONE
        state[STEP] = spans[node, NEXT]
    return DONE
