"""Evaluations a second of Pima's committee in each execution, and a search ten times as long.

Rates leave out start-up: they span the last three quarters of a run. The peer is one Tune trial
per evaluation with ``reuse_actors`` and Tune's default loggers, driven by ``BPSOSearch``. With
``--scale``, ``skewtune search`` runs at Yang's budget and at ten times that, as a process of its
own, whose peak memory is sampled.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from ray import tune

from benchmarks.common import create_parser, print_table
from skewtune import read_table
from skewtune.search import BPSOSearch, subset
from skewtune.search.cluster import ray_session
from skewtune.search.execution.batch import run_as_batches
from skewtune.search.execution.journal import Journal
from skewtune.search.execution.local import run_locally
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.execution.search_state import SearchState
from skewtune.search.execution.trial import run_as_trials
from skewtune.search.execution.tune_storage import TuneStorage
from skewtune.search.objectives.committee import SWARM_OPTIONS, CommitteeObjective

YANG_BUDGET = 45_000


def measure_command(path, budget):
    with tempfile.TemporaryDirectory() as name:
        options = "--method=bpso", f"--budget={budget}", f"--out={name}"
        start, peak_memory = time.perf_counter(), 0
        command = [sys.executable, "-m", "skewtune", "search", path, *options]
        driver = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while driver.poll() is None:
            peak_memory = max(peak_memory, driver.memory_info().rss)
            time.sleep(0.2)
        assert driver.returncode == 0
        seconds = time.perf_counter() - start
        size = sum(file.stat().st_size for file in Path(name).rglob("*"))
    return f"{budget:,}", f"{seconds:.0f} s", f"{size / 1e6:.1f} MB", f"{peak_memory / 1e9:.2f} GB"


class RateMeter:
    def __init__(self):
        self.samples = []

    def __call__(self, done, best_score=None):
        self.samples.append((time.perf_counter(), done))

    def get_steady_rate(self):
        (start, before), (end, after) = self.samples[len(self.samples) // 4], self.samples[-1]
        return (after - before) / (end - start)


def measure_rate(run, objective, budget):
    meter = RateMeter()
    config = SearchConfig("bpso", budget, seed=0, population_size=100, options=SWARM_OPTIONS)
    if run is run_locally:
        run(objective, SearchState.create(objective.spaces, config), meter)
        return meter.get_steady_rate()
    with tempfile.TemporaryDirectory() as name:
        journal, storage = Journal(Path(name, "journal")), TuneStorage.create(Path(name))
        run(objective, config, journal, meter, storage=storage, name="bpso", workers=2)
    return meter.get_steady_rate()


def measure_default_tune_rate(objective, budget):
    meter = RateMeter()

    class CountingCallback(tune.Callback):
        def on_trial_complete(self, **_):
            meter(len(meter.samples))

    def evaluate_config(config, objective):
        return {"score": float(objective.evaluate(0, [config])[0])}

    settings = {"metric": "score", "mode": "max", "reuse_actors": True, "max_concurrent_trials": 2}
    with tempfile.TemporaryDirectory() as name:
        tune.Tuner(
            tune.with_parameters(evaluate_config, objective=objective),
            param_space={"subset": subset(objective.spaces[0].dimension)},
            tune_config=tune.TuneConfig(
                search_alg=BPSOSearch(population_size=100, seed=0),
                num_samples=budget,
                trial_dirname_creator=str,
                **settings,
            ),
            run_config=tune.RunConfig(storage_path=name, verbose=0, callbacks=[CountingCallback()]),
        ).fit()
    return meter.get_steady_rate()


def print_rates(path):
    table = read_table(path)
    objective = CommitteeObjective(table.features.to_numpy(), table.y, seed=0)
    local = measure_rate(run_locally, objective, YANG_BUDGET // 2)
    with ray_session(workers=2):
        peer = measure_default_tune_rate(objective, 200)
        rates = {
            "`local`, one core": local,
            "`batch`, two workers": measure_rate(run_as_batches, objective, YANG_BUDGET),
            "`trial`, two workers": measure_rate(run_as_trials, objective, 400),
            "Tune with `reuse_actors` and default loggers": peer,
        }
    print_table(
        ["Execution", "Evaluations/s", "Of twice `local`", "Against Tune's defaults"],
        [
            [name, f"{rate:,.0f}", f"{rate / 2 / local:.0%}", f"{rate / peer:.1f}x"]
            for name, rate in rates.items()
        ],
    )


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--scale", action="store_true")
    options = parser.parse_args()
    path = options.data / "pima_diabetes.arff"
    if options.scale:
        rows = (measure_command(path, budget) for budget in (YANG_BUDGET, 10 * YANG_BUDGET))
        print_table(["Evaluations", "Time", "Disk", "Driver's peak memory"], rows)
    else:
        print_rates(path)
