"""Locating the table in rows of cells, among titles, empty rows and footnotes."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.errors import InputError
from skewtune.messages import format_count, format_names
from skewtune.tables.grid import Grid
from skewtune.tables.names import normalise_text

HEAD_ROWS = 200

Row = Sequence[str]

_NUMERAL = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")


def sample_body_rows(rows: Sequence[Row]) -> list[Row]:
    """Return the later of a file's first rows, which are past any title."""
    filled = [row for row in rows if _count_filled(row) and not row[0].startswith("!")]
    tabular = [row for row in filled if _count_filled(row) > 1] or filled
    return tabular[len(tabular) // 3 :]


def find_header(rows: Sequence[Row], source: str) -> int:
    """Return the index of the first row that spans the table; titles fill only its left side."""
    body = sample_body_rows(rows)
    if not body:
        raise InputError(f"{source} is empty. Give a table with a header and a row per sample.")
    extent = median_high(map(_get_extent, body))
    filled = median_high(map(_count_filled, body))
    candidates = [
        number
        for number, row in enumerate(rows)
        if _count_filled(row) > filled / 2 and not row[0].startswith("!")
    ]
    if extent == 2 and (above := candidates[0] - 1) >= 0 and _count_filled(rows[above]) == 1:
        # Beside row names, one cell is a whole header, if what follows is a value and not a name.
        first = rows[above + 1]
        if _NUMERAL.fullmatch(first[1]) or sum(row[1:2] == first[1:2] for row in rows) > 1:
            return above
    for number in candidates[:10]:
        row = rows[number]
        # R's write.table gives the row names no header cell.
        spans = _get_extent(row) >= extent or len(row) == _get_extent(row) == extent - 1
        if spans and not (row[0].startswith("#") and len(row) != len(body[-1])):
            # A row of numbers is data, under a header whose last column has no name.
            return candidates[0] if number > candidates[0] and _is_data(row, body) else number
    return candidates[0]


def _count_filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _get_extent(row: Row) -> int:
    return next((index for index in range(len(row), 0, -1) if row[index - 1].strip()), 0)


def _is_data(row: Row, body: Sequence[Row]) -> bool:
    """Return whether each cell of a row is a number, or text that recurs in its column."""
    cells = [cell.strip() for cell in row]
    numerals = [cell for cell in cells if _NUMERAL.fullmatch(cell)]
    others = [other for other in body if other is not row]
    return bool(numerals) and all(
        _NUMERAL.fullmatch(cell) or any(cell in other[index : index + 1] for other in others)
        for index, cell in enumerate(cells)
    )


def get_header_names(
    rows: Sequence[Row], index: int, width: int, named: bool, source: str
) -> list[str]:
    """Return ``width`` column names from row ``index``, which must not be a data row."""
    if not named:
        return [f"column{position}" for position in range(1, width + 1)]
    names = [normalise_name(cell) for cell in rows[index]]
    if len(names) == width - 1:
        return ["", *names]
    counts_up = names[1:] in ([str(n + start) for n in range(width - 1)] for start in (0, 1, 2))
    if names[0] and not counts_up and _is_data(rows[index], rows[index + 1 :]):
        raise InputError(
            f"The first row of {source} holds values ({format_names(names, 3)}), not column names. "
            "Add a header, or give --no-header to call them column1, column2 and so on."
        )
    return names[:width] + [""] * (width - len(names))


def normalise_name(cell: str) -> str:
    """Return a header cell with each run of whitespace as one space."""
    return normalise_text(" ".join(cell.split()))


def build_block(rows: Sequence[Row]) -> pa.Array:
    """Return rows of text as a block of a `Grid`."""
    columns = zip_longest(*rows, fillvalue="")
    return pa.array([cell for column in columns for cell in column], pa.string())


def assemble_grid(
    source: str, header: list[str], blocks: Iterable[pa.Array], *, above: Sequence[Row] = ()
) -> Grid:
    """Return a grid without the empty rows, repeated headers and footnotes in the blocks."""
    width = len(header)
    data_blocks: list[pa.Array] = []
    for block in blocks:
        is_filler = _match_rows(block, [""] * width) | _match_rows(block, header)
        if not is_filler.all():
            data_blocks.append(
                block.filter(np.tile(~is_filler, width)) if is_filler.any() else block
            )
    if not data_blocks:
        raise InputError(f"{source} has a header but no rows under it. Check how it was saved.")
    notes = []
    if titles := [" ".join(row).strip() for row in above if _count_filled(row)]:
        notes.append(f"Skipped {format_count(len(titles), 'line')} above the header of {source}.")
    if width > 2:
        data_blocks[-1], footnotes = _strip_footnotes(data_blocks[-1], width)
        if footnotes:
            notes.append(f"Skipped {format_names(footnotes, 2)} under the table in {source}.")
    return Grid(source, header, data_blocks, notes=notes)


def _match_rows(block: pa.Array, cells: Row) -> np.ndarray:
    """Return a mask of the block's rows that read as ``cells``."""
    height = len(block) // len(cells)
    matches = np.ones(height, dtype=bool)
    for index, cell in enumerate(cells):
        if not matches.any():
            break
        column = pc.utf8_trim_whitespace(block.slice(index * height, height))
        matches &= pc.equal(column, cell).to_numpy(zero_copy_only=False)
    return matches


def _strip_footnotes(block: pa.Array, width: int) -> tuple[pa.Array, list[str]]:
    """Remove the trailing rows whose only filled cell is a comment, and return those cells."""
    height = len(block) // width
    footnotes: list[str] = []
    for row in range(height - 1, 0, -1):
        cells = block.take(np.arange(row, len(block), height))
        filled = cells.filter(pc.not_equal(pc.utf8_trim_whitespace(cells), ""))
        if len(filled) > 1 or not is_comment(filled[0].as_py()):
            break
        footnotes.insert(0, filled[0].as_py())
    if footnotes:
        block = block.filter(np.tile(np.arange(height) < height - len(footnotes), width))
    return block, footnotes


def is_comment(text: str) -> bool:
    """Return whether a row's only cell is a comment or a sentence, and not an id."""
    return text.startswith(("#", "!", "*", "\x1a")) or " " in text.strip()
