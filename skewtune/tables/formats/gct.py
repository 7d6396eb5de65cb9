"""GCT 1.2 and 1.3: a version line, a line of dimensions, then a matrix with features in rows."""

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.tables.annotations import find_sample_columns
from skewtune.tables.formats.page import Page
from skewtune.tables.grid import Grid
from skewtune.tables.options import GENES_IN_ROWS, ReadOptions

_MISSING_METADATA = ("-666", "na")


def read_gct(page: Page) -> Grid | None:
    """Return the matrix, with the column metadata of version 1.3 as its sheet."""
    head = page.get_head(3)
    if len(head) < 3 or head[0][1] not in (["#1.2"], ["#1.3"]):
        return None
    dimensions = " ".join(head[1][1]).split()
    if len(dimensions) not in (2, 4) or not all(map(str.isdecimal, dimensions)):
        return None
    # Version 1.2 has one annotation column, the description, and no metadata rows.
    n_rows, n_samples, n_annotations, n_metadata = [*map(int, dimensions), 1, 0][:4]
    grid = page.read_table(head[2][0])
    columns = [index for index, name in enumerate(grid.header) if name and index > n_annotations]
    if len(columns) > n_samples:  # Annotation columns may have been added by hand.
        columns = find_sample_columns(grid, ReadOptions(), n_annotations + 1)
    if (grid.n_rows - n_metadata, len(columns)) != (n_rows, n_samples):
        raise InputError(
            f"{page.source} declares {n_rows:,} features and {n_samples:,} samples, but has "
            f"{grid.n_rows - n_metadata:,} and {len(columns):,}. Check that it is complete; if it "
            "was edited, update its second line."
        )
    grid.orientation, grid.sample_columns = GENES_IN_ROWS, columns
    if n_metadata:
        rows = np.array([grid.get_row(index) for index in range(n_metadata)])
        samples = pd.Index([grid.header[index] for index in columns], name="id")
        sheet = pd.DataFrame(rows[:, columns].T, samples, rows[:, 0], dtype=object)
        grid.sheet = Grid.from_frame(sheet.mask(sheet.isin(_MISSING_METADATA)), page.source)
        grid.keep_rows(np.arange(grid.n_rows) >= n_metadata)
    return grid
