"""The nested evaluation of the pipeline that ``fit`` ships."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import pandas as pd

from skewtune.errors import InputError
from skewtune.experiments.evaluation.analysis import run_analyses
from skewtune.experiments.evaluation.explanation import MAX_PERTURBED_COLUMNS, AdditiveExplainer
from skewtune.experiments.evaluation.features import FeatureAnalysis, OuterFolds
from skewtune.experiments.evaluation.options import ReportOptions
from skewtune.experiments.evaluation.pipeline_result import PipelineResult, tabulate_scores
from skewtune.experiments.evaluation.sections import (
    SharedSections,
    describe_dataset,
    describe_design,
)
from skewtune.experiments.evaluation.size_curves import LearningCurve, PanelCurve
from skewtune.experiments.evaluation.study import Study, make_repeated_splits
from skewtune.experiments.report_file import REPORT_FILE, ReportedResult
from skewtune.experiments.statistics import inference
from skewtune.pipelines import FittedPipeline, PipelineSpec
from skewtune.reports.summaries import Summary, summarise_fit
from skewtune.search.execution.config import ExecutionConfig
from skewtune.storage.json_text import normalise_json
from skewtune.storage.run_directory import RunDirectory
from skewtune.tables import Table

FILES = ("scores.csv", "features.csv", "panels.csv", REPORT_FILE, "folds")

_MAX_LISTED_PANEL = 200


class EvaluationError(InputError):
    """The pipeline failed in an outer fold, so it has no nested estimate."""


@dataclass(eq=False, repr=False)
class Evaluation(ReportedResult):
    """A pipeline's nested estimate. Printing it gives the plain summary.

    Attributes
    ----------
    scores : DataFrame
        ``dataset, method, classifier, metric, value, low, high``, with 95% intervals.
    features : DataFrame
        ``feature, importance, direction, selection_frequency``, the most important first.
    panels : DataFrame
        ``feature_count, metric, value, low, high``.
    report : dict
        Everything that the page shows, as JSON data.
    """

    scores: pd.DataFrame
    features: pd.DataFrame
    panels: pd.DataFrame
    report: dict[str, Any]

    def get_csv_files(self) -> dict[str, pd.DataFrame]:
        return {"scores.csv": self.scores, "features.csv": self.features, "panels.csv": self.panels}

    def build_summary(self) -> Summary:
        return summarise_fit(self.report)


def evaluate_pipeline(
    table: Table,
    spec: PipelineSpec,
    *,
    pipeline: FittedPipeline,
    explainer: AdditiveExplainer,
    folds: int,
    repeats: int,
    seed: int = 0,
    options: ReportOptions | None = None,
    execution_config: ExecutionConfig | None = None,
    run_directory: RunDirectory | None = None,
    verbose: bool | None = None,
) -> Evaluation:
    """Fit ``spec`` in the outer folds that `compare` would use, and describe the results.

    Parameters
    ----------
    table : Table
        After `ReportOptions.assign_roles` and the checks.
    spec : PipelineSpec
    pipeline, explainer : FittedPipeline, AdditiveExplainer
        The final model. They give its panel, threshold and odds ratios, and never a score.
    folds, repeats, seed, options, execution_config, verbose
        As in `compare`.
    run_directory : RunDirectory, optional
        Where each finished job is stored, and is found again on resuming.

    Raises
    ------
    EvaluationError
        If the pipeline fails in an outer fold.
    """
    study = Study(
        table.name, table, [spec], make_repeated_splits(table, folds, repeats, seed), seed
    )
    is_narrow = len(pipeline.required_columns) <= MAX_PERTURBED_COLUMNS
    outer_folds = OuterFolds(study, spec, "permutation" if is_narrow else "separation")
    panel_curve, learning_curve = PanelCurve(study, spec), LearningCurve(study, spec)
    sections = SharedSections.from_study(study, spec, options or ReportOptions(), [spec])
    results = run_analyses(
        [outer_folds, *sections.analyses, panel_curve, learning_curve],
        execution_config or ExecutionConfig(),
        run_directory,
        verbose,
    )
    result = PipelineResult(study, spec, results[outer_folds])
    if result.failed:
        remedy = "Choose a simpler pipeline, such as --classifier logistic with a fixed --features"
        if result.units.min() > len(study.splits[0]):
            remedy += ", or raise --folds so that each fold trains on more samples"
        raise EvaluationError(
            f"{spec.label} {result.remarks[0]}, so it has no nested estimate and no report. "
            f"{remedy}."
        )

    feature_analysis = FeatureAnalysis(result, pipeline, explainer)
    features = feature_analysis.tabulate_features()
    points = panel_curve.describe_results(results[panel_curve], result)
    chance_p_value = inference.compute_chance_p_value(result.estimates["auc"], result.units)
    fold_sizes = [len(names) or table.features.shape[1] for names in result.fits["selected"]]
    report = {
        "command": "fit",
        "dataset": describe_dataset(table, pipeline.assay_transform),
        "design": describe_design([study], folds, run_directory.notes if run_directory else ()),
        "pipeline": _describe_pipeline(result, pipeline),
        "beats_chance": chance_p_value < inference.ALPHA,
        "performance": sections.describe_performance(result, pipeline.threshold),
        **sections.describe_results(result, results),
        "features": feature_analysis.describe_features(features)
        | {"measure": outer_folds.importance_measure},
        "panels": {"points": points, "fold_sizes": fold_sizes},
        "learning_curve": learning_curve.describe_results(results[learning_curve], result),
    }
    panels = pd.DataFrame(
        [
            (point["feature_count"], metric, *interval.values())
            for point in points
            for metric, interval in point["scores"].items()
        ],
        columns=["feature_count", "metric", "value", "low", "high"],
    )
    scores = tabulate_scores(table.name, spec.method_name, spec.classifier_name, result.scores)
    return Evaluation(scores, features, panels, normalise_json(report))


def _describe_pipeline(result: PipelineResult, pipeline: FittedPipeline) -> dict[str, Any]:
    spec = result.spec
    return {
        "label": spec.label,
        "settings": spec.to_dict(),
        "method_description": spec.method.description,
        "takes_classifier": spec.method.takes_classifier,
        "members": getattr(pipeline.model, "member_records_", []),
        "tuned_parameters": {
            name: value
            for name, value in pipeline.best_params.items()
            if spec.method.runs_search and isinstance(value, Real) and name != "n_features"
        },
        "threshold": pipeline.threshold,
        "uses_selector": result.uses_selector,
        "panel": pipeline.selected_columns[:_MAX_LISTED_PANEL] if result.uses_selector else [],
        "selected_count": len(pipeline.selected_columns),
        "required_count": len(pipeline.required_columns),
        "remarks": [f"{spec.label} {remark}." for remark in result.remarks],
    }
