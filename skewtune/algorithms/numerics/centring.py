"""Column means that are exact for constant columns."""

import numpy as np


def compute_centre(X: np.ndarray) -> np.ndarray:
    """Return the mean row. Subtracting it leaves a constant column exactly 0, unlike ``mean``."""
    return X[0] + (X - X[0]).mean(axis=0)
