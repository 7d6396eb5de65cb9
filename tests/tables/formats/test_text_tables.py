"""Text formats with samples in rows: ARFF, KEEL, Orange and PLINK."""

import numpy as np
import pandas as pd
import pytest

from skewtune.errors import InputError
from tests.tables.formats.study import (
    DIALECTS,
    GENES,
    LABELS,
    SAMPLES,
    VALUES,
    assert_predictable,
    assert_study,
    join_rows,
    read_unchecked,
    save_as,
    save_sheet,
)

ARFF_HEADER = r"""% A comment
@RELATION r
@attribute 'body mass' real % in kg
@attribute region {EU, NA, 'O\'Hare, 5%', "?"}
@attribute class {normal,tumour}
@data
"""
ORANGE_ROWS = [
    [name, 7, label, *row] for name, label, row in zip(SAMPLES, LABELS, VALUES.T, strict=True)
]
ORANGE = {
    "three rows": join_rows(
        ["name", "plate", "dx", *GENES],
        ["string", "d", "normal tumour", "continuous", "c", "", "c"],
        ["meta", "ignore", "class", "unit=ng"],
        *ORANGE_ROWS,
    ),
    "prefixes": join_rows(["mS#name", "i#plate", "cD#dx", "C#TP53", *GENES[1:]], *ORANGE_ROWS),
}
PLINK = join_rows(
    ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE", "rs1_A", "rs2_G"],
    ["F1", 1, 0, 0, 1, 2, 0, "NA"],
    ["F1", 2, 1, 0, 0, 2, 1, 2],
    ["F2", 1, 0, 0, 2, 1, 2, 0],
    ["F3", 1, 0, 0, 2, -9, 2, 0],
    ["F4", 1, 0, 0, 1, 0, 1, 1],
)


@pytest.mark.parametrize("dialect", ["original", "windows", "gzip"])
def test_arff_follows_weka(tmp_path, dialect):
    rows = r"""1.5,NA,tumour % a comment
2.5 , 'O\'Hare, 5%' , normal,
?	?	normal
3,'?',normal,{0.5}
{0 4.5, 2 tumour}
{1 NA}, {2}
{}
"""
    path = save_as(tmp_path, "t.arff", ARFF_HEADER + rows, dialect)
    table = read_unchecked(path)
    np.testing.assert_array_equal(table.features["body mass"], [1.5, 2.5, np.nan, 3, 4.5, 0, 0])
    regions = ["NA", "O'Hare, 5%", "missing", "?", "EU", "NA", "EU"]
    assert list(table.features["region"].fillna("missing")) == regions
    assert list(table.y) == [1, 0, 0, 0, 1, 0, 0]
    assert_predictable(table, path)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,EU", "Line 8 .* 3 attributes"),
        ("{3 1}", "Line 8"),
        ("{0 1, 2", "Line 8"),
        ("1,EU,tumor", "'tumor', which its @attribute line does not declare"),
    ],
)
def test_invalid_arff_row_is_rejected(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        read_unchecked(save_as(tmp_path, "t.arff", f"{ARFF_HEADER}1,EU,normal\n{row}\n"))


def test_keel_declares_inputs_and_output(tmp_path):
    text = (
        "@relation r\n@attribute Mcg real[0.1, 0.9]\n@attribute Site{very high, low}\n"
        "@attribute Type {positive, negative}\n@attribute Unused integer [0, 9]\n"
        "@inputs Mcg, Site\n@outputs Type\n@data\n"
        "0.5, very high, positive, 1\n<null>, low, negative, 2\n0.25, <null>, negative, 1\n"
    )
    table = read_unchecked(save_as(tmp_path, "t.dat", text, "windows"))
    assert table.features.fillna(-1).to_dict("list") == {
        "Mcg": [0.5, -1, 0.25],
        "Site": ["very high", "low", -1],
    }
    assert (table.labels.name, list(table.y)) == ("Type", [1, 0, 0])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("form", ORANGE)
def test_orange_header_declares_roles(tmp_path, form, dialect):
    path = save_as(tmp_path, "t.tab", ORANGE[form], dialect)
    table = read_unchecked(path)
    assert_study(table)
    assert_predictable(table, path)


def test_orange_flags_may_be_empty(tmp_path):
    text = "x\tgrade\tdx\nc\td\td\n\n1.5\t1\ta\n~\t2\tb\n2.5\t1\tb\n"
    table = read_unchecked(save_as(tmp_path, "t.tab", text), target="dx")
    assert table.features.fillna(-1).to_dict("list") == {"x": [1.5, -1, 2.5], "grade": list("121")}


def test_single_letter_data_is_not_orange_header(tmp_path):
    table = read_unchecked(save_as(tmp_path, "t.csv", "cap,class\ns,c\nw,m\ns,m\n"))
    assert list(table.labels) == ["c", "m", "m"]


@pytest.mark.parametrize("dialect", [*DIALECTS, "spaces"])
def test_plink_pedigree_and_missing_codes(tmp_path, dialect):
    text = PLINK.replace("\t", " ") if dialect == "spaces" else PLINK
    path = save_as(tmp_path, "t.raw", text, dialect.replace("spaces", "original"))
    with pytest.raises(InputError, match="no label for 2 samples"):
        read_unchecked(path)
    table = read_unchecked(path, skip_unlabelled=True)
    assert list(table.features.index) == ["F1_1", "F1_2", "F2_1"]
    assert list(table.features) == ["SEX", "rs1_A", "rs2_G"]
    np.testing.assert_array_equal(table.features, [[1, 0, np.nan], [np.nan, 1, 2], [2, 2, 0]])
    assert list(table.y) == [1, 1, 0]  # Cases are positive although they are the majority.


def test_plink_phenotype_is_no_feature_beside_sheet(tmp_path):
    sheet = pd.DataFrame({"FID": ["F4", "F3", "F2", "F1", "F1"], "IID": [1, 1, 1, 2, 1]})
    labels = save_sheet(tmp_path, sheet.assign(asthma=[1, -9, 2, 1, 1]))
    path = save_as(tmp_path, "t.raw", PLINK)
    table = read_unchecked(path, labels=labels, target="asthma", skip_unlabelled=True)
    assert list(table.features) == ["SEX", "rs1_A", "rs2_G"]
    assert table.labels.to_dict() == {"F1_1": "1", "F1_2": "1", "F2_1": "2", "F4_1": "1"}
