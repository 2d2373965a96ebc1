"""Small dense factorisations. Vectors are rows throughout."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import iadd
from typing import TypeVar

import numpy as np

from eigenlens.support.precision import Array
from eigenlens.support.thin_products import multiply
from eigenlens.support.threads import THREAD_WORTHY, serial_blas, share_out

T = TypeVar("T")

_LAPACK_THREADS_PAY = 600**3
_STRIP = 2048
_GRADED = 1e4  # a range of column variances that is wide enough to explain a small eigenvalue


def factorise(routine: Callable[[Array], T], matrix: Array) -> T:
    """Call LAPACK, with its own threads where the matrix is large enough for them."""
    if matrix.size * min(matrix.shape) < _LAPACK_THREADS_PAY:
        return routine(matrix)
    with serial_blas(False):
        return routine(matrix)


def descending_eigh(matrix: Array) -> tuple[Array, Array]:
    """Return eigenvalues, largest first, and eigenvectors. Only the lower triangle is read."""
    values, vectors = factorise(np.linalg.eigh, matrix)
    return values[::-1], vectors.T[::-1]


def is_graded(squares: Array) -> bool:
    return bool(squares.max() > _GRADED * squares.min())


def graded_eigh(matrix: Array, squares: Array) -> tuple[Array, Array]:
    """`descending_eigh` for a product whose columns may differ widely in size.

    `eigh` loses eigenvalues under 1e-16 of the largest. The SVD of a square root, taken with
    the sizes divided out, loses only those under 1e-32. `squares` is the diagonal as it was
    before anything was subtracted from it, which is what its rounding scales with.
    """
    if not is_graded(squares):
        values, vectors = descending_eigh(matrix)
        return np.maximum(values, 0.0), vectors
    sizes = np.sqrt(squares)
    divisors = np.where(sizes > 0, sizes, 1.0)
    values, vectors = descending_eigh(matrix / divisors / divisors[:, None])
    root = np.sqrt(np.maximum(values, 0.0))[:, None] * vectors * sizes
    _, singular_values, vectors = factorise(np.linalg.svd, root)
    return singular_values**2, vectors


def times_symmetric(rows: Array, matrix: Array) -> Array:
    """Return `rows @ matrix`, in the type of the matrix."""
    vectors = np.ascontiguousarray(rows.T, matrix.dtype)
    out = np.empty_like(vectors)

    def work(strips: Iterable[slice]) -> None:
        for strip in strips:
            multiply(matrix[strip], vectors, out[strip])

    _by_strips(work, len(matrix), len(matrix) * (2 * len(rows) + 4 * matrix.itemsize))
    return out.T


def mix_rows(mixtures: Array, rows: Array) -> Array:
    """Return `mixtures @ rows`, written over the first of `rows`, since fresh memory is slow."""

    def mix(strips: Iterable[slice]) -> None:
        for strip in strips:
            rows[: len(mixtures), strip] = mixtures @ rows[:, strip]

    _by_strips(mix, rows.shape[1], 2 * mixtures.size)
    return rows[: len(mixtures)]


def orthonormalise(rows: Array) -> Array:
    """Orthonormalise rows that are far from dependent, in order and in place, by Cholesky QR."""
    while True:
        products = _overlaps(rows, rows)
        lengths = np.sqrt(products.diagonal())
        factor = np.linalg.cholesky(products / lengths / lengths[:, None])
        rows = mix_rows(np.linalg.inv(factor) / lengths, rows)
        if factor.diagonal().min(initial=1.0) > 0.9:  # else rounding grew: go round again
            return rows


def extend_basis(
    basis: Array, candidates: Array, random: np.random.Generator, since: int = 0
) -> Array:
    """Return orthonormal rows, orthogonal to `basis`, that span what is new in `candidates`.

    Random directions stand in for candidates that bring nothing new. Rows of `basis` before
    `since` are known to hold only rounding errors of the candidates.
    """
    rows = _projected_out(candidates, basis[since:])[0]
    while True:
        rows, overlaps = _projected_out(np.linalg.qr(rows.T)[0].T, basis)
        removed = np.einsum("ij,ij->i", overlaps, overlaps)
        if removed.sum() < 0.1:
            return rows if removed.sum() < 1e-15 else orthonormalise(rows)
        spent = removed > 1 - 1e-6
        rows[spent] = random.standard_normal((int(spent.sum()), rows.shape[1]))


def _projected_out(rows: Array, basis: Array) -> tuple[Array, Array]:
    """Return `rows` less their projection on `basis`, and their coordinates in it."""
    overlaps, rest = _overlaps(rows, basis), np.empty(rows.shape)

    def subtract(strips: Iterable[slice]) -> None:
        for strip in strips:
            np.subtract(rows[:, strip], multiply(overlaps, basis[:, strip]), out=rest[:, strip])

    _by_strips(subtract, rows.shape[1], len(basis) * (4 * len(rows) + 64))
    return rest, overlaps


def _overlaps(rows: Array, others: Array) -> Array:
    def overlap(strips: Iterable[slice]) -> Array:
        return reduce(iadd, (multiply(rows[:, strip], others[:, strip].T) for strip in strips))

    return reduce(iadd, _by_strips(overlap, rows.shape[1], len(others) * (4 * len(rows) + 64)))


def _by_strips(work: Callable[[Iterable[slice]], T], columns: int, operations: float) -> list[T]:
    """Share out strips of the columns, each of which takes so many `operations`."""
    workers = min(int(columns * operations // THREAD_WORTHY), columns)
    if workers < 2:
        return [work([slice(None)])]
    return share_out(work, columns, _STRIP, workers, blas_helps=False)
