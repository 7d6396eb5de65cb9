"""Stata, SPSS and SAS files, read by pyreadstat."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from skewtune.messages import format_names
from skewtune.tables.cells import format_cell
from skewtune.tables.formats.files import create_read_error, import_extra, open_binary
from skewtune.tables.grid import Grid
from skewtune.tables.options import ReadOptions, validate_size

_MISSING_LABEL = re.compile(
    r"missing|unknown|refused|do(n.?t| not) know|no answer"
    r"|not (applicable|available|done|known|measured|recorded)|n/?a",
    re.IGNORECASE,
)


def read_stata(path: Path, options: ReadOptions) -> Grid:
    """Return the table in a ``.dta`` file."""
    return _read_dataset("read_dta", path, options)


def read_spss(path: Path, options: ReadOptions) -> Grid:
    """Return the table in a ``.sav`` or ``.zsav`` file."""
    return _read_dataset("read_sav", path, options)


def read_spss_portable(path: Path, options: ReadOptions) -> Grid:
    """Return the table in a ``.por`` file, whose character set is fixed."""
    return _read_dataset("read_por", path, ReadOptions())


def read_sas(path: Path, options: ReadOptions) -> Grid:
    """Return the table in a ``.sas7bdat`` file."""
    return _read_dataset("read_sas7bdat", path, options)


def read_sas_transport(path: Path, options: ReadOptions) -> Grid:
    """Return the table in a ``.xpt`` file."""
    return _read_dataset("read_xport", path, options)


def _read_dataset(function_name: str, path: Path, options: ReadOptions) -> Grid:
    pyreadstat = import_extra("pyreadstat", path)
    read = getattr(pyreadstat, function_name)
    keywords = {} if options.encoding == "utf-8" else {"encoding": options.encoding}
    try:
        with open_binary(path) as file:
            _, metadata = read(file, metadataonly=True, **keywords)
            validate_size(path.name, metadata.number_rows or 1, metadata.number_columns)
            file.seek(0)
            frame, metadata = read(file, **keywords)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise create_read_error(path, error) from error
    masked = []
    for name, labels in metadata.variable_value_labels.items():
        column = apply_value_labels(frame[name], labels)
        if column.count() < frame[name].count():
            masked.append(name)
        frame[name] = column
    grid = Grid.from_frame(frame, path.name)
    if masked:
        grid.notes.append(
            f"Read codes with labels such as 'unknown' as missing in {format_names(masked)}."
        )
    return grid


def apply_value_labels(column: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """Return a column as categories if most of its distinct values have labels, else as it is.

    In both cases, a code with a label such as "refused" is missing.
    """
    missing = [code for code, label in labels.items() if _MISSING_LABEL.fullmatch(label.strip())]
    column = column.mask(column.isin(missing))
    values = column.dropna().unique()
    if 2 * sum(value in labels for value in values) <= len(values):
        return column
    names = {value: labels.get(value) or format_cell(value) for value in values}
    return column.map(names).astype("category")
