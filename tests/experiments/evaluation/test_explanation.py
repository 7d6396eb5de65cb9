import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skewtune import Table, fit_model, load_model
from skewtune.experiments.evaluation.explanation import AdditiveExplainer
from skewtune.pipelines import PipelineSpec, TrainingData, fit_pipeline


@pytest.mark.parametrize("feature_count", [6, 300])
def test_linear_contributions_are_coefficient_times_deviation(feature_count):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, feature_count))).add_prefix("g")
    y = (X["g0"] + X["g1"] > 0).to_numpy().astype(int)
    spec = PipelineSpec(n_features="all", calibrate=False)
    explainer = AdditiveExplainer.fit(fit_pipeline(spec, TrainingData(X, y)), X, y)
    reference = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8)).fit(X, y)
    expected = reference[0].transform(X) * reference[1].coef_
    assert explainer.compute_contributions(X)[:, :, 0] == pytest.approx(expected, abs=0.02)


def test_top_features_follow_nonlinear_effects_and_text_levels(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=["noise", "dose", "other"])
    X["site"] = rng.choice(["a", "b", "c", "d"], 600)
    y = ((X["dose"].abs() > 1.3) | (X["site"] == "c")).astype(int)
    fit_model(Table.from_data(X, y.to_numpy()), classifier="forest").save(tmp_path / "model.skops")
    new = pd.DataFrame({"noise": 0.0, "dose": [-2.0, 2.0, 0.7], "other": 0.0, "site": list("aac")})
    top_features = load_model(tmp_path / "model.skops").predictions(new)["top_features"]
    assert [text[:7] for text in top_features] == ["dose (+", "dose (+", "site (+"]


def test_top_features_support_the_predicted_class_of_several():
    y = np.arange(150) % 3
    X = np.random.default_rng(0).normal(size=(150, 3)) + 3 * np.eye(3)[y]
    predictions = fit_model(Table.from_data(X, y), classifier="logistic").predictions(4 * np.eye(3))
    assert [text[:5] for text in predictions["top_features"]] == ["x1 (+", "x2 (+", "x3 (+"]
