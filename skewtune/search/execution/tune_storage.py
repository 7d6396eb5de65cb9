"""Where a Tune experiment's files go."""

import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pyarrow.fs import FileSystem

from skewtune.errors import InputError


@dataclass(frozen=True)
class TuneStorage:
    """Tune's ``storage_path`` and the experiment's name in it."""

    storage: str
    name: str

    @classmethod
    def create(cls, directory: Path, storage: str | None = None) -> TuneStorage:
        """Use ``directory/tune``, or a new experiment in ``storage``, which is checked now."""
        if storage is None:
            return cls(str(directory.absolute()), "tune")
        try:
            if "://" in storage:
                FileSystem.from_uri(storage)
            else:
                storage = str(Path(storage).expanduser().absolute())
                Path(storage).mkdir(parents=True, exist_ok=True)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot use --storage {storage}: {error}") from None
        return cls(storage, f"{directory.name}-{time.time_ns() // 10**6}")

    @property
    def path(self) -> str:
        return f"{self.storage.rstrip('/')}/{self.name}"

    def archive_previous_attempt(self) -> None:
        """Keep an interrupted attempt's files, which Tune would otherwise mix with the new."""
        previous = Path(self.path)
        if previous.exists():
            names = (previous.with_name(f"{self.name}-interrupted-{n}") for n in count(1))
            previous.rename(next(name for name in names if not name.exists()))
