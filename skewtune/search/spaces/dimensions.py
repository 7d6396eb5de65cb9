"""The types of parameter, each a mapping between coordinates of the unit cube and values."""

import base64
import math
import numbers
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np

from skewtune.errors import InputError

NORMAL_TAIL = NormalDist().cdf(-4)
BOUND_MARGIN = 1e-6
"""The distance of a coordinate from an exclusive bound. It is still positive in float32."""


class Dimension(ABC):
    """A mapping from one coordinate in [0, 1] to a parameter's value."""

    ordered: ClassVar[bool] = True

    @property
    def levels(self) -> int:
        """The number of equal-width bins of the coordinate, or 0 if it has none."""
        return 0

    @abstractmethod
    def decode(self, unit: float) -> Any:
        """Return the value at a coordinate."""

    @abstractmethod
    def encode(self, value: Any) -> float:
        """Return the coordinate of a value, or raise ``InputError`` if it has none."""

    def snap(self, unit: float) -> float:
        """Return the canonical coordinate of the value at ``unit``."""
        return self.encode(self.decode(unit))


@dataclass(frozen=True)
class Real(Dimension):
    """A uniform or log-uniform number. With ``exclusive``, ``decode`` never returns a bound."""

    low: float
    high: float
    log: bool = False
    exclusive: bool = False

    def decode(self, unit: float) -> float:
        if self.exclusive and not BOUND_MARGIN < unit < 1 - BOUND_MARGIN:
            unit = min(max(unit, BOUND_MARGIN), 1 - BOUND_MARGIN)
        if self.log:
            value = self.low * math.exp(unit * math.log(self.high / self.low))
        else:
            value = self.low + unit * (self.high - self.low)
        return float(self.low if value < self.low else self.high if value > self.high else value)

    def encode(self, value: Any) -> float:
        if not self.low <= _validate_number(value) <= self.high:
            raise InputError(f"{value!r} is not between {self.low} and {self.high}")
        if self.low == self.high:
            return 0.5
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Integer(Dimension):
    """A uniform or log-uniform integer from ``low`` to ``high`` inclusive."""

    low: int
    high: int
    log: bool = False

    @property
    def levels(self) -> int:
        return 0 if self.log else self.high - self.low + 1

    def decode(self, unit: float) -> int:
        if self.log:
            return min(int(self.low * ((self.high + 1) / self.low) ** unit), self.high)
        return min(self.low + int(unit * (self.high - self.low + 1)), self.high)

    def encode(self, value: Any) -> float:
        if not self.low <= _validate_number(value) <= self.high or value % 1:
            raise InputError(f"{value!r} is not an integer from {self.low} to {self.high}")
        return Real(self.low, self.high + 1, self.log).encode(value + 0.5)


@dataclass(frozen=True)
class Normal(Dimension):
    """A normally distributed number, truncated at four standard deviations."""

    mean: float
    sd: float

    def decode(self, unit: float) -> float:
        return NormalDist(self.mean, self.sd).inv_cdf(min(max(unit, NORMAL_TAIL), 1 - NORMAL_TAIL))

    def encode(self, value: Any) -> float:
        return NormalDist(self.mean, self.sd).cdf(_validate_number(value))


@dataclass(frozen=True)
class Stepped(Dimension):
    """``step`` times the rounded value of ``multiples``."""

    multiples: Dimension
    step: float

    @property
    def levels(self) -> int:
        return self.multiples.levels

    def decode(self, unit: float) -> float:
        value = round(self.multiples.decode(unit)) * self.step
        # Three steps of 0.1 are 0.30000000000000004, which may lie past the upper bound.
        return value if isinstance(value, int) else float(f"{value:.15g}")

    def encode(self, value: Any) -> float:
        multiple = round(_validate_number(value) / self.step)
        if math.isclose(multiple * self.step, value):
            with suppress(InputError):
                return self.multiples.encode(multiple)
        raise InputError(
            f"{value!r} is not a multiple of {self.step} from {self.decode(0)} to {self.decode(1)}"
        )


@dataclass(frozen=True)
class Choice(Dimension):
    """One of several unordered options. An option that contains dimensions is a branch."""

    options: Sequence[Any]
    ordered: ClassVar[bool] = False

    @property
    def levels(self) -> int:
        return len(self.options)

    def decode(self, unit: float) -> Any:
        return self.options[min(int(unit * len(self.options)), len(self.options) - 1)]

    def encode(self, value: Any) -> float:
        # 1, 1.0 and True are equal, yet max_features=1 is not max_features=1.0.
        equal = [k for k, option in enumerate(self.options) if is_equal(option, value)]
        if not equal:
            raise InputError(f"{value!r} is not one of {reprlib.repr(list(self.options))}")
        index = next((k for k in equal if type(self.options[k]) is type(value)), equal[0])
        return (index + 0.5) / len(self.options)


@dataclass(frozen=True)
class Subset:
    """A subset of ``size`` items, with one binary coordinate each. Its value is a packed mask."""

    size: int

    def encode(self, value: Any) -> np.ndarray:
        """Return the bits of a mask that is given as text or as a sequence of booleans."""
        try:
            bits = unpack_mask(value) if isinstance(value, str) else np.asarray(value)
        except ValueError:
            bits = np.empty(0)
        if bits.shape != (self.size,) or not np.isin(bits, (0, 1)).all():
            raise InputError(f"the value is not a mask of {self.size} booleans")
        return bits.astype(bool)


def is_equal(a: Any, b: Any) -> bool:
    """Compare two values of a config, which may be arrays."""
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return np.array_equal(a, b)
    try:
        return a is b or bool(a == b)
    except ValueError:  # A container of arrays, or a dataframe, has no single truth value.
        return False


def _validate_number(value: Any) -> Any:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{value!r} is not a finite number")
    return value


def pack_mask(bits: np.ndarray) -> str:
    """Encode a boolean mask as short text for JSON, CSV and Parquet: ``LENGTH:BASE64``."""
    return f"{len(bits)}:{base64.b64encode(np.packbits(bits).tobytes()).decode()}"


def unpack_mask(text: str) -> np.ndarray:
    """Decode the boolean mask that ``pack_mask`` encoded."""
    length, _, packed = text.partition(":")
    octets = np.frombuffer(base64.b64decode(packed), np.uint8)
    return np.unpackbits(octets, count=int(length)).view(bool)
