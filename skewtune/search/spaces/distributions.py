"""scikit-learn's ``param_distributions`` as a `ParameterSpace`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real as Number
from typing import Any, ClassVar

import numpy as np
from scipy import stats

from skewtune.errors import InputError
from skewtune.search.spaces.dimensions import BOUND_MARGIN, Choice, Dimension, Integer
from skewtune.search.spaces.space import ParameterSpace

#: The probability that is cut from each unbounded tail of a distribution.
TAIL_PROBABILITY = 1e-3
#: How many values are drawn from a distribution that has ``rvs`` but no ``ppf``.
DRAW_COUNT = 256


@dataclass(frozen=True)
class OrderedChoice(Choice):
    """One of several sorted numbers, of which neighbours are assumed to score similarly."""

    ordered: ClassVar[bool] = True


@dataclass(frozen=True, repr=False)
class Quantile(Dimension):
    """A frozen SciPy distribution. The coordinate is the cumulative probability."""

    distribution: Any

    def __repr__(self) -> str:
        # Branches share a coordinate only if their dimensions have equal reprs.
        return f"Quantile(quartiles={self.distribution.ppf([0.25, 0.5, 0.75]).tolist()})"

    def decode(self, unit: float) -> float | int:
        low, high = (
            BOUND_MARGIN if np.isfinite(bound) else TAIL_PROBABILITY
            for bound in self.distribution.support()
        )
        value = float(self.distribution.ppf(min(max(unit, low), 1 - high)))
        return int(value) if hasattr(self.distribution, "pmf") and value.is_integer() else value

    def encode(self, value: Any) -> float:
        return float(self.distribution.cdf(value))


def convert_distributions(distributions: Any, seed: int) -> ParameterSpace:
    """Return a space whose configs are ``{"params": candidate}``. A list's dicts are branches."""
    rng = np.random.RandomState(seed)
    branches = [
        {name: _convert_values(name, branch[name], rng) for name in sorted(branch)}
        for branch in ([distributions] if isinstance(distributions, Mapping) else distributions)
    ]
    return ParameterSpace({"params": branches[0] if len(branches) == 1 else Choice(branches)})


def _convert_values(name: str, values: Any, rng: np.random.RandomState) -> Any:
    if isinstance(getattr(values, "dist", None), type(stats.randint)):
        low, high = values.support()
        return Integer(int(low), int(high))
    if hasattr(values, "ppf") and hasattr(values, "support") and np.isscalar(values.ppf(0.5)):
        if np.isnan(values.ppf(0.5)):
            raise InputError(f"The distribution of {name!r} has invalid arguments.")
        return Quantile(values)
    if hasattr(values, "rvs"):
        values = [values.rvs(random_state=rng) for _ in range(DRAW_COUNT)]
    if isinstance(values, str) or not len(options := list(values)):
        raise InputError(f"{name!r} needs a non-empty list or a distribution, not {values!r}.")
    if _are_ordered(options):
        options = sorted(set(options))
        return OrderedChoice(options) if len(options) > 1 else options[0]
    return Choice(options) if len(options) > 1 else options[0]


def _are_ordered(options: Sequence[Any]) -> bool:
    """Return whether all are numbers; not if two equal ones differ in type, as 1 and 1.0 do."""
    if not all(isinstance(x, Number) and not isinstance(x, bool) and x == x for x in options):
        return False
    return len(set(options)) == len({(type(option), option) for option in options})
