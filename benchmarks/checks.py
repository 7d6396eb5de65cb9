"""The checks' cost beside reading, and their error rates on simulated tables.

``python -m benchmarks checks time`` measures CPU time and memory at two sizes of each shape.
``python -m benchmarks checks rates`` counts the leaks found and the clean tables left alone.
"""

import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.common import create_parser, measure_median_seconds, print_table
from benchmarks.simulated_tables import CLEAN, LEAKS, create_frame, simulate_clinical_frame
from skewtune.tables import Table, read_table
from skewtune.tables.checks import run_leak_checks
from skewtune.tables.identifiers import find_identifier_columns
from skewtune.tables.options import SAMPLES_IN_ROWS


def write_csv(frame: pd.DataFrame, path: Path) -> Path:
    """Write ``frame`` without its index, and return ``path``."""
    csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path)
    return path


def write_matrix(directory: Path, gene_count: int, sample_count: int) -> Callable[[], Table]:
    """Write counts with genes in rows and their sheet, and return a function that reads them."""
    rng = np.random.default_rng(0)
    ids = [f"S{number}" for number in range(sample_count)]
    means = rng.lognormal(2, 2.5, (gene_count, 1))
    counts = (means * rng.standard_exponential((gene_count, sample_count))).astype(np.int32)
    matrix = pd.DataFrame(counts, columns=ids).rename(index="G{}".format).reset_index(names="gene")
    sheet = simulate_clinical_frame(rng, sample_count).assign(sample=ids)
    sheet["class"] = rng.random(sample_count) < 0.2
    paths = write_csv(matrix, directory / "matrix.csv"), write_csv(sheet, directory / "sheet.csv")
    return partial(read_table, paths[0], labels=paths[1], target="class", check=False)


def write_long_table(directory: Path, row_count: int, visit_count: int) -> Callable[[], Table]:
    """Write 40 mixed features and an id, and return a function that reads them."""
    rng = np.random.default_rng(0)
    subjects = rng.permutation(row_count) // visit_count
    values = rng.normal(size=(row_count, 27))[subjects] + 0.1 * rng.normal(size=(row_count, 27))
    frame = simulate_clinical_frame(rng, row_count).iloc[subjects].reset_index(drop=True)
    frame = frame.join(create_frame(values.round(3)))
    frame.insert(0, "id", [f"S{number}" for number in range(row_count)])
    frame["class"] = (rng.random(row_count) < 0.2)[subjects]
    return partial(read_table, write_csv(frame, directory / "long.csv"), check=False)


def check_table(table: Table) -> Table:
    """Run the leak checks, and again the search for ids, which is also timed as part of reading."""
    if table.orientation == SAMPLES_IN_ROWS:
        find_identifier_columns(table.features)
    return run_leak_checks(table)


def measure_costs() -> Iterator[list[str]]:
    """Yield the time of reading and of the checks, and the checks' peak memory, for each table."""
    writers = {
        "6,000 genes x 1,000": partial(write_matrix, gene_count=6000, sample_count=1000),
        "60,000 genes x 1,000": partial(write_matrix, gene_count=60_000, sample_count=1000),
    }
    for suffix, visit_count in (("", 1), (", 3 unmarked visits each", 3)):
        for row_count in (10_000, 100_000):
            write = partial(write_long_table, row_count=row_count, visit_count=visit_count)
            writers[f"{row_count:,} rows x 40{suffix}"] = write
    for name, write in writers.items():
        with tempfile.TemporaryDirectory() as directory:
            read = write(Path(directory))
            table = read()
            reading = measure_median_seconds(read, 3, time.process_time)
        tracemalloc.start()
        groups = check_table(table).groups
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        checking = measure_median_seconds(partial(check_table, table), 3, time.process_time)
        yield [
            name,
            f"{reading:.2f}",
            f"{checking:.3f}",
            f"{checking / reading:.0%}",
            f"{peak_bytes / 2**20:.0f}",
            "none" if groups is None else f"{groups.nunique():,}",
        ]


def measure_rates(table_count: int, first_seed: int) -> Iterator[list[str]]:
    """Yield the share of simulated tables of each kind that the checks handle correctly."""
    seeds = range(first_seed, first_seed + table_count)
    for kind, judges in (("leak", LEAKS), ("clean", CLEAN)):
        for name, is_handled in judges.items():
            correct_count = sum(is_handled(np.random.default_rng(seed)) for seed in seeds)
            yield [name, kind, f"{correct_count} of {table_count}"]


def main() -> None:
    """Print the requested tables."""
    parser = create_parser(__doc__)
    parser.add_argument("part", nargs="?", choices=("time", "rates"), help="by default, both")
    parser.add_argument("--tables", type=int, default=200, help="simulated tables of each kind")
    parser.add_argument("--seed", type=int, default=10_000, help="the first table's seed")
    arguments = parser.parse_args()
    if arguments.part != "rates":
        header = ["Table", "Reading (s)", "Checks (s)", "Added", "Checks' memory (MB)", "Groups"]
        print_table(header, measure_costs())
    if arguments.part != "time":
        print_table(["Tables", "Kind", "Correct"], measure_rates(arguments.tables, arguments.seed))
