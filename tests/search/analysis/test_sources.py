"""Reading experiments: one that Tune ran, and directories written in its format."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ray import cloudpickle, tune
from ray.tune.schedulers import ASHAScheduler, MedianStoppingRule
from ray.tune.search import ConcurrencyLimiter

from skewtune import InputError
from skewtune.search import GuidedMPASearch
from skewtune.search.analysis.experiment import Objective
from skewtune.search.analysis.pickles import parse_pickle
from skewtune.search.analysis.sources import load_experiment
from skewtune.search.analysis.trials import TrialTable, find_pareto_front
from tests.tune_directories import write_experiment

LOSS = [Objective("loss", "min")]


def get_statuses(results):
    return TrialTable(load_experiment(results), LOSS).statuses.tolist()


def make_trial(length, loss=1.0, **fields):
    return {"config": {"x": loss}, "results": [{"loss": loss}] * length} | fields


class RemoteGrid(list):
    experiment_path = "bucket/experiment"


@pytest.mark.usefixtures("ray_cluster")
def test_experiment_run_by_tune(tmp_path):
    def train(config):
        if config["x"] == 4:
            raise ZeroDivisionError("x is 4")
        for step in range(2 if config["x"] == 0 else 4):
            tune.report({"loss": np.float32(config["x"] - step / 8), "val": {"size": step}})

    grid = tune.Tuner(
        train,
        param_space={"x": tune.grid_search([1, 0, 3, 4]), "model": {"mode": "max"}},
        tune_config=tune.TuneConfig(
            metric="loss",
            mode="min",
            scheduler=ASHAScheduler(max_t=4, reduction_factor=2),
            max_concurrent_trials=1,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(storage_path=str(tmp_path), name="run", verbose=0),
    ).fit()
    experiment = load_experiment(tmp_path / "run")
    assert (experiment.objectives, experiment.max_fidelity) == (LOSS, 4)
    assert experiment.list_metrics() == ["loss", "val/size"]
    assert "ZeroDivisionError: x is 4" in experiment.trials[3].error
    # The second trial is short because its function returned, so its value is final.
    expected = ["complete", "complete", "stopped early", "failed"]
    assert get_statuses(grid) == get_statuses(RemoteGrid(grid)) == expected
    values = TrialTable(experiment, LOSS).get_values("loss")
    assert values[:3].tolist() == [grid[index].metrics["loss"] for index in range(3)]

    for file in [*tmp_path.glob("run/*/*.json"), *tmp_path.glob("run/*/*.csv")]:
        file.unlink()
    without_loggers = load_experiment(tmp_path / "run")
    np.testing.assert_array_equal(TrialTable(without_loggers, LOSS).get_values("loss"), values)
    assert without_loggers.trials[0].config == {"x": 1, "model": {"mode": "max"}}


def test_settings_of_wrapped_searcher(tmp_path):
    searcher = GuidedMPASearch(
        {"x": tune.uniform(0, 1)}, ["loss", "gain"], ["min", "max"], constraints={"m": (None, 4)}
    )
    tune_config = tune.TuneConfig(search_alg=ConcurrencyLimiter(searcher, 2))
    trials = [{"config": {}, "results": [{"loss": 1, "gain": 1, "m": m}]} for m in (4, 5)]
    experiment = load_experiment(write_experiment(tmp_path, trials, tune_config=tune_config))
    assert experiment.searcher == "GuidedMPASearch"
    assert experiment.resolve_objectives(None, None) == [("loss", "min"), ("gain", "max")]
    assert experiment.resolve_objectives("gain", None) == [("gain", "max")]
    assert TrialTable(experiment, LOSS).is_feasible.tolist() == [True, False]


def test_pickles_are_not_executed(tmp_path):
    class CreatesFile:
        def __reduce__(self):
            return Path.touch, (tmp_path / "created",)

    config = {"object": CreatesFile(), "count": np.int64(3), "name": np.str_("a"), "f": np.sin}
    tune_config = tune.TuneConfig(metric="loss", mode="max", trial_name_creator=CreatesFile())
    trials = [{"config": config, "results": [{"loss": np.float32(0.5)}]}]
    experiment = load_experiment(
        write_experiment(tmp_path / "run", trials, tune_config=tune_config, loggers=False)
    )
    assert not (tmp_path / "created").exists()
    [trial] = experiment.trials
    assert [trial.config[name] for name in ("count", "name", "f")] == [3, "a", "sin"]
    assert (trial.metrics["loss"], experiment.objectives) == (0.5, [("loss", "max")])


@pytest.mark.parametrize("protocol", [4, 5])
def test_parse_pickle_matches_primitives(protocol):
    shared = ["a", None, True, 2**70]
    value = {"first": shared, "second": shared, "nested": {"x": -1.5, "many": list(range(2000))}}
    data = pickle.dumps(value, protocol)
    assert parse_pickle(data) == value
    assert parse_pickle(data[:-9]) is None
    assert parse_pickle(cloudpickle.dumps({"f": lambda: {1, 2}, "x": 1}))["x"] == 1


@pytest.mark.parametrize(
    ("scheduler", "expected"), [(None, "complete"), (ASHAScheduler(max_t=4), "stopped early")]
)
def test_short_trial_is_final_without_scheduler(tmp_path, scheduler, expected):
    trials = [make_trial(4), make_trial(1), make_trial(2, status="RUNNING"), make_trial(4, np.nan)]
    write_experiment(tmp_path, trials, tune_config=tune.TuneConfig(scheduler=scheduler))
    assert get_statuses(tmp_path) == ["complete", expected, "unfinished", "failed"]


@pytest.mark.parametrize(
    ("lengths", "epochs", "stopped_count"),
    [([9, 1, 1, 3, 9], 9, 3), ([9, 1, 1, 3, 9], [9, 1, 1, 3, 9], 0), ([14, 9, 22, 17, 30], 50, 0)],
)
def test_dataframe_lengths_imply_early_stopping(lengths, epochs, stopped_count):
    frame = pd.DataFrame({"training_iteration": lengths, "config/epochs": epochs, "loss": 1.0})
    assert get_statuses(frame).count("stopped early") == stopped_count


def test_files_that_tune_is_still_writing(tmp_path):
    write_experiment(tmp_path, [make_trial(2), make_trial(3, status="RUNNING")])
    with (tmp_path / "trial_00000001/result.json").open("a") as file:
        file.write('{"loss": 0.')
    (tmp_path / "experiment_state-2027-01-02_00-00-00.json").write_text('{"trial_data": [')
    experiment = load_experiment(tmp_path)
    assert [len(trial.reports) for trial in experiment.trials] == [2, 3]
    assert get_statuses(experiment) == ["complete", "unfinished"]
    assert "2027-01-02" in experiment.notes[0]

    for file in tmp_path.glob("*.*"):
        file.unlink()
    assert [trial.trial_id for trial in load_experiment(tmp_path).trials] == [
        "00000000",
        "00000001",
    ]


def test_trials_outside_snapshot(tmp_path):
    earlier = {"config": {}, "results": [{"loss": 0, "timestamp": 1000}]}
    write_experiment(tmp_path, [make_trial(1), earlier, make_trial(1, 2.0)])
    write_experiment(tmp_path, [make_trial(1)])
    experiment = load_experiment(tmp_path)
    assert [trial.metrics["loss"] for trial in experiment.trials] == [1, 2]
    assert "1 trial of an earlier experiment" in experiment.notes[0]


def test_fast_trial_is_complete_when_fidelity_is_time(tmp_path):
    trials = [
        {"config": {}, "results": [{"loss": 1, "time_total_s": seconds}] * length}
        for length, seconds in [(3, 9.5), (3, 4.2), (1, 5.0)]
    ]
    write_experiment(tmp_path, trials, tune_config=tune.TuneConfig(scheduler=MedianStoppingRule()))
    assert get_statuses(tmp_path) == ["complete", "complete", "stopped early"]


def test_csv_logger_and_long_curves(tmp_path, monkeypatch):
    monkeypatch.setattr("skewtune.search.analysis.directory.MAX_REPORTS", 0)
    write_experiment(tmp_path, [make_trial(500)], loggers=False)
    curve = pd.DataFrame({"training_iteration": range(1, 501), "loss": 1.0})
    curve.to_csv(tmp_path / "trial_00000000/progress.csv", index=False)
    steps = [report["training_iteration"] for report in load_experiment(tmp_path).trials[0].reports]
    assert (len(steps), steps[0], steps[-1]) == (16, 1, 500)


def test_storage_directory_lists_experiments(tmp_path):
    write_experiment(tmp_path / "first", [make_trial(1)])
    with pytest.raises(InputError, match="subdirectories: 'first'"):
        load_experiment(tmp_path)


@pytest.mark.parametrize("objective_count", [2, 3])
def test_pareto_front_matches_definition(objective_count):
    losses = np.random.default_rng(0).integers(6, size=(60, objective_count)).astype(float)
    losses[losses.sum(axis=1) < 4] += 2
    dominates = (losses[:, None] <= losses).all(axis=2) & (losses[:, None] < losses).any(axis=2)
    assert sorted(find_pareto_front(losses)) == np.flatnonzero(~dominates.any(axis=0)).tolist()
