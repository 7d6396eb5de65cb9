"""Combining the user's groups with the related samples that the checks find."""

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.tables.checks.copies import find_copied_rows, find_shared_values
from skewtune.tables.checks.matrix import FeatureMatrix
from skewtune.tables.checks.memorisation import describe_memorisation
from skewtune.tables.checks.near_duplicates import (
    build_probe_graph,
    find_near_duplicates,
)
from skewtune.tables.checks.partitions import (
    Relation,
    count_groups,
    get_group_sizes,
    merge_partitions,
)
from skewtune.tables.checks.runs import find_similar_runs
from skewtune.tables.checks.subject_evidence import SubjectEvidence, measure_subject_evidence
from skewtune.tables.checks.subjects import (
    SubjectCandidate,
    create_groups,
    find_declared_subjects,
    find_subject_candidates,
)
from skewtune.tables.checks.synthetic import validate_no_interpolated_rows
from skewtune.tables.table import NO_GROUPS, Finding, Table

# Near-duplicates are certain up to the first distance ratio. Beyond the second, in few dimensions,
# they overlap so much that a model still finds a subject's other samples.
_MAX_DISTINCT_RATIO, _MAX_USABLE_RATIO = 0.4, 0.56
_MIN_DISTINCT_DIMENSION, _MAX_NOISY_DIMENSION = 3.5, 10
# Larger groups are sites or batches, within and across which subjects may remain to be found.
_MAX_SUBJECT_SIZE = 50
_OVERRIDE = f"or declare the samples independent with --groups {NO_GROUPS}"


def group_related_samples(table: Table) -> Table:
    """Return the table with each subject's samples, copies and near-duplicates in one group.

    Raises
    ------
    InputError
        If samples are related but cannot be grouped, or are interpolated from others.
    """
    if table.is_independent:
        return table
    for name in find_declared_subjects(table):
        table = _add_subject_column(table, name, "Its header or the file's format marks it.", {})
    table = _add_subject_candidates(table)
    has_subjects = table.groups is not None
    matrix, y = FeatureMatrix.from_features(table.features), table.y
    if not matrix.names:
        return table
    validate_no_interpolated_rows(table, matrix)
    equal = matrix.find_equal_rows()
    table = _add_relation(table, find_copied_rows(matrix, y, equal))
    if (graph := build_probe_graph(matrix, y, equal)) is None:
        return table
    # Exact ties settle the groups better than distances do, so they come first.
    if _is_mostly_ungrouped(table):
        table = _add_relation(table, find_shared_values(matrix, y))
    clusters = find_near_duplicates(graph, matrix, y, equal, _get_codes(table))
    ratio = np.inf if clusters is None else clusters.evidence["distance_ratio"]
    is_distinct = ratio <= _MAX_DISTINCT_RATIO and graph.dimension >= _MIN_DISTINCT_DIMENSION
    if has_subjects or is_distinct:
        return _add_relation(table, clusters)
    if _is_mostly_ungrouped(table) and (runs := find_similar_runs(matrix, y)):
        return _add_relation(table, runs)
    table = _add_relation(table, clusters)
    is_widespread = clusters is not None and clusters.evidence["row_count"] >= 0.3 * len(y)
    evidence = describe_memorisation(graph, _get_codes(table), is_widespread)
    if is_widespread and ratio > _MAX_USABLE_RATIO and graph.dimension < _MAX_NOISY_DIMENSION:
        evidence = (
            f"samples with one label form sets, but these overlap (distance ratio {ratio:.2f})"
        )
    if evidence:
        raise InputError(
            f"{table.name} seems to have several samples per subject: {evidence}. "
            f"Name the column of subjects with --groups COLUMN, {_OVERRIDE}."
        )
    return table


def _is_mostly_ungrouped(table: Table) -> bool:
    sizes = get_group_sizes(_get_codes(table))
    return bool(np.mean((sizes > 1) & (sizes <= _MAX_SUBJECT_SIZE)) < 0.5)


def _get_codes(table: Table) -> np.ndarray:
    return np.arange(len(table.y)) if table.groups is None else pd.factorize(table.groups)[0]


def _add_subject_candidates(table: Table) -> Table:
    """Group by each column whose values mark subjects, starting with the most alike rows."""
    candidates = list(find_subject_candidates(table))
    if not candidates:
        return table
    matrix, y, subjects = FeatureMatrix.from_features(table.features), table.y, []
    for candidate in candidates:
        evidence = measure_subject_evidence(
            candidate.name, candidate.codes, matrix, y, np.arange(len(y))
        )
        if evidence is not None and candidate.is_subject(evidence):
            subjects.append((candidate, evidence))
    subjects.sort(key=lambda pair: (not pair[0].has_id_form, pair[1].mean_size))
    for candidate, evidence in subjects:
        codes = _get_codes(table)
        # An attribute of subjects, such as an occupation, has no effect on one row per subject.
        rows = np.unique(codes * len(y) + candidate.codes, return_index=True)[1]
        if len(rows) == count_groups(candidate.codes):
            is_subject = candidate.has_id_form or not candidate.is_numeric
        elif len(rows) < len(y):
            remaining = measure_subject_evidence(candidate.name, candidate.codes, matrix, y, rows)
            is_subject = remaining is not None and candidate.is_subject(remaining)
        else:
            is_subject = True
        if is_subject:
            table = _add_candidate(table, candidate, evidence)
    return table


def _add_candidate(table: Table, candidate: SubjectCandidate, evidence: SubjectEvidence) -> Table:
    reason = (
        f"Rows that share a value have a feature correlation of {evidence.correlation:.2f} "
        f"and a label agreement (kappa) of {evidence.label_agreement:.2f}."
    )
    values = {key: getattr(evidence, key) for key in ("correlation", "z_score", "label_agreement")}
    if candidate.is_feature:
        table = table.exclude_columns({candidate.name: "id"})
    return _add_subject_column(table, candidate.name, reason, values)


def _add_subject_column(table: Table, name: str, reason: str, evidence: dict[str, float]) -> Table:
    index = table.features.index
    is_column = name in table.others or name in table.sheet
    column = (
        table.get_column(name) if is_column else pd.Series(index.get_level_values(0), name=name)
    )
    groups = create_groups(column).set_axis(index)
    codes = pd.factorize(groups)[0]
    group_count = count_groups(codes)
    message = f"{name!r} marks {group_count:,} subjects in {len(codes):,} samples. {reason}"
    relation = Relation(codes, "subjects", [name], message, evidence | {"group_count": group_count})
    grouped = _add_relation(table, relation, groups)
    if grouped is table or not is_column:
        return grouped
    return grouped.evolve(set_aside=table.set_aside | {name: "groups"})


def _add_relation(
    table: Table, relation: Relation | None, groups: pd.Series | None = None
) -> Table:
    """Merge ``relation``, whose own values are ``groups``, into the table's groups."""
    if relation is None:
        return table
    known = _get_codes(table)
    codes = merge_partitions(known, relation.codes)
    if count_groups(codes) == count_groups(known):
        return table
    name = relation.columns[0] if groups is not None else relation.check
    if table.groups is not None:
        if np.bincount(codes).max() >= max(len(codes) / 2, 1.5 * np.bincount(known).max()):
            raise InputError(
                f"{relation.message} With the groups of {table.groups.name!r}, that joins most "
                f"samples into one group. Remove those samples, give other --groups, {_OVERRIDE}."
            )
        name = f"{table.groups.name} + {name}"
    if table.groups is not None or groups is None:
        groups = pd.Series(codes, table.features.index, name=name)
    finding = Finding(
        check=relation.check,
        columns=relation.columns,
        message=relation.message,
        evidence=relation.evidence,
    )
    return table.evolve(groups=groups).add_finding(finding)
