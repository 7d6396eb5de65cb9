"""``tree``, ``forest`` and Weka's J48 and random forests, on the tree engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from skewtune.algorithms.classifiers.base import Learner, Task, attach_labels
from skewtune.algorithms.classifiers.registry import ClassifierDefinition, ParameterRange
from skewtune.algorithms.trees import Forest, RankedTable, fit_forest, fit_j48, fit_tree
from skewtune.algorithms.trees.layout import Nodes
from skewtune.algorithms.trees.table import transpose_features
from skewtune.algorithms.validation import (
    check_features,
    check_number,
    check_training_data,
    resolve_seed,
)
from skewtune.errors import InputError
from skewtune.stored_types import register_stored_type

#: A learner fits about this many trees per call of the kernels, which amortises the call.
_TREES_PER_CALL = 100
_FITTED_FIELDS = ("classes_", "n_features_in_", "nodes_", "n_trees_")
_OPTIONAL_FIELDS = ("feature_names_in_",)


class _LeafAverageClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier whose probabilities are the mean class proportions of its trees' leaves."""

    @abstractmethod
    def fit_table(
        self, table: RankedTable, masks: np.ndarray | None, weights: np.ndarray | None = None
    ) -> Forest:
        """Return the trees for each subset in ``masks``, whose rows have positive ``weights``."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees. Features may be NaN."""
        matrix, self.classes_, codes = check_training_data(self, X, y, allow_nan=True)
        masks = weights = None
        if sample_weight is not None:
            weights = np.asarray(sample_weight, dtype=np.float64)
            if weights.shape != codes.shape or not (
                weights.min() >= 0 and 0 < weights.sum() < np.inf
            ):
                raise InputError(
                    "sample_weight must hold a finite, non-negative weight per row, not all zero."
                )
            masks = weights[None] > 0
        forest = self.fit_table(RankedTable(matrix, codes), masks, weights)
        self.nodes_, self.n_trees_ = Nodes(*map(np.array, forest.nodes))._asdict(), forest.n_trees
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class of ``classes_``."""
        matrix = check_features(self, X, reset=False, allow_nan=True)
        return Forest(Nodes(**self.nodes_), self.n_trees_).predict_proba(matrix)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@register_stored_type(
    "cart_classifier", ("min_samples_leaf", "random_state", *_FITTED_FIELDS), _OPTIONAL_FIELDS
)
class CARTClassifier(_LeafAverageClassifier):
    """An unpruned Gini tree, with the defaults of scikit-learn's ``DecisionTreeClassifier``.

    Parameters
    ----------
    min_samples_leaf : int, default=1
        The minimum weight of a leaf, in units of the smallest sample weight.
    random_state : int or RandomState, optional
        Breaks ties between features.
    """

    def __init__(
        self, *, min_samples_leaf: int = 1, random_state: int | np.random.RandomState | None = None
    ) -> None:
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit_table(
        self, table: RankedTable, masks: np.ndarray | None, weights: np.ndarray | None = None
    ) -> Forest:
        check_number("min_samples_leaf", self.min_samples_leaf, 1, integer=True)
        seed = resolve_seed(self.random_state)
        return fit_tree(table, masks, weights, seed=seed, min_leaf=self.min_samples_leaf)


@register_stored_type(
    "forest_classifier",
    ("n_estimators", "min_samples_leaf", "weka", "random_state", *_FITTED_FIELDS),
    _OPTIONAL_FIELDS,
)
class ForestClassifier(_LeafAverageClassifier):
    """A random forest, with the defaults of scikit-learn's ``RandomForestClassifier``.

    Sample weights are the probabilities of the bootstrap.

    Parameters
    ----------
    n_estimators : int, default=100
    min_samples_leaf : int, default=1
        The minimum number of bootstrap draws in a leaf.
    weka : bool, default=False
        Split by entropy on floor(log2 d) + 1 of d features, instead of by Gini on sqrt(d).
    random_state : int or RandomState, optional
    """

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        min_samples_leaf: int = 1,
        weka: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.weka = weka
        self.random_state = random_state

    def fit_table(
        self, table: RankedTable, masks: np.ndarray | None, weights: np.ndarray | None = None
    ) -> Forest:
        check_number("n_estimators", self.n_estimators, 1, integer=True)
        check_number("min_samples_leaf", self.min_samples_leaf, 1, integer=True)
        return fit_forest(
            table,
            masks,
            weights,
            seed=resolve_seed(self.random_state),
            n_trees=self.n_estimators,
            min_leaf=self.min_samples_leaf,
            weka=self.weka,
        )


@register_stored_type("j48_classifier", _FITTED_FIELDS, _OPTIONAL_FIELDS)
class J48Classifier(_LeafAverageClassifier):
    """A tree like Weka's J48: C5.0's, without regrowth, global pruning or smoothing."""

    def fit_table(
        self, table: RankedTable, masks: np.ndarray | None, weights: np.ndarray | None = None
    ) -> Forest:
        return fit_j48(table, masks, weights)


class ForestLearner(Learner):
    """Rank the training rows once, and grow the trees of ``make_estimator`` on each subset."""

    def __init__(self, make_estimator: Callable[[int], _LeafAverageClassifier], task: Task) -> None:
        self.task = task
        self.estimator = make_estimator(task.seed)
        self.table = RankedTable(task.X_train, task.y_train, task.n_classes)

    def predict(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self.task.allocate_scores(len(masks))
        values = transpose_features(self.task.X_test)
        size = max(_TREES_PER_CALL // getattr(self.estimator, "n_estimators", 2), 1)
        for start in range(0, len(masks), size):
            chunk = masks[start : start + size]
            forest = self.estimator.fit_table(self.table, chunk)
            probabilities[start : start + size] = forest.predict_subsets(values, len(chunk))
        return attach_labels(probabilities)


def _make_tree(seed: int | None) -> CARTClassifier:
    return CARTClassifier(random_state=seed)


def _make_forest(seed: int | None, **parameters: Any) -> ForestClassifier:
    return ForestClassifier(random_state=seed, **parameters)


def _make_j48(seed: int | None) -> J48Classifier:
    return J48Classifier()


def _define_classifier(
    name: str, make_estimator: Callable[..., Any], **search_space: ParameterRange
) -> ClassifierDefinition:
    make_learner = partial(ForestLearner, make_estimator)
    return ClassifierDefinition(name, make_estimator, make_learner, search_space=search_space)


_LEAF_SIZES = ParameterRange(1, 30, 1, log=True, integer=True)
TREE = _define_classifier("tree", _make_tree, min_samples_leaf=_LEAF_SIZES)
FOREST = _define_classifier("forest", _make_forest, min_samples_leaf=_LEAF_SIZES)
WEKA_J48 = _define_classifier("J48", _make_j48)
WEKA_RF5 = _define_classifier("RF5", partial(_make_forest, n_estimators=5, weka=True))
WEKA_RF10 = _define_classifier("RF10", partial(_make_forest, n_estimators=10, weka=True))
