"""Time one evaluation of Yang's committee, and one fit of each named classifier.

skewtune's time is that of a warm ``BPSOUnderSampler.fit_resample`` divided by its evaluations, so
it includes the folds, the swarms and the evaluation history. scikit-learn's is the median over 30
subsets with the swarms' density (60% of the majority), using the nearest five models (one ``fit``
and one ``predict_proba`` each) and its metrics. All times are CPU times.

The named classifiers are fitted on 176 rows of TOX_171's 50 selected genes, balanced by SMOTE, and
classify 57 rows, as in one fold of a Spectral-SMOTE evaluation.
"""

import time
from functools import partial

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score, recall_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.common import create_parser, measure_median_seconds, print_table
from benchmarks.public_tables import load_matrix
from benchmarks.releases import time_estimator
from skewtune.algorithms.folds import make_stratified_splits
from skewtune.algorithms.learners import fit_predict, make_classifier

#: Each table's name, its maximum number of rows, and the swarms' iterations.
CASES = [
    ("Survival", None, 15),
    ("Rotterdam", 583, 15),
    ("Pima", None, 15),
    ("ACTG 320", None, 15),
    ("SUPPORT", 1000, 4),
    ("TOX_171", None, 15),
    ("Mammography", None, 8),
]


def make_reference_classifier(name, seed=0):
    """Return scikit-learn's counterpart of a named classifier."""
    if name == "tree":
        return DecisionTreeClassifier(random_state=seed)
    if name == "forest":
        return RandomForestClassifier(random_state=seed)
    return make_classifier(name)


def make_reference_committee(n_features, seed):
    """Return Yang's five from scikit-learn, with an unpruned entropy tree for J48."""
    options = {"criterion": "entropy", "random_state": seed}
    return [
        DecisionTreeClassifier(min_samples_leaf=2, **options),
        make_classifier("3NN"),
        GaussianNB(),
        RandomForestClassifier(5, max_features=n_features.bit_length(), **options),
        make_classifier("LOG"),
    ]


def score_with_scikit_learn(models, X_train, y_train, X_test, y_test):
    """Return the mean of AUC, F1 and G-mean over the models."""
    values = []
    for model in models:
        probabilities = model.fit(X_train, y_train).predict_proba(X_test)
        labels = probabilities.argmax(axis=1)
        values += [
            roc_auc_score(y_test, probabilities[:, 1]),
            f1_score(y_test, labels),
            np.sqrt(recall_score(y_test, labels, average=None).prod()),
        ]
    return np.mean(values)


def measure_committee(options, name, max_rows, n_iterations):
    X, y = load_matrix(options.data, name, max_rows)
    parameters = {"n_iterations": n_iterations, "random_state": 0, "verbose": False}
    warm_up = {"population_size": 2, "n_iterations": 1}
    seconds = []
    for release in [None, options.baseline] if options.baseline else [None]:
        timing = time_estimator(release, "BPSOUnderSampler", parameters, warm_up, X, y)
        seconds.append(timing.cpu_seconds / len(timing.scores))

    rng, models, times = np.random.default_rng(0), make_reference_committee(X.shape[1], 0), []
    for train, test in make_stratified_splits(y, 3, seed=0) * 10:
        rows = train[(y[train] == np.bincount(y).argmin()) | (rng.random(len(train)) < 0.6)]
        work = partial(score_with_scikit_learn, models, X[rows], y[rows], X[test], y[test])
        times.append(measure_median_seconds(work, 1, time.process_time))
    reference = np.median(times)
    cells = [f"{value * 1e3:.2f} ms ({reference / value:.0f}x)" for value in seconds]
    return f"{name}, {X.shape[0]:,} x {X.shape[1]}", f"{reference * 1e3:.1f} ms", *cells


def measure_classifiers(directory):
    X, y = load_matrix(directory, "TOX_171", scale=True)
    train, test = make_stratified_splits(y, 3, seed=0)[0]
    X_train, y_train = SMOTE(random_state=0).fit_resample(X[train], y[train])
    for name in ("knn", "nb", "logistic", "tree", "forest", "svm"):
        model = make_reference_classifier(name)
        compiled, reference = (
            measure_median_seconds(work, 11, time.process_time) * 1e3
            for work in (
                partial(fit_predict, name, X_train, y_train, X[test], seed=0),
                lambda model=model: model.fit(X_train, y_train).predict(X[test]),
            )
        )
        ratio = f"{reference / compiled:.0f}x"
        yield f"`{name}`", f"{compiled:.3f} ms", f"{reference:.2f} ms", ratio


def main():
    options = create_parser(__doc__).parse_args()
    with threadpool_limits(1):
        header = ["Table", "scikit-learn", "skewtune", *["Baseline"] * bool(options.baseline)]
        print_table(header, (measure_committee(options, *case) for case in CASES))
        print_table(
            ["Fit and predict, 176 x 50", "skewtune", "scikit-learn", "Speed-up"],
            measure_classifiers(options.data),
        )
