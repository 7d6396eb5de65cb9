"""A cache of arrays with a memory limit."""

from collections.abc import Callable, Hashable

import numpy as np

#: The approximate size of a key and an array object.
_ENTRY_OVERHEAD_BYTES = 300


class ArrayCache:
    """Arrays by key. Above ``max_bytes``, the least recently used are evicted."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes, self.n_bytes = max_bytes, 0
        self.entries: dict[Hashable, np.ndarray] = {}

    def get_or_compute(self, key: Hashable, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return the array stored under ``key``, calling ``compute`` if there is none."""
        value = self.entries.pop(key, None)
        if value is None:
            value = compute()
            self.n_bytes += value.nbytes + _ENTRY_OVERHEAD_BYTES
        self.entries[key] = value
        while self.n_bytes > self.max_bytes:
            evicted = self.entries.pop(next(iter(self.entries)))
            self.n_bytes -= evicted.nbytes + _ENTRY_OVERHEAD_BYTES
        return value
