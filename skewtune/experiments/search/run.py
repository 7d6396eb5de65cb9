"""``search``: from a table to a directory of results."""

from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skewtune.algorithms.folds import make_stratified_splits
from skewtune.algorithms.inner_folds import INNER_FOLD_COUNT
from skewtune.algorithms.learners import Classifier
from skewtune.algorithms.validation import describe_estimator
from skewtune.errors import InputError
from skewtune.experiments.evaluation.study import create_training_data
from skewtune.experiments.search.resampled import (
    count_classes,
    list_row_frequencies,
    make_resampled_frame,
)
from skewtune.experiments.search.resampling import apply_outcome, apply_sampler
from skewtune.experiments.tune_report.server import serve_report
from skewtune.pipelines.method import Method
from skewtune.pipelines.registry import get_method, get_method_names
from skewtune.pipelines.spec import PipelineSpec
from skewtune.pipelines.tuning import prepare_for_tuning
from skewtune.search.execution.config import ExecutionConfig
from skewtune.search.execution.journal import Journal, StaleJournalError
from skewtune.search.execution.resume import JOURNAL, load_outcome, validate_finished_journal
from skewtune.search.execution.runner import Finished, execute_search
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.objective import Objective
from skewtune.search.objectives.committee import check_size
from skewtune.storage.run_directory import RunDirectory
from skewtune.storage.stored_run import find_run, read_run
from skewtune.tables import Table, read_table
from skewtune.tables.checks import run_checks

_FILES = (JOURNAL, "evaluations.parquet", "resampled.csv", "row_frequencies.csv", "curves")


@dataclass(frozen=True, repr=False)
class SearchResult:
    """What ``run_search`` found.

    Attributes
    ----------
    best_score : float
        A tuning score: the best of many tries on the same folds, so it overstates performance.
    best_params : dict
        The winning parameters. Empty for ``bpso``, which chooses rows by their frequency.
    evaluations : DataFrame
        One row per evaluation, in the order proposed.
    resampled : DataFrame
        The table after resampling, with ids and synthetic rows' parents.
    classes : dict
        Each class's count ``before`` and ``after``.
    result_grid : ray.tune.ResultGrid or None
        Tune's results, unless the search ran locally or had already finished.
    """

    best_score: float
    score_name: str
    best_params: dict[str, Any]
    evaluations: pd.DataFrame
    resampled: pd.DataFrame
    classes: dict[str, dict[str, int]]
    notes: list[str]
    execution: str
    result_grid: Any
    out: Path

    def __repr__(self) -> str:
        return f"<SearchResult: best tuning score {self.best_score:.4f}, in {self.out}>"


def run_search(
    table: Table | str | Path,
    *,
    method: str = "spectral-smote",
    classifier: Classifier | None = None,
    assay: str | None = None,
    searcher: str | None = None,
    budget: int | None = None,
    population_size: int | None = None,
    asynchronous: bool = False,
    seed: int = 0,
    out: str | Path | None = None,
    resume: bool = False,
    execution: str = "auto",
    workers: int | None = None,
    address: str | None = None,
    storage: str | None = None,
    dashboard: bool = False,
    verbose: bool = True,
    **reading: Any,
) -> SearchResult:
    """Tune a resampling method on a table, and write the results into ``out``.

    The arguments are the options of ``skewtune search``. ``table`` is a `Table`, or a file to be
    read with the further keywords, which are `read_table`'s. ``classifier`` may also be a
    scikit-learn estimator.
    """
    execution_config = ExecutionConfig(execution, workers, address, storage, dashboard)
    definition = _get_tunable_method(method, classifier)
    config = _create_search_config(
        definition, searcher, budget, population_size, asynchronous, seed
    )
    if assay is None and resume and (stored := find_run(out)):
        assay = stored.settings.get("assay", "none")  # Version 1 had no assay transform.
    spec = PipelineSpec(
        definition, "knn" if classifier is None else classifier, assay=assay or "auto"
    )
    if not isinstance(table, Table):
        table = read_table(table, **reading)
    elif reading:
        raise InputError(f"{', '.join(reading)} cannot apply to a table that is already read.")
    table = run_checks(table)
    settings = {
        "method": method,
        "classifier": None if classifier is None else describe_estimator(classifier),
        "assay": spec.assay,
        "searcher": config.searcher,
        "budget": config.budget,
        "population_size": config.population_size,
        "asynchronous": asynchronous,
        "seed": seed,
        "target": table.labels.name,
        "classes": table.classes,
        "groups": None if table.groups is None else table.groups.name,
    }
    data = {table.name: table.fingerprint}
    with (
        RunDirectory(
            out, "search", settings=settings, data=data, writes=_FILES, resume=resume
        ) as run_directory,
        serve_report(run_directory.path, enabled=dashboard and not run_directory.finished),
    ):
        if run_directory.finished:
            return _read_result(run_directory.path)
        if (
            run_directory.stored
            and run_directory.stored.format_version == 1
            and method == "k-boosted"
        ):
            run_directory.restart_run("k-boosted now scales the features, as in compare")
        _validate_table(table, definition, config)
        prepared = prepare_for_tuning(spec, create_training_data(table, seed))
        if definition.objective is None:
            apply_sampler(definition, prepared, {})
        scorer = None if definition.selects_rows and classifier is None else spec.classifier
        objective = definition.create_objective(prepared, scorer)
        finished = _execute_search(
            objective, config, execution_config, run_directory, method, verbose
        )

        outcome = finished.outcome
        resampling = apply_outcome(definition, prepared, objective, outcome)
        result = SearchResult(
            best_score=outcome.best_score,
            score_name=objective.score_name,
            best_params={} if definition.selects_rows else outcome.best_params,
            evaluations=outcome.evaluations,
            resampled=make_resampled_frame(table, resampling),
            classes=count_classes(table, resampling),
            notes=resampling.notes + run_directory.notes,
            execution=finished.execution,
            result_grid=finished.result_grid,
            out=run_directory.path,
        )
        details = {
            "title": definition.description,
            "scored_by": _describe_scorer(spec, scorer),
            "shape": table.features.shape,
            "inner_folds": objective.n_folds,
            "tune_path": finished.tune_path,
        }
        frequencies = list_row_frequencies(table, resampling) if definition.selects_rows else None
        _write_result(run_directory, result, frequencies, details, settings | {"table": table.name})
    return result


def _get_tunable_method(name: str, classifier: Classifier | None) -> Method:
    if name not in get_method_names() or not (method := get_method(name)).runs_search:
        names = [other for other in get_method_names() if get_method(other).runs_search]
        raise InputError(f"No method {name!r} to tune; choose from {', '.join(names)}.")
    if not method.takes_classifier and classifier not in (None, "c50"):
        raise InputError(f"{name} brings its own classifier. Leave out --classifier.")
    return method


def _create_search_config(
    method: Method,
    searcher: str | None,
    budget: int | None,
    population_size: int | None,
    asynchronous: bool,
    seed: int,
) -> SearchConfig:
    default = method.search_config
    searcher = searcher or default.searcher
    searchers = ("bpso", "random") if method.selects_rows else ("prmpa", "mpa", "guided", "random")
    if searcher not in searchers:
        raise InputError(
            f"The searcher {searcher!r} cannot tune {method.name}; use {' or '.join(searchers)}."
        )
    if population_size is None and searcher != "guided":
        population_size = default.population_size
    return replace(
        default,
        searcher=searcher,
        budget=default.budget if budget is None else budget,
        seed=seed,
        population_size=population_size,
        synchronous=not asynchronous,
        options=default.options if searcher == default.searcher else {},
    )


def _validate_table(table: Table, method: Method, config: SearchConfig) -> None:
    # Objectives know the classes by code; this error names the one that is too small.
    labels, count = np.take(table.classes, table.y), INNER_FOLD_COUNT
    make_stratified_splits(labels, count, groups=table.groups, seed=config.seed, fewest=count)
    if method.takes_classifier and not np.ptp(np.bincount(table.y)):
        raise InputError(
            "The classes are already balanced, so there are no rows to add or remove. "
            "Use the table as it is."
        )
    if method.selects_rows:
        check_size(len(table.y), config)


def _describe_scorer(spec: PipelineSpec, scorer: Classifier | None) -> str:
    if not spec.method.takes_classifier:
        return "its own classifier"
    return "five classifiers" if scorer is None else f"the classifier {spec.classifier_name}"


def _execute_search(
    objective: Objective,
    config: SearchConfig,
    execution_config: ExecutionConfig,
    run_directory: RunDirectory,
    name: str,
    verbose: bool,
) -> Finished:
    path = run_directory.path
    # Ctrl-C writes the evaluations so far, which shows that there was a journal.
    saved = path / "evaluations.parquet"
    if not (path / JOURNAL).exists() and saved.exists() and len(pd.read_parquet(saved)):
        raise Journal(path / JOURNAL).make_damage_error("the file is missing")
    arguments = objective, config, execution_config, path
    import_report = partial(import_module, "skewtune.reports.search")
    execute = partial(execute_search, *arguments, name=name, verbose=verbose, on_idle=import_report)
    try:
        try:
            return execute()
        except StaleJournalError as error:
            run_directory.restart_run(error.reason)
        return execute()
    except KeyboardInterrupt:
        evaluations = load_outcome(objective, config, path).evaluations
        run_directory.write_parquet("evaluations.parquet", evaluations)
        raise KeyboardInterrupt(
            f"{len(evaluations):,} finished evaluations are kept. "
            f"To continue, repeat the command with --out {run_directory.display_path} --resume."
        ) from None


def _write_result(
    run_directory: RunDirectory,
    result: SearchResult,
    frequencies: pd.DataFrame | None,
    details: dict[str, Any],
    settings: dict[str, Any],
) -> None:
    from skewtune.reports.search import render_search
    from skewtune.storage.run_directory import get_package_versions

    summary = details | {
        "best_tuning_score": result.best_score,
        "score": result.score_name,
        "best_params": result.best_params,
        "evaluations": len(result.evaluations),
        "classes": result.classes,
        "notes": result.notes,
        "execution": result.execution,
    }
    run_directory.write_parquet("evaluations.parquet", result.evaluations)
    run_directory.write_csv("resampled.csv", result.resampled)
    if frequencies is not None:
        run_directory.write_csv("row_frequencies.csv", frequencies)
    page = render_search(settings, summary, result.evaluations, frequencies, get_package_versions())
    run_directory.write_text("report.html", page)
    run_directory.write_summary(summary)


def _read_result(path: Path) -> SearchResult:
    """Return a finished run's results as they are stored."""
    run = read_run(path)
    summary = run.result or {}
    evaluations = run.read_frame("evaluations.parquet")
    validate_finished_journal(path, evaluations["score"])
    return SearchResult(
        best_score=summary["best_tuning_score"],
        score_name=summary["score"],
        best_params=summary["best_params"],
        evaluations=evaluations,
        resampled=run.read_frame("resampled.csv"),
        classes=summary["classes"],
        notes=summary["notes"],
        execution=summary["execution"],
        result_grid=None,
        out=path,
    )
