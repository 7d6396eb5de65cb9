"""Fitting a `PipelineSpec`: tuning, the classifier, calibration and the decision rule."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skewtune.algorithms import decision
from skewtune.algorithms.calibration import Calibration, LabelledScores, predict_class_scores
from skewtune.algorithms.inner_folds import Fold
from skewtune.pipelines.data import PreparedData, TrainingData
from skewtune.pipelines.fitted import FittedPipeline
from skewtune.pipelines.panels import find_minimal_panel_size
from skewtune.pipelines.spec import PipelineSpec
from skewtune.pipelines.steps import fit_estimator
from skewtune.pipelines.tuning import Tuning, tune_method

#: Tried when the usual inner folds leave a method too few rows of a class to train on.
_FALLBACK_FOLD_COUNT = 10
_MAX_INTERCEPT_ROWS = 10_000


class CalibrationError(ValueError):
    """No inner folds could be fitted, so there are no held-out scores to calibrate on."""


def fit_pipeline(spec: PipelineSpec, data: TrainingData, *, strict: bool = False) -> FittedPipeline:
    """Fit every step of ``spec`` to ``data``, and to nothing else.

    Tuning runs once. Calibration and the decision rule use real rows held out by inner folds, in
    which preprocessing, resampling and the classifier are refitted with the tuned parameters.

    If a class is too small for that, ``strict`` raises `CalibrationError`; otherwise the pipeline
    is left uncalibrated, with a note.
    """
    spec.validate_class_count(int(data.y.max()) + 1)
    chosen: dict[str, Any] = {}
    if spec.n_features == "minimal":
        chosen["n_features"] = find_minimal_panel_size(spec, data)
        spec = replace(spec, **chosen)
    prepared = data.prepare(None if spec.method.estimator else spec.create_preparer())
    tuning = tune_method(spec, data)
    model, notes = fit_estimator(spec, data, prepared, tuning)
    pipeline = FittedPipeline(
        preparer=prepared.preparer,
        model=model,
        calibration=None,
        decision_rule=None,
        **_find_columns(prepared.preparer or model, data),
        notes=[*tuning.notes, *notes],
        best_params=chosen | tuning.params,
        tuning_score=tuning.score,
    )
    if not spec.calibrate:
        return pipeline

    priors = np.bincount(data.y) / len(data.y)
    # A model's own held-out rows are valid only if nothing was selected or resampled before it.
    if spec.method.estimator and hasattr(model, "held_out_probabilities_"):
        pipeline.best_params |= model.best_params_
        pipeline.calibration_fold_count = model.n_folds_
        if spec.rule != "balanced" and not (spec.sensitivity or spec.specificity):
            pipeline.decision_rule = model.decision_rule_
            return pipeline
        is_held_out = ~np.isnan(model.held_out_probabilities_[:, 0])
        probabilities, y = model.held_out_probabilities_[is_held_out], data.y[is_held_out]
    else:
        try:
            probabilities, y = _calibrate_pipeline(pipeline, spec, data, prepared, tuning)
        except CalibrationError:
            if strict:
                raise
            pipeline.notes.append("used its own uncalibrated call, as a class was too small")
            return pipeline
    _fit_decision_rule(pipeline, spec, probabilities, y, priors)
    return pipeline


def _find_columns(step: Any, data: TrainingData) -> dict[str, Any]:
    """Return the names of the columns that the first step reads, and of those that it passes on."""
    names = data.features.columns
    if not hasattr(step, "required_columns_"):
        return {"required_columns": names.tolist()}
    required, selected = np.unique(step.required_columns_), np.unique(step.sources_)
    panel = None if len(selected) == len(names) else names[selected].tolist()
    return {"required_columns": names[required].tolist(), "panel": panel}


def _calibrate_pipeline(
    pipeline: FittedPipeline,
    spec: PipelineSpec,
    data: TrainingData,
    prepared: PreparedData,
    tuning: Tuning,
) -> LabelledScores:
    """Set the pipeline's calibration, and return the held-out rows' probabilities and classes."""

    def fit_folds(folds: Sequence[Fold]) -> list[tuple[Fold, Any]]:
        return [(fold, fit_estimator(spec, data, prepared, tuning, fold)[0]) for fold in folds]

    def score_folds(fits: list[tuple[Fold, Any]]) -> np.ndarray:
        return np.vstack([predict_class_scores(model, fold.X_test) for fold, model in fits])

    try:
        scores = score_folds(fits := fit_folds(prepared.folds))
    except ValueError:
        try:
            scores = score_folds(fits := fit_folds(prepared.make_folds(_FALLBACK_FOLD_COUNT)))
        except ValueError as error:
            raise CalibrationError(str(error)) from error
    y = np.concatenate([fold.y_test for fold, _ in fits])
    calibration = Calibration.fit(scores, y, margins=not pipeline.gives_probabilities)
    pipeline.calibration = calibration.transfer_intercepts(
        [_score_training_rows(model, fold.X_train, fold.y_train) for fold, model in fits],
        _score_training_rows(pipeline.model, prepared.X, data.y),
    )
    pipeline.calibration_fold_count = len(fits)
    return calibration.probabilities(scores), y


def _score_training_rows(model: Any, X: Any, y: np.ndarray) -> LabelledScores:
    """Score a model's real training rows, or an even sample of each class's if they are many."""
    step = -(-len(y) // _MAX_INTERCEPT_ROWS)
    if step == 1:
        return predict_class_scores(model, X), y
    rows = np.concatenate([np.flatnonzero(y == code)[::step] for code in np.unique(y)])
    return predict_class_scores(model, X.take(rows, axis=0)), y[rows]


def _fit_decision_rule(
    pipeline: FittedPipeline,
    spec: PipelineSpec,
    probabilities: np.ndarray,
    y: np.ndarray,
    priors: np.ndarray,
) -> None:
    if spec.sensitivity:
        pipeline.decision_rule = decision.fit_sensitivity_rule(probabilities, y, spec.sensitivity)
    elif spec.specificity:
        pipeline.decision_rule = decision.fit_specificity_rule(probabilities, y, spec.specificity)
    elif spec.rule == "balanced":
        pipeline.decision_rule = decision.make_balanced_rule(priors)
    elif spec.method.tunes_threshold:
        pipeline.decision_rule, pipeline.tuning_score = decision.fit_f1_rule(probabilities, y)
        if pipeline.threshold is not None:
            pipeline.best_params["threshold"] = pipeline.threshold
    elif spec.rule == "mcc":
        pipeline.decision_rule = decision.fit_mcc_rule(probabilities, priors)
