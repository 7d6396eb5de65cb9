"""ROC, precision-recall, calibration and decision curves of two-class predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import beta
from sklearn.metrics import precision_recall_curve, roc_curve

from skewtune.experiments.statistics.scores import HeldOutFold

_GRID = np.linspace(0, 1, 201)
_MIN_POSITIVES_PER_BIN = 5


def compute_curves(folds: Sequence[HeldOutFold], code: int, repeat_count: int) -> dict[str, Any]:
    """Return the four curves of class ``code`` against the rest, as ``x`` and ``y`` arrays.

    The ROC curve is the mean over ``folds``, like the AUC; the others pool the predictions.
    """
    pooled = HeldOutFold.concatenate(folds)
    is_positive, risks = pooled.y == code, pooled.scores[:, code]
    true_rates = np.mean([_interpolate_roc(fold, code) for fold in folds], axis=0)
    precision, recall, _ = precision_recall_curve(is_positive, risks)
    prevalence = is_positive.mean()
    # Few samples have a higher risk, and nobody would act only above it.
    thresholds = np.linspace(0, np.clip(np.quantile(risks, 0.99), 2 * prevalence, 0.9), 101)
    thresholds = thresholds[thresholds <= 0.9]
    curves = {
        "prevalence": prevalence,
        "roc": {"x": np.append(0, _GRID), "y": np.append(0, true_rates)},
        "precision_recall": {
            "x": _GRID,
            # The precision at the first threshold that reaches each recall.
            "y": precision[-2::-1][np.searchsorted(recall[-2::-1], _GRID - 1e-12)],
        },
    }
    if not pooled.are_probabilities:
        return curves | {"calibration": None, "decision": None}
    return curves | {
        "calibration": compute_calibration_curve(is_positive, risks, repeat_count),
        "decision": {
            "x": thresholds,
            "y": compute_net_benefit(is_positive, risks, thresholds),
            "treat_all": compute_net_benefit(is_positive, np.ones(len(risks)), thresholds),
        },
    }


def compute_net_benefit(
    is_positive: np.ndarray, risks: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """Return ``(TP - FP t / (1 - t)) / n`` at each threshold t (Vickers and Elkin, 2006)."""
    true_positives, false_positives = (
        len(class_risks) - np.searchsorted(np.sort(class_risks), thresholds)
        for class_risks in (risks[is_positive], risks[~is_positive])
    )
    return (true_positives - false_positives * thresholds / (1 - thresholds)) / len(risks)


def compute_calibration_curve(
    is_positive: np.ndarray, risks: np.ndarray, repeat_count: int = 1
) -> dict[str, np.ndarray]:
    """Return the mean risk and the observed frequency in 4 to 10 bins of equal size.

    ``low`` and ``high`` are Jeffreys 95% intervals that count each sample once, not per repeat.
    """
    rarer_count = min(is_positive.sum(), (~is_positive).sum()) // repeat_count
    bin_count = np.clip(rarer_count // _MIN_POSITIVES_PER_BIN, 4, 10)
    edges = np.quantile(risks, np.linspace(0, 1, bin_count + 1)[1:-1])
    bins = pd.DataFrame({"x": risks, "y": is_positive}).groupby(np.searchsorted(edges, risks))
    means, sizes = bins.mean(), bins.size().to_numpy() / repeat_count
    observed = means["y"].to_numpy()
    low, high = beta.interval(0.95, observed * sizes + 0.5, (1 - observed) * sizes + 0.5)
    return {
        "x": means["x"].to_numpy(),
        "y": observed,
        "low": np.minimum(low, observed),
        "high": np.maximum(high, observed),
    }


def _interpolate_roc(fold: HeldOutFold, code: int) -> np.ndarray:
    false_rate, true_rate, _ = roc_curve(fold.y == code, fold.scores[:, code])
    return np.interp(_GRID, false_rate, true_rate)
