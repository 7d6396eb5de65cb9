"""The conclusion for one table, in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from skewtune.experiments.comparison.assessment import Assessment, get_metric_sign
from skewtune.experiments.evaluation.pipeline_result import PipelineResult
from skewtune.pipelines.options import BASELINE
from skewtune.reports.summaries import describe_scores
from skewtune.reports.text import ALPHA, METRIC_TITLES, format_interval

_MAX_LISTED_PIPELINES = 10


@dataclass(frozen=True)
class Verdict:
    """What a comparison allows one to say about a table. Pipelines are (method, classifier)."""

    dataset: str
    headline: str
    details: tuple[str, ...]
    #: The pipelines that score significantly higher than their baseline, best first.
    winners: tuple[tuple[str, str], ...] = ()
    #: The recommended pipeline, which has the best score; None if no model beats guessing.
    choice: tuple[str, str] | None = None
    #: The pipelines that do not score significantly lower than ``choice``, best first.
    indistinguishable: tuple[tuple[str, str], ...] = ()
    #: What may invalidate the scores, such as confounding.
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.headline, *self.details, *self.warnings])


def build_verdict(assessment: Assessment, differences: pd.DataFrame) -> Verdict:
    """Conclude from one table's ``differences``, whose p-values have been adjusted."""
    name, metric = assessment.study.name, assessment.metric
    failed = [result for result in assessment.results if result.failed]
    failures = _list_pipelines("Failed and not scored", failed)
    if not assessment.scored:
        reason = f"{failed[0].spec.label} {failed[0].remarks[0]}."
        return Verdict(name, "No pipeline could be scored.", (reason, *failures))
    if not assessment.beats_chance:
        top = max(assessment.scored, key=lambda result: result.estimates["auc"].value)
        details = (
            f"The highest AUC, from {top.spec.label}, is {format_interval(top.scores['auc'])}, "
            "where 0.5 is guessing; with this many samples and models, chance can give that much.",
            "Either these features say little about the classes, or there are too few samples "
            "to show it. No pipeline can be recommended.",
        )
        return Verdict(name, "No model is clearly better than guessing.", details + failures)

    best, *others = assessment.ranked
    tied = assessment.indistinguishable
    tests = differences[differences["metric"] == metric].set_index(["method", "classifier"])
    gains = tests.loc[tests["p_holm"] < ALPHA, "difference"] * get_metric_sign(metric)
    winners = [result for result in assessment.ranked if gains.get(result.spec.key, 0) > 0]
    losers = [result for result in assessment.ranked if gains.get(result.spec.key, 0) < 0]
    lines = [
        f"It {describe_scores(best.scores, assessment.study.table.classes, metric)}.",
        *_list_pipelines(f"Indistinguishable from it by {METRIC_TITLES[metric]}", tied),
        *_list_pipelines("Clearly worse", [result for result in others if result not in tied]),
        *_list_pipelines(f"Significantly better than their baseline ({BASELINE})", winners),
    ]
    if not winners and len(tests):
        lines.append(f"No method scored significantly higher than the baseline ({BASELINE}).")
    lines += _list_pipelines(f"Significantly worse than their baseline ({BASELINE})", losers)
    return Verdict(
        name,
        f"The best pipeline is {best.spec.label}."
        if others
        else f"Only {best.spec.label} was scored.",
        (*lines, *failures),
        tuple(result.spec.key for result in winners),
        best.spec.key,
        tuple(result.spec.key for result in tied),
    )


def _list_pipelines(heading: str, results: Sequence[PipelineResult]) -> tuple[str, ...]:
    """Return one sentence, or none if ``results`` is empty."""
    labels = [result.spec.label for result in results[:_MAX_LISTED_PIPELINES]]
    remainder = f" and {len(results) - len(labels)} more" * (len(results) > len(labels))
    return (f"{heading}: {', '.join(labels)}{remainder}.",) if results else ()
