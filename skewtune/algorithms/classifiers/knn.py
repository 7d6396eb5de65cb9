"""Nearest neighbours with equal votes."""

from functools import partial

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler

from skewtune.algorithms.classifiers.base import Learner, Task, attach_labels, compute_scale_factors
from skewtune.algorithms.classifiers.knn_augmented import AugmentedNeighbours
from skewtune.algorithms.classifiers.registry import ClassifierDefinition, ParameterRange
from skewtune.algorithms.numerics.jit import compile_kernel
from skewtune.algorithms.numerics.neighbours import SHORTLIST_LENGTH, find_nearest_rows
from skewtune.algorithms.validation import make_read_only

# Up to this many coordinate differences, an exhaustive scan is faster than scikit-learn's search.
_SCAN_LIMIT = 5_000_000
# Up to this many among the real rows, a scan with the synthetic rows is faster than filtering them.
_AUGMENTED_SCAN_LIMIT = 100_000


class NeighboursLearner(Learner):
    """k-NN that lists each test row's nearest training rows once, and filters them by subset.

    With ``by_range``, features are divided by their range over all the training rows, as in
    Weka's IBk.
    """

    def __init__(self, task: Task, *, k: int = 3, by_range: bool = False) -> None:
        self.task = task
        self.k = k
        X = task.X_train
        self.factors = compute_scale_factors(np.ptp(X, axis=0)) if by_range else np.ones(X.shape[1])
        self.shortlists = np.empty((len(task.X_test), 0), dtype=np.int32)
        if not task.single_fit or X.size * len(task.X_test) > _SCAN_LIMIT:
            count = k if task.single_fit else SHORTLIST_LENGTH
            self.shortlists = find_nearest_rows(X * self.factors, task.X_test * self.factors, count)

    def predict(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        task = self.task
        shares = task.allocate_scores(len(masks))
        _count_votes(
            make_read_only(task.X_train),
            make_read_only(task.y_train, np.intp),
            make_read_only(task.X_test),
            make_read_only(self.factors),
            make_read_only(self.shortlists, np.int32),
            make_read_only(masks, bool),
            np.empty(self.k, dtype=np.intp),
            np.empty(self.k),
            shares,
        )
        return attach_labels(shares)


@compile_kernel(fastmath={"reassoc"})  # lets the sum of squares vectorise
def _count_votes(
    X: np.ndarray,
    y: np.ndarray,
    X_test: np.ndarray,
    factors: np.ndarray,
    shortlists: np.ndarray,
    masks: np.ndarray,
    nearest: np.ndarray,
    distances: np.ndarray,
    shares: np.ndarray,
) -> None:
    k = len(nearest)
    for subset in range(len(masks)):
        for test in range(len(X_test)):
            count = 0
            for rank in range(shortlists.shape[1]):
                row = shortlists[test, rank]
                nearest[count] = row
                count += masks[subset, row]
                if count == k:
                    break
            if count < k:
                # The shortlist has under k rows of the subset, so scan the whole subset.
                count = 0
                for row in range(len(X)):
                    if not masks[subset, row]:
                        continue
                    distance = 0.0
                    for j in range(X.shape[1]):
                        difference = (X[row, j] - X_test[test, j]) * factors[j]
                        distance += difference * difference
                    if count == k and distance >= distances[k - 1]:
                        continue
                    count += count < k
                    slot = count - 1
                    while slot > 0 and distances[slot - 1] > distance:
                        nearest[slot], distances[slot] = nearest[slot - 1], distances[slot - 1]
                        slot -= 1
                    nearest[slot], distances[slot] = row, distance
            for slot in range(count):
                shares[subset, test, y[nearest[slot]]] += 1 / count


def _make_augmented_learner(task: Task) -> AugmentedNeighbours | None:
    is_small = task.X_train.size * len(task.X_test) <= _AUGMENTED_SCAN_LIMIT
    return None if is_small else AugmentedNeighbours(task)


def _make_knn(seed: int | None) -> KNeighborsClassifier:
    return KNeighborsClassifier(3)


def _make_weka_knn(k: int, seed: int | None) -> Pipeline:
    return make_pipeline(MinMaxScaler(), KNeighborsClassifier(k))


KNN = ClassifierDefinition(
    "knn",
    _make_knn,
    NeighboursLearner,
    _make_augmented_learner,
    search_space={"n_neighbors": ParameterRange(1, 50, 3, log=True, integer=True)},
)
WEKA_1NN, WEKA_3NN, WEKA_7NN = (
    ClassifierDefinition(
        f"{k}NN", partial(_make_weka_knn, k), partial(NeighboursLearner, k=k, by_range=True)
    )
    for k in (1, 3, 7)
)
