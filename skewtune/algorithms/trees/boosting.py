"""C5.0: one pruned tree, and its own kind of boosting, which is not AdaBoost."""

import math
from dataclasses import dataclass

import numpy as np

from skewtune.algorithms.trees.builder import TreeBuilder
from skewtune.algorithms.trees.layout import GAIN_RATIO, MIN_CASES, NONE, GrowthRules, Nodes
from skewtune.algorithms.trees.postprocessing import compact_nodes, prune_globally
from skewtune.algorithms.trees.prediction import sum_leaves
from skewtune.algorithms.trees.table import RankedTable, ThreadPool, transpose_features


@dataclass
class C50Model:
    """One C5.0 tree, or the trees of its boosting."""

    trees: list[Nodes]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return one tree's smoothed class proportions, or several trees' shares of the vote."""
        return self.classify(X)[1]

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return each row's class code. A single tree uses its unsmoothed proportions."""
        return self.classify(X)[0]

    def classify(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the results of `predict` and `predict_proba`."""
        values = transpose_features(X)
        row_range = np.arange(values.shape[1])
        votes = np.zeros((len(row_range), self.trees[0].weights.shape[1]))
        for tree in self.trees:
            sums = sum_leaves(tree, values)[0].T
            classes = _choose_classes(sums[:, :-1], tree)
            smoothed = smooth_proportions(tree, sums)
            if len(self.trees) == 1:
                return classes, smoothed
            votes[row_range, classes] += smoothed[row_range, classes]
        return _choose_classes(votes, self.trees[0]), votes / votes.sum(axis=1, keepdims=True)


def fit_c50(
    table: RankedTable,
    rows: np.ndarray | None = None,
    *,
    trials: int = 1,
    global_pruning: bool = True,
    n_threads: int = 1,
) -> C50Model:
    """Fit C5.0 with the defaults of R's C50. Boosting can stop short of ``trials`` trees."""
    rows = np.flatnonzero(table.make_mask(rows))
    y, row_range = table.columns.y[rows], np.arange(len(rows))
    weights, votes = np.ones(len(rows)), np.zeros((len(rows), table.n_classes))
    rules, trees = make_c50_rules(table), []
    #: The weight of a row that no tree has misclassified.
    base_weight = 1.0
    with ThreadPool(n_threads) as threads:
        for trial in range(trials):
            min_weight = base_weight + 0.001 if len(rows) > 4001 and base_weight <= 0.2 else 0.0
            tree = fit_c50_tree(
                *(table, rows, weights if trial else None, rules),
                min_weight=min_weight,
                regrow=trial == 0,
                global_pruning=global_pruning,
                threads=threads,
            )
            trees.append(tree)
            if trial == trials - 1:
                break
            if trial == 0:
                # A later tree splits only a node whose weight gave the first tree 2 leaves.
                leaves_per_row = 1.1 * np.count_nonzero(tree.feature == NONE) / len(rows)
                rules = rules._replace(min_split=max(rules.min_split, 1.5 / leaves_per_row))

            classes, sums = _classify_training(tree, table, rows)
            votes[row_range, classes] += sums[row_range, classes]
            if (
                trial + 1 > trials / 2
            ):  # Drop the rows whose vote the remaining trees cannot reverse.
                weights[_compute_row_maxima(votes) - votes[row_range, y] > trials - 1 - trial] = 0.0
            is_weighted = weights > 0
            is_wrong = is_weighted & (classes != y)
            error_weight, correct_weight = weights[is_wrong].sum(), weights[~is_wrong].sum()
            n_weighted = np.count_nonzero(is_weighted)
            if error_weight < 0.1:
                break
            if error_weight / n_weighted >= 0.49 or (trial > 0 and len(tree.feature) == 1):
                trees = trees[: max(trial, 1)]
                break
            shift = (correct_weight - error_weight) / 4
            scale = n_weighted / (error_weight + correct_weight)
            shrinkage = scale * (1 - shift / correct_weight)
            increased = scale * (weights + shift / np.count_nonzero(is_wrong))
            weights = np.where(is_wrong, increased, np.maximum(0.001, shrinkage * weights))
            weights *= is_weighted
            base_weight *= shrinkage
    return C50Model(trees if len(trees) > 2 else trees[:1])


def make_c50_rules(table: RankedTable) -> GrowthRules:
    """Return the rules for the first tree."""
    return GrowthRules(GAIN_RATIO, table.n_features, MIN_CASES, 2 * MIN_CASES)


def fit_c50_tree(
    table: RankedTable,
    rows: np.ndarray,
    weights: np.ndarray | None,
    rules: GrowthRules,
    *,
    min_weight: float = 0.0,
    regrow: bool = True,
    global_pruning: bool = True,
    threads: ThreadPool | None = None,
) -> Nodes:
    """Grow a tree on the sorted ``rows`` with more than ``min_weight``, and prune it on all.

    ``weights`` has an entry for each of ``rows``, and a mean of 1.
    """
    masks = table.make_mask(rows)
    table_weights = None if weights is None else np.bincount(rows, weights, table.n_rows)
    builder = TreeBuilder(table, masks, rules, table_weights, threads=threads, allow_packed=False)
    builder.grow_trees(min_weight)
    builder.prune_trees(regrow=regrow)
    tree = compact_nodes(builder.get_nodes(), table.columns, masks)
    if not global_pruning:
        return tree
    if table.is_complete:
        leaves = tree.weights[tree.feature == NONE]
        errors = leaves.sum() - leaves.max(axis=1).sum()
    else:
        is_wrong = _classify_training(tree, table, rows)[0] != table.columns.y[rows]
        errors = is_wrong.sum() if weights is None else weights[is_wrong].sum()
    prune_globally(tree, math.sqrt(max(errors * (1 - errors / len(rows)), 0.0)))
    return compact_nodes(tree, table.columns, masks)


def smooth_proportions(tree: Nodes, sums: np.ndarray) -> np.ndarray:
    """Turn ``sum_leaves`` into probabilities, as if each leaf also held one row like the root's."""
    weight = sums[:, -1:]
    return (weight * sums[:, :-1] + tree.weights[0] / tree.weights[0].sum()) / (weight + 1)


def _classify_training(
    tree: Nodes, table: RankedTable, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """While R's C50 trains, ties go to the first class; only its predictions favour the root's."""
    sums = sum_leaves(tree, table.columns.values)[0].T[rows]
    return sums[:, :-1].argmax(axis=1), sums


def _choose_classes(scores: np.ndarray, tree: Nodes) -> np.ndarray:
    """Return each row's top-scoring class. Ties go to the root's class, and else to the first."""
    default = tree.weights[0].argmax()
    return np.where(
        scores[:, default] == _compute_row_maxima(scores), default, scores.argmax(axis=1)
    )


def _compute_row_maxima(scores: np.ndarray) -> np.ndarray:
    # Reducing along a short last axis is about 20 times slower.
    return np.ascontiguousarray(scores.T).max(axis=0)
