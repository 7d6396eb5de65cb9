"""Measure what Spectral-SMOTE's approximations cost in held-out F1.

embedding  Landmarks against the exact embedding. Each table, cut to 2,500 rows, gets 5-fold
           cross-validation twice, with 8 and with 24 clusters (imbalance_threshold=3,
           density_exponent=2). A case counts if a cluster passes the filter under both embeddings.
           The F1 is the mean over `knn` and `logistic`.
search     The commands' search against one with a continuous kernel_weight and, for `ridge`, a
           full refit for every candidate. Each runs 300 evaluations on 360 random rows, four
           times per table, and its classifier is scored on the remaining rows. The wide table is
           TOX_171's first 500 genes, under 5-fold cross-validation for two of its classes.

An interval is two standard errors of the paired differences. Cases share rows, so it is narrow.
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.stats import sem
from sklearn.metrics import f1_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler

from benchmarks.common import create_parser, print_table
from skewtune import PRMPASpectralSMOTE, SpectralSMOTE
from skewtune.algorithms.classifiers.registry import get_classifier
from skewtune.algorithms.learners import fit_predict
from skewtune.search.objectives.spectral import KERNEL_WEIGHT_LEVELS

#: Each table's file, label column and positive labels.
TABLES = {
    "Yeast, ME3": ("yeast.csv", "localization_site", ["ME3"]),
    "Yeast, MIT": ("yeast.csv", "localization_site", ["MIT"]),
    "Red wine, 7-8": ("winequality-red.csv", "quality", [7, 8]),
    "White wine, 7-9": ("winequality-white.csv", "quality", [7, 8, 9]),
    "Abalone, 13+ rings": ("abalone.csv", "rings", range(13, 30)),
    "Mammography": ("mammography.csv", "class", [1]),
}


def load_tables(directory):
    for file_name, target, positive in TABLES.values():
        table = pd.read_csv(directory / file_name, sep=";" if "wine" in file_name else ",")
        table = table.sample(min(len(table), 2500), random_state=0)
        y = table.pop(target).isin(positive).to_numpy(dtype=int)
        yield table.select_dtypes("number").to_numpy(dtype=float), y


def generate_splits(tables, splitter):
    """Yield a seed, then the standardised training and test data."""
    for X, y in tables:
        for seed, (train, test) in enumerate(splitter.split(X, y)):
            scaled = StandardScaler().fit(X[train]).transform(X)
            yield seed, (scaled[train], y[train]), (scaled[test], y[test])


def score_sampler(sampler, classifiers, train, test):
    resampled = sampler.fit_resample(*train)
    predictions = (fit_predict(name, *resampled, test[0], seed=0) for name in classifiers)
    return np.mean([f1_score(test[1], predicted) for predicted in predictions])


def compare_embeddings(splits):
    for seed, train, test in splits:
        for n_clusters in (8, 24):
            common = {"imbalance_threshold": 3, "density_exponent": 2, "random_state": seed}
            samplers = [
                SpectralSMOTE(n_clusters=n_clusters, max_exact_rows=limit, **common)
                for limit in (5000, 0)
            ]
            scores = [score_sampler(s, ("knn", "logistic"), train, test) for s in samplers]
            if not any(sampler.fallback_classes_ for sampler in samplers):
                yield scores


def compare_searches(splits, name, levels):
    exact = {"classifier": name, "kernel_weight_levels": None}
    if name == "ridge":
        exact["classifier"] = replace(get_classifier(name), make_augmented_learner=None)
    for seed, train, test in splits:
        common = {"n_features": None, "random_state": seed, "verbose": False}
        yield [
            score_sampler(PRMPASpectralSMOTE(**parameters, **common), [name], train, test)
            for parameters in (exact, {"classifier": name, "kernel_weight_levels": levels})
        ]


def summarise_pairs(label, pairs):
    exact, approximate = np.transpose(list(pairs))
    difference = f"{np.mean(approximate - exact):+.3f} ± {2 * sem(approximate - exact):.3f}"
    return label, len(exact), f"{exact.mean():.3f}", f"{approximate.mean():.3f}", difference


def measure_losses(directory, parts):
    tables = list(load_tables(directory))
    if "embedding" in parts:
        splitter = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
        yield summarise_pairs("Landmarks", compare_embeddings(generate_splits(tables, splitter)))
    if "search" in parts:
        splitter = StratifiedShuffleSplit(4, train_size=360, random_state=0)
        for name in ("knn", "ridge"):
            pairs = compare_searches(generate_splits(tables, splitter), name, KERNEL_WEIGHT_LEVELS)
            yield summarise_pairs(f"Search for `{name}`", pairs)
        tox = loadmat(directory / "TOX_171.mat")
        wide = [(tox["X"][:, :500], (tox["Y"].ravel() == label).astype(int)) for label in (1, 3)]
        splitter = RepeatedStratifiedKFold(n_splits=5, n_repeats=1, random_state=0)
        pairs = compare_searches(generate_splits(wide, splitter), "ridge", None)
        yield summarise_pairs("Search for `ridge`, wide table", pairs)


def main():
    parser, parts = create_parser(__doc__), ["embedding", "search"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "No cluster passed")
    header = ["Approximation", "Cases", "F1 without", "F1 with", "Difference"]
    print_table(header, measure_losses(options.data, options.parts))
