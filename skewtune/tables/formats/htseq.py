"""The counts of HTSeq and STAR, which include rows of reads that were assigned to no gene."""

import re
from collections.abc import Collection

from skewtune.errors import InputError
from skewtune.messages import format_names
from skewtune.tables.grid import Grid
from skewtune.tables.options import GENES_IN_ROWS, ReadOptions

# HTSeq before 0.5.4 omits the underscores, and R prefixes them with an X.
_COUNTER = (
    r"^(X?__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)$"
    r"|^N_(unmapped|multimapping|noFeature|ambiguous)$"
)
# "ambiguous" alone could be a level or a clinical variable.
_SIGNATURE = r"^((X?__)?no_feature|X?__(ambiguous|too_low_aQual|not_aligned)|N_noFeature)$"


def apply_htseq(grid: Grid, options: ReadOptions, expected: Collection[str]) -> bool:
    """Remove the counters from the features, in either orientation."""
    if any(map(re.compile(_SIGNATURE).match, grid.header)):
        counters = filter(re.compile(_COUNTER).match, grid.header)
        grid.metadata_columns |= dict.fromkeys(counters, "unassigned reads")
        return True
    # The first column may hold row numbers.
    for index in range(min(2, len(grid.header))):
        if grid.find_rows(index, _SIGNATURE).any():
            _validate_header(grid)
            names = grid.get_column(index)
            is_counter = grid.find_rows(index, _COUNTER)
            # A model of format version 1 may have a counter among its features.
            is_counter[is_counter] = [name not in expected for name in names[is_counter]]
            grid.keep_rows(~is_counter)
            grid.orientation = GENES_IN_ROWS
            grid.notes.append(f"Not read as features: {format_names(names[is_counter])}.")
            return True
    return False


def _validate_header(grid: Grid) -> None:
    """Reject a first row of counts under a gene id: by default, htseq-count writes no header."""
    if re.search(r"\d", grid.header[0]) and all(map(str.isdecimal, grid.header[1:])):
        raise InputError(
            f"The first row of {grid.source} holds the counts of {grid.header[0]!r}, not sample "
            "names. Add a header, or give --no-header to call the samples column2 and so on."
        )
