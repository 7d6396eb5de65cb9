"""The table that ``skewtune demo`` searches."""

import pandas as pd
from sklearn.datasets import load_breast_cancer

from skewtune.tables import Table


def load_demo_table() -> Table:
    """Return the Wisconsin diagnostic table (Street, Wolberg and Mangasarian, 1993)."""
    data = load_breast_cancer(as_frame=True)
    labels = pd.Series(data.target_names[data.target], name="diagnosis")
    return Table.from_data(data.data, labels, name="breast_cancer")
