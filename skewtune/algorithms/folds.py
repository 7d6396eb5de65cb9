"""Stratified folds that keep groups whole, for inner and outer cross-validation alike."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import PredefinedSplit, StratifiedGroupKFold, StratifiedKFold

from skewtune.errors import InputError

Split = tuple[np.ndarray, np.ndarray]

_GROUPED_ATTEMPTS = 10
# StratifiedGroupKFold loops over the groups in Python. More groups than this are dealt to the folds
# in turn, which balances them as well if none holds over this share of the rows.
_MAX_GREEDY_GROUPS = 200
_MAX_DEALT_SHARE = 0.02


def make_stratified_splits(
    y: ArrayLike, n_splits: int, *, groups: ArrayLike | None = None, seed: int, fewest: int = 2
) -> list[Split]:
    """Return (train, test) row numbers, with every class on both sides of every split.

    A class with fewer than ``n_splits`` rows, or groups, lowers the number of folds; a class that
    allows fewer than ``fewest`` is refused.
    """
    classes, codes = np.unique(np.asarray(y), return_inverse=True)
    units = np.arange(len(codes)) if groups is None else _encode_groups(groups, len(codes))
    sizes = [len(np.unique(units[codes == code])) for code in range(len(classes))]
    rarest = int(np.argmin(sizes))
    unit_sizes = np.bincount(units)
    has_small_groups = len(
        unit_sizes
    ) > _MAX_GREEDY_GROUPS and unit_sizes.max() <= _MAX_DEALT_SHARE * len(units)
    for count in range(min(n_splits, sizes[rarest]), fewest - 1, -1):
        if groups is None:
            return list(StratifiedKFold(count, shuffle=True, random_state=seed).split(codes, codes))
        # Groups of mixed classes can defeat the greedy assignment, so check what it gives.
        state = np.random.RandomState(seed)
        for attempt in range(_GROUPED_ATTEMPTS):
            if has_small_groups and not attempt:
                splits = list(PredefinedSplit(_deal_groups(units, codes, count, state)).split())
            else:
                splitter = StratifiedGroupKFold(count, shuffle=True, random_state=state)
                splits = list(splitter.split(codes, codes, units))
            if all(len(np.unique(codes[test])) == len(classes) for _, test in splits):
                return splits
    unit = "row" if groups is None else "group"
    raise InputError(
        f"Class {str(classes[rarest])!r} has {sizes[rarest]} {unit}{'s' * (sizes[rarest] != 1)}, "
        f"too few to give each of {fewest} folds every class. "
        "Add samples of that class, or merge it with another."
    )


def _deal_groups(
    groups: np.ndarray, y: np.ndarray, fold_count: int, state: np.random.RandomState
) -> np.ndarray:
    """Return each row's fold. Groups are sorted by their class counts, rarest class first."""
    counts = np.zeros((y.max() + 1, groups.max() + 1), dtype=np.intp)
    np.add.at(counts, (y, groups), 1)
    commonest_first = np.argsort(-counts.sum(axis=1), kind="stable")
    order = np.lexsort([state.random_sample(counts.shape[1]), *-counts[commonest_first]])
    return (np.argsort(order) % fold_count)[groups]


def _encode_groups(groups: ArrayLike, n_rows: int) -> np.ndarray:
    codes = np.unique(np.asarray(groups), return_inverse=True)[1]
    if len(codes) != n_rows:
        raise InputError(f"groups has {len(codes)} entries for {n_rows} rows; give one per row.")
    return codes
