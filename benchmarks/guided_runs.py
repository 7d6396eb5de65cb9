"""Run one method on one problem with several trials in flight, on a simulated clock."""

import heapq
from collections import defaultdict
from itertools import count

import numpy as np

from benchmarks.guided_methods import METHODS

REDUCTION_FACTOR = 3


def run_trials(method, problem, seed, budget, in_flight=1, metrics=("loss",)):
    """Return a row of ``metrics`` per trial, in order of completion. Durations are log-normal."""
    searcher = METHODS[method](problem, list(metrics), budget, seed)
    durations = np.random.default_rng(seed).lognormal(sigma=0.5, size=budget)
    running, rows, now = [], [], 0.0
    while len(rows) < budget:
        for index in range(len(rows) + len(running), min(len(rows) + in_flight, budget)):
            heapq.heappush(running, (now + durations[index], str(index), searcher.ask(str(index))))
        now, trial, config = heapq.heappop(running)
        result = problem.evaluate_config(config)
        searcher.tell(trial, result)
        rows.append([result[name] for name in metrics])
    return np.array(rows)


def run_asha(method, problem, seed, epoch_budget, in_flight, grace_period):
    """Return the loss of every epoch trained, under the stopping rule of Tune's ASHAScheduler."""
    searcher = METHODS[method](problem, ["loss"], epoch_budget, seed)
    last_epoch = problem.max_fidelity
    rungs = [grace_period * REDUCTION_FACTOR**power for power in range(last_epoch)]
    rung_losses, trials = defaultdict(list), map(str, count())

    def train_trial():
        trial = next(trials)
        config, start = searcher.ask(trial), 1
        for rung in (min(rung, last_epoch) for rung in rungs):
            epochs, start = range(start, rung + 1), rung + 1
            for epoch, result in zip(epochs, problem.evaluate_curve(config, epochs), strict=True):
                loss, result["training_iteration"] = result["loss"], epoch
                recorded = rung_losses[epoch]
                cutoff = np.quantile(recorded, 1 / REDUCTION_FACTOR) if recorded else np.inf
                if epoch == rung:
                    recorded.append(loss)
                is_stopped = epoch == last_epoch or loss > cutoff
                (searcher.tell if is_stopped else searcher.report)(trial, result)
                yield loss
                if is_stopped:
                    return

    def run_worker():
        while True:
            yield from train_trial()

    workers = [run_worker() for _ in range(in_flight)]
    losses = [next(workers[step % in_flight]) for step in range(epoch_budget)]
    return np.array(losses)[:, None]


def get_or_run(cache_directory, run, method, problem, *arguments):
    """Return ``run(method, problem, *arguments)``, stored in ``cache_directory`` if it is given."""
    if cache_directory is None:
        return run(method, problem, *arguments)
    name = "_".join(map(str, [run.__name__, problem.name, *arguments]))
    path = cache_directory / method / f"{name}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, run(method, problem, *arguments))
    return np.load(path)
