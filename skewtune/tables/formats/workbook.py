"""Excel and OpenDocument workbooks, read by python-calamine."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from skewtune.errors import InputError
from skewtune.messages import format_names
from skewtune.tables import layout
from skewtune.tables.cells import format_cell
from skewtune.tables.formats.files import create_read_error, open_binary
from skewtune.tables.formats.page import Page
from skewtune.tables.names import format_suggestion
from skewtune.tables.options import MAX_WORKBOOK_BYTES, ReadOptions, validate_size

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_workbook(suffix: str, magic: bytes) -> bool:
    """Return whether a file is a workbook. Pipelines often name tab-separated text ``.xls``."""
    return magic.startswith(_MAGICS) or (suffix in SUFFIXES and suffix != ".xls")


def read_worksheet(path: Path, options: ReadOptions, expected: Collection[str]) -> Page:
    """Return ``options.worksheet``, or the only worksheet with a table or with ``expected``."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with (
            open_binary(path, MAX_WORKBOOK_BYTES) as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            names = book.sheet_names
            if options.worksheet is not None and options.worksheet not in names:
                raise InputError(
                    f"{path.name} has no worksheet {options.worksheet!r}. "
                    + format_suggestion(options.worksheet, names)
                )
            requested = names if options.worksheet is None else [options.worksheet]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in requested]
            tables = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets[:1]
            if len(tables) > 1 and expected:
                tables = [sheet for sheet in tables if _has_columns(sheet, expected)] or tables
            if len(tables) > 1:
                raise InputError(
                    f"{path.name} has tables on the worksheets "
                    f"{format_names(sheet.name for sheet in tables)}. "
                    "Choose one with --worksheet NAME (for --labels: --labels-worksheet NAME)."
                )
            validate_size(path.name, tables[0].height, tables[0].width)
            rows = [[format_cell(cell) for cell in row] for row in tables[0].to_python()]
    except CalamineError as error:
        raise create_read_error(path, error) from error
    return Page(path.name, rows, options.header)


def _has_columns(sheet: Any, expected: Collection[str]) -> bool:
    """Return whether a worksheet's header has most of the ``expected`` names."""
    rows = [[format_cell(cell) for cell in row] for row in sheet.to_python(nrows=layout.HEAD_ROWS)]
    if not layout.sample_body_rows(rows):
        return False
    header = map(layout.normalise_name, rows[layout.find_header(rows, sheet.name)])
    return 2 * len(set(expected).intersection(header)) > len(expected)
