"""A sum of products `B.T @ B`, formed by thin products a strip of its upper triangle at a time.

Where the BLAS multiplies in place, this is up to half as quick again as its own symmetric product,
and takes less memory.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from eigenlens.support.memory import LINE_BYTES
from eigenlens.support.precision import DOUBLE, SINGLE, Array, DType
from eigenlens.support.thin_products import LEAST_BATCH_ROWS, multiplies_in_place

RUN = 480  # rows in a block; they are added one after another, as in the BLAS's own product
_LEAST_COLUMNS = {SINGLE: 640, DOUBLE: 160}  # with fewer, too much is spent under the diagonal
_STRIP_BYTES = 4 * LINE_BYTES  # the widest row of results that the BLAS keeps in registers


def strips_pay(columns: int, dtype: DType) -> bool:
    return columns >= _LEAST_COLUMNS[dtype] and multiplies_in_place()


class Strips:
    """The strips of a symmetric matrix, each down to the diagonal, packed in one flat array."""

    def __init__(self, columns: int, dtype: DType) -> None:
        step = _STRIP_BYTES // dtype.itemsize
        self._columns, self._dtype = columns, dtype
        self._places, self._size = [], 0
        for start in range(0, columns, step):
            stop = min(start + step, columns)
            rows = min(stop + -stop % LEAST_BATCH_ROWS, columns)
            cells = slice(self._size, self._size + rows * (stop - start))
            self._places.append((slice(start, stop), cells))
            self._size = cells.stop
        self.bytes = self._size * 16  # that one sum holds

    def _each(self, packed: Array) -> list[tuple[slice, Array]]:
        return [
            (strip, packed[cells].reshape(-1, strip.stop - strip.start))
            for strip, cells in self._places
        ]

    def summed(self, blocks: Iterable[Array], most_rows: int) -> Array:
        """Return the packed sum in float64. At most `most_rows` are added in the blocks' type."""
        product, total = np.empty(self._size, self._dtype), np.zeros(self._size)
        recent = total if self._dtype == DOUBLE else np.zeros_like(product)
        place, calls = None, []
        for count, block in enumerate(blocks, 1):
            # The views are made once: meanwhile this thread would keep the GIL from the others.
            if block.__array_interface__ != place:
                place, calls = block.__array_interface__, list(self._calls(block, product))
            for call in calls:
                np.matmul(*call)
            recent += product
            if recent is not total and count % (most_rows // RUN) == 0:
                total += recent
                recent.fill(0)
        return total if recent is total else np.add(total, recent, out=total)

    def _calls(self, block: Array, product: Array) -> Iterator[tuple[Array, Array, Array]]:
        for strip, out in self._each(product):
            whole = len(out) - len(out) % LEAST_BATCH_ROWS
            batches = block[:, :whole].T.reshape(-1, LEAST_BATCH_ROWS, len(block))
            yield batches, block[:, strip], out[:whole].reshape(len(batches), LEAST_BATCH_ROWS, -1)
            if whole < len(out):
                yield block[:, whole : len(out)].T, block[:, strip], out[whole:]

    def matrix(self, packed: Array) -> Array:
        matrix = np.empty((self._columns, self._columns))
        for strip, cells in self._each(packed):
            matrix[: strip.stop, strip] = cells[: strip.stop]
            matrix[strip, : strip.start] = cells[: strip.start].T
        return matrix
