"""``compare``: from the user's arguments to a finished comparison."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from skewtune.algorithms.validation import check_number, describe_estimator
from skewtune.errors import InputError
from skewtune.experiments.comparison.assessment import Assessment
from skewtune.experiments.comparison.result import FILES, Comparison
from skewtune.experiments.comparison.version_1 import StoredComparison
from skewtune.experiments.evaluation.analysis import run_analyses
from skewtune.experiments.evaluation.options import ReportOptions
from skewtune.experiments.evaluation.running import run_studies
from skewtune.experiments.evaluation.sections import SharedSections
from skewtune.experiments.evaluation.study import Study, create_specs, make_repeated_splits
from skewtune.experiments.statistics.scores import DECIDING_METRICS
from skewtune.experiments.tune_report.server import serve_report
from skewtune.pipelines.methods.user import resolve_method
from skewtune.pipelines.options import BASELINE, DEFAULT_CLASSIFIERS, DEFAULT_METHODS
from skewtune.pipelines.registry import get_method_names
from skewtune.search.execution.config import ExecutionConfig
from skewtune.storage.run_directory import RunDirectory
from skewtune.storage.stored_run import find_run
from skewtune.tables import Table
from skewtune.tables.checks import run_checks
from skewtune.tables.names import deduplicate_names


def compare(
    X: Any,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    positive: Any = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    methods: Any = None,
    classifiers: Any = None,
    rule: str | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    n_features: int | str | None = "auto",
    assay: str | None = None,
    covariates: Sequence[str] = (),
    budget: int | None = None,
    folds: int = 5,
    repeats: int = 3,
    metric: str = "mcc",
    batch: Sequence[str] = (),
    subgroups: Sequence[str] = (),
    prevalence: float | None = None,
    permutations: int = 0,
    seed: int = 0,
    out: str | Path | Literal[True] | None = None,
    resume: bool = False,
    execution: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    storage: str | None = None,
    dashboard: bool = False,
    verbose: bool | None = None,
) -> Comparison:
    """Compare pipelines by repeated, stratified, nested cross-validation.

    Parameters
    ----------
    X : DataFrame, array, Table or list of Table
        Raw features, which may have text columns and missing cells, or what `read_table` gives.
    y, groups, positive : optional
        For a DataFrame or array: the labels, each row's group, and the class to detect.
    keep, drop : sequence of str
        For a DataFrame: columns that are features although a check objects, or that are not.
    methods : list or dict, optional
        Names, or your own estimators, alone or as ``(name, estimator)``. Your classifier or
        pipeline is given the raw training rows and class codes (1 is positive); your sampler is
        given the prepared rows. The baseline, ``none``, is always included. By default also
        ``class-weights``, ``smote``, ``spectral-smote`` and ``auto``.
    classifiers : list or dict, optional
        Names or estimators, likewise. By default ``ridge`` and ``knn``.
    rule, sensitivity, specificity, n_features, assay, covariates, budget : optional
        The pipeline options, as in `fit_model`. They apply to every pipeline.
    folds, repeats : int
    metric : str, default="mcc"
        The metric that decides the verdict. Choose it before looking at any result.
    batch, subgroups, prevalence, permutations : optional
        Further sections on the best pipeline; see `ReportOptions`.
    seed : int
    out : path or True, optional
        A directory for ``report.html`` and the other files; True is a new ``skewtune-compare``.
        ``resume`` continues the run in it.
    execution : {"auto", "trial", "local"}, optional
        "trial" runs Tune trials, and "local" uses this process alone. By default, further
        processes start only where they finish sooner. The scores are the same.
    workers, address, storage, dashboard : optional
        As for ``skewtune compare``.
    verbose : bool, optional
        Whether to show progress. By default, only in a long run.

    Returns
    -------
    Comparison
    """
    execution_config = ExecutionConfig(execution or "auto", workers, address, storage, dashboard)
    if budget is not None:
        check_number("budget", budget, 3, integer=True)
    if metric not in DECIDING_METRICS:
        raise InputError(
            f"No metric {metric!r} can decide the verdict. "
            f"Choose from {', '.join(DECIDING_METRICS)}."
        )
    if resume and out in (None, True):
        raise InputError("--resume needs the directory of the run to continue; give --out.")
    defaults = _get_defaults(None if out is True or not resume else out)
    named_methods = _name_items(defaults["methods"] if methods is None else methods, "method")
    if named_methods.get(BASELINE, BASELINE) != BASELINE:
        raise InputError(f"The name {BASELINE!r} is reserved for the baseline; choose another.")
    named_methods = {BASELINE: BASELINE} | named_methods
    classifiers = defaults["classifiers"] if classifiers is None else classifiers
    named_classifiers = _name_items(classifiers, "classifier")
    options = {
        "rule": rule or defaults["rule"],
        "sensitivity": sensitivity,
        "specificity": specificity,
        "n_features": None if n_features == "all" else n_features,
        "assay": assay or defaults["assay"],
        "budget": budget,
    }
    definitions = [resolve_method(item, name) for name, item in named_methods.items()]
    specs = create_specs(definitions, named_classifiers, **options, covariates=covariates)

    report_options = ReportOptions(batch, subgroups, prevalence, permutations)
    tables = _coerce_tables(X, y, groups=groups, positive=positive, keep=keep, drop=drop)
    studies = []
    for name, table in zip(
        deduplicate_names([t.name for t in tables], "table"), tables, strict=True
    ):
        table = run_checks(report_options.assign_roles(table.with_roles(covariates=covariates)))
        specs[0].validate_class_count(len(table.classes))
        own_specs = [replace(spec, covariates=table.covariates) for spec in specs]
        splits = make_repeated_splits(table, folds, repeats, seed)
        studies.append(Study(name, table, own_specs, splits, seed))
    settings = {
        "methods": {name: describe_estimator(item) for name, item in named_methods.items()},
        "classifiers": {name: describe_estimator(item) for name, item in named_classifiers.items()},
        **options,
        "covariates": specs[0].covariates,
        "folds": folds,
        "repeats": repeats,
        "metric": metric,
        "seed": seed,
        **asdict(report_options),
    }
    run_directory = None
    if out is not None:
        data = {study.name: study.table.fingerprint for study in studies}
        run_directory = RunDirectory(
            None if out is True else out,
            "compare",
            settings=settings,
            data=data,
            writes=FILES,
            resume=resume,
        )
    with ExitStack() as stack:
        if run_directory:
            stack.enter_context(run_directory)
            stack.enter_context(serve_report(run_directory.path, enabled=dashboard))
        if run_directory and run_directory.stored and run_directory.stored.format_version == 1:
            if run_directory.finished:
                return StoredComparison(run_directory.stored)
            run_directory.restart_run("every pipeline is now calibrated inside its training fold")
        fits = run_studies(studies, execution_config, run_directory, verbose)
        assessments = [Assessment(*pair, metric) for pair in zip(studies, fits, strict=True)]
        sections = {
            each: SharedSections.from_study(
                each.study, each.ranked[0].spec, report_options, [r.spec for r in each.scored]
            )
            for each in assessments
            if each.scored
        }
        analyses = [analysis for each in sections.values() for analysis in each.analyses]
        if run_directory and execution_config.requires_ray and not storage:
            # A second Tune experiment would otherwise displace that of the folds.
            analysis_storage = str(run_directory.path / "tune-analyses")
            execution_config = replace(execution_config, storage=analysis_storage)
        results = run_analyses(analyses, execution_config, run_directory, verbose)
        comparison = Comparison(assessments, settings, sections, results, run_directory)
        if run_directory and not run_directory.finished:
            comparison.write_files(run_directory)
    return comparison


def _get_defaults(resumed_directory: str | Path | None) -> dict[str, Any]:
    """Return the values of omitted options. A resumed run keeps those that it started with."""
    defaults: dict[str, Any] = {
        "methods": DEFAULT_METHODS,
        "classifiers": DEFAULT_CLASSIFIERS,
        "rule": "mcc",
        "assay": "auto",
    }
    if (run := find_run(resumed_directory)) is None or run.command != "compare":
        return defaults
    # Version 1 had neither option, and behaved as these values do.
    stored: dict[str, Any] = {"rule": "method", "assay": "none"} | run.settings
    for key in ("methods", "classifiers"):
        names = stored[key]
        stored[key] = names if list(names) == list(names.values()) else defaults[key]
    return {key: stored[key] for key in defaults}


def _coerce_tables(X: Any, y: ArrayLike | None, **roles: Any) -> list[Table]:
    tables = list(X) if isinstance(X, list | tuple) and X else [X]
    if all(isinstance(table, Table) for table in tables):
        if not (
            y is None and all(np.size(value) == 0 or value is None for value in roles.values())
        ):
            raise InputError(
                "A Table has its own labels, groups and positive class; pass it alone."
            )
        if len({table.fingerprint for table in tables}) < len(tables):
            raise InputError("Two of the tables hold the same data; give each table once.")
        return tables
    if y is None:
        raise InputError("Give the labels as y, or pass what read_table returns.")
    return [Table.from_data(X, y, **roles)]


def _name_items(items: Any, kind: str) -> dict[str, Any]:
    """Name each item: a string by itself, and an estimator by its class unless it has a name."""
    if isinstance(items, Mapping):
        items = list(items.items())
    elif not isinstance(items, list | tuple):
        items = [items] if isinstance(items, str) or hasattr(items, "fit") else list(items)
    if kind == "method" and "all" in items:
        items = [*get_method_names(), *(item for item in items if item != "all")]
    named: dict[str, Any] = {}
    for item in items:
        default = item if isinstance(item, str) else type(item).__name__
        name, value = item if isinstance(item, tuple) else (default, item)
        if named.setdefault(str(name), value) != value:
            raise InputError(f"Two {kind}s are called {name!r}; give them as (name, estimator).")
    if not named:
        raise InputError(f"Give at least one {kind}.")
    return named
