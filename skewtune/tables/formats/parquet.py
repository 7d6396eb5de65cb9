"""Apache Parquet, read by pyarrow."""

from pathlib import Path

from skewtune.tables.formats.files import open_binary
from skewtune.tables.grid import Grid
from skewtune.tables.options import ReadOptions, validate_size


def read_parquet(path: Path, options: ReadOptions) -> Grid:
    """Return a Parquet file's table. A stored pandas index becomes the first column."""
    import pyarrow.parquet

    with open_binary(path) as stream, pyarrow.parquet.ParquetFile(stream) as file:
        validate_size(path.name, file.metadata.num_rows, file.metadata.num_columns)
        return Grid.from_frame(file.read().to_pandas(), path.name)
