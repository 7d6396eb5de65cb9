"""The public tables that the samplers' and classifiers' benchmarks share, as matrices."""

from pathlib import Path

import numpy as np
import pandas as pd

from skewtune import TablePreparer, read_table

#: Each table's file and the options of ``read_table``.
TABLES = {
    "Blood": ("blood_transfusion.csv", {"target": "donated"}),
    "Survival": ("haberman.csv", {"target": "survival_status"}),
    "Pima": ("pima_diabetes.arff", {}),
    "Breast": ("wpbc.csv", {"target": "outcome", "drop": ["time"]}),
    "Mammography": ("mammography.csv", {"target": "class"}),
    "TOX_171": ("TOX_171.mat", {"positive": "3"}),
    "WDBC": ("wdbc.csv", {"target": "diagnosis"}),
    "Wisconsin": ("breast_cancer_wisconsin_original.csv", {"target": "class"}),
    "Yeast": ("yeast.csv", {"target": "localization_site"}),
    "Red wine": ("winequality-red.csv", {"target": "quality"}),
    "Colon": ("colon_continuous.csv.gz", {"target": "class"}),
    "SUPPORT": ("suite/support_death30d.parquet", {"target": "target"}),
    "Rotterdam": ("suite/rotterdam_death5y.parquet", {"target": "target"}),
    "ACTG 320": ("suite/actg320_aids180d.parquet", {"target": "target"}),
}


def load_table(directory: Path, name: str):
    """Return the raw features and the class codes."""
    file_name, options = TABLES[name]
    table = read_table(directory / file_name, **options)
    return table.features, table.y


def load_matrix(directory: Path, name: str, max_rows: int | None = None, *, scale: bool = False):
    """Return the prepared matrix and the class codes of at most ``max_rows`` random rows."""
    features, y = load_table(directory, name)
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:max_rows])
    return TablePreparer(scale=scale).fit_transform(features.iloc[rows], y[rows]), y[rows]


def load_kdd(directory: Path):
    """Return KDD 2004's unscaled features, class codes and groups."""
    frame = pd.read_parquet(directory / "kddcup2004_protein_homology.parquet")
    y, groups = frame.pop("homologous").to_numpy(), frame.pop("block_id").to_numpy()
    return np.array(frame.drop(columns="example_id"), dtype=float, order="C"), y, groups
