"""Joining a table to its phenotype sheet, by sample id or by position."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_count, format_names
from skewtune.tables.grid import Grid
from skewtune.tables.names import find_column
from skewtune.tables.options import SAMPLES_IN_ROWS, ReadOptions
from skewtune.tables.pairing import find_pairing
from skewtune.tables.views import View


@dataclass
class Source:
    """A table's samples and variables, with its phenotype sheet if it has one.

    Attributes
    ----------
    view : View
    sheet : View or None
        The remaining attributes are set only if there is a sheet.
    sheet_rows : ndarray
        Each sample's row in the sheet, or -1. The samples of one patient may share a row.
    ids : ndarray
        Each sample's id.
    id_name : str
        The column name for ``ids``.
    sheet_column, matrix_column : str or None
        The join keys. A ``matrix_column`` of None stands for the table's header.
    group_column : str or None
        The sheet's patient column, if sample barcodes were joined to patient barcodes.
    """

    view: View
    sheet: View | None = None
    sheet_rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    ids: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    id_name: str = "sample"
    sheet_column: str | None = None
    matrix_column: str | None = None
    group_column: str | None = None


def join_sheet(grid: Grid, sheet: View, options: ReadOptions, drop: tuple[str, ...]) -> Source:
    """Return the table in the orientation that matches the sheet, with each sample's row."""
    if sheet.grid is grid.sheet or sheet.grid.is_positional:
        source = _join_by_position(grid, sheet, options, drop)
    else:
        source = _join_by_id(grid, sheet, options, drop)
    if grid.sheet is None or sheet.grid is grid.sheet:
        return source
    return _merge_embedded_sheet(source, sheet, View.from_rows(grid.sheet, options))


def _join_by_id(grid: Grid, sheet: View, options: ReadOptions, drop: tuple[str, ...]) -> Source:
    view = View.from_rows(grid, options)
    pairing = find_pairing(view, sheet, options)
    listed, rows = sheet.get_text(pairing.sheet_column), np.array(pairing.rows)
    if pairing.matrix_column is None:
        known = {name for name, row in zip(grid.header, rows, strict=True) if row >= 0}
        view = View.from_columns(grid, options, samples=known, drop=drop)
        ids, rows = view.get_header_ids(), rows[view.sample_indices]
    else:
        ids = view.get_text(pairing.matrix_column)
    matched = rows[rows >= 0]
    is_duplicate = pd.Series(listed).duplicated(keep=False).to_numpy()
    if duplicates := sorted(set(listed[matched[is_duplicate[matched]]])):
        raise InputError(
            f"{sheet.grid.source} lists {format_names(duplicates)} more than once in column "
            f"{pairing.sheet_column!r}. Keep one row per sample, or name another column with --id."
        )
    absent = np.delete(listed, matched)
    if len(matched) < len(rows) and not options.skip_unlabelled:
        unmatched = f", which has {format_names(absent, 3)} unmatched" if len(absent) else ""
        raise InputError(
            f"{format_count(len(rows) - len(matched), 'sample')} of {grid.source} "
            f"({format_names(ids[rows < 0])}) cannot be found in {sheet.grid.source}{unmatched}. "
            "Correct the ids, or leave those samples out with --skip-unlabelled."
        )
    if len(absent):
        view.notes.append(
            f"{sheet.grid.source} lists {format_count(len(absent), 'sample')} that {grid.source} "
            f"lacks: {format_names(absent)}."
        )
    if pairing.is_partial and len(matched):
        example = f"{ids[rows >= 0][0]!r} to {listed[matched[0]]!r}"
        view.notes.append(f"Joined ids that contain one another, such as {example}.")
    column = pairing.sheet_column
    source = Source(view, sheet, rows, ids, column, column, pairing.matrix_column)
    if pairing.is_by_patient:
        return replace(source, id_name=_get_unused_name(sheet), group_column=column)
    return replace(source, ids=np.where(rows >= 0, listed[rows], ids))


def _join_by_position(
    grid: Grid, sheet: View, options: ReadOptions, drop: tuple[str, ...]
) -> Source:
    if grid.orientation == SAMPLES_IN_ROWS and grid.id_column is not None:
        view, matrix_column = View.from_rows(grid, options), grid.id_column
        ids = view.get_text(grid.id_column)
    else:
        view, matrix_column = View.from_columns(grid, options, drop=drop), None
        ids = view.get_header_ids()
    count = len(grid.sample_columns or ids)
    if count != sheet.grid.n_rows:
        raise InputError(
            f"{sheet.grid.source} has {format_count(sheet.grid.n_rows, 'label')}, but "
            f"{grid.source} has {format_count(count, 'sample column')}. "
            "Give one label per sample, in the order of the columns."
        )
    rows = _get_sample_positions(view)
    if sheet.grid.is_positional:
        return Source(view, sheet, rows, ids, _get_unused_name(sheet), None, matrix_column)
    names = list(sheet.variables)
    column = find_column(options.id_column or names[0], names, option="--id", source=grid.source)
    return Source(view, sheet, rows, sheet.get_text(column)[rows], column, column, matrix_column)


def _get_sample_positions(view: View) -> np.ndarray:
    """Return each sample's position among the file's samples, including dropped ones."""
    return np.searchsorted(view.grid.sample_columns or view.sample_indices, view.sample_indices)


def _get_unused_name(sheet: View) -> str:
    name = "sample"
    while name in sheet.variables:
        name += " id"
    return name


def _merge_embedded_sheet(source: Source, sheet: View, embedded: View) -> Source:
    """Return the source with a sheet that also has the columns of the file's own sheet."""
    rows, positions = source.sheet_rows, _get_sample_positions(source.view)
    columns = {
        name: np.where(rows >= 0, sheet.get_text(name)[rows], "") for name in sheet.variables
    }
    candidates = [name for name in columns if name != source.sheet_column]
    for name in list(embedded.variables)[1:]:
        columns.setdefault(name, embedded.get_text(name)[positions])
    content = Grid.from_frame(pd.DataFrame(columns, dtype=object), sheet.grid.source)
    merged = replace(
        sheet.grid,
        header=content.header,
        blocks=content.blocks,
        stored=content.stored,
        label=candidates[0] if len(candidates) == 1 else sheet.grid.label,
    )
    return replace(
        source,
        sheet=View.from_rows(merged, sheet.options),
        sheet_rows=np.where(rows >= 0, np.arange(len(rows)), -1),
    )
