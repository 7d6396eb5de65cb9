"""The round-robin schedule of MPA and binary PSO, with and without a generation barrier."""

from abc import abstractmethod

import numpy as np

from skewtune.algorithms.optimisers.base import Optimiser, check_count


class Swarm(Optimiser):
    """A population whose members propose in order: proposal k is member ``k % population_size``'s.

    A synchronous swarm moves all its members at once, when the last generation has been told.
    An asynchronous one moves each member when it is asked, from the results known by then.
    """

    def __init__(
        self,
        dimension: int,
        *,
        budget: int,
        population_size: int,
        seed: int | None,
        synchronous: bool,
        dtype: type,
    ) -> None:
        super().__init__(dimension, budget=budget, seed=seed)
        check_count("population_size", population_size, minimum=2)
        self.population_size = population_size
        self.synchronous = synchronous
        self._queued_points: np.ndarray = np.empty((0, dimension), dtype)

    def _propose_points(self, count: int) -> np.ndarray:
        if count <= 0:
            return self._queued_points[:0]
        if not self.synchronous:
            members = (divmod(self.n_asked + k, self.population_size) for k in range(count))
            return np.concatenate(
                [self._move_members(generation, slice(i, i + 1)) for generation, i in members]
            )
        if not len(self._queued_points) and not self._in_flight:
            generation, first = divmod(self.n_asked, self.population_size)
            self._queued_points = self._move_members(generation, slice(first, self.population_size))
        points, self._queued_points = self._queued_points[:count], self._queued_points[count:]
        return points

    @abstractmethod
    def _move_members(self, generation: int, members: slice) -> np.ndarray:
        """Return a new array with the next point of each of ``members``."""
