"""Finding each feature's best cut on `WeightedRows`.

No node sorts. Its rows are summed into a histogram over a feature's ranks, and the ranks that
occur are read in order, 64 at a time. ``multiclass_count`` is the number of classes, or None for
two, which unrolls the loops over them. Indices are unsigned where it matters, as Numba then omits
its test for negative ones.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="arg-type, assignment, call-overload, operator, var-annotated"

import math

import numpy as np
from numba import uint64

from skewtune.algorithms.numerics import intrinsics
from skewtune.algorithms.numerics.intrinsics import find_lowest_bit, pop_flags
from skewtune.algorithms.numerics.jit import compile_helper, compile_kernel
from skewtune.algorithms.trees import layout
from skewtune.algorithms.trees.layout import (
    BELOW,
    CLASSES,
    END,
    GAIN,
    GAIN_RATIO,
    GINI,
    RANK,
    RATIO,
    ROUNDING,
    SCORE,
    START,
    THRESHOLD,
    GrowthRules,
    Traversal,
    WeightedRows,
)
from skewtune.algorithms.trees.table import Columns


@compile_helper()
def _compute_x_log_x(x: float, table: np.ndarray) -> float:
    if len(table):
        return table[uint64(np.int64(x))]
    return x * np.log2(x) if x > 0 else 0.0


@compile_helper()
def _compute_information(
    cuts: np.ndarray, cut: int, top: int, n_classes: int, table: np.ndarray
) -> float:
    """Return H(left) + H(right) in bits, where H(f) = s log s - sum f log f and s = sum f."""
    at, total = uint64(cut), uint64(top)
    left = _compute_x_log_x(cuts[at, BELOW], table)
    right = _compute_x_log_x(cuts[total, BELOW] - cuts[at, BELOW], table)
    for k in range(CLASSES, CLASSES + n_classes):
        left -= _compute_x_log_x(cuts[at, k], table)
        right -= _compute_x_log_x(cuts[total, k] - cuts[at, k], table)
    return left + right


@compile_helper(forceinline=True)
def get_min_branch_weight(rules: GrowthRules, known: float, n_classes: int) -> float:
    if rules.criterion == GAIN_RATIO:
        return max(rules.min_branch, min(25.0, 0.1 * known / n_classes))
    return rules.min_branch


@compile_helper(forceinline=True)
def score_cut(
    criterion: int,
    gain: float,
    n_cuts: int,
    values: tuple[np.float32, np.float32, np.float32, np.float32],
) -> tuple[float, float]:
    """Return a feature's best cut's gain, less C5.0's penalty if it applies, and its threshold.

    ``values`` are the feature's lowest in the node, those on either side of the cut, and its
    highest.
    """
    low, high = np.float64(values[1]), np.float64(values[2])
    threshold, gain = (low + high) / 2, max(gain, 0.0)
    if criterion == GAIN_RATIO:
        if n_cuts > 1:
            gain -= np.log2(min(float(n_cuts), (np.float64(values[3]) - values[0]) / (high - low)))
        threshold = np.float32(threshold) if np.float32(threshold) < high else low
    return gain, threshold


@compile_kernel(intrinsics, layout)
def score_weighted_features(
    columns: Columns,
    traversal: Traversal,
    weighted: WeightedRows,
    rules: GrowthRules,
    node: int,
    first_position: int,
    end_position: int,
    multiclass_count: int | None,
) -> None:
    """Score the best cut of each of some ``traversal.features``; without a cut, the gain is -1."""
    n_classes = 2 if multiclass_count is None else multiclass_count
    ranks, levels, y = columns.ranks, columns.levels, columns.y
    rows, weights, histogram, flags, cuts, table = weighted
    spans, _, features, scores = traversal
    for position in range(first_position, end_position):
        feature = features[position]
        for i in range(uint64(spans[node, START]), uint64(spans[node, END])):
            rank = ranks[feature, rows[i]]
            histogram[rank * uint64(n_classes) + y[rows[i]]] += weights[i]
            flags[rank] = 1
        missing, flags[0] = 0.0, 0
        for k in range(n_classes):
            missing += histogram[k]
            histogram[k] = 0.0

        # Row j of cuts sums the j lowest ranks. The first two sums stay in registers.
        count, sum_0, sum_1 = uint64(0), 0.0, 0.0
        for block in range(np.int64(columns.highest_ranks[feature]) // 64 + 1):
            bits = pop_flags(flags.ctypes.data + uint64(64 * block))
            while bits:
                level = uint64(64 * block) + find_lowest_bit(bits)
                bits &= bits - uint64(1)
                cell, count = level * uint64(n_classes), count + uint64(1)
                sum_0 += histogram[cell]
                sum_1 += histogram[cell + uint64(1)]
                histogram[cell] = histogram[cell + uint64(1)] = 0.0
                below = sum_0 + sum_1
                for k in range(2, n_classes):
                    sum_k = cuts[count - uint64(1), CLASSES + k] + histogram[cell + uint64(k)]
                    cuts[count, CLASSES + k], histogram[cell + uint64(k)] = sum_k, 0.0
                    below += sum_k
                cuts[count, RANK], cuts[count, BELOW] = np.int64(level), below
                cuts[count, CLASSES], cuts[count, CLASSES + 1] = sum_0, sum_1

        top = np.int64(count)
        known = cuts[top, BELOW]
        min_weight = get_min_branch_weight(rules, known, n_classes)
        first, last = 1, top - 1
        while first <= last and cuts[first, BELOW] < min_weight - 1e-5:
            first += 1
        while first <= last and known - cuts[last, BELOW] < min_weight - ROUNDING:
            last -= 1
        if first > last:
            scores[position, GAIN] = -1.0
            continue

        best, gain = first, -1.0
        if rules.criterion != GINI and len(table):
            lowest = np.inf
            for cut in range(first, last + 1):
                information = _compute_information(cuts, cut, top, n_classes, table)
                best = cut if information < lowest - ROUNDING else best
                lowest = information if information < lowest else lowest
            gain = _compute_information(cuts, top, top, n_classes, table) - lowest
        else:
            # Gini's decrease and chi-squared are one sum of squares, weighted in two ways.
            for k in range(CLASSES, CLASSES + n_classes):
                is_scaled = rules.criterion != GINI and cuts[top, k] > 0
                cuts[top + 1, k] = 1 / cuts[top, k] if is_scaled else 1 / known
            for cut in range(first, last + 1):
                below, squares = cuts[uint64(cut), BELOW], 0.0
                for k in range(CLASSES, CLASSES + n_classes):
                    excess = cuts[uint64(cut), k] * known - cuts[top, k] * below
                    squares += excess * excess * cuts[top + 1, k]
                score = cuts[uint64(cut), SCORE] = squares / (below * (known - below))
                best = cut if score > gain else best
                gain = score if score > gain else gain
            if rules.criterion != GINI:
                # Logarithms are costly. A cut's gain in nats is at most its chi-squared, and the
                # best cut does not lie inside a run of one class, so few cuts need them.
                before = _compute_information(cuts, top, top, n_classes, table)
                gain = (
                    before - _compute_information(cuts, best, top, n_classes, table) - 2 * ROUNDING
                )
                for cut in range(first, last + 1):
                    n_changed = 0
                    for k in range(CLASSES, CLASSES + n_classes):
                        n_changed += cuts[uint64(cut + 1), k] != cuts[uint64(cut - 1), k]
                    is_boundary = (n_changed > 1) | (cut == first) | (cut == last)
                    if is_boundary & (cuts[uint64(cut), SCORE] >= gain * math.log(2)):
                        score = before - _compute_information(cuts, cut, top, n_classes, table)
                        if score > gain + ROUNDING:
                            best, gain = cut, score

        values = (
            levels[feature, np.int64(cuts[1, RANK])],
            levels[feature, np.int64(cuts[best, RANK])],
            levels[feature, np.int64(cuts[best + 1, RANK])],
            levels[feature, np.int64(cuts[top, RANK])],
        )
        gain, threshold = score_cut(rules.criterion, gain, last - first + 1, values)
        if rules.criterion == GAIN_RATIO:
            if gain > 0:
                # The branches are added first, so that mirrored cuts tie exactly.
                branches = _compute_x_log_x(cuts[best, BELOW], table)
                branches += _compute_x_log_x(known - cuts[best, BELOW], table)
                split_information = _compute_x_log_x(known + missing, table) - branches
                split_information -= _compute_x_log_x(missing, table)
                scores[position, RATIO] = gain / split_information
            gain /= known + missing
        scores[position, GAIN], scores[position, THRESHOLD] = gain, threshold
