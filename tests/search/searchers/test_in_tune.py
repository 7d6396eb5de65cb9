"""The searchers' contract against real Tune. A job costs seconds, so each checks a lot."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import ray
from ray import cloudpickle, tune
from ray.tune.schedulers import ASHAScheduler, HyperBandScheduler
from ray.tune.search import ConcurrencyLimiter, Repeater

from skewtune.errors import InputError
from skewtune.search import GuidedMPASearch, MPASearch, PRMPASearch
from tests.search.searchers import cases as searcher_cases
from tests.search.searchers.cases import LEARNING, Case, run_trials

pytestmark = pytest.mark.usefixtures("ray_cluster")
every_searcher = pytest.mark.parametrize("case", LEARNING, ids=str)

# Workers cannot import the tests.
cloudpickle.register_pickle_by_value(searcher_cases)
compute_loss = searcher_cases.compute_loss


@pytest.fixture(autouse=True)
def disable_loggers(monkeypatch):
    monkeypatch.setenv("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")


def create_tuner(trainable, directory, param_space=None, callbacks=None, **settings):
    return tune.Tuner(
        trainable,
        param_space=param_space,
        tune_config=tune.TuneConfig(reuse_actors=True, **settings),
        run_config=tune.RunConfig(
            name="job",
            storage_path=str(directory),
            verbose=0,
            callbacks=callbacks,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    )


def create_trainable():
    class OneStep(tune.Trainable):
        def step(self):
            return {
                "loss": compute_loss(self.config) + self.config.get("__trial_index__", 0),
                "done": True,
            }

        def reset_config(self, config):
            return True

    return OneStep


def sort_by_creation(results):
    return sorted(results, key=lambda result: int(result.metrics["experiment_tag"].split("_")[0]))


@every_searcher
def test_function_trainable_with_asha_nan_and_exception(case, tmp_path):
    def train(config):
        assert config["table"].sum() == 3 and config["derived"] == 2 * config["x"][0]
        number = int(tune.get_context().get_trial_name())
        if number == 13:
            raise RuntimeError("This trial fails.")
        # Later trials are worse, so that ASHA has some to stop.
        gain = np.nan if number == 2 else -compute_loss(config) - 100 * number
        for step in range(4):
            tune.report({"scores": {"gain": gain + step}})

    numbers = iter(range(14))
    searcher = case.searcher_class(
        population_size=4, seed=0, points_to_evaluate=[case.initial_config]
    )
    extras = {"table": np.arange(3), "derived": tune.sample_from(lambda c: 2 * c["x"][0])}
    results = create_tuner(
        train,
        tmp_path,
        case.space | extras,
        search_alg=searcher,
        scheduler=ASHAScheduler(max_t=4, reduction_factor=2),
        metric="scores/gain",
        mode="max",
        num_samples=14,
        max_concurrent_trials=1,
        trial_name_creator=lambda trial: str(next(numbers)),
    ).fit()

    assert (len(results), results.num_errors) == (14, 1)
    best = results.get_best_result()
    assert {key: best.config[key] for key in case.initial_config} == case.initial_config
    assert searcher.optimiser.finished
    assert searcher.optimiser.best_value == -best.metrics["scores"]["gain"]
    assert {r.metrics["training_iteration"] for r in results if not r.error} >= {1, 4}


@every_searcher
def test_synchronous_class_trainable_under_repeater_and_limiter(case, tmp_path):
    searcher = case.create_searcher(budget=10, synchronous=True)
    wrapped = ConcurrencyLimiter(Repeater(searcher, repeat=2), max_concurrent=1)
    results = create_tuner(create_trainable(), tmp_path, search_alg=wrapped, num_samples=20).fit()

    def compute_mean(config):
        return np.mean([compute_loss(config), compute_loss(config) + 1])

    expected = run_trials(case.create_searcher(budget=10, synchronous=True), score=compute_mean)
    configs = [result.config for result in sort_by_creation(results)]
    assert [config.pop("__trial_index__") for config in configs] == [0, 1] * 10
    assert configs[::2] == configs[1::2] == expected
    assert searcher.optimiser.best_value == min(map(compute_mean, expected))


@every_searcher
def test_time_budget_ends_unlimited_search(case, tmp_path):
    searcher = case.searcher_class(seed=0)
    settings = {"metric": "loss", "mode": "min", "num_samples": -1, "time_budget_s": 2}
    results = create_tuner(
        create_trainable(),
        tmp_path,
        case.space,
        search_alg=searcher,
        max_concurrent_trials=1,
        **settings,
    ).fit()
    assert searcher.optimiser.time_used is not None
    assert len(results) == searcher.optimiser.n_asked and not results.errors


@every_searcher
def test_grid_search_is_rejected_before_any_trial(case, tmp_path):
    space = case.space | {"depth": tune.grid_search([1, 2])}
    job = create_tuner(
        compute_loss, tmp_path, space, search_alg=case.searcher_class(), metric="loss", mode="min"
    )
    with pytest.raises(InputError, match="'depth' is a grid_search"):
        job.fit()
    assert not [path for path in (tmp_path / "job").iterdir() if path.is_dir()]


def test_hyperband_trials_keep_last_values_and_warm_start_new_searcher(tmp_path):
    class Curve(tune.Trainable):
        def step(self):
            return {"scores": {"loss": self.config["x"] + 1 / (self.iteration + 1)}}

        def reset_config(self, config):
            return True

        def save_checkpoint(self, directory):
            return {}

        def load_checkpoint(self, checkpoint):
            pass

    space, searcher = {"x": tune.uniform(0, 1)}, GuidedMPASearch(seed=0)
    settings = {"metric": "scores/loss", "mode": "min", "num_samples": 5}
    logger = [tune.logger.JsonLoggerCallback()]
    scheduler = HyperBandScheduler(max_t=3)
    results = create_tuner(
        Curve,
        tmp_path,
        space | {"tag": 1},
        logger,
        search_alg=searcher,
        scheduler=scheduler,
        **settings,
    ).fit()

    expected = {r.config["x"]: r.metrics["scores"]["loss"] for r in results}
    finished = searcher.get_state()["finished"]
    assert {t["config"]["x"]: t["results"][-1]["scores/loss"] for t in finished} == expected
    assert len({result.metrics["training_iteration"] for result in results}) > 1

    analysis = tune.ExperimentAnalysis(results.experiment_path)
    for source in (results, analysis, analysis.trials, results.experiment_path):
        warm = MPASearch(space, "error", "min")
        warm.add_evaluated_trials(source, "scores/loss")
        assert warm.optimiser.best_value == min(expected.values())
    narrow = GuidedMPASearch({"x": tune.uniform(0.4, 1)}, "scores/loss", "min")
    narrow.add_evaluated_trials(results)
    assert narrow.optimiser.best_value == min(v for x, v in expected.items() if x >= 0.4)
    with pytest.raises(InputError, match=r"No trial .* reported"):
        narrow.add_evaluated_trials(results, "absent")


def test_several_objectives_then_exhausted_budget_raises_in_new_tuner(tmp_path):
    def train(config):
        return {"a": config["x"], "b": 1 - config["x"]}

    searcher = GuidedMPASearch({"x": tune.uniform(0, 1)}, ["a", "b"], ["min", "min"], budget=3)
    results = create_tuner(train, tmp_path / "first", search_alg=searcher, num_samples=3).fit()
    front = searcher.get_pareto_front()
    assert [entry["a"] for entry in front] == sorted(result.config["x"] for result in results)
    with pytest.raises(InputError, match="already suggested its budget of 3"):
        create_tuner(train, tmp_path / "second", search_alg=searcher, num_samples=3).fit()


KILLED = Case(PRMPASearch)
SNAPSHOT_S = 2


def run_until_killed(directory):
    class KillCallback(tune.Callback):
        """Wait for a snapshot after the fourth trial, and kill the driver after the sixth."""

        completed = 0

        def on_trial_complete(self, **info):
            self.completed += os.getpid() == driver
            if self.completed == 4:
                time.sleep(SNAPSHOT_S)
            if self.completed == 6:
                time.sleep(1)
                os.kill(driver, signal.SIGKILL)

    driver = os.getpid()
    searcher = KILLED.searcher_class(population_size=7, seed=0, synchronous=True)
    settings = {"metric": "loss", "mode": "min", "num_samples": 16, "max_concurrent_trials": 2}
    trainable = create_trainable()
    create_tuner(
        trainable, directory, KILLED.space, [KillCallback()], search_alg=searcher, **settings
    ).fit()


def test_restore_after_sigkill_rejects_other_space_and_matches_uninterrupted_run(tmp_path):
    script = (
        f"import ray; ray.init({ray.get_runtime_context().gcs_address!r});"
        f"from tests.search.searchers.test_in_tune import *; run_until_killed({str(tmp_path)!r})"
    )
    root = Path(__file__).parents[3]
    environment = os.environ | {"TUNE_GLOBAL_CHECKPOINT_S": str(SNAPSHOT_S)}
    driver = subprocess.run([sys.executable, "-c", script], cwd=root, env=environment, timeout=180)
    assert driver.returncode == -signal.SIGKILL

    def restore_tuner(space):
        return tune.Tuner.restore(str(tmp_path / "job"), create_trainable(), param_space=space)

    assert 4 <= len(restore_tuner(KILLED.space).get_results()) < 16
    with pytest.raises(InputError, match=r"'x/0' was .*high=1.0.* now .*high=9.0"):
        restore_tuner(KILLED.space | {"x": [tune.uniform(0, 9), *KILLED.space["x"][1:]]}).fit()

    results = sort_by_creation(restore_tuner(KILLED.space).fit())
    expected = run_trials(KILLED.create_searcher(budget=16, population_size=7, synchronous=True))
    assert [result.config for result in results] == expected
    assert [result.metrics["loss"] for result in results] == [compute_loss(c) for c in expected]
