"""Spectral-SMOTE that tunes itself with PRMPA (Qin et al., 2024), on inner folds."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from skewtune.algorithms.folds import make_stratified_splits
from skewtune.algorithms.learners import Classifier
from skewtune.algorithms.preprocessing.preparer import TablePreparer
from skewtune.algorithms.samplers.base import GroupAwareSampler
from skewtune.algorithms.samplers.spectral_smote import SpectralOverSampler, SpectralPlanner
from skewtune.algorithms.validation import check_number, resolve_seed
from skewtune.search.execution.local import search_locally
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.objectives.spectral import SpectralObjective


class PRMPASpectralSMOTE(GroupAwareSampler, SpectralOverSampler):
    """Tune the five parameters of ``SpectralSMOTE`` inside ``fit_resample``, then resample.

    Candidates are scored by the F1 of a classifier on three stratified inner folds (macro F1 for
    several classes). On a wide table, mRMR is fitted inside each fold and its features guide the
    resampling; the output keeps every column.

    Parameters
    ----------
    classifier : str or estimator, default="knn"
        A registered name, such as ``"knn"``, ``"ridge"``, ``"logistic"`` or ``"forest"``, or a
        scikit-learn classifier, which is used as given.
    budget : int, default=300
        The number of evaluations.
    population_size : int, default=10
    max_clusters : int, optional
        The most clusters to try. By default the size of the smallest class, up to 50.
    kernel_weight_levels : int, "auto" or None, default="auto"
        How many evenly spaced values of ``kernel_weight`` to try. Candidates with the same value
        share an embedding. ``None`` searches the paper's continuous range; ``"auto"`` does so up to
        1,000 rows, and uses 5 values on longer tables.
    n_features : int, "auto" or None, default="auto"
        How many features mRMR picks to guide the resampling. ``"auto"`` picks 50 if there are more
        columns than rows, or more than 1,000. ``None`` uses them all.
    scale : bool, default=False
        Standardise the features that guide the search, as the commands do. The output keeps its
        units. With True and the same seed, the result is that of ``skewtune search``, which
        uses ``kernel_weight_levels=5`` above 200 rows.
    sampling_strategy : str, float, dict or callable, default="auto"
        As in imbalanced-learn. The inner folds are resampled to the same class ratios.
    random_state : int, RandomState or None, default=None
    verbose : bool, optional
        Whether to show progress and the time left. By default only a long search does.

    Attributes
    ----------
    best_params_ : dict
        Keyword arguments for ``SpectralSMOTE``.
    best_score_ : float
        The best candidate's tuning score. It is optimistic, and no estimate of performance.
    evaluations_ : DataFrame
        One row per evaluation.
    n_folds_ : int
        Three, or two if a class has only two rows or groups.
    guide_features_ : ndarray of int
        The columns that guided the final resampling.
    parents_, gaps_, cluster_labels_, fallback_classes_, embedding_, sampling_strategy_
        As in ``SpectralSMOTE``. Falling back to plain SMOTE gives no warning if it scored best.

    References
    ----------
    Qin, Zhang, Dong, Shi and Yuan (2024), Journal of Intelligent & Fuzzy Systems, 8709-8728,
    doi:10.3233/JIFS-237538.
    """

    def __init__(
        self,
        *,
        classifier: Classifier = "knn",
        budget: int = 300,
        population_size: int = 10,
        max_clusters: int | None = None,
        kernel_weight_levels: int | Literal["auto"] | None = "auto",
        n_features: int | Literal["auto"] | None = "auto",
        scale: bool = False,
        sampling_strategy: Any = "auto",
        random_state: int | np.random.RandomState | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.classifier = classifier
        self.budget = budget
        self.population_size = population_size
        self.max_clusters = max_clusters
        self.kernel_weight_levels = kernel_weight_levels
        self.n_features = n_features
        self.scale = scale
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.verbose = verbose

    def _fit_resample(
        self, X: np.ndarray, y: np.ndarray, counts: dict[int, int], groups: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        check_number("budget", self.budget, 1, integer=True)
        check_number("population_size", self.population_size, 2, integer=True)
        if self.n_features not in ("auto", None):
            check_number("n_features", self.n_features, 1, integer=True)
        seed = resolve_seed(self.random_state)
        # Split on the labels first, so that a class too small for folds is named in the error.
        make_stratified_splits(self.classes_[y], 3, groups=groups, seed=seed)

        selector = TablePreparer(scale=self.scale, n_features=self.n_features)
        planner = SpectralPlanner(selector.fit_transform(X, y), y, counts, seed=seed)
        planner.check_clusters(self.max_clusters or 1)
        levels = self.kernel_weight_levels
        if levels == "auto" and planner.is_exact:
            levels = None
        objective = SpectralObjective(
            X,
            y,
            groups=groups,
            prepare=selector,
            classifier=self.classifier,
            seed=seed,
            max_clusters=self.max_clusters,
            counts=counts,
            kernel_weight_levels=levels,
            verbose=self.verbose,
        )
        search_config = SearchConfig("prmpa", self.budget, seed, self.population_size)
        outcome = search_locally(objective, search_config, verbose=self.verbose)
        self.best_params_, self.best_score_ = outcome.best_params, outcome.best_score
        self.evaluations_, self.n_folds_ = outcome.evaluations, objective.n_folds
        self.guide_features_ = pd.unique(self._source_columns[selector.sources_])
        return self._oversample(planner, **self.best_params_)
