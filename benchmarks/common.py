"""What the benchmarks share: their arguments, timing and Markdown tables."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with ``--data`` and ``--baseline``."""
    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    arguments.add_argument("--data", type=Path, default=Path("data"), help="dataset directory")
    arguments.add_argument(
        "--baseline", type=Path, help="checkout of an earlier release, installed in its .venv"
    )
    return arguments


def measure_median_seconds(
    work: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the median time of ``repeats`` calls. The caller warms up."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
