"""The README's plot of ``guided.py``: regret against trials in each YAHPO scenario."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure

STYLES = {
    "Guided": ("GuidedMPASearch", "#0072b2"),
    "TPE": ("Optuna TPE", "#d55e00"),
    "Random": ("Random search", "#888888"),
}
TITLES = {
    "lcbench": "Neural network (lcbench)",
    "rbv2_rpart": "Decision tree (rbv2_rpart)",
    "rbv2_xgboost": "XGBoost, conditional (rbv2_xgboost)",
}


def write_plot(path, methods, best_losses):
    """Write each method's median distance from the best value that any method found in the run."""
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    all_axes = figure.subplots(1, len(best_losses))
    for axes, (scenario, best) in zip(all_axes, best_losses.items(), strict=True):
        regrets = best - best.min(axis=(1, 2), keepdims=True)
        trials = np.arange(1, best.shape[-1] + 1)
        median = np.median(regrets, axis=0)
        for index, method in enumerate(methods):
            label, colour = STYLES[method]
            axes.plot(trials, median[index], color=colour, label=label, linewidth=2)
        axes.set(xlabel="Trials", xlim=(1, trials[-1]), ylim=(0, 1.3 * median[:, 9].max()))
        axes.set_title(TITLES[scenario], fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    all_axes[0].set_ylabel("Median regret to the best found")
    figure.legend(
        *all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "searcher"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
