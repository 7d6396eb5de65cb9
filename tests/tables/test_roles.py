"""Ids, groups, covariates and the positive class, from files and from arrays."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from skewtune.errors import InputError
from skewtune.tables import Table, read_table
from skewtune.tables.checks import run_checks
from skewtune.tables.summary import describe_decisions, describe_samples

SHUFFLED = np.random.default_rng(0).permutation(24)


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "t.csv", **options)

    return read_text


def format_table(values, name="v"):
    rows = [f"{value},{row % 3},{'ab'[row < 5]}" for row, value in enumerate(values)]
    return "\n".join([f"{name},x,class", *rows])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", SHUFFLED * 7),
        ("SampleID", SHUFFLED * 7),
        ("site_id", SHUFFLED % 3),
        ("v", range(1, 25)),
        ("v", SHUFFLED + 100),
        ("v", np.arange(24) ** 2),
        ("v", [f"{n * 7:04d}" for n in SHUFFLED]),
        ("v", [f"TCGA-{n}" for n in SHUFFLED]),
        ("v", [f"0{n % 3 + 1}.02.2024" for n in SHUFFLED]),
        ("visit date", 45000 + SHUFFLED % 5),
        ("comments", ["died", "", "fine"] * 8),
        ("enrolment no", SHUFFLED * 7),
        ("v", 2025550100 + SHUFFLED * 37),
    ],
)
def test_ids_are_never_features(read_text, name, values):
    table = read_text(format_table(values, name))
    assert list(table.features) == ["x"]
    assert list(table.frame.iloc[:, 0]) == [str(value) for value in values]
    if name:
        assert list(read_text(format_table(values, name), keep=name).features) == [name, "x"]


@pytest.mark.parametrize("name", ["ID1", "uric acid", "lipid", "body_mass_index", "patient age"])
def test_measurements_with_id_like_names_are_features(read_text, name):
    assert list(read_text(format_table(SHUFFLED * 7, name)).features) == [name, "x"]


def test_enrolment_number_in_second_column_is_id(shared):
    path = shared("cases/study_no.csv")
    frame = pd.read_csv(path).rename(columns={"study_no": "v"})
    assert read_table(path, target="outcome").id_column == "study_no"
    table = Table.from_data(frame.drop(columns="outcome"), frame["outcome"])
    assert "v" in table.features
    assert run_checks(table).set_aside == {"v": "id"}


def test_redcap_ids_come_from_record_id(shared):
    table = read_table(shared("cases/redcap.csv"), target="dx")
    assert list(table.features.index) == [str(number) for number in range(1, 31)]
    assert list(table.features) == ["age", "albumin"]


def test_repeated_patients_are_grouped_unless_dropped(read_text):
    text = format_table([f"P{n // 2}" for n in range(11)] + ["p5"], "patient")
    assert list(read_text(text).groups) == [f"P{n // 2}" for n in range(12)]
    assert read_text(text, drop="patient").groups is None
    assert read_text(text, groups="none").groups is None


def test_positive_option_selects_one_class_against_rest(read_text):
    text = "x,class\n1,10\n5,9\n3,9\n7,2\n7,2\n"
    assert read_text(text).classes == ("2", "9", "10")
    table = read_text(text, positive=9.0)
    assert (table.classes, list(table.y)) == (("not 9", "9"), [0, 1, 1, 0, 0])


@pytest.mark.parametrize(
    "classes",
    [
        (0, 1),
        (-1.0, 1.0),
        (False, True),
        ("No", "Yes"),
        ("N", "Y"),
        ("control", "case"),
        ("healthy", "AD"),
        ("0:LIVING", "1:DECEASED"),
        ("non-responder", "responder"),
        ("no-recurrence-events", "recurrence-events"),
        ("ER-", "ER+"),
    ],
)
@pytest.mark.parametrize("positive_count", [2, 4, 6])
def test_conventional_class_is_positive_at_any_frequency(classes, positive_count):
    y = [1] * positive_count + [0] * (8 - positive_count)
    assert list(Table.from_data(np.eye(8), [classes[code] for code in y]).y) == y


@pytest.mark.parametrize("classes", [(1, 2), (2, 1), ("B", "M"), ("M", "B"), ("F", "M"), (2, 0)])
def test_rarer_class_is_positive_without_convention(classes):
    y = [0, 0, 1]
    assert list(Table.from_data(np.eye(3), [classes[code] for code in y]).y) == y


@pytest.mark.parametrize(("name", "positive", "count"), [("pos", "1", 25), ("pos_tie", "case", 20)])
def test_default_positive_in_files(shared, name, positive, count):
    table = read_table(shared(f"cases/{name}.csv"))
    assert (table.classes[1], table.y.sum()) == (positive, count)


def test_from_data_aligns_series_on_ids():
    X = pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), "b": [True, False, True]}, list("pqr"))
    table = Table.from_data(X, pd.Series([1, 0, 0], list("rqp")), groups=[5, 5, 6])
    assert list(table.y) == [0, 0, 1]
    np.testing.assert_array_equal(table.features["a"], [1, np.nan, 3])
    assert list(table.frame) == ["a", "b", "label", "group"]
    with pytest.raises(InputError, match="3 rows"):
        Table.from_data(X, [0, 1])
    with pytest.raises(InputError, match="ids of X and groups do not match"):
        Table.from_data(X, [0, 0, 1], groups=pd.Series([5, 5, 6], list("pqs")))


def test_from_data_follows_position_beside_reset_index():
    X = pd.DataFrame({"a": [0.5, 1.5, 2.5]}, [2, 0, 1])
    assert list(Table.from_data(X, pd.Series([1, 0, 0])).y) == [1, 0, 0]


def test_from_data_keeps_and_drops_columns():
    X = pd.DataFrame({"id": SHUFFLED, "a": SHUFFLED / 7, "b": SHUFFLED % 5})
    table = Table.from_data(X, SHUFFLED % 2, drop="b")
    assert (list(table.features), list(run_checks(table).features)) == (["id", "a"], ["a"])
    assert list(run_checks(Table.from_data(X, SHUFFLED % 2, keep="id")).features) == list(X)
    with pytest.raises(InputError, match=r"no column 'c' \(drop\)"):
        Table.from_data(X, SHUFFLED % 2, drop="c")


def test_fingerprint_matches_release():
    X = pd.DataFrame({"a": [0.5, np.nan, 3.0, -0.0], "b": ["u", "v", None, "u"]})
    table = run_checks(Table.from_data(X, ["x", "y", "x", "x"], groups=[7, 7, 3, 4]))
    assert table.fingerprint == "1d88a6a6ae1d4a184db33535ca6005bf522e572cd5a094db6e5ab7b50ff75144"


def test_covariates_and_annotations_come_from_sheet(tmp_path):
    (tmp_path / "m.csv").write_text("gene,a,b,c,d\ng1,1,2,3,4\ng2,4,5,6.5,1\n")
    (tmp_path / "s.csv").write_text(
        "sample;age;site;class\nd;61,5;x;u\nb;NA;y;v\nc;40;x;u\na;55;y;u\n"
    )
    table = read_table(
        tmp_path / "m.csv", labels=tmp_path / "s.csv", covariates="age", annotations="site"
    )
    np.testing.assert_array_equal(table.features["age"], [55, np.nan, 40, 61.5])
    assert (list(table.features), table.covariates) == (["g1", "g2", "age"], ("age",))
    assert table.get_column("site").to_dict() == {"a": "y", "b": "y", "c": "x", "d": "x"}
    assert table.with_roles(covariates="age", annotations="site").fingerprint == table.fingerprint
    assert list(table.with_roles(annotations="g1").features) == ["g2", "age"]
    with pytest.raises(InputError, match="is the target"):
        table.with_roles(covariates="class")


def test_read_arguments_hold_given_options(read_text, tmp_path):
    table = read_text(format_table(SHUFFLED / 7), positive="a", drop="x", missing="-9")
    expected = {"path": str(tmp_path / "t.csv"), "positive": "a", "drop": ["x"], "missing": ["-9"]}
    assert table.read_arguments == expected


def test_description_lists_classes_types_and_duplicates(read_text):
    table = read_text("id,x,flag,c,class\na,1,0,5,u\nb,1,0,5,v\nc,2,1,5,u\nd,3,,5,u\n")
    page = " ".join(describe_samples(table).split())
    assert "v 1 25.0% positive" in page
    assert "numeric 1: 'x' binary 1: 'flag' constant 1: 'c'" in page
    assert "Missing cells 1 (8.33%), in 'flag'" in page
    assert "Duplicate rows 1 repeat an earlier row's features, 1 of them with another" in page


def test_description_shows_evidence_and_assay(shared):
    table = read_table(shared("cases/visits_PID.csv"), target="outcome")
    for text in (describe_samples(table), " ".join(describe_decisions(table))):
        assert "'PID' marks 60 subjects in 180 samples" in text
        assert "correlation of 0.97" in text
    counts = read_table(shared("data/suite/tcga_luad_mirna_death2y.parquet"))
    assert "Assay counts" in " ".join(describe_samples(counts).split())


def test_inspect_needs_no_labels_or_heavy_imports(tmp_path):
    (tmp_path / "m.csv").write_text("gene,s1,s2\nTP53,1,2\nMYC,3,4\nKRAS,5,6\n")
    script = (
        "import sys; from skewtune.cli.inspect import inspect;"
        "inspect(['m.csv'], standalone_mode=False);"
        "assert not {'ray', 'numba', 'sklearn'} & set(sys.modules)"
    )
    page = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert "Orientation genes in rows Samples 2" in " ".join(page.split())
    assert "--labels SHEET" in page


def test_id_column_is_refused_as_covariate(tmp_path):
    (tmp_path / "t.csv").write_text("id,x,class\na,1.5,u\nb,2.5,v\nc,0.5,u\n")
    with pytest.raises(InputError, match="'id' holds the sample ids"):
        read_table(tmp_path / "t.csv", covariates="id")
