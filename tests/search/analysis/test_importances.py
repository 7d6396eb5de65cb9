"""Importances against the analytic Sobol indices of known functions."""

import numpy as np
import pandas as pd
import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from skewtune import InputError
from skewtune.search import compute_importances
from tests.tune_directories import write_experiment


def make_frame(values, **parameters):
    return pd.DataFrame(parameters).add_prefix("config/").assign(loss=values)


def assert_shares(importances, variances, tolerance=0.03):
    expected = {name: value / sum(variances.values()) for name, value in variances.items()}
    assert importances == pytest.approx(expected, abs=tolerance)
    assert list(importances.values()) == sorted(importances.values(), reverse=True)
    assert sum(importances.values()) == pytest.approx(1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_ishigami_total_effects(rng):
    a, b, c, unused = rng.uniform(-np.pi, np.pi, (4, 1000))
    values = np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)
    importances = compute_importances(make_frame(values, a=a, b=b, c=c, d=unused), "loss", "min")
    interaction = 0.01 * np.pi**8 * 8 / 225
    main = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2
    assert_shares(importances, {"a": main + interaction, "b": 49 / 8, "c": interaction, "d": 0})


def test_log_scaled_categorical_and_integer_parameters(rng):
    exponent, option, count = rng.uniform(-5, -1, 150), *rng.integers(3, size=(2, 150))
    frame = make_frame(
        exponent + np.array([0, 3, 0])[option] + count + rng.normal(0, 0.1, 150),
        rate=10**exponent,
        kind=np.array(["a", "b", "c"])[option],
        count=count,
        constant=7,
        swarm=0,
        proposal=range(150),
        path=[f"/runs/{index}" for index in range(150)],
    )
    variances = {"rate": 16 / 12, "kind": 2, "count": 2 / 3}
    assert_shares(compute_importances(frame, "loss", "max"), variances)


def test_conditional_parameter_counts_only_where_active(rng):
    is_rbf, gamma, shared = rng.random(300) < 0.5, *rng.uniform(-1, 1, (2, 300))
    frame = make_frame(
        shared + np.where(is_rbf, 2 * gamma, 0),
        kernel=np.where(is_rbf, "rbf", "linear"),
        gamma=np.where(is_rbf, gamma, np.nan),
        shared=shared,
    )
    # gamma: P(rbf) * Var(2 gamma). kernel: E[Var(f | gamma)] = E[gamma ** 2].
    variances = {"gamma": 2 / 3, "kernel": 1 / 3, "shared": 1 / 3}
    assert_shares(compute_importances(frame, "loss", "min"), variances)


def test_converged_search_keeps_shares_of_whole_range(rng):
    first, second = rng.uniform(-1, 1, (2, 400))
    first[30:] *= 0.02
    first[:2] = -1, 1
    frame = make_frame(3 * first**2 + second**2, first=first, second=second)
    assert_shares(compute_importances(frame, "loss", "min"), {"first": 9, "second": 1})


def test_diverged_and_missing_values_do_not_dominate(rng):
    used, unused = rng.random((2, 200))
    values = used.copy()
    values[[5, 50, 90, 91]] = 1e12, np.nan, np.inf, np.finfo(float).max
    importances = compute_importances(make_frame(values, used=used, unused=unused), "loss", "min")
    assert_shares(importances, {"used": 1, "unused": 0})


@pytest.mark.parametrize("loggers", [True, False])
def test_early_stopping_does_not_distort_shares(tmp_path, rng, loggers):
    trials = []
    for a, b, epochs_cause in rng.random((200, 3)):
        # The last parameter decides only how long a trial runs.
        length = 9 if epochs_cause > 0.7 else 3 if 2 * a + b < 1.5 else 1
        results = [{"loss": 2 * a + b + 10 / step} for step in range(1, length + 1)]
        trials.append({"config": {"a": a, "b": b, "c": epochs_cause}, "results": results})
    tune_config = tune.TuneConfig(metric="loss", mode="min", scheduler=ASHAScheduler(max_t=9))
    write_experiment(tmp_path, trials, tune_config=tune_config, loggers=loggers)
    assert_shares(compute_importances(tmp_path), {"a": 4, "b": 1, "c": 0})


def test_nested_lists_and_none_values(tmp_path, rng):
    trials = []
    for width, unused, depth in rng.integers(1, 100, (150, 3)).tolist():
        config = {"model": {"sizes": [width, unused], "depth": None if depth > 60 else depth}}
        trials.append({"config": config, "results": [{"loss": width + 50 * (depth > 60)}]})
    importances = compute_importances(write_experiment(tmp_path, trials), mode="min")
    variances = {"model/sizes/0": 98**2 / 12, "model/sizes/1": 0, "model/depth": 625}
    assert_shares(importances, variances)


def test_noise_gives_warning(rng):
    frame = make_frame(rng.random(100), a=rng.random(100), b=rng.random(100))
    with pytest.warns(UserWarning, match="unreliable"):
        compute_importances(frame, "loss", "min")


@pytest.mark.parametrize(
    ("results", "metric", "mode", "message"),
    [
        (make_frame(range(3), a=range(3)), "loss", "min", "at least 8"),
        (make_frame([1] * 9, a=range(9)), "loss", "min", "same value"),
        (make_frame(range(9), a=[1] * 9), "loss", "min", "same config"),
        (make_frame(range(9), a=range(9)), "los", "min", "report 'loss'"),
        (make_frame(range(9), a=range(9)), "loss", "lowest", "'min' or 'max'"),
        (make_frame(range(9), a=range(9)), "loss", None, "--mode"),
        (make_frame(range(9), a=range(9)).assign(t=1), None, "min", "'loss', 't'"),
        (make_frame(range(9), a=range(9)).assign(t=1), ["loss", "t"], "min", "one metric"),
        (pd.DataFrame({"loss": [1]}), "loss", "min", "config/NAME"),
        ([1, 2], "loss", "min", "not list"),
        ("s3://bucket/experiment", "loss", "min", "not a local directory"),
    ],
)
def test_unusable_input_raises(results, metric, mode, message):
    with pytest.raises(InputError, match=message):
        compute_importances(results, metric, mode)
