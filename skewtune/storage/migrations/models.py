"""Convert the contents of a version 1 model to the tagged dictionaries of version 2."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.svm import SVC

from skewtune.storage.migrations.archive import CLASS_KEY
from skewtune.storage.tagging import (
    TAG_KEY,
    UNFITTED_KEY,
    StoredFormError,
    convert_graph,
    is_parameter,
    map_children,
    validate_field_names,
)
from skewtune.tables.checks.profile import FeatureProfile

type State = dict[str, Any]

# Classes whose fields are unchanged; decoding validates them.
_TAGS = {
    "Calibration": "calibration",
    "C50Classifier": "c50_classifier",
    "KBoostedC50Classifier": "k_boosted_c50_classifier",
    "RBFNetworkClassifier": "rbf_network_classifier",
    "RUSBoostClassifier": "rusboost_classifier",
    "SMOTEBoostClassifier": "smoteboost_classifier",
    "Forest": "forest",
    "Projection": "version1.projection",
    "Softening": "version1.asinh_scaler",
}
# The fields of a fitted instance of each other class.
_FIELDS = {
    "TablePreparer": "scale n_features n_features_in_ selected_ sources_ categories_ medians_ "
    "centres_ spreads_",
    "WekaForest": "n_estimators random_state forest_ classes_",
    "MethodClassifier": "method classifier prepare budget random_state classes_ fitted_",
    "Fitted": "preparer model class_weights thresholds notes best_params tuning_score",
    "Recipe": "classifier features resampling settings",
    "Member": "recipe weight tuning_score model calibration",
    "Views": "preparer softening projections",
    "Blend": "views members calibration decision_weights",
    "AutoClassifier": "budget searcher repeats max_rows execution address n_jobs random_state "
    "verbose blend_ classes_ class_counts_ tried_ best_params_ best_score_ n_folds_ n_repeats_ "
    "n_rows_searched_ n_rows_fitted_ untested_classes_ n_features_in_",
}
_OPTIONAL_FIELDS = ("feature_names_in_", "_sklearn_output_config")
_ENSEMBLE_TAG = "version1.weighted_ensemble"


def migrate_model(content: State, description: State) -> tuple[State, State]:
    """Return the encoded parts and the description, from what `rewrite_archive`'s result holds."""
    validate_field_names("the model", content, ("pipeline", "calibration", "ranges"))
    validate_field_names("the description", description, ("classes", "rule", "facts", "schema"))
    content = convert_graph(content, _convert_value)
    pipeline = _build_pipeline(content["pipeline"]["fitted_"], content["calibration"], description)
    metadata, schema = description["facts"], description["schema"]
    numeric_columns = [name for name in schema["used"] if name not in schema["categories"]]
    sample_count = sum(metadata["counts"].values())
    profile = FeatureProfile.from_ranges(
        numeric_columns, content["ranges"], schema["categories"], sample_count
    )
    parts = {
        "pipeline": pipeline,
        "profile": vars(profile),
        "explainer": None,
        "training_rows": None,
    }
    settings = {name: metadata[name] for name in ("method", "classifier", "budget")}
    return parts, {
        "classes": description["classes"],
        "settings": settings | {"rule": description["rule"], "assay": "none", "covariates": []},
        "metadata": metadata | {"positive": _find_positive_class(description["classes"])},
        "schema": schema | {"read_options": {}, "sheet_features": [], "dropped": []},
    }


def _find_positive_class(classes: list[Any]) -> Any:
    """Version 1 did not record ``--positive``; of two classes, the second is the positive one."""
    return classes[1] if len(classes) == 2 else None


def _build_pipeline(fitted: State, calibration: State | None, description: State) -> State:
    preparer, model, metadata = fitted["preparer"], fitted["model"], description["facts"]
    decision_weights = None
    if preparer is None and isinstance(model, dict) and model[TAG_KEY] == _ENSEMBLE_TAG:
        preparer, decision_weights = model["preparer_"], model["decision_weights_"]
        model = model | {"preparer_": None, "n_features_in_": len(preparer["sources_"])}
    if fitted["class_weights"] is not None or fitted["thresholds"] is not None:
        adjustments = {name: fitted[name] for name in ("class_weights", "thresholds")}
        model = {TAG_KEY: "version1.adjusted_classifier", "model": model, **adjustments}
    if description["rule"] == "balanced":
        counts = np.array(list(metadata["counts"].values()))
        decision_weights = counts.sum() / counts
    elif description["rule"] != "method":
        raise StoredFormError(f"the rule {description['rule']!r} is unknown")
    rule = {TAG_KEY: "decision-rule", "weights": decision_weights}
    columns = description["schema"]["used"]
    return {
        TAG_KEY: "pipeline",
        "preparer": preparer,
        "model": model,
        "calibration": calibration,
        "decision_rule": None if decision_weights is None else rule,
        "required_columns": columns,
        "panel": columns if preparer["selected_"] else None,
        "notes": list(fitted["notes"]),
        "best_params": fitted["best_params"],
        "tuning_score": fitted["tuning_score"],
        "calibration_fold_count": metadata["calibration_folds"] or 0,
    }


def _convert_value(value: Any, convert_child: Callable[[Any], Any]) -> Any:
    if type(value) is not dict or CLASS_KEY not in value:
        return map_children(value, convert_child)
    name, state = value[CLASS_KEY], convert_child(value["state"])
    if name == "Nodes":
        fields = zip(("feature", "threshold", "left", "weights"), state, strict=True)
        return {TAG_KEY: "tree_nodes", **dict(fields)}
    # The metadata requests only concern fitting.
    state = {k: v for k, v in state.items() if k not in ("_sklearn_version", "_metadata_request")}
    is_estimator = name.endswith(("Classifier", "Preparer", "SVC", "WekaForest"))
    if is_estimator and all(map(is_parameter, state)):
        return _convert_template(name, state)
    if name in _TAGS:
        return {TAG_KEY: _TAGS[name], **state}
    if name in _FIELDS:
        validate_field_names(f"the type {name!r}", state, _FIELDS[name].split(), _OPTIONAL_FIELDS)
    return _convert_state(name, state)


def _convert_template(name: str, parameters: State) -> State | None:
    """Convert an unfitted estimator. Prediction never uses one, so a removed class becomes None."""
    if name == "TablePreparer":
        return _convert_preparer_parameters(parameters) | {UNFITTED_KEY: True}
    return {TAG_KEY: _TAGS[name], UNFITTED_KEY: True, **parameters} if name in _TAGS else None


def _convert_state(name: str, state: State) -> Any:
    match name:
        case "TablePreparer":
            return _convert_preparer(state)
        case "WekaForest":
            return state["forest_"]
        case "HardLabelSVC":
            svc = SVC.__new__(SVC)
            vars(svc).update(state)
            return {TAG_KEY: "hard_label_svc", "classes_": state["classes_"], "svc_": svc}
        case "Member":
            fields = {field: state[field] for field in ("weight", "model", "calibration")}
            view = state["recipe"]["features"]
            return {TAG_KEY: "version1.ensemble_member", "view": view, **fields}
        case "AutoClassifier":
            ensemble = state["blend_"]
            return {
                TAG_KEY: _ENSEMBLE_TAG,
                "classes_": state["classes_"],
                "n_features_in_": state["n_features_in_"],
                "preparer_": ensemble["views"]["preparer"],
                "scaler_": ensemble["views"]["softening"],
                "projections_": ensemble["views"]["projections"],
                "members_": ensemble["members"],
                "calibration_": ensemble["calibration"],
                "decision_weights_": ensemble["decision_weights"],
            }
    # The instance that holds this one takes what it needs from the fields.
    return state


def _convert_preparer_parameters(state: State) -> State:
    added = {"selector": "mrmr", "assay": "none", "covariates": (), "informative_missing": False}
    return {TAG_KEY: "table_preparer", **added, **state}


def _convert_preparer(state: State) -> State:
    """Version 1 had numbers (kind 0) and level indicators (kind 2), and no assay transform."""
    state = _convert_preparer_parameters(state)
    medians = state.pop("medians_")
    return state | {
        "fill_values_": medians,
        "kinds_": np.repeat(np.array([0, 2], np.int8), [len(medians), len(state["categories_"])]),
        "required_columns_": np.unique(state["sources_"]),
        "encodings_": [],
        "assay_": {
            TAG_KEY: "assay_transform",
            "kind": "none",
            "columns": np.empty(0, np.intp),
            "offset": 0.0,
            "normalises": False,
            "has_floor": False,
        },
    }
