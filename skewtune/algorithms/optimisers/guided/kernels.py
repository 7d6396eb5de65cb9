"""The guided optimiser's compiled loops.

A *site* is a point in a model's metric: its ordered coordinates are transformed linearly, and its
choices are unchanged. ``mismatch`` has, for each choice, the squared distance between two different
options, and 0 for each ordered coordinate.
"""

import math

import numpy as np

from skewtune.algorithms.numerics.jit import compile_kernel

INACTIVE_NUMBER = 0.5
INACTIVE_CHOICE = 0.0
"""Not the centre of any bin, so it is equally far from all options."""

type Structure = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Each coordinate's number of bins and its inactive value, then the clauses of the conditions.

A row of the clauses is a coordinate, then the (choice, option) pairs that activate it, padded
with -1.
"""


@compile_kernel()
def snap_points(points: np.ndarray, structure: Structure) -> np.ndarray:
    """Make ``points`` canonical in place, and return the mask of their active coordinates."""
    levels, inactive_values, clauses = structure
    active = np.ones(points.shape, np.bool_)
    for row in range(len(points)):
        point = points[row]
        for clause in clauses:
            active[row, clause[0]] = False
        for j in range(len(point)):
            point[j] = min(max(point[j], 0.0), 1.0)
            if levels[j]:
                point[j] = (min(math.floor(point[j] * levels[j]), levels[j] - 1) + 0.5) / levels[j]
        for clause in clauses:
            holds = True
            for k in range(1, len(clause), 2):
                if clause[k] >= 0 and int(point[clause[k]] * levels[clause[k]]) != clause[k + 1]:
                    holds = False
            active[row, clause[0]] |= holds
        for j in range(len(point)):
            if not active[row, j]:
                point[j] = inactive_values[j]
    return active


@compile_kernel()
def compute_squared_norms(sites: np.ndarray, mismatch: np.ndarray) -> np.ndarray:
    """Return the squared distance of each site from the origin."""
    norms = np.zeros(len(sites))
    for row in range(len(sites)):
        for j in range(len(mismatch)):
            offset = sites[row, j]
            norms[row] += mismatch[j] * (offset != 0) if mismatch[j] else offset * offset
    return norms


@compile_kernel()
def compute_covariance(
    sites: np.ndarray, columns: np.ndarray, mismatch: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rational quadratic k = (1 + r^2 / 12)^-2 and -6 dk / d(r^2).

    Rows correspond to ``sites``, and columns to the sites in the columns of ``columns``.
    """
    count = columns.shape[1]
    covariance, slopes = np.zeros((len(sites), count)), np.empty((len(sites), count))
    for row in range(len(sites)):
        squares, slope = covariance[row], slopes[row]
        for j in range(len(mismatch)):
            column, value, weight = columns[j], sites[row, j], mismatch[j]
            if weight:
                for i in range(count):
                    squares[i] += weight if column[i] != value else 0.0
            else:
                for i in range(count):
                    squares[i] += (column[i] - value) ** 2
        for i in range(count):
            inverse = 1 / (1 + squares[i] * (1 / 12))
            squares[i] = inverse * inverse
            slope[i] = squares[i] * inverse
    return covariance, slopes


@compile_kernel()
def compute_acquisition(
    means: np.ndarray, whitened: np.ndarray, threshold: float, variance: float, is_objective: bool
) -> np.ndarray:
    """Return rows of: log acquisition, minus its derivative in the mean, and that in the variance.

    The acquisition is the expected improvement on ``threshold`` for an objective, and the
    probability of being below it for a constraint. The last row is multiplied by ``2 * variance``.
    """
    terms = np.empty((3, len(means)))
    for row in range(len(means)):
        explained = 0.0
        for value in whitened[row]:
            explained += value * value
        deviation = math.sqrt(variance * max(1 - explained, 1e-12))
        exact_z = (threshold - means[row]) / deviation
        z = max(exact_z, -25.0)
        probability = math.erfc(-z / math.sqrt(2)) / 2
        density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        if is_objective:
            value, by_mean, by_deviation = (
                deviation * (z * probability + density),
                probability,
                density,
            )
        else:
            value, by_mean, by_deviation = (
                probability,
                density / deviation,
                -z * density / deviation,
            )
        terms[0, row] = math.log(value) + exact_z - z
        terms[1, row] = by_mean / value
        terms[2, row] = by_deviation / value * variance / deviation
    return terms


@compile_kernel()
def compute_acquisition_gradients(
    indices: np.ndarray,
    sites: np.ndarray,
    slopes: np.ndarray,
    whitened: np.ndarray,
    terms: np.ndarray,
    whitening: np.ndarray,
    weights: np.ndarray,
    known_sites: np.ndarray,
) -> np.ndarray:
    """Return the gradient of the log acquisition at rows ``indices`` of ``sites``."""
    gradients = np.zeros((len(indices), sites.shape[1]))
    for k, row in enumerate(indices):
        solved = whitened[row] @ whitening
        for i in range(len(weights)):
            factor = (terms[1, row] * weights[i] + terms[2, row] * solved[i]) * slopes[row, i] / 3
            for j in range(sites.shape[1]):
                gradients[k, j] += factor * (sites[row, j] - known_sites[i, j])
    return gradients


@compile_kernel()
def scale_steps(normals: np.ndarray, uniforms: np.ndarray, radius: float) -> np.ndarray:
    """Scale each row of standard ``normals``, in place, to a log-uniform length near ``radius``."""
    count, dimension = normals.shape
    for row in range(count):
        scale = radius / math.sqrt(dimension) * math.exp(2.7 * uniforms[row] - 2)
        for j in range(dimension):
            normals[row, j] *= scale
    return normals


@compile_kernel()
def refine_points(
    leaders: np.ndarray,
    gradients: np.ndarray,
    inverse_stretch: np.ndarray,
    radius: float,
    uniforms: np.ndarray,
    steps: np.ndarray,
    structure: Structure,
) -> np.ndarray:
    """Return a point for each row of ``steps``: a leader, moved uphill and by a tenth of that step.

    The ascent is the steepest in the metric, in the coordinates that can move, and has a
    log-uniform length near ``radius``. ``gradients`` is overwritten.
    """
    count, dimension = leaders.shape
    active = snap_points(leaders.copy(), structure)
    for row in range(count):
        for j in range(dimension):
            if not active[row, j] or leaders[row, j] == (gradients[row, j] > 0):
                gradients[row, j] = 0
    directions = gradients @ inverse_stretch
    norms = compute_squared_norms(directions, np.zeros(dimension))
    directions = directions @ inverse_stretch
    points = np.empty(steps.shape)
    for row in range(len(steps)):
        k = row % count
        length = radius * math.exp(4 * uniforms[row] - 3.5)
        for j in range(dimension):
            direction = directions[k, j] / (math.sqrt(norms[k]) + 1e-300)
            points[row, j] = leaders[k, j] + length * direction + 0.1 * steps[row, j]
    return points


@compile_kernel()
def redraw_coordinates(
    centre: np.ndarray, active: np.ndarray, is_choice: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """Return copies of ``centre`` with a few active coordinates redrawn, at least one in each.

    ``uniforms`` has shape (2, count, dimension). An inactive choice is always redrawn, since it has
    no option to keep if it becomes active.
    """
    keys, points = uniforms[0], uniforms[1].copy()
    active_count = 0
    for is_active in active:
        active_count += is_active
    for row in range(len(points)):
        smallest = 1.0
        for j in range(len(centre)):
            smallest = min(smallest, keys[row, j]) if active[j] else smallest
        limit = max(smallest, 1 / active_count)
        for j in range(len(centre)):
            if keys[row, j] > limit if active[j] else not is_choice[j]:
                points[row, j] = centre[j]
    return points


@compile_kernel()
def compute_likelihood_gradients(
    precision: np.ndarray,
    weights: np.ndarray,
    variance: float,
    slopes: np.ndarray,
    sites: np.ndarray,
    mismatch: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Return the log likelihood's gradients in the log stretch and in the noise variance.

    Both are trace(R dK) / 2, where R = w w^T / variance - K^-1. ``precision`` is overwritten.
    """
    count, dimension = sites.shape
    by_noise = 0.0
    for a in range(count):
        by_noise += (weights[a] ** 2 / variance - precision[a, a]) / 2
        factor, total = weights[a] / variance, 0.0
        for b in range(count):
            precision[a, b] = (factor * weights[b] - precision[a, b]) * slopes[a, b] * (1 / 3)
        for b in range(count):
            total += precision[a, b]
        precision[a, a] -= total
    by_stretch = sites.T @ (precision @ sites)
    for j in range(dimension):
        if mismatch[j]:
            total, column = 0.0, sites[:, j].copy()
            for a in range(count):
                for b in range(a):
                    total += precision[a, b] * (column[a] != column[b])
            for k in range(dimension):
                by_stretch[j, k] = by_stretch[k, j] = 0.0
            by_stretch[j, j] = -mismatch[j] * total
    return by_stretch, by_noise


@compile_kernel()
def step_log_stretch(
    log_stretch: np.ndarray,
    log_scales: np.ndarray,
    axes: np.ndarray,
    gradient: np.ndarray,
    precisions: tuple[float, float],
    information: float,
) -> np.ndarray:
    """Return ``log_stretch`` after a bounded natural gradient step, with zero trace.

    ``log_scales`` and ``axes`` are its eigendecomposition. ``precisions`` are the prior's, on and
    off the diagonal. ``information`` approximates the likelihood's Fisher information per entry.
    """
    dimension = len(gradient)
    rotated = axes.T @ (gradient @ axes)
    mean = 0.0
    for j in range(dimension):
        mean += gradient[j, j] / dimension
    for j in range(dimension):
        rotated[j, j] -= mean
        for k in range(dimension):
            # Through the matrix logarithm, an entry in the eigenbasis shrinks by gap / sinh(gap).
            gap = abs(log_scales[j] - log_scales[k]) + 1e-9
            rotated[j, k] *= gap / math.sinh(gap)
    steps = axes @ (rotated @ axes.T)
    largest, mean = 0.3, 0.0
    for j in range(dimension):
        for k in range(dimension):
            precision = precisions[0] if j == k else precisions[1]
            steps[j, k] = (steps[j, k] - precision * log_stretch[j, k]) / (precision + information)
            largest = max(largest, abs(steps[j, k]))
    for j in range(dimension):
        for k in range(dimension):
            steps[j, k] = log_stretch[j, k] + steps[j, k] * (0.3 / largest)
        mean += steps[j, j] / dimension
    for j in range(dimension):
        steps[j, j] -= mean
    return steps


@compile_kernel()
def find_non_dominated(values: np.ndarray) -> np.ndarray:
    """Return the mask of rows for which no other row is as low in all columns and lower in one."""
    mask = np.ones(len(values), np.bool_)
    for row in range(len(values)):
        for other in range(len(values)):
            is_lower, is_higher = False, False
            for j in range(values.shape[1]):
                is_lower |= values[other, j] < values[row, j]
                is_higher |= values[other, j] > values[row, j]
            if is_lower and not is_higher:
                mask[row] = False
                break
    return mask
