"""AutoClassifier with default settings on raw tables, by five-fold cross-validation.

AUC and Brier skill come from the pooled out-of-fold probabilities, with one thread. On the suite
the folds are those of suite/baselines.csv, which supplies the peers' scores; that takes about a
minute. With --baseline, the earlier release is timed instead, on one fold of every fourth table.
With --autogluon, AutoGluon's default preset runs on the same folds, for up to a minute a fit.
"""

import json
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks.auto_tables import PAPER_TABLES, load_table
from benchmarks.common import create_parser, print_table
from skewtune import AutoClassifier, read_table
from skewtune.algorithms.folds import make_stratified_splits

PEERS = {"skewtune-auto": "0.1.0", "ridge": "Ridge", "lasso": "Lasso", "catboost": "CatBoost"}


def assign_folds(y: np.ndarray, groups: np.ndarray | None, seed: int = 0) -> np.ndarray:
    """Return each row's outer fold."""
    if groups is None:
        splits = list(StratifiedKFold(5, shuffle=True, random_state=seed).split(y, y))
    else:
        splits = make_stratified_splits(y, 5, groups=groups, seed=seed)
    folds = np.empty(len(y), dtype=int)
    for fold, (_, test) in enumerate(splits):
        folds[test] = fold
    return folds


def cross_validate(X, y, groups, folds, **parameters) -> tuple[np.ndarray, float]:
    """Return the out-of-fold probabilities and the mean CPU seconds of a fit."""
    probabilities, seconds = np.zeros(len(y)), []
    for fold in range(folds.max() + 1):
        is_test = folds == fold
        training = X[~is_test], y[~is_test], None if groups is None else groups[~is_test]
        start = time.process_time()
        model = AutoClassifier(random_state=0, verbose=False, **parameters).fit(*training)
        seconds.append(time.process_time() - start)
        probabilities[is_test] = model.predict_proba(X[is_test])[:, 1]
    return probabilities, float(np.mean(seconds))


def cross_validate_peer(python: Path, peer: str, X, y, folds) -> tuple[np.ndarray, float]:
    """As `cross_validate`, by ``auto_peer.py`` in another environment."""
    script = Path(__file__).with_name("auto_peer.py")
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with TemporaryDirectory() as directory:
        X.assign(target=y, fold=folds).to_parquet(Path(directory, "table.parquet"))
        command = [python.absolute(), "-I", script, peer, directory]
        subprocess.run(command, check=True, cwd=directory, env=environment)
        result = json.loads(Path(directory, "result.json").read_text())
    return np.array(result["probabilities"]), result["seconds"]


def compute_scores(y: np.ndarray, probabilities: np.ndarray, seconds: float) -> dict[str, float]:
    brier_skill = 1 - np.mean((probabilities - y) ** 2) / y.var()
    return {"AUC": roc_auc_score(y, probabilities), "Brier skill": brier_skill, "CPU s": seconds}


def report_speed(names: list[str], data: Path, baseline: Path) -> None:
    rows = []
    for name in names:
        X, y, groups = load_table(data, name)
        folds = np.where(assign_folds(y, groups) == 0, 0, -1)
        ours = cross_validate(X, y, groups, folds)[1]
        theirs = cross_validate_peer(baseline / ".venv/bin/python", "release", X, y, folds)[1]
        rows.append((name, f"{theirs:.2f}", f"{ours:.3f}", round(theirs / ours, 1)))
    rows.append(("Median", "", "", np.median([row[-1] for row in rows])))
    print_table(["Table", "Baseline CPU s", "CPU s", "Ratio"], rows)


def measure_quality(name: str, arguments) -> dict[str, float]:
    X, y, groups = load_table(arguments.data, name)
    folds = assign_folds(y, groups, arguments.seed)
    parameters = {"budget": arguments.budget} if arguments.budget else {}
    scores = compute_scores(y, *cross_validate(X, y, groups, folds, **parameters))
    if arguments.autogluon:
        result = cross_validate_peer(arguments.autogluon, "autogluon", X, y, folds)
        scores |= {f"AutoGluon {key}": value for key, value in compute_scores(y, *result).items()}
    return scores


def report_quality(names: list[str], arguments) -> None:
    results = pd.DataFrame({name: measure_quality(name, arguments) for name in names}).T
    summaries = {}
    if not set(names) & set(PAPER_TABLES):
        baselines = pd.read_csv(arguments.data / "suite/baselines.csv", index_col="dataset")
        for peer, label in PEERS.items() if arguments.seed == 0 else ():
            scores = baselines[baselines["peer"] == peer]
            results[f"{label} AUC"] = scores["auc"]
            results[f"{label} Brier skill"] = scores["brier_skill"]
        families = results.groupby(baselines["family"].groupby(level=0).first()).mean()
        summaries = {f"Mean, {family}": row for family, row in families.iterrows()}
    rows = [*results.iterrows(), *summaries.items(), ("Mean", results.mean())]
    print_table(["Table", *results], ([name, *map("{:.3f}".format, row)] for name, row in rows))


def report_studies(data: Path) -> None:
    directory = data / "studies"
    platelets = read_table(
        directory / "GSE68086_TEP_data_matrix.txt.gz",
        labels=directory / "GSE68086_series_matrix.txt.gz",
        target="cancer type",
        positive="HC",
    )
    X, y = platelets.features, (platelets.labels == "HC").to_numpy(dtype=int)
    platelet_auc = roc_auc_score(y, cross_validate(X, y, None, assign_folds(y, None))[0])
    china, europe = (
        read_table(
            directory / f"{name}.tsv.gz", labels=directory / f"{name}_sheet.csv", target="status"
        )
        for name in ("t2d_cn", "t2d_eu")
    )
    model = AutoClassifier(random_state=0).fit(china.features, china.labels != "control")
    risks = model.predict_proba(europe.features)[:, 1]
    rows = {
        "GSE68086, healthy against cancer": platelet_auc,
        "t2d_cn to t2d_eu": roc_auc_score(europe.labels != "control", risks),
    }
    print_table(["Study", "AUC"], ((name, f"{auc:.3f}") for name, auc in rows.items()))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--papers", action="store_true", help="the papers' tables, not the suite")
    parser.add_argument("--studies", action="store_true", help="two studies as published")
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--seed", type=int, default=0, help="of the folds; peers need 0")
    parser.add_argument("--budget", type=int, help="AutoClassifier's budget")
    parser.add_argument("--autogluon", type=Path, help="a Python that has autogluon.tabular")
    arguments = parser.parse_args()
    names = arguments.tables or list(
        PAPER_TABLES
        if arguments.papers
        else pd.read_csv(arguments.data / "suite/index.csv")["name"]
    )
    with threadpool_limits(1):
        # Compiling is no part of a fit's time.
        AutoClassifier().fit(np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 4 == 0)
        if arguments.studies:
            report_studies(arguments.data)
        elif arguments.baseline:
            report_speed(arguments.tables or names[::4], arguments.data, arguments.baseline)
        else:
            report_quality(names, arguments)


if __name__ == "__main__":
    main()
