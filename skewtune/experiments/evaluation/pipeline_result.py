"""One pipeline's held-out predictions over a study's outer folds, and its scores."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from skewtune.experiments.evaluation.study import Study, get_group_codes
from skewtune.experiments.statistics import inference
from skewtune.experiments.statistics.cohort import Cohort
from skewtune.experiments.statistics.inference import Interval
from skewtune.experiments.statistics.scores import METRICS, Estimate, HeldOutFold, estimate_metrics
from skewtune.pipelines.spec import PipelineSpec

_SMALL_CLASS_ERROR = re.compile(r"^InputError: Class '(\d+)' has")


@dataclass(frozen=True, eq=False)
class PipelineResult:
    """One spec on every fold. If it failed on any, it has no predictions and no estimates."""

    study: Study
    spec: PipelineSpec
    #: The spec's rows of ``Study.run_fold``, in the order of the folds.
    fits: pd.DataFrame

    @cached_property
    def failed(self) -> bool:
        return bool((self.fits["error"] != "").any())

    @cached_property
    def repeats(self) -> list[list[HeldOutFold]]:
        return self.study.get_held_out_folds(self.fits)

    @property
    def folds(self) -> list[HeldOutFold]:
        return [fold for repeat in self.repeats for fold in repeat]

    @cached_property
    def units(self) -> np.ndarray:
        """Each class's number of groups, or of rows."""
        table = self.study.table
        return inference.count_independent_units(table.y, get_group_codes(table))

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return estimate_metrics(self.repeats)

    @cached_property
    def scores(self) -> dict[str, Interval]:
        """Each metric's value and 95% interval; all NaN if the pipeline failed."""
        if self.failed:
            return dict.fromkeys(METRICS, dict.fromkeys(("value", "low", "high"), np.nan))
        return inference.compute_intervals(self.estimates, self.units)

    @cached_property
    def cohort(self) -> Cohort:
        """The held-out predictions of every repeat."""
        rows = np.concatenate([test for repeat in self.study.splits for _, test in repeat])
        groups = get_group_codes(self.study.table)
        return Cohort.from_rows(HeldOutFold.concatenate(self.folds), rows, groups)

    @property
    def remarks(self) -> list[str]:
        """Where the pipeline failed or departed from its definition, and in how many folds."""
        errors = self.fits["error"][self.fits["error"] != ""]
        suffix = f"of {len(self.fits)} folds"
        if len(errors):
            return [f"failed in {len(errors)} {suffix} ({self._format_error(errors.iloc[0])})"]
        notes = Counter(note for notes in self.fits["notes"] for note in notes)
        return [f"{note}, in {count} {suffix}" for note, count in notes.items()]

    def _format_error(self, error: str) -> str:
        """Replace the class code in the error of an inner split with the class's name."""
        classes = self.study.table.classes
        return _SMALL_CLASS_ERROR.sub(
            lambda match: f"In a training fold, class {classes[int(match[1])]!r} has", error
        )

    @cached_property
    def selection_frequencies(self) -> pd.Series:
        """The share of folds that selected each feature, highest first; empty without selection."""
        selections = [list(names) for names in self.fits["selected"]]
        if not any(selections):
            return pd.Series(dtype=float)
        # A fold without a selection kept every feature.
        columns = list(self.study.table.features)
        counts = Counter(name for names in selections for name in names or columns)
        return pd.Series(dict(counts.most_common())) / len(selections)

    @property
    def uses_selector(self) -> bool:
        """Whether ``spec.selector`` chose the features; a sparse model may be given them all."""
        n_features = self.spec.n_features
        is_given_all = n_features == "all" or (n_features == "auto" and self.spec.method.estimator)
        return not is_given_all and not self.selection_frequencies.empty

    def compute_difference(self, other: PipelineResult, metric: str) -> inference.Difference:
        """Return ``metric(self) - metric(other)``, paired on the folds."""
        estimates = self.estimates[metric], other.estimates[metric]
        return inference.compute_difference(metric, *estimates, self.units)


def tabulate_scores(
    dataset: str, method: str, classifier: str, scores: Mapping[str, Interval]
) -> pd.DataFrame:
    """Return one pipeline's rows of ``scores.csv``."""
    key = {"dataset": dataset, "method": method, "classifier": classifier}
    return pd.DataFrame([key | {"metric": name} | interval for name, interval in scores.items()])
