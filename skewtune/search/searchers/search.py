"""A search in terms of configs and results: its settings, its trials and its saved form."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from ray.tune.result import DEFAULT_METRIC

from skewtune.algorithms.optimisers.base import UNLIMITED, Optimiser
from skewtune.errors import InputError
from skewtune.search.searchers import state as saved_state
from skewtune.search.searchers.goal import Goal, Result
from skewtune.search.searchers.run import Run, Trial
from skewtune.search.spaces.dimensions import Subset
from skewtune.search.spaces.serialisation import deserialise_definition, serialise_definition
from skewtune.search.spaces.space import ParameterSpace, copy_config


def get_option_names(optimiser_class: type[Optimiser]) -> set[str]:
    """Return the optimiser's parameters that a user can set. The space and goal set the others."""
    derived = {"binary", "bounds", "conditions", "coordinates", "dimension"}
    derived |= {"constraint_count", "objective_count"}
    return set(inspect.signature(optimiser_class).parameters) - derived


@dataclass
class Search:
    """A searcher's state. ``space`` and ``run`` are None until the space is known."""

    searcher_class: Any
    goal: Goal
    settings: dict[str, Any]
    space: ParameterSpace | None = None
    finished: list[Trial] = field(default_factory=list)
    time_budget_s: float | None = None
    run: Run | None = None

    def get_space_and_run(self) -> tuple[ParameterSpace, Run]:
        """Return the space and the run, or raise ``InputError`` if there is no space yet."""
        if self.space is None or self.run is None:
            raise InputError(
                f"{self.searcher_class.__name__} has no space. Pass it one, or give the Tuner a "
                "param_space."
            )
        return self.space, self.run

    def set_goal(self, goal: Goal) -> None:
        """Complete the goal. Rewards that were added without a metric get its name."""
        if goal.metric and not self.goal.metric:
            for trial in self.finished:
                trial.results = [
                    {goal.metric if key == DEFAULT_METRIC else key: v for key, v in result.items()}
                    for result in trial.results
                ]
        self.goal = goal

    def start_run(self, space: ParameterSpace, default_budget: int = UNLIMITED) -> Run:
        """Create the optimiser, and give it the finished trials."""
        run = self._create_run(space, self.settings["budget"] or default_budget)
        self.finished = run.add_finished(self.finished, space, self.goal)
        self.space, self.run = space, run
        return run

    def add_finished(self, trials: list[Trial]) -> None:
        """Add trials that were evaluated elsewhere."""
        if self.space and self.run:
            trials = self.run.add_finished(trials, self.space, self.goal)
        self.finished += trials

    def suggest_config(self, trial_id: str) -> dict[str, Any] | None:
        """Return the config of a trial, or None while a synchronous generation is in flight."""
        space, run = self.get_space_and_run()
        if trial_id not in run.running and run.abandoned:
            run.running[trial_id] = replace(run.abandoned.pop(0), results=[])
        if trial_id not in run.running:
            ids, points = run.optimiser.ask()
            if not len(ids):
                return None
            proposal = ids.item()
            exact = run.exact_values[proposal] if proposal < len(run.exact_values) else None
            run.running[trial_id] = Trial(space.decode_point(points[0], exact), proposal=proposal)
        return copy_config(run.running[trial_id].config)  # The caller may modify it.

    def add_result(self, trial: Trial, result: Result) -> None:
        """Record a result of a running trial."""
        trial.add_result(result, self.goal)
        if self.run and (fidelity := self.goal.get_fidelity(result)) is not None:
            self.run.optimiser.report(trial.proposal, fidelity, self.goal.compute_values(result))

    def complete_trial(self, trial_id: str) -> None:
        """Tell the optimiser the last result of a running trial."""
        _, run = self.get_space_and_run()
        trial = run.running.pop(trial_id)
        run.optimiser.tell([trial.proposal], self.goal.compute_values(trial.last_result))
        self.finished.append(trial)

    def serialise_state(self) -> dict[str, Any]:
        """Return the state, with the fields in ``state.FIELDS``."""
        return {
            "searcher": self.searcher_class.__name__,
            "goal": {name: getattr(self.goal, name) for name in sorted(saved_state.FIELDS["goal"])},
            "settings": dict(self.settings),
            "space": self.space and serialise_definition(self.space.definition),
            "finished": [saved_state.serialise_trial(trial) for trial in self.finished],
            "time_budget_s": self.time_budget_s,
            "run": self.run and saved_state.serialise_run(self.run),
        }

    @classmethod
    def deserialise_state(cls, searcher_class: Any, state: Mapping[str, Any]) -> Search:
        """Invert ``serialise_state``."""
        saved_state.validate_fields(state, "state")
        saved_state.validate_fields(state["goal"], "goal")
        options = get_option_names(searcher_class.OPTIMISER) & state["settings"].keys()
        expected = saved_state.COMMON_SETTINGS | options
        saved_state.validate_fields(state["settings"], "settings", expected)
        search = cls(
            searcher_class,
            Goal(**state["goal"]),
            dict(state["settings"]),
            state["space"] and ParameterSpace(deserialise_definition(state["space"])),
            [saved_state.deserialise_trial(record) for record in state["finished"]],
            state["time_budget_s"],
        )
        if search.space and state["run"]:
            search._restore_run(search.space, state["run"])
        return search

    def _restore_run(self, space: ParameterSpace, record: Mapping[str, Any]) -> None:
        """Restore the optimiser from its snapshot, or else rebuild it from the trials."""
        saved_state.validate_fields(record, "run")
        run = self.run = self._create_run(space, record["budget"])
        run.running = {k: saved_state.deserialise_trial(v) for k, v in record["running"].items()}
        run.abandoned = [saved_state.deserialise_trial(trial) for trial in record["abandoned"]]
        run.elapsed_s = record["elapsed_s"]
        if optimiser := saved_state.load_snapshot(record):
            run.optimiser = optimiser
            return
        unfinished = [*run.running.values(), *run.abandoned]
        in_flight = {trial.proposal: run.encode_trial(trial, space) for trial in unfinished}
        run.optimiser.restore_progress(record["asked_count"], in_flight)
        self.finished = run.add_finished(self.finished, space, self.goal)

    def _create_run(self, space: ParameterSpace, budget: int) -> Run:
        if not space.parameters:
            raise InputError("The space has nothing to search. Add a domain, such as tune.uniform.")
        settings = {k: v for k, v in self.settings.items() if v is not None}
        settings["budget"] = budget
        configs = settings.pop("points_to_evaluate", ())
        if settings.pop("evaluated_rewards", None):
            configs = ()
        optimiser_class = self.searcher_class.OPTIMISER
        settings |= self.searcher_class.get_optimiser_options(space, self.goal)
        is_binary = settings.get("binary", optimiser_class.binary)
        _validate_dimensions(space, is_binary, self.searcher_class.__name__)
        optimiser = optimiser_class(space.dimension, **settings)
        encoded = []
        for index, config in enumerate(configs):
            try:
                encoded.append(space.encode(config))
            except InputError as error:
                raise InputError(f"Cannot use points_to_evaluate[{index}]: {error}.") from None
        points = np.array([point for point, _ in encoded])
        optimiser.start_from(points.round() if optimiser.binary else points)
        return Run(optimiser, [exact for _, exact in encoded])


def _validate_dimensions(space: ParameterSpace, is_binary: bool, searcher: str) -> None:
    for name, dimension in space.parameters.items():
        if isinstance(dimension, Subset):
            if not is_binary:
                raise InputError(
                    f"'{name}' is a subset, which {searcher} cannot search. Use BPSOSearch."
                )
        elif is_binary and dimension.levels not in (1, 2):
            raise InputError(
                f"'{name}' has more than two values, and {searcher} searches binary choices. "
                "Fix its value, or use PRMPASearch with tune.choice([False, True]) bits."
            )
