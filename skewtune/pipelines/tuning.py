"""Running a method's search on the inner folds of its training rows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skewtune.pipelines.data import PreparedData, TrainingData
from skewtune.pipelines.spec import PipelineSpec
from skewtune.search.execution.local import search_locally
from skewtune.search.objectives.committee import check_size


@dataclass(frozen=True)
class Tuning:
    """What a search chose: the method's parameters, or the rows to keep."""

    params: dict[str, Any] = field(default_factory=dict)
    rows: np.ndarray | None = None
    score: float = np.nan
    notes: tuple[str, ...] = ()


def prepare_for_tuning(spec: PipelineSpec, data: TrainingData) -> PreparedData:
    """Return the data that the method's objective scores."""
    if spec.method.selects_rows:
        # The committee is the same for every classifier, so it gets the default feature count.
        spec = replace(spec, classifier="knn", selector="mrmr")
    return data.prepare(spec.create_preparer())


def tune_method(spec: PipelineSpec, data: TrainingData) -> Tuning:
    """Search the method's space, once for all classifiers if it selects rows."""
    method = spec.method
    if not method.runs_search:
        return Tuning()
    if method.takes_classifier and not np.ptp(np.bincount(data.y)):
        return Tuning(notes=("found the classes already balanced",))
    prepared = prepare_for_tuning(spec, data)
    budget = spec.budget or method.search_config.budget
    config = replace(method.search_config, seed=data.seed, budget=budget)

    def select_rows() -> Tuning:
        check_size(len(data.y), config)
        objective = method.create_objective(prepared, None)
        outcome = search_locally(objective, config, verbose=False)
        return Tuning(rows=objective.select_rows(outcome).rows, score=outcome.best_score)

    if method.selects_rows:
        return prepared.get_or_compute(method, ("rows", budget), select_rows)
    objective = method.create_objective(prepared, spec.classifier)
    if method.optimiser is not None:
        params, score = method.optimiser(objective, config)
        return Tuning(params, score=score)
    outcome = search_locally(objective, config, verbose=False)
    return Tuning(outcome.best_params, score=outcome.best_score)
