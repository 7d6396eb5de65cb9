"""Deciding whether a column with some non-numeric cells is numeric or categorical."""

import re

import numpy as np

from skewtune.tables import identifiers
from skewtune.tables.cells import NumberStyle, is_limit, parse_limits

_QUANTITY = r"[<>≤≥~=$€£(]{0,2}\s?[-+]?\d[\d ]*([.,]\d+){0,2}\s?[^\d\s]{0,6}"
_MAX_LEVELS = 10


def find_limits(
    cells: np.ndarray,
    values: np.ndarray,
    is_invalid: np.ndarray,
    style: NumberStyle,
    is_numeric: bool,
) -> np.ndarray | None:
    """Return the limit in each invalid cell (NaN if it is none), or None for a text column."""
    invalid = cells[is_invalid]
    if is_numeric:
        return parse_limits(invalid, style) if any(map(is_limit, invalid)) else None
    # Bands such as "<40", "40-60" and ">60" are levels, as are "<50" and ">=50" alone.
    if np.isnan(values).all() or not all(map(is_limit, invalid)):
        return None
    limits = parse_limits(invalid, style)
    return None if np.isnan(limits).any() else limits


def is_ordinal(values: np.ndarray, limits: np.ndarray, is_numeric: bool) -> bool:
    """Return whether a column holds ordinal codes, such as 0, 1, 2 and ">2"."""
    numbers = np.unique(values[~np.isnan(values)])
    are_codes = len(numbers) <= _MAX_LEVELS and not (np.append(numbers, limits) % 1).any()
    return are_codes and (not is_numeric or bool(np.isin(limits, numbers).any()))


def is_malformed_numeric(cells: np.ndarray, values: np.ndarray, is_invalid: np.ndarray) -> bool:
    """Return whether a column holds measurements with typos, limits or units, and not levels."""
    numbers = values[~np.isnan(values)]
    if len(numbers) >= is_invalid.sum():
        return True
    if len(set(numbers)) > max(_MAX_LEVELS, len(set(cells[is_invalid]))):
        return True
    levels = identifiers.get_first_levels(cells)
    if identifiers.are_dates(levels):
        return False
    if all(re.fullmatch(r"[-+]?\d+[.,]\d+", level) for level in levels):
        return True
    return len(levels) > _MAX_LEVELS and identifiers.match_most_levels(_QUANTITY, levels)
