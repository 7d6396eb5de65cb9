"""What a search's winner does to a table: the rows kept, and the rows added."""

from dataclasses import dataclass, field

import numpy as np

from skewtune.errors import InputError
from skewtune.pipelines.data import PreparedData
from skewtune.pipelines.method import Method
from skewtune.pipelines.steps import TrainingRows, resample_rows
from skewtune.search.execution.search_state import SearchOutcome
from skewtune.search.objective import Objective


@dataclass(frozen=True)
class Resampling:
    """The real rows to keep and the synthetic rows to add, by row index."""

    kept_rows: np.ndarray
    parents: np.ndarray = field(default_factory=lambda: np.empty((0, 2), dtype=int))
    gaps: np.ndarray = field(default_factory=lambda: np.empty(0))
    #: How often the swarms chose each row.
    frequency: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)


def apply_outcome(
    method: Method, data: PreparedData, objective: Objective, outcome: SearchOutcome
) -> Resampling:
    """Apply the search's winner to all rows."""
    if method.selects_rows:
        frequency, rows = objective.select_rows(outcome)  # type: ignore[attr-defined]
        return Resampling(rows, frequency=frequency)
    return apply_sampler(method, data, outcome.best_params)


def apply_sampler(method: Method, data: PreparedData, params: dict) -> Resampling:
    """Run the method's sampler on all rows, prepared as the folds were."""
    assert method.sampler is not None and data.preparer is not None
    sampler = method.sampler(random_state=data.seed, **params)
    rows = resample_rows(sampler, TrainingRows(data.X, data.y, data.groups))
    notes = [f"The method {note}." for note in rows.notes]
    if data.preparer.assay_.kind != "none":
        notes.append(
            f"Assay: {data.preparer.assay_.describe()}. resampled.csv has the input's units."
        )
    if data.preparer.selected_:
        notes.append(
            f"{len(data.preparer.sources_)} features, chosen by mRMR (afresh in each inner fold), "
            "guided the resampling. The resampled table has every column."
        )
    if hasattr(sampler, "parents_"):
        return Resampling(np.arange(len(data.y)), sampler.parents_, sampler.gaps_, notes=notes)
    if hasattr(sampler, "sample_indices_"):
        return Resampling(sampler.sample_indices_, notes=notes)
    raise InputError(
        f"search cannot write the rows of {method.name!r} in the table's units: its sampler sets "
        "neither sample_indices_ nor parents_ and gaps_. Tune it with compare or fit."
    )
