"""The quality of GuidedMPASearch beside Optuna's samplers, SMAC and Syne Tune's CQR.

A run is one problem and one seed, which all methods share. Each run ranks the methods by their best
value so far (1 is best; ties share a rank). TPE is multivariate and grouped, NSGA-II has a
population of 20, and all other settings are defaults.

The default parts take about 8 minutes of one core. The part "slow" runs --slow-peers on a subset,
at up to a minute a run. GP needs torch, SMAC needs smac, CQR needs syne-tune and huggingface_hub.
--development uses the problems on which the searcher's constants were chosen.
"""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from benchmarks.common import create_parser, print_table
from benchmarks.guided_plot import write_plot
from benchmarks.guided_runs import get_or_run, run_asha, run_trials
from benchmarks.guided_tasks import SCENARIOS, BBOBProblem, list_yahpo_problems

CHECKPOINTS = (25, 50, 100)
ASHA_SETTINGS = [(2080, 4, 2), (1040, 4, 1)]
"""The epoch budget, the number of trials in flight and the grace period."""


def measure_runs(cache, run, methods, runs, *arguments):
    """Return the metrics, by run, method, trial and metric."""
    return np.array(
        [
            [get_or_run(cache, run, method, problem, seed, *arguments) for method in methods]
            for problem, seed in runs
        ]
    )


def compute_best_losses(metrics):
    return np.minimum.accumulate(metrics[..., 0], axis=-1)


def format_win_rate(own, other):
    """Return the share of runs in which ``own`` is lower. A tie counts as half."""
    return f"{(1 + np.sign(other - own)).mean() / 2:.0%}"


def format_speedup(best):
    """Compare the median trials that methods 0 and 1 need to reach method 1's final value."""
    has_reached = best[:, :2] <= best[:, 1:2, -1:]
    counts = np.where(has_reached[..., -1], has_reached.argmax(axis=-1) + 1, np.inf)
    own, other = np.median(counts, axis=0)
    win_rate = format_win_rate(best[:, 0, -1], best[:, 1, -1])
    return [len(best), f"{own:g}", f"{other:g}", f"{other / own:.1f}x", win_rate]


def print_speedups(unit, cases):
    header = [f"{unit} to reach TPE's final value", "Runs", "Guided", "TPE", "Ratio", "Ends ahead"]
    print_table(header, ([name, *format_speedup(best)] for name, best in cases.items()))


def print_ranks(methods, cases, checkpoints=CHECKPOINTS):
    indices = [count - 1 for count in checkpoints]
    print_table(
        [f"Mean rank at {', '.join(map(str, checkpoints))} trials", "Runs", *methods],
        (
            [name, len(best)]
            + [
                ", ".join(f"{rank:.2f}" for rank in ranks)
                for ranks in rankdata(best[..., indices], axis=1).mean(axis=0)
            ]
            for name, best in cases.items()
        ),
    )


def compute_hypervolume(points, reference):
    """Return the area that two-objective ``points`` dominate below ``reference``."""
    points = points[(points < reference).all(axis=1)]
    first, second = points[points[:, 0].argsort()].T
    return np.diff([*first, reference[0]]) @ (reference[1] - np.minimum.accumulate(second))


def report_yahpo(measure, runs, in_flight_counts, plot_path):
    methods = ["Guided", "TPE", "Random"]
    cases = {
        f"`{scenario}`, {in_flight} in flight": compute_best_losses(
            measure(run_trials, methods, runs[scenario], 100, in_flight)
        )
        for in_flight in in_flight_counts
        for scenario in SCENARIOS
    }
    print_speedups("Trials", cases)
    print_ranks(methods, cases)
    if plot_path:
        write_plot(plot_path, methods, dict(zip(SCENARIOS, cases.values(), strict=False)))


def report_asha(measure, runs):
    cases = {
        f"{budget} epochs, grace period {grace_period}": compute_best_losses(
            measure(run_asha, ["Guided", "TPE"], runs["lcbench"], budget, in_flight, grace_period)
        )
        for budget, in_flight, grace_period in ASHA_SETTINGS
    }
    print_speedups("Epochs", cases)


def report_objectives(measure, runs):
    """Compare hypervolumes of regret and log training time, up to the run's worst values."""

    def create_row(scenario):
        methods = ["Guided", "TPE", "NSGA-II"]
        metrics = measure(run_trials, methods, runs[scenario][:24], 100, 1, ("loss", "time"))
        metrics[..., 1] = np.log(np.maximum(metrics[..., 1], 1e-3))
        volumes = np.array(
            [[compute_hypervolume(rows, run.max(axis=(0, 1))) for rows in run] for run in metrics]
        )
        others = [volumes[:, 1], volumes[:, 2], volumes[:, 1:].max(axis=1)]
        return [f"`{scenario}`", len(volumes), *(format_win_rate(v, volumes[:, 0]) for v in others)]

    header = ["Higher hypervolume than", "Runs", "TPE", "NSGA-II", "Both"]
    print_table(header, map(create_row, SCENARIOS))


def report_bbob(measure, instances):
    cases = {}
    for dimension in (2, 5, 10, 20):
        runs = [
            (BBOBProblem(function, dimension, instance), instance + 1000 * function)
            for instance in instances
            for function in range(1, 25)
        ]
        cases[f"{dimension}-D"] = compute_best_losses(
            measure(run_trials, ["Guided", "TPE"], runs, 200, 1)
        )
    print_speedups("Evaluations", {"All": np.concatenate(list(cases.values()))} | cases)


def report_slow_peers(measure, runs, peers, task_count):
    methods = ["Guided", "TPE", *peers]
    cases = {
        f"`{scenario}`": compute_best_losses(
            measure(
                run_trials,
                methods,
                [run for run in runs[scenario] if run[1] == 0][:task_count],
                100,
                1,
            )
        )
        for scenario in SCENARIOS
    }
    print_ranks(methods, cases | {"All": np.concatenate(list(cases.values()))})


def main():
    parts = ["yahpo", "asha", "objectives", "bbob", "slow"]
    slow_peers = ["GP", "SMAC", "CQR"]
    parser = create_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts[:-1])
    parser.add_argument("--tasks", type=int, default=12, help="tasks per scenario, at most")
    parser.add_argument("--seeds", type=int, default=3, help="seeds per YAHPO task")
    parser.add_argument(
        "--in-flight", type=int, nargs="+", default=[1, 8], help="in the part yahpo"
    )
    parser.add_argument("--instances", type=int, nargs="+", default=[1], help="of BBOB")
    parser.add_argument("--slow-peers", nargs="+", choices=slow_peers, default=slow_peers)
    parser.add_argument("--slow-tasks", type=int, default=1, help="tasks per scenario, one seed")
    parser.add_argument("--cache", type=Path, help="directory of reused runs, one per method")
    parser.add_argument("--plot", type=Path, help="SVG file to write in the part yahpo")
    parser.add_argument("--development", action="store_true")
    options = parser.parse_args()
    measure = partial(measure_runs, options.cache)

    def list_runs(scenario):
        problems = list_yahpo_problems(
            options.data / "yahpo", scenario, development=options.development, limit=options.tasks
        )
        return [(problem, seed) for problem in problems for seed in range(options.seeds)]

    runs = {} if options.parts == ["bbob"] else {name: list_runs(name) for name in SCENARIOS}
    if "yahpo" in options.parts:
        report_yahpo(measure, runs, options.in_flight, options.plot)
    if "asha" in options.parts:
        report_asha(measure, runs)
    if "objectives" in options.parts:
        report_objectives(measure, runs)
    if "bbob" in options.parts:
        report_bbob(measure, [101] if options.development else options.instances)
    if "slow" in options.parts:
        report_slow_peers(measure, runs, options.slow_peers, options.slow_tasks)
