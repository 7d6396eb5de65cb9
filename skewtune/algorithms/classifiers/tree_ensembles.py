"""``extra-trees`` and ``boosting``: ensembles of trees with random thresholds."""

from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from skewtune.algorithms.classifiers.margins import LogOddsClassifier, check_weights, make_targets
from skewtune.algorithms.classifiers.random_trees import TreeEnsemble, TreeSettings
from skewtune.algorithms.classifiers.registry import ClassifierDefinition, ParameterRange
from skewtune.algorithms.validation import check_number, check_training_data, resolve_seed
from skewtune.stored_types import register_stored_type

_FIELDS = ("n_estimators", "min_samples_leaf", "random_state", "classes_", "n_features_in_")
_MAX_ROWS_PER_EXTRA_TREE = 2500
_MAX_DEPTH = 14
# Trees work in float32; larger values would overflow when two are subtracted.
_MAX_MAGNITUDE = 1e37


class _RandomTreesClassifier(LogOddsClassifier):
    """One ensemble for two classes, or one for each of more."""

    n_estimators: int
    min_samples_leaf: int
    random_state: int | np.random.RandomState | None

    @abstractmethod
    def _get_settings(self, row_count: int, feature_count: int) -> TreeSettings:
        """Return the settings for a table of this shape."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees."""
        check_number("n_estimators", self.n_estimators, 1, integer=True)
        check_number("min_samples_leaf", self.min_samples_leaf, 1, integer=True)
        matrix, self.classes_, codes = check_training_data(self, X, y)
        weights, seed = check_weights(sample_weight, codes), resolve_seed(self.random_state)
        rows = np.flatnonzero(weights)
        matrix = _convert_to_float32(matrix[rows])
        settings = self._get_settings(*matrix.shape)
        self.ensembles_ = [
            TreeEnsemble.fit(matrix, target, weights[rows], settings, seed + index)
            for index, target in enumerate(make_targets(codes[rows]).T)
        ]
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the reduction of the training loss."""
        gains = np.sum([ensemble.gains for ensemble in self.ensembles_], axis=0)
        return gains / (gains.sum() or 1.0)

    def _compute_margins(self, matrix: np.ndarray) -> np.ndarray:
        matrix = _convert_to_float32(matrix)
        return np.column_stack([ensemble.predict(matrix) for ensemble in self.ensembles_])


@register_stored_type("extra_trees_classifier", (*_FIELDS, "ensembles_"), ("feature_names_in_",))
class ExtraTreesClassifier(_RandomTreesClassifier):
    """Extremely randomised trees: sqrt(d) of d features at a node, and up to 2,500 rows a tree.

    Parameters
    ----------
    n_estimators : int, default=120
    min_samples_leaf : int, default=2
    random_state : int or RandomState, optional
    """

    def __init__(
        self,
        *,
        n_estimators: int = 120,
        min_samples_leaf: int = 2,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def _get_settings(self, row_count: int, feature_count: int) -> TreeSettings:
        draw_count = max(2, int(feature_count**0.5))
        row_share = min(1.0, _MAX_ROWS_PER_EXTRA_TREE / row_count)
        return TreeSettings(
            self.n_estimators, draw_count, _MAX_DEPTH, self.min_samples_leaf, row_share
        )

    def _compute_margins(self, matrix: np.ndarray) -> np.ndarray:
        # A tenth of the class frequencies is mixed in, since no vote at all is not certainty.
        frequencies = np.array([ensemble.intercept for ensemble in self.ensembles_])
        shares = 0.9 * super()._compute_margins(matrix).clip(0, 1) + 0.1 * frequencies
        return np.log(shares / (1 - shares))


@register_stored_type(
    "boosted_trees_classifier",
    (*_FIELDS, "max_depth", "learning_rate", "max_features", "extra_thresholds", "ensembles_"),
    ("feature_names_in_",),
)
class BoostedTreesClassifier(_RandomTreesClassifier):
    """Newton boosting of the log loss, with one random threshold per feature and node.

    Parameters
    ----------
    n_estimators : int, default=150
    max_depth : int, default=3
    learning_rate : float, default=0.08
    max_features : float, default=0.5
        The share of the features that a node tries.
    extra_thresholds : int, default=0
        Further thresholds that a node tries, shared equally by the features of over two values.
    min_samples_leaf : int, default=3
    random_state : int or RandomState, optional
    """

    def __init__(
        self,
        *,
        n_estimators: int = 150,
        max_depth: int = 3,
        learning_rate: float = 0.08,
        max_features: float = 0.5,
        extra_thresholds: int = 0,
        min_samples_leaf: int = 3,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.max_features = max_features
        self.extra_thresholds = extra_thresholds
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def _get_settings(self, row_count: int, feature_count: int) -> TreeSettings:
        check_number("max_depth", self.max_depth, 1, _MAX_DEPTH, integer=True)
        check_number("learning_rate", self.learning_rate, 1e-6, 1)
        check_number("max_features", self.max_features, 0, 1)
        check_number("extra_thresholds", self.extra_thresholds, 0, 1000, integer=True)
        return TreeSettings(
            self.n_estimators,
            max(4, round(self.max_features * feature_count)),
            self.max_depth,
            self.min_samples_leaf,
            row_share=0.7,
            learning_rate=self.learning_rate,
            l2_penalty=min(1 + row_count / 250, 3.0),
            extra_draw_count=self.extra_thresholds,
        )


def _convert_to_float32(matrix: np.ndarray) -> np.ndarray:
    return matrix.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE).astype(np.float32)


def _make_extra_trees(seed: int | None) -> ExtraTreesClassifier:
    return ExtraTreesClassifier(random_state=seed)


def _make_boosting(seed: int | None) -> BoostedTreesClassifier:
    return BoostedTreesClassifier(random_state=seed)


EXTRA_TREES = ClassifierDefinition(
    "extra-trees",
    _make_extra_trees,
    search_space={"min_samples_leaf": ParameterRange(1, 30, 2, log=True, integer=True)},
)
BOOSTING = ClassifierDefinition(
    "boosting",
    _make_boosting,
    search_space={
        "learning_rate": ParameterRange(0.02, 0.4, 0.08, log=True),
        "max_depth": ParameterRange(1, 10, 3, integer=True),
    },
)
