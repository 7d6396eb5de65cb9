"""Tests of several methods over several tables, by their ranks (Demšar, 2006)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from skewtune.experiments.statistics.inference import ALPHA, adjust_holm


@dataclass(frozen=True)
class Ranking:
    """Mean ranks, best first, where 1 is the best possible."""

    mean_ranks: pd.Series
    n_tables: int
    #: Friedman's p-value for "all methods rank alike".
    p: float
    #: Nemenyi's test tells two methods apart when their mean ranks differ by more than this.
    critical_difference: float

    def compute_p_values_against(self, control: str) -> pd.Series:
        """Return every other method's Holm-adjusted p-value against ``control``."""
        differences = self.mean_ranks.drop(control) - self.mean_ranks[control]
        z = differences.abs() / _compute_rank_error(len(self.mean_ranks), self.n_tables)
        return pd.Series(adjust_holm(2 * stats.norm.sf(z)), index=differences.index)


def rank_methods(scores: pd.DataFrame) -> Ranking:
    """Rank a complete frame with a row per table and a column per method. Higher is better."""
    n_tables, k = scores.shape
    # Rounding keeps the order of a sum from breaking a tie.
    ranks = scores.round(10).rank(axis=1, ascending=False)
    if (ranks.nunique(axis=1) == 1).all():
        p = 1.0
    elif k == 2:
        # SciPy's Friedman test needs three methods; with two it is the sign test.
        wins, losses = (ranks == 1).sum()
        p = stats.binomtest(wins, wins + losses).pvalue
    else:
        p = stats.friedmanchisquare(*ranks.to_numpy().T).pvalue
    q = stats.studentized_range.ppf(1 - ALPHA, k, np.inf) / np.sqrt(2)
    mean_ranks = ranks.mean().sort_values(kind="stable")
    return Ranking(mean_ranks, n_tables, float(p), float(q * _compute_rank_error(k, n_tables)))


def _compute_rank_error(k: int, n_tables: int) -> float:
    """Return the standard error of a difference between two mean ranks."""
    return float(np.sqrt(k * (k + 1) / (6 * n_tables)))
