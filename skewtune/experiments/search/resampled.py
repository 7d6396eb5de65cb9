"""The resampled table, in the user's own columns."""

import numpy as np
import pandas as pd

from skewtune.algorithms.samplers.interpolation import interpolate_rows, make_synthetic_ids
from skewtune.experiments.search.resampling import Resampling
from skewtune.tables import Table


def make_resampled_frame(table: Table, resampling: Resampling) -> pd.DataFrame:
    """Return the kept rows, then the synthetic ones, with each row's id and any parents' ids.

    A synthetic row has features and a label. It belongs to no patient and has no other column's
    value, so those cells are empty.
    """
    ids = table.features.index.astype(str)
    frame = table.frame.reset_index(drop=True).take(resampling.kept_rows)
    row_ids = list(ids[resampling.kept_rows])
    parents = resampling.parents
    if len(parents):
        synthetic = interpolate_rows(table.features, parents, resampling.gaps)
        labels = table.others[[table.labels.name]].take(parents[:, 0])
        parts = [part.reset_index(drop=True) for part in (synthetic, labels)]
        frame = pd.concat([frame, pd.concat(parts, axis=1)])
        row_ids += list(make_synthetic_ids(ids, len(parents)))
    frame = frame.reset_index(drop=True)

    id_column = table.id_column or _find_unused_name("id", frame)
    added = {id_column: row_ids}
    order = [*([] if id_column in frame else [id_column]), *frame.columns]
    for side in range(2 if len(parents) else 0):
        name = _find_unused_name(f"parent_{side + 1}", frame)
        added[name] = [None] * len(resampling.kept_rows) + list(ids[parents[:, side]])
        order.append(name)
    others = frame.drop(columns=id_column, errors="ignore")
    return pd.concat([others, pd.DataFrame(added)], axis=1)[order]


def count_classes(table: Table, resampling: Resampling) -> dict[str, dict[str, int]]:
    """Count each class before and after."""
    after = table.y[np.concatenate([resampling.kept_rows, resampling.parents[:, 0]])]
    return {
        name: {"before": int(np.sum(table.y == code)), "after": int(np.sum(after == code))}
        for code, name in enumerate(table.classes)
    }


def list_row_frequencies(table: Table, resampling: Resampling) -> pd.DataFrame:
    """List how often the swarms chose each row, and whether it was kept."""
    return pd.DataFrame(
        {
            "id": table.features.index,
            "class": np.array(table.classes)[table.y],
            "frequency": resampling.frequency,
            "kept": np.isin(np.arange(len(table.y)), resampling.kept_rows),
        }
    )


def _find_unused_name(name: str, frame: pd.DataFrame) -> str:
    while name in frame:
        name += "_"
    return name
