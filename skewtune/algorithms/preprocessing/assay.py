"""The per-sample transform of an assay. Imports only NumPy and pandas."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skewtune.algorithms.preprocessing.assay_detection import find_assay, sample_evenly
from skewtune.algorithms.preprocessing.frames import (
    find_covariates,
    find_text_columns,
    iterate_column_blocks,
    read_numbers,
    take_columns,
)
from skewtune.errors import InputError
from skewtune.stored_types import register_stored_type

#: The values of the ``assay`` option.
ASSAYS = ("auto", "counts", "proportions", "intensities", "none")

_MILLION = 1e6
_SAMPLED_ROWS = 32
# Proportions whose row totals have a larger coefficient of variation are divided by the totals.
_MAX_TOTAL_VARIATION = 0.1


@register_stored_type("assay_transform", ("kind", "columns", "offset", "normalises", "has_floor"))
@dataclass
class AssayTransform:
    """A logarithm of the assay's columns, after division by the row total for counts.

    Attributes
    ----------
    kind : {"counts", "proportions", "intensities", "none"}
    columns : ndarray of int
        The sorted indices of the assay's columns in the training table. Others are left alone.
    offset : float
        The pseudocount, in parts per million if ``normalises`` and else in the input's units. For
        intensities, the ``c`` of the generalised logarithm ``log2((x + sqrt(x^2 + c^2)) / 2)``.
    normalises : bool
        Whether rows are divided by their total, so that every one of ``columns`` is required.
    has_floor : bool
        Whether an intensity of 0 means "not detected", and becomes a missing value.
    """

    kind: str
    columns: np.ndarray
    offset: float = 0.0
    normalises: bool = False
    has_floor: bool = False

    @classmethod
    def fit(cls, matrix: np.ndarray, names: pd.Index, eligible: np.ndarray, assay: str) -> Self:
        """Return the transform of a float matrix; ``eligible`` masks the candidate columns."""
        if assay not in ASSAYS:
            raise InputError(f"assay must be one of {', '.join(ASSAYS)}; got {assay!r}.")
        kind, columns = find_assay(matrix, names, eligible, assay)
        if kind == "none":
            return cls(kind, columns)
        rows = sample_evenly(matrix, _SAMPLED_ROWS)
        # Reductions along the rows of a strided view are several times slower.
        rows = np.ascontiguousarray(take_columns(rows, columns))
        negative = rows < 0
        if kind == "intensities":
            if negative.any():
                # Background subtraction leaves noise around 0, where the transform is linear.
                return cls(kind, columns, float(-2 * np.median(rows[negative])))
            positive = rows[rows > 0]
            return cls(kind, columns, float(positive.min()) if len(positive) else 1.0, False, True)
        if negative.any():
            raise InputError(
                f"assay={kind!r} needs values of at least 0, but column "
                f"{names[columns[negative.any(axis=0).argmax()]]!r} holds a negative one. "
                "If the table is already logged, use assay 'none'."
            )
        totals = np.nansum(rows, axis=1)
        if not totals.any():
            return cls("none", columns[:0])
        rows, totals = rows[totals > 0], totals[totals > 0]
        # The detection limit as a share of the total: no per-sample factor changes it.
        limit = np.median(np.where(rows > 0, rows, np.inf).min(axis=1) / totals)
        share = max(float(limit) / 2, 1 / _MILLION)
        if kind == "counts" or totals.std() > _MAX_TOTAL_VARIATION * totals.mean():
            return cls(kind, columns, share * _MILLION, normalises=True)
        return cls(kind, columns, share * float(np.median(totals)))

    def transform(self, frame: pd.DataFrame, columns: np.ndarray | None = None) -> pd.DataFrame:
        """Return ``frame`` with the assay's columns transformed, and the others as they are.

        ``columns`` are the indices of the assay's columns in ``frame``; by default, as in training.
        """
        columns = self.columns if columns is None else columns
        if not len(columns):
            return frame
        values = read_numbers(frame, columns)
        values = self.transform_values(values, self.compute_totals(values))
        result = pd.DataFrame(values, index=frame.index, copy=False)
        others = np.setdiff1d(np.arange(frame.shape[1]), columns)
        order = np.argsort(np.concatenate([columns, others]))
        if len(others):
            result = pd.concat([result, frame.take(others, axis=1)], axis=1)
        return result.take(order, axis=1).set_axis(frame.columns, axis=1)

    def compute_totals(self, values: np.ndarray) -> np.ndarray | None:
        """Return each row's library size from all the assay's columns, if the transform uses it."""
        if not self.normalises:
            return None
        totals = values.sum(axis=1)
        incomplete = np.isnan(totals)
        totals[incomplete] = np.nansum(values[incomplete], axis=1)
        return np.where(totals > 0, totals, 1.0)

    def transform_matrix(
        self, matrix: np.ndarray, columns: np.ndarray, totals: np.ndarray | None
    ) -> np.ndarray:
        """Return a C-ordered copy of ``matrix`` in which ``columns`` are transformed."""
        result, in_assay = np.empty(matrix.shape), np.zeros(matrix.shape[1], dtype=bool)
        in_assay[columns] = True
        for block in iterate_column_blocks(matrix):
            values, mask = matrix[:, block], in_assay[block]
            if mask.any():
                transformed = self.transform_values(values, totals)
                values = transformed if mask.all() else np.where(mask, transformed, values)
            result[:, block] = values
        return result

    def transform_values(self, values: np.ndarray, totals: np.ndarray | None) -> np.ndarray:
        """Return the transform of any of the assay's columns. Missing values stay missing."""
        if self.kind == "intensities":
            result = np.arcsinh(values / self.offset) / np.log(2) + np.log2(self.offset / 2)
            if self.has_floor:
                result[values == 0] = np.nan
            return result
        result = np.maximum(values, 0.0)
        if totals is not None:
            result *= _MILLION / totals[:, None]
        result += self.offset
        return np.log2(result, out=result)

    def describe(self) -> str:
        """Return one line that names the assay and its transform."""
        if self.kind == "none":
            return "none: the values are used as given"
        if self.kind == "intensities":
            formula = "log2" if self.has_floor else "generalised log2, which is linear near 0"
        elif self.normalises:
            formula = f"log2(counts per million + {self.offset:.3g})"
        else:
            formula = f"log2(value + {self.offset:.3g})"
        return f"{self.kind} in {len(self.columns):,} columns: {formula}"


def detect_assay(
    frame: pd.DataFrame, assay: str = "auto", covariates: Sequence[Any] = ()
) -> AssayTransform:
    """Recognise the assay in a raw table from its values, and return the fitted transform.

    Parameters
    ----------
    frame : DataFrame
        Samples in rows. Text columns are never part of the assay.
    assay : {"auto", "counts", "proportions", "intensities", "none"}, default="auto"
        Any value but ``"auto"`` fixes the kind; clinical columns are still left alone.
    covariates : sequence of column labels
        Columns that are never part of the assay.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> counts = pd.DataFrame(rng.poisson(rng.lognormal(3, 2, 200), (30, 200)))
    >>> detect_assay(counts).kind
    'counts'
    """
    numeric = np.flatnonzero(~find_text_columns(frame))
    eligible = ~find_covariates(frame, covariates)[numeric]
    matrix = read_numbers(frame, numeric)
    transform = AssayTransform.fit(matrix, frame.columns[numeric], eligible, assay)
    transform.columns = numeric[transform.columns]
    return transform
