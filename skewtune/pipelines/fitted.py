"""A fitted pipeline: from raw rows to calibrated probabilities and classes."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from skewtune.algorithms.calibration import Calibration, predict_class_scores
from skewtune.algorithms.decision import DecisionRule
from skewtune.stored_types import register_stored_type


@dataclass(eq=False, repr=False, kw_only=True)
class FittedPipeline:
    """What `fit_pipeline` returns. Its classes are the codes 0, 1, 2, ..."""

    #: None when the model takes the raw table itself.
    preparer: Any
    model: Any
    #: None when the model calibrates itself, or was not calibrated.
    calibration: Calibration | None
    #: None when the class is the model's own call.
    decision_rule: DecisionRule | None
    #: The input columns that prediction reads, in the training table's order.
    required_columns: list[str]
    #: The input columns that reach the classifier; None if nothing was selected.
    panel: list[str] | None = None
    #: Where the method departed from its definition, as predicates for the report.
    notes: list[str] = field(default_factory=list)
    best_params: dict[str, Any] = field(default_factory=dict)
    #: The best score that tuning saw. It is not an estimate of performance.
    tuning_score: float = np.nan
    #: The number of folds behind the calibration and the decision rule, or 0.
    calibration_fold_count: int = 0

    @property
    def selected_columns(self) -> list[str]:
        """The input columns that reach the classifier."""
        return self.required_columns if self.panel is None else self.panel

    @property
    def selects_features(self) -> bool:
        return self.panel is not None

    @property
    def threshold(self) -> float | None:
        """With two classes and a decision rule, the probability above which class 1 is called."""
        return None if self.decision_rule is None else self.decision_rule.threshold

    @property
    def gives_probabilities(self) -> bool:
        """False only for an uncalibrated model of margins."""
        return self.calibration is not None or hasattr(self.model, "predict_proba")

    @property
    def assay_transform(self) -> Any:
        """The fitted `AssayTransform`, or None for a user's own pipeline."""
        return getattr(self.preparer or self.model, "assay_", None)

    @property
    def assay(self) -> str:
        """The kind of assay that was recognised or requested."""
        return "none" if self.assay_transform is None else self.assay_transform.kind

    @property
    def assay_columns(self) -> list[str]:
        """The required columns that the per-sample transform applies to."""
        if self.assay == "none":
            return []
        names = (self.preparer or self.model).feature_names_in_[self.assay_transform.columns]
        return names[pd.Index(names).isin(self.required_columns)].tolist()

    def transform_assay(self, features: pd.DataFrame) -> pd.DataFrame:
        """Return the required columns after the per-sample transform, and otherwise raw."""
        if self.assay == "none":
            return features[self.required_columns]
        return (self.preparer or self.model).transform_assay(features)

    def predict_proba(self, features: pd.DataFrame) -> np.ndarray:
        """Return a calibrated probability for each raw row and class."""
        return self._calibrate_scores(self._prepare_rows(features))

    def classify(self, features: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return each raw row's class code, and its calibrated probability of every class."""
        X = self._prepare_rows(features)
        probabilities = self._calibrate_scores(X)
        if self.decision_rule is None:
            return np.asarray(self.model.predict(X)), probabilities
        return self.decision_rule.predict(probabilities), probabilities

    def _prepare_rows(self, features: pd.DataFrame) -> Any:
        return features if self.preparer is None else self.preparer.transform(features)

    def _calibrate_scores(self, X: Any) -> np.ndarray:
        scores = predict_class_scores(self.model, X)
        return scores if self.calibration is None else self.calibration.probabilities(scores)


register_stored_type("pipeline", [field.name for field in fields(FittedPipeline)])(FittedPipeline)
