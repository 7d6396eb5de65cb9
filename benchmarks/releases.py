"""Time a public estimator in a new process, from this checkout or from an earlier release."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

_PROGRAM = """
import json, pickle, sys, time
import skewtune

name, parameters, warm_up_parameters, data = pickle.load(sys.stdin.buffer)
for overrides, step in ((warm_up_parameters, -(-len(data[0]) // 3000)), ({}, 1)):
    estimator = getattr(skewtune, name)(**parameters | overrides)
    fit = getattr(estimator, "fit_resample", estimator.fit)
    arrays = [array[::step].copy() for array in data]
    wall, cpu = time.perf_counter(), time.process_time()
    fit(*arrays)
    seconds = time.perf_counter() - wall, time.process_time() - cpu
scores = estimator.evaluations_["score"].tolist() if hasattr(estimator, "evaluations_") else []
print(json.dumps([*seconds, scores]))
"""


class Timing(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    #: The tuning score of each evaluation.
    scores: list[float]


def time_estimator(
    release: Path | None, name: str, parameters: dict, warm_up_parameters: dict, *data
) -> Timing:
    """Time one fit on ``data``, after a warm-up on at most 3,000 rows that compiles the kernels."""
    python, directory, environment = sys.executable, Path(__file__).parents[1], dict(os.environ)
    if release is not None:
        python, directory = release.absolute() / ".venv/bin/python", release
        environment.pop("PYTHONPATH", None)
    job = pickle.dumps((name, parameters, warm_up_parameters, data))
    output = subprocess.check_output(
        [python, "-c", _PROGRAM], input=job, cwd=directory, env=environment
    )
    return Timing(*json.loads(output.splitlines()[-1]))
