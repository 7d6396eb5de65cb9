"""What a reproduction's numbers say: gains, ranks and ablations."""

from typing import Any

import numpy as np
import pandas as pd

from skewtune.experiments.papers.paper import BOTH, COLUMNS, LEAK_FREE, Ablation
from skewtune.experiments.papers.result import TUNING_SCORE, Reproduction
from skewtune.experiments.statistics import inference
from skewtune.experiments.statistics.ranks import Ranking, rank_methods
from skewtune.experiments.statistics.scores import Estimate
from skewtune.storage.run_directory import get_package_versions


def select_comparable_cells(reproduction: Reproduction) -> pd.DataFrame:
    """Return the paper's own cells, on the datasets for which it prints figures."""
    scores = reproduction.scores
    published = scores[scores["published"].notna()]
    methods = [*published["method"], "none"]
    return scores[scores["dataset"].isin(published["dataset"]) & scores["method"].isin(methods)]


def compute_gains(reproduction: Reproduction) -> pd.DataFrame:
    """Return the proposed method's mean headline metric, its best baseline's, and that baseline."""
    paper, cells = reproduction.paper, select_comparable_cells(reproduction)
    cells = cells[(cells["metric"] == paper.metrics[0]) & cells["method"].isin(paper.ranked)]
    means = cells.groupby("method")[list(COLUMNS)].agg(lambda values: values.mean(skipna=False))
    means = means.dropna(axis=1)
    if means.empty:
        return pd.DataFrame()
    baselines = means.drop(paper.proposed)
    return pd.DataFrame(
        {
            "proposed": means.loc[paper.proposed],
            "baseline": baselines.idxmax(),
            "score": baselines.max(),
        }
    )


def compute_rankings(
    reproduction: Reproduction, metric: str, classifier: str | None
) -> dict[str, Ranking]:
    """Rank the methods in each column, with one classifier or by the mean over all."""
    cells = select_comparable_cells(reproduction)
    cells = cells[(cells["metric"] == metric) & cells["method"].isin(reproduction.paper.ranked)]
    if classifier is not None:
        cells = cells[cells["classifier"] == classifier]
    means = cells.groupby(["dataset", "method"])[list(COLUMNS)].agg(lambda v: v.mean(skipna=False))
    tables = {column: means[column].unstack().dropna() for column in COLUMNS}
    return {column: rank_methods(table) for column, table in tables.items() if len(table) > 1}


def compute_ablation(reproduction: Reproduction, ablation: Ablation) -> pd.DataFrame:
    """Set each variant against the reference, over the folds and classifiers that all share.

    Gives a row per column, method and dataset, with the headline metric, the tuning score, and
    the difference from the reference with its 95% interval.
    """
    metric, names = reproduction.paper.metrics[0], [ablation.reference, *ablation.variants]
    by_fold = reproduction.by_fold
    wide = by_fold[by_fold["method"].isin(names)].pivot(
        index=["column", "dataset", "repeat", "fold", "classifier"],
        columns=["metric", "method"],
        values="value",
    )
    names = [name for name in names if (metric, name) in wide]
    if len(names) < 2 or names[0] != ablation.reference:
        return pd.DataFrame()
    shared = wide.dropna(subset=[(metric, name) for name in names])
    per_fold = shared.groupby(["column", "dataset", "repeat", "fold"]).mean()
    columns = BOTH if reproduction.paper.leaks else (LEAK_FREE,)
    rows = []
    for column, dataset in ((c, d) for c in columns for d in reproduction.tables):
        if (column, dataset) not in per_fold.index:
            continue
        folds = per_fold.loc[column, dataset]
        n_repeats = folds.index.get_level_values("repeat").nunique()
        estimates = [
            Estimate(folds[metric, name].mean(), folds[metric, name].to_numpy(), n_repeats)
            for name in names
        ]
        units = np.bincount(reproduction.tables[dataset].y)
        for name, estimate in zip(names, estimates, strict=True):
            gap = inference.compute_difference(metric, estimate, estimates[0], units)
            tuning = folds[TUNING_SCORE, name].mean() if (TUNING_SCORE, name) in folds else np.nan
            rows.append(
                (column, name, dataset, estimate.value, tuning, gap.value, gap.low, gap.high)
            )
    measures = ["value", TUNING_SCORE, "difference", "low", "high"]
    return pd.DataFrame(rows, columns=["column", "method", "dataset", *measures])


def compute_lead(reproduction: Reproduction) -> pd.DataFrame:
    """Return, by dataset, the proposed method's headline metric minus the baselines' mean."""
    paper = reproduction.paper
    means = reproduction.compute_means(paper.metrics[0], ["method", "dataset"]).reset_index()
    baselines = means[means["method"].isin(set(paper.ranked) - {paper.proposed})]
    lead = reproduction.headline - baselines.groupby("dataset")[list(COLUMNS)].mean()
    return lead.reindex(reproduction.headline.index)


def collect_report_data(reproduction: Reproduction) -> dict[str, Any]:
    """Return all that the report shows, as dataframes and dicts."""
    paper, cells = reproduction.paper, select_comparable_cells(reproduction)
    metric = paper.metrics[0]

    def summarise_ranks(name: str, classifier: str | None) -> dict[str, dict[str, Any]]:
        return {
            column: {
                "mean_ranks": ranking.mean_ranks.to_dict(),
                "critical_difference": ranking.critical_difference,
                "p": ranking.p,
                "holm": dict(ranking.compute_p_values_against(paper.proposed)),
            }
            for column, ranking in compute_rankings(reproduction, name, classifier).items()
        }

    published_p = paper.read_published("p_values").query("paper == @paper.name")
    texts = (
        "name",
        "title",
        "citation",
        "protocols",
        "proposed",
        "ranked",
        "classifiers",
        "remarks",
    )
    return {
        "paper": {name: getattr(paper, name) for name in texts},
        "scope": vars(reproduction.scope),
        **{
            name: getattr(reproduction, name)
            for name in ("scores", "headline", "timings", "gaps", "remarks")
        },
        "metric": metric,
        "alpha": inference.ALPHA,
        "cells": cells,
        "lead": compute_lead(reproduction),
        "gains": compute_gains(reproduction),
        "overall": summarise_ranks(metric, None),
        "ranked": {
            (classifier, name): ranks
            for classifier in cells["classifier"].unique()
            for name in (paper.metrics if len(paper.metrics) <= 3 else [metric])
            if (ranks := summarise_ranks(name, classifier))
        },
        "printed_p": published_p.set_index(["classifier", "metric", "method"])["value"].to_dict(),
        "ablations": [
            (vars(ablation), table)
            for ablation in paper.ablations
            if len(table := compute_ablation(reproduction, ablation))
        ],
        "versions": get_package_versions(),
    }
