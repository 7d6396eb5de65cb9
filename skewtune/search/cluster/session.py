"""Connecting this process to a private Ray or to a cluster."""

import json
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from skewtune.errors import InputError
from skewtune.search.cluster import versions
from skewtune.search.cluster.private import QUIET_OPTIONS, PrivateRay

_CONNECT_TIMEOUT_SECONDS = 5

# What `prestart_ray` has started and no session has taken yet.
_prestarted: list[PrivateRay] = []
# The private Ray that this process is connected to, if any.
_private_sessions: list[PrivateRay] = []


@contextmanager
def ray_session(
    address: str | None = None, workers: int | None = None, dashboard: bool = False
) -> Iterator[str | None]:
    """Have Ray running inside the block, and yield its dashboard's address, if it has one.

    A Ray that this process already uses is left as it is. Without an address, here or in
    ``RAY_ADDRESS`` (which ``ray job submit`` sets), a private Ray with ``workers`` cores starts.
    """
    with ExitStack() as stack:
        if _is_connected():
            url = None
        elif cluster_address := get_cluster_address(address):
            url = stack.enter_context(_join_cluster(cluster_address))
        else:
            is_prestarted = _prestarted and _prestarted[0].options == (workers, dashboard)
            private_ray = _prestarted.pop() if is_prestarted else PrivateRay(workers, dashboard)
            stack.callback(private_ray.stop)
            url = stack.enter_context(private_ray.connect())
            _private_sessions.append(private_ray)
            stack.callback(_private_sessions.clear)
        yield f"http://{url}" if url else None


@contextmanager
def prestart_ray(address: str | None, workers: int | None, dashboard: bool) -> Iterator[None]:
    """Start in the background the private Ray that a ``ray_session`` in the block would start.

    This returns at once and does not import Ray. An exception in the block does not wait for it.
    """
    with ExitStack() as stack:
        if not (_prestarted or _is_connected() or get_cluster_address(address)):
            _prestarted.append(PrivateRay(workers, dashboard))
            stack.callback(_prestarted[0].stop)
            stack.callback(_prestarted.clear)
        yield


def get_cluster_address(address: str | None) -> str | None:
    """Return ``address`` or else ``RAY_ADDRESS``, or None if they ask for a private Ray."""
    address = address or os.environ.get("RAY_ADDRESS")
    return address if address and address != "local" else None


def get_worker_count() -> int:
    """Return how many cores the cluster has now."""
    import ray

    return max(1, int(ray.cluster_resources().get("CPU", 0)))


def is_ray_worker() -> bool:
    """Return whether this process runs a Ray task, an actor or a Tune trial."""
    if not _is_connected():
        return False
    import ray

    return ray.get_runtime_context().worker.mode == ray.WORKER_MODE


def validate_nodes() -> None:
    """Raise `InputError` if a node of the cluster has other versions than this process."""
    if _private_sessions:
        return
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    ray.cloudpickle.register_pickle_by_value(versions)
    probe = ray.remote(num_cpus=0)(versions.get_code_versions)
    replies = {
        node["NodeID"]: probe.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        ).remote()
        for node in ray.nodes()
        if node["Alive"]
    }
    hosts = {node["NodeID"]: node["NodeManagerHostname"] for node in ray.nodes()}
    expected = versions.get_code_versions()
    for node_id, reply in replies.items():
        if message := versions.describe_mismatch(hosts[node_id], ray.get(reply), expected):
            raise InputError(message)


def _is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextmanager
def _join_cluster(address: str) -> Iterator[str | None]:
    if address != "auto":
        _validate_address(address)
    import ray
    from ray.exceptions import AuthenticationError

    try:
        try:
            context = ray.init(address, runtime_env=_build_runtime_env(), **QUIET_OPTIONS)
        # A RuntimeError reports another version of Ray or Python on the cluster.
        except (ConnectionError, AuthenticationError, RuntimeError) as error:
            cause = " ".join(str(error).strip().split("\n\n")[0].split())
            raise InputError(f"Cannot join the Ray cluster at {address}: {cause}") from None
        yield context.dashboard_url
    finally:
        ray.shutdown()


def _build_runtime_env() -> dict[str, Any]:
    """Ship this skewtune with the job, so that every node runs it, whenever the node joins."""
    from ray import cloudpickle

    submitted = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    if {"py_modules", "worker_process_setup_hook"} & set(submitted.get("runtime_env") or ()):
        return {}  # Ray refuses to merge these fields with those given to `ray job submit`.
    cloudpickle.register_pickle_by_value(versions)
    digest, select = versions.get_code_versions()["skewtune"], versions.prefer_installed_package
    return {
        "py_modules": [str(Path(__file__).parents[2])],
        "worker_process_setup_hook": lambda: select(digest),
    }


def _validate_address(address: str) -> None:
    """Fail at once where Ray would retry for minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or not port.isdigit():
        raise InputError(
            f"--address takes HOST:PORT or 'auto', on a node of the cluster, not {address!r}. "
            "From another machine, use `ray job submit`."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS).close()
    except (OSError, OverflowError) as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error}). "
            "Check --address, or leave it out to run on this machine."
        ) from None
