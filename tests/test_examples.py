import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run_example(ray_cluster, tmp_path, monkeypatch):
    """Run a script on the shared Ray, with its results in a temporary directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ray.train.constants.DEFAULT_STORAGE_PATH", str(tmp_path))

    def run_script(name):
        variables = runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        assert not variables["results"].errors
        return variables

    return run_script


def test_tune_sklearn_is_no_worse_than_initial_config(run_example):
    example = run_example("tune_sklearn.py")
    trials, best = example["results"].get_dataframe(), example["best"]
    assert len(trials) == 30
    assert ((trials["config/C"] == 1) & (trials["config/gamma"] == 0.03)).any()
    expected = example["train"](best.config, example["X_train"], example["y_train"])["score"]
    assert best.metrics["score"] == expected == trials["score"].max() > 0.975
    assert example["accuracy"] > 0.94


def test_asha_stops_poor_trials_and_completes_best(run_example):
    example = run_example("asha.py")
    trials = example["results"].get_dataframe()
    assert set(trials["training_iteration"]) <= {1, 3, example["EPOCHS"]}
    assert (trials["training_iteration"] < example["EPOCHS"]).sum() >= 7
    assert example["best"].metrics["error"] < 0.055


def test_feature_selection_beats_all_features_on_its_objective(run_example):
    example = run_example("feature_selection.py")
    X, y, mask = example["X_train"], example["y_train"], example["mask"]

    def compute_score(columns):
        return cross_val_score(GaussianNB(), X[:, columns], y, cv=3).mean() - 0.001 * columns.sum()

    assert example["results"].get_best_result().metrics["score"] == compute_score(mask)
    assert compute_score(mask) > compute_score(np.ones(30, bool)) + 0.03
    assert 8 <= mask.sum() <= 20
    assert example["accuracy"] > 0.92


def test_read_results_matches_objective(run_example):
    example = run_example("read_results.py")
    trials = example["trials"]
    assert len(trials) == 15
    expected = (trials["config/x"] - 2) ** 2 + trials["config/model/depth"] / 3
    np.testing.assert_allclose(trials["loss"], expected)
    assert example["steps"]["training_iteration"].tolist() == [1, 2, 3]
    assert example["steps"]["loss"].iloc[-1] == pytest.approx(expected.min())
