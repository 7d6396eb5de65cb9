"""The settings that, with an objective, decide every evaluation of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from skewtune.algorithms.optimisers.base import Optimiser
from skewtune.errors import InputError
from skewtune.search.spaces.space import ParameterSpace, SubsetSpace

# Each name's optimiser and Tune searcher, by path: a local search must not import Ray.
SEARCHERS = {
    "prmpa": ("prmpa.PRMPA", "swarm.PRMPASearch"),
    "mpa": ("mpa.MPA", "swarm.MPASearch"),
    "guided": ("guided.GuidedMPA", "guided.GuidedMPASearch"),
    "random": ("random_search.RandomSearch", "swarm.RandomSearcher"),
    "bpso": ("bpso.BinaryPSO", "swarm.BPSOSearch"),
}


@dataclass(frozen=True)
class SearchConfig:
    """Which searcher to use, and how. ``budget`` counts evaluations over all swarms."""

    searcher: str
    budget: int
    seed: int
    population_size: int | None = None
    synchronous: bool = True
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.searcher not in SEARCHERS:
            raise InputError(f"No searcher {self.searcher!r}; choose from {', '.join(SEARCHERS)}.")

    def list_swarm_settings(self, swarm_count: int) -> list[dict[str, Any]]:
        """Return the keyword arguments of each swarm's optimiser or searcher."""
        if self.budget < swarm_count:
            raise InputError(f"The budget is {self.budget}; give at least {swarm_count}.")
        common = {"synchronous": self.synchronous, **self.options}
        if self.population_size is not None:
            common["population_size"] = self.population_size
        seeds = np.random.SeedSequence(self.seed).generate_state(swarm_count).tolist()
        return [
            {"budget": len(range(swarm, self.budget, swarm_count)), "seed": seed, **common}
            for swarm, seed in enumerate(seeds)
        ]

    def create_optimisers(self, spaces: Sequence[ParameterSpace]) -> list[Optimiser]:
        """Build one optimiser for each of ``spaces``."""
        return list(
            map(self.create_optimiser, spaces, self.list_swarm_settings(len(spaces)), strict=True)
        )

    def create_optimiser(self, space: ParameterSpace, settings: Mapping[str, Any]) -> Optimiser:
        """Build one swarm's optimiser."""
        if isinstance(space, SubsetSpace):
            if self.searcher not in ("bpso", "random"):
                raise InputError(f"The searcher {self.searcher!r} cannot choose rows; use 'bpso'.")
            if self.searcher == "random":
                settings = {**settings, "binary": True}
        elif self.searcher == "bpso":
            raise InputError("The searcher 'bpso' chooses subsets; use 'prmpa' for parameters.")
        elif self.searcher == "guided":
            settings = {
                **settings,
                "coordinates": list(space.parameters.values()),
                "conditions": space.conditions,
            }
        cls = _import_class("skewtune.algorithms.optimisers", SEARCHERS[self.searcher][0])
        return cls(space.dimension, **settings)

    def create_tune_searcher(self, space: ParameterSpace, settings: Mapping[str, Any]) -> Any:
        """Build the public Tune searcher that proposes what `create_optimiser` would."""
        cls = _import_class("skewtune.search.searchers", SEARCHERS[self.searcher][1])
        return cls(space, "score", "max", **settings)


def _import_class(package: str, path: str) -> Any:
    module, name = path.split(".")
    return getattr(import_module(f"{package}.{module}"), name)
