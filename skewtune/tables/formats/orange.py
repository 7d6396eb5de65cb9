"""Orange's tables: three header rows (names, types, flags), or names such as ``cD#class``."""

import re
from itertools import pairwise, zip_longest

import numpy as np

from skewtune.tables.formats.page import Page, trim_row
from skewtune.tables.grid import Grid
from skewtune.tables.options import SAMPLES_IN_ROWS

_TYPES = {
    **dict.fromkeys(("c", "continuous", "n", "numeric"), "C"),
    **dict.fromkeys(("d", "discrete", "categorical"), "D"),
    **dict.fromkeys(("s", "string", "text", "basket"), "S"),
    **dict.fromkeys(("t", "time"), "T"),
}
_FLAGS = ("c", "class", "m", "meta", "i", "ignore", "w", "weight")
_PREFIXED_NAME = re.compile(r"([cmiw][CDST]?|[CDST][cmiw]?)#(.+)")
_METADATA_REASONS = {
    "c": "class attribute",
    "m": "meta attribute",
    "i": "ignored attribute",
    "w": "weight",
    "S": "meta attribute",
    "T": "dates",
}
_MAX_TITLE_ROWS = 5


def read_orange(page: Page) -> Grid | None:
    """Return the table with the types and roles that its header declares."""
    head = page.get_head(_MAX_TITLE_ROWS + 3)
    for position, ((index, header), (types_index, types)) in enumerate(pairwise(head)):
        # The row of flags is the next filled one, unless it is empty.
        blank_rows: list[tuple[int, list[str]]] = [
            (types_index + 1, [])
            for row in page.rows[types_index + 1 : types_index + 2]
            if not trim_row(row)
        ]
        for flags_index, flags in head[position + 2 : position + 3] + blank_rows:
            if codes := _parse_header_rows(header, types, flags, page.source):
                grid = page.read_ragged_table(header, flags_index + 1, has_comments=False)
                return _apply_codes(grid, codes)
        if "#" not in "".join(header):
            continue
        matches = list(map(_PREFIXED_NAME.fullmatch, header))
        codes = [match[1] if match else "" for match in matches]
        if sum(map(bool, codes)) > 1 or any("c" in code for code in codes):
            names = [
                match[2] if match else name for match, name in zip(matches, header, strict=True)
            ]
            return _apply_codes(page.read_ragged_table(names, index + 1, has_comments=False), codes)
    return None


def _parse_header_rows(
    names: list[str], types: list[str], flags: list[str], source: str
) -> list[str] | None:
    """Return each column's type and flags as in a name prefix, or None if they are invalid."""
    if max(len(types), len(flags)) > len(names) or _TYPES.keys().isdisjoint(types):
        return None
    codes = []
    for _, kind, flag in zip_longest(names, types, flags, fillvalue=""):
        # A type may list the levels of a discrete attribute, and a flag may be "key=value".
        words = [word for word in re.split(r"(?<!\\) +", flag) if word and "=" not in word]
        if not set(words).issubset(_FLAGS) or (kind and kind not in _TYPES and " " not in kind):
            return None
        codes.append(_TYPES.get(kind, "D" if kind else "") + "".join(word[0] for word in words))
    keywords = [kind for kind in types if kind in _TYPES]
    # Single letters could be two rows of data.
    is_explicit = source.lower().endswith(".tab") or any(len(word) > 1 for word in keywords + flags)
    return codes if is_explicit else None


def _apply_codes(grid: Grid, codes: list[str]) -> Grid:
    grid.orientation = SAMPLES_IN_ROWS
    columns = list(zip(grid.header, codes, strict=True))
    grid.categorical = [name for name, code in columns if "D" in code]
    grid.label = next((name for name, code in columns if "c" in code), None)
    for index, (name, code) in enumerate(columns):
        if (is_missing := grid.find_rows(index, "^~$")).any():
            grid.set_column(index, np.where(is_missing, "", grid.get_column(index)))
        if reason := next((text for key, text in _METADATA_REASONS.items() if key in code), None):
            grid.metadata_columns[name] = reason
        is_name = "S" in code and "c" not in code and grid.id_column is None
        if is_name and len(set(grid.get_column(index))) == grid.n_rows:
            grid.id_column = name
    return grid
