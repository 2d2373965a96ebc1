"""The Gaussian distribution of each row's missing cells, given its known ones.

With precision matrix P and missing columns m, their covariance is the inverse of P[m, m]. Rows
are handled many at a time, with the row as the last index of every array.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eigenlens.support.precision import Array

_BATCH_CELLS = 2**17  # of a batch's rows, and of their matrices, so that both stay in cache
_PADDED_CELLS = 2**14  # up to which padding costs less than another batch


class Batch(NamedTuple):
    """Incomplete rows that lack about as many cells each."""

    rows: Array  # their numbers
    cells: Array  # with a last column of ones, which carries the mean
    columns: Array  # each row's missing columns, padded with the number of that last column

    def pairs(self) -> Array:
        """Return the flat indices of each row's pairs of missing columns, in a square matrix."""
        return (self.columns * self.cells.shape[1])[:, None] + self.columns

    def impute(self, precision: Array, pairs: Array) -> Array:
        """Set the missing cells to their conditional means, in place.

        A row of cells times `precision` is P(x - mean), and a last 0. Returns each row's R, for
        which RᵀR is its conditional covariance.
        """
        count, width = self.cells.shape
        matrices = precision.ravel().take(pairs)
        slots = np.arange(len(self.columns))
        matrices[slots, slots] += self.columns == width - 1
        roots = _inverse_cholesky(matrices)
        places = self.columns + np.arange(0, count * width, width)
        gradients = (self.cells @ precision).ravel().take(places)
        whitened = np.einsum("abn,bn->an", roots, gradients)
        self.cells.ravel()[places] -= np.einsum("abn,an->bn", roots, whitened)
        return roots


def half_covariances(roots: Array) -> Array:
    """Return the lower triangle of RᵀR for each row's R, with its diagonal halved."""
    halves = np.zeros_like(roots)
    for at in range(len(roots)):
        np.einsum("cn,cbn->bn", roots[at:, at], roots[at:, : at + 1], out=halves[at, : at + 1])
        halves[at, at] /= 2
    return halves


def batches(cells: Array) -> Iterator[Batch]:
    """Yield copies of the rows that hold NaN, with zeros in its place."""
    missing = np.isnan(cells)
    width = cells.shape[1]
    counts = np.bincount(np.flatnonzero(missing) // width, minlength=len(cells))
    # Short integers sort in linear time.
    order = np.argsort(-counts.astype(np.min_scalar_type(-width - 1)), kind="stable")
    order = order[: np.count_nonzero(counts)]
    while len(order):
        most = int(counts[order[0]])
        size = max(_BATCH_CELLS // max(most * most, width), 16)
        alike = np.count_nonzero(4 * counts[order[:size]] >= 3 * most)
        size = min(size, max(int(alike), _PADDED_CELLS // most**2))
        rows, order = order[:size], order[size:]
        own = np.ones((len(rows), width + 1))
        own[:, :-1] = cells.take(rows, axis=0)
        row, column = np.divmod(np.flatnonzero(missing.take(rows, axis=0)), width)
        own[row, column] = 0
        columns = np.full((len(rows), most), width)
        columns[np.arange(most) < counts[rows, None]] = column
        yield Batch(rows, own, np.ascontiguousarray(columns.T))


def _inverse_cholesky(matrices: Array) -> Array:
    """Invert the Cholesky factor of each upper triangle. LAPACK is slower on small matrices."""
    roots = np.zeros_like(matrices)
    for at in range(len(matrices)):
        above = roots[:at, :at]
        line = np.einsum("abn,bn->an", above, matrices[:at, at])
        pivot = matrices[at, at] - np.einsum("an,an->n", line, line)
        roots[at, at] = np.maximum(pivot, 1e-15 * matrices[at, at]) ** -0.5
        line *= -roots[at, at]
        np.einsum("an,abn->bn", line, above, out=roots[at, :at])
    return roots
