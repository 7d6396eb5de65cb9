"""The one tree engine, behind C5.0, the committee's tree and the forests.

Rank a table once, then fit any number of models on subsets of its rows.
"""

from skewtune.algorithms.trees.boosting import C50Model, fit_c50
from skewtune.algorithms.trees.forests import Forest, fit_forest, fit_j48, fit_tree
from skewtune.algorithms.trees.table import RankedTable

__all__ = [
    "C50Model",
    "Forest",
    "RankedTable",
    "fit_c50",
    "fit_forest",
    "fit_j48",
    "fit_tree",
]
