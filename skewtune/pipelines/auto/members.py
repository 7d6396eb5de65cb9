"""Fitting one candidate, and reading margins from the result."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.utils.validation import has_fit_parameter

from skewtune.algorithms.calibration import predict_class_scores
from skewtune.algorithms.classifiers.margins import LogOddsClassifier
from skewtune.pipelines.auto.candidates import Candidate
from skewtune.pipelines.auto.features import FeatureMatrices
from skewtune.pipelines.auto.views import FeatureView, TrainingRows
from skewtune.pipelines.class_weights import fit_with_class_weights
from skewtune.stored_types import register_stored_type

# The class frequencies times this are added to probabilities, since a vote of 0 is no certainty.
_PRIOR_SHARE = 0.1


@register_stored_type("ensemble_member", ("view", "model", "frequencies"))
@dataclass
class Member:
    """A fitted view and classifier."""

    view: FeatureView
    model: Any
    #: The class frequencies that the classifier learned from, after resampling or weighting.
    frequencies: np.ndarray

    @classmethod
    def fit(
        cls, candidate: Candidate, training: TrainingRows, test_rows: np.ndarray | None = None
    ) -> tuple[Self, np.ndarray | None]:
        """Return the member, and its margins for the ``test_rows`` of the same matrices."""
        view = training.fit_view(candidate.features)
        matrix = view.transform(training.matrices)
        X, y, groups = matrix[training.rows], training.y, training.groups
        model = candidate.definition.make_estimator(training.seed)
        model.set_params(**dict(candidate.settings))
        # scikit-learn keeps these settings for each thread.
        with config_context(enable_metadata_routing=False, transform_output="default"):
            if candidate.sampler and np.bincount(y).min() > 1:
                X, y = candidate.sampler(random_state=training.seed).fit_resample(X, y)
                groups = None
            frequencies = np.bincount(y) / len(y)
            takes_groups = groups is not None and has_fit_parameter(model, "groups")
            options = {"groups": groups} if takes_groups else {}
            if candidate.resampling == "weights":
                fit = model.fit
                model = fit_with_class_weights(
                    model, y, lambda **extra: fit(X, y, **options, **extra)
                )
                frequencies[:] = 1 / len(frequencies)
            else:
                model.fit(X, y, **options)
            member = cls(view, model, frequencies)
            return member, None if test_rows is None else member._compute_margins(matrix[test_rows])

    def predict_margins(self, matrices: FeatureMatrices) -> np.ndarray:
        """Return a column per class, on the scale of log odds; 0 means the class frequencies."""
        return self._compute_margins(self.view.transform(matrices))

    def compute_importances(self) -> np.ndarray:
        """Return the share of each of ``view.columns``."""
        importances = getattr(self.model, "feature_importances_", None)
        if hasattr(self.model, "coef_"):
            scales = self.view.weights
            if self.view.splines is not None:
                scales = np.concatenate([scales, np.tile(scales[self.view.splines] / 2, 2)])
            coefficients = np.linalg.norm(np.atleast_2d(self.model.coef_), axis=0)
            importances = coefficients * scales if self.view.landmarks is None else None
        shares = self.view.aggregate_importances(importances)
        return shares / (shares.sum() or 1.0)

    def _compute_margins(self, X: np.ndarray) -> np.ndarray:
        frequencies = self.frequencies
        if isinstance(self.model, LogOddsClassifier):
            margins = self.model.decision_function(X)
            log_odds = np.log(frequencies / (1 - frequencies))
            is_binary = margins.ndim == 1
            scores = np.outer(margins - log_odds[1], (0, 1)) if is_binary else margins - log_odds
        elif hasattr(self.model, "predict_proba"):
            scores = np.log(self.model.predict_proba(X) / frequencies + _PRIOR_SHARE)
        else:
            scores = predict_class_scores(self.model, X) / (2 if len(frequencies) == 2 else 1)
        return scores - scores.mean(axis=1, keepdims=True)
