"""Growing trees.

The traversal needs no stack, since each node records the step that follows it. A kernel can
therefore return a status code, and resume when it is called again.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="arg-type, assignment, call-overload, operator, var-annotated"

import numpy as np

from skewtune.algorithms.numerics import intrinsics
from skewtune.algorithms.numerics.jit import compile_helper, compile_kernel
from skewtune.algorithms.trees import layout, packed_scoring, partitioning, weighted_scoring
from skewtune.algorithms.trees.layout import (
    DONE,
    END,
    GAIN,
    GAIN_RATIO,
    N_NODES,
    N_ROOTS,
    NEEDS_MEMORY,
    NEEDS_SCORES,
    NEXT,
    NONE,
    RANDOM,
    RATIO,
    ROUNDING,
    START,
    STEP,
    SUBSET_SIZE,
    THRESHOLD,
    GrowthRules,
    Nodes,
    PackedRows,
    Subsets,
    Traversal,
    WeightedRows,
)
from skewtune.algorithms.trees.packed_scoring import compute_midpoint, score_packed_features
from skewtune.algorithms.trees.partitioning import (
    draw_integer,
    get_weight_and_errors,
    partition_rows,
    start_next_tree,
)
from skewtune.algorithms.trees.table import Columns
from skewtune.algorithms.trees.weighted_scoring import (
    score_weighted_features,
)


@compile_helper()
def _select_by_gain_ratio(scores: np.ndarray, weight: float, rows_per_class: int) -> int:
    """Return the index of C5.0's choice among the features with enough gain, or NONE."""
    n_candidates, total = 0, 0.0
    for position in range(len(scores)):
        if scores[position, GAIN] >= 1e-4:
            n_candidates += 1
            total += scores[position, GAIN]
    if n_candidates == 0:
        return NONE
    # C5.0's lambda moves the minimum from the mean gain to the description length.
    strictness = min(max((rows_per_class - 500) / 500, 0.0), 1.0)
    min_gain = (1 - strictness) * total / n_candidates
    min_gain += 0.9 * strictness * np.log2(float(n_candidates)) / weight
    best, best_ratio, best_gain = NONE, 0.0, 0.0
    for position in range(len(scores)):
        gain, ratio = scores[position, GAIN], scores[position, RATIO]
        is_better = ratio > best_ratio or (ratio > 0.999 * best_ratio and gain > best_gain)
        if gain >= 1e-4 and gain >= 0.999 * min_gain and is_better:
            best, best_ratio, best_gain = position, ratio, gain
    return best


@compile_kernel(intrinsics, layout, packed_scoring, partitioning, weighted_scoring)
def grow_trees(
    columns: Columns,
    nodes: Nodes,
    traversal: Traversal,
    packed: PackedRows | None,
    weighted: WeightedRows | None,
    subsets: Subsets,
    rules: GrowthRules,
    stop: int,
    min_parallel_rows: int,
    is_scored: bool,
    multiclass_count: int | None,
) -> int:
    """Grow from the current step until ``stop``, then the trees that have not been started.

    A node that already has a split keeps it. At a node of ``min_parallel_rows`` rows or more, the
    kernel returns NEEDS_SCORES; the caller scores the features and calls it with ``is_scored``.
    """
    spans, state, features, scores = traversal
    values, y, feature, sums = columns.values, columns.y, nodes.feature, nodes.weights
    while state[STEP] != stop or state[N_ROOTS]:
        if state[STEP] == stop:
            start_next_tree(y, sums, traversal, packed, weighted, subsets)
            feature[state[STEP]] = NONE

        node = state[STEP]
        weight, errors = get_weight_and_errors(sums, node)
        tolerated = (0.001 if rules.criterion == GAIN_RATIO else 0.0) * weight
        if feature[node] == NONE and errors > tolerated and weight >= rules.min_split:
            if spans[node, END] - spans[node, START] >= min_parallel_rows and not is_scored:
                return NEEDS_SCORES
            best, first, end = np.int64(NONE), np.int64(0), rules.n_drawn
            # A random tree draws further features until one has a cut.
            while best == NONE and end <= len(features):
                if rules.criterion != GAIN_RATIO:
                    for position in range(first, end):
                        state[RANDOM], offset = draw_integer(
                            state[RANDOM], len(features) - position
                        )
                        other = position + offset
                        features[position], features[other] = features[other], features[position]
                if packed is not None:
                    score_packed_features(columns, traversal, packed, rules, node, first, end)
                if weighted is not None:  # noqa: SIM102  (Numba prunes only a bare None test)
                    if not is_scored:
                        score_weighted_features(
                            columns, traversal, weighted, rules, node, first, end, multiclass_count
                        )
                if rules.criterion == GAIN_RATIO:
                    best = _select_by_gain_ratio(
                        scores, weight, state[SUBSET_SIZE] // sums.shape[1]
                    )
                else:
                    gain = -1.0
                    for position in range(first, end):
                        best = position if scores[position, GAIN] > gain + ROUNDING else best
                        gain = max(gain, scores[position, GAIN])
                first, end = end, end + 1
            is_scored = False
            if best != NONE:
                feature[node], nodes.threshold[node] = features[best], scores[best, THRESHOLD]
            if packed is not None:  # noqa: SIM102
                if best != NONE and rules.has_merged_ranks:
                    nodes.threshold[node] = compute_midpoint(
                        packed,
                        feature[node],
                        spans[node, START],
                        spans[node, END],
                        np.int64(scores[best, THRESHOLD]),
                    )

        if feature[node] == NONE:
            state[STEP] = spans[node, NEXT]
            continue
        left = nodes.left[node] = state[N_NODES]
        if left + 2 > len(spans) or not partition_rows(
            values, nodes, spans, y, packed, weighted, node, sums
        ):
            return NEEDS_MEMORY
        feature[left] = feature[left + 1] = NONE
        state[STEP], state[N_NODES] = left, left + 2
    return DONE


@compile_kernel(layout, partitioning)
def undo_ineffective_splits(nodes: Nodes, errors: np.ndarray, first: int, end: int) -> None:
    """Among newly grown nodes, undo each split that does not reduce the training errors."""
    for node in range(end - 1, first - 1, -1):
        errors[node] = get_weight_and_errors(nodes.weights, node)[1]
        if nodes.feature[node] != NONE:
            below = errors[nodes.left[node]] + errors[nodes.left[node] + 1]
            if below >= 0.999 * errors[node]:
                nodes.feature[node] = NONE
            else:
                errors[node] = below
