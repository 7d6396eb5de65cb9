"""Regression trees with random thresholds, averaged (extra trees) or boosted.

A split tries one threshold per feature, drawn between the values of two of the node's rows, so
growing needs no sorting or binning, and an ensemble's prediction is smooth in each feature.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from skewtune.algorithms.numerics.jit import compile_helper, compile_kernel
from skewtune.errors import InputError
from skewtune.stored_types import register_stored_type

_PREDICTION_BLOCK = 128
# Rows are padded to a multiple of this many features, so that the sums have no scalar remainder.
_VECTOR_WIDTH = 8


class TreeSettings(NamedTuple):
    """How to grow an ensemble. A ``learning_rate`` of 0 averages the trees instead of boosting."""

    tree_count: int
    #: Features that a node tries.
    draw_count: int
    max_depth: int
    min_leaf_rows: int
    #: The share of the rows that each tree learns from.
    row_share: float = 1.0
    learning_rate: float = 0.0
    #: Added to the summed curvature of a leaf.
    l2_penalty: float = 0.0
    #: Further thresholds that a node tries, shared equally by the features of over two values.
    extra_draw_count: int = 0


@register_stored_type(
    "random_threshold_trees",
    ("features", "thresholds", "children", "values", "roots", "depths", "intercept", "gains"),
)
@dataclass
class TreeEnsemble:
    """Nodes as flat arrays. A row above a node's threshold goes to ``children + 1``.

    A leaf is its own child and has an infinite threshold.
    """

    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    values: np.ndarray
    roots: np.ndarray
    depths: np.ndarray
    intercept: float
    #: Each feature's summed reduction of the loss.
    gains: np.ndarray

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray,
        settings: TreeSettings,
        seed: int,
    ) -> Self:
        """Fit a 0/1 ``target`` that has both values, on float32 rows with positive ``weights``."""
        maxima, rate = X.max(axis=0), weights @ target / weights.sum()
        # A feature gets a further threshold from each further copy of its column.
        sources = np.arange(X.shape[1], dtype=np.uint32)
        if settings.extra_draw_count:
            continuous = sources[((maxima > X) & (X.min(axis=0) < X)).any(axis=0)]
            copy_count = settings.extra_draw_count // max(len(continuous), 1)
            sources = np.append(sources, continuous.repeat(copy_count))
        row_count, feature_count = len(X), len(sources)
        leaf_count = min(2**settings.max_depth, max(row_count // settings.min_leaf_rows, 1))
        capacity = 2 * leaf_count * settings.tree_count
        features, children = np.empty((2, capacity), dtype=np.uint32)
        thresholds, values = np.empty((2, capacity), dtype=np.float32)
        roots, depths = np.zeros((2, settings.tree_count), dtype=np.uint32)
        intercept = float(np.log(rate / (1 - rate)) if settings.learning_rate else rate)
        padded = np.zeros((row_count, feature_count + -feature_count % _VECTOR_WIDTH), np.float32)
        padded[:, :feature_count] = X[:, sources]
        gains = np.zeros(feature_count)
        count = _grow_trees(
            padded,
            maxima[sources],
            target.astype(np.float32),
            weights.astype(np.float32),
            min(int(settings.draw_count) + feature_count - X.shape[1], feature_count),
            *map(int, settings[2:4]),
            *map(float, settings[4:7]),
            np.random.SeedSequence(seed).generate_state(1, np.uint64),
            np.full(row_count, intercept, dtype=np.float32),
            *np.empty((2, row_count), dtype=np.uint32),
            *np.empty((2, row_count), dtype=np.float32),
            np.zeros((4, padded.shape[1]), dtype=np.float32),
            np.empty((settings.max_depth + 2, 4), dtype=np.int64),
            np.arange(feature_count, dtype=np.uint32),
            *(features, thresholds, children, values, roots, depths, gains),
        )
        features, children = features[:count], children[:count].copy()
        thresholds, values = thresholds[:count].copy(), values[:count].copy()
        gains = np.bincount(sources, gains)
        return cls(sources[features], thresholds, children, values, roots, depths, intercept, gains)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return each float32 row's log odds if boosted, and else its mean leaf frequency."""
        # The kernel does not check bounds, and the arrays may come from a file.
        if not (
            len(self.features) == len(self.thresholds) == len(self.children) == len(self.values)
            and len(self.roots) == len(self.depths)
            and self.features.dtype == self.children.dtype == self.roots.dtype == np.uint32
            and self.features.max() < X.shape[1]
            and self.roots.max() < len(self.values)
            and (self.children < len(self.values) - (self.thresholds < np.inf)).all()
        ):
            raise InputError("The model's tree arrays are inconsistent. Fit the model again.")
        totals = np.full(len(X), self.intercept)
        nodes = self.features, self.thresholds, self.children, self.values
        buffer = np.empty(_PREDICTION_BLOCK, dtype=np.uint32)
        _sum_leaves(np.ascontiguousarray(X), *nodes, self.roots, self.depths, buffer, totals)
        return totals


@compile_helper()
def _draw_bits(state: np.ndarray) -> np.uint64:
    """Return 64 random bits (SplitMix64)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compile_helper()
def _scale_bits(bits: np.uint64, count: int) -> np.uint64:
    """Map the low 32 of ``bits`` to an index below ``count``."""
    return ((bits & np.uint64(0xFFFFFFFF)) * np.uint64(count)) >> np.uint64(32)


@compile_kernel()
def _grow_trees(
    X: np.ndarray,
    maxima: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    draw_count: int,
    max_depth: int,
    min_leaf_rows: int,
    row_share: float,
    learning_rate: float,
    l2_penalty: float,
    state: np.ndarray,
    margins: np.ndarray,
    rows: np.ndarray,
    scratch: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    sums: np.ndarray,
    stack: np.ndarray,
    order: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    gains: np.ndarray,
) -> int:
    """Grow every tree depth first, and return the number of nodes."""
    zero, one, node_count = np.float32(0), np.float32(1), 0
    row_count, feature_count = len(X), len(order)
    cuts, left_totals, left_weights, left_sizes = sums[0], sums[1], sums[2], sums[3]
    # Summing every feature with vector instructions beats gathering a large share of them.
    is_dense = 6 * draw_count >= X.shape[1]
    for tree in range(len(roots)):
        size = 0
        for row in range(row_count):
            rows[size] = row
            size += _scale_bits(_draw_bits(state), 65536) < row_share * 65536
        for index in range(size):
            row = rows[index]
            fitted = one / (one + np.exp(-margins[row])) if learning_rate else margins[row]
            residuals[row] = weights[row] * (target[row] - fitted)
            curvatures[row] = weights[row] * (fitted * (one - fitted) if learning_rate else one)
        roots[tree] = node_count
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = node_count, 0, size, 0
        node_count, height = node_count + 1, 1
        while height:
            height -= 1
            node, depth = stack[height, 0], stack[height, 3]
            start, stop = np.uint64(stack[height, 1]), np.uint64(stack[height, 2])
            size = stack[height, 2] - stack[height, 1]
            total, weight, positives = zero, zero, zero
            for index in range(start, stop):
                total += residuals[rows[index]]
                weight += curvatures[rows[index]]
                positives += target[rows[index]]
            step = total / (weight + l2_penalty + 1e-12)
            values[node] = step * learning_rate if learning_rate else step / len(roots)
            features[node], thresholds[node], children[node] = 0, np.inf, node
            is_pure = not learning_rate and (positives == 0 or positives == size)
            if depth == max_depth or size < 2 * min_leaf_rows or is_pure:
                continue

            best_gain, valid_count, drawn = 0.0, 0, 0
            # Draws that cannot split the node, such as constant features, are made up for.
            while valid_count < draw_count and drawn < min(feature_count, 3 * draw_count):
                first, drawn = drawn, min(drawn + draw_count, feature_count)
                for draw in range(first, drawn):
                    bits = _draw_bits(state)
                    other = draw + np.int64(_scale_bits(bits, feature_count - draw))
                    order[draw], order[other] = order[other], order[draw]
                    feature, share = order[draw], (np.float32(bits >> np.uint64(54)) + 0.5) / 1024
                    bits = _draw_bits(state)
                    a = X[rows[start + _scale_bits(bits, size)], feature]
                    b = X[rows[start + _scale_bits(bits >> np.uint64(32), size)], feature]
                    # A tie is cut just outside the tied value, so that rounding cannot move it.
                    offset = (-1e-5 if a == maxima[feature] else 1e-5) * abs(a)
                    cuts[feature] = a + ((b - a) * share if a != b else offset)
                    left_totals[feature] = left_weights[feature] = left_sizes[feature] = zero
                for index in range(start, stop):
                    row = rows[index]
                    residual, curvature = residuals[row], curvatures[row]
                    if is_dense:
                        for column in range(np.uint64(X.shape[1])):
                            is_left = np.float32(X[row, column] <= cuts[column])
                            left_totals[column] += is_left * residual
                            left_weights[column] += is_left * curvature
                            left_sizes[column] += is_left
                    else:
                        for draw in range(np.uint64(first), np.uint64(drawn)):
                            feature = order[draw]
                            is_left = np.float32(X[row, feature] <= cuts[feature])
                            left_totals[feature] += is_left * residual
                            left_weights[feature] += is_left * curvature
                            left_sizes[feature] += is_left
                for draw in range(first, drawn):
                    feature = order[draw]
                    left_size = left_sizes[feature]
                    if left_size < min_leaf_rows or size - left_size < min_leaf_rows:
                        continue
                    left, right = left_totals[feature], total - left_totals[feature]
                    gain = left * left / (left_weights[feature] + l2_penalty + 1e-6) - total * step
                    gain += (
                        right * right / (abs(weight - left_weights[feature]) + l2_penalty + 1e-6)
                    )
                    if gain > best_gain:
                        best_gain, features[node], thresholds[node] = gain, feature, cuts[feature]
                    valid_count += 1
                    if valid_count == draw_count:
                        break
            if best_gain <= 0:
                continue

            feature, threshold = features[node], thresholds[node]
            gains[feature] += best_gain
            middle, right_size = start, np.uint64(0)
            for index in range(start, stop):
                row = rows[index]
                goes_right = X[row, feature] > threshold
                rows[middle] = scratch[right_size] = row
                middle += np.uint64(not goes_right)
                right_size += np.uint64(goes_right)
            for index in range(right_size):
                rows[middle + index] = scratch[index]
            children[node] = node_count
            if depth >= depths[tree]:
                depths[tree] = depth + 1
            for side in range(2):
                stack[height, 0], stack[height, 3] = node_count, depth + 1
                stack[height, 1] = middle if side else start
                stack[height, 2] = stop if side else middle
                node_count, height = node_count + 1, height + 1

        if not depths[tree]:
            values[roots[tree]] = 0  # An unsplit root holds only the noise of the row sample.
        elif learning_rate:
            for row in range(row_count):
                scratch[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(row_count):
                    at = scratch[row]
                    scratch[row] = children[at] + (X[row, features[at]] > thresholds[at])
            for row in range(row_count):
                margins[row] += values[scratch[row]]
    return node_count


@compile_kernel()
def _sum_leaves(
    X: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    nodes: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add each row's leaf values. A block of rows descends together, without branches."""
    for first in range(0, len(totals), len(nodes)):
        start, size = np.uint64(first), np.uint64(min(len(nodes), len(totals) - first))
        for tree in range(len(roots)):
            for row in range(size):
                nodes[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(size):
                    at = nodes[row]
                    nodes[row] = children[at] + (X[start + row, features[at]] > thresholds[at])
            for row in range(size):
                totals[start + row] += values[nodes[row]]
