"""Weka's ARFF, dense and sparse.

SciPy's reader rejects string attributes, sparse rows and non-ASCII levels, and liac-arff rejects
trailing commas, so the grammar is implemented here.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from skewtune.errors import InputError
from skewtune.messages import format_count, format_names
from skewtune.tables import layout
from skewtune.tables.formats.files import open_text
from skewtune.tables.grid import Grid
from skewtune.tables.names import normalise_text
from skewtune.tables.options import SAMPLES_IN_ROWS, ReadOptions, validate_size

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# Weka separates values by any run of commas and whitespace.
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,%{{}}]+")
# Other writers leave values with inner spaces unquoted.
_SPACED_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,%{{}}][^,%{{}}]*")
_ATTRIBUTE = re.compile(rf"@attribute[\s,]+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_SPECIAL_CHARACTER = re.compile(r"""['"%{]""")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass
class Attribute:
    """A declared column. ``levels`` is empty unless ``kind`` is "nominal"."""

    name: str
    kind: str
    levels: list[str] = field(default_factory=list)


def is_arff(lines: Iterable[str]) -> bool:
    """Return whether the first line that is not a comment declares a relation."""
    first = next((line for _, line in _iterate_lines(lines)), "")
    return first.lower().startswith("@relation")


def read_arff(path: Path, options: ReadOptions) -> Grid:
    """Return an ARFF file's table. Its nominal attributes may hold only declared levels."""
    grid, _ = parse_arff(path, options)
    for index, name in enumerate(grid.header):
        if name in grid.levels:
            declared = {"", *grid.levels[name], *options.missing}
            if undeclared := sorted(set(grid.get_column(index)) - declared):
                raise InputError(
                    f"{name!r} in {path.name} has the value {format_names(undeclared)}, which its "
                    "@attribute line does not declare. Correct the value or declare it."
                )
    return grid


def parse_arff(path: Path, options: ReadOptions) -> tuple[Grid, dict[str, list[str]]]:
    """Return the table, and the values on the header's other ``@`` lines by keyword."""
    attributes: list[Attribute] = []
    directives: dict[str, list[str]] = {}
    rows: list[list[str]] = []
    has_weights = False
    with open_text(path, options.encoding) as text:
        lines = _iterate_lines(text)
        for _, line in lines:
            if line.lower().startswith("@data"):
                break
            if declaration := _ATTRIBUTE.match(line):
                attributes.append(_parse_attribute(declaration, path.name))
            elif tokens := _split_tokens(line):
                directives[tokens[0].lower()] = list(map(_unquote, tokens[1:]))
        if not attributes:
            raise ValueError("it has no @attribute lines")
        # An omitted value in a sparse row is 0, which for a nominal attribute is its first level.
        defaults = [
            next(iter(item.levels), "0" if item.kind == "numeric" else "") for item in attributes
        ]
        for number, line in lines:
            row, weight = _parse_row(line, defaults)
            if row is None:
                raise InputError(
                    f"Line {number} of {path.name} does not list one value for each of its "
                    f"{format_count(len(attributes), 'attribute')}. Correct that line."
                )
            rows.append(row)
            has_weights |= weight
            validate_size(path.name, len(rows), len(attributes))
    header = [item.name for item in attributes]
    grid = layout.assemble_grid(path.name, header, [layout.build_block(rows)])
    grid.orientation = SAMPLES_IN_ROWS
    grid.levels = {item.name: item.levels for item in attributes if item.kind == "nominal"}
    grid.categorical = list(grid.levels)
    grid.metadata_columns = {item.name: "dates" for item in attributes if item.kind == "date"}
    grid.label = next((name for name in grid.levels if name.lower() == "class"), header[-1])
    if has_weights:
        grid.notes.append(f"Ignored the instance weights in {path.name}.")
    return grid, directives


def _iterate_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.strip(",\x1a") and not line.startswith("%"):
            yield number, line


def _parse_attribute(declaration: re.Match[str], source: str) -> Attribute:
    name, definition = normalise_text(_unquote(declaration[1])), declaration[2]
    if definition.startswith("{"):
        tokens = _split_tokens(definition, _SPACED_TOKEN if "," in definition else _TOKEN)
        levels = [token for token in tokens if token not in ("{", "}")]
        levels += [token for token in _split_tokens(definition) if token not in ("{", "}")]
        return Attribute(name, "nominal", [normalise_text(_unquote(level)) for level in levels])
    kind = re.split(r"\W", definition.lower())[0]
    if kind == "relational":
        raise InputError(
            f"{name!r} in {source} is a relational attribute. Flatten it to one row per sample."
        )
    return Attribute(name, kind if kind in ("string", "date") else "numeric")


def _parse_row(line: str, defaults: list[str]) -> tuple[list[str] | None, bool]:
    """Return a data line's values, or None if it is malformed, and whether it has a weight."""
    if not _SPECIAL_CHARACTER.search(line):
        cells = [cell.strip() for cell in line.split(",")]
        if len(cells) == len(defaults):
            return ["" if cell == "?" else cell for cell in cells], False
    for pattern in (_TOKEN, _SPACED_TOKEN):
        tokens = _split_tokens(line, pattern)
        if has_weight := len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            del tokens[-3:]
        if tokens[:1] == ["{"]:
            return _expand_sparse_row(tokens, defaults), has_weight
        if len(tokens) == len(defaults):
            return list(map(_parse_value, tokens)), has_weight
    return None, False


def _expand_sparse_row(tokens: list[str], defaults: list[str]) -> list[str] | None:
    if tokens[-1] != "}" or len(tokens) % 2:
        return None
    row = defaults.copy()
    for index, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not index.isdecimal() or int(index) >= len(row):
            return None
        row[int(index)] = _parse_value(token)
    return row


def _split_tokens(line: str, pattern: re.Pattern[str] = _TOKEN) -> list[str]:
    return [token.rstrip() for token in pattern.findall(line) if not token.startswith("%")]


def _parse_value(token: str) -> str:
    return "" if token == "?" else _unquote(token)


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return _ESCAPE.sub(lambda match: _ESCAPED_CHARACTERS.get(match[1], match[1]), token[1:-1])
