"""The report of a paper's reproduction."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from skewtune.reports.page import COLOURS, INK, RULE, Plot, create_figure, export_plot, render_page
from skewtune.reports.rank_plot import plot_mean_ranks
from skewtune.reports.text import METRIC_TITLES

COLUMN_TITLES = {
    "published": "Published",
    "paper_protocol": "Paper's protocol",
    "leak_free": "Leak-free",
}
_MARKS: dict[str, dict[str, Any]] = {
    "published": {"marker": "D", "color": INK, "mfc": "white", "ms": 6},
    "paper_protocol": {"marker": "o", "color": COLOURS[1], "mfc": "none", "ms": 9, "mew": 1.5},
    "leak_free": {"marker": "o", "color": COLOURS[0], "ms": 5.5},
}


def render_reproduction(data: Mapping[str, Any]) -> str:
    """Return the page of a reproduction's scores, ranks and ablations."""
    metric, cells, scores = data["metric"], data["cells"], data["scores"]
    headline_cells = cells[cells["metric"] == metric]
    unprinted = scores[~scores["dataset"].isin(cells["dataset"]) & (scores["metric"] == metric)]
    has_several_classifiers = cells["classifier"].nunique() > 1
    return render_page(
        "reproduction.html",
        **data,
        titles=METRIC_TITLES,
        columns=COLUMN_TITLES,
        n_datasets=cells["dataset"].nunique(),
        headline_plot=_plot_headline(data),
        by_metric=_plot_panels(cells, "metric", "by-metric"),
        by_classifier=has_several_classifiers
        and _plot_panels(headline_cells, "classifier", "by-classifier"),
        by_dataset=_plot_panels(headline_cells, "dataset", "by-dataset"),
        unprinted=_plot_panels(unprinted, "dataset", "large-tables"),
        rank_plots={
            column: plot_mean_ranks(
                ranks["mean_ranks"], ranks["critical_difference"], f"ranks-{column}"
            )
            for column, ranks in data["overall"].items()
        },
        timing_plot=_plot_timings(data["timings"]) if len(data["timings"]) else None,
    )


def _plot_headline(data: Mapping[str, Any]) -> Plot:
    paper = data["paper"]
    panels = {
        f"{METRIC_TITLES[data['metric']]} of {paper['proposed']}": data["headline"],
        "Its lead over the mean of the baselines": data["lead"],
    }
    return _plot_markers(panels, f"{paper['name']}-headline", same_scale=False, zero_in_last=True)


def _plot_panels(cells: pd.DataFrame, by: str, name: str) -> Plot | None:
    if cells.empty:
        return None
    panels = {
        METRIC_TITLES.get(key, key): rows.groupby("method", sort=False)[list(COLUMN_TITLES)].agg(
            lambda values: values.mean(skipna=False)
        )
        for key, rows in cells.groupby(by, sort=False)
    }
    return _plot_markers(panels, name, same_scale=by == "classifier")


def _plot_markers(
    panels: Mapping[str, pd.DataFrame], name: str, *, same_scale: bool, zero_in_last: bool = False
) -> Plot:
    """Draw each frame's three columns as marks on a line per row."""
    labels = next(iter(panels.values())).index
    n_rows = -(-len(panels) // (5 if len(panels) % 5 == 0 else 4))
    n_columns = -(-len(panels) // n_rows)
    with create_figure(9.4, 0.4 + n_rows * (0.65 + 0.26 * len(labels))) as figure:
        axes = figure.subplots(n_rows, n_columns, sharex=same_scale, sharey=True, squeeze=False)
        rows = np.arange(len(labels))
        for ax, (title, frame) in zip(axes.flat, panels.items(), strict=False):
            values = frame.reindex(labels)
            ax.hlines(rows, values.min(axis=1), values.max(axis=1), color=RULE, linewidth=3)
            for column, mark in _MARKS.items():
                ax.plot(values[column], rows, linestyle="", label=COLUMN_TITLES[column], **mark)
            ax.set(title=title, yticks=rows, yticklabels=labels, ylim=(len(rows) - 0.4, -0.6))
            ax.xaxis.set_major_locator(MaxNLocator(12 // n_columns + 1, steps=[1, 2, 5, 10]))
            ax.tick_params(axis="y", length=0)
            ax.margins(x=0.08)
            ax.grid(axis="x")
        if zero_in_last:
            ax.axvline(0, color=INK, linewidth=1)
        for unused in axes.flat[len(panels) :]:
            unused.set_visible(False)
        figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
        return export_plot(figure, name)


def _plot_timings(timings: pd.DataFrame) -> Plot:
    with create_figure(9.4, 1.1 + 0.26 * len(timings)) as figure:
        ax = figure.subplots()
        for sampler, seconds in timings.items():
            ax.plot(1000 * seconds, timings.index, "o", label=sampler)
        ax.set(xscale="log", xlabel="CPU milliseconds", ylim=(len(timings) - 0.4, -0.6))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("")
        ax.grid()
        figure.legend(loc="outside upper center", ncols=3)
        return export_plot(figure, "sampling-time")
