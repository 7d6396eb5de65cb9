import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import matthews_corrcoef, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, cross_validate
from sklearn.utils.estimator_checks import check_estimator

from skewtune import AutoClassifier, InputError
from skewtune.algorithms.classifiers import registry as classifier_registry
from skewtune.algorithms.classifiers.registry import ClassifierDefinition
from skewtune.pipelines import registry as method_registry
from skewtune.pipelines.method import Method
from skewtune.storage.model_file import read_model, write_model


def make_model(budget=6, **options):
    return AutoClassifier(**{"budget": budget, "repeats": 1, "random_state": 0, **options})


def simulate_risks(n_rows, seed, intercept=-3.0):
    """Rows, labels, and the true risks that drew the labels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    risks = expit(intercept + 1.5 * X[:, 0] - X[:, 1])
    return X, (rng.random(n_rows) < risks).astype(int), risks


def simulate_clinic(n_rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "marker": rng.lognormal(size=n_rows),
            "site": rng.choice(["lung", "liver", "skin"], n_rows),
            "visits": pd.array(rng.integers(9, size=n_rows), dtype="Int64"),
            "constant": 0.1,
        }
    )
    labels = np.where((table["site"] == "lung") & (table["marker"] > 0.7), "ill", "well")
    return table.mask(rng.random(table.shape) < 0.03), labels


def test_passes_scikit_learn_checks():
    check_estimator(make_model(budget=1), on_skip=None)


def test_probabilities_match_true_risks_and_threshold_is_near_optimal():
    X, y, _ = simulate_risks(1000, 0)
    model = make_model().fit(X, y)
    X, y, risks = simulate_risks(20_000, 1)
    assert np.abs(model.predict_proba(X)[:, 1] - risks).mean() < 0.025
    best = max(matthews_corrcoef(y, risks > cut) for cut in np.arange(0.05, 0.6, 0.05))
    assert matthews_corrcoef(y, model.predict(X)) > best - 0.02
    assert y.mean() < model.threshold_ < 0.5
    assert np.array_equal(model.predict(X), model.predict_proba(X)[:, 1] > model.threshold_)


def test_subsampling_preserves_mean_risk():
    X, y, _ = simulate_risks(40_000, 0, intercept=-6.0)
    model = make_model(budget=3, max_rows=4000).fit(X, y)
    assert model.n_rows_fitted_ == 4000
    is_held_out = ~np.isnan(model.held_out_probabilities_).any(axis=1)
    assert is_held_out.sum() == 4000 and is_held_out[y == 1].all()
    X, _, risks = simulate_risks(20_000, 1, intercept=-6.0)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(risks.mean(), rel=0.15)
    assert "Of 40,000 rows" in model.explain()


def test_fits_text_and_missing_values():
    model = make_model().fit(*simulate_clinic(200, 0))
    table, labels = simulate_clinic(500, 1)
    assert matthews_corrcoef(labels, model.predict(table)) > 0.85
    assert np.array_equal(model.predict(table.iloc[:, ::-1]), model.predict(table))
    assert model.feature_names_in_.tolist() == list(table)
    # The rare class sorts first here, and the explanation still speaks of it.
    assert f"'ill' when that has a probability above {1 - model.threshold_:.3f}" in model.explain()


def test_finds_sparse_signal_for_three_classes():
    rng = np.random.default_rng(0)
    y = np.tile(np.repeat([0, 1, 2], [40, 20, 10]), 2)
    X = rng.normal(size=(140, 3000))
    X[y == 1, :8] += 2.5
    X[y == 2, 8:16] += 2.5
    model = make_model().fit(X[:70], y[:70])
    assert matthews_corrcoef(y[70:], model.predict(X[70:])) > 0.9
    assert set(np.argsort(-model.feature_importances_)[:16]) == set(range(16))
    assert model.threshold_ is None


def test_noise_scores_at_chance():
    X, y = np.random.default_rng(0).normal(size=(560, 2000)), np.arange(560) % 4 == 0
    model = make_model(repeats=2).fit(X[:60], y[:60])
    # Selecting genes ahead of the inner folds would score above 0.8.
    assert model.best_score_ < 0.1
    risks = model.predict_proba(X[60:])[:, 1]
    assert roc_auc_score(y[60:], risks) == pytest.approx(0.5, abs=0.08)
    assert risks.std() < 0.12


def simulate_patients():
    """Four near copies of each patient, whose label says nothing about the features."""
    rng = np.random.default_rng(0)
    groups = np.arange(50).repeat(4)
    return rng.normal(size=(50, 8))[groups] + rng.normal(0, 0.01, (200, 8)), groups % 4 == 0, groups


def test_groups_stay_whole_in_the_inner_folds():
    X, y, groups = simulate_patients()
    assert make_model().fit(X, y).best_score_ > 0.6
    assert make_model().fit(X, y, groups).best_score_ < 0.1


def test_groups_arrive_through_metadata_routing():
    X, y, groups = simulate_patients()
    with sklearn.config_context(enable_metadata_routing=True):
        result = cross_validate(
            make_model(),
            X,
            y,
            cv=StratifiedGroupKFold(2),
            params={"groups": groups},
            return_estimator=True,
        )
    assert max(model.best_score_ for model in result["estimator"]) < 0.3


@pytest.fixture(scope="module")
def searched_model():
    X, y, _ = simulate_risks(120, 0, intercept=-1.5)
    return X, y, make_model(budget=18).fit(X, y)


def assert_same_model(model, other, X):
    pd.testing.assert_frame_equal(model.evaluations_, other.evaluations_, check_exact=True)
    assert np.array_equal(model.predict_proba(X), other.predict_proba(X))


def test_result_is_independent_of_thread_count(searched_model):
    X, y, model = searched_model
    assert_same_model(model, make_model(budget=18, n_jobs=2).fit(X, y), X)
    assert_same_model(model, pickle.loads(pickle.dumps(model)), X)
    assert (
        make_model(budget=1, random_state=1).fit(X, y).best_score_ != model.evaluations_["score"][0]
    )


@pytest.mark.parametrize("execution", ["batch", "trial"])
def test_ray_execution_matches_local(searched_model, ray_cluster, execution):
    X, y, model = searched_model
    assert_same_model(model, make_model(budget=18, execution=execution, n_jobs=1).fit(X, y), X)


def test_attributes_describe_members(searched_model):
    _, _, model = searched_model
    evaluations, members = model.evaluations_, model.members_
    assert len(evaluations) == 18
    best = evaluations.loc[evaluations["score"].idxmax()]
    assert model.best_score_ == best["score"]
    assert model.best_params_ == best[list(model.best_params_)].to_dict()
    assert len(members) > 1 and members["weight"].sum() == pytest.approx(1)
    assert members["weight"].is_monotonic_decreasing
    # The table is linear, so no searched pipeline is clearly better than the portfolio.
    assert set(members["score"]) <= set(evaluations["score"][:6])
    assert f"averages the {len(members)} " in model.explain()
    assert "no estimate of performance" in model.explain()


@pytest.mark.parametrize("searcher", ["prmpa", "mpa", "random"])
def test_every_searcher_starts_from_the_portfolio(searched_model, searcher):
    X, y, model = searched_model
    evaluations = make_model(budget=8, searcher=searcher).fit(X, y).evaluations_
    assert len(evaluations) == 8
    pd.testing.assert_frame_equal(evaluations[:6], model.evaluations_[:6])


def test_small_class_lowers_fold_count_or_is_rejected():
    X, y = np.random.default_rng(0).normal(size=(20, 3)), np.array(["a"] * 18 + ["b"] * 2)
    assert make_model(budget=10).fit(X, y).n_folds_ == 2
    with pytest.raises(InputError, match="Class 'b' has 1 row"):
        make_model().fit(X[:-1], y[:-1])


def test_singleton_third_class_is_not_held_out():
    X, y, _ = simulate_risks(100, 0, intercept=-1)
    y[0] = 2
    model = make_model(budget=10).fit(X, y)
    assert (model.n_folds_, model.untested_classes_.tolist()) == (5, [2])
    assert 0 < model.predict_proba(X)[:, 2].mean() < 0.05
    assert "The classes [2] have one row" in model.explain()


@pytest.mark.parametrize(
    "options",
    [
        {"budget": 0},
        {"budget": 2.5},
        {"searcher": "bpso"},
        {"repeats": 0},
        {"assay": "rna"},
        {"n_features": 0},
        {"covariates": ["age"]},
        {"max_rows": 10},
        {"n_jobs": 0},
        {"execution": "ray"},
        {"address": "auto"},
    ],
)
def test_invalid_parameter_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        make_model(**options).fit(*simulate_risks(100, 0)[:2])


def test_sparse_input_is_refused():
    with pytest.raises(InputError, match="Sparse"):
        make_model().fit(sparse.eye_array(10), np.arange(10) % 2)


@pytest.mark.parametrize("shape", [(200, 1), (12, 1), (12, 400)])
def test_constant_features_predict_majority_class(shape):
    X, y = np.full(shape, 0.1), np.arange(shape[0]) % 4 == 0
    model = make_model().fit(X, y)
    assert not model.predict(X).any()
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], 0.25, atol=0.02)
    assert not model.feature_importances_.any()


def test_probabilities_are_calibrated_at_five_percent_prevalence():
    X, y, _ = simulate_risks(1500, 2, intercept=-4.1)
    X_test, y_test, risks = simulate_risks(20_000, 3, intercept=-4.1)
    predicted = make_model().fit(X, y).predict_proba(X_test)[:, 1]
    assert y_test.mean() == pytest.approx(0.05, abs=0.005)
    for rows in np.array_split(np.argsort(predicted), 5):
        assert predicted[rows].mean() == pytest.approx(risks[rows].mean(), rel=0.2, abs=0.005)


def simulate_counts(row_count, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % 3 == 0
    means = np.random.default_rng(0).lognormal(4, 1.5, 300) * rng.lognormal(0, 0.8, (row_count, 1))
    means[y, :10] *= 2.5
    return pd.DataFrame(rng.negative_binomial(6, 6 / (6 + means))).add_prefix("gene"), y


def test_risk_is_invariant_to_library_size():
    model = make_model().fit(*simulate_counts(60, 1))
    X, y = simulate_counts(100, 2)
    scaled = X.mul(np.random.default_rng(0).uniform(0.1, 10, len(X)), axis=0)
    assert model.assay_.kind == "counts"
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.97
    np.testing.assert_allclose(model.predict_proba(scaled), model.predict_proba(X), atol=1e-6)
    pd.testing.assert_frame_equal(model.transform_assay(scaled), model.transform_assay(X))


def test_covariate_is_kept_beside_selected_features():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(400, 500))).add_prefix("gene"), np.arange(400) % 3 == 0
    X["gene7"] += 3 * y
    X["dose"] = rng.normal(size=400)
    model = make_model(n_features=3, covariates=["dose"]).fit(X[:90], y[:90])
    required = X.columns[model.required_columns_]
    assert len(required) == 4 and {"gene7", "dose"} <= set(required)
    assert model.sources_.tolist() == model.required_columns_.tolist()
    assert roc_auc_score(y[90:], model.predict_proba(X[required[::-1]][90:])[:, 1]) > 0.93


@pytest.mark.parametrize("step", ["selection", "target encoding", "missingness"])
def test_supervised_preparation_is_refitted_in_inner_folds(step):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(120, 2000))), np.arange(120) % 3 == 0
    if step == "target encoding":
        X = pd.DataFrame(rng.integers(40, size=(120, 12))).astype(str)
    elif step == "missingness":
        X = X.mask(rng.random(X.shape) < 0.3)
    model = make_model(budget=3, n_features=10 if step == "selection" else None).fit(X, y)
    assert roc_auc_score(y, model.held_out_probabilities_[:, 1]) < 0.65


def test_uses_every_level_of_a_text_code():
    rng = np.random.default_rng(0)
    codes = rng.integers(200, size=4000)
    y = rng.random(4000) < np.where(codes % 4 == 0, 0.6, 0.05)
    X = pd.DataFrame({"code": np.char.add("c", codes.astype(str)), "noise": rng.normal(size=4000)})
    model = make_model(budget=3).fit(X[:2000], y[:2000])
    assert roc_auc_score(y[2000:], model.predict_proba(X[2000:])[:, 1]) > 0.8
    assert model.feature_importances_[0] > 0.7


def test_refit_ranks_rows_from_other_columns_and_leaves_original_unchanged():
    X, y, _ = simulate_risks(600, 0, intercept=-1)
    model = make_model().fit(X[:300], y[:300])
    before = model.predict_proba(X)
    np.testing.assert_array_equal(model.refit(X[:300], y[:300]).predict_proba(X), before)
    for columns, expected in ([0, 1], 0.85), ([2, 3], 0.5):
        risks = model.refit(X[:300, columns], y[:300]).predict_proba(X[300:, columns])[:, 1]
        assert roc_auc_score(y[300:], risks) == pytest.approx(expected, abs=0.08)
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("simulate", [simulate_clinic, simulate_counts])
def test_model_file_round_trip(tmp_path, simulate):
    X, y = simulate(90, 0)
    model = make_model().fit(X, y)
    write_model(tmp_path / "model.skops", {"model": model}, {})
    loaded = read_model(tmp_path / "model.skops")[0]["model"]
    assert_same_model(model, loaded, X)
    assert loaded.explain() == model.explain()


class ParityClassifier(ClassifierMixin, BaseEstimator):
    """Knows that the class is the parity of the signs, which no portfolio member can learn."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return np.sign(X[:, :8]).prod(axis=1)


class IdentitySampler:
    def __init__(self, random_state):
        pass

    def fit_resample(self, X, y):
        return X, y


def test_search_adds_registered_classifier_and_tries_registered_resampler(monkeypatch):
    names = "ridge", "extra-trees", "boosting"
    classifiers = {name: classifier_registry.get_classifier(name) for name in names}
    monkeypatch.setattr(classifier_registry, "_DEFINITIONS", classifiers)
    monkeypatch.setattr(method_registry, "_METHODS", {})
    definition = ClassifierDefinition("parity", lambda seed: ParityClassifier())
    classifier_registry.register_classifier(definition)
    method_registry.register_method("identity", Method("identity", sampler=IdentitySampler))
    X = np.random.default_rng(0).choice([-1.0, 1.0], size=(400, 8))
    y = X.prod(axis=1) > 0
    model = make_model(budget=8).fit(X[:100], y[:100])
    assert "identity" in set(model.evaluations_["resampling"])
    assert model.members_["classifier"][0] == model.best_params_["classifier"] == "parity"
    assert np.array_equal(model.predict(X[100:]), y[100:])
