"""Telling the columns that name or number samples from those that measure them."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import islice

import numpy as np
import pandas as pd

_PERSON = r"patient|subject|donor|participant|individual|animal|mouse|proband"
_TAG = r"id|ids|identifier|no|nr|num|number|name|code|barcode"
_PERSON_NAME = re.compile(rf"({_PERSON})( ?({_TAG}))?")
_ID_NAME = re.compile(
    rf"(.* )?(id|identifier|uuid|barcode|accession|mrn)|id (ref|{_TAG})|unnamed \d+|level 0"
    rf"|({_PERSON}|sample|specimen|record|row)s?( ?({_TAG})s?)?|(case|serial|lfd) ?({_TAG})"
    r"|sample code number|index|idx|nr"
)
# These headers announce ids only if the values are distinct: "visit no" and "acid" do not.
_POSSIBLE_ID_NAME = re.compile(r".* (no|nr|num|number|code|key)|[a-z]{0,7}id|seqn|no|number")
_PERSONAL_NAME = re.compile(
    r"(.* )?((tele|cell ?)?phone|fax|e ?mail|ssn|surname|initials)( (number|no|address|\d))?"
    r"|(first|last|given|family|middle|full) ?name|name( (first|last|given|family|middle|full))?"
)
_DATE = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}"
    r"|[A-Za-z]{3,9} \d\d?, \d{4})([ T]\d\d?:\d\d.*)?"
)
# With fewer rows, a measurement can count up, or differ in every row, by chance.
_MIN_ROWS = 8
_MIN_SHUFFLED_ROWS = 20
# The rows that are examined first, which rule out most columns of a long table.
_SCREENED_ROWS = 64
# More columns of large integers than this are counts or intensities.
_MAX_ID_COLUMNS = 4


def split_header(name: str) -> str:
    """Return a header as lower-case words: ``sample id`` for ``SampleID`` or ``sample_id``."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_id_name(name: str) -> bool:
    """Return whether a header such as ``id``, ``SampleID`` or ``patient`` announces ids."""
    return name == "#" or _ID_NAME.fullmatch(split_header(name)) is not None


def is_possible_id_name(name: str) -> bool:
    """Return whether a header such as ``study_no`` or ``PID`` suits a column of ids."""
    return is_id_name(name) or _POSSIBLE_ID_NAME.fullmatch(split_header(name)) is not None


def is_person_name(name: str) -> bool:
    """Return whether a header announces the subject of each row."""
    return _PERSON_NAME.fullmatch(split_header(name)) is not None


def is_row_counter(texts: np.ndarray | list[str]) -> bool:
    """Return whether a column reads 1, 2, 3 and so on, from 0 or 1."""
    return texts[0] in ("0", "1") and all(
        text == str(number) for number, text in enumerate(texts, int(texts[0]))
    )


def is_padded_or_increasing(texts: np.ndarray) -> bool:
    """Return whether ``texts`` are distinct integers, zero-padded or in increasing order."""
    if not all(text.isdecimal() for text in texts) or len(set(texts)) < len(texts):
        return False
    if any(len(text) > 1 and text[0] == "0" for text in texts):
        return True
    return len(texts) >= _MIN_SHUFFLED_ROWS and bool((np.diff(texts.astype(float)) > 0).all())


def is_mostly_monotonic(values: np.ndarray) -> bool:
    """Return whether ``values`` are sorted, apart from a few restarts such as one per class."""
    steps = np.sign(np.diff(values))
    exception_count = min(np.sum(steps <= 0), np.sum(steps >= 0))
    return bool(len(values) >= 12 and exception_count <= (len(values) - 12) // 8)


def get_first_levels(cells: np.ndarray) -> list[str]:
    """Return a text column's first few hundred distinct values."""
    return list(
        islice((cell for cell in dict.fromkeys(cells) if isinstance(cell, str) and cell), 300)
    )


def match_most_levels(pattern: str, levels: list[str]) -> bool:
    """Return whether over 90% of ``levels`` match ``pattern``."""
    return sum(re.fullmatch(pattern, level) is not None for level in levels) > 0.9 * len(levels)


def are_dates(levels: list[str]) -> bool:
    """Return whether a text column's values are dates."""
    return match_most_levels(_DATE, levels)


def find_identifier_columns(
    features: pd.DataFrame,
    exempt: Collection[str] = (),
    get_text: Callable[[str], np.ndarray] | None = None,
) -> dict[str, str]:
    """Return the columns whose values show that they measure nothing, each with the reason.

    ``get_text`` returns a column as typed, in which zero padding is visible.
    """
    is_numeric = np.array([dtype.kind == "f" for dtype in features.dtypes], dtype=bool)
    numeric, text = features.loc[:, is_numeric], features.loc[:, ~is_numeric]
    reasons = dict(_classify_numeric_columns(numeric, get_text)) if is_numeric.any() else {}
    for name, cells in zip(text.columns, text.to_numpy().T, strict=True):
        if reason := _classify_text_column(name, cells):
            reasons[name] = reason
    return {name: reason for name, reason in reasons.items() if name not in exempt}


def select_id_column(columns: Mapping[str, np.ndarray]) -> str | None:
    """Return the column that best identifies the samples.

    An id header is preferred to other text, such as surnames, and both to an unnamed row counter.
    """

    def rank_column(name: str) -> tuple[bool, bool, bool, bool, int]:
        distinct_count, words = len(set(columns[name])), split_header(name)
        is_counter = is_row_counter(columns[name])
        # REDCap numbers its records from 1; R and pandas number any table's rows.
        is_record_id = words in ("record id", "study id")
        return (
            distinct_count > 0.8 * len(columns[name]),
            _PERSONAL_NAME.fullmatch(words) is None,
            is_record_id or not is_counter,
            is_possible_id_name(name),
            distinct_count,
        )

    ranks = {name: rank_column(name) for name in columns}
    if not ranks:
        return None
    best = max(ranks, key=ranks.__getitem__)
    if ranks[best][0] and (ranks[best][1] or split_header(best) == "name"):
        return best
    # A site_id with three values names no sample; a plain id may repeat over a subject's visits.
    repeating = [
        name for name in ranks if split_header(name) in ("id", "record id") or is_person_name(name)
    ]
    return max(repeating, key=ranks.__getitem__, default=None)


def _classify_text_column(name: str, cells: np.ndarray) -> str | None:
    words = split_header(name)
    # Free text often states the outcome.
    if re.fullmatch(r"(note|comment|remark)s?", words):
        return "remarks"
    levels = get_first_levels(cells)
    if are_dates(levels):
        return "dates"
    if len(levels) < min(len(cells), 600) / 2:
        return "id" if len(levels) > 10 and _PERSONAL_NAME.fullmatch(words) else None
    present = cells[pd.notna(cells)]
    is_distinct = len(set(present)) > max(0.8 * len(present), len(cells) / 2)
    is_id = (is_distinct and len(present) >= _MIN_ROWS) or _PERSONAL_NAME.fullmatch(words)
    return "id" if is_id else None


def _classify_numeric_columns(
    numeric: pd.DataFrame, get_text: Callable[[str], np.ndarray] | None
) -> Iterator[tuple[str, str]]:
    head = numeric.iloc[:_SCREENED_ROWS].to_numpy(float)
    minima = np.fmin.reduce(head, axis=0)
    # A spreadsheet's day numbers, dates such as 20240131 and phone numbers are all this large.
    large_names = numeric.columns[minima > 10_000]
    for name in large_names:
        words = split_header(name)
        if not {"date", "datum", "dob", "timestamp"}.isdisjoint(words.split()):
            yield name, "dates"
        elif _PERSONAL_NAME.fullmatch(words):
            yield name, "id"
    if len(numeric) < _MIN_ROWS:
        return
    is_integer = ~(np.floor(head) < head).any(axis=0) & ~np.isnan(minima)
    tie_counts = (np.diff(np.sort(head[:, is_integer], axis=0), axis=0) == 0).sum(axis=0)
    names = numeric.columns[is_integer][tie_counts == 0]
    is_assay = len(names) > _MAX_ID_COLUMNS
    for name, values in zip(names, numeric[names].to_numpy(float).T, strict=True):
        if (reason := _classify_integers(values, len(names))) is not None:
            yield name, reason
        elif not is_assay and _has_id_format(name, values, len(large_names), get_text):
            yield name, "id"


def _classify_integers(values: np.ndarray, candidate_count: int) -> str | None:
    """Return "row number" or "id" for distinct integers that no measurement would produce."""
    row_count, values = len(values), values[np.isfinite(values)]
    gaps = np.diff(ordered := np.sort(values))
    if len(values) < 0.9 * row_count or (values % 1).any() or np.mean(gaps == 0) > 0.01:
        return None
    if (gaps == 1).all() and (row_count >= _MIN_SHUFFLED_ROWS or (values == ordered).all()):
        return "row number"
    if row_count >= _MIN_SHUFFLED_ROWS and candidate_count <= _MAX_ID_COLUMNS:
        is_sorted = is_mostly_monotonic(values)
    else:
        # A table of counts can be sorted by one of them, but its gaps are then uneven.
        is_sorted = np.median(gaps) <= 10 and is_mostly_monotonic(values)
    if is_sorted:
        return "id"
    # Independent draws tie as often as they differ by any one small multiple of the step.
    step, window = 1, 8
    if row_count >= 50:
        step = max(1, np.gcd.reduce(gaps.clip(max=2**53).astype(np.int64)))
    close_pairs = (
        np.searchsorted(ordered, ordered + window * step, "right") - np.arange(len(values)) - 1
    )
    expected_ties, tie_count = close_pairs.sum() / (2 * window), np.sum(gaps == 0)
    return "id" if expected_ties > 6 + np.log(candidate_count) + 10 * tie_count else None


def _has_id_format(
    name: str, values: np.ndarray, large_count: int, get_text: Callable[[str], np.ndarray] | None
) -> bool:
    """Return whether distinct integers have an id's header, zero padding or a fixed long width."""
    values = values[np.isfinite(values)]
    if len(values) < _MIN_ROWS or (values % 1).any() or len(np.unique(values)) < 0.99 * len(values):
        return False
    low, high = values.min(), values.max()
    if is_possible_id_name(name) and not re.search(r"(acid|lipid|fluid|oid)$", name.lower()):
        return True
    if get_text is not None and is_padded_or_increasing(get_text(name)):
        return True
    if len(values) < _MIN_SHUFFLED_ROWS or low < 10_000 or large_count > _MAX_ID_COLUMNS:
        return False
    has_fixed_width = int(np.log10(low)) == int(np.log10(high)) and low >= 100_000
    # Unlike a measurement, a random id is as frequent near the ends of its range as in the middle.
    is_central = np.abs(values - np.median(values)) < (high - low) / 8
    return high < 1.1 * low or (has_fixed_width and len(values) >= 50 and is_central.mean() < 0.32)
