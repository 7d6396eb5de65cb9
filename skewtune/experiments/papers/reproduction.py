"""``reproduce``: running a paper's experiments."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from skewtune.algorithms import metrics
from skewtune.errors import InputError
from skewtune.experiments.evaluation.pipeline_result import PipelineResult
from skewtune.experiments.evaluation.running import run_studies
from skewtune.experiments.papers import analysis
from skewtune.experiments.papers.datasets import Dataset
from skewtune.experiments.papers.paper import PAPER_PROTOCOL, Paper, Run, Scope
from skewtune.experiments.papers.qin import QIN
from skewtune.experiments.papers.result import TUNING_SCORE, Reproduction
from skewtune.experiments.papers.yang import YANG
from skewtune.experiments.papers.zhang import ZHANG
from skewtune.experiments.statistics.scores import FROM_COUNTS, HeldOutFold
from skewtune.experiments.tune_report.server import serve_report
from skewtune.reports.reproduction import render_reproduction
from skewtune.search.execution.config import ExecutionConfig
from skewtune.storage.run_directory import RunDirectory
from skewtune.tables import Table

PAPERS = {paper.name: paper for paper in (QIN, YANG, ZHANG)}


def reproduce(
    name: str,
    data: str | Path,
    *,
    out: str | Path | None = None,
    datasets: Sequence[str] = (),
    ablations: bool = False,
    scope: Scope | None = None,
    execution_config: ExecutionConfig | None = None,
    verbose: bool | None = None,
    resume: bool = False,
    report_gap: Callable[[str], None] = print,
) -> tuple[Reproduction, Path]:
    """Run a paper on the files in ``data``; return the result and its run directory.

    ``report_gap`` is given each missing dataset before the work starts.
    """
    paper, scope = PAPERS[name], scope or Scope()
    if unknown := sorted(set(scope.classifiers) - set(paper.classifiers)):
        choices = ", ".join(paper.classifiers) or "none: its methods bring their own"
        raise InputError(f"This paper has no classifier {unknown[0]!r}. It has {choices}.")
    tables, gaps = _load_tables(paper, Path(data), datasets, report_gap)
    factories = [paper.runs, paper.ablation_runs] if ablations else [paper.runs]
    runs = [run for make in factories for table in tables.values() for run in make(table, scope)]
    runs = [run for run in runs if run.study.specs]
    run_directory = RunDirectory(
        out,
        "reproduce",
        settings={"paper": name, "ablations": ablations, **asdict(scope)},
        data={dataset: table.fingerprint for dataset, table in tables.items()},
        writes=("scores.csv", "folds.parquet", "timings.csv", "folds"),
        resume=resume,
    )
    execution_config = execution_config or ExecutionConfig()
    with run_directory, serve_report(run_directory.path, enabled=execution_config.dashboard):
        if run_directory.stored and run_directory.stored.format_version == 1:
            run_directory.restart_run(
                "the classifiers and searches of this release may give other scores"
            )
        studies = [run.study for run in runs]
        fits = run_studies(studies, execution_config, run_directory, verbose)
        results = [
            (run, PipelineResult(run.study, spec, by_spec.get_group(spec.key)))
            for run, frame in zip(runs, fits, strict=True)
            for by_spec in [frame.groupby(["method", "classifier"])]
            for spec in run.study.specs
        ]
        timed = {n: paper.timings(t, scope) for n, t in tables.items()} if paper.timings else {}
        reproduction = Reproduction(
            paper,
            scope,
            tables,
            pd.DataFrame([row for pair in results for row in _score_folds(paper, *pair)]),
            gaps,
            [
                f"{run.study.name}: {result.spec.label} {remark}."
                for run, result in results
                for remark in result.remarks
            ],
            pd.DataFrame(timed).T.rename_axis("dataset"),
            float(sum(frame["cpu_seconds"].sum() for frame in fits)),
        )
        if not run_directory.finished:
            run_directory.write_csv("scores.csv", reproduction.scores)
            run_directory.write_parquet("folds.parquet", reproduction.by_fold)
            if timed:
                run_directory.write_csv("timings.csv", reproduction.timings.reset_index())
            run_directory.write_text(
                "report.html", render_reproduction(analysis.collect_report_data(reproduction))
            )
            run_directory.write_summary(
                {
                    "citation": paper.citation,
                    "protocols": paper.protocols,
                    "headline_metric": paper.metrics[0],
                    "headline": reproduction.headline.to_dict("index"),
                    "gaps": gaps,
                    "remarks": reproduction.remarks,
                    "cpu_seconds": reproduction.cpu_seconds,
                }
            )
    return reproduction, run_directory.path


def _load_tables(
    paper: Paper, directory: Path, names: Sequence[str], report_gap: Callable[[str], None]
) -> tuple[dict[str, Table], list[str]]:
    """Return the tables that are there, and what is missing or unexpected."""
    tables = {}
    gaps = [] if names else [f"{name} was not run: it is not public." for name in paper.private]
    for dataset in _select_datasets(paper, names):
        if not (directory / dataset.file).is_file():
            gaps.append(
                f"{dataset.name} was not run: its file is missing. {dataset.download_instructions}"
            )
            continue
        table = tables[dataset.name] = dataset.load(directory)
        sizes = int(table.y.sum()), int((table.y == 0).sum())
        if sizes != dataset.sizes:
            gaps.append(
                "{} has {} positive and {} negative rows, where {} and {} were expected.".format(
                    dataset.name, *sizes, *dataset.sizes
                )
            )
    for gap in gaps:
        report_gap(gap)
    if not tables:
        raise InputError(f"{directory} holds none of the files needed; check --data.")
    return tables, gaps


def _select_datasets(paper: Paper, names: Sequence[str]) -> list[Dataset]:
    known = {dataset.name.casefold(): dataset for dataset in paper.datasets}
    for name in names:
        if name.casefold() not in known:
            reason = "is not public" if name in paper.private else "is not in this paper"
            choices = ", ".join(dataset.name for dataset in paper.datasets)
            raise InputError(f"The dataset {name!r} {reason}. Choose from {choices}.")
    requested = {name.casefold() for name in names} or known
    return [dataset for key, dataset in known.items() if key in requested]


def _score_folds(paper: Paper, run: Run, result: PipelineResult) -> list[dict]:
    """Score a spec on each fold, for each column that its run fills. A failed spec gives NaN."""
    tested = [] if result.failed else result.folds
    rows = []
    for number, fit in enumerate(result.fits.itertuples()):
        for column in run.columns:
            values = dict.fromkeys(paper.metrics, np.nan)
            if tested:
                hard = paper.hard_label_auc and column == PAPER_PROTOCOL
                values = {
                    metric: _compute_metric(metric, tested[number], hard) for metric in values
                }
                if result.spec.method.tuned_for:
                    values[TUNING_SCORE] = fit.tuning_score
            cell = {
                "dataset": run.study.table.name,
                "method": fit.method,
                "classifier": fit.classifier,
            }
            fold_key = {"column": column, "repeat": fit.repeat + 1, "fold": fit.fold + 1}
            rows += [cell | {"metric": m} | fold_key | {"value": v} for m, v in values.items()]
    return rows


def _compute_metric(metric: str, fold: HeldOutFold, hard_labels: bool) -> float:
    if metric == "auc":
        return float(metrics.compute_auc(fold.y, fold.predicted if hard_labels else fold.scores))
    return float(FROM_COUNTS[metric](fold.counts))
