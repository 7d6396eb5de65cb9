"""The critical-difference diagram (Demšar, 2006)."""

from collections.abc import Mapping

import numpy as np

from skewtune.reports.page import (
    COLOURS,
    INK,
    MUTED,
    Plot,
    create_figure,
    export_plot,
    truncate_name,
)


def plot_mean_ranks(
    mean_ranks: Mapping[str, float], critical_difference: float, name: str = "critical-difference"
) -> Plot:
    """Plot methods by mean rank, with a bar over each set that Nemenyi's test cannot separate."""
    ranks = dict(sorted(mean_ranks.items(), key=lambda item: item[1]))
    values, k = np.array(list(ranks.values())), len(ranks)
    last_tied = np.searchsorted(values, values + critical_difference, side="right") - 1
    bars = [(i, j) for i, j in enumerate(last_tied) if j > i and (i == 0 or j > last_tied[i - 1])]
    half = -(-k // 2)
    top = 0.9 + 0.45 * len(bars)
    with create_figure(9.4, 0.75 + 0.24 * (top + half)) as figure:
        ax = figure.subplots()
        for level, (first, last) in enumerate(bars):
            ends = values[[first, last]]
            ax.plot(ends, [0.55 + 0.45 * level] * 2, color=COLOURS[0], linewidth=4, zorder=3)
        for index, (label, rank) in enumerate(ranks.items()):
            is_left = index < half
            edge, row = (1, top + index) if is_left else (k, top + k - 1 - index)
            ax.plot([rank, rank, edge], [0, row, row], color=MUTED, linewidth=1)
            ax.plot(rank, 0, "o", color=INK, ms=4.5, clip_on=False, zorder=4)
            ax.annotate(
                f"{truncate_name(label)}  {rank:.2f}"
                if is_left
                else f"{rank:.2f}  {truncate_name(label)}",
                (edge, row),
                xytext=(-6 if is_left else 6, 0),
                textcoords="offset points",
                ha="right" if is_left else "left",
                va="center",
            )
        ax.set(xlim=(1, k), ylim=(top + half - 0.4, 0), yticks=[])
        ax.set_xticks(range(1, k + 1, -(-k // 20)))
        ax.set_xlabel(f"Mean rank (1 is best); critical difference {critical_difference:.2f}")
        ax.xaxis.set(ticks_position="top", label_position="top")
        ax.spines[["left", "bottom"]].set_visible(False)
        ax.spines["top"].set_visible(True)
        return export_plot(figure, name)
