"""Nested cross-validation of methods and classifiers, and what may be concluded from it."""

from skewtune.experiments.comparison.api import compare
from skewtune.experiments.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
