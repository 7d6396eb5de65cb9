"""MetaPhlAn's profiles, single or merged, whose rows are lineages such as ``k__A|p__B``."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from skewtune.tables.annotations import find_sample_columns
from skewtune.tables.formats.files import strip_compression_suffix
from skewtune.tables.formats.page import Page
from skewtune.tables.formats.taxa import restore_undetected_taxa
from skewtune.tables.grid import Grid
from skewtune.tables.names import select_layer
from skewtune.tables.options import GENES_IN_ROWS, ReadOptions

_RANKS = {
    **{"k": "kingdom", "d": "kingdom", "p": "phylum", "c": "class", "o": "order"},
    **{"f": "family", "g": "genus", "s": "species", "t": "strain"},
}
_RANK_ORDER = list(dict.fromkeys(_RANKS.values()))
_CLADE = re.compile(r"(?:^|\|)([kdpcofgst])__[^|]*$")
_ANNOTATIONS = ("ncbi tax id", "clade taxid", "additional species")
_SAMPLED_NAMES = 100


def read_single_profile(page: Page) -> Grid | None:
    """Return one sample's relative abundances, named after the file."""
    for index, header in page.get_head(10):
        if header[0] == "#clade_name" and "relative_abundance" in header:
            grid = page.read_ragged_table(header, index + 1, has_comments=True)
            grid.keep_columns([0, header.index("relative_abundance")])
            grid.header[1] = strip_compression_suffix(Path(page.source)).stem
            return grid
    return None


def apply_metaphlan(grid: Grid, options: ReadOptions, expected: Collection[str]) -> bool:
    """Declare the samples, and keep one rank if the lineages include their own ancestors."""
    if _has_lineages(grid.header[:_SAMPLED_NAMES]):
        lineages = np.array(grid.header, dtype=object)
        if not (is_selected := _select_rank(grid, lineages, options.layer, expected)).all():
            grid.keep_columns(np.flatnonzero(is_selected).tolist())
        return True
    if (column := _find_lineage_column(grid)) is None:
        return False
    if column:
        grid.keep_columns([column, *range(column), *range(column + 1, len(grid.header))])
    grid.keep_rows(~grid.find_rows(0, "^#"))  # Version 2 repeats "#SampleID" under the header.
    grid.orientation, grid.id_column = GENES_IN_ROWS, None
    grid.sample_columns = find_sample_columns(grid, options, annotations=_ANNOTATIONS)
    grid.keep_rows(_select_rank(grid, grid.get_column(0), options.layer, expected))
    restore_undetected_taxa(grid, [name for name in expected if _CLADE.search(name)])
    return True


def _has_lineages(names: Collection[str]) -> bool:
    return 2 * sum(_CLADE.search(name) is not None for name in names) > len(names)


def _find_lineage_column(grid: Grid) -> int | None:
    """Return the column that names the rows. A taxonomy beside other row names is an annotation."""
    for index, cell in enumerate(grid.get_row(grid.n_rows // 2)):
        is_candidate = index == 0 or "__" in cell
        if is_candidate and _has_lineages(grid.get_column(index, _SAMPLED_NAMES)):
            names = grid.get_column(index)
            if index == 0 or (len(set(names)) == len(names) and _is_nested(names)):
                return index
    return None


def _select_rank(
    grid: Grid, lineages: np.ndarray, requested: str | None, expected: Collection[str]
) -> np.ndarray:
    """Return a mask of the leaves of the taxonomy cut at a rank, so that no read counts twice."""
    is_selected = np.ones(len(lineages), dtype=bool)
    if not _is_nested(lineages):
        return is_selected
    matches = map(_CLADE.search, lineages)
    depths = np.array([_RANK_ORDER.index(_RANKS[match[1]]) if match else -1 for match in matches])
    ranks = [_RANK_ORDER[depth] for depth in np.unique(depths[depths >= 0])[::-1]]
    grid.layers = [*sorted(ranks, key=lambda rank: rank == "strain"), "all"]
    grid.layer = select_layer(requested, grid.layers, grid.source)
    if grid.layer == "all":
        return is_selected
    is_selected = depths <= _RANK_ORDER.index(grid.layer)
    ancestors, required = _find_ancestors(lineages[is_selected]), set(expected)
    is_selected &= np.array([name not in ancestors for name in lineages])
    return is_selected | np.array([name in required for name in lineages])


def _is_nested(lineages: np.ndarray) -> bool:
    return not _find_ancestors(lineages).isdisjoint(lineages)


def _find_ancestors(lineages: np.ndarray) -> set[str]:
    return {name[: match.start()] for name in lineages for match in re.finditer(r"\|", name)}
