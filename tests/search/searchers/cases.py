"""The searchers under contract, and a problem that suits each."""

from dataclasses import dataclass

from ray import tune

from skewtune.search import BPSOSearch, GuidedMPASearch, MPASearch, PRMPASearch
from skewtune.search.searchers.swarm import RandomSearcher


@dataclass(frozen=True)
class Case:
    searcher_class: type

    def __str__(self):
        return self.searcher_class.__name__

    @property
    def space(self):
        """A nested space whose configs hold numbers under "x", a boolean and a constant."""
        if self.searcher_class is BPSOSearch:
            numbers = [tune.choice([0, 1]) for _ in range(30)]
        else:
            numbers = [tune.uniform(0, 1), tune.loguniform(0.01, 2), tune.randn(0, 1)]
        return {"x": numbers, "nested": {"on": tune.choice([False, True]), "fixed": "text"}}

    @property
    def initial_config(self):
        x = [1, 0] * 15 if self.searcher_class is BPSOSearch else [0.1, 0.7, -5.0]
        return {"x": x, "nested": {"on": True, "fixed": "text"}}

    def create_searcher(self, mode="min", **settings):
        defaults = {"budget": 40, "population_size": 4, "seed": 0}
        return self.searcher_class(self.space, "loss", mode, **defaults | settings)


LEARNING = [Case(entry) for entry in (MPASearch, PRMPASearch, BPSOSearch, GuidedMPASearch)]
ALL = [*LEARNING, Case(RandomSearcher)]


def compute_loss(config):
    return sum((x - 0.7) ** 2 for x in config["x"]) + 0.1 * config["nested"]["on"]


def run_trials(searcher, count=10**9, slots=1, score=compute_loss, select_index=lambda running: 0):
    """Suggest and complete up to ``count`` configs, as Tune would. ``score`` may return a dict."""
    configs, running = [], []
    while True:
        while len(running) < slots and len(configs) < count:
            trial = f"{searcher.optimiser.n_asked}-{len(configs)}"
            config = searcher.suggest(trial)
            if config is None or config == searcher.FINISHED:
                assert running or config, "Tune would deadlock"
                break
            configs.append(config)
            running.append((trial, config))
        if not running:
            return configs
        trial, config = running.pop(select_index(running))
        value = score(config)
        searcher.on_trial_complete(trial, value if isinstance(value, dict) else {"loss": value})
