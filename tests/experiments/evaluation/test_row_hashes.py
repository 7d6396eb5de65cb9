import numpy as np
import pandas as pd
import pytest

from skewtune.experiments.evaluation.row_hashes import TrainingRowHashes


def make_continuous(rng, row_count):
    return pd.DataFrame(rng.normal(size=(row_count, 3))).assign(s=rng.choice(["f", "m"], row_count))


def make_clinical(rng, row_count):
    """Values as a clinic rounds them, so that a few rows of large cohorts are equal by chance."""
    return pd.DataFrame(rng.normal(60, [10, 20, 15, 4, 3], (row_count, 5)).round())


def make_genotypes(rng, row_count):
    return pd.DataFrame(rng.binomial(2, 0.3, (row_count, 500)).astype(float))


def make_symptoms(rng, row_count):
    """Many strongly correlated yes/no columns, so that the row of all zeros is common."""
    is_ill = rng.random((row_count, 1)) < 0.5
    return pd.DataFrame((is_ill ^ (rng.random((row_count, 60)) < 0.01)).astype(float))


def make_coarse(rng, row_count):
    return pd.DataFrame(rng.integers(0, [70, 2, 4], (row_count, 3)).astype(float))


def make_tables(make_rows, *row_counts):
    rng = np.random.default_rng(0)
    return [make_rows(rng, row_count).add_prefix("c") for row_count in row_counts]


@pytest.mark.parametrize(
    ("make_rows", "copy_count"), [(make_continuous, 1), (make_genotypes, 1), (make_clinical, 200)]
)
def test_training_rows_are_recognised(make_rows, copy_count):
    training, new = make_tables(make_rows, 400, 100)
    hashes = TrainingRowHashes.from_features(training, training.columns)
    cohort = pd.concat([new, training[:copy_count]])[training.columns[::-1]]
    assert hashes.match_rows(cohort).is_training_row.tolist() == [False] * 100 + [True] * copy_count


@pytest.mark.parametrize(
    ("make_rows", "row_count"), [(make_coarse, 300), (make_symptoms, 300), (make_clinical, 20_000)]
)
def test_chance_matches_are_kept(make_rows, row_count):
    training, new = make_tables(make_rows, row_count, row_count)
    matches = TrainingRowHashes.from_features(training, training.columns).match_rows(new)
    assert matches.is_ambiguous.any()
    assert not matches.is_training_row.any()


def test_rows_match_on_the_panel_after_export():
    training, new = make_tables(make_continuous, 50, 5)
    training.loc[0, "c2"] = np.nan
    hashes = TrainingRowHashes.from_features(training, ["c0", "c2", "cs"])
    cohort = pd.concat([training[:20], new]).drop(columns="c1")
    cohort = cohort.assign(cs=cohort["cs"].str.upper(), c0=cohort["c0"].round(12))
    assert hashes.match_rows(cohort).is_training_row.tolist() == [True] * 20 + [False] * 5
