"""How busy four Tune slots stay under a searcher, with trials that sleep for 0.25 to 0.75 s.

A function trainable with reuse_actors and Tune's default loggers. The figure is the time spent in
trials over four times the window, which runs from when a fourth process starts its first trial
(start-up is over) until the last trial starts (the search is running down).

Tune cancels a worker that is still starting whenever another comes free, so with trials this short
start-up may never end. The first trials therefore last until 12 s have passed. The last row leaves
that out, with Tune's own random search, to show the effect; its window opens at the last arrival.
"""

import os
import random
import tempfile
import time

import numpy as np
from ray import tune

from benchmarks.common import create_parser, print_table
from skewtune.search import BPSOSearch, PRMPASearch, subset
from skewtune.search.cluster import ray_session

SLOTS = 4
NUMBERS = {"x": tune.uniform(0, 1), "y": tune.uniform(0, 1)}


def run_trial(config, not_before):
    time.sleep(max(not_before - time.time(), 0))
    start = time.time()
    time.sleep(random.uniform(0.25, 0.75))
    return {"loss": random.random(), "start": start, "end": time.time(), "process": os.getpid()}


def measure_search(searcher, space, trials, start_up=12):
    with tempfile.TemporaryDirectory() as directory:
        results = tune.Tuner(
            tune.with_parameters(run_trial, not_before=time.time() + start_up),
            param_space=space,
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                metric="loss",
                mode="min",
                num_samples=trials,
                max_concurrent_trials=SLOTS,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=directory, verbose=0),
        ).fit()
        table = results.get_dataframe()
    arrivals = table.groupby("process")["start"].min().sort_values()
    first, last = arrivals.iloc[:SLOTS].max(), table["start"].max()
    busy_s = np.sum(table["end"].clip(first, last) - table["start"].clip(first, last))
    return [f"{busy_s / (SLOTS * (last - first)):.0%}", f"{last - first:.1f}", len(arrivals)]


def generate_rows():
    yield ["PRMPASearch", *measure_search(PRMPASearch(seed=0), NUMBERS, 80)]
    yield ["BPSOSearch", *measure_search(BPSOSearch(seed=0), {"mask": subset(100)}, 80)]
    waiting = PRMPASearch(seed=0, population_size=10, synchronous=True)
    yield ["PRMPASearch, synchronous, population 10", *measure_search(waiting, NUMBERS, 50)]
    yield ["Tune's random search, without waiting", *measure_search(None, NUMBERS, 50, start_up=0)]


def main():
    create_parser(__doc__).parse_args()
    with ray_session(workers=SLOTS):
        print_table(["Searcher", "Slots busy", "Window (s)", "Processes started"], generate_rows())
