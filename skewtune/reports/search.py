"""The report of one search."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from skewtune.reports.page import COLOURS, MUTED, Plot, create_figure, export_plot, render_page

_MAX_POINTS = 1500
_LISTED_ROWS = 10
_MEANINGS = {
    "n_clusters": "Number of spectral clusters",
    "imbalance_threshold": "Clusters with a majority-to-minority ratio below this get new rows",
    "k_neighbors": "Nearest minority neighbours that a new row may lie towards",
    "density_exponent": "How strongly sparse clusters are favoured",
    "kernel_weight": "Weight of the Gaussian kernel against the sigmoid one",
    "eta": "Rows are kept beyond this multiple of their cluster's mean distance",
    "trials": "Number of boosted trees",
}


def render_search(
    settings: Mapping[str, Any],
    summary: Mapping[str, Any],
    evaluations: pd.DataFrame,
    frequencies: pd.DataFrame | None,
    versions: Mapping[str, str],
) -> str:
    """Return the page, given what the run directory stores. ``settings["table"]`` is its name."""
    frequency_plot = top_rows = None
    if frequencies is not None:
        reduced = [name for name, n in summary["classes"].items() if n["after"] < n["before"]]
        rows = frequencies[frequencies["class"].astype(str).isin(reduced)]
        frequency_plot = _plot_frequencies(rows)
        top_rows = rows.nlargest(_LISTED_ROWS, "frequency").to_dict("records")
    return render_page(
        "search.html",
        settings=settings,
        result=summary,
        meanings=_MEANINGS,
        convergence=_plot_convergence(evaluations),
        parameters=_plot_parameters(summary, evaluations) if summary["best_params"] else None,
        frequencies=frequency_plot,
        top_rows=top_rows,
        classes=_plot_classes(summary["classes"]),
        versions=versions,
    )


def _sample_evaluations(evaluations: pd.DataFrame) -> pd.DataFrame:
    return evaluations.sample(min(len(evaluations), _MAX_POINTS), random_state=0)


def _plot_convergence(evaluations: pd.DataFrame) -> Plot:
    with create_figure(9, 3.4) as figure:
        axes, points = figure.subplots(), _sample_evaluations(evaluations)
        swarms = evaluations.groupby("swarm")
        for colour, (swarm, rows) in zip(COLOURS, swarms, strict=False):
            shown = points[points["swarm"] == swarm]
            axes.plot(shown["evaluation"] + 1, shown["score"], ".", color=colour, alpha=0.25, ms=4)
            best = rows["score"].cummax()
            rises = (best.diff() != 0) | (rows.index == rows.index[-1])
            label = f"Swarm {swarm + 1}" if len(swarms) > 1 else "Best so far"
            steps = rows["evaluation"][rises] + 1
            axes.step(steps, best[rises], where="post", color=colour, lw=2, label=label)
        axes.set(xlabel="Evaluation", ylabel="Tuning score")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.legend(loc="outside upper right", ncols=len(swarms))
        return export_plot(figure, "convergence")


def _plot_parameters(summary: Mapping[str, Any], evaluations: pd.DataFrame) -> Plot:
    with create_figure(9, 2.4) as figure:
        points, best_params = _sample_evaluations(evaluations), summary["best_params"]
        panels = figure.subplots(1, len(best_params), sharey=True, squeeze=False)[0]
        for axes, (name, best) in zip(panels, best_params.items(), strict=True):
            axes.plot(points[f"config/{name}"], points["score"], ".", alpha=0.3, ms=4)
            axes.plot([best], summary["best_tuning_score"], "o", color=COLOURS[1], ms=7)
            axes.set_xlabel(name)
            if not isinstance(best, str):
                axes.xaxis.set_major_locator(MaxNLocator(4, integer=isinstance(best, int)))
        panels[0].set_ylabel("Tuning score")
        return export_plot(figure, "parameters")


def _plot_frequencies(rows: pd.DataFrame) -> Plot:
    with create_figure(9, 2.8) as figure:
        axes = figure.subplots()
        sides = [rows["frequency"][rows["kept"] == kept] for kept in (True, False)]
        colours, labels = [COLOURS[0], MUTED], ["Kept", "Removed"]
        axes.hist(sides, 40, range=(0, 1), stacked=True, color=colours, label=labels, rwidth=0.92)
        axes.set(xlabel="Share of the particles' best subsets that hold the row", ylabel="Rows")
        figure.legend(loc="outside upper right", ncols=2)
        return export_plot(figure, "row-frequencies")


def _plot_classes(classes: dict[str, dict[str, int]]) -> Plot:
    with create_figure(9, 0.9 + 0.55 * len(classes)) as figure:
        axes, positions = figure.subplots(), np.arange(len(classes))
        for stage, shift, colour in (("before", -0.2, MUTED), ("after", 0.2, COLOURS[0])):
            counts = [count[stage] for count in classes.values()]
            bars = axes.barh(positions + shift, counts, 0.36, color=colour, label=stage.title())
            axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set_yticks(positions, [name[:40] for name in classes])
        axes.set_xlabel("Rows")
        axes.invert_yaxis()
        figure.legend(loc="outside upper right", ncols=2)
        return export_plot(figure, "classes")
