"""Delimited text, workbooks, Parquet and MATLAB files round-trip their values."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io, sparse

from skewtune.errors import InputError
from skewtune.tables import Table, options, read_table
from skewtune.tables.reading import read_unlabelled

STUDY = pd.DataFrame(
    {
        "sample": ["007", "010", "1e3", "None", "S-5", "Früh"],
        "age": [61.0, 45.0, 1070.0, 52.0, 38.0, 66.0],
        "crp level": [0.1 + 0.2, -12.5, np.nan, 1234.567, 1e-7, 3.0],
        "sex": ["f", "m", "m", None, "f", "f"],
        "stage": ["None", "Früh", "None", "None", "Früh", "None"],
    }
)
PLAIN = STUDY.to_csv(index=False)
NUMBERED = STUDY.set_axis([str(number) for number in range(1, 7)])
R = {"quoting": csv.QUOTE_NONNUMERIC, "na_rep": "NA"}
GERMAN = {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}
DIALECTS = {
    "plain": PLAIN,
    "tabs": STUDY.to_csv(index=False, sep="\t"),
    "question marks": STUDY.to_csv(index=False, na_rep="?"),
    "german": "\ufeff" + STUDY.to_csv(index=False, **GERMAN),
    "german thousands": STUDY.to_csv(index=False, **GERMAN).replace("1234,", "1.234,"),
    "quoted decimal commas": STUDY.to_csv(index=False, decimal=","),
    "write.csv": NUMBERED.to_csv(**R),
    "write.csv2": NUMBERED.to_csv(**R, **GERMAN),
    "write.table": NUMBERED.to_csv(sep=" ", index_label=False, **R),
    "title": "Study 12, second wave\n\nExported:,2024-01-31\n" + PLAIN,
    "padded title": "Study 12,,,,\n,,,,\n" + PLAIN + ",,,,\n,,,,\nSource: our lab,,,,\n",
    "comments": "# one\n# two, three\n" + PLAIN + "# end\n",
    "empty rows": PLAIN.replace("\n", "\n\n  \n", 3),
    "padding": PLAIN.replace(",", " , "),
    "trailing delimiter": PLAIN.replace("\n", ",\n"),
    "trailing delimiter on rows": PLAIN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "old mac": PLAIN.replace("\n", "\r"),
    "header again": PLAIN.replace("S-5", PLAIN.split()[0] + " level,sex,stage\nS-5"),
    "split accents": PLAIN.replace("ü", "u\u0308", 1),
}


@pytest.fixture
def read_content(tmp_path):
    def read_content(text, name="t.csv", **keywords):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / name, **keywords)

    return read_content


def assert_study(table):
    assert list(table.features.index) == list(STUDY["sample"])
    assert list(table.features) == ["age", "crp level", "sex"]
    numbers = ["age", "crp level"]
    np.testing.assert_array_equal(table.features[numbers], STUDY[numbers])
    assert list(table.features["sex"].fillna("?")) == ["f", "m", "m", "?", "f", "f"]
    assert table.classes == ("None", "Früh")
    assert list(table.y) == [0, 1, 0, 0, 1, 0]
    # Scores depend on nothing that the fingerprint leaves out.
    assert table.fingerprint == Table.from_data(STUDY.iloc[:, 1:4], STUDY["stage"]).fingerprint


@pytest.mark.parametrize("form", DIALECTS)
def test_text_dialects(read_content, form):
    assert_study(read_content(DIALECTS[form], target="stage"))


def test_gzip_and_parquet(read_content, tmp_path):
    assert_study(read_content(gzip.compress(PLAIN.encode()), "t.csv.gz", target="stage"))
    for frame in (STUDY, STUDY.set_index("sample"), STUDY.convert_dtypes()):
        assert_study(read_content(frame.to_parquet(), "t.parquet", target="stage"))


def test_excel(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["Fasting samples"]}).to_excel(book, sheet_name="about", index=False)
        STUDY.round(12).to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
        book.sheets["data"]["A1"] = "Study 12"
    STUDY.round(12).to_csv(tmp_path / "t.csv", index=False)
    excel, text = (read_table(file, target="stage") for file in (path, tmp_path / "t.csv"))
    assert excel.fingerprint == text.fingerprint
    assert list(excel.features.index) == list(STUDY["sample"])
    with pd.ExcelWriter(path, mode="a") as book:
        STUDY[:5].to_excel(book, sheet_name="pilot", index=False)
    with pytest.raises(InputError, match=r"'data', 'pilot'.*--worksheet"):
        read_table(path, target="stage")
    assert len(read_table(path, target="stage", worksheet="pilot").y) == 5


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encoding_requires_option(read_content, encoding):
    content = STUDY.to_csv(index=False, **GERMAN).encode(encoding)
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        read_content(content, target="stage")
    assert_study(read_content(content, target="stage", encoding=encoding))


def test_late_invalid_utf8_is_rejected(read_content):
    with pytest.raises(InputError, match="--encoding"):
        read_content(b"x,class\n" + b"1,a\n2,b\n" * 9000 + b"3,\xfc\n")


def test_arff(read_content):
    table = read_content(
        "% note\n@RELATION r\n@attribute id string\n@attribute 'body mass' real\n"
        "@attribute site {1,2}\n@attribute outcome {'spät, schwer',früh}\n@data\n"
        "007, 1.5, 1, 'spät, schwer'\n008,?,2,früh\n009,3,2,früh\n",
        "t.arff",
    )
    assert list(table.features.index) == ["007", "008", "009"]
    np.testing.assert_array_equal(table.features["body mass"], [1.5, np.nan, 3])
    assert (table.text_columns, table.classes) == (["site"], ("früh", "spät, schwer"))


@pytest.mark.parametrize("store", [np.asarray, np.transpose, sparse.csc_matrix])
def test_mat(tmp_path, store):
    X = np.array([[250, 0], [3, 4], [0, 9]], dtype=np.uint8)
    io.savemat(tmp_path / "t.mat", {"X": store(X), "Y": [[-1.0], [1.0], [-1.0]]})
    table = read_table(tmp_path / "t.mat")
    np.testing.assert_array_equal(table.features, X)
    assert list(table.labels) == ["-1", "1", "-1"]


@pytest.mark.parametrize(
    ("name", "target", "shape", "counts", "ids"),
    [
        ("colon.mat", None, (62, 2000), [40, 22], None),
        ("GLIOMA.mat", None, (50, 4434), [14, 7, 14, 15], None),
        ("MLL.csv.gz", None, (72, 12582), [24, 28, 20], None),
        ("pima_diabetes.arff", None, (768, 8), [500, 268], None),
        ("wpbc.csv", "outcome", (198, 33), [151, 47], "id"),
        ("breast_cancer_wisconsin_original.csv", None, (699, 9), [458, 241], "id"),
        ("winequality-red.csv", "quality", (1599, 11), [10, 53, 681, 638, 199, 18], None),
        ("yeast.csv", "localization_site", (1484, 8), [463, 5, 35], "sequence_name"),
        ("kddcup2004_protein_homology.parquet", "homologous", (145751, 74), [144455], "example_id"),
    ],
)
def test_public_datasets(shared, name, target, shape, counts, ids):
    table = read_table(shared(f"data/{name}"), target=target)
    assert (table.features.shape, table.id_column) == (shape, ids)
    assert list(np.bincount(table.y)[: len(counts)]) == counts


FINITE = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(FINITE, FINITE), min_size=2, max_size=6),
    st.sampled_from([{}, {"sep": "\t"}, {"sep": " "}, GERMAN]),
)
def test_floats_round_trip(tmp_path_factory, rows, dialect):
    frame = pd.DataFrame([(0.5, 0.25), *rows], columns=["a", "b"])
    path = tmp_path_factory.mktemp("floats") / "t.csv"
    frame.assign(label=["x"] + ["y"] * len(rows)).to_csv(path, index=False, **dialect)
    np.testing.assert_array_equal(read_table(path).features, frame)


def test_text_after_first_block_is_rejected(read_content):
    rows = "0.123456789,0.987654321,a\n0.123456789,7,b\n" * 110_000
    with pytest.raises(InputError, match=r"'y'.*'clotted' in row 220001"):
        read_content(f"x,y,class\n{rows}1,clotted,a\n")


def format_table(values, name="v"):
    rows = [f"{value},{at % 3},{'ab'[at < 5]}" for at, value in enumerate(values)]
    return "\n".join([f"{name},x,class", *rows])


SHUFFLED = np.random.default_rng(0).permutation(24)


def test_number_spellings_are_parsed(read_content):
    cells = ["1.5", " 2 ", "\N{MINUS SIGN}3", '"1,234.5"', "12%", "-", "#DIV/0!", "-999", "+4E2"]
    values = read_content(format_table(cells), missing="-999").features["v"]
    np.testing.assert_array_equal(values, [1.5, 2, -3, 1234.5, 0.12, *[np.nan] * 3, 400])


def test_category_spellings_are_preserved(read_content):
    cells = ["None", "-", "+", "007", "NA", "+", "+"]
    assert list(read_content(format_table(cells)).features["v"].fillna("?")) == [
        *cells[:4],
        "?",
        "+",
        "+",
    ]
    assert read_content(format_table("112233"), categorical="v").text_columns == ["v"]


def test_numeric_markers_match_by_value(read_content):
    table = read_content(
        format_table(["5.5", "-999.0", "-9.99e2", "-999.5", "1", "-999"]), missing="-999"
    )
    np.testing.assert_array_equal(table.features["v"], [5.5, np.nan, np.nan, -999.5, 1, np.nan])
    frame = pd.DataFrame({"v": [1.5, -999, 2.5, 3], "class": [0, 1, 1, -999]})
    for content, name in (
        (frame.to_parquet(), "t.parquet"),
        (frame.astype(float).to_csv(index=False, **GERMAN), "t.csv"),
    ):
        table = read_content(content, name, missing="-999.00", skip_unlabelled=True)
        np.testing.assert_array_equal(table.features["v"], [1.5, np.nan, 2.5])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "<0.1", "> 200", "≤0.2", ">=9", "3"], [1.5, 0.1, 200, 0.2, 9, 3]),
        (["<0.1"] * 5 + ["0.4"], [0.1] * 5 + [0.4]),
        (['"<0,5"', "2", "3", "7", "9", "1"], [0.5, 2, 3, 7, 9, 1]),
        (["61", "45", ">89", "70", "52", "NA"], [61, 45, 89, 70, 52, np.nan]),
    ],
)
def test_detection_limits_are_numbers(read_content, cells, expected):
    table = read_content(format_table(cells))
    np.testing.assert_array_equal(table.features["v"], expected)
    assert "'v' as the number at the limit" in str(table.notes)


@pytest.mark.parametrize(
    "cells", [["<50", ">=50"] * 3, ["<40", "40-60", ">60"] * 2, ["0", "1", "2", ">2", "0", "1"]]
)
def test_bands_are_categories(read_content, cells):
    assert list(read_content(format_table(cells)).features["v"]) == cells


def test_sample_with_mostly_limits_is_no_annotation(tmp_path):
    (tmp_path / "m.csv").write_text("protein,s1,s2\nIL6,<0.1,2\nTNF,<0.2,3\nCRP,<0.3,4\nIL8,5,6\n")
    features = read_unlabelled(tmp_path / "m.csv").features
    np.testing.assert_array_equal(features, [[0.1, 0.2, 0.3, 5], [2, 3, 4, 6]])


def test_number_error_lists_every_marker(read_content):
    text = format_table(["1.5", "<0.1", "<LOD", "2.5", "BLQ", "3.5", "4.5"])
    with pytest.raises(InputError, match=r"2 cells.*--missing '<LOD' --missing 'BLQ'"):
        read_content(text)
    values = read_content(text, missing=["<LOD", "BLQ"]).features["v"]
    np.testing.assert_array_equal(values, [1.5, 0.1, np.nan, 2.5, np.nan, 3.5, 4.5])


@pytest.mark.parametrize("name", ["gene1", "protein", "Gene"])
def test_gene_like_feature_name_keeps_orientation(read_content, tmp_path, name):
    assert list(read_content(format_table(SHUFFLED / 7, name)).features) == [name, "x"]
    (tmp_path / "u.csv").write_text(format_table(SHUFFLED / 7, name).replace("class", "dx"))
    assert read_unlabelled(tmp_path / "u.csv").orientation == "samples-in-rows"


def test_semicolons_inside_cells_are_not_delimiter(read_content):
    assert list(read_content(format_table(["a;b", "a;c"] * 4)).features["v"][:2]) == ["a;b", "a;c"]


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        ("x;class\n1.234;a\n12;b\n", r"'1.234' could be 1234.*--decimal", {"decimal": ","}),
        ('x,class\n"1,234",a\n12,b\n', r"'1,234' could be 1234", {"decimal": "."}),
        ("x,class\n1.5,a\n<LOD,b\n3,b\n", r"'x'.*'<LOD' in row 2.*--missing", {"missing": "<LOD"}),
        ("x,class\n1,a\n-inf,b\n", r"'x' is infinite", {"missing": "-inf"}),
        ("x,class\n1,a\n2,b\n3,NA\n", r"no label.*row 3", {"skip_unlabelled": True}),
        ("x,class\n1,a\n2,b\n3,B\n", r"'b', 'B'.*one class", {"categorical": "class"}),
        ("x,died\n1,a\n2,b\n", r"--target; candidates are 'died'", {"target": "died"}),
        ("1,2,a\n3,4,b\n5,6,a\n", "--no-header", {"header": False, "target": "column3"}),
    ],
)
def test_ambiguity_error_names_resolving_option(read_content, text, message, remedy):
    with pytest.raises(InputError, match=message):
        read_content(text)
    assert len(read_content(text, **remedy).classes) >= 2


@pytest.mark.parametrize(
    ("content", "keywords", "message"),
    [
        ("", {}, "is empty"),
        ("x,class\n", {}, "no rows"),
        ("x,class\n1,a\n2,a\n", {}, "one class"),
        ("id,class\n1,a\n2,b\n", {}, "no feature"),
        ("x,class,class\n1,a,a\n2,b,b\n", {"target": "class"}, "several columns"),
        (PLAIN, {"target": "stgae"}, "Did you mean 'stage'"),
        (PLAIN, {"target": "stage", "drop": "crp"}, r"no column 'crp' \(--drop\)"),
        (PLAIN, {"target": "stage", "positive": "Frueh"}, "Did you mean 'Früh'"),
        (PLAIN, {"target": "stage", "groups": "sex"}, "empty for sample 'None'"),
        (PLAIN + "S9,4,1", {"target": "stage"}, "Row 8 .* 3 cells"),
        ('x,class\n1,a\n2,b\n3,"a\n4,b\n5,a\n6,b"\n7,a\n', {}, "not closed"),
        (format_table(SHUFFLED / 7), {"target": "v"}, "too many for classes"),
        (format_table([f"{n} mg" for n in SHUFFLED]), {}, "should hold numbers"),
        (gzip.compress(PLAIN.encode())[:60], {"name": "t.csv.gz"}, "Cannot read"),
        *(
            (PLAIN, {"name": f"t.{end}"}, "Cannot read")
            for end in ("xlsx", "parquet", "arff", "mat")
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_input_is_rejected(read_content, content, keywords, message):
    with pytest.raises(InputError, match=message) as caught:
        read_content(content, **keywords)
    assert "\n" not in str(caught.value)


def test_missing_file_suggests_nearest_name(tmp_path):
    (tmp_path / "study.csv").touch()
    with pytest.raises(InputError, match=r"Did you mean 'study.csv'"):
        read_table(tmp_path / "stduy.csv")


def test_size_limit(read_content, monkeypatch):
    monkeypatch.setattr(options, "MAX_CELLS", 29)
    for content, name in ((PLAIN, "t.csv"), (STUDY.to_parquet(), "t.parquet")):
        with pytest.raises(InputError, match="past the limit"):
            read_content(content, name, target="stage")
