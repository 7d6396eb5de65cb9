"""A user's own pipeline or sampler as a method."""

from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator, clone

from skewtune.errors import InputError
from skewtune.pipelines.method import Method
from skewtune.pipelines.registry import get_method


def resolve_method(item: Any, name: str | None = None) -> Method:
    """Return the method of a registered name or of a user's estimator, called ``name`` if given."""
    method = get_method(item) if isinstance(item, str) else item
    if isinstance(method, Method):
        return replace(method, name=name) if name else method
    return wrap_user_estimator(name or type(item).__name__, item)


def wrap_user_estimator(name: str, estimator: BaseEstimator) -> Method:
    """Wrap a classifier, which gets the raw table, or a sampler, which gets the prepared one."""
    description = f"{name} ({type(estimator).__name__})"
    if not isinstance(estimator, type):
        if hasattr(estimator, "predict"):
            return Method(description, name, estimator=lambda spec, seed: clone(estimator))
        if hasattr(estimator, "fit_resample"):
            return Method(description, name, sampler=lambda random_state: clone(estimator))
    raise InputError(
        f"Method {name!r} is {estimator!r}; give a classifier, a pipeline ending in one, "
        "or a sampler."
    )
