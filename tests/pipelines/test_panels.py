import numpy as np
import pandas as pd
import pytest

from skewtune.pipelines import PipelineSpec, TrainingData, fit_pipeline
from skewtune.pipelines.panels import find_first_sufficient

MARKERS = {f"g{index}" for index in range(5)}


def simulate_markers(seed):
    y = np.repeat([0, 1], [140, 60])
    X = np.random.default_rng(seed).normal(size=(200, 2000))
    X[:, :5] += 1.1 * y[:, None]
    return pd.DataFrame(X).add_prefix("g"), y


def test_minimal_panel_recovers_markers():
    spec = PipelineSpec("none", "ridge", n_features="minimal")
    panels = [
        set(fit_pipeline(spec, TrainingData(*simulate_markers(seed))).required_columns)
        for seed in range(20)
    ]
    assert sum(len(panel & MARKERS) >= 4 and len(panel) <= 12 for panel in panels) >= 18


@pytest.mark.parametrize("method", ["none", "auto"])
def test_minimal_panel_keeps_covariates(method):
    X, y = simulate_markers(0)
    spec = PipelineSpec(method, "logistic", n_features="minimal", covariates=["g99"])
    pipeline = fit_pipeline(spec, TrainingData(X, y))
    assert len(MARKERS.intersection(pipeline.required_columns)) >= 4
    assert "g99" in pipeline.required_columns
    assert len(pipeline.required_columns) == pipeline.best_params["n_features"] + 1
    np.testing.assert_array_equal(
        pipeline.predict_proba(X[pipeline.required_columns]), pipeline.predict_proba(X)
    )


def test_one_standard_error_rule_by_hand():
    # Against the last row, the differences have means 1 and 0.5 and standard errors 0 and 0.87.
    losses = np.array([[2, 2, 2, 2], [3, 3, 0, 0], [1, 1, 1, 1]])
    assert find_first_sufficient(losses, np.arange(4)) == 1
    # In these groups both of the second row's differences are 1, so their standard error is 0.
    assert find_first_sufficient(losses, np.array([0, 1, 0, 1])) == 2
