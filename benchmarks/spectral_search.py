"""Time a warm ``PRMPASpectralSMOTE.fit_resample`` with `knn`, beside ``--baseline``.

KDD 2004 is unscaled and grouped by block. "Equal scores" counts the evaluations that score as in
the baseline; the two releases propose the same candidates only up to 1,000 rows. The baseline takes
minutes on each of the last two cases.
"""

import numpy as np

from benchmarks.common import create_parser, print_table
from benchmarks.public_tables import load_kdd, load_matrix
from benchmarks.releases import time_estimator

#: Each case's table, maximum number of rows and budget.
CASES = {
    "tox": ("TOX_171", None, 300),
    "colon": ("Colon", None, 300),
    "support-800": ("SUPPORT", 800, 300),
    "rotterdam-800": ("Rotterdam", 800, 300),
    "mammography": ("Mammography", None, 60),
    "support-4000": ("SUPPORT", 4000, 300),
    "kdd": ("KDD 2004", None, 10),
}


def measure_search(options, name, max_rows, budget):
    if name == "KDD 2004":
        data = load_kdd(options.data)
    else:
        data = load_matrix(options.data, name, max_rows, scale=True)
    parameters = {"budget": budget, "random_state": 0, "verbose": False}
    job = "PRMPASpectralSMOTE", parameters, {"budget": 5}, *data
    timings = [time_estimator(None, *job)]
    timings += [time_estimator(options.baseline, *job)] if options.baseline else []
    cells = ["{}, {:,} x {}".format(name, *data[0].shape), budget]
    cells += [f"{timing.wall_seconds:.1f} s ({timing.cpu_seconds:.1f} s)" for timing in timings]
    if options.baseline:
        current, baseline = timings
        wall, cpu = np.divide(baseline[:2], current[:2])
        cells += [f"{wall:.1f}x ({cpu:.1f}x)", np.isclose(current.scores, baseline.scores).sum()]
    return cells


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    header = ["Table", "Evaluations", "skewtune, wall (CPU)"]
    header += ["Baseline", "Ratio", "Equal scores"] if options.baseline else []
    print_table(header, (measure_search(options, *CASES[name]) for name in options.only))
