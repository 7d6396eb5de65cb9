import numpy as np
import pytest

from skewtune.algorithms.folds import make_stratified_splits


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shares", [(0.99, 0.01), (0.2, 0.75, 0.05)])
def test_many_groups_stay_whole_in_balanced_folds(shares, seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 1500, 3000)
    y = rng.choice(len(shares), 3000, p=shares)
    splits = make_stratified_splits(y, 5, groups=groups, seed=seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(3000))
    for train, test in splits:
        assert not set(groups[train]) & set(groups[test])
        np.testing.assert_allclose(np.bincount(y[test]), np.bincount(y) / 5, rtol=0.05, atol=2)
    other_test = make_stratified_splits(y, 5, groups=groups, seed=seed + 1)[0][1]
    assert max(np.isin(other_test, test).mean() for _, test in splits) < 0.4


def test_rare_groups_reach_every_fold_among_many():
    groups, y = np.arange(4000) // 2, (np.arange(4000) < 10).astype(int)
    splits = make_stratified_splits(y, 5, groups=groups, seed=0)
    assert [y[test].sum() for _, test in splits] == [2] * 5
