"""Held-out performance against the number of features and of training samples."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from skewtune.algorithms.inner_folds import Fold
from skewtune.experiments.evaluation.analysis import Analysis, get_uncalibrated_spec
from skewtune.experiments.evaluation.pipeline_result import PipelineResult
from skewtune.experiments.evaluation.study import fit_and_test, get_group_codes
from skewtune.experiments.statistics import inference
from skewtune.experiments.statistics.scores import HeldOutFold, estimate_metrics
from skewtune.pipelines.auto import AutoClassifier
from skewtune.pipelines.data import TrainingData
from skewtune.pipelines.panels import rank_columns
from skewtune.pipelines.spec import PipelineSpec

CURVE_METRICS = ("auc", "average_precision")

_PANEL_SIZES = (1, 2, 3, 5, 10, 20, 50, 100)
_TYPICAL_PANEL_SIZE = 10
_TRAINING_PERCENTAGES = (75, 50, 25)
_MIN_TRAINING_UNITS = 4
_BUDGET_DIVISOR = 10
_MIN_BUDGET = 3


#: Training data, and the held-out features that go with its columns.
type _Task = tuple[TrainingData, pd.DataFrame]


class _SizeCurve(Analysis):
    """A job per fold of the first repeat, with a record per ``size``."""

    def fit_sizes(self, spec: PipelineSpec, tasks: Mapping[int, _Task]) -> pd.DataFrame:
        """Fit ``spec`` for each size, as cheaply as a ranking of the held-out rows allows.

        There is no calibration, and a search has a tenth of its budget. `AutoClassifier` chooses
        its members and their weights on the first task alone.
        """
        spec = get_uncalibrated_spec(spec)
        if spec.method.runs_search:
            budget = spec.budget or spec.method.search_config.budget
            spec = replace(spec, budget=max(budget // _BUDGET_DIVISOR, min(budget, _MIN_BUDGET)))
        records: list[dict[str, Any]] = []
        tuned_model = None
        for size, (data, test_features) in tasks.items():
            if tuned_model is None:
                record, pipeline = fit_and_test(spec, data, test_features)
                if pipeline is not None and isinstance(pipeline.model, AutoClassifier):
                    tuned_model = pipeline.model
            else:
                model = tuned_model.refit(data.features, data.y, data.groups)
                record = records[-1] | {"scores": model.predict_proba(test_features).ravel()}
            records.append(record | {"size": size, "sample_count": len(data.y)})
        return pd.DataFrame(records)

    def score_sizes(self, fits: pd.DataFrame, result: PipelineResult) -> dict[int, Any]:
        """Return the scores of each size that was fitted in every fold."""
        scores = {}
        for size, rows in fits.groupby("size") if len(fits) else ():
            if len(rows) == len(self.study.splits[0]) and (rows["error"] == "").all():
                folds = self.study.get_held_out_folds(rows.assign(repeat=0))[0]
                scores[size] = _score_rankings(folds, result.units)
        return scores


class PanelCurve(_SizeCurve):
    """The pipeline on the first features of each training fold's ranking."""

    def list_jobs(self) -> list[dict[str, int]]:
        has_choice = self._candidate_count > 1
        return [{"fold": fold} for fold in range(len(self.study.splits[0])) if has_choice]

    @property
    def _candidate_count(self) -> int:
        return self.study.table.features.shape[1] - len(self.spec.covariates)

    def run_job(self, fold: int) -> pd.DataFrame:
        data, (train, test) = self.study.get_training_data(0, fold), self.study.splits[0][fold]
        prepared = data.prepare(replace(self.spec, n_features=_PANEL_SIZES[-1]).create_preparer())
        preparer = prepared.preparer
        assert preparer is not None
        X_test, y_test = (
            preparer.transform(self.get_test_features(0, fold)),
            self.study.table.y[test],
        )
        covariates, ranked = rank_columns(
            Fold(train, test, prepared.X, data.y, X_test, y_test, preparer),
            tuple(self.spec.covariates),
        )
        max_size = min(self._candidate_count, _PANEL_SIZES[-1])
        sizes = {min(size, max_size) for size in _PANEL_SIZES}
        tasks = {}
        for size in sorted(sizes, key=lambda size: abs(size - _TYPICAL_PANEL_SIZE)):
            # The last point of a narrow table has every level of its text features.
            panel = ranked if size == self._candidate_count else ranked[:size]
            columns = np.sort(np.append(covariates, panel))
            training, test_features = (
                pd.DataFrame(X[:, columns]).add_prefix("x") for X in (prepared.X, X_test)
            )
            tasks[size] = replace(data, features=training), test_features
        spec = replace(self.spec, n_features="all", assay="none", covariates=())
        return self.fit_sizes(spec, tasks).assign(fold=fold)

    def describe_results(self, fits: pd.DataFrame, result: PipelineResult) -> list[dict[str, Any]]:
        """Return the points, which end with ``result`` itself if that is given every feature."""
        scores = self.score_sizes(fits, result)
        if self._candidate_count and not result.uses_selector:
            scores[self._candidate_count] = _score_rankings(result.repeats[0], result.units)
        return [{"feature_count": size, "scores": scores[size]} for size in sorted(scores)]


class LearningCurve(_SizeCurve):
    """The pipeline on nested, stratified parts of each training fold, with groups whole."""

    @property
    def _percentages(self) -> list[int]:
        table, fold_count = self.study.table, len(self.study.splits[0])
        units = inference.count_independent_units(table.y, get_group_codes(table))
        min_units = units.min() * (1 - 1 / fold_count)
        return [p for p in _TRAINING_PERCENTAGES if min_units * p / 100 >= _MIN_TRAINING_UNITS]

    def list_jobs(self) -> list[dict[str, int]]:
        return [{"fold": fold} for fold in range(len(self.study.splits[0])) if self._percentages]

    def run_job(self, fold: int) -> pd.DataFrame:
        data, test_features = self.study.get_training_data(0, fold), self.get_test_features(0, fold)
        parts = {size: data.take(_sample_units(data, size / 100)) for size in self._percentages}
        # A sample of groups that mix classes may lack one; that size is then left out.
        tasks = {
            size: (part, test_features)
            for size, part in parts.items()
            if len(np.unique(part.y)) == len(self.study.table.classes)
        }
        return self.fit_sizes(self.spec, tasks).assign(fold=fold)

    def describe_results(self, fits: pd.DataFrame, result: PipelineResult) -> list[dict[str, Any]]:
        """Return the points, which end with ``result`` itself."""
        points = [
            (fits.loc[fits["size"] == percentage, "sample_count"].mean(), scores)
            for percentage, scores in self.score_sizes(fits, result).items()
        ]
        full_size = np.mean([len(train) for train, _ in self.study.splits[0]])
        points.append((full_size, _score_rankings(result.repeats[0], result.units)))
        return [{"sample_count": round(count), "scores": scores} for count, scores in points]


def _sample_units(data: TrainingData, share: float) -> np.ndarray:
    """Return the rows of ``share`` of each class's groups, or of its rows."""
    units = np.arange(len(data.y)) if data.groups is None else data.groups
    labels = pd.Series(data.y).groupby(units).max().sample(frac=1, random_state=data.seed)
    by_class = labels.groupby(labels.to_numpy())
    is_sampled = by_class.cumcount() < share * by_class.transform("size")
    return np.flatnonzero(np.isin(units, labels.index[is_sampled]))


def _score_rankings(folds: list[HeldOutFold], units: np.ndarray) -> dict[str, inference.Interval]:
    """Score each fold's ranks, since uncalibrated scores of two folds are not comparable."""
    ranked = [replace(fold, scores=rankdata(fold.scores, axis=0) / len(fold.y)) for fold in folds]
    estimates = estimate_metrics([ranked], CURVE_METRICS)
    return inference.compute_intervals({name: estimates[name] for name in CURVE_METRICS}, units)
