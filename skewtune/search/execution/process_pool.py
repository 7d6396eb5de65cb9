"""Jobs that this process runs, with worker processes joining in once enough work remains.

This process never waits for a worker to start, and runs any job that a worker fails, so workers
affect the duration alone. They are new interpreters that do not import ``__main__``: scripts need
no guard, and notebooks work.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import cloudpickle
import psutil

#: The remaining work that justifies one more worker: about the time that it takes to import.
WORKER_START_SECONDS = 3.0
# A worker's first job also loads the compiled kernels.
_WARM_UP_SECONDS = 1.0
_POLL_SECONDS = 0.25
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def run_with_processes[T](
    function: Callable[[T], Any],
    arguments: Mapping[str, T],
    on_done: Callable[[str, Any], None],
    process_count: int,
) -> None:
    """Call ``on_done(name, function(argument))`` in this thread, for each named argument.

    At most ``process_count`` processes, this one included, run ``function``.
    """
    pool = _ProcessPool(function, arguments, on_done)
    try:
        if min(process_count, len(arguments)) > 1:
            pool.allow_workers(process_count - 1)
        pool.run_jobs()
    except KeyboardInterrupt:
        pool.deliver_replies()
        raise
    finally:
        pool.kill_workers()


class _ProcessPool:
    """One queue of jobs, consumed by the calling thread and by one thread for each worker."""

    def __init__(
        self,
        function: Callable[[Any], Any],
        arguments: Mapping[str, Any],
        on_done: Callable[[str, Any], None],
    ) -> None:
        self._function, self._arguments, self._on_done = function, arguments, on_done
        self._queued = deque(arguments)
        self._failed: deque[str] = deque()
        self._unfinished = set(arguments)
        # A job's name with its pickled value, or with None if its worker failed.
        self._replies: SimpleQueue[tuple[str, bytes | None]] = SimpleQueue()
        self._workers: list[subprocess.Popen[bytes]] = []
        self._threads: list[threading.Thread] = []
        self._stopped = threading.Event()
        self._start_time = time.monotonic()
        self._own_job_count = 0

    def allow_workers(self, max_count: int) -> None:
        """Let up to ``max_count`` workers start when needed, unless the function cannot pickle."""
        # Pickled now, since running a job may change the function's caches.
        with suppress(Exception):
            setup = [pickle.dumps(sys.path), cloudpickle.dumps((self._function, warnings.filters))]
            self._start_thread(self._start_workers, setup, max_count)

    def run_jobs(self) -> None:
        while self._unfinished:
            if (name := _pop_first(self._failed or self._queued)) is not None:
                self._own_job_count += 1
                self._deliver_value(name, self._function(self._arguments[name]))
            else:
                self._deliver_reply(*self._replies.get())
            self.deliver_replies()

    def deliver_replies(self) -> None:
        while not self._replies.empty():
            self._deliver_reply(*self._replies.get())

    def kill_workers(self) -> None:
        self._stopped.set()
        if self._threads:
            self._threads[0].join()  # No worker starts after this.
        for worker in self._workers:
            worker.kill()
        for thread in self._threads:
            thread.join()

    def _deliver_reply(self, name: str, reply: bytes | None) -> None:
        if reply is None:
            self._failed.append(name)
        else:
            self._deliver_value(name, pickle.loads(reply))

    def _deliver_value(self, name: str, value: Any) -> None:
        self._unfinished.remove(name)
        self._on_done(name, value)

    def _estimate_queued_seconds(self) -> float:
        """Return the time that this process alone would need for the jobs not yet started."""
        job_seconds = (time.monotonic() - self._start_time) / max(self._own_job_count, 1)
        return job_seconds * len(self._queued)

    def _start_thread(self, target: Callable[..., None], *arguments: Any) -> None:
        thread = threading.Thread(target=target, args=arguments, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _start_workers(self, setup: list[bytes], max_count: int) -> None:
        while not self._stopped.wait(_POLL_SECONDS) and len(self._workers) < max_count:
            useful_count = int(self._estimate_queued_seconds() / WORKER_START_SECONDS)
            # Each worker will need about this process's memory; half of what is free is left.
            memory_count = (
                psutil.virtual_memory().available // 2 // psutil.Process().memory_info().rss
            )
            count = min(max_count, len(self._queued), useful_count, memory_count)
            for _ in range(count - len(self._workers)):
                try:
                    self._workers.append(_start_worker())
                except OSError:
                    return
                self._start_thread(self._dispatch_jobs, self._workers[-1], setup)

    def _dispatch_jobs(self, worker: subprocess.Popen[bytes], setup: list[bytes]) -> None:
        name = None
        with suppress(Exception), worker:
            try:
                _call_worker(worker, *setup)
                if self._estimate_queued_seconds() < _WARM_UP_SECONDS:
                    return
                while (name := _pop_first(self._queued)) is not None:
                    request = cloudpickle.dumps(self._arguments[name])
                    self._replies.put((name, _call_worker(worker, request)))
            finally:
                if name is not None:
                    self._replies.put((name, None))
                worker.kill()


def _pop_first(names: deque[str]) -> str | None:
    try:
        return names.popleft()
    except IndexError:
        return None


def _start_worker() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("worker_process.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | dict.fromkeys(_THREAD_VARIABLES, "1"),
        process_group=0,  # Ctrl-C reaches this process alone, which then kills the workers.
    )


def _call_worker(worker: subprocess.Popen[bytes], *messages: bytes) -> bytes:
    assert worker.stdin and worker.stdout
    for message in messages:
        pickle.dump(message, worker.stdin)
    worker.stdin.flush()
    return pickle.load(worker.stdout)
