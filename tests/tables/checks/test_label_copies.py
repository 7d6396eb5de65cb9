"""Columns that determine the class stop the run; strong markers do not."""

import numpy as np
import pandas as pd
import pytest

from skewtune.errors import InputError
from skewtune.tables import Table, read_table
from skewtune.tables.checks import run_checks

Y = np.arange(200) % 4 == 0
RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(200, 300))).add_prefix("m")
AMOUNTS = RNG.exponential(30, 200)


def test_label_copy_stops_until_dropped_or_kept(shared):
    path = shared("cases/label_copy.csv")
    with pytest.raises(InputError, match=r"--drop 'outcome_code'.*--keep 'outcome_code'"):
        read_table(path, target="outcome")
    assert read_table(path, target="outcome", drop="outcome_code").features.shape == (200, 10)
    assert read_table(path, target="outcome", keep="outcome_code").features.shape == (200, 11)
    assert read_table(path, target="outcome", annotations="outcome_code").features.shape[1] == 10


def test_finer_diagnosis_in_real_study_stops(shared):
    path = shared("data/studies/ST000369.xlsx")
    with pytest.raises(InputError, match="'HealthState' looks like a copy"):
        read_table(path, target="Class", worksheet="Data", skip_unlabelled=True)


@pytest.mark.parametrize(
    ("values", "column_count"),
    [
        (np.where(Y, AMOUNTS, np.nan), 5),
        (np.where(Y, AMOUNTS, np.nan), 300),
        (np.where(Y & (AMOUNTS > 10), AMOUNTS, np.nan), 5),
        (np.where(Y, AMOUNTS, 0), 5),
        (np.where(Y, np.arange(200) % 3 + 1, 0), 5),
        (Y ^ (np.arange(200) < 2), 300),
    ],
    ids=["cases only", "cases only, wide", "some cases", "placeholder", "stage", "two errors"],
)
def test_column_that_determines_class_stops(values, column_count):
    X = NOISE.iloc[:, :column_count].assign(v=values)
    with pytest.raises(InputError, match="'v' looks like a copy"):
        run_checks(Table.from_data(X, Y))


def test_indicator_of_one_class_among_several_stops():
    y = np.arange(200) % 4
    with pytest.raises(InputError, match="class '2' in 100%"):
        run_checks(Table.from_data(NOISE.iloc[:, :5].assign(v=y == 2), y))


@pytest.mark.parametrize(
    "values",
    [Y * 10 + NOISE["m9"].round(1), Y ^ (AMOUNTS > 80), np.where(AMOUNTS < 20 * ~Y, np.nan, 1)],
    ids=["separating marker", "binary marker", "informative missingness"],
)
def test_strong_marker_is_a_feature(values):
    assert "v" in run_checks(Table.from_data(NOISE.iloc[:, :5].assign(v=values), Y)).features


def test_separating_gene_among_many_is_a_feature():
    y = np.arange(20) % 2
    genotypes = np.random.default_rng(0).integers(2, size=(20, 20_000))
    genotypes[:, 77] = y
    assert run_checks(Table.from_data(genotypes, y)).features.shape == (20, 20_000)
