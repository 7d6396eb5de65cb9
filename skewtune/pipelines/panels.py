"""Choosing how few features suffice, on inner folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skewtune.algorithms.calibration import Calibration, predict_class_scores
from skewtune.algorithms.inner_folds import Fold
from skewtune.algorithms.preprocessing.preparer import SELECTORS
from skewtune.pipelines.data import TrainingData
from skewtune.pipelines.spec import PipelineSpec

_PANEL_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30, 50, 100)
_FOLD_COUNT = 5


def get_panel_sizes(feature_count: int) -> list[int]:
    """Return the candidate panel sizes for a table of this many features, ascending."""
    return sorted({min(size, feature_count) for size in _PANEL_SIZES})


def find_minimal_panel_size(spec: PipelineSpec, data: TrainingData) -> int:
    """Return the smallest size whose held-out Brier score is within one standard error of the best.

    The standard error is that of the paired difference. Selection is refitted in each inner fold.
    Sizes are scored without resampling, by the spec's classifier or else by ``ridge``.
    """
    classifier = spec.classifier if spec.method.takes_classifier else "ridge"
    prepared = data.prepare(replace(spec, n_features=_PANEL_SIZES[-1]).create_preparer())

    def find_size() -> int:
        folds = prepared.make_folds(_FOLD_COUNT)
        rankings = [rank_columns(fold, spec.covariates) for fold in folds]
        sizes = get_panel_sizes(max(1, *(len(ranked) for _, ranked in rankings)))
        y = np.concatenate([fold.y_test for fold in folds])
        losses = np.empty((len(sizes), len(y)))
        for index, size in enumerate(sizes):
            fold_scores = []
            for fold, (covariates, ranked) in zip(folds, rankings, strict=True):
                columns = np.concatenate([covariates, ranked[:size]])
                model = data.create_classifier(classifier).fit(
                    fold.X_train[:, columns], fold.y_train
                )
                fold_scores.append(predict_class_scores(model, fold.X_test[:, columns]))
            scores = np.vstack(fold_scores)
            calibration = Calibration.fit(scores, y, margins=not hasattr(model, "predict_proba"))
            errors = calibration.probabilities(scores) - np.eye(scores.shape[1])[y]
            losses[index] = (errors**2).sum(axis=1)
        units = np.concatenate([fold.test for fold in folds])
        return sizes[
            find_first_sufficient(losses, units if data.groups is None else data.groups[units])
        ]

    return prepared.get_or_compute(None, ("size", id(classifier)), find_size)


def rank_columns(fold: Fold, covariates: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of a fold's covariate columns, and of the others in selection order."""
    preparer = fold.preparer
    is_covariate = np.isin(preparer.feature_names_in_[preparer.sources_], covariates)
    candidates = np.flatnonzero(~is_covariate)
    if len(candidates) > 1:
        select = SELECTORS[preparer.selector]
        candidates = candidates[select(fold.X_train[:, candidates], fold.y_train, len(candidates))]
    return np.flatnonzero(is_covariate), candidates


def find_first_sufficient(losses: np.ndarray, units: np.ndarray) -> int:
    """Return the first row of ``losses`` whose total is within one standard error of the lowest.

    ``losses`` has a column per sample, and ``units`` is each sample's independent group, from 0.
    """
    differences = losses - losses[losses.sum(axis=1).argmin()]
    by_unit = np.array([np.bincount(units, row) for row in differences])
    standard_errors = by_unit.std(axis=1, ddof=1) / np.sqrt(by_unit.shape[1])
    return int((by_unit.mean(axis=1) <= standard_errors).argmax())
