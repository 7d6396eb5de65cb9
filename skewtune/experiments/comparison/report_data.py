"""The plain data of a comparison's report."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from skewtune.algorithms.preprocessing.assay import detect_assay
from skewtune.experiments.comparison.assessment import Assessment, get_metric_sign
from skewtune.experiments.comparison.verdict import Verdict
from skewtune.experiments.evaluation.pipeline_result import PipelineResult
from skewtune.experiments.evaluation.sections import describe_dataset
from skewtune.experiments.evaluation.study import Study
from skewtune.experiments.statistics.curves import compute_curves
from skewtune.experiments.statistics.scores import get_averaged_classes
from skewtune.pipelines.options import BASELINE
from skewtune.reports.text import ALPHA

#: In place of ``SharedSections.describe_results``, for a table on which every pipeline failed.
NO_SECTIONS: dict[str, Any] = {
    "covariates": None,
    "confounders": [],
    "subgroups": [],
    "permutation": None,
}

_MAX_CURVES = 5
_MAX_PLOTTED_FEATURES = 40
_MIN_STABLE_FREQUENCY = 0.8


def describe_pipelines(study: Study) -> dict[str, Any]:
    """Return what the methods paragraph says about the pipelines."""
    methods = {spec.method_name: spec.method for spec in study.specs}.values()
    settings = [spec.to_dict() for spec in study.specs if spec.method.takes_classifier]
    return {
        "settings": settings[0],
        "classifiers": list(dict.fromkeys(each["classifier"] for each in settings)),
        "paired_methods": [each.description for each in methods if each.takes_classifier],
        "standalone_methods": [each.description for each in methods if not each.takes_classifier],
    }


def describe_table(
    assessment: Assessment, verdict: Verdict, differences: pd.DataFrame
) -> dict[str, Any]:
    """Return one table's data. ``differences`` are its own, with adjusted p-values."""
    study, spec, selection = assessment.study, assessment.study.specs[0], assessment.selection
    assay = detect_assay(study.table.features, spec.assay, spec.covariates)
    selecting_spec = (assessment.selecting_result or assessment.results[0]).spec
    tests = differences[differences["metric"] == assessment.metric].to_dict("records")
    by_key = {(test["method"], test["classifier"]): test for test in tests}
    return {
        "dataset": describe_dataset(study.table, assay) | {"name": study.name},
        "fold_count": len(study.splits[0]),
        "verdict": asdict(verdict),
        "pipelines": [
            _describe_pipeline(result, verdict, by_key.get(result.spec.key))
            for result in assessment.results
        ],
        "described_label": assessment.ranked[0].spec.label if assessment.scored else None,
        "curves": [_compute_pooled_curves(result) for result in _select_plotted(assessment)],
        "selection": {
            "label": selecting_spec.label,
            "selector": selecting_spec.selector,
            "panel_size": max(round(selection.sum()) - len(spec.covariates), 0),
            "count": len(selection),
            "stable_count": (selection >= _MIN_STABLE_FREQUENCY).sum(),
            "frequencies": selection.head(_MAX_PLOTTED_FEATURES).to_dict(),
        },
        "tuning": [
            {
                "label": result.spec.label,
                "metrics": metrics,
                "tuning": result.fits["tuning_score"].mean(),
                "held_out": np.mean([result.estimates[metric].value for metric in metrics]),
            }
            for result in assessment.scored
            if (metrics := result.spec.method.tuned_for)
            and result.fits["tuning_score"].notna().any()
        ],
    }


def _describe_pipeline(
    result: PipelineResult, verdict: Verdict, test: dict[str, Any] | None
) -> dict[str, Any]:
    spec, status = result.spec, None
    if verdict.choice and not result.failed:
        status = "indistinguishable" if spec.key in verdict.indistinguishable else "worse"
    return {
        "method": spec.method_name,
        "classifier": spec.classifier_name,
        "label": spec.label,
        "status": "recommended" if spec.key == verdict.choice else status,
        "scores": None if result.failed else result.scores,
        "remarks": result.remarks,
        "change": test
        and {
            "value": test["difference"],
            **{key: test[key] for key in ("low", "high", "p_holm", "against")},
            "is_significant": test["p_holm"] < ALPHA,
            "is_gain": test["difference"] * get_metric_sign(test["metric"]) > 0,
        },
    }


def _select_plotted(assessment: Assessment) -> list[PipelineResult]:
    """Return the best pipelines and each classifier's baseline, as far as there is room."""
    ranked = assessment.ranked
    baselines = [result for result in ranked if result.spec.method_name == BASELINE]
    plotted = list(dict.fromkeys([*ranked[:2], *baselines[:2], *ranked]))[:_MAX_CURVES]
    return [result for result in ranked if result in plotted]


def _compute_pooled_curves(result: PipelineResult) -> dict[str, Any]:
    codes = get_averaged_classes(len(result.study.table.classes))
    folds = [fold.binarise_class(code) for fold in result.folds for code in codes]
    return compute_curves(folds, 1, len(result.repeats)) | {"label": result.spec.label}
