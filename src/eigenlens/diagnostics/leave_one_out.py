"""Exact leave-one-out T² and Q of the training rows, with no refit.

Leaving a row out takes a matrix of rank one from the scatter S. With f(λ) = zᵀ(S - λ)⁻¹z, the
same form of what is left is g = f / (1 - ρf), where ρ = m / (m - 1). Its poles are the new
variances, and its residues the row's squared scores. The old (k + 1)th variance always parts the
kept poles from the others, so the means of g and λg round a circle through it give both sums.
"""

import math

import numpy as np

from eigenlens.support.precision import Array

_STEP = 0.8  # between nodes, in the log of the tangent of half the angle; it gives five digits
_BLOCK = 384  # rows whose values at every node stay in cache


def leave_one_out(
    squares: Array, ratios: Array, rows: float, count: int, stretch: Array | None = None
) -> Array:
    """Return leave-one-out T² and Q, from squared scores and variance ratios of all components.

    With `stretch`, the squares are those of whitened scores, each row's still to be multiplied.
    """
    count = min(count, round(rows) - 2)
    radius = ratios[count] if count < len(ratios) else ratios[-1] * 1e-6
    tangents = np.exp(np.arange(math.log(1e-4 / rows), math.log(1e5), _STEP))
    nodes = (1 + 1j * tangents) / (1 - 1j * tangents)
    weights = 2 * _STEP / math.pi * tangents / (1 + tangents**2)
    rho = rows / (rows - 1)
    kernel = rho / ((ratios - radius * nodes[:, None]) * (rows - 1))
    kernel *= 1 if stretch is None else ratios
    sums = np.array([weights * (rows - 2), -weights * nodes * radius * (rows - 1)])
    # Real and imaginary parts are kept apart, as NumPy divides complex numbers slowly.
    kernel, sums = np.vstack([kernel.real, kernel.imag]), np.hstack([sums.real, -sums.imag])
    statistics = np.empty((2, len(squares)))
    for start in range(0, len(squares), _BLOCK):
        block = slice(start, start + _BLOCK)
        forms = kernel @ squares[block].T
        if stretch is not None:
            forms *= stretch[block]
        real, imaginary = forms[: len(nodes)], forms[len(nodes) :]
        rest, divisors = 1 - real, np.square(imaginary)
        real *= rest
        real -= divisors
        divisors += np.square(rest, out=rest)
        real /= divisors
        imaginary /= divisors
        statistics[:, block] = sums @ forms
    statistics[1] *= count < len(ratios)
    return np.maximum(statistics * rho, 0)
