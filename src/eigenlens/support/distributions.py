"""The normal and chi-square tails that are needed: SciPy would double the command's start-up."""

import math
from statistics import NormalDist

import numpy as np

from eigenlens.support.precision import Array


def normal_limits(levels: Array | float) -> Array:
    """Return the upper quantiles of the standard normal distribution at these tail levels."""
    return -np.vectorize(NormalDist().inv_cdf, otypes=[float])(levels)


def squares_limits(weights: Array, levels: Array | float) -> Array:
    """Return the upper quantiles of a weighted sum of squared normal variables.

    Pearson's chi-square with the same three moments, by Wilson and Hilferty's cube. Unlike
    Jackson and Mudholkar's power, it exists whatever the weights.
    """
    size = weights.max()
    first, second, third = (np.sum((weights / size) ** power) for power in (1, 2, 3))
    freedom = second**3 / third**2
    spread = (2 / (9 * freedom)) ** 0.5
    chi2 = freedom * np.maximum(1 - spread**2 + spread * normal_limits(levels), 0) ** 3
    return size * (first + (chi2 - freedom) * third / second)


def chi2_limit(freedom: int, level: float) -> float:
    return float(squares_limits(np.ones(freedom), level))


def chi2_tail(value: float, freedom: int) -> float:
    """Return chi-square's upper tail probability, by the finite series for whole `freedom`."""
    if not 0 < value < math.inf:
        return float(value <= 0)
    half, odd = value / 2, freedom % 2 / 2
    powers = np.arange(freedom // 2) + odd
    log_gammas = np.cumsum(np.log(np.where(powers > 0, powers, 1))) + math.lgamma(1 - odd)
    terms = np.exp(powers * math.log(half) - half - log_gammas)
    return min(1.0, float(terms.sum()) + (math.erfc(half**0.5) if odd else 0.0))
