"""Training rows, and the prepared forms of them that pipelines share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from skewtune.algorithms.inner_folds import INNER_FOLD_COUNT, Fold, make_inner_folds
from skewtune.algorithms.learners import Classifier, make_classifier
from skewtune.algorithms.preprocessing.preparer import TablePreparer


@dataclass(eq=False)
class TrainingData:
    """All that a pipeline may learn from, which is what keeps test rows out of it.

    ``y`` holds class codes 0, 1, ... and ``groups`` any label for each row's group.
    """

    features: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None = None
    seed: int = 0
    _prepared: dict[str, PreparedData] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.groups is not None:
            # Numbered by first appearance, so that folds do not depend on the groups' names.
            self.groups = pd.factorize(np.asarray(self.groups))[0]

    def take(self, rows: np.ndarray) -> Self:
        """Return the data of these rows alone."""
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, features=self.features.take(rows), y=self.y[rows], groups=groups)

    def prepare(self, preparer: TablePreparer | None) -> PreparedData:
        """Return the rows as this unfitted preparer gives them; None leaves them raw."""
        key = repr(preparer and preparer.get_params())
        if key not in self._prepared:
            self._prepared[key] = PreparedData(
                self.features, self.y, self.groups, self.seed, preparer
            )
        return self._prepared[key]

    def create_classifier(self, classifier: Classifier) -> BaseEstimator:
        """Return an unfitted classifier."""
        return make_classifier(classifier, random_state=self.seed)


@dataclass(eq=False)
class PreparedData:
    """Training rows under one preparer, fitted on demand to all rows and to each inner fold."""

    features: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None
    seed: int
    unfitted_preparer: TablePreparer | None
    _cache_owner: object = field(default=None, init=False, repr=False)
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def _fitted(self) -> tuple[TablePreparer | None, Any]:
        if self.unfitted_preparer is None:
            return None, self.features
        preparer = clone(self.unfitted_preparer)
        return preparer, preparer.fit_transform(self.features, self.y, groups=self.groups)

    @property
    def preparer(self) -> TablePreparer | None:
        return self._fitted[0]

    @property
    def X(self) -> Any:
        return self._fitted[1]

    @cached_property
    def folds(self) -> list[Fold]:
        """The inner folds of tuning, calibration and thresholds."""
        return self.make_folds(INNER_FOLD_COUNT)

    def make_folds(self, fold_count: int) -> list[Fold]:
        """Split the raw rows and prepare each fold separately.

        Slicing ``X`` instead would give features that were selected with the held-out rows.
        """
        return make_inner_folds(
            self.features,
            self.y,
            groups=self.groups,
            prepare=self.unfitted_preparer,
            seed=self.seed,
            n_splits=fold_count,
        )

    def get_or_compute[T](self, owner: object, key: Hashable, compute: Callable[[], T]) -> T:
        """Return ``compute()``, cached by ``key``. A new ``owner`` empties the cache."""
        if owner is not self._cache_owner:
            self._cache_owner, self._cache = owner, {}
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]
