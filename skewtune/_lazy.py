"""Exports that load on first use, so that importing a package loads neither Ray nor Numba."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def define_lazy_exports(
    package: str, homes: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Return a package's ``__getattr__``, ``__dir__`` and ``__all__``, given each name's module."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(homes[name], package), name)

    return load, lambda: sorted(homes), sorted(homes)
