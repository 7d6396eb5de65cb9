"""C5.0 as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from skewtune.algorithms.classifiers.base import Learner, Task
from skewtune.algorithms.classifiers.registry import ClassifierDefinition, ParameterRange
from skewtune.algorithms.trees import C50Model, RankedTable, fit_c50
from skewtune.algorithms.trees.inspection import compute_importances, format_tree
from skewtune.algorithms.trees.layout import NONE, Nodes
from skewtune.algorithms.validation import check_features, check_number, check_training_data
from skewtune.stored_types import register_stored_type

#: The limit of R's C50.
MAX_TRIALS = 100
#: The fitted attributes of every `TreeClassifier`.
TREE_FIELDS = ("classes_", "n_features_in_", "trees_")


class TreeClassifier(ClassifierMixin, BaseEstimator):
    """The base class of the classifiers made of C5.0 trees. ``trees_`` holds plain arrays."""

    classes_: np.ndarray
    n_features_in_: int
    trees_: list[dict[str, np.ndarray]]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class of each row."""
        matrix = self._check_features(X)
        return self.classes_[C50Model(self._trees).predict(matrix)]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class of ``classes_``, for each row."""
        matrix = self._check_features(X)
        return C50Model(self._trees).predict_proba(matrix)

    @property
    def n_leaves_(self) -> list[int]:
        """The number of leaves of each tree."""
        return [int(np.count_nonzero(tree.feature == NONE)) for tree in self._trees]

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the information that the splits gain, averaged over trees."""
        return compute_importances(self._trees, self.n_features_in_)

    def export_text(self, feature_names: ArrayLike | None = None) -> str:
        """Return the trees as indented rules, with each leaf's training weight and errors.

        Parameters
        ----------
        feature_names : array of text, optional
            By default the columns seen in ``fit``, or else ``x0``, ``x1``, ...
        """
        trees = self._trees
        if feature_names is None:
            numbered = [f"x{position}" for position in range(self.n_features_in_)]
            feature_names = getattr(self, "feature_names_in_", numbered)
        names = np.ravel(feature_names)
        count = self.n_features_in_
        check_number("The number of feature_names", len(names), count, count, integer=True)
        texts = [format_tree(tree, names, self.classes_) for tree in trees]
        if len(texts) > 1:
            texts = [f"Tree {number}\n{text}" for number, text in enumerate(texts, 1)]
        return "\n\n".join(texts)

    @property
    def _trees(self) -> list[Nodes]:
        check_is_fitted(self, "trees_")
        return [Nodes(**tree) for tree in self.trees_]

    def _store_trees(self, trees: list[Nodes]) -> Self:
        self.trees_ = [Nodes(*map(np.array, tree))._asdict() for tree in trees]
        return self

    def _check_features(self, X: ArrayLike) -> np.ndarray:
        allow_nan = self.__sklearn_tags__().input_tags.allow_nan
        return check_features(self, X, reset=False, allow_nan=allow_nan)


@register_stored_type(
    "c50_classifier", ("trials", "global_pruning", "n_jobs", *TREE_FIELDS), ("feature_names_in_",)
)
class C50Classifier(TreeClassifier):
    """Quinlan's C5.0 for numeric features, with the defaults of R's C50.

    Missing values are allowed. Categorical splits, costs, winnowing and rule sets are left out.

    Parameters
    ----------
    trials : int, default=1
        The most trees to boost, up to 100. Boosting stops early when it no longer helps.
    global_pruning : bool, default=True
        Whether to prune each tree as a whole after pruning it locally.
    n_jobs : int, optional
        The number of threads; -1 means one per core. The trees do not depend on it.

    Attributes
    ----------
    classes_ : array
        The sorted labels.
    trees_ : list of dict
        Each tree's ``feature`` (-1 at a leaf), ``threshold``, ``left`` child (the right one follows
        it) and class ``weights``, with an entry per node.
    n_leaves_ : list of int
    feature_importances_ : array of length n_features
    """

    def __init__(
        self, *, trials: int = 1, global_pruning: bool = True, n_jobs: int | None = None
    ) -> None:
        self.trials = trials
        self.global_pruning = global_pruning
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the trees on numbers, NaN where missing, and labels of any type."""
        check_number("trials", self.trials, 1, MAX_TRIALS, integer=True)
        n_threads = effective_n_jobs(self.n_jobs)
        matrix, self.classes_, codes = check_training_data(self, X, y, allow_nan=True)
        table = RankedTable(matrix, codes, n_threads=n_threads)
        model = fit_c50(
            table, trials=self.trials, global_pruning=self.global_pruning, n_threads=n_threads
        )
        return self._store_trees(model.trees)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class C50Learner(Learner):
    """Rank the training rows once, and grow one C5.0 tree on each subset."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.table = RankedTable(task.X_train, task.y_train, task.n_classes)

    def predict(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self.task.allocate_scores(len(masks))
        labels = np.empty(probabilities.shape[:2], dtype=np.intp)
        for subset, mask in enumerate(masks):
            model = fit_c50(self.table, mask.nonzero()[0])
            labels[subset], probabilities[subset] = model.classify(self.task.X_test)
        return labels, probabilities


def _make_c50(seed: int | None) -> C50Classifier:
    return C50Classifier()


C50 = ClassifierDefinition(
    "c50",
    _make_c50,
    C50Learner,
    search_space={"trials": ParameterRange(1, 30, 1, log=True, integer=True)},
)
