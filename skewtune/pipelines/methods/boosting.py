"""Boosted trees that resample in each round."""

from skewtune.algorithms.classifiers.resampled_boosting import (
    RUSBoostClassifier,
    SMOTEBoostClassifier,
)
from skewtune.pipelines.method import Method

SMOTEBOOST = Method("SMOTEBoost", classifier=SMOTEBoostClassifier)
RUSBOOST = Method("RUSBoost", classifier=RUSBoostClassifier)
