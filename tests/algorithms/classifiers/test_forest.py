import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from skewtune import InputError
from skewtune.algorithms.classifiers.forest import CARTClassifier, ForestClassifier, J48Classifier


def test_weighted_tree_matches_scikit_learn():
    rng = np.random.default_rng(0)
    X, y, weights = rng.integers(20, size=(300, 1)), rng.integers(3, size=300), rng.random(300)
    expected = DecisionTreeClassifier().fit(X, y, weights).predict_proba(X)
    np.testing.assert_allclose(CARTClassifier().fit(X, y, weights).predict_proba(X), expected)


@pytest.mark.parametrize("estimator", [ForestClassifier(random_state=0), J48Classifier()])
def test_sample_weights_set_class_proportions(estimator):
    y = np.repeat(["control", "case", "excluded"], [180, 20, 50])
    X, weights = np.zeros((250, 2)), np.repeat([1.0, 27, 0], [180, 20, 50])
    probabilities = estimator.fit(X, y, weights).predict_proba(X[:1])
    assert probabilities[0] == pytest.approx([0.75, 0.25, 0], abs=0.01)
    with pytest.raises(InputError, match="sample_weight"):
        estimator.fit(X, y, -weights)


def test_min_samples_leaf_bounds_leaf_weights():
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 3)), rng.integers(2, size=200)
    nodes = CARTClassifier(min_samples_leaf=7).fit(X, y).nodes_
    assert nodes["weights"].sum(axis=1).min() == 7


@pytest.mark.parametrize(("field", "value"), [("feature", 3), ("left", 0), ("left", 10**6)])
def test_damaged_tree_arrays_raise(field, value):
    X, y = np.arange(30.0).reshape(10, 3), np.arange(10) // 5
    model = CARTClassifier().fit(X, y)
    model.nodes_[field][0] = value
    with pytest.raises(InputError, match="inconsistent"):
        model.predict(X)
