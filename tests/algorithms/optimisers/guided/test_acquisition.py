import numpy as np
import pytest

from skewtune.algorithms.optimisers.guided.acquisition import (
    find_best_rows,
    find_pareto_front,
    select_corner,
)


def test_pareto_front_excludes_dominated_infeasible_and_failed_rows():
    rows = [[1, 5, 0], [2, 2, -1], [3, 2, 0], [0, 0, 1], [np.nan, 0, 0], [5, 1, 0], [2, 2, 0]]
    assert find_pareto_front(np.array(rows), 2).tolist() == [0, 1, 5, 6]


def test_best_row_without_feasible_rows_has_smallest_relative_violation():
    rows = [[0, 100, 0.5], [5, 20, 0.1], [1, 10, 1], [np.inf] * 3]
    assert find_best_rows(np.array(rows), 1).tolist() == [1]


def test_two_objective_corners_are_those_of_staircase():
    front = np.array([[0.0, 4], [1, 2], [4, 0]])
    objectives = np.vstack([front, [9, 9], [9, 9]])
    rng = np.random.default_rng(0)
    corners = {tuple(select_corner(front, objectives, rng)[1]) for _ in range(300)}
    assert corners == {(0, 9), (1, 4), (4, 2), (9, 0)}


@pytest.mark.parametrize("objective_count", [3, 4])
def test_no_result_dominates_region_below_corner(objective_count):
    rng = np.random.default_rng(1)
    objectives = rng.random((60, objective_count))
    front = objectives[find_pareto_front(objectives, objective_count)]
    for _ in range(50):
        row, corner = select_corner(front, objectives, rng)
        assert (front[row] <= corner).all()
        assert not (front < corner).all(axis=1).any()
