"""Products of a block of data with a few vectors, which a BLAS runs far below its peak."""

import numpy as np

from eigenlens.support.precision import Array
from eigenlens.support.threads import BATCH_ROWS, blas_kernels, slices

_HOLDS_GIL = 500  # NumPy's matmul keeps the GIL for an output of this many cells or fewer

# With AVX-512, OpenBLAS multiplies up to so many terms where they lie, without packing a copy.
_UNPACKED_TERMS = 10**6
_UNPACKING_KERNELS = {"SkylakeX", "Cooperlake", "SapphireRapids"}
_MOST_VECTORS = 112
LEAST_BATCH_ROWS = 12  # twice the rows of results that it keeps in registers
_RUN = 1008


def multiplies_in_place() -> bool:
    return not _UNPACKING_KERNELS.isdisjoint(blas_kernels())


def multiply(left: Array, right: Array, out: Array | None = None, run: int = _RUN) -> Array:
    """Return `left @ right`, letting other threads run however small the result is.

    A batch adds at most `run` terms one after another, which bounds their rounding.
    """
    if left.ndim == right.ndim == 2 and left.size * right.shape[1] > _UNPACKED_TERMS // 2:
        if _suits_batches(left, right):
            return _in_batches(left, right, out, run)
        if out is None and _suits_batches(right.T, left.T):
            return _in_batches(right.T, left.T, None, run).T
    small = left.size * right.size <= _HOLDS_GIL * len(right) ** 2
    if small and left.flags.forc and right.flags.forc:  # dot would copy a strided block
        return np.dot(left, right, out=out)
    return np.matmul(left, right, out=out)


def _suits_batches(block: Array, vectors: Array) -> bool:
    count = vectors.shape[1]
    thin = 1 < count <= _MOST_VECTORS and len(block) >= max(BATCH_ROWS, 2 * count)
    return thin and block.dtype == vectors.dtype and multiplies_in_place()


def _in_batches(block: Array, vectors: Array, out: Array | None, run: int) -> Array:
    """Multiply by many small products in one call, up to three times as quick as a large one."""
    vectors = np.ascontiguousarray(vectors)
    rows, count = len(block), vectors.shape[1]
    if out is None:
        out = np.empty((rows, count), block.dtype)
    run = min(run, _UNPACKED_TERMS // (LEAST_BATCH_ROWS * count))
    for terms in slices(0, len(vectors), run):
        part, factors = block[:, terms], vectors[terms]
        total = np.empty_like(out) if terms.start else out
        step = min(
            BATCH_ROWS, _UNPACKED_TERMS // factors.size // LEAST_BATCH_ROWS * LEAST_BATCH_ROWS
        )
        whole = rows - rows % step
        batches = part[:whole].reshape(-1, step, len(factors))
        np.matmul(batches, factors, out=total[:whole].reshape(-1, step, count))
        if whole < rows:
            np.matmul(part[whole:], factors, out=total[whole:])
        if terms.start:
            out += total
    return out
