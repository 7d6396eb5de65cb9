"""A finished comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from skewtune.experiments.comparison import report_data
from skewtune.experiments.comparison.assessment import Assessment, get_metric_sign
from skewtune.experiments.comparison.fit_command import format_fit_command
from skewtune.experiments.comparison.verdict import Verdict, build_verdict
from skewtune.experiments.evaluation.analysis import AnalysisResults
from skewtune.experiments.evaluation.sections import SharedSections, describe_design
from skewtune.experiments.report_file import REPORT_FILE, render_report, write_report_files
from skewtune.experiments.statistics.inference import adjust_holm
from skewtune.experiments.statistics.ranks import Ranking, rank_methods
from skewtune.pipelines.spec import format_label
from skewtune.reports.summaries import describe_confounding, describe_extra_tests
from skewtune.storage.json_text import normalise_json
from skewtune.storage.run_directory import RunDirectory

FILES = ("scores.csv", "differences.csv", "predictions.parquet", REPORT_FILE, "folds")


class Comparison:
    """What `compare` found. Printing it gives the verdicts.

    Attributes
    ----------
    scores : DataFrame
        ``dataset, method, classifier, metric, value, low, high``, with 95% intervals. A pipeline
        that failed on any fold has no values.
    differences : DataFrame
        Each pipeline minus its baseline, with the interval, ``p`` and ``p_holm``.
    predictions : DataFrame
        A row per method, classifier, repeat and sample.
    verdicts : list of Verdict
        One per table, with the ``choice`` to fit, those ``indistinguishable`` from it, and the
        ``winners`` over the baseline.
    ranking : Ranking or None
        Mean ranks and Friedman's test, if there are several tables.
    report : dict
        Everything that the page shows, as JSON data.
    path : Path or None
        The directory that holds the files.
    """

    def __init__(
        self,
        assessments: Sequence[Assessment],
        settings: Mapping[str, Any],
        sections: Mapping[Assessment, SharedSections],
        analysis_results: AnalysisResults,
        run_directory: RunDirectory | None,
    ) -> None:
        self.assessments, self.settings = assessments, settings
        self.metric: str = settings["metric"]
        self.path: Path | None = run_directory.path if run_directory else None
        self._sections, self._analysis_results = sections, analysis_results
        self._notes = run_directory.notes if run_directory else []

    @cached_property
    def _section_data(self) -> dict[Assessment, dict[str, Any]]:
        return dict.fromkeys(self.assessments, report_data.NO_SECTIONS) | {
            each: sections.describe_results(each.ranked[0], self._analysis_results)
            for each, sections in self._sections.items()
        }

    @cached_property
    def scores(self) -> pd.DataFrame:
        return pd.concat([each.scores for each in self.assessments], ignore_index=True)

    @cached_property
    def differences(self) -> pd.DataFrame:
        frame = pd.concat([each.differences for each in self.assessments], ignore_index=True)
        frame = frame.astype(dict.fromkeys(["difference", "low", "high", "p"], float))
        # One family over all tables, or more tables would mean more false winners.
        return frame.assign(p_holm=frame.groupby("metric")["p"].transform(adjust_holm))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        frames = [frame for each in self.assessments for frame in each.tabulate_predictions()]
        return pd.concat(frames or [pd.DataFrame()], ignore_index=True)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        verdicts = []
        for assessment, sections in self._section_data.items():
            verdict = build_verdict(assessment, self._get_differences(assessment))
            details = (*verdict.details, *describe_extra_tests(sections))
            warnings = tuple(describe_confounding(sections["confounders"]))
            verdicts.append(replace(verdict, details=details, warnings=warnings))
        return verdicts

    @cached_property
    def ranking(self) -> Ranking | None:
        rows = self.scores[self.scores["metric"] == self.metric]
        scores = pd.DataFrame(
            {format_label(row.method, row.classifier): row.value for row in table.itertuples()}
            for _, table in rows.groupby("dataset", sort=False)
        ).dropna(axis=1)
        return (
            rank_methods(scores * get_metric_sign(self.metric)) if min(scores.shape) > 1 else None
        )

    @cached_property
    def report(self) -> dict[str, Any]:
        studies = [each.study for each in self.assessments]
        report = {
            "command": "compare",
            "metric": self.metric,
            "design": describe_design(studies, self.settings["folds"], self._notes),
            **report_data.describe_pipelines(studies[0]),
            "ranking": self.ranking
            and vars(self.ranking) | {"mean_ranks": self.ranking.mean_ranks.to_dict()},
            "tables": list(map(self._describe_table, self.assessments, self.verdicts, strict=True)),
        }
        return normalise_json(report)

    def to_html(self) -> str:
        """Return the report, a page that needs no other file."""
        return render_report(self.report)

    def write_files(self, run_directory: RunDirectory) -> None:
        """Write the files, and finish the run."""
        run_directory.write_csv("scores.csv", self.scores)
        run_directory.write_csv("differences.csv", self.differences)
        run_directory.write_parquet("predictions.parquet", self.predictions)
        write_report_files(self.report, run_directory)
        tables = list(map(_summarise_table, self.assessments, self.report["tables"], strict=True))
        run_directory.write_summary({"tables": tables, "ranking": self.report["ranking"]})

    def __repr__(self) -> str:
        return "\n".join(f"{verdict.dataset}: {verdict}" for verdict in self.verdicts)

    def _get_differences(self, assessment: Assessment) -> pd.DataFrame:
        return self.differences[self.differences["dataset"] == assessment.study.name]

    def _describe_table(self, assessment: Assessment, verdict: Verdict) -> dict[str, Any]:
        table = report_data.describe_table(assessment, verdict, self._get_differences(assessment))
        table |= self._section_data[assessment] | {"performance": None, "fit_command": None}
        if assessment.scored:
            best = assessment.ranked[0]
            table["performance"] = self._sections[assessment].describe_performance(best)
            if verdict.choice is not None:
                table["fit_command"] = format_fit_command(
                    assessment.study, best.spec, self.settings
                )
        return table


def _summarise_table(assessment: Assessment, table: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **table["verdict"],
        **{key: table[key] for key in ("fit_command", "confounders", "subgroups", "permutation")},
        "covariate_gain": table["covariates"] and table["covariates"]["differences"],
        "classes": assessment.study.table.classes,
        "folds": table["fold_count"],
        "findings": table["dataset"]["findings"],
        "failed": [result.spec.key for result in assessment.results if result.failed],
        "remarks": {each.spec.label: each.remarks for each in assessment.results if each.remarks},
        "selection_frequency": assessment.selection.to_dict(),
        "cpu_seconds": assessment.fits["cpu_seconds"].sum(),
    }
