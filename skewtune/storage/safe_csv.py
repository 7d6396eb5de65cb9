"""CSV that a spreadsheet can open without evaluating the text as formulas."""

import csv
import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

_FORMULA = re.compile(r"\s*[=+@-].|[\t\r]", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Write without the index. Text that would be taken for a formula gets a leading apostrophe.

    Arrow writes numbers much faster than pandas, and leaves whole ones without a ".0".
    """
    columns = [
        pa.array(column)
        if column.dtype.kind in "iuf"
        else pa.array(column.astype(object).map(_escape_cell, na_action="ignore"), pa.string())
        for _, column in frame.items()
    ]
    texts = (column for column in columns if column.type == pa.string())
    # Arrow quotes all text or none.
    needs_quotes = any(pc.any(pc.match_substring_regex(text, '[",\r\n]')).as_py() for text in texts)
    style = "needed" if needs_quotes else "none"
    options = arrow_csv.WriteOptions(include_header=False, quoting_style=style)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(map(_escape_cell, frame.columns))
        file.flush()
        arrow_csv.write_csv(pa.table(columns, names=[""] * len(columns)), file.buffer, options)


def _escape_cell(cell: Any) -> str:
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
