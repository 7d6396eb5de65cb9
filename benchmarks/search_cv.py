"""GuidedSearchCV against RandomizedSearchCV and Optuna's TPE, on scikit-learn's bundled tables.

Each method has 50 candidates, the same ranges and the same three folds. The tuning score is the
best cross-validated score; the test score is the refitted winner's on rows that no fold held.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from scipy import stats
from sklearn import datasets
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import RandomizedSearchCV, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

from benchmarks.common import create_parser, print_table
from skewtune import GuidedSearchCV

BUDGET, FOLD_COUNT, TRAIN_SIZE = 50, 3, 300


@dataclass
class Task:
    estimator: Any
    branches: list[dict[str, Any]]
    data: tuple[np.ndarray, np.ndarray]
    scoring: str


def create_tasks() -> dict[str, Task]:
    pixels, digits = datasets.load_digits(return_X_y=True)
    kernel = {"C": stats.loguniform(1e-3, 1e3), "gamma": stats.loguniform(1e-5, 1e2)}
    tree = {
        "max_depth": stats.randint(1, 16),
        "min_samples_leaf": stats.randint(1, 50),
        "max_features": stats.uniform(0.05, 0.95),
        "ccp_alpha": stats.loguniform(1e-5, 1e-1),
        "criterion": ["gini", "entropy"],
    }
    smote = {"smote__k_neighbors": stats.randint(1, 10)}
    models = [
        {"model": [LogisticRegression(solver="liblinear")], "model__C": kernel["C"]},
        {"model": [SVC()], "model__C": kernel["C"], "model__gamma": kernel["gamma"]},
        {"model": [KNeighborsClassifier()], "model__n_neighbors": stats.randint(1, 50)},
    ]
    return {
        "SVC, digits (accuracy)": Task(SVC(), [kernel], (pixels / 16, digits), "accuracy"),
        "SVR, diabetes (R²)": Task(
            SVR(),
            [kernel | {"epsilon": stats.loguniform(1e-2, 1e2)}],
            datasets.load_diabetes(return_X_y=True),
            "r2",
        ),
        "Tree, breast cancer (AUC)": Task(
            DecisionTreeClassifier(random_state=0),
            [tree],
            datasets.load_breast_cancer(return_X_y=True),
            "roc_auc",
        ),
        "SMOTE and three models, digit 8 (average precision)": Task(
            Pipeline([("smote", SMOTE(random_state=0)), ("model", SVC())]),
            [smote | model for model in models],
            (pixels / 16, digits == 8),
            "average_precision",
        ),
    }


def suggest_value(trial: optuna.Trial, name: str, values: Any) -> Any:
    if isinstance(values, list):
        return values[trial.suggest_categorical(name, list(range(len(values))))]
    low, high = values.support()
    if values.dist.name == "randint":
        return trial.suggest_int(name, int(low), int(high))
    return trial.suggest_float(name, low, high, log=values.dist.name == "loguniform")


def run_optuna(task: Task, X: np.ndarray, y: np.ndarray, seed: int) -> tuple[np.ndarray, Any]:
    estimators = []

    def score_trial(trial: optuna.Trial) -> float:
        branch = suggest_value(trial, "branch", task.branches)
        params = {name: suggest_value(trial, name, values) for name, values in branch.items()}
        estimators.append(clone(task.estimator).set_params(**clone(params, safe=False)))
        return cross_val_score(estimators[-1], X, y, cv=FOLD_COUNT, scoring=task.scoring).mean()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(score_trial, BUDGET)
    scores = np.array([trial.value for trial in study.trials])
    return scores, estimators[scores.argmax()].fit(X, y)


def run_method(method: str, task: Task, seed: int, batch_size: int | None) -> list[float]:
    """Return the tuning scores after half and all of the budget, and the test score."""
    strata = task.data[1] if is_classifier(task.estimator) else None
    X, X_test, y, y_test = train_test_split(
        *task.data, train_size=TRAIN_SIZE, stratify=strata, random_state=seed
    )
    if method == "Optuna TPE":
        scores, model = run_optuna(task, X, y, seed)
    else:
        search = (GuidedSearchCV if method == "GuidedSearchCV" else RandomizedSearchCV)(
            task.estimator, task.branches, n_iter=BUDGET, cv=FOLD_COUNT, scoring=task.scoring
        ).set_params(random_state=seed)
        if batch_size and method == "GuidedSearchCV":
            search.set_params(batch_size=batch_size)
        scores, model = search.fit(X, y).cv_results_["mean_test_score"], search.best_estimator_
    test_score = get_scorer(task.scoring)(model, X_test, y_test)
    return [scores[: BUDGET // 2].max(), scores.max(), test_score]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--batch-size", type=int)
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)

    def iterate_rows():
        for name, task in create_tasks().items():
            for method in ("GuidedSearchCV", "Optuna TPE", "RandomizedSearchCV"):
                seeds = range(arguments.seeds)
                runs = np.array([run_method(method, task, s, arguments.batch_size) for s in seeds])
                if method == "GuidedSearchCV":
                    guided, record = runs, ""
                else:
                    signs = np.sign((guided[:, 1] - runs[:, 1]).round(9))
                    record = "-".join(str((signs == sign).sum()) for sign in (1, 0, -1))
                yield name, method, *(f"{mean:.4f}" for mean in runs.mean(axis=0)), record

    header = ["Task", "Method", "Tuning score at 25", "At 50", "Test score", "Wins-ties-losses"]
    print_table(header, iterate_rows())
