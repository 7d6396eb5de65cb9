"""Rows of cells from a text file or a worksheet, before the header has been located.

Formats are recognised from these rows, so they are also read after a spreadsheet has changed
their delimiter, padded their lines or saved them as a workbook.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from skewtune.errors import InputError
from skewtune.messages import format_count
from skewtune.tables import layout
from skewtune.tables.grid import Grid
from skewtune.tables.layout import Row
from skewtune.tables.options import validate_size

_MAX_HEAD_ROWS = 20


class Page:
    """The rows of a worksheet. ``rows`` of a subclass may be only the first ones."""

    has_semicolons = False

    def __init__(self, source: str, rows: Sequence[Row], has_header: bool = True) -> None:
        self.source, self.rows, self.has_header = source, rows, has_header

    def iterate_rows(self) -> Iterator[Row]:
        """Yield every row."""
        return iter(self.rows)

    def get_head(self, count: int) -> list[tuple[int, list[str]]]:
        """Return up to `_MAX_HEAD_ROWS` leading non-empty rows, trimmed, each with its index."""
        return self._head[:count]

    @cached_property
    def _head(self) -> list[tuple[int, list[str]]]:
        trimmed = ((index, trim_row(row)) for index, row in enumerate(self.rows))
        return list(islice(((index, row) for index, row in trimmed if row), _MAX_HEAD_ROWS))

    def read_table(self, header_index: int | None = None) -> Grid:
        """Return the table under the row ``header_index``, which by default is detected."""
        head = self.rows[: max(layout.HEAD_ROWS, (header_index or 0) + 1)]
        index = layout.find_header(head, self.source) if header_index is None else header_index
        header = layout.get_header_names(
            head, index, len(head[index]), self.has_header, self.source
        )
        blocks = [layout.build_block(self.rows[index + self.has_header :])]
        titles = head[:index] if header_index is None else ()
        return layout.assemble_grid(self.source, header, blocks, above=titles)

    def read_ragged_table(self, header: Row, first_index: int, *, has_comments: bool) -> Grid:
        """Return the table from row ``first_index`` on, whose rows may omit trailing cells.

        With ``has_comments``, rows that start with ``#`` are skipped.
        """
        width, rows = len(header), []
        for index, cells in islice(enumerate(self.iterate_rows()), first_index, None):
            row = trim_row(cells)
            if not row or (has_comments and row[0].startswith("#")):
                continue
            if len(row) > width:
                raise InputError(
                    f"Row {index + 1} of {self.source} has {format_count(len(row), 'cell')}, but "
                    f"the header has {width:,}. Correct that row."
                )
            rows.append(row + [""] * (width - len(row)))
            validate_size(self.source, len(rows), width)
        names = [layout.normalise_name(name) for name in header]
        grid = layout.assemble_grid(self.source, names, [layout.build_block(rows)])
        grid.semicolons = self.has_semicolons
        return grid


def trim_row(row: Row) -> list[str]:
    """Return a row's cells without surrounding spaces, and without the trailing empty ones."""
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells
