"""Samples that are far closer to each other than to any other sample.

Among independent samples on a manifold of dimension D, the distances to the k-th and the next
neighbour satisfy ``k * D * log(d[k + 1] / d[k]) ~ Exponential(1)``, whatever the local density.
The visits of one subject end in a much larger gap.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skewtune.tables.checks.matrix import FeatureMatrix
from skewtune.tables.checks.neighbours import find_neighbours
from skewtune.tables.checks.partitions import (
    Relation,
    connect_rows,
    contains_whole_classes,
    count_groups,
    get_group_sizes,
    has_shared_labels,
    isolate_rows,
    merge_partitions,
)

_MIN_ROWS = 16
_MAX_NEIGHBOURS = 32
# The largest ratio of a cluster's radius to the distance of the next sample: for any cluster,
# for one that is accepted alone, and for one in a table where most samples are in clusters.
_MAX_RATIO, _MAX_ISOLATED_RATIO, _MAX_WIDESPREAD_RATIO = 0.85, 0.4, 0.6
_MAX_CONTINUOUS_TIE_RATE = 0.1


@dataclass(frozen=True)
class NeighbourGraph:
    """The nearest neighbours of some distinct ``rows`` of a table.

    Attributes
    ----------
    rows, y, points : ndarray
        Row indices, their labels and their coordinates.
    indices, distances : ndarray of shape (len(rows), neighbour count)
        Positions in ``rows``, nearest first.
    continuous_count : int
        The number of features with few ties, which bounds the dimension.
    """

    rows: np.ndarray
    y: np.ndarray
    points: np.ndarray
    indices: np.ndarray
    distances: np.ndarray
    continuous_count: int

    @classmethod
    def from_rows(
        cls,
        matrix: FeatureMatrix,
        y: np.ndarray,
        rows: np.ndarray,
        neighbour_count: int = _MAX_NEIGHBOURS,
        tree_count: int = 0,
    ) -> NeighbourGraph:
        """Return the graph of ``rows``; see `find_neighbours`."""
        points = matrix.embed_rows(rows)[0]
        indices, distances = find_neighbours(
            points, min(neighbour_count, len(rows) // 2), tree_count
        )
        is_continuous = (matrix.tie_rates < _MAX_CONTINUOUS_TIE_RATE) & ~matrix.is_text
        # Rounded values that tie are not at distance 0: add the variance of their rounding errors.
        distances = np.sqrt(distances**2 + 2 * np.sum(matrix.tie_rates[is_continuous] ** 2))
        # Many coarse features together also separate samples finely.
        coarse_count = int(np.sum(~is_continuous & (matrix.tie_rates < 0.7)))
        continuous_count = int(is_continuous.sum()) + max(0, coarse_count - 20) // 4
        return cls(rows, y[rows], points, indices, distances, continuous_count)

    @cached_property
    def gaps(self) -> np.ndarray:
        """``log(d[k + 1] / d[k])`` for each row and each k from 1."""
        return np.diff(np.log(self.distances), axis=1)

    @cached_property
    def dimension(self) -> float:
        """The intrinsic dimension, by maximum likelihood (Levina and Bickel, 2004)."""
        scaled = self.gaps * np.arange(1, self.gaps.shape[1] + 1)
        estimate = 1 / max(float(np.median(scaled[:, 2:].mean(axis=1))), 1e-9)
        return min(estimate, self.continuous_count)

    @cached_property
    def _largest_gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the number of neighbours before its largest gap, and that gap."""
        gaps = self.gaps[:, : max(3, len(self.rows) // 8)]
        # The weight keeps a chance gap inside a cluster from winning over the gap around it.
        counts = 1 + np.argmax(gaps * np.arange(1, gaps.shape[1] + 1) ** 0.25, axis=1)
        return counts, gaps[np.arange(len(gaps)), counts - 1]

    def find_clusters(self, max_ratio: float, min_score: float = 0) -> np.ndarray:
        """Return the groups of rows that precede each other's largest gap.

        The gap must give a distance ratio of at most ``max_ratio``, and have a probability of at
        most ``exp(-min_score)`` among independent samples.
        """
        counts, gaps = self._largest_gaps
        is_eligible = (gaps >= -np.log(max_ratio)) & (counts * gaps * self.dimension >= min_score)
        first, second, _ = self._find_mutual_pairs(counts * is_eligible)
        return self._connect_rows(first, second)

    def extend_clusters(self, codes: np.ndarray) -> np.ndarray:
        """Add the rows that are as close as the clustered ones, but have no clear gap."""
        sizes = get_group_sizes(codes)
        is_inside = codes[self.indices] == codes[:, None]
        radius = 1.3 * np.quantile(self.distances[is_inside], 0.95)
        usual_size, large_size = np.quantile(sizes[sizes > 1], [0.5, 0.9]).round().astype(int)
        first, second, distances = self._find_mutual_pairs(np.full(len(codes), large_size - 1))
        is_linked = (distances <= radius) & (np.maximum(sizes[first], sizes[second]) < large_size)
        is_linked &= np.minimum(sizes[first], sizes[second]) < usual_size
        return merge_partitions(codes, self._connect_rows(first[is_linked], second[is_linked]))

    def measure_distance_ratio(self, codes: np.ndarray) -> float:
        """Return the median distance to the nearest row over that to the nearest outside row."""
        is_inside = codes[self.indices] == codes[:, None]
        outside = np.where(is_inside, np.inf, self.distances).min(axis=1)
        return float(np.median((self.distances[:, 0] / outside)[is_inside.any(axis=1)]))

    def _find_mutual_pairs(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the pairs that are among each other's first ``counts``, and their distances."""
        first, ranks = np.nonzero(np.arange(self.indices.shape[1]) < counts[:, None])
        second = self.indices[first, ranks]
        is_mutual = np.isin(second * len(counts) + first, first * len(counts) + second)
        return first[is_mutual], second[is_mutual], self.distances[first, ranks][is_mutual]

    def _connect_rows(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        codes = connect_rows(len(self.rows), first, second)
        is_class = contains_whole_classes(codes, self.y) & (get_group_sizes(codes) > 3)
        return isolate_rows(codes, is_class | (get_group_sizes(codes) > max(4, len(codes) / 6)))


def build_probe_graph(
    matrix: FeatureMatrix, y: np.ndarray, equal: np.ndarray
) -> NeighbourGraph | None:
    """Return the graph of the distinct probe rows, or None if they are too few."""
    rows = np.unique(equal[matrix.probe_rows])
    return NeighbourGraph.from_rows(matrix, y, rows) if len(rows) >= _MIN_ROWS else None


def find_near_duplicates(
    graph: NeighbourGraph,
    matrix: FeatureMatrix,
    y: np.ndarray,
    equal: np.ndarray,
    known: np.ndarray,
) -> Relation | None:
    """Return the clusters of near-duplicates that the ``known`` groups do not explain.

    ``graph`` is the probe. The whole of a long table is searched only if the probe has clusters.
    """
    if (clusters := _select_clusters(graph, known)) is None:
        return None
    if len(matrix.probe_rows) < len(y):
        # The probe can hold part of a cluster. Tight clusters survive most splits of a tree.
        neighbour_count = min(_MAX_NEIGHBOURS, 6 + 3 * int(np.bincount(clusters).max()))
        is_tight = graph.measure_distance_ratio(clusters) <= _MAX_ISOLATED_RATIO
        rows, tree_count = np.unique(equal), 4 if is_tight else 12
        graph = NeighbourGraph.from_rows(matrix, y, rows, neighbour_count, tree_count)
        if (clusters := _select_clusters(graph, known)) is None:
            return None
    ratio = graph.measure_distance_ratio(clusters)
    codes = clusters[np.searchsorted(graph.rows, equal)]
    codes = isolate_rows(codes, get_group_sizes(equal) > _MAX_NEIGHBOURS)
    row_count = int(np.sum(get_group_sizes(clusters) > 1))
    cluster_count = int(np.sum(np.bincount(clusters) > 1))
    return Relation(
        codes,
        "near-duplicates",
        [],
        f"{row_count:,} samples form {cluster_count:,} sets of near-duplicates, whose distance is "
        f"{ratio:.0%} of that to the next sample. Each set stays in one fold.",
        {"row_count": row_count, "group_count": cluster_count, "distance_ratio": ratio},
    )


def _select_clusters(graph: NeighbourGraph, known: np.ndarray) -> np.ndarray | None:
    """Return the widest set of clusters that the evidence supports, or None."""
    row_count, known = len(graph.rows), known[graph.rows]

    def count_new_links(codes: np.ndarray) -> int:
        return count_groups(known) - count_groups(merge_partitions(known, codes))

    def is_unexplained(codes: np.ndarray) -> bool:
        return count_new_links(codes) > 0.25 * (row_count - count_groups(codes))

    for max_ratio in (_MAX_RATIO, _MAX_WIDESPREAD_RATIO):
        codes = graph.find_clusters(max_ratio, min_score=1.5)
        is_plural = np.sum(np.bincount(codes) > 1) >= 5
        if is_plural and is_unexplained(codes) and has_shared_labels(graph.y, codes, graph.points):
            is_widespread = np.mean(get_group_sizes(codes) > 1) >= 0.3
            return graph.extend_clusters(codes) if is_widespread else codes
    # Without the labels' support: exp(-3.5) is 3% of independent samples.
    sizes = get_group_sizes(codes := graph.find_clusters(_MAX_WIDESPREAD_RATIO, min_score=3.5))
    is_widespread = np.mean(sizes > 1) >= 0.4 and np.sum(np.bincount(codes) > 1) >= 10
    if is_widespread and sizes.mean() <= 6 and is_unexplained(codes):
        return graph.extend_clusters(codes)
    # In many dimensions, the distances between independent samples are all nearly equal.
    max_ratio = _MAX_ISOLATED_RATIO + 0.1 * (graph.dimension >= 20)
    codes = graph.find_clusters(max_ratio, min_score=np.log(row_count) + 8)
    sizes = get_group_sizes(codes)
    # A few larger clusters are batches or subtypes.
    codes = isolate_rows(codes, (sizes > 4) & (np.sum(np.bincount(codes) > 1) < 15))
    return codes if count_new_links(codes) else None
