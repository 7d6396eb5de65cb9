"""Recognising a model's training rows in another cohort, without storing their values."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
import pandas as pd

from skewtune.stored_types import register_stored_type

_MAX_COLUMNS = 256
# Columns are not independent, so only a row's rarest values count as evidence, and fewer still if
# rows repeat in training. The safety factor covers the remaining dependence.
_MAX_EVIDENCE_COUNT, _MIN_EVIDENCE_COUNT = 32, 4
_SAFETY_FACTOR = 10
_MAX_CHANCE_SHARE = 0.01


@dataclass(frozen=True)
class RowMatches:
    """For each new row, whether it equals a training row."""

    is_training_row: np.ndarray
    #: Equal to a training row, but on values so common that it may be another sample.
    is_ambiguous: np.ndarray


@register_stored_type("training-row-hashes", ["columns", "hashes", "probabilities"])
@dataclass(eq=False, repr=False)
class TrainingRowHashes:
    """Hashes of the distinct training rows, over all features and over the required ones.

    Each attribute has an entry per set of columns.
    """

    columns: list[list[str]]
    #: Sorted, so that they do not give away the rows' order.
    hashes: list[np.ndarray]
    #: For each hash, the estimated probability that another sample has the same values.
    probabilities: list[np.ndarray]

    @classmethod
    def from_features(cls, features: pd.DataFrame, required_columns: Sequence[str]) -> Self:
        """Hash the training ``features``. A cohort may have only the ``required_columns``."""
        result = cls([], [], [])
        is_subset = len(required_columns) < features.shape[1]
        for frame in [features, features[list(required_columns)]] if is_subset else [features]:
            columns = _select_variable_columns(frame)
            values, is_text = _encode_values(frame[columns])
            hashes, first_rows, counts = np.unique(
                _hash_rows(values), return_index=True, return_counts=True
            )
            frequencies = np.column_stack(
                list(map(_estimate_frequencies, values.T, is_text, strict=True))
            )
            probabilities = _estimate_row_probabilities(frequencies[first_rows], counts)
            result.columns.append(columns)
            result.hashes.append(hashes)
            # Rounding up to a power of 2 keeps the product from identifying the row's values.
            result.probabilities.append(2 ** np.ceil(np.log2(probabilities + 1e-300)))
        return result

    def match_rows(self, features: pd.DataFrame) -> RowMatches:
        """Compare ``features`` with the training rows, on each set of columns that it has."""
        is_training_row, is_equal = np.zeros(len(features), bool), np.ones(len(features), bool)
        for names, hashes, probabilities in zip(*astuple(self), strict=True):
            if pd.Index(names).isin(features.columns).all():
                new_hashes = _hash_rows(_encode_values(features[names])[0])
                positions = pd.Index(hashes).get_indexer(new_hashes)
                is_training_row |= _find_significant_matches(positions, probabilities)
                is_equal &= positions >= 0
        return RowMatches(is_training_row, is_equal & ~is_training_row)


def _find_significant_matches(positions: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Accept matches from the rarest training row on, while chance explains at most 1% of them.

    ``positions`` holds each new row's index into ``probabilities``, or -1 if it has no match.
    """
    levels, codes = np.unique(probabilities, return_inverse=True)
    expected = _SAFETY_FACTOR * len(positions) * (levels * np.bincount(codes)).cumsum()
    observed = np.bincount(codes[np.unique(positions[positions >= 0])], minlength=len(levels))
    is_significant = (expected <= _MAX_CHANCE_SHARE * observed.cumsum()) & (observed > 0)
    return (positions >= 0) & (codes[positions] <= np.flatnonzero(is_significant).max(initial=-1))


def _select_variable_columns(features: pd.DataFrame) -> list[str]:
    """Return every column or, of a wide table, those that differ most often between rows."""
    if features.shape[1] <= _MAX_COLUMNS:
        return list(features.columns)
    values = _encode_values(features.iloc[:: -(-len(features) // 200)])[0]
    change_counts = (values[1:] != values[:-1]).sum(axis=0)
    return list(features.columns[np.argsort(-change_counts, kind="stable")[:_MAX_COLUMNS]])


def _encode_values(features: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return a float for each cell, and which columns are text.

    Single precision makes a value equal to itself after an export with fewer digits. Text that
    spells a number is that number, so that a column's type does not matter.
    """
    is_text = ~features.columns.isin(features.select_dtypes("number").columns)
    values = np.empty(features.shape)
    with np.errstate(over="ignore"):
        values[:, ~is_text] = features.loc[:, ~is_text].to_numpy(np.float32, na_value=np.nan)
        cells = features.loc[:, is_text].to_numpy(object)
        codes, levels = pd.factorize(cells.ravel())
        texts = [str(level).strip().casefold() for level in levels]
        numbers = pd.to_numeric(np.array(texts, dtype=object), errors="coerce").astype(np.float32)
    numbers = np.where(np.isnan(numbers), [_hash_bytes(t.encode()) >> 12 for t in texts], numbers)
    values[:, is_text] = np.append(numbers, np.nan)[codes].reshape(cells.shape)
    # NaN has many bit patterns, and adding zero merges -0.0 with 0.0.
    return np.where(np.isnan(values), -np.inf, values + 0.0), is_text


def _hash_bytes(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def _hash_rows(values: np.ndarray) -> np.ndarray:
    return np.array([_hash_bytes(row.tobytes()) for row in values.astype("<f8")], dtype=np.uint64)


def _estimate_frequencies(values: np.ndarray, is_text: bool) -> np.ndarray:
    """Estimate, for each cell of a column, the probability that another sample has its value."""
    levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    frequencies = counts / len(values)
    numbers = levels[np.isfinite(levels)]
    if not is_text and len(numbers) > 2:
        # A number seen once is as rare as the column's resolution and its ties allow.
        resolution = np.diff(numbers).min() / np.subtract(*np.quantile(numbers, [0.9, 0.1]))
        tie_rate = np.sum(counts * (counts - 1)) / len(values) ** 2
        frequencies[counts == 1] = min(max(resolution, tie_rate), 1 / len(values))
    return frequencies[codes]


def _estimate_row_probabilities(frequencies: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Estimate the probability of each distinct row, from its cells' frequencies and its count."""
    rarest = np.sort(frequencies, axis=1)
    # The Good-Turing estimate for a row that was seen once.
    singleton_count = 2 * np.sum(counts == 2) / max(np.sum(counts == 1), 1)
    empirical = np.where(counts > 1, counts, singleton_count) / counts.sum()
    lower, upper = (rarest[:, :n].prod(axis=1) for n in (_MAX_EVIDENCE_COUNT, _MIN_EVIDENCE_COUNT))
    return np.clip(empirical, lower, upper)
