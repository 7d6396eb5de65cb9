import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from skewtune import InputError
from skewtune.algorithms.classifiers.elastic_net import TunedElasticNetClassifier
from skewtune.algorithms.classifiers.lda import ShrinkageLDAClassifier
from skewtune.algorithms.classifiers.penalised import LeastSquaresProblem
from skewtune.algorithms.classifiers.ridge import TunedRidgeClassifier

TUNED = [TunedRidgeClassifier, TunedElasticNetClassifier]


def simulate(row_count, column_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    y = (X[:, :3].sum(axis=1) + rng.normal(0, 0.7, row_count) > 1).astype(int)
    return X, y, rng.uniform(0.5, 1.5, row_count)


@pytest.mark.parametrize("cls", [*TUNED, ShrinkageLDAClassifier])
def test_passes_scikit_learn_checks(cls):
    reason = "Weights are relative, and a weighted row is held out once, not once per copy."
    expected = {"check_sample_weight_equivalence_on_dense_data": reason}
    check_estimator(cls(), expected_failed_checks=expected, on_skip=None)


@pytest.mark.parametrize(("cls", "l1_ratio"), [(TUNED[0], 0), (TUNED[1], 0.5)])
def test_long_table_matches_logistic_regression(cls, l1_ratio):
    X, y, weights = simulate(300, 10)
    model = cls().fit(X, y, weights)
    reference = LogisticRegression(
        C=1 / model.penalty_[0], l1_ratio=l1_ratio, solver="saga", tol=1e-7, max_iter=5000
    ).fit(X, y, weights / weights.mean())
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=2e-3)


@pytest.mark.parametrize("cls", TUNED)
def test_wide_table_matches_least_squares_up_to_scale(cls):
    X, y, weights = simulate(80, 400)
    model = cls().fit(X, y, weights)
    [penalty] = model.penalty_
    reference = (
        Ridge(penalty) if cls is TunedRidgeClassifier else ElasticNet(penalty / 80, tol=1e-8)
    )
    expected = reference.fit(X, y, weights / weights.mean()).coef_
    np.testing.assert_allclose(
        model.coef_[0] / np.linalg.norm(model.coef_), expected / np.linalg.norm(expected), atol=5e-3
    )


@pytest.mark.parametrize("column_count", [4, 60])
@pytest.mark.parametrize("fold_count", [None, 3])
def test_held_out_predictions_match_refitting(column_count, fold_count):
    X, y, weights = simulate(30, column_count)
    folds = np.arange(30) % (fold_count or 30)
    problem = LeastSquaresProblem.create(X, y[:, None], weights)
    solution = TunedRidgeClassifier()._tune(
        problem, folds if fold_count else None, lambda held_out, _: np.arange(len(held_out)) != 4
    )
    for fold in set(folds):
        train = folds != fold
        reference = Ridge(solution.penalty).fit(X[train], y[train], weights[train])
        np.testing.assert_allclose(solution.held_out[~train, 0], reference.predict(X[~train]), 1e-6)


@pytest.mark.parametrize("cls", TUNED)
def test_groups_prevent_overconfidence_on_replicates(cls):
    rng, groups = np.random.default_rng(0), np.arange(40).repeat(3)
    X, y = rng.normal(size=(40, 300))[groups] + rng.normal(0, 0.05, (120, 300)), groups % 3 == 0
    X_test = rng.normal(size=(200, 300))
    spreads = [
        cls().fit(X, y, groups=variant).decision_function(X_test).std()
        for variant in (None, groups)
    ]
    assert spreads[1] < spreads[0] / 2


@pytest.mark.parametrize("cls", TUNED)
@pytest.mark.parametrize("column_count", [5, 100])
def test_balanced_class_weight_centres_probabilities(cls, column_count):
    X, y, _ = simulate(2200, column_count)
    risks = cls(class_weight="balanced").fit(X[:200], y[:200]).predict_proba(X[200:])[:, 1]
    assert roc_auc_score(y[200:], risks) > 0.8
    assert (risks[y[200:] == 0].mean() + risks[y[200:] == 1].mean()) / 2 == pytest.approx(
        0.5, abs=0.06
    )


def test_elastic_net_finds_sparse_support():
    X, y, _ = simulate(200, 3000)
    [coefficients] = TunedElasticNetClassifier().fit(X, y).coef_
    assert set(np.argsort(-coefficients)[:3]) == {0, 1, 2}
    assert np.count_nonzero(coefficients) < 100


@pytest.mark.parametrize("cls", TUNED)
@pytest.mark.parametrize("column_count", [1, 50])
def test_constant_features_give_class_frequencies(cls, column_count):
    X, y = np.full((40, column_count), 0.1), np.arange(40) % 4 == 0
    np.testing.assert_allclose(cls().fit(X, y).predict_proba(X)[:, 1], 0.25, atol=0.02)


@pytest.mark.parametrize("column_count", [5, 100])
def test_lda_matches_ridge_regression(column_count):
    X, y, _ = simulate(40, column_count)
    fitted = Ridge(0.3 * X.var(axis=0).sum()).fit(X, y).predict(X)
    margins = ShrinkageLDAClassifier(penalty=0.3).fit(X, y).decision_function(X)
    np.testing.assert_allclose(margins, (fitted - y.mean()) / y.var())


def test_class_without_weight_is_rejected():
    X, y, _ = simulate(40, 3)
    with pytest.raises(InputError, match="class has zero weight"):
        TunedRidgeClassifier().fit(X, y, y)


@pytest.mark.parametrize("cls", TUNED)
def test_nearly_separable_classes_are_not_overfitted(cls):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3180, 20))
    y = X[:, :3].sum(axis=1) + rng.normal(0, 0.3, len(X)) > 1
    models = cls().fit(X[:180], y[:180]), LogisticRegression().fit(X[:180], y[:180])
    actual, expected = (log_loss(y[180:], model.predict_proba(X[180:])) for model in models)
    assert actual < 1.15 * expected
