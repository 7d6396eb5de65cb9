"""A file's header and cells, with the roles that its format declares."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.tables.cells import NumberStyle, detect_number_style, format_cell, parse_numbers
from skewtune.tables.names import normalise_text
from skewtune.tables.options import ReadOptions


@dataclass
class Grid:
    """A header and the unparsed cells under it.

    Cells stay text until ids and labels have been extracted, so that ``007`` is preserved in
    either orientation. Declared roles are defaults, which the user's options override.

    Attributes
    ----------
    source : str
        The file name, for messages.
    header : list of str
    blocks : list of pyarrow.Array
        Each holds consecutive rows in column-major order, so that a cell costs the same in a
        wide table as in a tall one.
    stored : DataFrame
        The columns that the format stores as numbers, by index. They are not in ``blocks``.
    semicolons : bool
        Whether the delimiter is a semicolon, which suggests decimal commas.
    label, positive : str or None
        The declared label variable and its positive class.
    categorical : sequence of str
        The declared categorical columns.
    levels : dict
        The declared levels of columns. A declared level is never a missing marker.
    orientation : str or None
        The declared orientation.
    sample_columns : list of int or None
        The indices of the declared sample columns, if features are in rows.
    id_column, group_column : str or None
        The declared columns of sample ids and of subjects.
    metadata_columns : dict
        The variables that are declared not to be features, each with the reason.
    sheet : Grid or None
        The embedded phenotype sheet: a row per sample, in order, with the ids first.
    is_positional : bool
        Whether this is a sheet without ids, whose rows follow the order of the samples.
    layer : str or None
        The matrix that was read, of the file's ``layers``.
    """

    source: str
    header: list[str]
    blocks: list[pa.Array]
    stored: pd.DataFrame = field(default_factory=pd.DataFrame)
    semicolons: bool = False
    label: str | None = None
    positive: str | None = None
    categorical: Sequence[str] = ()
    levels: dict[str, Collection[str]] = field(default_factory=dict)
    orientation: str | None = None
    sample_columns: list[int] | None = None
    id_column: str | None = None
    group_column: str | None = None
    metadata_columns: dict[str, str] = field(default_factory=dict)
    sheet: Grid | None = None
    is_positional: bool = False
    layer: str | None = None
    layers: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._update_offsets()

    def _update_offsets(self) -> None:
        self._is_text = np.ones(len(self.header), dtype=bool)
        self._is_text[self.stored.columns.to_numpy(dtype=int)] = False
        self._slots = np.cumsum(self._is_text) - 1
        width = max(1, int(self._is_text.sum()))
        self._starts = np.cumsum([0, *(len(block) // width for block in self.blocks)])
        self.n_rows = max(int(self._starts[-1]), len(self.stored))

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str, label: str | None = None) -> Grid:
        """Return the grid of a typed table; a named or text index becomes its first column."""
        header = [normalise_text(format_cell(name)) for name in frame.columns]
        if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
            header = [format_cell(name) for name in frame.index.names] + header
            frame = frame.reset_index(allow_duplicates=True)
        frame = frame.set_axis(range(len(header)), axis=1)
        numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], dtype=bool)
        texts = [format_column(frame[position]) for position in np.flatnonzero(~numeric)]
        blocks = [pa.array(np.concatenate(texts), pa.large_string())] if texts else []
        declared = [
            name
            for name, dtype in zip(header, frame.dtypes, strict=True)
            if isinstance(dtype, pd.CategoricalDtype)
        ]
        return cls(source, header, blocks, frame.loc[:, numeric], label=label, categorical=declared)

    def get_column(self, position: int, limit: int | None = None) -> np.ndarray:
        """Return a column's text without surrounding spaces, or its first ``limit`` cells."""
        if not self._is_text[position]:
            return format_column(self.stored[position].iloc[:limit])
        return _trim_cells(self._get_cells(position)[:limit])

    def find_rows(self, position: int, pattern: str) -> np.ndarray:
        """Return a mask of the rows whose text in a column matches a regular expression."""
        if not self._is_text[position]:
            return np.zeros(self.n_rows, dtype=bool)
        matches = pc.match_substring_regex(self._get_cells(position), pattern)
        return matches.to_numpy(zero_copy_only=False, writable=True)

    def _get_cells(self, position: int) -> pa.Array:
        slot = self._slots[position]
        parts = [block.slice(slot * height, height) for block, _, height in self._iterate_blocks()]
        return pa.concat_arrays(parts) if parts else pa.array([], pa.string())

    def get_row(self, position: int) -> np.ndarray:
        """Return a row's text, without surrounding spaces."""
        cells = np.empty(len(self.header), dtype=object)
        if self.blocks:
            index = np.searchsorted(self._starts, position, side="right") - 1
            block, height = self.blocks[index], self._starts[index + 1] - self._starts[index]
            indices = np.arange(position - self._starts[index], len(block), height)
            cells[self._is_text] = _trim_cells(block.take(indices))
        if not self.stored.empty:
            cells[~self._is_text] = format_column(self.stored.iloc[position])
        return cells

    def keep_rows(self, mask: np.ndarray) -> None:
        """Remove the rows where ``mask`` is false."""
        for index, (block, start, height) in enumerate(self._iterate_blocks()):
            if not (selected := mask[start : start + height]).all():
                self.blocks[index] = block.filter(np.tile(selected, len(block) // height))
        self.blocks = [block for block in self.blocks if len(block)]
        if len(self.stored):
            self.stored = self.stored[mask]
        self._update_offsets()

    def keep_columns(self, positions: Sequence[int]) -> None:
        """Keep only the columns at ``positions``, in that order."""
        columns = np.array(positions)
        is_text = self._is_text[columns]
        for index, (block, _, height) in enumerate(self._iterate_blocks()):
            self.blocks[index] = _select_columns(block, self._slots[columns[is_text]], height)
        self.blocks = [block for block in self.blocks if len(block)]
        self.stored = self.stored[columns[~is_text]].set_axis(np.flatnonzero(~is_text), axis=1)
        self.header = [self.header[position] for position in positions]
        self._update_offsets()

    def set_column(self, position: int, cells: np.ndarray) -> None:
        """Replace a column's text."""
        if not self._is_text[position]:
            column = np.where(cells == "", np.array(None), cells)
            self.stored[position] = pd.Series(column, self.stored.index, dtype=object)
            return
        slot = self._slots[position]
        for index, (block, start, height) in enumerate(self._iterate_blocks()):
            column = pa.array(cells[start : start + height], block.type)
            parts = [block[: slot * height], column, block[(slot + 1) * height :]]
            self.blocks[index] = pa.concat_arrays(parts)

    def append_rows(self, names: Sequence[str], fill: str) -> None:
        """Append a row for each of ``names``, with ``fill`` after its first column."""
        cells = [*names, *[fill] * (len(names) * (int(self._is_text.sum()) - 1))]
        self.blocks.append(pa.array(cells, self.blocks[0].type))
        if len(self.stored):
            rows = pd.DataFrame(float(fill), range(len(names)), self.stored.columns)
            self.stored = pd.concat([self.stored, rows], ignore_index=True)
        self._update_offsets()

    def detect_style(self, columns: np.ndarray, options: ReadOptions) -> NumberStyle:
        """Return the number style of these columns."""
        if options.decimal:
            return NumberStyle(options.decimal, thousands=True)
        slots = self._slots[columns[self._is_text[columns]]]
        blocks = (
            _select_columns(block, slots, height) for block, _, height in self._iterate_blocks()
        )
        return detect_number_style(blocks, semicolons=self.semicolons, source=self.source)

    def read_numbers(
        self, columns: np.ndarray, style: NumberStyle, missing: Sequence[str], *, release: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the values in these columns, and a mask of the non-numeric cells.

        With ``release``, the text of rows that are all numbers is freed block by block, so that a
        large matrix is never in memory twice.
        """
        # Column-major suits pandas; a matrix that is about to be transposed is filled row-major.
        values = np.empty((self.n_rows, len(columns)), order="C" if release else "F")
        is_invalid = np.zeros(values.shape, dtype=bool)
        is_text = self._is_text[columns]
        if not is_text.all():
            values[:, ~is_text] = self.stored[columns[~is_text]].to_numpy(float, na_value=np.nan)
        if not is_text.any():
            return values, is_invalid
        slots = self._slots[columns[is_text]]
        destination = slice(None) if is_text.all() else is_text
        for index, (block, start, height) in enumerate(self._iterate_blocks()):
            parsed, unparsed = parse_numbers(_select_columns(block, slots, height), style, missing)
            values[start : start + height, destination] = parsed.reshape(-1, height).T
            if unparsed is not None:
                is_invalid[start : start + height, destination] = unparsed.reshape(-1, height).T
            elif release:
                self.blocks[index] = None
                pa.default_memory_pool().release_unused()
        return values, is_invalid

    def _iterate_blocks(self) -> Iterator[tuple[pa.Array, int, int]]:
        return zip(self.blocks, self._starts[:-1], np.diff(self._starts), strict=True)


def format_column(column: pd.Series) -> np.ndarray:
    """Return a typed column as text, empty where a cell is missing."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        codes, distinct = pd.factorize(column.map(str))
    return np.array(
        [*(normalise_text(format_cell(value)) for value in distinct.tolist()), ""], object
    )[codes]


def _trim_cells(cells: pa.Array) -> np.ndarray:
    if pc.string_is_ascii(cells).false_count:
        return np.array([normalise_text(cell) for cell in cells.to_pylist()], dtype=object)
    return pc.utf8_trim_whitespace(cells).to_numpy(zero_copy_only=False)


def _select_columns(block: pa.Array, slots: np.ndarray, height: int) -> pa.Array:
    """Return some of a block's columns, copying nothing if they are adjacent."""
    if not len(slots):
        return block[:0]
    runs = np.split(slots, np.flatnonzero(np.diff(slots) != 1) + 1)
    parts = [block.slice(run[0] * height, len(run) * height) for run in runs]
    return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)
