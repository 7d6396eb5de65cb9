"""A matrix and its phenotype sheet, joined on sample id."""

import csv

import numpy as np
import pandas as pd
import pytest

from skewtune.errors import InputError
from skewtune.tables import read_table

IDS = ["007", "A-1", "Früh", "None", "s5", "s6"]
VALUES = np.arange(30).reshape(5, 6) ** 2 / 4
MATRIX = pd.DataFrame(VALUES, pd.Index(["TP53", "MYC", "TP53", "7", "HLA-A"], name="gene"), IDS)
SHEET = pd.DataFrame(
    {
        "age": [50, 61, 50, 44, 70, 38],
        "code": IDS,
        "diagnosis": list("TNNTNN"),
        "pair": list("aabbcc"),
    }
).iloc[[3, 0, 5, 1, 4, 2]]
TSV = MATRIX.to_csv(sep="\t")
ANNOTATED = MATRIX.assign(Description=["a gene"] * 5, Length=900)[["Description", "Length", *IDS]]
MATRICES = {
    "genes in rows": MATRIX.to_csv(),
    "samples in rows": MATRIX.T.to_csv(),
    "german": MATRIX.to_csv(sep=";", decimal=","),
    "write.table": MATRIX.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "ids rewritten by R": MATRIX.rename(columns={"007": "X007", "A-1": "A.1"}).to_csv(),
    "row numbers first": MATRIX.reset_index().to_csv(),
    "names last": MATRIX.assign(symbol=MATRIX.index).to_csv(index=False),
    "gct": "#1.2\n5\t6\n" + ANNOTATED.to_csv(sep="\t"),
    "geo": "!Series_title\tx\n" + ("!Sample_title" + "\tx" * 6 + "\n") * 30 + TSV + "!table_end\n",
    "totals": TSV + "__no_feature" + "\t9" * 6 + "\nTotal" + "\t99" * 6,
    "units": TSV.replace("\n", "\n" + "\tTPM" * 6 + "\n", 1),
}


@pytest.fixture
def read_content(tmp_path):
    def read_content(matrix=TSV, sheet=SHEET, index=False, **keywords):
        (tmp_path / "m.txt").write_text(matrix, encoding="utf-8")
        sheet.to_csv(tmp_path / "s.csv", index=index)
        keywords = {"target": "diagnosis"} | keywords
        return read_table(tmp_path / "m.txt", labels=tmp_path / "s.csv", **keywords)

    return read_content


@pytest.mark.parametrize("form", MATRICES)
def test_labels_follow_ids(read_content, form):
    table = read_content(MATRICES[form], groups="pair", index=True)
    assert list(table.features.index) == IDS
    assert list(table.features) == ["TP53", "MYC", "TP53 (2)", "7", "HLA-A"]
    np.testing.assert_array_equal(table.features, VALUES.T)
    assert ("".join(table.labels), "".join(table.groups)) == ("TNNTNN", "aabbcc")
    assert list(table.frame) == [table.id_column, *table.features, "diagnosis", "pair"]


def test_target_may_be_matrix_row(tmp_path):
    (tmp_path / "m.csv").write_text("gene,a,b,c\ng1,1,2,3\nstatus,007,1,1\ng2,4,5,6.5\n")
    table = read_table(tmp_path / "m.csv", target="status")
    assert list(table.labels) == ["007", "1", "1"]
    np.testing.assert_array_equal(table.features, [[1, 4], [2, 5], [3, 6.5]])


def test_unmatched_ids_are_reported(read_content):
    sheet = SHEET.replace("s5", "s_5")
    with pytest.raises(InputError, match=r"\('s5'\) cannot be found.*'s_5' unmatched"):
        read_content(sheet=sheet)
    table = read_content(sheet=sheet, skip_unlabelled=True)
    np.testing.assert_array_equal(table.features, np.delete(VALUES.T, 4, axis=0))
    assert "".join(table.labels) == "TNNTN"
    assert "'s5'" in str(table.notes) and "'s_5'" in str(table.notes)


def test_ids_with_equal_r_names_are_not_joined(read_content):
    with pytest.raises(InputError, match=r"\('A-1'\) cannot be found"):
        read_content(sheet=SHEET.replace("A-1", "A+1"))


def test_duplicate_sheet_id_is_rejected(read_content):
    with pytest.raises(InputError, match="'None' more than once"):
        read_content(sheet=pd.concat([SHEET, SHEET[:1]]))


def test_row_numbers_do_not_join_by_position(read_content):
    matrix = MATRIX.T.reset_index(drop=True).to_csv()
    with pytest.raises(InputError, match=r"No column of s.csv holds the sample ids"):
        read_content(matrix, SHEET.reset_index(drop=True), index=True)


def test_ambiguous_join_requires_option(read_content):
    sheet = SHEET.assign(partner=IDS)
    with pytest.raises(InputError, match=r"'code' and 'partner'.*--id"):
        read_content(sheet=sheet)
    assert "".join(read_content(sheet=sheet, id_column="code").labels) == "TNNTNN"
    values = np.arange(36.0).reshape(6, 6) ** 2
    square = pd.DataFrame(values, IDS, IDS).to_csv()
    with pytest.raises(InputError, match="--orientation"):
        read_content(square)
    np.testing.assert_array_equal(
        read_content(square, orientation="genes-in-rows").features, values.T
    )


def test_two_column_sheet_needs_no_target(read_content):
    assert read_content(sheet=SHEET[["code", "diagnosis"]], target=None).classes == ("N", "T")


def test_numbered_ids_are_preferred_to_row_numbers(read_content):
    matrix = pd.DataFrame({"nr": [5, 3, 1, 0, 2, 4], "x": [0.5, 0.5, 0.5, 1.5, 1.5, 1.5]}).to_csv()
    table = read_content(matrix, pd.DataFrame({"code": range(6), "diagnosis": list("TNTNTN")}))
    assert "".join(table.labels) == "NNNTTT"


def test_sheet_with_row_names_and_one_column(tmp_path):
    (tmp_path / "m.csv").write_text(MATRIX.to_csv(), encoding="utf-8")
    sheet = SHEET.set_index("code")["diagnosis"]
    sheet.to_csv(tmp_path / "s.txt", sep=" ", index_label=False, quoting=csv.QUOTE_ALL)
    assert "".join(read_table(tmp_path / "m.csv", labels=tmp_path / "s.txt").labels) == "TNNTNN"


def read_renamed(read_content, header, ids=("S1", "S10", "S1_2", "007", "S5", "S6")):
    sheet = pd.DataFrame({"code": ids, "diagnosis": list("TNNTNN")})[::-1]
    return read_content(MATRIX.set_axis(header, axis=1).to_csv(), sheet)


@pytest.mark.parametrize(
    "template",
    [
        "mapped/{}.bam",
        "C:\\runs\\{}\\hits.bam",
        "mapped.{}.sorted.bam",
        "GSM1_{}.CEL.gz",
        "X{}.bam",
    ],
)
def test_ids_match_containing_file_names(read_content, template):
    ids = ["1a", "10a", "1a_2", "007", "5a", "6a"]
    table = read_renamed(read_content, [template.format(name) for name in ids], ids)
    assert (list(table.features.index), "".join(table.labels)) == (ids, "TNNTNN")


def test_sheet_of_file_names_matches_plain_ids(read_content):
    header = ["S1", "S10", "S1_2", "007", "S5", "S6"]
    table = read_renamed(read_content, header, [f"{name}.fastq.gz" for name in header])
    assert "".join(table.labels) == "TNNTNN"


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("rerun/S5.bam", r"'S5' in s.csv matches 'S5.bam', 'rerun/S5.bam'"),
        ("S6_S5_L001.bam", r"\('S6_S5_L001.bam'\) cannot be found"),
        ("S66.bam", r"\('S66.bam'\) cannot be found"),
    ],
)
def test_ambiguous_file_name_is_not_joined(read_content, last, message):
    with pytest.raises(InputError, match=message):
        read_renamed(read_content, ["S1.bam", "S10.bam", "S1_2.bam", "007.bam", "S5.bam", last])


def test_failed_join_shows_ids_of_both_files(read_content):
    with pytest.raises(InputError, match=r"'lane6.bam'.*the sheet has 'S6'"):
        read_renamed(read_content, [f"lane{number}.bam" for number in range(1, 7)])


def test_chance_overlap_with_counts_does_not_hide_file_names(read_content):
    counts = np.random.default_rng(0).integers(80, size=(500, 6))
    matrix = pd.DataFrame(counts, [f"g{n}" for n in range(500)], [f"{name}.bam" for name in IDS])
    table = read_content(matrix.to_csv())
    assert (list(table.features.index), "".join(table.labels)) == (IDS, "TNNTNN")
