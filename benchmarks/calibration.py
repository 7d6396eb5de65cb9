"""Mean predicted risk after `fit_model`, at 5% prevalence.

Each simulation draws 1,000 training samples, 50 of them positive, with ten normal features, three
of which are shifted by one standard deviation in positives. The model then scores 10,000 new
samples at the same prevalence. Figures are means over the simulations, with the lowest and highest
calibrated risk. `--data` is not used.
"""

import numpy as np

from benchmarks.common import create_parser, print_table
from skewtune import Table, fit_model

PREVALENCE = 0.05
PIPELINES = [
    ("none", "logistic"),
    ("class-weights", "logistic"),
    ("random-under", "logistic"),
    ("random-under", "knn"),
    ("smote", "logistic"),
    ("smote", "knn"),
    ("smote", "nb"),
    ("smote", "tree"),
    ("cluster", "logistic"),
    ("spectral-smote", "logistic"),
    ("bpso", "logistic"),
    ("rusboost", None),
    ("k-boosted", None),
    ("auto", None),
]
BUDGETS = {"spectral-smote": 30, "bpso": 300, "k-boosted": 20}


def simulate_samples(n_rows, rng):
    y = (np.arange(n_rows) < PREVALENCE * n_rows).astype(int)
    return rng.normal(size=(n_rows, 10)) + np.outer(y, np.arange(10) < 3), y


def measure_risk(method, classifier, seed):
    rng = np.random.default_rng(seed)
    table, (X, y) = Table.from_data(*simulate_samples(1000, rng)), simulate_samples(10_000, rng)
    settings = {"classifier": classifier} if classifier else {}
    model = fit_model(
        table, method=method, budget=BUDGETS.get(method), seed=seed, verbose=False, **settings
    )
    risk = model.predict_proba(X)[1].to_numpy()
    model.pipeline.calibration = None
    raw = model.predict_proba(X)[1].to_numpy()
    return raw.mean(), risk.mean(), np.mean((raw - y) ** 2), np.mean((risk - y) ** 2)


def summarise_pipeline(method, classifier, simulations):
    results = np.array([measure_risk(method, classifier, seed) for seed in range(simulations)])
    raw, risk, raw_brier, brier = results.mean(axis=0)
    spread = f"{results[:, 1].min():.1%} to {results[:, 1].max():.1%}"
    name = f"`{method}`" + (f", `{classifier}`" if classifier else "")
    return name, f"{raw:.1%}", f"{risk:.1%} ({spread})", f"{raw_brier:.3f}", f"{brier:.3f}"


def main():
    options = create_parser(__doc__)
    options.add_argument("--simulations", type=int, default=5)
    simulations = options.parse_args().simulations
    print_table(
        ["Method", "Raw risk", "Calibrated risk", "Raw Brier", "Calibrated Brier"],
        (summarise_pipeline(*pipeline, simulations) for pipeline in PIPELINES),
    )
