import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, f1_score
from sklearn.neighbors import KNeighborsClassifier

from skewtune import InputError, SpectralSMOTE
from skewtune.algorithms.samplers import cluster_smote
from skewtune.algorithms.samplers.spectral_smote import PlainSMOTEWarning


@pytest.fixture(params=["tabulated", "searched", "scanned"])
def make_sampler(request, monkeypatch):
    """Build ``ClusterSMOTE`` with and without a distance table, and with a short shortlist."""
    if request.param != "tabulated":
        monkeypatch.setattr(cluster_smote, "_MAX_TABULATED_ROWS", 0)
    if request.param == "scanned":
        monkeypatch.setattr(cluster_smote, "SHORTLIST_LENGTH", 2)
    return lambda X, members, n_new: cluster_smote.ClusterSMOTE(
        X, members, n_new, np.random.default_rng(0)
    )


@pytest.mark.parametrize(
    ("threshold", "exponent", "counts"),
    [
        # Cluster 0 has 2 rows at distance 1, cluster 1 has 3 at mean distance 4: sparsities are
        # 1/2 and 4^exponent / 3. Cluster 2 has the ratio (2 + 1) / (2 + 1); cluster 3 has one row.
        (1.0, 0, [66, 44, 0, 0]),
        (1.0, 1, [30, 80, 0, 0]),
        (1.0, 2000, [0, 110, 0, 0]),
        (0.3, 1, [0, 110, 0, 0]),
        (1.01, 0, [41, 28, 41, 0]),
    ],
)
def test_filter_and_allocation_match_worked_example(make_sampler, threshold, exponent, counts):
    X = np.array([0, 1, 10, 13, 16, 30, 32, 50, 31, 33.0])[:, None]
    labels = np.array([0, 0, 1, 1, 1, 2, 2, 3, 2, 2])
    parents, _, is_fallback = make_sampler(X, np.arange(8), 110)(labels, threshold, 5, exponent)
    assert not is_fallback
    assert np.bincount(labels[parents[:, 0]], minlength=4).tolist() == counts
    np.testing.assert_array_equal(labels[parents[:, 0]], labels[parents[:, 1]])


@pytest.mark.parametrize("threshold", [100, 0])
def test_second_parents_are_exactly_the_nearest_neighbours(make_sampler, threshold):
    X = np.random.default_rng(1).normal(size=(50, 3))
    labels, members = np.arange(50) % 3, np.arange(5, 40)
    parents, _, is_fallback = make_sampler(X, members, 4000)(labels, threshold, 4, 1)
    assert is_fallback == (threshold == 0)
    expected = set()
    for row in members:
        same_cluster = members if is_fallback else members[labels[members] == labels[row]]
        expected |= {
            (row, neighbour)
            for neighbour in same_cluster[cdist(X[[row]], X[same_cluster])[0].argsort()[1:5]]
        }
    assert set(map(tuple, parents)) == expected


def test_duplicate_row_is_not_its_own_neighbour(make_sampler):
    parents = make_sampler(np.zeros((9, 2)), np.arange(9), 300)(np.arange(9) % 2, 1, 2, 20).parents
    assert (parents[:, 0] != parents[:, 1]).all()


def make_noisy_blobs(n_rows, seed):
    """Two minority blobs, and mislabelled rows inside two majority ones."""
    centres = 20 * np.eye(4)
    sizes = [n_rows // 20] * 2 + [n_rows * 9 // 20] * 2
    X, blob = make_blobs(sizes, centers=centres, random_state=seed)
    noise = np.random.default_rng(seed).random(len(X)) < 0.04
    return X, ((blob < 2) | noise).astype(int), blob


@pytest.mark.parametrize(("max_exact_rows", "embedding"), [(1000, "exact"), (0, "landmark")])
def test_both_embeddings_exclude_majority_clusters(max_exact_rows, embedding):
    X, y, blob = make_noisy_blobs(600, 0)
    X_test, _, test_blob = make_noisy_blobs(600, 1)
    sampler = SpectralSMOTE(n_clusters=4, max_exact_rows=max_exact_rows, random_state=0)
    model = KNeighborsClassifier(3).fit(*sampler.fit_resample(X, y))
    assert (sampler.embedding_, sampler.fallback_classes_) == (embedding, [])
    assert adjusted_rand_score(blob, sampler.cluster_labels_) > 0.95
    assert set(blob[sampler.parents_.ravel()]) == {0, 1}

    plain = SpectralSMOTE(n_clusters=1, imbalance_threshold=100, random_state=0)
    plain_model = KNeighborsClassifier(3).fit(*plain.fit_resample(X, y))
    spectral_f1, plain_f1 = (
        f1_score(test_blob < 2, m.predict(X_test)) for m in (model, plain_model)
    )
    assert spectral_f1 > 0.95 > 0.8 > plain_f1


def test_fallback_to_plain_smote_warns():
    X = np.random.default_rng(0).normal(size=(60, 2000))
    y = np.where(np.arange(60) < 12, "case", "control")
    sampler = SpectralSMOTE(imbalance_threshold=0.1, random_state=0)
    with pytest.warns(PlainSMOTEWarning, match="'case'"):
        resampled, _ = sampler.fit_resample(X, y)
    assert sampler.fallback_classes_ == ["case"]
    plain = SpectralSMOTE(n_clusters=1, imbalance_threshold=10, random_state=0)
    np.testing.assert_array_equal(resampled, plain.fit_resample(X, y)[0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 51}, "at most 50"),
        ({"max_exact_rows": 100_000}, "max_exact_rows .* to 5,000"),
        ({"sampling_strategy": {1: 10**9}}, "limit is 1,000,000,000"),
        ({"kernel_weight": 1.5}, "kernel_weight"),
        ({"k_neighbors": 0}, "k_neighbors"),
        ({"density_exponent": np.nan}, "density_exponent"),
        ({"sampling_strategy": "majority"}, "sampling_strategy"),
    ],
)
def test_invalid_parameters_raise_with_limit(settings, message):
    X, y, _ = make_noisy_blobs(1200, 0)
    with pytest.raises(InputError, match=message):
        SpectralSMOTE(**settings).fit_resample(X, y)
