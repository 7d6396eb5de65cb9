"""Undersampling by binary particle swarms: Yang, Xu, Zhou, Zhang and Zomaya (2009).

doi:10.1186/1471-2164-10-S3-S34
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from skewtune.algorithms.folds import make_stratified_splits
from skewtune.algorithms.learners import Classifier
from skewtune.algorithms.preprocessing.preparer import TablePreparer
from skewtune.algorithms.samplers.base import GroupAwareSampler, UnderSampler
from skewtune.algorithms.validation import check_number, resolve_seed
from skewtune.search.execution.local import search_locally
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.objectives.committee import (
    N_FOLDS,
    SWARM_OPTIONS,
    CommitteeObjective,
    check_size,
)


class BPSOUnderSampler(GroupAwareSampler, UnderSampler):
    """Keep the majority rows that particle swarms find most useful to a committee of classifiers.

    Each of three inner folds has a swarm, whose particles are subsets of the other folds' majority
    rows. A subset's score is the committee's mean of AUC, F1 and G-mean on the held-out fold. The
    rows that appear most often in the particles' best subsets are kept.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default "auto"
        How many rows of each class to keep, as in imbalanced-learn. By default, as many as the
        rarest class has.
    population_size : int, default 100
        Particles in each swarm.
    n_iterations : int, default 150
        Evaluations of each particle. The search makes 3 x particles x iterations in all.
    classifiers : name, estimator or a sequence of them, optional
        The committee: by default ``("J48", "3NN", "NB", "RF5", "LOG")``, compiled. An estimator
        is used exactly as given, so seed it yourself.
    velocity_bound : {"literal", "symmetric"}, default "literal"
        Clamp velocities to [0.018, 0.982] as the authors' program does, or to [-4, 4].
    n_features : int, "auto" or None, default "auto"
        How many features mRMR keeps for the committee, inside each inner fold. "auto" keeps 50 if
        there are more features than training rows, or more than 1,000. The output has them all.
    scale : bool, default=False
        Standardise the features that guide the search, as the commands do. The output keeps its
        units. With True and the same seed, the result is that of ``skewtune search``.
    random_state : int or RandomState, optional
        Seeds the folds, the swarms and the committee's forest.
    n_jobs : int, optional
        Threads. The result does not depend on them.
    verbose : bool, optional
        Whether to show progress and the time left. By default, only in a long search.

    Attributes
    ----------
    sample_indices_ : ndarray of shape (n_kept,)
        Positions of the kept rows in the input, in order.
    selection_frequency_ : ndarray of shape (n_rows,)
        The share of best subsets that hold each row; 1 for a class that is kept whole.
    evaluations_ : DataFrame
        A row per evaluation; none if no class had to shrink.
    best_params_ : dict
        The best single evaluation's ``subset``, as packed text.
    best_score_ : float
        Its tuning score, which is no estimate of performance.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> sampler = BPSOUnderSampler(population_size=10, n_iterations=5, random_state=0)
    >>> np.bincount(sampler.fit_resample(X, y)[1])
    array([212, 212])
    """

    def __init__(
        self,
        *,
        sampling_strategy: Any = "auto",
        population_size: int = 100,
        n_iterations: int = 150,
        classifiers: Classifier | Sequence[Classifier] | None = None,
        velocity_bound: str = SWARM_OPTIONS["velocity_bound"],
        n_features: int | Literal["auto"] | None = "auto",
        scale: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.population_size = population_size
        self.n_iterations = n_iterations
        self.classifiers = classifiers
        self.velocity_bound = velocity_bound
        self.n_features = n_features
        self.scale = scale
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit_resample(
        self, X: np.ndarray, y: np.ndarray, counts: dict[int, int], groups: np.ndarray | None
    ) -> np.ndarray:
        search_config = self._make_search_config()
        sizes = np.bincount(y)
        if all(count == sizes[code] for code, count in counts.items()):
            self.selection_frequency_ = np.ones(len(y))
            self.evaluations_ = pd.DataFrame(
                columns=["evaluation", "swarm", "score", "config/subset"]
            )
            self.best_params_: dict[str, Any] = {}
            self.best_score_ = np.nan
            return np.arange(len(y))

        check_size(len(y), search_config)
        # On the labels, so that an error message names the class, not its code.
        make_stratified_splits(
            self.classes_[y], N_FOLDS, groups=groups, seed=search_config.seed, fewest=N_FOLDS
        )
        objective = CommitteeObjective(
            X,
            y,
            groups=groups,
            prepare=TablePreparer(scale=self.scale, n_features=self.n_features),
            classifiers=self.classifiers,
            seed=search_config.seed,
            counts=counts,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        outcome = search_locally(objective, search_config, verbose=self.verbose)
        self.evaluations_ = outcome.evaluations
        self.best_params_, self.best_score_ = outcome.best_params, outcome.best_score
        self.selection_frequency_, rows = objective.select_rows(outcome)
        return rows

    def _make_search_config(self) -> SearchConfig:
        check_number("population_size", self.population_size, 2, integer=True)
        check_number("n_iterations", self.n_iterations, 1, integer=True)
        if self.n_features not in ("auto", None):
            check_number("n_features", self.n_features, 1, integer=True)
        return SearchConfig(
            "bpso",
            budget=N_FOLDS * self.population_size * self.n_iterations,
            seed=resolve_seed(self.random_state),
            population_size=self.population_size,
            options={"velocity_bound": self.velocity_bound},
        )
