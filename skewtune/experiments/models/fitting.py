"""``fit``: the final model of a whole table, and its nested estimate."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from skewtune.algorithms.learners import Classifier
from skewtune.algorithms.numerics.blas import limit_blas_threads
from skewtune.errors import InputError
from skewtune.experiments.evaluation.api import FILES, EvaluationError, evaluate_pipeline
from skewtune.experiments.evaluation.explanation import AdditiveExplainer
from skewtune.experiments.evaluation.options import ReportOptions
from skewtune.experiments.evaluation.row_hashes import TrainingRowHashes
from skewtune.experiments.evaluation.study import (
    create_training_data,
    make_repeated_splits,
)
from skewtune.experiments.models.model import Model, load_model
from skewtune.experiments.tune_report.server import serve_report
from skewtune.pipelines.fitted import FittedPipeline
from skewtune.pipelines.fitting import CalibrationError, fit_pipeline
from skewtune.pipelines.methods.user import resolve_method
from skewtune.pipelines.options import BASELINE
from skewtune.pipelines.spec import PipelineSpec
from skewtune.search.execution.config import ExecutionConfig
from skewtune.storage import model_file
from skewtune.storage.run_directory import RunDirectory, get_package_versions
from skewtune.tables import Table
from skewtune.tables.checks import run_checks
from skewtune.tables.checks.assay_scale import summarise_assay_scale
from skewtune.tables.checks.shift import FeatureProfile
from skewtune.tables.new_samples import Schema


def fit_model(
    table: Table,
    *,
    method: Any = None,
    classifier: Classifier | None = None,
    rule: str | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    n_features: int | str | None = "auto",
    assay: str | None = None,
    covariates: Sequence[str] = (),
    budget: int | None = None,
    seed: int = 0,
    out: str | Path | Literal[True] | None = None,
    evaluate: bool = True,
    folds: int = 5,
    repeats: int = 3,
    batch: Sequence[str] = (),
    subgroups: Sequence[str] = (),
    prevalence: float | None = None,
    permutations: int = 0,
    resume: bool = False,
    execution: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    storage: str | None = None,
    dashboard: bool = False,
    verbose: bool | None = None,
) -> Model:
    """Fit one pipeline to every sample: the same one that `compare` scores with these options.

    Parameters
    ----------
    table : Table
        From `read_table` or `Table.from_data`.
    method : str or estimator, optional
        Any method that `compare` takes. By default "auto", or "none" if ``classifier`` is given.
    classifier : str or estimator, optional
        By default "logistic". Ignored by methods that bring their own.
    rule, sensitivity, specificity, n_features, assay, covariates, budget : optional
        See `PipelineSpec`.
    seed : int, default=0
    out : path or True, optional
        A directory for the model, its nested estimate and the report. True is a new
        ``skewtune-fit``. Without it, only the model is fitted and nothing is written.
    evaluate : bool, default=True
        False skips the estimate and the report.
    folds, repeats, resume, execution, workers, address, storage, dashboard : optional
        For the nested estimate, as in `compare`.
    batch, subgroups, prevalence, permutations : optional
        Further sections of the report; see `ReportOptions`.
    verbose : bool, optional
        Whether to show progress. By default, only in a long run.
    """
    if not isinstance(table, Table):
        raise InputError("fit_model takes a Table: use read_table(path) or Table.from_data(X, y).")
    execution_config = ExecutionConfig(execution or "auto", workers, address, storage, dashboard)
    if method is None:
        method = "auto" if classifier is None else BASELINE
    spec = PipelineSpec(
        resolve_method(method),
        "logistic" if classifier is None else classifier,
        rule or "mcc",
        sensitivity,
        specificity,
        n_features,
        assay or "auto",
        covariates,
        budget,
    )
    table = table.with_roles(covariates=spec.covariates)
    input_columns = list(table.features)
    options = ReportOptions(batch, subgroups, prevalence, permutations)
    table = run_checks(options.assign_roles(table))
    spec = replace(spec, covariates=table.covariates)
    spec.validate_class_count(len(table.classes))
    # Before any work, this validates folds and repeats, and names a class that is too small.
    make_repeated_splits(table, folds, repeats, seed)
    if out is None and not resume:
        return _create_model(table, spec, seed, input_columns)

    settings = spec.to_dict() | {
        "seed": seed,
        "evaluate": evaluate,
        "folds": folds,
        "repeats": repeats,
        **asdict(options),
    }
    # The fingerprint stands for the files, which may be moved before resuming.
    settings |= {k: v for k, v in table.read_arguments.items() if k not in ("path", "labels")}
    run_directory = RunDirectory(
        None if out is True else out,
        "fit",
        settings=settings,
        data={table.name: table.fingerprint},
        writes=[model_file.FILE_NAME, *FILES],
        resumable=evaluate,
        resume=resume,
    )
    with run_directory, serve_report(run_directory.path, enabled=dashboard):
        if run_directory.finished:
            return replace(load_model(run_directory.path), path=run_directory.path)
        model = _create_model(table, spec, seed, input_columns)
        model.path = run_directory.path
        if evaluate:
            assert model.explainer is not None
            try:
                model.evaluation = evaluate_pipeline(
                    table,
                    spec,
                    pipeline=model.pipeline,
                    explainer=model.explainer,
                    folds=folds,
                    repeats=repeats,
                    seed=seed,
                    options=options,
                    execution_config=execution_config,
                    run_directory=run_directory,
                    verbose=verbose,
                )
                model.metadata["scores"] = model.evaluation.report["performance"]["scores"]
            except EvaluationError as error:
                model.metadata["notes"].append(str(error))
        summary = {
            "rule": spec.rule,
            "threshold": model.pipeline.threshold,
            "features_used": model.schema.used,
        }
        with run_directory.stage_file(model_file.FILE_NAME) as path:
            model.save(path)
        if model.evaluation is not None:
            model.evaluation.write_files(run_directory)
            summary |= model.evaluation.summary
        run_directory.write_summary(model.metadata | summary)
    return model


def _create_model(table: Table, spec: PipelineSpec, seed: int, input_columns: list[str]) -> Model:
    try:
        # As in an outer fold: the last bits must not depend on the number of cores.
        with limit_blas_threads():
            pipeline = fit_pipeline(spec, create_training_data(table, seed), strict=True)
            explainer = AdditiveExplainer.fit(pipeline, table.features, table.y)
    except CalibrationError as error:
        counts = np.bincount(table.y)
        raise InputError(
            f"{spec.label} failed on a calibration fold, which holds only part of the "
            f"{counts.min()} samples of {table.classes[counts.argmin()]!r}. Add samples or "
            f"choose a simpler method.\n{error}"
        ) from error
    notes = [f"The method {note}." for note in pipeline.notes]
    if pipeline.calibration is not None and not pipeline.calibration.informative:
        notes.append(
            "On held-out samples the model did no better than chance, so every probability "
            "will be close to its class's frequency."
        )
    metadata = {
        "table": table.name,
        "fingerprint": table.fingerprint,
        "method": spec.method_name,
        "classifier": spec.classifier_name if spec.method.takes_classifier else None,
        "budget": spec.budget,
        "seed": seed,
        "counts": dict(zip(table.classes, np.bincount(table.y).tolist(), strict=True)),
        "positive": table.positive,
        "groups": None if table.groups is None else table.groups.name,
        "calibration_folds": pipeline.calibration_fold_count,
        "best_params": pipeline.best_params,
        "notes": notes,
        "versions": get_package_versions(),
    }
    return Model(
        pipeline=pipeline,
        classes=_get_typed_classes(table),
        settings=spec.to_dict(),
        schema=Schema.from_table(table, pipeline.required_columns, input_columns),
        profile=_create_profile(table, pipeline),
        metadata=metadata,
        explainer=explainer,
        training_rows=TrainingRowHashes.from_features(table.features, pipeline.required_columns),
    )


def _create_profile(table: Table, pipeline: FittedPipeline) -> FeatureProfile:
    scale = []
    if names := pipeline.assay_columns:
        values = table.features[names].to_numpy(float)
        scale = summarise_assay_scale(values, pipeline.assay_transform.normalises)
    features = pipeline.transform_assay(table.features)[pipeline.selected_columns]
    return FeatureProfile.from_features(features, names, scale)


def _get_typed_classes(table: Table) -> list[Any]:
    """Return the classes as the user's own integers or booleans, if the labels were such."""
    if table.labels.dtype.kind not in "biuf" or table.labels.nunique() != len(table.classes):
        return list(table.classes)
    return table.labels.iloc[np.unique(table.y, return_index=True)[1]].tolist()
