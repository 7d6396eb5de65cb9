import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import matthews_corrcoef
from sklearn.model_selection import cross_val_predict

from skewtune import KBoostedC50Classifier
from skewtune.algorithms.folds import make_stratified_splits
from skewtune.search.objectives.k_boosted import KBoostedObjective


def test_score_equals_cross_validated_mcc():
    X, y = load_breast_cancer(return_X_y=True)
    groups = np.arange(len(y)) // 3
    splits = make_stratified_splits(y, 3, groups=groups, seed=4)
    configs = [{"eta": eta, "trials": trials} for eta in (0, 0.8) for trials in (1, 2, 7)]
    models = [KBoostedC50Classifier(**config, random_state=4) for config in configs]
    expected = [matthews_corrcoef(y, cross_val_predict(each, X, y, cv=splits)) for each in models]
    objective = KBoostedObjective(X, y, groups=groups, seed=4)
    assert objective.evaluate(0, configs) == pytest.approx(expected)
