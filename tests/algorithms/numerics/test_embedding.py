import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_blobs
from sklearn.preprocessing import normalize, scale

from skewtune.algorithms.numerics.eigen import compute_leading_eigenpairs
from skewtune.algorithms.numerics.embedding import (
    ExactEmbedding,
    LandmarkEmbedding,
    compute_coordinates,
)

NOISE = np.random.default_rng(0).normal(size=(70, 70))


def compute_embedding(embedding, n_dimensions, weight):
    return compute_coordinates(embedding.compute_eigenvectors(n_dimensions, weight))


@pytest.mark.parametrize(
    "matrix",
    [
        NOISE + NOISE.T,
        np.array([[0.0, 1.0], [1.0, 0.0]]),
        np.ones((40, 40)) - np.eye(40),
        np.kron(np.eye(12), np.ones((3, 3)) - np.eye(3)),
        np.zeros((5, 5)),
    ],
    ids=["random", "pair", "duplicates", "islands", "zero"],
)
@pytest.mark.parametrize("share", [0.3, 1.0])
def test_leading_eigenpairs_agree_with_numpy(matrix, share):
    count = int(np.ceil(share * len(matrix)))
    values, vectors = compute_leading_eigenpairs(matrix.copy(), count)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix)[-count:], atol=1e-12)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-10)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-10)


@pytest.mark.parametrize("weight", [0.01, 0.5, 0.99])
def test_exact_embedding_follows_the_definition(weight):
    X = NOISE[:, :6] * [1, 10, 100, 1, 1, 0] + 1000
    X[:9] = X[0]
    Z = scale(X)
    distances = pdist(Z)
    gaussian = np.exp(-squareform(distances**2) / (2 * np.median(distances[distances > 0]) ** 2))
    affinity = np.maximum(weight * gaussian + (1 - weight) * np.tanh(Z @ Z.T / 6), 0)
    np.fill_diagonal(affinity, 0)
    degrees = affinity.sum(axis=1)
    expected = normalize(np.linalg.eigh(affinity / np.sqrt(np.outer(degrees, degrees)))[1][:, -5:])
    np.testing.assert_allclose(
        pdist(compute_embedding(ExactEmbedding(X), 5, weight)), pdist(expected), atol=1e-6
    )


@pytest.mark.parametrize("weight", [0.1, 0.9])
def test_landmarks_reproduce_the_exact_geometry(weight):
    X, _ = make_blobs(700, 8, centers=5, cluster_std=3, random_state=0)
    exact, approximate = (
        compute_embedding(ExactEmbedding(X), 5, weight),
        compute_embedding(LandmarkEmbedding(X, 0), 5, weight),
    )
    assert np.corrcoef(pdist(exact), pdist(approximate))[0, 1] > 0.98


def test_landmarks_handle_rank_deficiency():
    X = np.tile(NOISE[:3, :4], (200, 1))
    coordinates = compute_embedding(LandmarkEmbedding(X, 0), 20, 0.5)
    np.testing.assert_allclose(coordinates, np.tile(coordinates[:3], (200, 1)), atol=1e-4)
    assert pdist(coordinates[:3]).min() > 1


def test_landmark_embedding_of_several_weights_equals_separate_embeddings():
    embedding = LandmarkEmbedding(np.random.default_rng(0).normal(size=(700, 5)), 0)
    weights = (0.1, 0.5, 0.9)
    expected = [embedding.compute_eigenvectors(6, weight) for weight in weights]
    np.testing.assert_array_equal(embedding.compute_for_weights(6, weights), expected)
