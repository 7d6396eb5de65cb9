"""Spectral embeddings of Qin's mixed kernel: exact, or through landmarks on long tables.

On standardised rows, the affinity is

    A = max(0, w exp(-|x - x'|^2 / (2 sigma^2)) + (1 - w) tanh(x . x' / features)),

where sigma is the median non-zero distance. The embedding is the leading eigenvectors of
G^(-1/2) A G^(-1/2), G holding the degrees, with each row scaled to unit length. Only w differs
between candidates, so the two kernels are computed once.
"""

from collections.abc import Sequence

import numpy as np

from skewtune.algorithms.numerics.centring import compute_centre
from skewtune.algorithms.numerics.eigen import compute_leading_eigenpairs

N_LANDMARKS = 256
#: Longer tables get single-precision coordinates, on which k-means is faster.
_MAX_DOUBLE_PRECISION_ROWS = 200
_CHUNK_ROWS = 256


class ExactEmbedding:
    """Holds two rows x rows kernels."""

    def __init__(self, X: np.ndarray) -> None:
        self.gaussian, self.sigmoid, _ = _compute_kernels(_standardise_rows(X, np.float64))
        np.fill_diagonal(self.gaussian, 0)
        np.fill_diagonal(self.sigmoid, 0)

    def compute_eigenvectors(self, n_dimensions: int, weight: float) -> np.ndarray:
        """Return the leading eigenvectors as rows, by descending eigenvalue."""
        affinity, _ = _normalise_affinity(_mix_kernels(self.gaussian, self.sigmoid, weight))
        vectors = compute_leading_eigenpairs(affinity, n_dimensions)[1]
        dtype = np.float64 if len(vectors) <= _MAX_DOUBLE_PRECISION_ROWS else np.float32
        return np.ascontiguousarray(vectors.T[::-1], dtype)


class LandmarkEmbedding:
    """Solves the eigenproblem on a sample of rows and extends it to the rest (Nystrom).

    Time and memory are linear in the rows: affinities to the landmarks are made a chunk at a time,
    in single precision.
    """

    def __init__(self, X: np.ndarray, seed: int) -> None:
        self.rows = _standardise_rows(X, np.float32)
        self.squares = np.einsum("ij,ij->i", self.rows, self.rows)
        self.landmarks = np.random.default_rng(seed).permutation(len(X))[:N_LANDMARKS]
        # The diagonal stays: it is negligible among all rows, whereas removing it among a few
        # would shift the small eigenvalues, by which the extension divides, through zero.
        kernels = _compute_kernels(self.rows[self.landmarks].astype(np.float64))
        self.gaussian, self.sigmoid, self.sigma = kernels

    def compute_eigenvectors(self, n_dimensions: int, weight: float) -> np.ndarray:
        """Return the leading eigenvectors as rows, by descending eigenvalue."""
        return self.compute_for_weights(n_dimensions, [weight])[0]

    def compute_for_weights(self, n_dimensions: int, weights: Sequence[float]) -> list[np.ndarray]:
        """Return `compute_eigenvectors` for each weight, from one pass over the kernels."""
        extensions = [self._compute_extension(n_dimensions, weight) for weight in weights]
        landmarks = np.ascontiguousarray(self.rows[self.landmarks].T)
        landmark_squares = self.squares[self.landmarks]
        results = [np.empty((len(extensions[0]), len(self.rows)), np.float32) for _ in weights]
        for start in range(0, len(self.rows), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            products = self.rows[chunk] @ landmarks
            squared = _compute_squared_distances(products, self.squares[chunk], landmark_squares)
            kernels = _apply_kernels(squared, products, self.sigma, len(landmarks))
            for coordinates, extension, weight in zip(results, extensions, weights, strict=True):
                coordinates[:, chunk] = extension @ _mix_kernels(*kernels, weight).T
        return results

    def _compute_extension(self, n_dimensions: int, weight: float) -> np.ndarray:
        """Return the matrix that maps a row's affinities with the landmarks to its coordinates."""
        affinity, scales = _normalise_affinity(_mix_kernels(self.gaussian, self.sigmoid, weight))
        values, vectors = compute_leading_eigenpairs(affinity, min(n_dimensions, len(affinity)))
        # u(x) = sum_j A(x, j) u(j) / (value sqrt(degree(x) degree(j))). The factor in x goes with
        # the scaling to unit length. Eigenvalues lost in rounding carry no direction.
        inverses = 1 / np.where(values > 1e-6, values, np.inf)
        return np.ascontiguousarray((vectors * scales[:, None] * inverses).T[::-1], np.float32)


def _standardise_rows(X: np.ndarray, dtype: type) -> np.ndarray:
    centred = X - compute_centre(X)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(X))
    centred /= np.where(spread > 0, spread, 1)
    return centred.astype(dtype, copy=False)


def _compute_kernels(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the Gaussian and sigmoid kernels among standardised rows, and sigma."""
    products = rows @ rows.T
    squares = products.diagonal()
    squared = _compute_squared_distances(products, squares, squares)
    # Rounding gives duplicate rows a tiny non-zero distance.
    nonzero = squared[np.triu(squared > 1e-12 * squares[:, None], 1)]
    sigma = float(np.median(np.sqrt(nonzero))) if len(nonzero) else 1.0
    return *_apply_kernels(squared, products, sigma, rows.shape[1]), sigma


def _compute_squared_distances(
    products: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    squared = left[:, None] + right
    squared -= products
    squared -= products
    return np.abs(squared, out=squared)


def _apply_kernels(
    squared: np.ndarray, products: np.ndarray, sigma: float, n_features: int
) -> tuple[np.ndarray, np.ndarray]:
    """Turn squared distances and dot products into the two kernels, in place."""
    squared *= -0.5 / sigma**2
    products *= 1 / n_features
    return np.exp(squared, out=squared), np.tanh(products, out=products)


def _mix_kernels(gaussian: np.ndarray, sigmoid: np.ndarray, weight: float) -> np.ndarray:
    affinity = gaussian * weight
    affinity += sigmoid * (1 - weight)
    return affinity.clip(0, np.inf, out=affinity)


def _normalise_affinity(affinity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scale by G^(-1/2) on both sides, in place; return that diagonal too."""
    scales = np.maximum(affinity.sum(axis=0), 1e-12) ** -0.5
    affinity *= scales
    affinity *= scales[:, None]
    return affinity, scales


def compute_coordinates(eigenvectors: np.ndarray) -> np.ndarray:
    """Return each table row's entries of ``eigenvectors``, scaled to unit length."""
    lengths = np.sqrt(np.einsum("ij,ij->j", eigenvectors, eigenvectors))
    return (eigenvectors * (1 / np.maximum(lengths, 1e-12))).T
