"""Inner cross-validation: the folds, and each pipeline's out-of-fold margins and score."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import entr
from sklearn import clone, config_context

from skewtune.algorithms.calibration import Calibration
from skewtune.algorithms.folds import Split, make_stratified_splits
from skewtune.algorithms.numerics.blas import limit_blas_threads
from skewtune.algorithms.preprocessing.frames import find_covariates
from skewtune.algorithms.preprocessing.preparer import MISSING_INDICATOR, TablePreparer
from skewtune.pipelines.auto.candidates import Candidate
from skewtune.pipelines.auto.features import AsinhScaler, FeatureMatrices, describe_columns
from skewtune.pipelines.auto.members import Member
from skewtune.pipelines.auto.views import TrainingRows


class Sample(NamedTuple):
    """Raw rows, class codes and group codes."""

    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None

    def take(self, rows: np.ndarray) -> Sample:
        """Return the given rows."""
        groups = None if self.groups is None else self.groups[rows]
        return Sample(self.X.take(rows), self.y[rows], groups)

    def choose_rows(self, count: int, seed: int) -> np.ndarray:
        """Return up to ``count`` sorted rows: the largest classes are subsampled, not the rare."""
        if len(self.y) <= count:
            return np.arange(len(self.y))
        order = np.random.default_rng(seed).permutation(len(self.y))
        shuffled = pd.DataFrame({"y": self.y, "group": 0 if self.groups is None else self.groups})
        shuffled = shuffled.take(order)
        # Each class leads with one row of each of its groups, so that folds stay possible.
        shuffled = shuffled.take(shuffled.duplicated().to_numpy().argsort(kind="stable"))
        return np.sort(shuffled.groupby("y").cumcount().sort_values(kind="stable").index[:count])


@dataclass
class PreparedSample:
    """A fitted preparer and scaler, and the rows that they were fitted on."""

    preparer: TablePreparer
    scaler: AsinhScaler
    training: TrainingRows

    @classmethod
    def fit(cls, template: TablePreparer, sample: Sample, seed: int) -> Self:
        """Fit a copy of ``template``, and the scaler, to all of ``sample``."""
        with config_context(transform_output="default"):
            preparer = clone(template)
            prepared = preparer.fit_transform(*sample)
        scaler, matrices = AsinhScaler.fit_transform(prepared, len(preparer.fill_values_))
        is_covariate = find_covariates(sample.X, preparer.covariates)
        properties = describe_columns(preparer, scaler.columns, is_covariate)
        rows = np.arange(len(sample.y))
        training = TrainingRows(matrices, properties, rows, sample.y, sample.groups, seed)
        return cls(preparer, scaler, training)

    @property
    def uses_labels(self) -> bool:
        """Whether the labels shaped the prepared matrix, so that folds may not share it."""
        preparer = self.preparer
        has_indicators = (preparer.kinds_ == MISSING_INDICATOR).any()
        return bool(preparer.selected_ or preparer.encodings_ or has_indicators)


class _InnerFold(NamedTuple):
    training: TrainingRows
    #: Rows of ``training.matrices``.
    test_rows: np.ndarray


class CrossValidator:
    """Inner folds of one sample. Every step that uses the labels is refitted in each fold.

    Parameters
    ----------
    template : TablePreparer
        Unfitted.
    sample : Sample
    seed : int
    n_splits, repeats : int
        Inner folds, and how many times to draw them.
    n_jobs : int
        Threads, over which the folds are spread.
    """

    def __init__(
        self,
        template: TablePreparer,
        sample: Sample,
        *,
        seed: int,
        n_splits: int = 5,
        repeats: int = 1,
        n_jobs: int = 1,
    ) -> None:
        self.repeats, self.n_jobs = repeats, n_jobs
        _, y, groups = sample
        seeds = np.random.SeedSequence(seed).generate_state(repeats).tolist()
        splits = [
            split
            for repeat_seed in seeds
            for split in make_inner_splits(y, n_splits, groups, repeat_seed)
        ]
        self.n_folds = len(splits) // repeats
        #: The row and the class of each out-of-fold margin.
        self.rows = np.concatenate([test for _, test in splits])
        self.y = y[self.rows]
        self.prepared = PreparedSample.fit(template, sample, seed)
        # An inner fold must not recognise another assay than the final model.
        template = clone(template).set_params(assay=self.prepared.preparer.assay_.kind)

        def prepare_fold(numbered: tuple[int, Split]) -> _InnerFold:
            index, (train, test) = numbered
            fold_seed, shared = (seed + index) % 2**32, self.prepared.training
            if not self.prepared.uses_labels:
                labels = y[train], None if groups is None else groups[train]
                matrices = shared.matrices, shared.properties
                return _InnerFold(TrainingRows(*matrices, train, *labels, fold_seed), test)
            fold = PreparedSample.fit(template, sample.take(train), fold_seed)
            with config_context(transform_output="default"):
                held_out = fold.scaler.transform(fold.preparer.transform(sample.X.take(test)))
            stacked = map(np.vstack, zip(fold.training.matrices, held_out, strict=True))
            fold.training.matrices = FeatureMatrices(*stacked)
            return _InnerFold(fold.training, len(train) + np.arange(len(test)))

        self._folds = self.map_in_threads(prepare_fold, enumerate(splits))
        self._margins: dict[Candidate, np.ndarray] = {}

    def compute_margins(self, candidate: Candidate) -> np.ndarray:
        """Return the candidate's out-of-fold margins, in the order of ``rows``. They are cached."""
        if candidate not in self._margins:
            folds = self.map_in_threads(lambda fold: Member.fit(candidate, *fold)[1], self._folds)
            # Margins that differ only between folds say nothing about a row.
            varies = any(np.ptp(margins, axis=0).max() > 1e-9 for margins in folds)
            self._margins[candidate] = np.vstack(folds) * varies
        return self._margins[candidate]

    def compute_score(self, candidate: Candidate) -> float:
        """Return the share of the class frequencies' log loss that it removes: 0 is chance."""
        margins = self.compute_margins(candidate)
        probabilities = Calibration.fit(margins, self.y, margins=True).probabilities(margins)
        loss = -np.log(probabilities[np.arange(len(self.y)), self.y] + 1e-300).mean()
        return float(1 - loss / entr(np.bincount(self.y) / len(self.y)).sum())

    def map_in_threads[Item](self, work: Callable[[Item], Any], items: Iterable[Item]) -> list[Any]:
        """Return ``work(item)`` for each item, on ``n_jobs`` threads."""
        if self.n_jobs == 1:
            return list(map(work, items))
        with ThreadPoolExecutor(self.n_jobs) as executor:
            return list(executor.map(work, items))


@contextmanager
def limit_threads() -> Iterator[None]:
    """Use one BLAS thread, for reproducibility, and hide the warnings of candidate pipelines."""
    with limit_blas_threads(), warnings.catch_warnings(action="ignore"):
        yield


def make_inner_splits(
    y: np.ndarray, n_splits: int, groups: np.ndarray | None, seed: int
) -> list[Split]:
    """Split as usual, but never hold out a third class that has just one row or group."""
    units = np.arange(len(y)) if groups is None else groups
    is_singleton = pd.Series(units).groupby(y).transform("nunique").to_numpy() == 1
    is_fixed = np.isin(units, units[is_singleton])
    if len(np.unique(y[~is_fixed])) < 2:
        is_fixed[:] = False
    free, fixed = np.flatnonzero(~is_fixed), np.flatnonzero(is_fixed)
    splits = make_stratified_splits(
        y[free], n_splits, groups=None if groups is None else groups[free], seed=seed
    )
    return [(np.union1d(free[train], fixed), free[test]) for train, test in splits]
