"""The ``local`` execution: a search in this process, without Ray."""

import time

from skewtune.search.execution.progress import Progress, ProgressCallback
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.execution.search_state import SearchOutcome, SearchState
from skewtune.search.objective import Objective

_BATCH_SECONDS = 0.5


def search_locally(
    objective: Objective, search_config: SearchConfig, *, verbose: bool | None = None
) -> SearchOutcome:
    """Run a whole search. With ``verbose=None``, only a long one shows its progress."""
    state = SearchState.create(objective.spaces, search_config)
    with Progress(state.budget, verbose=verbose) as progress:
        run_locally(objective, state, progress.show)
    return state.get_outcome()


def run_locally(objective: Objective, state: SearchState, on_progress: ProgressCallback) -> None:
    """Evaluate the rest of the budget of ``state``, and each distinct config only once."""
    size = 1
    while batch := state.ask(size):
        scores = []
        if unscored := state.list_unscored_configs(batch):
            start = time.perf_counter()
            scores = list(objective.evaluate(batch.swarm, list(unscored.values())))
            seconds = (time.perf_counter() - start) / len(unscored)
            size = limit_batch_size(state.population_size, seconds)
        state.tell_unscored(batch, unscored, scores)
        on_progress(len(state.history), state.best_score)


def limit_batch_size(max_size: int, evaluation_seconds: float) -> int:
    """Keep a batch short, so that progress shows and an interruption loses little."""
    return max(1, min(max_size, int(_BATCH_SECONDS / max(evaluation_seconds, 1e-9))))
