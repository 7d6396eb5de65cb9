import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics

from skewtune import InputError, Table, fit_model, read_table, validate_model
from skewtune.cli import main
from skewtune.experiments.report_file import render_run_directory


def make_cohort(seed, sizes=(120, 40), classes=("well", "ill")):
    rng, codes = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    X = pd.DataFrame(rng.normal(5, 1, (len(codes), 3)) + codes[:, None], columns=list("abc"))
    return X, np.array(classes)[codes]


@pytest.fixture(scope="module")
def model():
    return fit_model(Table.from_data(*make_cohort(0)), classifier="logistic")


def get_values(validation):
    return validation.scores.set_index("metric")["value"]


def test_scores_match_scikit_learn_when_positive_class_is_the_majority(model):
    X, labels = make_cohort(1, (30, 90))
    validation = validate_model(model, Table.from_data(X, labels, positive="well"))
    y, predicted, risks = labels == "ill", model.predict(X) == "ill", model.predict_proba(X)["ill"]
    expected = {
        "auc": metrics.roc_auc_score(y, risks),
        "average_precision": metrics.average_precision_score(y, risks),
        "sensitivity": metrics.recall_score(y, predicted),
        "npv": metrics.precision_score(~y, ~predicted),
        "brier": metrics.brier_score_loss(y, risks),
    }
    assert get_values(validation)[list(expected)].to_dict() == pytest.approx(expected)
    assert "are too low" in repr(validation)


def test_training_rows_are_excluded_and_counted(model):
    (X, y), (training, training_y) = make_cohort(1), make_cohort(0)
    mixed = pd.concat([X, training[-25:]], ignore_index=True), np.append(y, training_y[-25:])
    validation = validate_model(model, Table.from_data(*mixed))
    assert validation.excluded.tolist() == list(range(160, 185))
    assert "Excluded 25 samples" in repr(validation)
    expected = validate_model(model, Table.from_data(X, y)).scores
    pd.testing.assert_frame_equal(validation.scores, expected)
    with pytest.raises(InputError, match="160 of the 160 samples"):
        validate_model(model, Table.from_data(training, training_y))


def test_intervals_respect_groups(model):
    X, y = make_cohort(1, (45, 15))
    rows = np.arange(60).repeat(4)
    grouped = validate_model(model, Table.from_data(X.take(rows), y[rows], groups=rows))
    expected = validate_model(model, Table.from_data(X, y))
    pd.testing.assert_frame_equal(grouped.scores[:11], expected.scores[:11])


def test_labels_are_mapped_by_name_or_by_positive(model):
    X, y = make_cohort(1)
    expected = get_values(validate_model(model, Table.from_data(X, y)))
    coded = np.where(y == "ill", "A", "B")
    for table in (Table.from_data(X, np.char.upper(y)), Table.from_data(X, coded, positive="A")):
        pd.testing.assert_series_equal(get_values(validate_model(model, table)), expected)
    with pytest.raises(InputError, match=r"labels 'B', 'A'.* means 'ill' with --positive"):
        validate_model(model, Table.from_data(X, coded))


def test_one_against_rest_model_accepts_other_negative_classes():
    X, y = make_cohort(0, (40, 40, 40), ("a", "b", "c"))
    model = fit_model(Table.from_data(X, y, positive="c"), classifier="logistic")
    X, y = make_cohort(1, (40, 40, 40), ("a", "d", "c"))
    expected = metrics.roc_auc_score(y == "c", model.predict_proba(X)["c"])
    assert get_values(validate_model(model, Table.from_data(X, y)))["auc"] == pytest.approx(
        expected
    )


def test_cohort_may_lack_one_of_several_classes():
    model = fit_model(Table.from_data(*make_cohort(0, (40, 40, 40), list("xyz"))), classifier="nb")
    X, y = make_cohort(1, (40, 0, 40), list("xyz"))
    validation = validate_model(model, Table.from_data(X, y))
    values = get_values(validation)
    assert values["accuracy"] == pytest.approx(np.mean(model.predict(X) == y))
    assert np.isnan(values["sensitivity"])
    assert list(validation.report["performance"]["by_class"]) == ["x", "z"]
    assert "Which classes?" in validation.to_html()


def test_changed_units_stop_and_shifts_are_reported(model, tmp_path):
    X, y = make_cohort(1)
    converted = Table.from_data(X.assign(b=X["b"] * 18), y)
    with pytest.raises(InputError, match="'b' ranges from"):
        validate_model(model, converted, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    validation = validate_model(model, converted, allow_shift=True)
    assert validation.summary["shift"]["shifted_features"] == ["b"]


def test_command_reads_covariates_and_target_as_in_training(tmp_path):
    for seed, name in enumerate(("development", "external")):
        X, y = make_cohort(seed)
        X.index = pd.Index([f"{name}{index}" for index in X.index], name="sample")
        X[["a", "b"]].to_csv(tmp_path / f"{name}.csv")
        sheet = X[["c"]].assign(state=y, sex=np.resize(["f", "m"], len(y)))
        sheet[::-1].to_csv(tmp_path / f"{name}_sheet.csv")
    table = read_table(
        tmp_path / "development.csv", labels=tmp_path / "development_sheet.csv", target="state"
    )
    model = fit_model(table, classifier="logistic", covariates=["c"])
    model.save(tmp_path / "model.skops")
    paths = [
        str(tmp_path / name)
        for name in ("model.skops", "external.csv", "external_sheet.csv", "out")
    ]
    arguments = [*paths[:2], "--labels", paths[2], "--out", paths[3], "--subgroups", "sex"]
    run = CliRunner().invoke(main, ["validate", *arguments])
    assert run.exit_code == 0, run.output
    predictions = pd.read_csv(tmp_path / "out/predictions.csv", index_col="sample").loc[X.index]
    assert predictions["label"].tolist() == y.tolist()
    assert predictions["probability_ill"].to_numpy() == pytest.approx(model.predict_proba(X)["ill"])
    summary = json.loads((tmp_path / "out/summary.json").read_text())["result"]
    assert [level["level"] for level in summary["subgroups"][0]["levels"]] == ["f", "m"]
    assert render_run_directory(paths[3]) == (tmp_path / "out/report.html").read_text()


def test_flc_validates_without_excluding_any_patient(shared):
    table = read_table(shared("data/studies/flc_dev.csv"), target="died5y")
    model = fit_model(table, classifier="logistic")
    validation = validate_model(model, shared("data/studies/flc_val.csv"))
    assert validation.excluded.empty
    assert get_values(validation)["auc"] == pytest.approx(0.83, abs=0.01)
    assert model.training_rows.match_rows(table.features).is_training_row.all()


@pytest.mark.parametrize("name", ["clinic/logistic", "clinic/own-rule-svm"])
def test_version_1_model_validates_with_warning_about_training_rows(name):
    fixtures = Path(__file__).parents[1] / "fixtures/version1"
    validation = validate_model(
        fixtures / f"models/{name}.skops", fixtures / "tables/clinic_new.csv"
    )
    expected = pd.read_csv(fixtures / f"models/{name}.csv")["predicted"]
    assert validation.predictions["predicted"].tolist() == expected.tolist()
    assert "no hashes of its training rows" in validation.to_html()


def test_cohort_columns_are_read_as_in_training(tmp_path):
    for seed in (0, 1):
        X, y = make_cohort(seed)
        X["ward"], X["crp"] = np.resize(["01", "02", "03"], 160), ["<LOD", *range(159)]
        X.assign(label=y).to_csv(tmp_path / f"{seed}.csv", index=False)
    model = fit_model(
        read_table(tmp_path / "0.csv", categorical="ward", drop="crp"), classifier="nb"
    )
    predictions = validate_model(model, tmp_path / "1.csv").predictions
    pd.testing.assert_frame_equal(predictions.iloc[:, 1:], model.predictions(tmp_path / "1.csv"))


def test_taxa_that_cohort_omits_are_zero(tmp_path):
    for seed, taxa in enumerate(["abc", "ab"]):
        X, y = make_cohort(seed)
        matrix = X[list(taxa)].add_prefix("k__B|s__").add_prefix("s", axis=0).T
        matrix.to_csv(tmp_path / f"{seed}.csv", index_label="clade_name")
    pd.DataFrame({"id": matrix.columns, "dx": y}).to_csv(sheet := tmp_path / "s.csv", index=False)
    model = fit_model(read_table(tmp_path / "0.csv", labels=sheet), classifier="logistic")
    validation = validate_model(model, tmp_path / "1.csv", labels=sheet, allow_shift=True)
    assert validation.shift.set_index("feature").loc["k__B|s__c", "new_max"] == 0


def test_training_table_of_coarse_features_is_refused():
    X, y = make_cohort(0)
    table = Table.from_data(X[["a"]].round(), y)
    with pytest.raises(InputError, match="160 of the 160 samples"):
        validate_model(fit_model(table, classifier="logistic"), table)


def test_imputed_cells_and_unknown_columns_are_named(model):
    X, y = make_cohort(1)
    table = Table.from_data(X.assign(c=np.nan), y)
    notes = validate_model(model, table).report["dataset"]["notes"]
    assert "Imputed 160 missing cells, in 'c'." in notes
    with pytest.raises(InputError, match=r"no column 'ward' \(--batch, --subgroups\)"):
        validate_model(model, table, subgroups="ward")
