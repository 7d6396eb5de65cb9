"""Low-level operations that Numba lacks, or cannot vectorise."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from skewtune.algorithms.numerics.jit import compile_helper

# Callers omit the typing context, which a type checker cannot know.
_intrinsic: Any = intrinsic
_LN_2 = math.log(2)


@_intrinsic
def find_lowest_bit(typing_context: Any, word: Any) -> Any:
    """Return the position of the lowest set bit of a non-zero uint64."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 1))

    return types.uint64(types.uint64), generate_code


@_intrinsic
def pop_flags(typing_context: Any, address: Any) -> Any:
    """Clear the 64 bytes at an address, and return a bit for each that was not zero."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = ir.VectorType(ir.IntType(8), 64)
        pointer, zeros = builder.inttoptr(arguments[0], block.as_pointer()), block(None)
        marked = builder.icmp_unsigned("!=", builder.load(pointer, align=1, typ=block), zeros)
        builder.store(zeros, pointer, align=1)
        return builder.bitcast(marked, ir.IntType(64))

    return types.uint64(types.uint64), generate_code


@_intrinsic
def _make_power_of_two(typing_context: Any, exponent: Any) -> Any:
    """Return 2.0 ** exponent for an int32 from -1022 to 1023, by writing the exponent's bits."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = ir.IntType(64)
        biased = builder.add(builder.sext(arguments[0], integer), integer(1023))
        return builder.bitcast(builder.shl(biased, integer(52)), ir.DoubleType())

    return types.float64(types.int32), generate_code


@compile_helper(forceinline=True, fastmath={"contract"})
def compute_negative_exp(x: float) -> float:
    """Return exp(max(x, -700)) for x <= 0, to 1e-12. Unlike ``math.exp``, it vectorises."""
    x = x if x > -700 else -700.0
    exponent = np.int32(x * (1 / _LN_2) - 0.5)
    r = x - exponent * _LN_2
    # Taylor's series, for |r| <= ln(2) / 2.
    tail = 1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * tail)))))
    return series * _make_power_of_two(exponent)


@compile_helper()
def multiply_matrices(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """Write ``left @ right`` to ``out``. Unlike ``np.dot``, it returns no array to be counted."""
    np.dot(left, right, out)
