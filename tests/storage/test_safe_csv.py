import csv

import pandas as pd

from skewtune.storage.safe_csv import write_csv


def test_write_csv_escapes_only_formulas(tmp_path):
    formulas = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1"]
    texts = ["-1", "+1.5e3", "007", "Früh", "a=b", "-", "+", 'a, "b"\nc', ""]
    write_csv(tmp_path / "t.csv", pd.DataFrame({"=name": formulas + texts, "x": -1.5}))
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "x"]
    assert [row[0] for row in rows] == ["'" + text for text in formulas] + texts
    assert {row[1] for row in rows} == {"-1.5"}
