import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from skewtune.algorithms.optimisers import MPA, PRMPA, UNLIMITED, BinaryPSO, RandomSearch, mpa
from skewtune.algorithms.optimisers.prmpa import generate_chaotic_orbit
from skewtune.errors import InputError

SWARMS = [MPA, PRMPA, BinaryPSO]
every_optimiser = pytest.mark.parametrize("optimiser_class", [*SWARMS, RandomSearch])
both_modes = pytest.mark.parametrize("synchronous", [True, False])


def compute_distance(points):
    return ((points - np.linspace(0.1, 0.9, points.shape[1])) ** 2).sum(1)


def run_optimiser(optimiser, function=compute_distance, count=1000, until=math.inf):
    proposed = []
    while not optimiser.finished and optimiser.n_asked < until:
        ids, points = optimiser.ask(count)
        optimiser.tell(ids, function(points))
        proposed.extend(points)
    return np.array(proposed)


@every_optimiser
@both_modes
@pytest.mark.parametrize("budget", [1, 7, 53])
def test_spends_budget_inside_cube_and_keeps_best(optimiser_class, synchronous, budget):
    optimiser = optimiser_class(4, budget=budget, seed=0, synchronous=synchronous)
    points = run_optimiser(optimiser, count=3)
    assert points.shape == (budget, 4)
    assert ((points >= 0) & (points <= 1)).all()
    assert optimiser.best_value == compute_distance(points).min()
    assert len(optimiser.ask(5)[0]) == 0


@every_optimiser
@both_modes
def test_batch_ask_equals_single_asks(optimiser_class, synchronous):
    batched, single = (
        optimiser_class(5, budget=60, population_size=6, seed=1, synchronous=synchronous)
        for _ in range(2)
    )
    while not batched.finished:
        ids, points = batched.ask(6)
        np.testing.assert_array_equal(points, [single.ask()[1][0] for _ in ids])
        batched.tell(ids, compute_distance(points))
        single.tell(ids, compute_distance(points))


@every_optimiser
def test_synchronous_points_ignore_order_of_tied_results(optimiser_class):
    def compute_rounded_distance(points):
        return compute_distance(points).round(1)

    ordered, shuffled = (optimiser_class(5, budget=90, population_size=6, seed=2) for _ in range(2))
    rng, proposed = np.random.default_rng(0), []
    while not shuffled.finished:
        ids, points = shuffled.ask(6)
        order = rng.permutation(len(ids))
        shuffled.tell(ids[order], compute_rounded_distance(points)[order])
        proposed.extend(points)
    np.testing.assert_array_equal(proposed, run_optimiser(ordered, compute_rounded_distance))
    np.testing.assert_array_equal(shuffled.best_point, ordered.best_point)


@every_optimiser
@both_modes
def test_pickle_mid_generation_continues_exactly(optimiser_class, synchronous):
    optimiser = optimiser_class(5, budget=80, population_size=6, seed=3, synchronous=synchronous)
    run_optimiser(optimiser, count=1, until=21)
    copy = pickle.loads(pickle.dumps(optimiser))
    np.testing.assert_array_equal(run_optimiser(copy, count=1), run_optimiser(optimiser, count=1))


@pytest.mark.parametrize("optimiser_class", SWARMS)
@both_modes
def test_failure_is_never_best(optimiser_class, synchronous):
    optimiser = optimiser_class(6, budget=120, population_size=5, seed=4, synchronous=synchronous)
    run_optimiser(optimiser, lambda points: np.full(len(points), np.nan), count=5, until=20)
    assert optimiser.best_point is None
    points = run_optimiser(
        optimiser, lambda x: np.where(x[:, 0] > 0.5, np.nan, compute_distance(x)), count=5
    )
    assert np.isfinite(points).all()
    assert optimiser.best_value == compute_distance(points[points[:, 0] <= 0.5]).min()


@pytest.mark.parametrize("optimiser_class", SWARMS)
@pytest.mark.parametrize("budget", [600, UNLIMITED])
def test_asynchronous_swarms_beat_random_search(optimiser_class, budget):
    def compute_median_error(create_optimiser):
        optimisers = [create_optimiser(seed) for seed in range(5)]
        return np.median(
            [error(run_optimiser(o, error, count=4, until=600)).min() for o in optimisers]
        )

    binary = optimiser_class is BinaryPSO
    dimension, error = (60, lambda bits: bits.sum(1)) if binary else (5, compute_distance)
    swarm_error = compute_median_error(
        lambda seed: optimiser_class(dimension, budget=budget, seed=seed, synchronous=False)
    )
    random_error = compute_median_error(
        lambda s: RandomSearch(dimension, budget=600, seed=s, binary=binary)
    )
    assert swarm_error < 0.75 * random_error


def test_progress_follows_budget_time_or_doubling_cycles():
    limited, unlimited = MPA(1, budget=100), MPA(1, budget=UNLIMITED)
    assert [unlimited._get_progress(n) for n in (0, 60, 120, 240, 360)] == [0, 0.5, 0, 0.5, 0]
    limited.time_used = unlimited.time_used = 0.25
    assert [limited._get_progress(10), limited._get_progress(50), unlimited._get_progress(999)] == [
        0.25,
        0.5,
        0.25,
    ]


@pytest.mark.parametrize(
    ("box", "function", "low", "high"),
    [
        (100, lambda x: (x**2).sum(1), 1e-22, 1e-20),
        (100, lambda x: ((x + 0.5) ** 2).sum(1), 0.05, 0.89),
        (100, lambda x: ((x - 30) ** 2).sum(1), 4.6, 166),
        (
            30,
            lambda x: (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (x[:, :-1] - 1) ** 2).sum(1),
            45.2,
            48.5,
        ),
        (5.12, lambda x: (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(1), 0, 0),
        (500, lambda x: -(x * np.sin(np.sqrt(np.abs(x)))).sum(1), -15_200, -12_300),
    ],
)
def test_mpa_matches_range_of_independent_implementation(box, function, low, high):
    settings = {"budget": 25_000, "population_size": 25, "bounds": (-box, box)}
    values = [
        function(run_optimiser(MPA(50, seed=seed, **settings), function)).min() for seed in range(3)
    ]
    assert low <= np.median(values) <= high


def test_only_synchronous_mpa_repeats_points():
    def count_repeats(synchronous):
        points = run_optimiser(MPA(3, budget=300, seed=0, synchronous=synchronous), count=1)
        return len(points) - len(np.unique(points, axis=0))

    assert count_repeats(synchronous=False) < 5 < 20 < count_repeats(synchronous=True)


def test_levy_scale_matches_mantegna():
    assert pytest.approx(0.05 * 0.6965745) == mpa.LEVY_SCALE


def test_chaotic_orbit_follows_map_and_escapes_zero():
    rng = np.random.default_rng(0)
    assert generate_chaotic_orbit(0.12, 3, rng)[:2] == pytest.approx([0.4, 0.5])
    orbit = generate_chaotic_orbit(0.15, 5000, rng)  # 0.15, 0.5, 1, 0, 0, ...
    assert len(set(orbit)) == 5000
    assert stats.kstest(orbit, "uniform").statistic < 0.03


def test_prmpa_second_generation_opposes_first():
    optimiser = PRMPA(200, budget=60, population_size=5, seed=0)
    points = run_optimiser(optimiser)
    r = (1 - points[5:10]) / points[:5]
    assert stats.kstest(r.ravel(), "uniform").pvalue > 0.01


def test_bpso_velocities_and_bits_follow_equations():
    swarm = BinaryPSO(70_000, budget=6, population_size=2, seed=0)
    ids, (best, other) = swarm.ask(2)
    assert other.mean() == pytest.approx(0.5, abs=0.01)
    swarm.tell(ids, [0, 1])
    ids, second = swarm.ask(2)
    before = swarm.velocities[1].copy()
    assert not swarm.velocities[0].any()
    assert not before[best == other].any()
    acceleration = (before * (best.astype(int) - other))[best != other]
    assert stats.kstest(acceleration, "uniform", (0, 1.43)).statistic < 0.015
    for chosen in (before > 0, before < 0):
        expected = np.mean(1 / (1 + np.exp(-before[chosen])))
        assert second[1][chosen].mean() == pytest.approx(expected, abs=0.015)

    swarm.tell(ids, [0, 1])  # A tie is no improvement.
    np.testing.assert_array_equal(swarm.personal_bests, [best, other])
    swarm.ask(2)
    x = second[1].astype(int)
    acceleration, direction = swarm.velocities[1] - 0.689 * before, (other - x) + (best - x)
    for steps in range(-2, 3):
        assert acceleration[direction == steps].mean() == pytest.approx(1.43 / 2 * steps, abs=0.03)


def test_bpso_converges_only_with_full_inertia():
    def compute_on_fraction(**settings):
        swarm = BinaryPSO(100, budget=1000, seed=0, **settings)
        return run_optimiser(swarm, lambda bits: bits.sum(1))[-100:].mean()

    assert compute_on_fraction() > 0.3
    assert compute_on_fraction(inertia=1) < 0.15


def test_bpso_velocity_bounds():
    def get_velocity_range(bound):
        swarm = BinaryPSO(300, budget=2000, population_size=20, seed=0, velocity_bound=bound)
        run_optimiser(swarm, lambda bits: bits.sum(1))
        return swarm.velocities.min(), swarm.velocities.max()

    assert get_velocity_range("literal") == pytest.approx((0.018, 0.982))
    low, high = get_velocity_range("symmetric")
    assert -4 <= low < -3 and 3 < high <= 4


@pytest.mark.parametrize(
    ("optimiser_class", "settings", "name"),
    [
        (MPA, {"budget": 0}, "budget"),
        (PRMPA, {"budget": 9, "population_size": 1}, "population_size"),
        (MPA, {"budget": 9, "bounds": (1, 0)}, "bounds"),
        (BinaryPSO, {"budget": 9, "inertia": -1}, "inertia"),
        (BinaryPSO, {"budget": 9, "velocity_bound": "none"}, "velocity_bound"),
    ],
)
def test_invalid_setting_error_names_parameter(optimiser_class, settings, name):
    with pytest.raises(InputError, match=name):
        optimiser_class(3, **settings)


@pytest.mark.parametrize("optimiser_class", [MPA, PRMPA])
def test_added_result_survives_initial_generation(optimiser_class):
    optimiser = optimiser_class(2, budget=5, seed=0)
    optimiser.add_result(np.array([0.1, 0.9]), 0.0)
    assert len(run_optimiser(optimiser)) == 5
    assert optimiser.positions[optimiser.values.argmin()].tolist() == [0.1, 0.9]


def test_swarms_import_neither_numba_nor_scipy():
    script = (
        "import skewtune.algorithms.optimisers, sys; assert not {'numba', 'scipy'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
