"""Spectral-SMOTE, tuned by PRMPA for each classifier (Qin et al., 2024)."""

from skewtune.algorithms.learners import Classifier
from skewtune.algorithms.samplers.spectral_smote import SpectralSMOTE
from skewtune.pipelines.data import PreparedData
from skewtune.pipelines.method import Method
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.objectives.spectral import SpectralObjective


def create_objective(
    data: PreparedData, classifier: Classifier, max_clusters: int | None = None
) -> SpectralObjective:
    return SpectralObjective(
        data.features,
        data.y,
        folds=data.folds,
        classifier=classifier,
        seed=data.seed,
        max_clusters=max_clusters,
    )


SPECTRAL_SMOTE = Method(
    "PRMPA-Spectral-SMOTE",
    sampler=SpectralSMOTE,
    objective=create_objective,
    search_config=SearchConfig("prmpa", budget=300, seed=0, population_size=10),
)
