"""The tables of ``benchmarks/auto.py``: the suite, and sixteen tasks from the papers' datasets."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.io import arff, loadmat

#: The papers' two largest tables are cut to this many random rows.
MAX_ROWS = 3000


class Source(NamedTuple):
    file: str
    target: str
    positive: object
    #: The one negative class, if the others are left out.
    negative: object = None
    drop: tuple[str, ...] = ()
    groups: str | None = None


PAPER_TABLES = {
    "Colon": Source("colon.mat", "Y", 1),
    "Glioma": Source("GLIOMA.mat", "Y", 2),
    "MLL": Source("MLL.csv.gz", "class", "MLL"),
    "TOX-171": Source("TOX_171.mat", "Y", 3),
    "Abalone": Source("abalone.csv", "rings", 18, 9),
    "Blood": Source("blood_transfusion.csv", "donated", 1),
    "Wisconsin": Source("breast_cancer_wisconsin_original.csv", "class", 4, drop=("id",)),
    "Haberman": Source("haberman.csv", "survival_status", 2),
    "Protein": Source(
        "kddcup2004_protein_homology.parquet",
        "homologous",
        1,
        drop=("example_id",),
        groups="block_id",
    ),
    "Mammography": Source("mammography.csv", "class", 1),
    "Pima": Source("pima_diabetes.arff", "class", b"tested_positive"),
    "WDBC": Source("wdbc.csv", "diagnosis", "M"),
    "Red wine": Source("winequality-red.csv", "quality", 4, 5),
    "White wine": Source("winequality-white.csv", "quality", 4, 7),
    "WPBC": Source("wpbc.csv", "outcome", "R", drop=("id", "time")),
    "Yeast": Source("yeast.csv", "localization_site", "MIT", "CYT", drop=("sequence_name",)),
}


def load_table(data: Path, name: str) -> tuple[pd.DataFrame, np.ndarray, np.ndarray | None]:
    """Return the raw features, the 0/1 labels and the groups of a suite or paper table."""
    source = PAPER_TABLES.get(name) or Source(f"suite/{name}.parquet", "target", 1)
    frame = _read_frame(data / source.file)
    if source.negative is not None:
        frame = frame[frame[source.target].isin([source.positive, source.negative])]
    if name in PAPER_TABLES and len(frame) > MAX_ROWS:
        frame = frame.sample(MAX_ROWS, random_state=0)
    y = (frame.pop(source.target) == source.positive).to_numpy(dtype=int)
    groups = frame.pop(source.groups).to_numpy() if source.groups else None
    return frame.drop(columns=list(source.drop)).copy(), y, groups


def _read_frame(path: Path) -> pd.DataFrame:
    if path.suffix == ".mat":
        arrays = loadmat(path)
        return pd.DataFrame(arrays["X"].astype(float)).add_prefix("gene").assign(Y=arrays["Y"])
    if path.suffix == ".arff":
        return pd.DataFrame(arff.loadarff(path)[0])
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, sep=";" if "wine" in path.name else ",").copy()
