import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer

from skewtune import BorderUnderSampler, C50Classifier, KBoostedC50Classifier

# Two clusters, at 0 and 100, whose rows lie 1, 1, 3 and 3 from their centre.
X_LINE = np.array([-3.0, -1, 1, 3, 97, 99, 101, 103])[:, None]


def select_rows(y, **settings):
    sampler = BorderUnderSampler(random_state=0, **settings)
    sampler.fit_resample(X_LINE, y)
    return sorted(sampler.sample_indices_), sampler.eta_


def test_far_and_near_selection_matches_worked_example():
    y = np.arange(8) // 4
    assert select_rows(y) == ([0, 3, 4, 7], 1)
    assert select_rows(y, keep="near") == ([1, 2, 5, 6], 1)


def test_eta_is_halved_until_each_class_keeps_two_rows():
    assert select_rows(np.array([0, 1, 1, 0, 0, 0, 0, 0]), eta=1.6) == (list(range(8)), 0.4)


@pytest.mark.parametrize("eta", [0.25, 1])
def test_selection_matches_scikit_learn_kmeans(eta):
    X, y = load_breast_cancer(return_X_y=True)
    clusters = KMeans(2, n_init=10, tol=0, random_state=0).fit(X)
    labels, distances = clusters.labels_, clusters.transform(X).min(axis=1)
    means = np.array([distances[labels == label].mean() for label in (0, 1)])
    sampler = BorderUnderSampler(eta=eta, random_state=0)
    sampler.fit_resample(X, y)
    assert sorted(sampler.sample_indices_) == list(np.flatnonzero(distances > eta * means[labels]))


def test_k_boosted_equals_sampler_followed_by_c50():
    X, y = load_breast_cancer(return_X_y=True)
    rows = BorderUnderSampler(eta=0.5, random_state=0).fit_resample(X, y)
    np.testing.assert_allclose(
        KBoostedC50Classifier(eta=0.5, random_state=0).fit(X, y).predict_proba(X),
        C50Classifier(trials=10).fit(*rows).predict_proba(X),
    )
