"""Migration of version 1 journals, which have no header, and a checksum in place of the configs."""

import json
import zlib
from typing import Any

from skewtune.search.execution.journal import Journal, Record, StaleJournalError
from skewtune.search.execution.search_state import SearchState

#: The name under which a migrated journal is kept.
BACKUP_NAME = "journal-version-1.jsonl"

_FIELD_TYPES = {"swarm": int, "asked": int, "ids": list, "scores": list, "checksum": int}


def is_version_1(journal: Journal) -> bool:
    lines = journal.read_lines()
    return bool(lines) and lines[0].startswith(b'{"swarm"') and b'"configs"' not in lines[0]


def regenerate_records(journal: Journal, state: SearchState) -> list[Record]:
    """Replay the journal on a new ``state``, and return its records with their configs."""
    records = []
    for number, entry in enumerate(read_entries(journal), 1):
        swarm, asked, ids = entry["swarm"], entry["asked"], entry["ids"]
        configs = state.regenerate_configs(swarm, asked, ids)
        checksum = zlib.crc32(repr([sorted(config.items()) for config in configs]).encode())
        if checksum != entry["checksum"]:
            raise StaleJournalError(
                f"line {number} of {journal.path.name} has checksum {entry['checksum']}, "
                f"but the regenerated configs give {checksum}"
            )
        records.append(Record(swarm, asked, ids, entry["scores"], configs))
        state.add_record(records[-1])
    return records


def read_entries(journal: Journal) -> list[dict[str, Any]]:
    """Return each line's fields, or raise `InputError` if a terminated line is damaged."""
    entries: list[dict[str, Any]] = []
    seen: set[tuple[int, int]] = set()
    for number, line in enumerate(journal.read_lines(), 1):
        try:
            entry = json.loads(line)
            pairs = list(zip(entry["ids"], map(float, entry["scores"]), strict=True))
            keys = {(entry["swarm"], proposal) for proposal, _ in pairs}
            is_valid = (
                {name: type(value) for name, value in entry.items()} == _FIELD_TYPES
                and all(proposal in range(entry["asked"]) for proposal in entry["ids"])
                and 0 < len(keys - seen) == len(pairs)
            )
        except ValueError, TypeError, KeyError:
            is_valid = False
        if not is_valid:
            raise journal.make_damage_error(f"line {number} is not a valid record")
        entries.append(entry)
        seen |= keys
    return entries
