"""`AutoClassifier` as a method."""

from typing import Any

from skewtune.pipelines.auto import AutoClassifier
from skewtune.pipelines.method import Method
from skewtune.pipelines.spec import PipelineSpec


def _create_estimator(spec: PipelineSpec, seed: int) -> AutoClassifier:
    options: dict[str, Any] = {"budget": spec.budget} if spec.budget else {}
    return AutoClassifier(
        assay=spec.assay,
        n_features=None if isinstance(spec.n_features, str) else spec.n_features,
        covariates=spec.covariates,
        random_state=seed,
        verbose=False,
        **options,
    )


AUTO = Method("an automatically weighted ensemble", estimator=_create_estimator)
