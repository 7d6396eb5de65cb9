"""A searcher's saved state: its fields, its file, and the comparison with a resumed search.

The state consists of built-in containers and the user's own values. Only ``run["snapshot"]`` holds
objects of this package. It is a cache, which is read only by the source code that wrote it.
"""

import os
import pickle
import textwrap
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ray import cloudpickle

from skewtune.algorithms import optimisers
from skewtune.algorithms.optimisers.base import Optimiser
from skewtune.errors import InputError
from skewtune.search import spaces
from skewtune.search.searchers.migration import migrate_state, register_version_1_classes
from skewtune.search.searchers.run import Run, Trial
from skewtune.search.spaces.space import format_stable_repr

FORMAT_VERSION = 2
FIELDS = {
    "state": {"searcher", "goal", "settings", "space", "finished", "time_budget_s", "run"},
    "goal": {"metric", "mode", "constraints", "time_attr"},
    "run": {"budget", "asked_count", "elapsed_s", "running", "abandoned", "snapshot"},
    "trial": {"config", "results", "proposal", "is_imported"},
}
COMMON_SETTINGS = {
    "budget",
    "population_size",
    "seed",
    "points_to_evaluate",
    "evaluated_rewards",
    "synchronous",
}


def write_state(path: str | Path, state: dict[str, Any]) -> None:
    """Write a state atomically."""
    # The state is pickled separately, so that the version is read before any class that it names.
    content = {"format_version": FORMAT_VERSION, "state": cloudpickle.dumps(state)}
    partial = Path(f"{path}.partial")
    with partial.open("wb") as file:
        pickle.dump(content, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read_state(path: str | Path) -> dict[str, Any]:
    """Read a state of this version or an earlier one."""
    data = Path(path).read_bytes()
    try:
        content = pickle.loads(data)
        version = content["format_version"]
        if version == 1:
            register_version_1_classes()
            return migrate_state(pickle.loads(content["state"]))
        if version == FORMAT_VERSION:
            return pickle.loads(content["state"])
    except Exception as error:  # Unpickling damaged bytes can raise nearly any exception.
        raise InputError(
            f"{path} cannot be read as a searcher's state ({error!r}). Restore an earlier copy, "
            "or start a new search."
        ) from error
    raise create_version_error(path, version)


def create_version_error(source: object, version: object) -> InputError:
    """Return the error for a state that a later release wrote."""
    return InputError(
        f"{source} has format version {version}, and this skewtune reads versions 1 to "
        f"{FORMAT_VERSION}. Resume with the release that wrote it."
    )


def validate_fields(record: Mapping[str, Any], name: str, expected: set[str] | None = None) -> None:
    """Raise ``InputError`` unless ``record`` has exactly the expected fields."""
    expected = expected or FIELDS[name]
    if record.keys() != expected:
        raise InputError(
            f"The saved searcher's {name} has missing fields {sorted(expected - record.keys())} "
            f"and unknown fields {sorted(record.keys() - expected)}."
        )


def serialise_trial(trial: Trial) -> dict[str, Any]:
    """Return the fields of a trial."""
    return {
        "config": trial.config,
        "results": list(trial.results),
        "proposal": trial.proposal,
        "is_imported": trial.is_imported,
    }


def deserialise_trial(record: Mapping[str, Any]) -> Trial:
    """Invert ``serialise_trial``."""
    validate_fields(record, "trial")
    results = list(record["results"])
    return Trial(record["config"], results, record["proposal"], record["is_imported"])


def serialise_run(run: Run) -> dict[str, Any]:
    """Return the fields of a run."""
    return {
        "budget": run.optimiser.budget,
        "asked_count": run.optimiser.n_asked,
        "elapsed_s": run.elapsed_s,
        "running": {trial_id: serialise_trial(trial) for trial_id, trial in run.running.items()},
        "abandoned": [serialise_trial(trial) for trial in run.abandoned],
        "snapshot": (compute_source_checksum(), cloudpickle.dumps(run.optimiser)),
    }


def load_snapshot(record: Mapping[str, Any]) -> Optimiser | None:
    """Return a saved run's optimiser, or None if other source code wrote it."""
    checksum, data = record["snapshot"] or (None, b"")
    return pickle.loads(data) if checksum == compute_source_checksum() else None


@cache
def compute_source_checksum() -> int:
    """Return a checksum of the modules that define a pickled optimiser and its coordinates."""
    directories = [*optimisers.__path__, *spaces.__path__]
    paths = [path for directory in directories for path in sorted(Path(directory).rglob("*.py"))]
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))


def validate_unchanged(before: Mapping[str, Any], now: Mapping[str, Any], message: str) -> None:
    """Raise ``InputError`` with the differences, if there are any, formatted into ``message``."""
    old, new = (
        {name: v if isinstance(v, str) else format_stable_repr(v) for name, v in side.items()}
        for side in (before, now)
    )
    differences = [
        f"'{name}' was {_shorten_text(old.get(name))} and is now {_shorten_text(new.get(name))}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
    if not differences and list(old) != list(new):
        moved = next(a for a, b in zip(old, new, strict=True) if a != b)
        differences = [f"'{moved}' has moved to another index in the space"]
    if differences:
        more = f"; and {len(differences) - 3} more" if len(differences) > 3 else ""
        raise InputError(message.format("; ".join(differences[:3]) + more))


def _shorten_text(text: str | None) -> str:
    return "absent" if text is None else textwrap.shorten(text, 120)
