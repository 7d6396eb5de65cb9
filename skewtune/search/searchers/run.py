"""The part of a searcher that changes during a search: its optimiser and its trials."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skewtune.algorithms.optimisers.base import Optimiser
from skewtune.algorithms.optimisers.fidelity import get_fidelity_bin
from skewtune.errors import InputError
from skewtune.messages import format_count
from skewtune.search.searchers.goal import Goal, Result
from skewtune.search.spaces.space import ExactValues, ParameterSpace

logger = logging.getLogger(__name__)


@dataclass
class Trial:
    """A config and its results.

    Attributes
    ----------
    config : dict
    results : list of dict
        The last result, preceded by the first one in each bin of the fidelity. A finished trial
        without results has failed.
    proposal : int
        The optimiser's id of the config, or -1 if it was evaluated elsewhere.
    is_imported : bool
        Whether it is from another experiment, whose space may differ.
    """

    config: dict[str, Any]
    results: list[Result] = field(default_factory=list)
    proposal: int = -1
    is_imported: bool = False

    @property
    def last_result(self) -> Result | None:
        """The last result, if there is one."""
        return self.results[-1] if self.results else None

    def add_result(self, result: Result, goal: Goal) -> None:
        """Append ``result``, replacing the last one if that is not the first in its bin."""
        fidelities = [goal.get_fidelity(earlier) for earlier in self.results[-2:]]
        bins = {get_fidelity_bin(fidelity) for fidelity in fidelities if fidelity is not None}
        if fidelities and (None in fidelities or len(bins) < len(fidelities)):
            self.results.pop()
        if result != self.last_result:
            self.results.append(result)


@dataclass
class Run:
    """An optimiser and its unfinished trials.

    Attributes
    ----------
    exact_values : list of dict
        The values of each entry of ``points_to_evaluate``.
    running : dict
        The trials in flight, by Tune's trial id.
    abandoned : list
        The trials that an earlier Tune job left unfinished, to be suggested again.
    """

    optimiser: Optimiser
    exact_values: list[ExactValues]
    running: dict[str, Trial] = field(default_factory=dict)
    abandoned: list[Trial] = field(default_factory=list)
    elapsed_s: float = 0.0

    @property
    def is_exhausted(self) -> bool:
        """Whether there is no config left to suggest."""
        return not self.abandoned and self.optimiser.n_asked >= self.optimiser.budget

    def add_finished(
        self, trials: Iterable[Trial], space: ParameterSpace, goal: Goal
    ) -> list[Trial]:
        """Give finished trials to the optimiser, and return those that it accepted.

        A config outside the space is skipped if it is imported. Otherwise it is an error, and
        nothing is added.
        """
        accepted, errors = [], []
        for trial in trials:
            try:
                accepted.append((trial, self.encode_trial(trial, space)))
            except InputError as error:
                if not trial.is_imported:
                    raise InputError(f"Cannot use the evaluated config: {error}.") from None
                errors.append(error)
        if errors:
            logger.warning(
                "Skipped %s outside the space. The first: %s.",
                format_count(len(errors), "evaluated trial"),
                errors[0],
            )
        for trial, point in accepted if goal.mode else ():
            curve = [
                (fidelity, goal.compute_values(result))
                for result in trial.results
                if (fidelity := goal.get_fidelity(result)) is not None
            ]
            self.optimiser.add_result(point, goal.compute_values(trial.last_result), curve)
        return [trial for trial, _ in accepted]

    def encode_trial(self, trial: Trial, space: ParameterSpace) -> np.ndarray:
        """Return the point of a complete config."""
        point, _ = space.encode(trial.config, ignore_extra=trial.is_imported)
        if not space.is_complete(point):
            raise InputError(f"{trial.config!r} lacks a parameter of the space")
        point = np.nan_to_num(point, nan=0.5)
        return point > 0.5 if self.optimiser.binary else point
