import json

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef, recall_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skewtune import InputError, TablePreparer
from skewtune.pipelines import PipelineSpec, TrainingData, fit_pipeline
from skewtune.pipelines.registry import get_method_names

SMOTE_FAMILY = [
    name
    for name in get_method_names()
    if ("smote" in name or name == "adasyn") and name not in ("smoteboost", "spectral-smote")
]


def make_data(sizes=(60, 12), feature_count=4, shift=1.5, seed=0):
    y = np.repeat(range(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(y), feature_count)) + shift * y[:, None]
    return pd.DataFrame(X).add_prefix("x"), y


def fit_spec(X, y, method, classifier="logistic", **options):
    return fit_pipeline(PipelineSpec(method, classifier, **options), TrainingData(X, y, seed=3))


def test_smote_equals_imbalanced_learn_pipeline():
    X, y = make_data()
    scaled = StandardScaler().fit_transform(X)
    expected = LogisticRegression().fit(*SMOTE(random_state=3).fit_resample(scaled, y))
    pipeline = fit_spec(X, y, "smote", calibrate=False)
    np.testing.assert_allclose(pipeline.predict_proba(X), expected.predict_proba(scaled), atol=1e-3)
    own_call = fit_spec(X, y, "smote", rule="method").classify(X)[0]
    np.testing.assert_array_equal(own_call, expected.predict(scaled))


def test_class_weights_give_weighted_neighbour_vote():
    X, y = make_data(shift=0.5)
    scaled = StandardScaler().fit_transform(X)
    votes = y[KNeighborsClassifier(3).fit(scaled, y).kneighbors(scaled)[1]].sum(axis=1)
    actual = fit_spec(X, y, "class-weights", "knn", calibrate=False).predict_proba(X)[:, 1]
    np.testing.assert_allclose(actual, 5 * votes / (5 * votes + 3 - votes))


def test_class_weights_reach_last_pipeline_step():
    X, y = make_data(shift=0.5)
    classifier = make_pipeline(StandardScaler(), SVC())
    expected = make_pipeline(StandardScaler(), SVC(class_weight="balanced")).fit(X, y).predict(X)
    actual = fit_spec(X, y, "class-weights", classifier, rule="method").classify(X)[0]
    np.testing.assert_array_equal(actual, expected)
    assert expected.sum() > classifier.fit(X, y).predict(X).sum()


@pytest.mark.parametrize("classifier", ["logistic", "svm"])
def test_threshold_method_keeps_its_f1_threshold(classifier):
    X, y = make_data((200, 20), shift=0.6)
    pipeline = fit_spec(X, y, "threshold", classifier)
    codes, probabilities = pipeline.classify(X)
    np.testing.assert_array_equal(codes, probabilities[:, 1] > pipeline.best_params["threshold"])
    assert pipeline.threshold == fit_spec(X, y, "threshold", classifier, rule="method").threshold
    assert codes.sum() > fit_spec(X, y, "none", classifier, rule="method").classify(X)[0].sum()


@pytest.mark.parametrize("method", ["none", "smote", "auto"])
def test_operating_point_holds_on_new_rows(method):
    X, y = make_data((1500, 300), shift=0.6)
    X_new, y_new = make_data((5000, 3000), shift=0.6, seed=1)
    sensitive = fit_spec(X, y, method, sensitivity=0.9).classify(X_new)[0]
    specific = fit_spec(X, y, method, specificity=0.95).classify(X_new)[0]
    assert recall_score(y_new, sensitive) == pytest.approx(0.9, abs=0.04)
    assert recall_score(y_new, specific, pos_label=0) == pytest.approx(0.95, abs=0.02)


def test_mcc_rule_is_near_best_threshold():
    X, y = make_data((1900, 100), shift=0.9)
    X_new, y_new = make_data((19000, 1000), shift=0.9, seed=1)
    codes, probabilities = fit_spec(X, y, "none").classify(X_new)
    scores = [
        matthews_corrcoef(y_new, probabilities[:, 1] > t) for t in (0.05, 0.15, 0.25, 0.35, 0.5)
    ]
    assert matthews_corrcoef(y_new, codes) > max(scores) - 0.015 > max(scores[0], scores[-1])


@pytest.mark.parametrize("method", SMOTE_FAMILY)
@pytest.mark.parametrize("minority_count", [1, 2])
def test_tiny_class_works_with_note(method, minority_count):
    X, y = make_data((30, minority_count), shift=4)
    pipeline = fit_spec(X, y, method)
    assert pipeline.classify(X.iloc[[0, -1]])[0].tolist() == [0, 1]
    assert pipeline.notes
    assert (pipeline.calibration is None) == (minority_count == 1)


def test_inner_folds_select_their_own_features():
    X, y = make_data((40, 20), feature_count=2000, shift=0)
    prepared = TrainingData(X, y).prepare(TablePreparer())

    def score_accuracy(X_train, y_train, X_test, y_test):
        return LogisticRegression().fit(X_train, y_train).score(X_test, y_test)

    folds, X_all = prepared.folds, prepared.X
    nested = [score_accuracy(f.X_train, f.y_train, f.X_test, f.y_test) for f in folds]
    leaky = [score_accuracy(X_all[f.train], f.y_train, X_all[f.test], f.y_test) for f in folds]
    assert np.mean(nested) < 0.7 < 0.8 < np.mean(leaky)


class Memoriser(ClassifierMixin, BaseEstimator):
    """Gives the training label to a row that it was fitted to, and 0.5 to any other."""

    def fit(self, X, y):
        self.classes_, self.labels_ = np.unique(y), dict(zip(X[:, 0], y, strict=True))
        return self

    def predict_proba(self, X):
        risks = np.array([self.labels_.get(value, 0.5) for value in X[:, 0]], dtype=float)
        return np.column_stack([1 - risks, risks])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@pytest.mark.parametrize("method", ["none", "random-over", "bpso", "spectral-smote"])
def test_calibration_rows_are_held_out(method):
    pipeline = fit_spec(*make_data(), method, Memoriser(), scale=False, budget=6)
    assert not pipeline.calibration.informative


def test_spec_round_trips_through_json():
    spec = PipelineSpec("smote", "knn", sensitivity=0.8, n_features=7, covariates=["age"])
    settings = json.loads(json.dumps(spec.to_dict()))
    assert PipelineSpec(**settings).to_dict() == settings
    assert (settings["method"], settings["classifier"]) == ("smote", "knn")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "f2"}, "rule must be one of"),
        ({"sensitivity": 90}, "sensitivity must be"),
        ({"sensitivity": 0.9, "specificity": 0.9}, "only one of"),
        ({"rule": "balanced", "specificity": 0.9}, "only one of"),
        ({"n_features": 0}, "n_features must be"),
        ({"assay": "rna"}, "assay must be one of"),
    ],
)
def test_invalid_options_raise_input_error(options, message):
    with pytest.raises(InputError, match=message):
        PipelineSpec(**options)
