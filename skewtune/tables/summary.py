"""Describing how a table was read and what the checks found."""

import numpy as np
import pandas as pd

from skewtune.algorithms.preprocessing.assay import detect_assay
from skewtune.messages import format_count, format_names
from skewtune.tables.checks.matrix import FeatureMatrix
from skewtune.tables.options import SAMPLES_IN_ROWS
from skewtune.tables.table import Samples, Table

type _Row = tuple[str, str]

_MAX_LISTED_CLASSES = 30
_USER_ROLES = ("dropped", "groups", "annotation", "parent ids")


def describe_decisions(table: Table) -> list[str]:
    """Return the lines that every command shows before it works on a table."""
    sample_count, feature_count = table.features.shape
    classes = f"{len(table.classes)} classes"
    if len(table.classes) == 2:
        classes = f"{table.classes[1]!r} ({table.y.sum():,}) against {table.classes[0]!r}"
    lines = [
        f"{table.name}: {format_count(sample_count, 'sample')}, "
        f"{format_count(feature_count, 'feature')}; {table.labels.name!r} has {classes}."
    ]
    if table.groups is not None and table.set_aside.get(str(table.groups.name)) == "groups":
        lines.append(f"Samples that share {table.groups.name!r} stay in one fold.")
    inferred = [name for name, reason in table.set_aside.items() if reason not in _USER_ROLES]
    if inferred and inferred != [table.id_column]:
        lines.append(f"Not features, being ids, dates or remarks: {format_names(inferred)}.")
    elif table.id_column is not None and table.orientation == SAMPLES_IN_ROWS:
        lines.append(f"Sample ids are in {table.id_column!r}.")
    return [*lines, *(finding["message"] for finding in table.findings), *_list_notes(table)]


def describe_samples(samples: Samples) -> str:
    """Return the page that ``skewtune inspect`` prints."""
    features, text_columns = samples.features, samples.text_columns
    numeric = features.drop(columns=text_columns) if text_columns else features
    table = samples if isinstance(samples, Table) else None
    rows = [
        ("Table", samples.name),
        ("Orientation", samples.orientation.replace("-", " ")),
        ("Samples", f"{len(features):,}"),
        ("Ids", _describe_ids(samples)),
        *([*_describe_classes(table), _describe_groups(table)] if table else []),
        ("Features", f"{features.shape[1]:,}"),
        *_describe_feature_types(numeric, text_columns),
        ("Assay", detect_assay(features, covariates=table.covariates if table else ()).describe()),
        ("Missing cells", _describe_missing_cells(features)),
        ("Duplicate rows", _describe_duplicates(samples)),
    ]
    for reason in dict.fromkeys(samples.set_aside.values()):
        names = [name for name, other in samples.set_aside.items() if other == reason]
        rows.append(("Not features", f"{format_names(names)} ({reason})"))
    rows += [("Check", finding["message"]) for finding in (table.findings if table else ())]
    rows += [("Note", note) for note in _list_notes(samples)]
    return "\n".join(f"{title:<16}{text}" for title, text in rows)


def _list_notes(samples: Samples) -> list[str]:
    used = (samples.features, samples.others, samples.set_aside)
    unused = [name for name in samples.sheet if not any(name in part for part in used)]
    return samples.notes + [f"Not used from the sheet: {format_names(unused)}."] * bool(unused)


def _describe_ids(samples: Samples) -> str:
    index = samples.features.index
    if samples.id_column is None:
        return "none; rows are numbered from 1"
    repeats = f"; {index.duplicated().sum():,} repeat an earlier id" if not index.is_unique else ""
    return f"{samples.id_column!r}: {format_names(index, 3)}{repeats}"


def _describe_classes(table: Table) -> list[_Row]:
    rows = [("Classes", f"{len(table.classes)}, from {table.labels.name!r}")]
    listed = table.classes[:_MAX_LISTED_CLASSES]
    width = max(map(len, listed))
    for code, (name, count) in enumerate(zip(listed, np.bincount(table.y), strict=False)):
        role = "  positive" if code == 1 and len(table.classes) == 2 else ""
        rows.append(("", f"{name:<{width}}  {count:>7,}  {count / len(table.y):6.1%}{role}"))
    if len(listed) < len(table.classes):
        rows.append(("", f"and {len(table.classes) - len(listed)} more"))
    return rows


def _describe_groups(table: Table) -> _Row:
    if table.groups is None:
        return "Groups", "none; every sample is taken as independent"
    sizes = table.groups.value_counts()
    size_range = f"{sizes.min():,} to " * int(sizes.min() < sizes.max())
    size_range += format_count(sizes.max(), "sample")
    return "Groups", f"{len(sizes):,}, from {table.groups.name!r}, of {size_range} each"


def _describe_feature_types(numeric: pd.DataFrame, text_columns: list[str]) -> list[_Row]:
    values = numeric.to_numpy(float)
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    is_varying = low < high
    is_binary = ((values == low) | (values == high) | np.isnan(values)).all(axis=0)
    columns_by_type = {
        "numeric": numeric.columns[is_varying & ~is_binary],
        "binary": numeric.columns[is_varying & is_binary],
        "text": text_columns,
        "constant": numeric.columns[low == high],
        "empty": numeric.columns[np.isnan(low)],
    }
    rows = [
        (f"  {kind}", f"{len(names):,}: {format_names(names, 4)}")
        for kind, names in columns_by_type.items()
        if len(names)
    ]
    if not np.isnan(low).all():
        rows.append(("  values", f"from {np.nanmin(low):.10g} to {np.nanmax(high):.10g}"))
    return rows


def _describe_missing_cells(features: pd.DataFrame) -> str:
    counts = features.isna().sum()
    counts = counts[counts > 0].sort_values(ascending=False, kind="stable")
    if counts.empty:
        return "0"
    return (
        f"{counts.sum():,} ({counts.sum() / features.size:.2%}), in {format_names(counts.index, 4)}"
    )


def _describe_duplicates(samples: Samples) -> str:
    equal = FeatureMatrix.from_features(samples.features).find_equal_rows()
    count = len(equal) - len(np.unique(equal))
    if not count or not isinstance(samples, Table):
        return f"{count:,}"
    conflict_count = len(np.unique(equal * len(samples.classes) + samples.y)) - len(equal) + count
    return f"{count:,} repeat an earlier row's features" + (
        f", {conflict_count:,} of them with another label" if conflict_count else ""
    )
