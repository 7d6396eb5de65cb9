import numpy as np
import pytest
from scipy import stats
from scipy.linalg import expm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RationalQuadratic

from skewtune.algorithms.optimisers.guided.gaussian_process import GaussianProcess
from skewtune.algorithms.optimisers.guided.grid import Grid
from skewtune.algorithms.optimisers.guided.hyperparameters import Hyperparameters
from skewtune.algorithms.optimisers.guided.surrogate import GLOBAL, LOCAL
from skewtune.search.spaces.space import Choice, Integer, Real

GRID = Grid(4, [Real(0, 1), Choice("abc"), Integer(1, 9), Real(0, 1)])
NUMBERS = [0, 2, 3]
KERNEL = RationalQuadratic(length_scale=np.sqrt(3), alpha=2)


def draw_points(count, seed):
    return GRID.snap_points(np.random.default_rng(seed).random((count, 4)))


def fit_model(hyperparameters, points, values, pending=None, errors=None):
    pending = points[:0] if pending is None else pending
    return GaussianProcess(hyperparameters, points, values, errors, values.argmin(), pending)


@pytest.fixture
def results():
    points = draw_points(40, 0)
    values = (points[:, 0] - points[:, 3]) ** 2 + np.sin(3 * points[:, 2]) + (points[:, 1] == 0.5)
    hyperparameters = Hyperparameters(GRID.is_choice, GLOBAL)
    for _ in range(5):
        fit_model(hyperparameters, points, values).update_hyperparameters()
    return hyperparameters, points, values


def create_reference_inputs(hyperparameters, points, values):
    """Return a function from points to one-hot Euclidean sites, and the warped targets."""

    def embed_points(rows):
        one_hot = np.eye(3)[(rows[:, 1] * 3).astype(int)] * np.sqrt(hyperparameters.mismatch[1] / 2)
        return np.hstack([(rows @ hyperparameters.stretch)[:, NUMBERS], one_hot])

    offsets = embed_points(points) - embed_points(points)[values.argmin()]
    zoom = np.exp(hyperparameters.log_roughness) / np.sqrt((offsets**2).sum(axis=1).mean())
    excess = values - values.min()
    targets = np.log(excess + GLOBAL.linear_range * np.sort(excess)[len(values) // 2])
    return lambda rows: zoom * embed_points(rows), stats.zscore(targets) - GLOBAL.prior_mean_offset


def test_acquisitions_match_scikit_learn_posterior(results):
    hyperparameters, points, _ = results
    embed_points, targets = create_reference_inputs(*results)
    noise = np.exp(hyperparameters.log_noise)
    reference = GaussianProcessRegressor(KERNEL, alpha=noise, optimizer=None)
    reference.fit(embed_points(points), targets)
    queries = draw_points(20, 1)
    mean, unit_deviation = reference.predict(embed_points(queries), return_std=True)
    deviation = 1.5 * unit_deviation * np.sqrt(targets @ reference.alpha_ / len(targets))
    z = (-0.5 - mean) / deviation

    model = fit_model(*results)

    log_probability = model.evaluate_acquisition(queries, -0.5, 1.5, is_objective=False)
    np.testing.assert_allclose(log_probability, stats.norm.logcdf(z), rtol=1e-4, atol=1e-6)
    improvement = np.exp(model.evaluate_acquisition(queries, -0.5, 1.5, is_objective=True))
    expected = deviation * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
    np.testing.assert_allclose(improvement, expected, rtol=1e-4, atol=1e-9)


def test_likelihood_gradients_match_finite_differences(results):
    hyperparameters, points, _ = results
    embed_points, targets = create_reference_inputs(*results)

    def compute_likelihood(change, noise_change=0):
        sites = embed_points(points)
        sites[:, :3] = sites[:, :3] @ expm(change[np.ix_(NUMBERS, NUMBERS)])
        sites[:, 3:] *= np.exp(change[1, 1])
        covariance = KERNEL(sites) + np.exp(hyperparameters.log_noise + noise_change) * np.eye(40)
        fit = targets @ np.linalg.solve(covariance, targets)
        return -20 * np.log(fit) - np.linalg.slogdet(covariance)[1] / 2

    by_stretch, by_noise = fit_model(*results).compute_likelihood_gradients()

    for change in np.random.default_rng(2).normal(0, 1e-5, (5, 4, 4)):
        difference = compute_likelihood(change) - compute_likelihood(-change)
        assert difference / 2 == pytest.approx((by_stretch * change).sum(), rel=1e-3)
    above, below = (compute_likelihood(np.zeros((4, 4)), step) for step in (1e-5, -1e-5))
    assert (above - below) / 2e-5 == pytest.approx(by_noise, rel=1e-3)


@pytest.mark.parametrize("is_objective", [True, False])
def test_acquisition_gradients_match_finite_differences(results, is_objective):
    model = fit_model(*results, pending=draw_points(2, 3))

    def evaluate_points(points):
        return model.evaluate_acquisition(points, -0.5, 1.3, is_objective=is_objective)

    queries = draw_points(6, 4)
    steps = 1e-6 * np.eye(4)[NUMBERS]
    expected = [(evaluate_points(queries + h) - evaluate_points(queries - h)) / 2e-6 for h in steps]
    evaluate_points(queries)
    gradients = model.compute_acquisition_gradients(np.arange(6))
    np.testing.assert_allclose(gradients[:, NUMBERS].T, expected, rtol=1e-4, atol=1e-5)


def test_pending_point_loses_uncertainty_and_changes_no_mean(results):
    query = draw_points(1, 4)
    before, after = fit_model(*results), fit_model(*results, pending=query)
    np.testing.assert_allclose(after.means[:-1], before.means, atol=1e-8)
    # At its own mean, the expected improvement is proportional to the standard deviation.
    log_improvements = [
        model.evaluate_acquisition(query, after.means[-1], 1, is_objective=True)[0]
        for model in (before, after)
    ]
    assert log_improvements[1] < log_improvements[0] - np.log(100)


def test_value_with_large_error_is_discounted():
    points = np.linspace(0, 1, 11)[:, None]
    values, errors = points[:, 0].copy(), np.zeros(11)
    values[3], errors[3] = 0.9, 100
    hyperparameters = Hyperparameters(np.zeros(1, bool), LOCAL)
    exact = fit_model(hyperparameters, points, values).means
    discounted = fit_model(hyperparameters, points, values, errors=errors).means
    assert exact[3] > exact[5]
    assert discounted[2] < discounted[3] < discounted[4]


def test_metric_learns_rotated_valley():
    points = np.random.default_rng(5).random((80, 3))
    normal = np.array([1, -1, 0]) / np.sqrt(2)
    values = np.sin(6 * points @ normal)
    hyperparameters = Hyperparameters(np.zeros(3, bool), LOCAL)
    for _ in range(40):
        fit_model(hyperparameters, points, values).update_hyperparameters()

    scales, axes = np.linalg.eigh(hyperparameters.stretch)

    assert abs(axes[:, -1] @ normal) > 0.99
    assert scales[-1] > 5 * scales[-2]
