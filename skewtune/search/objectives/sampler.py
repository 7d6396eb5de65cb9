"""The objective for any sampler: resample each inner fold, classify, and pool the F1."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from skewtune.algorithms import metrics
from skewtune.algorithms.inner_folds import Fold
from skewtune.algorithms.learners import Classifier, fit_predict
from skewtune.search.objective import Objective
from skewtune.search.spaces.space import Dimension, ParameterSpace


class SamplerObjective(Objective):
    """Score ``sampler(random_state=seed, **config)`` by the F1 of the rarer class, or macro F1."""

    def __init__(
        self,
        sampler: Callable[..., Any],
        space: Mapping[str, Dimension],
        folds: Sequence[Fold],
        classifier: Classifier,
        seed: int,
    ) -> None:
        self._sampler, self._folds, self._classifier, self._seed = sampler, folds, classifier, seed
        self._class_sizes = np.bincount(np.concatenate([fold.y_test for fold in folds]))
        self.spaces, self.n_folds = [ParameterSpace(space)], len(folds)
        self.score_name = "F1" if len(self._class_sizes) == 2 else "macro F1"

    def evaluate(self, swarm: int, configs: Sequence[Mapping[str, Any]]) -> np.ndarray:
        return np.array([self._score_config(config) for config in configs], dtype=float)

    def _score_config(self, config: Mapping[str, Any]) -> float:
        sizes = self._class_sizes
        counts = np.zeros((len(sizes), len(sizes)), dtype=np.int64)
        for fold in self._folds:
            sampler = self._sampler(random_state=self._seed, **config)
            X, y = sampler.fit_resample(fold.X_train.copy(), fold.y_train.copy())
            predicted = fit_predict(self._classifier, X, y, fold.X_test, seed=self._seed)
            counts += metrics.compute_confusion(fold.y_test, predicted, len(sizes))
        is_second_larger = len(sizes) == 2 and sizes[1] > sizes[0]
        return float(metrics.compute_f1(counts[::-1, ::-1] if is_second_larger else counts))
