"""Zhang, Chen and Abid's selection (2019): the rows far from the centres of two clusters."""

import numpy as np

from skewtune.algorithms.numerics.kmeans import fit_kmeans
from skewtune.algorithms.samplers.base import UnderSampler
from skewtune.algorithms.validation import check_number, resolve_seed
from skewtune.errors import InputError

_HALVINGS = 10


class BorderUnderSampler(UnderSampler):
    """Keep the rows on the borders of two k-means clusters.

    The clustering ignores the labels and the features are not scaled, as in the paper, so the
    classes do not come out balanced.

    Parameters
    ----------
    eta : float, default=1.0
        A row is far if its distance to its centre exceeds ``eta`` times its cluster's mean. While a
        class would keep under 2 rows, ``eta`` is halved; after 10 halvings all rows are kept.
    keep : {"far", "near"}, default="far"
        The paper argues for the far rows, but one of its steps keeps the near ones. For those,
        ``eta`` is doubled where it would be halved.
    random_state : int or RandomState, optional

    Attributes
    ----------
    sample_indices_ : array
        The rows kept.
    eta_ : float
        The factor that was used: 0 (infinite for "near") if all rows were kept as the fallback.
    """

    def __init__(
        self,
        *,
        eta: float = 1.0,
        keep: str = "far",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.eta = eta
        self.keep = keep
        self.random_state = random_state

    def _fit_resample(
        self, X: np.ndarray, y: np.ndarray, counts: dict[int, int], groups: np.ndarray | None
    ) -> np.ndarray:
        distances = compute_relative_distances(X, resolve_seed(self.random_state))
        rows, self.eta_ = select_rows(distances, y, self.eta, self.keep)
        return rows


def compute_relative_distances(X: np.ndarray, seed: int) -> np.ndarray:
    """Return each row's distance to its centre, as a multiple of its cluster's mean distance."""
    labels, centres = fit_kmeans(X, 2, seed=seed)
    distances = np.linalg.norm(X - centres[labels], axis=1)
    means = np.bincount(labels, distances)[labels] / np.bincount(labels)[labels]
    return np.divide(distances, means, out=np.zeros(len(X)), where=means > 0)


def select_rows(
    distances: np.ndarray, y: np.ndarray, eta: float, keep: str = "far"
) -> tuple[np.ndarray, float]:
    """Return the rows to keep, given `compute_relative_distances`, and the ``eta`` used."""
    check_number("eta", eta, 0)
    if keep not in ("far", "near"):
        raise InputError(f"keep must be 'far' or 'near'; got {keep!r}.")
    for _ in range(_HALVINGS + 1):
        rows = np.flatnonzero(distances > eta if keep == "far" else distances <= eta)
        if np.bincount(y[rows], minlength=y.max() + 1).min() >= 2:
            return rows, float(eta)
        eta = eta / 2 if keep == "far" else eta * 2
    return np.arange(len(y)), 0.0 if keep == "far" else np.inf
