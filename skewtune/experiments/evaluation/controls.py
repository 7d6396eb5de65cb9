"""Refits that test a pipeline: on the covariates alone, on unseen levels, on permuted labels."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from skewtune.algorithms.folds import Split, make_stratified_splits
from skewtune.algorithms.metrics import compute_auc
from skewtune.experiments.evaluation.analysis import Analysis, get_uncalibrated_spec
from skewtune.experiments.evaluation.pipeline_result import PipelineResult
from skewtune.experiments.evaluation.strata import Strata, compute_stratified_auc, score_levels
from skewtune.experiments.evaluation.study import (
    create_training_data,
    derive_seed,
    fit_and_test,
    get_group_codes,
)
from skewtune.experiments.statistics.cohort import Cohort
from skewtune.experiments.statistics.curves import compute_curves
from skewtune.experiments.statistics.inference import count_independent_units
from skewtune.experiments.statistics.scores import HeldOutFold
from skewtune.pipelines.data import TrainingData
from skewtune.pipelines.spec import PipelineSpec

_GAIN_METRICS = ("auc", "average_precision", "mcc", "brier")
_MAX_LEVEL_FOLDS = 5
_MIN_TRAINING_UNITS = 3


class CovariateBaseline(Analysis):
    """The same pipeline on the covariates alone, in the same outer folds."""

    def list_jobs(self) -> list[dict[str, int]]:
        has_other_features = 0 < len(self.spec.covariates) < self.study.table.features.shape[1]
        return self.list_folds() if has_other_features else []

    def run_job(self, repeat: int, fold: int) -> pd.DataFrame:
        train, test = self.study.splits[repeat][fold]
        features = self.study.table.features[list(self.spec.covariates)]
        data = replace(create_training_data(self.study.table, self.study.seed), features=features)
        spec = replace(self.spec, n_features="all", assay="none", covariates=())
        record, _ = fit_and_test(spec, data.take(train), features.take(test))
        return pd.DataFrame([record]).assign(repeat=repeat, fold=fold)

    def describe_results(self, fits: pd.DataFrame, result: PipelineResult) -> dict[str, Any] | None:
        """Return the baseline's scores, and the paired gain of ``result`` over them."""
        if fits.empty or (baseline := PipelineResult(self.study, self.spec, fits)).failed:
            return None
        is_binary = len(self.study.table.classes) == 2
        curves = is_binary and compute_curves(baseline.folds, 1, len(baseline.repeats))
        return {
            "columns": self.spec.covariates,
            "scores": baseline.scores,
            "differences": {
                metric: asdict(result.compute_difference(baseline, metric))
                for metric in _GAIN_METRICS
            },
            "curves": curves and curves | {"label": "Covariates alone"},
        }


@dataclass(frozen=True, eq=False)
class HeldOutLevels(Analysis):
    """The pipeline trained without some levels of a column, and tested on those."""

    strata: Strata

    @property
    def name(self) -> str:
        # The table's fingerprint does not cover the sheet.
        return f"HeldOutLevels {hashlib.sha256(self.strata.codes.tobytes()).hexdigest()[:12]}"

    @cached_property
    def splits(self) -> list[Split]:
        """Up to five splits by level, without those whose training rows lack a class."""
        table, codes = self.study.table, self.strata.codes
        fold_count = min(len(self.strata.levels), _MAX_LEVEL_FOLDS)
        groups, splits = get_group_codes(table), []
        for train, test in (
            GroupKFold(fold_count).split(codes, None, codes) if fold_count > 1 else ()
        ):
            if groups is not None:
                train = train[~np.isin(groups[train], groups[test])]
            training_groups = None if groups is None else groups[train]
            units = count_independent_units(table.y[train], training_groups, len(table.classes))
            if units.min() >= _MIN_TRAINING_UNITS:
                splits.append((train, test))
        return splits

    def list_jobs(self) -> list[dict[str, int]]:
        return [{"fold": fold} for fold in range(len(self.splits))]

    def run_job(self, fold: int) -> pd.DataFrame:
        train, test = self.splits[fold]
        data = create_training_data(self.study.table, self.study.seed)
        record, _ = fit_and_test(self.spec, data.take(train), data.features.take(test))
        return pd.DataFrame([record]).assign(fold=fold)

    def describe_results(self, fits: pd.DataFrame) -> dict[str, Any] | None:
        """Return each held-out level's scores, and the AUC over pairs that one model scored."""
        if fits.empty or (fits := fits[fits["error"] == ""]).empty:
            return None
        table, tests = self.study.table, [self.splits[fold][1] for fold in fits["fold"]]
        rows = np.concatenate(tests)
        predictions = HeldOutFold(
            table.y[rows],
            np.concatenate(fits["predicted"].tolist()),
            np.concatenate(fits["scores"].tolist()).reshape(len(rows), -1),
        )
        cohort = Cohort.from_rows(predictions, rows, get_group_codes(table))
        fold_codes = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
        return {
            "levels": score_levels(cohort, self.strata)["levels"],
            "auc": compute_stratified_auc(cohort, fold_codes),
        }


@dataclass(frozen=True, eq=False)
class PermutationTest(Analysis):
    """One repeat of the cross-validation for each permutation of the labels.

    The statistic is the highest mean AUC among ``candidates``, so the test allows for having chosen
    ``spec`` from them. Permutation 0 is the identity.
    """

    candidates: Sequence[PipelineSpec]
    permutation_count: int

    def list_jobs(self) -> list[dict[str, int]]:
        job_count = self.permutation_count + 1 if self.permutation_count else 0
        return [{"permutation": index} for index in range(job_count)]

    def run_job(self, permutation: int) -> pd.DataFrame:
        table, seed, splits = self.study.table, self.study.seed, self.study.splits[0]
        y, groups = table.y, get_group_codes(table)
        if permutation:
            y = permute_labels(y, groups, np.random.default_rng([seed, permutation]))
            splits = make_stratified_splits(
                y, len(splits), groups=groups, seed=derive_seed(seed, 0)
            )
        data = TrainingData(table.features, y, groups, seed)
        aucs = np.full((len(splits), len(self.candidates)), 0.5)
        for fold, (train, test) in enumerate(splits):
            training, features = data.take(train), table.features.take(test)
            for index, spec in enumerate(self.candidates):
                record, pipeline = fit_and_test(get_uncalibrated_spec(spec), training, features)
                if pipeline is not None:
                    aucs[fold, index] = compute_auc(
                        y[test], record["scores"].reshape(len(test), -1)
                    )
        return pd.DataFrame({"auc": [aucs.mean(axis=0).max()]})

    def describe_results(self, results: pd.DataFrame) -> dict[str, Any] | None:
        if results.empty:
            return None
        observed, *null_aucs = results["auc"]
        exceeding_count = sum(auc >= observed - 1e-12 for auc in null_aucs)
        return {
            "auc": observed,
            "null_aucs": null_aucs,
            "exceeding_count": exceeding_count,
            "p": (exceeding_count + 1) / (len(null_aucs) + 1),
            "pipeline_count": len(self.candidates),
        }


def permute_labels(
    y: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Permute labels between the groups of one class each, and within the groups of several."""
    if groups is None:
        return rng.permutation(y)
    # Sorting by group with random ties shuffles each group's rows.
    permuted = np.empty_like(y)
    permuted[np.argsort(groups, kind="stable")] = y[np.lexsort((rng.random(len(y)), groups))]
    bounds = pd.Series(y).groupby(groups).agg(["min", "max"]).to_numpy()
    is_pure, group_labels = bounds[:, 0] == bounds[:, 1], bounds[:, 0].copy()
    group_labels[is_pure] = rng.permutation(group_labels[is_pure])
    return np.where(is_pure[groups], group_labels[groups], permuted)
