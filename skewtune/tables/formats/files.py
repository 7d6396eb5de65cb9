"""Opening files, compressed or not, and the errors that all readers share."""

import importlib
import io
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import pyarrow as pa

from skewtune.errors import InputError
from skewtune.tables.names import format_suggestion
from skewtune.tables.options import MAX_FILE_BYTES

COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_COMPRESSION_MAGICS = (b"\x1f\x8b", b"BZh", b"\x28\xb5\x2f\xfd")
_CHUNK_BYTES = 2**24


def strip_compression_suffix(path: Path) -> Path:
    """Return a path without a suffix such as ``.gz``."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def validate_file(path: Path, max_bytes: int) -> None:
    """Raise an `InputError` unless ``path`` is a regular file of at most ``max_bytes``."""
    if not path.exists():
        hint = format_suggestion(path.name, [other.name for other in path.parent.glob("*")])
        hint = hint if hint.endswith("?") else "Check the path."
        raise InputError(f"There is no file {path}. {hint}")
    if not path.is_file():
        raise InputError(f"{path} is a directory or a pipe. Give the path of a file.")
    _validate_byte_count(path, path.stat().st_size, max_bytes)


def _validate_byte_count(path: Path, byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        raise InputError(
            f"{path.name} is past the limit of {max_bytes // 2**20:,} MB for its format. "
            "Filter it first, or save it as Parquet."
        )


def read_magic(path: Path) -> bytes:
    """Return the first bytes of a file, without decompressing it."""
    with path.open("rb") as file:
        return file.read(32)


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    """Open a text file, skipping any byte-order mark."""
    stream = pa.input_stream(path, compression=COMPRESSIONS.get(path.suffix.lower()))
    return io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def open_binary(path: Path, max_bytes: int = MAX_FILE_BYTES) -> BinaryIO:
    """Open a binary file for random access. A compressed one is decompressed into memory."""
    compression = COMPRESSIONS.get(path.suffix.lower())
    # In "x.parquet.gz" the suffix usually names the codec of the columns, not of the file.
    if compression is None or not read_magic(path).startswith(_COMPRESSION_MAGICS):
        return path.open("rb")
    content = io.BytesIO()
    with pa.input_stream(path, compression=compression) as stream:
        while content.write(stream.read(_CHUNK_BYTES)):
            _validate_byte_count(path, content.tell(), max_bytes)
    content.seek(0)
    return content


def import_extra(name: str, path: Path) -> ModuleType:
    """Import a library of the ``formats`` extra, which is needed to read ``path``."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(
            f"Reading {path.name} needs the package {name}. "
            "Install it with: pip install 'skewtune[formats]'"
        ) from None


def create_read_error(path: Path, error: Exception) -> InputError:
    """Return the error for a file that its reader rejects."""
    reason = str(error).partition("\n")[0][:120] or type(error).__name__
    return InputError(
        f"Cannot read {path.name} ({reason}). "
        "Check that it is complete and has the right extension."
    )
