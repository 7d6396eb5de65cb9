"""Spectral-SMOTE (Qin et al., 2024): SMOTE within the spectral clusters that favour a class."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skewtune.algorithms.numerics.blas import limit_blas_threads
from skewtune.algorithms.numerics.cache import ArrayCache
from skewtune.algorithms.numerics.embedding import (
    ExactEmbedding,
    LandmarkEmbedding,
    compute_coordinates,
)
from skewtune.algorithms.numerics.kmeans import fit_kmeans
from skewtune.algorithms.samplers.base import OverSampler
from skewtune.algorithms.samplers.cluster_smote import ClusterSMOTE, Synthesis
from skewtune.algorithms.validation import check_number, resolve_seed
from skewtune.errors import InputError

#: Longer tables are embedded through landmarks by default.
EXACT_ROWS = 1000
#: The most that ``max_exact_rows`` may be: the kernels of so many rows take about 1 GB.
EXACT_ROWS_LIMIT = 5000
#: The most clusters that the landmark embedding supports, and that a search tries by default.
MAX_CLUSTERS = 50
#: On longer tables, the ten starts of k-means run on a sample of this many rows.
_START_ROWS = 512
#: The best start gets this many iterations on all rows; more would only move boundary rows.
_FINAL_ITERATIONS = 3
_EIGENVECTOR_CACHE_BYTES = 2**27


class PlainSMOTEWarning(UserWarning):
    """No cluster passed the filter, so a class was oversampled as a whole."""


class SpectralPlanner:
    """Chooses the parents of new rows for any parameters, caching what is independent of them.

    Parameters
    ----------
    X, y : float64 matrix and class codes
    counts : mapping
        The number of new rows for each class code.
    n_cached_dimensions : int, default=0
        Compute this many eigenvectors for each ``kernel_weight``, and share them between all
        ``n_clusters`` up to that number.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        counts: Mapping[int, int],
        *,
        seed: int,
        max_exact_rows: int = EXACT_ROWS,
        n_cached_dimensions: int = 0,
    ) -> None:
        self.n_rows, self.seed = len(X), seed
        self.n_cached_dimensions = min(n_cached_dimensions, len(X))
        self.eigenvectors = ArrayCache(_EIGENVECTOR_CACHE_BYTES if n_cached_dimensions else 0)
        self.is_exact = len(X) <= max_exact_rows
        with limit_blas_threads():
            self.embedding = ExactEmbedding(X) if self.is_exact else LandmarkEmbedding(X, seed)
        rng = np.random.default_rng(seed)
        self.samplers = {
            code: ClusterSMOTE(X, np.flatnonzero(y == code), count, rng)
            for code, count in sorted(counts.items())
            if count
        }

    def check_clusters(self, n_clusters: int) -> None:
        """Raise ``InputError`` if the embedding does not support ``n_clusters``."""
        if not self.is_exact and n_clusters > MAX_CLUSTERS:
            raise InputError(
                f"{n_clusters} clusters are too many for a table of {self.n_rows:,} rows, which is "
                f"embedded through landmarks; n_clusters and max_clusters must be "
                f"at most {MAX_CLUSTERS}."
            )

    def cache_eigenvectors(self, weights: Sequence[float]) -> None:
        """Embed a long table for all of ``weights`` at once, which is faster, if the cache fits."""
        count = self.n_cached_dimensions
        n_bytes = len(weights) * count * self.n_rows * np.float32().nbytes
        if isinstance(self.embedding, LandmarkEmbedding) and 0 < n_bytes < _EIGENVECTOR_CACHE_BYTES:
            results = self.embedding.compute_for_weights(count, weights)
            for weight in reversed(weights):
                self.eigenvectors.get_or_compute((count, weight), results.pop)

    def assign_clusters(self, n_clusters: int, kernel_weight: float) -> np.ndarray:
        """Return each row's cluster. Call this under ``limit_blas_threads``."""
        if n_clusters == 1:
            return np.zeros(self.n_rows, dtype=np.intp)
        if n_clusters >= self.n_rows:
            return np.arange(self.n_rows)
        count, weight = max(n_clusters, self.n_cached_dimensions), float(kernel_weight)
        eigenvectors = self.eigenvectors.get_or_compute(
            (count, weight), lambda: self.embedding.compute_eigenvectors(count, weight)
        )
        coordinates = compute_coordinates(eigenvectors[:n_clusters])
        start_rows = self.n_rows if self.is_exact else _START_ROWS
        return fit_kmeans(
            coordinates,
            n_clusters,
            seed=self.seed,
            start_rows=start_rows,
            final_iterations=_FINAL_ITERATIONS,
        ).labels

    def synthesise_rows(
        self, labels: np.ndarray, threshold: float, k_neighbors: int, exponent: float
    ) -> list[Synthesis]:
        """Return the new rows of each class in ``samplers``."""
        return [make(labels, threshold, k_neighbors, exponent) for make in self.samplers.values()]


def concatenate_syntheses(syntheses: list[Synthesis]) -> tuple[np.ndarray, np.ndarray]:
    """Return the parents and gaps of all classes together."""
    if len(syntheses) == 1:
        return syntheses[0].parents, syntheses[0].gaps
    parents = [np.empty((0, 2), dtype=np.intp), *(part.parents for part in syntheses)]
    return np.concatenate(parents), np.concatenate([[], *(part.gaps for part in syntheses)])


class SpectralOverSampler(OverSampler):
    """The resampling step and fitted attributes of `SpectralSMOTE` and its self-tuning form."""

    def _oversample(
        self,
        planner: SpectralPlanner,
        *,
        n_clusters: int,
        imbalance_threshold: float,
        k_neighbors: int,
        density_exponent: float,
        kernel_weight: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        planner.check_clusters(n_clusters)
        with limit_blas_threads():
            self.cluster_labels_ = planner.assign_clusters(n_clusters, kernel_weight)
            syntheses = planner.synthesise_rows(
                self.cluster_labels_, imbalance_threshold, k_neighbors, density_exponent
            )
        self.embedding_ = "exact" if planner.is_exact else "landmark"
        fallback_codes = [
            c for c, s in zip(planner.samplers, syntheses, strict=True) if s.is_fallback
        ]
        self.fallback_classes_ = self.classes_[fallback_codes].tolist()
        return concatenate_syntheses(syntheses)


class SpectralSMOTE(SpectralOverSampler):
    """Oversample within the spectral clusters where a class is well represented.

    All rows are clustered on a mix of a Gaussian and a sigmoid kernel. Clusters that pass the
    imbalance filter share the new rows, the sparser getting more, and each new row lies between
    two near neighbours of one cluster. With several classes, each is set against the rest.

    Parameters
    ----------
    n_clusters : int, optional
        By default 8, or the size of the smallest class if that is less. 1 gives plain SMOTE.
        At most 50 on tables longer than ``max_exact_rows``.
    imbalance_threshold : float, default=1.0
        A cluster is used if it has two rows of the class, and
        (other rows + 1) / (rows of the class + 1) is below this.
    k_neighbors : int, default=5
        How many nearest neighbours a second parent is drawn from. Small clusters use all they have.
    density_exponent : float, optional
        A cluster's share is proportional to (mean distance between its rows of the class) to this
        power, over their number. By default the number of features, up to 20.
    kernel_weight : float, default=0.5
        The weight of the Gaussian kernel, from 0 to 1; the sigmoid kernel has the rest.
    max_exact_rows : int, default=1000
        Longer tables are embedded through 256 landmark rows. At most 5,000.
    sampling_strategy : str, float, dict or callable, default="auto"
        As in imbalanced-learn. By default every class grows to the size of the largest.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    parents_ : ndarray of shape (n_new, 2)
        The row indices of each new row's parents. New rows follow the original ones.
    gaps_ : ndarray of shape (n_new,)
        How far each new row lies from its first parent towards its second.
    cluster_labels_ : ndarray of shape (n_rows,)
    fallback_classes_ : list
        The classes for which no cluster passed the filter. They get plain SMOTE, with a warning.
    embedding_ : {"exact", "landmark"}
    sampling_strategy_ : dict
        The number of new rows of each class.

    References
    ----------
    Qin, Zhang, Dong, Shi and Yuan (2024), Journal of Intelligent & Fuzzy Systems, 8709-8728,
    doi:10.3233/JIFS-237538.
    """

    def __init__(
        self,
        *,
        n_clusters: int | None = None,
        imbalance_threshold: float = 1.0,
        k_neighbors: int = 5,
        density_exponent: float | None = None,
        kernel_weight: float = 0.5,
        max_exact_rows: int = EXACT_ROWS,
        sampling_strategy: Any = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.imbalance_threshold = imbalance_threshold
        self.k_neighbors = k_neighbors
        self.density_exponent = density_exponent
        self.kernel_weight = kernel_weight
        self.max_exact_rows = max_exact_rows
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state

    def _fit_resample(
        self, X: np.ndarray, y: np.ndarray, counts: dict[int, int], groups: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        n_clusters, exponent = self.n_clusters, self.density_exponent
        n_clusters = min(8, int(np.bincount(y).min())) if n_clusters is None else n_clusters
        exponent = min(X.shape[1], 20) if exponent is None else exponent
        check_number("n_clusters", n_clusters, 1, integer=True)
        check_number("imbalance_threshold", self.imbalance_threshold, 0)
        check_number("k_neighbors", self.k_neighbors, 1, integer=True)
        check_number("density_exponent", exponent, 0)
        check_number("kernel_weight", self.kernel_weight, 0, 1)
        check_number("max_exact_rows", self.max_exact_rows, 0, EXACT_ROWS_LIMIT, integer=True)

        seed = resolve_seed(self.random_state)
        choice = self._oversample(
            SpectralPlanner(X, y, counts, seed=seed, max_exact_rows=self.max_exact_rows),
            n_clusters=n_clusters,
            imbalance_threshold=self.imbalance_threshold,
            k_neighbors=self.k_neighbors,
            density_exponent=exponent,
            kernel_weight=self.kernel_weight,
        )
        if self.fallback_classes_:
            warnings.warn(
                f"No cluster passed the filter for {', '.join(map(repr, self.fallback_classes_))}, "
                "so plain SMOTE was used. A higher imbalance_threshold admits more clusters.",
                PlainSMOTEWarning,
                stacklevel=4,
            )
        return choice
