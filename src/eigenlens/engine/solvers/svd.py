"""The SVD solver, which never squares the data and is the slowest."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from eigenlens.engine.solvers.spectrum import Spectrum, Task
from eigenlens.support.linalg import factorise
from eigenlens.support.precision import DOUBLE, PRODUCT_NOISE, Array


def solve_svd(task: Task) -> Spectrum:
    """Take the SVD of the table's QR triangle, which has its singular values and components."""
    size = task.operator.size
    compact_svd = partial(np.linalg.svd, full_matrices=False)
    triangle = task.operator.fold(_triangle, _joined, operations=4 * size, rows=4 * size)
    _, singular_values, vectors = factorise(compact_svd, triangle)
    values = singular_values**2
    count = task.needed(values)
    return Spectrum(values[:count], vectors[:count], PRODUCT_NOISE[DOUBLE])


def _triangle(blocks: Iterable[Array]) -> Array:
    """Return the blocks' QR triangle. Merged in a tree, its rounding grows as log(rows)."""
    pending: list[Array] = []
    for seen, block in enumerate(blocks, start=1):
        merges = (seen & -seen).bit_length() - 1
        parts = [block, *(pending.pop() for _ in range(merges))]
        pending.append(_reduced(np.concatenate(parts)))
    return _reduced(np.concatenate(pending))


def _joined(first: Array, second: Array) -> Array:
    return _reduced(np.concatenate([first, second]))


def _reduced(rows: Array) -> Array:
    return np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) > 1.2 * rows.shape[1] else rows
