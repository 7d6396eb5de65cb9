import base64
import json
import re
import shlex
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from imblearn.under_sampling import NearMiss
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skewtune import InputError, compare, fit_model
from skewtune.cli import main
from skewtune.experiments.evaluation.study import Study, create_specs, make_repeated_splits
from skewtune.experiments.report_file import render_run_directory
from skewtune.pipelines.registry import get_method, get_method_names
from skewtune.tables import Table

QUICK = {
    "methods": "smote",
    "classifiers": "logistic",
    "folds": 3,
    "repeats": 1,
    "execution": "local",
}


def make_data(seed=0, sizes=(45, 15), n_features=4, shift=1.0):
    y = np.repeat(range(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(y), n_features))
    X[:, :4] += shift * y[:, None]
    return pd.DataFrame(X).add_prefix("g"), y


def make_patients(seed):
    X, y = make_data(seed, (60, 30), n_features=15, shift=0)
    groups = np.arange(len(y)).repeat(3)
    jitter = np.random.default_rng(seed).normal(0, 0.02, (len(groups), 15))
    return X.to_numpy()[groups] + jitter, y[groups], groups


def get_values(comparison, metric):
    scores = comparison.scores
    return scores[scores["metric"] == metric].set_index(["method", "classifier"])["value"]


def test_scores_match_scikit_learn_pipeline():
    X, y = make_data()
    own = make_pipeline(StandardScaler(), LogisticRegression())
    result = compare(X, y, methods={"mine": own, "near": NearMiss()}, classifiers="logistic")
    splits = [split for repeat in result.assessments[0].study.splits for split in repeat]
    expected = cross_val_score(own, X, y, cv=splits, scoring="roc_auc").mean()
    auc = get_values(result, "auc")
    assert [auc["none", "logistic"], auc["mine", "built-in"]] == pytest.approx([expected] * 2)
    near = result.predictions.query("method == 'near'").groupby("repeat")
    mcc = np.mean([matthews_corrcoef(rows["label"], rows["predicted"]) for _, rows in near])
    assert get_values(result, "mcc")["near", "logistic"] == pytest.approx(mcc)


@pytest.mark.parametrize("kind", ["wide", "patients"])
def test_every_method_is_at_chance_on_noise(kind):
    aucs = []
    for seed in range(2):
        X, y, groups = (
            make_patients(seed)
            if kind == "patients"
            else (*make_data(seed, (40, 20), 1000, 0), None)
        )
        options = QUICK | {"methods": "all", "classifiers": "knn"}
        result = compare(X, y, groups=groups, budget=4, **options)
        assert result.verdicts[0].choice is None
        aucs.append(get_values(result, "auc"))
    # A leak of either kind gives 0.85 or more.
    assert (sum(aucs) / 2).between(0.3, 0.7).all()


def test_noise_rarely_has_winner_by_f1():
    options = {"methods": "class-weights", "classifiers": "logistic", "repeats": 1, "metric": "f1"}
    options["execution"] = "local"
    results = [compare(*make_data(seed, (80, 10), shift=0), **options) for seed in range(30)]
    assert sum(bool(result.verdicts[0].winners) for result in results) <= 2


def test_moved_threshold_wins_only_under_rule_method():
    X, y = make_data(sizes=(1900, 100), shift=0.45)
    options = {"methods": "class-weights", "classifiers": "logistic", "execution": "local"}
    assert compare(X, y, rule="method", **options).verdicts[0].winners == (
        ("class-weights", "logistic"),
    )
    result = compare(X, y, **options)
    assert result.verdicts[0].winners == ()
    assert np.ptp(get_values(result, "mcc")) < 0.03


def test_intervals_cover_the_known_answer():
    # Naive Bayes on one Gaussian feature learns nearly the best ranking there is.
    truth = norm.cdf(1.2 / np.sqrt(2))
    covered, widths = [], []
    for seed in range(40):
        X, y = make_data(seed, (90, 30), n_features=1, shift=1.2)
        scores = compare(
            X, y, methods="none", classifiers="nb", repeats=2, execution="local"
        ).scores
        low, high = scores.set_index("metric").loc["auc", ["low", "high"]]
        covered.append(low <= truth <= high)
        widths.append(high - low)
    assert np.mean(covered) >= 0.9
    assert np.mean(widths) < 0.3


def test_test_rows_do_not_affect_fitted_models():
    X, y = make_data(n_features=120)
    X["site"] = np.resize(["a", "b", "c"], len(y))
    X.iloc[::7, 0] = np.nan
    table = Table.from_data(X, y)
    specs = create_specs(map(get_method, get_method_names()), {"logistic": "logistic"}, budget=4)
    study = Study("t", table, specs, make_repeated_splits(table, 3, 1, 0), 0)
    before = study.run_fold(0, 0)
    unchanged_row, *others = study.splits[0][0][1]
    X.iloc[others, :-1], X.iloc[others, -1], y[others] = 99.0, "d", 1 - y[others]
    after = replace(study, table=Table.from_data(X, y, positive=1)).run_fold(0, 0)
    assert set(before["error"]) == {""}
    learned = ["selected", "best_params", "tuning_score"]
    pd.testing.assert_frame_equal(before[learned], after[learned])
    for first, second in zip(before["scores"], after["scores"], strict=True):
        assert first[:2] == pytest.approx(second[:2], abs=1e-12), f"row {unchanged_row} changed"
        assert not np.array_equal(first, second)


def test_groups_reach_every_split():
    X, y, groups = make_patients(0)
    search = GridSearchCV(LogisticRegression(), {"C": [1, 10]}, cv=GroupKFold(2))
    result = compare(X, y, groups=groups, **QUICK | {"methods": [search]})
    assert not result.scores["value"].isna().any()
    assert result.predictions.groupby("group")["fold"].nunique().max() == 1
    training = result.assessments[0].study.get_training_data(0, 0)
    for fold in training.prepare(None).folds:
        assert not set(training.groups[fold.train]) & set(training.groups[fold.test])


class NeedsFirstRow(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        is_outer_fold = len(X) == 40
        self.first_, self.classes_ = is_outer_fold and X.loc[0], np.unique(y)
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


def test_one_failed_fold_fails_the_method():
    result = compare(*make_data(), **QUICK | {"methods": [NeedsFirstRow()]})
    assert result.scores.query("method == 'NeedsFirstRow'")["value"].isna().all()
    assert set(result.predictions["method"]) == {"none"}
    assert "NeedsFirstRow failed in 1 of 3 folds (KeyError: 0)" in result.to_html()


def test_several_tables_and_classes_keep_text_as_text(tmp_path):
    X, y = make_data(sizes=(30, 15, 4), n_features=70, shift=2)
    X = X.rename(columns={"g0": "<script>$\\x$\x01"})
    labels = np.array(["<b>a", "=b", "Früh"])[y]
    tables = [Table.from_data(X, labels, name="=cmd"), Table.from_data(*make_data(), name="=cmd")]
    result = compare(tables, methods="smote", classifiers="svm", repeats=1, out=tmp_path)
    assert result.ranking.n_tables == 2
    assert set(pd.read_csv(tmp_path / "scores.csv")["dataset"]) == {"'=cmd", "'=cmd (2)"}
    assert {"score", "score/Früh"} < set(pd.read_parquet(tmp_path / "predictions.parquet"))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "<b>a" not in page
    assert "4 folds were used instead of 5" in page
    assert "used fewer neighbours" in page
    plots = [base64.b64decode(text) for text in re.findall(r'src="[^,]*,([^"]*)"', page)]
    assert any("<script>$\\x$" in "".join(ElementTree.fromstring(svg).itertext()) for svg in plots)


def test_resume_runs_only_the_missing_folds(tmp_path, monkeypatch):
    X, y = make_data()
    run_fold, calls = Study.run_fold, []

    def interrupt_once(study, repeat, fold, indices):
        calls.append(fold)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return run_fold(study, repeat, fold, indices)

    whole = compare(X, y, **QUICK)
    monkeypatch.setattr(Study, "run_fold", interrupt_once)
    with pytest.raises(KeyboardInterrupt, match="2 of 3 folds done"):
        compare(X, y, out=tmp_path, **QUICK)
    with pytest.raises(InputError, match="seed was 0"):
        compare(X, y, out=tmp_path, resume=True, seed=1, **QUICK)
    resumed = compare(X, y, out=tmp_path, resume=True, **QUICK)
    assert calls == [0, 1, 2, 2]
    pd.testing.assert_frame_equal(resumed.scores, whole.scores)
    with pytest.raises(InputError, match="already holds results"):
        compare(X, y, out=tmp_path, **QUICK)


def test_tune_trials_match_local_scores(ray_cluster, tmp_path):
    X, y = make_data()
    X.assign(outcome=y).to_csv(tmp_path / "study.csv", index=False)
    arguments = ["compare", str(tmp_path / "study.csv"), "--target", "outcome"]
    arguments += ["--folds", "3", "--repeats", "1", "--budget", "20", "--permutations", "1"]
    arguments += ["--classifiers", "ridge"]
    for name, extra in {
        "trial": ["--execution", "trial", "--workers", "1"],
        "local": ["--execution", "local"],
    }.items():
        run = CliRunner().invoke(main, [*arguments, *extra, "--out", str(tmp_path / name)])
        assert run.exit_code == 0, run.output
    assert (tmp_path / "trial/scores.csv").read_text() == (
        tmp_path / "local/scores.csv"
    ).read_text()
    assert len(list((tmp_path / "trial/tune").glob("*/result.json"))) == 3 * 3
    summary = json.loads((tmp_path / "local/summary.json").read_text())
    assert summary["result"]["tables"][0]["headline"] in run.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "smoet"}, "No method 'smoet'"),
        ({"methods": [StandardScaler()]}, "give a classifier"),
        ({"methods": [NearMiss(), NearMiss(version=2)]}, "Two methods are called"),
        ({"classifiers": "xgb"}, "Unknown classifier"),
        ({"folds": 1}, "folds must be"),
        ({"metric": "kappa"}, "No metric"),
        ({"groups": np.repeat([0, 1], 30)}, "Class '1' has 1 group"),
    ],
)
def test_invalid_options_raise_before_any_work(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        compare(*make_data(), out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("options", [{}, {"sensitivity": 0.8, "n_features": 3}])
def test_fit_model_reproduces_recorded_fold(options):
    X, y = make_data(sizes=(60, 24), n_features=6)
    X["site"] = np.resize(["a", "b", "c"], len(y))
    groups = np.array([f"p{(83 - row) // 2}" for row in range(len(y))])
    options = options | {"budget": 6, "seed": 5}
    design = QUICK | {"methods": "all", "classifiers": "ridge", "folds": 2}
    result = compare(X, y, groups=groups, **design, **options)
    recorded = result.predictions.query("fold == 2")
    assert set(recorded["method"]) == set(get_method_names())
    for method, rows in recorded.groupby("method"):
        test = rows["row"].to_numpy() - 1
        train = np.setdiff1d(np.arange(len(y)), test)
        table = Table.from_data(X.iloc[train], y[train], groups=groups[train])
        model = fit_model(table, method=method, classifier="ridge", **options)
        actual = model.predictions(X.iloc[test])
        np.testing.assert_allclose(
            actual["probability_1"], rows["score"], rtol=1e-9, err_msg=method
        )
        assert actual["predicted"].astype(str).tolist() == rows["predicted"].tolist(), method


def test_verdict_recommends_best_pipeline_and_lists_its_equals():
    X, y = make_data(sizes=(450, 150), n_features=20, shift=0.9)
    result = compare(X, y, **QUICK | {"classifiers": ["knn", "logistic"], "repeats": 3})
    verdict = result.verdicts[0]
    assert verdict.choice == get_values(result, "mcc").idxmax()
    assert {verdict.choice, *verdict.indistinguishable} == {
        ("none", "logistic"),
        ("smote", "logistic"),
    }
    assert re.search(r"Clearly worse: \w+ \+ knn, \w+ \+ knn\.", str(verdict))


def test_printed_fit_command_reproduces_scores(tmp_path, monkeypatch):
    X, y = make_data(shift=2)
    X = X.mask(X < -1.8, -999).assign(site=np.resize(["a", "b"], 60), unused=X["g0"] ** 2)
    X.assign(**{"the outcome": np.take(["a", "b"], y)}).to_csv(
        tmp_path / "my data.csv", index=False
    )
    monkeypatch.chdir(tmp_path)
    options = (
        "'my data.csv' --target 'the outcome' --positive a --missing -999 --drop unused "
        "--features 2 --covariates g3 --sensitivity 0.8 --batch site --folds 3 --repeats 2 --seed 7"
    )
    command = f"compare {options} --methods smote --classifiers nb --execution local --out compared"
    assert CliRunner().invoke(main, shlex.split(command)).exit_code == 0
    table = json.loads((tmp_path / "compared/summary.json").read_text())["result"]["tables"][0]
    arguments = [*shlex.split(table["fit_command"])[1:], "--execution", "local", "--out", "fitted"]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    compared, fitted = (pd.read_csv(f"{name}/scores.csv") for name in ("compared", "fitted"))
    expected = compared[compared["method"] == table["choice"][0]].reset_index(drop=True)
    pd.testing.assert_frame_equal(fitted, expected)
    assert render_run_directory("compared") == (tmp_path / "compared/report.html").read_text()
