"""MaxQuant's ``proteinGroups.txt``: a column for each quantity and sample, among annotations."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from skewtune.messages import format_count
from skewtune.tables.grid import Grid
from skewtune.tables.names import normalise_header, select_layer
from skewtune.tables.options import GENES_IN_ROWS, ReadOptions

#: In order of preference.
_QUANTITIES = (
    "LFQ intensity",
    "Reporter intensity corrected",
    "Reporter intensity",
    "Ratio H/L normalized",
    "Intensity",
    "iBAQ",
)
_QUANTITY_PATTERNS = [
    (quantity, re.compile(re.sub(r"\W", "[ ./_]", quantity) + "[ ._](.+)", re.IGNORECASE))
    for quantity in _QUANTITIES
]
_ID_COLUMNS = ("protein ids", "majority protein ids")
_ID_SIGNATURE = re.compile(r"protein[ ._]ids", re.IGNORECASE)
_PERSEUS_TYPE = re.compile(r"^[CMNT]: ")
_FLAG_COLUMNS = (
    "reverse",
    "decoy",
    "potential contaminant",
    "contaminant",
    "only identified by site",
)
# "iBAQ peptides" and "Reporter intensity count 1" are counts, and name no sample.
_NOT_SAMPLE = re.compile(r"peptides$|count[ ._]\d")


def apply_maxquant(grid: Grid, options: ReadOptions, expected: Collection[str]) -> bool:
    """Keep one quantity's columns, named by sample, and remove decoy and contaminant rows."""
    if not _ID_SIGNATURE.search("\t".join(grid.header)):
        return False
    names = [normalise_header(_PERSEUS_TYPE.sub("", name)) for name in grid.header]
    id_columns = [names.index(name) for name in _ID_COLUMNS if name in names]
    quantities = _find_quantities(grid.header)
    if not id_columns or not quantities:
        return False
    grid.layers = [quantity for quantity in _QUANTITIES if quantity in quantities]
    grid.layer = select_layer(options.layer, grid.layers, grid.source)
    samples = quantities[grid.layer]

    flags = [index for index, name in enumerate(names) if name in _FLAG_COLUMNS]
    is_flagged = grid.find_rows(id_columns[0], "^REV__" if flags else "^(REV|CON)__")
    for index in flags:
        is_flagged |= np.isin(grid.get_column(index), ("+", "TRUE", "True"))
    if expected:
        is_flagged &= ~np.isin(grid.get_column(id_columns[0]), list(expected))
    if flagged_count := int(is_flagged.sum()):
        grid.notes.append(
            f"Not read as features: {format_count(flagged_count, 'protein group')} flagged as "
            "reverse, contaminant or only identified by site."
        )
    # Perseus writes column annotations as rows that start with "#!{".
    is_annotation = grid.find_rows(0, r"^#!\{")
    genes = [index for index, name in enumerate(names) if name == "gene names"]
    columns = [*id_columns, *genes, *samples]
    grid.header = [samples.get(index, name) for index, name in enumerate(grid.header)]
    grid.keep_columns(columns)
    grid.keep_rows(~is_flagged & ~is_annotation)
    grid.orientation = GENES_IN_ROWS
    grid.sample_columns = [index for index, column in enumerate(columns) if column in samples]
    return True


def _find_quantities(header: list[str]) -> dict[str, dict[int, str]]:
    """Return, for each quantity in the header, its columns' sample names by index."""
    quantities: dict[str, dict[int, str]] = defaultdict(dict)
    for index, name in enumerate(header):
        for quantity, pattern in _QUANTITY_PATTERNS:
            if match := pattern.fullmatch(name):
                if not _NOT_SAMPLE.match(match[1]):
                    quantities[quantity][index] = match[1]
                break
    for quantity, samples in quantities.items():
        # With several experiments, a reporter channel's bare number is the sum over them.
        named = {index: sample for index, sample in samples.items() if not sample.isdecimal()}
        if quantity.startswith("Reporter") and named:
            quantities[quantity] = named
    return quantities
