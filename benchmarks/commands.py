"""Wall time of whole commands, imports, Ray's start and the report included.

Each command runs in a new process and an empty directory, with compiled kernels, beside the same
command of ``--baseline``. `compare` has its own defaults in each release. The suite "first" empties
Numba's cache before the run, as after installing, and subtracts a later run's time. Run the suite
"long" without ``--baseline``: the first release is too slow for it.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.common import create_parser, measure_median_seconds, print_table

#: Each table's source in ``--data``, row count and feature count.
EXCERPTS = {
    "support.csv": ("suite/support_death30d.parquet", 1000, None),
    "rotterdam.csv": ("suite/rotterdam_death5y.parquet", 1000, None),
    "support_5000.csv": ("suite/support_death30d.parquet", 5000, None),
    "chop_15000.csv": ("suite/chop_covid_positive.parquet", 15_000, 5),
    "kdd_15000.csv": ("kddcup2004_protein_homology.parquet", 15_000, 5),
}
SUITES = {
    "search": [
        "search {data}/suite/pomeroy_medulloblastoma_death.parquet",
        "search {data}/TOX_171.mat --positive 3",
        "search chop_15000.csv --budget 60 --execution local",
        "search kdd_15000.csv --budget 60 --execution local",
    ],
    "compare": ["compare support.csv", "compare rotterdam.csv"],
    "method": [
        "compare {data}/MLL.csv.gz --positive MLL --methods class-weights,smote,spectral-smote "
        "--classifiers knn,logistic --rule=method",
    ],
    "parallel": [
        "compare {data}/MLL.csv.gz --positive MLL",
        "compare {data}/MLL.csv.gz --positive MLL --execution local",
    ],
    "long": ["compare support_5000.csv", "compare support_5000.csv --execution local"],
    "first": [
        "search {data}/TOX_171.mat --positive 3 --execution local --budget 20",
        "search {data}/pima_diabetes.arff --method bpso --execution local --budget 300",
    ],
}


def write_excerpts(data: Path, directory: Path) -> None:
    for name, (source, row_count, feature_count) in EXCERPTS.items():
        frame = pd.read_parquet(data / source).rename(columns={"homologous": "target"})
        frame = frame.drop(columns=["block_id", "example_id"], errors="ignore")
        frame = frame.sample(min(row_count, len(frame)), random_state=0)
        features = frame.drop(columns="target").iloc[:, :feature_count]
        features.assign(target=frame["target"]).to_csv(directory / name, index=False)


def time_command(executable: Path, arguments: list[str], directory: Path, **variables) -> float:
    # PYTHONPATH would make both executables import the same checkout.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run_command() -> None:
        command = [executable, *arguments]
        subprocess.run(
            command, cwd=directory, env=environment | variables, check=True, capture_output=True
        )

    return measure_median_seconds(run_command, 1)


def time_compilation(executable: Path, arguments: list[str], directory: Path) -> float:
    cache = tempfile.mkdtemp(dir=directory)
    first, later = (
        time_command(executable, arguments, directory, NUMBA_CACHE_DIR=cache) for _ in range(2)
    )
    return first - later


def measure_suite(suite: str, data: Path, executables: list[Path], directory: Path):
    for command in SUITES[suite]:
        seconds = []
        for index, executable in enumerate(executables):
            # The first release has no --rule, and always scores the method's own call.
            words = [word for word in command.split() if not (index and word == "--rule=method")]
            arguments = [word.format(data=data) for word in words]
            if suite == "first":
                seconds.append(time_compilation(executable, arguments, directory))
                continue
            warm_up = ["--execution", "local", "--budget", "10"]
            warm_up += ["--folds", "2", "--repeats", "1"] * (arguments[0] == "compare")
            time_command(executable, arguments + warm_up, directory)
            seconds.append(time_command(executable, arguments, directory))
        ratio = [f"{seconds[1] / seconds[0]:.1f}x"] if len(seconds) > 1 else []
        yield (
            f"`{command.replace('{data}/', '')}`",
            *(f"{value:.1f} s" for value in seconds),
            *ratio,
        )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("suites", nargs="*", choices=SUITES, help="by default, all")
    options = parser.parse_args()
    executables = [Path(sys.executable).with_name("skewtune")]
    executables += [options.baseline.absolute() / ".venv/bin/skewtune"] if options.baseline else []
    header = ["Command", "skewtune", *(["Baseline", "Ratio"] if options.baseline else [])]
    with tempfile.TemporaryDirectory() as name:
        write_excerpts(options.data, Path(name))
        for suite in options.suites or SUITES:
            print_table(
                header, measure_suite(suite, options.data.absolute(), executables, Path(name))
            )
