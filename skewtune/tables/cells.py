"""Parsing cells: numbers under either decimal mark, missing markers and detection limits."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.errors import InputError

MISSING = (
    *("", "NA", "N/A", "n/a", "?", "NaN", "nan", "<NA>", "#N/A", "#NV", "NULL"),
    # TCGA, cBioPortal and GDC clinical files.
    *("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Unknown]", "[Discrepancy]"),
    *("[Pending]", "[Completed]", "'--", "Not Reported", "not reported"),
)
# Missing in a numeric column only: in a text column, "None" or "-" may be a level.
_MISSING_NUMBER = (
    *(text.lower() for text in MISSING),
    *("none", "missing", "n.a.", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", r"\n"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#wert!", "#zahl!"),
)

_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_AMBIGUOUS_NUMBER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_SAMPLED_CELLS = 20_000
_COMPARISONS = ("<", ">", "≤", "≥")


@dataclass(frozen=True)
class NumberStyle:
    """A file's decimal mark, and whether the other mark may separate thousands."""

    decimal: str = "."
    thousands: bool = False


def detect_number_style(
    blocks: Iterable[pa.Array], *, semicolons: bool, source: str
) -> NumberStyle:
    """Infer the decimal mark from unambiguous cells, such as 0,25 or 1,234.5."""
    ambiguous: dict[str, str] = {}
    for block in blocks:
        if len(block) > _SAMPLED_CELLS:
            block = block.take(np.random.default_rng(0).integers(len(block), size=_SAMPLED_CELLS))
        cells = strip_comparison(pc.utf8_trim_whitespace(block))
        is_ambiguous = pc.match_substring_regex(cells, _AMBIGUOUS_NUMBER)
        ambiguous |= {cell[-4]: cell for cell in cells.filter(is_ambiguous)[:100].to_pylist()}
        unambiguous = cells.filter(pc.invert(is_ambiguous))
        points, commas = (_count_decimals(unambiguous, *marks) for marks in (".,", ",."))
        if points or commas:
            return NumberStyle("," if commas > points else ".", thousands=not (points and commas))
    usual, unusual = ",." if semicolons else ".,"
    if unusual in ambiguous:
        cell = ambiguous[unusual]
        raise InputError(
            f"In {source}, {cell!r} could be {cell.replace(unusual, '')} or a decimal fraction. "
            "Give the decimal mark: --decimal . or --decimal ,"
        )
    return NumberStyle(usual if ambiguous else ".")


def _count_decimals(cells: pa.Array, mark: str, other: str) -> int:
    integer_part = rf"(\d*|\d{{1,3}}([{other}{_SPACES}]\d{{3}})+)"
    millions = rf"[1-9]\d{{0,2}}([{other}]\d{{3}}){{2,}}"
    pattern = rf"^[-+]?({integer_part}[{mark}]\d+([eE][-+]?\d+)? ?%?|{millions})$"
    return pc.match_substring_regex(cells, pattern).true_count


def parse_numbers(
    cells: pa.Array, style: NumberStyle, missing: Sequence[str]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the values, NaN where there is none, and a mask of the non-numeric cells, if any."""
    if missing:
        cells = _mask_markers(cells, missing)
    if style.decimal == ",":
        cells = _swap_marks(cells)
    values = _try_cast_numbers(cells)
    if values is None:
        cells = _mask_markers(cells, MISSING)
        values = _try_cast_numbers(cells)
    if values is not None:
        return values, None
    is_literal = pc.match_substring_regex(cells, _NUMBER)
    values = _cast_selected(is_literal, cells)
    irregular = np.flatnonzero(~is_literal.fill_null(True).to_numpy(zero_copy_only=False))
    spellings = cells.take(irregular).dictionary_encode()
    codes = spellings.indices.to_numpy()
    normalised = _normalise_numbers(spellings.dictionary, style, missing)
    is_number = pc.match_substring_regex(normalised, _NUMBER)
    values[irregular] = _cast_selected(is_number, normalised)[codes]
    is_text = np.zeros(len(cells), dtype=bool)
    is_text[irregular] = ~is_number.fill_null(True).to_numpy(zero_copy_only=False)[codes]
    return values, is_text if is_text.any() else None


def is_limit(cell: str) -> bool:
    """Return whether a cell starts like a detection limit, such as ``<0.1``."""
    return cell.startswith(_COMPARISONS)


def parse_limits(cells: np.ndarray, style: NumberStyle) -> np.ndarray:
    """Return the number in each cell such as ``<0.1`` or ``>= 200``, and NaN for other cells."""
    limits = pa.array([cell if is_limit(cell) else "" for cell in cells], pa.string())
    return parse_numbers(strip_comparison(limits), NumberStyle(style.decimal, True), ())[0]


def parse_float(text: str) -> float:
    """Return the value of a number with a decimal point or comma, and NaN for other text."""
    try:
        return float(text if re.match(_AMBIGUOUS_NUMBER, text) else text.replace(",", "."))
    except ValueError:
        return np.nan


def parse_numeric_markers(markers: Iterable[str]) -> list[float]:
    """Return the values of the missing markers that are numbers."""
    return [value for value in map(parse_float, markers) if not np.isnan(value)]


def strip_comparison(cells: pa.Array) -> pa.Array:
    """Return the cells without a leading comparison sign."""
    return pc.utf8_ltrim(cells, "".join(_COMPARISONS) + "= ")


def _try_cast_numbers(cells: pa.Array) -> np.ndarray | None:
    try:
        # A failed cast costs time for each invalid cell, so a sample is cast first.
        cells.take(np.arange(0, len(cells), 97)).cast(pa.float64())
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _cast_selected(is_number: pa.Array, cells: pa.Array) -> np.ndarray:
    numbers = pc.if_else(is_number, cells, None).cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False, writable=True)


def _mask_markers(cells: pa.Array, markers: Sequence[str]) -> pa.Array:
    is_marker = pc.is_in(cells, pa.array(markers, cells.type))
    return pc.if_else(is_marker, None, cells) if is_marker.true_count else cells


def _swap_marks(cells: pa.Array) -> pa.Array:
    """Exchange commas and points, so that 1.234,5 reads as 1,234.5."""
    validity, offsets, text = cells.buffers()
    swapped = pa.py_buffer(text.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
    return pa.Array.from_buffers(
        cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset
    )


def _normalise_numbers(cells: pa.Array, style: NumberStyle, missing: Sequence[str]) -> pa.Array:
    """Remove padding and thousands separators, and convert percentages and Unicode minus."""
    markers = pa.array([*_MISSING_NUMBER, *(text.lower() for text in missing)])
    if style.decimal == ",":
        markers = _swap_marks(markers)
    cells = _mask_markers(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), markers.to_pylist())
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    separator = f"[{_SPACES}{',' * style.thousands}]"
    grouped = pc.match_substring_regex(
        cells, rf"^[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+(\.\d*)?$"
    )
    cells = pc.if_else(grouped, pc.replace_substring_regex(cells, separator, ""), cells)
    return pc.replace_substring_regex(cells, f"[{_SPACES}]?%$", "e-2")


def format_cell(value: object) -> str:
    """Return a value as text, with an integral float as 7 and not 7.0."""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        return (
            str(int(value))
            if float(value).is_integer() and abs(float(value)) < 1e16
            else str(value)
        )
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)
