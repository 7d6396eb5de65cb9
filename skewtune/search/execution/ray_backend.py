"""A joblib backend that runs each call as a Ray task."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import ray
from joblib import ParallelBackendBase

from skewtune.search.cluster import get_worker_count


def _run_call(call: Callable[[], Any]) -> tuple[Any, Exception | None]:
    """Return an error as a value, since Ray would wrap it in a type of its own."""
    try:
        return call(), None
    except Exception as error:
        return None, error


class RayTaskBackend(ParallelBackendBase):
    """For use inside ``ray_session``. By default it uses every core of the cluster.

    Ray's own joblib backend starts an actor pool for each ``Parallel``, and changes a base class of
    joblib's multiprocessing backend for the rest of the process.
    """

    default_n_jobs = -1
    supports_retrieve_callback = True

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        # With one job, joblib would run the calls in this process.
        return max(2, self._count_workers(n_jobs))

    def configure(self, n_jobs: int | None = None, parallel: Any = None, **_: Any) -> int:
        self._executor = ThreadPoolExecutor(self._count_workers(n_jobs))
        self._task = ray.remote(_run_call)
        return self.effective_n_jobs(n_jobs)

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        future = self._executor.submit(lambda: ray.get(self._task.remote(func)))
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        result, error = out.result()
        if error is not None:
            raise error
        return result

    def terminate(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _count_workers(self, n_jobs: int | None) -> int:
        n_jobs = n_jobs or self.default_n_jobs
        return n_jobs if n_jobs > 0 else max(1, get_worker_count() + 1 + n_jobs)
