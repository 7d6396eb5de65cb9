"""The priors and hyperparameters of the guided optimiser's Gaussian processes.

The hyperparameters are never fitted to convergence. A proposal takes a gradient step on the
marginal likelihood, from the factorisation that the prediction needs anyway.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dsyev

from skewtune.algorithms.optimisers.guided import kernels

OPTION_DISTANCE = 0.35
"""The prior distance between two options of a choice, where a number's range is 1."""
ROUGHNESS_PRECISION = 4.0


@dataclass(frozen=True)
class SurrogateConfig:
    """The priors of a model and the settings of its acquisition.

    Attributes
    ----------
    linear_range
        Values are compressed to their logarithm beyond this multiple of (median - best).
    prior_mean_offset
        The prior mean, in standard deviations above the values' mean. It keeps proposals near the
        results, like a trust region without a hard boundary.
    exploration_scale
        The median factor on the posterior standard deviation.
    log_roughness, log_noise
        The prior means of: lengthscales per neighbourhood radius; noise over signal variance.
    noise_precision, scale_precision, rotation_precision
        The prior precisions of the log noise, and of the log stretch on and off its diagonal.
    redraw_probability
        The probability that a proposal only redraws one or two coordinates of the centre.
    step_rank
        The typical step is the distance from the centre to its neighbour of this rank.
    """

    linear_range: float
    prior_mean_offset: float
    exploration_scale: float
    log_roughness: float
    log_noise: float
    noise_precision: float
    scale_precision: float
    rotation_precision: float
    redraw_probability: float
    step_rank: int


class Hyperparameters:
    """The part of a model that persists between proposals.

    Offsets are multiplied by ``stretch``, the exponential of a symmetric matrix with zero trace.
    Its diagonal is the relevance of each parameter, and the rest models correlated parameters.
    """

    def __init__(self, is_choice: np.ndarray, config: SurrogateConfig) -> None:
        self.is_choice, self.config = is_choice, config
        self.log_roughness, self.log_noise = config.log_roughness, config.log_noise
        self.step_count = 0
        self._number_block = np.outer(~is_choice, ~is_choice).astype(float)
        self._choice_block = np.diag(is_choice.astype(float))
        self._set_log_stretch(np.zeros_like(self._number_block))

    def apply_gradient_step(self, by_stretch: np.ndarray, by_noise: float, count: int) -> None:
        """Take a bounded step on the log posterior, given the gradients from ``count`` results.

        Each divisor approximates a Fisher information, as in natural gradient ascent.
        """
        config, dimension = self.config, len(by_stretch)
        by_roughness = by_stretch.trace() - ROUGHNESS_PRECISION * (
            self.log_roughness - config.log_roughness
        )
        self.log_roughness += clip_value(
            by_roughness / (ROUGHNESS_PRECISION + 0.7 * count), -0.3, 0.3
        )
        by_noise -= config.noise_precision * (self.log_noise - config.log_noise)
        self.log_noise = clip_value(self.log_noise + clip_value(0.3 * by_noise, -0.5, 0.5), -18, 1)
        precisions = config.scale_precision, config.rotation_precision * dimension
        self._set_log_stretch(
            kernels.step_log_stretch(
                self._log_stretch,
                self._log_scales,
                self._axes,
                by_stretch,
                precisions,
                4 * count / dimension,
            )
        )
        self.step_count += 1

    def _set_log_stretch(self, log_stretch: np.ndarray) -> None:
        self._log_stretch = log_stretch
        self._log_scales, axes, _ = dsyev(log_stretch)
        self._axes = axes = np.ascontiguousarray(axes)
        scales = np.exp(self._log_scales)
        stretch = (axes * scales) @ axes.T
        self.stretch = stretch * self._number_block
        self.inverse_stretch = (axes / scales) @ axes.T * self._number_block
        self.mismatch = (OPTION_DISTANCE * stretch.diagonal()) ** 2 * self.is_choice
        self.transform = self.stretch + self._choice_block


def clip_value(value: float, low: float, high: float) -> float:
    """Return the number in [low, high] nearest to ``value``."""
    return min(max(value, low), high)
