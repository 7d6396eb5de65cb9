import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from skewtune.algorithms.calibration import Calibration
from skewtune.algorithms.classifiers.base import Task
from skewtune.algorithms.classifiers.penalised import uses_logistic_loss
from skewtune.algorithms.classifiers.ridge_augmented import _fit_platt
from skewtune.algorithms.learners import make_augmented_learner, make_classifier
from skewtune.algorithms.samplers.cluster_smote import ClusterSMOTE
from skewtune.algorithms.samplers.interpolation import append_synthetic

# Continuous and binary column counts: narrow (logistic loss), then squared loss, then wide.
SHAPES = [(6, 3), (5, 0), (0, 5), (60, 20), (400, 0), (300, 200)]


def make_task(n_continuous, n_binary, n_classes=2):
    rng = np.random.default_rng(0)
    y = np.resize([0, 0, 0, 1, n_classes - 1], 400)
    X = rng.normal(size=(400, n_continuous + n_binary))
    X += rng.normal(size=(n_classes, X.shape[1]))[y] * 1.5 / X.shape[1] ** 0.35
    X[:, n_continuous:] = X[:, n_continuous:] > 0
    return Task(X[:120], y[:120], X[120:], n_classes, 3)


def resample(task, parents, gaps):
    y = np.append(task.y_train, task.y_train[parents[:, 0]])
    return append_synthetic(task.X_train, parents, gaps), y


def make_reference_rows(task):
    """Return the parents and gaps of the plain SMOTE rows on which the penalty is tuned."""
    rng, y = np.random.default_rng(task.seed), task.y_train
    parts = [
        ClusterSMOTE(task.X_train, np.flatnonzero(y == code), 40, rng)(0 * y, np.inf, 5, 0)
        for code in range(1, task.n_classes)
    ]
    return np.vstack([part.parents for part in parts]), np.hstack([part.gaps for part in parts])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape[0]])
def test_reference_rows_give_the_estimator_predictions(shape, n_classes):
    task = make_task(*shape, n_classes)
    rows = make_reference_rows(task)
    expected = make_classifier("ridge").fit(*resample(task, *rows)).predict(task.X_test)
    assert len(set(expected)) == n_classes
    assert (make_augmented_learner("ridge", task).predict(*rows) == expected).mean() >= 0.99


def make_other_rows(task):
    rng = np.random.default_rng(1)
    return rng.choice(np.flatnonzero(task.y_train)[:4], (40, 2)), rng.random(40)


@pytest.mark.parametrize("shape", SHAPES[:3])
def test_logistic_loss_matches_scikit_learn_at_the_reference_penalty(shape):
    task = make_task(*shape)
    learner, rows = make_augmented_learner("ridge", task), make_other_rows(task)
    predicted = learner.predict(*rows)
    X, y = resample(task, *rows)
    assert uses_logistic_loss(X.shape)
    model = LogisticRegression(C=1 / learner.estimator.penalty_[0], solver="newton-cholesky")
    expected = model.set_params(tol=1e-9).fit(X, y).decision_function(task.X_test)
    (solver,) = learner.solvers.values()
    np.testing.assert_allclose(solver.compute_test_margins(*rows)[:, 0], expected, atol=0.03)
    assert (predicted == (expected > 0)).mean() >= 0.99


@pytest.mark.parametrize("shape", SHAPES[3:])
def test_squared_loss_matches_a_refitted_estimator(shape):
    task = make_task(*shape)
    learner, rows = make_augmented_learner("ridge", task), make_other_rows(task)
    predicted = learner.predict(*rows)
    expected = make_classifier("ridge").fit(*resample(task, *rows)).decision_function(task.X_test)
    (solver,) = learner.solvers.values()
    margins = solver.compute_test_margins(*rows)[:, 0]
    np.testing.assert_allclose(margins, expected, atol=0.05 * expected.std())
    assert (predicted == (expected > 0)).mean() >= 0.99


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("shape", [(6, 3), (60, 20)])
def test_elastic_net_reference_rows_give_the_estimator_predictions(shape, n_classes):
    task = make_task(*shape, n_classes)
    rows = make_reference_rows(task)
    expected = make_classifier("elastic-net").fit(*resample(task, *rows)).predict(task.X_test)
    assert (make_augmented_learner("elastic-net", task).predict(*rows) == expected).mean() >= 0.99


def test_elastic_net_matches_scikit_learn_at_the_reference_penalty():
    task = make_task(6, 3)
    learner, rows = make_augmented_learner("elastic-net", task), make_other_rows(task)
    predicted = learner.predict(*rows)
    (reference,) = learner.references.values()
    model = LogisticRegression(C=1 / reference.penalty_[0], l1_ratio=0.5, solver="saga", tol=1e-6)
    expected = model.set_params(max_iter=10_000).fit(*resample(task, *rows)).predict(task.X_test)
    assert (predicted == expected).mean() >= 0.99
    assert (reference.predict(task.X_test) == expected).mean() < 0.99


@pytest.mark.parametrize("separation", [-1, 0.5, 20])
def test_platt_kernel_matches_calibration(separation):
    y = np.repeat([0, 1], [50, 20])
    scores = np.random.default_rng(0).normal(3, size=70) + separation * y
    expected = Calibration.fit(np.outer(scores, (0, 1)), y, margins=True)
    np.testing.assert_allclose(
        _fit_platt(scores, y.astype(float)),
        (expected.slope, np.diff(expected.intercepts)[0]),
        rtol=1e-3,
    )


@pytest.mark.parametrize("n_features", [2, 50])
@pytest.mark.parametrize("n_new", [0, 5])
def test_constant_features_give_the_majority_class(n_features, n_new):
    X, y = np.full((30, n_features), 0.1), np.repeat([0, 1], [24, 6])
    learner = make_augmented_learner("ridge", Task(X, y, X[:3], 2, 0))
    assert learner.predict(np.full((n_new, 2), 29), np.full(n_new, 0.3)).tolist() == [0, 0, 0]
