"""Whether `compare` finds nothing in noise, and whether its intervals cover the truth.

noise     Tables whose features say nothing about the labels: 60 rows x 2,000 features, and 40
          patients x 3 near-identical rows x 20 features; a quarter positive. The default methods
          and classifiers give the share of verdicts that name a winner or claim a signal. Every
          method, with logistic regression and one repeat, gives its mean AUC. Searches get 30
          evaluations for the verdicts, and 6 for the AUCs.
coverage  Gaussian classes, with `none` and `smote` on `knn` and `logistic`. The truth is the mean
          score, on 4,000 new rows, of 100 pipelines fitted to new tables of a training fold's size.
          The figure is the share of 95% intervals that hold it, over tables and the four pipelines.
"""

import numpy as np
import pandas as pd

from benchmarks.common import create_parser, print_table
from skewtune import compare
from skewtune.experiments.statistics.scores import METRICS, HeldOutFold, estimate_metrics
from skewtune.pipelines import PipelineSpec, TrainingData, fit_pipeline
from skewtune.pipelines.registry import get_method_names

METHODS = get_method_names()

# Subjects, positive share, features, distance between the class means, and rows per subject.
NOISE = {"wide": (60, 0.25, 2000, 0.0, 1), "three rows per patient": (40, 0.25, 20, 0.0, 3)}
SIGNAL = {
    "200 rows, 10% positive": (200, 0.1, 5, 1.5, 1),
    "50 rows, 20% positive": (50, 0.2, 5, 1.5, 1),
    "100 rows, nearly separable": (100, 0.2, 5, 3.5, 1),
    "60 patients x 3 rows": (60, 0.25, 5, 1.5, 3),
    "60 rows x 500 features": (60, 0.25, 500, 3.0, 1),
}


def simulate_table(rng, subjects, share, n_features, distance, rows_each):
    """Return features, labels and groups. The classes differ in the first five features."""
    y = (np.arange(subjects) < round(share * subjects)).astype(int)
    X = rng.normal(size=(subjects, n_features))
    X[:, :5] += y[:, None] * distance / np.sqrt(5)
    if rows_each == 1:
        return X, y, None
    groups = np.arange(subjects).repeat(rows_each)
    return X[groups] + rng.normal(0, 0.05, (len(groups), n_features)), y[groups], groups


def run_comparison(design, seed, budget=30, **options):
    X, y, groups = simulate_table(np.random.default_rng(seed), *design)
    return compare(
        X, y, groups=groups, seed=seed, budget=budget, verbose=False, execution="local", **options
    )


def measure_verdicts(tables):
    for name, design in NOISE.items():
        verdicts = [run_comparison(design, seed).verdicts[0] for seed in range(tables)]
        winners = sum(bool(verdict.winners) for verdict in verdicts)
        yield name, tables, winners, sum(verdict.choice is not None for verdict in verdicts)


def measure_aucs(tables):
    options = {"methods": list(METHODS), "classifiers": "logistic", "repeats": 1, "budget": 6}
    columns = []
    for design in NOISE.values():
        scores = pd.concat(run_comparison(design, seed, **options).scores for seed in range(tables))
        by_method = scores[scores["metric"] == "auc"].groupby("method")["value"]
        means, errors = by_method.mean(skipna=False), by_method.sem()
        columns.append([f"{means[name]:.2f} ± {errors[name]:.2f}" for name in METHODS])
    return zip(METHODS, *columns, strict=True)


def estimate_true_scores(design, method, classifier):
    rng = np.random.default_rng(10**6)
    estimates = []
    for seed in range(100):
        X, y, groups = simulate_table(rng, round(0.8 * design[0]), *design[1:])
        data = TrainingData(pd.DataFrame(X).add_prefix("x"), y, groups, seed)
        pipeline = fit_pipeline(PipelineSpec(method, classifier), data)
        X, y, _ = simulate_table(rng, 4000, *design[1:4], 1)
        predicted, scores = pipeline.classify(pd.DataFrame(X).add_prefix("x"))
        halves = [HeldOutFold(y[i::2], predicted[i::2], scores[i::2], True) for i in (0, 1)]
        estimates.append({name: each.value for name, each in estimate_metrics([halves]).items()})
    frame = pd.DataFrame(estimates)
    # A fit with almost constant risks has a slope in the hundreds, which would dominate a mean.
    return frame.mean().mask(frame.columns == "calibration_slope", frame.median())


def measure_coverage(tables):
    for name, design in SIGNAL.items():
        scores = pd.concat(
            run_comparison(design, seed, methods="smote", classifiers=["knn", "logistic"]).scores
            for seed in range(tables)
        )
        covered = []
        for key, rows in scores.groupby(["method", "classifier"]):
            truth = rows["metric"].map(estimate_true_scores(design, *key))
            covered.append(truth.between(rows["low"], rows["high"]).groupby(rows["metric"]).mean())
        yield (
            name,
            *(f"{share:.0%}" for share in pd.concat(covered, axis=1).mean(axis=1)[[*METRICS]]),
        )


def main():
    arguments = create_parser(__doc__)
    arguments.add_argument("--tables", type=int, default=100, help="simulated tables per design")
    arguments.add_argument("--only", choices=["verdicts", "auc", "coverage"])
    options = arguments.parse_args()
    if options.only in (None, "verdicts"):
        print_table(["Noise", "Tables", "A winner", "A signal"], measure_verdicts(options.tables))
    if options.only in (None, "auc"):
        print_table(["Mean AUC ± s.e.", *NOISE], measure_aucs(options.tables // 5))
    if options.only in (None, "coverage"):
        print_table(["Coverage", *METRICS], measure_coverage(options.tables))
