"""The guided optimiser's model: a local Gaussian process on warped values."""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from skewtune.algorithms.optimisers.guided import kernels
from skewtune.algorithms.optimisers.guided.hyperparameters import (
    Hyperparameters,
    SurrogateConfig,
    clip_value,
)

MAX_NEIGHBOURS = 64
"""The maximum number of results in a model, which bounds the cost of a proposal."""
MAX_PENDING = 24
JITTERS = (1e-9, 1e-6, 1e-3, 1.0)


class GaussianProcess:
    """A rational quadratic process on the results nearest to one of them, the centre.

    Parameters
    ----------
    hyperparameters : Hyperparameters
    points, values : ndarray
        The results. A failure, given as +infinity, counts as the worst neighbour.
    errors : ndarray or None
        The standard error of each value, in addition to the learned noise.
    centre_index : int
    pending : ndarray
        Points in flight. They count as evaluated at their predicted values (the kriging believer),
        so the next proposal differs from them.

    Attributes
    ----------
    radius : float
        The length of a typical step, in the metric.
    """

    def __init__(
        self,
        hyperparameters: Hyperparameters,
        points: np.ndarray,
        values: np.ndarray,
        errors: np.ndarray | None,
        centre_index: int,
        pending: np.ndarray,
    ) -> None:
        self.hyperparameters, self.centre = hyperparameters, points[centre_index]
        config, transform = hyperparameters.config, hyperparameters.transform
        sites = (points - self.centre) @ transform
        norms = kernels.compute_squared_norms(sites, hyperparameters.mismatch)
        nearest = norms.argsort(kind="stable")[:MAX_NEIGHBOURS]
        count, norms, sites = len(nearest), norms[nearest], sites[nearest]
        self.radius = math.sqrt(norms[min(config.step_rank, count - 1)])
        if len(pending):
            others = (pending - self.centre) @ transform
            distances = kernels.compute_squared_norms(others, hyperparameters.mismatch)
            sites = np.concatenate([sites, others[distances.argsort(kind="stable")[:MAX_PENDING]]])
        # Lengthscales are relative to the neighbourhood, so they shrink as the search converges.
        zoom = math.exp(hyperparameters.log_roughness) / math.sqrt(norms.sum() / count + 1e-24)
        self._mismatch = hyperparameters.mismatch * zoom**2
        self._zoom, self._sites, self._transform = zoom, sites * zoom, transform * zoom
        self._columns = self._sites.T.copy()

        self.warp = ValueWarp(values[nearest], config)
        covariance, self._slopes = kernels.compute_covariance(
            self._sites, self._columns, self._mismatch
        )
        self._noise = math.exp(hyperparameters.log_noise)
        diagonal = np.ones(len(sites))
        diagonal[:count] += self._noise
        if errors is not None:
            diagonal[:count] += self.warp.transform_errors(errors[nearest]) ** 2
        self._whitening = _invert_cholesky_factor(covariance, diagonal)
        # The leading block of a triangular inverse is the inverse of the leading block.
        whitened = self._whitening[:count, :count] @ self.warp.targets
        self._weights = whitened @ self._whitening[:count]
        self._count, self._variance = count, max(whitened @ whitened / count, 1e-6)
        covariance.flat[:: len(sites) + 1] = 1
        #: The posterior means at the neighbours, nearest first, then at the pending points.
        self.means = covariance @ self._weights

    def evaluate_acquisition(
        self, points: np.ndarray, threshold: float, scale: float, *, is_objective: bool
    ) -> np.ndarray:
        """Return the log expected improvement on ``threshold``, or log probability of being below.

        ``threshold`` is a warped value, and ``scale`` multiplies the posterior standard deviation.
        """
        sites = (points - self.centre) @ self._transform
        covariance, slopes = kernels.compute_covariance(sites, self._columns, self._mismatch)
        whitened = covariance @ self._whitening.T
        terms = kernels.compute_acquisition(
            covariance @ self._weights, whitened, threshold, self._variance * scale**2, is_objective
        )
        self._evaluated = sites, slopes, whitened, terms
        return terms[0]

    def compute_acquisition_gradients(self, indices: np.ndarray) -> np.ndarray:
        """Return the gradients in the cube at rows ``indices`` of the last evaluated points."""
        gradients = kernels.compute_acquisition_gradients(
            indices, *self._evaluated, self._whitening, self._weights, self._sites
        )
        return gradients @ self.hyperparameters.stretch * self._zoom

    def compute_likelihood_gradients(self) -> tuple[np.ndarray, float]:
        """Return the log marginal likelihood's gradients in the log stretch and the log noise."""
        count = self._count
        whitening = self._whitening[:count, :count]
        by_stretch, by_noise = kernels.compute_likelihood_gradients(
            whitening.T @ whitening,
            self._weights,
            self._variance,
            self._slopes,
            self._sites[:count],
            self._mismatch,
        )
        return by_stretch, by_noise * self._noise

    def update_hyperparameters(self) -> None:
        """Take one gradient step. This model is invalid afterwards."""
        self.hyperparameters.apply_gradient_step(*self.compute_likelihood_gradients(), self._count)


class ValueWarp:
    """A monotone map that keeps the shape of the better half of ``values`` and compresses the rest.

    Attributes
    ----------
    targets : ndarray
        The warped values, with unit variance, relative to the prior mean.
    """

    def __init__(self, values: np.ndarray, config: SurrogateConfig) -> None:
        ordered = np.sort(values)
        success_count = ordered.searchsorted(np.inf)
        best, worst = (ordered[0], ordered[success_count - 1]) if success_count else (0.0, 0.0)
        if best == worst:
            worst = best + (abs(best) or 1.0)  # Failures must still be worse than the rest.
        excess = np.minimum(values, worst) - best
        median = min(ordered[len(values) // 2], worst) - best
        self._best = best
        self._offset = config.linear_range * (median or excess.sum() / len(values)) or 1.0
        self._shifted = excess + self._offset
        targets = np.log(self._shifted)
        mean = targets.sum() / len(targets)
        targets -= mean
        self._deviation = math.sqrt(targets @ targets / len(targets))
        if self._deviation < 1e-9:
            self._deviation = 1.0
        self._origin = mean + config.prior_mean_offset * self._deviation
        self.targets = targets / self._deviation - config.prior_mean_offset

    def transform_value(self, value: float) -> float:
        """Return one warped value. The map is linear below the best value."""
        ratio = clip_value(float(value - self._best) / float(self._offset), -1e6, 1e300)
        logarithm = math.log(self._offset) + (math.log1p(ratio) if ratio > 0 else ratio)
        return (logarithm - self._origin) / self._deviation

    def transform_errors(self, errors: np.ndarray) -> np.ndarray:
        """Return the standard errors of the targets, given those of the values."""
        return (np.log(self._shifted + errors) - np.log(self._shifted)) / self._deviation


def _invert_cholesky_factor(covariance: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Set the diagonal, plus the smallest sufficient jitter, and return the inverse factor."""
    for jitter in JITTERS:
        covariance.flat[:: len(diagonal) + 1] = diagonal + jitter
        factor, failed = dpotrf(covariance.T, lower=True)
        if not failed:
            break
    return dtrtri(factor, lower=True, overwrite_c=True)[0]
