import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from skewtune.algorithms.numerics.kmeans import fit_kmeans
from skewtune.algorithms.numerics.rounding import allocate_largest_remainder


def compute_error(X, labels, centres):
    return ((X - centres[labels]) ** 2).sum()


@pytest.mark.parametrize("start_rows", [10_000, 100])
def test_kmeans_recovers_blobs_with_and_without_sampling(start_rows):
    X, truth = make_blobs(900, 7, centers=6, random_state=0)
    found = fit_kmeans(X, 6, seed=0, start_rows=start_rows)
    assert adjusted_rand_score(truth, found.labels) == 1
    means = [X[found.labels == cluster].mean(axis=0) for cluster in range(6)]
    np.testing.assert_allclose(found.centres, means)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "features", "k"), [(64, 1, 3), (129, 13, 13), (1500, 6, 9)])
def test_inertia_matches_scikit_learn_and_labels_are_nearest(rows, features, k, dtype):
    X = np.random.default_rng(rows).normal(size=(rows, features)).astype(dtype)
    labels, centres = fit_kmeans(X, k, seed=1)
    table = cdist(X, centres, "sqeuclidean")
    np.testing.assert_array_equal(labels, table.argmin(axis=1))
    error = sum(compute_error(X, *fit_kmeans(X, k, seed=seed)) for seed in range(8))
    reference_error = sum(
        KMeans(k, n_init=10, random_state=seed).fit(X).inertia_ for seed in range(8)
    )
    assert error < 1.02 * reference_error


def test_more_clusters_than_distinct_rows():
    X = np.repeat([[0.0, 1.0], [5.0, 5.0]], 4, axis=0)
    labels, centres = fit_kmeans(X, 10, seed=0)
    assert adjusted_rand_score(labels, X[:, 0]) == 1
    assert np.isfinite(centres).all()
    assert compute_error(X, labels, centres) == 0


@pytest.mark.parametrize(
    ("weights", "total", "counts"),
    [([5, 3, 2], 7, [4, 2, 1]), ([1, 1, 1], 4, [2, 1, 1]), ([0, 1e-300], 3, [0, 3]), ([2], 0, [0])],
)
def test_largest_remainder(weights, total, counts):
    assert allocate_largest_remainder(weights, total).tolist() == counts
