import numpy as np
import pandas as pd
import pytest

from skewtune import Table
from skewtune.experiments.evaluation.controls import HeldOutLevels, PermutationTest, permute_labels
from skewtune.experiments.evaluation.strata import Strata
from skewtune.experiments.evaluation.study import Study, make_repeated_splits
from skewtune.pipelines import PipelineSpec

SPEC = PipelineSpec(classifier="nb")


def make_study(seed, shift=0.0):
    """Return 24 patients with 3 similar rows each."""
    rng, groups = np.random.default_rng(seed), np.arange(72) // 3
    y = groups % 2
    X = rng.normal(size=(24, 3))[groups] + rng.normal(0, 0.1, (72, 3)) + shift * y[:, None]
    table = Table.from_data(X, y, groups=groups)
    return Study("study", table, [SPEC], make_repeated_splits(table, 2, 1, seed), seed)


def run_permutation_test(study, permutation_count):
    test = PermutationTest(study, SPEC, [SPEC], permutation_count)
    return test.describe_results(pd.concat([test.run_job(**job) for job in test.list_jobs()]))


def test_permutation_p_values_are_uniform_on_grouped_noise():
    p_values = [run_permutation_test(make_study(seed), 4)["p"] for seed in range(40)]
    # Of the values 0.2, 0.4, ..., 1, the mean is 0.6 with a standard error of 0.045.
    assert np.mean(p_values) == pytest.approx(0.6, abs=0.12)


def test_permutation_test_detects_signal():
    assert run_permutation_test(make_study(0, shift=2.5), 19)["p"] == pytest.approx(0.05)


def test_permutation_keeps_group_structure():
    groups = np.array([0, 0, 1, 1, 1, 2, 3, 3, 4, 4, 4])
    y = np.array([1, 1, 0, 0, 0, 0, 0, 1, 1, 0, 0])
    draws = np.array([permute_labels(y, groups, np.random.default_rng(seed)) for seed in range(60)])
    assert (draws[:, [0, 2, 2]] == draws[:, [1, 3, 4]]).all()
    for columns in ([0, 2, 5], [6, 7], [8, 9, 10]):
        assert (draws[:, columns].sum(axis=1) == 1).all()
        assert draws[:, columns].any(axis=0).all()


def test_held_out_levels_share_no_level_or_group_with_training():
    study = make_study(0)
    # Three patients have rows in two sites.
    strata = Strata.from_column(pd.Series(np.roll(np.arange(72) // 24, 2), name="site"))
    splits = HeldOutLevels(study, SPEC, strata).splits
    assert len(splits) == 3
    for train, test in splits:
        assert not set(strata.codes[train]) & set(strata.codes[test])
        assert not set(train // 3) & set(test // 3)


@pytest.mark.parametrize(
    ("values", "is_batch", "expected"),
    [
        (["b", "a", None], False, ["a", "b", "(missing)"]),
        (["10", "2", "2"], False, ["2", "10"]),
        (
            [*map(str, range(16)), "nd"],
            False,
            ["0 to 3", "4 to 7", "8 to 11", "12 to 15", "(missing)"],
        ),
        (list(range(14)) * 5, True, [str(number) for number in range(14)]),
    ],
)
def test_column_levels(values, is_batch, expected):
    assert Strata.from_column(pd.Series(values, name="c"), is_batch=is_batch).levels == expected
