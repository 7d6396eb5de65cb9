"""The label-free part of every view: a prepared matrix with its tails compressed by asinh."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from skewtune.algorithms.preprocessing.frames import compute_medians, iterate_column_blocks
from skewtune.algorithms.preprocessing.preparer import NUMBER, TablePreparer
from skewtune.stored_types import register_stored_type

# In standard deviations: an extreme value in a new row must not overflow float32.
_MAX_DEVIATIONS = 1000.0
# The columns are standardised already, so a smaller spread is a constant column's rounding error.
_MIN_SPREAD = 1e-5
_MIN_ASSAY_COLUMNS = 50
# Standard deviations whose 90th percentile is within this factor of the 10th share one unit.
_MAX_SPREAD_RATIO = 6.0
_SPREAD_EXPONENT = 0.75


class FeatureMatrices(NamedTuple):
    """The same rows and columns in float32, before and after asinh."""

    standard: np.ndarray
    softened: np.ndarray


class ColumnProperties(NamedTuple):
    """What is known about each column without the labels."""

    #: From 0 to 1. Within an assay, a feature that varies little is mostly measurement noise.
    prior_weights: np.ndarray
    is_number: np.ndarray
    #: Covariates, and other columns beside an assay, which its thousands must not outweigh.
    is_clinical: np.ndarray


@register_stored_type("asinh_scaler", ("columns", "medians", "deviations", "centres", "spreads"))
@dataclass
class AsinhScaler:
    """``asinh((x - median) / mean deviation)``, standardised: linear in the bulk, log in the tails.

    Constant columns are dropped. Indicators and encodings are only centred.
    """

    columns: np.ndarray
    medians: np.ndarray
    deviations: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray

    @classmethod
    def fit_transform(cls, prepared: np.ndarray, number_count: int) -> tuple[Self, FeatureMatrices]:
        """Fit to a prepared matrix whose first ``number_count`` columns are numbers."""
        varies = (prepared != prepared[0]).any(axis=0)
        columns = np.flatnonzero(varies) if varies.any() else np.zeros(1, dtype=np.intp)
        standard = _take_standard(prepared, columns)
        softened = standard.copy()
        numbers = softened[:, : columns.searchsorted(number_count)]
        medians, deviations, spreads = np.ones((3, numbers.shape[1]), dtype=np.float32)
        for block in iterate_column_blocks(numbers):
            medians[block] = compute_medians(numbers[:, block])
            values = numbers[:, block] - medians[block]
            deviations[block] = _replace_tiny(np.abs(values).mean(axis=0, dtype=np.float64))
            values /= deviations[block]
            numbers[:, block] = np.arcsinh(values, out=values)
            spreads[block] = _replace_tiny(values.std(axis=0))
        centres = softened.mean(axis=0, dtype=np.float64).astype(np.float32)
        softened -= centres
        numbers /= spreads
        return cls(columns, medians, deviations, centres, spreads), FeatureMatrices(
            standard, softened
        )

    def transform(self, prepared: np.ndarray) -> FeatureMatrices:
        """Return the matrices of new prepared rows."""
        standard = _take_standard(prepared, self.columns)
        softened = standard.copy()
        numbers = softened[:, : len(self.medians)]
        np.arcsinh((numbers - self.medians) / self.deviations, out=numbers)
        softened -= self.centres
        numbers /= self.spreads
        return FeatureMatrices(standard, softened)


def describe_columns(
    preparer: TablePreparer, columns: np.ndarray, is_covariate: np.ndarray
) -> ColumnProperties:
    """Return the properties of the preparer's output ``columns``; the mask is of input columns."""
    sources, spreads = preparer.sources_[columns], preparer.spreads_[columns]
    is_number, is_clinical = preparer.kinds_[columns] == NUMBER, is_covariate[sources]
    has_assay = preparer.assay_.kind != "none"
    if has_assay:
        is_clinical |= ~np.isin(sources, preparer.assay_.columns)
    prior_weights, is_measured = np.ones(len(columns)), is_number & ~is_clinical
    if is_measured.sum() >= _MIN_ASSAY_COLUMNS:
        low, high = np.quantile(spreads[is_measured], [0.1, 0.9])
        if has_assay or high < _MAX_SPREAD_RATIO * low:
            shares = spreads[is_measured].clip(0 if has_assay else low, high) / high
            prior_weights[is_measured] = shares**_SPREAD_EXPONENT
    return ColumnProperties(prior_weights, is_number, is_clinical)


def _take_standard(prepared: np.ndarray, columns: np.ndarray) -> np.ndarray:
    standard = np.empty(prepared.shape, dtype=np.float32)
    np.clip(prepared, -_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=standard, casting="same_kind")
    return standard if len(columns) == standard.shape[1] else standard.take(columns, axis=1)


def _replace_tiny(spreads: np.ndarray) -> np.ndarray:
    return np.where(spreads > _MIN_SPREAD, spreads, 1.0)
