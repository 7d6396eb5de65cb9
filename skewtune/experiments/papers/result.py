"""A finished reproduction: our two figures beside each published one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from skewtune.experiments.papers.paper import COLUMNS, Paper, Scope
from skewtune.tables import Table

CELL = ["dataset", "method", "classifier", "metric"]
#: Kept for each fold beside the metrics, but never shown as performance.
TUNING_SCORE = "tuning_score"


@dataclass(frozen=True)
class Reproduction:
    """A paper's experiments, run."""

    paper: Paper
    scope: Scope
    tables: dict[str, Table]
    #: A row per column of ``scores``, cell, repeat and fold.
    by_fold: pd.DataFrame
    #: Datasets that were not run, or that differ from the paper's, and reason.
    gaps: list[str]
    #: Where a method failed or departed from its definition.
    remarks: list[str]
    #: CPU seconds, with a row per dataset and a column per sampler.
    timings: pd.DataFrame
    cpu_seconds: float

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each cell's three numbers. Ours are means over the folds, as in the papers."""
        measured = self.by_fold[self.by_fold["metric"] != TUNING_SCORE]
        cells = measured[CELL].drop_duplicates()
        measured_means = measured.groupby([*CELL, "column"])["value"].mean().unstack().reset_index()
        published = self.paper.read_published().rename(columns={"value": "published"})
        scores = cells.merge(measured_means, on=CELL).merge(published, how="left", on=CELL)
        return scores.reindex(columns=[*CELL, *COLUMNS])

    def compute_means(self, metric: str, by: Sequence[str]) -> pd.DataFrame:
        """Average a metric's three columns over whatever ``by`` leaves out. A gap stays a gap."""
        cells = self.scores[self.scores["metric"] == metric]
        return cells.groupby(list(by), sort=False)[list(COLUMNS)].agg(
            lambda v: v.mean(skipna=False)
        )

    @property
    def headline(self) -> pd.DataFrame:
        """The proposed method's headline metric on each dataset, averaged over classifiers."""
        means = self.compute_means(self.paper.metrics[0], ["method", "dataset"])
        return means.loc[self.paper.proposed]
