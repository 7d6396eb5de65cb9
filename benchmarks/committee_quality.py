"""Check, on Yang's four public tables, that the compiled committee ranks subsets as well.

In each of three outer folds, 100 random subsets of 10-90% of the majority are scored on an inner
fold by the compiled committee, and by scikit-learn's under two seeds. The table gives Spearman's
correlation with scikit-learn's scores on that inner fold, and with its scores on the outer fold.
"""

import warnings

import numpy as np
from scipy.stats import spearmanr
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from benchmarks.committee import make_reference_committee, score_with_scikit_learn
from benchmarks.common import create_parser, print_table
from benchmarks.public_tables import load_table
from skewtune import TablePreparer
from skewtune.algorithms.folds import make_stratified_splits
from skewtune.search.objectives.committee import CommitteeObjective

YANG_TABLES = ("Blood", "Survival", "Pima", "Breast")


def measure_correlations(directory, name):
    features, y = load_table(directory, name)
    correlations = []
    for seed, (train, test) in enumerate(make_stratified_splits(y, 3, seed=0)):
        X = TablePreparer(scale=False).fit(features.iloc[train], y[train]).transform(features)
        objectives = [
            CommitteeObjective(X[train], y[train], classifiers=members, seed=seed)
            for members in (*(make_reference_committee(X.shape[1], s) for s in (0, 1)), None)
        ]
        rng, eligible = np.random.default_rng(seed), train[objectives[0].get_subset_rows(0)]
        masks = rng.random((100, len(eligible))) < rng.uniform(0.1, 0.9, (100, 1))
        subsets = objectives[0].spaces[0].decode(masks)
        reference, reseeded, compiled = (objective.evaluate(0, subsets) for objective in objectives)
        selections = (np.concatenate([eligible[mask], train[y[train] == 1]]) for mask in masks)
        evaluators = make_reference_committee(X.shape[1], 2)
        outer = [
            score_with_scikit_learn(evaluators, X[rows], y[rows], X[test], y[test])
            for rows in selections
        ]
        pairs = (reference, compiled), (reference, reseeded), (outer, compiled), (outer, reference)
        correlations.append([spearmanr(*pair).statistic for pair in pairs])
    return name, *(f"{mean:.2f}" for mean in np.mean(correlations, axis=0))


def main():
    directory = create_parser(__doc__).parse_args().data
    warnings.simplefilter("ignore", ConvergenceWarning)
    header = ["Table", "With scikit-learn: compiled", "reseeded"]
    header += ["With the outer fold: compiled", "scikit-learn"]
    with threadpool_limits(1):
        print_table(header, (measure_correlations(directory, name) for name in YANG_TABLES))
