"""Binary particle swarm optimisation, set as by Yang, Xu, Zhou, Zhang and Zomaya (2009).

doi:10.1186/1471-2164-10-S3-S34
"""

import math

import numpy as np

from skewtune.algorithms.optimisers.swarm import Swarm
from skewtune.errors import InputError

ACCELERATION = 1.43  # c1 and c2
VELOCITY_BOUNDS = {"symmetric": (-4.0, 4.0), "literal": (0.018, 0.982)}
BLOCK_BITS = 1 << 16  # Particles move in blocks small enough to stay in the processor's cache.


class BinaryPSO(Swarm):
    """Minimise over bit strings with a particle swarm. An iteration evaluates each particle once.

    Parameters
    ----------
    dimension : int
        Number of bits.
    budget : int
        Number of evaluations.
    population_size : int, optional
        Number of particles; 10 by default. The paper has 100, for 15,000 evaluations.
    seed : int, optional
        Seed of the random generator.
    synchronous : bool, default True
        Whether a generation waits for the last one's values, as published.
    velocity_bound : {"symmetric", "literal"}, default "symmetric"
        The paper bounds the velocity by 0.018 and 0.982, which are the sigmoid at -4 and 4.
        "symmetric" clamps it to [-4, 4]. "literal" clamps it to [0.018, 0.982] as the authors'
        program does, so that no bit is ever likelier off than on.
    inertia : float, default 0.689
        The fraction of velocity that a particle keeps. Below 1, as published, a bit on which the
        particle and both bests agree decays to probability 0.5, so the swarm never converges. That
        suits counting how often a bit is on; to find one best mask, use 1.

    Attributes
    ----------
    personal_bests : ndarray of bool, shape (population_size, dimension)
        Each particle's best bits; all off until it has been evaluated.
    personal_best_values : ndarray of shape (population_size,)
        Their values.
    """

    binary = True

    def __init__(
        self,
        dimension: int,
        *,
        budget: int,
        population_size: int | None = None,
        seed: int | None = None,
        synchronous: bool = True,
        velocity_bound: str = "symmetric",
        inertia: float = 0.689,
    ) -> None:
        super().__init__(
            dimension,
            budget=budget,
            population_size=10 if population_size is None else population_size,
            seed=seed,
            synchronous=synchronous,
            dtype=bool,
        )
        if velocity_bound not in VELOCITY_BOUNDS:
            raise InputError(
                f"velocity_bound must be 'symmetric' or 'literal', not {velocity_bound!r}."
            )
        if not 0 <= inertia < math.inf:
            raise InputError(f"inertia must be a finite number of at least 0, not {inertia!r}.")
        self.velocity_bound = velocity_bound
        self.inertia = inertia
        shape = (self.population_size, dimension)
        self.positions = np.zeros(shape, bool)
        self.velocities = np.zeros(shape, np.float32)
        self.personal_bests = np.zeros(shape, bool)
        self.personal_best_values = np.full(self.population_size, np.inf)

    def _process_result(self, proposal: int, point: np.ndarray, value: float) -> None:
        particle = proposal % self.population_size
        self.positions[particle] = point
        best = self.personal_best_values[particle]
        if value < best or best == np.inf:
            self.personal_bests[particle], self.personal_best_values[particle] = point, value

    def _insert_result(self, point: np.ndarray, value: float) -> None:
        self._process_result(int(self.personal_best_values.argmax()), point, value)

    def _move_members(self, generation: int, members: slice) -> np.ndarray:
        points = np.empty((members.stop - members.start, self.dimension), bool)
        rows = max(BLOCK_BITS // self.dimension, 1)
        for start in range(members.start, members.stop, rows):
            block = slice(start, min(start + rows, members.stop))
            if generation > 0 and self.best_point is not None:
                self._update_velocities(block, self.best_point)
            self._sample_bits(block, out=points[start - members.start :][:rows])
        return points

    def _update_velocities(self, block: slice, swarm_best: np.ndarray) -> None:
        # v <- clamp(w v + c r1 (p - x) + c r2 (g - x)), with r1 and r2 in steps of 1/255.
        velocity, x = self.velocities[block], self.positions[block].view(np.int8)
        r1, r2 = self._draw_integers((2, *x.shape), np.uint8)
        acceleration = r1 * (self.personal_bests[block].view(np.int8) - x)
        acceleration += r2 * (swarm_best.view(np.int8) - x)
        velocity *= np.float32(self.inertia)
        velocity += acceleration * np.float32(ACCELERATION / 255)
        velocity.clip(*VELOCITY_BOUNDS[self.velocity_bound], out=velocity)

    def _sample_bits(self, block: slice, out: np.ndarray) -> None:
        # A bit is on if u < 1 / (1 + exp(-v)), with u in steps of 1/65536.
        odds = np.negative(self.velocities[block])
        np.exp(odds, out=odds)
        odds += 1
        odds *= self._draw_integers(odds.shape, np.uint16)
        np.less(odds, 65536, out=out)

    def _draw_integers(self, shape: tuple[int, ...], dtype: type[np.integer]) -> np.ndarray:
        """Cut raw 64-bit draws into narrow integers: drawing floats would take most of a move."""
        size = math.prod(shape)
        words = self._rng.bit_generator.random_raw(-(-size * np.dtype(dtype).itemsize // 8))
        return words.view(dtype)[:size].reshape(shape)
