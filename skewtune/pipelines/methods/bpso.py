"""Undersampling by binary particle swarms (Yang et al., 2009)."""

from skewtune.algorithms.learners import Classifier
from skewtune.pipelines.data import PreparedData
from skewtune.pipelines.method import Method
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.objectives.committee import SWARM_OPTIONS, CommitteeObjective


def _create_objective(data: PreparedData, classifier: Classifier | None) -> CommitteeObjective:
    return CommitteeObjective(
        data.features, data.y, folds=data.folds, classifiers=classifier, seed=data.seed
    )


BPSO = Method(
    "particle swarm undersampling",
    objective=_create_objective,
    search_config=SearchConfig(
        "bpso", budget=3 * 100 * 150, seed=0, population_size=100, options=SWARM_OPTIONS
    ),
    selects_rows=True,
    score_metrics=("auc", "f1", "gmean"),
)
