from dataclasses import replace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from skewtune import InputError
from skewtune.search.execution import journal as journal_module
from skewtune.search.execution.config import ExecutionConfig
from skewtune.search.execution.journal import Journal, StaleJournalError
from skewtune.search.execution.local import search_locally
from skewtune.search.execution.resume import JOURNAL, load_outcome
from skewtune.search.execution.runner import execute_search
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.execution.search_state import SearchState
from skewtune.search.objective import Objective
from skewtune.search.spaces.space import Choice, Integer, ParameterSpace, Real

CONFIG = SearchConfig("prmpa", budget=41, seed=3, population_size=4)


class QuadraticObjective(Objective):
    spaces = (ParameterSpace({"x": Real(-1, 1), "y": Real(-1, 1)}),) * 2

    def __init__(self, offset=0.0):
        self.offset, self.evaluated = offset, []

    def evaluate(self, swarm, configs):
        self.evaluated += [(swarm, repr(config)) for config in configs]
        scores = [np.nan if c["x"] > 0.8 else -((c["x"] - c["y"]) ** 2) for c in configs]
        return np.array(scores) + self.offset


def finish_search(directory, config=CONFIG, objective=None):
    objective = objective or QuadraticObjective()
    local = ExecutionConfig("local")
    return execute_search(objective, config, local, directory, name="", verbose=False).outcome


def test_journal_truncated_at_any_byte_resumes_to_same_result(tmp_path):
    path, expected = tmp_path / JOURNAL, finish_search(tmp_path).evaluations
    assert_frame_equal(expected, search_locally(QuadraticObjective(), CONFIG).evaluations)
    content = path.read_bytes()
    for size in [*range(0, len(content), 101), len(content) - 1]:
        path.write_bytes(content[:size])
        recorded = {(r.swarm, repr(c)) for r in Journal(path).read_records() for c in r.configs}
        objective = QuadraticObjective()
        assert_frame_equal(finish_search(tmp_path, objective=objective).evaluations, expected)
        assert recorded.isdisjoint(objective.evaluated)
        assert sum(len(record.ids) for record in Journal(path).read_records()) == CONFIG.budget


def test_damage_before_last_newline_is_an_error_and_changes_nothing(tmp_path):
    finish_search(tmp_path)
    path = tmp_path / JOURNAL
    content = path.read_bytes()
    lines = content.splitlines(keepends=True)
    flipped = [
        content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :]
        for index in range(0, len(content) - 1, 37)
    ]
    reordered = [lines[1:], lines[:2] + lines[3:], lines[:3] + lines[2:], [*lines, b"\n"]]
    for damaged in [*flipped, *map(b"".join, reordered)]:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"is damaged: line \d+"):
            finish_search(tmp_path)
        assert path.read_bytes() == damaged


def test_best_evaluation_is_never_a_failure(tmp_path):
    outcome = finish_search(tmp_path)
    assert outcome.evaluations["score"].isna().any()
    assert outcome.best_score == outcome.evaluations["score"].max()
    assert QuadraticObjective().evaluate(0, [outcome.best_params]) == outcome.best_score


def test_asynchronous_resume_keeps_scores_and_repeats_pending_configs(tmp_path):
    config, objective = SearchConfig("mpa", 40, 0, 4, synchronous=False), QuadraticObjective()
    state = SearchState.create(objective.spaces, config)
    with Journal(tmp_path / JOURNAL).open_writer() as state.on_record:
        pending = state.ask(3)
        for _ in range(6):
            batch = state.ask(2)
            state.tell(batch, objective.evaluate(batch.swarm, batch.configs))
    after = finish_search(tmp_path, config).evaluations.drop(columns="evaluation")
    before = state.get_outcome().evaluations.drop(columns="evaluation")
    assert len(before.merge(after.drop_duplicates())) == len(before) == 12
    assert {config["x"] for config in pending.configs} <= set(after["config/x"])


def test_journal_of_other_candidates_is_stale_but_readable(tmp_path):
    expected, other_config = finish_search(tmp_path).evaluations, replace(CONFIG, seed=4)
    with pytest.raises(StaleJournalError, match="other configs"):
        finish_search(tmp_path, other_config)
    outcome = load_outcome(QuadraticObjective(), other_config, tmp_path)
    assert_frame_equal(outcome.evaluations, expected, check_exact=True)


def test_scores_are_verified_under_other_package_versions(tmp_path, monkeypatch):
    expected = finish_search(tmp_path).evaluations
    monkeypatch.setattr(journal_module, "get_versions", lambda names: {"numpy": "99"})
    assert_frame_equal(finish_search(tmp_path).evaluations, expected)
    with pytest.raises(StaleJournalError, match="now scores"):
        finish_search(tmp_path, objective=QuadraticObjective(offset=0.001))


def test_newer_format_version_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(journal_module, "FORMAT_VERSION", 3)
        finish_search(tmp_path)
    with pytest.raises(InputError, match="format version 3"):
        finish_search(tmp_path)


def test_each_distinct_config_is_evaluated_once():
    objective = QuadraticObjective()
    objective.spaces = [ParameterSpace({"x": Integer(-1, 0), "y": Choice([1, 1.0, 2])})] * 2
    evaluations = search_locally(objective, SearchConfig("random", 200, 0)).evaluations
    assert len(evaluations) == 200
    assert len(objective.evaluated) == len(set(objective.evaluated)) == 2 * 2 * 3
    expected = -((evaluations["config/x"] - evaluations["config/y"]) ** 2)
    assert evaluations["score"].tolist() == expected.tolist()
