"""``ridge`` on fixed training rows plus synthetic rows that change with each candidate.

The estimator is fitted once, on a plain SMOTE resample with the same class sizes. Under the
logistic loss, every candidate keeps that reference fit's penalty. Under the squared loss, it climbs
from there to its own best penalty and gets its own Platt scaling, which on a wide table decides the
predictions. A synthetic row is a linear combination of its parents, so a candidate's cost does not
grow with a wide table's number of features.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.special import expit

from skewtune.algorithms.classifiers.base import AugmentedLearner, Task
from skewtune.algorithms.classifiers.penalised import uses_logistic_loss
from skewtune.algorithms.numerics.centring import compute_centre
from skewtune.algorithms.numerics.jit import compile_kernel
from skewtune.algorithms.samplers.cluster_smote import draw_plain_smote
from skewtune.algorithms.samplers.interpolation import append_synthetic_rows, find_binary_columns
from skewtune.algorithms.validation import make_read_only

#: Multiples of the mean eigenvalue, descending, so that a tie gives the stronger penalty.
RELATIVE_PENALTIES = np.logspace(1.5, -5, 14)
_MAX_STEPS = 200
#: BFGS stops when its step promises to lower the summed log loss by less than this.
_TOLERANCE = 1e-3
#: `Calibration`'s minimum, in units of the scores' standard deviation.
_MIN_PLATT_SLOPE = 2e-3


class AugmentedRidge(AugmentedLearner):
    """The compiled form of the estimator that ``make_estimator`` returns."""

    def __init__(self, make_estimator: Callable[[int], Any], task: Task) -> None:
        self.estimator, self.seed = make_estimator(task.seed), task.seed
        self.y, self.n_classes = task.y_train, task.n_classes
        is_copied = find_binary_columns(task.X_train)
        blocks = [
            _project_to_row_space(task.X_train[:, columns], task.X_test[:, columns])
            for columns in (~is_copied, is_copied)
        ]
        # The columns are the intercept's, then the interpolated ones, then the copied ones.
        rows = np.hstack([np.ones((len(blocks[0]), 1)), *blocks])
        self.X, self.X_test = rows[: len(self.y)], rows[len(self.y) :]
        self.is_copied = np.arange(rows.shape[1]) > blocks[0].shape[1]
        self.targets = np.eye(self.n_classes)[self.y, int(self.n_classes == 2) :]
        self.solvers: dict[bytes, _LogisticSolver | _LeastSquaresSolver] = {}

    def predict(self, parents: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        counts = np.bincount(self.y[parents[:, 0]], minlength=self.n_classes)
        if counts.tobytes() not in self.solvers:
            self.solvers[counts.tobytes()] = self._make_solver(counts)
        margins = self.solvers[counts.tobytes()].compute_test_margins(parents, gaps)
        return (margins[:, 0] > 0).astype(np.intp) if self.n_classes == 2 else margins.argmax(1)

    def _make_solver(self, counts: np.ndarray) -> _LogisticSolver | _LeastSquaresSolver:
        parents, gaps = draw_plain_smote(self.X[:, 1:], self.y, counts, self.seed)
        X = append_synthetic_rows(self.X, parents, gaps, self.is_copied)
        reference = self.estimator.fit(X[:, 1:], np.append(self.y, self.y[parents[:, 0]]))
        if not uses_logistic_loss(X[:, 1:].shape):
            return _LeastSquaresSolver(self, reference.penalty_[0], counts, X[:, 1:])
        parameters = np.column_stack([reference.intercept_, reference.coef_])
        penalties = np.outer(reference.penalty_, np.arange(X.shape[1]) > 0)
        return _LogisticSolver(self, parameters, penalties, X)


def _project_to_row_space(X: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """Return both sets of rows, centred; if wide, in an orthonormal basis of ``X``'s rows."""
    rows = np.vstack([X, X_test])
    rows -= compute_centre(X)
    if X.shape[1] <= len(X):
        return rows
    products = rows @ rows[: len(X)].T
    values, vectors = np.linalg.eigh(products[: len(X)])
    # The last vector is kept so that the estimator gets a column even if every feature is constant.
    values[-1] = values[-1] or 1.0
    is_nonzero = values > 1e-12 * values[-1]
    return products @ (vectors[:, is_nonzero] / np.sqrt(values[is_nonzero]))


def _compute_whitening(gram: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Return W such that W' (gram + diag(penalties)) W is the identity."""
    factor = np.linalg.cholesky(gram + np.diag(penalties + 1e-12 * gram.diagonal()))
    return solve_triangular(factor, np.eye(len(factor)), lower=True).T


class _Update(NamedTuple):
    """One candidate's fit at one penalty. Its rows are the real ones, then the synthetic."""

    loss: float
    held_out_residuals: np.ndarray
    coefficients: np.ndarray


class _LeastSquaresSolver:
    """Finds a candidate's penalty by leave-one-out, moving from the reference's while it gains."""

    def __init__(
        self,
        learner: AugmentedRidge,
        penalty: float,
        counts: np.ndarray,
        reference_rows: np.ndarray,
    ) -> None:
        self.learner, self.is_parent = learner, counts[learner.y] > 0
        centred = reference_rows - reference_rows.mean(axis=0)
        eigenvalues = np.linalg.eigvalsh(centred.T @ centred)
        eigenvalues = eigenvalues[eigenvalues > 1e-12 * eigenvalues[-1]]
        ratios = RELATIVE_PENALTIES * (eigenvalues.mean() if len(eigenvalues) else 1.0) / penalty
        self.start = int(np.abs(np.log(ratios)).argmin())
        self.penalties = penalty * ratios / ratios[self.start]
        self.fits: dict[int, _RealRowsFit] = {}

    def compute_test_margins(self, parents: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        targets = np.vstack([self.learner.targets, self.learner.targets[parents[:, 0]]])
        index, best = self.start, self._get_fit(self.start).add_rows(parents, gaps, targets)
        for direction in (-1, 1):
            while 0 <= index + direction < len(self.penalties):
                update = self._get_fit(index + direction).add_rows(parents, gaps, targets)
                if update.loss >= best.loss:
                    break
                index, best = index + direction, update
            if index != self.start:
                break
        fit = self._get_fit(index)
        margins = fit.test_scores + fit.test_coordinates @ best.coefficients
        for column, target in enumerate(targets.T):
            held_out = target - best.held_out_residuals[:, column]
            slope, intercept = _fit_platt(make_read_only(held_out), make_read_only(target))
            margins[:, column] = slope * margins[:, column] + intercept
        return margins

    def _get_fit(self, index: int) -> _RealRowsFit:
        if index not in self.fits:
            self.fits[index] = _RealRowsFit(self.learner, self.penalties[index], self.is_parent)
        return self.fits[index]


class _RealRowsFit:
    """The fit to the real rows at one penalty, updated within the span of the possible parents."""

    def __init__(self, learner: AugmentedRidge, penalty: float, is_parent: np.ndarray) -> None:
        X, is_copied = learner.X, learner.is_copied
        whitening = _compute_whitening(X.T @ X, penalty * (np.arange(X.shape[1]) > 0))
        whitened = X @ whitening
        coefficients = whitening @ (whitened.T @ learner.targets)
        # A synthetic row is a combination of its parents' interpolated and copied parts.
        parts = [X * columns for columns in (~is_copied, is_copied) if columns.any()]
        span = np.vstack([part[is_parent] for part in parts]) @ whitening
        basis = whitening @ np.linalg.qr(span.T)[0]
        # Each part holds its coordinates in that basis, then its share of the real rows' scores.
        self.parts = [part @ np.hstack([basis, coefficients]) for part in parts]
        self.rows, self.rank = np.sum(self.parts, axis=0), basis.shape[1]
        # The share of each real row's leverage that no synthetic row can change.
        self.leverages = (whitened**2).sum(axis=1) - (self.rows[:, : self.rank] ** 2).sum(axis=1)
        self.test_coordinates = learner.X_test @ basis
        self.test_scores = learner.X_test @ coefficients

    def add_rows(self, parents: np.ndarray, gaps: np.ndarray, targets: np.ndarray) -> _Update:
        (first, second), n_real, rank = parents.T, len(self.rows), self.rank
        synthetic = self.parts[0][first]
        synthetic += gaps[:, None] * (self.parts[0][second] - synthetic)
        for copied in self.parts[1:]:
            synthetic += copied[np.where(gaps < 0.5, first, second)]
        rows = np.concatenate([self.rows, synthetic])
        coordinates, residuals = rows[:, :rank], targets - rows[:, rank:]
        inverse = gram = coordinates[n_real:].T @ coordinates[n_real:]
        if rank:
            gram.flat[:: rank + 1] += 1
            inverse = lapack.dtrtri(lapack.dpotrf(gram)[0])[0]
        whitened = coordinates @ inverse
        solution = whitened[n_real:].T @ residuals[n_real:]
        leverages = np.einsum("ij,ij->i", whitened, whitened)
        leverages[:n_real] += self.leverages
        residuals -= whitened @ solution
        residuals /= np.maximum(1 - leverages, 1e-10)[:, None]
        return _Update(np.vdot(residuals, residuals), residuals, inverse @ solution)


@compile_kernel()
def _fit_platt(scores: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    """Return the slope and intercept of ``Calibration.fit`` for two classes, in far less time."""
    n_rows, n_positive, mean, square = len(scores), 0.0, 0.0, 0.0
    for row in range(n_rows):
        n_positive += target[row]
        mean += scores[row] / n_rows
    for row in range(n_rows):
        square += (scores[row] - mean) * (scores[row] - mean) / n_rows
    low, high = 1 / (n_rows - n_positive + 2), 1 - 1 / (n_positive + 2)
    share = low + (high - low) * n_positive / n_rows
    intercept, slope, scale = np.log(share / (1 - share)), 0.0, 1 / max(np.sqrt(square), 1e-12)
    previous_loss, intercept_step, slope_step = np.inf, 0.0, 0.0
    for _ in range(_MAX_STEPS):
        loss = by_intercept = by_slope = curvature = mixed = slope_curvature = 0.0
        for row in range(n_rows):
            z, smoothed = (scores[row] - mean) * scale, high if target[row] else low
            margin = slope * z + intercept
            odds = np.exp(-abs(margin))
            loss += np.log(1 + odds) + max(margin, 0.0) - smoothed * margin
            error = (1.0 if margin > 0 else odds) / (1 + odds) - smoothed
            weight = odds / ((1 + odds) * (1 + odds))
            by_intercept, by_slope = by_intercept + error, by_slope + error * z
            curvature, mixed = curvature + weight, mixed + weight * z
            slope_curvature += weight * z * z
        if slope == 0 and by_slope > -1e-12 * n_rows:  # Higher scores are no more often positive.
            break
        if loss > previous_loss:
            intercept_step, slope_step = intercept_step / 2, slope_step / 2
            intercept, slope = intercept + intercept_step, slope + slope_step
            continue
        determinant = curvature * (slope_curvature + 1e-9) - mixed * mixed
        intercept_step = (by_intercept * slope_curvature - by_slope * mixed) / determinant
        slope_step = (by_slope * curvature - by_intercept * mixed) / determinant
        intercept, slope, previous_loss = intercept - intercept_step, slope - slope_step, loss
        if by_intercept * intercept_step + by_slope * slope_step < _TOLERANCE:
            break
    slope = max(slope, _MIN_PLATT_SLOPE) * scale * (square > 1e-24)
    return slope, intercept - slope * mean


class _LogisticSolver:
    """Runs BFGS from the reference's parameters and inverse Hessian, for each class."""

    def __init__(
        self,
        learner: AugmentedRidge,
        parameters: np.ndarray,
        penalties: np.ndarray,
        reference_rows: np.ndarray,
    ) -> None:
        self.columns, self.X_test = np.ascontiguousarray(learner.X.T), learner.X_test
        self.n_interpolated = np.count_nonzero(~learner.is_copied)
        self.targets, self.parameters, self.penalties = learner.targets.T, parameters, penalties
        self.inverse_hessians = np.empty((*parameters.shape, parameters.shape[1]))
        for index, probabilities in enumerate(expit(parameters @ reference_rows.T)):
            curvatures = np.maximum(probabilities * (1 - probabilities), 1e-6)
            hessian = (reference_rows.T * curvatures) @ reference_rows
            whitening = _compute_whitening(hessian, penalties[index])
            self.inverse_hessians[index] = whitening @ whitening.T

    def compute_test_margins(self, parents: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        parameters, (width, n_rows) = np.array(self.parameters), self.columns.shape
        for index, solution in enumerate(parameters):
            _minimise_log_loss(
                *(make_read_only(self.columns), self.n_interpolated),
                *(make_read_only(self.targets[index]), make_read_only(self.penalties[index])),
                *(make_read_only(parents, np.intp), make_read_only(gaps)),
                *(np.array(self.inverse_hessians[index]), solution),
                *(np.empty((4, n_rows)), np.zeros((4, width))),
            )
        return self.X_test @ parameters.T


@compile_kernel(fastmath={"reassoc", "contract"})  # These flags let the sums vectorise.
def _minimise_log_loss(
    columns: np.ndarray,
    n_interpolated: int,
    targets: np.ndarray,
    penalties: np.ndarray,
    parents: np.ndarray,
    gaps: np.ndarray,
    inverse_hessian: np.ndarray,
    parameters: np.ndarray,
    row_buffers: np.ndarray,
    vectors: np.ndarray,
) -> None:
    """Update ``parameters`` by BFGS with step halving, without building the synthetic rows.

    ``row_buffers[part]`` holds the real rows' margins over the interpolated (0) or copied (1)
    columns, and ``row_buffers[2 + part]`` the loss's derivatives with respect to those margins.
    """
    (width, n_rows), previous_loss, decrease = columns.shape, np.inf, 0.0
    gradient, step, change, product = vectors[0], vectors[1], vectors[2], vectors[3]
    for _ in range(_MAX_STEPS):
        loss, normaliser = 0.0, 1.0
        for row in range(n_rows):
            row_buffers[0, row] = row_buffers[1, row] = 0.0
        for j in range(width):
            margins, value = row_buffers[np.intp(j >= n_interpolated)], parameters[j] + step[j]
            loss += penalties[j] * value * value / 2
            for row in range(n_rows):
                margins[row] += value * columns[j, row]
        for row in range(n_rows + len(gaps)):
            first, second, gap = np.uint64(row), np.uint64(row), 0.0
            if row >= n_rows:
                first, second = (
                    np.uint64(parents[row - n_rows, 0]),
                    np.uint64(parents[row - n_rows, 1]),
                )
                gap = gaps[row - n_rows]
            else:
                row_buffers[2, row] = row_buffers[3, row] = 0.0
            nearer = first if gap < 0.5 else second
            margin = (1 - gap) * row_buffers[0, first] + gap * row_buffers[0, second]
            margin += row_buffers[1, nearer]
            odds = np.exp(-abs(margin))
            loss += (margin + abs(margin)) / 2 - targets[first] * margin
            normaliser *= 1 + odds  # One logarithm serves many rows.
            if normaliser > 1e200:
                loss, normaliser = loss + np.log(normaliser), 1.0
            residual = (1.0 if margin > 0 else odds) / (1 + odds) - targets[first]
            row_buffers[2, first] += (1 - gap) * residual
            row_buffers[2, second] += gap * residual
            row_buffers[3, nearer] += residual
        loss += np.log(normaliser)
        if not loss <= previous_loss - 1e-4 * decrease:  # Armijo's condition
            decrease /= 2
            for j in range(width):
                step[j] /= 2
            continue

        curvature = weighted = 0.0
        for j in range(width):
            parameters[j] += step[j]
            residuals, total = row_buffers[2 + (j >= n_interpolated)], penalties[j] * parameters[j]
            for row in range(n_rows):
                total += residuals[row] * columns[j, row]
            change[j], gradient[j] = total - gradient[j], total
            curvature += change[j] * step[j]
        for j in range(width):
            total = 0.0
            for k in range(width):
                total += inverse_hessian[j, k] * change[k]
            product[j] = total
            weighted += change[j] * total
        for j in range(width if curvature > 0 else 0):
            along, across = step[j] / curvature, product[j] / curvature
            for k in range(width):
                inverse_hessian[j, k] += along * ((1 + weighted / curvature) * step[k] - product[k])
                inverse_hessian[j, k] -= across * step[k]
        previous_loss, decrease = loss, 0.0
        for j in range(width):
            total = 0.0
            for k in range(width):
                total -= inverse_hessian[j, k] * gradient[k]
            step[j] = total
            decrease -= total * gradient[j]
        if decrease < _TOLERANCE:
            for j in range(width):
                parameters[j] += step[j]
            return
