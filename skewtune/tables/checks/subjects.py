"""Columns whose repeated values mark the samples of one subject."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.tables import identifiers
from skewtune.tables.checks.matrix import sample_rows
from skewtune.tables.checks.partitions import (
    compute_label_agreement,
    contains_whole_classes,
    get_group_sizes,
    pair_group_members,
)
from skewtune.tables.checks.subject_evidence import MIN_LEVELS, SubjectEvidence
from skewtune.tables.names import normalise_label
from skewtune.tables.table import Table

# Samples of one batch can be as alike as those of one subject, so these headers need more evidence.
_CATEGORY_WORD = re.compile(
    r"(batch|site|cent(er|re)|hospital|clinic|ward|plate|chip|slide|lane|run|pool|flowcell|lab"
    r"|instrument|operator|country|region|state|city|cohort|dataset|stage|grade|(sub)?type"
    r"|(sub)?class|tissue|histology|diagnosis|category|age|year|month|week|day|visit|time)s?\d*"
)
_EXCLUDED_ROLES = ("dropped", "groups", "annotation", "dates", "remarks", "parent ids")
_SCREENED_ROWS = 1000
# Beyond this many integer or text features, such as counts or genotypes, only the ends are tried.
_MAX_FEATURE_CANDIDATES = 60


@dataclass(frozen=True)
class SubjectCandidate:
    """A column with many repeated values. ``codes`` follow the order of the sorted values."""

    name: str
    codes: np.ndarray
    is_feature: bool
    is_numeric: bool
    #: The header or the sequence of values is that of an id.
    has_id_form: bool
    has_category_name: bool

    def is_subject(self, evidence: SubjectEvidence) -> bool:
        """Return whether the evidence marks subjects, as opposed to an ordinary category."""
        correlation, agreement = evidence.correlation, evidence.label_agreement
        is_small = evidence.mean_size <= 8 and evidence.level_count >= 10
        if self.has_category_name:
            is_many = is_small and evidence.level_count >= 20
            return is_many and agreement >= 0.9 and evidence.z_score >= 4 and correlation >= 0.1
        # A measurement that is constant within subjects also joins unrelated ones.
        is_measured = self.is_feature and self.is_numeric and not self.has_id_form
        if is_measured and agreement < 0.95 and (agreement >= 0.5 or correlation < 0.5):
            return False
        if agreement >= 0.9 and evidence.z_score >= 3.5 and correlation >= 0.03:
            return is_small or self.has_id_form or evidence.level_count >= 12
        if agreement >= 0.98 and self.is_feature and (is_small or self.has_id_form):
            # The features are not alike, but a model would memorise this column itself.
            return self.has_id_form or not (self.is_numeric and evidence.is_label_smooth)
        if evidence.z_score < 4:
            return False
        if is_small:
            return correlation >= (0.1 if self.has_id_form or agreement >= 0.5 else 0.35)
        threshold = 0.3 if self.has_id_form else 0.5 if agreement >= 0.5 else 0.8
        return evidence.level_count >= 15 and correlation >= threshold


def is_blank(column: pd.Series) -> np.ndarray:
    """Return a mask of the missing and empty cells."""
    return (column.isna() | (column == "")).to_numpy()


def create_groups(column: pd.Series) -> pd.Series:
    """Return each row's group: its value in the first spelling used or, if blank, its own."""
    values = column.to_numpy(object, copy=True)
    blank_rows = np.flatnonzero(is_blank(column))
    values[blank_rows] = [f"(row {row + 1})" for row in blank_rows]
    codes, levels = pd.factorize(values)
    # P01 and p01 are most likely one patient, and keeping two patients together does no harm.
    first_spellings: dict[str, str] = {}
    merged = [first_spellings.setdefault(_normalise_id(level), level) for level in levels]
    return pd.Series(np.array(merged, dtype=object)[codes], name=column.name)


def _normalise_id(value: object) -> str:
    text = str(value)
    return text.lower() if text.isascii() and text.isalnum() else normalise_label(text)


def find_declared_subjects(table: Table) -> list[str]:
    """Return the columns with repeats that the format or a header marks as subjects or ids."""
    people = [
        name
        for name in table.others
        if table.set_aside.get(name) == "subject" or identifiers.is_person_name(name)
    ]
    plain_ids = [name for name in table.others if name.lower() == "id" and table.id_column is None]
    names = []
    for name in dict.fromkeys([*people, table.id_column, *plain_ids]):
        if name is None or name == table.labels.name:
            continue
        if table.set_aside.get(name) in _EXCLUDED_ROLES:
            continue
        cells = pc.utf8_lower(pa.array(table.others[name].astype("str")))
        present = cells.filter(pc.not_equal(cells, ""))
        if pc.any(pc.ends_with(present, ".0")).as_py():
            present = pc.replace_substring_regex(present, r"\.0$", "")
        # Two or three values are a yes/no or a category, not a list of subjects.
        if 3 < len(present.unique()) < len(present):
            names.append(name)
    return names


def find_subject_candidates(table: Table) -> Iterator[SubjectCandidate]:
    """Yield the features, other columns and sheet columns whose values could be subject ids."""
    rows = sample_rows(len(table.y), _SCREENED_ROWS)
    for name, column, is_feature, is_count in _iterate_columns(table):
        words = identifiers.split_header(name).split()
        has_category_name = any(map(_CATEGORY_WORD.fullmatch, words))
        has_category_name &= not any(map(identifiers.is_person_name, words))
        has_id_form = identifiers.is_possible_id_name(name) and words[-1:] != ["code"]
        is_measured = is_feature and column.dtype.kind == "f" and not has_id_form
        if is_measured and not _has_id_values(column.to_numpy()):
            continue
        if len(rows) < len(column) and not _has_many_levels(column.iloc[rows], table.y[rows]):
            continue
        if not is_feature and column.is_unique:
            continue
        codes, levels = _encode_levels(column)
        sizes = get_group_sizes(codes)
        if len(levels) < MIN_LEVELS or np.sum(sizes > 1) < 4 or sizes.max() > len(codes) / 4:
            continue
        if contains_whole_classes(codes, table.y).mean() > 0.25:
            continue
        is_numeric = levels.dtype.kind == "f"
        if is_numeric and (levels % 1).any():
            continue
        has_id_form = has_id_form or (is_numeric and _is_numbered_in_order(codes, levels))
        # A few ties occur in any measurement.
        if is_measured and not has_id_form and (is_count or np.mean(sizes > 1) <= 0.5):
            continue
        yield SubjectCandidate(name, codes, is_feature, is_numeric, has_id_form, has_category_name)


def _iterate_columns(table: Table) -> Iterator[tuple[str, pd.Series, bool, bool]]:
    """Yield each column that has no role yet.

    With its name and cells come whether it is a feature, and whether it is one of many counts.
    """
    features = table.features
    is_discrete = np.array([dtype.kind != "f" for dtype in features.dtypes], dtype=bool)
    head = features.iloc[:32].loc[:, ~is_discrete].to_numpy(float)
    is_discrete[~is_discrete] = ~(head % 1 > 0).any(axis=0)
    names = list(features.columns[is_discrete])
    if is_count := len(names) > _MAX_FEATURE_CANDIDATES:
        names = [*names[:10], *names[-10:], *table.text_columns[:10]]
    exempt = table.exempt_columns - set(table.read_options.get("categorical", ()))
    for name in dict.fromkeys(names):
        if name not in exempt:
            yield name, features[name], True, is_count
    for name in dict.fromkeys([*table.others, *table.sheet]):
        has_role = table.set_aside.get(name) in _EXCLUDED_ROLES
        is_groups = table.groups is not None and name == table.groups.name
        if not (
            has_role
            or is_groups
            or name == table.id_column
            or name == table.labels.name
            or name in features
        ):
            yield name, table.get_column(name), False, False
    if table.id_column is None and not features.index.is_unique:
        ids = pd.Series(features.index.get_level_values(0))
        yield str(ids.name or "index"), ids, False, False


def _has_id_values(values: np.ndarray) -> bool:
    """Return whether integers are in order, or evenly spread, unlike a measurement."""
    head = pd.unique(values[:_SCREENED_ROWS])
    head = head[~np.isnan(head)]
    if len(head) < MIN_LEVELS or identifiers.is_mostly_monotonic(head):
        return len(head) >= MIN_LEVELS
    sample = values[sample_rows(len(values), _SCREENED_ROWS)]
    levels = np.unique(sample[~np.isnan(sample)])
    if len(levels) < MIN_LEVELS:
        return False
    # Ages, heights and pressures are below 300, and have gaps in their tails.
    is_numbering = levels[0] <= 1 or (levels[0] >= 100 and (np.diff(levels) == 1).all())
    if levels[-1] < 300 and not (is_numbering or _is_regular(sample)):
        return False
    positions = (levels - levels[0]) / np.ptp(levels)
    # The Kolmogorov-Smirnov test of uniformity, at about 0.1%.
    deviation = np.abs(positions - np.linspace(0, 1, len(levels))).max()
    is_consecutive = len(values) <= _SCREENED_ROWS and np.mean(np.diff(levels) == 1) > 0.7
    return bool(deviation < 1.9 / np.sqrt(len(levels)) or is_consecutive or levels[0] >= 1e6)


def _is_regular(values: np.ndarray) -> bool:
    """Return whether every value occurs about equally often, as in a design with fixed visits."""
    counts = np.unique(values[~np.isnan(values)], return_counts=True, equal_nan=False)[1]
    return bool(len(counts) >= 12 and counts.min() > 1 and counts.var() < 0.1 * counts.mean())


def _has_many_levels(sample: pd.Series, y: np.ndarray) -> bool:
    """Return whether a sample of a long table has small groups, or groups with one label each."""
    codes = pd.factorize(sample)[0] + 1
    if codes.max() < MIN_LEVELS or codes.max() >= len(codes) / 5:
        return bool(codes.max() >= MIN_LEVELS)
    return compute_label_agreement(y, *pair_group_members(codes)) >= 0.5


def _encode_levels(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return codes in the order of the sorted levels, with a code of its own for each blank."""
    codes, levels = pd.factorize(column)
    numbers = pd.to_numeric(pd.Series(levels), errors="coerce").to_numpy(float, na_value=np.nan)
    values = (
        np.array([_normalise_id(level) for level in levels]) if np.isnan(numbers).any() else numbers
    )
    ordered, ranks = np.unique(values, return_inverse=True)
    blank_codes = len(ordered) + np.cumsum(codes < 0) - 1
    return np.where(codes < 0, blank_codes, np.append(ranks, 0)[codes]), ordered


def _is_numbered_in_order(codes: np.ndarray, levels: np.ndarray) -> bool:
    """Return whether integers increase down the table, or each occurs equally often."""
    present = codes[codes < len(levels)]
    return _is_regular(present) or identifiers.is_mostly_monotonic(pd.unique(present))
