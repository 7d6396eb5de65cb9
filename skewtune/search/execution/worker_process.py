"""The script of a worker of `process_pool`. It imports nothing from skewtune.

Each message on its standard input and output is a pickled ``bytes`` object, itself a pickle. It
receives ``sys.path``, then the function and the warning filters, then one argument at a time. It
exits silently on any error, after which the parent runs the job itself and so raises the error.
"""

import os
import pickle
import sys
import threading
import warnings
from queue import SimpleQueue
from typing import BinaryIO

import cloudpickle


def _serve_jobs() -> None:
    # Jobs may print or read, so the messages use copies of the standard streams.
    request_stream, reply_stream = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_requests, args=(request_stream, requests)).start()
    sys.path[:] = pickle.loads(requests.get())
    function, filters = pickle.loads(requests.get())
    warnings.resetwarnings()
    warnings.filters[:] = filters  # type: ignore[index]
    value = None  # The first reply says that the worker is ready.
    while True:
        pickle.dump(cloudpickle.dumps(value), reply_stream)
        reply_stream.flush()
        value = function(pickle.loads(requests.get()))


def _read_requests(stream: BinaryIO, requests: SimpleQueue[bytes]) -> None:
    """Queue the messages, and exit as soon as the parent has died, even in the middle of a job."""
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        os._exit(0)


if __name__ == "__main__":
    try:
        _serve_jobs()
    finally:
        os._exit(1)
