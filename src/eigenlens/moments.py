"""The mean and scatter of a table, right at any offset and any magnitude."""

from typing import NamedTuple

import numpy as np

from eigenlens.errors import InputError
from eigenlens.precision import CONTRACTS, DOUBLE, SINGLE, Array, DType, is_byte
from eigenlens.products import column_sums, move_product, self_product
from eigenlens.sources import Blocks, Origin, Source, units_for
from eigenlens.weights import Weights

# A mean this many variances (squared distance) from the shift costs too many digits.
_TOO_FAR = {SINGLE: 4, DOUBLE: 4096}
_FEW_CELLS = 2**17
_SAMPLE_ROWS = 64
_SAMPLE_CELLS = 2**18
_EXACT_BYTE_ROWS = 1024  # times 128², this is the last whole number that float32 counts to
_SAFE_SQUARES = {SINGLE: (1e-30, 1e30), DOUBLE: (1e-100, 1e100)}


class Point(NamedTuple):
    """A point as a shift plus a small remainder: one float far from zero has too few digits."""

    shift: Array
    remainder: Array

    def value(self) -> Array:
        return np.add(self.shift, self.remainder)


class Moments(NamedTuple):
    """All in the units of `origin`, with the weights rescaled to a mean of 1."""

    origin: Origin
    remainder: Array  # the mean, less the shift
    squares: Array  # each column's sum of squared deviations from the mean
    scatter: Array | None  # the whole matrix, where it was asked for
    dtype: DType  # whose rounding the sums carry

    def rounded_mean(self) -> Array:
        """The mean as one float, to which `fine` is too small to matter."""
        return self.remainder if self.origin.shift is None else self.origin.shift + self.remainder

    def in_data_units(self, lengths: Array) -> Array:
        return lengths if self.origin.unit is None else lengths * self.origin.unit

    def point(self, remainder: Array) -> Point:
        """The point at `remainder` from the shift, in the data's own units."""
        shift = np.zeros(len(remainder)) if self.origin.shift is None else self.origin.shift
        if self.origin.fine is not None:
            remainder = remainder + self.origin.fine
        return Point(self.in_data_units(shift), self.in_data_units(remainder))


def measure(
    source: Source,
    weights: Weights,
    dtype: DType = DOUBLE,
    *,
    pairs: bool = False,
    every_column: bool = True,
) -> Moments:
    """Usually one pass. `pairs` asks for the whole scatter matrix.

    Without `every_column`, one that is negligible beside the others may read as constant.
    """
    with np.errstate(all="ignore"):
        if pairs and is_byte(source.dtype) and weights.roots is None:
            return _byte_moments(source)
        moments = _moments_near_mean(source, weights, dtype, pairs, None)
        if _in_range(source, weights, moments, every_column):
            return moments
        source.require_finite()
        if dtype == SINGLE:
            return measure(source, weights, DOUBLE, pairs=pairs, every_column=every_column)
        lowest, highest = extremes(source, weights, Origin())
        unit = units_for(np.maximum(-lowest, highest))
        moments = _moments_near_mean(source, weights, DOUBLE, pairs, unit)
    if not np.isfinite(moments.squares).all():
        raise InputError("Rows of weight zero hold values too large to handle. Leave them out.")
    return moments


def near_zero(mean: Array, variances: Array) -> bool:
    """Whether multiplying uncentred costs about one digit, with the columns scaled or not."""
    squares = mean * mean
    ratios = squares / (variances + 1e-300)
    return bool(
        ratios.max() <= 1024
        and ratios.sum() <= 8 * np.count_nonzero(variances)
        and squares.sum() <= 8 * variances.sum() < np.inf
    )


def extremes(source: Source, weights: Weights, origin: Origin) -> tuple[Array, Array]:
    """The least and the greatest value in each column, among rows that have weight."""

    def work(blocks: Blocks) -> tuple[Array, Array]:
        lowest, highest = np.full(source.shape[1], np.inf), np.full(source.shape[1], -np.inf)
        for rows, block in blocks:
            counted = block if weights.given is None else block[weights.given[rows] > 0]
            np.minimum(lowest, counted.min(axis=0, initial=np.inf), out=lowest)
            np.maximum(highest, counted.max(axis=0, initial=-np.inf), out=highest)
        return lowest, highest

    lows, highs = zip(*source.scan(work, origin, DOUBLE), strict=True)
    return np.min(lows, axis=0), np.max(highs, axis=0)


def _moments_near_mean(
    source: Source, weights: Weights, dtype: DType, pairs: bool, unit: Array | None
) -> Moments:
    """Multiply about a guess at the mean, and again if the guess proves poor."""
    origin = _guess_origin(source, weights, dtype, unit)
    moments = _moments_about(source, weights, origin, dtype, pairs)
    if not _far_columns(source, moments).any():
        return moments
    mean = moments.rounded_mean()
    origin = Origin(mean if unit is not None else source.nearest_shift(mean), unit)
    moments = _moments_about(source, weights, origin, dtype, pairs)
    far = _far_columns(source, moments)
    if not far.any():
        return moments
    # No float64 lies near enough, as among large 64-bit integers. A row of the data does.
    row = 0 if weights.given is None else int(weights.given.argmax())
    fine = source.take_rows(slice(row, row + 1)).read(origin)[0] * far
    return _moments_about(source, weights, origin._replace(fine=fine), dtype, pairs)


def _far_columns(source: Source, moments: Moments) -> Array:
    return moments.remainder**2 * (source.shape[0] / _TOO_FAR[moments.dtype]) > moments.squares


def _guess_origin(source: Source, weights: Weights, dtype: DType, unit: Array | None) -> Origin:
    """The mean of a spread-out sample. It is exact in a constant column."""
    rows, columns = source.shape
    if rows * columns < _FEW_CELLS and weights.given is None:
        first = source.first_row()  # any row will do where a second pass costs nothing
        return Origin(first if unit is None else first / unit, unit)
    size = max(16, min(_SAMPLE_ROWS, _SAMPLE_CELLS // columns))
    if weights.given is None:
        chosen: Array | slice = slice(0, rows, (rows // size) | 1)  # odd, against periodic data
    else:
        marks = (np.arange(size) + 0.5) * (weights.total / size)
        chosen = np.searchsorted(np.cumsum(weights.given), marks)
    sampled = source.take_rows(chosen)
    first = sampled.first_row() if unit is None else sampled.first_row() / unit
    squares, sums = column_sums(sampled, Origin(first, unit), DOUBLE, None)
    drift = sums / sampled.shape[0]
    mean, variances = first + drift, squares / sampled.shape[0] - drift**2
    if unit is not None:
        return Origin(mean, unit)
    if dtype == DOUBLE and near_zero(mean, variances):
        return Origin()  # float64 has the digit to spare, and the data is read in place
    return Origin(source.nearest_shift(with_few_digits(mean, variances)))


def with_few_digits(mean: Array, variances: Array) -> Array:
    """Zeros and whole numbers keep few digits after such a shift, and so add up exactly.

    A value with many digits that recurs in a column would be rounded the same way every time.
    """
    grid = units_for(np.sqrt(variances)) / 4
    return np.where(variances > 0, np.rint(mean / grid) * grid, mean)


def _moments_about(
    source: Source, weights: Weights, origin: Origin, dtype: DType, pairs: bool
) -> Moments:
    if pairs:
        product, sums = self_product(source, origin, dtype, weights.roots, weights.roots)
    else:
        product, sums = column_sums(source, origin, dtype, weights.roots)
    return _centred(product, sums, source.shape[0], origin, dtype)


def _centred(product: Array, sums: Array, rows: int, origin: Origin, dtype: DType) -> Moments:
    remainder = sums / rows
    if product.ndim == 1:
        return Moments(origin, remainder, product - sums * remainder, None, dtype)
    product -= sums[:, None] * remainder
    return Moments(origin, remainder, product.diagonal().copy(), product, dtype)


def _byte_moments(source: Source) -> Moments:
    """Exact sums from float32 products, at twice the speed of float64."""
    rows, columns = source.shape
    shift = np.full(columns, 128.0 if source.dtype.kind == "u" else 0.0)
    product, sums = self_product(
        source, Origin(shift), SINGLE, None, None, most_rows=_EXACT_BYTE_ROWS
    )
    step = np.rint(sums / rows)  # a whole step is exact too, and leaves little to cancel
    move_product(product, sums, rows, step)
    return _centred(product, sums - rows * step, rows, Origin(shift + step), DOUBLE)


def _in_range(source: Source, weights: Weights, moments: Moments, every_column: bool) -> bool:
    """Whether the sums are free of NaN, overflow and any underflow that matters."""
    low, high = _SAFE_SQUARES[moments.dtype]
    low *= source.shape[0]
    squares = moments.squares
    largest = squares.max()
    if not largest < high:
        return False
    if not every_column and largest * CONTRACTS[moments.dtype].floor ** 2 > 100 * low:
        return True
    faint = np.flatnonzero(squares < low)
    if len(faint) == 0:
        return True
    if squares[faint].any():
        return False
    shift = moments.origin.shift
    origin = Origin(None if shift is None else shift[faint])
    lowest, highest = extremes(source.take_columns(faint), weights, origin)
    return bool((lowest == highest).all())
