import numpy as np
import pytest

from skewtune.algorithms.preprocessing.forward_selection import select_forward


@pytest.mark.parametrize("class_count", [2, 3])
def test_order_matches_greedy_mahalanobis_search(class_count):
    rng, y = np.random.default_rng(0), np.arange(90) % class_count
    X = rng.uniform(size=(90, 12)) + rng.uniform(size=(90, 1)) + rng.uniform(size=(3, 12))[y] / 2
    means = np.array([X[y == code].mean(axis=0) for code in range(class_count)])
    residuals = X - means[y]
    effects = (means - X.mean(axis=0)) / residuals.std(axis=0)
    correlations = 0.4 * np.corrcoef(residuals.T) + 0.6 * np.eye(12)

    def compute_separation(columns):
        inverse = np.linalg.inv(correlations[np.ix_(columns, columns)])
        return np.trace(effects[:, columns] @ inverse @ effects[:, columns].T)

    expected = []
    for _ in range(8):
        others = set(range(12)) - set(expected)
        expected.append(max(others, key=lambda index: compute_separation([*expected, index])))
    assert select_forward(X, y, 8).tolist() == expected


def test_copies_and_constants_come_after_new_information():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    strong, weak = rng.normal(1.3 * y), rng.normal(1.0 * y)
    X = np.column_stack([np.full(400, 0.1), strong, strong, weak])
    assert select_forward(X, y, 9).tolist() == [1, 3, 2, 0]
