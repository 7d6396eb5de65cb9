"""Finding each feature's best cut on `PackedRows`."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="arg-type, assignment, call-overload, operator, var-annotated"

import numpy as np
from numba import uint64

from skewtune.algorithms.numerics.intrinsics import find_lowest_bit, pop_flags
from skewtune.algorithms.numerics.jit import compile_helper
from skewtune.algorithms.trees.layout import (
    CLASS_0_MASK,
    COUNTS_MASK,
    END,
    FIXED_POINT_SCALE,
    GAIN,
    GAIN_RATIO,
    INDEX_SHIFT,
    RATIO,
    ROUNDING,
    START,
    THRESHOLD,
    GrowthRules,
    PackedRows,
    Traversal,
)
from skewtune.algorithms.trees.partitioning import unpack_counts
from skewtune.algorithms.trees.table import Columns
from skewtune.algorithms.trees.weighted_scoring import get_min_branch_weight, score_cut

_FIXED_ROUNDING = int(ROUNDING * FIXED_POINT_SCALE)
#: A feature with more cuts than the first number is searched in blocks of the second.
_MIN_BOUNDED_CUTS, _CUTS_PER_BLOCK = 32, 12


@compile_helper(forceinline=True)
def _compute_impurity(left: np.uint64, total: np.uint64, table: np.ndarray) -> np.int64:
    """Return H(left) + H(total - left) in fixed point, or Gini's sum if ``table`` is empty."""
    (a, b), (c, d) = unpack_counts(left), unpack_counts(total - left)
    if len(table):
        information = table[uint64(a + b)] - table[uint64(a)] - table[uint64(b)]
        return information + (table[uint64(c + d)] - table[uint64(c)] - table[uint64(d)])
    numerator = float(a * b * (c + d) + c * d * (a + b))
    return np.int64(numerator / max((a + b) * (c + d), 1) * FIXED_POINT_SCALE)


@compile_helper(forceinline=True)
def score_packed_features(
    columns: Columns,
    traversal: Traversal,
    packed: PackedRows,
    rules: GrowthRules,
    node: int,
    first_position: int,
    end_position: int,
) -> None:
    """Do the work of `score_weighted_features`, with the same results."""
    _, ranks, levels, highest_ranks, _ = columns
    entries, histogram, flags, cuts, table, _, _ = packed
    spans, _, features, scores = traversal
    address, is_separated = uint64(flags.ctypes.data), False
    for position in range(uint64(first_position), uint64(end_position)):
        feature, scores[position, GAIN] = features[position], -1.0
        if is_separated:  # No later feature can have a higher gain.
            continue
        top = total = uint64(0)
        if highest_ranks[feature] == 2:  # Sums in registers are faster than a histogram.
            low = uint64(0)
            for i in range(spans[node, START], spans[node, END]):
                entry = entries[i]
                total += entry
                low += entry * uint64(ranks[feature, entry >> INDEX_SHIFT] & 1)
            low, total, top = low & COUNTS_MASK, total & COUNTS_MASK, uint64(2)
            if (low == 0) | (low == total):
                continue
            cuts[1], cuts[2] = low | uint64(1) << INDEX_SHIFT, total | top << INDEX_SHIFT
        elif highest_ranks[feature] <= spans[node, END] - spans[node, START]:
            # Most ranks occur, so reading them all is faster than flagging them.
            for i in range(spans[node, START], spans[node, END]):
                entry = entries[i]
                histogram[4 * np.int64(ranks[feature, entry >> INDEX_SHIFT]) + (i & 3)] += entry
            for rank in range(1, np.int64(highest_ranks[feature]) + 1):
                cell = 4 * rank
                counts = histogram[cell] + histogram[cell + 1]
                counts += histogram[cell + 2] + histogram[cell + 3]
                histogram[cell] = histogram[cell + 1] = 0
                histogram[cell + 2] = histogram[cell + 3] = 0
                total += counts
                cuts[top + uint64(1)] = total & COUNTS_MASK | uint64(rank) << INDEX_SHIFT
                top += uint64(counts & COUNTS_MASK != 0)
        else:
            for i in range(uint64(spans[node, START]), uint64(spans[node, END])):
                entry = entries[i]
                rank = ranks[feature, entry >> INDEX_SHIFT]
                # Two cells per rank let tied rows be added in parallel. Indices overflow unread.
                histogram[uint64(2) * rank + (i & uint64(1))] += entry
                flags[rank] = 1
            for block in range(uint64(0), uint64(highest_ranks[feature] + 1), uint64(64)):
                bits = pop_flags(address + block)
                while bits:
                    level = block + find_lowest_bit(bits)
                    bits &= bits - uint64(1)
                    even, odd = level + level, level + level + uint64(1)
                    total += histogram[even] + histogram[odd]
                    histogram[even] = histogram[odd] = 0
                    top += uint64(1)
                    cuts[top] = total & COUNTS_MASK | level << INDEX_SHIFT

        known = float(unpack_counts(total)[0] + unpack_counts(total)[1])
        min_weight = get_min_branch_weight(rules, known, np.int64(2))
        first, last = np.int64(1), np.int64(top) - 1
        while min_weight > 1 and first <= last:
            (a, b), (c, d) = unpack_counts(cuts[first]), unpack_counts(total - cuts[last])
            is_low, is_high = a + b < min_weight - 1e-5, c + d < min_weight - ROUNDING
            if not is_low | is_high:
                break
            first, last = first + is_low, last - is_high
        if first > last:
            continue

        # Impurity is concave in the two counts, so the corners of a block's rectangle bound it.
        step = _CUTS_PER_BLOCK if last - first >= _MIN_BOUNDED_CUTS else _MIN_BOUNDED_CUTS
        best, bound = first, np.int64(2**62)
        lowest = bound
        for cut in range(first, last + 1 if step == _CUTS_PER_BLOCK else first, step):
            bound = min(bound, _compute_impurity(cuts[uint64(cut)], total, table))
        for start in range(first, last + 1, step):
            end = min(start + step, last + 1)
            if step == _CUTS_PER_BLOCK:
                low, high = cuts[uint64(start)], cuts[uint64(end - 1)]
                block_bound = np.int64(2**62)
                for mask in (CLASS_0_MASK, ~CLASS_0_MASK, uint64(0), COUNTS_MASK):
                    corner = low & mask | high & ~mask
                    block_bound = min(block_bound, _compute_impurity(corner, total, table))
                if block_bound > bound + 2 * _FIXED_ROUNDING:
                    continue
            for cut in range(start, end):
                impurity = _compute_impurity(cuts[uint64(cut)], total, table)
                best = cut if impurity < lowest - _FIXED_ROUNDING else best
                lowest = min(lowest, impurity)

        is_separated = lowest == 0 and rules.criterion != GAIN_RATIO
        count_0, count_1 = unpack_counts(total)
        gain = count_0 * count_1 / known - lowest / FIXED_POINT_SCALE
        if len(table):
            gain = (_compute_impurity(total, total, table) - lowest) / FIXED_POINT_SCALE
        values = (
            levels[feature, cuts[1] >> INDEX_SHIFT],
            levels[feature, cuts[uint64(best)] >> INDEX_SHIFT],
            levels[feature, cuts[uint64(best + 1)] >> INDEX_SHIFT],
            levels[feature, cuts[top] >> INDEX_SHIFT],
        )
        gain, threshold = score_cut(rules.criterion, gain, last - first + 1, values)
        if rules.has_merged_ranks:
            threshold = values[1]  # an original rank, for `compute_midpoint`
        if rules.criterion == GAIN_RATIO:
            a, b = unpack_counts(cuts[uint64(best)])
            size, below = uint64(count_0 + count_1), uint64(a + b)
            split_information = table[size] - table[below] - table[size - below]
            scores[position, RATIO] = gain / split_information * FIXED_POINT_SCALE
            gain /= known
        scores[position, GAIN], scores[position, THRESHOLD] = gain, threshold


@compile_helper()
def compute_midpoint(packed: PackedRows, feature: int, start: int, end: int, rank: int) -> float:
    """Return the midpoint of a node's highest value up to an original ``rank``, and its next."""
    below = above = uint64(2**32)
    for i in range(start, end):  # A negative difference wraps to a large one.
        difference = np.int64(packed.ranks[feature, packed.entries[i] >> INDEX_SHIFT]) - rank
        below, above = min(below, uint64(-difference)), min(above, uint64(difference - 1))
    low = np.float64(packed.levels[feature, rank - np.int64(below)])
    return (low + packed.levels[feature, rank + 1 + np.int64(above)]) / 2
