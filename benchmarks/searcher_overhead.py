"""What a searcher costs the driver: suggest plus on_trial_complete, and a binary PSO move.

The searchers get no budget and four trials in flight, without Ray running. A cell is the mean CPU
time per trial over a range of trials, excluding the objective. OptunaSearch (TPE) slows as trials
accumulate, so it stops at 1,000. The second table is the CPU time of BinaryPSO's ask and tell for
each of 100 particles, a generation at a time.
"""

import math
import time
from collections import deque
from itertools import pairwise

import numpy as np
import optuna
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from benchmarks.common import create_parser, print_table
from skewtune.algorithms.optimisers import BinaryPSO
from skewtune.search import BPSOSearch, GuidedMPASearch, MPASearch, PRMPASearch

COUNTS = (0, 100, 1000, 5000)
REALS = {d: {f"x{k}": tune.uniform(0, 1) for k in range(d)} for d in (5, 20)}
MIXED = {
    **{f"uniform{k}": tune.uniform(0, 1) for k in range(4)},
    **{f"log{k}": tune.loguniform(1e-4, 1) for k in range(2)},
    **{f"integer{k}": tune.randint(0, 20) for k in range(2)},
    "quantised": tune.quniform(0, 1, 0.05),
    "choice": tune.choice([0, 1, 2]),
}
BITS = {f"bit{k}": tune.choice([False, True]) for k in range(10)}


def measure_milliseconds(searcher, trial_count):
    running, durations = deque(), []
    for trial in map(str, range(trial_count)):
        start = time.process_time()
        config = searcher.suggest(trial)
        if len(running) == 3:
            searcher.on_trial_complete(*running.popleft())
        durations.append(time.process_time() - start)
        loss = sum((value - 0.3) ** 2 + math.sin(50 * value) / 100 for value in config.values())
        running.append((trial, {"loss": loss, "training_iteration": 1}))
    return [
        f"{1e3 * np.mean(durations[start:stop]):.2f}" if stop <= trial_count else ""
        for start, stop in pairwise(COUNTS)
    ]


def generate_searcher_rows():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    measure_milliseconds(GuidedMPASearch(MIXED, "loss", "min"), 30)  # Load the compiled kernels.
    for search_class, name, space, trial_count in [
        (MPASearch, "10 mixed", MIXED, COUNTS[-1]),
        (PRMPASearch, "10 mixed", MIXED, COUNTS[-1]),
        (BPSOSearch, "10 bits", BITS, COUNTS[-1]),
        (GuidedMPASearch, "5 real", REALS[5], COUNTS[-1]),
        (GuidedMPASearch, "10 mixed", MIXED, COUNTS[-1]),
        (GuidedMPASearch, "20 real", REALS[20], COUNTS[-1]),
        (OptunaSearch, "10 mixed", MIXED, 1000),
    ]:
        searcher = search_class(space, "loss", "min", seed=0)
        yield [search_class.__name__, name, *measure_milliseconds(searcher, trial_count)]


def generate_particle_rows():
    for bits, generations in [(333, 150), (10_000, 30), (100_000, 10)]:
        swarm = BinaryPSO(bits, budget=100 * generations, population_size=100, seed=0)
        start = time.process_time()
        while not swarm.finished:
            ids, masks = swarm.ask(100)
            swarm.tell(ids, masks[:, :50].sum(1))
        yield [f"{bits:,}", f"{1e3 * (time.process_time() - start) / swarm.budget:.4f}"]


def main():
    create_parser(__doc__).parse_args()
    ranges = [f"Trials {start + 1:,} to {stop:,} (ms)" for start, stop in pairwise(COUNTS)]
    print_table(["Searcher", "Parameters", *ranges], generate_searcher_rows())
    print_table(["Bits", "ms a particle"], generate_particle_rows())
