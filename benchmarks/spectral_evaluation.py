"""One Spectral-SMOTE evaluation on TOX_171's 50 selected genes, against the same from libraries.

An evaluation clusters, resamples, fits and predicts on each of three folds, on one core. The peer
does so with SpectralClustering, SMOTE within each kept cluster, and scikit-learn's classifier; like
skewtune, it is given the folds and the two kernels ready-made. Both sides score the same uniformly
drawn candidates on a new objective, in alternating rounds, and the median round is shown. The
last column is the mean over a whole 300-evaluation search, setup included, where candidates recur.
"""

import time
import warnings
from functools import partial

import numpy as np
from imblearn.over_sampling import SMOTE
from scipy.io import loadmat
from scipy.spatial.distance import pdist
from scipy.special import softmax
from sklearn.cluster import SpectralClustering
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

from benchmarks.committee import make_reference_classifier
from benchmarks.common import create_parser, measure_median_seconds, print_table
from skewtune import MRMRSelector, PRMPASpectralSMOTE
from skewtune.algorithms.inner_folds import make_inner_folds
from skewtune.algorithms.numerics.embedding import ExactEmbedding
from skewtune.algorithms.numerics.rounding import allocate_largest_remainder
from skewtune.search.objectives.spectral import SpectralObjective

#: How many candidates each round scores.
CANDIDATES = {"knn": 20, "svm": 20, "logistic": 10, "forest": 8}


def resample_with_libraries(X, y, kernels, config):
    weight = config["kernel_weight"]
    affinity = np.maximum(weight * kernels.gaussian + (1 - weight) * kernels.sigmoid, 0)
    clustering = SpectralClustering(config["n_clusters"], affinity="precomputed", random_state=0)
    labels = clustering.fit_predict(affinity)
    eligible = []
    for cluster in np.unique(labels):
        minority = X[(labels == cluster) & (y == 1)]
        ratio = (np.sum(labels == cluster) - len(minority) + 1) / (len(minority) + 1)
        if len(minority) > 1 and ratio < config["imbalance_threshold"]:
            eligible.append(minority)
    eligible = eligible or [X[y == 1]]
    exponent = config["density_exponent"]
    shares = softmax(
        [exponent * np.log(pdist(rows).mean()) - np.log(len(rows)) for rows in eligible]
    )
    parts = [X]
    for rows, count in zip(
        eligible, allocate_largest_remainder(shares, len(y) - 2 * y.sum()), strict=True
    ):
        if count:
            smote = SMOTE(
                sampling_strategy={1: len(rows) + count},
                k_neighbors=min(config["k_neighbors"], len(rows) - 1),
                random_state=0,
            )
            # SMOTE requires a second class, so one majority row is included.
            with_other = np.vstack([X[y == 0][:1], rows]), [0] + [1] * len(rows)
            parts.append(smote.fit_resample(*with_other)[0][-count:])
    resampled = np.vstack(parts)
    return resampled, np.append(y, np.ones(len(resampled) - len(y), dtype=int))


def score_with_libraries(folds, kernels, classifier, configs):
    scores = []
    for config in configs:
        predicted = [
            make_reference_classifier(classifier)
            .fit(*resample_with_libraries(fold.X_train, fold.y_train, pair, config))
            .predict(fold.X_test)
            for fold, pair in zip(folds, kernels, strict=True)
        ]
        scores.append(f1_score(np.hstack([fold.y_test for fold in folds]), np.hstack(predicted)))
    return scores


def measure_evaluation(X, y, classifier):
    folds = make_inner_folds(X, y, groups=None, prepare=None, seed=0)
    peer = partial(
        score_with_libraries, folds, [ExactEmbedding(f.X_train) for f in folds], classifier
    )
    make_objective = partial(SpectralObjective, X, y, classifier=classifier, seed=0, folds=folds)
    count, rng = CANDIDATES[classifier], np.random.default_rng(0)
    space = make_objective().spaces[0]
    warm_up = space.decode(rng.random((1, 5)))
    peer(warm_up), make_objective().evaluate(0, warm_up)

    seconds, scores = [], []
    for _ in range(3):
        configs, objective = space.decode(rng.random((count, 5))), make_objective()
        for work in (peer, partial(objective.evaluate, 0)):
            start = time.perf_counter()
            scores.append(np.mean(work(configs)))
            seconds.append((time.perf_counter() - start) / count)
    reference, compiled = np.median(seconds[::2]), np.median(seconds[1::2])
    search = PRMPASpectralSMOTE(classifier=classifier, random_state=0, verbose=False)
    in_search = measure_median_seconds(partial(search.fit_resample, X, y), 1) / search.budget
    return (
        classifier,
        f"{reference * 1e3:.0f}",
        f"{compiled * 1e3:.2f}",
        f"{reference / compiled:.0f}x",
        f"{np.mean(scores[::2]):.3f} / {np.mean(scores[1::2]):.3f}",
        f"{in_search * 1e3:.2f}",
    )


def main():
    table = loadmat(create_parser(__doc__).parse_args().data / "TOX_171.mat")
    y = (table["Y"].ravel() == 3).astype(int)
    X = MRMRSelector().fit_transform(table["X"], y)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    warnings.simplefilter("ignore")
    header = ["Classifier", "Libraries, ms", "skewtune, ms", "Ratio", "Mean F1", "In a search, ms"]
    with threadpool_limits(1):
        print_table(header, (measure_evaluation(X, y, classifier) for classifier in CANDIDATES))
