"""Selecting a file's reader by its signature."""

import csv
import zlib
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from skewtune.errors import InputError
from skewtune.tables.formats import (
    arff,
    cbioportal,
    cls,
    delimited,
    featurecounts,
    files,
    gct,
    geo,
    h5ad,
    htseq,
    keel,
    matlab,
    maxquant,
    metaboanalyst,
    metaphlan,
    orange,
    parquet,
    plink,
    qiime,
    rds,
    readstat,
    workbook,
)
from skewtune.tables.formats.page import Page
from skewtune.tables.grid import Grid
from skewtune.tables.options import MAX_FILE_BYTES, MAX_WORKBOOK_BYTES, ReadOptions

type BinaryReader = Callable[[Path, ReadOptions], Grid]

#: Each binary format's reader, magic numbers and suffixes.
_BINARY_FORMATS: list[tuple[BinaryReader, tuple[bytes, ...], tuple[str, ...]]] = [
    (parquet.read_parquet, (b"PAR1\x15",), (".parquet", ".pq")),
    (matlab.read_mat, (b"MATLAB 5.0 MAT-file",), (".mat",)),
    (readstat.read_stata, (b"<stata_dta>",), (".dta",)),
    (readstat.read_spss, (b"$FL2@(#)", b"$FL3@(#)"), (".sav", ".zsav")),
    (readstat.read_spss_portable, (), (".por",)),
    (readstat.read_sas, (bytes(12) + b"\xc2\xea\x81\x60",), (".sas7bdat",)),
    (readstat.read_sas_transport, (b"HEADER RECORD*******LIB",), (".xpt",)),
    (rds.read_rds, (), (".rds", ".rda", ".rdata")),
    (h5ad.read_h5ad, (), (".h5ad",)),
]
#: Formats with their own header rows. Each reader returns None for a page of another format.
_PAGE_READERS: list[Callable[[Page], Grid | None]] = [
    geo.read_series_matrix,
    gct.read_gct,
    cls.read_cls,
    cbioportal.read_clinical,
    metaphlan.read_single_profile,
    qiime.read_metadata,
    orange.read_orange,
]
#: Formats recognised by their column or row names, in any container. Each function returns
#: whether the grid has its format, and then has updated the grid.
_CONVENTIONS: list[Callable[[Grid, ReadOptions, Collection[str]], bool]] = [
    plink.apply_plink,
    featurecounts.apply_featurecounts,
    maxquant.apply_maxquant,
    cbioportal.apply_profile,
    qiime.apply_feature_table,
    metaphlan.apply_metaphlan,
    htseq.apply_htseq,
    metaboanalyst.apply_metaboanalyst,
]
_UNSUPPORTED = dict.fromkeys((".zip", ".xz", ".7z", ".tar"), "Extract it first.") | {
    ".biom": "Convert it with `biom convert --to-tsv`.",
    ".qza": "Export it with `qiime tools export`, then run `biom convert --to-tsv`.",
    ".bed": "Convert it with `plink --recode A`.",
    ".vcf": "Convert it with `plink --recode A`.",
    **dict.fromkeys((".h5", ".gctx", ".json", ".pdf"), "Save the table as CSV or Parquet."),
}


def read_grid(path: Path, options: ReadOptions, expected: Collection[str] = ()) -> Grid:
    """Return the table in a file of any supported format.

    ``expected`` are the names of variables that the caller needs. They select among worksheets,
    and are kept or restored in taxonomic profiles.
    """
    grid = _read_file(path, options, expected)
    if not grid.n_rows and grid.sheet is not None:
        raise InputError(
            f"{path.name} describes the samples but has no measurements. Give the series' "
            f"supplementary matrix as the table, with --labels {path.name}."
        )
    if grid.is_positional:
        raise InputError(
            f"{path.name} has only labels. Give the matrix as the table, with --labels {path.name}."
        )
    _validate_rows(grid)
    return grid


def read_sheet_grid(path: Path, options: ReadOptions, expected: Collection[str] = ()) -> Grid:
    """Return the phenotype sheet in a file: its embedded sheet if it has one, else its table."""
    options = replace(options, worksheet=options.labels_worksheet, header=True, layer=None)
    grid = _read_file(path, options, expected)
    grid = grid.sheet or grid
    _validate_rows(grid)
    return grid


def _validate_rows(grid: Grid) -> None:
    if not grid.n_rows:
        raise InputError(f"{grid.source} has no rows. Check how it was saved.")


def _read_file(path: Path, options: ReadOptions, expected: Collection[str]) -> Grid:
    suffix = files.strip_compression_suffix(path).suffix.lower()
    files.validate_file(path, MAX_WORKBOOK_BYTES if suffix in workbook.SUFFIXES else MAX_FILE_BYTES)
    if suffix in _UNSUPPORTED:
        raise InputError(f"{path.name}: {suffix} files are not supported. {_UNSUPPORTED[suffix]}")
    try:
        grid = _read_container(path, suffix, options, expected)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {options.encoding.upper()} text. Give its encoding, such as "
            "--encoding cp1252 (Windows) or --encoding utf-16, or save it as UTF-8."
        ) from None
    except (OSError, ValueError, csv.Error, zlib.error, pa.ArrowException) as error:
        raise files.create_read_error(path, error) from error
    if grid.n_rows and grid.header and grid.orientation is None:
        for apply_convention in _CONVENTIONS:
            if apply_convention(grid, options, expected):
                break
    return grid


def _read_container(
    path: Path, suffix: str, options: ReadOptions, expected: Collection[str]
) -> Grid:
    magic = files.read_magic(path)
    readers = [reader for reader, magics, _ in _BINARY_FORMATS if magic.startswith(magics)]
    readers += [reader for reader, _, suffixes in _BINARY_FORMATS if suffix in suffixes]
    if readers:
        return readers[0](path, options)
    if workbook.is_workbook(suffix, magic):
        return _read_page(workbook.read_worksheet(path, options, expected))
    lines = delimited.read_head_lines(path, options.encoding)
    if keel.is_keel(suffix, lines):
        return keel.read_keel(path, options)
    if suffix == ".arff" or arff.is_arff(lines):
        return arff.read_arff(path, options)
    with delimited.allow_long_cells():
        return _read_page(delimited.TextPage(path, options, lines))


def _read_page(page: Page) -> Grid:
    if page.has_header:
        for read_format in _PAGE_READERS:
            if (grid := read_format(page)) is not None:
                return grid
    return page.read_table()
