"""The script that owns a private Ray. It imports nothing from skewtune.

It takes the options of ``ray.init`` as a JSON argument, writes one JSON line with ``address`` or
``error``, and kills every Ray process once its standard input has a byte or is closed. The
operating system closes it when the driver dies, even by SIGKILL.
"""

import json
import logging
import os
import shutil
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil

# The autoscaler, the log forwarder and the usage reporter. `ray.init` has no option to omit them,
# and importing them takes a third of the CPU time of its start.
_UNUSED_SERVICES = {"monitor.py", "log_monitor.py", "dashboard.py"}
_POLL_SECONDS = 0.02
_KILL_TIMEOUT_SECONDS = 5


def _run_head(options: dict[str, Any]) -> None:
    reply_stream = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    temporary_home = Path(tempfile.mkdtemp(prefix="skewtune-ray-"))
    watchdog = threading.Thread(target=_exit_with_driver, args=(temporary_home,))
    watchdog.start()
    try:
        try:
            reply = {"address": _start_ray(options, temporary_home)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=reply_stream, flush=True)
        watchdog.join()
    finally:
        _exit(temporary_home)


def _start_ray(options: dict[str, Any], temporary_home: Path) -> str:
    # Ray asks the cloud metadata services for its provider unless this file in `~` names one.
    (temporary_home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ["USERPROFILE" if os.name == "nt" else "HOME"] = str(temporary_home)
    import ray

    started = threading.Event()
    if not options["include_dashboard"]:
        threading.Thread(target=_kill_unused_services, args=(started,), daemon=True).start()
    ray.init(
        "local",
        object_spilling_directory=str(temporary_home / "spilled"),
        log_to_driver=False,
        logging_level=logging.CRITICAL,
        **options,
    )
    started.set()
    return ray.get_runtime_context().gcs_address


def _kill_unused_services(started: threading.Event) -> None:
    remaining = set(_UNUSED_SERVICES)
    while remaining and not started.wait(_POLL_SECONDS):
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if names := remaining & {Path(word).name for word in child.cmdline()[:3]}:
                    child.kill()
                    child.wait()
                    remaining -= names


def _exit_with_driver(temporary_home: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    _exit(temporary_home)


def _exit(temporary_home: Path) -> NoReturn:
    """Kill the descendants. ``ray.shutdown`` takes over a second and leaves the agents running."""
    try:
        # A suspended raylet cannot start a worker after the descendants have been listed.
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                child.suspend()
        descendants = psutil.Process().children(recursive=True)
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
        deadline = time.monotonic() + _KILL_TIMEOUT_SECONDS
        for process in descendants:
            with suppress(psutil.Error):
                while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                    time.sleep(_POLL_SECONDS)
        shutil.rmtree(temporary_home, ignore_errors=True)
    finally:
        os._exit(0)


if __name__ == "__main__":
    _run_head(json.loads(sys.argv[1]))
