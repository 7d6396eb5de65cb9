"""Migration of a searcher's state from version 1, which pickled its objects by class path.

Version 1 kept only the evaluations that its optimiser still used: a swarm's population, or the
guided optimiser's history, and the best one. Tune's own experiment state has all of them.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from ray.tune.result import DEFAULT_METRIC, TRAINING_ITERATION

from skewtune.search.spaces import dimensions
from skewtune.search.spaces.serialisation import serialise_definition
from skewtune.search.spaces.space import build_container

# The private classes, by module. Their instances are read as plain attribute containers.
RECORD_CLASSES = {
    "skewtune.search.base_searcher": ["_Run"],
    "skewtune.search.config_space": [
        "ConfigSpace",
        "_Branches",
        "_Constant",
        "_Container",
        "_Parameter",
    ],
    "skewtune.algorithms.optimisers.guided": ["_Attempt"],
    "skewtune.algorithms.optimisers.guided_grid": ["Grid"],
    "skewtune.algorithms.optimisers.guided_model": ["Metric", "Outlook"],
}


def register_version_1_classes() -> None:
    """Make version 1 class paths importable, since Tune unpickles ``tuner.pkl`` itself."""
    import_module("skewtune.algorithms.optimisers.guided")
    sys.modules.setdefault("skewtune.search.space", dimensions)
    for path, names in RECORD_CLASSES.items():
        module = sys.modules.setdefault(path, ModuleType(path))
        for name in names:
            vars(module).setdefault(name, type(name, (), {}))


def migrate_attributes(searcher: str, attributes: dict[str, Any]) -> dict[str, Any]:
    """Remove a pickled searcher's version 1 attributes, and return them as a version 2 state."""
    for name in ("_num_samples", "_last_call", "_waited_s", "_refusal"):
        del attributes[name]
    state = {name: attributes.pop(f"_{name}") for name in ("space", "run", "time_budget_s")}
    goal = {name: attributes.pop(f"_{name}") for name in ("metric", "mode")}
    settings = {"class": searcher, **goal, **attributes.pop("_settings")}
    return migrate_state(state | {"settings": settings})


def migrate_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the version 2 form of a version 1 state."""
    settings, space, run = dict(state["settings"]), state["space"], state["run"]
    searcher = settings.pop("class")
    is_guided = searcher == "GuidedMPASearch" or (run and "_attempt" in vars(run.optimiser))
    goal = {
        "metric": settings.pop("metric"),
        "mode": settings.pop("mode"),
        "constraints": None,
        "time_attr": TRAINING_ITERATION if is_guided else None,
    }
    migrated = {
        "searcher": searcher,
        "goal": goal,
        "settings": settings | {"evaluated_rewards": None},
        "space": space and serialise_definition(_convert_node(space._root)),
        "finished": [],
        "time_budget_s": state["time_budget_s"],
        "run": None,
    }
    if run is None:
        return migrated

    def create_trial(point: np.ndarray, proposal: int, results: list) -> dict[str, Any]:
        exact = run.given[proposal] if 0 <= proposal < len(run.given) else {}
        config = _decode_node(space._root, point, exact)
        return {"config": config, "results": results, "proposal": proposal, "is_imported": False}

    optimiser, sign, seen = vars(run.optimiser), -1 if goal["mode"] == "max" else 1, set()
    for proposal, point, value in _list_evaluations(optimiser):
        if value < np.inf and (point.tobytes(), value) not in seen:
            seen.add((point.tobytes(), value))
            results = [{goal["metric"] or DEFAULT_METRIC: sign * float(value)}]
            migrated["finished"].append(create_trial(point, proposal, results))
    migrated["run"] = {
        "budget": optimiser["budget"],
        "asked_count": optimiser["n_asked"],
        "elapsed_s": run.seconds,
        "running": {key: create_trial(p, index, []) for key, (index, p) in run.running.items()},
        "abandoned": [create_trial(point, index, []) for index, point in run.abandoned],
        "snapshot": None,
    }
    return migrated


def _list_evaluations(optimiser: dict[str, Any]) -> Iterator[tuple[int, np.ndarray, float]]:
    """Yield (proposal or -1 if unknown, point, value), the best first."""
    yield optimiser["_best_id"], optimiser["best_point"], optimiser["best_value"]
    points: Any = ()
    values: Any = ()
    if "_attempt" in optimiser:
        points, values = optimiser["_attempt"]._points, optimiser["_attempt"]._values
        for proposal, value in optimiser["_told"].items():
            yield proposal, optimiser["_pending"][proposal][0], value
    elif "personal_bests" in optimiser:
        points, values = optimiser["personal_bests"], optimiser["personal_best_values"]
    elif "positions" in optimiser:
        points, values = optimiser["positions"], optimiser["values"]
    yield from ((-1, point, value) for point, value in zip(points, values, strict=True))


def _convert_node(node: Any) -> Any:
    match vars(node):
        case {"kind": dimensions.Real() as real}:
            return replace(real, exclusive=True)
        case {"kind": dimensions.Choice(options)}:
            return dimensions.Choice(list(options))
        case {"kind": dimensions.Dimension() as dimension}:
            return dimension
        case {"kind": domain}:
            return dimensions.Subset(domain.size)
        case {"options": options}:
            return dimensions.Choice([_convert_node(option) for option in options])
        case {"children": children}:
            return build_container(node.type, {k: _convert_node(v) for k, v in children.items()})
    return node.value


def _decode_node(node: Any, point: np.ndarray, exact: dict[int, Any]) -> Any:
    """Decode as version 1 did: inclusive bounds, and no coordinates shared between branches."""
    match vars(node):
        case {"kind": dimensions.Dimension() as dimension, "coordinate": index}:
            return exact.get(index, dimension.decode(point.item(index)))
        case {"kind": domain, "coordinate": index}:
            return dimensions.pack_mask(point[index : index + domain.size])
        case {"options": options}:
            return _decode_node(options[_decode_node(node.selector, point, exact)], point, exact)
        case {"children": children}:
            values = {key: _decode_node(child, point, exact) for key, child in children.items()}
            return build_container(node.type, values)
    return node.value
