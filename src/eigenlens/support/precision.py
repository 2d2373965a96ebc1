"""Floating-point types, and the accuracy contract as numbers."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

SINGLE: DType = np.dtype(np.float32)
DOUBLE: DType = np.dtype(np.float64)

# A BLAS adds a few hundred terms in one run. On data with few distinct values their rounding
# errors share a sign, so a product is trusted to 128 roundings, not to their square root.
PRODUCT_NOISE = {SINGLE: 128 * 2.0**-24, DOUBLE: 128 * 2.0**-53}


@dataclass(frozen=True)
class Contract:
    """How close a result must be to exact arithmetic."""

    variance: float  # relative to that variance, or else...
    floor: float  # ...its square root, relative to the largest standard deviation
    residual: float  # of an axis, relative to the largest variance

    def allowed(self, variances: Array, largest: float) -> Array:
        """Return the absolute error that each variance may have."""
        floor = self.floor * largest**0.5
        variances = np.maximum(variances, 0.0)
        return np.maximum(self.variance * variances, floor * (np.sqrt(variances) + floor))


CONTRACTS = {
    DOUBLE: Contract(variance=1e-8, floor=1e-13, residual=1e-6),
    SINGLE: Contract(variance=1e-4, floor=1e-6, residual=1e-4),
}


def result_type(dtype: DType) -> DType:
    """Return the type of the results for data of this type, which also selects the contract."""
    return SINGLE if dtype.kind == "f" and dtype.itemsize <= 4 else DOUBLE


def is_byte(dtype: DType) -> bool:
    """Return whether this is an 8-bit type, whose float32 products can be exact."""
    return dtype.itemsize == 1


def norm(values: Array) -> float:
    """Return the Euclidean norm, without overflow or underflow on the way."""
    largest = float(np.abs(values).max(initial=0.0))
    if not 0.0 < largest < np.inf:
        return largest
    return largest * float(np.linalg.norm(values / largest))
