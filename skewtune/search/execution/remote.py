"""What runs in Ray tasks. It imports neither Tune nor pandas, so that workers start quickly."""

import pickle
import socket
import time
from typing import Any

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from skewtune.errors import InputError
from skewtune.search.cluster.versions import describe_mismatch, get_code_versions

#: How often work is retried after its worker or node dies.
MAX_RETRIES = 5

_cached: tuple[str, Any] = "", None


class CachedObjectRef:
    """A value that crosses the object store once, and is unpickled once in each process."""

    def __init__(self, value: Any) -> None:
        self._versions = get_code_versions()
        try:
            self._reference = ray.put(value)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"An estimator cannot be sent to Ray's workers ({error.__cause__ or error}). "
                'execution="local" does not need to pickle it.'
            ) from error

    def get_value(self) -> Any:
        """Return the value, or raise `InputError` if this node has other versions."""
        global _cached
        if _cached[0] != self._reference.hex():
            actual = get_code_versions()
            if message := describe_mismatch(socket.gethostname(), actual, self._versions):
                raise InputError(message)
            _cached = self._reference.hex(), ray.get(self._reference)
        return _cached[1]


@ray.remote(
    num_cpus=1,
    max_retries=MAX_RETRIES,
    # Ray documents None as the way to leave the trial's placement group, but does not annotate it.
    scheduling_strategy=PlacementGroupSchedulingStrategy(None),  # type: ignore[arg-type]
)
def evaluate_configs(
    objective_ref: CachedObjectRef, swarm: int, configs: list[dict[str, Any]]
) -> tuple[list[float], float]:
    """Return the scores of ``configs``, and the seconds per evaluation."""
    objective = objective_ref.get_value()
    start = time.perf_counter()
    scores = objective.evaluate(swarm, configs)
    return scores.tolist(), (time.perf_counter() - start) / len(configs)
