"""k-NN on fixed training rows plus synthetic rows that change with each candidate.

A synthetic row lies a fraction h <= 1/2 of the way from its nearer parent a to its other parent b,
except in two-valued columns, which it copies from a. Its squared distance to a test row t is

    |t - a|^2 + h (C(t, b) - C(t, a) - (1 - h) C(a, b)),

where C is the squared distance over the interpolated columns. Single-precision matrix products
between the parents and the test rows therefore bound the distances of all rows on a segment from
below, and only the few rows that pass this filter are measured exactly. A real row is the case
a = b. Votes are equal; tied distances go to the earlier row, and tied votes to the first class.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from sklearn.metrics import euclidean_distances

from skewtune.algorithms.classifiers.base import AugmentedLearner, Task
from skewtune.algorithms.numerics import intrinsics
from skewtune.algorithms.numerics.intrinsics import find_lowest_bit, multiply_matrices, pop_flags
from skewtune.algorithms.numerics.jit import compile_helper, compile_kernel
from skewtune.algorithms.samplers.interpolation import find_binary_columns
from skewtune.algorithms.validation import make_read_only

#: Test rows are filtered in tiles of this many, one bit each in ``pop_flags``.
_TILE = 64
#: Real rows per call of the kernel, so that their products stay in the processor's cache.
_ROWS_PER_CALL = 1024
#: The rows of the largest class in the first stage. Each later stage doubles the rows searched.
_FIRST_STAGE_ROWS = 4096
#: The filter may ignore axes that hold this share of a typical squared distance to a neighbour.
_MAX_DROPPED_SHARE = 0.1
_MAX_PROJECTED_COLUMNS = 500
#: The columns of the ``segments`` buffer: C(a, b), and the least and greatest h.
_LENGTH, _LOW, _HIGH = range(3)


class _Neighbours(NamedTuple):
    """Each test row's nearest rows, nearest first. An unfilled entry has the index -1."""

    squared_distances: np.ndarray
    indices: np.ndarray


class AugmentedNeighbours(AugmentedLearner):
    """Exact k-NN that searches the real rows once, and each candidate's synthetic rows alone.

    On a long table the largest class is searched in stages. More of its rows cannot change a vote
    that it already wins, so a test row enters the next stage only while another class wins.
    """

    def __init__(self, task: Task, *, k: int = 3) -> None:
        self.X, self.y, self.n_classes = task.X_train, task.y_train, task.n_classes
        # In the order of a k-d tree's leaves, most tiles are far from most parents.
        self.test_order = KDTree(task.X_test, leafsize=_TILE).indices
        self.X_test = task.X_test[self.test_order]
        self.is_copied = find_binary_columns(self.X)
        origin = self.X.mean(axis=0)
        centred = self.X - origin, self.X_test - origin
        self.scale = 1 / (max(max(rows.max(), -rows.min()) for rows in centred) or 1.0)
        interpolated = _drop_minor_axes(*(_take_columns(rows, ~self.is_copied) for rows in centred))
        self.points, self.test_points = (
            [_make_points(part, self.scale, is_test) for part in (rows, full[:, self.is_copied])]
            for rows, full, is_test in zip(interpolated, centred, (False, True), strict=True)
        )
        self.tiles = self._make_tiles(np.arange(len(self.X_test)))

        self.largest_class = np.bincount(self.y).argmax()
        is_largest = self.y == self.largest_class
        deferred = np.random.default_rng(0).permutation(np.flatnonzero(is_largest))
        self.search_order = np.concatenate([np.flatnonzero(~is_largest), deferred])
        self.stage_ends = [len(self.y) - len(deferred) + _FIRST_STAGE_ROWS]
        while self.stage_ends[-1] < len(self.y):
            self.stage_ends.append(2 * self.stage_ends[-1])
        self.n_searched = np.full(len(self.X_test), self.stage_ends[0])
        self.real = _make_neighbours(np.full(len(self.X_test), np.inf), k)
        self._search_real_rows(self.tiles, 0, self.stage_ends[0])

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Unpickled arrays may be read-only, and later stages write to these.
        self.__dict__.update(state)
        self.real, self.n_searched = _Neighbours(*map(np.array, self.real)), self.n_searched.copy()

    def predict(self, parents: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        real = self.real
        synthetic = _make_neighbours(real.squared_distances[:, -1], real.indices.shape[1])
        if len(gaps):
            self._search_rows(
                self.tiles, parents, gaps, len(self.y) + np.arange(len(gaps)), synthetic
            )
        y = np.concatenate([self.y, self.y[parents[:, 0]]], dtype=np.intp)
        labels, votes = np.empty(len(self.X_test), np.intp), np.empty(self.n_classes, np.intp)
        _count_votes(*real, *synthetic, y, votes, labels)
        for start, end in pairwise(self.stage_ends):
            tests = np.flatnonzero((labels != self.largest_class) & (self.n_searched == start))
            if len(tests):
                self._search_real_rows(self._make_tiles(tests), start, end)
                self.n_searched[tests] = end
                _count_votes(*real, *synthetic, y, votes, labels)
        unsorted = np.empty_like(labels)
        unsorted[self.test_order] = labels
        return unsorted

    def _make_tiles(self, tests: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return ``tests`` padded with -1, and their points as (tile, coordinate, test)."""
        padded = np.append(tests, np.full(-len(tests) % _TILE, -1)).reshape(-1, _TILE)
        return padded, *(points[padded].transpose(0, 2, 1).copy() for points in self.test_points)

    def _search_real_rows(self, tiles: tuple[np.ndarray, ...], start: int, end: int) -> None:
        stage = self.search_order[start:end]
        for rows in np.array_split(stage, -(-len(stage) // _ROWS_PER_CALL)):
            self._search_rows(
                tiles, np.column_stack([rows, rows]), np.zeros(len(rows)), rows, self.real
            )

    def _search_rows(
        self,
        tiles: tuple[np.ndarray, ...],
        parents: np.ndarray,
        gaps: np.ndarray,
        indices: np.ndarray,
        neighbours: _Neighbours,
    ) -> None:
        """Update the tiles' ``neighbours`` with the rows ``parents`` and ``gaps`` describe."""
        is_used = np.zeros(len(self.y), bool)
        is_used[parents] = True
        used = is_used.nonzero()[0]
        local_indices = np.empty(len(self.y), np.intp)
        local_indices[used] = np.arange(len(used))
        first, second = local_indices[parents.T]
        pairs = np.where(gaps < 0.5, first * len(used) + second, second * len(used) + first)
        offsets = np.minimum(gaps, 1 - gaps)
        order = ((pairs << 20) + (offsets * (2**21 - 1)).astype(np.intp)).argsort()
        _search_segments(
            *(make_read_only(self.X), make_read_only(self.X_test)),
            *(make_read_only(self.is_copied, bool), self.scale**2),
            *(make_read_only(array, array.dtype) for array in tiles),
            *(points[used] for points in self.points),
            *(used, pairs[order], offsets[order], parents[order], gaps[order], indices[order]),
            *(np.empty((2, len(gaps) + 1), np.intp), np.empty((len(gaps), 3), np.float32)),
            *(np.empty(len(used) + 1, np.intp), np.zeros(len(used), np.float32)),
            *(np.zeros((2, len(used), _TILE), np.float32), np.empty((2, _TILE), np.float32)),
            *(np.zeros(_TILE, np.uint8), *neighbours),
        )


def _make_neighbours(bounds: np.ndarray, k: int) -> _Neighbours:
    return _Neighbours(bounds[:, None].repeat(k, axis=1), np.full((len(bounds), k), -1, np.intp))


def _take_columns(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return rows if columns.all() else rows[:, columns]


def _drop_minor_axes(X: np.ndarray, X_test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Project a long table's centred rows onto its leading principal axes, if few matter.

    A projection can only shorten distances, so the bounds hold and the search stays exact.
    """
    if len(X) <= _FIRST_STAGE_ROWS or not 0 < X.shape[1] <= _MAX_PROJECTED_COLUMNS:
        return X, X_test
    sample = X[:: len(X) // _FIRST_STAGE_ROWS]
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    queries = X_test[:: -(-len(X_test) // _TILE)]
    typical = np.median(euclidean_distances(queries, sample, squared=True).min(axis=1))
    # Two rows' expected squared distance along an axis is twice its variance.
    n_dropped = np.count_nonzero(2 * variances[:-1].cumsum() < _MAX_DROPPED_SHARE * typical)
    if n_dropped < X.shape[1] / 4:
        return X, X_test
    return X @ axes[:, n_dropped:], X_test @ axes[:, n_dropped:]


def _make_points(rows: np.ndarray, scale: float, is_test: bool) -> np.ndarray:
    """Return points whose training x test products are lower bounds of the squared distances."""
    width = rows.shape[1]
    points = np.ones((len(rows), width + 2 * bool(width)), np.float32)
    if width:
        values = points[:, :-2]
        np.multiply(rows, scale, out=values)
        # The norms shrink by more than the rounding error of the product, underflow included.
        squared_norms = np.einsum("ij,ij->i", values, values) * (1 - (width + 16) * 2.0**-22)
        points[:, -1 if is_test else -2] = squared_norms - 1e-30
        values *= -2 if is_test else 1
    return points


# Reassociation lets the sums vectorise.
@compile_helper(fastmath={"reassoc"})
def _project_onto_segment(
    X: np.ndarray, is_copied: np.ndarray, near: int, far: int, points: np.ndarray, point: int
) -> float:
    """Return (points[point] - X[near]) . (X[far] - X[near]) over the interpolated columns."""
    total = 0.0
    for j in range(X.shape[1]):
        product = (points[point, j] - X[near, j]) * (X[far, j] - X[near, j])
        total += 0.0 if is_copied[j] else product
    return total


@compile_helper(fastmath=False)
def _subtract_interpolated(start: float, end: float, gap: float, copy: bool, value: float) -> float:
    between, nearer = start + gap * (end - start), start if gap < 0.5 else end
    return (nearer if copy else between) - value


@compile_helper(fastmath={"reassoc"})
def _compute_squared_distance(
    X: np.ndarray,
    is_copied: np.ndarray,
    first: int,
    second: int,
    gap: float,
    X_test: np.ndarray,
    test: int,
) -> float:
    total = 0.0
    for j in range(X.shape[1]):
        start, end = X[first, j], X[second, j]
        difference = _subtract_interpolated(start, end, gap, is_copied[j], X_test[test, j])
        total += difference * difference
    return total


@compile_kernel(intrinsics)
def _search_segments(
    X: np.ndarray,
    X_test: np.ndarray,
    is_copied: np.ndarray,
    scale: float,
    tests: np.ndarray,
    interpolated_tiles: np.ndarray,
    copied_tiles: np.ndarray,
    interpolated_points: np.ndarray,
    copied_points: np.ndarray,
    used: np.ndarray,
    pairs: np.ndarray,
    offsets: np.ndarray,
    parents: np.ndarray,
    gaps: np.ndarray,
    indices: np.ndarray,
    segment_links: np.ndarray,
    segments: np.ndarray,
    first_segments: np.ndarray,
    parent_radii: np.ndarray,
    products: np.ndarray,
    test_limits: np.ndarray,
    flags: np.ndarray,
    distances: np.ndarray,
    neighbours: np.ndarray,
) -> None:
    """Insert rows into ``distances`` and ``neighbours``. They come sorted by ``pairs``, then h.

    ``pairs`` encodes (a, b) as indices into ``used``, and ``offsets`` holds h. Bounds are in the
    units of the points: squared distances times ``scale``.
    """
    first_rows, far_parents, k = segment_links[0], segment_links[1], distances.shape[1]
    n_segments = n_parents = 0
    for row in range(len(pairs)):
        near, far = pairs[row] // len(used), pairs[row] % len(used)
        if row == 0 or pairs[row] != pairs[row - 1]:
            while n_parents <= near:
                first_segments[n_parents] = n_segments
                n_parents += 1
            a, b = used[near], used[far]
            length = _project_onto_segment(X, is_copied, a, b, X, b) * scale if a != b else 0.0
            segments[n_segments, _LENGTH], segments[n_segments, _LOW] = length, offsets[row]
            first_rows[n_segments], far_parents[n_segments] = row, far
            n_segments += 1
        # The sort resolves offsets to 2^-21.
        segments[n_segments - 1, _HIGH] = high = offsets[row] + 1e-6
        radius = high * np.sqrt(segments[n_segments - 1, _LENGTH])
        if radius > parent_radii[near]:
            parent_radii[near] = radius
    first_rows[n_segments], first_segments[n_parents] = len(pairs), n_segments

    interpolated, copied, limits, radii = products[0], products[1], test_limits[0], test_limits[1]
    address = np.uint64(flags.ctypes.data)
    for tile in range(len(tests)):
        if interpolated_points.shape[1]:
            multiply_matrices(interpolated_points, interpolated_tiles[tile], interpolated)
        if copied_points.shape[1]:
            multiply_matrices(copied_points, copied_tiles[tile], copied)
        for lane in range(_TILE):
            test = tests[tile, lane]
            # No row precedes an unfilled entry at distance 0. NaN fails every comparison.
            is_done = test < 0 or (distances[test, k - 1] == 0 and neighbours[test, k - 1] < 0)
            limits[lane] = np.nan if is_done else distances[test, k - 1] * scale
            radii[lane] = np.sqrt(limits[lane])

        for near in range(n_parents):
            parent_radius = parent_radii[near]
            for lane in range(_TILE):  # the triangle inequality
                max_distance = radii[lane] + parent_radius
                flags[lane] = (
                    interpolated[near, lane] + copied[near, lane] <= max_distance * max_distance
                )
            if not pop_flags(address):
                continue
            for segment in range(first_segments[near], first_segments[near + 1]):
                far, length = far_parents[segment], segments[segment, _LENGTH]
                low, high = segments[segment, _LOW], segments[segment, _HIGH]
                factor = np.float32(-0.5 / (length + 1e-30))
                for lane in range(_TILE):  # the least bound over h from low to high
                    slope = interpolated[far, lane] - interpolated[near, lane] - length
                    h = slope * factor
                    h = low if h < low else h
                    h = high if h > high else h
                    bound = interpolated[near, lane] + copied[near, lane] + h * (slope + h * length)
                    flags[lane] = bound <= limits[lane]
                lanes = pop_flags(address)
                while lanes:
                    lane = int(np.int64(find_lowest_bit(lanes)))
                    lanes &= lanes - np.uint64(1)
                    test, start, end = (
                        tests[tile, lane],
                        first_rows[segment],
                        first_rows[segment + 1],
                    )
                    if end - start > 2 * k:
                        # The distance is convex in h, so the nearest rows surround its minimum.
                        a, b = used[near], used[far]
                        best = (
                            _project_onto_segment(X, is_copied, a, b, X_test, test) * scale / length
                        )
                        left, right = start + k, end - k
                        while left < right:
                            middle = (left + right) >> 1
                            if offsets[middle] < best:
                                left = middle + 1
                            else:
                                right = middle
                        start, end = left - k, left + k
                    base = interpolated[near, lane] + copied[near, lane]
                    slope = interpolated[far, lane] - interpolated[near, lane] - length
                    for row in range(start, end):
                        if base + offsets[row] * (slope + offsets[row] * length) > limits[lane]:
                            continue
                        distance = _compute_squared_distance(
                            X, is_copied, parents[row, 0], parents[row, 1], gaps[row], X_test, test
                        )
                        _insert_neighbour(distances, neighbours, test, distance, indices[row])
                        limits[lane] = distances[test, k - 1] * scale
                    radii[lane] = np.sqrt(limits[lane])


@compile_helper(forceinline=True)
def _insert_neighbour(
    distances: np.ndarray, neighbours: np.ndarray, test: int, distance: float, index: int
) -> None:
    for rank in range(distances.shape[1]):
        old_distance, old_index = distances[test, rank], neighbours[test, rank]
        if distance < old_distance or (distance == old_distance and index < old_index):
            distances[test, rank], neighbours[test, rank] = distance, index
            distance, index = old_distance, old_index


@compile_kernel()
def _count_votes(
    real_distances: np.ndarray,
    real_indices: np.ndarray,
    synthetic_distances: np.ndarray,
    synthetic_indices: np.ndarray,
    y: np.ndarray,
    votes: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Merge each test row's two sorted lists, and write the commonest class of the k nearest."""
    for test in range(len(labels)):
        for code in range(len(votes)):
            votes[code] = 0
        n_real = 0
        for rank in range(real_indices.shape[1]):
            is_real = real_distances[test, n_real] <= synthetic_distances[test, rank - n_real]
            row = real_indices[test, n_real] if is_real else synthetic_indices[test, rank - n_real]
            if row >= 0:
                votes[y[row]] += 1
            n_real += is_real
        best = 0
        for code in range(1, len(votes)):
            best = code if votes[code] > votes[best] else best
        labels[test] = best
