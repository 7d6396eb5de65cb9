import numpy as np
import pandas as pd
import pytest

from skewtune.algorithms.samplers.interpolation import (
    append_synthetic,
    interpolate_rows,
    make_synthetic_ids,
)

PARENTS, GAPS = np.array([[0, 1], [0, 2]]), np.array([0.25, 0.75])


def test_interpolation_handles_each_column_type():
    table = pd.DataFrame(
        {
            "count": np.uint8([200, 4, 8, 9]),
            "text": ["a", "b", "c", None],
            "flag": [True, False, False, True],
            "sex": [1, 2, 2, 1],
            "stage": pd.Categorical([1, 2, 4, 4]),
            "gappy": [1.0, np.nan, 5.0, 7.0],
            "nullable": pd.array([4, 8, None, 1], dtype="Int64"),
        },
        index=pd.Index(list("pqrs"), name="id"),
    )
    both = append_synthetic(table, PARENTS, GAPS)
    assert both.index.tolist() == [*"pqrs", "synthetic-1", "synthetic-2"]
    assert both.index.name == "id"
    assert both.iloc[4].tolist() == [151.0, "a", True, 1, 1, 1.0, 5.0]
    assert both.iloc[5, :-1].tolist() == [56.0, "c", False, 2, 4, 4.0]
    assert pd.isna(both.iloc[5, -1])
    selected = ["text", "flag", "sex", "stage"]
    pd.testing.assert_series_equal(both.dtypes[selected], table.dtypes[selected])


def test_duplicate_column_names_remain_distinct():
    table = pd.DataFrame([[0.0, 8], [4.0, 0], [8.0, 4]], columns=["TP53", "TP53"])
    assert append_synthetic(table, PARENTS, GAPS).to_numpy()[3:].tolist() == [[1, 6], [6, 5]]


def test_array_and_dataframe_give_equal_rows():
    matrix = np.int8([[-128, 0], [127, 1], [0, 1]])
    assert interpolate_rows(matrix, PARENTS, GAPS).tolist() == [[-64.25, 0], [-32, 1]]
    assert interpolate_rows(pd.DataFrame(matrix), PARENTS, GAPS).to_numpy().tolist() == [
        [-64.25, 0],
        [-32, 1],
    ]


@pytest.mark.parametrize(
    ("ids", "new"),
    [
        ([0, 1, 2], [3, 4]),
        ([7, 3], [-1, -2]),
        (["synthetic-1", "b"], ["synthetic-2", "synthetic-3"]),
        ([("a", 1)], [("synthetic-1",) * 2, ("synthetic-2",) * 2]),
    ],
)
def test_synthetic_ids_do_not_collide(ids, new):
    assert make_synthetic_ids(pd.Index(ids), 2).tolist() == new
