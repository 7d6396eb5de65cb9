"""The outer folds of ``fit``, and what they say about each feature."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from skewtune.algorithms.preprocessing.preparer import NUMBER
from skewtune.experiments.evaluation import importance
from skewtune.experiments.evaluation.analysis import Analysis
from skewtune.experiments.evaluation.explanation import MAX_PERTURBED_COLUMNS, AdditiveExplainer
from skewtune.experiments.evaluation.pipeline_result import PipelineResult
from skewtune.experiments.evaluation.study import fit_and_test
from skewtune.pipelines import FittedPipeline

SHOWN_FEATURE_COUNT = 20

_MAX_DESCRIBED_ROWS = 1000
_MAX_STAND_INS = 3
_MIN_STAND_IN_CORRELATION = 0.8


@dataclass(frozen=True, eq=False)
class OuterFolds(Analysis):
    """The records of ``Study.run_fold``, with importances and slopes on the first repeat."""

    #: "permutation" or "separation".
    importance_measure: str

    def list_jobs(self) -> list[dict[str, int]]:
        return self.list_folds()

    def run_job(self, repeat: int, fold: int) -> pd.DataFrame:
        data, test = (
            self.study.get_training_data(repeat, fold),
            self.get_test_features(repeat, fold),
        )
        record, pipeline = fit_and_test(self.spec, data, test)
        record |= {"features": [], "importances": np.empty(0), "slopes": np.empty(0)}
        if pipeline is not None and repeat == 0:
            explainer = AdditiveExplainer.fit(pipeline, data.features, data.y)
            y = self.study.table.y[self.study.splits[repeat][fold][1]]
            if self.importance_measure == "permutation":
                values = importance.compute_permutation_importances(
                    pipeline, data.features, test, y
                )
            else:
                values = importance.compute_separation_importances(explainer, test, y)
            record |= {
                "features": explainer.feature_names,
                "importances": values.reindex(explainer.feature_names).to_numpy(),
                "slopes": importance.get_feature_slopes(explainer).ravel(),
            }
        return pd.DataFrame([record]).assign(repeat=repeat, fold=fold)


class FeatureAnalysis:
    """The features of a `PipelineResult` of `OuterFolds`, and of the final ``pipeline``."""

    def __init__(
        self, result: PipelineResult, pipeline: FittedPipeline, explainer: AdditiveExplainer
    ) -> None:
        self.table, self.spec = result.study.table, result.spec
        self.pipeline, self.explainer = pipeline, explainer
        self.columns = self.table.features.columns
        self.selection_frequencies = result.selection_frequencies
        fits = result.fits[result.fits["repeat"] == 0]
        #: Of shape (folds, features), and 0 where a fold's model lacks the feature.
        self.importances = np.zeros((len(fits), len(self.columns)))
        #: Of shape (folds + 1, features, outputs), the final model last; NaN where undefined.
        self.slopes = np.full((len(fits) + 1, len(self.columns), explainer.means.shape[1]), np.nan)
        for fold, fit in enumerate(fits.itertuples()):
            indices = self.columns.get_indexer(fit.features)
            self.importances[fold, indices] = fit.importances
            self.slopes[fold, indices] = fit.slopes.reshape(len(indices), -1)
        self.final_indices = self.columns.get_indexer(explainer.feature_names)
        self.slopes[-1, self.final_indices] = importance.get_feature_slopes(explainer)

    def tabulate_features(self) -> pd.DataFrame:
        """Return ``features.csv``: the features that the final model or any fold's model uses."""
        frequencies = self.selection_frequencies.reindex(self.columns, fill_value=0.0)
        if self.selection_frequencies.empty:
            frequencies[:] = 1.0
        # The saved model's own slope, or else that of the folds' models.
        slopes = np.where(
            np.isnan(self.slopes[-1]), np.nansum(self.slopes, axis=0), self.slopes[-1]
        )
        direction: Any = pd.array(np.sign(slopes[:, 0]).astype(int), "Int64")
        if slopes.shape[1] > 1:
            direction = np.array(self.table.classes, dtype=object)[slopes.argmax(axis=1)]
        direction[np.isnan(self.slopes).all(axis=(0, 2))] = None
        frame = pd.DataFrame(
            {
                "feature": self.columns,
                "importance": self.importances.mean(axis=0),
                "direction": direction,
                "selection_frequency": frequencies.to_numpy(),
            }
        )
        is_used = (frame["selection_frequency"] > 0) | self.columns.isin(
            self.explainer.feature_names
        )
        order = ["importance", "selection_frequency"]
        return frame[is_used].sort_values(order, ascending=False, ignore_index=True)

    def describe_features(self, features: pd.DataFrame) -> dict[str, Any]:
        """Return the report's data on the first rows of ``tabulate_features``."""
        is_relevant = (features["importance"] > 0) | features["feature"].isin(
            self.explainer.feature_names
        )
        shown = features[is_relevant].head(SHOWN_FEATURE_COUNT)
        names = shown["feature"].tolist()
        sample = self.table.features.iloc[:: -(-len(self.table.y) // _MAX_DESCRIBED_ROWS)]
        top_count = int(np.clip(len(features) // 3, 1, SHOWN_FEATURE_COUNT))
        cutoffs = np.sort(self.importances, axis=1)[:, [-top_count]]
        is_top = (self.importances >= cutoffs) & (self.importances > 0)
        stand_ins = self._find_stand_ins(names, sample)
        model_features = set(self.explainer.feature_names)
        rows = [
            row
            | {
                "direction": None,
                "direction_text": self._describe_direction(
                    row["feature"], row["direction"], sample
                ),
                "top_frequency": is_top[:, self.columns.get_loc(row["feature"])].mean(),
                "is_in_model": row["feature"] in model_features,
                "stand_ins": stand_ins.get(row["feature"], {}),
            }
            for row in shown.to_dict("records")
        ]
        largest = max(shown["importance"].abs().max(), 1e-6)
        return {
            "count": len(features),
            "top_count": top_count,
            "digits": max(3, 2 - int(np.floor(np.log10(largest)))),
            "rows": rows,
            "odds_ratios": self._list_odds_ratios(names, sample),
        }

    def _describe_direction(self, name: str, direction: Any, sample: pd.DataFrame) -> str:
        classes, explainer = self.table.classes, self.explainer
        if sample[name].dtype.kind in "iuf":
            if pd.isna(direction) or not direction:
                return ""
            if len(classes) > 2:
                return f"higher favours {direction}"
            return f"{'higher' if direction > 0 else 'lower'} favours {classes[1]}"
        if name not in explainer.feature_names:
            return ""
        rows = sample[sample[name].notna()].drop_duplicates(name)
        if rows.empty:
            return ""
        contributions = explainer.compute_contributions(rows)[
            :, explainer.feature_names.index(name)
        ]
        row, output = np.unravel_index(contributions.argmax(), contributions.shape)
        return f"{rows[name].iloc[row]} favours {classes[output - contributions.shape[1]]}"

    def _find_stand_ins(
        self, names: list[str], sample: pd.DataFrame
    ) -> dict[str, dict[str, float]]:
        """Return the numeric features that correlate most with each of ``names``."""
        numbers = sample.select_dtypes("number")
        targets = numbers.columns.get_indexer(names)
        targets = targets[targets >= 0]
        if not len(targets):
            return {}
        covariates = [name for name in self.spec.covariates if name in numbers]
        spec = replace(
            self.spec, n_features="all", assay=self.pipeline.assay, covariates=covariates
        )
        preparer = spec.create_preparer()
        X = preparer.fit_transform(numbers)[:, : numbers.shape[1]]
        correlations = X[:, targets].T @ X / len(X)
        correlations[np.arange(len(targets)), targets] = 0
        stand_ins = {}
        for target, row in zip(targets, correlations, strict=True):
            strong = np.flatnonzero(np.abs(row) >= _MIN_STAND_IN_CORRELATION)
            strongest = strong[np.argsort(-np.abs(row[strong]), kind="stable")[:_MAX_STAND_INS]]
            stand_ins[numbers.columns[target]] = {numbers.columns[i]: row[i] for i in strongest}
        return stand_ins

    def _list_odds_ratios(self, names: list[str], sample: pd.DataFrame) -> list[dict[str, Any]]:
        """Return a linear two-class model's odds ratios for the terms of the features ``names``."""
        explainer, preparer = self.explainer, self.explainer.preparer
        # Among thousands of terms, every odds ratio rounds to 1.
        is_narrow = len(explainer.indices) <= MAX_PERTURBED_COLUMNS
        if not (explainer.is_linear and is_narrow and len(self.table.classes) == 2):
            return []
        terms, X = preparer.get_feature_names_out(), preparer.transform(sample)
        positions = np.split(np.arange(len(explainer.indices)), explainer.starts[1:])
        by_feature = dict(zip(explainer.feature_names, positions, strict=True))
        assay_columns = set(preparer.feature_names_in_[preparer.assay_.columns])
        rows = []
        for name in (name for name in names if name in by_feature):
            fold_slopes = self.slopes[:-1, self.columns.get_loc(name), 0]
            for rank, position in enumerate(by_feature[name]):
                index = explainer.indices[position]
                step = 1.0
                if preparer.kinds_[index] == NUMBER and name in assay_columns:
                    step, contrast = X[:, index].std(), "1 SD, after the assay transform"
                elif preparer.kinds_[index] == NUMBER and sample[name].nunique() == 2:
                    step = np.ptp(X[:, index])
                    contrast = f"{sample[name].max():g} against {sample[name].min():g}"
                elif preparer.kinds_[index] == NUMBER:
                    contrast = f"1 SD ({preparer.spreads_[index]:.3g})"
                elif len(np.unique(X[:, index])) > 2:
                    contrast = "1 SD of the encoded level"
                else:
                    contrast = "yes against no"
                bounds = [np.fmin.reduce(fold_slopes), np.fmax.reduce(fold_slopes)]
                slopes = [explainer.slopes[position, 0], *(bounds if rank == 0 else [np.nan] * 2)]
                ratios = dict(
                    zip(("value", "low", "high"), np.exp(step * np.array(slopes)), strict=True)
                )
                rows.append({"term": terms[index], "contrast": contrast, **ratios})
        return rows
