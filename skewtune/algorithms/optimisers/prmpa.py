"""PRMPA of Qin, Zhang, Dong, Shi and Yuan (2024), doi:10.3233/JIFS-237538."""

import numpy as np

from skewtune.algorithms.optimisers.mpa import MPA

BREAKPOINT = 0.3  # The chaotic map's parameter.
BOUND_MARGIN = 1e-12


class PRMPA(MPA):
    """MPA with a chaotic start and random opposition. It takes the parameters of :class:`MPA`.

    An iteration evaluates the population three times: each individual also competes with its own
    opposite before the hunt.
    """

    _generations_per_iteration = 3

    def _draw_initial_points(self, shape: tuple[int, int]) -> np.ndarray:
        return generate_chaotic_orbit(self._rng.random(), shape[0] * shape[1], self._rng).reshape(
            shape
        )

    def _compute_step(self, generation: int, members: slice) -> np.ndarray:
        if generation % self._generations_per_iteration != 1:
            return super()._compute_step(generation, members)
        # The paper leaves the shape of r open. A scalar would confine the opposites to a line.
        prey = self.positions[members]
        return self._low + self._high - self._rng.random(prey.shape) * prey


def generate_chaotic_orbit(x: float, length: int, rng: np.random.Generator) -> np.ndarray:
    """Return the ``length`` values that follow ``x`` under the piecewise linear chaotic map.

    In floating point the orbit can reach 0 or a cycle, where it would stay; it is then redrawn.
    """
    orbit: dict[float, None] = {}
    while len(orbit) < length:
        y = min(x, 1 - x)
        x = y / BREAKPOINT if y < BREAKPOINT else (y - BREAKPOINT) / (0.5 - BREAKPOINT)
        while not BOUND_MARGIN < x < 1 - BOUND_MARGIN or x in orbit:
            x = rng.random()
        orbit[x] = None
    return np.array(list(orbit))
