"""``validate``: a frozen model's scores on another labelled cohort."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from skewtune.algorithms.folds import make_stratified_splits
from skewtune.errors import InputError
from skewtune.experiments.evaluation import sections
from skewtune.experiments.evaluation.confounding import find_confounders
from skewtune.experiments.evaluation.options import ReportOptions
from skewtune.experiments.evaluation.pipeline_result import tabulate_scores
from skewtune.experiments.evaluation.row_hashes import RowMatches
from skewtune.experiments.evaluation.study import get_group_codes
from skewtune.experiments.models.model import Model, load_model
from skewtune.experiments.report_file import REPORT_FILE, ReportedResult
from skewtune.experiments.statistics.cohort import Cohort
from skewtune.experiments.statistics.scores import HeldOutFold
from skewtune.messages import format_count, format_names
from skewtune.pipelines.spec import BUILT_IN
from skewtune.reports.summaries import Summary, summarise_validation
from skewtune.storage.json_text import normalise_json
from skewtune.storage.run_directory import RunDirectory, get_package_versions
from skewtune.tables import Table
from skewtune.tables.checks.related import group_related_samples
from skewtune.tables.checks.synthetic import remove_synthetic_rows
from skewtune.tables.grid import format_column
from skewtune.tables.names import normalise_label
from skewtune.tables.new_samples import read_cohort
from skewtune.tables.options import SAMPLES_IN_ROWS

FILES = ("scores.csv", "predictions.csv", REPORT_FILE)

_SHOWN_SHIFT_COUNT = 15
_CONFOUNDER_FOLDS, _CONFOUNDER_REPEATS = 5, 3


@dataclass(eq=False, repr=False)
class Validation(ReportedResult):
    """What `validate_model` found. Printing it gives the plain summary.

    Attributes
    ----------
    scores : DataFrame
        ``dataset, method, classifier, metric, value, low, high``, with 95% intervals.
    predictions : DataFrame
        Each scored sample's ``label``, and the columns of `Model.predictions`.
    shift : DataFrame
        Each feature's distribution in training and here, the most shifted first.
    excluded : Index
        The ids of the samples that the model was trained on, which are not scored.
    report : dict
        Everything that the page shows, as JSON data.
    path : Path or None
        The directory that holds the files.
    """

    scores: pd.DataFrame
    predictions: pd.DataFrame
    shift: pd.DataFrame
    excluded: pd.Index
    report: dict[str, Any]
    path: Path | None = None

    def get_csv_files(self) -> dict[str, pd.DataFrame]:
        predictions = self.predictions.reset_index(allow_duplicates=True)
        return {"scores.csv": self.scores, "predictions.csv": predictions}

    def build_summary(self) -> Summary:
        return summarise_validation(self.report)


def validate_model(
    model: Model | str | PathLike[str],
    table: Table | str | PathLike[str],
    *,
    batch: Sequence[str] = (),
    subgroups: Sequence[str] = (),
    prevalence: float | None = None,
    allow_shift: bool = False,
    out: str | Path | Literal[True] | None = None,
    **read_options: Any,
) -> Validation:
    """Score a model, as saved, on another labelled cohort.

    Samples that the model was trained on are excluded and counted.

    Parameters
    ----------
    model : Model or path
    table : Table or path
        A path is read with ``read_options``, which are those of `read_table`. The target, the
        groups column and the missing-value markers default to those of the training table.
    batch, subgroups, prevalence : optional
        See `ReportOptions`.
    allow_shift : bool, default=False
        Score the cohort even if a feature's units or levels have changed.
    out : path or True, optional
        A directory for ``report.html`` and the other files. True is a new ``skewtune-validate``.

    Returns
    -------
    Validation
    """
    if not isinstance(model, Model):
        model = load_model(model)
    options = ReportOptions(batch, subgroups, prevalence)
    options.validate_class_count(len(model.classes))
    if isinstance(table, str | PathLike):
        table = _read_cohort(model, table, read_options)
    elif not isinstance(table, Table) or read_options:
        raise InputError(
            "validate_model takes a path with read options, or a Table alone: use "
            "read_table(path) or Table.from_data(X, y)."
        )
    if not table.is_checked:
        # The other checks guard the choice of features, which is no longer open.
        table = group_related_samples(remove_synthetic_rows(table))
    for name in (*options.batch, *options.subgroups):
        table.get_column(name, option="--batch, --subgroups")
    run_directory = None
    if out is not None:
        run_directory = RunDirectory(
            None if out is True else out,
            "validate",
            settings={**asdict(options), "allow_shift": allow_shift, **read_options},
            data={table.name: table.fingerprint},
            writes=FILES,
        )
    with run_directory or nullcontext():
        validation = _score_cohort(model, table, options, allow_shift)
        if run_directory:
            validation.path = run_directory.path
            validation.write_files(run_directory)
            excluded = {"excluded_samples": validation.excluded.tolist()}
            run_directory.write_summary(validation.summary | excluded | {"model": model.metadata})
    return validation


def _read_cohort(model: Model, path: str | PathLike[str], options: dict[str, Any]) -> Table:
    table = read_cohort(path, model.schema, **options)
    name = model.metadata["groups"]
    has_column = any(name in part for part in (table.features, table.others, table.sheet))
    if options.get("groups") is None and has_column and table.get_column(name).notna().all():
        return table.evolve(groups=table.get_column(name))
    return table


def _score_cohort(
    model: Model, table: Table, options: ReportOptions, allow_shift: bool
) -> Validation:
    classes = [str(name) for name in model.classes]
    y = _encode_labels(model, table)
    columns = table.frame
    for name in model.schema.used:
        if name not in columns and name in table.sheet:
            columns[name] = table.get_column(name)
    samples = model.read_samples(columns, orientation=SAMPLES_IN_ROWS)
    features = samples.features.set_axis(table.features.index)
    matches = _match_training_rows(model, table, features)
    rows = np.flatnonzero(~matches.is_training_row)
    if len(np.unique(y[rows])) < 2:
        raise InputError(
            f"{len(y) - len(rows):,} of the {format_count(len(y), 'sample')} in {table.name} were "
            f"in the model's training table, and the other {len(rows):,} do not have two classes. "
            "Give another cohort; the report of fit has the estimate for the training table."
        )
    features = features.take(rows)
    shift = model.check_shift(features, allow_shift=allow_shift)
    predictions = model.predictions(features, allow_shift=True).set_axis(features.index)
    held_out = HeldOutFold(
        y[rows],
        pd.Index(model.classes).get_indexer(predictions["predicted"]),
        predictions[[f"probability_{name}" for name in model.classes]].to_numpy(),
    )
    predictions.insert(0, "label", np.array(model.classes)[y[rows]])
    cohort = Cohort.from_rows(held_out, rows, get_group_codes(table))
    scores = cohort.compute_scores()
    dataset = sections.describe_dataset(table, model.pipeline.assay_transform, classes, cohort)
    report = {
        "command": "validate",
        "dataset": dataset | {"notes": dataset["notes"] + samples.notes + shift.notes},
        "design": {"versions": get_package_versions()},
        "development": {
            "name": model.metadata["table"],
            "class_sizes": list(model.metadata["counts"].values()),
            "scores": model.metadata.get("scores"),
        },
        "beats_chance": scores["auc"]["low"] > 0.5,
        "performance": sections.describe_performance(
            cohort,
            [held_out],
            scores,
            classes,
            threshold=model.pipeline.threshold,
            prevalence=options.prevalence,
        ),
        "confounders": _describe_confounders(table, y, cohort, options.batch),
        "subgroups": sections.describe_subgroups(table, cohort, options.subgroups),
        "overlap": {
            "is_checked": model.training_rows is not None,
            "excluded_count": len(y) - len(rows),
            "ambiguous_count": matches.is_ambiguous.sum(),
        },
        "shift": {
            "feature_count": len(shift.table),
            "shifted_count": len(shift.shifted_features),
            "shifted_features": shift.shifted_features,
            "out_of_range_count": shift.out_of_range.sum(),
            "features": shift.table.head(_SHOWN_SHIFT_COUNT).to_dict("records"),
        },
    }
    key = model.metadata["method"], model.metadata["classifier"] or BUILT_IN
    excluded = table.features.index[matches.is_training_row]
    frame = tabulate_scores(table.name, *key, scores)
    return Validation(frame, predictions, shift.table, excluded, normalise_json(report))


def _encode_labels(model: Model, table: Table) -> np.ndarray:
    """Return each row's index into ``model.classes``, whichever class the table makes positive."""
    known = [str(name) for name in model.classes]
    codes, labels = pd.factorize(format_column(table.labels))
    lookup = {normalise_label(name): code for code, name in enumerate(known)}
    lookup |= {name: code for code, name in enumerate(known)}
    indices = np.array([lookup.get(x, lookup.get(normalise_label(x), -1)) for x in labels])
    if (indices >= 0).all():
        return indices[codes]
    if known[0] == f"not {known[-1]}" and 1 in indices:
        return (indices[codes] == 1).astype(int)
    if len(known) == 2 and table.positive is not None and 0 not in indices[codes[table.y == 1]]:
        return table.y
    remedy = "Rename or remove those samples"
    if len(known) == 2:
        remedy += f", or name the label that means {known[1]!r} with --positive"
    raise InputError(
        f"{table.labels.name!r} has the labels {format_names(labels[indices < 0])}, but the model "
        f"knows {format_names(known)}. {remedy}."
    )


def _match_training_rows(model: Model, table: Table, features: pd.DataFrame) -> RowMatches:
    if table.fingerprint == model.metadata["fingerprint"]:
        # The training table itself, even if its rows are too coarse to be recognised one by one.
        return RowMatches(np.ones(len(features), dtype=bool), np.zeros(len(features), dtype=bool))
    if model.training_rows is None:
        return RowMatches(*np.zeros((2, len(features)), dtype=bool))
    unused = table.features.drop(columns=features.columns, errors="ignore")
    parts = [part.reset_index(drop=True) for part in (features, unused)]
    return model.training_rows.match_rows(pd.concat(parts, axis=1))


def _describe_confounders(
    table: Table, y: np.ndarray, cohort: Cohort, batch: Sequence[str]
) -> list[dict[str, Any]]:
    """Describe the confounders, unless a class is too small for the folds that score them."""
    if not batch and table.sheet.empty:
        return []
    rows, codes = cohort.rows, np.unique(y, return_inverse=True)[1]
    groups = None if table.groups is None else cohort.clusters
    try:
        repeats = [
            make_stratified_splits(codes[rows], _CONFOUNDER_FOLDS, groups=groups, seed=seed)
            for seed in range(_CONFOUNDER_REPEATS)
        ]
    except InputError:
        if batch:
            raise
        return []
    splits = [[(rows[train], rows[test]) for train, test in repeat] for repeat in repeats]
    return [
        each.describe_confounder(cohort) for each in find_confounders(table, codes, batch, splits)
    ]
