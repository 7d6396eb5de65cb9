"""The base of the analyses that fit a pipeline again, as independent, stored jobs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from skewtune.experiments.evaluation.running import JobConfig, run_stored_jobs
from skewtune.experiments.evaluation.study import Study
from skewtune.pipelines.spec import PipelineSpec
from skewtune.search.execution.config import ExecutionConfig
from skewtune.storage.run_directory import RunDirectory


@dataclass(frozen=True, eq=False)
class Analysis(ABC):
    """A set of jobs on one study and one of its pipelines."""

    study: Study
    spec: PipelineSpec

    @property
    def name(self) -> str:
        """Identifies the analysis's stored jobs, with the table and the pipeline."""
        return type(self).__name__

    @abstractmethod
    def list_jobs(self) -> list[dict[str, int]]:
        """Return the keyword arguments of each call of ``run_job``."""

    @abstractmethod
    def run_job(self, *args: Any, **kwargs: Any) -> pd.DataFrame:
        """Run one job, in any process."""

    def list_folds(self) -> list[dict[str, int]]:
        """Return the ``repeat`` and ``fold`` of each outer fold."""
        return [
            {"repeat": repeat, "fold": fold}
            for repeat, splits in enumerate(self.study.splits)
            for fold in range(len(splits))
        ]

    def get_test_features(self, repeat: int, fold: int) -> pd.DataFrame:
        return self.study.table.features.take(self.study.splits[repeat][fold][1])


#: Each analysis's rows from all of its jobs, in the order of ``list_jobs``.
type AnalysisResults = Mapping[Analysis, pd.DataFrame]


def run_analyses(
    analyses: Sequence[Analysis],
    execution_config: ExecutionConfig,
    run_directory: RunDirectory | None,
    verbose: bool | None,
) -> AnalysisResults:
    """Run the jobs of all ``analyses`` together, except those that ``run_directory`` holds."""
    names: list[list[str]] = [[] for _ in analyses]
    configs: dict[str, JobConfig | list[JobConfig]] = {}
    for index, analysis in enumerate(analyses):
        for config in analysis.list_jobs():
            arguments = " ".join(f"{key} {value}" for key, value in config.items())
            table_id = analysis.study.table.fingerprint[:12]
            names[index].append(f"{analysis.name} {arguments} {analysis.spec.label} {table_id}")
            configs[names[index][-1]] = {"analysis": index, **config}
    frames = run_stored_jobs(
        _run_job,
        configs,
        shared=analyses,
        execution_config=execution_config,
        run_directory=run_directory,
        label="Evaluating",
        unit="jobs",
        verbose=verbose,
    )
    return {
        analysis: pd.concat(
            [frames[name] for name in job_names] or [pd.DataFrame()], ignore_index=True
        )
        for analysis, job_names in zip(analyses, names, strict=True)
    }


def _run_job(analyses: Sequence[Analysis], config: JobConfig) -> tuple[dict, pd.DataFrame]:
    arguments = dict(config)
    return {}, analyses[arguments.pop("analysis")].run_job(**arguments)


def get_uncalibrated_spec(spec: PipelineSpec) -> PipelineSpec:
    """Return ``spec`` without calibration and threshold, for jobs that only rank held-out rows."""
    return replace(spec, calibrate=False, rule="mcc", sensitivity=None, specificity=None)
