import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score, specificity_score
from sklearn import metrics as reference

from skewtune.algorithms import metrics


@pytest.mark.parametrize("n_classes", [2, 4])
def test_confusion_metrics_match_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=60)
    predictions = np.where(rng.random((4, 60)) < 0.6, y, rng.integers(n_classes, size=(4, 60)))
    predictions[0] = 0  # leaves precision, F1 and MCC undefined
    average = {"average": "binary" if n_classes == 2 else "macro"}
    counts = metrics.compute_confusion(y, predictions, n_classes)
    for index, predicted in enumerate(predictions):
        assert (counts[index] == reference.confusion_matrix(y, predicted)).all()
        expected = {
            metrics.compute_accuracy: reference.accuracy_score(y, predicted),
            metrics.compute_sensitivity: reference.recall_score(y, predicted, **average),
            metrics.compute_specificity: specificity_score(y, predicted, **average),
            metrics.compute_precision: reference.precision_score(
                y, predicted, zero_division=0, **average
            ),
            metrics.compute_f1: reference.f1_score(y, predicted, zero_division=0, **average),
            metrics.compute_gmean: geometric_mean_score(y, predicted),
            metrics.compute_mcc: reference.matthews_corrcoef(y, predicted),
        }
        for metric, value in expected.items():
            assert metric(counts)[index] == pytest.approx(value)
            assert metric(metrics.compute_confusion(y, predicted, n_classes)) == pytest.approx(
                value
            )


@pytest.mark.parametrize("levels", [1, 3, 1000])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_auc_matches_scikit_learn_with_and_without_ties(n_classes, levels):
    rng = np.random.default_rng(1)
    y = rng.integers(n_classes, size=50)
    scores = rng.integers(1, levels + 1, size=(5, 50, n_classes)).astype(float)
    scores /= scores.sum(-1, keepdims=True)
    for table, value in zip(scores, metrics.compute_auc(y, scores), strict=True):
        given = table[:, 1] if n_classes == 2 else table
        assert value == pytest.approx(reference.roc_auc_score(y, given, multi_class="ovr"))
        assert metrics.compute_auc(y, given) == pytest.approx(value)
