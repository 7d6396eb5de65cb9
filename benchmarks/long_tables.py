"""SpectralSMOTE on KDD 2004 against KMeansSMOTE, and its growth with ten times the rows.

Both use 8 clusters and every core. Under its default filter KMeansSMOTE raises an error on this
table, so both filters are relaxed: to a minority share of 1%, or 99 other rows to one. The short
table is every tenth row. Times are medians of three warm calls. Memory is the peak allocated during
one call, output included, as tracemalloc sees NumPy's and Numba's arrays.
"""

import warnings
from functools import partial

from imblearn.over_sampling import KMeansSMOTE

from benchmarks.allocations import measure_peak_megabytes
from benchmarks.common import create_parser, measure_median_seconds, print_table
from benchmarks.public_tables import load_kdd
from skewtune import SpectralSMOTE


def measure_sampler(sampler, X, y):
    work = partial(sampler.fit_resample, X, y)
    work()
    return measure_median_seconds(work, 3), measure_peak_megabytes(work)


def measure_samplers(X, y):
    peer = KMeansSMOTE(kmeans_estimator=8, cluster_balance_threshold=0.01, random_state=0)
    sampler = SpectralSMOTE(imbalance_threshold=99, random_state=0)
    peer_seconds, peer_memory = measure_sampler(peer, X, y)
    yield "KMeansSMOTE", f"{len(y):,}", f"{peer_seconds:.2f}", f"{peer_memory:.0f}", ""
    seconds, memory = measure_sampler(sampler, X, y)
    assert not sampler.fallback_classes_
    ratio = f"{seconds / peer_seconds:.2f}x the time of KMeansSMOTE"
    yield "SpectralSMOTE", f"{len(y):,}", f"{seconds:.2f}", f"{memory:.0f}", ratio
    short_seconds, short_memory = measure_sampler(sampler, X[::10].copy(), y[::10])
    growth = f"10x the rows take {seconds / short_seconds:.1f}x the time, "
    growth += f"{memory / short_memory:.1f}x the memory"
    yield (
        "SpectralSMOTE",
        f"{len(y[::10]):,}",
        f"{short_seconds:.3f}",
        f"{short_memory:.0f}",
        growth,
    )


def main():
    options = create_parser(__doc__).parse_args()
    warnings.simplefilter("ignore")
    X, y, _ = load_kdd(options.data)
    print_table(["Sampler", "Rows", "Seconds", "Peak MB", "Ratio"], measure_samplers(X, y))
