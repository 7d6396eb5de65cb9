"""Scores of fixed predictions: on a cohort, on a subset of it, and at other thresholds."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skewtune.experiments.statistics import inference
from skewtune.experiments.statistics.inference import Interval
from skewtune.experiments.statistics.scores import METRICS, HeldOutFold, estimate_cohort_metrics

RATE_METRICS = ("sensitivity", "specificity", "precision", "npv")
_UNDEFINED: Interval = dict.fromkeys(("value", "low", "high"), np.nan)
_TARGET_RATES = (0.95, 0.9)


@dataclass(frozen=True)
class Cohort:
    """Predictions for a table's rows. In repeated cross-validation, a row occurs once a repeat."""

    predictions: HeldOutFold
    #: For each prediction, the index of its row in the table.
    rows: np.ndarray
    #: For each prediction, its group's code, or its row if there are no groups.
    clusters: np.ndarray

    @classmethod
    def from_rows(
        cls, predictions: HeldOutFold, rows: np.ndarray, groups: np.ndarray | None
    ) -> Cohort:
        """Return the cohort of ``rows``, given the group code of each row of the table."""
        return cls(predictions, rows, rows if groups is None else groups[rows])

    @property
    def class_count(self) -> int:
        return self.predictions.scores.shape[1]

    @property
    def class_sizes(self) -> np.ndarray:
        """The number of distinct rows of each class."""
        return inference.count_independent_units(self.predictions.y, self.rows, self.class_count)

    def select_rows(self, mask: np.ndarray) -> Cohort:
        return Cohort(self.predictions.select_rows(mask), self.rows[mask], self.clusters[mask])

    def compute_scores(
        self, names: Collection[str] = METRICS, strata: np.ndarray | None = None
    ) -> dict[str, Interval]:
        """Return each metric's interval, which is NaN if the metric's denominator is empty."""
        predictions = self.predictions
        estimates = estimate_cohort_metrics(predictions, self.clusters, names, strata)
        units = inference.count_independent_units(predictions.y, self.clusters, self.class_count)
        is_defined = {name: each.denominator_share != 0 for name, each in estimates.items()}
        if self.class_count == 2:
            is_defined |= {"sensitivity": units[1] > 0, "specificity": units[0] > 0}
        elif not units.all():
            # A macro average would count an absent class as 0.
            is_defined |= dict.fromkeys((*RATE_METRICS, "f1", "gmean"), False)
        intervals = inference.compute_intervals(estimates, units)
        return {name: intervals[name] if is_defined[name] else _UNDEFINED for name in names}


def compute_operating_points(cohort: Cohort) -> list[dict[str, Any]]:
    """Score two-class predictions at common thresholds, lowest first.

    They are the prevalence, 0.5, and those that reach 90% and 95% sensitivity or specificity on
    these predictions.
    """
    y, risks = cohort.predictions.y, cohort.predictions.scores[:, 1]
    positives, negatives = np.sort(risks[y == 1]), np.sort(risks[y == 0])
    thresholds = {"Prevalence": float(y.mean()), "Even odds": 0.5}
    for rate in _TARGET_RATES:
        thresholds[f"Sensitivity of {rate:.0%}"] = positives[-int(np.ceil(rate * len(positives)))]
        highest_cleared = negatives[int(np.ceil(rate * len(negatives))) - 1]
        thresholds[f"Specificity of {rate:.0%}"] = np.nextafter(highest_cleared, 2)
    points = []
    for label, threshold in sorted(thresholds.items(), key=lambda item: item[1]):
        predictions = replace(cohort.predictions, predicted=(risks >= threshold).astype(int))
        scores = replace(cohort, predictions=predictions).compute_scores(RATE_METRICS)
        points.append({"label": label, "threshold": float(threshold), "scores": scores})
    return points


def compute_predictive_values(
    sensitivity: Interval, specificity: Interval, prevalence: float
) -> dict[str, Interval]:
    """Return ``precision`` and ``npv`` at ``prevalence``, by Bayes' rule.

    Each bound takes both rates at that bound, so the interval is conservative.
    """
    true_positives = prevalence * np.array([sensitivity[key] for key in _UNDEFINED])
    true_negatives = (1 - prevalence) * np.array([specificity[key] for key in _UNDEFINED])
    with np.errstate(invalid="ignore"):
        values = {
            "precision": true_positives / (true_positives + (1 - prevalence - true_negatives)),
            "npv": true_negatives / (true_negatives + (prevalence - true_positives)),
        }
    return {name: dict(zip(_UNDEFINED, row.tolist(), strict=True)) for name, row in values.items()}
