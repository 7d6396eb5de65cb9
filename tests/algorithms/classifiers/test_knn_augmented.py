import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from skewtune.algorithms.classifiers import knn_augmented
from skewtune.algorithms.classifiers.base import Task
from skewtune.algorithms.samplers.interpolation import append_synthetic

FEATURES = {
    "continuous": lambda rng, n: rng.normal(size=(n, 3)),
    "mixed": lambda rng, n: np.c_[rng.normal(size=(n, 20)), rng.integers(2, size=(n, 9)) * 3.0],
    "binary": lambda rng, n: rng.integers(2, size=(n, 6)).astype(float),
    "tied": lambda rng, n: rng.integers(4, size=(n, 2)).astype(float),
    "heavy tails": lambda rng, n: rng.standard_cauchy(size=(n, 4)) ** 5,
    "far from the origin": lambda rng, n: 1e100 + rng.normal(size=(n, 4)) * 1e95,
    "few principal axes": lambda rng, n: rng.normal(size=(n, 8)).cumsum(1) * 0.3 ** np.arange(8),
    "constant": lambda rng, n: np.ones((n, 2)),
}


def predict_by_sorting(task, parents, gaps):
    X = append_synthetic(task.X_train, parents, gaps)
    y = np.append(task.y_train, task.y_train[parents[:, 0]])
    nearest = cdist(task.X_test, X, "sqeuclidean").argsort(kind="stable")[:, :3]
    return [np.bincount(row).argmax() for row in y[nearest]]


@pytest.mark.parametrize("class_shares", [(0.8, 0.2), (0.15, 0.6, 0.25)])
@pytest.mark.parametrize("kind", FEATURES)
def test_predictions_equal_an_exhaustive_search(kind, class_shares, monkeypatch):
    monkeypatch.setattr(knn_augmented, "_FIRST_STAGE_ROWS", 8)
    monkeypatch.setattr(knn_augmented, "_ROWS_PER_CALL", 50)
    rng = np.random.default_rng(0)
    y = rng.choice(len(class_shares), 400, p=class_shares)
    task = Task(FEATURES[kind](rng, 400), y, FEATURES[kind](rng, 150), len(class_shares), 0)
    learner = knn_augmented.AugmentedNeighbours(task)
    minorities = [np.flatnonzero(y == c) for c in np.argsort(class_shares)[:-1]]
    for n_parents, n_new in [(2, 0), (4, 600), (50, 300), (12, 900)]:
        parents = np.vstack([rng.choice(rows[:n_parents], (n_new, 2)) for rows in minorities])
        gaps = rng.random(len(parents))
        assert learner.predict(parents, gaps).tolist() == predict_by_sorting(task, parents, gaps)
        # Out-of-band buffers come back read-only, as from Ray's object store.
        buffers = []
        content = pickle.dumps(learner, protocol=5, buffer_callback=buffers.append)
        learner = pickle.loads(content, buffers=[bytes(buffer.raw()) for buffer in buffers])
