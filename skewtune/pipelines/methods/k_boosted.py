"""K-Boosted C5.0, with its distance factor and number of trees tuned (Zhang et al., 2019)."""

from skewtune.algorithms.classifiers.c50 import C50Classifier
from skewtune.algorithms.samplers.border import BorderUnderSampler
from skewtune.pipelines.method import Method
from skewtune.search.objectives.k_boosted import KBoostedObjective

K_BOOSTED = Method(
    "K-Boosted C5.0",
    sampler=lambda random_state, eta, trials: BorderUnderSampler(
        eta=eta, random_state=random_state
    ),
    classifier=lambda random_state, eta, trials: C50Classifier(trials=trials),
    objective=lambda data, _: KBoostedObjective(
        data.features, data.y, folds=data.folds, seed=data.seed
    ),
    score_metrics=("mcc",),
)
