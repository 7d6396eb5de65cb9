import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_predict

from skewtune import TablePreparer
from skewtune.algorithms.classifiers.registry import get_classifier_names
from skewtune.algorithms.folds import make_stratified_splits
from skewtune.pipelines.auto.candidates import Candidate
from skewtune.pipelines.auto.members import Member
from skewtune.pipelines.auto.search import VIEWS, CandidateSpace, PipelineObjective
from skewtune.pipelines.auto.stacking import fit_stack
from skewtune.pipelines.auto.validation import (
    CrossValidator,
    PreparedSample,
    Sample,
    limit_threads,
)

PREPARER = TablePreparer(n_features=None)


def make_candidate(classifier, features="selected", resampling="none"):
    choices = {"classifier": classifier, "features": features, "resampling": resampling}
    return Candidate.from_dict(choices | {"settings": {}})


def make_sample(X, y):
    return Sample(pd.DataFrame(X), y, None)


def test_score_matches_scikit_learn_cross_validation():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    y = (X[:, 0] + rng.normal(size=400) > 1).astype(int)
    validator = CrossValidator(PREPARER, make_sample(X, y), seed=0)
    score = validator.compute_score(make_candidate("ridge", "standard"))

    splits = make_stratified_splits(y, 5, seed=int(np.random.SeedSequence(0).generate_state(1)[0]))
    held_out = cross_val_predict(
        LogisticRegression(), X[:, :1], y, cv=splits, method="decision_function"
    )[:, None]
    risks = LogisticRegression(C=1e9).fit(held_out, y).predict_proba(held_out)
    expected = 1 - log_loss(y, risks) / log_loss(y, np.full(400, y.mean()))
    assert score == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("counts", [(40, 12), (30, 12, 8)])
def test_every_classifier_view_and_resampler_learns(counts):
    y = np.repeat(np.arange(len(counts)), counts)
    X = np.eye(3)[y] + np.random.default_rng(0).normal(0, 0.05, (len(y), 3))
    training = PreparedSample.fit(PREPARER, make_sample(X, y), 0).training
    candidates = [make_candidate(name, resampling="weights") for name in get_classifier_names()]
    candidates += [make_candidate("ridge", view) for view in VIEWS]
    candidates += [make_candidate("ridge", resampling=name) for name in CandidateSpace(50).samplers]
    for candidate in candidates:
        with limit_threads():
            member, margins = Member.fit(candidate, training, training.rows[::-1])
        np.testing.assert_allclose(
            member.predict_margins(training.matrices)[::-1], margins, atol=1e-9
        )
        assert min(roc_auc_score(y[::-1] == code, margins[:, code]) for code in set(y)) > 0.95
        assert member.compute_importances().sum() == pytest.approx(1)


@pytest.mark.parametrize("shape", [(12, 1), (12, 400), (2, 3)])
def test_constant_columns_and_tiny_folds_give_finite_margins(shape):
    y = (np.arange(shape[0]) % 4 == 0).astype(int)
    training = PreparedSample.fit(PREPARER, make_sample(np.full(shape, 0.1), y), 0).training
    for classifier in "lda", "ridge", "extra-trees", "boosting":
        for view in VIEWS:
            margins = Member.fit(make_candidate(classifier, view), training, training.rows)[1]
            assert np.isfinite(margins).all(), (classifier, view)


def test_new_rows_get_the_training_transform():
    X, y = np.random.default_rng(0).lognormal(size=(30, 1000)), np.arange(30) % 2
    prepared = PreparedSample.fit(PREPARER, make_sample(X, y), 0)
    matrices = prepared.scaler.transform(prepared.preparer.transform(X[:3]))
    np.testing.assert_array_equal(matrices.softened, prepared.training.matrices.softened[:3])
    expected = [
        abs(np.corrcoef(column, y)[0, 1]) for column in prepared.training.matrices.softened.T
    ]
    np.testing.assert_allclose(prepared.training.relevance, expected, atol=1e-5)


def test_pipeline_that_cannot_be_fitted_scores_as_chance():
    X, y = np.random.default_rng(0).normal(size=(20, 3)), np.arange(20) % 2
    objective = PipelineObjective(
        CrossValidator(PREPARER, make_sample(X, y), seed=0), CandidateSpace(20)
    )
    config = {"classifier": "knn", "features": "selected", "resampling": "none"}
    # The largest setting asks for 50 neighbours among 16 rows.
    assert objective.evaluate(0, [config | {"first_setting": 1, "second_setting": 0}]) == [0]


@pytest.mark.parametrize(("row_count", "low", "high"), [(30, 0.2, 0.4), (10_000, 0.8, 1.0)])
def test_weight_leaves_its_prior_with_evidence(row_count, low, high):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5, row_count))
    y = (rng.random(row_count) < expit(scores[4] - 1)).astype(int)
    stack = fit_stack(scores[:, :, None] * [-0.5, 0.5], y, np.ones(5), repeats=1)
    assert low < stack.weights[4] < high
    assert stack.weights.sum() == pytest.approx(1)


def test_stack_of_one_member_approaches_logistic_regression():
    rng = np.random.default_rng(0)
    scores = 3 * rng.normal(size=(5000, 1))
    y = (rng.random(5000) < expit(scores[:, 0] / 2 - 2)).astype(int)
    margins = scores * [-0.5, 0.5]
    stack = fit_stack(margins[None], y, np.ones(1), repeats=1)
    expected = LogisticRegression(C=1e9).fit(scores, y).predict_proba(scores)
    np.testing.assert_allclose(
        stack.calibration.probabilities(stack.scales * margins), expected, atol=0.003
    )
    assert stack.loss == pytest.approx(log_loss(y, expected, normalize=False), abs=0.1)
