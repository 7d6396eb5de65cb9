"""Spellings of one level are merged in training and at prediction."""

import numpy as np
import pandas as pd
import pytest

from skewtune.tables import Table, read_table
from skewtune.tables.checks import run_checks
from skewtune.tables.checks.levels import match_levels
from skewtune.tables.new_samples import Schema, read_new_samples


def get_levels(values, **options):
    X = pd.DataFrame({"v": values * 3})
    table = run_checks(Table.from_data(X, np.arange(len(X)) < 2, **options))
    return list(table.features["v"].unique())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["Yes", "yes", "yes", "YES", "no"], ["yes", "no"]),
        (["M", "m", "F", "f"], ["M", "F"]),
        (["never smoked", "Never_smoked", "never-smoked."], ["never smoked"]),
        (["AML", "aml", "ALL"], ["AML", "ALL"]),
        (["Früh", "FRÜH", "II", "ii"], ["Früh", "II"]),
    ],
)
def test_spellings_merge_into_most_frequent(values, expected):
    assert get_levels(values) == expected
    assert get_levels(values, keep="v") == list(dict.fromkeys(values))


@pytest.mark.parametrize(
    "values",
    [["AA", "Aa", "aa"], ["A/A", "A/a", "a/a"], ["AB", "Ab", "aB", "ab"], ["K", "k"], ["A+", "A-"]],
)
def test_case_sensitive_codes_stay_apart(values):
    assert get_levels(values) == values


def test_new_samples_get_training_spelling(shared):
    assert read_table(shared("cases/spell.csv")).features["sex"].nunique() == 2
    table = read_table(shared("cases/clinic_case.csv"), target="dx")
    schema = Schema.from_table(table, table.features)
    smoker = read_new_samples(shared("cases/clinic_case_new.csv"), schema).features["smoker"]
    assert set(smoker) == set(schema.categories["smoker"])
    assert (smoker[:3].nunique(), smoker[3:].nunique()) == (1, 1)


@pytest.mark.parametrize(
    ("levels", "new", "expected"),
    [
        (["AA", "Aa"], ["aa", "Aa"], ["aa", "Aa"]),
        (["Yes", "no", "yes"], ["yes", "Yes", "NO"], ["yes", "Yes", "no"]),
        (["1", "True"], ["1.0", "TRUE"], ["1", "True"]),
    ],
)
def test_matching_changes_only_unseen_spellings(levels, new, expected):
    assert list(match_levels(pd.Series(new), levels)) == expected
