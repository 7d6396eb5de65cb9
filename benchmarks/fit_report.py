"""``fit`` with its report: its wall time, and its behaviour on simulated tables.

time          The default command in a new process, with compiled kernels.
panels        How often ``--features minimal`` finds 4 of 5 true features in a panel of 12 or fewer.
noise         The panel curve when no feature predicts the class. About a minute.
permutations  How often the permutation test rejects on such tables. About five minutes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.commands import time_command
from benchmarks.common import create_parser, print_table
from skewtune import Table, fit_model
from skewtune.experiments.evaluation.api import evaluate_pipeline
from skewtune.experiments.evaluation.controls import PermutationTest
from skewtune.experiments.evaluation.study import Study, make_repeated_splits
from skewtune.pipelines import PipelineSpec

SUITES = ("time", "panels", "noise", "permutations")
NOISE_SPEC = PipelineSpec(n_features=10)
TRUE_FEATURES = {"x1", "x2", "x3", "x4", "x5"}


def measure_times(data: Path, directory: Path):
    X, y = make_classification(1000, 30, n_informative=8, weights=[0.85], random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(target=y).to_csv(directory / "table.csv", index=False)
    geo = [str(data / "studies/GSE68086_TEP_data_matrix.txt.gz"), "--target", "cancer type"]
    geo += ["--positive", "HC", "--labels", str(data / "studies/GSE68086_series_matrix.txt.gz")]
    commands = {
        "1,000 x 30": ["table.csv"],
        "GSE68086, 285 x 57,736": geo,
    }
    executable = Path(sys.executable).with_name("skewtune")
    for name, arguments in commands.items():
        # The first run compiles the kernels.
        options = [["--no-evaluate"], ["--no-evaluate"], []]
        seconds = [time_command(executable, ["fit", *arguments, *o], directory) for o in options]
        yield name, *(f"{value:.1f} s" for value in seconds[1:])


def simulate_table(seed: int, row_count: int, feature_count: int, shift: float) -> Table:
    """Return independent Gaussian features, of which five are shifted in the 30% positives."""
    y = (np.arange(row_count) < 0.3 * row_count).astype(int)
    X = np.random.default_rng(seed).normal(size=(row_count, feature_count))
    X[:, : len(TRUE_FEATURES)] += shift * y[:, None]
    return Table.from_data(X, y)


def measure_panels(run_count: int):
    models = (
        fit_model(simulate_table(seed, 200, 2000, 1.1), n_features="minimal", seed=seed)
        for seed in range(run_count)
    )
    panels = [set(model.pipeline.selected_columns) for model in models]
    true_counts = np.array([len(panel & TRUE_FEATURES) for panel in panels])
    sizes = np.array([len(panel) for panel in panels])
    success_count = np.sum((true_counts >= 4) & (sizes <= 12))
    yield f"{success_count} of {run_count}", f"{true_counts.mean():.1f}", f"{sizes.mean():.1f}"


def simulate_noise(seed: int) -> Table:
    return simulate_table(seed, 100, 500, 0)


def measure_noise_curves(table_count: int):
    curves = []
    for table in map(simulate_noise, range(table_count)):
        model = fit_model(table, classifier=NOISE_SPEC.classifier, n_features=NOISE_SPEC.n_features)
        final = {"pipeline": model.pipeline, "explainer": model.explainer}
        evaluation = evaluate_pipeline(table, NOISE_SPEC, **final, folds=5, repeats=1)
        curves.append(evaluation.panels.query("metric == 'auc'"))
    points = pd.concat(curves)
    means = points.groupby("feature_count")["value"].mean()
    yield f"{means.min():.2f} to {means.max():.2f}", f"{(points['low'] > 0.5).mean():.1%}"


def compute_noise_p_value(seed: int) -> float:
    table = simulate_noise(seed)
    study = Study("noise", table, [NOISE_SPEC], make_repeated_splits(table, 5, 1, 0), 0)
    test = PermutationTest(study, NOISE_SPEC, [NOISE_SPEC], 19)
    return test.describe_results(pd.concat(test.run_job(**job) for job in test.list_jobs()))["p"]


def measure_rejections(table_count: int):
    p_values = np.array([*map(compute_noise_p_value, range(table_count))])
    yield (f"{np.sum(p_values <= 0.05)} of {table_count}",)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("suites", nargs="*", choices=SUITES, help="by default, time")
    options = parser.parse_args()
    suites = options.suites or ["time"]
    if "time" in suites:
        with tempfile.TemporaryDirectory() as directory:
            rows = measure_times(options.data.absolute(), Path(directory))
            print_table(["Table", "`--no-evaluate`", "With the report"], rows)
    if "panels" in suites:
        print_table(["Runs that succeed", "True features", "Panel size"], measure_panels(20))
    if "noise" in suites:
        print_table(["Mean AUC by size", "Intervals above 0.5"], measure_noise_curves(100))
    if "permutations" in suites:
        print_table(["Tests with p <= 0.05"], measure_rejections(300))
