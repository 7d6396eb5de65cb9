"""MPA on six classic functions: 50 dimensions, 25 individuals, 500 iterations, 30 seeded runs.

The expected figures come from an independent implementation of the steps of the authors' program.
"""

import numpy as np

from benchmarks.common import create_parser, print_table
from skewtune.algorithms.optimisers import MPA

CASES = [
    ("sum x^2", 100, lambda x: (x**2).sum(1), "2.7e-21 (1e-22 to 1e-20)"),
    ("sum (x + 0.5)^2", 100, lambda x: ((x + 0.5) ** 2).sum(1), "0.38 (0.05 to 0.89)"),
    ("sum (x - 30)^2", 100, lambda x: ((x - 30) ** 2).sum(1), "54 (4.6 to 166)"),
    (
        "Rosenbrock",
        30,
        lambda x: (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (x[:, :-1] - 1) ** 2).sum(1),
        "46.4 (45.2 to 48.5)",
    ),
    ("Rastrigin", 5.12, lambda x: (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(1), "0 (0 to 0)"),
    (
        "-sum x sin(sqrt(abs x))",
        500,
        lambda x: -(x * np.sin(np.sqrt(np.abs(x)))).sum(1),
        "-13,500 (-15,200 to -12,300)",
    ),
]


def find_minimum(function, box, seed):
    optimiser = MPA(50, budget=25_000, population_size=25, seed=seed, bounds=(-box, box))
    while not optimiser.finished:
        ids, points = optimiser.ask(25)
        optimiser.tell(ids, function(points))
    return optimiser.best_value


def generate_rows():
    for name, box, function, expected in CASES:
        values = [find_minimum(function, box, seed) for seed in range(30)]
        mean, low, high = (
            f"{v:,.0f}" if abs(v) >= 1000 else f"{v:.3g}"
            for v in (np.mean(values), min(values), max(values))
        )
        yield [name, f"±{box}", f"{mean} ({low} to {high})", expected]


def main():
    create_parser(__doc__).parse_args()
    print_table(["Function", "Box", "Mean (range)", "Expected"], generate_rows())
