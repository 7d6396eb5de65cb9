"""Nearest-neighbour lists that are computed once and then filtered for many subsets."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

#: A subset with half of the rows almost always has a row's neighbours among this many.
SHORTLIST_LENGTH = 48


def find_nearest_rows(X: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of up to ``count`` rows of ``X`` nearest to each query, nearest first."""
    # Centring keeps the search's dot products accurate far from the origin.
    centre = X.mean(axis=0)
    search = NearestNeighbors(n_neighbors=min(count, len(X))).fit(X - centre)
    distances, rows = search.kneighbors(queries - centre)
    # Ties go to the earlier row, whatever the number of threads in the search.
    return np.take_along_axis(rows, np.lexsort((rows, distances)), axis=1).astype(np.int32)
