"""Partitions of the rows into groups, given as one integer code per row, and tests on them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skewtune.tables.checks.matrix import compute_squared_distances, sample_rows

SIGNIFICANCE = 1e-4
_MAX_TESTED_ROWS = 600
_CONTROL_COUNT = 3
_MAX_BLOCK_CELLS = 16_000_000


@dataclass(frozen=True)
class Relation:
    """Samples that one check found to be related, with the fields of its `Finding`."""

    codes: np.ndarray
    check: str
    columns: list[str]
    message: str
    evidence: dict[str, Any]


def get_group_sizes(codes: np.ndarray) -> np.ndarray:
    """Return the size of each row's group."""
    return np.bincount(codes)[codes]


def count_groups(codes: np.ndarray) -> int:
    """Return the number of groups."""
    return int(np.count_nonzero(np.bincount(codes)))


def isolate_rows(codes: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return ``codes`` with each row in ``mask`` in a group of its own."""
    return pd.factorize(np.where(mask, -1 - np.arange(len(codes)), codes))[0]


def pair_group_members(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row that is followed by another of its group, and that other row."""
    order = np.argsort(codes, kind="stable")
    is_paired = codes[order[1:]] == codes[order[:-1]]
    return order[:-1][is_paired], order[1:][is_paired]


def connect_rows(row_count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the connected components of the graph with the edges ``(first[i], second[i])``."""
    roots = np.arange(row_count)
    while (roots[first] != roots[second]).any():
        ends = roots[first], roots[second]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return pd.factorize(roots)[0]


def merge_partitions(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the finest partition that keeps the groups of both whole."""
    edges = np.hstack([pair_group_members(first), pair_group_members(second)])
    return connect_rows(len(first), *edges)


def contains_whole_classes(codes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return a mask of the rows whose group holds over half of their class."""
    cells = pd.factorize(codes * (y.max() + 1) + y)[0]
    return get_group_sizes(cells) > np.maximum(get_group_sizes(y) / 2, 1)


def compute_label_agreement(y: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """Return Cohen's kappa for the labels of row pairs: 1 if they always agree, 0 by chance."""
    chance = compute_chance_disagreement(y, np.concatenate([first, second])) if len(first) else 0.0
    # Without pairs, or with one class in ``y``, agreement is no evidence.
    return 1 - float(np.mean(y[first] != y[second])) / chance if chance else 0.0


def compute_chance_disagreement(y: np.ndarray, rows: np.ndarray) -> float:
    """Return the probability that one of ``rows`` and a random row have different labels."""
    return float(1 - np.bincount(y)[y[rows]].mean() / len(y))


def is_significantly_rare(
    count: int, trial_count: int, probability: float, significance: float = SIGNIFICANCE
) -> bool:
    """Return whether so few events are beyond chance, by the Chernoff bound of a binomial."""
    rate, probability = count / trial_count, min(probability, 1 - 1e-9)
    if rate >= probability:
        return False
    divergence = (1 - rate) * math.log((1 - rate) / (1 - probability))
    divergence += rate * math.log(rate / probability) if count else 0
    return trial_count * divergence > -math.log(significance)


def has_shared_labels(
    y: np.ndarray, codes: np.ndarray, points: np.ndarray, significance: float = SIGNIFICANCE
) -> bool:
    """Return whether rows share labels within groups far more than with their nearest other rows.

    A real signal varies smoothly with ``points``, so it makes both agree about equally. The excess
    is what a model could gain by memorising groups.
    """
    first, second = pair_group_members(codes)
    if len(first) < 5 or count_groups(codes) <= 2 * _CONTROL_COUNT:
        return False
    mismatch_count = int(np.sum(y[first] != y[second]))
    inside, chance = mismatch_count / len(first), compute_chance_disagreement(y, first)
    if inside > 0.4 * chance:
        return False
    anchors = first[sample_rows(len(first), _MAX_TESTED_ROWS)]
    controls = np.unique(codes, return_index=True)[1]
    nearest = controls[_find_nearest_controls(points, codes, anchors, controls)]
    outside = float(np.mean(y[anchors, None] != y[nearest]))
    is_large = inside <= 0.35 * outside and outside - inside >= 0.4 * chance
    return is_large and is_significantly_rare(
        mismatch_count, len(first), min(outside, chance), significance
    )


def _find_nearest_controls(
    points: np.ndarray, codes: np.ndarray, anchors: np.ndarray, controls: np.ndarray
) -> np.ndarray:
    """Return each anchor's nearest ``controls`` of other groups, given one per group in order."""
    control_points = points[controls].astype(np.float32)
    own_controls = np.searchsorted(codes[controls], codes[anchors])
    nearest = np.empty((len(anchors), _CONTROL_COUNT), dtype=np.intp)
    step = max(1, _MAX_BLOCK_CELLS // len(controls))
    for start in range(0, len(anchors), step):
        block = slice(start, start + step)
        anchor_points = points[anchors[block]].astype(np.float32)
        distances = compute_squared_distances(anchor_points, control_points)
        excluded = own_controls[block]
        # A few passes of argmin are several times faster than argpartition.
        for rank in range(_CONTROL_COUNT):
            distances[np.arange(len(distances)), excluded] = np.inf
            excluded = nearest[block, rank] = distances.argmin(axis=1)
    return nearest
