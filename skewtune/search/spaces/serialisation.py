"""A space as plain data: each dimension has a stable tag and explicit fields."""

from typing import Any

from skewtune.errors import InputError
from skewtune.search.spaces.dimensions import Choice, Integer, Normal, Real, Stepped, Subset
from skewtune.search.spaces.space import (
    build_container,
    get_children,
    get_container_type,
    has_dimensions,
)

DIMENSIONS: dict[str, tuple[type, tuple[str, ...]]] = {
    "real": (Real, ("low", "high", "log", "exclusive")),
    "integer": (Integer, ("low", "high", "log")),
    "normal": (Normal, ("mean", "sd")),
    "stepped": (Stepped, ("multiples", "step")),
    "choice": (Choice, ("options",)),
    "subset": (Subset, ("size",)),
}
CONTAINERS = {"dict": dict, "list": list, "tuple": tuple}


def serialise_definition(item: Any) -> tuple[str, Any]:
    """Return a space's definition, or a part of it, as nested (tag, fields) pairs."""
    if not has_dimensions(item):
        return "constant", item
    for tag, (dimension_type, names) in DIMENSIONS.items():
        if isinstance(item, dimension_type):
            return tag, {name: serialise_definition(getattr(item, name)) for name in names}
    children = {key: serialise_definition(child) for key, child in get_children(item)}
    return get_container_type(item).__name__, children


def deserialise_definition(data: tuple[str, Any]) -> Any:
    """Invert ``serialise_definition``."""
    tag, content = data
    if tag == "constant":
        return content
    children = {key: deserialise_definition(child) for key, child in content.items()}
    if tag in CONTAINERS:
        return build_container(CONTAINERS[tag], children)
    if tag not in DIMENSIONS or set(children) != set(DIMENSIONS[tag][1]):
        raise InputError(f"The saved space has an unknown entry: {tag!r} with {list(children)}.")
    return DIMENSIONS[tag][0](**children)
