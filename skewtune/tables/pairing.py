"""Finding the column of a sheet, and the axis of a table, that hold the same sample ids."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skewtune.errors import InputError
from skewtune.messages import format_names
from skewtune.tables import identifiers
from skewtune.tables.cells import MISSING, parse_float
from skewtune.tables.grid import Grid
from skewtune.tables.names import find_column, match_names, split_tokens
from skewtune.tables.options import GENES_IN_ROWS, SAMPLES_IN_ROWS, ReadOptions
from skewtune.tables.sample_ids import match_contained_ids
from skewtune.tables.views import LEADING_COLUMNS, View

_MAX_SAMPLES_PER_ROW = 50
_PATIENT_COLUMN = re.compile(r"patient|subject|donor|participant|individual", re.IGNORECASE)
_PATIENT_BARCODE = re.compile(r"TCGA\W\w\w\W\w{4}", re.IGNORECASE)

#: A table's column name, or None for its header, with the ids that it may hold.
type Axis = tuple[str | None, np.ndarray]


@dataclass
class Pairing:
    """A match between an axis of the table and a column of the sheet.

    Attributes
    ----------
    sheet_column : str
    matrix_column : str or None
        None stands for the table's header.
    rows : list of int
        For each entry of the axis, its row in the sheet or -1.
    overlap : float
        The Jaccard index of the two sides' ids.
    coverage : float
        The matched fraction of the side that has fewer ids.
    is_partial : bool
        Whether one side's ids are only contained in the other's.
    is_by_patient : bool
        Whether the sheet lists patients whose ids are prefixes of their samples' ids.
    """

    sheet_column: str
    matrix_column: str | None
    rows: list[int]
    overlap: float
    coverage: float
    is_partial: bool = False
    is_by_patient: bool = False


def find_pairing(matrix: View, sheet: View, options: ReadOptions) -> Pairing:
    """Return the best pairing, or raise an `InputError` if there is none or it is ambiguous."""
    axes, columns = _get_axes(matrix, sheet, options), _get_id_columns(sheet, matrix.grid, options)
    if axes[0][0] is None:
        # A column under a sample's id holds measurements, which may equal the sheet's by chance.
        listed_ids = set().union(*columns.values())
        axes = [axis for axis in axes if axis[0] not in listed_ids]
    aliases = _get_aliases(matrix.grid)
    pairings = _find_pairings(_match_equal, axes, columns)
    # A chance overlap, such as ages among numbered genes, must not hide ids that R has rewritten.
    if not any(pairing.overlap > 0.5 for pairing in pairings):
        pairings = _find_pairings(_match_rewritten, axes, columns)
    for match, candidates in ((_match_equal, aliases), (_match_partial, axes)):
        if any(pairing.overlap > 0.5 for pairing in pairings):
            break
        matched_axes = {pairing.matrix_column for pairing in pairings if pairing.coverage >= 0.5}
        found = _find_pairings(
            match, [axis for axis in candidates if axis[0] not in matched_axes], columns
        )
        pairings += [pairing for pairing in found if pairing.coverage >= 0.5]
    if not pairings:
        # A header starts with annotation columns, so it is shown by its end.
        examples = [format_names(ids[ids != ""][: 3 if name else None][-3:]) for name, ids in axes]
        listed = next(iter(columns.values()), np.array([]))[:3]
        raise InputError(
            f"No column of {sheet.grid.source} holds the sample ids of {matrix.grid.source}, such "
            f"as {' or '.join(examples[:2])}; the sheet has {format_names(listed)}. "
            "Use the same ids in both, or name their column with --id."
        )
    for pairing in pairings:
        # Ids that run from 1 also match the matrix's row numbers, which are a last resort.
        name = pairing.matrix_column
        is_named_alike = name and matrix.grid.header[matrix.variables[name]] == pairing.sheet_column
        if name and not is_named_alike and identifiers.is_row_counter(matrix.get_text(name)):
            pairing.overlap /= 2
    best, *others = sorted(
        pairings,
        key=lambda pairing: (
            -pairing.overlap,
            pairing.matrix_column != pairing.sheet_column,
            pairing.sheet_column != sheet.grid.id_column,
        ),
    )
    for other in others:
        if other.overlap >= 0.8 * best.overlap and other.rows != best.rows:
            _validate_unambiguous(best, other, matrix.grid, sheet.grid)
    if best.is_partial and not best.is_by_patient:
        _validate_one_to_one(best, dict(axes)[best.matrix_column], sheet, matrix.grid.source)
    return best


def _get_axes(matrix: View, sheet: View, options: ReadOptions) -> list[Axis]:
    grid, axes = matrix.grid, list[Axis]()
    orientation = options.orientation or grid.orientation
    if orientation != SAMPLES_IN_ROWS:
        header = np.array(grid.header, dtype=object)
        axes.append((None, _align_to_header(grid, header[grid.sample_columns or slice(None)])))
    if orientation != GENES_IN_ROWS:
        names = list(matrix.variables)
        leading = [name for name in names[2:LEADING_COLUMNS] if identifiers.is_id_name(name)]
        shared = [name for name in sheet.variables if name in matrix.variables]
        candidates = dict.fromkeys([*names[:2], *leading, *shared, names[-1]])
        axes += [(name, matrix.get_text(name)) for name in candidates]
    return axes


def _get_aliases(grid: Grid) -> list[Axis]:
    """Return the columns of the embedded sheet, such as GEO's titles, that identify samples."""
    if grid.sheet is None:
        return []
    columns = map(grid.sheet.get_column, range(1, len(grid.sheet.header)))
    return [
        (grid.id_column, ids) if grid.id_column else (None, _align_to_header(grid, ids))
        for ids in columns
        if len(set(ids)) == len(ids)
    ]


def _align_to_header(grid: Grid, ids: np.ndarray) -> np.ndarray:
    aligned = np.full(len(grid.header), "", dtype=object)
    aligned[grid.sample_columns or slice(None)] = ids
    return aligned


def _get_id_columns(sheet: View, grid: Grid, options: ReadOptions) -> dict[str, np.ndarray]:
    """Return the sheet's columns that could hold sample ids."""
    names = list(sheet.variables)
    if options.id_column is not None:
        names = [find_column(options.id_column, names, option="--id", source=sheet.grid.source)]
    columns = {}
    for name in names:
        ids = sheet.get_text(name)
        # The row numbers that R and pandas write would join the two files by position.
        is_unnamed = options.id_column is None and not sheet.grid.header[sheet.variables[name]]
        if is_unnamed and identifiers.is_row_counter(
            sorted(ids, key=lambda text: (len(text), text))
        ):
            continue
        # A column of classes or ages has too many repeats.
        if len(set(ids) - {""}) > len(ids) / 2:
            columns[name] = _strip_layer(ids, grid, sheet.grid.source)
    return columns


def _strip_layer(ids: np.ndarray, grid: Grid, sheet_source: str) -> np.ndarray:
    """Return ids without the name of the table's layer, as in "LFQ intensity S01"."""
    if grid.orientation != GENES_IN_ROWS or grid.sample_columns is None:
        return ids
    for layer in grid.layers:
        pattern = re.compile(r"[\W_]".join((*split_tokens(layer), "(?=.)")), re.IGNORECASE)
        stripped = np.array([pattern.sub("", name, count=1) for name in ids], dtype=object)
        if all(map(pattern.match, filter(None, ids))) and set(stripped) & set(grid.header):
            if layer != grid.layer:
                raise InputError(
                    f"{sheet_source} names the {layer!r} columns of {grid.source}, but the layer "
                    f"is {grid.layer!r}. Give --layer {layer!r}."
                )
            return stripped
    return ids


def _find_pairings(
    match: Callable[[Axis, str, np.ndarray], Pairing | None],
    axes: list[Axis],
    columns: dict[str, np.ndarray],
) -> list[Pairing]:
    pairings = (match(axis, name, ids) for axis in axes for name, ids in columns.items())
    return [pairing for pairing in pairings if pairing is not None]


def _match_equal(axis: Axis, column: str, listed: np.ndarray) -> Pairing | None:
    ids, entries = set(axis[1]) - {""}, set(listed) - {""}
    if 2 * len(ids & entries) < min(len(ids), len(entries)):
        return None
    return _match_rewritten(axis, column, listed)


def _match_rewritten(axis: Axis, column: str, listed: np.ndarray) -> Pairing | None:
    return _create_pairing(axis, column, listed, match_names(list(axis[1]), list(listed)))


def _match_partial(axis: Axis, column: str, listed: np.ndarray) -> Pairing | None:
    ids, entries = list(axis[1]), list(listed)
    if axis[0] is not None and not _may_hold_ids(ids, len(entries)):
        return None
    is_by_patient = bool(_PATIENT_COLUMN.search(column) or _PATIENT_BARCODE.fullmatch(entries[0]))
    rows = match_contained_ids(ids, entries, prefix_only=is_by_patient)
    if is_by_patient and max(rows) < 0:
        is_by_patient, rows = False, match_contained_ids(ids, entries)
    if max(rows) < 0:
        indices = match_contained_ids(entries, ids)
        counts = Counter(indices)
        inverse = {index: row for row, index in enumerate(indices) if counts[index] == 1}
        rows = [inverse.get(index, -1) for index in range(len(ids))]
    if pairing := _create_pairing(axis, column, listed, rows):
        pairing.is_partial, pairing.is_by_patient = True, is_by_patient
    return pairing


def _may_hold_ids(cells: list[str], sheet_size: int) -> bool:
    """Return whether a column is distinct text, and not a list of genes far longer than a sheet."""
    if len(cells) > _MAX_SAMPLES_PER_ROW * sheet_size or len(set(cells)) <= len(cells) / 2:
        return False
    return any(np.isnan(parse_float(cell)) for cell in cells[:10] if cell not in MISSING)


def _create_pairing(axis: Axis, column: str, listed: np.ndarray, rows: list[int]) -> Pairing | None:
    name, ids = axis
    rows = [row if text else -1 for row, text in zip(rows, ids, strict=True)]
    if not (shared := len(set(rows) - {-1})):
        return None
    # A header has a corner cell.
    count = len(ids) if name else np.count_nonzero(ids[rows[0] < 0 :] != "")
    coverage = sum(row >= 0 for row in rows) / min(count, len(listed))
    return Pairing(column, name, rows, shared / (count + len(listed) - shared), coverage)


def _validate_unambiguous(best: Pairing, other: Pairing, grid: Grid, sheet: Grid) -> None:
    if (other.matrix_column is None) != (best.matrix_column is None):
        raise InputError(
            f"The ids in {sheet.source} match both the header and a column of {grid.source}. "
            f"Give --orientation {GENES_IN_ROWS} or --orientation {SAMPLES_IN_ROWS}."
        )
    if other.sheet_column != best.sheet_column and best.sheet_column != sheet.id_column:
        raise InputError(
            f"Both {best.sheet_column!r} and {other.sheet_column!r} in {sheet.source} match "
            f"the samples of {grid.source}, in different ways. Choose one with --id."
        )
    is_declared = best.matrix_column in (best.sheet_column, grid.id_column)
    if other.matrix_column != best.matrix_column and not is_declared:
        raise InputError(
            f"Both {best.matrix_column!r} and {other.matrix_column!r} in {grid.source} match the "
            f"ids in {sheet.source}. Rename the right one to {best.sheet_column!r}."
        )


def _validate_one_to_one(pairing: Pairing, ids: np.ndarray, sheet: View, source: str) -> None:
    row, count = Counter(row for row in pairing.rows if row >= 0).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{sheet.get_text(pairing.sheet_column)[row]!r} in {sheet.grid.source} matches "
            f"{format_names(ids[np.array(pairing.rows) == row])} in {source}. "
            "Give each of these its own row in the sheet, under its full name."
        )
