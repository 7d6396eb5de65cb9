"""The fitness of Yang et al. (2009): a committee trained on a subset of the majority rows."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from skewtune.algorithms import metrics
from skewtune.algorithms.inner_folds import Fold, make_inner_folds
from skewtune.algorithms.learners import YANG_COMMITTEE, Classifier, Learner, Task, make_learner
from skewtune.algorithms.numerics.blas import limit_blas_threads
from skewtune.errors import InputError
from skewtune.search.execution.progress import Progress
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.execution.search_state import SearchOutcome
from skewtune.search.objective import Objective
from skewtune.search.spaces.space import SubsetSpace, unpack_mask

N_FOLDS = 3
#: The literal bound overfits the inner folds less, and its subsets score as well on new data.
SWARM_OPTIONS = {"velocity_bound": "literal"}
#: Listing every held-out row's neighbours takes time in proportion to the square of this.
MAX_ROWS = 300_000
#: The swarms hold about 16 bytes for each particle and row.
MAX_PARTICLE_ROWS = 100_000_000
#: A search's evaluation history holds about a quarter of a byte for each evaluation and row.
MAX_EVALUATION_ROWS = 10_000_000_000

# Candidates are scored in chunks of about this many rows, which bounds the memory in use.
_ROWS_PER_CHUNK = 100_000


class Selection(NamedTuple):
    """How often the swarms chose each row of the table, from 0 to 1, and the rows to keep."""

    frequency: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class _FoldCommittee:
    """One fold's committee. ``bits`` index the training rows that a subset may omit."""

    train: np.ndarray
    bits: np.ndarray
    y_train: np.ndarray
    y_test: np.ndarray
    learners: list[Learner]


class CommitteeObjective(Objective):
    """Score a subset by the committee's mean (AUC + F1 + G-mean) / 3 on a held-out fold.

    Each of three inner folds has its own swarm, with one bit for each training row of a class that
    is to shrink. The other classes are always included. A subset that lacks a class scores 0.

    Parameters
    ----------
    X : array or DataFrame of shape (n_rows, n_features)
    y : array of class codes 0..K-1
        Of two classes, F1 is that of the rarer. With more, F1 and AUC are macro averages.
    groups : array, optional
        Rows of one group stay on one side of every fold.
    prepare : transformer, optional
        Fitted on each fold's training rows, to turn ``X`` into finite numbers.
    classifiers : name, estimator or a sequence of them, optional
        By default Yang's J48, 3NN, NB, RF5 and LOG.
    seed : int
        Seeds the folds, the forest and the breaking of ties.
    folds : sequence of Fold, optional
        Ready-made folds, instead of ``groups`` and ``prepare``.
    counts : dict, optional
        How many rows of each listed class to keep. By default, as many as the rarest class has.
    n_jobs : int, optional
        Threads for ``evaluate``.
    verbose : bool, optional
        Whether to show the progress of preparing the folds. By default, only if that takes long.
    """

    score_name = "committee's mean of AUC, F1 and G-mean"

    def __init__(
        self,
        X: np.ndarray | pd.DataFrame,
        y: np.ndarray,
        *,
        groups: ArrayLike | None = None,
        prepare: TransformerMixin | None = None,
        classifiers: Classifier | Sequence[Classifier] | None = None,
        seed: int,
        folds: Sequence[Fold] | None = None,
        counts: Mapping[int, int] | None = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        _check_rows(len(y))
        members = _resolve_members(classifiers)
        self._y, self._seed, self._n_jobs = y, seed, n_jobs
        sizes = np.bincount(y)
        requested = dict.fromkeys(range(len(sizes)), sizes.min()) if counts is None else counts
        self._counts = {code: count for code, count in requested.items() if count < sizes[code]}
        if not self._counts:
            raise InputError(
                "The classes are already balanced, so there are no rows to remove. "
                "Use the table as it is."
            )
        self._sizes, self._n_classes = sizes, len(sizes)
        if folds is None:
            folds = make_inner_folds(
                X, y, groups=groups, prepare=prepare, seed=seed, n_splits=N_FOLDS, fewest=N_FOLDS
            )
        elif len(folds) < N_FOLDS:
            raise InputError(
                f"Swarm undersampling needs {N_FOLDS} inner folds, and the smallest class allows "
                f"only {len(folds)}. Add samples of that class, or merge it with another."
            )
        self._committees: list[_FoldCommittee] = []
        with Progress(len(folds), label="Preparing", unit="folds", verbose=verbose) as progress:
            for fold in folds:
                self._committees.append(self._make_committee(fold, members))
                progress.show(len(self._committees))
        self.spaces = [SubsetSpace(len(committee.bits)) for committee in self._committees]
        self.n_folds = len(folds)

    def get_subset_rows(self, swarm: int) -> np.ndarray:
        """Return the table's row index for each bit of a swarm's subsets."""
        committee = self._committees[swarm]
        return committee.train[committee.bits]

    def evaluate(self, swarm: int, configs: Sequence[Mapping[str, Any]]) -> np.ndarray:
        committee = self._committees[swarm]
        masks = np.ones((len(configs), len(committee.train)), dtype=bool)
        for mask, config in zip(masks, configs, strict=True):
            mask[committee.bits] = unpack_mask(config["subset"])
        present = [(masks & (committee.y_train == code)).any(axis=1) for code in self._counts]
        usable = np.all(present, axis=0).nonzero()[0]

        def score(job: tuple[Learner, np.ndarray]) -> np.ndarray:
            labels, scores = job[0].predict(masks[job[1]])
            counts = metrics.compute_confusion(committee.y_test, labels, self._n_classes)
            return (
                metrics.compute_auc(committee.y_test, scores)
                + metrics.compute_minority_f1(counts, self._sizes)
                + metrics.compute_gmean(counts)
            )

        n_threads = effective_n_jobs(self._n_jobs or 1)
        size = max(1, min(_ROWS_PER_CHUNK // len(committee.train), -(-len(usable) // n_threads)))
        chunks = [usable[start : start + size] for start in range(0, len(usable), size)]
        jobs = list(product(committee.learners, chunks))
        totals = np.zeros(len(configs))
        with limit_blas_threads(), ThreadPoolExecutor(n_threads) as pool:
            results = pool.map(score, jobs) if n_threads > 1 else map(score, jobs)
            for (_, chunk), values in zip(jobs, results, strict=True):
                totals[chunk] += values
        return totals / (3 * len(committee.learners))

    def select_rows(self, outcome: SearchOutcome) -> Selection:
        """Keep the rows that appear most often in the particles' best subsets, over all swarms.

        Ties are broken at random. Rows of a class that does not shrink have a frequency of 1.
        """
        selection_counts, eligible_counts = np.zeros((2, len(self._y)))
        for swarm, record in outcome.evaluations.groupby("swarm"):
            rows = self.get_subset_rows(swarm)
            # Personal bests come from the evaluations, so this also works for random search.
            particles = np.arange(len(record)) % outcome.optimisers[swarm].population_size
            best_indices = record["score"].fillna(-np.inf).groupby(particles).idxmax()
            selection_counts[rows] += sum(
                unpack_mask(text) for text in record["config/subset"][best_indices]
            )
            eligible_counts[rows] += len(best_indices)
        shrinks = np.isin(self._y, list(self._counts))
        frequency = np.where(shrinks, selection_counts / np.maximum(eligible_counts, 1), 1.0)
        tie_breakers = np.random.default_rng(self._seed).random(len(frequency))
        ranking = np.lexsort((tie_breakers, -frequency))
        selected = [
            ranking[self._y[ranking] == code][:count] for code, count in self._counts.items()
        ]
        return Selection(frequency, np.sort(np.concatenate([np.flatnonzero(~shrinks), *selected])))

    def _make_committee(self, fold: Fold, members: Sequence[Classifier]) -> _FoldCommittee:
        task = Task(fold.X_train, fold.y_train, fold.X_test, self._n_classes, self._seed)
        bits = np.flatnonzero(np.isin(fold.y_train, list(self._counts)))
        with limit_blas_threads():
            learners = [make_learner(member, task) for member in members]
        return _FoldCommittee(fold.train, bits, fold.y_train, fold.y_test, learners)


def check_size(n_rows: int, search_config: SearchConfig) -> None:
    """Raise ``InputError`` if a search over subsets would exceed the memory limits."""
    _check_rows(n_rows)
    if (search_config.population_size or 0) * n_rows > MAX_PARTICLE_ROWS:
        raise InputError(
            f"{search_config.population_size:,} particles are too many for {n_rows:,} rows: "
            "the limit is "
            f"{MAX_PARTICLE_ROWS:,} particles x rows. "
            f"Use {MAX_PARTICLE_ROWS // n_rows:,} or fewer."
        )
    if search_config.budget * n_rows > MAX_EVALUATION_ROWS:
        raise InputError(
            f"{search_config.budget:,} evaluations are too many for {n_rows:,} rows: the limit is "
            f"{MAX_EVALUATION_ROWS:,} evaluations x rows. "
            f"Lower the budget to {MAX_EVALUATION_ROWS // n_rows:,} or less."
        )


def _check_rows(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(
            f"The table has {n_rows:,} rows, and swarm undersampling takes at most {MAX_ROWS:,}. "
            "Undersample the majority class first, for example with ClusterUnderSampler."
        )


def _resolve_members(classifiers: Classifier | Sequence[Classifier] | None) -> Sequence[Classifier]:
    if classifiers is None:
        return YANG_COMMITTEE
    members = classifiers if isinstance(classifiers, list | tuple) else [classifiers]
    if not members:
        raise InputError("classifiers is empty; name at least one, or pass None for Yang's five.")
    return members
