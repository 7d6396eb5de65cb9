import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from skewtune import Table, compare, fit_model, read_table
from skewtune.errors import InputError
from skewtune.experiments.evaluation.api import evaluate_pipeline
from skewtune.experiments.evaluation.features import OuterFolds
from skewtune.experiments.report_file import render_run_directory
from skewtune.pipelines import PipelineSpec
from skewtune.search.execution.config import ExecutionConfig

QUICK = {"classifier": "logistic", "folds": 3, "repeats": 1, "execution": "local"}


def make_clinic(row_count=600, seed=0):
    """Return a table whose log odds are age / 10 - marker + 0.8 smoker, plus a constant."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.normal(60, 10, row_count),
            "marker": rng.normal(size=row_count),
            "smoker": rng.choice(["no", "yes"], row_count),
            "noise": rng.normal(size=row_count),
            "sex": rng.choice(["f", "m"], row_count),
        }
    )
    X["age_at_visit"] = X["age"] + rng.normal(0, 4, row_count)
    log_odds = (X["age"] - 75) / 10 - X["marker"] + 0.8 * (X["smoker"] == "yes")
    return X, (rng.random(row_count) < expit(log_odds)).astype(int).rename("ill")


def make_wide_table(seed, shift, row_count=90, feature_count=400):
    y = (np.arange(row_count) % 3 == 0).astype(int)
    X = np.random.default_rng(seed).normal(size=(row_count, feature_count))
    X[:, :3] += np.outer(y, [shift, -shift, shift])
    return Table.from_data(X, y)


@pytest.fixture(scope="module")
def clinic_model(tmp_path_factory):
    options = {"covariates": ["age"], "subgroups": ["sex"], "prevalence": 0.01, "repeats": 2}
    out = tmp_path_factory.mktemp("fit")
    return fit_model(Table.from_data(*make_clinic()), out=out, **QUICK | options)


@pytest.fixture(scope="module")
def clinic_comparison():
    X, y = make_clinic()
    options = {"covariates": ["age"], "subgroups": ["sex"], "folds": 3, "repeats": 2}
    return compare(X, y, methods="none", classifiers="logistic", execution="local", **options)


def test_scores_equal_those_of_compare(clinic_model, clinic_comparison):
    pd.testing.assert_frame_equal(clinic_model.evaluation.scores, clinic_comparison.scores)


def test_files_have_documented_columns(clinic_model):
    headers = {
        "scores.csv": "dataset,method,classifier,metric,value,low,high",
        "features.csv": "feature,importance,direction,selection_frequency",
        "panels.csv": "feature_count,metric,value,low,high",
    }
    for name, header in headers.items():
        assert (clinic_model.path / name).read_text().splitlines()[0] == header
    summary = json.loads((clinic_model.path / "summary.json").read_text())["result"]
    assert summary["headline"] in (clinic_model.path / "report.html").read_text()


def test_page_renders_again_from_run_directory(clinic_model, tmp_path):
    assert render_run_directory(clinic_model.path) == clinic_model.evaluation.to_html()
    fit_model(Table.from_data(*make_clinic(60)), out=tmp_path, evaluate=False, **QUICK)
    with pytest.raises(InputError, match="made no report"):
        render_run_directory(tmp_path)


def test_features_have_true_order_and_direction(clinic_model):
    features = clinic_model.evaluation.features.set_index("feature")
    assert set(features.index[:2]) == {"age", "marker"}
    assert features.loc[["age", "marker", "smoker"], "direction"].tolist() == [1, -1, 1]
    assert abs(features.loc["noise", "importance"]) < 0.1 * features.loc["marker", "importance"]
    assert "sex" not in features.index
    rows = {row["feature"]: row for row in clinic_model.evaluation.report["features"]["rows"]}
    assert list(rows["age"]["stand_ins"]) == ["age_at_visit"]
    assert rows["smoker"]["direction_text"] == "yes favours 1"


def test_odds_ratios_match_changes_in_predicted_odds(clinic_model):
    X = make_clinic()[0]
    ratios = {
        r["term"]: r["value"] for r in clinic_model.evaluation.report["features"]["odds_ratios"]
    }

    def compute_mean_log_odds(**columns):
        probabilities = clinic_model.pipeline.predict_proba(X.assign(**columns))
        return np.log(probabilities[:, 1] / probabilities[:, 0]).mean()

    half_step = X["marker"].std() / 2
    expected = {
        "smoker=yes": compute_mean_log_odds(smoker="yes") - compute_mean_log_odds(smoker="no"),
        "marker": compute_mean_log_odds(marker=X["marker"] + half_step)
        - compute_mean_log_odds(marker=X["marker"] - half_step),
    }
    assert {term: np.log(ratios[term]) for term in expected} == pytest.approx(expected, rel=0.05)


def test_covariate_gain_is_paired_with_covariates_alone(clinic_model, clinic_comparison):
    X, y = make_clinic()
    splits = [split for repeat in clinic_comparison.assessments[0].study.splits for split in repeat]
    expected = np.mean([roc_auc_score(y[test], X["age"][test]) for _, test in splits])
    report = clinic_model.evaluation.report
    gain = report["covariates"]["differences"]["auc"]
    assert gain["value"] == pytest.approx(
        report["performance"]["scores"]["auc"]["value"] - expected
    )
    assert gain["low"] > 0


def test_subgroup_scores_match_recorded_predictions(clinic_model, clinic_comparison):
    predictions = clinic_comparison.predictions
    predictions = predictions[make_clinic()[0]["sex"].to_numpy()[predictions["row"] - 1] == "m"]
    level = clinic_model.evaluation.report["subgroups"][0]["levels"][1]
    assert (level["level"], sum(level["class_sizes"])) == ("m", len(predictions) / 2)
    expected = roc_auc_score(predictions["label"], predictions["score"])
    assert level["scores"]["auc"]["value"] == pytest.approx(expected)


def test_permutation_importance_finds_interactions(tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 5))
    table = Table.from_data(X, (X[:, 1] * X[:, 3] > 0).astype(int))
    model = fit_model(table, out=tmp_path, **QUICK | {"classifier": "knn"})
    assert set(model.evaluation.features["feature"][:2]) == {"x2", "x4"}
    assert model.evaluation.report["features"]["odds_ratios"] == []


def test_wide_model_ranks_informative_features_first(tmp_path):
    model = fit_model(make_wide_table(0, 1.6), out=tmp_path, **QUICK | {"classifier": "ridge"})
    features, panels = model.evaluation.features, model.evaluation.panels
    assert model.evaluation.report["features"]["measure"] == "separation"
    assert features[:3].set_index("feature")["direction"].to_dict() == {"x1": 1, "x2": -1, "x3": 1}
    aucs = panels.query("metric == 'auc'").set_index("feature_count")["value"]
    assert aucs[3] > max(aucs[1], aucs[400] + 0.1)


def test_curves_and_importances_are_at_chance_on_noise():

    spec, aucs, importances = PipelineSpec(classifier="nb", n_features=5), [], []
    for seed in range(6):
        table = make_wide_table(seed, 0)
        model = fit_model(table, classifier="nb", n_features=5)
        final = {"pipeline": model.pipeline, "explainer": model.explainer}
        evaluation = evaluate_pipeline(
            table, spec, **final, folds=3, repeats=1, execution_config=ExecutionConfig("local")
        )
        points = evaluation.report["panels"]["points"] + evaluation.report["learning_curve"]
        aucs.append([point["scores"]["auc"]["value"] for point in points])
        importances.append(evaluation.features["importance"].sum())
        assert not evaluation.report["beats_chance"]
    # Ranking the features on all rows would give 0.7 to 1.
    assert np.mean(aucs, axis=0) == pytest.approx(0.5, abs=0.09)
    assert np.mean(importances) < 0.02


def test_sheet_column_that_explains_the_model_is_in_the_summary(tmp_path):
    rng = np.random.default_rng(0)
    site = np.arange(180) % 2
    y = (rng.random(180) < np.where(site, 0.8, 0.15)).astype(int)
    ids = pd.Index([f"S{index}" for index in range(180)], name="sample")
    matrix = pd.DataFrame(rng.normal(size=(180, 8)) + 2 * site[:, None], ids).add_prefix("g")
    matrix.to_csv(tmp_path / "matrix.csv")
    sheet = {"site": np.array(["north", "south"])[site], "plate": rng.choice(list("abc"), 180)}
    pd.DataFrame(sheet | {"ill": y}, ids).to_csv(tmp_path / "sheet.csv")
    table = read_table(tmp_path / "matrix.csv", labels=tmp_path / "sheet.csv", target="ill")
    evaluation = fit_model(table, out=tmp_path / "out", **QUICK).evaluation
    (confounder,) = evaluation.report["confounders"]
    assert confounder["auc"]["value"] == pytest.approx(roc_auc_score(y, site), abs=0.005)
    for scope in ("within", "across"):
        assert confounder[scope]["auc"]["low"] < 0.5 < confounder[scope]["auc"]["high"] < 0.7
    assert "site may be all that the model detects" in repr(evaluation)

    requested = fit_model(table, batch=["plate"], out=tmp_path / "plate", **QUICK).evaluation
    flags = {each["column"]: each["predicts_class"] for each in requested.report["confounders"]}
    assert flags == {"plate": False, "site": True}


def test_ibd_is_confounded_with_country(shared, tmp_path):
    sheet = shared("data/studies/ibd_sheet.csv")
    table = read_table(shared("data/studies/ibd.tsv.gz"), labels=sheet, target="status")
    evaluation = fit_model(table, out=tmp_path, **QUICK | {"classifier": "nb"}).evaluation
    assert (
        "confounded with country, which alone gives AUC 0.85" in evaluation.summary["warnings"][0]
    )


def test_resume_runs_only_missing_jobs(tmp_path, monkeypatch):
    table, run_job, calls = Table.from_data(*make_clinic(90)), OuterFolds.run_job, []

    def interrupt_third_call(analysis, repeat, fold):
        calls.append(fold)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return run_job(analysis, repeat, fold)

    fit_model(table, out=tmp_path / "whole", **QUICK)
    monkeypatch.setattr(OuterFolds, "run_job", interrupt_third_call)
    with pytest.raises(KeyboardInterrupt, match="--resume"):
        fit_model(table, out=tmp_path / "resumed", **QUICK)
    fit_model(table, out=tmp_path / "resumed", resume=True, **QUICK)
    assert calls == [0, 1, 2, 2]
    for name in ("scores.csv", "features.csv", "panels.csv", "report.json"):
        assert (tmp_path / "resumed" / name).read_text() == (tmp_path / "whole" / name).read_text()


def test_failed_outer_fold_keeps_the_model(tmp_path):

    # Inner folds of the table have 40 training rows, and those of an outer fold have 20.
    options = QUICK | {"classifier": KNeighborsClassifier(35), "folds": 2}
    model = fit_model(Table.from_data(*make_clinic(60)), out=tmp_path, **options)
    assert model.evaluation is None
    assert "has no nested estimate" in model.describe()[-1]
    assert (tmp_path / "model.skops").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prevalence": 5}, "between 0 and 1"),
        ({"permutations": -1}, "permutations must be"),
        ({"batch": ["sxe"]}, "sxe"),
        ({"subgroups": ["ill"]}, "is the target"),
    ],
)
def test_invalid_report_options_raise_before_any_work(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        fit_model(Table.from_data(*make_clinic(60)), out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
