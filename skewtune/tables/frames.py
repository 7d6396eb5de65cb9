"""Coercing arrays and DataFrames to the form that a `Table` holds."""

from typing import Any

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_names
from skewtune.tables.cells import format_cell
from skewtune.tables.grid import format_column
from skewtune.tables.names import deduplicate_names, normalise_text


def create_sample_index(ids: Any, name: str | None, row_numbers: np.ndarray) -> pd.Index:
    """Return the ids as an index or, if there are none, the rows' numbers."""
    return (
        pd.Index(row_numbers, name="row") if ids is None else pd.Index(np.asarray(ids), name=name)
    )


def coerce_features(X: Any) -> pd.DataFrame:
    """Return an array or DataFrame with distinct text names and float or text columns."""
    if hasattr(X, "toarray"):
        raise InputError("X is sparse. Pass X.toarray().")
    if np.ndim(X) != 2 or 0 in np.shape(X):
        raise InputError(f"X has shape {np.shape(X)}. Give a row per sample, a column per feature.")
    if not isinstance(X, pd.DataFrame):
        names = getattr(X, "columns", [f"x{number}" for number in range(1, np.shape(X)[1] + 1)])
        X = pd.DataFrame(np.asarray(X), columns=list(names))
    frame = X.set_axis(
        deduplicate_names([normalise_text(format_cell(name)) for name in X.columns], "column"),
        axis=1,
    )
    frame = frame.infer_objects()
    text = get_text_columns(frame)
    numbers = frame.drop(columns=text)
    values = numbers.to_numpy(float, na_value=np.nan)
    features = pd.DataFrame(values, frame.index, numbers.columns, copy=False)
    if not text:
        return features
    texts = pd.DataFrame({name: format_column(frame[name]) for name in text}, frame.index)
    return pd.concat([features, texts.mask(texts == "")], axis=1)[frame.columns]


def align_column(values: Any, X: Any, features: pd.DataFrame, kind: str) -> pd.Series:
    """Return the labels or groups (``kind``) in the order and with the index of ``features``."""
    # Deferred: this loads scikit-learn, which reading a file does not need.
    from skewtune.algorithms.validation import align_by_index

    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    elif isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    index = features.index
    if np.ndim(values) != 1 or len(values) != len(index):
        raise InputError(
            f"The {kind}s have shape {np.shape(values)}, but X has {len(index):,} rows. "
            "Give one per row."
        )
    values = align_by_index(X, values, "y" if kind == "label" else "groups")
    name = format_cell(getattr(values, "name", None)) or kind
    # A default name, such as the 0 of a one-column DataFrame, does not refer to a column of X.
    is_named = isinstance(getattr(values, "name", None), str) or _is_column_copy(
        values, features, name
    )
    while not is_named and name in features.columns:
        name += "_"
    column = pd.Series(values, name=name).set_axis(index)
    if column.isna().any():
        raise InputError(
            f"There is no {kind} for {format_names(index[column.isna()])}. "
            "Fill in or drop those rows."
        )
    return column


def _is_column_copy(values: Any, features: pd.DataFrame, name: str) -> bool:
    return name in features and np.array_equal(np.asarray(values), features[name].to_numpy())


def get_text_columns(features: pd.DataFrame) -> list[str]:
    """Return the names of the columns that are not numeric."""
    dtypes = features.dtypes.to_numpy()
    return list(features.columns[[dtype.kind not in "iuf" for dtype in dtypes]])


def validate_finite(features: pd.DataFrame) -> None:
    """Raise `InputError` for an infinite cell."""
    numbers = features.select_dtypes("number") if len(set(features.dtypes)) > 1 else features
    values = numbers.to_numpy()
    if values.dtype.kind == "f" and np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"{numbers.columns[column]!r} is infinite for sample {str(features.index[row])!r}. "
            "Correct it, or read such cells as missing with --missing=inf --missing=-inf."
        )
