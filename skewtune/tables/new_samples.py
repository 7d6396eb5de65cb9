"""Reading samples for a fitted model, whose feature names settle the orientation."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_count, format_names
from skewtune.tables import identifiers
from skewtune.tables.checks.levels import match_levels
from skewtune.tables.formats import read_grid
from skewtune.tables.frames import create_sample_index, validate_finite
from skewtune.tables.grid import Grid
from skewtune.tables.names import find_column, find_repeated_names, format_suggestion, match_names
from skewtune.tables.options import (
    GENES_IN_ROWS,
    SAMPLES_IN_ROWS,
    ReadOptions,
    coerce_names,
)
from skewtune.tables.roles import ColumnRoles, serialise_options
from skewtune.tables.sources import join_sheet, load_source, read_sheet
from skewtune.tables.table import Samples, Table
from skewtune.tables.views import LEADING_COLUMNS, View

_LAYOUT_OPTIONS = ("encoding", "delimiter", "decimal", "header", "worksheet", "labels_worksheet")


@dataclass(frozen=True)
class Schema:
    """The columns of the table that a model was fitted to."""

    #: Every feature, in the training table's order.
    features: list[str]
    #: The features that the model reads.
    used: list[str]
    #: For each used text feature, the values seen in training.
    categories: dict[str, list[str]]
    id_column: str | None
    target: str
    #: The training table's `Table.read_options`.
    read_options: dict[str, Any] = field(default_factory=dict)
    #: The used features that came from the phenotype sheet.
    sheet_features: list[str] = field(default_factory=list)
    #: The columns that the user left out.
    dropped: list[str] = field(default_factory=list)

    @classmethod
    def from_table(
        cls, table: Table, used: Iterable[str], features: Iterable[str] | None = None
    ) -> Schema:
        """Return the schema of a checked table, of whose features a model reads ``used``.

        ``features`` are the columns before `run_checks`, which an array of new samples has.
        """
        used, text = list(used), set(table.text_columns)
        return cls(
            features=list(table.features if features is None else features),
            used=used,
            categories={
                name: sorted(table.features[name].dropna().unique())
                for name in used
                if name in text
            },
            id_column=table.id_column,
            target=str(table.labels.name),
            read_options=table.read_options,
            sheet_features=[name for name in table.covariates if name in table.sheet],
            dropped=[name for name, reason in table.set_aside.items() if reason == "dropped"],
        )

    @property
    def matrix_features(self) -> list[str]:
        """The features that did not come from the phenotype sheet."""
        return [name for name in self.features if name not in self.sheet_features]

    def read_with_options[Result](
        self, read: Callable[..., Result], options: Mapping[str, Any]
    ) -> Result:
        """Return ``read(**options)``, with the training table's options filled in.

        Missing markers always apply. The options that describe a file's layout apply unless
        ``options`` overrides them or the new file cannot be read with them.
        """
        stored, defaults = self.read_options, asdict(ReadOptions())
        given = {key: value for key, value in options.items() if value != defaults.get(key)}
        given["missing"] = (*stored.get("missing", ()), *coerce_names(given.get("missing", ())))
        if "layer" in stored:  # Another layer is another quantity, so there is no fallback.
            given.setdefault("layer", stored["layer"])
        layout = {key: stored[key] for key in _LAYOUT_OPTIONS if key in stored and key not in given}
        # UTF-8 comes first, since a single-byte encoding decodes any file without an error.
        candidates = [{key: layout[key] for key in layout.keys() - {"encoding"}}, layout, {}]
        errors = []
        for index, candidate in enumerate(candidates):
            if candidate not in candidates[:index]:
                try:
                    return read(**given, **candidate)
                except InputError as error:
                    errors.append(error)
        raise errors[1 if "encoding" in layout else 0]


def read_new_samples(
    source: str | PathLike[str] | pd.DataFrame,
    schema: Schema,
    *,
    labels: str | PathLike[str] | pd.DataFrame | None = None,
    drop: str | Iterable[str] = (),
    **options: Any,
) -> Samples:
    """Read the used features by name, with levels spelled as in training.

    Parameters
    ----------
    source : path or DataFrame
        In either orientation.
    schema : Schema
    labels : path or DataFrame, optional
        A sheet, joined on sample id, that holds the covariates.
    drop : str or sequence of str
        Columns of a matrix that are not samples.
    **options
        See `ReadOptions` and `Schema.read_with_options`.
    """

    def read(**merged: Any) -> Samples:
        settings = ReadOptions(**merged)
        if isinstance(source, pd.DataFrame):
            grid = Grid.from_frame(source, "the table")
        else:
            grid = read_grid(Path(source).expanduser(), settings, schema.matrix_features)
        sheet = None
        if isinstance(labels, pd.DataFrame):
            sheet = View.from_rows(Grid.from_frame(labels, "the sheet"), settings)
        elif labels is not None or schema.sheet_features:
            sheet = read_sheet(grid, labels, settings)
        if sheet is None:
            return _read_features(source, grid, schema, settings, coerce_names(drop))
        return _read_with_sheet(grid, sheet, schema, coerce_names(drop))

    samples = schema.read_with_options(read, options)
    for name, levels in schema.categories.items():
        samples.features[name] = match_levels(samples.features[name], levels)
    return samples


def read_cohort(path: str | PathLike[str], schema: Schema, **options: Any) -> Table:
    """Read labelled samples, unchecked, with each column's type and role as in training.

    ``options`` are those of `read_table`. The target defaults to the training table's.
    """

    def read(
        *,
        target: str | None = None,
        positive: Any = None,
        groups: str | None = None,
        labels: str | PathLike[str] | None = None,
        drop: str | Iterable[str] = (),
        **merged: Any,
    ) -> Table:
        settings, drop = ReadOptions(**merged), coerce_names(drop)
        source = load_source(
            path, settings, labels=labels, target=target, drop=drop, features=schema.matrix_features
        )
        view, names = source.view, list(source.view.variables)
        categorical, dropped = (
            [names[index] for index in match_names(list(trained), names) if index >= 0]
            for trained in (schema.categories, schema.dropped)
        )
        view.options = replace(view.options, categorical=(*settings.categorical, *categorical))
        dropped = [name for name in dropped if name not in (target, groups)]
        roles = ColumnRoles(source, (*drop, *dropped))
        return roles.build_table(Path(path), target, groups, positive)

    errors = []
    for target in [schema.target, None] if options.get("target") is None else [options["target"]]:
        try:
            return schema.read_with_options(read, options | {"target": target})
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _read_with_sheet(grid: Grid, sheet: View, schema: Schema, drop: tuple[str, ...]) -> Samples:
    """Read the covariates from ``sheet``, and the other features from ``grid``."""
    joined = join_sheet(grid, sheet, sheet.options, drop)
    sheet_names = list(sheet.variables)
    candidates = schema.sheet_features or [name for name in schema.used if name in sheet.variables]
    columns = {
        name: sheet_names[index]
        for name, index in zip(candidates, match_names(candidates, sheet_names), strict=True)
        if index >= 0 and (name in schema.sheet_features or name not in joined.view.variables)
    }
    is_listed = joined.sheet_rows >= 0
    view = replace(joined.view, sample_indices=joined.view.sample_indices[is_listed])
    sheet.sample_indices = sheet.sample_indices[joined.sheet_rows[is_listed]]
    index = pd.Index(joined.ids[is_listed], name=joined.matrix_column or joined.id_name)
    matrix_schema = replace(schema, used=[name for name in schema.used if name not in columns])
    features, notes = _read_used_features(view, list(view.variables), matrix_schema)
    text = {columns[name]: schema.categories[name] for name in columns if name in schema.categories}
    covariates = sheet.read_variables(list(columns.values()), text, numeric=True)
    if not is_listed.all():
        absent = joined.ids[~is_listed]
        notes.append(
            f"Left out {format_count(len(absent), 'sample')} that {sheet.grid.source} lacks: "
            f"{format_names(absent)}."
        )
    features = pd.concat([features, covariates.set_axis(list(columns), axis=1)], axis=1)
    return _build_samples(
        view, features[schema.used].set_axis(index), joined.matrix_column or joined.id_name, notes
    )


def _read_features(
    source: Any, grid: Grid, schema: Schema, options: ReadOptions, drop: Sequence[str]
) -> Samples:
    view, typed_names = _select_view(grid, schema, options, drop)
    id_column, ids = _find_ids(view, schema)
    features, notes = _read_used_features(view, typed_names, schema)
    features.index = create_sample_index(ids, id_column, view.sample_indices + 1)
    if isinstance(source, pd.DataFrame) and not view.transposed and options.id_column is None:
        has_ids = not isinstance(source.index, pd.RangeIndex)
        features.index = source.index if has_ids or ids is None else features.index
    return _build_samples(view, features, id_column, notes)


def _build_samples(
    view: View, features: pd.DataFrame, id_column: str | None, notes: list[str]
) -> Samples:
    validate_finite(features)
    return Samples(
        name=view.grid.source,
        features=features,
        id_column=id_column,
        column_order=list(features.columns),
        orientation=view.orientation,
        notes=view.grid.notes + view.notes + notes,
        read_options=serialise_options(view.options),
    )


def _read_used_features(
    view: View, typed_names: Sequence[str], schema: Schema
) -> tuple[pd.DataFrame, list[str]]:
    """Return ``schema.used`` from ``view``, and a note on the absent features that are unused."""
    grid = view.grid
    names = list(view.variables)
    known = dict(zip(schema.features, match_names(schema.features, names), strict=True))
    indices = [known[name] for name in schema.used]
    if absent := [name for name in schema.used if known[name] < 0]:
        extra_names = sorted(set(names) - set(schema.features) - {schema.id_column, schema.target})
        hint = format_suggestion(absent[0], extra_names)
        if set(absent) <= set(schema.sheet_features):
            raise InputError(
                f"The model needs the covariates {format_names(absent)}, which {grid.source} "
                "lacks. Give a sheet that has them with --labels SHEET."
            )
        if len(absent) == len(indices) > 1:
            raise InputError(
                f"{grid.source} has none of the features that the model uses "
                f"({format_names(absent)}), in its header or its first columns. Check the file "
                "and the names."
            )
        raise InputError(
            f"{grid.source} lacks {len(absent):,} of the {format_count(len(indices), 'feature')} "
            f"that the model uses: {format_names(absent, 20)}. "
            + (hint if hint.endswith("?") else "Add them, or fit a model without them (--drop).")
        )
    _validate_repeated_names(schema, names, set(typed_names), grid.source)
    found = dict(zip((names[index] for index in indices), schema.used, strict=True))
    text = {
        name: schema.categories[trained]
        for name, trained in found.items()
        if trained in schema.categories
    }
    features = view.read_variables(list(found), text, numeric=True).set_axis(schema.used, axis=1)
    unused = [name for name, index in known.items() if index < 0]
    unused = [name for name in unused if name not in schema.sheet_features]
    return features, [f"Absent, but not used by the model: {format_names(unused)}."] * bool(unused)


def _select_view(
    grid: Grid, schema: Schema, options: ReadOptions, drop: Collection[str]
) -> tuple[View, Sequence[str]]:
    """Return the view that has the most features, and its variables' names as typed."""
    axes: dict[int | None, list[str]] = {}
    if options.orientation != GENES_IN_ROWS:
        axes[None] = grid.header
    is_complete = options.orientation is None and set(schema.used) <= set(grid.header)
    if options.orientation != SAMPLES_IN_ROWS:
        for index in range(min(1 if is_complete else LEADING_COLUMNS, len(grid.header))):
            if grid.header[index] not in schema.used:
                axes[index] = list(grid.get_column(index))
    found = {index: len(set(schema.used).intersection(names)) for index, names in axes.items()}
    if max(found.values(), default=0) < len(schema.used) / 2:
        found = {
            index: len(set(match_names(schema.used, names)) - {-1}) for index, names in axes.items()
        }
    best = max(found, key=found.__getitem__, default=None)
    if best is None and list(found.values()).count(found.get(None, 0)) > 1 and found[None]:
        raise InputError(
            f"The model's features are in both the header and a column of {grid.source}. "
            f"Give --orientation {GENES_IN_ROWS} or --orientation {SAMPLES_IN_ROWS}."
        )
    if best is None:
        return View.from_rows(grid, options), grid.header
    # Text columns are gene annotations, unless they hold the model's levels.
    samples: set[str] = set()
    for name, row in zip(
        schema.categories, match_names(list(schema.categories), axes[best]), strict=True
    ):
        if row >= 0:
            cells = zip(grid.header, grid.get_row(row), strict=True)
            samples |= {sample for sample, cell in cells if cell in schema.categories[name]}
    view = View.from_columns(
        grid, options, name_column=best, samples=samples - set(drop), drop=drop
    )
    return view, axes[best]


def _validate_repeated_names(
    schema: Schema, names: list[str], typed_names: set[str], source: str
) -> None:
    """Refuse a repeated name unless it follows the feature that it followed in training."""
    trained, given = find_repeated_names(schema.features), find_repeated_names(names)
    for name in (trained | given).intersection(schema.used):
        if name in trained and {name, f"{name.removesuffix(' (2)')} (2)"} <= typed_names:
            continue
        index, new_index = schema.features.index(name), match_names([name], names)[0]
        previous = schema.features[index - 1] if index else None
        is_in_order = (
            match_names([previous], names)[0] == new_index - 1
            if previous
            else new_index < LEADING_COLUMNS
        )
        if name not in trained or not is_in_order:
            raise InputError(
                f"The model uses {name!r}, a name that is repeated, and {source} has its features "
                "in another order. Give them in the training order, or make the names distinct."
            )


def _find_ids(view: View, schema: Schema) -> tuple[str | None, np.ndarray | None]:
    if view.transposed:
        return schema.id_column or "sample", view.get_header_ids()
    names = list(view.variables)
    used = [names[index] for index in match_names(schema.used, names) if index >= 0]
    name, features = view.options.id_column, {*schema.features, *used, schema.target}
    if name is not None:
        name = find_column(name, list(view.variables), option="--id", source=view.grid.source)
    elif schema.id_column in view.variables:
        name = schema.id_column
    elif view.grid.id_column in view.variables:
        name = view.grid.id_column
    else:
        extra = [other for other in view.variables if other not in features]
        name = identifiers.select_id_column(
            {
                other: view.get_text(other)
                for other in extra
                if identifiers.is_id_name(other) or other in list(view.variables)[:2]
            }
        )
    return name, None if name is None else view.get_text(name)
