"""Where work runs."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from skewtune.errors import InputError
from skewtune.search.cluster import get_cluster_address, is_ray_worker, prestart_ray

EXECUTIONS = ("auto", "trial", "batch", "local")


@dataclass(frozen=True)
class ExecutionConfig:
    """Where a search or a set of jobs runs. No field changes a synchronous run's results."""

    execution: str = "auto"
    workers: int | None = None
    address: str | None = None
    storage: str | None = None
    dashboard: bool = False

    def __post_init__(self) -> None:
        if self.execution not in EXECUTIONS:
            raise InputError(f"No execution {self.execution!r}; choose {', '.join(EXECUTIONS)}.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"workers must be at least 1, not {self.workers}.")
        if self.execution == "local" and (self.address or self.storage):
            raise InputError(
                "--execution local runs without Ray, so --address and --storage do not apply. "
                "Leave them out, or choose another --execution."
            )

    @property
    def uses_cluster(self) -> bool:
        """Whether ``address`` names a cluster, or ``RAY_ADDRESS`` does outside a Ray worker."""
        if self.execution == "local" or (self.address is None and is_ray_worker()):
            return False
        address = get_cluster_address(self.address)
        # A URL in RAY_ADDRESS is meant for `ray job submit`, on a machine outside the cluster.
        return address is not None and (self.address is not None or "://" not in address)

    @property
    def requires_ray(self) -> bool:
        """Whether a field, or ``RAY_ADDRESS``, asks for Ray explicitly."""
        if self.execution != "auto":
            return self.execution != "local"
        options = (self.workers or 1) > 1, self.address, self.storage, self.dashboard
        return any(options) or self.uses_cluster

    def prestart_search(self) -> AbstractContextManager[None]:
        """Start the private Ray that a search in the block needs, if any, in the background."""
        if self.execution == "local":
            return nullcontext()
        return prestart_ray(self.address, self.workers, self.dashboard)
