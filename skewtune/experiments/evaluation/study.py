"""One table, its outer folds, and the pipelines that are fitted and tested on them."""

import json
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from skewtune.algorithms.folds import Split, make_stratified_splits
from skewtune.algorithms.learners import Classifier
from skewtune.algorithms.validation import check_number
from skewtune.experiments.statistics.scores import HeldOutFold
from skewtune.pipelines.data import TrainingData
from skewtune.pipelines.fitted import FittedPipeline
from skewtune.pipelines.fitting import fit_pipeline
from skewtune.pipelines.method import Method
from skewtune.pipelines.spec import PipelineSpec
from skewtune.tables import Table

MAX_FOLDS = MAX_REPEATS = 100


def create_specs(
    methods: Iterable[Method], classifiers: Mapping[str, Classifier], **options: Any
) -> list[PipelineSpec]:
    """Pair every method with every classifier, and end with the methods that bring their own."""
    methods = list(methods)
    paired = [
        PipelineSpec(method, classifier, classifier_name=name, **options)
        for name, classifier in classifiers.items()
        for method in methods
        if method.takes_classifier
    ]
    return paired + [PipelineSpec(m, **options) for m in methods if not m.takes_classifier]


def derive_seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0] >> 1)


def make_repeated_splits(table: Table, folds: int, repeats: int, seed: int) -> list[list[Split]]:
    """Return each repeat's folds. More repeats leave the earlier ones as they were."""
    check_number("folds", folds, 2, MAX_FOLDS, integer=True)
    check_number("repeats", repeats, 1, MAX_REPEATS, integer=True)
    check_number("seed", seed, 0, 2**32 - 1, integer=True)
    labels = np.array(table.classes)[table.y]
    groups = get_group_codes(table)
    splits = [
        make_stratified_splits(labels, folds, groups=groups, seed=derive_seed(seed, repeat))
        for repeat in range(repeats)
    ]
    # Groups of mixed classes may allow fewer folds in one repeat than in another.
    min_fold_count = min(map(len, splits))
    if min_fold_count < max(map(len, splits)):
        return make_repeated_splits(table, min_fold_count, repeats, seed)
    return splits


def get_group_codes(table: Table) -> np.ndarray | None:
    return None if table.groups is None else pd.factorize(table.groups)[0]


def create_training_data(table: Table, seed: int) -> TrainingData:
    """Return all of a table's rows as training data."""
    return TrainingData(table.features, table.y, get_group_codes(table), seed)


@dataclass(frozen=True, eq=False)
class Study:
    """Everything that a worker needs to fit and test one fold."""

    #: Unique within a run.
    name: str
    table: Table
    specs: Sequence[PipelineSpec]
    splits: Sequence[Sequence[Split]]
    seed: int

    def get_training_data(self, repeat: int, fold: int) -> TrainingData:
        """Return a fold's training rows, which are all that its pipelines see.

        Every fold has the study's seed, so ``fit_model`` on those rows gives the same pipeline.
        """
        return create_training_data(self.table, self.seed).take(self.splits[repeat][fold][0])

    def run_fold(
        self, repeat: int, fold: int, indices: Iterable[int] | None = None
    ) -> pd.DataFrame:
        """Fit the specs at ``indices``, by default all. Return a row per spec, failed ones too."""
        data = get_cached_training_data(self, repeat, fold)
        test_features = self.table.features.take(self.splits[repeat][fold][1])
        specs = self.specs if indices is None else [self.specs[index] for index in indices]
        records = [fit_and_test(spec, data, test_features)[0] for spec in specs]
        return pd.DataFrame(records).assign(repeat=repeat, fold=fold)

    def get_held_out_folds(self, fits: pd.DataFrame) -> list[list[HeldOutFold]]:
        """Turn one spec's rows of ``run_fold``, in order, into each repeat's tested folds."""
        repeats: list[list[HeldOutFold]] = [[] for _ in self.splits]
        for fit in fits.itertuples():
            y = self.table.y[self.splits[fit.repeat][fit.fold][1]]
            scores = fit.scores.reshape(len(y), -1)
            repeats[fit.repeat].append(HeldOutFold(y, fit.predicted, scores, fit.probabilities))
        return repeats


@lru_cache(maxsize=1)
def get_cached_training_data(study: Study, repeat: int, fold: int) -> TrainingData:
    """Let a process's consecutive jobs on one fold share its preprocessing."""
    return study.get_training_data(repeat, fold)


def fit_and_test(
    spec: PipelineSpec, data: TrainingData, test_features: pd.DataFrame
) -> tuple[dict[str, Any], FittedPipeline | None]:
    """Return the record of one spec on one fold, and its pipeline unless it raised an error."""
    record: dict[str, Any] = {
        "method": spec.method_name,
        "classifier": spec.classifier_name,
        "predicted": np.empty(0, np.int16),
        "scores": np.empty(0),
        "probabilities": False,
        "selected": [],
        "notes": [],
        "tuning_score": np.nan,
        "best_params": "{}",
        "error": "",
    }
    start = time.process_time()
    pipeline: FittedPipeline | None
    with warnings.catch_warnings(record=True, action="ignore") as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            pipeline = fit_pipeline(spec, data)
            record |= _test_pipeline(pipeline, test_features, data.y.max() + 1)
        except Exception as error:  # A user's pipeline may raise anything; the others continue.
            pipeline = None
            record["error"] = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    if caught:
        record["notes"].append("stopped before it had converged")
    return record | {"cpu_seconds": time.process_time() - start}, pipeline


def _test_pipeline(
    pipeline: FittedPipeline, features: pd.DataFrame, class_count: int
) -> dict[str, Any]:
    predicted, scores = pipeline.classify(features)
    if scores.shape != (len(features), class_count) or not np.isfinite(scores).all():
        raise ValueError("the model did not give a finite score for every row and class")
    if predicted.shape != (len(features),) or not np.isin(predicted, range(class_count)).all():
        raise ValueError("the model did not predict one class for every row")
    selected = pipeline.selected_columns
    return {
        "predicted": predicted.astype(np.int16),
        "scores": scores.ravel(),
        "probabilities": pipeline.gives_probabilities,
        "selected": selected if pipeline.selects_features else [],
        "notes": list(pipeline.notes),
        "tuning_score": pipeline.tuning_score,
        "best_params": json.dumps(pipeline.best_params, default=str),
    }
