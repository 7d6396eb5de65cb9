"""A classifier and a resampler, one definition each, reach every command."""

import numpy as np
import pytest
from click.testing import CliRunner
from imblearn.under_sampling import NearMiss
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from skewtune import Table, compare, fit_model, load_model, run_search
from skewtune.algorithms.classifiers.registry import (
    ClassifierDefinition,
    register_classifier,
    unregister_classifier,
)
from skewtune.cli import main
from skewtune.pipelines import Method, register_method
from skewtune.pipelines.registry import unregister_method
from skewtune.search.spaces.space import Integer


@pytest.fixture(autouse=True)
def register_definitions():
    register_classifier(ClassifierDefinition("my-lda", lambda seed: LinearDiscriminantAnalysis()))
    near_miss = Method(
        "NearMiss",
        sampler=lambda random_state, **params: NearMiss(**params),
        space={"n_neighbors": Integer(1, 5)},
    )
    register_method("near-miss", near_miss)
    yield
    unregister_classifier("my-lda")
    unregister_method("near-miss")


@pytest.fixture(scope="module")
def table():
    y = np.repeat([0, 1], [70, 30])
    return Table.from_data(np.random.default_rng(0).normal(size=(100, 4)) + y[:, None], y)


OPTIONS = {"method": "near-miss", "classifier": "my-lda", "budget": 10}


def test_search_and_fit_tune_alike(table, tmp_path):
    result = run_search(table, **OPTIONS, execution="local", out=tmp_path / "search")
    assert result.classes["0"] == {"before": 70, "after": 30}
    fit_model(table, **OPTIONS).save(tmp_path / "model.skops")
    model = load_model(tmp_path)
    assert isinstance(model.pipeline.model, LinearDiscriminantAnalysis)
    assert model.pipeline.best_params == result.best_params
    assert model.pipeline.tuning_score == result.best_score
    assert (model.predict(table) == table.y).mean() > 0.7


@pytest.mark.usefixtures("ray_cluster")
def test_compare_sends_definitions_to_workers(table):
    result = compare(
        table,
        methods="near-miss",
        classifiers="my-lda",
        budget=4,
        folds=2,
        repeats=1,
        execution="trial",
        workers=1,
    )
    auc = result.scores.query("metric == 'auc'").set_index(["method", "classifier"])["value"]
    assert auc["near-miss", "my-lda"] > 0.8


@pytest.mark.parametrize("command", ["search", "compare", "fit"])
def test_help_lists_registered_names(command):
    text = CliRunner().invoke(main, [command, "--help"]).output
    assert "near-miss" in text and "my-lda" in text and "spectral-smote" in text
