"""The plots that the reports of ``compare``, ``fit`` and ``validate`` share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from skewtune.reports.page import (
    COLOURS,
    INK,
    MUTED,
    Plot,
    create_figure,
    export_plot,
    truncate_name,
)
from skewtune.reports.text import METRIC_TITLES, PlainData, is_missing

WIDTH = 9.4
GUIDE_STYLE: dict[str, Any] = {"color": MUTED, "linestyle": ":", "linewidth": 1}

_UNIT_LIMITS = (-0.02, 1.02)


def get_line_style(index: int) -> dict[str, Any]:
    """Return the colour and dash pattern of series ``index``."""
    cycle, position = divmod(index, len(COLOURS))
    return {"color": COLOURS[position], "linestyle": ("-", "--", "-.")[cycle % 3]}


def draw_interval(
    ax: Axes, row: float, interval: PlainData, colour: str, is_filled: bool = True
) -> None:
    """Draw a horizontal interval with a dot at its value, unless that is missing."""
    if not is_missing(interval["value"]):
        ax.plot([interval["low"], interval["high"]], [row, row], color=colour, linewidth=1.8)
        face = colour if is_filled else "white"
        ax.plot(interval["value"], row, "o", color=colour, mfc=face, ms=6.5, mew=1.5)


def format_interval_axes(axes: Sequence[Axes], rows: Sequence[float], labels: list[str]) -> None:
    """Label the rows of side-by-side interval plots, the first row on top."""
    axes[0].set_yticks(rows, [truncate_name(label) for label in labels])
    axes[0].set_ylim(rows[-1] + 0.7, rows[0] - 0.7)
    for ax in axes:
        ax.grid(axis="x")
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="y", length=0)


def plot_curves(series: Sequence[PlainData]) -> Plot:
    """Plot the ROC, precision-recall, calibration and decision curves of each series."""
    with create_figure(WIDTH, 7.2) as figure:
        figure.get_layout_engine().set(hspace=0.06, wspace=0.06)  # type: ignore[union-attr, call-arg]
        roc, recall, calibration, decision = figure.subplots(2, 2).flat
        for index, curves in enumerate(series):
            style = get_line_style(index) | {"linewidth": 2 if index == 0 else 1.4}
            label = " " + truncate_name(curves["label"], 30)  # A leading "_" would hide it.
            roc.plot(curves["roc"]["x"], curves["roc"]["y"], label=label, **style)
            recall.plot(curves["precision_recall"]["x"], curves["precision_recall"]["y"], **style)
            if points := curves["calibration"]:
                calibration.plot(points["x"], points["y"], marker="o", ms=4.5, **style)
                if len(series) == 1:
                    calibration.vlines(points["x"], points["low"], points["high"], linewidth=1)
                decision.plot(curves["decision"]["x"], curves["decision"]["y"], **style)
        roc.set(title="ROC", xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity")
        recall.set(title="Precision and recall", xlabel="Recall (sensitivity)", ylabel="Precision")
        calibration.set(title="Calibration", xlabel="Predicted risk", ylabel="Observed frequency")
        for ax in (roc, recall):
            ax.set(xlim=_UNIT_LIMITS, ylim=_UNIT_LIMITS)
        limit = min(1.02, max(calibration.get_xlim()[1], calibration.get_ylim()[1], 0.01))
        calibration.set(xlim=(-0.02 * limit, limit), ylim=(-0.02 * limit, limit))
        for ax in (roc, calibration):
            ax.axline((0, 0), slope=1, **GUIDE_STYLE)
        prevalences = {round(curves["prevalence"], 9) for curves in series}
        if len(prevalences) == 1:
            recall.axhline(*prevalences, **GUIDE_STYLE)
        _format_decision_axes(decision, series, has_one_prevalence=len(prevalences) == 1)
        if len(series) > 1:
            figure.legend(*roc.get_legend_handles_labels(), loc="outside upper center", ncols=3)
        return export_plot(figure, "curves")


def _format_decision_axes(ax: Axes, series: Sequence[PlainData], has_one_prevalence: bool) -> None:
    top = max(curves["prevalence"] for curves in series)
    decisions = [curves["decision"] for curves in series if curves["decision"]]
    if decisions and has_one_prevalence:
        widest = max(decisions, key=lambda curve: curve["x"][-1])
        ax.plot(widest["x"], widest["treat_all"], "--", color=MUTED, lw=1.2, label="Act on all")
    ax.axhline(0, color=INK, linewidth=1, label="Act on none")
    ax.set(title="Decision curve", xlabel="Risk threshold", ylabel="Net benefit")
    ax.set(ylim=(-0.15 * top, 1.25 * top), xmargin=0.02)
    ax.legend(loc="upper right", ncols=2)


def plot_subgroups(subgroups: PlainData, overall: PlainData, class_count: int) -> Plot:
    """Plot each level's scores beside the ``overall`` ones."""
    metrics = ("auc", "sensitivity", "specificity") if class_count == 2 else ("auc", "accuracy")
    levels = subgroups["levels"]
    with create_figure(WIDTH, 0.8 + 0.28 * len(levels)) as figure:
        axes = figure.subplots(1, len(metrics), sharey=True, gridspec_kw={"wspace": 0.08})
        for ax, metric in zip(axes, metrics, strict=True):
            for row, level in enumerate(levels):
                draw_interval(ax, row, level["scores"][metric], COLOURS[0])
            if not is_missing(overall[metric]["value"]):
                ax.axvline(overall[metric]["value"], **GUIDE_STYLE)
            ax.set_title(METRIC_TITLES[metric])
        format_interval_axes(axes, range(len(levels)), [level["level"] for level in levels])
        return export_plot(figure, "subgroups")


def plot_permutations(permutation: PlainData) -> Plot:
    """Plot the AUCs under permuted labels, and the observed one."""
    with create_figure(WIDTH, 2.3) as figure:
        ax = figure.subplots()
        bins = np.linspace(0, 1, 81).tolist()
        ax.hist(permutation["null_aucs"], bins, color="#b8c2cc", label="Permuted labels")
        ax.axvline(permutation["auc"], color=COLOURS[0], linewidth=2, label="True labels")
        left = min(*permutation["null_aucs"], permutation["auc"], 0.35) - 0.05
        ax.set(xlim=(left, 1.01), xlabel="AUC", ylabel="Permutations")
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        figure.legend(loc="outside upper right", ncols=2)
        return export_plot(figure, "permutations")


def plot_auc_curve(points: Sequence[PlainData], key: str, label: str) -> Plot:
    """Plot the AUC and its interval against the count ``key``, on a log scale if that is wide."""
    counts = [point[key] for point in points]
    value, low, high = ([p["scores"]["auc"][k] for p in points] for k in ("value", "low", "high"))
    with create_figure(WIDTH, 3.0) as figure:
        ax = figure.subplots()
        ax.fill_between(counts, low, high, color=COLOURS[0], alpha=0.12, linewidth=0)
        ax.plot(counts, value, "o-", linewidth=2, ms=5.5)
        for count, auc in zip(counts, value, strict=True):
            ax.annotate(
                f"{auc:.2f}", (count, auc), (0, 8), textcoords="offset points", ha="center", size=9
            )
        if max(counts) > 8 * min(counts):
            ax.set_xscale("log")
            ax.minorticks_off()
        ax.set_xticks(counts, [f"{count:,}" for count in counts])
        ax.axhline(0.5, **GUIDE_STYLE)
        ax.set(xlabel=label, ylabel="AUC", ylim=(min(*low, 0.5) - 0.03, 1.06))
        ax.grid(axis="y")
        return export_plot(figure, f"auc-by-{key.replace('_', '-')}")
