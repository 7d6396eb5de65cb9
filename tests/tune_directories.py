"""Experiment directories in Tune's format, written without running Ray."""

import json

from ray import cloudpickle, tune
from ray.tune.utils.serialization import TuneFunctionEncoder
from ray.tune.utils.util import SafeFallbackEncoder

START_TIME = 1_700_000_000


def write_experiment(path, trials, *, tune_config=None, loggers=True):
    """Write trials, each a dict of `write_trial`'s keywords, and return ``path``."""
    path.mkdir(parents=True, exist_ok=True)
    trial_data = [write_trial(path, index, loggers, **trial) for index, trial in enumerate(trials)]
    snapshot = {"trial_data": trial_data[::-1], "stats": {"start_time": START_TIME}}
    (path / "experiment_state-2027-01-01_00-00-00.json").write_text(json.dumps(snapshot))
    tuner = {"_tune_config": tune_config or tune.TuneConfig()}
    (path / "tuner.pkl").write_bytes(cloudpickle.dumps(tuner))
    return path


def write_trial(path, index, loggers, *, config, results, status="TERMINATED", error=None):
    """Write a trial's directory, and return its entry of the snapshot."""
    trial_id, start_time = f"{index:08x}", START_TIME + 2 * index
    directory = path / f"trial_{trial_id}"
    directory.mkdir(exist_ok=True)
    rows = [
        {
            "done": step == len(results) and status == "TERMINATED",
            "training_iteration": step,
            "trial_id": trial_id,
            "timestamp": start_time + step,
            "time_total_s": float(step),
            "config": config,
        }
        | result
        for step, result in enumerate(results, 1)
    ]
    if loggers:
        lines = "".join(json.dumps(row, cls=SafeFallbackEncoder) + "\n" for row in rows)
        (directory / "result.json").write_text(lines)
        (directory / "params.json").write_text(json.dumps(config, cls=SafeFallbackEncoder))
    if error:
        (directory / "error.txt").write_text(f"Traceback (most recent call last):\n{error}\n")
    state = {
        "trial_id": trial_id,
        "config": config,
        "status": "ERROR" if error else status,
        "relative_logdir": directory.name,
    }
    metadata = {"start_time": start_time, "last_result": rows[-1] if rows else {}}
    return [json.dumps(part, cls=TuneFunctionEncoder) for part in (state, metadata)]
