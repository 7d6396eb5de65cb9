"""Peak memory of one call."""

import tracemalloc
from collections.abc import Callable


def measure_peak_megabytes(work: Callable[[], object]) -> float:
    """Return the most memory that ``work`` holds at once in Python, NumPy and Numba objects."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
