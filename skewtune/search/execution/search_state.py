"""The state of one search in any execution: its swarms and their evaluations."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from skewtune.algorithms.numerics.blas import limit_blas_threads
from skewtune.algorithms.optimisers.base import Optimiser
from skewtune.search.execution.journal import Record, StaleJournalError, format_json
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.spaces.space import ParameterSpace

Config = dict[str, Any]


class Proposer(Protocol):
    """One swarm, which proposes configs and receives scores to be maximised."""

    @property
    def optimiser(self) -> Optimiser: ...

    def ask(self, count: int) -> list[Config]: ...

    def tell(self, ids: list[int], scores: list[float]) -> None: ...


@dataclass
class _OptimiserProposer:
    optimiser: Optimiser
    space: ParameterSpace

    def ask(self, count: int) -> list[Config]:
        # As in the searchers: on small matrices, threads only wait, and may change the last bit.
        with limit_blas_threads():
            return self.space.decode(self.optimiser.ask(count)[1])

    def tell(self, ids: list[int], scores: list[float]) -> None:
        self.optimiser.tell(ids, np.negative(scores))


class Batch(NamedTuple):
    """Candidates of one swarm that await their scores."""

    swarm: int
    ids: list[int]
    configs: list[Config]


@dataclass(frozen=True)
class SearchOutcome:
    """What a search found.

    ``evaluations`` has a row per evaluation, in the order proposed: ``evaluation``, ``swarm``,
    ``score`` and a ``config/...`` column per parameter. If it was read from a journal,
    ``optimisers`` have the search's settings but not its results.
    """

    evaluations: pd.DataFrame
    optimisers: list[Optimiser]

    @cached_property
    def _best_row(self) -> dict[Any, Any]:
        row = self.evaluations["score"].fillna(-np.inf).idxmax()
        return self.evaluations.loc[[row]].to_dict("records")[0]

    @property
    def best_score(self) -> float:
        """The highest tuning score, which is no estimate of performance."""
        return self._best_row["score"]

    @property
    def best_params(self) -> Config:
        """The first config to reach the best score."""
        items = self._best_row.items()
        return {key.removeprefix("config/"): value for key, value in items if "/" in key}


class SearchState:
    """Hands out candidates from each swarm in turn and records their scores.

    Attributes
    ----------
    history : list of float
        Every score, in order of arrival.
    on_record : callable or None
        Receives each new `Record` before the swarm does, to append it to a journal.
    """

    def __init__(self, proposers: Sequence[Proposer]) -> None:
        self._proposers = proposers
        self._configs: list[list[Config]] = [[] for _ in proposers]
        self._requeued_ids: list[list[int]] = [[] for _ in proposers]
        self._score_cache: dict[Hashable, float] = {}
        self._next_swarm = 0
        self.budget = sum(proposer.optimiser.budget for proposer in proposers)
        self.population_size = _get_population_size(proposers[0].optimiser)
        self.records: list[Record] = []
        self.history: list[float] = []
        self.best_score = -math.inf
        self.on_record: Callable[[Record], None] | None = None

    @classmethod
    def create(cls, spaces: Sequence[ParameterSpace], search_config: SearchConfig) -> SearchState:
        """Return a new state that drives the optimisers of ``search_config`` directly."""
        return cls(
            list(
                map(
                    _OptimiserProposer, search_config.create_optimisers(spaces), spaces, strict=True
                )
            )
        )

    def ask(self, count: int) -> Batch | None:
        """Return up to ``count`` candidates of the next swarm that has any to give now."""
        for _ in self._proposers:
            swarm = self._next_swarm
            self._next_swarm = (swarm + 1) % len(self._proposers)
            requeued, configs = self._requeued_ids[swarm], self._configs[swarm]
            if requeued:
                ids, self._requeued_ids[swarm] = requeued[:count], requeued[count:]
            else:
                first = len(configs)
                configs += self._proposers[swarm].ask(count)
                ids = list(range(first, len(configs)))
            if ids:
                return Batch(swarm, ids, [configs[proposal] for proposal in ids])
        return None

    def list_unscored_configs(self, batch: Batch) -> dict[Hashable, Config]:
        """Return the distinct configs of ``batch`` that have no score yet, by their cache keys."""
        keyed = zip(_make_cache_keys(batch), batch.configs, strict=True)
        return {key: config for key, config in keyed if key not in self._score_cache}

    def tell_unscored(
        self, batch: Batch, keys: Iterable[Hashable], scores: Iterable[float]
    ) -> None:
        """Finish ``batch``, given the scores for the keys of `list_unscored_configs`."""
        self._score_cache.update(zip(keys, scores, strict=True))
        self.tell(batch, [self._score_cache[key] for key in _make_cache_keys(batch)])

    def tell(self, batch: Batch, scores: Iterable[float]) -> None:
        asked = len(self._configs[batch.swarm])
        record = Record(batch.swarm, asked, batch.ids, list(map(float, scores)), batch.configs)
        if self.on_record:
            self.on_record(record)
        self.add_record(record)

    def add_record(self, record: Record) -> None:
        """Pass the scores of configs that have been proposed to their swarm."""
        self._proposers[record.swarm].tell(record.ids, record.scores)
        self.records.append(record)
        self.history += record.scores
        self.best_score = max(self.best_score, *record.scores)

    def regenerate_configs(self, swarm: int, asked: int, ids: list[int]) -> list[Config]:
        """Advance ``swarm`` to ``asked`` proposals, and return those of ``ids`` that it made."""
        if swarm not in range(len(self._proposers)):
            return []
        configs = self._configs[swarm]
        configs += self._proposers[swarm].ask(max(asked - len(configs), 0))
        return [configs[proposal] for proposal in ids if proposal < len(configs)]

    def replay_records(self, records: Iterable[Record]) -> None:
        """Restore a new state from a journal. What was in flight is handed out again first."""
        scored_ids: list[set[int]] = [set() for _ in self._proposers]
        for record in records:
            configs = self.regenerate_configs(record.swarm, record.asked, record.ids)
            if format_json(configs) != format_json(record.configs):
                raise StaleJournalError(
                    f"proposals {record.ids[0]} to {record.ids[-1]} of swarm {record.swarm} "
                    "are now other configs than the journal records"
                )
            self.add_record(record._replace(configs=configs))
            keys = _make_cache_keys(Batch(record.swarm, record.ids, configs))
            self._score_cache.update(zip(keys, record.scores, strict=True))
            scored_ids[record.swarm].update(record.ids)
        self._requeued_ids = [
            sorted(set(range(len(configs))) - scored)
            for configs, scored in zip(self._configs, scored_ids, strict=True)
        ]

    def get_outcome(self) -> SearchOutcome:
        return build_outcome(self.records, [proposer.optimiser for proposer in self._proposers])


def list_evaluations(
    records: Iterable[Record], population_size: int
) -> list[tuple[int, int, Config, float]]:
    """Return (swarm, id, config, score) of each evaluation, in the order proposed.

    Swarms advance independently, so they are merged by generation, not by time.
    """
    rows = [
        (record.swarm, *row)
        for record in records
        for row in zip(record.ids, record.configs, record.scores, strict=True)
    ]
    return sorted(rows, key=lambda row: (row[1] // population_size, row[0], row[1]))


def build_outcome(records: Iterable[Record], optimisers: list[Optimiser]) -> SearchOutcome:
    rows = list_evaluations(records, _get_population_size(optimisers[0]))
    evaluations = pd.DataFrame([row[2] for row in rows]).add_prefix("config/")
    evaluations.insert(0, "evaluation", np.arange(len(rows)))
    evaluations.insert(1, "swarm", np.array([row[0] for row in rows], dtype=int))
    evaluations.insert(2, "score", np.array([row[3] for row in rows], dtype=float))
    return SearchOutcome(evaluations, optimisers)


def _get_population_size(optimiser: Optimiser) -> int:
    return getattr(optimiser, "population_size", 10)


def _make_cache_keys(batch: Batch) -> list[Hashable]:
    """Return equal keys for equal configs. A config with an unhashable value equals no other."""
    keys: list[Hashable] = []
    for proposal, config in zip(batch.ids, batch.configs, strict=True):
        try:
            keys.append((batch.swarm, _freeze_value(config)))
            hash(keys[-1])
        except TypeError:
            keys[-1] = batch.swarm, proposal
    return keys


def _freeze_value(value: Any) -> Any:
    if isinstance(value, dict):
        return dict, *value, *map(_freeze_value, value.values())
    if isinstance(value, list | tuple):
        return type(value), *map(_freeze_value, value)
    # 1, 1.0 and True are equal, yet max_features=1 is not max_features=1.0.
    return value if isinstance(value, str) else (type(value), value)
