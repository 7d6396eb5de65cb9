"""cBioPortal's clinical files and molecular profiles."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from skewtune.errors import InputError
from skewtune.tables.annotations import find_sample_columns
from skewtune.tables.cells import MISSING
from skewtune.tables.formats.page import Page
from skewtune.tables.grid import Grid
from skewtune.tables.names import normalise_header
from skewtune.tables.options import GENES_IN_ROWS, SAMPLES_IN_ROWS, ReadOptions

_ID_COLUMNS = ("SAMPLE_ID", "PATIENT_ID")
_FEATURE_IDS = ("hugo symbol", "entrez gene id", "composite element ref", "entity stable id")
_ANNOTATIONS = (*_FEATURE_IDS, "cytoband", "name", "description", "url", "transcript id")
_MAX_COMMENT_ROWS = 10


def read_clinical(page: Page) -> Grid | None:
    """Return the table under the ``#`` rows of names, descriptions, types and priorities."""
    head = page.get_head(_MAX_COMMENT_ROWS)
    headers = (
        item
        for (_, previous), item in pairwise(head)
        if previous[0].startswith("#")
        and len(previous) == len(item[1])
        and set(_ID_COLUMNS) & set(item[1])
    )
    header_index, header = next(headers, (0, []))
    if not header:
        return None
    ids = [name for name in _ID_COLUMNS if name in header]
    grid = page.read_ragged_table(header, header_index + 1, has_comments=True)
    grid.orientation, grid.id_column = SAMPLES_IN_ROWS, ids[0]
    grid.group_column = "PATIENT_ID" if "PATIENT_ID" in ids else None
    # Each survival endpoint is a pair of columns, which are known only after follow-up.
    for name in header:
        endpoint, _, suffix = name.rpartition("_")
        if suffix == "MONTHS" and f"{endpoint}_STATUS" in header:
            grid.metadata_columns |= dict.fromkeys((name, f"{endpoint}_STATUS"), "survival outcome")
    return grid


def apply_profile(grid: Grid, options: ReadOptions, expected: Collection[str]) -> bool:
    """Declare the samples of an expression, copy number, protein or generic assay matrix."""
    if normalise_header(grid.header[0]) not in _FEATURE_IDS:
        return False
    names = list(map(normalise_header, grid.header))
    if "tumor sample barcode" in names:
        raise InputError(
            f"{grid.source} lists one mutation per row. Pivot it to a gene x sample matrix."
        )
    grid.orientation = GENES_IN_ROWS
    grid.sample_columns = find_sample_columns(grid, options, annotations=_ANNOTATIONS)
    if names[:2] == ["hugo symbol", "entrez gene id"]:
        symbols = grid.get_column(0)
        is_unnamed = np.isin(symbols, MISSING)
        # Models of format version 1 know such a gene by its row number.
        numbered = {f"row{index + 1}" for index in np.flatnonzero(is_unnamed)} | {"NA"}
        if is_unnamed.any() and numbered.isdisjoint(expected):
            grid.set_column(0, np.where(is_unnamed, grid.get_column(1), symbols))
    return True
