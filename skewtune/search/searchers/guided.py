"""The guided optimiser as a Tune searcher."""

from typing import Any

import numpy as np
from ray.tune.result import TRAINING_ITERATION

from skewtune.algorithms.numerics.blas import limit_blas_threads
from skewtune.algorithms.optimisers.guided import GuidedMPA
from skewtune.algorithms.optimisers.guided.acquisition import find_pareto_front
from skewtune.search.searchers.base import OptimiserSearcher
from skewtune.search.searchers.goal import Goal
from skewtune.search.spaces.space import ParameterSpace


class GuidedMPASearch(OptimiserSearcher):
    """Search numbers and choices in few trials, with MPA's moves screened by a Gaussian process.

    It takes the parameters of :class:`OptimiserSearcher` and those below. :class:`GuidedMPA`
    describes the method.

    Parameters
    ----------
    metric, mode : str or list of str, optional
        Lists of equal length give several objectives.
    constraints : dict, optional
        Inclusive ``(low, high)`` bounds on reported values, with None for no bound.
    time_attr : str or None, default "training_iteration"
        The reported value that measures a trial's fidelity. With None, a stopped trial's last
        value counts as final.
    """

    OPTIMISER = GuidedMPA

    @classmethod
    def get_optimiser_options(cls, space: ParameterSpace, goal: Goal) -> dict[str, Any]:
        """Return the optimiser's arguments that follow from the space and the goal."""
        return {
            "coordinates": list(space.parameters.values()),
            "conditions": space.conditions,
            "objective_count": len(goal.metrics),
            "constraint_count": len(goal.bounds),
        }

    def suggest(self, trial_id: str) -> Any:
        """Return a config, None while a synchronous generation is in flight, or ``FINISHED``."""
        # The matrices are small, and threads would wait for cores that trials are using.
        with limit_blas_threads():
            return super().suggest(trial_id)

    def get_pareto_front(self) -> list[dict[str, Any]]:
        """Return the finished trials that meet the constraints and that no other one dominates.

        Each is a dict like a Tune result: ``"config"``, and the last reported value of each metric
        and constraint. They are ordered by the first metric, the best first. With one metric, they
        are the trials with the best value.
        """
        goal = self._get_search().goal
        trials = [trial for trial in self._search.finished if trial.results]
        if not trials:
            return []
        values = np.array([goal.compute_values(trial.last_result) for trial in trials])
        rows = find_pareto_front(values, len(goal.metrics))
        return [
            {"config": trials[row].config, **trials[row].results[-1]}
            for row in rows[values[rows, 0].argsort(kind="stable")]
        ]

    def _create_goal(self, metric: Any, mode: Any, options: dict[str, Any]) -> Goal:
        metric, mode = (list(v) if isinstance(v, list | tuple) else v for v in (metric, mode))
        constraints = options.pop("constraints", None) or None
        return Goal(metric, mode, constraints, options.pop("time_attr", TRAINING_ITERATION))
