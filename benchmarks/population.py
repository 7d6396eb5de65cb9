"""The error at each population size, from which the optimisers' defaults are set.

Asynchronous optimisers with four evaluations in flight. MPA and PRMPA: the geometric mean of the
best value over four shifted functions in 3 and 10 dimensions, relative to random search's, so lower
is better. Binary PSO: the mean weighted share of wrong bits in hidden masks of 30 and 300 bits.
"""

import numpy as np

from benchmarks.common import create_parser, print_table
from benchmarks.shifted import (
    FUNCTIONS,
    create_mask_problem,
    create_shifted_function,
    simulate_search,
)
from skewtune.algorithms.optimisers import MPA, PRMPA, BinaryPSO, RandomSearch

SIZES = (3, 5, 10, 20, 40)
BUDGETS = (50, 200, 1000)


def measure_error(search_class, budget, size, seeds, **options):
    if search_class is BinaryPSO:
        problems = [(d, s, create_mask_problem(d, s)) for d in (30, 300) for s in range(2 * seeds)]
    else:
        problems = [
            (d, s, create_shifted_function(name, d, s))
            for name in FUNCTIONS
            for d in (3, 10)
            for s in range(seeds)
        ]
    values = []
    for run, (dimension, seed, problem) in enumerate(problems):
        settings = {"budget": budget, "population_size": size, "seed": run, "synchronous": False}
        values.append(
            simulate_search(search_class(dimension, **settings, **options), problem, 4, seed)[0]
        )
    return np.mean(values) if search_class is BinaryPSO else np.exp(np.mean(np.log(values)))


def generate_rows(seeds):
    baseline = {budget: measure_error(RandomSearch, budget, None, seeds) for budget in BUDGETS}
    for search_class, options in [
        (MPA, {}),
        (PRMPA, {}),
        (BinaryPSO, {}),
        (BinaryPSO, {"inertia": 1}),
    ]:
        name = search_class.__name__ + "".join(f", {key}={value}" for key, value in options.items())
        for budget in BUDGETS:
            scale = 1 if search_class is BinaryPSO else baseline[budget]
            errors = [
                measure_error(search_class, budget, size, seeds, **options) / scale
                for size in SIZES
            ]
            yield [name, budget, *(f"{value:.3f}" for value in errors)]


def main():
    arguments = create_parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=6)
    print_table(
        ["Optimiser", "Budget", *map(str, SIZES)], generate_rows(arguments.parse_args().seeds)
    )
