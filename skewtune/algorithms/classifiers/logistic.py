"""Ridge logistic regression, binary or multinomial, by Newton's method and L-BFGS."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="arg-type, assignment, call-overload"

import math
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skewtune.algorithms.classifiers.base import (
    Learner,
    Task,
    attach_labels,
    compute_scale_factors,
    convert_logits,
)
from skewtune.algorithms.classifiers.registry import ClassifierDefinition, ParameterRange
from skewtune.algorithms.numerics import intrinsics
from skewtune.algorithms.numerics.centring import compute_centre
from skewtune.algorithms.numerics.intrinsics import compute_negative_exp
from skewtune.algorithms.numerics.jit import compile_helper, compile_kernel
from skewtune.algorithms.validation import make_read_only

#: Weka's penalty, 1e-8 times the sum of squared coefficients, as scikit-learn's C.
WEKA_C = 5e7

# The learner stores the whole Hessian; with more weights, scikit-learn's L-BFGS is faster.
_MAX_NEWTON_WEIGHTS = 250
_MAX_STEPS = 300
#: A Newton step is followed by a quasi-Newton step for every so many weights, up to a maximum.
_WEIGHTS_PER_UPDATE, _MAX_UPDATES = 3, 8
# The last Newton step is the first whose predicted decrease of the loss is below this.
_TOLERANCE = 1e-4
#: Subsets start from the fit to all rows if its mean log loss exceeds this. With less, the classes
#: are almost separable, and Newton's method can diverge from the large coefficients.
_MIN_WARM_START_LOSS = 0.02
#: The normalisers of this many rows are multiplied, to take one logarithm for all.
_ROWS_PER_LOGARITHM = 128


class LogisticLearner(Learner):
    """Minimises the summed log loss plus |coefficients|^2 / (2 C), with a free intercept.

    With ``standardise``, features are divided by their deviation over all the training rows.
    """

    def __init__(self, task: Task, *, C: float = 1.0, standardise: bool = False) -> None:
        self.task = task
        self.ridge = 1 / C
        centre = compute_centre(task.X_train)
        X_train, X_test = task.X_train - centre, task.X_test - centre
        if standardise:
            factors = compute_scale_factors(X_train.std(axis=0))
            X_train, X_test = X_train * factors, X_test * factors
        if X_train.shape[1] > len(X_train):
            # The optimum lies in the span of the rows, so no features x features matrix is needed.
            basis = np.linalg.qr(X_train.T)[0]
            X_train, X_test = X_train @ basis, X_test @ basis
        self.columns, self.test_columns = _make_columns(X_train), _make_columns(X_test)
        # Of two classes, the first keeps a logit of 0.
        n_free = 1 if task.n_classes == 2 else task.n_classes
        self.start = np.zeros((n_free, len(self.columns)))
        if not task.single_fit:
            weights, losses = self._fit_subsets(np.ones((1, len(X_train)), bool))
            if losses[0] > _MIN_WARM_START_LOSS * len(X_train):
                self.start = weights[0]

    def predict(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits = self._fit_subsets(masks)[0] @ self.test_columns
        return attach_labels(convert_logits(logits))

    def _fit_subsets(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each subset's weights, by class and column, and its penalised loss."""
        weights, losses = np.tile(self.start.ravel(), (len(masks), 1)), np.empty(len(masks))
        (width, n_rows), n_weights = self.columns.shape, self.start.size
        n_updates = min(n_weights // _WEIGHTS_PER_UPDATE, _MAX_UPDATES)
        _run_newton(
            *(make_read_only(self.columns), make_read_only(self.task.y_train, np.intp)),
            *(make_read_only(masks, bool), self.ridge, weights, losses),
            *(np.empty((2, self.columns.size)), np.empty(n_rows + 1, np.uint32)),
            *(np.empty((len(self.start), n_rows)), np.empty((2, n_rows))),
            *(np.empty((2, n_weights)), np.empty((2, n_updates + 1, n_weights))),
            *(np.empty((2, n_updates)), np.empty((width, width)), np.empty((n_weights, n_weights))),
        )
        return weights.reshape(-1, *self.start.shape), losses


def _make_columns(X: np.ndarray) -> np.ndarray:
    """Return one row per feature, after a row of ones for the intercept."""
    columns = np.ones((X.shape[1] + 1, len(X)))
    columns[1:] = X.T
    return columns


# The fastmath flags let the sums vectorise.
@compile_kernel(intrinsics, fastmath={"reassoc", "contract"})
def _run_newton(
    all_columns: np.ndarray,
    all_y: np.ndarray,
    masks: np.ndarray,
    ridge: float,
    all_weights: np.ndarray,
    losses: np.ndarray,
    matrices: np.ndarray,
    y: np.ndarray,
    fitted: np.ndarray,
    row_buffers: np.ndarray,
    vectors: np.ndarray,
    history: np.ndarray,
    history_scalars: np.ndarray,
    block: np.ndarray,
    hessian: np.ndarray,
) -> None:
    """Move each subset's row of ``all_weights`` to its optimum, by damped steps.

    The Hessian costs much more than the gradient, so each Newton step is followed by L-BFGS steps
    that start from its factorisation. The last step is always Newton's.
    """
    width, n_free, n_weights = len(all_columns), len(fitted), len(hessian)
    gradient, step, steps, changes = vectors[0], vectors[1], history[0], history[1]
    is_binary, totals, factors = n_free == 1, row_buffers[0], row_buffers[1]
    columns, scaled = matrices[0], matrices[1]  # flattened, of shape (width, n)
    for subset in range(len(masks)):
        n = np.int64(0)
        for row in range(len(all_y)):
            y[n] = row
            n += masks[subset, row]
        for j in range(width):
            for i in range(n):
                columns[j * n + i] = all_columns[j, y[i]]
        for i in range(n):
            y[i] = all_y[y[i]]

        weights, previous_loss, step_size, decrease = all_weights[subset], 1e300, 0.0, 0.0
        n_updates = np.int64(len(steps))
        for _ in range(_MAX_STEPS):
            loss = 0.0
            for a in range(n_free):
                for i in range(n):
                    fitted[a, i] = weights[a * width]
                for j in range(1, width):
                    weight = weights[a * width + j]
                    for i in range(n):
                        fitted[a, i] += weight * columns[j * n + i]
                    loss += ridge / 2 * weight * weight
            if is_binary:
                for i in range(n):
                    logit = fitted[0, i]
                    odds = compute_negative_exp(-abs(logit))
                    loss += max(logit, 0.0) - logit * y[i]
                    fitted[0, i], totals[i] = 1.0 if logit > 0 else odds, 1 + odds
            else:
                loss += _exponentiate_logits(fitted, y, n, factors, totals)
            for start in range(0, n, _ROWS_PER_LOGARITHM):
                product = 1.0
                for i in range(start, min(start + _ROWS_PER_LOGARITHM, n)):
                    product *= totals[i]
                loss += math.log(product)
            if not loss <= previous_loss - 1e-4 * step_size * decrease:  # Armijo's condition
                step_size /= 2
                for p in range(n_weights):
                    weights[p] += step_size * step[p]
                continue

            for a in range(n_free):
                for i in range(n):
                    fitted[a, i] = probability = fitted[a, i] / totals[i]
                    factors[i] = probability - (y[i] == is_binary + a)
                for j in range(width):
                    total = ridge * weights[a * width + j] * (j > 0)
                    for i in range(n):
                        total += factors[i] * columns[j * n + i]
                    if n_updates < len(steps):
                        changes[n_updates, a * width + j] = gradient[a * width + j] - total
                        steps[n_updates, a * width + j] = step_size * step[a * width + j]
                    gradient[a * width + j] = total
            n_updates += 1
            # A halved step shows that the factorisation is out of date.
            if n_updates >= len(steps) or step_size < 1 or decrease < _TOLERANCE:
                n_updates = 0
                for a in range(n_free):
                    for b in range(a + 1):  # the upper triangle of blocks
                        for i in range(n):
                            factors[i] = fitted[a, i] * ((a == b) - fitted[b, i])
                        for j in range(width):
                            for i in range(n):
                                scaled[j * n + i] = factors[i] * columns[j * n + i]
                        _multiply_flattened(scaled, columns, n, block)
                        for j in range(width):
                            for k in range(width):
                                hessian[b * width + j, a * width + k] = block[j, k]
                    for p in range(a * width + 1, (a + 1) * width):
                        hessian[p, p] += ridge
                _factorise_hessian(hessian)
            previous_loss, step_size = loss, 1.0
            decrease = _solve_step(hessian, history, history_scalars, n_updates, gradient, step)
            for p in range(n_weights):
                weights[p] -= step[p]
            if decrease < _TOLERANCE and n_updates == 0:
                break
        losses[subset] = previous_loss


@compile_helper()
def _multiply_flattened(left: np.ndarray, right: np.ndarray, n: int, out: np.ndarray) -> None:
    """Write ``left @ right.T``. In the kernel, ``reshape`` would require reference counting."""
    shape, size = (len(out), n), len(out) * n
    np.dot(left[:size].reshape(shape), right[:size].reshape(shape).T, out)


@compile_helper(fastmath={"reassoc", "contract"})
def _exponentiate_logits(
    fitted: np.ndarray, y: np.ndarray, n: int, maxima: np.ndarray, totals: np.ndarray
) -> float:
    """Turn logits into odds against each row's largest; return the loss less sum(log(totals))."""
    loss = 0.0
    for i in range(n):
        maxima[i], totals[i] = -np.inf, 0.0
    for c in range(len(fitted)):
        for i in range(n):
            maxima[i] = max(maxima[i], fitted[c, i])
    for c in range(len(fitted)):
        for i in range(n):
            logit = fitted[c, i] - maxima[i]
            loss -= logit * (y[i] == c)
            fitted[c, i] = odds = compute_negative_exp(logit)
            totals[i] += odds
    return loss


@compile_helper(fastmath={"reassoc", "contract"})
def _factorise_hessian(hessian: np.ndarray) -> None:
    """Write Cholesky's factor of the upper triangle to the lower, with its diagonal inverted."""
    for p in range(len(hessian)):
        # Collinear features and the multinomial intercepts leave the Hessian singular.
        min_pivot = 1e-12 * hessian[p, p] + 1e-100
        inverse = 0.0
        for q in range(p, len(hessian)):
            total = hessian[p, q]
            for k in range(p):
                total -= hessian[p, k] * hessian[q, k]
            if q == p and total > min_pivot:  # Otherwise this weight gets no step.
                inverse = 1 / math.sqrt(total)
            hessian[q, p] = total * inverse
        hessian[p, p] = inverse


@compile_helper(fastmath={"reassoc", "contract"})
def _solve_step(
    factor: np.ndarray,
    history: np.ndarray,
    scalars: np.ndarray,
    n_updates: int,
    gradient: np.ndarray,
    step: np.ndarray,
) -> float:
    """Solve H step = gradient by the two-loop recursion of L-BFGS, and return gradient . step.

    ``history`` holds the steps since the factorisation, and the decreases of the gradient.
    """
    size = len(step)
    for p in range(size):
        step[p] = gradient[p]
    for update in range(n_updates - 1, -1, -1):
        curvature = projection = 0.0
        for p in range(size):
            curvature += history[0, update, p] * history[1, update, p]
            projection += history[0, update, p] * step[p]
        scalars[0, update] = inverse = 1 / curvature if curvature > 0 else 0.0
        scalars[1, update] = alpha = inverse * projection
        for p in range(size):
            step[p] -= alpha * history[1, update, p]
    for p in range(size):
        total = step[p]
        for k in range(p):
            total -= factor[p, k] * step[k]
        step[p] = total * factor[p, p]
    for p in range(size - 1, -1, -1):
        step[p] = value = step[p] * factor[p, p]
        for k in range(p):
            step[k] -= value * factor[p, k]
    for update in range(n_updates):
        projection = 0.0
        for p in range(size):
            projection += history[1, update, p] * step[p]
        correction = scalars[1, update] - scalars[0, update] * projection
        for p in range(size):
            step[p] += correction * history[0, update, p]
    decrease = 0.0
    for p in range(size):
        decrease += gradient[p] * step[p]
    return decrease


def _make_logistic(seed: int | None) -> LogisticRegression:
    return LogisticRegression()


def _make_weka_logistic(seed: int | None) -> Pipeline:
    return make_pipeline(StandardScaler(), LogisticRegression(C=WEKA_C, max_iter=1000))


def _make_learner(task: Task, **parameters: Any) -> LogisticLearner | None:
    n_weights = min(task.X_train.shape) * (1 if task.n_classes == 2 else task.n_classes)
    return LogisticLearner(task, **parameters) if n_weights <= _MAX_NEWTON_WEIGHTS else None


LOGISTIC = ClassifierDefinition(
    "logistic",
    _make_logistic,
    _make_learner,
    search_space={"C": ParameterRange(1e-3, 1e3, 1, log=True)},
)
WEKA_LOGISTIC = ClassifierDefinition(
    "LOG", _make_weka_logistic, partial(_make_learner, C=WEKA_C, standardise=True)
)
