import numpy as np

from skewtune import ClusterUnderSampler


def make_clusters(*counts):
    """Return one tight, distant blob for each tuple of class counts, and each row's blob."""
    y = np.concatenate([np.repeat(np.arange(len(blob)), blob) for blob in counts])
    blob = np.repeat(np.arange(len(counts)), np.sum(counts, axis=1))
    return 100 * blob[:, None] + np.random.default_rng(0).random((len(y), 2)), y, blob


def select_rows(X, y, **settings):
    sampler = ClusterUnderSampler(random_state=0, **settings)
    sampler.fit_resample(X, y)
    return sampler.sample_indices_


def test_allocation_is_proportional_to_cluster_imbalance():
    X, y, blob = make_clusters((60, 10), (30, 10), (21, 0))
    selected = select_rows(X, y, n_clusters=3)
    # Ratios of 6, 3 and 21 share 20 rows.
    assert np.bincount(blob[selected][y[selected] == 0]).tolist() == [4, 2, 14]
    assert len(set(selected)) == 40


def test_rows_repeat_only_after_cluster_is_exhausted():
    X, y, blob = make_clusters((40, 20), (8, 0))
    selected = select_rows(X, y, n_clusters=2)
    # Ratios of 2 and 8 ask the second cluster for 16 of the 20 rows.
    assert np.unique(selected[blob[selected] == 1], return_counts=True)[1].tolist() == [2] * 8
    assert len(set(selected[blob[selected] == 0])) == 24


def test_only_listed_classes_are_undersampled():
    X, y, blob = make_clusters((30, 6, 20), (30, 2, 5))
    selected = select_rows(X, y, n_clusters=2, sampling_strategy={0: 20})
    assert np.bincount(blob[selected][y[selected] == 0]).tolist() == [5, 15]
    assert set(np.flatnonzero(y > 0)) <= set(selected)
