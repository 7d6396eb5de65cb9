"""The search space: a nested, possibly conditional config as the coordinates of one point."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skewtune.errors import InputError
from skewtune.search.spaces.dimensions import (
    Choice,
    Dimension,
    Integer,
    Real,
    Subset,
    is_equal,
    pack_mask,
    unpack_mask,
)

__all__ = [
    "Choice",
    "Dimension",
    "Integer",
    "ParameterSpace",
    "Real",
    "SubsetSpace",
    "pack_mask",
    "unpack_mask",
]

type ExactValues = dict[int, Any]
"""Values to use instead of decoding, by coordinate: a decoded float can differ in its last bits."""

type Clause = tuple[tuple[int, int], ...]
"""(coordinate of a choice, index of its option) pairs that must all hold."""


@dataclass(frozen=True)
class _Constant:
    value: Any


@dataclass(frozen=True)
class _Parameter:
    dimension: Any
    coordinate: int


@dataclass(frozen=True)
class _Container:
    type: type
    children: dict[Any, _Node]


@dataclass(frozen=True)
class _Branches:
    selector: _Parameter
    options: list[_Node]


type _Node = _Constant | _Parameter | _Container | _Branches


class ParameterSpace:
    """Convert between points and configs. Coordinates follow the order of the definition.

    Parameters
    ----------
    definition : dict
        Dimensions and constants, nested in dicts, lists and tuples. The options of a ``Choice`` may
        contain dimensions, which are active only when their option is chosen. Options that have an
        equal dimension at the same path share one coordinate.

    Attributes
    ----------
    parameters : dict
        The dimension of each searched parameter, by its path joined with slashes.
    dimension : int
        Number of coordinates.
    conditions : dict
        For each conditional coordinate, the clauses of which any one activates it.
    description : dict of str
        The dimension or constant at each path, as text that is the same in every process.

    Examples
    --------
    >>> rbf = {"kernel": "rbf", "gamma": Real(0, 4)}
    >>> space = ParameterSpace({"svm": Choice([{"kernel": "linear"}, rbf])})
    >>> space.decode(np.array([[0.1, 0.5], [0.9, 0.5]]))
    [{'svm': {'kernel': 'linear'}}, {'svm': {'kernel': 'rbf', 'gamma': 2.0}}]
    >>> space.conditions
    {1: [((0, 1),)]}
    """

    def __init__(self, definition: Mapping[str, Any]) -> None:
        self.definition = dict(definition)
        self.parameters: dict[str, Any] = {}
        self.dimension = 0
        self.conditions: dict[int, list[Clause]] = {}
        self.description: dict[str, str] = {}
        self._conditional: dict[tuple, list[_Parameter]] = {}
        self._root = self._parse(self.definition, "", (), ())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.definition!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ParameterSpace) and self.description == other.description

    def decode(self, points: np.ndarray) -> list[dict[str, Any]]:
        """Return the config of each point."""
        return [self.decode_point(point) for point in points]

    def decode_point(self, point: np.ndarray, exact: ExactValues | None = None) -> dict[str, Any]:
        """Return the config of one point."""
        return _build_value(self._root, point, exact or {})

    def encode(
        self, config: Mapping[str, Any], *, ignore_extra: bool = False
    ) -> tuple[np.ndarray, ExactValues]:
        """Return a config's point, with NaN for absent parameters, and its exact values.

        With ``ignore_extra``, keys outside the space and changed constants are no error.
        """
        encoding = _Encoding(np.full(self.dimension, np.nan), {})
        encoding.add_value(self._root, config, "", ignore_extra=ignore_extra)
        return encoding.point, encoding.exact

    def is_complete(self, point: np.ndarray) -> bool:
        """Return whether ``point`` has a coordinate other than NaN for every active parameter."""
        return _is_complete(self._root, point)

    def _parse(self, item: Any, name: str, path: tuple, clause: Clause) -> _Node:
        if not has_dimensions(item):
            self.description[name] = format_stable_repr(item)
            return _Constant(item)
        if isinstance(item, Choice) and not len(item.options):
            raise InputError(f"'{name}' is a choice without options. Give it at least one.")
        if isinstance(item, Choice) and any(map(has_dimensions, item.options)):
            selector = self._add_parameter(Choice(range(item.levels)), name, (*path, item), clause)
            options = [
                self._parse(option, f"{name}[{k}]", path, (*clause, (selector.coordinate, k)))
                for k, option in enumerate(item.options)
            ]
            return _Branches(selector, options)
        if isinstance(item, Dimension | Subset):
            return self._add_parameter(item, name, (*path, item), clause)
        children = {
            key: self._parse(child, join_path(name, key), (*path, key), clause)
            for key, child in get_children(item)
        }
        return _Container(get_container_type(item), children)

    def _add_parameter(self, dimension: Any, name: str, path: tuple, clause: Clause) -> _Parameter:
        if name in self.description:
            raise InputError(f"Two entries of the space have the path '{name}'. Rename one.")
        self.description[name] = format_stable_repr(dimension)
        parameter = _Parameter(dimension, self.dimension)
        if clause:
            # Equal reprs can hide different options, so only the coordinate is shared.
            key = (format_stable_repr(path), getattr(dimension, "levels", None))
            for other in self._conditional.setdefault(key, []):
                clauses = self.conditions[other.coordinate]
                if all(_are_exclusive(clause, existing) for existing in clauses):
                    clauses.append(clause)
                    return _Parameter(dimension, other.coordinate)
            self._conditional[key].append(parameter)
            self.conditions[parameter.coordinate] = [clause]
        self.parameters[name] = dimension
        self.dimension += dimension.size if isinstance(dimension, Subset) else 1
        return parameter


class SubsetSpace(ParameterSpace):
    """A subset of ``dimension`` items. Its config is ``{"subset": pack_mask(bits)}``."""

    def __init__(self, dimension: int) -> None:
        super().__init__({"subset": Subset(dimension)})


def copy_config(config: Any) -> Any:
    """Return a config with new dicts and lists around the same values."""
    if type(config) is dict:
        return {key: copy_config(value) for key, value in config.items()}
    return [copy_config(value) for value in config] if type(config) is list else config


def has_dimensions(item: Any) -> bool:
    """Return whether a definition, or a part of one, contains a parameter to search."""
    if isinstance(item, Dimension | Subset):
        return True
    return any(has_dimensions(child) for _, child in get_children(item))


def get_children(item: Any) -> Iterable[tuple[Any, Any]]:
    """Return the (key, child) pairs of a mapping, list or tuple, and none for any other value."""
    if isinstance(item, Mapping):
        return item.items()
    return enumerate(item) if isinstance(item, list | tuple) else ()


def get_container_type(item: Any) -> type:
    """Return the built-in type in which a mapping, list or tuple is rebuilt."""
    return next((kind for kind in (list, tuple) if isinstance(item, kind)), dict)


def build_container(container_type: type, children: dict[Any, Any]) -> Any:
    """Return ``children`` as a dict, or their values as a list or tuple."""
    return children if container_type is dict else container_type(children.values())


def join_path(name: str, key: Any) -> str:
    """Return the path of the child ``key`` of ``name``."""
    return f"{name}/{key}" if name else str(key)


def format_stable_repr(value: Any) -> str:
    """Return ``repr(value)`` without memory addresses, which differ between processes."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _are_exclusive(first: Clause, second: Clause) -> bool:
    options = dict(first)
    return any(options.get(selector, option) != option for selector, option in second)


def _build_value(node: _Node, point: np.ndarray, exact: ExactValues) -> Any:
    if isinstance(node, _Parameter):
        if isinstance(node.dimension, Subset):
            return pack_mask(point[node.coordinate : node.coordinate + node.dimension.size])
        if node.coordinate in exact:
            return exact[node.coordinate]
        return node.dimension.decode(point.item(node.coordinate))
    if isinstance(node, _Constant):
        return node.value
    if isinstance(node, _Branches):
        return _build_value(node.options[_build_value(node.selector, point, exact)], point, exact)
    children = {key: _build_value(child, point, exact) for key, child in node.children.items()}
    return build_container(node.type, children)


def _is_complete(node: _Node, point: np.ndarray) -> bool:
    if isinstance(node, _Parameter):
        return not np.isnan(point[node.coordinate])
    if isinstance(node, _Branches):
        return _is_complete(node.selector, point) and _is_complete(
            node.options[_build_value(node.selector, point, {})], point
        )
    children = node.children.values() if isinstance(node, _Container) else ()
    return all(_is_complete(child, point) for child in children)


@dataclass
class _Encoding:
    """The point and exact values of a config, filled in node by node."""

    point: np.ndarray
    exact: ExactValues

    def add_value(self, node: _Node, value: Any, name: str, *, ignore_extra: bool = False) -> None:
        if isinstance(node, _Parameter):
            self._add_parameter(node, value, name)
        elif isinstance(node, _Branches):
            self._add_branch(node, value, name)
        elif isinstance(node, _Container):
            for key, child, part in _match_children(node, value):
                if child is not None:
                    self.add_value(child, part, join_path(name, key), ignore_extra=ignore_extra)
                elif not ignore_extra:
                    raise InputError(f"'{join_path(name, key)}' is not in the space")
        # Tune replaces objects with placeholders, so only primitive constants can be compared.
        elif isinstance(node.value, str | int | float | None) and not (
            ignore_extra or is_equal(node.value, value)
        ):
            raise InputError(f"'{name}' is fixed at {node.value!r}, not {value!r}")

    def _add_parameter(self, node: _Parameter, value: Any, name: str) -> None:
        try:
            units = np.atleast_1d(node.dimension.encode(value))
        except InputError as error:
            if "__ref_ph" in repr(node.dimension):
                raise InputError(
                    f"Tune hides the options of '{name}' that are not primitive values. "
                    "To start from one, give the space to the searcher, not as param_space"
                ) from None
            raise InputError(f"at '{name}', {error}") from None
        self.point[node.coordinate : node.coordinate + len(units)] = units
        if isinstance(node.dimension, Dimension):
            decoded = node.dimension.decode(units.item())
            is_real = isinstance(decoded, float) and node.dimension.ordered
            self.exact[node.coordinate] = float(value) if is_real else decoded

    def _add_branch(self, node: _Branches, value: Any, name: str) -> None:
        """Encode the first option that ``value`` specifies completely, else the first it fits."""
        matches = []
        for index, option in enumerate(node.options):
            if isinstance(option, _Constant) and not is_equal(option.value, value):
                continue
            length = len(value) if isinstance(value, list | tuple) else None
            if isinstance(option, _Container) and length not in (None, len(option.children)):
                continue
            candidate = _Encoding(self.point.copy(), dict(self.exact))
            try:
                candidate.add_value(option, value, name)
            except InputError:
                continue
            candidate.add_value(node.selector, index, name)
            matches.append(candidate)
        if not matches:
            raise InputError(f"at '{name}', {value!r} fits none of the options")
        match = max(matches, key=lambda candidate: _is_complete(node, candidate.point))
        self.point, self.exact = match.point, match.exact


def _match_children(node: _Container, value: Any) -> list[tuple[str, _Node | None, Any]]:
    """Return (key, child node or None, value) for each entry of ``value``."""
    if not isinstance(value, Mapping | list | tuple):
        raise InputError(f"expected a {node.type.__name__}, not {value!r}")
    children = {str(key): child for key, child in node.children.items()}
    parts: dict[str, Any] = {}
    flattened: dict[str, dict[str, Any]] = {}
    for key, part in get_children(value):
        head, _, rest = str(key).partition("/")
        if str(key) not in children and isinstance(children.get(head), _Container | _Branches):
            flattened.setdefault(head, {})[rest] = part  # Tune's dataframes join a path's keys.
        else:
            parts[str(key)] = part
    return [(key, children.get(key), part) for key, part in [*parts.items(), *flattened.items()]]
