"""Reading the files that people bring. Imports neither Ray, Numba nor scikit-learn."""

from skewtune.tables.options import ReadOptions
from skewtune.tables.reading import read_table
from skewtune.tables.table import Samples, Table

__all__ = ["ReadOptions", "Samples", "Table", "read_table"]
