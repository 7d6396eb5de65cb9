"""Migration: Tune's files in a version 1 run directory refer to this class by its path."""

from ray.tune import Callback as _Relay

__all__ = ["_Relay"]
