import numpy as np
import pytest
from ray import tune

from skewtune.algorithms.optimisers.guided import GuidedMPA
from skewtune.errors import InputError
from skewtune.search import GuidedMPASearch
from skewtune.search.spaces.space import Choice, Integer, ParameterSpace, Real
from tests.search.searchers.cases import run_trials

SQUARE = {"x": tune.uniform(0, 1), "y": tune.uniform(0, 1)}


def test_tune_integers_and_choices_are_not_repeated():
    space = {"k": tune.lograndint(1, 9), "model": {"kind": tune.choice(["a", "b", "c"])}}
    searcher = GuidedMPASearch(space, "loss", "max", budget=24, seed=0)
    configs = run_trials(searcher, score=lambda config: -abs(config["k"] - 3))
    assert len({(config["k"], config["model"]["kind"]) for config in configs}) == 24


@pytest.mark.parametrize("linear_extra", [{}, {"C": tune.loguniform(1e-3, 1e3)}])
def test_conditional_space_finds_narrow_optimum_in_other_branch(linear_extra):
    """The linear kernel beats all but 7% of the RBF branch."""
    rbf = {"kernel": "rbf", "gamma": tune.loguniform(1e-5, 10), "C": tune.loguniform(1e-3, 1e3)}
    space = {"svm": tune.choice([{"kernel": "linear", **linear_extra}, rbf])}

    def compute_loss(config):
        svm = config["svm"]
        if svm["kernel"] == "linear":
            return 0.2 + 0.001 * np.log10(svm.get("C", 1)) ** 2
        distance = (np.log10(svm["gamma"]) + 3.5) ** 2 + (np.log10(svm["C"]) - 1.5) ** 2
        return 0.5 - 0.4 * np.exp(-distance / 2.8)

    success_count = 0
    for seed in range(20):
        searcher = GuidedMPASearch(space, "loss", "min", budget=60, seed=seed)
        assert len(set(map(repr, run_trials(searcher, score=compute_loss)))) == 60
        success_count += searcher.optimiser.best_value < 0.15
    assert success_count >= 19


def test_shared_parameter_informs_unseen_branch():
    options = [{"name": name, "rate": tune.uniform(0, 1)} for name in "ab"]
    configs = [{"model": {"name": "a", "rate": rate}} for rate in np.linspace(0, 1, 11)]

    def compute_loss(config):
        return abs(config["model"]["rate"] - 0.83) - 0.05 * (config["model"]["name"] == "b")

    errors = []
    for seed in range(9):
        searcher = GuidedMPASearch(
            {"model": tune.choice(options)},
            "loss",
            "min",
            configs,
            evaluated_rewards=[compute_loss(config) for config in configs],
            seed=seed,
        )
        models = [config["model"] for config in run_trials(searcher, 12, score=compute_loss)]
        errors.append(next((abs(m["rate"] - 0.83) for m in models if m["name"] == "b"), 1))
    assert np.median(errors) < 0.1  # A uniform draw gives 0.33.


def run_curves(searcher, compute_loss, get_last_epoch, count):
    configs = []
    for trial in map(str, range(count)):
        configs.append(config := searcher.suggest(trial))
        for epoch in range(1, get_last_epoch(config) + 1):
            searcher.on_trial_result(trial, {"loss": compute_loss(config, epoch), "epoch": epoch})
        searcher.on_trial_complete(trial)
    return configs


def test_epoch_count_as_parameter_is_not_mistaken_for_early_stopping():
    def compute_loss(config, epoch):
        return (config["x"] - 0.3) ** 2 + (config["y"] - 0.6) ** 2 + 1 / epoch

    space, epochs = SQUARE | {"epochs": tune.lograndint(1, 33)}, []
    for seed in range(4):
        searcher = GuidedMPASearch(space, "loss", "min", seed=seed, time_attr="epoch")
        configs = run_curves(searcher, compute_loss, lambda config: config["epochs"], 40)
        epochs += [config["epochs"] for config in configs[25:]]
        assert searcher.optimiser.best_value < 1 / 32 + 0.003
    assert np.median(epochs) >= 30


@pytest.mark.parametrize("time_attr", ["epoch", None])
def test_stopped_trials_are_modelled_at_full_fidelity(time_attr):
    def compute_loss(config, epoch):
        return (config["x"] - 0.3) ** 2 + (config["y"] - 0.6) ** 2 + 1 / epoch

    first_losses, last_epochs = [], []

    def get_last_epoch(config):
        first_losses.append(compute_loss(config, 1))
        last_epochs.append(9 if first_losses[-1] <= np.quantile(first_losses, 1 / 3) else 1)
        return last_epochs[-1]

    searcher = GuidedMPASearch(SQUARE, "loss", "min", seed=0, time_attr=time_attr)
    configs = run_curves(searcher, compute_loss, get_last_epoch, 25)
    searcher.suggest("next")

    assert 5 <= last_epochs.count(1) <= 20
    epochs = [9] * 25 if time_attr else last_epochs
    expected = list(map(compute_loss, configs, epochs, strict=True))
    modelled = searcher.optimiser._history.get_training_data([]).values[:, 0]
    np.testing.assert_allclose(modelled, expected)
    assert searcher.optimiser.best_value < 1 / 9 + 0.001


def evaluate_trade_off(config):
    """The Pareto front is y = 0.7, where quality = cost^0.5."""
    return {"cost": config["x"], "quality": config["x"] ** 0.5 - (config["y"] - 0.7) ** 2}


def test_pareto_front_covers_known_front():
    searcher = GuidedMPASearch(SQUARE, ["cost", "quality"], ["min", "max"], budget=60, seed=0)
    assert searcher.get_pareto_front() == []
    results = [
        evaluate_trade_off(c) for c in run_trials(searcher, slots=3, score=evaluate_trade_off)
    ]

    front = searcher.get_pareto_front()

    def is_dominated(a):
        return any(
            b != a and b["cost"] <= a["cost"] and b["quality"] >= a["quality"] for b in results
        )

    expected = sorted((r for r in results if not is_dominated(r)), key=lambda r: r["cost"])
    assert [evaluate_trade_off(entry["config"]) for entry in front] == expected
    cost, quality = np.array([[entry["cost"], entry["quality"]] for entry in front]).T
    hypervolume = np.diff([*cost, 1]) @ np.maximum(quality, 0)
    assert hypervolume > 0.96 * 2 / 3


@pytest.mark.parametrize(
    ("bounds", "best_x"), [((None, 0.25), 0.25), ((0.1, 0.12), 0.12), ((0.5, None), 1)]
)
def test_constraint_optimum_is_found_on_boundary(bounds, best_x):
    searcher = GuidedMPASearch(
        SQUARE, "quality", "max", constraints={"cost": bounds}, budget=50, seed=0
    )
    run_trials(searcher, score=evaluate_trade_off)
    [best] = searcher.get_pareto_front()
    assert best_x - 0.005 < best["cost"] <= best_x
    assert best["quality"] == -searcher.optimiser.best_value > best_x**0.5 - 0.01


def test_objectives_constraints_and_warm_start_survive_restore(tmp_path):
    goal = {"metric": ["cost", "quality"], "mode": ["min", "max"]}
    config = {"x": 0.36, "y": 0.7}
    searcher = GuidedMPASearch(SQUARE, **goal, constraints={"quality": (0.5, None)}, seed=0)
    searcher.add_evaluated_point(config, evaluate_trade_off(config))
    searcher.set_search_properties("quality", "max", {"constant": 1})
    run_trials(searcher, 15, score=evaluate_trade_off)
    searcher.save(tmp_path / "state")

    restored = GuidedMPASearch()
    restored.restore(tmp_path / "state")

    first, second = (run_trials(s, 10, score=evaluate_trade_off) for s in (searcher, restored))
    assert first == second
    assert {"config": config, "cost": 0.36, "quality": 0.6} in restored.get_pareto_front()
    assert all(entry["quality"] >= 0.5 for entry in restored.get_pareto_front())
    with pytest.raises(InputError, match="'constraints' was"):
        GuidedMPASearch(SQUARE, **goal, constraints={"cost": (0, 1)}).restore(tmp_path / "state")
    with pytest.raises(InputError, match="TuneConfig has metric='quality' and mode='min'"):
        searcher.set_search_properties("quality", "min", {"constant": 1})


def test_warm_start_configs_are_not_evaluated_again():
    space = {"k": tune.randint(0, 12)}
    configs = [{"k": k} for k in range(0, 12, 2)]
    searcher = GuidedMPASearch(space, "loss", "min", configs, evaluated_rewards=range(6), budget=6)
    assert {c["k"] for c in run_trials(searcher, score=len)} == set(range(1, 12, 2))


def test_searcher_and_optimiser_propose_same_configs():
    space = ParameterSpace({"x": Real(0, 2), "n": Choice([0, Integer(1, 6)]), "c": Choice("abc")})
    settings = {"budget": 30, "seed": 1, "synchronous": True}

    def compute_loss(config):
        return np.sin(config["x"] * config["n"]) + (config["c"] == "c")

    structure = {"coordinates": list(space.parameters.values()), "conditions": space.conditions}
    optimiser, expected = GuidedMPA(space.dimension, **structure, **settings), []
    while not optimiser.finished:
        ids, points = optimiser.ask(30)
        expected += space.decode(points)
        optimiser.tell(ids, [compute_loss(config) for config in space.decode(points)])

    searcher = GuidedMPASearch(space, "loss", "min", **settings)
    assert run_trials(searcher, score=compute_loss) == expected
