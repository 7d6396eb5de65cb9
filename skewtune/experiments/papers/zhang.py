"""Zhang, Chen and Abid (2019): k-means selection, then boosted C5.0."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skewtune.algorithms.classifiers.c50 import C50Classifier
from skewtune.algorithms.learners import Classifier, make_classifier
from skewtune.algorithms.preprocessing.preparer import TablePreparer
from skewtune.algorithms.samplers.border import BorderUnderSampler
from skewtune.experiments.papers.datasets import PIMA, UCI, Dataset, read_kdd_cup_2008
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
from skewtune.pipelines.method import Method
from skewtune.pipelines.registry import get_method
from skewtune.tables import Table

K_BOOSTED, SMOTE_BOOSTED = "K-Boosted C5.0", "SMOTE-Boosted C5.0"
#: Each small table's eta and number of trees. The paper gives neither for the large ones.
SETTINGS = {
    "Wbcd": (0.25, 10),
    "Bcwo": (1.0, 10),
    "Abalone": (0.9, 10),
    "Pima": (1.5, 3),
    "Redwine1": (0.7, 8),
    "Redwine2": (1.2, 4),
    "Redwine3": (1.6, 3),
    "Redwine4": (0.8, 1),
    "Whitewine": (1.35, 7),
    "Yeast1": (0.5, 1),
    "Yeast2": (1.0, 3),
    "Yeast3": (1.0, 8),
}
_LARGE_SETTINGS = (1.0, 10)


def create_runs(table: Table, scope: Scope) -> Iterator[Run]:
    eta, trials = SETTINGS.get(table.name, _LARGE_SETTINGS)
    models: dict[str, Classifier] = {K_BOOSTED: C50Classifier(trials=trials)}
    if table.name not in SETTINGS:
        models |= {"K-SVM": make_pipeline(StandardScaler(), LinearSVC()), "K-NB": "nb"}
        yield _create_leaky_run("selection", table, scope, models, eta=eta)
        nested = {name: _create_selecting_method(model, eta=eta) for name, model in models.items()}
        yield Run((LEAK_FREE,), PaperStudy.create("selection", table, scope, nested, folds=3))
        yield Run(
            BOTH,
            PaperStudy.create("RUS", table, scope, {"RUSBoost": get_method("rusboost")}, folds=3),
        )
        return

    yield _create_leaky_run("selection", table, scope, models, eta=eta)
    baselines = {
        "SMOTEBoost": get_method("smoteboost"),
        "RUSBoost": get_method("rusboost"),
        SMOTE_BOOSTED: _create_method(C50Classifier(trials=10), _create_mixed_sampler),
    }
    yield Run(BOTH, PaperStudy.create("baselines", table, scope, baselines, folds=10))
    nested = {K_BOOSTED: get_method("k-boosted")}
    yield Run((LEAK_FREE,), PaperStudy.create("nested", table, scope, nested, folds=10))


def create_ablation_runs(table: Table, scope: Scope) -> Iterator[Run]:
    if table.name in SETTINGS:
        eta, trials = SETTINGS[table.name]
        model = C50Classifier(trials=trials)
        variants = {
            f"{K_BOOSTED} (all rows)": _create_method(model),
            f"{K_BOOSTED} (far rows)": _create_selecting_method(model, eta=eta, keep="far"),
            f"{K_BOOSTED} (near rows)": _create_selecting_method(model, eta=eta, keep="near"),
        }
        yield Run((LEAK_FREE,), PaperStudy.create("rows kept", table, scope, variants, folds=10))


def measure_sampling_seconds(table: Table, scope: Scope) -> dict[str, float]:
    """Return each sampler's least CPU time in three runs on the whole table."""
    X, eta = _encode_features(table), SETTINGS.get(table.name, _LARGE_SETTINGS)[0]

    def measure_seconds(sampler: Any) -> float:
        start = time.process_time()
        sampler.set_params(random_state=scope.seed).fit_resample(X, table.y)
        return time.process_time() - start

    samplers = {
        "K-means": BorderUnderSampler(eta=eta),
        "RUS": RandomUnderSampler(),
        "SMOTE": SMOTE(),
    }
    return {
        name: min(measure_seconds(sampler) for _ in range(3)) for name, sampler in samplers.items()
    }


def _create_leaky_run(
    part: str, table: Table, scope: Scope, models: Mapping[str, Classifier], **selection: Any
) -> Run:
    """The paper clusters all rows, trains on those selected and tests on the others."""
    sampler = BorderUnderSampler(**selection, random_state=scope.seed)
    sampler.fit_resample(_encode_features(table), table.y)
    train = sampler.sample_indices_
    split = train, np.setdiff1d(np.arange(len(table.y)), train)
    methods = {name: _create_method(model) for name, model in models.items()}
    study = PaperStudy.create(f"{part}, leaky", table, scope, methods, folds=2)
    return Run((PAPER_PROTOCOL,), replace(study, splits=[[split]]))


def _encode_features(table: Table) -> np.ndarray:
    return TablePreparer(scale=False, n_features=None).fit_transform(table.features)


def _create_method(model: Classifier, sampler: Any = None) -> Method:
    return Method("", sampler=sampler, classifier=partial(make_classifier, model))


def _create_selecting_method(model: Classifier, **selection: Any) -> Method:
    return _create_method(model, partial(BorderUnderSampler, **selection))


def _create_mixed_sampler(random_state: int) -> FunctionSampler:
    """Add a synthetic row per minority row, and draw three majority rows for each of them."""

    def resample(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        minority_count = int(y.sum())
        smote = SMOTE(sampling_strategy={1: 2 * minority_count}, random_state=random_state)
        X, y = smote.fit_resample(X, y)
        rng = np.random.default_rng(random_state)
        majority_rows = rng.choice(np.flatnonzero(y == 0), 3 * minority_count)
        rows = np.concatenate([majority_rows, np.flatnonzero(y == 1)])
        return X[rows], y[rows]

    return FunctionSampler(func=resample)


def _declare_wine_dataset(
    name: str, colour: str, sizes: tuple[int, int], positive: str, negative: str
) -> Dataset:
    file = f"winequality-{colour}.csv"
    return Dataset(name, file, f"{UCI}wine-quality/{file}", sizes, positive, negative, "quality")


def _declare_yeast_dataset(name: str, size: int, positive: str) -> Dataset:
    source = UCI + "yeast/yeast.data"
    return Dataset(name, "yeast.csv", source, (size, 463), positive, "CYT", "localization_site")


_WISCONSIN = UCI + "breast-cancer-wisconsin/"
# The paper names no class pair; each below is the only one that gives its row count and ratio.
DATASETS = [
    Dataset("Wbcd", "wdbc.csv", _WISCONSIN + "wdbc.data", (212, 357), "M", target="diagnosis"),
    Dataset(
        "Bcwo",
        "breast_cancer_wisconsin_original.csv",
        _WISCONSIN + "breast-cancer-wisconsin.data",
        (239, 444),
        "4",
        target="class",
        keep=lambda features: features.notna().all(axis=1),
    ),
    Dataset("Abalone", "abalone.csv", UCI + "abalone/abalone.data", (42, 689), "18", "9", "rings"),
    Dataset(
        "Pima",
        "pima_diabetes.arff",
        PIMA,
        (111, 225),
        "tested_positive",
        keep=lambda features: (features != 0).all(axis=1),
    ),
    _declare_wine_dataset("Redwine1", "red", (199, 638), "7", "6"),
    _declare_wine_dataset("Redwine2", "red", (199, 681), "7", "5"),
    _declare_wine_dataset("Redwine3", "red", (53, 681), "4", "5"),
    _declare_wine_dataset("Redwine4", "red", (53, 638), "4", "6"),
    _declare_wine_dataset("Whitewine", "white", (163, 880), "4", "7"),
    _declare_yeast_dataset("Yeast1", 244, "MIT"),
    _declare_yeast_dataset("Yeast2", 163, "ME3"),
    _declare_yeast_dataset("Yeast3", 429, "NUC"),
    Dataset(
        "Breast cancer",
        "kddcup2008_training_data.zip",
        "http://www.kdd.org/cupfiles/KDDCupData/2008/training_data.zip",
        (623, 101_671),
        "1",
        groups="patient",
        reader=read_kdd_cup_2008,
    ),
    Dataset(
        "Protein homology",
        "kddcup2004_protein_homology.parquet",
        "https://www.kdd.org/kdd-cup/view/kdd-cup-2004/Data (bio_train.dat)",
        (1296, 144_455),
        "1",
        target="homologous",
        drop=("example_id",),
        groups="block_id",
    ),
    Dataset(
        "Mammography",
        "mammography.csv",
        "https://github.com/jbrownlee/Datasets",
        (260, 10_923),
        "1",
        target="class",
    ),
]

ZHANG = Paper(
    name="zhang",
    title="Zhang et al. (2019): K-Boosted C5.0",
    citation="Zhang, Chen and Abid (2019). Prediction of breast cancer from imbalance respect "
    "using cluster-based undersampling method. Journal of Healthcare Engineering, 7294582. "
    "doi:10.1155/2019/7294582",
    protocols={
        PAPER_PROTOCOL: "This leaks. K-Boosted C5.0 clusters all rows, trains on those far from "
        "their centre and is tested on the rest, with the paper's eta for each table. The "
        "baselines use 10-fold cross-validation. "
        "AUC is computed from predicted classes, so it is balanced accuracy.",
        LEAK_FREE: "Every method on the same 10 folds, with eta and the number of trees tuned on "
        "three inner folds. AUC is computed from scores.",
    },
    datasets=DATASETS,
    runs=create_runs,
    ablation_runs=create_ablation_runs,
    ablations=[
        Ablation(
            "Is it better to keep the far rows, the near rows or all of them?",
            f"{K_BOOSTED} (all rows)",
            (f"{K_BOOSTED} (far rows)", f"{K_BOOSTED} (near rows)", K_BOOSTED),
        )
    ],
    proposed=K_BOOSTED,
    ranked=[K_BOOSTED, "SMOTEBoost", "RUSBoost", SMOTE_BOOSTED],
    classifiers=(),
    metrics=("mcc", "accuracy", "sensitivity", "specificity", "gmean", "auc"),
    hard_label_auc=True,
    timings=measure_sampling_seconds,
    remarks=[
        "The large tables use eta = 1, 10 trees and 3 folds that keep each patient or query "
        "protein whole. The paper gives their results only as a figure.",
        "SMOTE-Boosted C5.0 resamples inside each training fold. The paper's words allow "
        "resampling all rows first, but that gives scores far above those that it prints.",
        "Mammography is not in the paper: it stands in for the large breast cancer table.",
    ],
)
