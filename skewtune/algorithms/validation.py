"""The input checks that every estimator shares. Their messages name the column or parameter."""

import math
import re
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from skewtune.errors import InputError

#: Larger values overflow when squared differences are summed.
MAX_MAGNITUDE = 1e140


def check_training_data(
    estimator: BaseEstimator, X: Any, y: ArrayLike, *, allow_nan: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the float64 matrix, the sorted classes and each row's position among them."""
    matrix = check_features(estimator, X, reset=True, allow_nan=allow_nan)
    return matrix, *check_labels(align_by_index(X, y), len(matrix))


def align_by_index(X: Any, values: Any, name: str = "y") -> Any:
    """Put per-row ``values`` in the order of the rows of ``X``, if both carry sample ids.

    An index of text holds ids. One of integers may hold mere row numbers, so it counts only if
    both sides have the same ones and neither runs 0, 1, 2, ...
    """
    if not (isinstance(X, pd.DataFrame) and isinstance(values, pd.Series | pd.DataFrame)):
        return values
    rows, value_index = X.index, values.index
    if len(rows) != len(value_index) or rows.equals(value_index):
        return values
    unmatched = rows.difference(value_index, sort=False)
    one_to_one = rows.is_unique and unmatched.empty
    if rows.dtype.kind in "iu" or value_index.dtype.kind in "iu":
        numbered = any(index.equals(pd.RangeIndex(len(rows))) for index in (rows, value_index))
        if numbered or not one_to_one:
            return values
    if not one_to_one:
        ids = unmatched if len(unmatched) else rows[rows.duplicated()]
        raise InputError(
            f"The ids of X and {name} do not match one to one: {', '.join(map(str, ids[:5]))}. "
            f"Correct the index, or pass {name}.to_numpy() to match by position."
        )
    return values.reindex(rows)


def check_features(
    estimator: BaseEstimator, X: Any, *, reset: bool, allow_nan: bool = False
) -> np.ndarray:
    """Return ``X`` as a C-ordered float64 matrix, which may share its memory.

    With ``reset``, record the number and names of the features on the estimator; without, require
    a fitted estimator and the same features.
    """
    if not reset:
        check_is_fitted(estimator)
    if issparse(X):
        raise InputError(
            f"{type(estimator).__name__} does not take sparse input; pass X.toarray()."
        )
    matrix = _convert_frame(X) if isinstance(X, pd.DataFrame) else _convert_array(X)
    _check_names(estimator, X, reset)
    # One pass finds any missing, infinite or huge cell; only then is it looked for.
    if not np.vdot(matrix, matrix) <= MAX_MAGNITUDE**2:
        _check_cells(matrix, getattr(X, "columns", range(matrix.shape[1])), allow_nan)
    return matrix


def check_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, of which there are at least two, and each row's code."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] > 1:
        raise InputError(
            "Multilabel and multioutput targets are not supported. Give one label per row."
        )
    labels = column_or_1d(labels, warn=True)
    if len(labels) != n_rows:
        raise InputError(f"y has {len(labels)} labels for {n_rows} rows; give one per row.")
    # NumPy turns a NaN in a list of text into the text "nan".
    _check_not_missing(np.array(y, dtype=object) if isinstance(y, list) else labels, "y")
    if labels.dtype == object:
        labels = _infer_label_dtype(labels)
    if labels.dtype.kind == "f" and (
        np.isinf(labels).any() or type_of_target(labels) == "continuous"
    ):
        raise InputError("Unknown label type: continuous. Give class labels, not measurements.")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"y holds only one class, {classes.tolist()[0]!r}; give rows of at least two classes."
        )
    return classes, codes


def check_groups(groups: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    """Return each row's group as an integer code, or None without groups."""
    if groups is None:
        return None
    names = np.ravel(groups)
    if len(names) != n_rows:
        raise InputError(f"groups has {len(names)} entries for {n_rows} rows; give one per row.")
    _check_not_missing(names, "groups")
    return pd.factorize(names, sort=True)[0]


def check_number(
    name: str, value: Any, low: float, high: float = math.inf, *, integer: bool = False
) -> None:
    """Raise `InputError` unless the parameter is a finite number in ``[low, high]``."""
    is_number = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and math.isfinite(value)):
        kind = "a whole number" if integer else "a number"
        bounds = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be {kind} {bounds}; got {value!r}.")


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    """Raise `InputError` unless the parameter is one of ``choices``."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")


def describe_estimator(estimator: Any) -> str:
    """Return a name, or an estimator with every changed parameter, the same in every process."""
    if isinstance(estimator, BaseEstimator):
        # scikit-learn shortens long descriptions, which would hide a changed parameter.
        estimator = estimator.__repr__(N_CHAR_MAX=10**6)
    text = str(getattr(estimator, "name", estimator))
    return re.sub(r" at 0x\w+", "", " ".join(text.split()))


def resolve_seed(random_state: int | np.random.RandomState | None) -> int:
    """Turn scikit-learn's ``random_state`` into one seed. An integer stays as it is."""
    if isinstance(random_state, int | np.integer):
        check_number("random_state", random_state, 0, 2**32 - 1, integer=True)
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def make_read_only(array: ArrayLike, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Return a C-ordered, read-only view, so that a kernel compiles once for any caller's array."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


def _check_names(estimator: BaseEstimator, X: Any, reset: bool) -> None:
    # scikit-learn walks the names one by one, which at 20,000 takes longer than mRMR does, and it
    # refuses repeated ones, such as gene symbols. It is left with all but the usual case.
    if isinstance(X, pd.DataFrame) and X.columns.inferred_type == "string":
        names = X.columns.to_numpy(dtype=object)
        if reset:
            estimator.feature_names_in_, estimator.n_features_in_ = names, len(names)
        if np.array_equal(getattr(estimator, "feature_names_in_", ()), names):
            return
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def _convert_frame(frame: pd.DataFrame) -> np.ndarray:
    if frame.empty:
        raise InputError(f"X has shape {frame.shape}; give at least one row and one column.")
    dtypes = frame.dtypes.tolist()
    non_numeric = {dtype for dtype in set(dtypes) if dtype.kind not in "biuf"}
    if non_numeric:
        for index, dtype in enumerate(dtypes):
            if dtype in non_numeric and not _is_numeric(frame.iloc[:, index]):
                _raise_text_error(frame.columns[index])
        frame = frame.astype(object).mask(frame.isna(), np.nan)
    return np.ascontiguousarray(frame.to_numpy(dtype=np.float64, na_value=np.nan))


def _convert_array(X: Any) -> np.ndarray:
    array = check_array(X, dtype=None, ensure_all_finite=False)
    if array.dtype.kind in "OSU":
        for index, column in enumerate(array.T):
            if any(isinstance(cell, str | bytes) for cell in column):
                _raise_text_error(index)
        array = np.where(pd.isna(array), np.nan, array)
    return np.ascontiguousarray(array, dtype=np.float64)


def _is_numeric(column: pd.Series) -> bool:
    kinds = ("boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float")
    return pd.api.types.infer_dtype(column.dropna().astype(object)) in kinds


def _raise_text_error(column: Any) -> NoReturn:
    raise InputError(
        f"Column {column!r} holds text or dates, not numbers. "
        "Drop it, or encode it first, for example with skewtune.TablePreparer."
    )


def _check_cells(matrix: np.ndarray, columns: Any, allow_nan: bool) -> None:
    is_too_large = ((matrix > MAX_MAGNITUDE) | (matrix < -MAX_MAGNITUDE)).any(axis=0)
    if is_too_large.any():
        raise InputError(
            f"Column {list(columns)[is_too_large.argmax()]!r} holds an infinite value, or one "
            f"beyond {MAX_MAGNITUDE:g}. Correct it, or drop the row."
        )
    missing = np.isnan(matrix).any(axis=0)
    if missing.any() and not allow_nan:
        raise InputError(
            f"Column {list(columns)[missing.argmax()]!r} has missing values (NaN). "
            "Impute them first, for example with skewtune.TablePreparer."
        )


def _check_not_missing(values: np.ndarray, name: str) -> None:
    missing = pd.isna(values)
    if missing.any():
        raise InputError(
            f"{name} is missing (NaN) in {missing.sum()} of {len(values)} rows, first at position "
            f"{missing.argmax()}. Fill it in, or drop those rows."
        )


def _infer_label_dtype(labels: np.ndarray) -> np.ndarray:
    """Return labels that are Python objects as text, or else in their own numeric type."""
    if pd.api.types.infer_dtype(labels) == "string":
        return labels
    narrowed = pd.Series(labels).infer_objects().to_numpy()
    if narrowed.dtype == object:
        raise InputError("Unknown label type: y mixes kinds of label. Use all text or all numbers.")
    return narrowed
