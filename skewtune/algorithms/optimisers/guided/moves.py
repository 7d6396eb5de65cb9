"""The guided optimiser's candidates: many cheap moves, ranked and refined on the acquisition."""

import numpy as np

from skewtune.algorithms.optimisers import mpa
from skewtune.algorithms.optimisers.guided import kernels
from skewtune.algorithms.optimisers.guided.acquisition import (
    Factor,
    compute_acquisition_gradients,
    evaluate_acquisition,
)
from skewtune.algorithms.optimisers.guided.grid import Grid

CANDIDATES_PER_MOVE = 24
LEADER_COUNT = 4
REFINEMENT_COUNT = 2
REFINED_COUNT = 32


def rank_candidates(
    factors: list[Factor],
    grid: Grid,
    branch: int | None,
    prey: np.ndarray,
    progress: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return canonical candidates in ``branch``, in descending order of the acquisition."""
    model = factors[rng.integers(len(factors)) if len(factors) > 1 else 0].model
    uniforms = rng.random((2, CANDIDATES_PER_MOVE, grid.dimension))
    active = grid.find_active(model.centre[None])[0]
    redraws = kernels.redraw_coordinates(model.centre, active, grid.is_choice, uniforms)
    if rng.random() < model.hyperparameters.config.redraw_probability:
        candidates = grid.snap_points(redraws, branch)
        return candidates[(-evaluate_acquisition(factors, candidates)).argsort(kind="stable")]
    inverse_stretch = model.hyperparameters.inverse_stretch
    step_count = CANDIDATES_PER_MOVE + REFINEMENT_COUNT * REFINED_COUNT
    normals, uniforms = (
        rng.standard_normal((step_count, grid.dimension)),
        rng.random((2, step_count)),
    )
    steps = kernels.scale_steps(normals, uniforms[0], model.radius) @ inverse_stretch
    moves = [
        _move_prey(model.centre, prey, progress, rng),
        model.centre + steps[:CANDIDATES_PER_MOVE],
        redraws,
    ]
    rounds = [grid.snap_points(np.concatenate(moves), branch)]
    scores = [evaluate_acquisition(factors, rounds[0])]
    for start in range(CANDIDATES_PER_MOVE, step_count, REFINED_COUNT):
        indices, rows = (
            (-scores[-1]).argsort(kind="stable")[:LEADER_COUNT],
            slice(start, start + REFINED_COUNT),
        )
        refined = kernels.refine_points(
            rounds[-1][indices],
            compute_acquisition_gradients(factors, indices),
            inverse_stretch,
            model.radius,
            uniforms[1, rows],
            steps[rows],
            grid.structure,
        )
        rounds.append(grid.snap_points(refined, branch))
        scores.append(evaluate_acquisition(factors, rounds[-1]))
    return np.concatenate(rounds)[(-np.concatenate(scores)).argsort(kind="stable")]


def _move_prey(
    elite: np.ndarray, prey: np.ndarray, progress: float, rng: np.random.Generator
) -> np.ndarray:
    """Apply either MPA's hunt, in a random phase, or its FADs step.

    The published hunt is biased towards the origin. Here the elite is the origin, so the moves do
    not depend on the location of the optimum.
    """
    moving, a, b = prey[(len(prey) * rng.random((3, CANDIDATES_PER_MOVE))).astype(int)]
    if rng.random() < 0.5:
        return mpa.apply_fads(moving, a, b, progress, rng)
    origin = np.zeros(len(elite))
    return elite + mpa.apply_hunt(moving - elite, origin, rng.random(), rng, len(moving) // 2)
