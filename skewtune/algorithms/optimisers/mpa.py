"""The Marine Predators Algorithm of Faramarzi, Heidarinejad, Mirjalili and Gandomi (2020).

The steps follow the authors' MATLAB program, except that an iteration at exactly a third of the
run belongs to the middle phase; there it falls through to the last.
"""

import math
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from skewtune.algorithms.optimisers.swarm import Swarm
from skewtune.errors import InputError

STEP = 0.5  # P
FADS = 0.2  # The probability of a long jump, named after fish aggregating devices.
MAX_REDRAWS = 5
LEVY_INDEX = 1.5
LEVY_SCALE = 0.05 * (
    math.gamma(1 + LEVY_INDEX)
    * math.sin(math.pi * LEVY_INDEX / 2)
    / (math.gamma((1 + LEVY_INDEX) / 2) * LEVY_INDEX * 2 ** ((LEVY_INDEX - 1) / 2))
) ** (1 / LEVY_INDEX)


class MPA(Swarm):
    """Minimise over a box with the Marine Predators Algorithm.

    An iteration evaluates the population twice: after the FADs step (the first time, at the
    initial points) and after the hunt.

    Parameters
    ----------
    dimension : int
        Number of coordinates.
    budget : int
        Number of evaluations. The hunt's three phases each take a third of it.
    population_size : int, optional
        Number of individuals; 5 by default, which suits budgets up to a thousand or so.
    seed : int, optional
        Seed of the random generator.
    synchronous : bool, default True
        Whether a generation waits for the last one's values, as published.
    bounds : pair of float or of arrays, default (0, 1)
        The lower and upper corners of the box.
    """

    _generations_per_iteration = 2

    def __init__(
        self,
        dimension: int,
        *,
        budget: int,
        population_size: int | None = None,
        seed: int | None = None,
        synchronous: bool = True,
        bounds: tuple[ArrayLike, ArrayLike] = (0.0, 1.0),
    ) -> None:
        super().__init__(
            dimension,
            budget=budget,
            population_size=5 if population_size is None else population_size,
            seed=seed,
            synchronous=synchronous,
            dtype=float,
        )
        self._low, self._high = (np.full(dimension, corner, float) for corner in bounds)
        if not (np.isfinite(self._high - self._low) & (self._low <= self._high)).all():
            raise InputError(f"bounds must be finite, the lower one first, not {bounds!r}.")
        self.positions = np.zeros((self.population_size, dimension))
        self.values = np.full(self.population_size, np.inf)
        self._hunt_progress = 0.0

    def _process_result(self, proposal: int, point: np.ndarray, value: float) -> None:
        member = proposal % self.population_size
        if value <= self.values[member]:
            self.positions[member], self.values[member] = point, value

    def _insert_result(self, point: np.ndarray, value: float) -> None:
        self._process_result(int(self.values.argmax()), point, value)

    def _move_members(self, generation: int, members: slice) -> np.ndarray:
        if generation == 0 or self.best_point is None:
            start = self._draw_initial_points((members.stop - members.start, self.dimension))
            points = self._low + start * (self._high - self._low)
            # An individual from add_result keeps its position unless the new point is better.
            np.copyto(self.positions[members], points, where=self.values[members, None] == np.inf)
            return points
        # A step may be zero. The published algorithm then evaluates the same point again.
        for _ in range(1 if self.synchronous else MAX_REDRAWS):
            points = np.minimum(
                np.maximum(self._compute_step(generation, members), self._low), self._high
            )
            if (points != self.positions[members]).any():
                break
        return points

    def _draw_initial_points(self, shape: tuple[int, int]) -> np.ndarray:
        """Return starting points in the unit cube."""
        return self._rng.random(shape)

    def _compute_step(self, generation: int, members: slice) -> np.ndarray:
        rng, prey, size = self._rng, self.positions[members], self.population_size
        stage = generation % self._generations_per_iteration
        if stage == 0:
            a, b = (self.positions[rng.permutation(size)[members]] for _ in range(2))
            return apply_fads(prey, a, b, self._hunt_progress, rng, low=self._low, high=self._high)
        if self.synchronous:
            iteration = self._generations_per_iteration * size
            self._hunt_progress = self._get_progress((generation - stage) * size, iteration)
        else:
            self._hunt_progress = self._get_progress(generation * size + members.start)
        prey_count = max(size // 2 - members.start, 0)
        elite = cast(np.ndarray, self.best_point)
        return apply_hunt(prey, elite, self._hunt_progress, rng, prey_count=prey_count)


def apply_hunt(
    prey: np.ndarray, elite: np.ndarray, progress: float, rng: np.random.Generator, prey_count: int
) -> np.ndarray:
    """Move each row of ``prey`` relative to the elite, with steps that shrink with ``progress``.

    In the middle third of the search, the first ``prey_count`` rows take the prey's step and the
    rest take the predator's.
    """

    def move_prey(x: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return x + STEP * rng.random(x.shape) * noise * (elite - noise * x)

    def move_predators(x: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return elite + STEP * compute_contraction(progress) * noise * (noise * elite - x)

    if progress < 1 / 3:
        return move_prey(prey, rng.standard_normal(prey.shape))
    if progress >= 2 / 3:
        return move_predators(prey, draw_levy_steps(rng, prey.shape))
    first, rest = prey[:prey_count], prey[prey_count:]
    return np.concatenate(
        [
            move_prey(first, draw_levy_steps(rng, first.shape)),
            move_predators(rest, rng.standard_normal(rest.shape)),
        ]
    )


def apply_fads(
    prey: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    progress: float,
    rng: np.random.Generator,
    low: np.ndarray | float = 0.0,
    high: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Make all of ``prey`` jump along a few coordinates, or step along the line from b to a."""
    if rng.random() < FADS:
        jump = low + rng.random(prey.shape) * (high - low)
        return prey + compute_contraction(progress) * jump * (rng.random(prey.shape) < FADS)
    r = rng.random()
    return prey + (FADS * (1 - r) + r) * (a - b)


def compute_contraction(progress: float) -> float:
    """Return the paper's CF, which shrinks the steps from 1 to 0 over the search."""
    return (1 - progress) ** (2 * progress)


def draw_levy_steps(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Draw heavy-tailed steps by Mantegna's method."""
    u, v = rng.standard_normal((2, *shape))
    return LEVY_SCALE * u / np.abs(v) ** (1 / LEVY_INDEX)
