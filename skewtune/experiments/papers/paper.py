"""What a paper declares: its datasets, its runs on each, and the checks that it lacks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any, Self

import pandas as pd

from skewtune.algorithms.learners import Classifier
from skewtune.experiments.evaluation.study import (
    Study,
    create_specs,
    derive_seed,
    make_repeated_splits,
)
from skewtune.experiments.papers.datasets import Dataset
from skewtune.pipelines.data import TrainingData
from skewtune.pipelines.method import Method
from skewtune.tables import Table

PAPER_PROTOCOL, LEAK_FREE = "paper_protocol", "leak_free"
BOTH = (PAPER_PROTOCOL, LEAK_FREE)
COLUMNS = ("published", *BOTH)


@dataclass(frozen=True)
class Scope:
    """How much of a paper to run. The defaults are the paper's own."""

    seed: int = 0
    repeats: int | None = None
    budget: int | None = None
    classifiers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Run:
    """A study, and the columns of ``scores.csv`` that it fills."""

    columns: tuple[str, ...]
    study: Study


@dataclass(frozen=True)
class Ablation:
    """Variants to set against a reference method, on the folds and classifiers that they share."""

    question: str
    reference: str
    variants: tuple[str, ...]


type Runs = Callable[[Table, Scope], Iterator[Run]]


@dataclass(frozen=True)
class Paper:
    name: str
    title: str
    citation: str
    #: How each of our two columns is obtained, in a sentence or two.
    protocols: Mapping[str, str]
    datasets: Sequence[Dataset]
    runs: Runs
    ablation_runs: Runs
    ablations: Sequence[Ablation]
    proposed: str
    #: The methods that the paper ranks against each other.
    ranked: Sequence[str]
    classifiers: Sequence[str]
    #: The first is the headline.
    metrics: Sequence[str]
    #: Whether the paper's protocol leaks. If not, our two columns are the same.
    leaks: bool = True
    #: Whether the paper's AUC is evidently balanced accuracy.
    hard_label_auc: bool = False
    #: The paper's datasets that nobody else can get.
    private: Sequence[str] = ()
    #: Returns each sampler's CPU seconds on a table.
    timings: Callable[[Table, Scope], Mapping[str, float]] | None = None
    remarks: Sequence[str] = ()

    def read_published(self, name: str | None = None) -> pd.DataFrame:
        with (files(__package__) / "published" / f"{name or self.name}.csv").open() as file:
            return pd.read_csv(file)


class PaperStudy(Study):
    """A study under the papers' rules: no assay transform, calibration or fitted threshold."""

    @classmethod
    def create(
        cls,
        part: str,
        table: Table,
        scope: Scope,
        methods: Mapping[str, Method],
        classifiers: Mapping[str, Classifier] | None = None,
        *,
        folds: int,
        repeats: int = 1,
        **preprocessing: Any,
    ) -> Self:
        """Pair methods with the classifiers in scope. By default, all features keep their scale."""
        specs = create_specs(
            [replace(method, name=name) for name, method in methods.items()],
            {
                name: classifier
                for name, classifier in (classifiers or {}).items()
                if name in scope.classifiers or not scope.classifiers
            },
            rule="method",
            informative_missing=False,
            calibrate=False,
            assay="none",
            budget=scope.budget,
            **{"scale": False, "n_features": "all"} | preprocessing,
        )
        repeats = min(repeats, scope.repeats or repeats)
        splits = make_repeated_splits(table, folds, repeats, scope.seed)
        return cls(f"{table.name} {part}", table, specs, splits, scope.seed)

    def get_training_data(self, repeat: int, fold: int) -> TrainingData:
        data = super().get_training_data(repeat, fold)
        return replace(data, seed=derive_seed(self.seed, repeat, fold, 1))
