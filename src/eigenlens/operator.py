"""The centred, scaled, weighted table as products, never as a copy."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from eigenlens.linalg import multiply
from eigenlens.moments import Moments, near_zero, with_few_digits
from eigenlens.precision import DOUBLE, SINGLE, Array, DType
from eigenlens.products import added, move_product, self_product
from eigenlens.sources import Blocks, Origin, Source
from eigenlens.weights import Weights

T = TypeVar("T")

_SINGLE_RANGE = 1e12  # of column sizes whose products and factors are all safe in float32


class Sweep(NamedTuple):
    """What one pass gives for vectors `V`, one a row, and their images `Y = V @ A.T`."""

    overlaps: Array  # Y @ Y.T
    returns: Array  # Y @ A
    images: Array  # Y


class Operator:
    """`A = diag(outer_factors) @ (D - outer(outer_offset, inner_offset)) @ diag(inner_factors)`.

    `D` is the shifted table or its transpose, so that the covariance and the Gram route are one
    computation. Solvers find the eigenvectors of `A.T @ A`, which lie on the inner side. Inner
    positions that hold only zeros (constant columns, weightless rows) are hidden from them.
    """

    def __init__(
        self,
        source: Source,
        weights: Weights,
        moments: Moments,
        divisors: Array | None,
        *,
        center: bool,
        transposed: bool,
    ) -> None:
        self.source, self.transposed = source, transposed
        self._moments = moments
        rows = source.shape[0]
        unit = moments.origin.unit
        self._mean = moments.rounded_mean()
        self._center = center

        factors = unit
        if divisors is not None:
            factors = (1.0 if unit is None else unit) / divisors
        sizes = np.sqrt(moments.squares)
        if not center:
            sizes = np.hypot(sizes, self._mean * rows**0.5)
        self._unscaled_sizes = sizes
        self.magnitude = 1.0  # of the true matrix over A, whose squares must stay in range
        if factors is not None or not center:
            factors = np.where(sizes > 0, 1.0 if factors is None else factors, 0.0)
            self.magnitude = float((sizes / rows**0.5 * factors).max()) or 1.0
            factors = factors / self.magnitude
            sizes = sizes * factors
        self.column_sizes = sizes
        self.total = float(sizes @ sizes)
        self._column_factors, self._row_factors = factors, weights.roots

        live_columns = int(np.count_nonzero(sizes))
        self.rank_bound = min(weights.rows - center, live_columns)
        self.size = weights.rows if transposed else live_columns
        self.length, self._width = source.shape[::-1] if transposed else source.shape
        self._live: Array | None = None
        inner_sizes = weights.given if transposed else sizes
        if inner_sizes is not None and self.size < self._width:
            self._live = np.flatnonzero(inner_sizes)

    def suits_single(self) -> bool:
        """Whether float32 products would stay in range."""
        sizes = self._unscaled_sizes[self._unscaled_sizes > 0]
        factors = 1.0 if self._column_factors is None else self._column_factors.max()
        return self._moments.origin.unit is None and bool(
            max(sizes.max(), 1 / sizes.max(), factors) < _SINGLE_RANGE
        )

    def matrix(self, dtype: DType) -> Array:
        """`A.T @ A`, from products in `dtype`. It uses up the scatter matrix of the moments."""
        product, inner_factors = self._moments.scatter, self._column_factors
        if product is None:
            origin = self._origin(dtype, in_place=False)
            outer_factors, outer_offset, inner_offset, inner_factors = self._sides(origin)
            partner = outer_offset if outer_factors is None else outer_offset * outer_factors
            product, sums = self_product(
                self.source, origin, dtype, outer_factors, partner, transposed=self.transposed
            )
            move_product(product, sums, float(partner @ partner), inner_offset)
        if inner_factors is not None:
            product *= inner_factors
            product *= inner_factors[:, None]
            if not self._center and self._moments.scatter is not None:
                mean = self._mean * inner_factors
                product += self.length * mean[:, None] * mean
        return product if self._live is None else product[self._live][:, self._live]

    def offset_squares(self, dtype: DType, *, in_place: bool = False) -> Array:
        """What each column adds to `A.T @ A` before it is centred: rounding scales with it."""
        offset = self._offset(self._origin(dtype, in_place=in_place))
        if self._column_factors is not None:
            offset = offset * self._column_factors
        return np.square(offset) * self.source.shape[0]

    @cached_property
    def raw_sizes(self) -> Array:
        """The norm of each scaled column about zero: the data's own rounding scales with it."""
        sizes = np.hypot(np.sqrt(self._moments.squares), self._mean * self.source.shape[0] ** 0.5)
        return sizes * (
            self.column_sizes > 0 if self._column_factors is None else self._column_factors
        )

    def inner_share(self, column_squares: Array) -> Array:
        """Sums of squares by column, as they fall on the inner positions."""
        if not self.transposed:
            return column_squares if self._live is None else column_squares[self._live]
        roots = np.ones(self.size) if self._row_factors is None else self._row_factors
        return np.square(roots[roots > 0]) * (column_squares.sum() / self._width)

    def sweep(
        self,
        vectors: Array,
        dtype: DType,
        *,
        overlaps: bool = False,
        returns: bool = False,
        images: int = 0,
    ) -> Sweep:
        """One pass. Both products are taken while a block is in cache.

        `images` is the number of those to keep. Parts not asked for come back empty.
        """
        origin = self._origin(dtype, in_place=True)
        outer_factors, outer_offset, inner_offset, inner_factors = self._sides(origin)
        count = len(vectors)
        vectors = self.expand(vectors)
        if inner_factors is not None:
            vectors = vectors * inner_factors
        drift = (vectors @ inner_offset).astype(dtype)[:, None]
        vectors = np.ascontiguousarray(vectors, dtype)
        kept = np.empty((images, self.length))

        def work(blocks: Blocks) -> tuple[Array, Array, Array]:
            overlap = np.zeros((count if overlaps else 0, count))
            back = np.zeros((count if returns else 0, self._width))
            back_drift = np.zeros(count)
            for rows, block in blocks:
                image = multiply(vectors, block.T)
                image -= outer_offset[rows] * drift if self.transposed else drift
                if outer_factors is not None:
                    image *= outer_factors[rows]
                if images:
                    kept[:, rows] = image[:images]
                if overlaps:
                    exact = image.astype(DOUBLE, copy=False)
                    overlap += multiply(exact, exact.T)
                if returns:
                    if outer_factors is not None:
                        image *= outer_factors[rows]
                    back += multiply(image, block)
                    back_drift += (
                        image @ outer_offset[rows] if self.transposed else image.sum(axis=1)
                    )
            return overlap, back, back_drift

        shares = self.source.scan(
            work,
            origin,
            dtype,
            transposed=self.transposed,
            operations=count * (4 if returns else 2),
            lines=(max(256, 4 * count), 2048),
            scratch=16 * count * self._width,
        )
        overlap, back, back_drift = added(shares)
        if returns:
            back -= back_drift[:, None] * inner_offset
            if inner_factors is not None:
                back *= inner_factors
        return Sweep(overlap, back if self._live is None else back[:, self._live], kept)

    def scan(
        self, work: Callable[[Iterator[Array]], T], operations: float, least_rows: int = 1
    ) -> list[T]:
        """One pass: call `work` once a thread, on float64 blocks of `A` itself."""
        origin = self._moments.origin
        outer_factors, outer_offset, inner_offset, inner_factors = self._sides(origin)

        def finished(blocks: Blocks) -> Iterator[Array]:
            for rows, block in blocks:
                block -= outer_offset[rows, None] if self.transposed else inner_offset
                if outer_factors is not None:
                    block *= outer_factors[rows, None]
                if inner_factors is not None:
                    block *= inner_factors
                yield block if self._live is None else block[:, self._live]

        return self.source.scan(
            lambda blocks: work(finished(blocks)),
            origin,
            DOUBLE,
            transposed=self.transposed,
            operations=operations,
            lines=(least_rows, max(least_rows, 2**16)),
            scratch=24 * least_rows * self.size,
            writable=True,
        )

    def expand(self, vectors: Array) -> Array:
        """Put back the hidden inner positions, as zeros."""
        if self._live is None:
            return vectors
        whole = np.zeros((len(vectors), self._width))
        whole[:, self._live] = vectors
        return whole

    def _origin(self, dtype: DType, *, in_place: bool) -> Origin:
        """No shift where the data lies near zero and can be multiplied as it stands."""
        if in_place and dtype == self.source.dtype and self._near_zero:
            return Origin()
        origin = self._moments.origin
        if dtype == SINGLE and origin.shift is None and self._center:
            shift = with_few_digits(self._mean, self._moments.squares / self.source.shape[0])
            return Origin(shift.astype(SINGLE))  # float32 has no digit to spare
        return origin

    @cached_property
    def _near_zero(self) -> bool:
        variances = self._moments.squares / self.source.shape[0]
        with np.errstate(all="ignore"):
            return self._moments.origin.unit is None and near_zero(self._mean, variances)

    def _offset(self, origin: Origin) -> Array:
        """What is still to be subtracted from blocks read at `origin`."""
        if not self._center:
            return np.zeros(len(self._mean)) if origin.shift is None else -origin.shift
        if origin is self._moments.origin:
            return self._moments.remainder
        return self._mean if origin.shift is None else self._mean - origin.shift

    def _sides(self, origin: Origin) -> tuple[Array | None, Array, Array, Array | None]:
        offset = self._offset(origin)
        ones = np.broadcast_to(1.0, self.source.shape[0])
        if self.transposed:
            return self._column_factors, offset, ones, self._row_factors
        return self._row_factors, ones, offset, self._column_factors
