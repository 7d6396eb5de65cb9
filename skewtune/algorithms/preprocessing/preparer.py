"""From a raw table to the matrix that samplers and classifiers need."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from skewtune.algorithms.preprocessing.assay import AssayTransform
from skewtune.algorithms.preprocessing.encoding import (
    TargetEncoding,
    assign_encoding_folds,
    find_indicator_levels,
)
from skewtune.algorithms.preprocessing.forward_selection import select_forward
from skewtune.algorithms.preprocessing.frames import (
    compute_medians,
    find_covariates,
    find_text_columns,
    iterate_column_blocks,
    read_levels,
    read_numbers,
    take_columns,
)
from skewtune.algorithms.preprocessing.missing import find_informative_missingness, is_left_censored
from skewtune.algorithms.preprocessing.mrmr import select_mrmr
from skewtune.algorithms.validation import align_by_index, check_groups, check_labels, check_number
from skewtune.errors import InputError
from skewtune.stored_types import register_stored_type

#: Each takes a matrix, class codes and a count, and returns column indices in the order selected.
SELECTORS = {"mrmr": select_mrmr, "forward": select_forward}

_DEFAULT_SELECTED_COUNT = 50
_MAX_UNSELECTED_COLUMNS = 1000

#: The kinds of output column, in their order: the values of ``TablePreparer.kinds_``.
NUMBER, MISSING_INDICATOR, LEVEL_INDICATOR, TARGET_ENCODED = range(4)


@register_stored_type(
    "table_preparer",
    (
        *("scale", "n_features", "selector", "assay", "covariates", "informative_missing"),
        *("n_features_in_", "assay_", "sources_", "kinds_", "required_columns_", "selected_"),
        *("fill_values_", "categories_", "encodings_", "centres_", "spreads_"),
    ),
    optional_fields=("feature_names_in_",),
)
class TablePreparer(TransformerMixin, BaseEstimator):
    """Transform, impute, encode, select and scale a table, learning from the training rows alone.

    A missing number becomes its column's median; an undetected intensity, half its minimum.
    A text column becomes a 0/1 column for each of its 30 most frequent levels that occur twice or
    more (one column if it has just two levels); a missing or unseen level sets none of them.
    Given ``y``, a column of more than 30 levels is also target-encoded. That encoding is
    cross-fitted, so prepare the training rows with ``fit_transform``, not with ``transform``.

    Parameters
    ----------
    scale : bool, default=True
        Give numeric columns mean 0 and standard deviation 1.
    n_features : int, "auto" or None, default="auto"
        How many columns to select. ``"auto"`` keeps 50 if there are more columns than rows, or
        more than 1,000, and otherwise all. ``None`` keeps all.
    selector : {"mrmr", "forward"}, default="mrmr"
        mRMR on three levels per column, or forward selection by the separation of the class means.
    assay : {"auto", "counts", "proportions", "intensities", "none"}, default="none"
        The per-sample transform; ``"auto"`` recognises it from the values.
    covariates : sequence of column labels, default=()
        Columns that are always kept, do not count towards ``n_features`` and get no assay
        transform. For an array, column indices.
    informative_missing : bool, default=False
        Add a 0/1 column for each numeric column whose missingness depends on the class, and impute
        the column's minimum if the table's values are missing because they are low.

    Attributes
    ----------
    assay_ : AssayTransform
        ``assay_.kind`` is the assay, and ``assay_.describe()`` one line about its transform.
    sources_ : ndarray of int
        The input column behind each output column.
    required_columns_ : ndarray of int
        The sorted input columns that ``transform`` reads: a library size needs the whole assay.
    selected_ : bool
        Whether selection dropped any column.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [30, None, 50, 40], "sex": ["f", "m", "m", "f"]})
    >>> TablePreparer(scale=False).fit(table).get_feature_names_out().tolist()
    ['age', 'sex=m']
    """

    def __init__(
        self,
        *,
        scale: bool = True,
        n_features: int | Literal["auto"] | None = "auto",
        selector: str = "mrmr",
        assay: str = "none",
        covariates: Sequence[Any] = (),
        informative_missing: bool = False,
    ) -> None:
        self.scale = scale
        self.n_features = n_features
        self.selector = selector
        self.assay = assay
        self.covariates = covariates
        self.informative_missing = informative_missing

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Learn every step. Selection needs ``y``; ``groups`` stay whole in cross-fitting."""
        self.fit_transform(X, y, groups)
        return self

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, and return the prepared training rows."""
        table = convert_to_frame(X)
        self.n_features_in_ = table.shape[1]
        if table.columns.inferred_type == "string":
            self.feature_names_in_ = table.columns.to_numpy(dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        y, groups = align_by_index(X, y), align_by_index(X, groups, "groups")

        is_text, is_covariate = find_text_columns(table), find_covariates(table, self.covariates)
        numeric, text = np.flatnonzero(~is_text), np.flatnonzero(is_text)
        matrix = read_numbers(table, numeric)
        assay = AssayTransform.fit(
            matrix, table.columns[numeric], ~is_covariate[numeric], self.assay
        )
        in_assay = assay.columns
        totals = assay.compute_totals(take_columns(matrix, in_assay))
        matrix = assay.transform_matrix(matrix, in_assay, totals)
        assay.columns = numeric[in_assay]
        self.assay_ = assay
        indicated, is_missing = self._impute_numbers(matrix, in_assay, y)
        indicated_text, encoded_text, encoded = self._fit_text(table, text, y, groups)
        sources = [numeric, numeric[indicated], indicated_text, encoded_text]
        self.sources_ = np.concatenate(sources)
        self.kinds_ = np.repeat(np.arange(4, dtype=np.int8), [*map(len, sources)])
        if not len(self.sources_):
            raise InputError(
                "The table has no usable feature: no numeric column, and no text value that "
                "occurs twice. Check which columns were read as features."
            )
        if len(self.sources_) > len(numeric):
            matrix = np.hstack([matrix, is_missing, encoded])

        is_selected = self._select_outputs(matrix, y, is_covariate[self.sources_])
        self.selected_ = not is_selected.all()
        if self.selected_:
            matrix = np.ascontiguousarray(matrix[:, is_selected])
            self._filter_outputs(is_selected)
        is_required = np.zeros(table.shape[1], dtype=bool)
        is_required[self.sources_] = True
        if assay.normalises and is_required[assay.columns].any():
            is_required[assay.columns] = True
        self.required_columns_ = np.flatnonzero(is_required)
        return self._fit_scales(matrix)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Prepare new rows. Named columns may come in any order; only those in use are read."""
        check_is_fitted(self)
        table = convert_to_frame(X)
        indices = self._locate_columns(table)
        bounds = np.searchsorted(self.kinds_, [LEVEL_INDICATOR, TARGET_ENCODED])
        numeric, text = np.split(self.sources_, bounds[:1])
        matrix = read_numbers(table, indices[numeric])
        in_assay = np.flatnonzero(np.isin(numeric, self.assay_.columns))
        totals = None
        if self.assay_.normalises and len(in_assay):
            totals = self.assay_.compute_totals(read_numbers(table, indices[self.assay_.columns]))
        matrix = self.assay_.transform_matrix(matrix, in_assay, totals)
        numbers, indicators = np.split(matrix, [len(self.fill_values_)], axis=1)
        np.copyto(numbers, self.fill_values_, where=np.isnan(numbers))
        indicators[:] = np.isnan(indicators)
        if len(text):
            text, columns = np.unique(text, return_inverse=True)
            codes, levels = read_levels(table, indices[text])
            indicated, encoded = np.split(columns, [len(self.categories_)])
            expected = pd.Index(levels, dtype=object).get_indexer(self.categories_)
            outputs = [
                encoding.transform(codes[:, column], levels)
                for encoding, column in zip(self.encodings_, encoded, strict=True)
            ]
            is_level = (codes[:, indicated] == expected) & (expected >= 0)
            matrix = np.column_stack([matrix, is_level, *outputs])
        matrix -= self.centres_
        matrix /= self.spreads_
        return np.ascontiguousarray(matrix)

    def transform_assay(self, X: ArrayLike) -> pd.DataFrame:
        """Return the required columns after the assay transform alone, in training order."""
        check_is_fitted(self)
        table = convert_to_frame(X)
        table = table.take(self._locate_columns(table)[self.required_columns_], axis=1)
        in_assay = np.flatnonzero(np.isin(self.required_columns_, self.assay_.columns))
        return self.assay_.transform(table, in_assay)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the output columns: ``age``, ``bmi=missing``, ``sex=m`` or ``code:class1``."""
        check_is_fitted(self)
        given = getattr(self, "feature_names_in_", None)
        if input_features is not None:
            given = np.asarray(input_features, dtype=object)
        names = [f"x{i}" if given is None else str(given[i]) for i in self.sources_]
        suffixes = [""] * len(self.fill_values_)
        suffixes += ["=missing"] * np.count_nonzero(self.kinds_ == MISSING_INDICATOR)
        suffixes += [f"={level}" for level in self.categories_]
        suffixes += [f":class{encoding.class_index}" for encoding in self.encodings_]
        return np.array([a + b for a, b in zip(names, suffixes, strict=True)], dtype=object)

    def _impute_numbers(
        self, matrix: np.ndarray, in_assay: np.ndarray, y: Any
    ) -> tuple[np.ndarray, ...]:
        """Fill ``matrix`` in place; return the columns that get indicators, and the indicators."""
        # A complete column's median is computed later, and only if the column is selected.
        self.fill_values_ = np.full(matrix.shape[1], np.nan)
        columns = np.flatnonzero(np.isnan(matrix.sum(axis=0)))
        values = matrix[:, columns]
        is_missing = np.isnan(values)
        if len(columns):
            self.fill_values_[columns] = compute_medians(values)
        are_intensities = self.assay_.kind == "intensities"
        if (are_intensities or self.informative_missing) and is_left_censored(
            is_missing, self.fill_values_[columns], are_intensities=are_intensities
        ):
            # Intensities are in log2 units, so subtracting 1 halves the minimum.
            censored = in_assay if are_intensities else columns
            minima = np.fmin.reduce(matrix, axis=0)[censored] - are_intensities
            self.fill_values_[censored] = np.nan_to_num(minima)
        matrix[:, columns] = np.where(is_missing, self.fill_values_[columns], values)
        informative = np.zeros(len(columns), dtype=bool)
        if self.informative_missing and y is not None and len(columns):
            informative = find_informative_missingness(is_missing, check_labels(y, len(matrix))[1])
        return columns[informative], is_missing[:, informative]

    def _fit_text(
        self, table: pd.DataFrame, text: np.ndarray, y: Any, groups: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the sources of the indicators and of the encodings, and all their values."""
        self.categories_: list[str] = []
        self.encodings_: list[TargetEncoding] = []
        if not len(text):
            return text, text, np.empty((len(table), 0))
        codes, levels = read_levels(table, text)
        indicated, expected, high_cardinality = find_indicator_levels(codes, len(levels))
        self.categories_ = levels[expected].tolist()
        outputs, encoded = [codes[:, indicated] == expected], []
        if y is not None and len(high_cardinality):
            classes, y = check_labels(y, len(table))
            folds = assign_encoding_folds(y, check_groups(groups, len(y)))
            for column in high_cardinality:
                for label in range(len(classes) == 2, len(classes)):
                    fitted = TargetEncoding.cross_fit(codes[:, column], levels, y, label, folds)
                    self.encodings_.append(fitted[0])
                    outputs.append(fitted[1])
                    encoded.append(column)
        return text[indicated], text[encoded], np.column_stack(outputs)

    def _select_outputs(self, matrix: np.ndarray, y: Any, is_covariate: np.ndarray) -> np.ndarray:
        """Return a mask of the output columns to keep."""
        if self.selector not in SELECTORS:
            raise InputError(
                f"selector must be one of {', '.join(SELECTORS)}; got {self.selector!r}."
            )
        candidates = np.flatnonzero(~is_covariate)
        count = self.n_features
        if count == "auto":
            is_wide = len(candidates) > min(len(matrix), _MAX_UNSELECTED_COLUMNS)
            count = _DEFAULT_SELECTED_COUNT if is_wide else None
        elif count is not None:
            check_number("n_features", count, 1, integer=True)
        if count is None or count >= len(candidates):
            return np.ones(matrix.shape[1], dtype=bool)
        if y is None:
            raise InputError("Selecting features needs the labels: pass y, or n_features=None.")
        codes, is_selected = check_labels(y, len(matrix))[1], is_covariate.copy()
        select = SELECTORS[self.selector]
        is_selected[candidates[select(take_columns(matrix, candidates), codes, count)]] = True
        return is_selected

    def _filter_outputs(self, is_selected: np.ndarray) -> None:
        numbers, levels, encoded = (
            np.flatnonzero(is_selected[self.kinds_ == kind])
            for kind in (NUMBER, LEVEL_INDICATOR, TARGET_ENCODED)
        )
        self.fill_values_ = self.fill_values_[numbers]
        self.categories_ = [self.categories_[index] for index in levels]
        self.encodings_ = [self.encodings_[index] for index in encoded]
        self.sources_, self.kinds_ = self.sources_[is_selected], self.kinds_[is_selected]

    def _fit_scales(self, matrix: np.ndarray) -> np.ndarray:
        """Learn the remaining medians and the scales, and scale ``matrix`` in place."""
        self.centres_, self.spreads_ = np.zeros(matrix.shape[1]), np.ones(matrix.shape[1])
        numbers = matrix[:, : len(self.fill_values_)]
        for block in iterate_column_blocks(numbers):
            values, fill_values = np.ascontiguousarray(numbers[:, block]), self.fill_values_[block]
            np.copyto(fill_values, compute_medians(values), where=np.isnan(fill_values))
            if self.scale:
                varies = (values != values[0]).any(axis=0)
                self.centres_[block] = values.mean(axis=0)
                values -= self.centres_[block]
                self.spreads_[block] = np.where(varies, np.sqrt((values**2).mean(axis=0)), 1.0)
                np.divide(values, self.spreads_[block], out=numbers[:, block])
        if self.scale and self.encodings_:
            encoded = slice(-len(self.encodings_), None)
            spreads = matrix[:, encoded].std(axis=0)
            self.spreads_[encoded] = np.where(spreads > 1e-9, spreads, 1.0)
            matrix[:, encoded] /= self.spreads_[encoded]
        return matrix

    def _locate_columns(self, table: pd.DataFrame) -> np.ndarray:
        """Return each training column's index in ``table``; only the required ones are valid."""
        names = getattr(self, "feature_names_in_", None)
        indices, required = np.arange(self.n_features_in_), self.required_columns_
        same_width = table.shape[1] == self.n_features_in_
        if names is None or table.columns.inferred_type != "string":
            if not same_width:
                raise InputError(
                    f"X has {table.shape[1]} features, but TablePreparer is expecting "
                    f"{self.n_features_in_} features as input."
                )
            return indices
        if same_width and np.array_equal(table.columns[required], names[required]):
            return indices
        if not table.columns.is_unique:
            raise InputError("Column names repeat: give the columns in their training order.")
        indices[required] = table.columns.get_indexer(names[required])
        if (indices < 0).any():
            missing = list(dict.fromkeys(names[indices < 0]))
            more = f" and {len(missing) - 5} more" * (len(missing) > 5)
            reason = " The library size needs every assay column." * self.assay_.normalises
            raise InputError(f"The table lacks the columns {', '.join(missing[:5])}{more}.{reason}")
        return indices

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def convert_to_frame(X: Any) -> pd.DataFrame:
    """Return a non-empty DataFrame of a frame, an array or a list of rows."""
    if sparse.issparse(X):
        raise InputError("Sparse input is not supported: pass X.toarray().")
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        # NumPy would turn the numbers in a list's rows into text, if one cell were text.
        dtype = object if isinstance(X, list | tuple) else None
        X = pd.DataFrame(check_array(X, dtype=dtype, ensure_all_finite=False), copy=False)
    if X.empty:
        raise InputError(f"The table is empty (shape={X.shape}); give it rows and columns.")
    return X
