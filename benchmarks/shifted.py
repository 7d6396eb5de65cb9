"""Shifted test problems, and a simulated clock that keeps several evaluations in flight."""

import heapq
from collections.abc import Callable

import numpy as np

from skewtune.algorithms.optimisers import Optimiser

Problem = Callable[[np.ndarray], float]

# Each is 0 at z = 0, where z is the offset from the optimum in the unit cube.
FUNCTIONS = {
    "sphere": lambda z: z @ z,
    "ellipsoid": lambda z: np.logspace(0, 3, len(z)) @ z**2,
    "rosenbrock": lambda z: (
        np.sum(100 * (4 * z[1:] + 1 - (4 * z[:-1] + 1) ** 2) ** 2) + 16 * z[:-1] @ z[:-1]
    ),
    "rastrigin": lambda z: np.sum((10 * z) ** 2 + 10 - 10 * np.cos(20 * np.pi * z)),
}


def create_shifted_function(name: str, dimension: int, seed: int) -> Problem:
    """Return a function whose optimum is drawn from [0.1, 0.9] in each coordinate."""
    optimum = np.random.default_rng([1, seed]).uniform(0.1, 0.9, dimension)
    return lambda point: float(FUNCTIONS[name](point - optimum))


def create_mask_problem(dimension: int, seed: int) -> Problem:
    """Return the share, by random weights, of the bits that differ from a random mask."""
    rng = np.random.default_rng([1, seed])
    mask, weights = rng.random(dimension) < 0.5, rng.exponential(size=dimension)
    return lambda bits: float(weights @ (bits != mask) / weights.sum())


def simulate_search(
    optimiser: Optimiser, problem: Problem, slots: int, seed: int
) -> tuple[float, float]:
    """Return the best value and the time taken, with evaluations lasting 0.5 to 1.5 units."""
    rng = np.random.default_rng([2, seed])
    now, running = 0.0, []
    while not optimiser.finished:
        for proposal, point in zip(*optimiser.ask(slots - len(running)), strict=True):
            heapq.heappush(running, (now + 0.5 + rng.random(), proposal, problem(point)))
        now, proposal, value = heapq.heappop(running)
        optimiser.tell([proposal], [value])
    return optimiser.best_value, now
