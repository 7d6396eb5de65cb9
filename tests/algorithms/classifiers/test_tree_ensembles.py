import numpy as np
import pytest
from sklearn import ensemble
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from skewtune import InputError
from skewtune.algorithms.classifiers.tree_ensembles import (
    BoostedTreesClassifier,
    ExtraTreesClassifier,
)

CLASSES = [ExtraTreesClassifier, BoostedTreesClassifier]


def simulate(row_count, column_count=6):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, column_count))
    return X, X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(0, 0.5, row_count) > 1


@pytest.mark.parametrize("cls", CLASSES)
def test_passes_scikit_learn_checks(cls):
    expected = {
        "check_sample_weight_equivalence_on_dense_data": "Thresholds come from random rows."
    }
    check_estimator(cls(n_estimators=30), expected_failed_checks=expected, on_skip=None)


@pytest.mark.parametrize("column_count", [6, 60])
@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (ExtraTreesClassifier(), ensemble.ExtraTreesClassifier(40, min_samples_leaf=2)),
        (BoostedTreesClassifier(), ensemble.GradientBoostingClassifier(max_features=0.5)),
        (BoostedTreesClassifier(extra_thresholds=12), ensemble.ExtraTreesClassifier(40)),
    ],
)
def test_ranks_as_well_as_scikit_learn(model, reference, column_count):
    X, y = simulate(3600, column_count)
    fitted = [
        variant.set_params(random_state=0).fit(X[:600], y[:600]) for variant in (model, reference)
    ]
    ours, theirs = (
        roc_auc_score(y[600:], variant.predict_proba(X[600:])[:, 1]) for variant in fitted
    )
    assert ours > theirs - 0.02
    assert model.feature_importances_.shape == (column_count,)
    assert model.feature_importances_.argmax() == 2


def test_boosting_converges_to_weighted_cell_frequencies():
    X = np.repeat([[0.0], [1.0]], 500, axis=0)
    y = np.concatenate([np.arange(500) < 50, np.arange(500) < 250])
    model = BoostedTreesClassifier(random_state=0).fit(X, y, np.where(y, 3, 1))
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.25, 0.75], atol=0.02)


def test_prediction_matches_recursive_traversal():
    X, y = simulate(300)
    model = BoostedTreesClassifier(n_estimators=5, max_depth=5, random_state=0).fit(X, y)
    [trees] = model.ensembles_

    def find_value(row, node):
        if trees.children[node] == node:
            return trees.values[node]
        return find_value(
            row, trees.children[node] + (row[trees.features[node]] > trees.thresholds[node])
        )

    expected = [sum(find_value(row, root) for root in trees.roots) for row in X.astype(np.float32)]
    np.testing.assert_allclose(model.decision_function(X) - trees.intercept, expected, atol=1e-6)


@pytest.mark.parametrize("field", ["features", "children", "roots"])
def test_out_of_range_node_index_is_rejected(field):
    X, y = simulate(50)
    model = ExtraTreesClassifier(n_estimators=2).fit(X, y)
    getattr(model.ensembles_[0], field)[0] = 10**6
    with pytest.raises(InputError, match="inconsistent"):
        model.predict(X)
