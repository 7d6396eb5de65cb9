"""Reference outputs that show whether stored estimators behave the same in another scikit-learn."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator

from skewtune.storage.tagging import get_children

_ROW_COUNT = 8
_METHODS = ("predict_proba", "decision_function", "predict", "transform")
_TOLERANCE = 1e-6

#: An estimator's output for the probe rows, or None if it rejects them.
type Probe = np.ndarray | None


def compute_probes(parts: Any) -> list[Probe]:
    """Return the output of each outermost fitted scikit-learn estimator for fixed rows."""
    return [_compute_probe(estimator) for estimator in _find_estimators(parts)]


def match_probes(expected: Sequence[Probe] | None, actual: Sequence[Probe]) -> bool:
    """Return whether ``actual`` reproduces the outputs in ``expected``, or else has no failure."""
    if expected is None:
        return all(probe is not None for probe in actual)
    return len(expected) == len(actual) and all(
        new is not None
        and old.shape == new.shape
        and np.allclose(old, new, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=True)
        for old, new in zip(expected, actual, strict=True)
        if old is not None
    )


def _find_estimators(value: Any) -> Iterator[Any]:
    if isinstance(value, str | int | float):
        return
    if isinstance(value, BaseEstimator) and any(map(_is_library_estimator, type(value).__mro__)):
        # A template has no fitted attribute; a Pipeline has them only through its steps.
        if hasattr(value, "n_features_in_") or any(name.endswith("_") for name in vars(value)):
            yield value
        return
    for child in get_children(value).values():
        yield from _find_estimators(child)


def _is_library_estimator(cls: type) -> bool:
    in_library = cls.__module__.startswith(("sklearn.", "imblearn."))
    return in_library and issubclass(cls, BaseEstimator) and cls is not BaseEstimator


def _compute_probe(estimator: Any) -> Probe:
    try:
        # The rows are synthetic, so that they reveal nothing, and need no random stream.
        cells = np.arange(_ROW_COUNT * estimator.n_features_in_, dtype=np.float64)
        rows = 1.5 * np.sin(cells**2).reshape(_ROW_COUNT, -1)
        method = next(getattr(estimator, name) for name in _METHODS if hasattr(estimator, name))
        with warnings.catch_warnings(action="ignore"), config_context(transform_output="default"):
            return np.asarray(method(rows), dtype=np.float64)
    except Exception:
        # An estimator with attributes of another release can raise any exception.
        return None
