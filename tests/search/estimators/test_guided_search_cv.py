"""``GuidedSearchCV``, against scikit-learn's searches on the same candidates."""

import os
import warnings

import numpy as np
import pytest
import sklearn
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from joblib import parallel_config
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RandomizedSearchCV
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from skewtune import GuidedSearchCV, InputError

X, Y = make_classification(80, 5, weights=[0.75], flip_y=0.1, random_state=0)
ONE_SPLIT = [(np.arange(40), np.arange(40, 80))]
C_RANGE = {"C": stats.loguniform(1e-3, 1e2)}


class Quadratic(BaseEstimator):
    """Scores best at ``a=0.01, b=7``. It fails to fit above ``max_a``."""

    def __init__(self, a=1.0, b=0, kind=None, max_a=np.inf):
        self.a, self.b, self.kind, self.max_a = a, b, kind, max_a

    def fit(self, X, y=None):
        if self.a > self.max_a:
            raise FloatingPointError(f"a={self.a}")
        return self

    def score(self, X, y=None):
        return -((np.log10(self.a) + 2) ** 2) - (self.b - 7) ** 2 / 25


def search_quadratic(distributions, *, search_class=GuidedSearchCV, max_a=np.inf, **options):
    options = {"cv": ONE_SPLIT, "n_iter": 30, "random_state": 0} | options
    return search_class(Quadratic(max_a=max_a), distributions, **options).fit(X)


def assert_equals_grid_search(search, *arguments, **fit_params):
    """Compare with ``GridSearchCV`` over the candidates that ``search`` chose."""
    names = ("scoring", "refit", "cv", "error_score", "return_train_score")
    grid = [{key: [value] for key, value in row.items()} for row in search.cv_results_["params"]]
    expected = GridSearchCV(search.estimator, grid, **{key: getattr(search, key) for key in names})
    expected.fit(*arguments, **fit_params)
    assert search.cv_results_.keys() == expected.cv_results_.keys()
    for key, column in expected.cv_results_.items():
        if not key.endswith("_time"):
            np.testing.assert_equal(
                np.ma.array(search.cv_results_[key]).tolist(), np.ma.array(column).tolist(), key
            )
    assert getattr(search, "best_index_", None) == getattr(expected, "best_index_", None)


@pytest.mark.parametrize("seed", range(3))
def test_guidance_beats_three_times_as_many_random_candidates(seed):
    distributions = {"a": stats.loguniform(1e-7, 1e5), "b": stats.randint(-30, 30)}
    guided = search_quadratic(distributions, random_state=seed)
    random = search_quadratic(
        distributions, search_class=RandomizedSearchCV, n_iter=90, random_state=seed
    )
    assert guided.best_score_ > max(random.best_score_, -0.05)


def test_branches_groups_and_metrics_match_grid_search():
    sampler = {"smote__k_neighbors": stats.randint(1, 5)}
    branches = [
        sampler | {"svc__kernel": ["linear"], "svc__C": [0.1, 1, 10]},
        sampler | {"svc__gamma": stats.expon(), "svc__class_weight": [None, {0: 1, 1: 3}]},
        {"smote": ["passthrough"], "svc": [LogisticRegression()], "svc__C": stats.uniform(0.1, 2)},
    ]
    search = GuidedSearchCV(
        make_pipeline(SMOTE(random_state=0), SVC()),
        branches,
        n_iter=13,
        scoring=["accuracy", "roc_auc"],
        refit="roc_auc",
        cv=GroupKFold(2),
        return_train_score=True,
        random_state=0,
    ).fit(X, Y, groups=np.arange(80) // 4)
    assert {frozenset(row) for row in search.cv_results_["params"]} == set(map(frozenset, branches))
    assert_equals_grid_search(search, X, Y, groups=np.arange(80) // 4)
    np.testing.assert_array_equal(search.predict(X), search.best_estimator_.predict(X))


def test_metadata_routing_matches_grid_search():
    params = {"weights": np.linspace(0.1, 3, 80), "groups": np.arange(80) % 4}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GuidedSearchCV(
            LogisticRegression().set_fit_request(sample_weight="weights"),
            C_RANGE,
            n_iter=10,
            scoring=make_scorer(accuracy_score).set_score_request(sample_weight="weights"),
            refit=lambda results: int(results["std_test_score"].argmin()),
            cv=GroupKFold(2),
        ).fit(X, Y, **params)
        assert_equals_grid_search(search, X, Y, **params)


@pytest.mark.parametrize(("refit", "guide"), [("far", "far"), (False, "near")])
def test_refit_metric_or_first_guides(refit, guide):
    def score_distances(estimator, X):
        return {"near": -((estimator.b - 2) ** 2), "far": -((estimator.b - 8) ** 2)}

    search = search_quadratic({"b": stats.uniform(0, 10)}, scoring=score_distances, refit=refit)
    assert np.median(search.cv_results_[f"mean_test_{guide}"]) > -1


@pytest.mark.parametrize("cv", [KFold(2, shuffle=True), iter(ONE_SPLIT)])
def test_every_candidate_has_same_folds(cv):
    search = search_quadratic({"b": stats.norm()}, cv=cv, scoring=lambda _, rows: rows.sum())
    assert len(set(search.cv_results_["split0_test_score"])) == 1


@pytest.mark.filterwarnings("ignore:One or more")
@pytest.mark.parametrize("error_score", [np.nan, 0])
@pytest.mark.parametrize("max_a", [1e-5, 1e-2])
def test_failed_batches_are_recorded(error_score, max_a):
    distributions = {"a": stats.loguniform(1e-6, 1)}
    with pytest.warns(FitFailedWarning):
        search = search_quadratic(
            distributions, max_a=max_a, error_score=error_score, batch_size=1, refit=False
        )
        assert_equals_grid_search(search, X)
    values = search.cv_results_["param_a"]
    assert (len(values), values[0]) == (30, pytest.approx(1e-3))
    assert 0 < (values[8:] > max_a).sum() < 20


def test_failures_raise_as_in_scikit_learn():
    distributions = {"a": stats.uniform(1, 2)}
    with pytest.raises(ValueError, match="All the 30 fits failed"):
        search_quadratic(distributions, max_a=0)
    with pytest.raises(FloatingPointError):
        search_quadratic(distributions, max_a=2, error_score="raise")


def test_lists_are_sampled_without_replacement():
    lists = {"b": range(8), "kind": [1, 1.0, None, (2, 3)]}
    assert len({repr(row) for row in search_quadratic(lists).cv_results_["params"]}) == 30
    with pytest.warns(UserWarning, match="smaller than n_iter"):
        assert len(search_quadratic(lists, n_iter=40).cv_results_["params"]) == 32


def test_values_lie_in_each_distribution():
    class Pairs:
        def rvs(self, random_state):
            return tuple(random_state.randint(3, size=2).tolist())

    search = search_quadratic({"a": stats.expon(), "b": stats.poisson(3, loc=2), "kind": Pairs()})
    for row in search.cv_results_["params"]:
        assert 0 < row["a"] < np.inf
        assert type(row["b"]) is int and row["b"] >= 2
        assert len(row["kind"]) == 2


@pytest.mark.usefixtures("ray_cluster")
def test_results_do_not_depend_on_execution():
    scoring = {"auc": "roc_auc", "pid": lambda *_: os.getpid()}
    search = GuidedSearchCV(SVC(), C_RANGE, n_iter=11, cv=2, scoring=scoring, refit="auc")
    local = search.set_params(random_state=1).fit(X, Y).cv_results_
    for options in ({"n_jobs": 2}, {"n_jobs": 1, "execution": "ray"}):
        with parallel_config("threading"):
            results = search.set_params(**options).fit(X, Y).cv_results_
        assert results["params"] == local["params"]
        np.testing.assert_array_equal(results["mean_test_auc"], local["mean_test_auc"])
    assert os.getpid() not in results["split0_test_pid"]
    with pytest.raises(ValueError, match="got 1 class"):
        search.set_params(error_score="raise").fit(X, np.zeros(80))
    assert search.set_params(random_state=2).fit(X, Y).cv_results_["params"] != local["params"]


@pytest.mark.parametrize(
    ("distributions", "options", "message"),
    [
        ({"a": []}, {}, "non-empty"),
        ({"a": stats.uniform(0, -1)}, {}, "invalid arguments"),
        ({"a": [1]}, {"batch_size": 0}, "batch_size"),
        ({"a": [1]}, {"execution": "cluster"}, "execution"),
        ({"a": [1]}, {"address": "auto"}, "needs execution='ray'"),
    ],
)
def test_invalid_parameters_raise(distributions, options, message):
    with pytest.raises(InputError, match=message):
        search_quadratic(distributions | {"b": stats.norm()}, **options)


def test_passes_same_estimator_checks_as_randomized_search():
    def list_failures(search_class):
        distributions = {"alpha": [0.1, 1.0, 10.0]}
        search = search_class(Ridge(), distributions, n_iter=2, cv=2, error_score="raise")
        with warnings.catch_warnings(action="ignore"):
            results = check_estimator(search, on_fail=None)
        assert len(results) > 40
        return {result["check_name"] for result in results if result["status"] == "failed"}

    assert list_failures(GuidedSearchCV) <= list_failures(RandomizedSearchCV)
