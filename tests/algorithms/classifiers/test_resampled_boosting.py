import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score

from skewtune import C50Classifier, RUSBoostClassifier, SMOTEBoostClassifier
from skewtune.algorithms.trees import C50Model
from skewtune.algorithms.trees.layout import Nodes

BOOSTERS = [SMOTEBoostClassifier, RUSBoostClassifier]
X, y = make_classification(1600, 8, n_informative=4, weights=[0.9], class_sep=0.7, random_state=0)
TRAIN, TEST = slice(600), slice(600, None)


@pytest.mark.parametrize("kind", BOOSTERS)
def test_tree_weights_follow_adaboost_m2(kind):
    model = kind(random_state=0).fit(X[TRAIN], y[TRAIN])
    row_weights, votes = np.ones(600), 0
    for tree, weight in zip(model.trees_, model.estimator_weights_, strict=True):
        probabilities = C50Model([Nodes(**tree)]).predict_proba(X)
        credit = probabilities[np.arange(600), y[TRAIN]]
        error = np.average(1 - credit, weights=row_weights)
        beta = error / (1 - error)
        assert weight == pytest.approx(np.log(1 / beta))
        row_weights, votes = row_weights * beta**credit, votes + weight * probabilities
    assert len(model.trees_) > 2
    np.testing.assert_allclose(model.predict_proba(X), votes / votes.sum(axis=1, keepdims=True))


def test_first_round_is_resampled():
    negatives, positives = np.bincount(y)
    smote, rus = (kind(n_estimators=1, random_state=0).fit(X, y) for kind in BOOSTERS)
    np.testing.assert_allclose(smote.trees_[0]["weights"][0], [negatives, 2 * positives])
    np.testing.assert_allclose(rus.trees_[0]["weights"][0], [positives, positives])


@pytest.mark.parametrize("kind", BOOSTERS)
def test_recall_exceeds_plain_boosting(kind):
    ours, plain = (
        recall_score(y[TEST], model.fit(X[TRAIN], y[TRAIN]).predict(X[TEST]))
        for model in (kind(random_state=0), C50Classifier(trials=10))
    )
    assert ours > plain + 0.03
