"""The swarm optimisers as Tune searchers. ``OptimiserSearcher`` lists their parameters."""

from typing import Any

from skewtune.algorithms.optimisers import MPA, PRMPA, BinaryPSO, RandomSearch
from skewtune.search.searchers.base import OptimiserSearcher
from skewtune.search.searchers.goal import Goal
from skewtune.search.spaces.dimensions import Subset
from skewtune.search.spaces.space import ParameterSpace


class MPASearch(OptimiserSearcher):
    """Search numbers and choices with the Marine Predators Algorithm.

    See :class:`OptimiserSearcher` for the parameters.
    """

    OPTIMISER = MPA


class PRMPASearch(OptimiserSearcher):
    """Search numbers and choices with Qin's PRMPA: MPA with a chaotic start and random opposition.

    See :class:`OptimiserSearcher` for the parameters.
    """

    OPTIMISER = PRMPA


class BPSOSearch(OptimiserSearcher):
    """Search binary choices with a binary particle swarm.

    The space may hold any domains with two values, such as ``tune.choice([False, True])``, and
    ``subset(n)``. See :class:`OptimiserSearcher` for the parameters; ``velocity_bound`` and
    ``inertia`` go to :class:`BinaryPSO`.
    """

    OPTIMISER = BinaryPSO


class RandomSearcher(OptimiserSearcher):
    """Draw configs at random, as a baseline that is seeded and resumed like the swarms."""

    OPTIMISER = RandomSearch

    @classmethod
    def get_optimiser_options(cls, space: ParameterSpace, goal: Goal) -> dict[str, Any]:
        """Return the optimiser's arguments that follow from the space."""
        return {"binary": any(isinstance(entry, Subset) for entry in space.parameters.values())}
