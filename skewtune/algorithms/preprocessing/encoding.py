"""Encode text columns: indicators of the frequent levels, and target encoding of every level."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from skewtune.stored_types import register_stored_type

MAX_INDICATORS = 30
_FOLD_COUNT = 5
# Bounds of the shrinkage, as the number of rows at the class frequency added to each level.
_MIN_PRIOR_ROWS, _MAX_PRIOR_ROWS = 1.0, 200.0


def find_indicator_levels(codes: np.ndarray, level_count: int) -> tuple[np.ndarray, ...]:
    """Return each indicator's column and level code, and the columns that have too many levels."""
    stride = max(level_count, 1)
    keys = np.arange(codes.shape[1]) * stride + codes
    keys, counts = np.unique(keys[codes >= 0], return_counts=True)
    columns, levels = np.divmod(keys, stride)
    sizes = np.bincount(columns, minlength=codes.shape[1])
    starts = (np.cumsum(sizes) - sizes)[columns]
    ranks = np.empty(len(keys), dtype=np.intp)
    ranks[np.lexsort((-counts, columns))] = np.arange(len(keys)) - starts
    # If two levels fill a column, the second's indicator determines the first's.
    is_binary = (sizes == 2) & (codes >= 0).all(axis=0)
    is_implied = is_binary[columns] & (np.arange(len(keys)) == starts)
    is_selected = (counts > 1) & (ranks < MAX_INDICATORS) & ~is_implied
    repeated = np.unique(columns[counts > 1])
    return columns[is_selected], levels[is_selected], repeated[sizes[repeated] > MAX_INDICATORS]


@register_stored_type("target_encoding", ("class_index", "levels", "values"))
@dataclass
class TargetEncoding:
    """Each level's shrunken log odds ratio for one class. A missing or unseen level gets 0."""

    class_index: int
    levels: list[str]
    values: np.ndarray

    @classmethod
    def cross_fit(
        cls, codes: np.ndarray, levels: np.ndarray, y: np.ndarray, label: int, folds: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Return the encoding of all rows, and each row's value from the other folds alone."""
        present, codes = np.unique(codes, return_inverse=True)
        keys, shape = folds * len(present) + codes, (_FOLD_COUNT, len(present))
        rows = np.bincount(keys, minlength=shape[0] * shape[1]).reshape(shape)
        hits = np.bincount(keys, y == label, minlength=rows.size).reshape(shape)
        all_rows, all_hits, is_known = rows.sum(axis=0), hits.sum(axis=0), present >= 0
        held_out = np.array(
            [
                _compute_log_odds_ratios(all_rows - fold_rows, all_hits - fold_hits) * is_known
                for fold_rows, fold_hits in zip(rows, hits, strict=True)
            ]
        )
        values = _compute_log_odds_ratios(all_rows, all_hits)[is_known]
        return cls(label, levels[present[is_known]].tolist(), values), held_out[folds, codes]

    def transform(self, codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Return the value of each cell; ``codes`` index ``levels``, and -1 is missing."""
        indices = np.append(pd.Index(self.levels, dtype=object).get_indexer(levels), -1)
        return np.append(self.values, 0.0)[indices[codes]]


def assign_encoding_folds(y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return each row's fold: stratified, or with groups whole. Any class size is accepted."""
    rng = np.random.default_rng(0)
    if groups is not None:
        return rng.permutation(groups.max() + 1)[groups] % _FOLD_COUNT
    return np.argsort(np.lexsort((rng.random(len(y)), y))) % _FOLD_COUNT


def _compute_log_odds_ratios(rows: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Return beta-binomial posterior log odds, less the prior's, fitted by moments."""
    total, rate = rows.sum(), (hits.sum() + 0.5) / (rows.sum() + 1)
    chi_squared = ((hits - rows * rate) ** 2 / np.maximum(rows, 1)).sum() / (rate * (1 - rate))
    degrees = np.count_nonzero(rows) - 1
    correlation = (chi_squared - degrees) / max(total - rows @ rows / max(total, 1) - degrees, 1)
    prior_rows = np.clip(1 / max(correlation, 1e-9) - 1, _MIN_PRIOR_ROWS, _MAX_PRIOR_ROWS)
    return np.log((hits / rate + prior_rows) / ((rows - hits) / (1 - rate) + prior_rows))
