"""Weka's normalised Gaussian RBF network, one of the classifiers in Yang et al. (2009)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skewtune.algorithms.classifiers.registry import ClassifierDefinition
from skewtune.algorithms.numerics.kmeans import fit_kmeans
from skewtune.algorithms.validation import (
    check_features,
    check_number,
    check_training_data,
    resolve_seed,
)
from skewtune.stored_types import register_stored_type


@register_stored_type(
    "rbf_network_classifier",
    (
        *("n_clusters", "min_deviation", "ridge", "random_state", "classes_", "n_features_in_"),
        *("scaler_", "centres_", "deviations_", "weights_", "output_"),
    ),
    ("feature_names_in_",),
)
class RBFNetworkClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression on each row's memberships of Gaussian clusters.

    Features are standardised and each class is clustered by k-means. Each cluster becomes a
    Gaussian with a deviation per feature, weighted by its share of the rows.

    Parameters
    ----------
    n_clusters : int, default 2
        Clusters per class. A class with fewer distinct rows gets fewer.
    min_deviation : float, default 0.1
        The least deviation of a Gaussian, in standardised units.
    ridge : float, default 1e-8
        The penalty on the logistic model's sum of squared coefficients.
    random_state : int or RandomState, optional
        Seeds k-means.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    centres_, deviations_ : ndarray of shape (n_gaussians, n_features)
        In standardised units.
    weights_ : ndarray of shape (n_gaussians,)
        Each Gaussian's share of the training rows.
    """

    def __init__(
        self,
        *,
        n_clusters: int = 2,
        min_deviation: float = 0.1,
        ridge: float = 1e-8,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_deviation = min_deviation
        self.ridge = ridge
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the Gaussians, then fit the logistic model."""
        check_number("n_clusters", self.n_clusters, 1, integer=True)
        check_number("min_deviation", self.min_deviation, 1e-9)
        check_number("ridge", self.ridge, 1e-12)
        X, self.classes_, codes = check_training_data(self, X, y)
        self.scaler_ = StandardScaler().set_output(transform="default").fit(X)
        standardised, seed = self.scaler_.transform(X), resolve_seed(self.random_state)
        clusters = []
        for code in range(len(self.classes_)):
            rows = standardised[codes == code]
            labels = fit_kmeans(rows, min(self.n_clusters, len(rows)), seed=seed).labels
            clusters += [rows[labels == label] for label in np.unique(labels)]
        self.centres_ = np.array([rows.mean(axis=0) for rows in clusters])
        self.deviations_ = np.maximum([rows.std(axis=0) for rows in clusters], self.min_deviation)
        self.weights_ = np.array([len(rows) for rows in clusters]) / len(X)
        logistic = LogisticRegression(C=1 / (2 * self.ridge), max_iter=1000)
        self.output_ = make_pipeline(StandardScaler(), logistic).fit(
            self._compute_memberships(X), codes
        )
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each of ``classes_``."""
        memberships = self._compute_memberships(check_features(self, X, reset=False))
        return self.output_.predict_proba(memberships)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable classes."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def _compute_memberships(self, X: np.ndarray) -> np.ndarray:
        X = self.scaler_.transform(X)
        squared_distances = [
            np.square((X - centre) / deviations).sum(axis=1)
            for centre, deviations in zip(self.centres_, self.deviations_, strict=True)
        ]
        heights = np.log(self.weights_) - np.log(self.deviations_).sum(axis=1)
        return softmax(heights - np.transpose(squared_distances) / 2, axis=1)


def _make_rbf_network(seed: int | None) -> RBFNetworkClassifier:
    return RBFNetworkClassifier(random_state=seed)


WEKA_RBF_NETWORK = ClassifierDefinition("RBFNet", _make_rbf_network)
