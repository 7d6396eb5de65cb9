"""The searchers that ``guided.py`` compares, behind one interface.

A method has ``ask(trial) -> config``, ``report(trial, result)`` and ``tell(trial, result)``. A
config holds the active parameters only. All metrics are minimised.
"""

import logging
import tempfile
import warnings
from functools import partial
from pathlib import Path


def create_domain(module, entry, *, upper_offset):
    """Return a domain of Tune or Syne Tune, which differ in an integer's upper bound."""
    if "choices" in entry:
        return module.choice(entry["choices"])
    low, high = entry["lower"], entry["upper"]
    if entry["type"] == "uniform_int":
        return (module.lograndint if entry["log"] else module.randint)(low, high + upper_offset)
    return (module.loguniform if entry["log"] else module.uniform)(low, high)


class GuidedMethod:
    """``GuidedMPASearch``, with the conditional parameters nested in a choice."""

    def __init__(self, problem, metrics, budget, seed):
        from ray import tune

        from skewtune.search import GuidedMPASearch

        space = {
            name: create_domain(tune, entry, upper_offset=1)
            for name, entry in problem.parameters.items()
        }
        children = {name: space.pop(name) for name in problem.conditions}
        for parent in {parent for parent, _ in problem.conditions.values()}:
            space[parent] = tune.choice(
                {parent: value}
                | {
                    name: domain
                    for name, domain in children.items()
                    if problem.conditions[name][0] == parent
                    and value in problem.conditions[name][1]
                }
                for value in problem.parameters[parent]["choices"]
            )
        goal = (metrics, ["min"] * len(metrics)) if len(metrics) > 1 else (metrics[0], "min")
        self._searcher = GuidedMPASearch(space, *goal, budget=budget, seed=seed)
        self.report, self.tell = self._searcher.on_trial_result, self._searcher.on_trial_complete

    def ask(self, trial):
        config = {}
        for name, value in self._searcher.suggest(trial).items():
            config |= value if isinstance(value, dict) else {name: value}
        return config


class PeerMethod:
    """A peer. Like Tune's ``OptunaSearch``, it learns from a stopped trial's last value."""

    def __init__(self, problem, metrics):
        self._problem, self._metrics, self._trials = problem, metrics, {}

    def report(self, trial, result):
        pass

    def _select_active(self, get_value):
        """Return a config, calling ``get_value(name)`` for each active parameter."""
        conditions = self._problem.conditions
        config = {n: get_value(n) for n in self._problem.parameters if n not in conditions}
        active = [name for name, (parent, values) in conditions.items() if config[parent] in values]
        return config | {name: get_value(name) for name in active}


class OptunaMethod(PeerMethod):
    def __init__(self, sampler, problem, metrics, budget, seed, **options):
        import optuna

        super().__init__(problem, metrics)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
        self._study = optuna.create_study(
            sampler=getattr(optuna.samplers, sampler)(seed=seed, **options),
            directions=["minimize"] * len(metrics),
        )

    def ask(self, trial):
        handle = self._trials[trial] = self._study.ask()

        def suggest_value(name):
            entry = self._problem.parameters[name]
            if "choices" in entry:
                return handle.suggest_categorical(name, entry["choices"])
            suggest = handle.suggest_int if entry["type"] == "uniform_int" else handle.suggest_float
            return suggest(name, entry["lower"], entry["upper"], log=entry["log"])

        return self._select_active(suggest_value)

    def tell(self, trial, result):
        self._study.tell(self._trials.pop(trial), [result[name] for name in self._metrics])


class SMACMethod(PeerMethod):
    """SMAC's random forest facade for hyperparameter optimisation."""

    def __init__(self, problem, metrics, budget, seed):
        import ConfigSpace
        import smac

        super().__init__(problem, metrics)
        space = ConfigSpace.ConfigurationSpace(seed=seed)
        for name, entry in problem.parameters.items():
            if "choices" in entry:
                space.add(ConfigSpace.Categorical(name, entry["choices"]))
            else:
                create = (
                    ConfigSpace.Integer if entry["type"] == "uniform_int" else ConfigSpace.Float
                )
                space.add(create(name, (entry["lower"], entry["upper"]), log=entry["log"]))
        for name, (parent, values) in problem.conditions.items():
            space.add(ConfigSpace.InCondition(space[name], space[parent], values))
        self._directory = tempfile.TemporaryDirectory()
        settings = {"deterministic": True, "n_trials": budget, "seed": seed}
        scenario = smac.Scenario(space, output_directory=Path(self._directory.name), **settings)
        self._smac = smac.HyperparameterOptimizationFacade(
            scenario, lambda config, seed: 0.0, logging_level=logging.ERROR
        )

    def ask(self, trial):
        self._trials[trial] = self._smac.ask()
        return self._select_active(self._trials[trial].config.get)

    def tell(self, trial, result):
        from smac.runhistory import TrialValue

        self._smac.tell(self._trials.pop(trial), TrialValue(result[self._metrics[0]]), save=False)


class CQRMethod(PeerMethod):
    """Syne Tune's conformal quantile regression. Its spaces have no conditions."""

    def __init__(self, problem, metrics, budget, seed):
        from syne_tune import config_space
        from syne_tune.optimizer.baselines import CQR

        super().__init__(problem, metrics)
        space = {
            name: create_domain(config_space, entry, upper_offset=0)
            for name, entry in problem.parameters.items()
        }
        self._searcher = CQR(space, metrics[0], random_seed=seed).searcher

    def ask(self, trial):
        self._trials[trial] = self._searcher.suggest()
        return self._select_active(self._trials[trial].get)

    def tell(self, trial, result):
        config = self._trials.pop(trial)
        self._searcher.on_trial_complete(int(trial), config, result[self._metrics[0]])


METHODS = {
    "Guided": GuidedMethod,
    "TPE": partial(OptunaMethod, "TPESampler", multivariate=True, group=True),
    "Random": partial(OptunaMethod, "RandomSampler"),
    "NSGA-II": partial(OptunaMethod, "NSGAIISampler", population_size=20),
    "GP": partial(OptunaMethod, "GPSampler"),
    "SMAC": SMACMethod,
    "CQR": CQRMethod,
}
