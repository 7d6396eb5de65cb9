"""A private Ray: loopback only, no usage report, no cloud probe, and no process after the driver's.

A child process starts and owns it. The driver's environment therefore stays as it is, and the
driver can import and prepare while Ray starts.
"""

import json
import logging
import os
import secrets
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from skewtune.errors import InputError
from skewtune.search.cluster.environment import override_environment

QUIET_OPTIONS: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}

_HEAD_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this keeps listeners on loopback.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # At Ray's 15, any other busy program on a laptop would leave the workers 3% of a core.
    "RAY_worker_niceness": "0",
    # Prestarted workers lack the driver's `runtime_env`, so they would never be used.
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_worker_prestart": "0",
}
# Only the dashboard reads metrics and task events.
_NO_TELEMETRY = {"RAY_enable_metrics_collection": "0", "RAY_task_events_report_interval_ms": "0"}


class PrivateRay:
    """A Ray with ``workers`` CPUs, which starts in the background on construction."""

    def __init__(self, workers: int | None, dashboard: bool) -> None:
        if dashboard and not (find_spec("aiohttp_cors") and find_spec("tensorboard")):
            raise InputError(
                '--dashboard needs its extra: in the checkout, pip install ".[dashboard]"'
            )
        self.options = workers, dashboard
        self._environment = _get_token_environment() | ({} if dashboard else _NO_TELEMETRY)
        # Python locates packages installed with `pip install --user` through the home directory.
        user_base = {"PYTHONUSERBASE": site.getuserbase()}
        script = Path(__file__).with_name("head_process.py")
        arguments = json.dumps({"num_cpus": workers, "include_dashboard": dashboard})
        self._process = subprocess.Popen(
            [sys.executable, "-P", script, arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _HEAD_ENVIRONMENT | self._environment | user_base,
            process_group=0,  # Ctrl-C reaches the driver alone, which then calls `stop`.
        )

    @contextmanager
    def connect(self) -> Iterator[str | None]:
        """Wait for Ray, connect for the block, and yield the dashboard's ``HOST:PORT``, if any."""
        import ray

        assert self._process.stdout
        reply = json.loads(self._process.stdout.readline() or '{"error": "its process exited"}')
        if "error" in reply:
            raise InputError(
                f"Ray did not start ({reply['error'].strip()}). --execution local runs without Ray."
            )
        # Workers would otherwise inherit the head's temporary home directory.
        home = os.path.expanduser("~")  # noqa: PTH111  (Path.home raises if the user has none)
        variables = {"USERPROFILE" if os.name == "nt" else "HOME": home}
        # `ray.init` changes this variable, and the override restores it.
        environment = self._environment | {"PYTHONBREAKPOINT": os.getenv("PYTHONBREAKPOINT", "")}
        try:
            with override_environment(environment), _restrict_ray_to_this_machine():
                runtime_env = {"env_vars": variables}
                context = ray.init(reply["address"], runtime_env=runtime_env, **QUIET_OPTIONS)
            yield context.dashboard_url
        finally:
            ray.shutdown()

    def stop(self) -> None:
        """End every process of this Ray. A second call does nothing."""
        if self._process.returncode is None:
            # A byte, since a forked child of the driver would keep the pipe open.
            self._process.communicate(b"\n")


@contextmanager
def _restrict_ray_to_this_machine() -> Iterator[None]:
    """Override two settings that Ray reads once, on import, and has no public way to set later.

    With them, ``ray.init`` would replace a loopback address with the LAN's, and would upload the
    working directory under ``uv run``.
    """
    from ray._private import ray_constants as constants

    previous = constants.ENABLE_RAY_CLUSTER, constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV
    constants.ENABLE_RAY_CLUSTER = constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    try:
        yield
    finally:
        constants.ENABLE_RAY_CLUSTER, constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = previous


def _get_token_environment() -> dict[str, str]:
    """Point Ray to the token in the real home directory, creating the token if there is none."""
    if "RAY_AUTH_TOKEN" in os.environ or "RAY_AUTH_TOKEN_PATH" in os.environ:
        return {}
    with suppress(OSError, RuntimeError):  # The home directory is read-only or absent.
        path = Path.home() / ".ray" / "auth_token"
        if not path.exists():
            path.parent.mkdir(mode=0o700, exist_ok=True)
            # Linked once it is complete, so that a concurrent run never reads an empty token.
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
                print(_generate_token(), end="", file=file, flush=True)
                with suppress(FileExistsError):
                    path.hardlink_to(file.name)
        return {"RAY_AUTH_TOKEN_PATH": str(path)}
    return {"RAY_AUTH_TOKEN": _generate_token()}


@cache  # Ray reads the token once in each process.
def _generate_token() -> str:
    return secrets.token_hex(32)
