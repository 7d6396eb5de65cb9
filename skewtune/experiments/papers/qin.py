"""Qin et al. (2024): mRMR, then Spectral-SMOTE tuned by PRMPA."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from skewtune.algorithms.inner_folds import Fold
from skewtune.algorithms.learners import Classifier
from skewtune.algorithms.preprocessing.preparer import TablePreparer
from skewtune.experiments.papers.datasets import SCIKIT_FEATURE, Dataset
from skewtune.experiments.papers.paper import (
    BOTH,
    LEAK_FREE,
    PAPER_PROTOCOL,
    Ablation,
    Paper,
    PaperStudy,
    Run,
    Scope,
)
from skewtune.pipelines.data import PreparedData, TrainingData
from skewtune.pipelines.method import Method
from skewtune.pipelines.methods import spectral_smote
from skewtune.pipelines.registry import get_method
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.objective import Objective
from skewtune.search.spaces.space import Integer
from skewtune.tables import Table

CLASSIFIERS = {"KNN": "knn", "SVM": "svm", "RF": "forest", "LR": "logistic"}
BASELINES = {
    "SMOTE": get_method("smote"),
    "ADASYN": get_method("adasyn"),
    "B-SMOTE": get_method("borderline-smote"),
    "S-SMOTE": get_method("svm-smote"),
    "K-SMOTE": get_method("kmeans-smote"),
    "SMOTE-E": get_method("smote-enn"),
    "SMOTE-T": get_method("smote-tomek"),
}
# The paper mentions no scaling, but its SVM has F1 0.73 on all genes of TOX_171. We get 0.71 with
# standardised genes and 0 without.
MRMR: dict[str, Any] = {"scale": True, "n_features": 50}
SCALE: dict[str, Any] = {"scale": True}


class _TunedOnTestRows(PaperStudy):
    """The paper's Algorithm 3 scores candidates on the test set. This leaks, on purpose."""

    def get_training_data(self, repeat: int, fold: int) -> TrainingData:
        data = super().get_training_data(repeat, fold)
        prepared = data.prepare(self.specs[0].create_preparer())
        train, test = self.splits[repeat][fold]
        assert prepared.preparer is not None
        X_test = prepared.preparer.transform(self.table.features.take(test))
        prepared.folds = [Fold(train, test, prepared.X, data.y, X_test, self.table.y[test])]
        return data


def _create_protocol_runs(
    part: str,
    table: Table,
    scope: Scope,
    methods: Mapping[str, Method],
    classifiers: Mapping[str, str],
    repeats: int,
) -> Iterator[Run]:
    # The paper selects genes on all rows, before it splits them.
    genes = TablePreparer(**MRMR).fit(table.features, table.y).get_feature_names_out()
    selected = Table.from_data(table.features[genes], table.y, positive=1, name=table.name)
    shared: dict[str, Any] = {
        "scope": scope,
        "methods": methods,
        "classifiers": classifiers,
        "repeats": repeats,
    }
    leaky = _TunedOnTestRows.create(f"{part}, leaky", selected, folds=5, **SCALE, **shared)
    yield Run((PAPER_PROTOCOL,), leaky)
    yield Run((LEAK_FREE,), PaperStudy.create(part, table, folds=5, **MRMR, **shared))


def create_runs(table: Table, scope: Scope) -> Iterator[Run]:
    methods = {"mRMR": get_method("none"), **BASELINES, "Proposed": _create_proposed()}
    yield from _create_protocol_runs("samplers", table, scope, methods, CLASSIFIERS, repeats=5)
    baseline = {"all": get_method("none")}
    yield Run(
        BOTH,
        PaperStudy.create(
            "all genes", table, scope, baseline, CLASSIFIERS, folds=5, repeats=5, **SCALE
        ),
    )


def create_ablation_runs(table: Table, scope: Scope) -> Iterator[Run]:
    knn = {"KNN": "knn"}
    variants = {
        "Proposed (MPA)": _create_proposed("mpa"),
        "Proposed (random search)": _create_proposed("random"),
    }
    if find_spec("optuna"):
        variants["Proposed (TPE)"] = _create_proposed(optimiser=_search_with_tpe)
    variants["Proposed (untuned)"] = replace(get_method("spectral-smote"), objective=None)
    variants["Proposed (few clusters)"] = get_method("spectral-smote")
    part = f"{len(variants)} variants"
    yield from _create_protocol_runs(part, table, scope, variants, knn, repeats=2)

    labels = np.random.default_rng(scope.seed).permutation(table.y)
    shuffled = Table.from_data(table.features, labels, positive=1, name=table.name)
    methods = {
        "SMOTE (shuffled labels)": get_method("smote"),
        "Proposed (shuffled labels)": _create_proposed(),
    }
    yield from _create_protocol_runs("shuffled", shuffled, scope, methods, knn, repeats=2)


def _create_proposed(searcher: str = "prmpa", **changes: Any) -> Method:
    """Return the proposed method, with the paper's range for the number of clusters."""
    method = get_method("spectral-smote")
    config = replace(method.search_config, searcher=searcher)
    return replace(method, objective=_create_objective, search_config=config, **changes)


def _create_objective(data: PreparedData, classifier: Classifier) -> Objective:
    max_clusters = min(len(fold.train) for fold in data.folds)
    return spectral_smote.create_objective(data, classifier, max_clusters)


def _search_with_tpe(objective: Objective, config: SearchConfig) -> tuple[dict[str, Any], float]:
    import optuna

    space: Any = objective.spaces[0]

    def score_trial(trial: optuna.Trial) -> float:
        for name, dimension in space.parameters.items():
            suggest: Any = (
                trial.suggest_int if isinstance(dimension, Integer) else trial.suggest_float
            )
            suggest(name, dimension.low, dimension.high)
        return float(objective.evaluate(0, [trial.params])[0])

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=config.seed)
    search = optuna.create_study(direction="maximize", sampler=sampler)
    search.optimize(score_trial, n_trials=config.budget)
    return search.best_params, search.best_value


def _declare_scikit_feature_dataset(
    name: str, file: str, sizes: tuple[int, int], positive: str | None
) -> Dataset:
    return Dataset(name, file, SCIKIT_FEATURE + file, sizes, positive)


QIN = Paper(
    name="qin",
    title="Qin et al. (2024): PRMPA-Spectral-SMOTE",
    citation="Qin, Zhang, Dong, Shi and Yuan (2024). Classification of high-dimensional "
    "imbalanced biomedical data based on spectral clustering SMOTE and marine predators "
    "algorithm. Journal of Intelligent & Fuzzy Systems, 8709-8728. doi:10.3233/JIFS-237538",
    protocols={
        PAPER_PROTOCOL: "This leaks. mRMR selects 50 genes from all rows before 5 x 5-fold "
        "cross-validation, and the proposed method is tuned on the fold that then tests it. AUC "
        "is computed from predicted classes, so it is balanced accuracy.",
        LEAK_FREE: "The same folds, with mRMR inside each training fold and tuning on three inner "
        "folds, each with its own mRMR. AUC is computed from scores.",
    },
    datasets=[
        _declare_scikit_feature_dataset("Colon", "colon.mat", (22, 40), "1"),
        _declare_scikit_feature_dataset("GLI_85", "GLI_85.mat", (26, 59), None),
        Dataset(
            "MLL",
            "MLL.csv.gz",
            "https://csse.szu.edu.cn/staff/zhuzx/Datasets.html",
            (20, 52),
            "MLL",
            target="class",
        ),
        _declare_scikit_feature_dataset("TOX_171", "TOX_171.mat", (39, 132), "3"),
        _declare_scikit_feature_dataset("GLIOMA", "GLIOMA.mat", (7, 43), "2"),
    ],
    runs=create_runs,
    ablation_runs=create_ablation_runs,
    ablations=[
        Ablation(
            "What does each protocol report when the labels are shuffled?",
            "SMOTE (shuffled labels)",
            ("Proposed (shuffled labels)",),
        ),
        Ablation(
            "Does PRMPA beat other searches of as many evaluations, or no search?",
            "Proposed",
            tuple(
                f"Proposed ({name})"
                for name in ("MPA", "random search", "TPE", "untuned", "few clusters")
            ),
        ),
    ],
    proposed="Proposed",
    ranked=[*BASELINES, "Proposed"],
    classifiers=list(CLASSIFIERS),
    metrics=("f1", "accuracy", "auc"),
    hard_label_auc=True,
    remarks=[
        "The methods 'all' and 'mRMR' do not resample; 'all' keeps every gene.",
        "The paper states neither the number of genes nor the search's budget; we use 50 and 300.",
        "Genes are standardised, as the paper's results without selection imply.",
        "The number of clusters is searched up to the row count, as in the paper. The ablation "
        "'few clusters' stops at the minority count, as skewtune does elsewhere.",
        "The TPE ablation runs only where Optuna is installed.",
    ],
)
