"""Each metric's value on held-out rows, with the jackknife values that measure its variance."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skewtune.algorithms import metrics
from skewtune.experiments.statistics.calibration import (
    fit_calibration_intercept,
    fit_calibration_slope,
)


def compute_npv(counts: np.ndarray) -> np.ndarray:
    """The negative predictive value: the specificity with true and predicted classes swapped."""
    return metrics.compute_specificity(counts.swapaxes(-1, -2))


#: Metrics of the predicted classes alone.
FROM_COUNTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "f1": metrics.compute_f1,
    "mcc": metrics.compute_mcc,
    "gmean": metrics.compute_gmean,
    "accuracy": metrics.compute_accuracy,
    "sensitivity": metrics.compute_sensitivity,
    "specificity": metrics.compute_specificity,
    "precision": metrics.compute_precision,
    "npv": compute_npv,
}
CALIBRATION_METRICS = {
    "calibration_slope": fit_calibration_slope,
    "calibration_intercept": fit_calibration_intercept,
}
#: Metrics that order pipelines, so that ``--metric`` can name them.
DECIDING_METRICS = ("auc", "average_precision", *FROM_COUNTS, "brier")
METRICS = (*DECIDING_METRICS, *CALIBRATION_METRICS)

# The jackknife holds a blocks x rows mask. Beyond this size, a block holds several clusters.
_MAX_MASK_SIZE = 1_000_000
_MIN_BLOCK_COUNT = 20


@dataclass(frozen=True)
class HeldOutFold:
    """Held-out rows: their classes, predicted classes, and a score for every class."""

    y: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray
    are_probabilities: bool = True

    @classmethod
    def concatenate(cls, folds: Sequence[HeldOutFold]) -> HeldOutFold:
        return cls(
            np.concatenate([fold.y for fold in folds]),
            np.concatenate([fold.predicted for fold in folds]),
            np.vstack([fold.scores for fold in folds]),
            all(fold.are_probabilities for fold in folds),
        )

    def select_rows(self, rows: np.ndarray) -> HeldOutFold:
        """Return the rows that a mask or an index array selects."""
        return HeldOutFold(
            self.y[rows], self.predicted[rows], self.scores[rows], self.are_probabilities
        )

    def binarise_class(self, code: int) -> HeldOutFold:
        """Return the two-class problem of class ``code`` against the rest."""
        risks = self.scores[:, code]
        return HeldOutFold(
            (self.y == code).astype(int),
            (self.predicted == code).astype(int),
            np.column_stack([1 - risks, risks]),
            self.are_probabilities,
        )

    @property
    def counts(self) -> np.ndarray:
        return metrics.compute_confusion(self.y, self.predicted, self.scores.shape[1])


@dataclass(frozen=True)
class Estimate:
    """A metric's value, and a value per fold or block whose spread measures its uncertainty."""

    value: float
    by_fold: np.ndarray
    n_repeats: int
    #: False if ``by_fold`` comes from disjoint blocks of rows, with the model held fixed.
    has_overlapping_folds: bool = True
    min_variance: float = 0.0
    #: For a predictive value, the share of the rows that are in its denominator.
    denominator_share: float | None = None


def estimate_metrics(
    repeats: Sequence[Sequence[HeldOutFold]], names: Collection[str] = METRICS
) -> dict[str, Estimate]:
    """Return the metrics ``names`` of a cross-validation, given the folds of each repeat.

    AUC is the mean over folds, as pooling would compare the scores of different models. The others
    are computed from all the predictions of a repeat, since a fold with one or two positives gives
    a biased F1 or precision; their values per fold are the jackknife's pseudo-values.
    """
    by_repeat = [_estimate_repeat(folds, names) for folds in repeats]
    return {name: _average_repeats([repeat[name] for repeat in by_repeat]) for name in names}


def estimate_cohort_metrics(
    rows: HeldOutFold,
    clusters: np.ndarray,
    names: Collection[str] = METRICS,
    strata: np.ndarray | None = None,
) -> dict[str, Estimate]:
    """Return the metrics ``names`` of fixed predictions, by a jackknife over ``clusters``.

    With ``strata``, the AUC compares only the pairs of rows that share a stratum.
    """
    codes = np.unique(clusters, return_inverse=True)[1]
    cluster_count = codes.max() + 1
    block_count = min(cluster_count, max(_MIN_BLOCK_COUNT, _MAX_MASK_SIZE // len(codes)))
    blocks = np.random.default_rng(0).permutation(cluster_count)[codes] % block_count
    jackknife = _Jackknife(rows, blocks, strata)
    return {name: jackknife.estimate_metric(name) for name in names}


def get_averaged_classes(n_classes: int) -> list[int]:
    """Return the classes that a metric averages over: the positive one of two, or else all."""
    return [1] if n_classes == 2 else list(range(n_classes))


def _estimate_repeat(folds: Sequence[HeldOutFold], names: Collection[str]) -> dict[str, Estimate]:
    blocks = np.repeat(np.arange(len(folds)), [len(fold.y) for fold in folds])
    jackknife = _Jackknife(HeldOutFold.concatenate(folds), blocks)
    aucs = np.array([metrics.compute_auc(fold.y, fold.scores) for fold in folds])
    estimates = {name: jackknife.estimate_metric(name) for name in names if name != "auc"}
    return estimates | {"auc": Estimate(float(aucs.mean()), aucs, 1)}


def _average_repeats(estimates: Sequence[Estimate]) -> Estimate:
    shares = [each.denominator_share for each in estimates if each.denominator_share is not None]
    return Estimate(
        float(np.mean([each.value for each in estimates])),
        np.concatenate([each.by_fold for each in estimates]),
        len(estimates),
        min_variance=float(np.mean([each.min_variance for each in estimates])),
        denominator_share=float(np.mean(shares)) if shares else None,
    )


class _Jackknife:
    """Metrics of ``rows`` with each block left out. Sample -1 leaves out nothing."""

    def __init__(
        self, rows: HeldOutFold, blocks: np.ndarray, strata: np.ndarray | None = None
    ) -> None:
        self.rows, self.blocks, self.strata = rows, blocks, strata
        self.block_count = int(blocks.max()) + 1
        self.codes = get_averaged_classes(rows.scores.shape[1])
        self.risks = rows.scores if rows.are_probabilities else rows.scores * np.nan

    def estimate_metric(self, name: str) -> Estimate:
        if name in CALIBRATION_METRICS:
            return self._estimate_coefficient(name)
        with np.errstate(invalid="ignore"):  # A sample that lacks a class has no AUC.
            values = self._compute_samples(name)
        pseudo_values = self.block_count * values[-1] - (self.block_count - 1) * values[:-1]
        estimate = Estimate(float(values[-1]), pseudo_values, 1, has_overlapping_folds=False)
        if name in ("precision", "npv") and len(self.codes) == 1:
            share = float(np.mean(self.rows.predicted == (name == "precision")))
            return replace(estimate, denominator_share=share)
        return estimate

    @cached_property
    def _masks(self) -> np.ndarray:
        return self.blocks != np.arange(self.block_count + 1)[:, None]

    @cached_property
    def _counts(self) -> np.ndarray:
        class_count = self.rows.scores.shape[1]
        by_block = np.zeros((self.block_count + 1, class_count, class_count), dtype=np.intp)
        np.add.at(by_block, (self.blocks, self.rows.y, self.rows.predicted), 1)
        return by_block.sum(axis=0) - by_block

    def _sum_blocks(self, values: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.blocks, values, self.block_count + 1)

    def _compute_samples(self, name: str) -> np.ndarray:
        if name in FROM_COUNTS:
            return FROM_COUNTS[name](self._counts)
        compute = {
            "auc": self._compute_auc,
            "average_precision": self._compute_average_precision,
            "brier": self._compute_brier,
        }[name]
        # A cohort or subgroup may lack some of the model's classes.
        codes = [code for code in self.codes if code in self.rows.y] or self.codes
        return np.mean([compute(code) for code in codes], axis=0)

    def _compute_brier(self, code: int) -> np.ndarray:
        errors = self._sum_blocks((self.risks[:, code] - (self.rows.y == code)) ** 2)
        return (errors.sum() - errors) / (len(self.blocks) - self._sum_blocks(None))

    def _count_ranked(self, code: int, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Count each sample's positives and negatives at each distinct score, highest first."""
        order = indices[np.argsort(-self.rows.scores[indices, code], kind="stable")]
        starts = np.flatnonzero(np.diff(self.rows.scores[order, code], prepend=np.inf))
        masks, is_positive = self._masks[:, order], self.rows.y[order] == code
        positives = np.add.reduceat(masks & is_positive, starts, axis=1, dtype=np.intp)
        return positives, np.add.reduceat(masks & ~is_positive, starts, axis=1, dtype=np.intp)

    def _compute_auc(self, code: int) -> np.ndarray:
        strata = np.zeros(len(self.blocks)) if self.strata is None else self.strata
        wins, pairs = np.zeros((2, self.block_count + 1))
        for stratum in np.unique(strata):
            positives, negatives = self._count_ranked(code, np.flatnonzero(strata == stratum))
            wins += (negatives * (positives.cumsum(axis=1) - positives / 2)).sum(axis=1)
            pairs += positives.sum(axis=1) * negatives.sum(axis=1)
        return wins / pairs

    def _compute_average_precision(self, code: int) -> np.ndarray:
        positives, negatives = self._count_ranked(code, np.arange(len(self.blocks)))
        precision = positives.cumsum(axis=1) / np.maximum((positives + negatives).cumsum(axis=1), 1)
        return (positives * precision).sum(axis=1) / positives.sum(axis=1)

    def _estimate_coefficient(self, name: str) -> Estimate:
        """Linearise the jackknife, since a sample may be separable where the whole is not."""
        codes = [code for code in self.codes if code in self.rows.y] or self.codes
        fits = [CALIBRATION_METRICS[name](self.rows.y == c, self.risks[:, c]) for c in codes]
        value = float(np.mean([fit.value for fit in fits]))
        influence = self._sum_blocks(np.mean([fit.influence for fit in fits], axis=0))[:-1]
        variance = float(np.mean([fit.model_variance for fit in fits])) / len(fits)
        return Estimate(value, value + self.block_count * influence, 1, False, variance)
