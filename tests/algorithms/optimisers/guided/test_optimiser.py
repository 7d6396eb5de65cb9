import pickle

import numpy as np
import pytest

from skewtune.algorithms.optimisers import UNLIMITED
from skewtune.algorithms.optimisers.guided import grid as guided_grid
from skewtune.algorithms.optimisers.guided import history
from skewtune.algorithms.optimisers.guided.optimiser import GuidedMPA
from skewtune.errors import InputError
from skewtune.search.spaces.space import Choice, Integer, ParameterSpace, Real

pytestmark = pytest.mark.filterwarnings("error")

SPACE = ParameterSpace(
    {"x": Real(-1, 1), "kind": Choice("abcde"), "n": Integer(1, 20), "y": Real(1e-3, 1, log=True)}
)


def compute_sphere(points):
    return ((points - np.linspace(0.2, 0.9, points.shape[1])) ** 2).sum(axis=1)


def compute_mixed_loss(points):
    penalty = dict(zip("abcde", [1, 3, 2, 0, 4], strict=True))
    return [
        (c["x"] - 0.3) ** 2
        + penalty[c["kind"]]
        + abs(c["n"] - 17) / 10
        + np.log10(10 * c["y"]) ** 2
        for c in SPACE.decode(points)
    ]


def create_optimiser(space, **settings):
    structure = {"coordinates": list(space.parameters.values()), "conditions": space.conditions}
    return GuidedMPA(space.dimension, **structure, **settings)


def run_optimiser(optimiser, loss, in_flight=1, order_seed=0, until=np.inf):
    """Finish trials in a random order, and return the points in the order proposed."""
    rng, running, proposed = np.random.default_rng(order_seed), [], []
    while True:
        ids, points = optimiser.ask(min(in_flight - len(running), until - len(proposed)))
        running += zip(ids, points, strict=True)
        proposed += list(points)
        if not running:
            return np.array(proposed)
        proposal, point = running.pop(rng.integers(len(running)))
        optimiser.tell([proposal], loss(point[None]))


@pytest.mark.parametrize(("synchronous", "in_flight"), [(False, 1), (False, 8), (True, 8)])
def test_solves_shifted_sphere(synchronous, in_flight):
    optimiser = GuidedMPA(5, budget=120, seed=0, synchronous=synchronous)
    assert len(run_optimiser(optimiser, compute_sphere, in_flight)) == 120
    assert optimiser.finished
    assert optimiser.best_value < 1e-4  # The best of 120 random points is near 0.07.


@pytest.mark.parametrize("seed", range(3))
def test_finds_best_option_and_integer(seed):
    optimiser = create_optimiser(SPACE, budget=100, seed=seed, synchronous=False)
    run_optimiser(optimiser, compute_mixed_loss)
    [best] = SPACE.decode(optimiser.best_point[None])
    assert (best["kind"], best["n"]) == ("d", 17)
    assert optimiser.best_value < 0.01


def test_synchronous_search_ignores_workers_and_result_order():
    def compute_stepped_loss(points):
        return np.where(points[:, 0] > 0.8, np.nan, np.round(compute_mixed_loss(points)))

    first, *others = (
        run_optimiser(
            create_optimiser(SPACE, budget=61, seed=1),
            compute_stepped_loss,
            in_flight,
            order_seed=in_flight,
        )
        for in_flight in (1, 3, 8, 50)
    )
    for points in others:
        np.testing.assert_array_equal(points, first)


def test_batch_ask_equals_single_asks():
    optimiser = create_optimiser(SPACE, budget=99, seed=2, synchronous=False)
    run_optimiser(optimiser, compute_mixed_loss, until=20)
    restored = pickle.loads(pickle.dumps(optimiser))
    single_points = np.vstack([restored.ask()[1] for _ in range(40)])
    np.testing.assert_array_equal(optimiser.ask(40)[1], single_points)
    assert len(np.unique(single_points, axis=0)) == 40


@pytest.mark.parametrize("synchronous", [False, True])
def test_pickle_with_trials_in_flight_continues_exactly(synchronous):
    optimiser = create_optimiser(SPACE, budget=60, seed=3, synchronous=synchronous)
    run_optimiser(optimiser, compute_mixed_loss, until=26)
    ids, points = optimiser.ask(5)
    continuations = []
    for copy in (pickle.loads(pickle.dumps(optimiser)), optimiser):
        copy.tell(ids, compute_mixed_loss(points))
        continuations.append(run_optimiser(copy, compute_mixed_loss))
    np.testing.assert_array_equal(*continuations)


@pytest.mark.parametrize(
    "parameters",
    [
        {"a": Choice("abc"), "b": Choice("uvwxyz")},
        {"a": Integer(1, 9, log=True), "b": Choice([0, 1]), "c": Real(2, 2), "d": Integer(5, 5)},
        {"a": Choice([0, Integer(1, 5), (Choice("xy"), Choice([Integer(6, 9), "u", "v"]))])},
    ],
)
def test_no_repeat_until_finite_space_is_exhausted(parameters):
    space = ParameterSpace(parameters)
    configs = space.decode(
        run_optimiser(
            create_optimiser(space, budget=40, seed=4, synchronous=False), compute_sphere, 4
        )
    )
    assert len(configs) == 40
    assert len({tuple(config.values()) for config in configs[:18]}) == 18


def test_initial_points_come_first_and_inform_model():
    optimiser = GuidedMPA(8, budget=30, seed=5, synchronous=False)
    near = np.linspace(0.2, 0.9, 8) + 0.01
    optimiser.start_from([near, [np.nan] * 7 + [0.25]])
    points = run_optimiser(optimiser, compute_sphere)
    np.testing.assert_array_equal(points[0], near)
    assert points[1, 7] == 0.25
    assert np.median(compute_sphere(points[15:])) < 0.1


def test_avoids_failing_region():
    optimiser = GuidedMPA(3, budget=100, seed=6, synchronous=False)
    points = run_optimiser(optimiser, lambda p: np.where(p[:, 0] > 0.4, np.nan, compute_sphere(p)))
    assert (points[30:, 0] > 0.4).mean() < 0.3
    assert optimiser.best_value < 1e-3


@pytest.mark.parametrize(
    "values",
    [[np.nan], [0.0], [0.0, np.nan], [1e308, -1e308, 0], [np.inf, -np.inf, 1], [0, 5e-324]],
    ids=str,
)
@pytest.mark.parametrize("counts", [(1, 0), (2, 1)])
def test_extreme_values_keep_proposals_in_cube(values, counts):
    rng = np.random.default_rng(0)
    optimiser = GuidedMPA(
        2,
        budget=130,
        seed=7,
        synchronous=False,
        objective_count=counts[0],
        constraint_count=counts[1],
    )
    points = run_optimiser(optimiser, lambda _: rng.choice(values, sum(counts)), 3)
    assert points.shape == (130, 2)
    assert ((points >= 0) & (points <= 1)).all()


def test_proposals_are_invariant_to_value_scale():
    plain, scaled = (
        run_optimiser(
            GuidedMPA(3, budget=16, seed=8), lambda p, k=scale: k * compute_sphere(p) + 7 * k
        )
        for scale in (1, 1e-30)
    )
    np.testing.assert_allclose(plain, scaled, atol=1e-6)


def test_converges_under_noise():
    rng, late_losses = np.random.default_rng(0), []
    for seed in range(5):
        optimiser = GuidedMPA(4, budget=150, seed=seed, synchronous=False)
        points = run_optimiser(optimiser, lambda p: compute_sphere(p) + rng.normal(0, 0.03))
        late_losses += compute_sphere(points[100:]).tolist()
        assert compute_sphere(optimiser.best_point[None]) < 0.06
    assert np.median(late_losses) < 0.05


def test_restart_preserves_best_value():
    optimiser = GuidedMPA(1, budget=UNLIMITED, seed=10, synchronous=False)
    points = run_optimiser(optimiser, compute_sphere, until=200)
    assert optimiser._first_id > 70
    assert optimiser.best_value == compute_sphere(points).min() < 1e-8


def test_state_size_is_bounded(monkeypatch):
    monkeypatch.setattr(history, "MAX_RESULTS", 40)
    monkeypatch.setattr(guided_grid, "MAX_PROPOSED", 40)
    decreasing_values = iter(range(0, -999, -1))
    optimiser = GuidedMPA(2, budget=UNLIMITED, seed=11, synchronous=False)
    sizes = []
    for count in (200, 150):
        run_optimiser(optimiser, lambda _: [next(decreasing_values)], until=count)
        sizes.append(len(pickle.dumps(optimiser)))
    assert sizes[1] < 1.02 * sizes[0]


@pytest.mark.parametrize("settings", [{"population_size": 1}, {"coordinates": [Real(0, 1)]}])
def test_invalid_settings_raise(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        GuidedMPA(2, budget=10, **settings)


def test_inactive_coordinates_affect_neither_identity_nor_distance():
    space = ParameterSpace({"m": Choice(["none", {"rate": Real(0, 1), "kind": Choice("ab")}])})
    grid = guided_grid.Grid(3, list(space.parameters.values()), space.conditions)
    points = grid.snap_points(np.array([[0.1, 0.2, 0.9], [0.4, 0.7, 0.1], [0.9, 0.7, 0.1]]))
    np.testing.assert_array_equal(points[0], points[1])
    np.testing.assert_array_equal(points[2], [0.75, 0.7, 0.25])
    assert grid.find_branches(points).tolist() == [[True, False], [True, False], [False, True]]
    assert grid.branch_sizes.tolist() == [0, 2]
