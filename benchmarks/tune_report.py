"""Importances against the Ishigami function, and the time and size of a report."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from benchmarks.common import create_parser, measure_median_seconds, print_table
from skewtune import write_report
from skewtune.search import compute_importances
from tests.tune_directories import write_experiment

SEED_COUNT = 5
NAMES = ["x1", "x2", "x3", "x4", "x5"]


def compute_ishigami(points: np.ndarray) -> np.ndarray:
    x1, x2, x3, *_ = points.T
    return np.sin(x1) + 7 * np.sin(x2) ** 2 + 0.1 * x3**4 * np.sin(x1)


def estimate_shares(trial_count: int, seed: int) -> list[float]:
    points = np.random.default_rng(seed).uniform(-np.pi, np.pi, (trial_count, len(NAMES)))
    frame = pd.DataFrame(points, columns=NAMES).add_prefix("config/")
    with warnings.catch_warnings(action="ignore"):
        shares = compute_importances(frame.assign(loss=compute_ishigami(points)), "loss", "min")
    return [shares[name] for name in NAMES]


def print_importances() -> None:
    interaction = 0.01 * np.pi**8 * 8 / 225
    exact = np.array([(1 + 0.1 * np.pi**4 / 5) ** 2 / 2 + interaction, 49 / 8, interaction, 0, 0])
    exact /= exact.sum()
    rows = [["Exact", *(f"{share:.3f}" for share in exact), ""]]
    for count in (50, 200, 1000, 10_000):
        shares = np.array([estimate_shares(count, seed) for seed in range(SEED_COUNT)])
        numbers = [*shares.mean(axis=0), np.abs(shares - exact).max()]
        rows.append([f"{count:,} trials", *(f"{number:.3f}" for number in numbers)])
    print_table([f"Mean of {SEED_COUNT} seeds", *NAMES, "Largest error"], rows)


def measure_report(trial_count: int) -> list[str]:
    points = np.random.default_rng(0).uniform(-np.pi, np.pi, (trial_count, len(NAMES)))
    trials = [
        {
            "config": dict(zip(NAMES, point.tolist(), strict=True)),
            "results": [{"loss": value + 9 / step} for step in range(1, 28 if value < 1 else 4)],
        }
        for point, value in zip(points, compute_ishigami(points), strict=True)
    ]
    tune_config = tune.TuneConfig(metric="loss", mode="min", scheduler=ASHAScheduler(max_t=27))
    with tempfile.TemporaryDirectory() as name:
        directory = write_experiment(Path(name, "run"), trials, tune_config=tune_config)
        page = Path(name, "report.html")
        seconds = measure_median_seconds(lambda: write_report(directory, page, overwrite=True), 3)
        return [f"{trial_count:,}", f"{seconds:.1f}", f"{page.stat().st_size / 1e6:.1f}"]


def main() -> None:
    create_parser(__doc__).parse_args()
    print_importances()
    print_table(["Trials", "write_report (s)", "Page (MB)"], map(measure_report, (100, 10_000)))
