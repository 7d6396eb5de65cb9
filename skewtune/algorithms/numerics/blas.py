"""Linear algebra whose last bits do not depend on the number of threads."""

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded before it can be found)
from joblib import cpu_count
from threadpoolctl import ThreadpoolController


def limit_blas_threads() -> AbstractContextManager:
    """Run BLAS and LAPACK on one thread within a ``with`` block."""
    return _get_blas_libraries().limit(limits=1)


def get_thread_limit() -> int:
    """Return how many threads numerical code may use now.

    This is the BLAS limit, which ``OMP_NUM_THREADS``, Ray, joblib and threadpoolctl all set.
    """
    return min([cpu_count(), *(library["num_threads"] for library in _get_blas_libraries().info())])


@cache
def _get_blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
