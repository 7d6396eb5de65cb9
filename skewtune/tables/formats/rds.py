"""R's ``.rds`` and ``.RData`` files, read by rdata."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_names
from skewtune.tables.formats import files
from skewtune.tables.formats.readstat import apply_value_labels
from skewtune.tables.grid import Grid
from skewtune.tables.names import select_layer
from skewtune.tables.options import ReadOptions, validate_size


def read_rds(path: Path, options: ReadOptions) -> Grid:
    """Return a data frame or numeric matrix, stored alone or in a list or workspace."""
    rdata = files.import_extra("rdata", path)
    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda values, _: _convert_times(values, "D"),
        "POSIXct": lambda values, _: _convert_times(values, "s"),
        "haven_labelled": _convert_labelled,
    }
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            # The warnings name subclasses, such as a tibble's, that are read as their base class.
            content = rdata.read_rds(
                file, constructor_dict=constructors, default_encoding=options.encoding
            )
    except Exception as error:  # rdata raises assertions and several built-in types on bad input.
        raise files.create_read_error(path, error) from error
    objects = content if isinstance(content, Mapping) else {"": content}
    tables = {str(name): table for name, table in objects.items() if getattr(table, "ndim", 0) == 2}
    if not tables:
        raise InputError(
            f"{path.name} holds no data frame or numeric matrix. In R, save one with saveRDS(), "
            "such as assay(x), and save as.data.frame(colData(x)) for --labels."
        )
    # For a sheet, `worksheet` holds the value of --labels-worksheet.
    requested = (options.layer or options.worksheet) if len(tables) > 1 else None
    if len(tables) > 1 and requested is None:
        raise InputError(
            f"{path.name} holds the tables {format_names(tables)}. "
            "Choose one with --layer NAME (for --labels: --labels-worksheet NAME)."
        )
    name = select_layer(requested, list(tables), path.name)
    validate_size(path.name, *tables[name].shape)
    return Grid.from_frame(_convert_table(tables[name]), path.name)


def _convert_table(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, np.ndarray):
        frame = pd.DataFrame(np.ma.filled(table.astype(float), np.nan))
    else:
        frame = table.to_pandas().rename_axis(index=None, columns=None)
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [f"V{index + 1}" for index in frame.columns]
    return frame


def _convert_times(values: np.ndarray, unit: Any) -> Any:
    return pd.to_datetime(np.ma.filled(values.astype(float), np.nan), unit=unit).array


def _convert_labelled(values: np.ndarray, attributes: Mapping[str, Any]) -> Any:
    codes = attributes.get("labels")
    if codes is None or not hasattr(codes, "to_series"):
        return values
    labels = {code: str(label) for label, code in codes.to_series().items()}
    column = pd.Series(np.ma.filled(values.astype(float), np.nan))
    return apply_value_labels(column, labels).array
