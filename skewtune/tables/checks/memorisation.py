"""The leak that remains when related samples are too noisy to be grouped."""

import numpy as np

from skewtune.tables.checks.near_duplicates import NeighbourGraph
from skewtune.tables.checks.neighbours import find_neighbours
from skewtune.tables.checks.partitions import count_groups, get_group_sizes

_MAX_NOISY_DIMENSION = 100


def describe_memorisation(
    graph: NeighbourGraph, codes: np.ndarray, has_noisy_clusters: bool
) -> str | None:
    """Return the evidence if samples share labels with their nearest neighbour only.

    A steep fall with the neighbour's rank remains when related samples are too noisy to be
    grouped. Neighbours in the row's own group (``codes``) are skipped. After
    ``has_noisy_clusters`` has shown that samples are related, a smaller fall suffices.
    """
    codes, class_sizes = codes[graph.rows], get_group_sizes(graph.y)
    is_outside = codes[graph.indices] != codes[:, None]
    ranks = np.cumsum(is_outside, axis=1) * is_outside
    # Beyond half its size, even a compact class runs out of neighbours.
    last_ranks = np.minimum(ranks.max(axis=1), class_sizes // 2)
    is_further = (ranks > last_ranks[:, None] / 2) & (ranks <= last_ranks[:, None])
    is_tested = last_ranks >= 8
    # With many features, related samples show a gap, and a real signal also falls steeply.
    if graph.dimension < 3 or graph.points.shape[1] > _MAX_NOISY_DIMENSION or is_tested.sum() < 60:
        return None
    agrees = (graph.y[graph.indices] == graph.y[:, None])[is_tested]
    nearest = agrees[ranks[is_tested] == 1].astype(float)
    further = (agrees & is_further[is_tested]).sum(axis=1) / is_further[is_tested].sum(axis=1)
    drop, chance = nearest - further, 1 - class_sizes[is_tested].mean() / len(codes)
    # Nearest neighbours are often mutual, which halves the number of independent rows.
    error = drop.std() / np.sqrt(count_groups(codes[is_tested]) / 2)
    is_significant = drop.mean() > (2 if has_noisy_clusters else 4) * error
    evidence = (
        f"{nearest.mean():.0%} share their label with the nearest sample, "
        f"but only {further.mean():.0%} with further ones"
    )
    if has_noisy_clusters and is_significant and drop.mean() > 0.25 * chance:
        return evidence
    is_steep = drop.mean() > 0.35 * chance and 1 - further.mean() > 0.75 * chance
    if not (is_significant and is_steep and 1 - nearest.mean() < 0.5 * chance):
        return None
    is_explained = _has_gaussian_distances(graph) or (
        _measure_linear_error(graph, count_groups(codes)) < 1.3 * (1 - nearest.mean())
    )
    return None if is_explained else evidence


def _has_gaussian_distances(graph: NeighbourGraph) -> bool:
    """Return whether neighbours are as far as in a Gaussian table, as for a curved boundary."""
    rng, covariance = np.random.default_rng(0), np.cov(graph.points.T)
    points = rng.multivariate_normal(
        np.zeros(len(covariance)), covariance, len(graph.y), method="eigh"
    )
    observed, reference = (
        np.median(np.log(distances[:, -1] / distances[:, 0]))
        for distances in (graph.distances[:, :16], find_neighbours(points, 16, 0)[1])
    )
    return bool(observed < 1.15 * reference)


def _measure_linear_error(graph: NeighbourGraph, group_count: int) -> float:
    """Return the adjusted Brier score of a linear model, which fits a few strong features."""
    design = np.column_stack([np.ones(len(graph.y)), graph.points])
    targets = np.eye(graph.y.max() + 1)[graph.y]
    residuals = targets - design @ np.linalg.lstsq(design, targets)[0]
    free_share = 1 - design.shape[1] / min(group_count, len(graph.y) / 2)
    return float(np.sum(residuals**2, axis=1).mean() / max(free_share, 0.1))
