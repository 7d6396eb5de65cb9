"""MATLAB files up to version 7, with a matrix ``X`` and labels ``Y``, read by SciPy."""

from pathlib import Path

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_names
from skewtune.tables.formats.files import create_read_error, open_binary
from skewtune.tables.grid import Grid
from skewtune.tables.options import ReadOptions, validate_size


def read_mat(path: Path, options: ReadOptions) -> Grid:
    """Return ``X``, with columns named x1, x2 and so on, and ``Y`` as the label."""
    from scipy import io, sparse

    try:
        with open_binary(path) as file:
            shapes = {name: shape for name, shape, _ in io.whosmat(file)}
            x_name, y_name = (name if name in shapes else name.lower() for name in "XY")
            if len(shapes.get(x_name, ())) != 2:
                raise InputError(
                    f"{path.name} holds {format_names(shapes) or 'nothing'}. "
                    "Save the samples x features matrix as X and the labels as Y."
                )
            validate_size(path.name, *shapes[x_name])
            content = io.loadmat(file, variable_names=[x_name, y_name], spmatrix=False)
    except NotImplementedError:
        raise InputError(f"{path.name} is a v7.3 file. Save it with MATLAB's -v7 flag.") from None
    except (io.matlab.MatReadError, IndexError, TypeError) as error:
        raise create_read_error(path, error) from error
    matrix = content[x_name].toarray() if sparse.issparse(content[x_name]) else content[x_name]
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"X in {path.name} does not hold real numbers. Save it as a matrix.")
    labels = [next(iter(np.ravel(cell)), None) for cell in np.ravel(content.get(y_name, []))]
    if labels and len(labels) not in matrix.shape:
        raise InputError(
            f"In {path.name}, Y has {len(labels):,} labels but X has {len(matrix):,} rows. "
            "Give one label per row."
        )
    if labels and len(labels) != len(matrix):
        matrix = matrix.T
    names = [f"x{position}" for position in range(1, matrix.shape[1] + 1)]
    frame = pd.DataFrame(matrix.astype(float), columns=names)
    if labels:
        frame[y_name] = labels
    return Grid.from_frame(frame, path.name, label=y_name if labels else None)
