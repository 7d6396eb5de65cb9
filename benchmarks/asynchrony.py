"""What asynchrony costs in quality at 1, 4, 16 and 64 evaluations in flight, on a simulated clock.

400 evaluations lasting 0.5 to 1.5 units each, at the default population. MPA, PRMPA and random
search: the geometric mean of the best value over four shifted functions in 5 dimensions. Binary
PSO: the geometric mean of the weighted share of wrong bits in a hidden mask of 100. Each cell is
that error relative to the synchronous optimiser's (random search: to synchronous MPA's), and in
brackets how many times sooner the search ends than the synchronous one with as many slots.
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

SLOTS = (1, 4, 16, 64)
BUDGET = 400


def measure_search(search_class, seeds, slots, synchronous):
    if search_class is BinaryPSO:
        dimension, problems = (
            100,
            [create_mask_problem(100, s) for s in range(len(FUNCTIONS) * seeds)],
        )
    else:
        dimension, problems = (
            5,
            [create_shifted_function(name, 5, s) for name in FUNCTIONS for s in range(seeds)],
        )
    runs = [
        simulate_search(
            search_class(dimension, budget=BUDGET, seed=run, synchronous=synchronous), f, slots, run
        )
        for run, f in enumerate(problems)
    ]
    values, times = np.transpose(runs)
    return np.exp(np.log(values + 1e-12).mean()), times.mean()


def generate_rows(seeds):
    baselines = {}
    for search_class in (MPA, PRMPA, BinaryPSO):
        # A synchronous search finds the same points with any number of slots.
        baselines[search_class], _ = measure_search(search_class, seeds, 1, synchronous=True)
        cells = []
        for slots in SLOTS:
            error, time = measure_search(search_class, seeds, slots, synchronous=False)
            _, waiting_time = measure_search(search_class, 1, slots, synchronous=True)
            cells.append(f"{error / baselines[search_class]:.2f} ({waiting_time / time:.1f}x)")
        yield [search_class.__name__, f"{baselines[search_class]:.3g}", *cells]
    error, _ = measure_search(RandomSearch, seeds, 1, synchronous=False)
    yield ["RandomSearch", f"{error:.3g}", *[f"{error / baselines[MPA]:.2f}"] * len(SLOTS)]


def main():
    arguments = create_parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=25)
    header = ["Optimiser", "Synchronous error", *(f"{slots} in flight" for slots in SLOTS)]
    print_table(header, generate_rows(arguments.parse_args().seeds))
