"""Ask/tell optimisers on NumPy arrays."""

from skewtune.algorithms.optimisers.base import UNLIMITED, Optimiser
from skewtune.algorithms.optimisers.bpso import BinaryPSO
from skewtune.algorithms.optimisers.mpa import MPA
from skewtune.algorithms.optimisers.prmpa import PRMPA
from skewtune.algorithms.optimisers.random_search import RandomSearch

__all__ = ["MPA", "PRMPA", "UNLIMITED", "BinaryPSO", "Optimiser", "RandomSearch"]
