"""Distinguishing sample columns from feature annotations, in a matrix with features in rows."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from skewtune.tables import identifiers
from skewtune.tables.cells import NumberStyle, parse_numbers, strip_comparison
from skewtune.tables.grid import Grid
from skewtune.tables.names import normalise_header
from skewtune.tables.options import ReadOptions

# Ids and gene annotations come first in a file, within this many columns.
LEADING_COLUMNS = 8

_GENE_ANNOTATION = re.compile(
    r"chr|chrom|chromosome|start|end|strand|(gene.?)?length|(entrez|gene).*id|entrez", re.IGNORECASE
)


def _is_text_column(grid: Grid, index: int, options: ReadOptions) -> bool:
    """Return whether most of a column's first cells are non-numeric, under either decimal mark."""
    cells = strip_comparison(pa.array(grid.get_column(index, 1000), pa.string()))
    values, is_invalid = parse_numbers(cells, NumberStyle(".", thousands=True), options.missing)
    other, _ = parse_numbers(cells, NumberStyle(",", thousands=True), options.missing)
    numbers = ~np.isnan(values) | ~np.isnan(other)
    return is_invalid is not None and bool(np.sum(is_invalid & ~numbers) > max(1, numbers.sum()))


def find_sample_columns(
    grid: Grid, options: ReadOptions, first: int = 1, annotations: Collection[str] = ()
) -> list[int]:
    """Return the named columns from ``first`` on, except annotations among those at either end.

    ``annotations`` are the normalised names of a format's own annotation columns.
    """
    named = [index for index, name in enumerate(grid.header[first:], first) if name]
    excluded = {
        index
        for index in {*named[:LEADING_COLUMNS], *named[-LEADING_COLUMNS:]}
        if normalise_header(grid.header[index]) in annotations
        or is_feature_annotation(grid, index, options)
    }
    return [index for index in named if index not in excluded]


def is_feature_annotation(grid: Grid, index: int, options: ReadOptions) -> bool:
    name = grid.header[index]
    return (
        (not name and index == 0)
        or bool(_GENE_ANNOTATION.fullmatch(name))
        or _is_text_column(grid, index, options)
    )


def find_name_column(
    grid: Grid, candidates: list[int], first: int, options: ReadOptions
) -> int | None:
    """Return the first column, unless it is a sample or counts the rows and another has names."""
    named = next((index for index in candidates if _is_text_column(grid, index, options)), None)
    if first in candidates and (
        named is None or not identifiers.is_row_counter(grid.get_column(first))
    ):
        return first
    return named
