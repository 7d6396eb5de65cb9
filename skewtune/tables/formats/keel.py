"""KEEL's ``.dat`` files: ARFF with value ranges, ``@inputs``, ``@outputs`` and ``<null>``."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skewtune.tables.formats.arff import is_arff, parse_arff
from skewtune.tables.grid import Grid
from skewtune.tables.options import ReadOptions

_NULL = r"^\s*<null>\s*$"


def is_keel(suffix: str, lines: Sequence[str]) -> bool:
    """Return whether a text file's first lines have KEEL's header."""
    return is_arff(lines) and (
        suffix == ".dat" or any(line.lower().startswith(("@input", "@output")) for line in lines)
    )


def read_keel(path: Path, options: ReadOptions) -> Grid:
    """Return a KEEL file's table, with its first output as the label."""
    grid, directives = parse_arff(path, options)
    names = {name.lower(): name for name in grid.header}

    def get_attributes(keyword: str) -> list[str]:
        listed = directives.get(f"{keyword}s") or directives.get(keyword, [])
        return [names[name.lower()] for name in listed if name.lower() in names]

    inputs, outputs = get_attributes("@input"), get_attributes("@output")
    unused = [name for name in grid.header if inputs and name not in inputs]
    grid.label = (outputs or unused[-1:] or [str(grid.label)])[0]
    grid.metadata_columns |= dict.fromkeys([*unused, *outputs], "not an input")
    for index in range(len(grid.header)):
        if (is_null := grid.find_rows(index, _NULL)).any():
            grid.set_column(index, np.where(is_null, "", grid.get_column(index)))
    return grid
