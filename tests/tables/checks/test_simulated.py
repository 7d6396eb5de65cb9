"""Error rates on simulated tables. The benchmark measures them on many more."""

import numpy as np

from benchmarks.simulated_tables import CLEAN, LEAKS

TABLES_PER_KIND = 20


def list_failures(judges):
    return [
        name
        for name, is_handled in judges.items()
        for seed in range(1000, 1000 + TABLES_PER_KIND)
        if not is_handled(np.random.default_rng(seed))
    ]


def test_at_least_95_percent_of_leaks_are_found():
    failures = list_failures(LEAKS)
    assert len(failures) <= 0.05 * TABLES_PER_KIND * len(LEAKS)
    assert max(map(failures.count, LEAKS)) <= 2


def test_at_most_1_percent_of_clean_tables_are_changed():
    assert len(list_failures(CLEAN)) <= 0.01 * TABLES_PER_KIND * len(CLEAN)
