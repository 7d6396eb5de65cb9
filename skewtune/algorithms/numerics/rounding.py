"""Integer allocation with an exact total."""

import numpy as np
from numpy.typing import ArrayLike


def allocate_largest_remainder(weights: ArrayLike, total: int) -> np.ndarray:
    """Divide ``total`` in proportion to non-negative weights. Ties go to the earlier weight."""
    shares = np.asarray(weights, dtype=np.float64)
    quotas = shares * (total / shares.sum())
    counts = quotas.astype(np.int64)
    counts[(counts - quotas).argsort(kind="stable")[: total - counts.sum()]] += 1
    return counts
