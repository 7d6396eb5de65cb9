"""The searchers' contract, as far as it needs no cluster."""

import itertools
import pickle
import random
import sys
from datetime import timedelta

import numpy as np
import pytest
from ray import tune
from ray.tune.search import Repeater

from skewtune.errors import InputError
from skewtune.search import (
    BPSOSearch,
    GuidedMPASearch,
    MPASearch,
    subset,
)
from skewtune.search.searchers import base as base_searcher
from skewtune.search.searchers import state as searcher_state
from skewtune.search.searchers.swarm import RandomSearcher
from tests.search.searchers.cases import ALL, LEARNING, compute_loss, run_trials

every_searcher = pytest.mark.parametrize("case", ALL, ids=str)
every_learner = pytest.mark.parametrize("case", LEARNING, ids=str)


@every_searcher
def test_max_mode_mirrors_min_mode(case):
    minimising = run_trials(case.create_searcher("min"), slots=3)
    assert len(minimising) == 40
    assert (
        run_trials(case.create_searcher("max"), slots=3, score=lambda c: -compute_loss(c))
        == minimising
    )
    assert run_trials(case.create_searcher("min", seed=1), slots=3) != minimising


@every_learner
def test_learns_with_more_workers_than_individuals(case):
    def compute_late_loss(searcher):
        return np.quantile([compute_loss(c) for c in run_trials(searcher, slots=8)[-60:]], 0.25)

    random_loss = compute_late_loss(RandomSearcher(case.space, "loss", "min", budget=200, seed=0))
    assert compute_late_loss(case.create_searcher(budget=200)) < 0.9 * random_loss


@every_searcher
def test_default_mode_never_blocks(case):
    searcher = case.create_searcher(budget=65)
    configs = [searcher.suggest(str(k)) for k in range(64)]
    assert all(isinstance(config, dict) for config in configs)
    assert len({repr(config) for config in configs}) == 64
    assert isinstance(searcher.suggest("last"), dict)
    assert searcher.suggest("too many") == searcher.FINISHED


@every_searcher
def test_synchronous_mode_ignores_result_order(case):
    shuffle = random.Random(0)
    shuffled = run_trials(
        case.create_searcher(synchronous=True),
        slots=7,
        select_index=lambda out: shuffle.randrange(len(out)),
    )
    assert shuffled == run_trials(case.create_searcher(synchronous=True))


@every_searcher
def test_tune_config_equals_constructor_arguments(case):
    searcher = case.searcher_class(population_size=4, seed=0)
    assert searcher.set_search_properties("loss", "min", case.space, num_samples=40)
    assert run_trials(searcher) == run_trials(case.create_searcher())


@every_searcher
@pytest.mark.parametrize("synchronous", [False, True])
def test_points_to_evaluate_are_suggested_first_and_exactly(case, synchronous):
    partial = [{"nested": {"on": False}}, {"nested/on": True}] * 3
    searcher = case.create_searcher(
        points_to_evaluate=[case.initial_config, *partial], synchronous=synchronous
    )
    configs = run_trials(
        searcher, slots=2, score=lambda c: -1 if c == case.initial_config else compute_loss(c)
    )
    assert configs[0] == case.initial_config
    assert [config["nested"]["on"] for config in configs[1:7]] == [False, True] * 3
    assert len(configs) == 40
    assert searcher.optimiser.best_value == -1


@every_searcher
@pytest.mark.parametrize("synchronous", [False, True])
@pytest.mark.parametrize("mode", ["min", "max"])
def test_failed_trial_is_never_best(case, synchronous, mode):
    searcher = case.create_searcher(mode, synchronous=synchronous)
    failures = [
        {"error": True},
        {},
        {"result": {"loss": float("nan")}},
        {"result": {"loss": None}},
        {"result": {"other": 1}},
    ]
    for k, failure in enumerate(failures * 2):
        assert isinstance(searcher.suggest(f"bad{k}"), dict)
        searcher.on_trial_complete(f"bad{k}", **failure)
    searcher.on_trial_complete("bad0", {"loss": 0})
    searcher.on_trial_complete("unknown", {"loss": 0})
    assert searcher.optimiser.best_point is None
    losses = [compute_loss(config) for config in run_trials(searcher)]
    assert len(losses) == 30
    assert searcher.optimiser.best_value == (min(losses) if mode == "min" else -max(losses))


@every_searcher
@pytest.mark.parametrize("synchronous", [False, True])
@pytest.mark.parametrize("is_blank", [False, True])
def test_restore_continues_exactly(case, synchronous, is_blank, tmp_path):
    searcher = case.create_searcher(synchronous=synchronous)
    run_trials(searcher, 13)
    in_flight = searcher.suggest("in flight")
    searcher.save(tmp_path / "state")
    restored = case.searcher_class() if is_blank else case.create_searcher(synchronous=synchronous)
    restored.restore(tmp_path / "state")
    for each in (searcher, restored):
        each.on_trial_complete("in flight", {"loss": compute_loss(in_flight)})
    assert run_trials(restored) == run_trials(searcher)
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


@every_searcher
def test_new_job_repeats_unfinished_trials_and_extends_budget(case):
    searcher = case.searcher_class(population_size=4, seed=0, synchronous=True)
    searcher.set_search_properties("loss", "min", case.space, num_samples=12)
    run_trials(searcher, 5)
    unfinished = searcher.suggest("lost")
    searcher.set_search_properties("loss", "min", case.space, num_samples=20)
    configs = run_trials(searcher)
    assert (configs[0], len(configs)) == (unfinished, 20)


X = {"x": tune.uniform(0, 1), "y": tune.uniform(0, 1)}
SETTINGS = {"space": X, "metric": "loss", "mode": "min", "budget": 9, "seed": 0}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "'seed' was 0 and is now 1"),
        ({"budget": 10}, "'budget' was 9 and is now 10"),
        ({"mode": "max"}, "'mode' was min and is now max"),
        ({"metric": "auc"}, "'metric' was loss and is now auc"),
        ({"synchronous": True}, "'synchronous' was False"),
        ({"population_size": 3}, "'population_size'"),
        ({"space": X | {"y": tune.uniform(0, 2)}}, "'y' was .*high=1.0.* now .*high=2.0"),
        ({"space": X | {"z": 3}}, "'z' was absent"),
        ({"space": dict(reversed(X.items()))}, "'x' has moved"),
    ],
)
def test_mismatched_restore_error_persists(change, message, tmp_path):
    MPASearch(**SETTINGS).save(tmp_path / "state")
    other = MPASearch(**SETTINGS | change)
    for call in (other.restore, other.suggest, other.save):
        with pytest.raises(InputError, match=message):
            call(str(tmp_path / "state"))


def test_restore_rejects_other_class_version_or_damaged_file(tmp_path, monkeypatch):
    path = tmp_path / "state"
    MPASearch(**SETTINGS).save(path)
    with pytest.raises(InputError, match="was MPASearch and is now BPSOSearch"):
        BPSOSearch().restore(path)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="format version 3"):
        patch.setattr(searcher_state, "FORMAT_VERSION", 3)
        MPASearch(**SETTINGS).save(tmp_path / "later")
        patch.undo()
        MPASearch().restore(tmp_path / "later")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cannot be read"):
        MPASearch().restore(path)


def test_failed_save_keeps_previous_state(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError("No space left on device")

    searcher = MPASearch(**SETTINGS)
    searcher.save(tmp_path / "state")
    searcher.suggest("a")
    monkeypatch.setattr(searcher_state.os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        searcher.save(tmp_path / "state")
    searcher.restore(tmp_path / "state")
    assert searcher.optimiser.n_asked == 0


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(base_searcher, "time", Clock())
    return base_searcher.time


@every_searcher
def test_time_budget_sets_progress_excluding_downtime(case, clock):
    searcher = case.searcher_class()
    limits = {"num_samples": sys.maxsize, "time_budget_s": timedelta(seconds=100)}
    searcher.set_search_properties("loss", "min", case.space, **limits)
    run_trials(searcher, 1)
    clock.now += 25
    run_trials(searcher, 1)
    clock.now += 1000
    searcher.set_state(searcher.get_state())
    run_trials(searcher, 1)
    assert searcher.optimiser.time_used == 0.25


# The guided optimiser's history reaches its limit much later; its own tests cover that.
@pytest.mark.parametrize(
    "case", [c for c in ALL if c.searcher_class is not GuidedMPASearch], ids=str
)
def test_optimiser_size_is_constant_without_budget(case):
    searcher = case.create_searcher(budget=None)
    sizes = []
    for _ in range(2):
        assert len(run_trials(searcher, 600, slots=4)) == 600
        sizes.append(len(pickle.dumps(searcher.optimiser)))
    assert sizes[1] < 1.1 * sizes[0]


def test_long_wait_logs_trials_once(clock, caplog):
    searcher = MPASearch(**SETTINGS, population_size=2, synchronous=True)
    for trial in "abcde":
        searcher.suggest(trial)
        clock.now += 400
    assert caplog.text.count("for trials a, b") == 1


def test_budget_above_num_samples_logs_warning(caplog):
    searcher = MPASearch(budget=50)
    searcher.set_search_properties("loss", "min", X, num_samples=1)
    searcher.suggest("a")
    assert "num_samples=1" in caplog.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MPASearch(X, "loss", "maximum"), "mode must be"),
        (lambda: MPASearch(X, ["a", "b"], ["min", "max"]), "one name"),
        (lambda: MPASearch(budget=0), "budget"),
        (lambda: MPASearch(population_size=2.5), "population_size"),
        (lambda: MPASearch({"x": 1}), "nothing to search"),
        (lambda: MPASearch({"x": subset(5)}), "'x' is a subset.*BPSOSearch"),
        (lambda: BPSOSearch({"k": tune.choice([1, 2, 3])}), "'k' has more than two values"),
        (lambda: MPASearch(X, points_to_evaluate=[{}, {"x": 2}]), r"evaluate\[1\].*'x'"),
        (lambda: MPASearch(X, points_to_evaluate={"x": 1}), "list of configs"),
        (lambda: MPASearch().suggest("a"), "no space"),
        (lambda: MPASearch(X).suggest("a"), "no mode"),
        (lambda: run_trials(MPASearch(X, mode="min"), 1, score=len), "no metric"),
        (
            lambda: MPASearch(
                {"k": tune.choice([("__ref_ph", "hash")])}, points_to_evaluate=[{"k": abs}]
            ),
            "Tune hides the options of 'k'",
        ),
        (lambda: MPASearch(lambda trial: None), "dict of Tune domains"),
        (lambda: MPASearch(X, points_to_evaluate=[{}], evaluated_rewards=[1, 2]), "2 entries"),
        (lambda: MPASearch(X).add_evaluated_point({"x": 0.5}, 1), "lacks a parameter"),
        (lambda: MPASearch(X).add_evaluated_point({"x": 2, "y": 0}, 1), "'x', 2 is not between"),
        (lambda: MPASearch(X).add_evaluated_point({"x": 0, "y": 0}, [1, 2]), "a value for each"),
        (lambda: MPASearch(X).add_evaluated_trials([3], "loss"), "Expected a ResultGrid"),
        (lambda: GuidedMPASearch(X, ["a", "b"], "min"), "lists of equal length"),
        (lambda: GuidedMPASearch(X, ["a", "b"], ["min", "up"]), "mode must be"),
        (lambda: GuidedMPASearch(X, constraints={"memory": 4}), r"\['memory'\] must be"),
        (lambda: GuidedMPASearch(X, constraints={"memory": (4, 2)}), "low <= high"),
        (lambda: MPASearch(X).set_search_properties("a", "max", {"z": X["x"]}), "space once"),
    ],
)
def test_invalid_argument_error_names_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


@every_searcher
def test_trial_completed_without_result_uses_last_report(case):
    searcher = case.create_searcher()
    for trial, error in [("paused", False), ("crashed", True)]:
        searcher.suggest(trial)
        for step in (1, 2, 3):
            searcher.on_trial_result(trial, {"loss": 5 - step - error, "training_iteration": step})
        searcher.on_trial_complete(trial, error=error)
    assert searcher.optimiser.best_value == 2


@every_searcher
@pytest.mark.parametrize(("metric", "mode"), [("auc", "min"), ("loss", "max"), ("auc", "max")])
def test_conflicting_tune_config_error_names_both_goals(case, metric, mode):
    reused = case.searcher_class()
    reused.set_search_properties("loss", "min", case.space)
    for searcher in (case.create_searcher(), reused):
        with pytest.raises(
            InputError, match=f"'loss' and mode='min'.*'{metric}' and mode='{mode}'"
        ):
            searcher.set_search_properties(metric, mode, case.space)


@every_searcher
def test_repeater_with_failed_repeat_is_independent_of_order(case):
    outcomes = {
        "a": {"result": {"loss": 0.25}},
        "b": {"error": True},
        "c": {"result": {"loss": 0.75}},
    }
    for order in itertools.permutations(outcomes):
        repeater = Repeater(case.create_searcher(), repeat=3)
        for trial in outcomes:
            repeater.suggest(trial)
        for trial in order:
            repeater.on_trial_complete(trial, **{"error": False} | outcomes[trial])
        assert repeater.searcher.optimiser.best_value == 0.5


@pytest.mark.parametrize("case", [c for c in ALL if c.searcher_class is not BPSOSearch], ids=str)
def test_uniform_values_are_strictly_inside_bounds(case):
    searcher = case.searcher_class(X, "loss", "min", budget=100, seed=0)
    configs = run_trials(searcher, score=lambda config: config["x"] - config["y"])
    assert all(0 < value < 1 for config in configs for value in config.values())


@every_searcher
def test_new_job_with_exhausted_budget_raises(case):
    searcher = case.create_searcher(budget=5)
    run_trials(searcher)
    pickle.dumps(searcher)
    assert searcher.suggest("same job") == searcher.FINISHED
    with pytest.raises(InputError, match="already suggested its budget of 5"):
        searcher.set_search_properties("loss", "min", case.space, num_samples=5)


@every_searcher
def test_converted_search_space_gives_same_configs(case):
    space = case.searcher_class.convert_search_space(case.space)
    searcher = case.searcher_class(space, "loss", "min", budget=40, population_size=4, seed=0)
    assert run_trials(searcher, 12) == run_trials(case.create_searcher(), 12)
    assert case.searcher_class.convert_search_space({"constant": 1}) == {}


@every_searcher
@pytest.mark.parametrize("mode", ["min", "max"])
def test_evaluated_rewards_use_no_budget_and_apply_before_space_is_known(case, mode):
    configs = run_trials(case.create_searcher(seed=1), 6)
    rewards = [compute_loss(config) for config in configs]
    direct = case.create_searcher(mode, points_to_evaluate=configs, evaluated_rewards=rewards)
    deferred = case.searcher_class(population_size=4, seed=0)
    for config, reward in zip(configs, rewards, strict=True):
        deferred.add_evaluated_point(config, reward)
    deferred = pickle.loads(pickle.dumps(deferred))
    deferred.set_search_properties("loss", mode, case.space, num_samples=40)
    assert deferred.optimiser.best_value == (min(rewards) if mode == "min" else -max(rewards))
    suggested = run_trials(direct)
    assert len(suggested) == 40
    assert suggested == run_trials(deferred)
    assert configs[0] not in suggested


@every_learner
def test_warm_start_improves_early_trials(case):
    configs = run_trials(case.create_searcher(budget=150, seed=9))
    rewards = [compute_loss(config) for config in configs]
    warm_start = {"points_to_evaluate": configs, "evaluated_rewards": rewards}

    def compute_median_loss(**settings):
        searchers = (case.create_searcher(budget=16, seed=s, **settings) for s in range(4))
        return np.median([compute_loss(c) for searcher in searchers for c in run_trials(searcher)])

    assert compute_median_loss(**warm_start) < 0.95 * compute_median_loss()


@every_searcher
@pytest.mark.parametrize("synchronous", [False, True])
def test_state_outlives_change_of_algorithm(case, synchronous):
    searcher = case.create_searcher(synchronous=synchronous)
    configs = run_trials(searcher, 13)
    running = searcher.suggest("running")
    state = searcher.get_state()
    assert [(trial["config"], trial["results"]) for trial in state["finished"]] == [
        (config, [{"loss": compute_loss(config)}]) for config in configs
    ]
    state["run"]["snapshot"] = (0, b"written by other source code")
    assert b"skewtune" not in pickle.dumps(state)

    restored = case.searcher_class()
    restored.set_state(state)

    assert restored.optimiser.best_value == min(map(compute_loss, configs))
    assert restored.suggest("running") == running
    restored.on_trial_complete("running", {"loss": 9})
    assert len(run_trials(restored, slots=3)) == 26
    assert len(restored.get_state()["finished"]) == 40


@pytest.mark.parametrize("path", [[], ["goal"], ["settings"], ["run"], ["finished", 0]])
@pytest.mark.parametrize("problem", ["missing", "unknown"])
def test_missing_or_unknown_state_field_raises(path, problem):
    searcher = MPASearch(**SETTINGS)
    run_trials(searcher, 1, score=len)
    state = record = searcher.get_state()
    for key in path:
        record = record[key]
    name = record.popitem()[0] if problem == "missing" else record.setdefault("extra", "extra")
    with pytest.raises(InputError, match=f"{problem} fields \\['{name}'"):
        MPASearch().set_state(state)


def test_modifying_suggested_config_leaves_state_unchanged():
    searcher = MPASearch(**SETTINGS)
    searcher.suggest("a").clear()
    searcher.on_trial_complete("a", {"loss": 1})
    assert searcher.get_state()["finished"][0]["config"].keys() == {"x", "y"}
