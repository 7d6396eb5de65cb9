"""QIIME's feature tables (``biom convert --to-tsv``) and sample metadata."""

import re
from collections.abc import Collection

from skewtune.tables.annotations import find_sample_columns
from skewtune.tables.formats.page import Page
from skewtune.tables.formats.taxa import restore_undetected_taxa
from skewtune.tables.grid import Grid
from skewtune.tables.names import normalise_header
from skewtune.tables.options import GENES_IN_ROWS, ReadOptions

_FEATURE_IDS = ("otu id", "otuid", "asv id", "feature id", "featureid")
_ANNOTATIONS = ("taxonomy", "taxon", "consensus lineage", "consensuslineage", "confidence")
_SAMPLE_IDS = ("#SampleID", "#Sample ID")
# A numbered or hashed id, or a lineage, as opposed to a covariate such as "age".
_TAXON_NAME = re.compile(r"\d|__")
_MAX_COMMENT_ROWS = 20


def read_metadata(page: Page) -> Grid | None:
    """Return a mapping file without its comments, with the types of its ``#q2:types`` row."""
    head = page.get_head(_MAX_COMMENT_ROWS)
    headers = (item for item in head if item[1][0] in _SAMPLE_IDS or item[1][0][:1] != "#")
    header_index, header = next(headers, (0, [""]))
    types = next((row for _, row in head if row[0].lower() == "#q2:types"), [])
    if header[0] not in _SAMPLE_IDS and not types:
        return None
    grid = page.read_ragged_table(header, header_index + 1, has_comments=True)
    grid.id_column = grid.header[0] or None
    columns = zip(grid.header, types, strict=False)
    grid.categorical = [name for name, kind in columns if kind.lower() == "categorical"]
    return grid


def apply_feature_table(grid: Grid, options: ReadOptions, expected: Collection[str]) -> bool:
    """Declare the samples of an OTU or ASV table, excluding its taxonomy columns."""
    if normalise_header(grid.header[0]) not in _FEATURE_IDS:
        return False
    grid.orientation = GENES_IN_ROWS
    # Other assays also use "Feature ID", with numeric annotations and no implicit zeros.
    if not normalise_header(grid.header[0]).startswith("feature"):
        grid.sample_columns = find_sample_columns(grid, options, annotations=_ANNOTATIONS)
        restore_undetected_taxa(grid, list(filter(_TAXON_NAME.search, expected)))
    return True
