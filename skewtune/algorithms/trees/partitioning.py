"""Assigning rows to roots and child nodes, for growing and pruning alike.

Exactly one of ``packed`` and ``weighted`` is not None, and only its branches are compiled.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="arg-type, assignment, call-overload, operator, var-annotated"

import math

import numpy as np
from numba import uint64

from skewtune.algorithms.numerics.jit import compile_helper
from skewtune.algorithms.trees.layout import (
    CLASS_0_MASK,
    CLASS_1_SHIFT,
    END,
    FREE,
    INDEX_SHIFT,
    N_ROOTS,
    NEXT,
    NONE,
    RANDOM,
    START,
    STEP,
    SUBSET_SIZE,
    Nodes,
    PackedRows,
    Subsets,
    Traversal,
    WeightedRows,
)


@compile_helper(forceinline=True)
def unpack_counts(entry: np.uint64) -> tuple[np.int64, np.int64]:
    return np.int64(entry & CLASS_0_MASK), np.int64(entry >> CLASS_1_SHIFT & CLASS_0_MASK)


@compile_helper()
def _sum_class_weights(
    y: np.ndarray, weighted: WeightedRows, start: int, end: int, sums: np.ndarray, node: int
) -> None:
    for k in range(2, sums.shape[1]):
        sums[node, k] = 0.0
    rows, weights, sum_0, sum_1 = weighted.rows, weighted.weights, 0.0, 0.0
    for i in range(uint64(start), uint64(end)):
        label, weight = y[rows[i]], weights[i]
        if label > 1:
            sums[node, label] += weight
        else:
            sum_0 += weight - weight * label
            sum_1 += weight * label
    sums[node, 0], sums[node, 1] = sum_0, sum_1


@compile_helper(forceinline=True)
def get_weight_and_errors(sums: np.ndarray, node: int) -> tuple[float, float]:
    total = max_weight = 0.0
    for k in range(sums.shape[1]):
        total += sums[node, k]
        max_weight = max(max_weight, sums[node, k])
    return total, total - max_weight


@compile_helper()
def _partition_weighted_rows(
    values: np.ndarray,
    feature: int,
    threshold: float,
    weighted: WeightedRows,
    span: tuple[int, int, int],
) -> tuple[int, int, int, int, int]:
    """Return the start and length of each child's span, and the first free slot; or NONE first.

    The children's spans lie within the node's, unless some rows lack the feature and go both ways.
    """
    rows, weights, (start, end, free) = weighted.rows, weighted.weights, span
    left_start, right_start = free, free + end - start
    if right_start + end - start > len(rows):
        return NONE, 0, 0, 0, 0
    left_end, right_end = left_start, right_start
    for i in range(uint64(start), uint64(end)):
        row, weight = rows[i], weights[i]
        rows[uint64(left_end)], weights[uint64(left_end)] = row, weight
        rows[uint64(right_end)], weights[uint64(right_end)] = row, weight
        left_end += not values[feature, row] > threshold
        right_end += not values[feature, row] <= threshold

    n_left, n_right = left_end - left_start, right_end - right_start
    if n_left + n_right == end - start:
        for j in range(end - start):
            source = uint64(left_start + j if j < n_left else right_start + j - n_left)
            rows[uint64(start + j)], weights[uint64(start + j)] = rows[source], weights[source]
        left_start, right_start = start, start + n_left
    else:
        known_left = known_right = 0.0
        for j in range(start, end):
            known_left += weights[j] * (values[feature, rows[j]] <= threshold)
            known_right += weights[j] * (values[feature, rows[j]] > threshold)
        known = known_left + known_right
        for j in range(n_left + n_right):
            slot = left_start + j if j < n_left else right_start + j - n_left
            if math.isnan(values[feature, rows[slot]]):
                weights[slot] *= (known_left if j < n_left else known_right) / max(known, 1e-300)
        free = right_end

    return left_start, n_left, right_start, n_right, free


@compile_helper(forceinline=True)
def partition_rows(
    values: np.ndarray,
    nodes: Nodes,
    spans: np.ndarray,
    y: np.ndarray,
    packed: PackedRows | None,
    weighted: WeightedRows | None,
    node: int,
    sums: np.ndarray,
) -> bool:
    """Reorder a node's rows, and set its children's spans and ``sums``; False if out of memory."""
    feature, threshold, left = (
        uint64(nodes.feature[node]),
        nodes.threshold[node],
        np.int64(nodes.left[node]),
    )
    start, end, free = spans[node, START], spans[node, END], spans[node, FREE]
    if packed is not None:
        entries, boundary, total, left_total = packed.entries, uint64(start), uint64(0), uint64(0)
        for i in range(uint64(start), uint64(end)):  # Lomuto's partition, without branches
            entry = entries[i]
            is_left = uint64(values[feature, entry >> INDEX_SHIFT] <= threshold)
            entries[i], entries[boundary] = entries[boundary], entry
            boundary += is_left
            total += entry
            left_total += entry * is_left
        sums[left, 0], sums[left, 1] = unpack_counts(left_total)
        sums[left + 1, 0], sums[left + 1, 1] = unpack_counts(total - left_total)
        middle = np.int64(boundary)
        left_start, n_left, right_start, n_right = start, middle - start, middle, end - middle
    if weighted is not None:
        left_start, n_left, right_start, n_right, free = _partition_weighted_rows(
            values, feature, threshold, weighted, (start, end, free)
        )
        if left_start == NONE:
            return False
        _sum_class_weights(y, weighted, left_start, left_start + n_left, sums, left)
        _sum_class_weights(y, weighted, right_start, right_start + n_right, sums, left + 1)
    spans[left, START], spans[left, END] = left_start, left_start + n_left
    spans[left + 1, START], spans[left + 1, END] = right_start, right_start + n_right
    spans[left, NEXT], spans[left + 1, NEXT] = left + 1, spans[node, NEXT]
    spans[left, FREE] = spans[left + 1, FREE] = free
    return True


@compile_helper(forceinline=True)
def draw_integer(random_state: int, limit: int) -> tuple[int, int]:
    """Return a linear congruential generator's next state, and a random number below ``limit``."""
    random_state = random_state * 6364136223846793005 + 1442695040888963407
    return random_state, ((random_state >> 32 & 0xFFFFFFFF) * limit) >> 32


@compile_helper()
def start_next_tree(
    y: np.ndarray,
    sums: np.ndarray,
    traversal: Traversal,
    packed: PackedRows | None,
    weighted: WeightedRows | None,
    subsets: Subsets,
) -> None:
    """Give the last unstarted root its rows of positive weight, and make it the current step."""
    spans, state, features, _ = traversal
    masks, weights, lookup, rows, row_weights, n_bootstraps, seed = subsets
    root = state[STEP] = state[N_ROOTS] = state[N_ROOTS] - 1
    trees_per_subset = max(n_bootstraps, 1)
    if (root + 1) % trees_per_subset == 0:
        subset, size = root // trees_per_subset, uint64(0)
        for row in range(masks.shape[1]):
            rows[size] = row
            size += uint64(masks[subset, row])
        state[RANDOM], state[SUBSET_SIZE] = seed, size
        for position in range(len(features)):
            features[position] = position

    n_rows = state[SUBSET_SIZE]
    for i in range(n_rows):
        row_weights[i] = weights[rows[i]] if len(weights) else n_bootstraps == 0
    random_state = state[RANDOM]
    for _ in range(n_rows if n_bootstraps else 0):
        random_state, index = draw_integer(random_state, len(lookup) or n_rows)
        row_weights[uint64(lookup[index]) if len(lookup) else uint64(index)] += 1.0
    state[RANDOM] = random_state
    end = uint64(0)
    if packed is not None:
        entries, total = packed.entries, uint64(0)
        for i in range(n_rows):
            count = uint64(np.int64(row_weights[i]))
            entries[end] = entry = (
                uint64(rows[i]) << INDEX_SHIFT | count << CLASS_1_SHIFT * y[rows[i]]
            )
            total += entry
            end += uint64(count != 0)
        sums[root, 0], sums[root, 1] = unpack_counts(total)
    if weighted is not None:
        for i in range(n_rows):
            weighted.rows[end], weighted.weights[end] = rows[i], row_weights[i]
            end += uint64(row_weights[i] > 0)
        _sum_class_weights(y, weighted, np.int64(0), np.int64(end), sums, root)
    spans[root, START], spans[root, END], spans[root, FREE], spans[root, NEXT] = 0, end, end, NONE
