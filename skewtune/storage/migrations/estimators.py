"""Prediction-only forms of version 1 types that no present class reproduces exactly.

The arithmetic and constants here are part of the file format, and must never change.
"""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin

from skewtune.algorithms.calibration import Calibration, predict_class_scores
from skewtune.errors import InputError
from skewtune.stored_types import register_stored_type

_MAX_STANDARD_DEVIATIONS = 1000.0
_VOTE_OFFSET = 0.02
_PROBABILITY_OFFSET = 1e-6


@register_stored_type("version1.adjusted_classifier", ("model", "class_weights", "thresholds"))
@dataclass
class AdjustedClassifier:
    """A classifier whose uncalibrated scores are reweighted or compared with thresholds."""

    model: Any
    class_weights: np.ndarray | None
    thresholds: np.ndarray | None

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return a column of scores per class, which is what the stored calibration takes."""
        scores = predict_class_scores(self.model, X)
        if self.class_weights is None:
            return scores
        scores = scores * self.class_weights
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: np.ndarray) -> np.ndarray:
        thresholds = 0.0 if self.thresholds is None else self.thresholds
        return (self.decision_function(X) - thresholds).argmax(axis=1)


@register_stored_type("version1.asinh_scaler", ("medians", "deviations", "centres", "spreads"))
@dataclass
class AsinhScaler:
    """``asinh((x - median) / deviation)``, standardised, on the leading numeric columns."""

    medians: np.ndarray
    deviations: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        numbers, indicators = np.split(matrix, [len(self.medians)], axis=1)
        numbers = np.arcsinh((numbers - self.medians) / self.deviations)
        return np.hstack([(numbers - self.centres) / self.spreads, indicators])


@register_stored_type("version1.projection", ("columns", "factors", "components"))
@dataclass
class Projection:
    """Selects and scales columns, and projects them on principal components if it has any."""

    columns: np.ndarray
    factors: np.ndarray
    components: np.ndarray | None

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        matrix = matrix.take(self.columns, axis=1) * self.factors
        return matrix if self.components is None else matrix @ self.components


@register_stored_type("version1.ensemble_member", ("view", "weight", "model", "calibration"))
@dataclass
class EnsembleMember:
    """One classifier of a `WeightedEnsemble`, and the name of the projection that it takes."""

    view: str
    weight: float
    model: Any
    calibration: Calibration

    def predict_log_proba(self, matrix: np.ndarray) -> np.ndarray:
        if hasattr(self.model, "decision_function"):
            margins = self.model.decision_function(matrix)
            margins = np.outer(margins, (-0.5, 0.5)) if margins.ndim == 1 else margins
        else:
            margins = np.log(self.model.predict_proba(matrix) + _VOTE_OFFSET)
        return np.log(self.calibration.probabilities(margins) + _PROBABILITY_OFFSET)


@register_stored_type(
    "version1.weighted_ensemble",
    (
        *("classes_", "n_features_in_", "preparer_", "scaler_", "projections_", "members_"),
        *("calibration_", "decision_weights_"),
    ),
)
class WeightedEnsemble(ClassifierMixin, BaseEstimator):
    """A fitted version 1 ``AutoClassifier``: a weighted mean of log probabilities, recalibrated."""

    classes_: np.ndarray
    #: None if the rows are prepared already.
    preparer_: Any
    scaler_: AsinhScaler
    projections_: dict[str, Projection]
    members_: list[EnsembleMember]
    calibration_: Calibration
    decision_weights_: np.ndarray

    def fit(self, X: Any, y: Any) -> NoReturn:
        raise InputError("A version 1 ensemble can only predict; fit a new AutoClassifier.")

    def predict_proba(self, X: Any) -> np.ndarray:
        with config_context(transform_output="default"):
            standard = X if self.preparer_ is None else self.preparer_.transform(X)
            standard = np.clip(standard, -_MAX_STANDARD_DEVIATIONS, _MAX_STANDARD_DEVIATIONS)
            scaled = self.scaler_.transform(standard)
            views = {
                name: projection.transform(standard if name == "standard" else scaled)
                for name, projection in self.projections_.items()
            }
            logs = [m.weight * m.predict_log_proba(views[m.view]) for m in self.members_]
        return self.calibration_.probabilities(np.sum(logs, axis=0))

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[(self.predict_proba(X) * self.decision_weights_).argmax(axis=1)]
