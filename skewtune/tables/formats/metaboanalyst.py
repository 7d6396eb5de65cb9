"""MetaboAnalyst's layout with samples in columns: sample names, a row of labels, then features."""

from collections.abc import Collection

import numpy as np

from skewtune.tables.cells import MISSING, parse_float
from skewtune.tables.grid import Grid
from skewtune.tables.names import normalise_header
from skewtune.tables.options import GENES_IN_ROWS, ReadOptions

_LABEL_NAMES = (
    *("label", "labels", "class", "group", "groups", "target"),
    *("phenotype", "condition", "diagnosis", "disease", "status", "outcome"),
)
_UNIT_NAMES = ("", "unit", "units", "type", "format")
_MAX_CLASSES = 10
_MIN_SAMPLES = 4


def apply_metaboanalyst(grid: Grid, options: ReadOptions, expected: Collection[str]) -> bool:
    """Declare the first row as the labels if it holds a few repeated classes above numbers."""
    if grid.n_rows < 2 or len(grid.header) <= _MIN_SAMPLES:
        return False
    name = grid.get_column(0, 1)[0]
    # In a table with samples in rows, this cell is a sample id or a level that recurs.
    is_named = normalise_header(name) in _LABEL_NAMES
    if not is_named and (name.lower() in _UNIT_NAMES or not np.isnan(parse_float(name))):
        return False
    labels = [cell for cell in grid.get_row(0)[1:] if cell not in MISSING]
    if not 2 <= len(set(labels)) <= min(_MAX_CLASSES, len(labels) / 2):
        return False
    if not is_named and not all(np.isnan(parse_float(cell)) for cell in set(labels)):
        return False
    values = [cell for cell in grid.get_row(1)[1:] if cell not in MISSING]
    is_numeric = values and not any(np.isnan(parse_float(cell)) for cell in values)
    if not (is_named or is_numeric) or (grid.get_column(0) == name).sum() > 1:
        return False
    grid.orientation, grid.label = GENES_IN_ROWS, name
    if is_named:
        grid.metadata_columns[name] = "labels"
    return True
