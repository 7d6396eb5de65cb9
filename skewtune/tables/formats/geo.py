"""GEO series matrices: ``!Sample_`` lines that describe the samples, then a table."""

from collections import Counter, defaultdict

import pandas as pd

from skewtune.errors import InputError
from skewtune.tables.formats.page import Page, trim_row
from skewtune.tables.grid import Grid
from skewtune.tables.names import deduplicate_names
from skewtune.tables.options import GENES_IN_ROWS

_ACCESSION = "geo_accession"


def read_series_matrix(page: Page) -> Grid | None:
    """Return the table, which is empty for most sequencing series, with its sheet embedded."""
    if not any(row[0].startswith(("!Series_", "!Sample_")) for _, row in page.get_head(5)):
        return None
    fields: list[tuple[str, list[str]]] = []
    header_index = None
    for index, row in enumerate(map(trim_row, page.rows)):
        if row and row[0].startswith("!Sample_"):
            fields.append((row[0].removeprefix("!Sample_"), row[1:]))
        elif row and row[0] == "ID_REF":
            header_index = index
            break
    accessions = dict(fields).get(_ACCESSION)
    if header_index is not None:
        accessions = accessions or trim_row(page.rows[header_index])[1:]
    if not accessions or not any(field != _ACCESSION for field, _ in fields):
        return None
    body = [] if header_index is None else page.rows[header_index + 1 : header_index + 10]
    if any(row and not row[0].startswith("!") for row in map(trim_row, body)):
        grid = page.read_table(header_index)
        grid.keep_rows(~grid.find_rows(0, "^!"))
        grid.notes = [note for note in grid.notes if "!series_matrix_table_end" not in note]
    else:
        grid = Grid(page.source, ["ID_REF", *accessions], [])
    grid.orientation = GENES_IN_ROWS
    grid.sample_columns = [index for index, name in enumerate(grid.header) if index and name]
    sheet = _build_sheet(fields, accessions, page.source)
    samples = [grid.header[index] for index in grid.sample_columns]
    if samples != accessions:
        sheet = sheet.groupby(level=0).first().reindex(samples)
    grid.sheet = Grid.from_frame(sheet.rename_axis(_ACCESSION), page.source)
    return grid


def _build_sheet(
    fields: list[tuple[str, list[str]]], accessions: list[str], source: str
) -> pd.DataFrame:
    """Return the characteristics, then the other fields that differ between samples."""
    count = len(accessions)
    # Samples list their characteristics in any order and number, so cells are collected by key.
    characteristics: dict[tuple[str, str], list[str]] = defaultdict(lambda: [""] * count)
    spellings: dict[str, str] = {}
    others = []
    for line_index, (field, cells) in enumerate(fields):
        if len(cells) > count:
            raise InputError(
                f"The line !Sample_{field} of {source} has {len(cells):,} values for {count:,} "
                "samples. Correct that line."
            )
        if not field.startswith("characteristics"):
            cells = cells + [""] * (count - len(cells))
            if field != _ACCESSION and (len(set(cells)) > 1 or field == "title"):
                others.append((field, cells))
            continue
        repeat = sum(other == field for other, _ in fields[:line_index])
        default_key = f"{field}.{repeat}" if repeat else field
        for index, cell in enumerate(cells):
            for key, value in _split_characteristics(cell, default_key):
                name = spellings.setdefault(key.casefold(), key)
                column = characteristics[name, field.rpartition("_")[2]]
                column[index] = f"{column[index]}; {value}" if column[index] else value
    channel_counts = Counter(name for name, _ in characteristics)
    columns = [
        (f"{name}:{channel}" if channel_counts[name] > 1 else name, cells)
        for (name, channel), cells in characteristics.items()
    ] + others
    names = deduplicate_names([name for name, _ in columns], "column")
    content = {name: cells for name, (_, cells) in zip(names, columns, strict=True)}
    return pd.DataFrame(content, accessions, dtype=object)


def _split_characteristics(cell: str, default_key: str) -> list[tuple[str, str]]:
    """Return the pairs in "key: value", or in an older series' "key: value; key: value"."""
    parts = [part for part in cell.split(";") if part.strip()]
    if not all(": " in part for part in parts):
        parts = [cell]
    pairs = [part.partition(": " if ": " in part else ":") for part in parts]
    return [
        (key.strip(), value.strip()) if separator else (default_key, key.strip())
        for key, separator, value in pairs
    ]
