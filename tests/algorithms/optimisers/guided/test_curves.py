import numpy as np
import pytest

from skewtune.algorithms.optimisers.guided.curves import LearningCurve, estimate_final_values


def estimate_curves(reports, finished_count=None):
    """Estimate from one {fidelity: value} dict per row."""
    curves = [LearningCurve(1) for _ in reports]
    for curve, row in zip(curves, reports, strict=True):
        for fidelity, value in row.items():
            curve.add_report(fidelity, np.array([value], float))
    values = np.array([curve.last_values for curve in curves])
    return estimate_final_values(curves, values, finished_count or len(reports), 1)


COMPLETE = [{1: 10, 4: 7, 16: 5}, {1: 11, 4: 8, 16: 6}]


def test_parallel_curves_extrapolate_exactly_through_rungs():
    values, errors, cost_ratio = estimate_curves([*COMPLETE, {1: 12, 4: 9}, {1: 20}, {1: 15}])
    np.testing.assert_allclose(values[:, 0], [5, 6, 7, 15, 10])
    np.testing.assert_allclose(errors, 0, atol=1e-12)
    assert cost_ratio == 16


def test_uninformative_fidelity_gives_mean_and_deviation_of_final_values():
    values, errors, _ = estimate_curves([{1: 10, 9: 2}, {1: 10, 9: 6}, {1: 10}])
    assert (values[2, 0], errors[2, 0]) == (4, 2)


def test_running_estimate_is_never_better_than_best_observed():
    values, _, cost_ratio = estimate_curves([*COMPLETE, {1: 3}], finished_count=2)
    assert 5 < values[2, 0] < 5.001
    assert cost_ratio == 1


@pytest.mark.parametrize("others", [[], [{1: 9}, {1: 8}, {1: 12}]])
def test_values_are_final_without_evidence_of_scheduler(others):
    assert estimate_curves([*COMPLETE, *others]) is None
