"""C50Classifier against R's C50: the time of ten boosting trials, and agreement on other tables.

Speed: each side fits the same matrix, already in memory, and reports the wall time of its public
call (`C5.0(x, y, trials = 10)`, which includes R's conversion of the data, and `fit`, which
includes our checks and sorting). Small tables take the median of several warm fits; R fits KDD 2004
once, which takes about two minutes. R's C50 has one thread. Memory is the peak that tracemalloc
sees during one more fit, plus the input matrix.

Agreement: a stratified 70/30 split of tables that the tests do not use, some with 10% of
their cells set to NaN, fitted with one trial and with ten.

R is not a dependency: `micromamba create -p ENV -c conda-forge r-c50`, then pass --rscript.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.allocations import measure_peak_megabytes
from benchmarks.common import create_parser, measure_median_seconds, print_table
from benchmarks.public_tables import load_kdd, load_table
from skewtune import C50Classifier

R_PROGRAM = """
library(C50)
settings <- as.integer(commandArgs(TRUE))
numbers <- function(name) readBin(name, "double", file.size(name) / 8)
table <- function(name) as.data.frame(matrix(numbers(name), ncol = settings[1], byrow = TRUE))
x <- table("train")
test <- table("test")
x[is.na(x)] <- NA
test[is.na(test)] <- NA
y <- factor(numbers("labels"))
seconds <- numeric(settings[3])
for (run in seq_along(seconds)) {
  start <- Sys.time()
  model <- C5.0(x, y, trials = settings[2])
  seconds[run] <- as.numeric(Sys.time() - start, units = "secs")
}
# C50 has no sizes for a model whose boosting was abandoned.
writeBin(c(median(seconds), na.omit(as.numeric(model$size))), "fit")
writeBin(as.numeric(as.character(predict(model, test))), "classes")
if (settings[4]) writeBin(as.numeric(t(predict(model, test, type = "prob"))), "probabilities")
"""

AGREEMENT_TABLES = [
    *("Pima", "Blood", "Survival", "Breast", "Wisconsin"),
    *("Yeast", "Red wine", "Mammography", "Colon"),
]
INCOMPLETE_TABLES = ["Pima", "Breast", "Mammography"]


class RResult(NamedTuple):
    seconds: float
    n_leaves: list[int]
    classes: np.ndarray
    probabilities: np.ndarray | None


def load_data(directory: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    features, y = load_kdd(directory)[:2] if name == "KDD 2004" else load_table(directory, name)
    return np.array(features, dtype=float, order="C"), y


def fit_in_r(rscript, X, y, X_test, *, trials, repeats=1, probabilities=False) -> RResult:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "fit.R").write_text(R_PROGRAM)
        for file, array in {"train": X, "labels": y, "test": X_test}.items():
            array.astype(float).tofile(directory / file)
        settings = X.shape[1], trials, repeats, int(probabilities)
        subprocess.run([rscript, "fit.R", *map(str, settings)], cwd=directory, check=True)
        seconds, *n_leaves = np.fromfile(directory / "fit")
        class_probabilities = None
        if probabilities:
            class_probabilities = np.fromfile(directory / "probabilities").reshape(len(X_test), -1)
        return RResult(
            seconds,
            list(map(int, n_leaves)),
            np.fromfile(directory / "classes"),
            class_probabilities,
        )


def measure_speed(
    rscript: str, directory: Path, name: str, repeats: int, threads: list[int]
) -> Iterator:
    X, y = load_data(directory, name)
    reference = fit_in_r(rscript, X, y, X, trials=10, repeats=repeats)
    for n_jobs in threads:
        model = C50Classifier(trials=10, n_jobs=n_jobs).fit(X, y)
        seconds = measure_median_seconds(lambda model=model: model.fit(X, y), max(repeats, 3))
        peak = measure_peak_megabytes(lambda model=model: model.fit(X, y)) + X.nbytes / 1e6
        yield (
            f"{name} ({X.shape[0]:,} x {X.shape[1]:,})",
            n_jobs,
            f"{reference.seconds:.3g} s",
            f"{seconds:.3g} s",
            f"{reference.seconds / seconds:.1f}x",
            f"{np.sum(reference.classes != y)} / {np.sum(model.predict(X) != y)}",
            "yes" if model.n_leaves_ == reference.n_leaves else "no",
            f"{peak:.0f} MB",
        )


def measure_agreement(
    rscript: str, directory: Path, name: str, missing_share: float = 0.0
) -> list[str]:
    X, y = load_data(directory, name)
    X[np.random.default_rng(0).random(X.shape) < missing_share] = np.nan
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    cells = [name + (", 10% missing" if missing_share else ""), str(len(X_test))]
    for trials in (1, 10):
        reference = fit_in_r(rscript, X, y, X_test, trials=trials, probabilities=True)
        model = C50Classifier(trials=trials).fit(X, y)
        n_same = sum(a == b for a, b in zip(model.n_leaves_, reference.n_leaves, strict=False))
        cells += [
            f"{n_same} of {len(reference.n_leaves)}",
            str(np.sum(model.predict(X_test) != reference.classes)),
            f"{np.abs(model.predict_proba(X_test) - reference.probabilities).max():.0e}",
        ]
    errors = (np.sum(classes != y_test) for classes in (reference.classes, model.predict(X_test)))
    return [*cells, "{} / {}".format(*errors)]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--rscript", default="Rscript", help="the Rscript that has C50")
    parts = ["small", "large", "agreement"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts[:2])
    options = parser.parse_args()
    rscript, data = shutil.which(options.rscript), options.data
    if rscript is None:
        parser.error(f"{options.rscript} was not found. Install R's C50 and pass --rscript.")
    rscript = str(Path(rscript).absolute())

    runs = [("WDBC", 21, [1]), ("TOX_171", 3, [1, 2])] * ("small" in options.parts)
    runs += [("KDD 2004", 1, [1, 2])] * ("large" in options.parts)
    if runs:
        header = ["Table", "Our threads", "R's C50", "C50Classifier", "Speed-up"]
        header += ["Training errors, R / ours", "Same tree sizes", "Our memory"]
        print_table(header, (row for run in runs for row in measure_speed(rscript, data, *run)))
    if "agreement" in options.parts:
        measures = ["trees of R's size", "different class", "largest probability difference"]
        header = [f"{trials}: {text}" for trials in ("1 trial", "10 trials") for text in measures]
        cases = [(name, 0.0) for name in AGREEMENT_TABLES] + [
            (name, 0.1) for name in INCOMPLETE_TABLES
        ]
        rows = (measure_agreement(rscript, data, *case) for case in cases)
        print_table(["Table", "Test rows", *header, "10 trials: errors, R / ours"], rows)
