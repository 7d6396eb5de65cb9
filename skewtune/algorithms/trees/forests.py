"""The models that average their leaves' class proportions: CART, J48 and random forests.

Each function takes ``masks`` of shape (n_subsets, n_rows), by default one subset of all rows, and
fits one model per subset. ``weights`` has an entry per row, and is allowed only with one subset.
"""

import math
from dataclasses import dataclass

import numpy as np

from skewtune.algorithms.trees.boosting import make_c50_rules
from skewtune.algorithms.trees.builder import TreeBuilder
from skewtune.algorithms.trees.layout import ENTROPY, GINI, GrowthRules, Nodes
from skewtune.algorithms.trees.postprocessing import compact_nodes
from skewtune.algorithms.trees.prediction import sum_leaves
from skewtune.algorithms.trees.table import RankedTable, transpose_features
from skewtune.stored_types import register_stored_type


@register_stored_type("forest", ("nodes", "n_trees"))
@dataclass
class Forest:
    """``n_trees`` trees for each subset that was fitted."""

    nodes: Nodes
    n_trees: int = 1

    def predict_subsets(self, values: np.ndarray, n_subsets: int) -> np.ndarray:
        """Return probabilities by subset, row and class, given `transpose_features` of the rows."""
        sums = sum_leaves(self.nodes, values, n_trees=self.n_trees, n_subsets=n_subsets)
        return sums[:, :-1].transpose(0, 2, 1) / self.n_trees

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the mean class proportions of the leaves that each row reaches."""
        return self.predict_subsets(transpose_features(X), 1)[0]

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return each row's most probable class code."""
        return self.predict_proba(X).argmax(axis=1)


def fit_tree(
    table: RankedTable,
    masks: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    *,
    seed: int,
    min_leaf: int = 1,
) -> Forest:
    """Fit an unpruned Gini tree. ``seed`` breaks ties between features."""
    masks = table.make_mask() if masks is None else masks
    rules = GrowthRules(GINI, table.n_features, float(min_leaf), 2.0 * min_leaf)
    weights = None if weights is None else weights / weights[masks[0]].min()
    builder = TreeBuilder(table, masks, rules, weights, seed=seed)
    builder.grow_trees()
    return Forest(builder.get_nodes())


def fit_forest(
    table: RankedTable,
    masks: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    *,
    seed: int,
    n_trees: int = 100,
    min_leaf: int = 1,
    weka: bool = False,
) -> Forest:
    """Fit a random forest, drawing each bootstrap sample in proportion to ``weights``.

    A split is chosen by Gini among sqrt(d) of the d features or, with ``weka``, by entropy among
    floor(log2 d) + 1.
    """
    masks = table.make_mask() if masks is None else masks
    n_drawn = table.n_features.bit_length() if weka else math.isqrt(table.n_features)
    rules = GrowthRules(ENTROPY if weka else GINI, n_drawn, float(min_leaf), 2.0 * min_leaf)
    builder = TreeBuilder(table, masks, rules, weights, seed=seed, n_trees=n_trees)
    builder.grow_trees()
    return Forest(builder.get_nodes(), n_trees)


def fit_j48(
    table: RankedTable, masks: np.ndarray | None = None, weights: np.ndarray | None = None
) -> Forest:
    """Fit a tree like Weka's J48: C5.0's, without its regrowth, global pruning or smoothing."""
    masks = table.make_mask() if masks is None else masks
    weights = None if weights is None else weights / weights[masks[0]].mean()
    builder = TreeBuilder(table, masks, make_c50_rules(table), weights)
    builder.grow_trees()
    builder.prune_trees(regrow=False)
    return Forest(compact_nodes(builder.get_nodes(), table.columns, masks))
