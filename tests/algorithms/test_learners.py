import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skewtune.algorithms.learners import (
    YANG_CLASSIFIERS,
    Task,
    fit_predict,
    make_classifier,
    make_learner,
)
from skewtune.errors import InputError

CLASSIFIERS = ("knn", "nb", "logistic", "tree", "forest", "svm", "c50")
EVERY_NAME = CLASSIFIERS + YANG_CLASSIFIERS


def make_problem(n_classes=2, n_train=150, n_test=200, n_features=8, seed=0):
    """Return a task with unevenly scaled features, the test labels and three subsets."""
    X, y = make_classification(
        n_train + n_test,
        n_features,
        n_informative=5,
        n_redundant=0,
        n_classes=n_classes,
        n_clusters_per_class=1,
        flip_y=0.15,
        random_state=seed,
    )
    rng = np.random.default_rng(seed)
    X = X * rng.uniform(0.3, 3, n_features) + 1
    masks = rng.random((3, n_train)) < [[1], [0.8], [0.6]]
    return Task(X[:n_train], y[:n_train], X[n_train:], n_classes, seed), y[n_train:], masks


def assert_matches(name, estimator, task, masks, *, scaler=None, tolerance=1e-9):
    X, X_test = task.X_train, task.X_test
    if scaler:
        X, X_test = scaler.fit_transform(X), scaler.transform(X_test)
    for mask, labels, scores in zip(masks, *make_learner(name, task).predict(masks), strict=True):
        estimator.fit(X[mask], task.y_train[mask])
        np.testing.assert_allclose(scores, estimator.predict_proba(X_test), atol=tolerance)
        np.testing.assert_array_equal(labels, estimator.predict(X_test))


@pytest.mark.parametrize("n_classes", [2, 4])
class TestAgainstScikitLearn:
    def test_neighbours(self, n_classes):
        task, _, masks = make_problem(n_classes, n_train=400)
        sparse = np.arange(400) % 25 == 0  # leaves too few rows on most shortlists
        masks = np.vstack([masks, sparse])
        assert_matches("knn", KNeighborsClassifier(3), task, masks)
        assert_matches("7NN", KNeighborsClassifier(7), task, masks, scaler=MinMaxScaler())

    def test_naive_bayes(self, n_classes):
        task, _, masks = make_problem(n_classes)
        task.X_train[:, 0] = task.X_test[:, 0] = 2.5
        assert_matches("nb", GaussianNB(), task, masks)

    def test_weka_naive_bayes_approximates_gaussian_nb(self, n_classes):
        task, _, masks = make_problem(n_classes, n_train=400)
        expected = GaussianNB().fit(task.X_train, task.y_train).predict_proba(task.X_test)
        assert np.abs(make_learner("NB", task).predict(masks[:1])[1][0] - expected).max() < 0.03

    @pytest.mark.parametrize(("n_train", "n_features"), [(1200, 8), (60, 300)])
    def test_logistic(self, n_classes, n_train, n_features):
        task, _, masks = make_problem(n_classes, n_train, n_features=n_features)
        converged = LogisticRegression(solver="newton-cg", tol=1e-9)
        assert_matches("logistic", converged, task, masks, tolerance=1e-4)

    def test_weka_logistic_handles_collinear_and_constant_columns(self, n_classes):
        task, _, masks = make_problem(n_classes, n_train=300)
        for X in task.X_train, task.X_test:
            X[:, 0], X[:, 1] = 0.1, X[:, 2] - X[:, 3]
        converged = LogisticRegression(C=5e7, solver="newton-cg", tol=1e-9)
        assert_matches("LOG", converged, task, masks, scaler=StandardScaler(), tolerance=1e-4)

    def test_svm(self, n_classes):
        task, _, masks = make_problem(n_classes)
        task.X_train[:10] = task.X_train[10:20]
        for mask, labels, scores in zip(
            masks, *make_learner("svm", task).predict(masks), strict=True
        ):
            model = SVC().fit(task.X_train[mask], task.y_train[mask])
            gaps = (scores[:, 1] if n_classes == 2 else scores) - model.decision_function(
                task.X_test
            )
            # Both solvers stop within 1e-3 of the optimum, which can flip a vote on the boundary.
            assert np.quantile(np.abs(gaps), 0.99) < 3e-3
            assert (labels == model.predict(task.X_test)).mean() >= 0.99

    @pytest.mark.parametrize("name", ["knn", "nb", "logistic", "svm", "c50", "J48"])
    def test_fit_predict_matches_estimator(self, name, n_classes):
        task, _, _ = make_problem(n_classes)
        codes = task.y_train * 2  # some codes are absent from the training rows
        expected = make_classifier(name).fit(task.X_train, codes).predict(task.X_test)
        labels = fit_predict(name, task.X_train, codes, task.X_test, seed=0)
        assert (labels == expected).mean() >= 0.99

    @pytest.mark.parametrize("name", ["tree", "forest", "J48", "RF5", "RF10", "NB", "c50"])
    def test_estimator_and_learner_are_the_same_model(self, name, n_classes):
        task, _, masks = make_problem(n_classes)
        masks = masks[:1] if name == "NB" else masks  # its precision is that of all training rows
        assert_matches(name, make_classifier(name, random_state=task.seed), task, masks)

    @pytest.mark.parametrize(
        ("name", "reference"),
        [
            ("tree", DecisionTreeClassifier()),
            ("forest", RandomForestClassifier()),
            ("RF5", RandomForestClassifier(5, criterion="entropy", max_features=4)),
        ],
    )
    def test_tree_accuracy_matches_scikit_learn(self, name, reference, n_classes):
        gaps = []
        for seed in range(2 if name == "forest" else 10):
            task, y_test, _ = make_problem(n_classes, n_test=600, seed=seed)
            labels = fit_predict(name, task.X_train, task.y_train, task.X_test, seed=seed)
            reference_model = reference.set_params(random_state=seed).fit(
                task.X_train, task.y_train
            )
            gaps.append((labels == y_test).mean() - reference_model.score(task.X_test, y_test))
        assert abs(np.mean(gaps)) < 0.025


def test_weka_naive_bayes_matches_worked_example():
    # The precision is 2, so 2.9 rounds to 2. Class 0 has no spread and gets a deviation of 2 / 6.
    task = Task(np.array([[2.0], [2], [0], [4]]), np.array([0, 0, 1, 1]), np.array([[2.9]]), 2, 0)
    _, probabilities = make_learner("NB", task).predict(np.ones((1, 4), bool))
    assert probabilities[0, 0] == pytest.approx([6 / 7, 1 / 7])


def test_weka_logistic_fits_separable_rows():
    task, _, masks = make_problem(n_train=30, n_features=50)
    task = Task(task.X_train, task.y_train, task.X_train, 2, 0)
    _, probabilities = make_learner("LOG", task).predict(masks[:1])
    np.testing.assert_allclose(probabilities[0, :, 1], task.y_train, atol=1e-3)


def test_knn_matches_scikit_learn_on_long_table():
    task, _, _ = make_problem(n_train=2000, n_test=500)
    expected = KNeighborsClassifier(3).fit(task.X_train, task.y_train).predict(task.X_test)
    assert (fit_predict("knn", task.X_train, task.y_train, task.X_test, seed=0) == expected).all()


@pytest.mark.parametrize("name", EVERY_NAME)
def test_subset_scores_are_independent_of_batch_and_pickling(name):
    task, _, masks = make_problem(3, n_train=60, n_test=20)
    learner = make_learner(name, task)
    alone = pickle.loads(pickle.dumps(learner)).predict(masks[2:])[1]
    np.testing.assert_array_equal(alone[0], learner.predict(masks)[1][2])


@pytest.mark.parametrize("name", [*CLASSIFIERS, "J48", "3NN", "NB", "RF5", "LOG"])
@pytest.mark.parametrize("value", [0.0, 0.1])
def test_identical_rows_predict_majority_class(name, value):
    y = np.array([1, 1, 1, 1, 1, 1, 1, 0, 1])
    labels = fit_predict(name, np.full((9, 3), value), y, np.full((2, 3), value), seed=0)
    assert labels.tolist() == [1, 1]


def test_fewer_rows_than_neighbours_and_a_single_class():
    X = np.array([[0.0], [1.0]])
    assert fit_predict("knn", X, np.array([0, 1]), X, seed=0).tolist() == [0, 0]
    assert fit_predict("svm", X, np.array([2, 2]), X, seed=0).tolist() == [2, 2]


class RarestClassClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.rarest_ = np.bincount(y).argmin()
        return self

    def predict(self, X):
        return np.full(len(X), self.rarest_)


def test_user_estimator_is_cloned_unchanged():
    task, _, masks = make_problem()
    estimator = RarestClassClassifier(random_state=7)
    rarest = np.bincount(task.y_train).argmin()
    assert make_classifier(estimator, random_state=1).random_state == 7
    assert (fit_predict(estimator, task.X_train, task.y_train, task.X_test, seed=0) == rarest).all()
    assert (make_learner(estimator, task).predict(masks[:1])[1][0, :, rarest] == 1).all()
    assert not hasattr(estimator, "rarest_")


def test_scores_fall_back_to_decision_function():
    task, _, masks = make_problem()
    expected = RidgeClassifier().fit(task.X_train, task.y_train).decision_function(task.X_test)
    scores = make_learner(RidgeClassifier(), task).predict(masks[:1])[1]
    np.testing.assert_allclose(scores[0, :, 1], expected)


@pytest.mark.parametrize("name", YANG_CLASSIFIERS)
def test_yang_classifiers_fit_and_return_probabilities(name):
    task, y_test, _ = make_problem()
    model = make_classifier(name, random_state=0).fit(task.X_train, task.y_train)
    probabilities = model.predict_proba(task.X_test)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    assert (probabilities.argmax(axis=1) == y_test).mean() > 0.7
    assert (len(np.unique(probabilities)) == 2) == (name in ("SMO", "1NN"))


@pytest.mark.parametrize("unknown", ["xgboost", SVC, None])
def test_unknown_classifier_error_lists_names(unknown):
    with pytest.raises(InputError, match="knn, nb, logistic"):
        make_classifier(unknown)
