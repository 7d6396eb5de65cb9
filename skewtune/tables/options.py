"""Read options and size limits."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from skewtune.errors import InputError

MAX_CELLS = 300_000_000
MAX_COLUMNS = 1_000_000
MAX_FILE_BYTES = 8 * 2**30
MAX_WORKBOOK_BYTES = 200 * 2**20

SAMPLES_IN_ROWS = "samples-in-rows"
GENES_IN_ROWS = "genes-in-rows"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options that resolve what a file leaves ambiguous.

    Parameters
    ----------
    id_column : str, optional
        The column of sample ids, in the sheet if there is one.
    orientation : {"samples-in-rows", "genes-in-rows"}, optional
    categorical : sequence of str
        Features to read as categories, whatever they look like.
    keep : sequence of str
        Features that look like ids or dates but are not.
    missing : sequence of str
        Additional missing markers. Those that are numbers match by value.
    skip_unlabelled : bool
        Leave out samples that have no label, instead of refusing them.
    encoding : str
        The encoding of text files.
    delimiter : str, optional
        One character, or "tab".
    decimal : {".", ","}, optional
    header : bool
        False if the table has no row of names; its columns are then column1, column2 and so on.
    worksheet, labels_worksheet : str, optional
        The worksheet to read in the table's workbook, and in the sheet's.
    layer : str, optional
        The matrix to read in a file that has several: a MaxQuant quantity, an AnnData layer, a
        MetaPhlAn rank or an R object.
    """

    id_column: str | None = None
    orientation: str | None = None
    categorical: Sequence[str] = ()
    keep: Sequence[str] = ()
    missing: Sequence[str] = ()
    skip_unlabelled: bool = False
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    header: bool = True
    worksheet: str | None = None
    labels_worksheet: str | None = None
    layer: str | None = None

    def __post_init__(self) -> None:
        for field in ("categorical", "keep", "missing"):
            object.__setattr__(self, field, coerce_names(getattr(self, field)))
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and len(self.delimiter.encode()) != 1:
            raise InputError(f"--delimiter takes one character or 'tab', not {self.delimiter!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.orientation not in (None, SAMPLES_IN_ROWS, GENES_IN_ROWS):
            raise InputError(
                f"--orientation takes {SAMPLES_IN_ROWS} or {GENES_IN_ROWS}, "
                f"not {self.orientation!r}."
            )
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(
                f"There is no encoding {self.encoding!r}. Usual ones are cp1252 and utf-16."
            ) from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)


def coerce_names(names: str | int | Iterable[str | int]) -> tuple[str, ...]:
    """Return one name, or several, as a tuple of text."""
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names))


def validate_size(source: str, n_rows: float, n_columns: int) -> None:
    """Raise an `InputError` if a table exceeds `MAX_CELLS` or `MAX_COLUMNS`."""
    if n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS:
        raise InputError(
            f"{source} is past the limit of {MAX_CELLS:,} cells and {MAX_COLUMNS:,} columns. "
            "Filter its features or samples first."
        )
