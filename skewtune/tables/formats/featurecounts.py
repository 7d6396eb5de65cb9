"""The count tables of Subread's featureCounts, whose sample columns are named by file paths."""

from collections.abc import Collection

from skewtune.tables.annotations import find_sample_columns
from skewtune.tables.grid import Grid
from skewtune.tables.options import GENES_IN_ROWS, ReadOptions

_ANNOTATIONS = ["geneid", "chr", "start", "end", "strand", "length"]
# --extraAttributes inserts these before the counts.
_EXTRA_ATTRIBUTES = ("gene name", "gene type", "gene biotype", "gene version", "transcript id")


def apply_featurecounts(grid: Grid, options: ReadOptions, expected: Collection[str]) -> bool:
    """Declare the columns after the annotation as samples."""
    first = len(_ANNOTATIONS)
    if [name.lower() for name in grid.header[:first]] != _ANNOTATIONS:
        return False
    grid.orientation = GENES_IN_ROWS
    grid.sample_columns = find_sample_columns(grid, options, first, _EXTRA_ATTRIBUTES)
    return True
