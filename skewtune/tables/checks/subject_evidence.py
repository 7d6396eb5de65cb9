"""Measuring how alike the rows that share a value of one column are."""

from dataclasses import dataclass

import numpy as np

from skewtune.tables.checks.matrix import FeatureMatrix, sample_rows
from skewtune.tables.checks.partitions import (
    compute_chance_disagreement,
    compute_label_agreement,
    count_groups,
    is_significantly_rare,
    pair_group_members,
)

#: A column with fewer distinct values is a category.
MIN_LEVELS = 8

_MAX_TESTED_PAIRS = 400


@dataclass(frozen=True)
class SubjectEvidence:
    """How alike the rows that share a value of one column are.

    Attributes
    ----------
    level_count : int
    mean_size : float
        The mean, over rows, of the number of rows with the same value.
    correlation, z_score : float
        The intraclass correlation of the features within classes, and its test statistic.
    label_agreement : float
        Cohen's kappa; 0 unless it is significant.
    is_label_smooth : bool
        Whether rows with adjacent values also share labels, as they do for a strong marker.
    """

    level_count: int
    mean_size: float
    correlation: float
    z_score: float
    label_agreement: float
    is_label_smooth: bool


def measure_subject_evidence(
    name: str, codes: np.ndarray, matrix: FeatureMatrix, y: np.ndarray, rows: np.ndarray
) -> SubjectEvidence | None:
    """Compare those of ``rows`` that share a code of column ``name`` with adjacent codes.

    Adjacent ages are as alike as equal ones, whereas adjacent ids are different subjects.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(rows)
    codes = np.unique(codes[rows], return_inverse=True)[1]
    first, second = pair_group_members(codes)
    if len(first) < 2 or count_groups(codes) < MIN_LEVELS:
        return None
    labels, sizes = y[rows], np.bincount(codes)
    chance = compute_chance_disagreement(labels, first)
    mismatch_count = int(np.sum(labels[first] != labels[second]))
    is_shared = is_significantly_rare(mismatch_count, len(first), chance)
    agreement = compute_label_agreement(labels, first, second) if is_shared else 0.0

    tested = sample_rows(len(first), _MAX_TESTED_PAIRS)
    first, second = first[tested], second[tested]
    steps = rng.choice([-1, 1], len(first))
    steps[(codes[first] + steps < 0) | (codes[first] + steps == len(sizes))] *= -1
    adjacent = codes[first] + steps
    offsets = (np.cumsum(sizes) - sizes)[adjacent] + rng.integers(sizes[adjacent])
    controls = np.argsort(codes, kind="stable")[offsets]
    correlation, z_score = _compare_distances(
        name, matrix, y, rows[np.array([first, second, controls])]
    )
    return SubjectEvidence(
        level_count=len(sizes),
        mean_size=float(sizes[codes].mean()),
        correlation=correlation,
        z_score=z_score,
        label_agreement=agreement,
        is_label_smooth=bool(np.mean(labels[first] != labels[controls]) < chance / 2),
    )


def _compare_distances(
    name: str, matrix: FeatureMatrix, y: np.ndarray, triples: np.ndarray
) -> tuple[float, float]:
    """Return the correlation and z-score from the rows of ``triples``: anchor, partner, control."""
    others = [index for index, other in enumerate(matrix.names) if other != name]
    if not others:
        return 0.0, 0.0
    rows, positions = np.unique(triples, return_inverse=True)
    points, sources = matrix.select_columns(others).embed_rows(rows)
    for code in np.unique(y[rows]):
        points[y[rows] == code] -= points[y[rows] == code].mean(axis=0)
    anchors, partners, controls = points[positions]
    inside, outside = (anchors - partners) ** 2, (anchors - controls) ** 2
    # One feature may be derived from the column, as a region is from a postcode.
    gains = np.bincount(sources, (outside - inside).sum(axis=0))
    is_used = (sources != np.argmax(gains)) | (len(others) < 3)
    inside, outside = inside[:, is_used].sum(axis=1), outside[:, is_used].sum(axis=1)
    gain = outside - inside
    if gain.mean() <= 0:
        return 0.0, 0.0
    # The floor keeps a few pairs with similar gains from looking precise.
    deviation = max(gain.std(), outside.mean() * np.sqrt(2 / is_used.sum()))
    return float(gain.mean() / outside.mean()), float(gain.mean() / deviation * np.sqrt(len(gain)))
