"""AnnData's ``.h5ad`` files, read by anndata: ``X`` is the table and ``obs`` is the sheet."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.tables.formats.files import create_read_error, import_extra, open_binary
from skewtune.tables.grid import Grid
from skewtune.tables.names import select_layer
from skewtune.tables.options import SAMPLES_IN_ROWS, ReadOptions, validate_size


def read_h5ad(path: Path, options: ReadOptions) -> Grid:
    """Return ``X`` or the layer ``options.layer``, dense or sparse, with ``obs`` embedded."""
    read_element = import_extra("anndata", path).io.read_elem
    h5py = import_extra("h5py", path)
    try:
        with (
            open_binary(path) as stream,
            h5py.File(stream) as file,
            warnings.catch_warnings(action="ignore"),
        ):
            # Elements are read singly, so that the size is known before any matrix is loaded.
            keys = {"X": "X", **{name: f"layers/{name}" for name in file.get("layers", ())}}
            keys = {name: key for name, key in (keys | {"raw": "raw/X"}).items() if key in file}
            if not keys:
                raise InputError(f"{path.name} has no matrix X and no layer.")
            layer = select_layer(options.layer, list(keys), path.name)
            observations = pd.DataFrame(read_element(file["obs"]))
            variables = read_element(file["raw/var" if keys[layer] == "raw/X" else "var"]).index
            validate_size(path.name, len(observations), len(variables))
            matrix = read_element(file[keys[layer]])
    except (KeyError, AttributeError, TypeError) as error:
        raise create_read_error(path, error) from error
    matrix = matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)
    id_name = str(observations.index.name or "obs_names")
    while id_name in variables or id_name in observations.columns:
        id_name += "_"
    observations = observations.rename_axis(id_name)
    frame = pd.DataFrame(matrix, observations.index, variables, copy=False)
    grid = Grid.from_frame(frame, path.name)
    grid.orientation, grid.id_column = SAMPLES_IN_ROWS, id_name
    if observations.shape[1]:
        grid.sheet = Grid.from_frame(observations, path.name)
    if len(keys) > 1:
        grid.layer, grid.layers = layer, list(keys)
    return grid
