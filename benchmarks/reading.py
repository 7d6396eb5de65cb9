"""Time and memory to read a 60,000-gene x 1,000-sample gzipped matrix.

The matrix is simulated log expression with three decimals, genes in rows. `read_table` also reads
a phenotype sheet, joins it, transposes the matrix and validates every cell; its leak checks are
timed by the `checks` benchmark. The peers are a bare `pandas.read_csv(path)` and, with
`--baseline`, an earlier release. Each runs once in a new process, timed after its imports; memory
is that process's peak resident size. `--data` is not used.
"""

import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import create_parser, print_table

SCRIPT = """
import resource, time
import pandas
from skewtune import read_table
wall, cpu = time.perf_counter(), time.process_time()
{call}
print(time.perf_counter() - wall, time.process_time() - cpu)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9)
"""
# Formatting 60 million numbers would take minutes. Lines repeat far outside gzip's window.
DISTINCT_CELLS = 500_000


def write_study(directory, n_genes, n_samples, decimals, samples_in_rows):
    genes, samples = [f"G{i}" for i in range(n_genes)], [f"S{i}" for i in range(n_samples)]
    rows, columns = (samples, genes) if samples_in_rows else (genes, samples)
    values = np.random.default_rng(0).normal(8, 2, (DISTINCT_CELLS // len(columns), len(columns)))
    lines = [",".join(map(str, row)) for row in values.round(decimals).tolist()]
    with gzip.open(directory / "matrix.csv.gz", "wt", compresslevel=1) as file:
        file.write(f"id,{','.join(columns)}\n")
        file.writelines(f"{name},{lines[index % len(lines)]}\n" for index, name in enumerate(rows))
    labels = np.where(np.arange(n_samples) % 5, "control", "case")
    pd.DataFrame({"sample": samples, "class": labels}).to_csv(directory / "sheet.csv", index=False)


def measure_call(python, call, directory):
    """Return the wall seconds, CPU seconds and peak gigabytes of ``call`` in a new process."""
    environment = dict(os.environ)
    if python != sys.executable:
        environment.pop("PYTHONPATH", None)
    command = [python, "-c", SCRIPT.format(call=call)]
    return map(float, subprocess.check_output(command, cwd=directory, env=environment).split())


def measure_readers(directory, baseline):
    call = "read_table('matrix.csv.gz', labels='sheet.csv'{})"
    readers = [
        ("`pandas.read_csv`", sys.executable, "pandas.read_csv('matrix.csv.gz')"),
        ("`skewtune.read_table`", sys.executable, call.format(", check=False")),
    ]
    if baseline is not None:
        python = baseline.absolute() / ".venv" / "bin" / "python"
        readers.append(("`skewtune.read_table`, baseline", python, call.format("")))
    pandas_seconds = None
    for name, python, statement in readers:
        wall, cpu, peak = measure_call(python, statement, directory)
        pandas_seconds = pandas_seconds or wall
        ratio = wall / pandas_seconds
        yield name, f"{wall:.1f} s", f"{cpu:.1f} s", f"{ratio:.2f}x", f"{peak:.2f} GB"


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--genes", type=int, default=60_000)
    parser.add_argument("--samples", type=int, default=1_000)
    parser.add_argument("--decimals", type=int, default=3)
    parser.add_argument("--samples-in-rows", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        write_study(Path(directory), args.genes, args.samples, args.decimals, args.samples_in_rows)
        print_table(
            ["Reader", "Time", "CPU time", "Against pandas", "Peak memory"],
            measure_readers(directory, args.baseline),
        )
