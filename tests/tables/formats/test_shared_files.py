"""Example exports and published studies, read with no option but the labels and the target."""

import numpy as np
import pandas as pd
import pytest

from tests.tables.formats.study import read_unchecked


@pytest.mark.parametrize(
    ("name", "labels", "target", "feature_count"),
    [
        ("geo_series_matrix.txt", None, "tissue", 20),
        ("cbio_clinical_patient.txt", None, "OS_STATUS", 2),
        ("cbio_mrna.txt", "cbio_clinical_patient.txt", "OS_STATUS", 20),
        ("keel.dat", None, None, 8),
        ("study.gct", "study.cls", None, 20),
        ("featurecounts.txt", "sheet.csv", None, 20),
        ("proteinGroups.txt", "sheet.csv", None, 16),
        ("proteinGroups.txt", "proteinGroups_sheet_lfq.csv", None, 16),
        ("htseq.tsv", "sheet.csv", None, 20),
        ("metabo_rows.csv", None, None, 20),
        ("orange.tab", None, "dx", 3),
        ("trailing_comma.arff", None, None, 3),
        ("sparse.arff", None, None, 3),
        ("clinic.dta", None, "dx", 1),
        ("clinic_limits.csv", None, "dx", 2),
    ],
)
def test_example_export(shared, name, labels, target, feature_count):
    labels = labels and shared(f"cases/{labels}")
    table = read_unchecked(shared(f"cases/{name}"), labels=labels, target=target)
    assert table.features.shape == (30, feature_count)
    assert list(np.bincount(table.y)) == [22, 8]


@pytest.mark.parametrize(
    ("name", "target", "positive", "feature_count"),
    [("tcga_not_available.tsv", "OS_STATUS", "1:DECEASED", 2), ("plink.raw", None, "2", 11)],
)
def test_missing_labels_do_not_join_controls(shared, name, target, positive, feature_count):
    path = shared(f"cases/{name}")
    table = read_unchecked(path, target=target, positive=positive, skip_unlabelled=True)
    assert (table.features.shape[1], list(np.bincount(table.y))) == (feature_count, [17, 8])


def test_geo_counts_with_series_matrix(shared):
    table = read_unchecked(
        shared("data/studies/GSE68086_TEP_data_matrix.txt.gz"),
        labels=shared("data/studies/GSE68086_series_matrix.txt.gz"),
        target="cancer type",
        positive="HC",
    )
    assert (table.features.shape, table.y.sum()) == ((285, 57_736), 55)
    assert table.sheet["batch"].str.fullmatch(r"Batch\d+").all()
    assert table.sheet.loc["3-Breast-Her2-ampl", "patient id"] == "Breast-03"


@pytest.mark.parametrize("study", ["ibd", "t2d_cn", "t2d_eu"])
def test_species_profiles(shared, study):
    path, sheet = shared(f"data/studies/{study}.tsv.gz"), shared(f"data/studies/{study}_sheet.csv")
    table = read_unchecked(path, labels=sheet, target="status")
    expected = pd.read_csv(path, sep="\t", index_col=0)
    np.testing.assert_array_equal(table.features, expected.T)
    assert table.labels.to_dict() == pd.read_csv(sheet, index_col=0)["status"].to_dict()


def test_target_selects_worksheet(shared):
    path = shared("data/studies/ST000369.xlsx")
    table = read_unchecked(path, target="Class", skip_unlabelled=True)
    assert list(np.bincount(table.y)) == [31, 49]
