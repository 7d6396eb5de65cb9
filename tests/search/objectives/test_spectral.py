import gc
import pickle

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from skewtune import InputError, MRMRSelector, PRMPASpectralSMOTE, SpectralSMOTE
from skewtune.algorithms.inner_folds import make_inner_folds
from skewtune.algorithms.samplers.spectral_smote import SpectralPlanner
from skewtune.search.objectives import spectral
from skewtune.search.objectives.spectral import SpectralObjective

pytestmark = pytest.mark.filterwarnings("ignore:No cluster passed")


def make_table(n_rows=90, weights=(0.75, 0.25), n_features=6):
    X, y = make_classification(
        n_rows,
        n_features,
        n_informative=4,
        n_classes=len(weights),
        weights=[*weights],
        random_state=0,
    )
    X[:, 0] = X[:, 0] > 0
    return X, y


def draw_candidates(objective, count):
    return objective.spaces[0].decode(np.random.default_rng(0).random((count, 5)))


def compute_reference_score(X, y, config, model, *, select=None, strategy="auto"):
    predicted = np.empty_like(y)
    for train, test in StratifiedKFold(3, shuffle=True, random_state=7).split(X, y):
        seen = X if select is None else select.fit(X[train], y[train]).transform(X)
        sampler = SpectralSMOTE(**config, sampling_strategy=strategy, random_state=7)
        predicted[test] = model.fit(*sampler.fit_resample(seen[train], y[train])).predict(
            seen[test]
        )
    return f1_score(y, predicted, average="binary" if y.max() == 1 else "macro")


@pytest.mark.parametrize(
    ("classifier", "model", "data", "count"),
    [
        ("knn", KNeighborsClassifier(3), make_table(), 12),
        ("knn", KNeighborsClassifier(3), make_table(weights=(0.2, 0.5, 0.3)), 6),
        ("knn", KNeighborsClassifier(3), make_table(1800, (0.95, 0.05)), 2),
        ("svm", SVC(), make_table(), 4),
        (RidgeClassifier(), RidgeClassifier(), make_table(), 3),
    ],
    ids=["knn", "three classes", "landmarks", "svm", "own estimator"],
)
def test_score_matches_sampler_with_scikit_learn(classifier, model, data, count):
    objective = SpectralObjective(*data, classifier=classifier, seed=7)
    configs = draw_candidates(objective, count)
    expected = [compute_reference_score(*data, config, model) for config in configs]
    np.testing.assert_allclose(objective.evaluate(0, configs), expected)


@pytest.mark.parametrize("classifier", ["knn", "ridge"])
@pytest.mark.parametrize("shape", [{}, {"n_rows": 300}, {"n_features": 120}])
def test_score_is_independent_of_evaluation_history(classifier, shape):
    objective = SpectralObjective(*make_table(**shape), classifier=classifier, seed=7)
    fresh = pickle.dumps(objective)
    first = draw_candidates(objective, 1)[0]
    configs = [
        first | {name: other[name]} for other in draw_candidates(objective, 6) for name in first
    ]
    alone = [pickle.loads(fresh).evaluate(0, [config])[0] for config in configs]
    assert objective.evaluate(0, configs).tolist() == alone
    assert len(set(alone)) > (3 if classifier == "knn" else 1)


def test_wide_table_selects_features_per_fold_and_returns_all_columns():
    X, y = make_table(60, n_features=300)
    sampler = PRMPASpectralSMOTE(budget=20, random_state=7)
    resampled, _ = sampler.fit_resample(X, y)
    best = sampler.best_params_
    expected = compute_reference_score(X, y, best, KNeighborsClassifier(3), select=MRMRSelector())
    assert sampler.best_score_ == pytest.approx(expected)
    assert sampler.best_score_ == sampler.evaluations_["score"].max()
    assert len(sampler.evaluations_) == 20

    genes = MRMRSelector().fit(X, y).get_support(indices=True)
    np.testing.assert_array_equal(sampler.guide_features_, genes)
    guided, _ = SpectralSMOTE(**best, random_state=7).fit_resample(X[:, genes], y)
    assert resampled.shape[1] == 300
    np.testing.assert_array_equal(resampled[:, genes], guided)


def test_rarer_class_is_scored_at_requested_ratio():
    X, _ = make_table(96)
    y = (np.arange(96) < 24).astype(int)
    sampler = PRMPASpectralSMOTE(budget=10, sampling_strategy=0.5, random_state=7)
    sampler.fit_resample(X + y[:, None], np.where(y, "a", "b"))
    model = KNeighborsClassifier(3)
    expected = compute_reference_score(X + y[:, None], y, sampler.best_params_, model, strategy=0.5)
    assert sampler.best_score_ == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classifier": "svm"}, "limited to 20,000 rows"),
        ({"classifier": "svn"}, "Unknown classifier"),
        ({"max_clusters": 200}, "at most 50"),
        ({"budget": 0}, "budget"),
    ],
)
def test_invalid_search_settings_raise(settings, message):
    with pytest.raises(InputError, match=message):
        PRMPASpectralSMOTE(**settings).fit_resample(*make_table(15_000))


def test_objectives_on_the_same_folds_share_clusterings(monkeypatch):
    X, y = make_table(300)
    calls, cluster = [], SpectralPlanner.assign_clusters
    monkeypatch.setattr(
        SpectralPlanner, "assign_clusters", lambda *a: calls.append(1) or cluster(*a)
    )
    folds = make_inner_folds(X, y, groups=None, prepare=None, seed=7)
    knn, ridge = (
        SpectralObjective(X, y, folds=folds, classifier=c, seed=7) for c in ("knn", "ridge")
    )
    configs = draw_candidates(knn, 4)
    knn.evaluate(0, configs)
    shared_scores = ridge.evaluate(0, configs)
    assert len(calls) == 3 * 4
    separate = SpectralObjective(X, y, classifier="ridge", seed=7)
    assert separate.evaluate(0, configs).tolist() == shared_scores.tolist()
    fold_id = id(folds[0])
    del folds
    gc.collect()
    assert fold_id not in spectral._FOLD_SAMPLERS


def test_scores_do_not_depend_on_threads(monkeypatch):
    monkeypatch.setattr(spectral, "_MIN_ROWS_FOR_THREADS", 0)
    scores = []
    for thread_limit in (1, 2):
        monkeypatch.setattr(spectral, "get_thread_limit", lambda limit=thread_limit: limit)
        objective = SpectralObjective(*make_table(300), seed=7)
        scores.append(objective.evaluate(0, draw_candidates(objective, 6)).tolist())
    assert scores[0] == scores[1]


@pytest.mark.parametrize(
    ("n_rows", "levels", "expected"),
    [(200, "auto", 40), (201, "auto", 5), (201, None, 40), (90, 2, 2)],
)
def test_kernel_weight_is_discrete_only_on_long_tables_by_default(n_rows, levels, expected):
    objective = SpectralObjective(*make_table(n_rows), seed=7, kernel_weight_levels=levels)
    assert len({config["kernel_weight"] for config in draw_candidates(objective, 40)}) == expected


@pytest.mark.parametrize(("n_rows", "is_continuous"), [(1000, True), (1001, False)])
def test_estimator_kernel_weight_is_continuous_with_the_exact_embedding(n_rows, is_continuous):
    sampler = PRMPASpectralSMOTE(budget=8, random_state=0)
    sampler.fit_resample(*make_table(n_rows))
    weights = set(sampler.evaluations_["config/kernel_weight"])
    assert weights.isdisjoint({0.1, 0.3, 0.5, 0.7, 0.9}) == is_continuous


def test_objective_oversamples_and_scores_class_0_when_it_is_rarer():
    X, y = make_table()
    objectives = [SpectralObjective(X, labels, seed=7) for labels in (y, 1 - y)]
    configs = draw_candidates(objectives[0], 5)
    np.testing.assert_array_equal(*(objective.evaluate(0, configs) for objective in objectives))
