"""One search, run in any execution and resumable in any other."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skewtune.search.cluster import ray_session
from skewtune.search.execution.config import ExecutionConfig
from skewtune.search.execution.journal import Journal
from skewtune.search.execution.local import run_locally
from skewtune.search.execution.monitoring import announce_dashboard, serve_tensorboard
from skewtune.search.execution.progress import Progress
from skewtune.search.execution.resume import JOURNAL, load_outcome, prepare_journal
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.execution.search_state import SearchOutcome, SearchState
from skewtune.search.execution.tune_storage import TuneStorage
from skewtune.search.objective import Objective

# Beyond this budget, the overhead of a trial per evaluation approaches a minute.
_MAX_AUTO_TRIALS = 2400
_DESCRIPTIONS = {
    "trial": "one Tune trial for each evaluation",
    "batch": "one Tune trial that spreads the evaluations over the workers",
    "local": "in this process, without Ray",
}


@dataclass(frozen=True)
class Finished:
    """A search's outcome, with the execution that ran and Tune's ``ResultGrid``, if it had one."""

    outcome: SearchOutcome
    execution: str
    result_grid: Any = None
    tune_path: str | None = None


def execute_search(
    objective: Objective,
    search_config: SearchConfig,
    execution_config: ExecutionConfig,
    directory: Path,
    *,
    name: str,
    verbose: bool = True,
    on_idle: Callable[[], object] | None = None,
) -> Finished:
    """Run a search, or the rest of the one whose journal is in ``directory``.

    ``on_idle`` is called once if this process has to wait for Ray's workers.

    Raises
    ------
    StaleJournalError
        Before any work, if the journal's candidates or scores are different now.
    """
    journal = Journal(directory.absolute() / JOURNAL)
    done = prepare_journal(objective, search_config, journal)
    execution = execution_config.execution
    if execution == "auto":
        execution = "trial" if search_config.budget <= _MAX_AUTO_TRIALS else "batch"
    if verbose:
        resumed = f" Resuming after {done:,} evaluations." if done else ""
        print(f"Execution: {execution} ({_DESCRIPTIONS[execution]}).{resumed}", file=sys.stderr)

    workers, dashboard = execution_config.workers, execution_config.dashboard
    with ExitStack() as stack:
        if execution != "local":
            storage = TuneStorage.create(directory, execution_config.storage)
            # Ray starts while Tune is imported, which a local search never does.
            stack.enter_context(execution_config.prestart_search())
            from skewtune.search.execution.batch import run_as_batches
            from skewtune.search.execution.trial import run_as_trials

            url = stack.enter_context(ray_session(execution_config.address, workers, dashboard))
            if dashboard:
                announce_dashboard(url)
        callbacks = []
        if dashboard:
            callbacks.append(stack.enter_context(serve_tensorboard(directory / "curves")))
        progress = Progress(search_config.budget, done=done, verbose=verbose)
        callbacks.append(stack.enter_context(progress).show)

        def on_progress(done: int, best_score: float) -> None:
            for callback in callbacks:
                callback(done, best_score)

        if execution == "local":
            state = SearchState.create(objective.spaces, search_config)
            with journal.open_writer() as state.on_record:
                state.replay_records(journal.read_records())
                run_locally(objective, state, on_progress)
            return Finished(state.get_outcome(), execution)
        run = run_as_trials if execution == "trial" else run_as_batches
        arguments = objective, search_config, journal, on_progress
        grid = run(*arguments, storage=storage, name=name, workers=workers, on_idle=on_idle)
    outcome = load_outcome(objective, search_config, directory)
    return Finished(outcome, execution, grid, storage.path)
