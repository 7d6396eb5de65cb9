"""SMOTEBoost and RUSBoost: AdaBoost.M2 over single C5.0 trees, resampling in every round."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from imblearn.utils import check_sampling_strategy
from numpy.typing import ArrayLike

from skewtune.algorithms.classifiers.c50 import TREE_FIELDS, TreeClassifier
from skewtune.algorithms.samplers.cluster_smote import ClusterSMOTE
from skewtune.algorithms.samplers.interpolation import append_synthetic_rows, find_binary_columns
from skewtune.algorithms.trees import RankedTable
from skewtune.algorithms.trees.boosting import fit_c50_tree, make_c50_rules, smooth_proportions
from skewtune.algorithms.trees.layout import Nodes
from skewtune.algorithms.trees.prediction import sum_leaves
from skewtune.algorithms.trees.table import transpose_features
from skewtune.algorithms.validation import check_number, check_training_data, resolve_seed
from skewtune.errors import InputError
from skewtune.stored_types import register_stored_type

#: One round's rows and labels, and the indices of the real rows, which come first among them.
Round = tuple[np.ndarray, np.ndarray, np.ndarray]
_BOOSTING_FIELDS = ("n_estimators", "random_state", "estimator_weights_", *TREE_FIELDS)


class _ResampledBoosting(TreeClassifier, ABC):
    """AdaBoost.M2, which keeps a weight for each pair of a row and a wrong class."""

    n_estimators: int
    random_state: int | np.random.RandomState | None

    @abstractmethod
    def _generate_rounds(
        self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Round]:
        """Yield the training rows of each round."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Boost until ``n_estimators`` rounds are done, or a tree is no better than chance."""
        check_number("n_estimators", self.n_estimators, 1, integer=True)
        allow_nan = self.__sklearn_tags__().input_tags.allow_nan
        matrix, self.classes_, codes = check_training_data(self, X, y, allow_nan=allow_nan)
        values, rng = (
            transpose_features(matrix),
            np.random.default_rng(resolve_seed(self.random_state)),
        )
        pair_weights = 1.0 - np.eye(len(self.classes_))[codes]
        trees: list[Nodes] = []
        tree_weights = []
        for X_round, y_round, real in self._generate_rounds(matrix, codes, rng):
            pair_weights /= pair_weights.sum()
            weights = np.full(len(y_round), 1 / len(codes))  # a synthetic row has the mean weight
            weights[: len(real)] = pair_weights[real].sum(axis=1)
            tree = _fit_tree(RankedTable(X_round, y_round, len(self.classes_)), weights)

            # With two classes, pair_accuracy is the probability of the true class.
            probabilities = _predict_probabilities(tree, values)
            pair_accuracy = (
                1 + np.take_along_axis(probabilities, codes[:, None], 1) - probabilities
            ) / 2
            loss = max((pair_weights * (1 - pair_accuracy)).sum(), 1e-10)
            if loss >= 0.5:
                if not trees:
                    trees, tree_weights = [tree], [1.0]
                break
            beta = loss / (1 - loss)
            trees.append(tree)
            tree_weights.append(-np.log(beta))
            pair_weights *= beta**pair_accuracy
        self.estimator_weights_ = np.array(tree_weights)
        return self._store_trees(trees)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the trees' probabilities, averaged by ``estimator_weights_``."""
        values = transpose_features(self._check_features(X))
        per_tree = [_predict_probabilities(tree, values) for tree in self._trees]
        return np.average(per_tree, axis=0, weights=self.estimator_weights_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


@register_stored_type(
    "smoteboost_classifier",
    ("oversampling", "k_neighbors", *_BOOSTING_FIELDS),
    ("feature_names_in_",),
)
class SMOTEBoostClassifier(_ResampledBoosting):
    """Boosted C5.0 trees, each also trained on new synthetic rows of the smaller classes.

    Parameters
    ----------
    n_estimators : int, default=10
        The most rounds.
    oversampling : float, default=1.0
        Synthetic rows per real row, for every class but the largest; at most 100.
    k_neighbors : int, default=5
        SMOTE's neighbours. A small class uses those that it has.
    random_state : int or RandomState, optional

    Attributes
    ----------
    estimator_weights_ : array
        Each tree's ln(1 / beta).
    classes_, trees_, n_leaves_, feature_importances_
        As for ``C50Classifier``.
    """

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        oversampling: float = 1.0,
        k_neighbors: int = 5,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.oversampling = oversampling
        self.k_neighbors = k_neighbors
        self.random_state = random_state

    def _generate_rounds(
        self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Round]:
        check_number("oversampling", self.oversampling, 0, 100)
        check_number("k_neighbors", self.k_neighbors, 1, integer=True)
        sizes, one_cluster = np.bincount(y), np.zeros_like(y)
        # All rounds' rows are planned together, so that neighbours are searched for once.
        parents, gaps = np.empty((0, 2), np.intp), np.empty(0)
        for code, size in enumerate(sizes):
            n_new = round(self.oversampling * size) * self.n_estimators
            if code != sizes.argmax() and n_new:
                smote = ClusterSMOTE(X, np.flatnonzero(y == code), n_new, rng)
                new = smote(one_cluster, np.inf, self.k_neighbors, 0.0)
                parents, gaps = np.vstack([parents, new.parents]), np.hstack([gaps, new.gaps])
        copied = find_binary_columns(X)
        for number in range(self.n_estimators):
            indices = np.arange(number, len(gaps), self.n_estimators)
            labels = np.concatenate([y, y[parents[indices, 0]]])
            yield (
                append_synthetic_rows(X, parents[indices], gaps[indices], copied),
                labels,
                np.arange(len(y)),
            )


@register_stored_type(
    "rusboost_classifier", ("sampling_strategy", *_BOOSTING_FIELDS), ("feature_names_in_",)
)
class RUSBoostClassifier(_ResampledBoosting):
    """Boosted C5.0 trees, each on a new random undersample. Missing values are allowed.

    imbalanced-learn's class of this name follows scikit-learn's AdaBoost instead of AdaBoost.M2.

    Parameters
    ----------
    n_estimators : int, default=10
        The most rounds.
    sampling_strategy : str, float, dict or callable, default="auto"
        As for imbalanced-learn's undersamplers; by default every class is cut to the smallest.
    random_state : int or RandomState, optional

    Attributes
    ----------
    estimator_weights_ : array
        Each tree's ln(1 / beta).
    classes_, trees_, n_leaves_, feature_importances_
        As for ``C50Classifier``.
    """

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        sampling_strategy: Any = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state

    def _generate_rounds(
        self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Round]:
        members = [np.flatnonzero(y == code) for code in range(len(self.classes_))]
        counts = resolve_sampling_counts(self.sampling_strategy, self.classes_, y, "under-sampling")
        for _ in range(self.n_estimators):
            samples = [
                rng.choice(rows, counts.get(code, len(rows)), replace=False)
                for code, rows in enumerate(members)
            ]
            retained = np.sort(np.concatenate(samples))
            yield X[retained], y[retained], retained

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def resolve_sampling_counts(
    strategy: Any, classes: np.ndarray, y: np.ndarray, kind: str
) -> dict[int, int]:
    """Return the row counts that ``strategy`` requests, by class code."""
    try:
        requested = check_sampling_strategy(strategy, classes[y], kind)
    except ValueError as error:
        raise InputError(f"sampling_strategy cannot be met. {error}") from None
    if requested is None or 0 in requested.values():
        raise InputError(
            "sampling_strategy must be a name, a ratio, a dict or a function, and keep some rows "
            f"of every class; got {strategy!r}."
        )
    return {classes.tolist().index(name): int(count) for name, count in requested.items()}


def _fit_tree(table: RankedTable, weights: np.ndarray) -> Nodes:
    rules, weights = make_c50_rules(table), weights / weights.mean()
    return fit_c50_tree(table, np.arange(table.n_rows), weights, rules)


def _predict_probabilities(tree: Nodes, values: np.ndarray) -> np.ndarray:
    return smooth_proportions(tree, sum_leaves(tree, values)[0].T)
