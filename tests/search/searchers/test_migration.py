"""Searchers and Tune experiments in format version 1, from ``fixtures/write_version_1.py``."""

import json
import pickle
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from ray import cloudpickle, tune

from skewtune.search import BPSOSearch, GuidedMPASearch, MPASearch, PRMPASearch
from tests.search.searchers.cases import run_trials
from tests.search.searchers.fixtures import write_version_1
from tests.search.searchers.fixtures.write_version_1 import OneStep, compute_score, create_space

cloudpickle.register_pickle_by_value(write_version_1)


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).parent / "fixtures/version_1.tar.zst") as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("searcher_class", [MPASearch, PRMPASearch, BPSOSearch, GuidedMPASearch])
@pytest.mark.parametrize("source", ["state", "state into own space", "pickle"])
def test_searcher_keeps_evaluations_and_finishes_budget(stored, searcher_class, source):
    path = stored / searcher_class.__name__
    expected = json.loads(path.with_suffix(".json").read_text())
    if source == "pickle":
        searcher = pickle.loads(path.with_suffix(".pkl").read_bytes())
    else:
        space = None if source == "state" else create_space(searcher_class)
        searcher = searcher_class(space, synchronous=searcher_class is PRMPASearch)
        searcher.restore(path.with_suffix(".state"))

    finished = [
        {"config": t["config"], **t["results"][-1]} for t in searcher.get_state()["finished"]
    ]
    best = max(expected["finished"], key=lambda trial: trial["score"])
    assert best in finished
    assert searcher.optimiser.best_value == -best["score"]
    assert all(trial in expected["finished"] for trial in finished)
    # A swarm stored its population of four, and the guided searcher all its evaluations.
    assert len(finished) == (14 if searcher_class is GuidedMPASearch else 4)

    assert searcher.suggest("running") == expected["running"]
    searcher.on_trial_complete("running", {"score": 0})
    assert len(run_trials(searcher, score=lambda config: {"score": compute_score(config)})) == 15
    assert searcher.optimiser.finished


@pytest.mark.parametrize("name", ["guided", "bpso"])
def test_tuner_file_unpickles_without_prior_imports(stored, name):
    script = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))"
    subprocess.run([sys.executable, "-c", script, stored / name / "tuner.pkl"], check=True)


@pytest.mark.parametrize("name", ["guided", "bpso"])
def test_interrupted_tuner_keeps_trials_and_finishes(ray_cluster, stored, name, monkeypatch):
    monkeypatch.setenv("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")
    space = None if name == "guided" else create_space(BPSOSearch)
    tuner = tune.Tuner.restore(str(stored / name), OneStep, param_space=space)
    before = [(result.config, result.metrics["score"]) for result in tuner.get_results()]

    results = tuner.fit()

    after = [(result.config, result.metrics["score"]) for result in results]
    assert (len(before), len(after), results.num_errors) == (6, 10, 0)
    assert all(trial in after for trial in before)
    assert all(score == compute_score(config) for config, score in after)
