"""Cross-validate a peer of ``benchmarks/auto.py`` in that peer's own Python environment.

Usage: PYTHON -I auto_peer.py release|autogluon DIRECTORY. The directory holds ``table.parquet``,
with the columns ``target`` and ``fold``; a row of fold -1 is never tested. The script writes each
row's probability and the mean CPU seconds of a fit to ``result.json``.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

AUTOGLUON_TIME_LIMIT = 60


def fit_release(X, y, directory):
    from skewtune import AutoClassifier

    model = AutoClassifier(random_state=0, verbose=False).fit(X, y)
    return lambda rows: model.predict_proba(rows)[:, 1]


def fit_autogluon(X, y, directory):
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor("target", eval_metric="log_loss", path=directory, verbosity=0)
    predictor.fit(X.assign(target=y), time_limit=AUTOGLUON_TIME_LIMIT, num_cpus=1)
    return lambda rows: predictor.predict_proba(rows)[1].to_numpy()


def get_cpu_seconds():
    """Return the CPU time of this process and of its finished children."""
    return sum(os.times()[:4])


def main():
    peer, directory = sys.argv[1], Path(sys.argv[2])
    fit = {"release": fit_release, "autogluon": fit_autogluon}[peer]
    X = pd.read_parquet(directory / "table.parquet")
    y, folds = X.pop("target").to_numpy(), X.pop("fold").to_numpy()
    if peer == "release":  # Loading compiled kernels is no part of a fit's time.
        from skewtune import AutoClassifier

        warm_up = np.random.default_rng(0).normal(size=(24, 3))
        AutoClassifier(budget=16, repeats=1, verbose=False).fit(warm_up, np.arange(24) % 3 == 0)
    probabilities, seconds = np.zeros(len(y)), []
    for fold in range(folds.max() + 1):
        is_test, start = folds == fold, get_cpu_seconds()
        predict = fit(X[~is_test], y[~is_test], tempfile.mkdtemp(dir=directory))
        seconds.append(get_cpu_seconds() - start)
        probabilities[is_test] = predict(X[is_test])
    result = {"probabilities": probabilities.tolist(), "seconds": float(np.mean(seconds))}
    (directory / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
