"""Making workers run the driver's code, and detecting those that cannot.

This module is pickled by value and imports only the standard library, so its functions also run on
a node that has another skewtune or none.
"""

import hashlib
import sys
from collections.abc import Iterable, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path

#: The libraries that can change a score or the layout of a pickle.
SCORING_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "imbalanced-learn", "numba")

_ABSENT = "not installed"


def get_versions(names: Iterable[str] = SCORING_LIBRARIES) -> dict[str, str]:
    """Return the installed version of each distribution in ``names``."""
    versions = {}
    for name in names:
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            versions[name] = _ABSENT
    return versions


def get_code_versions() -> dict[str, str]:
    """Return the libraries' versions, and a digest of the skewtune that this process imports."""
    return get_versions() | {"skewtune": _hash_package(find_spec("skewtune"))}


def describe_mismatch(node: str, actual: Mapping[str, str], expected: Mapping[str, str]) -> str:
    """Return an error message if a node's versions differ from the driver's, and else ``""``."""
    differences = [
        f"{name} is {actual.get(name)} there and {expected[name]} here"
        for name in expected
        if actual.get(name) != expected[name]
    ]
    if not differences:
        return ""
    return (
        f"Node {node} of the Ray cluster has other versions than this process: "
        f"{'; '.join(differences)}. Install the same versions on every node."
    )


def prefer_installed_package(digest: str) -> None:
    """Drop the shipped skewtune from ``sys.path`` if the installed one has the same ``digest``.

    The installed copy has its bytecode and compiled kernels cached.
    """
    entries = [entry for entry in sys.path if PathFinder.find_spec("skewtune", [entry])]
    if len(entries) > 1 and _hash_package(PathFinder.find_spec("skewtune", entries[1:])) == digest:
        sys.path.remove(entries[0])


def _hash_package(spec: ModuleSpec | None) -> str:
    if spec is None or spec.origin is None:
        return _ABSENT
    root, digest = Path(spec.origin).parent, hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return f"source {digest.hexdigest()[:10]}"
