"""Starting a private Ray on this machine, or joining a running cluster."""

from skewtune.search.cluster.session import (
    get_cluster_address,
    get_worker_count,
    is_ray_worker,
    prestart_ray,
    ray_session,
    validate_nodes,
)

__all__ = [
    "get_cluster_address",
    "get_worker_count",
    "is_ray_worker",
    "prestart_ray",
    "ray_session",
    "validate_nodes",
]
