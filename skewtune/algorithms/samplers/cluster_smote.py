"""SMOTE within clusters: which clusters get new rows, how many, and between which parents.

These are the steps of k-means SMOTE (Douzas, Bacao and Last, 2018), for any clustering.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from skewtune.algorithms.numerics.cache import ArrayCache
from skewtune.algorithms.numerics.jit import compile_helper, compile_kernel
from skewtune.algorithms.numerics.neighbours import SHORTLIST_LENGTH, find_nearest_rows
from skewtune.algorithms.numerics.rounding import allocate_largest_remainder
from skewtune.algorithms.validation import make_read_only

#: The most rows of one class whose pairwise distances are stored.
_MAX_TABULATED_ROWS = 1500
#: The mean distance in a cluster with more rows of the class is that of a sample of this size.
_MAX_SAMPLED_ROWS = 2000
_FALLBACK_CACHE_BYTES = 2**24


class Synthesis(NamedTuple):
    """New rows of one class. ``is_fallback`` is True if no cluster passed the filter."""

    parents: np.ndarray
    gaps: np.ndarray
    is_fallback: bool


class ClusterSMOTE:
    """Makes ``n_new`` rows of one class, for any number of clusterings of one table.

    The random draws are fixed, so the result depends on the arguments of the call alone.
    """

    def __init__(
        self, X: np.ndarray, members: np.ndarray, n_new: int, rng: np.random.Generator
    ) -> None:
        self.members = members
        self.fallback_parents = ArrayCache(_FALLBACK_CACHE_BYTES)
        self.draws = rng.random((3, n_new))
        self.gaps = self.draws[2]
        self.rows, size = X[members], len(members)
        self.distances, self.shortlists = np.empty((0, 0)), np.empty((size, 0), np.int32)
        self.sampling_order: np.ndarray | None = None
        if size <= _MAX_TABULATED_ROWS:
            self.distances = squareform(pdist(self.rows))
            length = np.full(size, min(SHORTLIST_LENGTH, size - 1))
            self.shortlists = self._find_neighbours(
                np.zeros(size, np.intp), np.arange(size), np.array([size]), length
            )
        else:
            self.shortlists = find_nearest_rows(self.rows, self.rows, SHORTLIST_LENGTH)
            self.sampling_order = rng.permutation(size)

    def __call__(
        self, labels: np.ndarray, threshold: float, k_neighbors: int, exponent: float
    ) -> Synthesis:
        """Choose the parents of the new rows, given the cluster of every row of the table."""
        totals = np.bincount(labels)
        labels = labels[self.members].astype(np.intp)
        sizes = np.bincount(labels, minlength=len(totals))
        eligible = (((totals - sizes + 1) / (sizes + 1) < threshold) & (sizes > 1)).nonzero()[0]
        if len(eligible):
            parents = self._choose_parents(labels, sizes, eligible, k_neighbors, exponent)
        else:
            one_cluster = np.zeros_like(labels), np.array([len(labels)]), np.zeros(1, np.intp)
            parents = self.fallback_parents.get_or_compute(
                k_neighbors, lambda: self._choose_parents(*one_cluster, k_neighbors, exponent)
            )
        return Synthesis(parents, self.gaps, not len(eligible))

    def _choose_parents(
        self,
        labels: np.ndarray,
        sizes: np.ndarray,
        eligible: np.ndarray,
        k_neighbors: int,
        exponent: float,
    ) -> np.ndarray:
        """Return the parents, given the cluster labels and sizes of the class's rows alone."""
        by_cluster, ends = _sort_by_cluster(labels, len(sizes)), sizes.cumsum()
        starts = ends - sizes
        if len(eligible) > 1:
            # In order of their first rows, so that the numbering of clusters changes nothing.
            eligible = eligible[by_cluster[starts[eligible]].argsort()]
            distances, sampled = np.empty(len(eligible)), by_cluster
            if (order := self.sampling_order) is not None:
                sampled = order[_sort_by_cluster(labels[order], len(sizes))]
            _compute_mean_distances(
                *(make_read_only(self.rows), make_read_only(self.distances)),
                sampled,
                *(starts[eligible], np.minimum(sizes[eligible], _MAX_SAMPLED_ROWS), distances),
            )
            # A softmax of the logarithms of distance^exponent / size, which cannot overflow.
            sparsity = exponent * np.log(np.maximum(distances, 1e-12)) - np.log(sizes[eligible])
            counts = allocate_largest_remainder(np.exp(sparsity - sparsity.max()), len(self.gaps))
            clusters = eligible.repeat(counts)
        else:
            clusters = np.full(len(self.gaps), eligible[0])

        if len(labels) == 1:
            return self.members[np.zeros((len(clusters), 2), np.intp)]
        pairs, lengths = np.empty((len(clusters), 2), np.intp), np.zeros(len(labels), np.intp)
        _draw_pairs(
            *(make_read_only(self.draws), clusters, by_cluster, starts, sizes),
            *(int(k_neighbors), pairs, lengths),
        )
        neighbours = self._find_neighbours(labels, by_cluster, ends, lengths)
        pairs[:, 1] = neighbours[pairs[:, 0], pairs[:, 1]]
        return self.members[pairs]

    def _find_neighbours(
        self, labels: np.ndarray, by_cluster: np.ndarray, ends: np.ndarray, lengths: np.ndarray
    ) -> np.ndarray:
        """Return each row's ``lengths[row]`` nearest other rows of its cluster, nearest first."""
        neighbours = np.zeros((len(labels), lengths.max()), np.int32)
        _list_neighbours(
            *(make_read_only(self.rows), make_read_only(self.distances)),
            *(make_read_only(self.shortlists, np.int32), labels, by_cluster),
            *(ends, lengths, np.empty(neighbours.shape[1]), neighbours),
        )
        return neighbours


def draw_plain_smote(
    X: np.ndarray, y: np.ndarray, counts: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the parents and gaps of ``counts[code]`` new rows of each class, with 5 neighbours."""
    rng, parents, gaps = np.random.default_rng(seed), np.empty((0, 2), np.intp), np.empty(0)
    for code in counts.nonzero()[0]:
        smote = ClusterSMOTE(X, np.flatnonzero(y == code), counts[code], rng)
        synthesis = smote(np.zeros_like(y), np.inf, 5, 0.0)
        parents, gaps = np.vstack([parents, synthesis.parents]), np.append(gaps, synthesis.gaps)
    return parents, gaps


def _sort_by_cluster(labels: np.ndarray, n_clusters: int) -> np.ndarray:
    # NumPy's stable sort of 16-bit integers is a radix sort.
    return (labels.astype(np.uint16) if n_clusters <= 2**16 else labels).argsort(kind="stable")


@compile_kernel()
def _draw_pairs(
    draws: np.ndarray,
    clusters: np.ndarray,
    by_cluster: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    k_neighbors: int,
    pairs: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Write each new row's first parent and its second's rank, and the neighbours each needs."""
    for row in range(len(clusters)):
        start, size = starts[clusters[row]], sizes[clusters[row]]
        pairs[row, 0] = first = by_cluster[start + np.int64(draws[0, row] * size)]
        pairs[row, 1] = rank = np.int64(draws[1, row] * min(size - 1, k_neighbors))
        lengths[first] = max(lengths[first], rank + 1)


@compile_helper(fastmath={"reassoc"}, forceinline=True)  # Reassociation lets the sum vectorise.
def _get_distance(rows: np.ndarray, distances: np.ndarray, first: int, second: int) -> float:
    if len(distances):
        return distances[first, second]
    total = 0.0
    for feature in range(rows.shape[1]):
        difference = rows[first, feature] - rows[second, feature]
        total += difference * difference
    return np.sqrt(total)


@compile_kernel()
def _compute_mean_distances(
    rows: np.ndarray,
    distances: np.ndarray,
    by_cluster: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    means: np.ndarray,
) -> None:
    for cluster in range(len(starts)):
        start, size, total = starts[cluster], sizes[cluster], 0.0
        for i in range(start, start + size):
            for j in range(start, i):
                total += _get_distance(rows, distances, by_cluster[i], by_cluster[j])
        means[cluster] = 2 * total / (size * (size - 1))


@compile_kernel()
def _list_neighbours(
    rows: np.ndarray,
    distances: np.ndarray,
    shortlists: np.ndarray,
    labels: np.ndarray,
    by_cluster: np.ndarray,
    cluster_ends: np.ndarray,
    lengths: np.ndarray,
    nearest: np.ndarray,
    neighbours: np.ndarray,
) -> None:
    """Filter each row's shortlist by cluster; if too few rows remain, scan the whole cluster."""
    for row in range(len(labels)):
        length, label, count = lengths[row], labels[row], 0
        for rank in range(shortlists.shape[1]):
            if count == length:
                break
            other = neighbours[row, count] = shortlists[row, rank]
            count += (labels[other] == label) & (other != row)
        if count == length:
            continue
        count = 0
        for index in range(cluster_ends[label - 1] if label else 0, cluster_ends[label]):
            other = by_cluster[index]
            distance = _get_distance(rows, distances, row, other)
            if other == row or (count == length and distance >= nearest[length - 1]):
                continue
            count += count < length
            rank = count - 1
            while rank > 0 and nearest[rank - 1] > distance:
                neighbours[row, rank], nearest[rank] = neighbours[row, rank - 1], nearest[rank - 1]
                rank -= 1
            neighbours[row, rank], nearest[rank] = other, distance
