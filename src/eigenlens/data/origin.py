"""The point about which a table is read, and the units that it is read in."""

from typing import NamedTuple

import numpy as np

from eigenlens.support.precision import Array

LOW_BITS = 2047  # what is left of a 64-bit integer without them is an exact float64


class Origin(NamedTuple):
    """Blocks hold `X / unit - shift - fine`. `None` skips that step."""

    shift: Array | None = None  # exactly representable beside the data: see `nearest_shift`
    unit: Array | None = None  # powers of two, for data whose squares would leave the range
    fine: Array | None = None  # for data with more digits than a float64 shift has

    def of(self, columns: Array | slice) -> "Origin":
        return Origin(*(None if part is None else part[columns] for part in self))


def units_for(sizes: Array) -> Array:
    """Return the power of two at or below each size, by which division is exact."""
    return np.ldexp(0.5, np.frexp(sizes)[1])


def long_integer_shift(dtype: np.dtype, shift: Array | None, unit: Array | None) -> Array | None:
    """Return the shift in the data's units, if it must be subtracted before the cast to float."""
    if shift is None or dtype.kind not in "iu" or dtype.itemsize != 8:
        return None
    whole_shift = shift if unit is None else shift * unit
    return whole_shift if np.abs(whole_shift).max() > 2.0**52 else None
