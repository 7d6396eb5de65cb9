"""The samplers' base classes: input checks, ``sampling_strategy``, and output containers.

A sampler implements ``_fit_resample(X, y, counts, groups)`` on a float64 matrix and class codes
(positions in ``classes_``), and returns row indices. The rows themselves are then taken from the
caller's own table, so that its ids, column names, types and labels survive.
"""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from imblearn.base import BaseSampler
from imblearn.over_sampling.base import BaseOverSampler
from imblearn.under_sampling.base import BaseUnderSampler
from imblearn.utils import check_sampling_strategy
from numpy.typing import ArrayLike

from skewtune.algorithms.samplers.interpolation import append_synthetic
from skewtune.algorithms.validation import align_by_index, check_groups, check_training_data
from skewtune.errors import InputError

#: The most cells that an oversampler adds: 8 GB of them.
MAX_NEW_CELLS = 10**9
#: The most levels of an unordered ``Categorical`` column, which is one-hot encoded for distances.
MAX_LEVELS = 1000


class Sampler(BaseSampler):
    """The steps common to over- and undersampling."""

    def fit(self, X: Any, y: Any) -> Self:
        """Check the input and ``sampling_strategy``. The work is done by ``fit_resample``."""
        self._check_input(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Resample a table.

        Parameters
        ----------
        X : array, list or DataFrame of shape (n_rows, n_features)
            Numbers or ``Categorical`` columns, with no missing cell.
        y : array, list, Series or DataFrame of length n_rows
            Class labels of any type.

        Returns
        -------
        X_resampled, y_resampled
            In the containers that were given.
        """
        return self._resample(X, y, None)

    def _resample(self, X: Any, y: Any, groups: ArrayLike | None) -> tuple[Any, Any]:
        y, groups = align_by_index(X, y), align_by_index(X, groups, "groups")
        matrix, codes, counts = self._check_input(X, y)
        choice = self._fit_resample(matrix, codes, counts, check_groups(groups, len(codes)))
        table, label_rows = self._assemble_output(X if _is_pandas(X) else np.asarray(X), choice)
        labels: Any = (y if _is_pandas(y) else np.asarray(y)).take(label_rows, axis=0)
        if _is_pandas(y):
            labels.index = table.index if _is_pandas(X) else pd.RangeIndex(len(labels))
        elif labels.shape[1:] == (1,):
            labels = labels.ravel()
        return _match_container(X, table), _match_container(y, labels)

    def _check_input(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, dict[int, int]]:
        X, level_counts = _replace_categories_with_codes(X)
        matrix, self.classes_, codes = check_training_data(self, X, _flatten_labels(y))
        matrix, self._source_columns = _encode_one_hot(matrix, level_counts)
        if not hasattr(self, "sampling_strategy"):
            self.sampling_strategy_ = {}
            return matrix, codes, {}
        try:
            requested = check_sampling_strategy(
                self.sampling_strategy, self.classes_[codes], self._sampling_type
            )
        except ValueError as error:
            raise InputError(f"sampling_strategy cannot be met. {error}") from None
        if requested is None:
            raise InputError(
                "sampling_strategy must be a name, a ratio, a dict or a function; "
                f"got {self.sampling_strategy!r}."
            )
        self.sampling_strategy_ = requested
        names = self.classes_.tolist()
        return matrix, codes, {names.index(name): int(count) for name, count in requested.items()}

    @abstractmethod
    def _assemble_output(self, table: Any, choice: Any) -> tuple[Any, np.ndarray]:
        """Return the resampled table and, for each of its rows, an input row with its label."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.sampler_tags.sample_indices = isinstance(self, UnderSampler)
        return tags


class UnderSampler(Sampler, BaseUnderSampler):
    """A sampler that keeps some rows, and records them in ``sample_indices_``."""

    @abstractmethod
    def _fit_resample(
        self, X: np.ndarray, y: np.ndarray, counts: dict[int, int], groups: np.ndarray | None
    ) -> np.ndarray:
        """Return all the rows to keep: ``counts[code]`` of each listed class, the others whole."""

    def _assemble_output(self, table: Any, choice: np.ndarray) -> tuple[Any, np.ndarray]:
        self.sample_indices_ = np.sort(choice)
        return table.take(self.sample_indices_, axis=0), self.sample_indices_


class OverSampler(Sampler, BaseOverSampler):
    """A sampler that appends rows between pairs of rows, recorded in ``parents_`` and ``gaps_``."""

    @abstractmethod
    def _fit_resample(
        self, X: np.ndarray, y: np.ndarray, counts: dict[int, int], groups: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the parents and gaps of ``counts[code]`` new rows for each listed class."""

    def _check_input(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, dict[int, int]]:
        matrix, codes, counts = super()._check_input(X, y)
        n_cells = sum(counts.values()) * matrix.shape[1]
        if n_cells > MAX_NEW_CELLS:
            raise InputError(
                f"The new rows would hold {n_cells:,} cells, and the limit is {MAX_NEW_CELLS:,}. "
                "Lower sampling_strategy, or select features first."
            )
        return matrix, codes, counts

    def _assemble_output(
        self, table: Any, choice: tuple[np.ndarray, np.ndarray]
    ) -> tuple[Any, np.ndarray]:
        self.parents_, self.gaps_ = choice
        label_rows = np.concatenate([np.arange(len(table)), self.parents_[:, 0]])
        return append_synthetic(table, self.parents_, self.gaps_), label_rows


class GroupAwareSampler(Sampler):
    """A sampler with inner folds. Under metadata routing it asks for ``groups`` by default."""

    __metadata_request__fit_resample: ClassVar = {"groups": True}

    def fit_resample(self, X: Any, y: Any, groups: ArrayLike | None = None) -> tuple[Any, Any]:
        """Tune on inner folds, then resample the whole table.

        Parameters
        ----------
        X : array, list or DataFrame of shape (n_rows, n_features)
            Numbers or ``Categorical`` columns, with no missing cell.
        y : array, list, Series or DataFrame of length n_rows
            Class labels of any type.
        groups : array of length n_rows, optional
            Rows of one group, such as a patient, stay on one side of every inner fold.

        Returns
        -------
        X_resampled, y_resampled
            In the containers that were given.
        """
        return self._resample(X, y, groups)


def _replace_categories_with_codes(X: Any) -> tuple[Any, dict[int, int]]:
    """Replace each ``Categorical`` column whose levels are not numbers with its codes.

    Also return the number of levels of the unordered ones, by column index.
    """
    level_counts: dict[int, int] = {}
    if not isinstance(X, pd.DataFrame):
        return X, level_counts
    X = X.copy(deep=False)
    for index, dtype in enumerate(X.dtypes):
        if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind not in "biuf":
            codes, levels = pd.factorize(X.iloc[:, index], sort=True)
            X.isetitem(index, np.where(codes < 0, np.nan, codes))
            if not dtype.ordered and len(levels) > 2:
                level_counts[index] = len(levels)
            if level_counts.get(index, 0) > MAX_LEVELS:
                raise InputError(
                    f"Column {X.columns[index]!r} has {len(levels):,} categories, and the limit is "
                    f"{MAX_LEVELS:,}. Drop it, or encode it first with skewtune.TablePreparer."
                )
    return X, level_counts


def _encode_one_hot(
    matrix: np.ndarray, level_counts: dict[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Expand the listed columns of codes; also return the source column of each result column."""
    sources = np.arange(matrix.shape[1])
    if level_counts:
        sources = sources.repeat([level_counts.get(index, 1) for index in range(len(sources))])
        matrix = matrix.take(sources, axis=1)
        for index, count in level_counts.items():
            matrix[:, sources == index] = matrix[:, sources == index] == np.arange(count)
    return matrix, sources


def _flatten_labels(y: Any) -> Any:
    """Flatten a column of labels or a one-hot matrix, both of which imbalanced-learn accepts."""
    labels = np.asarray(y)
    if labels.ndim != 2:
        return y
    if labels.shape[1] == 1:
        return labels.ravel()
    is_one_hot = np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()
    return labels.argmax(axis=1) if is_one_hot else y


def _is_pandas(data: Any) -> bool:
    return isinstance(data, pd.DataFrame | pd.Series)


def _match_container(original: Any, result: Any) -> Any:
    return result.tolist() if isinstance(original, list) else result
