"""Every public estimator works where scikit-learn's and imbalanced-learn's own do."""

import pickle
from contextlib import nullcontext

import numpy as np
import pytest
import sklearn
from imblearn.pipeline import make_pipeline
from imblearn.utils.estimator_checks import estimator_checks_generator as imblearn_checks
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import skewtune
from skewtune.algorithms import inner_folds
from tests.estimators.cases import (
    CLASSIFIERS,
    ESTIMATORS,
    SELF_TUNING,
    TRANSFORMERS,
    fit_and_apply,
    make_blobs,
    make_estimator,
)

pytestmark = pytest.mark.filterwarnings("ignore:No cluster passed")

#: These checks demand chosen class counts, and Zhang's selection ignores the labels.
EXPECTED_FAILURES = {
    ("BorderUnderSampler", "check_samplers_fit_resample"): AssertionError,
    ("BorderUnderSampler", "check_samplers_sampling_strategy_fit_resample"): ValueError,
}


def test_cases_cover_every_public_estimator():
    classes = {name for name in skewtune.__all__ if name[0].isupper()}
    estimators = {name for name in classes if hasattr(getattr(skewtune, name), "fit")}
    # GuidedSearchCV wraps another estimator, whose input handling it inherits.
    assert estimators - {"GuidedSearchCV"} == set(ESTIMATORS)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learn_estimator_checks(name):
    results = check_estimator(make_estimator(name), on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name not in TRANSFORMERS])
def test_imbalanced_learn_estimator_checks(name):
    checks = list(imblearn_checks(make_estimator(name)))
    assert checks
    for estimator, check in checks:
        expected = EXPECTED_FAILURES.get((name, check.func.__name__))
        with pytest.raises(expected) if expected else nullcontext():
            check(estimator)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_pipeline_grid_search_fits_and_pickles(name):
    X, y = make_blobs((60, 24))
    steps = [StandardScaler(), make_estimator(name)] + [GaussianNB()] * (name not in CLASSIFIERS)
    pipeline = make_pipeline(*steps)
    candidates = ("random_state", "trials", "n_features_to_select", "n_features")
    parameter = next(key for key in candidates if key in steps[1].get_params())
    grid = {f"{name.lower()}__{parameter}": [2, 3]}
    search = GridSearchCV(pipeline, grid, scoring="f1", cv=2, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.8
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_refit_after_pickling_matches_new_estimator(name):
    used = make_estimator(name)
    fit_and_apply(used, *make_blobs((20, 12, 9), n_features=6))
    X, y = make_blobs()
    np.testing.assert_array_equal(
        fit_and_apply(pickle.loads(pickle.dumps(used)), X, y),
        fit_and_apply(make_estimator(name), X, y),
    )


@pytest.mark.parametrize("route", ["argument", "metadata routing"])
@pytest.mark.parametrize("name", SELF_TUNING)
def test_inner_folds_do_not_split_groups(name, route, monkeypatch):
    patients, outcomes = make_blobs((18, 12))
    groups = np.repeat([f"patient {number}" for number in range(30)], 3)
    X, y = patients.repeat(3, axis=0), outcomes.repeat(3)
    folds, build = [], inner_folds.Fold

    def record_fold(*fields):
        folds.append(build(*fields))
        return folds[-1]

    monkeypatch.setattr(inner_folds, "Fold", record_fold)
    pipeline = make_pipeline(make_estimator(name), GaussianNB())
    if route == "argument":
        make_estimator(name).fit_resample(X, y, groups=groups)
    else:
        with sklearn.config_context(enable_metadata_routing=True):
            outer = GroupKFold(2)
            cross_validate(pipeline, X, y, cv=outer, params={"groups": groups}, error_score="raise")
    assert len(folds) >= 3
    for fold in folds:
        # A patient's three rows are equal, so a value on both sides is a patient on both sides.
        assert not set(fold.X_train[:, 0]) & set(fold.X_test[:, 0])
