"""JSON for values that may hold NumPy's types, paths and NaN."""

import json
from typing import Any

import numpy as np


def convert_to_builtin(value: Any) -> Any:
    """Return a stand-in for a value that `json` cannot write: a list, a number or its text."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def normalise_json(value: Any) -> Any:
    """Return ``value`` as it would be read back from strict JSON, in which NaN is null."""
    return json.loads(json.dumps(value, default=convert_to_builtin), parse_constant=lambda _: None)


def format_json(value: Any) -> str:
    """Return ``value`` as indented, strict JSON."""
    return json.dumps(normalise_json(value), indent=2, ensure_ascii=False) + "\n"
