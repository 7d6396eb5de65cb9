"""The plots of one table in a comparison's report."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.ticker import PercentFormatter

from skewtune.reports.page import (
    COLOURS,
    INK,
    MUTED,
    Plot,
    create_figure,
    export_plot,
    truncate_name,
)
from skewtune.reports.plots import GUIDE_STYLE, WIDTH, draw_interval, format_interval_axes
from skewtune.reports.text import METRIC_TITLES, PlainData

_CHANCE_LEVELS = {"auc": 0.5, "mcc": 0.0}


def plot_intervals(pipelines: Sequence[PlainData], metric: str) -> Plot:
    """Plot each pipeline's ``metric``, its AUC, and its difference from the baseline."""
    metrics = [metric, "auc" if metric != "auc" else "mcc"]
    classifiers = np.array([pipeline["classifier"] for pipeline in pipelines])
    rows = np.arange(len(pipelines)) + 0.6 * np.cumsum(classifiers != np.roll(classifiers, 1))
    with create_figure(WIDTH, 1.1 + 0.27 * np.ptp(rows)) as figure:
        axes = figure.subplots(1, 3, sharey=True, gridspec_kw={"wspace": 0.08})
        for row, pipeline in zip(rows, pipelines, strict=True):
            if not pipeline["scores"]:
                transform = axes[0].get_yaxis_transform()
                axes[0].text(0.02, row, "failed", va="center", transform=transform)
                continue
            colour = {"recommended": COLOURS[2], "worse": MUTED}.get(pipeline["status"], COLOURS[0])
            for ax, name in zip(axes[:2], metrics, strict=True):
                draw_interval(ax, row, pipeline["scores"][name], colour)
            if change := pipeline["change"]:
                draw_interval(axes[2], row, change, colour, is_filled=change["is_significant"])
        for ax, name in zip(axes[:2], metrics, strict=True):
            ax.set_title(METRIC_TITLES[name])
            if name in _CHANCE_LEVELS and ax.get_xlim()[0] < _CHANCE_LEVELS[name]:
                ax.axvline(_CHANCE_LEVELS[name], **GUIDE_STYLE)
        axes[2].set_title(f"Change in {METRIC_TITLES[metric]}")
        axes[2].axvline(0, color=INK, linewidth=1)
        format_interval_axes(axes, rows.tolist(), [pipeline["label"] for pipeline in pipelines])
        return export_plot(figure, "intervals")


def plot_selection(frequencies: Mapping[str, float]) -> Plot:
    """Plot the share of training folds that selected each feature, in two columns."""
    names = list(frequencies)
    row_count = -(-len(names) // 2)
    with create_figure(WIDTH, 0.8 + 0.2 * row_count) as figure:
        parts = names[:row_count], names[row_count:]
        for ax, part in zip(figure.subplots(1, 2), parts, strict=True):
            ax.barh(range(len(part)), [frequencies[name] for name in part], height=0.7)
            ax.set_yticks(range(len(part)), [truncate_name(name) for name in part])
            ax.set(xlim=(0, 1), ylim=(row_count - 0.4, -0.6))
            ax.set_xlabel("Training folds that selected it")
            ax.xaxis.set_major_formatter(PercentFormatter(1))
            ax.tick_params(axis="y", length=0)
            ax.grid(axis="x")
        return export_plot(figure, "selected-features")


def plot_tuning_scores(tuned: Sequence[PlainData]) -> Plot:
    """Plot each tuning score beside the same measure on held-out rows."""
    tuning_scores, held_out = ([each[key] for each in tuned] for key in ("tuning", "held_out"))
    rows = np.arange(len(tuned))
    labels = [
        f"{truncate_name(each['label'])} ({', '.join(METRIC_TITLES[m] for m in each['metrics'])})"
        for each in tuned
    ]
    with create_figure(WIDTH, 0.95 + 0.32 * len(rows)) as figure:
        ax = figure.subplots()
        ax.hlines(rows, tuning_scores, held_out, color=MUTED, linewidth=1.2)
        ax.plot(tuning_scores, rows, "o", color=COLOURS[1], mfc="white", ms=8, label="Tuning score")
        ax.plot(held_out, rows, "o", color=COLOURS[0], ms=6, label="On held-out samples")
        ax.set_yticks(rows, labels)
        low, high = min(*tuning_scores, *held_out), max(*tuning_scores, *held_out)
        ax.set(xlim=(low - 0.1, min(high + 0.1, 1.01)), ylim=(len(rows) - 0.4, -0.6))
        ax.tick_params(axis="y", length=0)
        ax.grid(axis="x")
        figure.legend(loc="outside upper right", ncols=2)
        return export_plot(figure, "tuning-against-nested")
