"""Subjects, copies and near-duplicates stay in one group; chance and categories do not."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from skewtune.errors import InputError
from skewtune.tables import Table, read_table
from skewtune.tables.checks import run_checks
from skewtune.tables.checks.neighbours import find_neighbours
from skewtune.tables.checks.partitions import compute_label_agreement, connect_rows


def simulate_visits(subject_count=60, visit_count=3, noise=0.1, column_count=10, shuffle=False):
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(subject_count), visit_count)
    subjects = rng.permutation(subjects) if shuffle else subjects
    values = rng.normal(size=(subject_count, column_count))[subjects]
    X = pd.DataFrame(values + noise * rng.normal(size=values.shape)).add_prefix("m")
    return X, (rng.random(subject_count) < 0.3)[subjects], subjects


def assert_same_partition(groups, expected):
    np.testing.assert_array_equal(pd.factorize(groups)[0], pd.factorize(np.asarray(expected))[0])


@pytest.mark.parametrize(
    ("name", "sheet", "column", "group_count"),
    [
        ("visits_PID.csv", None, "PID", 60),
        ("visits_mrn.csv", None, "mrn", 60),
        ("redcap_long.csv", None, "study_id", 60),
        ("plink_families.raw", None, "FID", 30),
        ("matrix.csv", "sheet_case_id.csv", "case_id", 60),
    ],
)
def test_subject_column_is_grouped(shared, name, sheet, column, group_count):
    path, labels = shared(f"cases/{name}"), sheet and shared(f"cases/{sheet}")
    target = None if name.endswith("raw") else pd.read_csv(labels or path).columns[-1]
    table = read_table(path, labels=labels, target=target)
    assert (table.groups.name, table.groups.nunique()) == (column, group_count)
    assert column not in table.features
    assert [finding["columns"] for finding in json.loads(json.dumps(table.findings))] == [[column]]


def test_visits_without_subject_column_are_grouped(shared):
    frame = pd.read_csv(shared("cases/visits_PID.csv")).sample(frac=1, random_state=0)
    table = run_checks(Table.from_data(frame.filter(like="m").iloc[:, :10], frame["outcome"]))
    assert_same_partition(table.groups, frame["PID"])


def test_subject_column_is_grouped_when_labels_vary_between_visits():
    X, _, subjects = simulate_visits(noise=0.8)
    y = np.random.default_rng(1).random(len(X)) < 0.3
    table = run_checks(Table.from_data(X.assign(v=subjects * 3 + 100), y))
    assert_same_partition(table.groups, subjects)
    assert list(table.features) == list(X)


def test_category_header_needs_groups_with_one_label():
    X, y, subjects = simulate_visits(noise=1)
    X["hospital no"] = [f"H{subject}" for subject in subjects]
    assert_same_partition(run_checks(Table.from_data(X, y)).groups, subjects)
    mixed_labels = np.random.default_rng(1).permutation(y)
    assert run_checks(Table.from_data(X, mixed_labels)).groups is None


def test_repeated_index_marks_subjects():
    X, y, subjects = simulate_visits(noise=1.5, shuffle=True)
    assert_same_partition(run_checks(Table.from_data(X.set_axis(subjects), y)).groups, subjects)


def test_subject_attributes_stay_features():
    X, y, subjects = simulate_visits(noise=0.7)
    rng = np.random.default_rng(1)
    attributes = {"age": rng.integers(20, 80, 60), "job": rng.integers(40, size=60).astype(str)}
    X = X.assign(**{name: values[subjects] for name, values in attributes.items()})
    table = run_checks(Table.from_data(X.assign(who=[f"s{s}" for s in subjects]), y))
    assert_same_partition(table.groups, subjects)
    assert list(table.features) == list(X)


def test_user_groups_are_combined_with_copies():
    X, y, _ = simulate_visits(visit_count=1)
    X.iloc[59] = X.iloc[0]
    groups = np.arange(60) // 2
    table = run_checks(Table.from_data(X, y, groups=groups))
    assert_same_partition(table.groups, np.where(groups == 29, 0, groups))


def test_user_groups_that_contain_subjects_are_unchanged():
    X, y, subjects = simulate_visits()
    table = Table.from_data(X, y, groups=subjects // 10)
    checked = run_checks(Table.from_data(X.assign(PID=subjects), y, groups=subjects // 10))
    assert checked.fingerprint == table.fingerprint
    assert run_checks(checked) is checked


def test_subjects_that_join_all_user_groups_stop():
    X, y, _ = simulate_visits()
    with pytest.raises(InputError, match=r"joins most samples into one group.*--groups"):
        run_checks(Table.from_data(X, y, groups=np.arange(len(y)) % 6))


def test_noisy_visits_are_grouped_in_file_order():
    X, y, subjects = simulate_visits(noise=0.6)
    groups = run_checks(Table.from_data(X, y)).groups
    assert groups.groupby(subjects).nunique().eq(1).mean() > 0.85
    assert groups.nunique() > 45


def test_noisy_shuffled_visits_stop_until_declared_independent():
    X, y, _ = simulate_visits(noise=0.5, shuffle=True)
    with pytest.raises(InputError, match=r"several samples per subject.*--groups none"):
        run_checks(Table.from_data(X, y))
    assert run_checks(Table.from_data(X, y, groups="none")).groups is None


def test_near_duplicates_in_long_table_are_grouped():
    X, y, subjects = simulate_visits(2000, column_count=20, shuffle=True)
    assert_same_partition(run_checks(Table.from_data(X, y)).groups, subjects)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cases/dups.csv", {"target": "outcome"}),
        ("data/winequality-white.csv", {"target": "quality", "positive": 8}),
    ],
)
def test_copied_rows_share_group(shared, name, options):
    table = read_table(shared(name), **options)
    copies = table.features.groupby(list(table.features)).ngroup()
    assert table.groups.groupby(copies).nunique().max() == 1
    assert table.groups.nunique() > 0.98 * copies.nunique()


def test_suite_tables_are_unchanged(shared):
    paths = sorted(shared("data/suite").glob("*.parquet"))
    assert len(paths) == 28
    for path in paths:
        table = read_table(path)
        assert not table.set_aside, path.name
        # whas500 lists one patient twice, with a BMI equal to five decimals.
        assert (table.groups is None) != (path.stem == "whas500_death1y"), path.name


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("blood_transfusion.csv", "donated"),
        ("haberman.csv", "survival_status"),
        ("mammography.csv", "class"),
        ("abalone.csv", "rings"),
        ("TOX_171.mat", None),
        ("GLIOMA.mat", None),
        ("studies/framingham.csv", "TenYearCHD"),
        ("studies/healthcare-dataset-stroke-data.csv", "stroke"),
    ],
)
def test_independent_samples_are_not_grouped(shared, name, target):
    table = read_table(shared(f"data/{name}"), target=target)
    assert (table.groups, table.findings) == (None, [])


def test_components_match_scipy():
    first, second = np.random.default_rng(0).integers(300, size=(2, 200))
    graph = coo_array((np.ones(200), (first, second)), shape=(300, 300))
    assert_same_partition(connect_rows(300, first, second), connected_components(graph)[1])


def test_forest_finds_most_nearest_neighbours():
    points = np.random.default_rng(0).normal(size=(2500, 5))
    expected = np.argsort(cdist(points[:200], points), axis=1)[:, 1]
    assert np.mean(find_neighbours(points, 8, 8)[0][:200, 0] == expected) > 0.97


def test_long_table_with_class_absent_from_samples_is_checked():
    X = np.random.default_rng(0).integers(0, 60, size=(40_000, 6))
    table = run_checks(Table.from_data(X, np.isin(np.arange(len(X)), [1, 20_001, 30_001])))
    assert table.groups is None
    assert compute_label_agreement(np.zeros(4, int), np.array([0, 1]), np.array([2, 3])) == 0


@pytest.mark.parametrize("separation", [3.5, 6, 10])
def test_separable_classes_in_sorted_rows_are_not_visits(separation):
    y = np.repeat([1, 0, 2], [15, 30, 15])
    for seed in range(25):
        X = np.random.default_rng(seed).normal(size=(60, 5)) + y[:, None] * separation / np.sqrt(5)
        assert run_checks(Table.from_data(X, y)).groups is None
