"""Loading a table and its phenotype sheet, and determining the table's orientation."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from skewtune.tables import identifiers
from skewtune.tables.cells import parse_float
from skewtune.tables.formats import read_grid, read_sheet_grid
from skewtune.tables.grid import Grid
from skewtune.tables.joining import Source, join_sheet
from skewtune.tables.names import normalise_header
from skewtune.tables.options import GENES_IN_ROWS, SAMPLES_IN_ROWS, ReadOptions
from skewtune.tables.views import View

__all__ = ["Source", "is_feature_matrix", "join_sheet", "load_source", "read_sheet"]

_FEATURE_NOUNS = (
    *("gene", "probe", "id ref", "ensembl", "symbol", "transcript", "feature", "mirna"),
    *("protein", "peptide", "metabolite", "compound", "clade", "taxon", "otu", "asv"),
)
_LABEL_COLUMNS = {"class", "label", "target"}
_SAMPLED_ROWS = 100


def load_source(
    path: str | PathLike[str],
    options: ReadOptions,
    *,
    labels: str | PathLike[str] | None = None,
    target: str | None = None,
    drop: tuple[str, ...] = (),
    features: Sequence[str] = (),
) -> Source:
    """Read the table at ``path`` and join it to its sheet, if there is one.

    ``features`` are those of a fitted model; see `read_grid`.
    """
    expected = [*features] if target is None or labels is not None else [*features, target]
    grid = read_grid(Path(path).expanduser(), options, expected)
    options = replace(options, layer=grid.layer or options.layer)
    sheet = read_sheet(grid, labels, options, target)
    if sheet is None or (
        labels is None and target in grid.header and target not in sheet.variables
    ):
        return Source(_select_view(grid, options, target, drop))
    return join_sheet(grid, sheet, options, drop)


def read_sheet(
    grid: Grid, labels: str | PathLike[str] | None, options: ReadOptions, target: str | None = None
) -> View | None:
    """Return the sheet in the file ``labels``, or else the one embedded in ``grid``."""
    if labels is None:
        return None if grid.sheet is None else View.from_rows(grid.sheet, options)
    sheet = read_sheet_grid(Path(labels).expanduser(), options, [] if target is None else [target])
    embedded_names = [] if grid.sheet is None else grid.sheet.header
    if sheet.is_positional and target is not None and target not in embedded_names:
        sheet.header, sheet.label = [target], target  # A CLS file does not name its one column.
    return View.from_rows(sheet, options)


def _select_view(grid: Grid, options: ReadOptions, target: str | None, drop: Sequence[str]) -> View:
    """Return the view of a table that has no sheet."""
    orientation = options.orientation
    if orientation is None and target in grid.header and grid.sample_columns is None:
        orientation = SAMPLES_IN_ROWS
    orientation = orientation or grid.orientation
    if orientation == SAMPLES_IN_ROWS:
        return View.from_rows(grid, options)
    label = target or grid.label
    rows = np.flatnonzero(grid.get_column(0) == label).tolist() if label else []
    if len(rows) == 1:
        labels = pd.Series(grid.get_row(rows[0]), grid.header)
        labelled = labels.index[labels.duplicated(keep=False) & (labels != "")]
        return View.from_columns(grid, options, samples=set(labelled) - set(drop), drop=drop)
    if orientation == GENES_IN_ROWS or (label is None and is_feature_matrix(grid)):
        return View.from_columns(grid, options, drop=drop)
    return View.from_rows(grid, options)


def is_feature_matrix(grid: Grid) -> bool:
    """Return whether a table's format, first column or shape indicates features in rows."""
    if grid.orientation is not None:
        return grid.orientation == GENES_IN_ROWS
    if not _LABEL_COLUMNS.isdisjoint(map(str.lower, (*grid.header[:2], grid.header[-1]))):
        return False
    if corner := normalise_header(grid.header[0]):
        # A first column of measurements may also be called "protein" or "gene1".
        names = grid.get_column(0, _SAMPLED_ROWS)
        has_names = corner.endswith("id") or any(np.isnan(parse_float(name)) for name in names)
        is_distinct = 2 * len(set(names)) > len(names)
        return corner.startswith(_FEATURE_NOUNS) and has_names and is_distinct
    is_tall = grid.n_rows > max(1000, 5 * len(grid.header))
    return is_tall and not identifiers.is_row_counter(grid.get_column(0))
