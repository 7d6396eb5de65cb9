"""K-Boosted C5.0 (Zhang, Chen and Abid, 2019)."""

from typing import Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike

from skewtune.algorithms.classifiers.c50 import MAX_TRIALS, TREE_FIELDS, TreeClassifier
from skewtune.algorithms.samplers.border import compute_relative_distances, select_rows
from skewtune.algorithms.trees import RankedTable, fit_c50
from skewtune.algorithms.validation import check_number, check_training_data, resolve_seed
from skewtune.stored_types import register_stored_type


@register_stored_type(
    "k_boosted_c50_classifier",
    ("eta", "keep", "trials", "n_jobs", "random_state", "sample_indices_", "eta_", *TREE_FIELDS),
    ("feature_names_in_",),
)
class KBoostedC50Classifier(TreeClassifier):
    """Boosted C5.0 on the rows that ``BorderUnderSampler`` keeps.

    Parameters
    ----------
    eta : float, default=1.0
    keep : {"far", "near"}, default="far"
        As for ``BorderUnderSampler``.
    trials : int, default=10
    n_jobs : int, optional
        As for ``C50Classifier``.
    random_state : int or RandomState, optional
        Seeds k-means.

    Attributes
    ----------
    sample_indices_, eta_
        As for ``BorderUnderSampler``.
    classes_, trees_, n_leaves_, feature_importances_
        As for ``C50Classifier``.
    """

    def __init__(
        self,
        *,
        eta: float = 1.0,
        keep: str = "far",
        trials: int = 10,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.eta = eta
        self.keep = keep
        self.trials = trials
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Select rows and grow the trees. ``X`` must have no missing value."""
        check_number("trials", self.trials, 1, MAX_TRIALS, integer=True)
        n_threads = effective_n_jobs(self.n_jobs)
        matrix, self.classes_, codes = check_training_data(self, X, y)
        distances = compute_relative_distances(matrix, resolve_seed(self.random_state))
        rows, self.eta_ = select_rows(distances, codes, self.eta, self.keep)
        self.sample_indices_ = rows
        table = RankedTable(matrix[rows], codes[rows], n_threads=n_threads)
        return self._store_trees(fit_c50(table, trials=self.trials, n_threads=n_threads).trees)
