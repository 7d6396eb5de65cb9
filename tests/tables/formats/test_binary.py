"""Stata, SPSS, SAS, R, AnnData and compressed Parquet files."""

import gzip
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from scipy import sparse

from skewtune.errors import InputError
from skewtune.tables import options
from tests.tables.formats.study import (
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

DATA = Path(__file__).parent / "data"
NAMES = ["A", "B", "C", "D"]
FRAME = pd.DataFrame(VALUES.T, columns=NAMES).assign(ID=SAMPLES, DX=LABELS)
WRITERS = {
    "t.dta": pyreadstat.write_dta,
    "old.dta": lambda frame, path: frame.to_stata(path, write_index=False, version=114),
    "t.dta.gz": lambda frame, path: frame.to_stata(path, write_index=False),
    "t.sav": pyreadstat.write_sav,
    "t.zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "spss without a suffix": pyreadstat.write_sav,
    "t.por": pyreadstat.write_por,
    "t.xpt": pyreadstat.write_xport,
    "t.rds": lambda frame, path: rdata.write_rds(path, convert_strings(frame)),
    "t.RData": lambda frame, path: rdata.write_rda(path, {"x": convert_strings(frame), "n": 1}),
    "t.parquet.gzip": lambda frame, path: frame.to_parquet(path, compression="gzip"),
    "t.parquet.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.to_parquet())),
}


def convert_strings(frame):
    frame = frame.astype({"ID": object, "DX": "category"})
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def write_h5ad(path, store=np.asarray):
    observations = pd.DataFrame({"dx": pd.Categorical(LABELS), "sample": list("ab") * 6}, SAMPLES)
    data = anndata.AnnData(store(VALUES.T), observations, pd.DataFrame(index=GENES))
    data.layers["counts"] = store(4 * VALUES.T)
    data.write_h5ad(path)
    return path


@pytest.mark.parametrize("name", WRITERS)
def test_binary_table_round_trips(tmp_path, name):
    WRITERS[name](FRAME, tmp_path / name)
    table = read_unchecked(tmp_path / name, target="DX")
    assert_study(table, features=NAMES)
    assert_predictable(table, tmp_path / name)


@pytest.mark.parametrize("name", ["t.dta", "t.sav"])
def test_value_labels_name_categories_but_not_measurements(tmp_path, name):
    frame = pd.DataFrame({"dx": [1, 0, 0, 0], "site": [1, 2, 3, 9], "age": [61, 99, 45, 50]})
    labels = {
        "dx": {0: "well", 1: "ill"},
        "site": {1: "Köln", 2: "Ulm", 9: "Unknown"},
        "age": {99: "Refused"},
    }
    WRITERS[name](frame, tmp_path / name, variable_value_labels=labels)
    table = read_unchecked(tmp_path / name, target="dx")
    assert table.classes == ("well", "ill")
    assert list(table.features["site"].fillna("?")) == ["Köln", "Ulm", "3", "?"]
    np.testing.assert_array_equal(table.features["age"], [61, np.nan, 45, 50])


def test_spss_user_missing_values_are_missing(tmp_path):
    frame = pd.DataFrame({"crp": [1.5, -1, 2.5], "class": ["a", "b", "b"]})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", missing_ranges={"crp": [-1]})
    features = read_unchecked(tmp_path / "t.sav").features
    np.testing.assert_array_equal(features["crp"], [1.5, np.nan, 2.5])


def test_r_workspace_holds_matrix_and_sheet():
    path = DATA / "workspace.RData"
    with pytest.raises(InputError, match=r"'counts', 'samples'.*--layer.*--labels-worksheet"):
        read_unchecked(path, labels=path)
    table = read_unchecked(path, labels=path, layer="counts", labels_worksheet="samples")
    assert table.labels.to_dict() == {"007": "ill", "008": "well", "009": "well", "010": "well"}
    assert table.features.fillna(-1).to_dict("list") == {"TP53": [5, -1, 1, 3], "MYC": [0, 7, 9, 4]}


def test_r_tibble_keeps_factors_labels_and_dates():
    table = read_unchecked(DATA / "tibble.rds", target="dx")
    assert table.features.fillna(-1).to_dict("list") == {
        "crp": [1.5, -1, 2.5, 4],
        "visits": [2, 1, -1, 1],
        "stage": ["Früh", -1, "spät", "Früh"],
        "site": ["Ulm", "Bonn", "Ulm", "Bonn"],
    }
    assert table.set_aside == {"id": "id", "seen": "dates", "drawn": "dates"}


def test_sas_dataset():
    table = read_unchecked(DATA / "clinic.sas7bdat.gz", target="dx")
    assert table.features.fillna(-1).to_dict() == {
        "crp": {"007": 1.5, "008": -1, "009": 2.5, "010": 4}
    }


def test_r_object_without_table_is_rejected(tmp_path):
    rdata.write_rds(tmp_path / "t.rds", [1, 2])
    with pytest.raises(InputError, match="no data frame or numeric matrix"):
        read_unchecked(tmp_path / "t.rds")


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_h5ad_obs_is_sheet(tmp_path, store):
    path = write_h5ad(tmp_path / "t.h5ad", store)
    table = read_unchecked(path, target="dx")
    assert_study(table)
    assert list(table.sheet["sample"]) == list("ab") * 6
    table = read_unchecked(path, target="dx", layer="counts")
    assert_study(table, values=4 * VALUES)
    assert_predictable(table, path)


def test_h5ad_accepts_external_sheet(tmp_path):
    assert_study(read_unchecked(write_h5ad(tmp_path / "t.h5ad"), labels=save_sheet(tmp_path)))


def test_text_named_xls_is_read_as_text(tmp_path):
    text = join_rows(
        ["gene", *SAMPLES], *([gene, *row] for gene, row in zip(GENES, VALUES, strict=True))
    )
    assert_study(read_unchecked(save_as(tmp_path, "counts.xls", text), labels=save_sheet(tmp_path)))


@pytest.mark.parametrize("name", ["t.dta", "t.sav", "t.rds", "t.h5ad"])
def test_oversized_and_truncated_files_are_rejected(tmp_path, monkeypatch, name):
    path = tmp_path / name
    WRITERS.get(name, lambda _, path: write_h5ad(path))(FRAME, path)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="past the limit"):
        patch.setattr(options, "MAX_CELLS", 10)
        read_unchecked(path)
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(InputError, match=f"Cannot read {name}"):
        read_unchecked(path)


@pytest.mark.parametrize(
    ("name", "package"),
    [("t.sas7bdat", "pyreadstat"), ("t.rds", "rdata"), ("t.h5ad", "anndata")],
)
def test_absent_extra_is_named(tmp_path, monkeypatch, name, package):
    (tmp_path / name).write_bytes(b"\0")
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=rf"{package}.*skewtune\[formats\]"):
        read_unchecked(tmp_path / name)
