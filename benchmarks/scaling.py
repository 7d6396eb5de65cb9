"""How busy one driver keeps many workers in ``batch``, with an objective that sleeps.

A private Ray gets ``--slots`` logical CPUs, and a worker process for each. An evaluation's score is
the time at which it ended. The share of busy slots spans the 10 evaluation times that end 2 before
the last one, which leaves out the workers' start and the last generation.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import ray

from benchmarks.common import create_parser, print_table
from skewtune.search.cluster import ray_session
from skewtune.search.execution.config import ExecutionConfig
from skewtune.search.execution.runner import execute_search
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.spaces.space import ParameterSpace, Real, SubsetSpace


def create_objective(spaces, seconds):
    # A local class is pickled by value, so workers do not import this module's libraries.
    class SleepingObjective:
        def evaluate(self, swarm, configs):
            return np.array([time.sleep(seconds) or time.time() for _ in configs])

    objective = SleepingObjective()
    objective.spaces = spaces
    return objective


def start_workers(count):
    """Return once ``count`` workers have run at the same time."""

    def wait_for_others(directory):
        import skewtune.search.execution.remote  # noqa: F401

        Path(directory, str(os.getpid())).touch()
        while len(list(Path(directory).iterdir())) < count:
            time.sleep(0.5)

    with tempfile.TemporaryDirectory() as directory:
        # Tasks inherit this from their Tune trial, and Ray reuses a worker only if it matches.
        task = ray.remote(runtime_env={"env_vars": {"PL_DISABLE_FORK": "1"}})(wait_for_others)
        ray.get([task.remote(directory) for _ in range(count)])


def measure_busy_share(spaces, search_config, options):
    objective = create_objective(spaces, options.seconds)
    with tempfile.TemporaryDirectory() as directory:
        arguments = objective, search_config, ExecutionConfig("batch"), Path(directory)
        outcome = execute_search(*arguments, name="sleep", verbose=False).outcome
    # A repeated config has its first score, and is not evaluated again.
    end_times = np.unique(outcome.evaluations["score"])
    ages = (end_times[-1] - end_times) / options.seconds
    return f"{np.sum((ages >= 2) & (ages < 12)) / 10 / options.slots:.0%}"


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--slots", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=1.0, help="length of an evaluation")
    options = parser.parse_args()
    parameters = ParameterSpace({f"x{index}": Real(0, 1) for index in range(20)})
    budget = 16 * options.slots
    searches = {
        "`bpso`, 3 synchronous swarms of 100": (
            [SubsetSpace(500)] * 3,
            SearchConfig("bpso", budget, 0, population_size=100),
        ),
        "`prmpa --asynchronous`": (
            [parameters],
            SearchConfig("prmpa", budget, 0, population_size=10, synchronous=False),
        ),
    }
    with ray_session(workers=options.slots):
        start_workers(options.slots)
        print_table(
            ["Search", f"Busy, of {options.slots} slots"],
            ([name, measure_busy_share(*search, options)] for name, search in searches.items()),
        )
