"""Qin's fitness: Spectral-SMOTE on each inner training fold, a classifier, and the pooled F1."""

import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from skewtune.algorithms import metrics
from skewtune.algorithms.classifiers.base import Task
from skewtune.algorithms.classifiers.registry import ClassifierDefinition
from skewtune.algorithms.inner_folds import Fold, make_inner_folds
from skewtune.algorithms.learners import (
    Classifier,
    make_augmented_learner,
    resolve_definition,
)
from skewtune.algorithms.numerics.blas import get_thread_limit, limit_blas_threads
from skewtune.algorithms.numerics.cache import ArrayCache
from skewtune.algorithms.samplers.spectral_smote import (
    MAX_CLUSTERS,
    SpectralPlanner,
    concatenate_syntheses,
)
from skewtune.algorithms.validation import check_number
from skewtune.errors import InputError
from skewtune.search.execution.progress import Progress
from skewtune.search.objective import Objective
from skewtune.search.spaces.space import Choice, Integer, ParameterSpace, Real

#: On longer tables, the commands try `KERNEL_WEIGHT_LEVELS` values of ``kernel_weight``. A default
#: ``compare`` makes 30 searches, and at 400 rows a continuous range would make each 5 times slower.
MAX_CONTINUOUS_ROWS = 200
KERNEL_WEIGHT_LEVELS = 5
_CACHE_BYTES = 2**24
_MIN_ROWS_FOR_THREADS = 5000


class SpectralObjective(Objective):
    """Scores the five parameters of ``SpectralSMOTE``.

    On each fold, a candidate's rows equal those of ``SpectralSMOTE`` with the same seed. The
    score is the F1 of the rarer class over all held-out predictions, or the macro F1.

    Parameters
    ----------
    X, y : table and class codes
    groups : array, optional
        Rows of one group stay on one side of every fold.
    prepare : transformer, optional
        Fitted on the training side of each fold, before the resampling.
    classifier : str or estimator, default="knn"
    seed : int
    folds : sequence of Fold, optional
        Ready-made folds, instead of ``groups`` and ``prepare``. Objectives that are given the same
        ``Fold`` objects share their embeddings and clusterings.
    max_clusters : int, optional
        By default the size of the smallest class, up to 50.
    counts : mapping, optional
        How many rows each class code is to gain in the whole table; folds get the same class
        ratios. By default every class grows to the size of the largest.
    kernel_weight_levels : int, "auto" or None, default="auto"
        As for ``PRMPASpectralSMOTE``, but "auto" is continuous only up to 200 rows.
    verbose : bool, optional
        Whether to show progress while the folds are prepared. By default only if that is slow.
    """

    def __init__(
        self,
        X: np.ndarray | pd.DataFrame,
        y: np.ndarray,
        *,
        groups: ArrayLike | None = None,
        prepare: TransformerMixin | None = None,
        classifier: Classifier = "knn",
        seed: int,
        folds: Sequence[Fold] | None = None,
        max_clusters: int | None = None,
        counts: Mapping[int, int] | None = None,
        kernel_weight_levels: int | Literal["auto"] | None = "auto",
        verbose: bool | None = None,
    ) -> None:
        self._sizes = sizes = np.bincount(y)
        if max_clusters is None:
            max_clusters = min(int(sizes.min()), MAX_CLUSTERS)
        check_number("max_clusters", max_clusters, 1, integer=True)
        if counts is None:
            counts = dict(enumerate(sizes.max() - sizes))
        definition = resolve_definition(classifier)
        _check_row_limit(definition, len(y) + sum(counts.values()))
        if folds is None:
            folds = make_inner_folds(X, y, groups=groups, prepare=prepare, seed=seed)

        if kernel_weight_levels == "auto":
            kernel_weight_levels = KERNEL_WEIGHT_LEVELS if len(y) > MAX_CONTINUOUS_ROWS else None
        levels = _make_kernel_weight_levels(kernel_weight_levels)
        shares = {
            code: (sizes[code] + count) / sizes.max() for code, count in counts.items() if count
        }
        # A user's estimator need not be thread-safe.
        is_compiled = definition is not None and definition.make_augmented_learner is not None
        self._uses_threads = is_compiled and len(y) >= _MIN_ROWS_FOR_THREADS

        def make_scorer(fold: Fold) -> _FoldScorer:
            sampler = _get_fold_sampler(fold, shares, seed, levels, max_clusters)
            task = Task(fold.X_train, fold.y_train, fold.X_test, len(sizes), seed)
            return _FoldScorer(sampler, classifier, task, fold.y_test)

        self._scorers: list[_FoldScorer] = []
        with Progress(len(folds), label="Preparing", unit="folds", verbose=verbose) as progress:
            for scorer in self._map_folds(make_scorer, folds):
                self._scorers.append(scorer)
                progress.show(len(self._scorers))
        self.n_folds = len(folds)
        self.score_name = "F1" if len(sizes) == 2 else "macro F1"
        self.spaces = [
            ParameterSpace(
                {
                    "n_clusters": Integer(1, max_clusters),
                    "imbalance_threshold": Real(0.1, 10.0),
                    "k_neighbors": Integer(3, 20),
                    "density_exponent": Real(0.0, 20.0),
                    "kernel_weight": Choice(levels) if levels else Real(0.01, 0.99),
                }
            )
        ]

    def evaluate(self, swarm: int, configs: Sequence[Mapping[str, Any]]) -> np.ndarray:
        if not configs:
            return np.empty(0)
        # Fold by fold, so that one fold's arrays stay in the processor's cache.
        counts = self._map_folds(lambda score: [score(**c) for c in configs], self._scorers)
        return metrics.compute_minority_f1(np.sum(list(counts), axis=0), self._sizes)

    def _map_folds[T, R](self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        """Apply ``function`` to each fold's item, in a thread each on a long table."""
        is_parallel = self._uses_threads and get_thread_limit() > 1
        with limit_blas_threads(), ThreadPoolExecutor(len(items)) as pool:
            yield from (pool.map if is_parallel else map)(function, items)


class _FoldSampler:
    """One fold's synthetic rows for any candidate, whatever the classifier."""

    def __init__(self, planner: SpectralPlanner) -> None:
        self.planner = planner
        self.clusterings = ArrayCache(_CACHE_BYTES)

    def __call__(
        self,
        n_clusters: int,
        imbalance_threshold: float,
        k_neighbors: int,
        density_exponent: float,
        kernel_weight: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        dtype = np.min_scalar_type(min(n_clusters, self.planner.n_rows))
        labels = self.clusterings.get_or_compute(
            (n_clusters, kernel_weight),
            lambda: self.planner.assign_clusters(n_clusters, kernel_weight).astype(dtype),
        )
        return concatenate_syntheses(
            self.planner.synthesise_rows(labels, imbalance_threshold, k_neighbors, density_exponent)
        )


#: The samplers of each live ``Fold``, by its ``id`` and then by their arguments.
_FOLD_SAMPLERS: dict[int, dict[Hashable, _FoldSampler]] = {}


def _get_fold_sampler(
    fold: Fold, shares: Mapping[int, float], seed: int, levels: tuple[float, ...], max_clusters: int
) -> _FoldSampler:
    """Return the sampler that grows each class to its share of the largest class's size."""
    if id(fold) not in _FOLD_SAMPLERS:
        _FOLD_SAMPLERS[id(fold)] = {}
        weakref.finalize(fold, _FOLD_SAMPLERS.pop, id(fold))
    samplers, key = _FOLD_SAMPLERS[id(fold)], (*shares.items(), seed, levels, max_clusters)
    if key not in samplers:
        sizes = np.bincount(fold.y_train)
        counts = {c: max(round(share * sizes.max()) - sizes[c], 0) for c, share in shares.items()}
        n_dimensions = max_clusters if levels else 0
        planner = SpectralPlanner(
            fold.X_train, fold.y_train, counts, seed=seed, n_cached_dimensions=n_dimensions
        )
        planner.check_clusters(max_clusters)
        planner.cache_eigenvectors(levels)
        samplers[key] = _FoldSampler(planner)
    return samplers[key]


class _FoldScorer:
    """One fold's confusion matrix for any candidate, cached by the candidate's synthetic rows."""

    def __init__(
        self, sampler: _FoldSampler, classifier: Classifier, task: Task, y_test: np.ndarray
    ) -> None:
        self.sampler, self.y_test, self.n_classes = sampler, y_test, task.n_classes
        self.learner = make_augmented_learner(classifier, task)
        self.confusions = ArrayCache(_CACHE_BYTES)

    def __call__(self, **config: Any) -> np.ndarray:
        parents, gaps = self.sampler(**config)
        # The gaps are the same for every candidate, so the parents determine the rows.
        key = sha256(parents.data).digest()
        return self.confusions.get_or_compute(key, partial(self._classify, parents, gaps))

    def _classify(self, parents: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        predicted = self.learner.predict(parents, gaps)
        return metrics.compute_confusion(self.y_test, predicted, self.n_classes)


def _make_kernel_weight_levels(n_levels: int | None) -> tuple[float, ...]:
    """Return the midpoints of ``n_levels`` equal bins of (0, 1); none for a continuous range."""
    if n_levels is None:
        return ()
    check_number("kernel_weight_levels", n_levels, 1, 50, integer=True)
    return tuple((level + 0.5) / n_levels for level in range(n_levels))


def _check_row_limit(definition: ClassifierDefinition | None, n_rows: int) -> None:
    if definition and definition.max_tuning_rows and n_rows > definition.max_tuning_rows:
        raise InputError(
            f"Tuning for {definition.name!r} is limited to {definition.max_tuning_rows:,} rows "
            f"after resampling, and this table would have {n_rows:,}. "
            "Choose 'logistic', 'knn' or 'tree'."
        )
