"""Changed units or levels in new samples, and samples outside the training distribution."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_count, format_names
from skewtune.tables.checks.profile import (
    MAX,
    MEDIAN,
    MIN,
    OUTLIER_EXCESS,
    FeatureProfile,
    compute_excess,
    count_levels,
)
from skewtune.tables.checks.units import (
    MAX_PANEL_SIZE,
    MIN_Z_SCORE,
    NumericComparison,
    compare_numeric_features,
)

__all__ = ["FeatureProfile", "ShiftResult", "check_shift"]

STABLE, SHIFTED, CHANGED = _STATUSES = ("stable", "shifted", "changed")

# The total variation distance from which level frequencies are reported as shifted.
_MIN_LEVEL_SHIFT = 0.25
_SYNONYMS = (
    {"yes", "y", "true", "t", "1", "ja", "positive", "pos", "present"},
    {"no", "n", "false", "f", "0", "nein", "negative", "neg", "absent"},
    {"male", "m", "man", "men"},
    {"female", "f", "w", "woman", "women"},
)


@dataclass(frozen=True, eq=False)
class ShiftResult:
    """How new samples differ from the training samples.

    Attributes
    ----------
    out_of_range : ndarray of bool
        For each sample, whether it has an unseen level or values far outside the training range.
    shifted_features : list of str
        The features whose ``status`` is not "stable", in the order of ``table``.
    notes : list of str
    table : DataFrame
        A row per feature, the most shifted first: ``feature``; ``status`` ("stable", "shifted" or
        "changed"); ``shift`` (the difference of means in training standard deviations or, for
        text, the total variation distance); ``training_`` and ``new_`` ``min``, ``median``,
        ``max`` and ``missing`` (a share); and ``unseen_levels``.
    """

    out_of_range: np.ndarray
    shifted_features: list[str]
    notes: list[str]
    table: pd.DataFrame


def check_shift(
    profile: FeatureProfile,
    features: pd.DataFrame,
    *,
    allow_shift: bool = False,
    assay_change: str = "",
) -> ShiftResult:
    """Compare new samples with the training profile.

    Parameters
    ----------
    profile : FeatureProfile
    features : DataFrame
        The profile's columns, after the same assay transform, indexed by sample id.
    allow_shift : bool, default=False
        Report changed units or levels in ``notes`` instead of raising.
    assay_change : str, optional
        The result of `describe_assay_change`, which needs the raw values.

    Raises
    ------
    InputError
        If units or levels changed; the message has the column and both ranges or level sets.
    """
    values = features[profile.columns].to_numpy(float)
    excess = compute_excess(values, profile.quantiles[MIN], profile.quantiles[MAX])
    is_outlier = excess > OUTLIER_EXCESS
    out_of_range = is_outlier.sum(axis=1) > profile.max_outlier_count
    out_of_range |= excess.max(axis=1, initial=0) > profile.max_excess
    outlier_columns = list(pd.Index(profile.columns)[is_outlier[out_of_range].any(axis=0)])

    comparison = compare_numeric_features(profile, values, excess)
    table = _build_numeric_table(profile, comparison, len(features))
    # Too few samples to judge a feature, but most features of most samples are outliers.
    is_wide = values.shape[1] > MAX_PANEL_SIZE
    if is_wide and np.median(is_outlier.mean(axis=1)) > 0.5:
        table.loc[is_outlier.mean(axis=0) >= 0.5, "status"] = CHANGED

    new_levels = count_levels(features, list(profile.levels))
    table, unseen_levels = _add_level_comparison(table, profile, new_levels, len(features))
    notes = []
    for name, unseen in unseen_levels.items():
        out_of_range |= features[name].isin(unseen).to_numpy()
        notes.append(f"{name!r} has values not seen in training: {format_names(unseen)}.")
    table = table.assign(rank=table["status"].map(_STATUSES.index), size=table["shift"].abs())
    table = table.sort_values(["rank", "size"], ascending=False, kind="stable")
    table = table.drop(columns=["rank", "size"])

    notes = notes[:5]
    changes = _describe_changes(table[table["status"] == CHANGED], profile, new_levels)
    if changes := [assay_change, *changes] if assay_change else changes:
        message = f"Units or levels have changed: {'; '.join(changes)}."
        if not allow_shift:
            raise InputError(
                f"{message} Convert the values to those of the training table, or predict "
                "anyway with --allow-shift (allow_shift=True)."
            )
        notes.append(f"{message} Predictions may be wrong.")
    if shifted := list(table.index[table["status"] == SHIFTED]):
        notes.append(f"The distribution differs from the training one in {format_names(shifted)}.")
    if outlier_columns:
        is_flagged = out_of_range & is_outlier.any(axis=1)
        notes.append(
            f"Values of {format_count(int(is_flagged.sum()), 'sample')} "
            f"({format_names(features.index[is_flagged], 3)}) lie far outside the training range, "
            f"in {format_names(outlier_columns)}."
        )
    shifted_features = list(table.index[table["status"] != STABLE])
    return ShiftResult(out_of_range, shifted_features, notes, table.reset_index(names="feature"))


def _build_numeric_table(
    profile: FeatureProfile, comparison: NumericComparison, sample_count: int
) -> pd.DataFrame:
    status = np.select([comparison.is_changed, comparison.is_shifted], [CHANGED, SHIFTED], STABLE)
    columns = {"status": status.astype(object), "shift": comparison.shift}
    for prefix, quantiles, present_share in (
        ("training", profile.quantiles, profile.counts / profile.sample_count),
        ("new", comparison.quantiles, comparison.counts / sample_count),
    ):
        columns |= {f"{prefix}_min": quantiles[MIN], f"{prefix}_median": quantiles[MEDIAN]}
        columns |= {f"{prefix}_max": quantiles[MAX], f"{prefix}_missing": 1 - present_share}
    table = pd.DataFrame(columns, pd.Index(profile.columns, dtype=object))
    # Version 1 stored neither.
    table.loc[np.isnan(profile.moments[0]), ["training_median", "training_missing"]] = np.nan
    return table


def _add_level_comparison(
    table: pd.DataFrame,
    profile: FeatureProfile,
    new_levels: Mapping[str, Mapping[str, int]],
    sample_count: int,
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Return ``table`` with the text features and recoded integers, and the unseen text levels."""
    numeric, rows, unseen_levels, recoded = set(profile.columns), {}, {}, []
    for name, training in profile.levels.items():
        new = new_levels[name]
        unseen = sorted(new.keys() - training.keys())
        is_changed = bool(unseen) and _has_changed_levels(training, new, name in numeric)
        if name in numeric:
            recoded += [name] * is_changed
            continue
        training_count, new_count = sum(training.values()), sum(new.values())
        distance, is_shifted = np.nan, False
        if training_count and new_count:
            distance = 1 - sum(
                min(count / training_count, new.get(level, 0) / new_count)
                for level, count in training.items()
            )
            error = np.sqrt(len(training) * (1 / training_count + 1 / new_count)) / 4
            is_shifted = distance > max(_MIN_LEVEL_SHIFT, MIN_Z_SCORE * error)
        rows[name] = {
            "status": CHANGED if is_changed else SHIFTED if is_shifted else STABLE,
            "shift": distance,
            "training_missing": 1 - (training_count or np.nan) / profile.sample_count,
            "new_missing": 1 - new_count / sample_count,
            "unseen_levels": format_names(unseen),
        }
        if unseen:
            unseen_levels[name] = unseen
    table = table.assign(unseen_levels="")
    table.loc[recoded, "status"] = CHANGED
    if rows:
        table = pd.concat([table, pd.DataFrame.from_dict(rows, orient="index")])
    # Among thousands of genotypes, a few always have other alleles in another population.
    is_recoded = table.index.isin(list(profile.levels)) & (table["status"] == CHANGED)
    if len(profile.levels) > MAX_PANEL_SIZE and is_recoded.sum() < 0.1 * len(profile.levels):
        is_text_column = not any(name in numeric for name in table.index[is_recoded])
        if not (is_text_column and len(rows) <= MAX_PANEL_SIZE):
            table.loc[is_recoded, "status"] = SHIFTED
    return table, unseen_levels


def _has_changed_levels(
    training: Mapping[str, int], new: Mapping[str, int], is_numeric: bool
) -> bool:
    """Return whether the unseen levels in ``new`` are another coding, not a few rare values."""
    unseen = [level for level in new if level not in training]
    unseen_count, new_count = sum(new[level] for level in unseen), sum(new.values())
    training_count = sum(training.values())
    # The Good-Turing estimate of the share of unseen levels in a sample of the same population.
    singleton_share = sum(count == 1 for count in training.values()) / max(training_count, 1)
    share = unseen_count / new_count - singleton_share
    if share >= 0.5 + singleton_share and unseen_count >= 3:
        return True
    if share >= 0.1 and not is_numeric and _has_synonym(unseen, training):
        return True
    # A level that is too frequent to be absent by chance has been replaced.
    absent_counts = [count for level, count in training.items() if level not in new]
    if not training_count:
        return bool(absent_counts) and share >= 0.1 and unseen_count >= 5 and len(training) <= 10
    absent_share = max(absent_counts, default=0) / training_count
    is_replaced = (1 - absent_share) ** new_count < 1e-3 and unseen_count >= 2
    return is_replaced and (is_numeric or share >= absent_share / 4)


def _has_synonym(unseen: list[str], training: Mapping[str, int]) -> bool:
    """Return whether an unseen level abbreviates or translates a training level."""
    if len(training) > 10:
        return False
    known = {level.casefold() for level in training}
    for level in map(str.casefold, unseen):
        if any(level in words and not words.isdisjoint(known) for words in _SYNONYMS):
            return True
        if len(level) == 1 and any(len(word) > 3 and word[0] == level for word in known):
            return True
    return False


def _describe_changes(
    changed: pd.DataFrame, profile: FeatureProfile, new_levels: Mapping[str, Mapping[str, int]]
) -> list[str]:
    sentences = []
    for name, row in changed.head(3).iterrows():
        if name in profile.levels:
            new, training = (sorted(levels[name]) for levels in (new_levels, profile.levels))
            sentences.append(
                f"{name!r} has the levels {format_names(new)}, but had "
                f"{format_names(training)} in training"
            )
        else:
            sentences.append(
                f"{name!r} ranges from {row['new_min']:.4g} to {row['new_max']:.4g}, but from "
                f"{row['training_min']:.4g} to {row['training_max']:.4g} in training"
                + " (after the assay transform)"
                * (name in profile.assay_columns)
            )
    if len(changed) > 3:
        sentences.append(f"also {format_names(changed.index[3:])}")
    return sentences
