"""The search space, inferred from the configs: types, scales, ranges and conditions."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skewtune.search.analysis.experiment import flatten_dict, is_finite

#: A number with at most this many distinct values is sampled among those values.
MAX_DISCRETE_VALUES = 12
MAX_LEVELS = 40
MAX_LIST_LENGTH = 16
NOT_SET = "(not set)"


@dataclass
class Parameter:
    """A parameter that varies between the trials. Its values are numbers, levels or both.

    Attributes
    ----------
    numbers : ndarray
        Each trial's value, or NaN if that is not a number.
    codes : ndarray of int
        Each trial's index into ``levels``, or -1 if its value is a number or it is inactive.
    parent : Parameter or None
        The parameter whose value determines whether this one is active.
    """

    name: str
    numbers: np.ndarray
    codes: np.ndarray
    levels: list[str]
    is_log: bool = False
    parent: Parameter | None = None

    @property
    def is_active(self) -> np.ndarray:
        return ~np.isnan(self.numbers) | (self.codes >= 0)

    @property
    def distinct_numbers(self) -> np.ndarray:
        return np.unique(self.numbers[~np.isnan(self.numbers)])

    @property
    def is_discrete(self) -> bool:
        count = len(self.distinct_numbers)
        return count <= MAX_DISCRETE_VALUES and count < self.is_active.sum()

    @property
    def coordinates(self) -> np.ndarray:
        """Each trial's number scaled to [0, 1], or 2 + its code; -1 where it is inactive."""
        scaled = np.log(self.numbers) if self.is_log else self.numbers
        if len(self.distinct_numbers):
            scaled = (scaled - np.nanmin(scaled)) / (np.nanmax(scaled) - np.nanmin(scaled) or 1)
        return np.where(self.codes >= 0, 2 + self.codes, np.nan_to_num(scaled, nan=-1))


def format_value(value: Any) -> str:
    """Return a config value as text that is the same in every process."""
    if isinstance(value, np.generic):
        value = value.item()
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))


def flatten_configs(configs: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Flatten nested dicts, and the lists that vary too much to be the options of a choice."""
    flat = [flatten_dict(config) for config in configs]
    variants: dict[str, set[str]] = {}
    for config in flat:
        for name, value in config.items():
            if isinstance(value, list | tuple) and 0 < len(value) <= MAX_LIST_LENGTH:
                variants.setdefault(name, set()).add(str(value))
    for name in [name for name, texts in variants.items() if len(texts) > MAX_DISCRETE_VALUES]:
        for config in flat:
            if isinstance(items := config.get(name), list | tuple):
                del config[name]
                config |= flatten_dict({str(i): item for i, item in enumerate(items)}, f"{name}/")
    return flat


def infer_parameters(configs: Sequence[dict[str, Any]]) -> list[Parameter]:
    """Return the parameters of flattened configs, parents first. Constants and ids are omitted."""
    names = dict.fromkeys(name for config in configs for name in config)
    parameters = [item for name in names if (item := _create_parameter(name, configs))]
    parameters.sort(key=lambda parameter: -parameter.is_active.sum())
    for index, parameter in enumerate(parameters):
        is_active = parameter.is_active
        if not is_active.all():
            parameter.parent = _find_parent(is_active, parameters[:index])
            if parameter.parent is None:
                parameter.codes[~is_active] = len(parameter.levels)
                parameter.levels.append(NOT_SET)
    return [item for item in parameters if len(item.levels) + len(item.distinct_numbers) > 1]


def _create_parameter(name: str, configs: Sequence[dict[str, Any]]) -> Parameter | None:
    numbers, labels = np.full(len(configs), np.nan), {}
    for row, config in enumerate(configs):
        if name in config:
            value = config[name].item() if isinstance(config[name], np.generic) else config[name]
            if is_finite(value):
                numbers[row] = value
            else:
                labels[row] = format_value(value)
    counts = Counter(labels.values())
    if len(counts) > max(MAX_DISCRETE_VALUES, len(labels) / 2):
        return None  # An id or a path, which differs in nearly every trial.
    levels = sorted(label for label, _ in counts.most_common(MAX_LEVELS))
    indices = {label: index for index, label in enumerate(levels)}
    codes = np.full(len(configs), -1)
    codes[list(labels)] = [indices.get(label, len(levels)) for label in labels.values()]
    parameter = Parameter(name, numbers, codes, levels + ["(other)"] * (len(counts) > MAX_LEVELS))
    parameter.is_log = _is_log_scaled(numbers[~np.isnan(numbers)])
    return parameter


def _is_log_scaled(numbers: np.ndarray) -> bool:
    """Return whether the numbers cover their range more evenly on a log scale than a linear one."""
    values = np.unique(numbers)
    if len(values) < 3 or values[0] <= 0 or values[-1] < 8 * values[0]:
        return False
    if not (values % 1).any() and len(values) > np.ptp(values) / 10:
        # Dense integers leave no gaps, so the median of the first trials decides.
        median, low, high = np.median(numbers[:100]), values[0], values[-1]
        return median < (np.sqrt(low * high) + (low + high) / 2) / 2
    # An adaptive searcher's clusters hardly affect the gaps between sorted values.
    linear, log = (np.square(np.diff(x) / np.ptp(x)).sum() for x in (values, np.log(values)))
    return log < linear


def _find_parent(is_active: np.ndarray, candidates: Sequence[Parameter]) -> Parameter | None:
    """Return the discrete candidate with the fewest values that determines ``is_active``."""
    matches = []
    for candidate in candidates:
        coordinates = candidate.coordinates
        activating = np.unique(coordinates[is_active])
        is_match = activating[0] >= 0 and not np.isin(coordinates[~is_active], activating).any()
        is_sibling = np.array_equal(candidate.is_active, is_active)
        if is_match and not is_sibling and candidate.is_discrete:
            matches.append(candidate)
    return min(matches, key=lambda match: len(np.unique(match.coordinates)), default=None)
