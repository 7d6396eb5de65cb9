"""Reading a fitted tree: its rules as text, and the importance of each feature."""

import numpy as np
from scipy.special import xlogy

from skewtune.algorithms.trees.layout import NONE, Nodes


def compute_importances(trees: list[Nodes], n_features: int) -> np.ndarray:
    """Return each feature's share of a tree's information gain, averaged over trees that split."""
    shares = np.zeros(n_features)
    for feature, _, left, weights in trees:
        totals = weights.sum(axis=1)
        information = xlogy(totals, totals) - xlogy(weights, weights).sum(axis=1)
        splits = np.flatnonzero(feature != NONE)
        gains = information[splits] - information[left[splits]] - information[left[splits] + 1]
        shares += _normalise_sum(np.bincount(feature[splits], np.maximum(gains, 0), n_features))
    return _normalise_sum(shares)


def format_tree(tree: Nodes, feature_names: np.ndarray, classes: np.ndarray) -> str:
    """Return a line for each branch. A leaf's ends in its class and ``(weight/errors)``."""
    lines, pending = [], [(0, 0, "")]
    while pending:
        node, depth, test = pending.pop()
        line = "|   " * (depth - 1) + test
        if tree.feature[node] == NONE:
            weights = tree.weights[node]
            errors = _format_weight(weights.sum() - weights.max())
            counts = _format_weight(weights.sum()) + ("" if errors == "0" else f"/{errors}")
            line += f" {classes[weights.argmax()]} ({counts})"
        else:
            name, left = feature_names[tree.feature[node]], int(tree.left[node])
            threshold = str(np.float32(tree.threshold[node])).removesuffix(".0")
            pending.append((left + 1, depth + 1, f"{name} > {threshold}:"))
            pending.append((left, depth + 1, f"{name} <= {threshold}:"))
        lines.append(line)
    return "\n".join(lines).strip()


def _format_weight(weight: float) -> str:
    return f"{weight:.1f}".removesuffix(".0")


def _normalise_sum(values: np.ndarray) -> np.ndarray:
    return values / values.sum() if values.any() else values
