"""A grid as samples and variables, in either orientation."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_count, format_names
from skewtune.tables.annotations import LEADING_COLUMNS, find_name_column, is_feature_annotation
from skewtune.tables.cells import MISSING, NumberStyle, parse_float, parse_numeric_markers
from skewtune.tables.column_types import find_limits, is_malformed_numeric, is_ordinal
from skewtune.tables.grid import Grid
from skewtune.tables.names import deduplicate_names
from skewtune.tables.options import GENES_IN_ROWS, SAMPLES_IN_ROWS, ReadOptions

_MAX_LISTED_MARKERS = 6
_SUMMARY_ROW = re.compile(r"(Grand )?[Tt]otals?|TOTAL|Sum|Summe|Gesamt|Mean|Average|__[A-Za-z_]+")


@dataclass
class View:
    """The indices of the variables and the samples in a grid.

    ``variables`` maps each variable's name to its column, or to its row if ``transposed``;
    ``sample_indices`` lists the samples' rows, or their columns.
    """

    grid: Grid
    options: ReadOptions
    variables: dict[str, int]
    sample_indices: np.ndarray
    transposed: bool = False
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_rows(cls, grid: Grid, options: ReadOptions) -> View:
        """Return the view with a sample in each row. An unnamed first column is called "id"."""
        used = [
            index for index, name in enumerate(grid.header) if name or grid.get_column(index).any()
        ]
        names = [grid.header[index] for index in used]
        if not names[0]:
            names[0] = "row id" if "id" in names else "id"
        variables = dict(zip(deduplicate_names(names, "column"), used, strict=True))
        return cls(grid, options, variables, np.arange(grid.n_rows))

    @classmethod
    def from_columns(
        cls,
        grid: Grid,
        options: ReadOptions,
        *,
        name_column: int | None = None,
        samples: Collection[str] = (),
        drop: Collection[str] = (),
    ) -> View:
        """Return the view with a sample in each column, excluding feature annotations.

        ``name_column`` is the column of gene names, and ``samples`` are known to be samples.
        """
        used = [
            index for index, name in enumerate(grid.header) if name or grid.get_column(index).any()
        ]
        if grid.sample_columns is not None:
            name_column = name_column or 0
            declared = {index for index in grid.sample_columns if grid.header[index] not in drop}
            annotations = set(used) - declared - {name_column}
        else:
            unknown = [index for index in used if grid.header[index] not in samples]
            edges = {*used[:LEADING_COLUMNS], *used[-LEADING_COLUMNS:]}
            if name_column is None:
                candidates = [index for index in unknown if index in edges]
                name_column = find_name_column(grid, candidates, used[0], options)
            annotations = {
                index
                for index in set(unknown) - {name_column}
                if grid.header[index] in drop
                or (index in edges and is_feature_annotation(grid, index, options))
            }
        names = [""] * grid.n_rows if name_column is None else list(grid.get_column(name_column))
        variables = dict(zip(deduplicate_names(names, "row"), range(grid.n_rows), strict=True))
        totals = [name for name in variables if _SUMMARY_ROW.fullmatch(name)]
        variables = {
            name: row
            for name, row in variables.items()
            # A row of units or dashes has neither a name nor a digit, and lies under the header.
            if name not in totals
            and (row or names[0] or re.search(r"\d", "".join(grid.get_row(0))))
        }
        columns = np.array(
            [index for index in used if index != name_column and index not in annotations], int
        )
        if not len(columns):
            raise InputError(f"{grid.source} has no column of numbers. Check --orientation.")
        view = cls(grid, options, variables, columns, transposed=True)
        if named := [grid.header[index] for index in sorted(annotations) if grid.header[index]]:
            view.notes.append(f"Not read as samples: {format_names(named)}.")
        if totals:
            view.notes.append(f"Not read as features: {format_names(totals)}.")
        return view

    @property
    def orientation(self) -> str:
        return GENES_IN_ROWS if self.transposed else SAMPLES_IN_ROWS

    def get_header_ids(self) -> np.ndarray:
        """Return the ids of samples that are in columns."""
        return np.array(self.grid.header, dtype=object)[self.sample_indices]

    def get_text(self, name: str) -> np.ndarray:
        """Return a variable's cells as text."""
        read = self.grid.get_row if self.transposed else self.grid.get_column
        return read(self.variables[name])[self.sample_indices]

    def get_nullable_text(self, name: str, levels: Collection[str] = ()) -> np.ndarray:
        """Return a variable as text, with None where it is missing.

        ``levels``, like the levels that the file declares, are exempt from the built-in markers.
        """
        cells = self.get_text(name)
        markers = set(MISSING).difference(levels, self.grid.levels.get(name, ()))
        markers.update(self.options.missing, [""])
        if values := parse_numeric_markers(self.options.missing):
            markers.update(cell for cell in set(cells) if parse_float(cell) in values)
        return np.array([None if cell in markers else cell for cell in cells], object)

    def read_variables(
        self, names: Sequence[str], categorical: Collection[str], *, numeric: bool = False
    ) -> pd.DataFrame:
        """Return these variables as numbers, or as text where they are categorical.

        ``categorical`` may map each name to its known levels. With ``numeric``, no other variable
        may be text. A transposed grid's text is freed, so it can be read only once.
        """
        levels = categorical if isinstance(categorical, Mapping) else {}
        texts = {
            name: self.get_nullable_text(name, levels.get(name, ()))
            for name in names
            if name in categorical
        }
        rest = [name for name in names if name not in texts]
        indices = np.array([self.variables[name] for name in rest], dtype=int)
        values, is_invalid, style = self._read_numbers(indices)
        has_text = is_invalid.any(axis=0)
        limits: dict[str, list[str]] = {}
        for index in np.flatnonzero(has_text):
            name, column, invalid = rest[index], values[:, index], is_invalid[:, index]
            cells = self.get_nullable_text(name)
            is_numeric = numeric or is_malformed_numeric(cells, column, invalid)
            if (found := find_limits(cells, column, invalid, style, is_numeric)) is not None:
                rows = np.flatnonzero(invalid)[~np.isnan(found)]
                if numeric or len(rows) < len(found) or not is_ordinal(column, found, is_numeric):
                    column[invalid], invalid[rows] = found, False
                    limits[name] = list(cells[rows])
                else:
                    is_numeric = False
            if not invalid.any():
                has_text[index] = False
            elif is_numeric:
                self._validate_no_text_row(is_invalid, int(np.argmax(invalid)))
                raise self._create_number_error(name, cells, invalid, numeric)
            else:
                texts[name] = cells
        if limits:
            examples = dict.fromkeys(chain.from_iterable(limits.values()))
            self.notes.append(
                f"Read {format_count(sum(map(len, limits.values())), 'cell')} of "
                f"{format_names(limits)} as the number at the limit: {format_names(examples)}."
            )
        frame = pd.DataFrame(values, columns=rest, copy=False)
        if not texts:
            return frame
        # One block of objects, since a genotype table has a text column for each of its markers.
        block = pd.DataFrame(np.array(list(texts.values())).T, columns=list(texts), dtype=object)
        return pd.concat([frame.loc[:, ~has_text], block], axis=1)[list(names)]

    def _read_numbers(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, NumberStyle]:
        samples = self.sample_indices
        columns, rows = (samples, indices) if self.transposed else (indices, samples)
        style = self.grid.detect_style(columns, self.options)
        if style.decimal == ",":
            self.notes.append(f"Read the commas in {self.grid.source} as decimal marks.")
        values, is_invalid = self.grid.read_numbers(
            columns, style, self.options.missing, release=self.transposed
        )
        if not np.array_equal(rows, np.arange(self.grid.n_rows)):
            values, is_invalid = values[rows], is_invalid[rows]
        for marker in parse_numeric_markers(self.options.missing):
            values[values == marker] = np.nan
        return (values.T, is_invalid.T, style) if self.transposed else (values, is_invalid, style)

    def _validate_no_text_row(self, is_invalid: np.ndarray, row: int) -> None:
        """Reject a row of labels or units, which ``--missing`` would turn into an empty sample."""
        is_exception = is_invalid[row] & (2 * is_invalid.sum(axis=0) < len(is_invalid))
        if not self.transposed and is_exception.sum() > max(2, len(is_exception) / 2):
            index = self.sample_indices[row]
            name = self.grid.get_row(index)[0]
            raise InputError(
                f"Row {index + 1} of {self.grid.source} has text where the other rows have "
                "numbers. Delete it or, if it holds the labels of samples in columns, "
                + (f"give --target {name!r}." if name else "name it and give --target.")
            )

    def _create_number_error(
        self, name: str, cells: np.ndarray, is_invalid: np.ndarray, numeric: bool
    ) -> InputError:
        first = int(np.argmax(is_invalid))
        sample = self.sample_indices[first]
        where = f"sample {self.grid.header[sample]!r}" if self.transposed else f"row {sample + 1}"
        spellings = list(dict.fromkeys(cells[is_invalid]))
        remedies = ["Correct the values"]
        if len(spellings) <= _MAX_LISTED_MARKERS:
            markers = " ".join(f"--missing {cell!r}" for cell in spellings)
            remedies.append(f"read them as missing with {markers}")
        if not numeric:
            remedies.append(f"give --categorical or --drop {name!r}")
        return InputError(
            f"{name!r} in {self.grid.source} should hold numbers, but "
            f"{format_count(int(is_invalid.sum()), 'cell')} cannot be read as one, first "
            f"{format_names([cells[first]])} in {where}. {', or '.join(remedies)}."
        )
