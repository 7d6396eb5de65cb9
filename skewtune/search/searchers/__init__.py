"""Adapters from optimisers to Tune searchers, and their saved state."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    """Resolve the class paths of the swarm searchers in version 1 of ``tuner.pkl``."""
    if name not in ("BPSOSearch", "MPASearch", "PRMPASearch", "RandomSearcher"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_module(f"{__name__}.migration").register_version_1_classes()
    return getattr(import_module(f"{__name__}.swarm"), name)
