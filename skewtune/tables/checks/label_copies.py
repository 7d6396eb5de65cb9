"""Features whose values or missingness determine the class."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from skewtune.errors import InputError
from skewtune.messages import format_names
from skewtune.tables.checks.matrix import sample_rows
from skewtune.tables.checks.partitions import compute_label_agreement, pair_group_members
from skewtune.tables.table import Table

# Up to this many features, each one is tested in full. In a wider table, features that are absent
# from one class or take a few values are ordinary omics, so only a plain recoding is a copy.
_MAX_NARROW_COLUMNS = 150
_MAX_ABUNDANCE_COLUMNS = 15
_MAX_ROWS_PER_CLASS = 1000
_SCREENED_PAIRS = 24
_MAX_NUMERIC_LEVELS = 12
# A copy may have slips: this share of all rows, and a tenth of the rows of the rarer side.
_MAX_ERROR_RATE = 0.025
_MAX_RELATIVE_ERROR = 0.1
# The expected number of features that would separate the classes as well by chance.
_SIGNIFICANCE = 1e-4


def validate_no_label_copies(table: Table) -> None:
    """Raise `InputError` if a feature that is not in ``keep`` determines a class."""
    rows, weights = _sample_classes(table)
    features, y = table.features, table.y[rows]
    is_narrow = features.shape[1] <= _MAX_NARROW_COLUMNS
    names = features.columns if is_narrow else _screen_columns(features, rows, y)
    has_numeric_codes = is_narrow and _count_abundance_columns(features) <= _MAX_ABUNDANCE_COLUMNS
    exempt, copies = set(table.read_options.get("keep", ())), {}
    for name in names.difference(list(exempt), sort=False):
        column = features[name]
        cells = column.to_numpy()[rows] if column.dtype.kind == "f" else column.array.take(rows)
        for description, codes in _iterate_encodings(cells, has_numeric_codes, len(table.classes)):
            size = (codes.max() + 1) * len(weights)
            counts = np.bincount(codes * len(weights) + y, minlength=size).reshape(-1, len(weights))
            if evidence := _describe_copy(table, description, counts, weights, is_narrow):
                copies[name] = evidence
                break
    if copies:
        name, evidence = next(iter(copies.items()))
        further = f" So do {format_names(list(copies)[1:])}." * (len(copies) > 1)
        raise InputError(
            f"{name!r} looks like a copy of the label {table.labels.name!r}: {evidence}.{further} "
            f"Leave it out with --drop {name!r} or, if it is known before the outcome, use it "
            f"with --keep {name!r}."
        )


def _sample_classes(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Return independent rows of each class, and how many rows each one of a class stands for."""
    rows, y = np.arange(len(table.y)), table.y
    if table.groups is not None:
        groups = pd.factorize(table.groups)[0]
        first, second = pair_group_members(groups)
        # A subject's visits repeat its label and its attributes, and count as one observation.
        if len(first) and compute_label_agreement(y, first, second) > 0.9:
            rows = np.unique(groups * len(table.classes) + y, return_index=True)[1]
    members = [rows[y[rows] == code] for code in range(len(table.classes))]
    sampled = [part[sample_rows(len(part), _MAX_ROWS_PER_CLASS)] for part in members]
    weights = [len(part) / len(sample) for part, sample in zip(members, sampled, strict=True)]
    return np.concatenate(sampled), np.array(weights)


def _count_abundance_columns(features: pd.DataFrame) -> int:
    """Count the features that have zeros and large values, as taxa and read counts do."""
    values = features.iloc[sample_rows(len(features), 200)].select_dtypes("number").to_numpy(float)
    return int(np.sum((np.fmin.reduce(values, axis=0) == 0) & (values > 10).any(axis=0)))


def _screen_columns(features: pd.DataFrame, rows: np.ndarray, y: np.ndarray) -> pd.Index:
    """Return the text features, and those that are often equal within classes but not between."""
    is_numeric = np.array([dtype.kind == "f" for dtype in features.dtypes], dtype=bool)
    is_candidate = np.zeros(len(is_numeric), dtype=bool)
    rng = np.random.default_rng(0)
    codes = np.unique(y)
    for code in codes[:1] if len(codes) == 2 else codes[np.argsort(-np.bincount(y))[:3]]:
        sides = [rng.permutation(rows[mask])[:_SCREENED_PAIRS] for mask in (y == code, y != code)]
        sample = features.iloc[np.concatenate(sides)]
        for mask, dtype, missing in ((is_numeric, float, np.inf), (~is_numeric, object, "")):
            values = sample.loc[:, mask].to_numpy(dtype, na_value=missing)
            inside, outside = np.split(values, [len(sides[0])])
            pair_count = min(len(inside), len(outside))
            between = (inside[:pair_count] == outside[:pair_count]).mean(axis=0)
            ties = [(side[1:] == side[:-1]).sum(axis=0) / len(side) for side in (inside, outside)]
            missing_gap = np.abs(
                (inside == missing).mean(axis=0) - (outside == missing).mean(axis=0)
            )
            has_levels = np.minimum(*ties) >= (0.1 if dtype is float and len(codes) == 2 else 0)
            has_levels &= np.maximum(*ties) >= (0.6 if dtype is float else 0.1)
            is_candidate[mask] |= (has_levels & (between <= 0.15)) | (missing_gap >= 0.4)
    return features.columns[is_candidate]


def _iterate_encodings(
    cells: np.ndarray | ExtensionArray, has_numeric_codes: bool, class_count: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the ways in which a column could encode the class, each as a code per row."""
    codes, levels = pd.factorize(cells)
    is_missing = codes < 0
    if is_missing.all():
        return
    if is_missing.any():
        yield "missingness", is_missing.astype(int)
    max_levels = min(_MAX_NUMERIC_LEVELS, len(cells) // 6) if has_numeric_codes else 0
    if cells.dtype.kind != "f" or len(levels) <= max(max_levels, class_count, 3):
        yield "value", codes + 1
    elif has_numeric_codes and len(levels) < 0.9 * len(cells):
        # A placeholder, such as a tumour size of 0 for every control.
        mode = np.argmax(np.bincount(codes[~is_missing]))
        yield f"value {levels[mode]:g}", (codes == mode).astype(int)


def _describe_copy(
    table: Table, description: str, counts: np.ndarray, weights: np.ndarray, is_narrow: bool
) -> str | None:
    """Return the evidence if the table of ``counts`` (codes by classes) determines some class."""
    counts = counts[counts.any(axis=1)]
    # Of two classes, either one gives the same errors; only the missingness can be one-sided.
    is_symmetric = len(weights) == 2 and description != "missingness"
    log_limit = math.log(_SIGNIFICANCE / table.features.shape[1] / (len(weights) - 1))
    for code in reversed(range(is_symmetric, len(weights))):
        sampled = np.array([counts[:, code], counts.sum(axis=1) - counts[:, code]])
        inside = counts[:, code] * weights[code]
        outside = counts @ weights - inside
        total, rarer = inside.sum() + outside.sum(), min(inside.sum(), outside.sum())
        errors = np.minimum(inside, outside).sum()
        is_exact = errors <= min(_MAX_ERROR_RATE * total, _MAX_RELATIVE_ERROR * rarer)
        if is_exact and _compute_log_chance(sampled, inside > outside) < log_limit:
            share = f"{1 - errors / total:.1%}".replace(".0%", "%")
            return (
                f"its {description} gives the class {table.classes[code]!r} in {share} of samples"
            )
        if description == "missingness" and is_narrow and len(counts) == 2:
            is_exclusive = outside[0] <= 0.01 * inside[0] and inside[0] >= 0.4 * inside.sum()
            if is_exclusive and _compute_log_chance(sampled, np.array([True, False])) < log_limit:
                return f"it is filled in only for the class {table.classes[code]!r}"
    return None


def _compute_log_chance(counts: np.ndarray, predicts_class: np.ndarray) -> float:
    """Return the log probability that shuffled labels fit some mapping of the levels as well.

    ``counts`` has a row for the class, a row for the other classes, and a column per level.
    """
    predicted, total = counts[:, predicts_class].sum(axis=1), counts.sum(axis=1)
    log_probability = sum(map(_compute_log_binomial, total, predicted, strict=True))
    log_probability -= _compute_log_binomial(total.sum(), predicted.sum())
    return log_probability + _compute_log_binomial(len(predicts_class), predicts_class.sum())


def _compute_log_binomial(total: float, chosen: float) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
