import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from skewtune import RBFNetworkClassifier


def test_two_gaussians_per_class_solve_xor():
    rng = np.random.default_rng(0)
    corners = rng.integers(2, size=(400, 2))
    X = (corners + rng.normal(0, 0.15, (400, 2))) * [1, 1000]
    y = np.where(corners[:, 0] == corners[:, 1], "same", "different")
    model = RBFNetworkClassifier(random_state=0).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.97
    found = np.rint(model.scaler_.inverse_transform(model.centres_) / [1, 1000])
    assert sorted(found.tolist()) == [[0, 0], [0, 1], [1, 0], [1, 1]]


def test_one_gaussian_per_class_equals_logistic_on_posterior():
    rng = np.random.default_rng(1)
    y = (rng.random(300) < 0.3).astype(int)
    X = StandardScaler().fit_transform(rng.normal(y[:, None], 1 + y[:, None], (300, 2)))
    joint = [
        (y == c).mean() * norm.pdf(X, X[y == c].mean(0), X[y == c].std(0)).prod(1) for c in (0, 1)
    ]
    posterior = (joint[1] / sum(joint))[:, None]
    expected = LogisticRegression(C=1e9, tol=1e-8).fit(posterior, y).predict_proba(posterior)
    model = RBFNetworkClassifier(n_clusters=1).fit(X, y)
    assert model.predict_proba(X) == pytest.approx(expected, abs=2e-3)


def test_identical_rows_give_one_gaussian_with_min_deviation():
    model = RBFNetworkClassifier().fit([[0], [0], [0], [5]], [0, 0, 0, 1])
    assert model.deviations_.tolist() == [[0.1], [0.1]]
    assert model.weights_.tolist() == [0.75, 0.25]
    assert model.predict([[-900], [900]]).tolist() == [0, 1]
