import pickle

import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score
from imblearn.pipeline import make_pipeline
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from skewtune import BPSOUnderSampler, InputError, TablePreparer
from skewtune.algorithms.folds import make_stratified_splits
from skewtune.search.execution.local import search_locally
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.objectives.committee import CommitteeObjective
from skewtune.search.spaces.space import pack_mask

QUICK = {"population_size": 6, "n_iterations": 3, "random_state": 0}


def make_table(weights=(0.75, 0.25), n_rows=160):
    return make_classification(
        n_rows, 6, n_informative=4, n_classes=len(weights), weights=list(weights), random_state=0
    )


def draw_subsets(objective, swarm, count):
    space = objective.spaces[swarm]
    bits = np.random.default_rng(swarm).random((count, space.dimension)) < 0.5
    return bits, space.decode(bits)


@pytest.mark.parametrize("weights", [(0.75, 0.25), (0.5, 0.15, 0.35)])
def test_score_matches_scikit_learn_metrics(weights):
    X, y = make_table(weights)
    objective = CommitteeObjective(X, y, classifiers=["nb", KNeighborsClassifier(5)], seed=3)
    binary = len(weights) == 2
    for swarm, (train, test) in enumerate(make_stratified_splits(y, 3, seed=3)):
        assert objective.get_subset_rows(swarm).tolist() == train[y[train] != 1].tolist()
        bits, configs = draw_subsets(objective, swarm, 2)
        for mask, score in zip(bits, objective.evaluate(swarm, configs), strict=True):
            rows = np.concatenate([train[y[train] == 1], train[y[train] != 1][mask]])
            parts = []
            for model in GaussianNB(), KNeighborsClassifier(5):
                risks = model.fit(X[rows], y[rows]).predict_proba(X[test])
                labels = model.predict(X[test])
                parts += [
                    roc_auc_score(y[test], risks[:, 1] if binary else risks, multi_class="ovr"),
                    f1_score(y[test], labels, average="binary" if binary else "macro"),
                    geometric_mean_score(y[test], labels),
                ]
            assert score == pytest.approx(np.mean(parts))


@pytest.mark.parametrize("weights", [(0.75, 0.25), (0.5, 0.15, 0.35)])
def test_score_depends_only_on_subset(weights):
    X, y = make_table(weights)
    objective = CommitteeObjective(X, y, seed=0)
    _, configs = draw_subsets(objective, 1, 9)
    configs[4] = {"subset": pack_mask(np.zeros(objective.spaces[1].dimension, bool))}
    together = objective.evaluate(1, configs).tolist()
    assert together[4] == 0
    assert len(set(together)) == 9

    buffers = []  # as Ray sends it: the arrays come back read-only
    pickled = pickle.dumps(objective, protocol=5, buffer_callback=buffers.append)
    copy = pickle.loads(pickled, buffers=[bytes(buffer.raw()) for buffer in buffers])
    assert [copy.evaluate(1, [config])[0] for config in configs] == together
    assert CommitteeObjective(X, y, seed=0, n_jobs=2).evaluate(1, configs).tolist() == together


def test_selection_counts_the_swarms_personal_bests():
    X, y = make_table()
    objective = CommitteeObjective(X, y, seed=0)
    outcome = search_locally(objective, SearchConfig("bpso", budget=100, seed=0, population_size=8))
    votes = np.zeros(len(y))
    for swarm, optimiser in enumerate(outcome.optimisers):
        votes[objective.get_subset_rows(swarm)] += optimiser.personal_bests.sum(axis=0)
    frequency, rows = objective.select_rows(outcome)
    np.testing.assert_array_equal(frequency, np.where(y == 1, 1, votes / 16))
    assert np.bincount(y[rows]).tolist() == [y.sum(), y.sum()]
    assert frequency[rows].min() >= np.delete(frequency, rows).max()


def test_ties_do_not_favour_the_first_rows():
    X, y = make_table(n_rows=600)
    sampler = BPSOUnderSampler(population_size=2, n_iterations=1, random_state=0)
    sampler.fit_resample(X, y)
    frequency = sampler.selection_frequency_
    tied = np.flatnonzero(frequency == frequency[sampler.sample_indices_].min())
    selected = np.isin(tied, sampler.sample_indices_)
    assert 0 < selected.sum() < len(tied)
    assert tied[selected].max() > tied[~selected].min()
    assert tied[selected].min() < tied[~selected].max()


# The literal bound keeps every bit near probability 0.5, so its frequencies differ less.
@pytest.mark.parametrize(("bound", "gap"), [("symmetric", 0.15), ("literal", 0.1)])
def test_mislabelled_majority_rows_are_chosen_less(bound, gap):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 0, 1], [100, 20, 40])
    X = rng.normal(size=(160, 2))
    X[100:] += 4
    sampler = BPSOUnderSampler(
        population_size=20, n_iterations=30, velocity_bound=bound, random_state=0
    )
    sampler.fit_resample(X, y)
    frequency = sampler.selection_frequency_
    assert frequency[100:120].mean() < frequency[:100].mean() - gap
    assert len(sampler.evaluations_) == 1800


def test_result_is_independent_of_label_order():
    X, y = make_table()
    first, second = BPSOUnderSampler(**QUICK), BPSOUnderSampler(**QUICK)
    first.fit_resample(X, np.where(y, "case", "control"))
    second.fit_resample(X, np.where(y, "sick", "healthy"))
    assert first.evaluations_.equals(second.evaluations_)
    assert (first.sample_indices_ == second.sample_indices_).all()


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("auto", [20, 20, 20]), ("majority", [20, 20, 40]), ({0: 50, 1: 10}, [50, 10, 40])],
)
def test_sampling_strategy_with_several_classes(strategy, expected):
    y = np.repeat([0, 1, 2], [80, 20, 40])
    X = np.random.default_rng(0).normal(y[:, None], size=(140, 3))
    sampler = BPSOUnderSampler(sampling_strategy=strategy, **QUICK)
    assert np.bincount(sampler.fit_resample(X, y)[1]).tolist() == expected


def test_balanced_classes_need_no_search():
    X, y = np.arange(20.0).reshape(10, 2), np.arange(10) % 2
    sampler = BPSOUnderSampler()
    assert (sampler.fit_resample(X, y)[0] == X).all()
    assert sampler.evaluations_.empty
    with pytest.raises(InputError, match="already balanced"):
        CommitteeObjective(X, y, seed=0)


class MemorisingClassifier(ClassifierMixin, BaseEstimator):
    """Predicts the label of a training row with the same first feature, and otherwise class 0."""

    def fit(self, X, y):
        self.seen_ = dict(zip(X[:, 0], y, strict=True))
        return self

    def predict(self, X):
        return np.array([self.seen_.get(value, 0) for value in X[:, 0]])


def test_groups_reach_the_inner_folds_directly_and_by_routing():
    patients = np.repeat(np.arange(24), 5)
    X, y = patients[:, None].astype(float), (patients < 6).astype(int)
    sampler = BPSOUnderSampler(classifiers=MemorisingClassifier(), **QUICK)
    sampler.fit_resample(X, y)
    assert sampler.best_score_ > 0.9
    sampler.fit_resample(X, y, groups=patients)
    assert sampler.best_score_ == pytest.approx(0.5 / 3)
    with config_context(enable_metadata_routing=True):
        sampler = BPSOUnderSampler(classifiers=MemorisingClassifier(), **QUICK)
        pipeline = make_pipeline(sampler, GaussianNB()).fit(X, y, groups=patients)
    assert pipeline[0].best_score_ == pytest.approx(0.5 / 3)


def test_features_are_selected_without_the_held_out_fold():
    X, y = np.random.default_rng(0).normal(size=(90, 2000)), np.repeat([0, 1], [60, 30])

    def compute_mean_score(X, prepare):
        objective = CommitteeObjective(X, y, prepare=prepare, seed=0)
        return np.mean([objective.evaluate(s, draw_subsets(objective, s, 3)[1]) for s in range(3)])

    assert compute_mean_score(TablePreparer().fit_transform(X, y), None) > 0.65
    assert compute_mean_score(X, TablePreparer()) < 0.55


def test_output_keeps_all_columns_of_wide_table():
    X, y = np.random.default_rng(0).normal(size=(30, 20_000)), np.repeat([0, 1], [21, 9])
    assert BPSOUnderSampler(**QUICK).fit_resample(X, y)[0].shape == (18, 20_000)


@pytest.mark.parametrize(
    ("n_rows", "settings", "message"),
    [
        (300_001, {}, "at most 300,000"),
        (200_000, {"population_size": 501, "n_iterations": 1}, "Use 500 or fewer"),
        (250_000, {}, "budget to 40,000"),
        (20, {}, "Class 'rare' has 2 rows"),
        (40, {"classifiers": []}, "classifiers is empty"),
        (40, {"classifiers": ["nb", "nope"]}, "Unknown classifier 'nope'"),
        (40, {"velocity_bound": "wide"}, "'symmetric' or 'literal'"),
        (40, {"n_iterations": 0}, "n_iterations must be"),
    ],
)
def test_error_messages_name_the_cause(n_rows, settings, message):
    y = np.where(np.arange(n_rows) % 10, "usual", "rare")
    with pytest.raises(InputError, match=message):
        BPSOUnderSampler(**settings).fit_resample(np.arange(n_rows)[:, None], y)


def test_progress_shows_the_time_left(capsys):
    BPSOUnderSampler(verbose=True, **QUICK).fit_resample(*make_table())
    assert "54/54 evaluations, 00:00 left" in capsys.readouterr().err
