"""What a pass needs of a sparse block."""

import copy
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from eigenlens.data.algebra import Algebra, Block
from eigenlens.support.precision import Array, DType


@lru_cache(maxsize=16)
def _empty(layout: str, shape: tuple[int, int], dtype: DType) -> Any:
    """Return an empty matrix to copy: making one takes longer than a small block's product."""
    matrix = (sparse.csr_array if layout == "csr" else sparse.csc_array)(shape, dtype=dtype)
    matrix.indptr = None  # it grows with the shape
    return matrix


def compressed(layout: str, values: Array, indices: Array, starts: Array, shape: Any) -> Any:
    """Return a matrix over these very arrays. SciPy's constructor would copy small views."""
    matrix = copy.copy(_empty(layout, shape, values.dtype))
    matrix.data, matrix.indices, matrix.indptr = values, indices, starts
    return matrix


def with_values(matrix: Any, values: Array) -> Any:
    return compressed(matrix.format, values, matrix.indices, matrix.indptr, matrix.shape)


def transposed(matrix: Any) -> Any:
    layout = "csc" if matrix.format == "csr" else "csr"
    return compressed(layout, matrix.data, matrix.indices, matrix.indptr, matrix.shape[::-1])


class SparseAlgebra(Algebra):
    """Blocks are CSR arrays with no duplicate entries. Products with them are dense."""

    def __init__(self, *, compiled: bool) -> None:
        self._compiled = compiled

    def transposed(self, block: Block) -> Block:
        return transposed(block)

    def multiply(self, left: Block, right: Block, out: Array | None = None) -> Block:
        if not isinstance(left, np.ndarray):
            return self._product(left, right)
        if isinstance(right, np.ndarray):
            return super().multiply(left, right, out)
        return self._product(transposed(right), left.T).T

    def weighted(self, block: Block, factors: Array) -> Block:
        each = np.repeat(factors.astype(block.dtype), np.diff(block.indptr))
        return with_values(block, np.multiply(block.data, each, out=each))

    def column_squares(self, block: Block) -> Block:
        squares = transposed(with_values(block, np.square(block.data)))
        return squares @ np.ones(block.shape[0], block.dtype)

    def column_bounds(self, block: Block) -> tuple[Array, Array]:
        rows, columns = block.shape
        full = np.bincount(block.indices, minlength=columns) == rows
        lowest, highest = np.where(full, np.inf, 0.0), np.where(full, -np.inf, 0.0)
        np.minimum.at(lowest, block.indices, block.data)
        np.maximum.at(highest, block.indices, block.data)
        return lowest, highest

    def finite_rows(self, block: Block) -> Array:
        finite = np.ones(block.shape[0], bool)
        faults = np.flatnonzero(~np.isfinite(block.data))
        finite[np.searchsorted(block.indptr, faults, side="right") - 1] = False
        return finite

    def _product(self, matrix: Block, other: Block) -> Array:
        if not isinstance(other, np.ndarray):
            return (matrix.tocsr() @ other).toarray().T  # symmetric, and now in our layout
        if self._compiled and other.ndim == 2 and other.shape[1] > 3:
            from eigenlens.data.sparse_kernels import product

            return product(matrix, other)
        return matrix @ other
