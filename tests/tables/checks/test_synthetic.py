"""Synthetic rows are removed where their ids mark them, and refused otherwise."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE

from skewtune.errors import InputError
from skewtune.tables import Table, read_table
from skewtune.tables.checks import run_checks

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 6))).add_prefix("m")
Y = pd.Series(np.where(np.arange(60) < 15, "ill", "well"), name="class")


@pytest.fixture
def resampled():
    """The layout of ``resampled.csv``: real rows, then synthetic ones with their parents' ids."""
    real = X.assign(ward=np.arange(60) // 2, **{"class": Y})
    real.insert(0, "study_no", range(101, 161))
    synthetic = (0.3 * X[:10] + 0.7 * X[1:11].to_numpy()).assign(
        study_no=[f"synthetic-{number}" for number in range(1, 11)],
        parent_1=range(101, 111),
        parent_2=range(102, 112),
        **{"class": "ill"},
    )
    return pd.concat([real, synthetic], ignore_index=True)


@pytest.mark.parametrize("shuffle", [False, True])
def test_resampled_file_gives_real_rows(resampled, tmp_path, shuffle):
    frame = resampled.sample(frac=1, random_state=1) if shuffle else resampled
    frame.to_csv(tmp_path / "resampled.csv", index=False)
    table = read_table(tmp_path / "resampled.csv", groups="ward")
    np.testing.assert_array_equal(table.features.sort_index(), X)
    assert (table.id_column, table.y.sum()) == ("study_no", 15)
    assert table.findings[0]["evidence"] == {"row_count": 10}


@pytest.mark.parametrize("ids_in_index", [False, True])
def test_resampled_frame_gives_real_rows(resampled, ids_in_index):
    frame = resampled.set_index("study_no") if ids_in_index else resampled
    table = run_checks(Table.from_data(frame.drop(columns=["class", "ward"]), frame["class"]))
    assert table.fingerprint == Table.from_data(X, Y).fingerprint


def test_interpolated_rows_without_ids_stop():
    table = Table.from_data(*SMOTE(random_state=0).fit_resample(X, Y))
    with pytest.raises(InputError, match=r"synthetic rows.*before oversampling"):
        run_checks(table)
