"""The directory that a command writes into: claimed first, never overwritten or half-written."""

import errno
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import pandas as pd

from skewtune.errors import InputError
from skewtune.storage import claims
from skewtune.storage.json_text import format_json, normalise_json
from skewtune.storage.migrations import runs as version_1
from skewtune.storage.safe_csv import write_csv
from skewtune.storage.stored_run import (
    FORMAT_VERSION,
    SETTINGS_FILE,
    SUMMARY_FILE,
    StoredRun,
    find_run,
)

_PACKAGES = "skewtune ray numpy scipy pandas scikit-learn imbalanced-learn numba"
_RESERVED_NAMES = (SETTINGS_FILE, SUMMARY_FILE, "report.html", "tune")
_RESUMABLE_COMMANDS = ("search", "compare", "fit", "reproduce")
_STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def get_package_versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES.split()}


class RunDirectory:
    """One run's ``--out``, as a context manager to be entered before any work.

    Entering creates the directory, locks it, checks what it holds and records the settings. If the
    block fails before writing anything, all of that is undone. ``summary.json`` is written last,
    so it marks a finished run.

    Parameters
    ----------
    path
        By default the first of ``skewtune-COMMAND``, ``skewtune-COMMAND-2``, ... that is free.
    settings
        Whatever decides the results. Resuming with other settings is refused.
    data
        Each table's name and fingerprint.
    writes
        The command's own file names, none of which may exist already.
    resume
        Continue the run in the directory, or start one if there is none.
    resumable
        Whether messages may suggest ``--resume``. By default, whether ``command`` has that option.

    Attributes
    ----------
    path : Path
        Absolute. A default name is final only after entry.
    stored : StoredRun or None
        After entry, the run that is being resumed.
    notes : list of str
        Statements about restarts and changed package versions, for the report.
    """

    def __init__(
        self,
        path: str | Path | None,
        command: str,
        *,
        settings: Mapping[str, Any],
        data: Mapping[str, str],
        writes: Sequence[str] = (),
        resume: bool = False,
        resumable: bool | None = None,
    ) -> None:
        if path is None and resume:
            raise InputError("--resume needs the directory of the run to continue; give --out.")
        self._has_default_name = path is None
        candidates = claims.iterate_numbered_paths(Path(f"skewtune-{command}"))
        self._set_path(next(p for p in candidates if not p.exists()) if path is None else path)
        self.stored: StoredRun | None = None
        self.notes: list[str] = []
        self._stored_settings = b""
        self._command = command
        self._settings: dict[str, Any] = normalise_json(settings)
        self._data = dict(data)
        self._versions = get_package_versions()
        self._earlier_versions: list[dict[str, str]] = []
        self._reserved_names = (*_RESERVED_NAMES, *writes)
        self._resume = resume
        self._resumable = command in _RESUMABLE_COMMANDS if resumable is None else resumable

    @property
    def finished(self) -> bool:
        return (self.path / SUMMARY_FILE).exists()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self._has_default_name:
                self._set_path(stack.enter_context(claims.claim_default_directory(self._command)))
            # A finished run is only read, so it needs no lock and may be read-only.
            if not self.finished:
                stack.enter_context(claims.lock_directory(self.path, self.display_path))
            self.stored = find_run(self.path) if self._resume else None
            if self.stored is None:
                self._validate_unused()
                stack.enter_context(self._undo_failed_start())
                self._write_settings()
            else:
                self._resume_run(self.stored)
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        self._exit_stack.__exit__(kind, error, traceback)
        if isinstance(error, OSError) and error.errno in _STORAGE_ERRNOS:
            raise self._make_write_error(
                error.filename or f"to {self.display_path}", error
            ) from error

    @contextmanager
    def stage_file(self, name: str) -> Iterator[Path]:
        """Yield a temporary path to write to, which is renamed to ``name`` once it is complete."""
        final_path = self.path / name
        partial_path = final_path.with_name(f".{final_path.name}.partial")
        try:
            final_path.parent.mkdir(exist_ok=True, parents=True)
            partial_path.unlink(missing_ok=True)
            yield partial_path
            with partial_path.open("ab") as file:
                os.fsync(file.fileno())
            partial_path.replace(final_path)
        except (OSError, InputError) as error:
            cause = error if isinstance(error, OSError) else error.__cause__
            if not isinstance(cause, OSError):
                raise
            raise self._make_write_error(Path(self.display_path, name), cause) from cause
        finally:
            with suppress(OSError):
                partial_path.unlink()

    def write_text(self, name: str, text: str) -> None:
        with self.stage_file(name) as path:
            path.write_text(text, encoding="utf-8")

    def write_parquet(self, name: str, frame: pd.DataFrame) -> None:
        with self.stage_file(name) as path:
            frame.to_parquet(path, index=False, compression="zstd")

    def write_csv(self, name: str, frame: pd.DataFrame) -> None:
        with self.stage_file(name) as path:
            write_csv(path, frame)

    def write_summary(self, result: Mapping[str, Any]) -> None:
        """Write ``summary.json``, which marks the run as finished."""
        self.write_text(SUMMARY_FILE, format_json(self._make_record() | {"result": result}))

    def restart_run(self, reason: str) -> None:
        """Move an unfinished run's files into a subdirectory, say so, and start again.

        ``reason`` completes the sentence "... cannot be continued, because". Nothing happens if
        there is no stored run, it is finished, or it was restarted already.
        """
        if self.stored is None or self.stored.finished:
            return
        patterns = (*self._reserved_names, *version_1.WORK_FILE_PATTERNS)
        paths = {path for pattern in patterns for path in self.path.glob(pattern)}
        try:
            stem = self.path / f"version-{self.stored.format_version}"
            archive = claims.create_numbered_directory(stem)
            # settings.json is replaced last, so a crash leaves a run that restarts again.
            (archive / SETTINGS_FILE).write_bytes(self._stored_settings)
            for path in paths - {self.path / SETTINGS_FILE}:
                path.rename(archive / path.name)
        except OSError as error:
            raise self._make_write_error(f"to {self.display_path}", error) from error
        self.stored, self._earlier_versions, self.notes = None, [], []
        self._add_note(
            f"The interrupted run cannot be continued, because {reason}. Its files are kept in "
            f"{archive.name}/, and it is recomputed under its stored settings."
        )
        self._write_settings()

    def _set_path(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.display_path = str(path)

    def _make_record(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "command": self._command,
            "settings": self._settings,
            "data": self._data,
            "versions": self._versions,
            "earlier_versions": self._earlier_versions,
            "notes": self.notes,
        }

    def _write_settings(self) -> None:
        record = self._make_record()
        if stored := self.stored:
            # The work files keep their format until `restart_run` moves them.
            record |= {"format_version": stored.format_version, "settings": stored.settings}
        self.write_text(SETTINGS_FILE, format_json(record))

    def _add_note(self, note: str) -> None:
        self.notes.append(note)
        print(note, file=sys.stderr)

    def _make_write_error(self, target: str | Path, error: OSError) -> InputError:
        remedy = "Free some space" if error.errno in _STORAGE_ERRNOS[:2] else "Correct that"
        has_work = self._resumable and (self.path / SETTINGS_FILE).exists()
        retry = (
            f" and repeat the command with --out {self.display_path} --resume" if has_work else ""
        )
        return InputError(
            f"Cannot write {target} ({claims.describe_os_error(error)}). "
            f"{remedy}{retry}, or choose another --out."
        )

    @contextmanager
    def _undo_failed_start(self) -> Iterator[None]:
        """Undo a start that fails before any work, so that the corrected command can run."""
        existing = set(self.path.iterdir())
        try:
            yield
        except BaseException:
            with suppress(OSError):
                settings_path = self.path / SETTINGS_FILE
                added = set(self.path.iterdir()) - existing - {settings_path}
                if all(map(_is_empty, added)):
                    for path in added:
                        path.rmdir() if path.is_dir() else path.unlink()
                    settings_path.unlink()
            raise

    def _validate_unused(self) -> None:
        taken = [name for name in self._reserved_names if (self.path / name).exists()]
        if not taken:
            return
        remedy = "Choose"
        with suppress(InputError):
            run = find_run(self.path)
            if self._resumable and run and not run.finished and run.command == self._command:
                remedy = "Add --resume to continue that run, or choose"
        raise InputError(
            f"{self.display_path} already holds results ({taken[0]}). {remedy} another --out."
        )

    def _resume_run(self, run: StoredRun) -> None:
        if not run.finished:
            # Recording new package versions rewrites the file, and a restart archives the original.
            self._stored_settings = (self.path / SETTINGS_FILE).read_bytes()
        is_reread = run.format_version == 1 and version_1.is_table_read_differently(
            run, self._settings, self._data
        )
        self._validate_same_run(run, compare_data=not is_reread)
        self.notes, self._earlier_versions = list(run.notes), list(run.earlier_versions)
        if is_reread and run.finished:
            self._add_note(
                f"These are the stored results of version 1, which read {', '.join(run.data)} with "
                "other contents, classes or groups. To recompute them, choose another --out."
            )
        elif is_reread:
            self.restart_run("the table's contents, classes or groups are now read differently")
        elif not run.finished and run.versions != self._versions:
            self._earlier_versions.append(run.versions)
            changes = [
                f"{name} {run.versions.get(name)} and then {current}"
                for name, current in self._versions.items()
                if run.versions.get(name) != current
            ]
            self._add_note(f"The run was resumed under other versions: {', '.join(changes)}.")
            self._write_settings()

    def _validate_same_run(self, run: StoredRun, *, compare_data: bool) -> None:
        names = list(run.settings | self._settings)
        if run.format_version == 1:
            names = version_1.select_comparable_settings(run, self._settings)
        changes = [
            f"{name} was {run.settings.get(name)!r} and is now {self._settings.get(name)!r}"
            for name in names
            if run.settings.get(name) != self._settings.get(name)
        ]
        # By fingerprint alone: a table may have been renamed.
        if compare_data and list(run.data.values()) != list(self._data.values()):
            changes.append(f"the data differ from the {', '.join(run.data)} that it read")
        if run.command != self._command:
            changes = [f"the command was {run.command!r} and is now {self._command!r}"]
        if changes:
            raise InputError(
                f"Cannot resume {self.display_path}: {'; '.join(changes)}.\n"
                "Repeat the first run's table and options, or choose another --out."
            )


def _is_empty(path: Path) -> bool:
    return not (any(path.iterdir()) if path.is_dir() else path.stat().st_size)
