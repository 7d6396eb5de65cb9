"""Every public estimator at its defaults, warm, on three simulated tables, beside a peer.

The tables are `make_classification`'s, with 10% positives. The peer is the nearest counterpart in
scikit-learn or imbalanced-learn, and often does less. A time is that of one `fit` and `predict`,
`fit_transform` or `fit_resample`, on one core. The two samplers that tune themselves get a tenth
and a hundredth of their budget on the long table.
"""

import time
import warnings

from imblearn import ensemble, over_sampling, under_sampling
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import skewtune as st
from benchmarks.common import create_parser, print_table

SHAPES = {"400 x 20": (400, 20), "40,000 x 40": (40_000, 40), "150 x 30,000": (150, 30_000)}
MIN_LONG_ROWS = 10_000
LONG_BUDGETS = {
    "PRMPASpectralSMOTE": {"budget": 30},
    "BPSOUnderSampler": {"population_size": 30, "n_iterations": 5},
}
TREE = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2)
PAIRS = [
    (st.TablePreparer(), make_pipeline(SimpleImputer(strategy="median"), StandardScaler())),
    (st.MRMRSelector(10), SelectKBest()),
    (st.SpectralSMOTE(), over_sampling.KMeansSMOTE(cluster_balance_threshold=0.01)),
    (st.PRMPASpectralSMOTE(verbose=False), None),
    (st.BPSOUnderSampler(verbose=False), None),
    (st.ClusterUnderSampler(), None),
    (st.BorderUnderSampler(), under_sampling.NearMiss()),
    (st.C50Classifier(), TREE),
    (st.KBoostedC50Classifier(), None),
    (
        st.SMOTEBoostClassifier(),
        AdaBoostClassifier(clone(TREE).set_params(max_depth=3), n_estimators=10),
    ),
    (st.RUSBoostClassifier(), ensemble.RUSBoostClassifier(TREE, n_estimators=10)),
    (st.RBFNetworkClassifier(), None),
    (st.AutoClassifier(verbose=False), HistGradientBoostingClassifier()),
]


def measure_seconds(estimator, X, y):
    estimator = clone(estimator)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    if len(y) > MIN_LONG_ROWS:
        estimator.set_params(**LONG_BUDGETS.get(type(estimator).__name__, {}))
    start = time.perf_counter()
    if is_classifier(estimator):
        estimator.fit(X, y).predict(X)
    elif hasattr(estimator, "fit_resample"):
        estimator.fit_resample(X, y)
    else:
        estimator.fit_transform(X, y)
    return time.perf_counter() - start


def make_table(n_rows, n_features):
    return make_classification(n_rows, n_features, n_informative=8, weights=[0.9], random_state=1)


def measure_estimators(only):
    tables, warm_up_table = [make_table(*shape) for shape in SHAPES.values()], make_table(100, 12)
    for estimator, peer in PAIRS:
        name = type(estimator).__name__
        if only and name not in only:
            continue
        measure_seconds(estimator, *warm_up_table)
        cells = [f"{measure_seconds(estimator, *data):.3g}" for data in tables]
        if peer is None:
            yield f"`{name}`", *cells, ""
        else:
            pairs = [
                f"{c} ({measure_seconds(peer, *d):.3g})" for c, d in zip(cells, tables, strict=True)
            ]
            yield f"`{name}`", *pairs, f"`{type(peer).__name__}`"


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="names of estimators")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        print_table(
            ["Seconds (peer's)", *SHAPES, "Peer"], measure_estimators(parser.parse_args().only)
        )
