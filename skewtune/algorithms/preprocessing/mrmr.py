"""Minimum-redundancy, maximum-relevance feature selection (Peng, Long and Ding, 2005).

A feature's three levels are held as two bit sets over the rows, so that a contingency table costs
a few population counts, and no features x features matrix is ever formed.
"""

from typing import Any, Self

import numpy as np
from scipy.special import xlogy
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from skewtune.algorithms.numerics.jit import compile_helper, compile_kernel
from skewtune.algorithms.validation import (
    check_features,
    check_number,
    check_training_data,
    make_read_only,
)

#: Scores closer than this, in nats, differ by rounding alone and count as tied.
_TIE_TOLERANCE = 1e-12
#: Features are coded this many at a time, so that three passes over them stay in the cache.
_BLOCK_WIDTH = 2048


def select_mrmr(
    X: np.ndarray, y: np.ndarray, n_features: int = 50, *, threshold: float = 1.0
) -> np.ndarray:
    """Return the indices of up to ``n_features`` columns, in the order that mRMR selects them.

    ``X`` is a finite matrix and ``y`` holds class codes from 0.
    """
    X, n_rows = make_read_only(X), len(X)
    levels = np.zeros((2, (n_rows + 63) // 64, X.shape[1]), dtype=np.uint64)
    for first in np.arange(0, X.shape[1], _BLOCK_WIDTH, dtype=np.uint64):
        _mark_levels(X, first, float(threshold), levels)
    is_member = np.zeros((int(y.max()) + 1, 64 * levels.shape[1]), dtype=bool)
    is_member[y, np.arange(n_rows)] = True
    classes = np.packbits(is_member, axis=1, bitorder="little").view("<u8")
    shares = np.arange(n_rows + 1) / n_rows
    return _select_greedily(
        levels, classes, -xlogy(shares, shares), min(int(n_features), X.shape[1])
    )


class MRMRSelector(SelectorMixin, BaseEstimator):
    """Select features with high mutual information with the class, and low with each other.

    Each feature is coded as below, within or above its mean +- ``threshold`` standard deviations;
    a two-valued feature keeps its two values. The first selected has the most mutual information
    with the class, and each later one maximises that less its mean mutual information with the
    earlier ones. Ties go to the first column, and columns with a single level come last.

    Parameters
    ----------
    n_features_to_select : int, default=50
        A table with fewer columns is kept whole.
    threshold : float, default=1.0
        Half the width of the middle level, in standard deviations.

    Attributes
    ----------
    selected_ : ndarray of shape (n_selected,)
        Column indices in the order selected. ``transform`` keeps the table's own order and values.

    References
    ----------
    Peng, Long and Ding (2005), IEEE Transactions on Pattern Analysis and Machine Intelligence
    27(8), 1226-1238.
    """

    def __init__(self, n_features_to_select: int = 50, *, threshold: float = 1.0) -> None:
        self.n_features_to_select = n_features_to_select
        self.threshold = threshold

    def fit(self, X: Any, y: Any) -> Self:
        """Select the features from a numeric table and its class labels."""
        check_number("n_features_to_select", self.n_features_to_select, 1, integer=True)
        check_number("threshold", self.threshold, 0)
        matrix, _, codes = check_training_data(self, X, y)
        self.selected_ = select_mrmr(
            matrix, codes, self.n_features_to_select, threshold=self.threshold
        )
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected columns. A DataFrame keeps its ids, names and types."""
        check_features(self, X, reset=False)
        table = X if hasattr(X, "iloc") else np.asarray(X)
        return table.take(np.sort(self.selected_), axis=1)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@compile_kernel()
def _mark_levels(X: np.ndarray, first: np.uint64, threshold: float, levels: np.ndarray) -> None:
    """Set the bits of the rows below and above the middle level, for one block of features."""
    n_rows = len(X)
    # Unsigned indices need no wraparound check, so these loops vectorise.
    width = np.uint64(min(_BLOCK_WIDTH, X.shape[1] - np.int64(first)))
    mean, spread, n_inner = np.zeros(_BLOCK_WIDTH), np.zeros(_BLOCK_WIDTH), np.zeros(_BLOCK_WIDTH)
    low, high = np.empty(_BLOCK_WIDTH), np.empty(_BLOCK_WIDTH)
    for j in range(width):
        low[j] = high[j] = X[0, first + j]
    for row in range(n_rows):
        for j in range(width):
            value = X[row, first + j]
            mean[j] += value
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
    for j in range(width):
        mean[j] /= n_rows
    for row in range(n_rows):
        for j in range(width):
            value = X[row, first + j]
            spread[j] += (value - mean[j]) * (value - mean[j])
            n_inner[j] += (low[j] < value) & (value < high[j])
    for j in range(width):
        if n_inner[j]:
            half_width = threshold * np.sqrt(spread[j] / (n_rows - 1))
            low[j], high[j] = mean[j] - half_width, mean[j] + half_width
        else:
            # Both values of an evenly split column lie within one deviation of its mean.
            high[j] = low[j]
    for row in range(n_rows):
        word, bit = row // 64, np.uint64(row % 64)
        for j in range(width):
            levels[0, word, first + j] |= np.uint64(X[row, first + j] < low[j]) << bit
            levels[1, word, first + j] |= np.uint64(X[row, first + j] > high[j]) << bit


@compile_helper()
def _count_bits(word: np.uint64) -> Any:
    """Count set bits, in the form that LLVM turns into one instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@compile_kernel()
def _select_greedily(
    levels: np.ndarray, classes: np.ndarray, terms: np.ndarray, selected_count: int
) -> np.ndarray:
    """Select greedily. ``terms[c]`` is -p ln p at p = c / rows; I(a; b) = H(a) + H(b) - H(a, b)."""
    _, n_words, n_features = levels.shape
    n_rows = len(terms) - 1
    below, above = np.zeros(n_features, np.int64), np.zeros(n_features, np.int64)
    entropy, relevance = np.zeros(n_features), np.zeros(n_features)
    for label in range(len(classes)):
        size = 0
        for word in range(n_words):
            size += _count_bits(classes[label, word])
        for j in range(n_features):
            low = high = 0
            for word in range(n_words):
                low += _count_bits(levels[0, word, j] & classes[label, word])
                high += _count_bits(levels[1, word, j] & classes[label, word])
            below[j] += low
            above[j] += high
            relevance[j] += terms[size] - terms[low] - terms[high] - terms[size - low - high]
    for j in range(n_features):
        entropy[j] = terms[below[j]] + terms[above[j]] + terms[n_rows - below[j] - above[j]]
        # A single level is redundant with nothing, so its score of 0 would beat useful features.
        relevance[j] = relevance[j] + entropy[j] if entropy[j] > 0 else -1e3

    selected = np.empty(selected_count, np.int64)
    redundancy, n_compared = np.zeros(n_features), np.zeros(n_features, np.int64)
    for step in range(selected_count):
        best, weight = -np.inf, 1 / max(step, 1)
        for j in range(n_features):
            # Redundancy only grows, so a feature is compared with further ones only while it
            # could still win. The result is that of comparing them all.
            while relevance[j] - weight * redundancy[j] > best + _TIE_TOLERANCE:
                if n_compared[j] == step:
                    best, selected[step] = relevance[j] - weight * redundancy[j], j
                    break
                other = selected[n_compared[j]]
                ll = lh = hl = hh = 0
                for word in range(n_words):
                    ll += _count_bits(levels[0, word, j] & levels[0, word, other])
                    lh += _count_bits(levels[0, word, j] & levels[1, word, other])
                    hl += _count_bits(levels[1, word, j] & levels[0, word, other])
                    hh += _count_bits(levels[1, word, j] & levels[1, word, other])
                lm, hm = below[j] - ll - lh, above[j] - hl - hh
                ml, mh = below[other] - ll - hl, above[other] - lh - hh
                mm = n_rows - below[j] - above[j] - ml - mh
                joint = terms[ll] + terms[lh] + terms[hl] + terms[hh] + terms[mm]
                joint += terms[lm] + terms[hm] + terms[ml] + terms[mh]
                redundancy[j] += entropy[j] + entropy[other] - joint
                n_compared[j] += 1
        relevance[selected[step]] = -np.inf
    return selected
