"""An append-only record of evaluations, from which a killed search is resumed.

The file has one JSON object per line, and a line counts once its newline is written. Line 1 holds
``format_version`` and the package ``versions``; each later line holds a `Record`. Every line ends
with ``checksum``, the CRC-32 of its line number and its other fields.
"""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock

from skewtune.errors import InputError
from skewtune.search.cluster.versions import SCORING_LIBRARIES, get_versions

FORMAT_VERSION = 2

_CHECKSUM_KEY = b',"checksum":'


class Record(NamedTuple):
    """Evaluations of one swarm whose scores arrived together."""

    swarm: int
    #: How many proposals the swarm had made by then, which an asynchronous replay must match.
    asked: int
    ids: list[int]
    scores: list[float]
    configs: list[dict[str, Any]]


class StaleJournalError(InputError):
    """The journal is intact, but this installation proposes or scores its candidates differently.

    ``reason`` completes the sentence "The run cannot be continued, because".
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"The search cannot be continued, because {self.reason}. Choose another --out."


class Journal:
    """The journal at ``path``. Reading never changes the file."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read_lines(self) -> list[bytes]:
        """Return the terminated lines, without their newlines. An absent file has none."""
        return self.path.read_bytes().split(b"\n")[:-1] if self.path.exists() else []

    def read_records(self) -> list[Record]:
        """Return the records, or raise `InputError` if a terminated line is damaged."""
        lines = self.read_lines()
        if lines:
            self._parse_header(lines[0])
        return [Record(**self._parse_line(line, n)) for n, line in enumerate(lines[1:], 2)]

    def has_current_versions(self) -> bool:
        """Return whether the journal was started under the packages that are installed now."""
        lines = self.read_lines()
        return not lines or self._parse_header(lines[0]) == _make_header()

    @contextmanager
    def open_writer(self) -> Iterator[Callable[[Record], None]]:
        """Lock the journal, drop an unterminated last line, and yield a function that appends."""
        # On a cluster, a killed driver's trial outlives it by a moment.
        with FileLock(self.path.with_name(".journal.lock")), self.path.open("a+b") as file:
            file.seek(0)
            content = file.read()
            line_count = content.count(b"\n")
            file.truncate(content.rfind(b"\n") + 1)
            del content

            def append_record(record: Record) -> None:
                nonlocal line_count
                for fields in [record._asdict()] if line_count else _list_lines([record]):
                    line_count += 1
                    file.write(_format_line(fields, line_count))
                file.flush()

            yield append_record

    def replace_records(self, records: Iterable[Record]) -> None:
        """Rewrite the journal atomically, under the installed versions."""
        lines = (_format_line(fields, n) for n, fields in enumerate(_list_lines(records), 1))
        partial_path = self.path.with_name(f".{self.path.name}.partial")
        partial_path.write_bytes(b"".join(lines))
        partial_path.replace(self.path)

    def make_damage_error(self, problem: str) -> InputError:
        return InputError(
            f"{self.path} is damaged: {problem}. Nothing was changed. "
            "Restore the file from a backup, or run again with another --out."
        )

    def _parse_header(self, line: bytes) -> dict[str, Any]:
        header = self._parse_line(line, 1)
        if header["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {header['format_version']} and this skewtune "
                f"reads up to {FORMAT_VERSION}; upgrade skewtune."
            )
        return header

    def _parse_line(self, line: bytes, number: int) -> dict[str, Any]:
        body, _, checksum = line.rstrip(b"\r").rpartition(_CHECKSUM_KEY)
        if checksum != b"%d}" % zlib.crc32(body, number):
            raise self.make_damage_error(f"line {number} does not match its checksum")
        return json.loads(body + b"}")


def format_json(value: Any) -> str:
    """Return compact JSON, with any other object as its ``repr``."""
    return json.dumps(value, separators=(",", ":"), default=_convert_object)


def _convert_object(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


def _make_header() -> dict[str, Any]:
    versions = get_versions(["skewtune", *SCORING_LIBRARIES])
    return {"format_version": FORMAT_VERSION, "versions": versions}


def _list_lines(records: Iterable[Record]) -> list[dict[str, Any]]:
    return [_make_header(), *(record._asdict() for record in records)]


def _format_line(fields: dict[str, Any], number: int) -> bytes:
    body = format_json(fields).encode().removesuffix(b"}")
    return body + _CHECKSUM_KEY + b"%d}\n" % zlib.crc32(body, number)
