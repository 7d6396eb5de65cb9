"""Compiled k-means: greedy k-means++ initialisation, then Lloyd's iterations.

The kernels read the centred data as ``columns``, where row x is the column (x, 1, |x|^2), and
write a centre c as (-2c, |c|^2, 1). One matrix product then gives all squared distances.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skewtune.algorithms.numerics import intrinsics
from skewtune.algorithms.numerics.intrinsics import multiply_matrices
from skewtune.algorithms.numerics.jit import compile_kernel
from skewtune.algorithms.validation import make_read_only

#: ``columns`` is zero-padded to a multiple of this, so that vectorised loops have no remainder.
_BLOCK = 32
_MAX_ITERATIONS = 300
_TOLERANCE = 1e-4
#: Up to this many rows, the initialisation may read a table of all pairwise distances.
_MAX_TABULATED_ROWS = 1024
#: By item size. Equal errors, summed in different orders, must not be told apart by rounding.
_TIE_FACTORS = {size: 1 - float(np.finfo(f"f{size}").eps) ** 0.7 for size in (4, 8)}


class Clustering(NamedTuple):
    """Each row's cluster, and the centres."""

    labels: np.ndarray
    centres: np.ndarray


def fit_kmeans(
    X: np.ndarray,
    n_clusters: int,
    *,
    seed: int,
    n_starts: int = 10,
    start_rows: int = 10_000,
    final_iterations: int = _MAX_ITERATIONS,
) -> Clustering:
    """Cluster the rows of a finite matrix, keeping the start with the least squared error.

    A float32 matrix is clustered in single precision. The stopping rule is scikit-learn's. With
    fewer distinct rows than clusters, some clusters stay empty. On more than ``start_rows`` rows,
    the starts run on a sample of that size, and the best is iterated on all rows at most
    ``final_iterations`` times.
    """
    n_rows, origin = len(X), np.add.reduce(X) / len(X)
    columns = sample = _make_columns(X, origin)
    n_sampled = min(n_rows, start_rows)
    if n_sampled < n_rows:
        sample = _make_columns(X[_draw_sample(seed, n_rows, n_sampled)], origin)

    draws = _draw_uniforms(seed, n_starts, n_clusters)
    points = np.empty((n_sampled, len(sample)), sample.dtype)
    tolerance = _TOLERANCE * _make_points(sample, points) / (n_sampled * X.shape[1])
    is_tabulated = n_sampled <= min(draws.size, _MAX_TABULATED_ROWS)
    distances = (
        points @ sample
        if is_tabulated
        else np.empty((draws.shape[2], sample.shape[1]), sample.dtype)
    )
    tie_factor = _TIE_FACTORS[sample.itemsize]
    chosen = np.empty((n_starts, n_clusters), np.intp)
    _select_initial_rows(
        *(points, sample, draws, is_tabulated, tie_factor, distances),
        *(np.empty(sample.shape[1], sample.dtype), np.empty(sample.shape[1] // _BLOCK)),
        *(np.empty((draws.shape[2], len(sample)), sample.dtype), np.empty(draws.shape[2], np.intp)),
        chosen,
    )

    centres = points.take(chosen, axis=0)
    labels, errors = _run_lloyd(sample, n_sampled, centres, tolerance, _MAX_ITERATIONS)
    limit = max(min(errors), 0) / tie_factor
    best = next(start for start, error in enumerate(errors) if not error > limit)
    centres, labels = centres[best : best + 1], labels[best : best + 1]
    if n_sampled < n_rows:
        labels, _ = _run_lloyd(columns, n_rows, centres, tolerance, final_iterations)
    return Clustering(labels[0].astype(np.intp), origin - centres[0, :, :-2] / 2)


def _make_columns(X: np.ndarray, origin: np.ndarray) -> np.ndarray:
    n_rows, n_features = X.shape
    columns = np.empty((n_features + 2, -(-n_rows // _BLOCK) * _BLOCK), origin.dtype)
    np.subtract(X.T, origin[:, None], out=columns[:-2, :n_rows])
    _complete_columns(columns, n_rows)
    return columns


@compile_kernel()
def _complete_columns(columns: np.ndarray, n_rows: int) -> None:
    """Write the ones, the squared norms and the padding, given the centred features."""
    n_features = len(columns) - 2
    for row in range(n_rows):
        columns[n_features, row], columns[n_features + 1, row] = 1, 0
    for feature in range(len(columns)):
        for row in range(n_rows, columns.shape[1]):
            columns[feature, row] = 0
        for row in range(n_rows if feature < n_features else 0):
            columns[n_features + 1, row] += columns[feature, row] * columns[feature, row]


@compile_kernel()
def _make_points(columns: np.ndarray, points: np.ndarray) -> float:
    """Write each row in the form of a centre, and return the sum of their squared norms."""
    n_features, total = len(columns) - 2, 0.0
    for row in range(len(points)):
        for feature in range(n_features):
            points[row, feature] = -2 * columns[feature, row]
        points[row, n_features], points[row, n_features + 1] = columns[n_features + 1, row], 1
        total += columns[n_features + 1, row]
    return total


@lru_cache(maxsize=128)  # A search requests the same draws hundreds of times.
def _draw_uniforms(seed: int, n_starts: int, n_clusters: int) -> np.ndarray:
    n_trials = 2 + int(math.log(n_clusters))
    return make_read_only(np.random.default_rng(seed).random((n_starts, n_clusters, n_trials)))


@lru_cache(maxsize=8)
def _draw_sample(seed: int, n_rows: int, count: int) -> np.ndarray:
    return np.sort(np.random.default_rng([seed, 1]).choice(n_rows, count, replace=False))


def _run_lloyd(
    columns: np.ndarray, n_rows: int, centres: np.ndarray, tolerance: float, max_iterations: int
) -> tuple[np.ndarray, list[float]]:
    """Iterate each start's ``centres`` in place; return its labels and its squared error."""
    (n_starts, n_clusters, width), size = centres.shape, columns.shape[1]
    labels, errors = np.empty((n_starts, n_rows), np.int32), np.zeros(n_starts)
    _iterate_centres(
        *(columns, centres, tolerance, max_iterations, labels, errors),
        *(np.empty((n_clusters, size), columns.dtype), np.empty(size, columns.dtype)),
        *(np.empty(size, np.int32), np.empty((n_clusters, width)), np.empty(n_clusters, np.intp)),
    )
    return labels, errors.tolist()


# Reassociation lets the sums vectorise. Unsigned indices need no check for negative values.
@compile_kernel(intrinsics, fastmath={"reassoc"})
def _select_initial_rows(
    points: np.ndarray,
    columns: np.ndarray,
    draws: np.ndarray,
    is_tabulated: bool,
    tie_factor: float,
    distances: np.ndarray,
    nearest: np.ndarray,
    block_sums: np.ndarray,
    trial_points: np.ndarray,
    trial_rows: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Choose each centre as the best of a few rows, drawn in proportion to ``nearest``.

    ``distances`` has a row per point if ``is_tabulated``, and is otherwise a buffer for the trials.
    """
    n_rows, zero = len(points), nearest.dtype.type(0)
    for start in range(len(draws)):
        for row in range(len(nearest)):
            nearest[row] = np.inf
        total = 0.0
        for cluster in range(draws.shape[1]):
            n_trials = draws.shape[2] if cluster else 1
            for trial in range(n_trials):
                row = np.int64(draws[start, cluster, trial] * n_rows)
                if cluster:
                    remainder, block = draws[start, cluster, trial] * total, 0
                    while block < len(block_sums) - 1 and remainder >= block_sums[block]:
                        remainder -= block_sums[block]
                        block += 1
                    row = block * _BLOCK
                    while row < n_rows - 1 and remainder >= nearest[row]:
                        remainder -= nearest[row]
                        row += 1
                trial_rows[trial] = row
                for feature in range(0 if is_tabulated else len(columns)):
                    trial_points[trial, feature] = points[row, feature]
            if not is_tabulated:
                multiply_matrices(trial_points[:n_trials], columns, distances[:n_trials])

            least_error, best = np.inf, 0
            for trial in range(n_trials):
                index, error = trial_rows[trial] if is_tabulated else trial, zero
                for row in range(len(nearest)):
                    distance = distances[index, row]
                    error += distance if distance < nearest[row] else nearest[row]
                if error < least_error * tie_factor:
                    least_error, best, chosen[start, cluster] = error, index, trial_rows[trial]
            for row in range(len(nearest)):
                distance = distances[best, row] if distances[best, row] > zero else zero
                nearest[row] = distance if distance < nearest[row] else nearest[row]
            total = 0.0
            for block in range(len(block_sums)):
                block_sum = zero
                for offset in range(_BLOCK):
                    block_sum += nearest[np.uint64(block * _BLOCK + offset)]
                block_sums[block] = block_sum
                total += block_sum


@compile_kernel(intrinsics)
def _iterate_centres(
    columns: np.ndarray,
    all_centres: np.ndarray,
    tolerance: float,
    max_iterations: int,
    labels: np.ndarray,
    errors: np.ndarray,
    distances: np.ndarray,
    nearest: np.ndarray,
    assigned: np.ndarray,
    sums: np.ndarray,
    is_moved: np.ndarray,
) -> None:
    n_clusters, n_features = len(sums), len(columns) - 2
    for start in range(len(labels)):
        centres, movement = all_centres[start], np.inf
        for cluster in range(n_clusters):
            is_moved[cluster] = 1
            for feature in range(n_features + 1):  # The last sum is the cluster's size.
                sums[cluster, feature] = 0.0
        for iteration in range(max_iterations + 1):
            # Distances are recomputed only for each run of centres that have moved.
            first = np.int64(0)
            for end in range(n_clusters + 1):
                if end == n_clusters or not is_moved[end]:
                    if first < end:
                        multiply_matrices(centres[first:end], columns, distances[first:end])
                    first = end + 1
            for row in range(len(nearest)):
                nearest[row], assigned[row] = distances[0, row], 0
            for cluster in range(1, n_clusters):
                label = np.int32(cluster)
                for row in range(len(nearest)):
                    distance, least = distances[cluster, row], nearest[row]
                    # Labels ascend, so a maximum can replace a conditional store, which is slower.
                    assigned[row] = max(assigned[row], label if distance < least else np.int32(0))
                    nearest[row] = distance if distance < least else least

            for cluster in range(n_clusters):
                is_moved[cluster] = 0
            n_changed = 0
            for row in range(labels.shape[1]):
                old, new = np.uint32(labels[start, row]), np.uint32(assigned[row])
                if iteration and old == new:
                    continue
                if iteration:
                    is_moved[old] = 1
                    for feature in range(n_features + 1):
                        sums[old, feature] -= columns[feature, row]
                for feature in range(n_features + 1):
                    sums[new, feature] += columns[feature, row]
                labels[start, row], is_moved[new] = new, 1
                n_changed += 1
            if n_changed == 0 or movement <= tolerance or iteration == max_iterations:
                break

            movement = 0.0
            for cluster in range(n_clusters):
                if is_moved[cluster] and sums[cluster, n_features]:
                    factor, squared_norm = -2 / sums[cluster, n_features], 0.0
                    for feature in range(n_features):
                        value = sums[cluster, feature] * factor
                        shift = value - centres[cluster, feature]
                        movement += shift * shift / 4
                        squared_norm += value * value / 4
                        centres[cluster, feature] = value
                    centres[cluster, n_features] = squared_norm
        for row in range(labels.shape[1]):
            errors[start] += nearest[row]
