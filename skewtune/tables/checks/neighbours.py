"""Nearest neighbours in time linear in the number of rows."""

import numpy as np

from skewtune.tables.checks.matrix import MAX_PROBE_ROWS, compute_squared_distances

_MAX_LEAF_SIZE = 256


def find_neighbours(
    points: np.ndarray, count: int, tree_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of each row's ``count`` nearest other rows, and their distances.

    They are exact up to `MAX_PROBE_ROWS` rows, and from a random projection forest beyond that.
    """
    if len(points) <= MAX_PROBE_ROWS:
        indices, distances = _search_exhaustively(points, count)
    else:
        indices, distances = _search_forest(points.astype(np.float32), count, tree_count)
    indices, distances = _select_nearest(indices, distances, count)
    return indices, np.sqrt(np.maximum(distances, 1e-12))


def _search_exhaustively(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    distances = compute_squared_distances(points, points)
    np.fill_diagonal(distances, np.inf)
    indices = np.argpartition(distances, count, axis=1)[:, :count]
    return indices, np.take_along_axis(distances, indices, axis=1)


def _search_forest(
    points: np.ndarray, count: int, tree_count: int
) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    # The first half holds the nearest rows so far, and the second those of the current tree.
    indices = np.full((len(points), 2 * count), -1, dtype=np.int32)
    distances = np.full(indices.shape, np.inf, dtype=np.float32)
    for tree in range(tree_count + 1):
        # Files are often sorted by subject, so runs of consecutive rows are searched too.
        run_count = -(-len(points) // _MAX_LEAF_SIZE)
        leaves = (
            _split_rows(points, rng) if tree else np.array_split(np.arange(len(points)), run_count)
        )
        for rows in leaves:
            nearest, leaf_distances = _search_exhaustively(points[rows], count)
            is_known = (rows[nearest][:, :, None] == indices[rows, None, :count]).any(axis=2)
            indices[rows, count:] = rows[nearest]
            distances[rows, count:] = np.where(is_known, np.inf, leaf_distances)
        indices[:, :count], distances[:, :count] = _select_nearest(indices, distances, count)
    return indices[:, :count].astype(np.intp), distances[:, :count]


def _split_rows(points: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the leaves of a tree that halves each node along a random direction."""
    leaves = [np.arange(len(points))]
    while len(leaves[-1]) > _MAX_LEAF_SIZE:
        projection = points @ rng.standard_normal(points.shape[1], dtype=np.float32)
        ordered = (rows[np.argpartition(projection[rows], len(rows) // 2)] for rows in leaves)
        leaves = [half for rows in ordered for half in np.split(rows, [len(rows) // 2])]
    return leaves


def _select_nearest(
    indices: np.ndarray, distances: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(distances, axis=1)[:, :count]
    return np.take_along_axis(indices, order, axis=1), np.take_along_axis(distances, order, axis=1)
