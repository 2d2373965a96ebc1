"""The centred, scaled, weighted table as products, never as a copy."""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from operator import add
from typing import TypeVar

import numpy as np

from eigenlens.data.chunked import Data, Merge, Work
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.data.weights import Weights
from eigenlens.engine.moment_pass import near_zero, with_few_digits
from eigenlens.engine.moments import Moments
from eigenlens.engine.operator_view import Sweep, View
from eigenlens.engine.residuals import Frame
from eigenlens.support.precision import DOUBLE, SINGLE, Array, DType

T = TypeVar("T")

_SINGLE_RANGE = 1e12  # of column sizes whose products and factors are all safe in float32


class Operator:
    """`A`: the centred, scaled, weighted table, or its transpose.

    That makes the covariance and the Gram solver one computation. Solvers find the eigenvectors
    of `A.T @ A`, which lie on the inner side. Inner positions that hold only zeros (constant
    columns, weightless rows) are hidden from them. With no `data`, only `matrix` can be had.
    """

    def __init__(
        self,
        data: Data | None,
        weights: Weights,
        moments: Moments,
        divisors: Array | None,
        *,
        center: bool,
        transposed: bool,
    ) -> None:
        self.data, self.transposed = data, transposed
        self._moments, self._weights = moments, weights
        rows = moments.rows
        self.shape = (rows, len(moments.remainder))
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
        self._column_factors = factors

        live_columns = int(np.count_nonzero(sizes))
        self.rank_bound = min(weights.rows - center, live_columns)
        self.size = weights.rows if transposed else live_columns
        self.length, self._width = self.shape[::-1] if transposed else self.shape
        self._live: Array | None = None
        inner_sizes = weights.given if transposed else sizes
        if inner_sizes is not None and self.size < self._width:
            self._live = np.flatnonzero(inner_sizes)

    @property
    def is_sparse(self) -> bool:
        return self.data is not None and self.data.density is not None

    def suits_single(self) -> bool:
        """Return whether float32 products would stay in range."""
        sizes = self._unscaled_sizes[self._unscaled_sizes > 0]
        factors = 1.0 if self._column_factors is None else self._column_factors.max()
        return self._moments.origin.unit is None and bool(
            max(sizes.max(), 1 / sizes.max(), factors) < _SINGLE_RANGE
        )

    def matrix(self, dtype: DType) -> Array:
        """Return `A.T @ A`, from products in `dtype`. It must not be written to."""
        product, factors = self._moments.scatter, self._column_factors
        if product is None:
            product = self._pass(partial(self._view(dtype, in_place=False).product, dtype), add)
        elif factors is not None:
            product = product * factors
            product *= factors[:, None]
            if not self._center:
                mean = self._mean * factors
                product += self.length * mean[:, None] * mean
        return product if self._live is None else product[self._live][:, self._live]

    def of_rows(self, rows: Source, weights: Weights) -> "Operator":
        """Return the operator of some of the rows, centred and scaled as the whole table is."""
        part = copy.copy(self)
        part.data, part._weights, part.length = rows, weights, rows.shape[0]  # noqa: SLF001
        return part

    def offset_squares(self, dtype: DType, *, in_place: bool = False) -> Array:
        """Return the squares that centring takes off each column. Rounding scales with them."""
        lengths = self._view(dtype, in_place=in_place).offset * self.shape[0] ** 0.5
        if self._moments.cancelled is not None:
            lengths = np.hypot(lengths, np.sqrt(self._moments.cancelled))
        return np.square(
            lengths if self._column_factors is None else lengths * self._column_factors
        )

    @cached_property
    def raw_sizes(self) -> Array:
        """The norm of each scaled column about zero: the data's own rounding scales with it."""
        sizes = np.hypot(np.sqrt(self._moments.squares), self._mean * self.shape[0] ** 0.5)
        return sizes * (
            self.column_sizes > 0 if self._column_factors is None else self._column_factors
        )

    def inner_squares(self, column_squares: Array) -> Array:
        """Convert sums of squares by column to their part in the diagonal of `A.T @ A`."""
        if not self.transposed:
            return column_squares if self._live is None else column_squares[self._live]
        roots = np.ones(self.size) if self._weights.roots is None else self._weights.roots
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
        """Multiply `vectors` by the table in one pass. Products not asked for come back empty."""
        view = self._view(dtype, in_place=True)
        work = partial(view.sweep, self.expand(vectors), dtype, overlaps, returns, images)
        sweep = self._pass(work, Sweep.merge)
        return sweep if self._live is None else sweep._replace(returns=sweep.returns[:, self._live])

    def fold(
        self, work: Callable[[Iterator[Array]], T], merge: Merge[T], operations: float, rows: int
    ) -> T:
        """Run `work` on dense float64 blocks of `A`, of at least `rows` rows, in one pass."""
        view = self._view(DOUBLE, in_place=False)
        return self._pass(partial(view.fold, work, merge, self._live, operations, rows), merge)

    def squares_off(self, components: Array) -> float:
        """Return the table's residual sum of squares off these components, from one pass."""
        origin, offset, factors, _ = self._view(DOUBLE, in_place=False)
        if factors is None:
            factors = (self.column_sizes > 0) * 1.0
        frame = Frame(origin, offset, factors, components, self.column_sizes)
        return self._pass(partial(View.squares_off, frame), add)

    def expand(self, vectors: Array) -> Array:
        """Put back the hidden inner positions, as zeros."""
        if self._live is None:
            return vectors
        whole = np.zeros((len(vectors), self._width))
        whole[:, self._live] = vectors
        return whole

    def _pass(self, work: Work[T], merge: Merge[T]) -> T:
        assert self.data is not None
        return self.data.reduce(work, merge, self._weights)

    def _view(self, dtype: DType, *, in_place: bool) -> View:
        origin = self._origin(dtype, in_place=in_place)
        if not self._center:
            offset = np.zeros(len(self._mean)) if origin.shift is None else -origin.shift
        elif origin is self._moments.origin:
            offset = self._moments.remainder
        else:
            offset = self._mean if origin.shift is None else self._mean - origin.shift
        return View(origin, offset, self._column_factors, self.transposed)

    def _origin(self, dtype: DType, *, in_place: bool) -> Origin:
        """Return the origin to read at: zero, where the data can be multiplied as it stands."""
        if in_place and dtype == self._moments.data_type and self._near_zero:
            return Origin()
        origin = self._moments.origin
        if dtype == SINGLE and origin.shift is None and self._center and not self.is_sparse:
            shift = with_few_digits(self._mean, self._moments.squares / self.shape[0])
            return Origin(shift.astype(SINGLE))  # float32 has no digit to spare
        return origin

    @cached_property
    def _near_zero(self) -> bool:
        variances = self._moments.squares / self.shape[0]
        with np.errstate(all="ignore"):
            return self._moments.origin.unit is None and near_zero(self._mean, variances)
