"""Properties that hold on any table, tried on seeded random ones."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from tests.estimators.cases import (
    BALANCING,
    CLASSIFIERS,
    ESTIMATORS,
    OVERSAMPLERS,
    UNDERSAMPLERS,
    fit_and_apply,
    make_blobs,
    make_estimator,
)

pytestmark = pytest.mark.filterwarnings("error", "ignore:No cluster passed")
seeded = settings(max_examples=20, derandomize=True, database=None, deadline=None)

COLUMNS = {
    "measurement": lambda values: values,
    "count": lambda values: values.round(),
    "binary": lambda values: values > 1,
    "constant": lambda values: np.full_like(values, 0.1),
    "tiny": lambda values: values * 1e-12,
    "offset": lambda values: values + 1e9,
    "skewed": lambda values: np.exp(3 * values),
}


@st.composite
def generate_tables(draw):
    sizes = draw(st.lists(st.integers(3, 40), min_size=2, max_size=4))
    kinds = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=7))
    X, y = make_blobs(sizes, len(kinds), seed=draw(st.integers(0, 99)))
    X -= draw(st.sampled_from([0, 2.5])) * y[:, None]
    X = np.column_stack([COLUMNS[kind](values) for kind, values in zip(kinds, X.T, strict=True)])
    X[: draw(st.integers(0, 8))] = X[0]
    return X.astype(float), y


def check_new_rows(sampler, X, y):
    resampled, labels = sampler.fit_resample(X, y)
    n_rows = len(X)
    assert set(Counter(labels).values()) == {np.bincount(y).max()}
    np.testing.assert_array_equal(resampled[:n_rows], X)
    np.testing.assert_array_equal(labels[:n_rows], y)

    first, second = sampler.parents_.T
    assert (first != second).all()
    assert (y[first] == labels[n_rows:]).all()
    assert (y[second] == labels[n_rows:]).all()
    assert (np.minimum(X[first], X[second]) <= resampled[n_rows:]).all()
    assert (np.maximum(X[first], X[second]) >= resampled[n_rows:]).all()
    for old, new in zip(X.T, resampled[n_rows:].T, strict=True):
        if len(set(old)) <= 2:
            assert set(new) <= set(old)
        else:
            on_the_line = (1 - sampler.gaps_) * old[first] + sampler.gaps_ * old[second]
            np.testing.assert_allclose(new, on_the_line, rtol=0, atol=1e-14 * abs(old).max())


@pytest.mark.parametrize("name", OVERSAMPLERS)
@seeded
@given(generate_tables())
def test_oversamplers_add_exact_counts_between_the_stated_parents(name, table):
    check_new_rows(make_estimator(name), *table)


@settings(seeded, max_examples=100)
@given(
    generate_tables(),
    st.fixed_dictionaries(
        {
            "n_clusters": st.integers(1, 50),
            "imbalance_threshold": st.floats(0, 10),
            "k_neighbors": st.integers(1, 50),
            "density_exponent": st.floats(0, 100),
            "kernel_weight": st.floats(0, 1),
            "max_exact_rows": st.sampled_from([0, 1000]),
        }
    ),
)
def test_spectral_smote_interpolates_for_random_parameters(table, parameters):
    check_new_rows(make_estimator("SpectralSMOTE", **parameters), *table)


@pytest.mark.parametrize("name", UNDERSAMPLERS)
@seeded
@given(generate_tables())
def test_undersamplers_return_the_stated_rows_unchanged(name, table):
    X, y = table
    sampler = make_estimator(name)
    resampled, labels = sampler.fit_resample(X, y)
    np.testing.assert_array_equal(resampled, X[sampler.sample_indices_])
    np.testing.assert_array_equal(labels, y[sampler.sample_indices_])
    assert set(labels) == set(y)
    if name in BALANCING:
        assert set(Counter(labels).values()) == {np.bincount(y).min()}


@pytest.mark.parametrize("name", CLASSIFIERS)
@seeded
@given(generate_tables())
def test_probabilities_sum_to_one_and_are_independent_of_batch(name, table):
    X, y = table
    model = make_estimator(name).fit(X, y)
    probabilities = model.predict_proba(X)
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(model.predict_proba(X[::-3]), probabilities[::-3], atol=1e-6)


@pytest.mark.parametrize("name", ESTIMATORS)
@settings(seeded, max_examples=10)
@given(generate_tables(), st.integers(0, 2**32 - 1))
def test_seed_is_reproducible_across_threads_and_input_is_unmodified(name, table, seed):
    X, y = table
    original = X.copy(), y.copy()
    results = []
    for threads in (1, 2):
        estimator = make_estimator(name)
        expected = {"random_state": seed, "n_jobs": threads}
        estimator.set_params(**{k: v for k, v in expected.items() if k in estimator.get_params()})
        results.append(fit_and_apply(estimator, X, y))
    np.testing.assert_equal((X, y), original)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("name", OVERSAMPLERS)
def test_blas_thread_count_does_not_change_synthetic_rows(name):
    X, y = make_blobs((300, 90), n_features=40)
    results = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            results.append(fit_and_apply(make_estimator(name), X, y))
    np.testing.assert_array_equal(*results)
