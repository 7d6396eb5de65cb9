"""Forward selection of a small panel, by the gain in the classes' Mahalanobis separation."""

import numpy as np

from skewtune.algorithms.preprocessing.frames import iterate_column_blocks

#: Only this many features, those with the largest F statistic, are candidates.
_MAX_CANDIDATES = 1000
#: Within-class correlations are multiplied by this, so that their noise selects nothing.
_CORRELATION_WEIGHT = 0.4
#: Values are clipped this many standard deviations from their mean.
_MAX_Z_SCORE = 3.0


def select_forward(X: np.ndarray, y: np.ndarray, n_features: int) -> np.ndarray:
    """Return the indices of up to ``n_features`` columns, in the order selected.

    Each step adds the column that separates the class means most, given the earlier ones. Unlike
    mRMR it does not discretise, which matters where only a few features are kept.
    """
    counts = np.bincount(y)
    class_means = np.eye(len(counts))[y].T / counts[:, None]
    centres, (variances, explained) = X.mean(axis=0), np.empty((2, X.shape[1]))
    for block in iterate_column_blocks(X):
        centred = X[:, block] - centres[block]
        variances[block] = np.einsum("ij,ij->j", centred, centred) / len(X)
        explained[block] = counts @ (class_means @ centred) ** 2
    explained /= np.where(variances > 0, variances, np.inf)
    candidates = np.argsort(-explained, kind="stable")[: max(_MAX_CANDIDATES, n_features)]

    deviations = np.sqrt(variances[candidates])
    is_constant = np.ptp(X[:, candidates], axis=0) == 0
    Z = (X[:, candidates] - centres[candidates]) / np.where(is_constant, np.inf, deviations)
    Z = np.clip(Z, -_MAX_Z_SCORE, _MAX_Z_SCORE)
    means = class_means @ Z
    residuals = Z - means[y]
    scales = np.sqrt((residuals**2).mean(axis=0) + 1e-6)
    residuals /= scales * np.sqrt(len(X))
    effects = np.sqrt(counts)[:, None] * (means - Z.mean(axis=0)) / scales

    # A pivoted Cholesky factorisation of the shrunk correlation matrix, one column per step.
    count = min(n_features, len(candidates))
    factor, remaining = np.zeros((count, len(candidates))), np.ones(len(candidates))
    selected: list[int] = []
    for step in range(count):
        gains = (effects**2).sum(axis=0) / remaining
        gains[selected] = -np.inf
        best = int(gains.argmax())
        pivot = np.sqrt(remaining[best])
        correlations = _CORRELATION_WEIGHT * (residuals[:, best] @ residuals)
        factor[step] = (correlations - factor[:step, best] @ factor[:step]) / pivot
        effects -= np.outer(effects[:, best] / pivot, factor[step])
        remaining -= factor[step] ** 2
        selected.append(best)
        remaining[selected] = 1.0
    return candidates[selected]
