"""A fitted pipeline, and what it needs to know about new samples."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.experiments.evaluation.api import Evaluation
from skewtune.experiments.evaluation.explanation import AdditiveExplainer
from skewtune.experiments.evaluation.row_hashes import TrainingRowHashes
from skewtune.messages import format_count, format_names
from skewtune.pipelines.fitted import FittedPipeline
from skewtune.storage import model_file
from skewtune.tables import Samples
from skewtune.tables.checks.assay_scale import describe_assay_change
from skewtune.tables.checks.shift import FeatureProfile, ShiftResult, check_shift
from skewtune.tables.new_samples import Schema, read_new_samples
from skewtune.tables.table import coerce_features

_PARTS = ("pipeline", "explainer", "training_rows")
_DESCRIPTION = ("classes", "settings", "metadata")


@dataclass(kw_only=True, eq=False, repr=False)
class Model:
    """A final model, from `fit_model` or `load_model`.

    Its methods take a path, a DataFrame or an array. Features are found by name, in any order and
    either orientation; an array has the training table's columns in their order. Further keywords
    are ``allow_shift``, ``labels`` (the sheet that holds the covariates) and those of `read_table`.

    Attributes
    ----------
    pipeline : FittedPipeline
        Its classes are indices into ``classes``.
    classes : list
        Of two, the second is the positive one.
    settings : dict
        The `PipelineSpec`, as JSON data.
    schema : Schema
        ``schema.used`` lists the features that new samples must have.
    profile : FeatureProfile
        The training distribution of the features that reach the classifier.
    metadata : dict
        The class counts, seed, tuned parameters, notes and package versions of the fit.
    evaluation : Evaluation or None
        The nested estimate, if `fit_model` has just computed one.
    path : Path or None
        The directory that `fit_model` has just written.
    """

    pipeline: FittedPipeline
    classes: list[Any]
    settings: dict[str, Any]
    schema: Schema
    profile: FeatureProfile
    metadata: dict[str, Any]
    #: None in a model of format version 1, as is ``training_rows``.
    explainer: AdditiveExplainer | None
    training_rows: TrainingRowHashes | None
    evaluation: Evaluation | None = None
    path: Path | None = None

    def __repr__(self) -> str:
        features = format_count(len(self.schema.used), "feature")
        return f"<Model {self.settings['method']!r}: {features} -> {self.classes}>"

    def predict(self, data: Any, *, threshold: float | None = None, **options: Any) -> pd.Series:
        """Return each sample's class, by id."""
        return self.predictions(data, threshold=threshold, explain=False, **options)["predicted"]

    def predict_proba(self, data: Any, **options: Any) -> pd.DataFrame:
        """Return each sample's calibrated probabilities, by id, with a column per class."""
        result = self.predictions(data, explain=False, **options)
        return result.iloc[:, 1 : 1 + len(self.classes)].set_axis(self.classes, axis=1)

    def predictions(
        self,
        data: Any,
        *,
        threshold: float | None = None,
        allow_shift: bool = False,
        explain: bool = True,
        **options: Any,
    ) -> pd.DataFrame:
        """Return ``predicted``, each ``probability_CLASS``, ``out_of_range`` and ``top_features``.

        With two classes, ``threshold`` replaces the model's rule: a sample is positive from that
        probability on. Changed units or levels raise `InputError` unless ``allow_shift`` is set.
        ``explain=False`` omits ``top_features``. ``attrs["notes"]`` lists what was unusual.
        """
        if threshold is not None and (len(self.classes) != 2 or not 0 <= threshold <= 1):
            raise InputError("--threshold takes a probability, and needs a model of two classes.")
        samples = self.read_samples(data, **options)
        features = samples.features
        shift = self.check_shift(features, allow_shift=allow_shift)
        codes, probabilities = self.pipeline.classify(features)
        if threshold is not None:
            codes = (probabilities[:, 1] >= threshold).astype(int)
        names = [f"probability_{name}" for name in self.classes]
        result = pd.DataFrame(probabilities, features.index, names)
        result.insert(0, "predicted", np.array(self.classes)[codes])
        result["out_of_range"] = shift.out_of_range
        if explain:
            explainer = self.explainer
            result["top_features"] = (
                explainer.format_top_features(features, codes) if explainer else ""
            )
        result.attrs["notes"] = samples.notes + shift.notes
        return result

    def read_samples(self, data: Any, **options: Any) -> Samples:
        """Return the features that the model needs, read as its training table was."""
        samples = read_new_samples(self._coerce_source(data), self.schema, **options)
        features = samples.features
        is_missing = features.isna().to_numpy()
        if (is_empty := is_missing.all(axis=1)).any() and features.shape[1] > 1:
            raise InputError(
                f"Sample {format_names(features.index[is_empty])} has no value for any "
                "feature that the model uses. Remove it from the table."
            )
        if is_missing.any():
            columns = format_names(features.columns[is_missing.any(axis=0)])
            cell_count = format_count(is_missing.sum(), "missing cell")
            samples.notes.append(f"Imputed {cell_count}, in {columns}.")
        return samples

    def check_shift(self, features: pd.DataFrame, *, allow_shift: bool = False) -> ShiftResult:
        """Compare the result of `read_samples` with the training distribution."""
        pipeline, change = self.pipeline, ""
        if names := pipeline.assay_columns:
            values, normalises = (
                features[names].to_numpy(float),
                pipeline.assay_transform.normalises,
            )
            change = describe_assay_change(self.profile.assay_scale, values, normalises)
        transformed = pipeline.transform_assay(features)
        return check_shift(self.profile, transformed, allow_shift=allow_shift, assay_change=change)

    def describe(self) -> list[str]:
        """Return a few sentences on what was fitted and how it decides."""
        settings, metadata, schema = self.settings, self.metadata, self.schema
        name = " with ".join(filter(None, (settings["method"], metadata["classifier"])))
        sample_count = format_count(sum(metadata["counts"].values()), "sample")
        used_count = len(self.pipeline.selected_columns)
        lines = [
            f"Fitted method {name} to {sample_count}. It uses {used_count:,} of "
            f"{format_count(len(schema.features), 'feature')}"
            + f", and needs {len(schema.used):,} as input" * (len(schema.used) > used_count)
            + "."
        ]
        if (assay := self.pipeline.assay_transform) and assay.kind != "none":
            lines.append(f"Assay: {assay.describe()}.")
        if fold_count := self.pipeline.calibration_fold_count:
            groups = f" that keep each {metadata['groups']!r} whole" * bool(metadata["groups"])
            lines.append(
                f"Probabilities are calibrated on real samples, in {fold_count} folds{groups}."
            )
        return [*lines, self.describe_rule(), *metadata["notes"]]

    def describe_rule(self, threshold: float | None = None) -> str:
        """Return a sentence on how a class is chosen."""
        subject = f"A sample is called {self.classes[-1]!r}"
        if threshold is not None:
            return f"{subject} from a probability of {threshold:.3g} on."
        if self.pipeline.decision_rule is None:
            return "Classes are chosen by the method's own rule."
        if self.pipeline.threshold is not None:
            return f"{subject} when its probability exceeds {self.pipeline.threshold:.3g}."
        weights = self.pipeline.decision_rule.weights
        listed = ", ".join(f"{weight:.3g}" for weight in weights / weights.min())
        return f"A sample gets the class with the largest probability times its weight ({listed})."

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as a skops file, which must not exist yet."""
        parts = {name: getattr(self, name) for name in _PARTS} | {"profile": vars(self.profile)}
        description = {name: getattr(self, name) for name in _DESCRIPTION}
        model_file.write_model(
            Path(path).expanduser(), parts, description | {"schema": vars(self.schema)}
        )

    def _coerce_source(self, data: Any) -> str | PathLike[str] | pd.DataFrame:
        if isinstance(data, Samples):
            return data.features
        if isinstance(data, str | PathLike | pd.DataFrame):
            return data
        if hasattr(data, "columns"):
            return coerce_features(data)
        if np.ndim(data) != 2 or np.shape(data)[1] != len(self.schema.features):
            raise InputError(
                f"The array has shape {np.shape(data)}, but the model was fitted to "
                f"{len(self.schema.features):,} columns. Give them all, or a DataFrame with names."
            )
        return coerce_features(data).set_axis(self.schema.features, axis=1)


def load_model(path: str | PathLike[str], *, trusted: Iterable[str] = ()) -> Model:
    """Load a model without running any code from the file.

    Parameters
    ----------
    path : path
        A file from `Model.save`, or the directory that ``skewtune fit`` wrote.
    trusted : iterable of str
        Full names of further types to accept, for a model fitted with a classifier of your own.
    """
    path = Path(path).expanduser()
    path = path / model_file.FILE_NAME if path.is_dir() else path
    parts, description = model_file.read_model(path, trusted)
    stored = parts | description
    _validate_fields(path, "model", stored, [*_PARTS, *_DESCRIPTION, "profile", "schema"])
    if not isinstance(stored["pipeline"], FittedPipeline):
        raise model_file.make_not_a_model_error(path)
    for name, cls in (("profile", FeatureProfile), ("schema", Schema)):
        _validate_fields(path, name, stored[name], [field.name for field in fields(cls)])
        stored[name] = cls(**stored[name])
    return Model(**stored)


def _validate_fields(path: Path, owner: str, stored: Any, expected: Iterable[str]) -> None:
    names = stored.keys() if isinstance(stored, dict) else set()
    if differences := sorted(names ^ set(expected)):
        raise InputError(
            f"{path.name} is damaged: its {owner} has missing or unknown fields "
            f"({format_names(differences)}). Copy it again, or fit the model again."
        )
