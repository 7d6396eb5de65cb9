"""Giving every class the same total weight, whatever a classifier's interface."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from skewtune.errors import InputError
from skewtune.stored_types import register_stored_type


@register_stored_type("reweighted-classifier", ["model", "weights"])
@dataclass(eq=False)
class ReweightedClassifier:
    """Multiplies a fitted model's probabilities by class weights: for k-NN, a weighted vote."""

    model: Any
    weights: np.ndarray

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        weighted = self.model.predict_proba(X) * self.weights
        return weighted / weighted.sum(axis=1, keepdims=True)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


def fit_with_class_weights(model: Any, y: np.ndarray, fit: Callable[..., Any]) -> Any:
    """Fit ``model`` by ``fit(**fit_params)``, with the weights reaching a pipeline's last step."""
    counts = np.bincount(y)
    weights = counts.mean() / counts
    prefix, last_step = "", model
    while isinstance(last_step, Pipeline):
        name, last_step = last_step.steps[-1]
        prefix += f"{name}__"
    if "class_weight" in last_step.get_params(deep=False):
        last_step.set_params(class_weight="balanced")
        fit()
    elif has_fit_parameter(last_step, "sample_weight"):
        fit(**{f"{prefix}sample_weight": weights[y]})
    elif hasattr(model, "predict_proba"):
        fit()
        return ReweightedClassifier(model, weights)
    else:
        raise InputError(f"{type(last_step).__name__} takes no weights and gives no probabilities.")
    return model
