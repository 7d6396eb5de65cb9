"""Spellings of one level, such as ``yes``, ``Yes`` and ``YES``."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from skewtune.messages import format_names
from skewtune.tables.names import normalise_label
from skewtune.tables.table import Finding, Table

# Single letters whose case has no meaning: yes, no, male, female and the German "weiblich".
_ABBREVIATIONS = frozenset("ynmfw")
_ALLELE_PAIRS = re.compile(r"(([a-z])[/|]?\2[ ;,]?)+")
# A short code with a capital after a lower-case letter, such as aB or ccDee.
_MIXED_CASE_CODE = re.compile(r"(?=.{2,6}$)[A-Za-z]*[a-z][A-Z][A-Za-z]*")


def merge_level_spellings(table: Table) -> Table:
    """Replace each spelling of a level by its most frequent one, except in ``keep`` columns."""
    merged: dict[str, dict[str, str]] = {}
    exempt = set(table.read_options.get("keep", ()))
    text_columns = [name for name in table.text_columns if name not in exempt]
    for name, cells in zip(text_columns, table.features[text_columns].to_numpy().T, strict=True):
        levels = [level for level in dict.fromkeys(cells) if isinstance(level, str)]
        if not (variants := _group_spellings(levels)):
            continue
        counts = table.features[name].value_counts()
        merged[name] = {}
        for spellings in variants:
            canonical = max(spellings, key=counts.__getitem__)
            merged[name] |= {level: canonical for level in spellings if level != canonical}
    if not merged:
        return table
    features = table.features.copy(deep=False)
    for name, mapping in merged.items():
        features[name] = features[name].replace(mapping)
    name, mapping = next(iter(merged.items()))
    variant, canonical = next(iter(mapping.items()))
    finding = Finding(
        check="level spellings",
        columns=list(merged),
        message=f"Merged spellings of one level in {format_names(merged)}, such as {variant!r} "
        f"with {canonical!r}.",
        evidence={"replacements": merged},
    )
    return table.evolve(features=features).add_finding(finding)


def match_levels(column: pd.Series, levels: Collection[str]) -> pd.Series:
    """Return ``column`` with the variants of the training ``levels`` spelled as in training."""
    unseen = set(column.dropna().unique()).difference(levels)
    if not unseen:
        return column
    by_key = _group_by_key(levels)
    is_coded = _has_case_sensitive_codes(by_key.values())
    mapping = {}
    for value in unseen:
        candidates = by_key.get(_normalise_level(value), [])
        if candidates and not is_coded and not _is_genotype_variant([*candidates, value]):
            mapping[value] = candidates[0]
    return column.replace(mapping)


def _normalise_level(level: str) -> str:
    """Return ``level`` without case, a final ``.0`` or differences in word separators."""
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])", " ", normalise_label(level.strip()))


def _group_by_key(levels: Iterable[str]) -> dict[str, list[str]]:
    by_key = defaultdict(list)
    for level in levels:
        by_key[_normalise_level(level)].append(level)
    return by_key


def _group_spellings(levels: Sequence[str]) -> list[list[str]]:
    """Return the sets of two or more ``levels`` that spell one level."""
    variants = [spellings for spellings in _group_by_key(levels).values() if len(spellings) > 1]
    return [] if _has_case_sensitive_codes(variants) else variants


def _has_case_sensitive_codes(groups: Iterable[Sequence[str]]) -> bool:
    """Return whether levels differ in case as genotypes (``Aa``) and other short codes do.

    One word among the variants shows that the column was typed without regard to case.
    """
    is_code = [_is_code(spellings) for spellings in groups if len(spellings) > 1]
    return bool(is_code) and all(is_code)


def _is_code(spellings: Sequence[str]) -> bool:
    key = _normalise_level(spellings[0])
    if len(key) == 1:
        return key.isalpha() and key not in _ABBREVIATIONS
    if _ALLELE_PAIRS.fullmatch(key):
        return key != "ii"  # The Roman numeral.
    return key not in ("yes", "no") and any(map(_MIXED_CASE_CODE.fullmatch, spellings))


def _is_genotype_variant(spellings: Sequence[str]) -> bool:
    """Return whether the spellings are allele pairs, one of them heterozygous (``Aa``)."""
    is_mixed_case = any(not level.islower() and not level.isupper() for level in spellings)
    return is_mixed_case and _ALLELE_PAIRS.fullmatch(spellings[0].lower()) is not None
