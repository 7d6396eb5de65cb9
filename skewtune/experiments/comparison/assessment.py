"""What one study's held-out predictions say about each pipeline."""

from functools import cached_property

import numpy as np
import pandas as pd

from skewtune.experiments.evaluation.pipeline_result import PipelineResult, tabulate_scores
from skewtune.experiments.evaluation.study import Study
from skewtune.experiments.statistics import inference
from skewtune.experiments.statistics.scores import DECIDING_METRICS, HeldOutFold
from skewtune.pipelines.options import BASELINE


class Assessment:
    """Scores, intervals and tests for the pipelines of one study."""

    def __init__(self, study: Study, fits: pd.DataFrame, metric: str) -> None:
        self.study, self.fits, self.metric = study, fits, metric
        by_key = dict(iter(fits.groupby(["method", "classifier"])))
        self.results = [PipelineResult(study, spec, by_key[spec.key]) for spec in study.specs]
        self.scored = [result for result in self.results if not result.failed]

    def get_signed_score(self, result: PipelineResult) -> float:
        """Return the deciding metric, signed so that higher is better."""
        value = result.estimates[self.metric].value * get_metric_sign(self.metric)
        # Rounding keeps the order of a sum from breaking a tie.
        return -np.inf if np.isnan(value) else round(value, 10)

    @cached_property
    def ranked(self) -> list[PipelineResult]:
        """The scored pipelines, best first. Ties go to a baseline, then to the higher AUC."""
        return sorted(
            self.scored,
            key=lambda result: (
                -self.get_signed_score(result),
                result.spec.method_name != BASELINE,
                -result.estimates["auc"].value,
            ),
        )

    @cached_property
    def indistinguishable(self) -> list[PipelineResult]:
        """The other pipelines that the best does not beat, after Holm's correction."""
        others = self.ranked[1:]
        p_values = [self.ranked[0].compute_difference(other, self.metric).p for other in others]
        is_tied = inference.adjust_holm(p_values) >= inference.ALPHA
        return [other for other, tied in zip(others, is_tied, strict=True) if tied]

    @cached_property
    def scores(self) -> pd.DataFrame:
        frames = [tabulate_scores(self.study.name, *r.spec.key, r.scores) for r in self.results]
        return pd.concat(frames, ignore_index=True)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """``metric(pipeline) - metric(baseline)``; ``against`` is the baseline's classifier."""
        rows = [
            self._compute_difference(result, baselines, metric)
            for result in self.scored
            if (baselines := self._get_baselines(result))
            for metric in DECIDING_METRICS
        ]
        columns = ["dataset", "method", "classifier", "against", "metric"]
        return pd.DataFrame(rows, columns=[*columns, "difference", "low", "high", "p"])

    @cached_property
    def beats_chance(self) -> bool:
        """Whether any pipeline's AUC is above 0.5, after Holm's correction."""
        p_values = [
            inference.compute_chance_p_value(r.estimates["auc"], r.units) for r in self.scored
        ]
        return bool((inference.adjust_holm(p_values) < inference.ALPHA).any())

    @cached_property
    def selecting_result(self) -> PipelineResult | None:
        """The best pipeline that has a feature selection step, if any does."""
        return next((r for r in self.ranked if r.uses_selector), None)

    @property
    def selection(self) -> pd.Series:
        """The selection frequencies of `selecting_result`."""
        result = self.selecting_result
        return pd.Series(dtype=float) if result is None else result.selection_frequencies

    def tabulate_predictions(self) -> list[pd.DataFrame]:
        """Return, for each pipeline that did not fail, a row per tested sample and repeat."""
        table, splits = self.study.table, self.study.splits
        tests = {
            (r, f): test for r, folds in enumerate(splits) for f, (_, test) in enumerate(folds)
        }
        rows = np.concatenate(list(tests.values()))
        repeats, folds = np.repeat(list(tests), list(map(len, tests.values())), axis=0).T
        classes = pd.Index(table.classes)
        common = {
            "repeat": repeats + 1,
            "fold": folds + 1,
            "row": rows + 1,
            "sample": table.features.index.astype(str)[rows],
            **({} if table.groups is None else {"group": table.groups.astype(str).array[rows]}),
            "label": classes[table.y[rows]],
        }
        frames = []
        for result in self.scored:
            held_out = HeldOutFold.concatenate(result.folds)
            scores = {f"score/{name}": held_out.scores[:, c] for c, name in enumerate(classes)}
            if len(classes) == 2:
                scores = {"score": held_out.scores[:, 1]}
            method, classifier = result.spec.key
            key = {"dataset": self.study.name, "method": method, "classifier": classifier}
            predicted = {"predicted": classes[held_out.predicted]}
            frames.append(pd.DataFrame(key | common | predicted | scores))
        return frames

    def _get_baselines(self, result: PipelineResult) -> list[PipelineResult]:
        """Return ``none`` with the same classifier, or with each if the method has its own."""
        spec = result.spec
        return [
            other
            for other in self.scored
            if other.spec.method_name == BASELINE != spec.method_name
            and (
                other.spec.classifier_name == spec.classifier_name
                or not spec.method.takes_classifier
            )
        ]

    def _compute_difference(
        self, result: PipelineResult, baselines: list[PipelineResult], metric: str
    ) -> tuple:
        differences = [result.compute_difference(baseline, metric) for baseline in baselines]
        gains = np.nan_to_num([d.value * get_metric_sign(metric) for d in differences], nan=np.inf)
        index = int(gains.argmin())
        smallest = differences[index]
        # To count as better, a pipeline must beat each of its baselines.
        p = np.fmax.reduce([each.p for each in differences]) if gains[index] > 0 else smallest.p
        key = self.study.name, *result.spec.key, baselines[index].spec.classifier_name
        return *key, metric, smallest.value, smallest.low, smallest.high, p


def get_metric_sign(metric: str) -> int:
    return -1 if metric == "brier" else 1
