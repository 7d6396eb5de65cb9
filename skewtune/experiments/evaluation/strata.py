"""A column's levels, and the scores of fixed predictions in each."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skewtune.experiments.statistics.cohort import Cohort

LEVEL_METRICS = ("auc", "sensitivity", "specificity", "precision", "calibration_intercept")

_MAX_NUMERIC_LEVELS = 12
_MIN_NUMERIC_SHARE = 0.8
_MAX_SCORED_LEVELS = 30
_QUANTILE_COUNT = 4
_MISSING_LEVEL = "(missing)"


@dataclass(frozen=True)
class Strata:
    """A partition of a table's rows by one column."""

    column: str
    levels: list[str]
    #: Each row's index into ``levels``.
    codes: np.ndarray
    #: The values of a continuous column, whose levels are its quartiles; otherwise None.
    values: np.ndarray | None = None

    @classmethod
    def from_column(cls, column: pd.Series, *, is_batch: bool = False) -> Self:
        """Split by value, or by quartile if ``column`` is numeric with many distinct values.

        With ``is_batch``, whole numbers that each cover five rows on average stay levels.
        """
        column = column.reset_index(drop=True)
        numbers = pd.to_numeric(column, errors="coerce").astype(float)
        numbers = numbers.where(np.isfinite(numbers))
        numeric_share = numbers.count() / max(column.count(), 1)
        is_numeric = numeric_share == 1
        max_levels = _MAX_NUMERIC_LEVELS
        if is_batch and is_numeric and (numbers.dropna() % 1 == 0).all():
            max_levels = max(max_levels, len(column) // 5)
        values = None
        # A few cells of a continuous column may be words for a missing value.
        if numeric_share >= _MIN_NUMERIC_SHARE and numbers.nunique() > max_levels:
            values = numbers.to_numpy()
            quantiles = numbers.quantile(np.arange(1, _QUANTILE_COUNT) / _QUANTILE_COUNT)
            bins = pd.Series(np.searchsorted(quantiles, values)).where(numbers.notna())
            codes = pd.factorize(bins, sort=True)[0]
            ranges = numbers[codes >= 0].groupby(codes[codes >= 0]).agg(["min", "max"]).to_numpy()
            levels = [f"{low:g}" if low == high else f"{low:g} to {high:g}" for low, high in ranges]
        else:
            keys = numbers if is_numeric else column.map(str, na_action="ignore")
            codes, uniques = pd.factorize(keys, sort=True)
            levels = [f"{level:.15g}" if is_numeric else level for level in uniques]
        if (codes < 0).any():
            codes, levels = np.where(codes < 0, len(levels), codes), [*levels, _MISSING_LEVEL]
        return cls(str(column.name), levels, codes, values)

    def get_scored_codes(self) -> list[int]:
        """Return the codes of the largest levels, in the order of ``levels``."""
        by_size = np.argsort(-np.bincount(self.codes), kind="stable")
        return sorted(by_size[:_MAX_SCORED_LEVELS].tolist())


def score_levels(cohort: Cohort, strata: Strata) -> dict[str, Any]:
    """Return each level's class sizes and scores, and the AUC over pairs within one level."""
    codes = strata.codes[cohort.rows]
    levels = []
    for code in strata.get_scored_codes():
        if (codes == code).any():
            subset = cohort.select_rows(codes == code)
            levels.append(
                {
                    "level": strata.levels[code],
                    "class_sizes": subset.class_sizes,
                    "scores": subset.compute_scores((*LEVEL_METRICS, "accuracy")),
                }
            )
    return {
        "column": strata.column,
        "is_continuous": strata.values is not None,
        "level_count": len(strata.levels),
        "levels": levels,
        "auc": compute_stratified_auc(cohort, codes),
    }


def compute_stratified_auc(cohort: Cohort, codes: np.ndarray) -> dict[str, float]:
    """Return the AUC over the pairs of predictions that share a value of ``codes``."""
    # Levels of one class hold no pair, so their rows must not count towards the interval.
    is_mixed = pd.Series(cohort.predictions.y).groupby(codes).transform("nunique").to_numpy() > 1
    if not is_mixed.any():
        return dict.fromkeys(("value", "low", "high"), np.nan)
    return cohort.select_rows(is_mixed).compute_scores(["auc"], codes[is_mixed])["auc"]
