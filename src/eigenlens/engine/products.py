"""The product of a table with itself: the pass on which most fits spend their time."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np

from eigenlens.data.algebra import DENSE, Algebra, Block
from eigenlens.data.dense import Blocks, Source
from eigenlens.data.origin import Origin
from eigenlens.support.precision import DOUBLE, SINGLE, Array, DType
from eigenlens.support.strips import RUN, Strips, strips_pay
from eigenlens.support.threads import allowed_cores

SPARSE_PRODUCT_DENSITY = 0.04
_MOST_ROWS = {SINGLE: 4096, DOUBLE: 16384}  # in a block
_RUN = 512  # terms that may be added one after another before float32 loses too much


def self_product(
    source: Source,
    origin: Origin,
    dtype: DType,
    row_factors: Array | None,
    partner: Array | None,
    *,
    transposed: bool = False,
    most_rows: int | None = None,
) -> tuple[Array, Array]:
    """Return `D.T @ D` and `partner @ D`, where `D` is the table times `row_factors`.

    No `partner` means ones. Each block is multiplied in `dtype`, and added in float64.
    """
    length, width = source.shape[::-1] if transposed else source.shape
    # Full enough, a cache-sized block is quicker multiplied as a dense one.
    native = source.density is None or source.density < SPARSE_PRODUCT_DENSITY
    algebra = source.algebra if native else DENSE
    most_rows = most_rows or _MOST_ROWS[dtype]

    def weighted(blocks: Blocks, sums: Block) -> Iterator[Block]:
        for rows, block in blocks:
            if row_factors is not None:
                block = algebra.weighted(block, row_factors[rows])
            sums += algebra.multiply(_part(algebra, partner, rows, dtype), block)
            yield block

    def by_strips(blocks: Blocks) -> tuple[Array, Array]:
        sums = np.zeros(width)
        return strips.summed(weighted(blocks, sums), most_rows), sums

    def at_once(blocks: Blocks) -> tuple[Array, Array]:
        squares, scratch, sums = None, None, algebra.zeros(width)
        for block in weighted(blocks, sums):
            product = algebra.multiply(algebra.transposed(block), block, scratch)
            squares = accumulated(squares, product, algebra)
            scratch = None if product is squares else product
        if squares is None:
            squares = algebra.zeros(width, width)
        return algebra.get(squares), algebra.get(sums)

    scan = partial(
        source.scan,
        origin=origin,
        dtype=dtype,
        transposed=transposed,
        operations=width,
        writable=row_factors is not None,
        native=native,
    )
    if algebra is DENSE and source.by_column() == transposed and strips_pay(width, dtype):
        strips = Strips(width, dtype)
        workers = source.affordable_workers(strips.bytes + RUN * width * dtype.itemsize)
        # The BLAS's own threads cannot help with strips, so ours must fill most of the cores.
        if 2 * min(workers, length // RUN) > allowed_cores():
            packed, sums = added(
                scan(by_strips, lines=(RUN, RUN), scratch=strips.bytes, aligned=True)
            )
            return strips.matrix(packed), sums
    # Each block adds a whole matrix to the total, which many rows must pay for. But a lone block
    # would wake the BLAS's threads, whose spinning slows the next pass.
    least_rows = min(4 * width, 2048, max(length + 1, width) // 2)
    matrices = width * width * (8 + dtype.itemsize)
    return added(scan(at_once, lines=(least_rows, most_rows), scratch=matrices))


def column_sums(
    source: Source, origin: Origin, dtype: DType, roots: Array | None
) -> tuple[Array, Array]:
    """Return each column's sum of squares and its sum, weighted by `roots` squared."""
    rows, columns = source.shape

    algebra = source.algebra

    def by_rows(blocks: Blocks) -> tuple[Array, Array]:
        squares, sums = algebra.zeros(columns), algebra.zeros(columns)
        for part, block in blocks:
            if roots is not None:
                block = algebra.weighted(block, roots[part])
            squares += algebra.column_squares(block)
            sums += algebra.multiply(_part(algebra, roots, part, dtype), block)
        return algebra.get(squares), algebra.get(sums)

    def by_columns(blocks: Blocks) -> None:
        factors = _part(algebra, roots, slice(0, rows), dtype)
        for part, block in blocks:
            if roots is not None:
                block *= factors
            squares[part] = np.einsum("ij,ij->i", block, block)
            sums[part] = block @ factors

    writable = roots is not None
    if rows > _RUN / 2 or rows >= columns or source.kind != "dense":
        lines = (max(32, min(_RUN, 2**19 // columns)), _RUN if dtype == SINGLE else 8 * _RUN)
        return added(
            source.scan(by_rows, origin, dtype, lines=lines, writable=writable, native=True)
        )
    squares, sums = np.empty((2, columns))  # a block of whole rows would be much of the table
    source.scan(by_columns, origin, dtype, transposed=True, writable=writable)
    return squares, sums


def accumulated(total: Block | None, part: Block, algebra: Algebra) -> Block:
    """Return `total + part` in float64, in the memory of `total` or of the first part."""
    if total is None:
        return algebra.double(part)
    total += part
    return total


def added(by_thread: Sequence[tuple[Array, ...]]) -> Any:
    """Add the threads' results, item by item and in a fixed order."""
    return tuple(reduce(iadd, parts) for parts in zip(*by_thread, strict=True))


def _part(algebra: Algebra, factors: Array | None, rows: slice, dtype: DType) -> Block:
    if factors is None:
        return algebra.ones(rows.stop - rows.start, dtype)
    return algebra.put(factors[rows].astype(dtype))


def move_product(product: Array, sums: Array, mass: float, step: Array) -> None:
    """Turn `D.T @ D` into that of `D - outer(u, step)`, in place.

    `sums` is `u @ D` and `mass` is `u @ u`.
    """
    half = sums - (mass / 2) * step
    left, right = np.array([half, step]).T, np.array([step, half])
    for start in range(0, len(product), 256):  # in strips, to spare a second matrix
        product[start : start + 256] -= left[start : start + 256] @ right
