"""The product of a table with itself: the pass on which most fits spend their time."""

from functools import reduce
from operator import iadd

import numpy as np

from eigenlens.linalg import multiply
from eigenlens.precision import Array, DType
from eigenlens.sources import Blocks, Origin, Source


def self_product(
    source: Source,
    origin: Origin,
    dtype: DType,
    row_factors: Array | None,
    partner: Array | None,
    *,
    transposed: bool = False,
    diagonal: bool = False,
    most_rows: int = 4096,
) -> tuple[Array, Array]:
    """`D.T @ D` (or its diagonal) and `partner @ D`, for blocks `D` times `row_factors`.

    Each block is multiplied in `dtype`, and the blocks are added in float64. No `partner` means
    ones.
    """
    width = source.shape[0 if transposed else 1]

    def work(blocks: Blocks) -> tuple[Array, Array]:
        squares = np.zeros(width if diagonal else (width, width))
        product = np.empty(squares.shape, dtype)
        sums = np.zeros(width)
        ones = np.ones(min(most_rows, source.shape[transposed]), dtype)
        for rows, block in blocks:
            if row_factors is not None:
                block *= row_factors[rows, None].astype(dtype)
            if diagonal:
                squares += np.einsum("ij,ij->j", block, block)
            else:
                squares += multiply(block.T, block, product)
            sums += multiply(
                ones[: len(block)] if partner is None else partner[rows].astype(dtype), block
            )
        return squares, sums

    shares = source.scan(
        work,
        origin,
        dtype,
        transposed=transposed,
        operations=4 if diagonal else width,
        # Each block adds a whole matrix to the total, which many rows must pay for.
        lines=(32, most_rows) if diagonal else (min(4 * width, 2048), most_rows),
        scratch=0 if diagonal else width * width * (8 + dtype.itemsize),
        writable=row_factors is not None,
    )
    squares, sums = zip(*shares, strict=True)
    return reduce(iadd, squares), reduce(iadd, sums)


def move_product(product: Array, sums: Array, mass: float, step: Array) -> None:
    """Turn `D.T @ D` into that of `D - outer(u, step)`, in place.

    `sums` is `u @ D` and `mass` is `u @ u`.
    """
    half = sums - (mass / 2) * step
    left, right = np.array([half, step]).T, np.array([step, half])
    for start in range(0, len(product), 256):  # in strips, to spare a second matrix
        product[start : start + 256] -= left[start : start + 256] @ right
