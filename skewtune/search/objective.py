"""The interface between an execution and what it evaluates."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skewtune.search.spaces.space import ParameterSpace


class Objective(ABC):
    """Holds the data and its fixed inner folds, and scores candidates. Higher is better.

    A score depends on the candidate alone, bit for bit: not on the process, on what was scored
    before, or on the other candidates in the call. An objective pickles, and its arrays may come
    back read-only.
    """

    #: One space for each independent swarm.
    spaces: Sequence[ParameterSpace]
    #: What the score is, in a few words, for reports.
    score_name: str
    #: The number of inner folds in use.
    n_folds: int

    @abstractmethod
    def evaluate(self, swarm: int, configs: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """Return one score for each config of ``spaces[swarm]``."""
