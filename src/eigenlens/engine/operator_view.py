"""The passes of an `Operator` over the rows that are in one machine's memory."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from eigenlens.data.dense import Blocks, Source
from eigenlens.data.origin import Origin
from eigenlens.data.weights import Weights
from eigenlens.engine.products import accumulated, added, move_product, self_product
from eigenlens.engine.residuals import Frame, split_rows
from eigenlens.support.precision import DOUBLE, Array, DType

T = TypeVar("T")

_BLOCK_BYTES = 3 * 2**20  # a smaller block would not repay the calls made on it


class Sweep(NamedTuple):
    """The products that one pass gives for vectors `V`, one a row, with images `Y = V @ A.T`."""

    overlaps: Array  # Y @ Y.T
    returns: Array  # Y @ A
    images: Array  # Y

    def merge(self, other: "Sweep") -> "Sweep":
        """Add the sweep of other rows. Only a transposed table has images, and it is one block."""
        return Sweep(self.overlaps + other.overlaps, self.returns + other.returns, self.images)


class View(NamedTuple):
    """`A = diag(outer_factors) @ (D - outer(outer_offset, inner_offset)) @ diag(inner_factors)`.

    `D` is the table as read at `origin`, or its transpose. It holds no data, so it can be sent.
    """

    origin: Origin
    offset: Array  # of each column
    column_factors: Array | None
    transposed: bool

    def product(self, dtype: DType, source: Source, weights: Weights) -> Array:
        """Return `A.T @ A`."""
        outer_factors, outer_offset, inner_offset, inner_factors = self._sides(source, weights)
        partner = outer_offset if outer_factors is None else outer_offset * outer_factors
        product, sums = self_product(
            source, self.origin, dtype, outer_factors, partner, transposed=self.transposed
        )
        move_product(product, sums, float(partner @ partner), inner_offset)
        if inner_factors is not None:
            product *= inner_factors
            product *= inner_factors[:, None]
        return product

    def sweep(
        self,
        vectors: Array,
        dtype: DType,
        overlaps: bool,
        returns: bool,
        images: int,
        source: Source,
        weights: Weights,
    ) -> Sweep:
        """Multiply `vectors` by `A.T` and back by `A`, each block while it is in cache."""
        outer_factors, outer_offset, inner_offset, inner_factors = self._sides(source, weights)
        algebra, transposed = source.algebra, self.transposed
        count, width = vectors.shape
        if inner_factors is not None:
            vectors = vectors * inner_factors
        drift = algebra.put((vectors @ inner_offset).astype(dtype)[:, None])
        operand = algebra.put(np.asarray(vectors, dtype, "F"))
        factors = None if outer_factors is None else algebra.put(outer_factors)
        offsets = algebra.put(outer_offset) if transposed else outer_offset
        kept = np.empty((images, len(outer_offset)))

        def work(blocks: Blocks) -> tuple[Array, ...]:
            overlap = algebra.zeros(count if overlaps else 0, count)
            back = None
            back_drift = algebra.zeros(count)
            for rows, block in blocks:
                image = algebra.multiply(operand, algebra.transposed(block))
                image -= offsets[rows] * drift if transposed else drift
                if factors is not None:
                    image *= factors[rows]
                if images:
                    kept[:, rows] = algebra.get(image[:images, :])
                if overlaps:
                    exact = algebra.double(image)
                    overlap += algebra.multiply(exact, exact.T)
                if returns:
                    if factors is not None:
                        image *= factors[rows]
                    back = accumulated(back, algebra.multiply(image, block), algebra)
                    ones = algebra.ones(rows.stop - rows.start, dtype)
                    back_drift += (
                        algebra.double(image) @ offsets[rows] if transposed else image @ ones
                    )
            if back is None:
                back = algebra.zeros(count if returns else 0, width)
            return tuple(map(algebra.get, (overlap, back, back_drift)))

        least_rows = max(min(_BLOCK_BYTES // (width * dtype.itemsize), 960), 288, 4 * count)
        by_thread = source.scan(
            work,
            self.origin,
            dtype,
            transposed=transposed,
            operations=count * (4 if returns else 2),
            lines=(least_rows, 2304 if returns else 8192),
            scratch=16 * count * width,
            native=True,
        )
        overlap, back, back_drift = added(by_thread)
        if returns:
            back = np.ascontiguousarray(back)
            back -= back_drift[:, None] * inner_offset
            if inner_factors is not None:
                back *= inner_factors
        return Sweep(overlap, back, kept)

    def fold(
        self,
        work: Callable[[Iterator[Array]], T],
        merge: Callable[[T, T], T],
        live: Array | None,
        operations: float,
        least_rows: int,
        source: Source,
        weights: Weights,
    ) -> T:
        outer_factors, outer_offset, inner_offset, inner_factors = self._sides(source, weights)

        def finished(blocks: Blocks) -> Iterator[Array]:
            for rows, block in blocks:
                block -= outer_offset[rows, None] if self.transposed else inner_offset
                if outer_factors is not None:
                    block *= outer_factors[rows, None]
                if inner_factors is not None:
                    block *= inner_factors
                yield block if live is None else block[:, live]

        by_thread = source.scan(
            lambda blocks: work(finished(blocks)),
            self.origin,
            DOUBLE,
            transposed=self.transposed,
            operations=operations,
            lines=(least_rows, max(least_rows, 2**16)),
            scratch=24 * least_rows * len(inner_offset),
            writable=True,
        )
        return reduce(merge, by_thread)

    @staticmethod
    def squares_off(frame: Frame, source: Source, weights: Weights) -> float:
        def summary(rows: slice, scores: Array, q: Array) -> float:
            if weights.roots is None:
                return float(q.sum())
            return float(q @ np.square(weights.roots[rows]))

        return sum(split_rows(source, frame, summary))

    def _sides(
        self, source: Source, weights: Weights
    ) -> tuple[Array | None, Array, Array, Array | None]:
        ones = np.broadcast_to(1.0, source.shape[0])
        if self.transposed:
            return self.column_factors, self.offset, ones, weights.roots
        return weights.roots, ones, self.offset, self.column_factors
