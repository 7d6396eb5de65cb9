"""Logarithmic bins of a fidelity, such as the number of epochs trained."""

import math

BINS_PER_OCTAVE = 2
BIN_COUNT = 80
UNIT_BIN = 16
"""The bin of fidelity 1. The bins cover fidelities from 0.004 to 4e9."""


def get_fidelity_bin(fidelity: float) -> int:
    """Return the bin of a finite fidelity."""
    index = math.floor(BINS_PER_OCTAVE * math.log2(max(fidelity, 1e-9))) + UNIT_BIN
    return min(max(index, 0), BIN_COUNT - 1)
