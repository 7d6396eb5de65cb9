"""One small study, and the ways in which Windows and spreadsheets save a tab-separated file."""

import csv
import gzip
import re

import numpy as np
import pandas as pd

from skewtune.tables import read_table
from skewtune.tables.new_samples import Schema, read_new_samples

SAMPLES = [f"S{number}" for number in range(1, 13)]
LABELS = ["tumour" if letter == "T" else "normal" for letter in "TNNNTNNTNNNN"]
GENES = ["TP53", "MYC", "HLA-A", "KRAS"]
#: Genes x samples.
VALUES = np.random.default_rng(0).integers(1, 4000, (4, 12)) / 4
SHEET = pd.DataFrame({"sample": SAMPLES, "dx": LABELS})[::-1]
DIALECTS = ("original", "windows", "padded", "quoted csv", "semicolons", "gzip", "xlsx")


def join_rows(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def save_as(directory, name, text, dialect="original"):
    """Write tab-separated ``text`` in one of `DIALECTS`, and return its path."""
    path = directory / name
    rows = [
        [cell.removeprefix('"').removesuffix('"') for cell in line.split("\t")]
        for line in text.splitlines()
    ]
    rows = [row + [""] * (max(map(len, rows)) - len(row)) for row in rows]
    if dialect == "xlsx":
        path = path.with_suffix(".xlsx")
        pd.DataFrame(rows).to_excel(path, header=False, index=False)
    elif dialect == "gzip":
        path = directory / f"{name}.gz"
        path.write_bytes(gzip.compress(text.encode()))
    elif dialect in ("original", "windows"):
        path.write_bytes(
            (text if dialect == "original" else "\ufeff" + text.replace("\n", "\r\n")).encode()
        )
    else:
        if dialect == "semicolons":
            rows = [[re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows]
        delimiter = {"padded": "\t", "quoted csv": ",", "semicolons": ";"}[dialect]
        quoting = csv.QUOTE_ALL if dialect == "quoted csv" else csv.QUOTE_MINIMAL
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(rows)
    return path


def save_sheet(directory, sheet=SHEET):
    sheet.to_csv(directory / "sheet.csv", index=False)
    return directory / "sheet.csv"


def read_unchecked(path, **options):
    return read_table(path, check=False, **options)


def assert_study(table, ids=SAMPLES, features=GENES, values=VALUES):
    assert list(table.features.index) == ids
    assert list(table.features) == features
    np.testing.assert_array_equal(table.features, values.T)
    assert list(table.labels) == LABELS


def assert_predictable(table, path):
    """Assert that a model fitted to ``table`` would get the same features from ``path``."""
    samples = read_new_samples(path, Schema.from_table(table, table.features))
    pd.testing.assert_frame_equal(
        samples.features.reset_index(drop=True), table.features.reset_index(drop=True)
    )
