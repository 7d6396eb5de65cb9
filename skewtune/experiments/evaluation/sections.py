"""The plain data of the report sections that ``compare``, ``fit`` and ``validate`` share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skewtune.algorithms.preprocessing.assay import AssayTransform
from skewtune.experiments.evaluation.analysis import Analysis, AnalysisResults
from skewtune.experiments.evaluation.confounding import Confounder, find_confounders
from skewtune.experiments.evaluation.controls import (
    CovariateBaseline,
    HeldOutLevels,
    PermutationTest,
)
from skewtune.experiments.evaluation.options import ReportOptions
from skewtune.experiments.evaluation.pipeline_result import PipelineResult
from skewtune.experiments.evaluation.strata import Strata, score_levels
from skewtune.experiments.evaluation.study import Study, get_group_codes
from skewtune.experiments.statistics.cohort import (
    RATE_METRICS,
    Cohort,
    compute_operating_points,
    compute_predictive_values,
)
from skewtune.experiments.statistics.curves import compute_curves
from skewtune.experiments.statistics.inference import Interval, count_independent_units
from skewtune.experiments.statistics.scores import HeldOutFold, get_averaged_classes
from skewtune.messages import format_count, format_names
from skewtune.pipelines.spec import PipelineSpec
from skewtune.storage.run_directory import get_package_versions
from skewtune.tables import Table

_FEW_UNITS = 10
_MAX_CURVE_CLASSES = 8


def describe_dataset(
    table: Table,
    assay: AssayTransform | None,
    classes: Sequence[str] | None = None,
    cohort: Cohort | None = None,
) -> dict[str, Any]:
    """Describe ``table`` and its checks; ``classes`` and ``cohort`` replace its labels and rows."""
    classes = classes or table.classes
    y, groups = table.y, get_group_codes(table)
    if cohort is not None:
        y, groups = cohort.predictions.y, None if groups is None else cohort.clusters
    units = count_independent_units(y, groups, len(classes))
    unit = "sample" if groups is None else "group"
    excluded_columns = defaultdict(list)
    for name, reason in table.set_aside.items():
        excluded_columns[reason].append(name)
    cautions = []
    if units.min() < _FEW_UNITS:
        cautions.append(
            f"Class {classes[int(units.argmin())]} has only {format_count(units.min(), unit)}, so "
            "the scores are imprecise and only a very large difference could show."
        )
    has_assay = assay is not None and assay.kind != "none"
    return {
        "name": table.name,
        "target": str(table.labels.name),
        "sample_count": len(y),
        "feature_count": table.features.shape[1],
        "classes": classes,
        "class_sizes": np.bincount(y, minlength=len(classes)),
        "group_column": None if table.groups is None else str(table.groups.name),
        "group_count": None if groups is None else len(np.unique(groups)),
        "missing_share": table.features.isna().to_numpy().mean(),
        "assay": f"Assay: {assay.describe()}." if assay and has_assay else None,
        "findings": table.findings,
        "notes": [
            note for note in table.notes if all(note != f["message"] for f in table.findings)
        ],
        "excluded_columns": {
            why: format_names(names, 10) for why, names in excluded_columns.items()
        },
        "cautions": cautions,
    }


def describe_design(
    studies: Sequence[Study], requested_folds: int, run_notes: Sequence[str]
) -> dict[str, Any]:
    """Describe the cross-validation and the software."""
    fold_counts = sorted({len(study.splits[0]) for study in studies})
    notes = [
        f"{count} folds were used instead of {requested_folds}, so that each holds every class."
        for count in fold_counts
        if count < requested_folds
    ]
    return {
        "fold_counts": fold_counts,
        "repeats": len(studies[0].splits),
        "seed": studies[0].seed,
        "versions": get_package_versions(),
        "notes": [*notes, *run_notes],
    }


def describe_performance(
    cohort: Cohort,
    folds: Sequence[HeldOutFold],
    scores: Mapping[str, Interval],
    classes: Sequence[str],
    *,
    threshold: float | None,
    prevalence: float | None,
) -> dict[str, Any]:
    """Return the curves, the operating points or each class's scores, and the confusion matrix."""
    repeat_count = len(cohort.rows) // cohort.class_sizes.sum()
    codes = [code for code in get_averaged_classes(len(classes)) if cohort.class_sizes[code]]
    points, by_class = [], {}
    if len(classes) == 2:
        own_scores = {name: scores[name] for name in RATE_METRICS}
        points.append({"label": "The model's own", "threshold": threshold, "scores": own_scores})
        if cohort.predictions.are_probabilities:
            points += compute_operating_points(cohort)
        for point in points if prevalence else ():
            rates: Any = point["scores"]
            point["at_prevalence"] = compute_predictive_values(
                rates["sensitivity"], rates["specificity"], prevalence or 0
            )
    else:
        for code in codes:
            binary = Cohort(cohort.predictions.binarise_class(code), cohort.rows, cohort.clusters)
            by_class[classes[code]] = binary.compute_scores(
                ("auc", *RATE_METRICS, "calibration_slope")
            )
    return {
        "scores": scores,
        "curves": [
            compute_curves(folds, code, repeat_count)
            | {"label": classes[code] if by_class else "The model"}
            for code in codes[:_MAX_CURVE_CLASSES]
        ],
        "operating_points": points,
        "prevalence": prevalence,
        "by_class": by_class,
        "repeat_count": repeat_count,
        "confusion": cohort.predictions.counts / repeat_count,
    }


def describe_subgroups(
    table: Table, cohort: Cohort, columns: Sequence[str]
) -> list[dict[str, Any]]:
    return [score_levels(cohort, Strata.from_column(table.get_column(name))) for name in columns]


@dataclass(frozen=True)
class SharedSections:
    """The sections on one cross-validated pipeline, and the analyses that they need."""

    options: ReportOptions
    covariate_baseline: CovariateBaseline
    permutation_test: PermutationTest
    confounders: list[tuple[Confounder, HeldOutLevels]]

    @classmethod
    def from_study(
        cls,
        study: Study,
        spec: PipelineSpec,
        options: ReportOptions,
        candidates: Sequence[PipelineSpec],
    ) -> Self:
        """Plan the sections for ``spec``, which was chosen among ``candidates``."""
        table = study.table
        confounders = find_confounders(table, table.y, options.batch, study.splits)
        return cls(
            options,
            CovariateBaseline(study, spec),
            PermutationTest(study, spec, candidates, options.permutations),
            [(each, HeldOutLevels(study, spec, each.strata)) for each in confounders],
        )

    @property
    def analyses(self) -> list[Analysis]:
        levels = [analysis for _, analysis in self.confounders]
        return [self.permutation_test, *levels, self.covariate_baseline]

    def describe_performance(
        self, result: PipelineResult, threshold: float | None = None
    ) -> dict[str, Any]:
        """Return the curves and thresholds. ``threshold`` is the final model's, if there is one."""
        return describe_performance(
            result.cohort,
            result.folds,
            result.scores,
            result.study.table.classes,
            threshold=threshold,
            prevalence=self.options.prevalence,
        )

    def describe_results(self, result: PipelineResult, results: AnalysisResults) -> dict[str, Any]:
        """Return the data of the other sections."""
        table, cohort = result.study.table, result.cohort
        return {
            "covariates": self.covariate_baseline.describe_results(
                results[self.covariate_baseline], result
            ),
            "confounders": [
                confounder.describe_confounder(cohort, analysis.describe_results(results[analysis]))
                for confounder, analysis in self.confounders
            ],
            "subgroups": describe_subgroups(table, cohort, self.options.subgroups),
            "permutation": self.permutation_test.describe_results(results[self.permutation_test]),
        }
