"""Uniform random search, the baseline for the other optimisers."""

import numpy as np

from skewtune.algorithms.optimisers.base import Optimiser


class RandomSearch(Optimiser):
    """Draw points uniformly from the unit cube, or uniform bit strings if ``binary``.

    ``population_size`` and ``synchronous`` give it the signature of a swarm. They do not change the
    points, and it never waits for a value.
    """

    def __init__(
        self,
        dimension: int,
        *,
        budget: int,
        population_size: int | None = None,
        seed: int | None = None,
        synchronous: bool = True,
        binary: bool = False,
    ) -> None:
        super().__init__(dimension, budget=budget, seed=seed)
        self.population_size = 10 if population_size is None else population_size
        self.synchronous = synchronous
        self.binary = binary

    def _propose_points(self, count: int) -> np.ndarray:
        points = self._rng.random((max(count, 0), self.dimension))
        return points < 0.5 if self.binary else points
