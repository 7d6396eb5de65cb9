"""Classification metrics on class codes 0..K-1, for one set of predictions or a stack of them.

With two classes a metric describes class 1. With more, it is the mean over the classes, each
against the rest. An undefined ratio counts as 0.

>>> compute_f1(compute_confusion([0, 0, 1, 1], [0, 1, 1, 1], 2))
np.float64(0.8)
"""

import numpy as np
from numpy.typing import ArrayLike

from skewtune.algorithms.numerics.jit import compile_kernel
from skewtune.algorithms.validation import make_read_only


def compute_confusion(y_true: ArrayLike, y_pred: ArrayLike, n_classes: int) -> np.ndarray:
    """Count rows by true and predicted class: ``y_pred`` of shape (..., n) gives (..., K, K)."""
    if n_classes == 2 and np.size(y_pred) > 2000:  # several times faster than the general count
        is_positive, predicted = np.asarray(y_true, bool), np.asarray(y_pred, bool)
        sizes = np.array([np.count_nonzero(~is_positive), np.count_nonzero(is_positive)])
        positives = np.stack(
            [(predicted & side).sum(-1, np.int32) for side in (~is_positive, is_positive)], -1
        )
        return np.stack([sizes - positives, positives], -1)
    cells = np.asarray(y_true, dtype=np.intp) * n_classes + np.asarray(y_pred, dtype=np.intp)
    stack = cells.shape[:-1]
    if not stack:
        return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    starts = np.arange(np.prod(stack, dtype=int)).reshape(*stack, 1) * n_classes**2
    counts = np.bincount((cells + starts).ravel(), minlength=starts.size * n_classes**2)
    return counts.reshape(*stack, n_classes, n_classes)


def compute_accuracy(counts: np.ndarray) -> np.ndarray:
    """The share of rows classified correctly, from a `compute_confusion` matrix."""
    correct, actual, _ = _get_marginals(counts)
    return _divide_or_zero(correct.sum(-1), actual.sum(-1))


def compute_sensitivity(counts: np.ndarray) -> np.ndarray:
    """The share of positives predicted positive (recall), from a `compute_confusion` matrix."""
    correct, actual, _ = _get_marginals(counts)
    return _reduce_classes(_divide_or_zero(correct, actual))


def compute_specificity(counts: np.ndarray) -> np.ndarray:
    """The share of negatives predicted negative, from a `compute_confusion` matrix."""
    correct, actual, predicted = _get_marginals(counts)
    negatives = actual.sum(-1, keepdims=True) - actual
    return _reduce_classes(_divide_or_zero(negatives - (predicted - correct), negatives))


def compute_precision(counts: np.ndarray) -> np.ndarray:
    """The share of predicted positives that are correct, from a `compute_confusion` matrix."""
    correct, _, predicted = _get_marginals(counts)
    return _reduce_classes(_divide_or_zero(correct, predicted))


def compute_f1(counts: np.ndarray) -> np.ndarray:
    """The harmonic mean of precision and sensitivity, from a `compute_confusion` matrix."""
    correct, actual, predicted = _get_marginals(counts)
    return _reduce_classes(_divide_or_zero(2 * correct, actual + predicted))


def compute_minority_f1(counts: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """Return the F1 of the rarer of two classes (class 1 on a tie), or the macro F1 of more."""
    is_class_0_rarer = len(class_sizes) == 2 and class_sizes[0] < class_sizes[1]
    return compute_f1(counts[..., ::-1, ::-1] if is_class_0_rarer else counts)


def compute_gmean(counts: np.ndarray) -> np.ndarray:
    """The geometric mean of the classes' recalls: sqrt(sensitivity * specificity) for two."""
    correct, actual, _ = _get_marginals(counts)
    return _divide_or_zero(correct, actual).prod(-1) ** (1 / counts.shape[-1])


def compute_mcc(counts: np.ndarray) -> np.ndarray:
    """Matthews' correlation coefficient over all classes, from a `compute_confusion` matrix."""
    correct, actual, predicted = _get_marginals(counts.astype(np.float64))
    rows = actual.sum(-1)
    covariance = correct.sum(-1) * rows - (actual * predicted).sum(-1)
    variances = (rows**2 - (actual**2).sum(-1)) * (rows**2 - (predicted**2).sum(-1))
    return _divide_or_zero(covariance, np.sqrt(variances))


def compute_auc(y_true: ArrayLike, scores: ArrayLike) -> np.ndarray:
    """Mann-Whitney area under the ROC curve, ties counting half.

    ``scores`` has shape (..., n, K), as from ``predict_proba``. For two classes it may also be
    the vector of class 1's scores.
    """
    y_true, scores = np.asarray(y_true), np.asarray(scores)
    if scores.ndim == 1:
        return _compute_binary_auc(y_true == 1, scores)
    if scores.shape[-1] == 2:
        return _compute_binary_auc(y_true == 1, scores[..., 1])
    per_class = [_compute_binary_auc(y_true == k, scores[..., k]) for k in range(scores.shape[-1])]
    return np.stack(per_class, -1).mean(-1)


def _compute_binary_auc(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    table = scores.reshape(-1, len(positive))
    positives, negatives = (np.sort(table.compress(side, 1)) for side in (positive, ~positive))
    pair_counts = np.empty(len(table))
    _count_concordant_pairs(make_read_only(positives), make_read_only(negatives), pair_counts)
    return _divide_or_zero(
        pair_counts.reshape(scores.shape[:-1]), positives.shape[1] * negatives.shape[1]
    )


@compile_kernel()
def _count_concordant_pairs(
    positives: np.ndarray, negatives: np.ndarray, pair_counts: np.ndarray
) -> None:
    """Count the pairs in which the positive scores higher, by merging each two sorted rows."""
    n_negatives = negatives.shape[1]
    for row in range(len(pair_counts)):
        below = not_above = doubled_count = 0
        for i in range(positives.shape[1]):
            score = positives[row, i]
            while not_above < n_negatives and negatives[row, not_above] <= score:
                not_above += 1
            if not_above == 0 or negatives[row, not_above - 1] < score:
                below = not_above
            while below < not_above and negatives[row, below] < score:
                below += 1
            doubled_count += below + not_above
        pair_counts[row] = doubled_count / 2


def _get_marginals(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each class's correct, actual and predicted rows."""
    return counts.diagonal(0, -2, -1), counts.sum(-1), counts.sum(-2)


def _divide_or_zero(numerator: np.ndarray, denominator: np.ndarray | int) -> np.ndarray:
    return numerator / np.where(denominator == 0, np.inf, denominator)


def _reduce_classes(per_class: np.ndarray) -> np.ndarray:
    return per_class.take(1, -1) if per_class.shape[-1] == 2 else per_class.mean(-1)
