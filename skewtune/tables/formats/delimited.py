"""Delimited text: the first lines determine the layout, and Arrow reads the rest."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from skewtune.errors import InputError
from skewtune.messages import format_count, format_names
from skewtune.tables import layout
from skewtune.tables.formats.files import COMPRESSIONS, open_text
from skewtune.tables.formats.page import Page
from skewtune.tables.grid import Grid
from skewtune.tables.layout import Row
from skewtune.tables.options import ReadOptions, validate_size

# In order of precedence: where semicolons and commas both divide every line evenly, the commas
# are decimal marks.
_DELIMITERS = "\t;|, "
_MAX_LINE = 2**25
_HEAD_CHARACTERS = 2**19
_MIN_HEAD_ROWS = 6
_COMMENT_PREFIXES = ("#", "!", '"#', '"!')


class TextPage(Page):
    """The first rows of a CSV, TSV or similar file, whose ``lines`` have been read."""

    def __init__(self, path: Path, options: ReadOptions, lines: list[str]) -> None:
        self.path, self.encoding, self.lines = path, options.encoding, lines
        self.delimiter = options.delimiter or _find_delimiter(lines)
        self.has_semicolons = self.delimiter == ";"
        reader = csv.reader(lines, delimiter=self.delimiter)
        rows, self.first_lines = [], [0]
        for row in reader:
            rows.append(row)
            self.first_lines.append(reader.line_num)
        super().__init__(path.name, rows, options.header)

    def iterate_rows(self) -> Iterator[Row]:
        width = 0
        with open_text(self.path, self.encoding) as text:
            for row in csv.reader((line := current for current in text), delimiter=self.delimiter):
                if 0 < len(row) < width and not line.endswith(("\n", "\r")) and row[0][:1] != "#":
                    raise InputError(
                        f"The last line of {self.source} has {format_count(len(row), 'cell')} "
                        f"where the one before has {width:,}. Check that the file is complete."
                    )
                width = len(row)
                yield row

    def read_table(self, header_index: int | None = None) -> Grid:
        rows = self.rows
        index = layout.find_header(rows, self.source) if header_index is None else header_index
        body = rows[index + 1 :]
        widths = Counter(map(len, layout.sample_body_rows(body) or [rows[index]]))
        width = widths.most_common(1)[0][0]
        validate_size(self.source, 1, width)
        names = list(rows[index])
        if width == len(names) + 1 and not any(row[-1].strip() for row in body if row):
            names.append("")  # Rows end with a delimiter: the extra cell is not R's row name.
        if any(names[width:]) or len(names) < width - 1:
            raise InputError(
                f"The header of {self.source} (line {self.first_lines[index] + 1}) has "
                f"{format_count(len(names), 'name')}, but its rows have "
                f"{format_count(width, 'cell')}. Correct it, or give --delimiter."
            )
        header = layout.get_header_names([names, *body], 0, width, self.has_header, self.source)
        comments: list[str] = []
        skip = self.first_lines[index + self.has_header]
        blocks = _read_blocks(self, width, skip, comments)
        titles = rows[:index] if header_index is None else ()
        grid = layout.assemble_grid(self.source, header, blocks, above=titles)
        pa.default_memory_pool().release_unused()
        grid.semicolons = self.has_semicolons
        if comments:
            grid.notes.append(f"Skipped {format_names(comments, 2)} in {self.source}.")
        return grid


@contextmanager
def allow_long_cells() -> Iterator[None]:
    """Raise the `csv` module's process-wide field limit, which MaxQuant's id lists exceed."""
    previous = csv.field_size_limit(_MAX_LINE)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def read_head_lines(path: Path, encoding: str) -> list[str]:
    """Return enough of a text file's first lines to determine its layout."""
    lines: list[str] = []
    characters = rows = 0
    with open_text(path, encoding) as text:
        for line in islice(iter(lambda: text.readline(_MAX_LINE), ""), 50 * layout.HEAD_ROWS):
            if "\0" in line:
                raise UnicodeError
            if len(line) == _MAX_LINE:
                raise InputError(
                    f"{path.name} has a line past the limit of {_MAX_LINE // 2**20} MB. "
                    "Save it with genes in rows, or as Parquet."
                )
            lines.append(line)
            if line.strip() and not line.startswith((*_COMMENT_PREFIXES, "%")):
                characters, rows = characters + len(line), rows + 1
            enough = characters > _HEAD_CHARACTERS and rows >= _MIN_HEAD_ROWS
            if enough or rows == layout.HEAD_ROWS:
                break
    return lines


def _find_delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits most lines evenly, starting earliest: at the header."""
    filled = [line for line in lines if line.strip()]
    is_data = [not line.startswith(_COMMENT_PREFIXES) for line in filled]
    if True in is_data and (first := is_data.index(True)):
        # A header such as "#OTU ID" distinguishes the delimiter from the separators in lineages.
        is_data[first - 1] = re.match(r'"?#\w', filled[first - 1]) is not None
    lines = list(compress(filled, is_data)) or filled
    regular = {mark: _mark_regular_lines(lines, mark) for mark in _DELIMITERS}
    max_count = max(map(sum, regular.values()))

    def find_first_line(mark: str) -> int:
        return next(
            (index for index in range(len(lines)) if all(regular[mark][index : index + 3])),
            len(lines),
        )

    candidates = [mark for mark in _DELIMITERS if sum(regular[mark]) >= 0.6 * max_count]
    if "\t" in candidates and " " in candidates:
        candidates.remove(" ")  # Descriptions in a tab-separated file may have equal word counts.
    return min(candidates, key=find_first_line) if max_count else ","


def _mark_regular_lines(lines: list[str], delimiter: str) -> list[bool]:
    """Mark the rows that have the modal number of cells, or one fewer, as R's header has."""
    if not any(delimiter in line for line in lines):
        return []
    try:
        widths = [len(row) for row in csv.reader(lines, delimiter=delimiter)]
    except csv.Error:
        return []
    modal_width = Counter(widths[len(widths) // 3 :]).most_common(1)[0][0]
    return [width > 1 and modal_width > 1 and 0 <= modal_width - width <= 1 for width in widths]


def _validate_quotes(block: pa.Array, delimiter: str, width: int, source: str) -> None:
    """Raise an `InputError` for a cell in which an unclosed quote spans several rows."""
    multiline = block.filter(pc.match_substring(block, "\n"))
    unclosed = multiline.filter(
        pc.greater_equal(pc.count_substring(multiline, delimiter), width - 1)
    )
    if len(unclosed):
        raise InputError(
            f"In {source}, the quote before {format_names([unclosed[0].as_py()])} is not closed "
            "on its line, so the cell includes the next rows. Remove it or close it."
        )


def _read_blocks(page: TextPage, width: int, skip: int, comments: list[str]) -> Iterator[pa.Array]:
    """Yield the rows after ``skip`` lines, and append the skipped comments to ``comments``."""
    path, delimiter, head = page.path, page.delimiter, page.lines
    invalid_rows: list[pyarrow.csv.InvalidRow] = []

    def handle_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        sentence = row.actual_columns == 1 and layout.is_comment(row.text)
        if sentence or row.text.startswith(("#", "!")):
            comments.append(row.text)
            return "skip"
        invalid_rows.append(row)
        return "error"

    if not any(line.strip() for line in head[skip:]):
        return
    names = [str(position) for position in range(width)]
    # Arrow's cost per column and block outweighs its cost per cell unless blocks have many rows.
    block_size = min(max(2**22, 100 * max(map(len, head))), _MAX_LINE)
    size, n_rows = path.stat().st_size, 0
    raw = pa.OSFile(str(path))
    try:
        for batch in pyarrow.csv.open_csv(
            pa.input_stream(raw, compression=COMPRESSIONS.get(path.suffix.lower())),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=skip,
                block_size=block_size,
                encoding=page.encoding,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=handle_invalid_row
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        ):
            n_rows += batch.num_rows
            # Extrapolate from the fraction read, halved to allow for rows of uneven length.
            projected_rows = n_rows * size / max(1, raw.tell()) / 2 if not raw.closed else 0
            validate_size(path.name, max(n_rows, projected_rows), width)
            block = pa.concat_arrays(batch.columns)
            text = block.buffers()[2].to_pybytes()
            if not text.isascii():
                block.validate(full=True)
            if b"\n" in text:
                _validate_quotes(block, delimiter, width, path.name)
            yield block
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise UnicodeError from error
        if not invalid_rows:
            raise
        row = invalid_rows[0]
        raise InputError(
            f"Row {row.number} of {path.name} ({format_names([row.text])}) has "
            f"{format_count(row.actual_columns, 'cell')} where the others have {width:,}. Correct "
            f"that row: it is truncated, or a cell has a stray quote or an unquoted {delimiter!r}."
        ) from None
