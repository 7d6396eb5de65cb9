"""What differs when the run to resume has format version 1."""

from collections.abc import Mapping
from typing import Any

from skewtune.storage.stored_run import StoredRun

#: Glob patterns for what an unfinished run holds, apart from the command's result files.
WORK_FILE_PATTERNS = ("journal.jsonl", "evaluations.parquet", "folds", "tune", "tune-interrupted-*")

# These follow from how the table is read, not from an option alone.
_TABLE_SETTINGS = ("classes", "groups")


def select_comparable_settings(run: StoredRun, settings: Mapping[str, Any]) -> list[str]:
    """Return the names of the settings that must equal the stored ones. Others came later."""
    return [name for name in run.settings if name in settings and name not in _TABLE_SETTINGS]


def is_table_read_differently(
    run: StoredRun, settings: Mapping[str, Any], data: Mapping[str, str]
) -> bool:
    """Return whether a run's tables have the same names but other contents now.

    This release finds subject groups, ids and positive classes that version 1 missed, which changes
    an unmodified file's fingerprint. Version 2 would be refused; version 1 is recomputed if it is
    unfinished, and otherwise read as stored.
    """
    if run.finished and run.command == "reproduce":  # It rebuilds its result from the tables.
        return False
    if list(run.data.values()) != list(data.values()):
        return list(run.data) == list(data)
    return any(settings.get(n, run.settings.get(n)) != run.settings.get(n) for n in _TABLE_SETTINGS)
