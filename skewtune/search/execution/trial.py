"""The ``trial`` execution: the public searchers inside Tune, one trial per evaluation."""

import statistics
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ray import tune

from skewtune.algorithms.optimisers.base import Optimiser
from skewtune.search.cluster import get_worker_count
from skewtune.search.execution.journal import Journal
from skewtune.search.execution.progress import ProgressCallback
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.execution.search_state import Batch, Config, SearchState, list_evaluations
from skewtune.search.execution.tune_jobs import run_queued_trials
from skewtune.search.execution.tune_storage import TuneStorage
from skewtune.search.objective import Objective

# With faster evaluations, the driver cannot keep more than `_FAST_WORKER_COUNT` workers busy.
_FAST_EVALUATION_SECONDS = 0.025
_FAST_WORKER_COUNT = 2


def run_as_trials(
    objective: Objective,
    search_config: SearchConfig,
    journal: Journal,
    on_progress: ProgressCallback,
    *,
    storage: TuneStorage,
    name: str,
    workers: int | None,
    on_idle: Callable[[], object] | None = None,
) -> tune.ResultGrid:
    """Finish the journal's search on ``workers`` cores, by default as many as are useful.

    Evaluations that the journal already has become trials that answer at once, so that Tune's
    dataframes are complete after a resume too.
    """
    spaces = objective.spaces
    searchers = map(
        search_config.create_tune_searcher,
        spaces,
        search_config.list_swarm_settings(len(spaces)),
        strict=True,
    )
    state = SearchState(list(map(_SearcherProposer, searchers)))
    running: dict[tuple[int, int], Batch] = {}
    durations: deque[float] = deque(maxlen=20)
    fast_worker_count = min(_FAST_WORKER_COUNT, get_worker_count())

    def get_next_config() -> Config | None:
        if replayed:
            swarm, proposal, config, _ = replayed.popleft()
        elif batch := state.ask(1):
            swarm, [proposal], [config] = batch
            running[swarm, proposal] = batch
        else:
            return None
        return {**config, "swarm": swarm, "proposal": proposal}

    def get_max_workers() -> int | None:
        # The lower median, since a worker's first evaluation may compile.
        is_fast = len(durations) < 2 * fast_worker_count or (
            statistics.median_low(durations) < _FAST_EVALUATION_SECONDS
        )
        return workers or (fast_worker_count if is_fast else None)

    def record_result(config: Config, result: dict[str, Any]) -> None:
        if batch := running.pop((config["swarm"], config["proposal"]), None):
            state.tell(batch, [result["score"]])
            durations.append(result["time_this_iter_s"])
            on_progress(len(state.history), state.best_score)

    with journal.open_writer() as state.on_record:
        state.replay_records(journal.read_records())
        replayed = deque(list_evaluations(state.records, state.population_size))
        known_scores = {(swarm, proposal): score for swarm, proposal, _, score in replayed}
        return run_queued_trials(
            partial(_evaluate_config, objective, known_scores),
            get_next_config,
            state.budget,
            get_max_workers,
            storage=storage,
            name_trial=partial(format_trial_name, name, len(spaces)),
            on_result=record_result,
            on_idle=on_idle,
            metric="score",
            mode="max",
        )


def format_trial_name(method: str, swarm_count: int, trial: Any) -> str:
    swarm = f"swarm{trial.config['swarm']}_" if swarm_count > 1 else ""
    return f"{method}_{swarm}{trial.config['proposal']:05}"


def _evaluate_config(
    objective: Objective, known_scores: dict[tuple[int, int], float], config: Config
) -> dict[str, float]:
    candidate = dict(config)
    key = swarm, _ = candidate.pop("swarm"), candidate.pop("proposal")
    score = known_scores[key] if key in known_scores else objective.evaluate(swarm, [candidate])[0]
    return {"score": float(score)}


@dataclass
class _SearcherProposer:
    """A swarm driven through ``suggest`` and ``on_trial_complete``."""

    tune_searcher: Any

    @property
    def optimiser(self) -> Optimiser:
        return self.tune_searcher.optimiser

    def ask(self, count: int) -> list[Config]:
        configs: list[Config] = []
        while len(configs) < count:
            config = self.tune_searcher.suggest(str(self.optimiser.n_asked))
            if not isinstance(config, dict):
                break
            configs.append(config)
        return configs

    def tell(self, ids: list[int], scores: list[float]) -> None:
        for proposal, score in zip(ids, scores, strict=True):
            self.tune_searcher.on_trial_complete(str(proposal), {"score": score})
