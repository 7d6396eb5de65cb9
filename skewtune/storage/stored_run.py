"""Read access to a run directory of any format version, without its input tables."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from skewtune.errors import InputError

#: Covers settings.json, summary.json and what ``--resume`` reads.
FORMAT_VERSION = 2
SETTINGS_FILE = "settings.json"
SUMMARY_FILE = "summary.json"

_FIELDS = {
    "command": str,
    "settings": dict,
    "data": dict,
    "versions": dict,
    "earlier_versions": list,
    "notes": list,
}


@dataclass(frozen=True)
class StoredRun:
    """What a run directory records about its run."""

    path: Path
    format_version: int
    command: str
    settings: dict[str, Any]
    #: Each input table's name and fingerprint.
    data: dict[str, str]
    #: The package versions of the latest attempt.
    versions: dict[str, str]
    #: Those of earlier attempts, where they differ; the oldest is first.
    earlier_versions: list[dict[str, str]]
    #: Statements about restarts and changes of version.
    notes: list[str]
    #: The command's summary, or None if the run is unfinished.
    result: dict[str, Any] | None

    @property
    def finished(self) -> bool:
        return self.result is not None

    def read_frame(self, name: str, **csv_options: Any) -> pd.DataFrame:
        """Read one of the run's CSV or Parquet files. Options go to `pandas.read_csv`."""
        path = self.path / name
        try:
            if path.suffix == ".parquet":
                return pd.read_parquet(path)
            defaults = {
                "keep_default_na": False,
                "na_values": [""],
            }
            return pd.read_csv(path, **defaults | csv_options)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{path} is missing or damaged. Restore it, or repeat the run with another --out."
            ) from error


def find_run(directory: str | Path | None) -> StoredRun | None:
    """Return the run in ``directory``, or None if it has neither settings nor a summary."""
    if directory is None:
        return None
    directory = Path(directory).expanduser()
    for name in (SUMMARY_FILE, SETTINGS_FILE):
        if (directory / name).exists():
            return _read_record(directory / name)
    return None


def read_run(directory: str | Path) -> StoredRun:
    """Return the run in ``directory``, finished or not. Nothing is written."""
    if (run := find_run(directory)) is None:
        raise InputError(f"{directory} holds no skewtune run: it has no {SETTINGS_FILE}.")
    return run


def _read_record(path: Path) -> StoredRun:
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        format_version = record.pop("format_version")
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}).") from None
    except ValueError, KeyError, TypeError, AttributeError:
        raise InputError(
            f"{path.parent} holds no skewtune run, or its {path.name} is damaged; check the path."
        ) from None
    if format_version not in (1, FORMAT_VERSION):
        raise InputError(
            f"{path.parent} has format version {format_version} and this skewtune reads up to "
            f"{FORMAT_VERSION}; upgrade skewtune."
        )
    if format_version == 1:
        # Version 1 lacks these fields until this release resumes the run.
        record = {"earlier_versions": [], "notes": []} | record
    expected = _FIELDS | ({"result": dict} if path.name == SUMMARY_FILE else {})
    for name in sorted(expected.keys() | record.keys()):
        if name not in expected or not isinstance(record.get(name), expected[name]):
            problem = "missing or invalid" if name in expected else "unknown"
            raise InputError(f"{path} is damaged: the field {name!r} is {problem}.")
    return StoredRun(path.parent, format_version, **{"result": None} | record)
