"""The search of the registered classifiers and resamplers for further members."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from skewtune.algorithms.classifiers.registry import (
    ParameterRange,
    get_classifier,
    get_classifier_names,
)
from skewtune.algorithms.optimisers.base import Optimiser
from skewtune.pipelines.auto.candidates import Candidate
from skewtune.pipelines.auto.validation import CrossValidator, limit_threads
from skewtune.pipelines.registry import get_method, get_method_names
from skewtune.search.execution.config import ExecutionConfig
from skewtune.search.execution.local import search_locally
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.objective import Objective
from skewtune.search.spaces.space import Choice, Dimension, Integer, ParameterSpace, Real

_POPULATION_SIZE = 8
_FINALIST_COUNT = 3
# The views of at most a few hundred columns, which suit any classifier.
_NARROW_VIEWS = ("selected", "standard", "spline", "kernel")
_WIDE_VIEWS = ("weighted", "sparse", "adaptive", "softened")
VIEWS = _NARROW_VIEWS + _WIDE_VIEWS
_SETTING_COORDINATES = ("first_setting", "second_setting")


class CandidateSpace:
    """Every registered classifier after every registered resampler. It pickles with both."""

    def __init__(self, row_count: int) -> None:
        definitions = map(get_classifier, get_classifier_names())
        self.classifiers = {
            definition.name: definition
            for definition in definitions
            if row_count <= (definition.max_tuning_rows or row_count)
        }
        methods = {name: get_method(name) for name in get_method_names()}
        self.samplers = {"none": None, "weights": None} | {
            name: method.sampler
            for name, method in methods.items()
            if method.sampler and method.takes_classifier
        }
        self.space = ParameterSpace(
            {
                "classifier": Choice(tuple(self.classifiers)),
                "features": Choice(VIEWS),
                "resampling": Choice(tuple(self.samplers)),
            }
            | dict.fromkeys(_SETTING_COORDINATES, Real(0, 1))
        )

    def list_initial_configs(self) -> list[dict[str, Any]]:
        """Return each classifier and each resampler alone, alternately, the newest first."""
        by_classifier = [self._encode_defaults(name, "none") for name in reversed(self.classifiers)]
        by_sampler = [self._encode_defaults("ridge", name) for name in reversed(self.samplers)]
        pairs = zip_longest(by_classifier, by_sampler[:-1])
        return [config for pair in pairs for config in pair if config]

    def _encode_defaults(self, classifier: str, resampling: str) -> dict[str, Any]:
        ranges = self.classifiers[classifier].search_space.values()
        units = [_make_dimension(bounds).encode(bounds.default) for bounds in ranges] + [0.5, 0.5]
        config = {"classifier": classifier, "features": "selected", "resampling": resampling}
        # A searcher's coordinates lie strictly inside their bounds.
        inner = [min(max(unit, 1e-6), 1 - 1e-6) for unit in units]
        return config | dict(zip(_SETTING_COORDINATES, inner, strict=False))

    def decode(self, config: Mapping[str, Any]) -> Candidate:
        """Return the candidate of a config. Configs that give one pipeline give equal ones."""
        definition = self.classifiers[config["classifier"]]
        view, resampling = config["features"], config["resampling"]
        if view in _WIDE_VIEWS and not definition.uses_all_features:
            view = _NARROW_VIEWS[_WIDE_VIEWS.index(view)]
        ranges = zip(definition.search_space.items(), _SETTING_COORDINATES, strict=False)
        settings = tuple(
            (name, _decode_setting(bounds, config[coordinate]))
            for (name, bounds), coordinate in ranges
        )
        sampler = self.samplers[resampling]
        return Candidate(definition.name, view, resampling, settings, definition, sampler)


@dataclass(frozen=True)
class WarmStartSearchConfig(SearchConfig):
    """A search that evaluates ``initial_configs`` before any of its own proposals."""

    initial_configs: Sequence[dict[str, Any]] = ()

    def create_optimiser(self, space: Any, settings: Mapping[str, Any]) -> Optimiser:
        optimiser, dimensions = super().create_optimiser(space, settings), space.parameters.items()
        optimiser.start_from(
            [
                [kind.encode(config[name]) for name, kind in dimensions]
                for config in self.initial_configs
            ]
        )
        return optimiser

    def create_tune_searcher(self, space: Any, settings: Mapping[str, Any]) -> Any:
        initial = {"points_to_evaluate": list(self.initial_configs)}
        return super().create_tune_searcher(space, {**settings, **initial})


class PipelineObjective(Objective):
    """The tuning score of any registered classifier, after any registered resampler.

    With a dozen positives, MCC moves in steps of several per cent and ranks pipelines by luck.
    Log loss uses every row's probability. Calibrating first lets weighted and resampled pipelines
    compete on equal terms. A pipeline that cannot be fitted to the folds scores 0, as chance does.
    """

    score_name = "share of log loss removed"

    def __init__(self, validator: CrossValidator, candidates: CandidateSpace) -> None:
        self.validator, self.candidates = validator, candidates
        self.spaces, self.n_folds = (candidates.space,), validator.n_folds

    def evaluate(self, swarm: int, configs: Sequence[Mapping[str, Any]]) -> np.ndarray:
        with limit_threads():
            return np.array(
                [self._score_candidate(self.candidates.decode(config)) for config in configs]
            )

    def _score_candidate(self, candidate: Candidate) -> float:
        try:
            return self.validator.compute_score(candidate)
        except ValueError, RuntimeError:  # Such as more neighbours than a class has rows.
            return 0.0


def search_candidates(
    objective: PipelineObjective,
    searcher: str,
    budget: int,
    seed: int,
    execution: ExecutionConfig | None,
    verbose: bool | None,
) -> list[tuple[Candidate, float]]:
    """Return ``budget`` candidates with their scores. Without ``execution``, Ray is not used."""
    space = objective.candidates
    initial = space.list_initial_configs()[: max(budget // 2, min(budget, 2))]
    config = WarmStartSearchConfig(
        searcher, budget, seed, _POPULATION_SIZE, initial_configs=initial
    )
    if execution is None:
        outcome = search_locally(objective, config, verbose=verbose)
    else:
        from skewtune.search.execution.runner import execute_search

        with TemporaryDirectory(prefix="skewtune-") as directory:
            outcome = execute_search(
                objective, config, execution, Path(directory), name="auto", verbose=bool(verbose)
            ).outcome
    records = outcome.evaluations.rename(columns=lambda name: name.removeprefix("config/"))
    return [(space.decode(record), record["score"]) for record in records.to_dict("records")]


def choose_finalists(searched: list[tuple[Candidate, float]]) -> list[Candidate]:
    """Return the best candidate of each of the best few classifiers, best first."""
    best: dict[str, Candidate] = {}
    for candidate, score in sorted(searched, key=lambda entry: -entry[1]):
        if score > 0:
            best.setdefault(candidate.classifier, candidate)
    return [*best.values()][:_FINALIST_COUNT]


def _make_dimension(bounds: ParameterRange) -> Dimension:
    if bounds.integer:
        return Integer(int(bounds.low), int(bounds.high), bounds.log)
    return Real(bounds.low, bounds.high, bounds.log)


def _decode_setting(bounds: ParameterRange, unit: float) -> float:
    """Return the value at a coordinate, to two digits, so that near copies are fitted once."""
    value = _make_dimension(bounds).decode(unit)
    return value if bounds.integer else min(max(float(f"{value:.2g}"), bounds.low), bounds.high)
