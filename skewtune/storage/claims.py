"""Exclusive use of an output directory, and its removal after a start that wrote nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from skewtune.errors import InputError

LOCK_FILE = ".lock"


def iterate_numbered_paths(stem: Path) -> Iterator[Path]:
    """Yield ``stem``, ``stem-2``, ``stem-3``, ..."""
    yield stem
    yield from (stem.with_name(f"{stem.name}-{number}") for number in count(2))


def create_numbered_directory(stem: Path) -> Path:
    """Create the first of `iterate_numbered_paths` that is free; concurrent calls get their own."""
    paths = iterate_numbered_paths(stem)
    while True:
        with suppress(FileExistsError):
            (path := next(paths)).mkdir()
            return path


@contextmanager
def claim_default_directory(command: str) -> Iterator[Path]:
    """Create ``skewtune-COMMAND``, or the next free ``-2``, ``-3``; remove it if it stays empty."""
    stem = Path(f"skewtune-{command}")
    try:
        path = create_numbered_directory(stem)
    except OSError as error:
        raise make_claim_error(str(stem), error) from None
    try:
        yield path
    finally:
        with suppress(OSError):
            path.rmdir()


@contextmanager
def lock_directory(path: Path, display_path: str) -> Iterator[None]:
    """Create ``path`` and lock it. What was created for that is removed if nothing else is left."""
    created = list(takewhile(lambda item: not os.path.lexists(item), (path, *path.parents)))
    lock = FileLock(path / LOCK_FILE)
    try:
        try:
            path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another run is using {display_path}; choose another --out."
            ) from None
        except OSError as error:
            raise make_claim_error(display_path, error) from None
        try:
            yield
        finally:
            # Unlinked while held: filelock discards a lock that it took on an unlinked file.
            with suppress(OSError):
                (path / LOCK_FILE).unlink()
            lock.release()
    finally:
        for directory in created:
            with suppress(OSError):
                directory.rmdir()


def describe_os_error(error: OSError) -> str:
    """Return the system's short text for the error; Arrow's own runs to several clauses."""
    return os.strerror(error.errno) if error.errno else str(error)


def make_claim_error(display_path: str, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to {display_path} ({describe_os_error(error)}); choose another --out."
    )
