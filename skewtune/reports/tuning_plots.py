"""The plots of a Tune experiment's page."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from skewtune.reports.page import COLOURS, INK, Plot, create_figure, export_plot, truncate_name
from skewtune.reports.text import PlainData

MAX_POINTS = 600
MAX_PANELS = 24
MAX_PAIRS = 6
#: With at least this many final values, a parameter's panel has a line of binned medians.
MIN_TREND_COUNT = 200

_STATUS_COLOURS = {
    "stopped early": "#aab2bb",
    "unfinished": COLOURS[2],
    "failed": COLOURS[3],
    "complete": COLOURS[0],
    "best": COLOURS[1],
}
_BEST = _STATUS_COLOURS["best"]
_BEST_MARKER: dict[str, Any] = {"color": _BEST, "marker": "o", "ms": 7, "mec": "white", "ls": ""}
_NUMBER_FORMAT = FuncFormatter(lambda value, _: f"{value:g}")


def select_time_unit(seconds: float) -> tuple[str, int]:
    """Return the unit that suits a duration, and its length in seconds."""
    return (
        ("hours", 3600) if seconds > 7200 else ("minutes", 60) if seconds > 180 else ("seconds", 1)
    )


def plot_completions(report: PlainData) -> Plot | None:
    """Plot the number of complete trials against time, if there is one with a time."""
    seconds = np.sort(report["seconds"][report["is_complete"] & ~np.isnan(report["seconds"])])
    if not len(seconds):
        return None
    unit, divisor = select_time_unit(seconds[-1])
    with create_figure(9, 2.6) as figure:
        axes = figure.subplots()
        axes.step(np.r_[0, seconds] / divisor, np.arange(len(seconds) + 1), where="post", lw=2)
        axes.set(xlabel=f"Time ({unit})", ylabel="Complete trials")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        return export_plot(figure, "completions")


def plot_progress(report: PlainData, objective: PlainData) -> Plot:
    """Plot each trial's value and the best so far, against the trial number and the time."""
    values, rows = objective["values"], _select_final_rows(report)
    abscissas = {"Trial": np.arange(1, len(values) + 1)}
    if seconds := np.nanmax(report["seconds"][rows], initial=0):
        unit, divisor = select_time_unit(seconds)
        abscissas[f"Time ({unit})"] = report["seconds"] / divisor
    accumulate = np.minimum.accumulate if objective["mode"] == "min" else np.maximum.accumulate
    with create_figure(9, 3.4) as figure:
        panels = figure.subplots(1, len(abscissas), sharey=True, squeeze=False)[0]
        for axes, (label, x) in zip(panels, abscissas.items(), strict=True):
            _draw_trials(axes, report, rows, x[rows], values[rows], 2 * MAX_POINTS)
            eligible = np.flatnonzero(report["is_eligible"] & ~np.isnan(x))
            if len(eligible := eligible[np.argsort(x[eligible], kind="stable")]):
                best = accumulate(values[eligible])
                changes = np.diff(best, prepend=np.inf) != 0
                steps = np.r_[x[eligible][changes], np.nanmax(x)], np.r_[best[changes], best[-1]]
                axes.step(*steps, where="post", color=_BEST, lw=2, label="Best so far")
            axes.set_xlabel(label)
            axes.grid(axis="y")
        panels[0].xaxis.set_major_locator(MaxNLocator(6, integer=True))
        _format_value_axis(panels[0], objective, values[rows])
        _add_legend(figure, panels[0])
        return export_plot(figure, "progress")


def plot_parameters(report: PlainData, objective: PlainData) -> Plot:
    """Plot the value against each parameter, the most important first."""
    order = list((objective["importances"] or {}).get("total", ()))
    parameters = sorted(
        report["parameters"], key=lambda item: order.index(item["name"]) if order else 0
    )[:MAX_PANELS]
    rows = report["scored_rows"]
    values = objective["final_values"]
    column_count = min(len(parameters), 2 if len(parameters) == 4 else 3)
    row_count = -(-len(parameters) // column_count)
    with create_figure(9, 0.4 + 2.3 * row_count) as figure:
        grid = figure.subplots(row_count, column_count, sharey=True, squeeze=False)
        for axes, parameter in zip(grid.flat, parameters, strict=False):
            x, spacing = _format_parameter_axis(axes, parameter)
            jitter = spacing * np.random.default_rng(0).uniform(-0.22, 0.22, len(x))
            _draw_trials(axes, report, rows, x + jitter, values, MAX_POINTS)
            is_shown = (report["is_complete"][rows] | objective["is_extrapolated"]) & ~np.isnan(x)
            if is_shown.sum() >= MIN_TREND_COUNT:
                _draw_medians(axes, x[is_shown], values[is_shown], is_discrete=bool(spacing))
            is_best = rows == objective["best_row"]
            axes.plot(x[is_best], values[is_best], label="Best", clip_on=False, **_BEST_MARKER)
            axes.grid(axis="y")
        for axes in grid.flat[len(parameters) :]:
            axes.remove()
        _format_value_axis(grid[0, 0], objective, values)
        for axes in grid[1:, 0]:
            axes.set_ylabel(truncate_name(objective["metric"], 24))
        _add_legend(figure, *grid.flat[: len(parameters)])
        return export_plot(figure, "parameters")


def plot_curves(report: PlainData, objective: PlainData) -> Plot:
    """Plot learning curves; a dot marks the end of each."""
    curves = objective["curves"]
    with create_figure(9, 3.8) as figure:
        axes = figure.subplots()
        for status, colour in _STATUS_COLOURS.items():
            group = [curve for curve in curves if curve["status"] == status]
            if not group:
                continue
            # NaN separates the curves, so that each status is one SVG path.
            x, y = (
                np.concatenate([np.r_[curve[key], np.nan] for curve in group])
                for key in ("fidelities", "values")
            )
            width, alpha = (2.4, 1) if status == "best" else (0.8, 0.55)
            ends = (np.flatnonzero(np.isnan(x)) - 1).tolist()
            style: dict[str, Any] = {"marker": "o", "markevery": ends, "ms": 3.5, "mew": 0}
            axes.plot(x, y, color=colour, lw=width, alpha=alpha, label=status.capitalize(), **style)
        axes.set_xlabel(truncate_name(report["time_attr"]))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(axis="y")
        _format_value_axis(axes, objective, np.concatenate([curve["values"] for curve in curves]))
        _add_legend(figure, axes)
        return export_plot(figure, "learning-curves")


def plot_front(report: PlainData) -> Plot:
    """Plot each pair of objectives, with the Pareto front."""
    pairs = list(combinations(report["objectives"], 2))[:MAX_PAIRS]
    rows, front = _select_final_rows(report), report["front"]
    shown = front[:: -(-len(front) // MAX_POINTS)]
    with create_figure(9, 4.2 if len(pairs) == 1 else len(pairs)) as figure:
        panels = figure.subplots(-(-len(pairs) // 3), min(len(pairs), 3), squeeze=False).ravel()
        for axes, (first, second) in zip(panels, pairs, strict=True):
            x, y = first["values"], second["values"]
            _draw_trials(axes, report, rows, x[rows], y[rows], 2 * MAX_POINTS)
            if len(pairs) == 1:
                axes.step(x[shown], y[shown], where="post", color=_BEST, lw=1.2)
            style = _BEST_MARKER | {"ms": 6 if len(shown) < 80 else 3.5, "mew": 0.4}
            axes.plot(x[shown], y[shown], label="Pareto front", **style)
            _format_value_axis(axes, first, x[rows], x[front], "x")
            _format_value_axis(axes, second, y[rows], y[front])
            axes.grid()
        _add_legend(figure, panels[0])
        return export_plot(figure, "pareto-front")


def _select_final_rows(report: PlainData) -> np.ndarray:
    """Return the complete trials, or the stopped ones while there are none."""
    rows = np.flatnonzero(report["is_complete"])
    return rows if len(rows) else report["scored_rows"]


def _draw_trials(
    axes: Axes, report: PlainData, rows: np.ndarray, x: np.ndarray, y: np.ndarray, max_count: int
) -> None:
    """Draw a sample of the trials ``rows``, whose coordinates are ``x`` and ``y``."""
    candidates = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(x)))
    is_stopped = report["is_stopped"][rows[candidates]]
    size, alpha = (4.5, 0.7) if len(candidates) < 300 else (2.8, 0.45)
    for status, members in (("stopped early", is_stopped), ("complete", ~is_stopped)):
        shown = candidates[members][: max_count // 2 if is_stopped.any() else max_count]
        if len(shown):
            colour, label = _STATUS_COLOURS[status], status.capitalize()
            axes.plot(x[shown], y[shown], "o", c=colour, ms=size, alpha=alpha, mew=0, label=label)


def _draw_medians(axes: Axes, x: np.ndarray, y: np.ndarray, *, is_discrete: bool) -> None:
    edges = np.unique(x if is_discrete else np.quantile(x, np.linspace(0, 1, 13)[:-1]))
    bins = np.searchsorted(edges, x, "right")
    medians = np.array([np.median([x[bins == k], y[bins == k]], axis=1) for k in np.unique(bins)])
    style: dict[str, Any] = {"ls": "", "marker": "_", "ms": 14, "mew": 1.8} if is_discrete else {}
    axes.plot(*medians.T, color=INK, lw=1.6, label="Median", **style)


def _format_parameter_axis(axes: Axes, parameter: PlainData) -> tuple[np.ndarray, float]:
    """Return each trial's abscissa, and the distance between ticks if the axis is discrete."""
    numbers, codes, levels = parameter["numbers"], parameter["codes"], parameter["levels"]
    distinct = np.unique(numbers[~np.isnan(numbers)])
    axes.set_xlabel(truncate_name(parameter["name"], 32), fontweight="bold")
    if parameter["is_discrete"]:
        labels = [*(f"{value:.4g}" for value in distinct), *levels]
        _set_tick_labels(axes, range(len(labels)), labels)
        axes.set_xlim(-0.5, len(labels) - 0.5)
        ranks = np.where(np.isnan(numbers), np.nan, np.searchsorted(distinct, numbers))
        return np.where(codes >= 0, len(distinct) + codes, ranks), 1
    if levels:  # The numeric range spans 0 to 3, and the levels follow it.
        scale = np.log if parameter["is_log"] else np.asarray
        x = np.interp(scale(numbers), scale(distinct[[0, -1]]), [0, 3])
        labels = [f"{distinct[0]:.3g}", f"{distinct[-1]:.3g}", *levels]
        _set_tick_labels(axes, [0, *range(3, 4 + len(levels))], labels)
        return np.where(codes >= 0, 4 + codes, x), 0
    if parameter["is_log"]:
        _set_log_scale(axes, "x", distinct[-1] / distinct[0])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=not (distinct % 1).any()))
    return numbers, 0


def _set_tick_labels(axes: Axes, positions: Sequence[int], labels: list[str]) -> None:
    labels = [truncate_name(label, 16) for label in labels]
    is_crowded = max(map(len, labels)) * (positions[-1] + 1) > 30
    style: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    step = -(-len(labels) // 14)
    axes.set_xticks(positions[::step], labels[::step], **(style if is_crowded else {}))


def _set_log_scale(axes: Axes, name: str, ratio: float) -> None:
    # The default labels are mathtext, which the report's style disables.
    axes.set(**{f"{name}scale": "log"})
    axis = getattr(axes, f"{name}axis")
    axis.set_major_locator(LogLocator(subs=(1,) if ratio > 100 else (1, 3), numticks=6))
    axis.set_major_formatter(_NUMBER_FORMAT)
    axis.set_minor_formatter(NullFormatter())
    axis.set_tick_params(which="minor", size=0)


def _format_value_axis(
    axes: Axes,
    objective: PlainData,
    values: np.ndarray,
    required: np.ndarray | Sequence[float] = (),
    name: str = "y",
) -> None:
    """Use a log scale for values over decades; else omit the worst tenth if it is far out."""
    axes.set(**{f"{name}label": truncate_name(objective["metric"], 24)})
    sign = 1 if objective["mode"] == "min" else -1
    best, typical, worst = np.quantile(sign * values, [0, 0.9, 1], method="lower")
    is_log = sign > 0 and best > 0 and typical > 50 * best
    if is_log:
        _set_log_scale(axes, name, typical / best)
    limit = typical * 1000 if is_log else best + 4 * (typical - best)
    if worst > limit > best:
        losses = sign * np.r_[values[sign * values <= limit], required]
        low, high = sorted(sign * np.array([best, losses.max()]))
        margin = 0.05 * (high - low)
        axes.set(**{f"{name}lim": (low / 2, high * 2) if is_log else (low - margin, high + margin)})


def _add_legend(figure: Figure, *panels: Axes) -> None:
    lines = {str(line.get_label()): line for axes in panels for line in axes.lines}
    lines = {label: line for label, line in lines.items() if not label.startswith("_")}
    handles = [
        Line2D(
            [], [], color=line.get_color(), ls=line.get_linestyle(), marker=line.get_marker(), ms=5
        )
        for line in lines.values()
    ]
    figure.legend(handles, list(lines), loc="outside upper right", ncols=len(lines))
