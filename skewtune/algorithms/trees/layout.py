"""The arrays that the tree kernels share with Python, and the meaning of their entries."""

from typing import NamedTuple

import numpy as np

from skewtune.stored_types import register_stored_type

#: The split criteria.
GINI, ENTROPY, GAIN_RATIO = range(3)
#: A kernel's status codes. After any but DONE, the caller handles it and calls the kernel again.
DONE, NEEDS_MEMORY, NEEDS_SCORES, NEEDS_REGROWTH = range(4)
#: The columns of ``Traversal.spans``: a node's rows, the first free slot, and the next step.
START, END, FREE, NEXT = range(4)
#: The entries of ``Traversal.state``. N_ROOTS counts the trees that have not been started.
STEP, N_NODES, N_ROOTS, RANDOM, REPLACED, SUBSET_SIZE = range(6)
#: The columns of ``Traversal.scores``; those of ``WeightedRows.cuts``, where class weights follow.
GAIN, RATIO, THRESHOLD = range(3)
RANK, SCORE, BELOW, CLASSES = range(4)
#: The feature of a leaf; as a step, the end of a tree.
NONE = -1
#: The width of each class's count in a packed entry.
COUNT_BITS = 20
CLASS_1_SHIFT, INDEX_SHIFT = np.uint64(COUNT_BITS), np.uint64(2 * COUNT_BITS)
CLASS_0_MASK, COUNTS_MASK = np.uint64(2**COUNT_BITS - 1), np.uint64(2 ** (2 * COUNT_BITS) - 1)
#: `PackedRows` computes impurities as integer multiples of the inverse of this.
FIXED_POINT_SCALE = 2.0**36
#: Sums that differ by less are taken as equal.
ROUNDING = 1e-9
#: C5.0's minCases.
MIN_CASES = 2.0


@register_stored_type("tree_nodes", ("feature", "threshold", "left", "weights"))
class Nodes(NamedTuple):
    """Trees, with an entry for each node. A child comes after its parent, and roots come first."""

    #: The feature tested, or NONE. Values up to the threshold go left.
    feature: np.ndarray
    threshold: np.ndarray
    #: The left child. The right one follows it.
    left: np.ndarray
    #: The training weight of each class.
    weights: np.ndarray


class GrowthRules(NamedTuple):
    """The split criterion and the stopping rules."""

    criterion: int
    #: The number of features drawn at each node.
    n_drawn: int
    #: The minimum weight of a branch, and of a node that may be split.
    min_branch: float
    min_split: float
    #: Whether the ranks are those of `RankedTable.merged_columns`.
    has_merged_ranks: bool = False


class Subsets(NamedTuple):
    """The training rows of the trees. Root r belongs to subset ``r // max(n_bootstraps, 1)``."""

    masks: np.ndarray
    #: A weight for each row of the table; empty for unit weights.
    weights: np.ndarray
    #: A bootstrap draws uniformly from these indices into ``rows``; if empty, from ``rows``.
    lookup: np.ndarray
    #: Buffers for the current subset's rows, and for their weights in the current tree.
    rows: np.ndarray
    row_weights: np.ndarray
    #: The number of trees on bootstrap samples of each subset; 0 for one tree on the subset itself.
    n_bootstraps: int
    #: The random state at the start of each subset.
    seed: int


class Traversal(NamedTuple):
    """The state of the trees under construction, and the current node's features and scores."""

    spans: np.ndarray
    state: np.ndarray
    features: np.ndarray
    scores: np.ndarray


class WeightedRows(NamedTuple):
    """The general form of the rows. Each node owns a span of ``rows`` and ``weights``.

    The other arrays are buffers for scoring a feature; each thread has its own.
    """

    rows: np.ndarray
    weights: np.ndarray
    #: The weight of each class at each rank, and whether a rank occurs. Zero between uses.
    histogram: np.ndarray
    flags: np.ndarray
    #: For each rank that occurs, the weights up to it and the score of cutting after it.
    cuts: np.ndarray
    #: x log2 x for integers; empty if weights can be fractional.
    x_log_x: np.ndarray


class PackedRows(NamedTuple):
    """The faster form for two classes, integer weights and no missing values.

    An entry holds, from its lowest bits up, the weight in class 0, the weight in class 1 and a row
    index (in ``cuts``, a rank), so one integer addition sums both classes.
    """

    entries: np.ndarray
    #: As in `WeightedRows`, but the two or four cells of a rank hold packed partial sums.
    histogram: np.ndarray
    flags: np.ndarray
    cuts: np.ndarray
    #: x log2 x in fixed point; empty for Gini's criterion.
    x_log_x: np.ndarray
    #: The table's own ranks and levels, from which a cut between merged ranks gets its threshold.
    ranks: np.ndarray
    levels: np.ndarray
