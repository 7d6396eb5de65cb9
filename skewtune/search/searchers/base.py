"""The adapter from an ask/tell optimiser to Tune's ``Searcher`` protocol."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

from ray.tune.result import TRAINING_ITERATION
from ray.tune.search import Searcher

from skewtune.algorithms.optimisers.base import UNLIMITED, Optimiser, check_count
from skewtune.errors import InputError
from skewtune.search.searchers import state as saved_state
from skewtune.search.searchers.goal import Goal
from skewtune.search.searchers.migration import migrate_attributes
from skewtune.search.searchers.run import Run
from skewtune.search.searchers.search import Search, get_option_names
from skewtune.search.searchers.warm_start import convert_evaluated_point, convert_experiment
from skewtune.search.spaces.space import ParameterSpace
from skewtune.search.spaces.tune_space import convert_space

logger = logging.getLogger(__name__)

WAIT_WARNING_TIMEOUT_S = 600
"""How long a synchronous searcher waits before it logs the trials that it is waiting for."""

_NO_GOAL = (
    "{} has no {}. Pass it metric= and mode=: Tune passes on TuneConfig's only together with a "
    "param_space."
)
_BUDGET_EXHAUSTED = (
    "{} has already suggested its budget of {} configs. To continue, pass the results to "
    "add_evaluated_trials of a new searcher."
)


@dataclass
class _JobState:
    """What a searcher knows about the current Tune job. It is not saved."""

    num_samples: int = UNLIMITED
    last_call: float | None = None
    waited_s: float = 0.0
    restore_error: InputError | None = None
    has_snapshot: bool = False
    was_exhausted_at_start: bool = False


class OptimiserSearcher(Searcher):
    """A Tune searcher that asks an optimiser for each trial's config and tells it the result.

    Parameters
    ----------
    space : dict or ParameterSpace, optional
        Tune domains and constants, nested in dicts and lists. By default, Tune's ``param_space``.
    metric : str, optional
        The reported value to optimise. By default, ``TuneConfig``'s.
    mode : {"min", "max"}, optional
        By default, ``TuneConfig``'s.
    points_to_evaluate : list of dict, optional
        Configs to suggest first. The optimiser fills in the parameters that they omit.
    evaluated_rewards : list, optional
        The metric's value for each of ``points_to_evaluate``, which are then not evaluated again
        and use none of the budget.
    budget : int, optional
        Number of configs to suggest. By default, ``num_samples``.
    population_size : int, optional
        By default, the optimiser's.
    seed : int, optional
        Seed of the optimiser's random generator.
    synchronous : bool, default False
        Whether each generation waits for the last, as in the papers. That makes a seeded search
        repeatable on any number of workers, and leaves workers idle.
    **options
        Further arguments of the optimiser.

    Notes
    -----
    Tune tells a searcher nothing when ``param_space`` is empty. With ``space``, give ``metric``,
    ``mode`` and ``budget`` here too.
    """

    OPTIMISER: ClassVar[type[Optimiser]]

    def __init__(
        self,
        space: Mapping[str, Any] | ParameterSpace | None = None,
        metric: str | Sequence[str] | None = None,
        mode: str | Sequence[str] | None = None,
        points_to_evaluate: Sequence[Mapping[str, Any]] | None = None,
        *,
        evaluated_rewards: Sequence[Any] | None = None,
        budget: int | None = None,
        population_size: int | None = None,
        seed: int | None = None,
        synchronous: bool = False,
        **options: Any,
    ) -> None:
        goal = self._create_goal(metric, mode, options)
        super().__init__(metric=goal.metric, mode=goal.mode)
        counts = {"budget": budget, "population_size": population_size, "seed": seed}
        for (name, value), minimum in zip(counts.items(), (1, 2, 0), strict=True):
            if value is not None:
                check_count(name, value, minimum)
        for name in options.keys() - get_option_names(self.OPTIMISER):
            raise TypeError(f"{type(self).__name__} got an unexpected keyword argument {name!r}")
        if isinstance(points_to_evaluate, Mapping):
            raise InputError("points_to_evaluate must be a list of configs, not a single config.")
        configs = list(points_to_evaluate or ())
        rewards = [] if evaluated_rewards is None else list(evaluated_rewards)
        if rewards and len(rewards) != len(configs):
            raise InputError(
                f"evaluated_rewards has {len(rewards)} entries and points_to_evaluate has "
                f"{len(configs)}. Give one reward for each config."
            )
        settings: dict[str, Any] = {
            "points_to_evaluate": configs or None,
            "evaluated_rewards": rewards or None,
        }
        settings |= {**counts, "synchronous": synchronous, **options}
        self._job = _JobState()
        self._search = Search(type(self), goal, settings)
        for config, reward in zip(configs, rewards, strict=False):
            self.add_evaluated_point(config, reward)
        if space is not None and space != {}:
            self._search.start_run(convert_space(space))

    @property
    def optimiser(self) -> Optimiser:
        """The optimiser, which minimises: with ``mode="max"`` it is told negated results."""
        return self._get_search().get_space_and_run()[1].optimiser

    @classmethod
    def get_optimiser_options(cls, space: ParameterSpace, goal: Goal) -> dict[str, Any]:
        """Return the optimiser's arguments that follow from the space and the goal."""
        return {}

    @staticmethod
    def convert_search_space(spec: Mapping[str, Any]) -> dict[str, Any]:
        """Validate a dict of Tune domains, and return an equivalent ``space`` argument."""
        space = convert_space(spec)
        return space.definition if space.parameters else {}

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict, **spec: Any
    ) -> bool:
        """Take from a new Tune job whatever the constructor was not given."""
        search, space = self._search, convert_space(config)
        goal = search.goal.merge_tune_config(metric, mode)
        self._create_goal(goal.metric, goal.mode, {})
        if search.space and space.parameters:
            saved_state.validate_unchanged(
                search.space.description,
                space.description,
                "The searcher already has another space: {}. Give the space once, to the searcher "
                "or as param_space.",
            )
        search.set_goal(goal)
        self._set_search(search)
        num_samples, limit = spec.get("num_samples") or -1, spec.get("time_budget_s")
        self._job.num_samples = num_samples if 0 < num_samples < UNLIMITED else UNLIMITED
        search.time_budget_s = limit.total_seconds() if isinstance(limit, timedelta) else limit
        if search.run and search.run.optimiser.n_asked:
            self._continue_run(search.run)
        else:
            search.start_run(search.space or space, self._job.num_samples)
        return True

    def suggest(self, trial_id: str) -> Any:
        """Return a config, None while a synchronous generation is in flight, or ``FINISHED``."""
        search = self._get_search()
        _, run = search.get_space_and_run()
        if not search.goal.mode:
            raise InputError(_NO_GOAL.format(type(self).__name__, "mode"))
        if not run.optimiser.n_asked and self._job.num_samples < run.optimiser.budget:
            logger.warning(
                "Tune will stop at num_samples=%d, short of the searcher's budget of %d.",
                self._job.num_samples,
                run.optimiser.budget,
            )
        interval_s = self._update_elapsed_time(run)
        if trial_id not in run.running and run.is_exhausted:
            if self._job.was_exhausted_at_start:
                raise InputError(
                    _BUDGET_EXHAUSTED.format(type(self).__name__, run.optimiser.budget)
                )
            return Searcher.FINISHED
        config = search.suggest_config(trial_id)
        if config is None:
            self._record_wait(run, interval_s)
        return config

    def on_trial_result(self, trial_id: str, result: dict) -> None:
        """Record an intermediate result."""
        search = self._search
        trial = search.run.running.get(trial_id) if search.run else None
        if trial and (values := search.goal.select_values(result)):
            search.add_result(trial, values)

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        """Tell the optimiser the last reported value. A failure or NaN is the worst result."""
        search = self._search
        # After a restore, Tune may complete a failed trial for the second time.
        if search.run is None or (trial := search.run.running.get(trial_id)) is None:
            return
        # A result overrides error: Repeater passes its repeats' mean with the last one's flag.
        if values := search.goal.select_values(result):
            search.add_result(trial, values)
        elif error:
            trial.results.clear()
        elif result and not trial.results:
            missing = [name for name in search.goal.required_names if result.get(name) is None]
            if search.goal.metric is None:
                raise InputError(_NO_GOAL.format(type(self).__name__, "metric"))
            logger.warning("Trial %s did not report %s, so it counts as failed.", trial_id, missing)
        search.complete_trial(trial_id)
        self._job.waited_s = 0.0

    def add_evaluated_point(
        self,
        parameters: Mapping[str, Any],
        value: Any,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: Sequence[Any] | None = None,
    ) -> None:
        """Learn from a config that was evaluated elsewhere. It uses none of the budget.

        ``value`` is a number, a list with one per metric, or a dict of reported values.
        ``intermediate_values`` are at fidelities 1, 2, ..., and their length shows whether the
        trial was pruned. If ``value`` is None, the last of them counts.
        """
        goal = self._search.goal
        trial = convert_evaluated_point(
            goal, parameters, value, error=error, intermediate_values=intermediate_values
        )
        self._search.add_finished([trial])

    def add_evaluated_trials(
        self, trials_or_analysis: Any, metric: str | Sequence[str] | None = None
    ) -> None:
        """Learn from a ``ResultGrid``, an ``ExperimentAnalysis``, its directory, or trials.

        ``metric`` is the objective's name in that experiment; by default, the same as here. Trials
        outside this searcher's space are skipped with a warning.
        """
        self._search.add_finished(convert_experiment(self._search.goal, trials_or_analysis, metric))

    def get_state(self) -> dict[str, Any]:
        """Return what ``set_state`` needs."""
        return self._get_search().serialise_state()

    def set_state(self, state: dict[str, Any]) -> None:
        """Continue a search, unless its space or a setting differs from one given here."""
        saved_state.validate_fields(state, "state")
        search = self._search
        goal = {
            name: getattr(search.goal, name) for name in state["goal"] if name in vars(search.goal)
        }
        given = {"class": type(self).__name__, **goal, **search.settings}
        # A searcher without a space accepts any saved search of its class.
        defaults = {} if search.space else {"synchronous": False, "time_attr": TRAINING_ITERATION}
        given = {k: v for k, v in given.items() if v is not None and v != defaults.get(k)}
        saved = {"class": state["searcher"], **state["goal"], **state["settings"]}
        message = "The saved search differs: {}. Resume it as it was, or start a new one."
        saved_state.validate_unchanged({name: saved.get(name) for name in given}, given, message)
        restored = Search.deserialise_state(type(self), state)
        if search.space and restored.space:
            saved_state.validate_unchanged(
                restored.space.description, search.space.description, message
            )
            restored.space = search.space
        elif search.space:
            restored.start_run(search.space, self._job.num_samples)
        self._set_search(restored)
        self._job = _JobState(self._job.num_samples, has_snapshot=True)

    def save(self, checkpoint_path: str) -> None:
        """Write the state, with its format version. The file is replaced atomically."""
        saved_state.write_state(checkpoint_path, self.get_state())
        self._job.has_snapshot = True

    def restore(self, checkpoint_path: str) -> None:
        """Continue from what ``save`` wrote. The file is a pickle: read only those you trust."""
        try:
            self.set_state(saved_state.read_state(checkpoint_path))
        except InputError as error:
            # Tune catches this and overwrites the saved search, unless later calls raise it too.
            self._job.restore_error = error
            raise

    def __getstate__(self) -> dict[str, Any]:
        # Without a param_space, a new Tuner's only call before suggest is to pickle the searcher.
        run = self._search.run
        if self._job.has_snapshot and run and run.is_exhausted and not run.running:
            self._job.was_exhausted_at_start = True
        attributes = {k: v for k, v in vars(self).items() if k not in ("_search", "_job")}
        stored = {"format_version": saved_state.FORMAT_VERSION, "state": self.get_state()}
        return attributes | {"_stored": stored}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if (stored := attributes.pop("_stored", None)) is None:
            state = migrate_attributes(type(self).__name__, attributes)
        elif stored["format_version"] == saved_state.FORMAT_VERSION:
            state = stored["state"]
        else:
            raise saved_state.create_version_error("The pickled searcher", stored["format_version"])
        vars(self).update(attributes, _job=_JobState())
        self._set_search(Search.deserialise_state(type(self), state))

    def _create_goal(self, metric: Any, mode: Any, options: dict[str, Any]) -> Goal:
        """Return the validated goal, removing the arguments that belong to it from ``options``."""
        if isinstance(metric, list | tuple):
            raise InputError(
                f"metric must be one name for {type(self).__name__}, not {metric!r}. "
                "Use GuidedMPASearch for several objectives."
            )
        return Goal(metric, mode, None, None)

    def _get_search(self) -> Search:
        if self._job.restore_error:
            raise self._job.restore_error
        return self._search

    def _set_search(self, search: Search) -> None:
        self._search, self._metric, self._mode = search, search.goal.metric, search.goal.mode

    def _continue_run(self, run: Run) -> None:
        """Continue in a new Tune job, which will never complete the previous job's trials."""
        run.abandoned += run.running.values()
        run.running.clear()
        run.elapsed_s, run.optimiser.time_used, self._job.last_call = 0.0, None, None
        if self._search.settings["budget"] is None:
            finished_count = run.optimiser.n_asked - len(run.abandoned)
            run.optimiser.budget = min(finished_count + self._job.num_samples, UNLIMITED)
        if run.is_exhausted:
            raise InputError(_BUDGET_EXHAUSTED.format(type(self).__name__, run.optimiser.budget))
        self._job.was_exhausted_at_start = False

    def _update_elapsed_time(self, run: Run) -> float:
        """Update the optimiser's ``time_used``, and return the seconds since the last call."""
        now, search = time.monotonic(), self._search
        interval_s = 0.0 if self._job.last_call is None else now - self._job.last_call
        run.elapsed_s, self._job.last_call = run.elapsed_s + interval_s, now
        # The clock would make a synchronous search of known length unrepeatable.
        is_repeatable = search.settings["synchronous"] and run.optimiser.budget < UNLIMITED
        if search.time_budget_s and not is_repeatable:
            run.optimiser.time_used = run.elapsed_s / search.time_budget_s
        return interval_s

    def _record_wait(self, run: Run, interval_s: float) -> None:
        if self._job.waited_s < WAIT_WARNING_TIMEOUT_S <= self._job.waited_s + interval_s:
            logger.warning(
                "The generation has waited %d minutes for trials %s. If Tune has dropped them, as "
                "resume_unfinished=False does, stop and restore with resume_unfinished=True.",
                WAIT_WARNING_TIMEOUT_S // 60,
                ", ".join(run.running),
            )
        self._job.waited_s += interval_s
