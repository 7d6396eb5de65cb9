"""Fitting, saving, loading and applying a final model."""

import json
import runpy
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score

from skewtune.algorithms.classifiers.registry import get_classifier_names
from skewtune.cli import main
from skewtune.errors import InputError
from skewtune.experiments.models import fit_model, load_model
from skewtune.pipelines.auto import AutoClassifier
from skewtune.pipelines.registry import get_method_names
from skewtune.tables import Table, read_table


def simulate_classes(n_rows, shares, seed, shift=1.0):
    y = np.repeat(np.arange(len(shares)), np.round(np.multiply(shares, n_rows)).astype(int))
    X = np.random.default_rng(seed).normal(size=(len(y), 4))
    return X + shift * np.array([[0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1]])[y], y


@pytest.fixture(scope="module")
def clinic():
    X, y = simulate_classes(80, [0.75, 0.25], seed=0)
    frame = pd.DataFrame(X, [f"{n:03d}" for n in range(80)], ["age", "crp level", "CD4+", "CD4-"])
    frame["smoker"] = np.where(X[:, 0] + X[:, 2] > 0, "True", "False")
    frame.iloc[3, 1] = np.nan
    return frame, Table.from_data(frame, np.take(["well", "ill"], y))


@pytest.fixture(scope="module")
def model(clinic):
    return fit_model(clinic[1], method="smote")


@pytest.mark.parametrize(
    ("method", "classifier"),
    [
        ("smote", "logistic"),
        ("random-under", "knn"),
        ("random-over", "svm"),
        ("rusboost", "knn"),
        ("cluster", "svm"),
    ],
)
def test_mean_risk_equals_prevalence_after_resampling(method, classifier):
    table = Table.from_data(*simulate_classes(1000, [0.95, 0.05], seed=0))
    model = fit_model(table, method=method, classifier=classifier, rule="balanced")
    X, y = simulate_classes(5000, [0.95, 0.05], seed=1)
    assert model.pipeline.model.predict(model.pipeline.preparer.transform(X)).mean() > 0.1
    assert model.predict_proba(X)[1].mean() == pytest.approx(0.05, abs=0.012)
    assert recall_score(y, model.predict(X)) > 0.5


def test_several_classes():
    shares = [0.8, 0.15, 0.05]
    model = fit_model(
        Table.from_data(*simulate_classes(1000, shares, seed=0)), method="smote", rule="balanced"
    )
    X, y = simulate_classes(5000, shares, seed=1)
    np.testing.assert_allclose(model.predict_proba(X).mean(), shares, atol=0.015)
    assert recall_score(y, model.predict(X), average=None).min() > 0.5


def test_groups_reach_the_calibration_folds():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 3)
    X, y = rng.normal(size=(60, 10))[patients], patients % 3 == 0
    X += rng.normal(scale=0.01, size=X.shape)
    new = rng.normal(size=(200, 10))
    leaky, grouped = (
        fit_model(Table.from_data(X, y, groups=groups), classifier="knn").predict_proba(new)[True]
        for groups in ("none", patients)
    )
    assert leaky.max() > 0.9
    assert grouped.max() < 0.6


@pytest.mark.parametrize(
    ("method", "classifier"),
    [(method, "nb") for method in get_method_names()]
    + [("none", name) for name in get_classifier_names()],
)
def test_saved_model_gives_same_predictions(clinic, tmp_path, method, classifier):
    frame, table = clinic
    budget = 12 if method == "auto" else 30
    model = fit_model(table, method=method, classifier=classifier, budget=budget)
    model.save(tmp_path / "model.skops")
    loaded = load_model(tmp_path).predictions(frame)
    pd.testing.assert_frame_equal(loaded, model.predictions(frame))
    assert roc_auc_score(table.y, loaded["probability_ill"]) > 0.65


@pytest.mark.parametrize("form", ["shuffled", "transposed", "german", "r", "array"])
def test_columns_are_matched_by_name(clinic, model, tmp_path, form):
    frame, path = clinic[0], tmp_path / "new.csv"
    shuffled = frame.iloc[:, ::-1].assign(extra="x")
    if form == "r":
        shuffled = shuffled.rename(columns={"crp level": "crp.level"}).replace({"True": "TRUE"})
    dialect = {"sep": ";", "decimal": ","} if form == "german" else {}
    (shuffled.T if form == "transposed" else shuffled).to_csv(path, **dialect)
    actual = model.predict_proba(frame.to_numpy() if form == "array" else path)
    expected = model.pipeline.predict_proba(frame)
    np.testing.assert_allclose(actual, expected, rtol=1e-12)
    assert form == "array" or list(actual.index) == list(frame.index)


def test_one_new_sample(clinic, model, tmp_path):
    expected = model.predict_proba(clinic[0])[7:8]
    for one in (clinic[0][7:8], clinic[0][7:8].T):
        one.to_csv(tmp_path / "one.csv")
        actual = model.predict_proba(tmp_path / "one.csv")
        np.testing.assert_allclose(actual, expected)
        assert list(actual.index) == ["007"]


def test_missing_and_unreadable_columns_are_named(clinic, model):
    with pytest.raises(InputError, match=r"lacks 2 of the 5 .*'age', 'CD4\+'"):
        model.predict(clinic[0].drop(columns=["age", "CD4+"]))
    with pytest.raises(InputError, match=r"'age'.*'old'"):
        model.predict(clinic[0].assign(age="old"))


def test_missing_cells_and_shift_are_noted(clinic, model):
    frame = clinic[0]
    assert len(model.predictions(frame[4:]).attrs["notes"]) == 0
    shifted = (frame.iloc[:, :4] + 100).assign(smoker="formerly")
    with pytest.raises(InputError, match="--allow-shift"):
        model.predict(shifted)
    notes = " ".join(model.predictions(shifted, allow_shift=True).attrs["notes"])
    assert "1 missing cell" in notes and "'formerly'" in notes and "training range" in notes


def test_repeated_gene_names_must_keep_their_order(tmp_path):
    X, y = simulate_classes(40, [0.5, 0.5], seed=0)
    frame = pd.DataFrame(X, columns=["A", "TP53", "B", "TP53"])
    frame.assign(label=y).to_csv(tmp_path / "t.csv", index=False)
    model = fit_model(read_table(tmp_path / "t.csv"))
    np.testing.assert_array_equal(model.predict_proba(frame), model.predict_proba(X))
    with pytest.raises(InputError, match="repeated"):
        model.predict(frame.iloc[:, ::-1])


def test_rules_choose_documented_thresholds(clinic):
    frame, table = clinic
    model = fit_model(table, method="smote", rule="balanced")
    risk = model.predict_proba(frame)["ill"]
    assert ((model.predict(frame) == "ill") == (risk > 0.25)).all()
    assert ((model.predict(frame, threshold=0.6) == "ill") == (risk >= 0.6)).all()
    own = fit_model(table, classifier="logistic", rule="method")
    expected = own.pipeline.model.predict(own.pipeline.preparer.transform(frame))
    assert list(own.predict(frame) == "ill") == list(expected == 1)


def test_single_sample_class_is_rejected_by_name():
    with pytest.raises(InputError, match="'rare' has 1 row"):
        fit_model(Table.from_data(np.eye(6), ["rare"] + ["usual"] * 5))


class CustomClassifier(LogisticRegression):
    load_count = 0

    def __setstate__(self, state):
        CustomClassifier.load_count += 1
        super().__setstate__(state)


def test_untrusted_type_is_not_loaded(clinic, tmp_path):
    fit_model(clinic[1], classifier=CustomClassifier()).save(tmp_path / "m.skops")
    CustomClassifier.load_count = 0
    with pytest.raises(InputError, match=r"does not trust: .*CustomClassifier"):
        load_model(tmp_path / "m.skops")
    assert CustomClassifier.load_count == 0
    load_model(tmp_path / "m.skops", trusted=[f"{CustomClassifier.__module__}.CustomClassifier"])
    assert CustomClassifier.load_count > 0


def test_other_files_and_versions_are_refused(model, tmp_path):
    model.save(tmp_path / "m.skops")
    with pytest.raises(InputError, match="Cannot write"):
        model.save(tmp_path / "m.skops")
    (tmp_path / "cut.skops").write_bytes((tmp_path / "m.skops").read_bytes()[:900])
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "cut.skops")
    with zipfile.ZipFile(tmp_path / "new.skops", "w") as archive:
        archive.writestr("skewtune.json", json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        load_model(tmp_path / "new.skops")


def test_commands_predict_from_matrix_and_sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(Path(__file__).parents[2] / "examples" / "make_study.py")
    fit = "fit expression.csv.gz --labels phenotypes.csv --target diagnosis --method smote --out m"
    fit += " --folds 2 --repeats 1 --execution local"
    assert CliRunner().invoke(main, fit).exit_code == 0
    assert json.loads(Path("m/summary.json").read_text())["result"]["groups"] == "patient"
    assert CliRunner().invoke(main, "predict m new_samples.csv.gz --out p").exit_code == 0
    predictions = pd.read_csv("p/predictions.csv", index_col="sample")
    assert list(predictions) == [
        "predicted",
        "probability_remission",
        "probability_relapse",
        "out_of_range",
        "top_features",
    ]
    assert roc_auc_score(predictions.index <= "N002", predictions["probability_relapse"]) > 0.7
    again = CliRunner().invoke(main, fit)
    assert again.exit_code == 2 and "already holds results" in again.output


def test_genotypes_in_rows_keep_every_sample(tmp_path):
    calls = np.random.default_rng(0).choice(["AA", "AG", "GG"], (6, 30))
    matrix = pd.DataFrame(calls, [f"rs{n}" for n in range(6)]).add_prefix("s")
    matrix.loc["status"] = np.where(calls[0] == "GG", "case", "control")
    matrix.to_csv(tmp_path / "m.csv")
    model = fit_model(
        read_table(tmp_path / "m.csv", target="status", keep="rs0"), classifier="logistic"
    )
    assert model.predict(tmp_path / "m.csv").to_dict() == matrix.loc["status"].to_dict()


@pytest.mark.parametrize("assay", ["counts", "proportions"])
def test_small_panel_stops_when_whole_assay_has_another_unit(assay):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(3, 2, 300) * rng.lognormal(0, 0.5, (80, 300)))
    shares = counts / counts.sum(axis=1, keepdims=True)
    X, changed = (counts, np.log2(counts + 1)) if assay == "counts" else (shares, 100 * shares)
    table = Table.from_data(X[:60], np.arange(60) % 3 == 0)
    model = fit_model(table, classifier="logistic", assay=assay, n_features=2)
    assert not model.predictions(X[60:])["out_of_range"].all()
    with pytest.raises(InputError, match=r"look logged|median total"):
        model.predict(changed[60:])
    assert "may be wrong" in model.predictions(changed[60:], allow_shift=True).attrs["notes"][0]


def test_own_estimator_is_accepted_as_method():
    X, y = simulate_classes(80, [0.75, 0.25], seed=0)
    model = fit_model(Table.from_data(X, y), method=LogisticRegression())
    assert model.settings["method"] == "LogisticRegression"
    np.testing.assert_allclose(model.pipeline.model.coef_, LogisticRegression().fit(X, y).coef_)


def test_auto_classifier_after_resampling_is_calibrated_on_real_rows():
    X, y = simulate_classes(200, [0.9, 0.1], seed=0)
    classifier = AutoClassifier(budget=1, random_state=0)
    model = fit_model(Table.from_data(X, y), method="random-under", classifier=classifier)
    assert model.predict_proba(X)[1].mean() == pytest.approx(0.1, abs=0.05)


def test_report_failure_names_small_class(tmp_path):
    X, y = simulate_classes(40, [0.95, 0.05], seed=0)
    model = fit_model(Table.from_data(X, np.take(["well", "ill"], y)), out=tmp_path, repeats=1)
    assert "class 'ill' has 1 row" in model.metadata["notes"][-1]
    assert "--folds" not in model.metadata["notes"][-1]


def test_integer_column_names_and_column_vector_labels(tmp_path):
    X, y = simulate_classes(60, [0.7, 0.3], seed=0)
    X = pd.DataFrame(X).assign(ward=np.arange(60) // 2)
    for labels in (y[:, None], pd.DataFrame(y)):
        table = Table.from_data(X, labels, groups="ward", drop=1)
        assert (table.y.tolist(), table.groups.nunique()) == (y.tolist(), 30)
    with pytest.raises(InputError, match="like the labels"):
        Table.from_data(X, X[0])
    model = fit_model(table, classifier="logistic", subgroups=[3], out=tmp_path, repeats=1)
    assert model.schema.used == ["0", "2"]
