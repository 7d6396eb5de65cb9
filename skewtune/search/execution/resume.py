"""Reading a journal: as the outcome of a search, or as the state from which to continue it."""

import math
import shutil
import time
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from skewtune.search.execution import journal_version_1
from skewtune.search.execution.journal import Journal, Record, StaleJournalError
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.execution.search_state import SearchOutcome, SearchState, build_outcome
from skewtune.search.objective import Objective

JOURNAL = "journal.jsonl"

# Recorded scores are recomputed for this long, and at least this many of them.
_VERIFY_SECONDS = 5.0
_MIN_VERIFIED_COUNT = 4


def load_outcome(
    objective: Objective, search_config: SearchConfig, directory: Path
) -> SearchOutcome:
    """Return the evaluations in the journal in ``directory``, as they are, and change no file."""
    journal = Journal(directory / JOURNAL)
    if journal_version_1.is_version_1(journal):
        state = SearchState.create(objective.spaces, search_config)
        records = journal_version_1.regenerate_records(journal, state)
    else:
        records = journal.read_records()
    return build_outcome(records, search_config.create_optimisers(objective.spaces))


def validate_finished_journal(directory: Path, expected_scores: ArrayLike) -> None:
    """Raise `InputError` unless the journal in ``directory`` is intact and has those scores."""
    journal = Journal(directory / JOURNAL)
    if not journal.path.exists():
        raise journal.make_damage_error("the run is finished, but the file is missing")
    if journal_version_1.is_version_1(journal):
        lists = [entry["scores"] for entry in journal_version_1.read_entries(journal)]
    else:
        lists = [record.scores for record in journal.read_records()]
    actual = np.sort([score for scores in lists for score in scores])
    if not np.array_equal(actual, expected := np.sort(expected_scores), equal_nan=True):
        raise journal.make_damage_error(
            f"its {len(actual):,} scores differ from the {len(expected):,} of the finished run"
        )


def prepare_journal(objective: Objective, search_config: SearchConfig, journal: Journal) -> int:
    """Check that the search can continue from ``journal``, and return its evaluation count.

    A version 1 journal is migrated. Scores recorded under other package versions are verified.

    Raises
    ------
    StaleJournalError
        If the candidates or the scores are different now. The journal is unchanged.
    """
    state = SearchState.create(objective.spaces, search_config)
    if journal_version_1.is_version_1(journal):
        records = journal_version_1.regenerate_records(journal, state)
        _verify_scores(objective, records)
        shutil.copyfile(journal.path, journal.path.with_name(journal_version_1.BACKUP_NAME))
        journal.replace_records(records)
    else:
        state.replay_records(journal.read_records())
        if not journal.has_current_versions():
            _verify_scores(objective, state.records)
    return len(state.history)


def _verify_scores(objective: Objective, records: list[Record]) -> None:
    """Recompute the best recorded score, and others in random order until the time limit."""
    evaluations = [
        (score, record.swarm, config)
        for record in records
        for score, config in zip(record.scores, record.configs, strict=True)
    ]
    if not evaluations:
        return
    best = np.argmax(np.nan_to_num([score for score, _, _ in evaluations], nan=-math.inf))
    order = [best, *np.random.default_rng(0).permutation(len(evaluations))]
    deadline = time.monotonic() + _VERIFY_SECONDS
    for count, index in enumerate(order):
        if count >= _MIN_VERIFIED_COUNT and time.monotonic() > deadline:
            return
        expected, swarm, config = evaluations[index]
        [actual] = objective.evaluate(swarm, [config])
        if not np.isclose(actual, expected, rtol=1e-9, atol=0, equal_nan=True):
            raise StaleJournalError(
                f"a config recorded with score {expected:.10g} now scores {actual:.10g}"
            )
