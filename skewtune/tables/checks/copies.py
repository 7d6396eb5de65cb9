"""Rows that are equal beyond chance, in every feature or in those that never vary in a subject."""

import math

import numpy as np
import pandas as pd

from skewtune.messages import format_count, format_names
from skewtune.tables.checks.matrix import FeatureMatrix
from skewtune.tables.checks.partitions import (
    SIGNIFICANCE,
    Relation,
    compute_label_agreement,
    count_groups,
    get_group_sizes,
    has_shared_labels,
    isolate_rows,
    pair_group_members,
)

# A row is distinctive if the table is expected to hold fewer other rows equal to it than this.
_MAX_CHANCE_MATCHES = 0.01
# Dependent columns, such as height, weight and BMI, can make ties this many times more frequent.
_DEPENDENCE_FACTOR = 50
_COPY_SIGNIFICANCE = 1e-3
_NEAR_MATCH_COLUMNS = 3
_MAX_KEY_CANDIDATES = 60
_MAX_SEED_COLUMNS = 16
_MAX_MEAN_KEY_GROUP_SIZE = 30


def find_copied_rows(matrix: FeatureMatrix, y: np.ndarray, equal: np.ndarray) -> Relation | None:
    """Return the sets of equal rows, unless chance explains them.

    ``equal`` is ``matrix.find_equal_rows()``.
    """
    sizes = get_group_sizes(equal)
    # A large share of equal rows is a default value, such as every measurement at its limit.
    is_repeated = (sizes > 1) & (sizes <= max(3, len(y) / 10))
    if not is_repeated.any():
        return None
    is_first = equal == np.arange(len(y))
    chance_matches = _estimate_chance_matches(matrix)
    is_distinctive = is_first & (chance_matches < _MAX_CHANCE_MATCHES)
    observed = int(np.sum(is_distinctive & is_repeated))
    expected = _DEPENDENCE_FACTOR * chance_matches[is_distinctive].sum() / 2
    if _exceeds_chance(observed, expected):
        expected = max(expected, 10 * _estimate_from_near_matches(matrix, is_first, is_distinctive))
    if _exceeds_chance(observed, expected):
        codes = isolate_rows(equal, ~is_repeated | (chance_matches > sizes))
    else:
        # In coarse columns, copies show as twice the chance number of ties, with equal labels.
        codes = isolate_rows(equal, ~is_repeated)
        observed, expected = int(np.sum(sizes - 1)) // 2, len(y) ** 2 * matrix.tie_rates.prod() / 2
        if observed < 2 * expected or not _has_shared_labels(matrix, y, codes):
            return None
    copy_count = len(y) - count_groups(codes)
    return Relation(
        codes,
        "copied rows",
        [],
        f"Found {format_count(copy_count, 'row')} with exactly the features of an earlier row, "
        "far more than chance explains. Copies stay in one fold.",
        {"row_count": copy_count, "observed": observed, "expected": float(expected)},
    )


def find_shared_values(matrix: FeatureMatrix, y: np.ndarray) -> Relation | None:
    """Return the rows that share their label and a set of features, as a subject's visits do.

    Starting from the rows tied in one column, it adds each column in which they tie beyond chance.
    """
    rows = matrix.probe_rows
    candidates = np.flatnonzero((matrix.tie_rates > 0) & (matrix.tie_rates < 0.9))
    if not len(candidates):
        return None
    matrix = matrix.select_columns(candidates[:_MAX_KEY_CANDIDATES])
    codes = np.array([pd.factorize(column[rows])[0] for column in matrix.columns], np.int16)
    tie_rates = np.array([np.sum((np.bincount(column + 1) / len(rows)) ** 2) for column in codes])
    tie_shares = ((codes >= 0).sum(axis=1) - codes.max(axis=1) - 1) / len(rows)
    # Two visits per subject tie half of the rows; rounding alone often ties fewer.
    seeds = np.argsort(tie_shares < 0.3, kind="stable")
    keys = set()
    for seed in seeds[tie_shares[seeds] >= max(0.05, 8 / len(rows))][:_MAX_SEED_COLUMNS]:
        first, second = pair_group_members(isolate_rows(codes[seed], codes[seed] < 0))
        key, is_match = _grow_key(int(seed), codes[:, first] == codes[:, second], tie_rates)
        # A text column alone is judged as a column of subjects.
        is_text = len(key) == 1 and matrix.is_text[seed]
        if (
            not is_text
            and compute_label_agreement(y[rows], first[is_match], second[is_match]) > 0.7
        ):
            keys.add(key)
    relations = [_test_key(matrix.select_columns(list(key)), y) for key in sorted(keys)]
    return max(filter(None, relations), key=lambda found: found.evidence["row_count"], default=None)


def _test_key(key: FeatureMatrix, y: np.ndarray) -> Relation | None:
    groups = key.find_equal_rows()
    sizes = get_group_sizes(groups)
    groups = isolate_rows(groups, sizes > max(3, min(len(y) / 10, 10 * np.median(sizes))))
    sizes = get_group_sizes(groups)
    is_small = sizes.mean() <= _MAX_MEAN_KEY_GROUP_SIZE and count_groups(groups) >= 10
    # Three columns that tie together are evidence in themselves.
    significance = 0.01 if len(key.names) >= 3 else SIGNIFICANCE
    if not (is_small and _has_shared_labels(key, y, groups, significance)):
        return None
    row_count = int(np.sum(sizes > 1))
    return Relation(
        groups,
        "shared values",
        key.names,
        f"{row_count:,} samples share their label and {format_names(key.names)} with another "
        "sample, as the visits of one subject do. They stay in one fold.",
        {"row_count": row_count, "group_count": count_groups(groups)},
    )


def _grow_key(
    seed: int, is_equal: np.ndarray, tie_rates: np.ndarray
) -> tuple[tuple[int, ...], np.ndarray]:
    """Return the key columns, and a mask of the pairs in ``is_equal`` that match on them."""
    key, is_match = [seed], np.ones(is_equal.shape[1], dtype=bool)
    match_limit = len(is_match)
    while True:
        pair_count = is_match.sum()
        observed, expected = is_equal[:, is_match].sum(axis=1), pair_count * tie_rates
        excess = observed - expected
        # A column that is constant within subjects keeps all of their pairs, whose number this
        # estimates. One that only varies slowly keeps fewer, and would split subjects.
        related_counts = excess / np.maximum(1 - tie_rates, 1e-9)
        is_eligible = (excess > 3.5 * np.sqrt(expected * (1 - tie_rates) + 0.25)) & (observed >= 6)
        is_eligible &= related_counts >= (0.7 * match_limit if len(key) > 1 else 0)
        is_eligible[key] = False
        if not is_eligible.any():
            return tuple(sorted(key)), is_match
        best = int(np.argmax(np.where(is_eligible, excess, 0)))
        key.append(best)
        is_match, match_limit = is_match & is_equal[best], min(related_counts[best], match_limit)


def _has_shared_labels(
    matrix: FeatureMatrix, y: np.ndarray, codes: np.ndarray, significance: float = SIGNIFICANCE
) -> bool:
    rows = matrix.probe_rows
    return has_shared_labels(y[rows], codes[rows], matrix.embed_rows(rows)[0], significance)


def _estimate_chance_matches(matrix: FeatureMatrix) -> np.ndarray:
    """Return how many other rows would equal each row if the columns were independent."""
    matches = np.full(matrix.row_count, float(matrix.row_count))
    for column in matrix.columns:
        counts = get_group_sizes(pd.factorize(column)[0] + 1)
        matches *= np.maximum(counts - 1, 1) / (matrix.row_count - 1)
        if matches.max() < 1e-12:
            break
    return matches


def _estimate_from_near_matches(
    matrix: FeatureMatrix, is_first: np.ndarray, is_distinctive: np.ndarray
) -> float:
    """Return the number of chance copies that the rows differing in only one column imply.

    Unlike `_estimate_chance_matches`, this holds when the other columns depend on each other.
    """
    rows, indices, expected = np.flatnonzero(is_first), np.arange(len(matrix.names)), 0.0
    for index in indices[:_NEAR_MATCH_COLUMNS]:
        others = matrix.select_columns(np.delete(indices, index))
        near_counts = get_group_sizes(others.find_equal_rows(rows)) - 1
        pair_count = near_counts[is_distinctive[rows]].sum() / 2
        expected = max(expected, pair_count * matrix.tie_rates[index])
    return expected


def _exceeds_chance(observed: int, expected: float) -> bool:
    if not observed or observed < 2 * expected:
        return False
    log_p_value = observed * math.log(max(expected, 1e-300)) - math.lgamma(observed + 1) - expected
    return log_p_value < math.log(_COPY_SIGNIFICANCE)
