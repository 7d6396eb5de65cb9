"""The surrogate-guided optimiser."""

from skewtune.algorithms.optimisers.guided.optimiser import GuidedMPA

__all__ = ["GuidedMPA"]
