"""The leading eigenvectors of a symmetric matrix, in about a third of ``eigh``'s time.

LAPACK reduces the matrix to a tridiagonal T. Its own solvers then take T's eigenpairs one at a
time, each a chain of dependent divisions; here 32 are solved in parallel, in SIMD lanes.
"""

import numpy as np
from scipy.linalg import eigh_tridiagonal, lapack

from skewtune.algorithms.numerics.jit import compile_helper, compile_kernel

_LANES = 32
#: Bisection to 2^-28 of the spectrum's width, then Rayleigh steps, which double the digits.
_BISECTIONS, _REFINEMENTS = 28, 3


def compute_leading_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``count`` largest eigenvalues, ascending, and their eigenvectors as columns.

    ``matrix`` has two rows or more, and is overwritten.
    """
    n = len(matrix)
    reflectors, diagonal, off_diagonal, scales, _ = lapack.dsytrd(
        matrix.T, lower=1, lwork=16 * n, overwrite_a=1
    )
    values, vectors = np.empty(count), np.empty((n, count))
    if not _solve_tridiagonal(
        *(diagonal, off_diagonal, values, vectors, np.zeros(n + 1), np.zeros((count, count))),
        *(np.zeros((3, n + 1, _LANES)), np.empty((4, _LANES))),
    ):
        # Eigenvalues that (nearly) coincide cannot be resolved independently.
        values, vectors = eigh_tridiagonal(diagonal, off_diagonal)
        values, vectors = values[-count:], vectors[:, -count:]
    vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], scales, vectors[1:], count)[0]
    return values, vectors


@compile_kernel()
def _solve_tridiagonal(
    diagonal: np.ndarray,
    off_diagonal: np.ndarray,
    values: np.ndarray,
    vectors: np.ndarray,
    couplings: np.ndarray,
    gram: np.ndarray,
    factors: np.ndarray,
    lanes: np.ndarray,
) -> bool:
    """Write T's leading eigenpairs, and return whether the vectors are orthogonal."""
    (n, count), radius = vectors.shape, 0.0
    down, up, z, estimates, squares = factors[0], factors[1], factors[2], lanes[0], lanes[3]
    for i in range(n):  # Gershgorin's bound
        couplings[i + 1] = off_diagonal[i] if i < n - 1 else 0.0
        radius = max(radius, abs(couplings[i]) + abs(diagonal[i]) + abs(couplings[i + 1]))
    for first in range(0, count, _LANES):
        for lane in range(_LANES):
            estimates[lane] = 0.0
        lowest = n - count + first
        _bisect_eigenvalues(diagonal, couplings, lowest, radius, estimates, lanes[1], lanes[2])
        _refine_eigenpairs(diagonal, couplings, estimates, down, up, z, lanes[1], lanes[2], squares)
        for lane in range(min(_LANES, count - first)):
            values[first + lane], norm = estimates[lane], np.sqrt(squares[lane])
            for i in range(n):
                vectors[i, first + lane] = z[i, lane] / norm
    for i in range(n):
        for j in range(count):
            entry = vectors[i, j]
            for k in range(j + 1):
                gram[j, k] += entry * vectors[i, k]
    for j in range(count):
        for k in range(j + 1):
            if not abs(gram[j, k] - (j == k)) < 1e-10:
                return False
    return True


@compile_helper()
def _bisect_eigenvalues(
    diagonal: np.ndarray,
    couplings: np.ndarray,
    lowest: int,
    step: float,
    estimates: np.ndarray,
    pivot: np.ndarray,
    below: np.ndarray,
) -> None:
    """Bisect for the eigenvalues from rank ``lowest`` up, which lie within ``step`` of 0.

    ``couplings[i]`` is T[i - 1, i]. T - x I has one negative pivot for each eigenvalue below x.
    """
    for _ in range(_BISECTIONS):
        for lane in range(_LANES):
            pivot[lane], below[lane] = np.inf, 0.0
        for i in range(len(diagonal)):
            # A zero pivot gives an infinite one, which is counted correctly; 0 / 0 would not.
            centre, square = diagonal[i], couplings[i] * couplings[i] + 1e-300
            for lane in range(_LANES):
                pivot[lane] = centre - estimates[lane] - square / pivot[lane]
                below[lane] += 1.0 if pivot[lane] < 0 else 0.0
        step /= 2
        for lane in range(_LANES):
            estimates[lane] += step if below[lane] <= lowest + lane else -step


@compile_helper()
def _refine_eigenpairs(
    diagonal: np.ndarray,
    couplings: np.ndarray,
    estimates: np.ndarray,
    down: np.ndarray,
    up: np.ndarray,
    z: np.ndarray,
    gamma: np.ndarray,
    twist: np.ndarray,
    square: np.ndarray,
) -> None:
    """Refine ``estimates`` by twisted factorisation; write eigenvectors and their squared norms.

    Eliminating T - x I from both ends towards row r leaves one pivot, gamma. The z with z[r] = 1
    and (T - x I) z = gamma e_r is nearest an eigenvector where gamma is least.
    """
    n = len(diagonal)
    # z[i - 1] = -down[i] z[i] above the twist, and z[i] = -up[i] z[i - 1] below it.
    for _ in range(_REFINEMENTS):
        for lane in range(_LANES):
            gamma[lane], square[lane] = np.inf, 0.0
        for i in range(n):
            centre, before, after = diagonal[i], couplings[i], couplings[i + 1]
            for lane in range(_LANES):
                down[i + 1, lane] = after / (
                    centre - estimates[lane] - before * down[i, lane] + 1e-100
                )
        for i in range(n - 1, -1, -1):
            centre, before, after = diagonal[i], couplings[i], couplings[i + 1]
            for lane in range(_LANES):
                pivot = centre - estimates[lane] - after * up[i + 1, lane]
                up[i, lane] = before / (pivot + 1e-100)
                pivot -= before * down[i, lane]
                least = abs(pivot) < abs(gamma[lane])
                gamma[lane] = pivot if least else gamma[lane]
                twist[lane] = i if least else twist[lane]
        for i in range(n - 1, -1, -1):
            for lane in range(_LANES):
                z[i, lane] = (i == twist[lane]) - down[i + 1, lane] * z[i + 1, lane]
        for i in range(n):
            previous = i - 1 if i else n
            for lane in range(_LANES):
                entry, onward = z[i, lane], -up[i, lane] * z[previous, lane]
                z[i, lane] = entry = onward if i > twist[lane] else entry
                square[lane] += entry * entry
        for lane in range(_LANES):
            estimates[lane] += gamma[lane] / square[lane]
