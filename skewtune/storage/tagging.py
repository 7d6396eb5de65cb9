"""Conversion between registered types and the tagged dictionaries that a model file holds.

A tagged dictionary has the tag under `TAG_KEY`, and one more entry for each field. Conversion
descends into containers and into other libraries' objects, so either kind may hold the other.
"""

import copy
import inspect
import json
import pkgutil
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skewtune.stored_types import STORED_TYPES, StoredType

TAG_KEY = "__type__"
#: Marks an estimator that has parameters only, such as the template of an ensemble.
UNFITTED_KEY = "__unfitted__"

#: The modules and packages that register types, those that most models need first.
DECLARING_MODULES = (
    "skewtune.algorithms.calibration",
    "skewtune.algorithms.decision",
    "skewtune.pipelines.fitted",
    "skewtune.algorithms.preprocessing",
    "skewtune.storage.migrations",
    "skewtune.algorithms.classifiers",
    "skewtune.pipelines",
    "skewtune.algorithms",
    "skewtune.search.estimators",
    "skewtune.experiments.evaluation",
)

# `set_output` may add this attribute to any transformer.
_FRAMEWORK_FIELDS = ("_sklearn_output_config",)
# skops writes a schema node for each item of a sequence; a long one is stored as one JSON string.
_MIN_PACKED_LENGTH = 64
_JSON_SCALARS = {str, int, float, bool, type(None)}
_SEQUENCE_TAGS = {list: "json.list", tuple: "json.tuple", np.ndarray: "json.array"}
_SEQUENCE_BUILDERS: dict[str, Callable[[list[Any]], Any]] = {
    "json.list": list,
    "json.tuple": tuple,
    "json.array": lambda items: np.array(items, dtype=object),
}


class StoredFormError(ValueError):
    """A tag or a set of fields differs from the registered types."""


def encode_value(root: Any) -> Any:
    """Return ``root`` with tagged dictionaries in place of registered types, without mutation."""

    def encode_node(value: Any, convert_child: Callable[[Any], Any]) -> Any:
        if stored_type := _get_registration(value):
            fields = get_children(value)
            unfitted = isinstance(value, BaseEstimator) and all(map(is_parameter, fields))
            _validate_fields(stored_type, set(fields), unfitted)
            header = {TAG_KEY: stored_type.tag} | ({UNFITTED_KEY: True} if unfitted else {})
            return header | {name: convert_child(field) for name, field in fields.items()}
        if _is_packable(value):
            return {TAG_KEY: _SEQUENCE_TAGS[type(value)], "items": json.dumps(list(value))}
        return value if _has_custom_state(value) else map_children(value, convert_child)

    return convert_graph(root, encode_node)


def decode_value(root: Any) -> Any:
    """Invert `encode_value`. An unknown tag, or a missing or unknown field, is an error."""

    def decode_node(value: Any, convert_child: Callable[[Any], Any]) -> Any:
        if type(value) is not dict or TAG_KEY not in value:
            return map_children(value, convert_child)
        fields = dict(value)
        tag, unfitted = fields.pop(TAG_KEY), fields.pop(UNFITTED_KEY, False)
        if tag in _SEQUENCE_BUILDERS:
            return _SEQUENCE_BUILDERS[tag](json.loads(fields["items"]))
        stored_type = find_stored_type(tag)
        _validate_fields(stored_type, set(fields), unfitted)
        return _build_instance(stored_type.cls, {n: convert_child(f) for n, f in fields.items()})

    return convert_graph(root, decode_node)


def find_stored_type(tag: str) -> StoredType:
    """Return the registration of ``tag``, importing declaring modules only until it is found."""
    module_names = iterate_declaring_modules()
    while tag not in STORED_TYPES:
        if (name := next(module_names, None)) is None:
            raise StoredFormError(f"the type tag {tag!r} is unknown")
        import_module(name)
    return STORED_TYPES[tag]


def iterate_declaring_modules() -> Iterator[str]:
    """Yield the name of every module in and under `DECLARING_MODULES`."""
    for name in DECLARING_MODULES:
        yield name
        search_path = getattr(import_module(name), "__path__", [])
        yield from (module.name for module in pkgutil.walk_packages(search_path, f"{name}."))


def get_children(value: Any) -> dict[Any, Any]:
    """Return the stored items or attributes of ``value``, by key, index or name."""
    if stored_type := _get_registration(value):
        names = (*stored_type.fields, *stored_type.optional_fields, *_FRAMEWORK_FIELDS)
        return {name: getattr(value, name) for name in names if hasattr(value, name)}
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, np.ndarray):
        return dict(np.ndenumerate(value)) if value.dtype == object else {}
    if inspect.isclass(value) or inspect.isroutine(value) or inspect.ismodule(value):
        return {}
    return getattr(value, "__dict__", {})


def convert_graph(root: Any, convert: Callable[[Any, Callable[[Any], Any]], Any]) -> Any:
    """Apply ``convert(value, convert_child)`` once per object, so shared ones stay shared."""
    # Each entry also keeps its source alive, so that the id is not reused.
    converted: dict[int, tuple[Any, Any]] = {}

    def convert_child(value: Any) -> Any:
        if type(value) in _JSON_SCALARS:
            return value
        if id(value) not in converted:
            converted[id(value)] = value, convert(value, convert_child)
        return converted[id(value)][1]

    return convert_child(root)


def map_children(value: Any, function: Callable[[Any], Any]) -> Any:
    """Return ``value``, or a shallow copy if ``function`` replaces any of its children."""
    children = get_children(value)
    changed = {k: new for k, child in children.items() if (new := function(child)) is not child}
    if not changed:
        return value
    if isinstance(value, tuple):
        return tuple.__new__(type(value), (children | changed).values())
    duplicate = copy.copy(value)
    target = duplicate if isinstance(value, dict | list | np.ndarray) else vars(duplicate)
    for key, child in changed.items():
        target[key] = child
    return duplicate


def _get_registration(value: Any) -> StoredType | None:
    return next((entry for entry in STORED_TYPES.values() if entry.cls is type(value)), None)


def is_parameter(name: str) -> bool:
    """By scikit-learn's convention, a fitted attribute starts or ends with an underscore."""
    return name in _FRAMEWORK_FIELDS or name == name.strip("_")


def _is_packable(value: Any) -> bool:
    if type(value) not in _SEQUENCE_TAGS:
        return False
    if isinstance(value, np.ndarray) and (value.dtype != object or value.ndim != 1):
        return False
    return len(value) >= _MIN_PACKED_LENGTH and set(map(type, value)) <= _JSON_SCALARS


def _has_custom_state(value: Any) -> bool:
    """Return whether the class's own serialisation hooks might read its attributes."""
    return not isinstance(value, dict | list | tuple | np.ndarray) and any(
        getattr(type(value), hook, None)
        not in (getattr(object, hook, None), getattr(BaseEstimator, hook))
        for hook in ("__getstate__", "__setstate__")
    )


def validate_field_names(
    owner: str, names: Iterable[str], required: Iterable[str], optional: Iterable[str] = ()
) -> None:
    """Raise `StoredFormError` for a missing or unknown field of ``owner``."""
    names, required = set(names), set(required)
    if missing := sorted(required - names):
        raise StoredFormError(f"{owner} lacks the field {missing[0]!r}")
    if unknown := sorted(names.difference(required, optional)):
        raise StoredFormError(f"{owner} has the unknown field {unknown[0]!r}")


def _validate_fields(stored_type: StoredType, names: set[str], unfitted: bool) -> None:
    required, optional = (
        [name for name in fields if not unfitted or is_parameter(name)]
        for fields in (stored_type.fields, stored_type.optional_fields + _FRAMEWORK_FIELDS)
    )
    validate_field_names(f"the type {stored_type.tag!r}", names, required, optional)


def _build_instance(cls: type, fields: dict[str, Any]) -> Any:
    if issubclass(cls, tuple):
        return cls(**fields)
    instance: Any = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance
