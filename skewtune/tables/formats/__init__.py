"""One module per file format, each producing a `Grid`. `dispatch` selects among them."""

from skewtune.tables.formats.dispatch import read_grid, read_sheet_grid
from skewtune.tables.formats.files import strip_compression_suffix

__all__ = ["read_grid", "read_sheet_grid", "strip_compression_suffix"]
