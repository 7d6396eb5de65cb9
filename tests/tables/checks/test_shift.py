"""Changed units and levels stop a prediction; ordinary cohorts and lone outliers do not."""

import numpy as np
import pandas as pd
import pytest

from skewtune.algorithms.preprocessing.assay import detect_assay
from skewtune.errors import InputError
from skewtune.tables import Table, read_table
from skewtune.tables.checks.profile import PROBABILITIES, compute_quantiles
from skewtune.tables.checks.shift import FeatureProfile, check_shift
from skewtune.tables.new_samples import Schema, read_new_samples


def create_profile(features, version=2):
    profile = FeatureProfile.from_features(features)
    if version == 1:
        numeric = features[profile.columns]
        levels = {name: set(features[name]) for name in features if name not in numeric}
        ranges = np.array([numeric.min(), numeric.max()])
        profile = FeatureProfile.from_ranges(profile.columns, ranges, levels, len(features))
    return profile


@pytest.fixture(scope="module", params=[1, 2], ids=["version 1", "version 2"])
def profile(request, shared):
    table = read_table(shared("cases/risk_train.csv"), target="outcome")
    return create_profile(table.features, request.param)


@pytest.fixture
def cohort(shared):
    return pd.read_csv(shared("cases/risk_new.csv"))


@pytest.mark.parametrize("sample_count", [3, 1000])
def test_changed_unit_stops_with_both_ranges(profile, shared, sample_count):
    new = pd.read_csv(shared("cases/risk_new_mgdl.csv"))[:sample_count]
    ranges = f"{new['glucose'].min():g} to {new['glucose'].max():g}, but from 2.7 to 8.8"
    with pytest.raises(InputError, match=f"'glucose' ranges from {ranges}.*--allow-shift"):
        check_shift(profile, new)
    result = check_shift(profile, new, allow_shift=True)
    assert result.shifted_features == ["glucose"]
    assert result.out_of_range.all()


def test_unit_changed_in_part_of_samples_stops(profile, cohort):
    cohort.loc[:199, "glucose"] *= 18
    with pytest.raises(InputError, match="'glucose'"):
        check_shift(profile, cohort)


@pytest.mark.parametrize("sample_count", [1, 1000])
def test_changed_levels_stop_with_both_sets(profile, cohort, sample_count):
    cohort["smoker"] = cohort["smoker"].map({"yes": "Y", "no": "N"})
    with pytest.raises(InputError, match=r"'smoker' has the levels 'N'.* but had 'no', 'yes'"):
        check_shift(profile, cohort[:sample_count])


def test_recoded_integers_stop():
    features = pd.DataFrame({"sex": [0.0, 1.0] * 50})
    with pytest.raises(InputError, match="levels '1', '2', but had '0', '1'"):
        check_shift(create_profile(features), features + 1)


@pytest.mark.parametrize("sample_count", [1, 5, 1000])
@pytest.mark.parametrize(("name", "value"), [("glucose", 45), ("bmi", 2), ("smoker", "former")])
def test_lone_outlier_is_flagged(profile, cohort, sample_count, name, value):
    cohort.loc[0, name] = value
    result = check_shift(profile, cohort[:sample_count])
    assert list(np.flatnonzero(result.out_of_range)) == [0]
    assert result.shifted_features == []
    assert repr(name) in " ".join(result.notes)


def test_table_ranks_shifted_features(cohort):
    older = cohort.assign(age=cohort["age"] + 12, sex="male")
    table = check_shift(create_profile(cohort.drop(columns="outcome")), older).table
    assert list(table["feature"][:2]) == ["age", "sex"]
    assert list(table["status"]) == ["shifted"] * 2 + ["stable"] * 4
    expected = [12 / cohort["age"].std(ddof=0), np.mean(cohort["sex"] == "female")]
    np.testing.assert_allclose(table["shift"][:2], expected)


@pytest.mark.parametrize("version", [1, 2])
def test_later_clinical_cohort_passes(shared, version):
    training, new = (
        read_table(shared(f"data/studies/flc_{name}.csv"), target="died5y").features
        for name in ("dev", "val")
    )
    assert check_shift(create_profile(training, version), new).out_of_range.mean() < 0.01


def test_second_microbiome_cohort_passes(shared):
    training, new = (
        pd.read_csv(shared(f"data/studies/t2d_{name}.tsv.gz"), sep="\t", index_col=0).T
        for name in ("cn", "eu")
    )
    for version in (1, 2):
        assert check_shift(create_profile(training, version), new).shifted_features
    assay = detect_assay(training)
    training, new = assay.transform(training), assay.transform(new)
    panel = training.var().nlargest(10).index
    profile = FeatureProfile.from_features(training[panel], assay_columns=panel)
    assert set(check_shift(profile, new).table["status"]) == {"shifted", "stable"}


@pytest.mark.parametrize("sample_count", [1, 30])
def test_wide_table_stops_only_for_another_scale(sample_count):
    values = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (70, 5000))).add_prefix("g")
    profile, new = FeatureProfile.from_features(values[:40]), values[40 : 40 + sample_count]
    assert check_shift(profile, new).out_of_range.mean() < 0.2
    with pytest.raises(InputError, match="Units or levels have changed"):
        check_shift(profile, 2**new)


def test_quantiles_match_numpy():
    values = np.random.default_rng(0).normal(size=(50, 4))
    values[values > 1] = np.nan
    expected = np.nanquantile(values, PROBABILITIES, axis=0)
    np.testing.assert_allclose(compute_quantiles(values)[0], expected)


def test_missing_markers_apply_to_new_samples(shared):
    table = read_table(shared("cases/risk_train_999_int.csv"), target="outcome", missing="-999")
    path = shared("cases/risk_new_999_int.csv")
    features = read_new_samples(path, Schema.from_table(table, table.features)).features
    np.testing.assert_array_equal(features.isna(), pd.read_csv(path)[list(features)] == -999)
    assert features.isna().any(axis=None)


@pytest.mark.parametrize(
    ("text", "encoding", "expected"),
    [("größe\tb\n1.234\t1\n", "cp1252", 1234), ("größe,b\n1.5,1\n", "utf-8", 1.5)],
)
def test_layout_options_apply_where_they_fit(tmp_path, text, encoding, expected):
    (tmp_path / "t.txt").write_text("größe\tb\tclass\n1.200\t1\tu\n900\t2\tv\n", encoding="cp1252")
    table = read_table(tmp_path / "t.txt", encoding="cp1252", decimal=",")
    (tmp_path / "new.txt").write_text(text, encoding=encoding)
    samples = read_new_samples(tmp_path / "new.txt", Schema.from_table(table, table.features))
    assert samples.features["größe"].item() == expected


def test_covariates_are_joined_from_sheet(tmp_path):
    (tmp_path / "m.csv").write_text("gene,a,b,c\ng1,1,2,3\ng2,4,5,6.5\n")
    (tmp_path / "s.csv").write_text("sample,age,class\nc,40,u\na,55,u\nb,61,v\n")
    table = read_table(tmp_path / "m.csv", labels=tmp_path / "s.csv", covariates="age")
    schema = Schema.from_table(table, table.features)
    samples = read_new_samples(tmp_path / "m.csv", schema, labels=tmp_path / "s.csv")
    assert Table.from_data(samples.features, table.labels).fingerprint == table.fingerprint
    with pytest.raises(InputError, match=r"covariates 'age'.*--labels"):
        read_new_samples(tmp_path / "m.csv", schema)


def test_few_new_samples_are_joined_to_long_sheet(tmp_path):
    ages = range(30, 70)
    pd.DataFrame({"age": ages}).add_prefix("s", axis=0).to_csv(tmp_path / "s.csv", index_label="id")
    matrix = pd.DataFrame({"s7": ages, "new": 1}).add_prefix("g", axis=0)
    matrix.to_csv(tmp_path / "m.csv", index_label="gene")
    schema = Schema(["g0", "age"], ["g0", "age"], {}, None, "class", sheet_features=["age"])
    options = {"labels": tmp_path / "s.csv", "skip_unlabelled": True}
    samples = read_new_samples(tmp_path / "m.csv", schema, **options)
    assert samples.features.to_dict("index") == {"s7": {"g0": 30, "age": 37}}
    assert "Left out 1 sample that s.csv lacks: 'new'." in samples.notes
