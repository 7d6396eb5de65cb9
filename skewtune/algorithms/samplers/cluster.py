"""Yen and Lee's undersampling based on clustering (SBC), a baseline in Yang et al. (2009)."""

from typing import Any

import numpy as np

from skewtune.algorithms.numerics.kmeans import fit_kmeans
from skewtune.algorithms.numerics.rounding import allocate_largest_remainder
from skewtune.algorithms.samplers.base import UnderSampler
from skewtune.algorithms.validation import check_number, resolve_seed


class ClusterUnderSampler(UnderSampler):
    """Draw majority rows mostly from the clusters in which they most outnumber the minority.

    k-means runs on all rows, with the features as given. A cluster's share of the draw is in
    proportion to ``majority rows / max(minority rows, 1)``. A cluster with fewer rows than its
    share gives them all and repeats some. With several classes, each is drawn against the rarest.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default "auto"
        How many rows of each class to keep, as in imbalanced-learn. By default, as many as the
        rarest class has.
    n_clusters : int, default 10
        Number of clusters.
    random_state : int or RandomState, optional
        Seeds k-means and the draw.

    Attributes
    ----------
    sample_indices_ : ndarray of shape (n_kept,)
        Positions of the kept rows in the input, in order.
    labels_ : ndarray of shape (n_rows,)
        Each input row's cluster.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> np.bincount(ClusterUnderSampler(random_state=0).fit_resample(X, y)[1])
    array([212, 212])
    """

    def __init__(
        self,
        *,
        sampling_strategy: Any = "auto",
        n_clusters: int = 10,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.n_clusters = n_clusters
        self.random_state = random_state

    def _fit_resample(
        self, X: np.ndarray, y: np.ndarray, counts: dict[int, int], groups: np.ndarray | None
    ) -> np.ndarray:
        check_number("n_clusters", self.n_clusters, 1, integer=True)
        seed, n_clusters = resolve_seed(self.random_state), min(self.n_clusters, len(X))
        self.labels_ = fit_kmeans(X, n_clusters, seed=seed).labels
        rng, sizes = np.random.default_rng(seed), np.bincount(y)
        minority = np.bincount(self.labels_[y == sizes.argmin()], minlength=n_clusters)
        selected = []
        for code, size in enumerate(sizes):
            rows = np.flatnonzero(y == code)
            if counts.get(code, size) == size:
                selected.append(rows)
                continue
            clusters = self.labels_[rows]
            ratios = np.bincount(clusters, minlength=n_clusters) / np.maximum(minority, 1)
            for cluster, share in enumerate(allocate_largest_remainder(ratios, counts[code])):
                selected.append(np.resize(rng.permutation(rows[clusters == cluster]), share))
        return np.concatenate(selected)
