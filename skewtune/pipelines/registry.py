"""The method registry. A built-in method's module is imported on first use."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from skewtune.errors import InputError

if TYPE_CHECKING:
    from skewtune.pipelines.method import Method

#: Each name's definition, or its location in the ``methods`` package as ``module:attribute``.
_METHODS: dict[str, Method | str] = {
    "none": "reweighting:NONE",
    "class-weights": "reweighting:CLASS_WEIGHTS",
    "threshold": "reweighting:THRESHOLD",
    "random-under": "resampling:RANDOM_UNDER",
    "random-over": "resampling:RANDOM_OVER",
    "smote": "resampling:SMOTE",
    "adasyn": "resampling:ADASYN",
    "borderline-smote": "resampling:BORDERLINE_SMOTE",
    "svm-smote": "resampling:SVM_SMOTE",
    "kmeans-smote": "resampling:KMEANS_SMOTE",
    "smote-enn": "resampling:SMOTE_ENN",
    "smote-tomek": "resampling:SMOTE_TOMEK",
    "cluster": "resampling:CLUSTER",
    "smoteboost": "boosting:SMOTEBOOST",
    "rusboost": "boosting:RUSBOOST",
    "spectral-smote": "spectral_smote:SPECTRAL_SMOTE",
    "bpso": "bpso:BPSO",
    "k-boosted": "k_boosted:K_BOOSTED",
    "auto": "auto:AUTO",
}


def register_method(name: str, method: Method) -> None:
    """Make a `Method` available under ``name`` to every command and estimator in this process."""
    if name in _METHODS:
        raise InputError(f"Method {name!r} is already registered; use another name.")
    _METHODS[name] = replace(method, name=name)


def unregister_method(name: str) -> None:
    """Remove a method that `register_method` added."""
    del _METHODS[name]


def get_method_names() -> tuple[str, ...]:
    """Return the registered names."""
    return tuple(_METHODS)


def get_method(name: str) -> Method:
    """Return the definition of ``name``."""
    if name not in _METHODS:
        raise InputError(f"No method {name!r}. Choose from {', '.join(_METHODS)}.")
    method = _METHODS[name]
    if isinstance(method, str):
        module, attribute = method.split(":")
        definition = getattr(import_module(f"{__package__}.methods.{module}"), attribute)
        method = _METHODS[name] = replace(definition, name=name)
    return method
