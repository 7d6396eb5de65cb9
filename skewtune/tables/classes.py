"""Encoding labels as class codes, and choosing the positive class."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_names
from skewtune.tables.cells import format_cell
from skewtune.tables.grid import format_column
from skewtune.tables.names import format_suggestion, normalise_label, normalise_text

MAX_CLASSES = 100

_POSITIVE_WORD = re.compile(
    r"true|yes|ja|oui|wahr|cases?|pos|positive?|\+|present|events?|disease[ds]?|ill|sick|affected"
    r"|infected|abnormal|patients?|tumou?rs?|cancer|malignant|dead|death|deceased|died"
    r"|relapsed?|recurrence|recurred"
)
_NEGATIVE_WORD = re.compile(
    r"false|nein|falsch|controls?|ctrl|ctl|hc|neg|negative?|-|absent|none|healthy|well|normal"
    r"|unaffected|uninfected|benign|alive|living|survived|censored"
)
_NEGATION = re.compile(r"no|non|not|without|free")
# (negative, positive) codes that mean nothing alone: of 1 and 2, either may be positive.
_CODE_PAIRS = (("0", "1"), ("-1", "1"), ("-1", "+1"), ("n", "y"), ("f", "t"))


def encode_labels(labels: pd.Series, positive: Any) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the class names and each sample's code. Of two classes, code 1 is positive."""
    texts = format_column(labels)
    names = sorted(set(texts))
    if not np.isnan([_parse_number(name) for name in names]).any():
        names.sort(key=float)
    column = f"Column {labels.name!r}"
    if len(names) < 2:
        raise InputError(
            f"{column} has one class, {format_names(names)}. "
            "Name a column with two or more (--target), or add samples of another class."
        )
    if len(names) > MAX_CLASSES or len(names) > max(10, len(texts) / 2):
        raise InputError(
            f"{column} has {len(names):,} different values in {len(texts):,} samples, too many "
            "for classes. Name the column of class labels with --target."
        )
    codes = pd.Index(names).get_indexer(texts).astype(np.int64)
    if positive is None and len(names) > 2:
        return tuple(names), codes
    if positive is None:
        positive_code = _choose_default_positive(names, np.bincount(codes))
    else:
        requested = normalise_text(format_cell(positive))
        equal = [name for name in names if _parse_number(name) == _parse_number(requested)]
        if requested not in names and len(equal) != 1:
            raise InputError(
                f"{column} has no class {requested!r} (--positive). "
                + format_suggestion(requested, names)
            )
        positive_code = names.index(requested if requested in names else equal[0])
    negative = names[1 - positive_code] if len(names) == 2 else f"not {names[positive_code]}"
    return (negative, names[positive_code]), (codes == positive_code).astype(np.int64)


def validate_label_spellings(labels: pd.Series) -> None:
    """Raise `InputError` if two labels differ only in case, a final full stop or ``.0``."""
    counts = Counter(normalise_label(label) for label in labels.unique())
    if variants := [label for label in labels.unique() if counts[normalise_label(label)] > 1]:
        raise InputError(
            f"{labels.name!r} has the labels {format_names(variants)}, which look like one class. "
            f"Use one spelling or, if they are different, give --categorical {labels.name!r}."
        )


def _choose_default_positive(names: Sequence[str], counts: np.ndarray) -> int:
    """Return the index of the class whose name marks it as positive, or else of the rarer."""
    first, second = map(normalise_label, names)
    if (first, second) in _CODE_PAIRS or (second, first) in _CODE_PAIRS:
        return int((first, second) in _CODE_PAIRS)
    if _get_polarity(first) != _get_polarity(second):
        return int(_get_polarity(second) > _get_polarity(first))
    return int(counts[1] <= counts[0])


def _get_polarity(label: str) -> int:
    """Return 1 for a label such as ``case``, -1 for ``control`` or ``no relapse``, or else 0."""
    words = re.findall(r"[^\W\d_]+|[-+]$", re.sub(r"^non(?=\w{4})", "non ", label))
    if any(map(_NEGATIVE_WORD.fullmatch, words)):
        return 1 if words[0] in ("non", "not") else -1
    if any(map(_NEGATION.fullmatch, words)):
        return -1
    return int(any(map(_POSITIVE_WORD.fullmatch, words)))


def _parse_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
