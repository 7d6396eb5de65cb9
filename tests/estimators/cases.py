"""Every public estimator, at settings small enough to fit hundreds of times."""

import numpy as np

import skewtune

OVERSAMPLERS = {
    "SpectralSMOTE": {},
    "PRMPASpectralSMOTE": {"budget": 4, "population_size": 2, "max_clusters": 4},
}
UNDERSAMPLERS = {
    "BPSOUnderSampler": {"population_size": 4, "n_iterations": 2},
    "ClusterUnderSampler": {},
    "BorderUnderSampler": {},
}
CLASSIFIERS = {
    "C50Classifier": {"trials": 3},
    "KBoostedC50Classifier": {"trials": 3},
    "SMOTEBoostClassifier": {},
    "RUSBoostClassifier": {},
    "RBFNetworkClassifier": {},
    "AutoClassifier": {"budget": 2, "repeats": 1},
}
TRANSFORMERS = {"MRMRSelector": {"n_features_to_select": 2}, "TablePreparer": {}}
SAMPLERS = OVERSAMPLERS | UNDERSAMPLERS
ESTIMATORS = SAMPLERS | CLASSIFIERS | TRANSFORMERS

#: Samplers that take ``sampling_strategy``. Zhang's selection ignores labels.
BALANCING = [name for name in SAMPLERS if name != "BorderUnderSampler"]
SELF_TUNING = ["PRMPASpectralSMOTE", "BPSOUnderSampler"]
#: Estimators that impute and encode for themselves.
TAKE_RAW_TABLES = ["TablePreparer", "AutoClassifier"]


def make_estimator(name, **settings):
    estimator = getattr(skewtune, name)(**ESTIMATORS[name])
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    return estimator.set_params(**settings)


def fit_and_apply(estimator, X, y):
    """Fit, and return the numbers that the estimator is for: rows, probabilities or columns."""
    if hasattr(estimator, "fit_resample"):
        result = estimator.fit_resample(X, y)[0]
    elif hasattr(estimator, "predict_proba"):
        result = estimator.fit(X, y).predict_proba(X)
    else:
        result = estimator.fit_transform(X, y)
    return np.asarray(result, dtype=float)


def make_blobs(sizes=(45, 15), n_features=4, seed=0):
    """Shuffled rows of classes 0, 1, ..., which lie three deviations apart in every feature."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(y), n_features)) + 3 * y[:, None], y
