"""A user's program, which prints as JSON what it observes inside ``ray_session``."""

import json
import os
import socket
import sys
from pathlib import Path

import psutil
import ray
from ray._common.usage.usage_lib import get_cluster_config_to_report

from skewtune.search.cluster import ray_session


def get_cloud_provider(process):
    """Return what Ray's usage reporter decides from that process's home directory."""
    path = Path(process.environ()["HOME"], "ray_bootstrap_config.yaml")
    # Without the file, this call would itself ask the metadata services.
    return get_cluster_config_to_report(str(path)).cloud_provider if path.exists() else None


def write_home_file():
    Path("~/from_worker.txt").expanduser().write_text("kept")
    return os.environ["HOME"], os.environ.get("USER_SETTING")


observed = {"host_address": socket.gethostbyname(socket.gethostname())}
environment = dict(os.environ)
with ray_session(workers=1, dashboard=sys.argv[1] == "dashboard"):
    observed["changed_variables"] = sorted(dict(environment.items() ^ os.environ.items()))
    os.environ["SET_IN_BLOCK"] = "kept"
    Path("~/from_driver.txt").expanduser().write_text("kept")
    observed["worker"] = ray.get(ray.remote(write_home_file).remote())
    processes = psutil.Process().children(recursive=True)
    reporters = [p for p in processes if "dashboard/dashboard.py" in " ".join(p.cmdline())]
    observed["providers"] = list(map(get_cloud_provider, reporters))
    observed["reports_usage"] = [p.environ()["RAY_USAGE_STATS_ENABLED"] for p in reporters]
    # The namespace is this program's own, so these are all of Ray's sockets.
    sockets = psutil.net_connections("tcp")
    observed["listeners"] = sorted({s.laddr.ip for s in sockets if s.status == "LISTEN"})
observed["set_in_block"] = os.environ.get("SET_IN_BLOCK")
observed["survivors"] = [
    p.name() for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE
]
print(json.dumps(observed))
