"""Columns that predict the class without any feature, such as a batch or a site."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from skewtune.algorithms.folds import Split
from skewtune.algorithms.metrics import compute_auc
from skewtune.experiments.evaluation.strata import Strata, score_levels
from skewtune.experiments.evaluation.study import get_group_codes
from skewtune.experiments.statistics import inference
from skewtune.experiments.statistics.cohort import Cohort
from skewtune.experiments.statistics.scores import Estimate
from skewtune.tables import Table

# A sheet column is reported unasked from this AUC on, if that is significantly above chance.
_MIN_AUC = 0.6
_MAX_UNREQUESTED_COLUMNS = 5


@dataclass(frozen=True)
class Confounder:
    """A ``--batch`` column, or a sheet column that predicts the class."""

    strata: Strata
    #: The cross-validated AUC of the column alone.
    auc: inference.Interval
    predicts_class: bool
    is_requested: bool

    def describe_confounder(
        self, cohort: Cohort, across: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Return the report's data; ``across`` holds the scores of `HeldOutLevels`."""
        return {
            "column": self.strata.column,
            "auc": self.auc,
            "predicts_class": self.predicts_class,
            "is_requested": self.is_requested,
            "within": score_levels(cohort, self.strata),
            "across": across,
        }


def find_confounders(
    table: Table, y: np.ndarray, batch: Sequence[str], splits: Sequence[Sequence[Split]]
) -> list[Confounder]:
    """Return the ``batch`` columns, then the sheet columns that predict ``y``, best first.

    Only the rows in ``splits`` count.
    """
    rows, groups = np.concatenate(splits[0][0]), get_group_codes(table)
    units = inference.count_independent_units(y[rows], None if groups is None else groups[rows])
    requested = [Strata.from_column(table.get_column(name), is_batch=True) for name in batch]
    excluded = {table.labels.name, table.id_column, *table.covariates}
    excluded |= {strata.column for strata in requested}
    if table.groups is not None:
        excluded.add(table.groups.name)
    candidates = requested + [
        Strata.from_column(table.get_column(name)) for name in table.sheet if name not in excluded
    ]
    estimates = [_estimate_column_auc(strata, y, splits) for strata in candidates]
    # Cross-validation at most doubles this variance. The spread of a few folds would lack power.
    standard_error = np.sqrt(2 * inference.compute_null_auc_variance(units))
    p_values = ndtr([(0.5 - auc.value) / standard_error for auc in estimates])
    p_values[len(requested) :] = inference.adjust_holm(p_values[len(requested) :])
    confounders = [
        Confounder(
            strata,
            inference.compute_intervals({"auc": auc}, units)["auc"],
            predicts_class=bool(auc.value >= _MIN_AUC and p < inference.ALPHA),
            is_requested=index < len(requested),
        )
        for index, (strata, auc, p) in enumerate(zip(candidates, estimates, p_values, strict=True))
    ]
    unrequested = [each for each in confounders[len(requested) :] if each.predicts_class]
    unrequested.sort(key=lambda each: -each.auc["value"])
    return confounders[: len(requested)] + unrequested[:_MAX_UNREQUESTED_COLUMNS]


def _estimate_column_auc(
    strata: Strata, y: np.ndarray, splits: Sequence[Sequence[Split]]
) -> Estimate:
    aucs = [
        compute_auc(y[test], _predict_from_column(strata, y, train)[test])
        for repeat in splits
        for train, test in repeat
    ]
    return Estimate(float(np.mean(aucs)), np.array(aucs), len(splits))


def _predict_from_column(strata: Strata, y: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Score every row by a linear trend, or by its level's class frequencies, in ``train``."""
    indicators = np.eye(y.max() + 1)[y[train]]
    priors = indicators.mean(axis=0)
    if strata.values is not None:
        values = np.nan_to_num(strata.values - np.nanmedian(strata.values))
        return np.outer(values, np.sign(values[train] @ (indicators - priors)))
    counts = np.zeros((len(strata.levels), len(priors)))
    np.add.at(counts, strata.codes[train], indicators)
    return ((counts + priors) / (counts.sum(axis=1, keepdims=True) + 1))[strata.codes]
