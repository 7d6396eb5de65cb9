"""Resampling training rows and fitting a classifier to them, with tuned parameters fixed."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from skewtune.algorithms.inner_folds import Fold
from skewtune.algorithms.samplers.spectral_smote import PlainSMOTEWarning
from skewtune.pipelines.class_weights import fit_with_class_weights
from skewtune.pipelines.data import PreparedData, TrainingData
from skewtune.pipelines.spec import PipelineSpec
from skewtune.pipelines.tuning import Tuning


@dataclass(frozen=True)
class TrainingRows:
    """Prepared rows. ``groups`` is None without groups, and once a row is synthetic."""

    X: Any
    y: np.ndarray
    groups: np.ndarray | None
    notes: tuple[str, ...] = ()

    def take(self, rows: np.ndarray) -> TrainingRows:
        groups = None if self.groups is None else self.groups[rows]
        return TrainingRows(self.X[rows], self.y[rows], groups)


def fit_estimator(
    spec: PipelineSpec,
    data: TrainingData,
    prepared: PreparedData,
    tuning: Tuning,
    fold: Fold | None = None,
) -> tuple[Any, tuple[str, ...]]:
    """Return the model of all rows, or of an inner fold's training rows, and any notes."""
    method = spec.method
    if fold is None:
        indices, rows = np.arange(len(data.y)), TrainingRows(prepared.X, data.y, data.groups)
    else:
        groups = None if data.groups is None else data.groups[fold.train]
        indices, rows = fold.train, TrainingRows(fold.X_train, fold.y_train, groups)

    if tuning.rows is not None:
        is_selected = np.isin(indices, tuning.rows)
        # A class whose selected rows are all held out takes part whole.
        is_selected |= ~np.isin(rows.y, rows.y[is_selected])
        rows = rows.take(np.flatnonzero(is_selected))
    elif method.sampler is not None:
        # Tuning chose parameters that suit its own random draws on the folds, so those differ.
        seed = data.seed if fold is None else (data.seed + 1) % 2**32
        sampler = method.sampler(random_state=seed, **tuning.params)
        key = indices.tobytes(), repr(tuning.params)
        rows = prepared.get_or_compute(method.sampler, key, lambda: resample_rows(sampler, rows))

    if method.estimator is not None:
        model = method.estimator(spec, data.seed)
    elif method.classifier is not None:
        model = method.classifier(random_state=data.seed, **tuning.params)
    else:
        model = data.create_classifier(spec.classifier)
    if method.uses_class_weights:
        return fit_with_class_weights(
            model, rows.y, lambda **params: _call(model, "fit", rows, **params)
        ), ()
    _call(model, "fit", rows)
    return model, rows.notes


def resample_rows(sampler: Any, rows: TrainingRows) -> TrainingRows:
    """Apply a sampler, and report its departures from its definition as notes."""
    with warnings.catch_warnings(action="ignore", category=PlainSMOTEWarning):
        X, y = _call(sampler, "fit_resample", rows)
    notes = tuple(getattr(sampler, "notes_", ()))
    if len(getattr(sampler, "fallback_classes_", ())):
        notes += ("fell back to plain SMOTE",)
    indices = getattr(sampler, "sample_indices_", None)
    groups = None if indices is None or rows.groups is None else rows.groups[indices]
    return TrainingRows(X, y, groups, notes)


def _call(estimator: Any, name: str, rows: TrainingRows, **params: Any) -> Any:
    """Call a fitting method, with the groups if any step asks for them."""
    # Rows are shared between pipelines, and a user's estimator may modify its input.
    is_trusted = type(estimator).__module__.startswith("skewtune.")
    arguments = (rows.X, rows.y) if is_trusted else (rows.X.copy(), rows.y.copy())
    method = getattr(estimator, name)
    if rows.groups is not None:
        if name == "fit" and has_fit_parameter(estimator, "groups"):
            return method(*arguments, groups=rows.groups, **params)
        with config_context(enable_metadata_routing=True):
            if not params and get_routing_for_object(estimator).consumes(name, ["groups"]):
                return method(*arguments, groups=rows.groups)
    return method(*arguments, **params)
