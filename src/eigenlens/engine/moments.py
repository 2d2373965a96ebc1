"""The count, mean, scatter and range of some rows, and how two of them merge."""

from typing import NamedTuple

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin, units_for
from eigenlens.data.weights import Weights
from eigenlens.support.precision import DOUBLE, Array, DType

_SAFE_STEP = (1e-50, 1e50)  # between two means, for its square to need no units
_STRIP_CELLS = 2**15
_USUALLY_CANCELLED = 32  # times a column's squares; a stream's blocks never cancel more


class Point(NamedTuple):
    """A point as a shift plus a small remainder: one float far from zero has too few digits."""

    shift: Array
    remainder: Array

    def value(self) -> Array:
        return np.add(self.shift, self.remainder)

    def canonical(self) -> "Point":
        """Return the same point as its nearest float, and what that rounding left out.

        The shift of a pass is often a training row, which no model may keep.
        """
        shift, remainder = self
        nearest = shift + remainder
        rest = (
            shift - nearest
        ) + remainder  # Dekker's Fast2Sum: exact where the shift is the larger
        # Elsewhere the point has no more digits than one float, but for the shift's last ones.
        rest[abs(remainder) > abs(shift)] = 0.0
        return Point(nearest, rest)


def origin_near(point: Point, source: Source, lengths: Array, sdev: Array) -> tuple[Origin, Array]:
    """Return the origin to read `source` at, and what is then left of `point` to subtract.

    `lengths` are the sizes of the columns' deviations, to see whether units are needed, and
    `sdev` their own standard deviations.
    """
    shift = source.nearest_shift(source.worth_shifting(point.value(), sdev))
    remainder = (point.shift - shift) + point.remainder
    if lengths.min() > 1e-250 and lengths.max() < 1e250:
        return Origin(shift), remainder
    sizes = np.maximum(np.abs(shift), lengths).clip(1e-308, 1e308)
    unit = units_for(sizes)
    return Origin(shift / unit, unit), remainder / unit


class Moments(NamedTuple):
    """The mean and scatter of some rows, in the units of `origin`, for weights with a mean of 1."""

    origin: Origin
    remainder: Array  # the mean, less the shift
    squares: Array  # each column's sum of squared deviations from the mean
    scatter: Array | None  # the whole matrix, where it was asked for
    dtype: DType  # whose rounding the sums carry
    data_type: DType
    rows: int
    weights: Weights  # their sums alone
    bounds: tuple[Array, Array] | None = None  # least and greatest, less the shift, if asked for
    cancelled: Array | None = None  # squares that centring took off the parts of a merge

    def rounded_mean(self) -> Array:
        """Return the mean as one float, to which `fine` is too small to matter."""
        return self.remainder if self.origin.shift is None else self.origin.shift + self.remainder

    def in_data_units(self, lengths: Array) -> Array:
        return lengths if self.origin.unit is None else lengths * self.origin.unit

    def point(self, remainder: Array) -> Point:
        """Return the point at `remainder` from the shift, in canonical form and data units."""
        point = self._from_shift(remainder).canonical()
        return point if self.origin.unit is None else Point(*map(self.in_data_units, point))

    def canonical(self) -> "Moments":
        """Return the same moments about the mean, with no trace of the shift that was used."""
        own = self if self.origin.unit is None else self.in_units(_unit_for(self))
        mean = own.exact_mean().canonical()
        # What centring cancelled is the squared distance to the shift. Only its order of
        # magnitude matters, as a bound on rounding, and as a rule that is the same for all data.
        squares = np.maximum(own.squares, 0)
        with np.errstate(all="ignore"):
            orders = np.ceil(np.log2(own.all_cancelled() / squares / _USUALLY_CANCELLED) / 4)
        orders = np.nan_to_num(orders, posinf=0).clip(0, 16)
        return own._replace(
            origin=Origin(mean.shift, own.origin.unit, mean.remainder),
            remainder=np.zeros(len(squares)),
            bounds=own.bounds and (own.bounds[0] - own.remainder, own.bounds[1] - own.remainder),
            cancelled=squares * 16**orders,
        )

    def merge(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows, from the scatter within and between them."""
        # The mean moves from that of the heavier part, so that an outlier costs it no digits.
        heavy, light = (self, other) if self.weights.total >= other.weights.total else (other, self)
        unit = _common_unit(heavy, light)
        heavy, light = heavy.in_units(unit), light.in_units(unit)
        rows = heavy.rows + light.rows
        total = heavy.weights.total + light.weights.total
        weights = Weights(total, heavy.weights.rows + light.weights.rows, total / rows)
        fractions = [part.weights.total / total for part in (heavy, light)]
        factors = [part.weights.mean / weights.mean for part in (heavy, light)]

        def pooled(of_heavy: Array, of_light: Array) -> Array:
            return factors[0] * of_heavy + factors[1] * of_light

        start, step = heavy.exact_mean(), _step(heavy, light)
        between = step * (rows * fractions[0] * fractions[1]) ** 0.5
        squares = pooled(heavy.squares, light.squares) + between * between
        rest = start.remainder + fractions[1] * step
        mean = start.shift + rest
        # A column with no shift stays sparse, and with none at all the data is read in place.
        shift = np.where(np.abs(mean) > 2 * np.sqrt(np.maximum(squares, 0) / rows), mean, 0.0)
        remainder = (start.shift - shift) + rest
        bounds = scatter = None
        if heavy.bounds is not None and light.bounds is not None:
            ends = [
                np.array(heavy.bounds) - heavy.remainder,
                np.array(light.bounds) - light.remainder,
            ]
            ends[1] += step
            lowest, highest = np.minimum(*ends)[0], np.maximum(*ends)[1]
            offset = remainder - fractions[1] * step
            bounds = (lowest + offset, highest + offset)
        if heavy.scatter is not None and light.scatter is not None:
            scatter = _pooled_scatter(heavy.scatter, light.scatter, factors, between)
        return Moments(
            Origin(shift if shift.any() else None, unit),
            remainder,
            squares,
            scatter,
            DOUBLE,
            np.result_type(heavy.data_type, light.data_type),
            rows,
            weights,
            bounds,
            pooled(heavy.all_cancelled(), light.all_cancelled()),
        )

    def exact_mean(self) -> Point:
        return self._from_shift(self.remainder)

    def _from_shift(self, remainder: Array) -> Point:
        shift, _, fine = self.origin
        return Point(
            np.zeros(len(remainder)) if shift is None else shift,
            remainder if fine is None else remainder + fine,
        )

    def all_cancelled(self) -> Array:
        return self.rows * self.remainder**2 if self.cancelled is None else self.cancelled

    def in_units(self, unit: Array | None) -> "Moments":
        if unit is None:
            return self
        own = 1.0 if self.origin.unit is None else self.origin.unit
        powers = np.frexp(own)[1] - np.frexp(unit)[1]  # their ratio could overflow

        def scaled(values: Array | None, by: Array = powers) -> Array | None:
            return None if values is None else np.ldexp(values, by)

        return self._replace(
            origin=Origin(scaled(self.origin.shift), unit, scaled(self.origin.fine)),
            remainder=np.ldexp(self.remainder, powers),
            squares=np.ldexp(self.squares, 2 * powers),
            scatter=scaled(self.scatter, np.add.outer(powers, powers)),
            bounds=self.bounds
            and (np.ldexp(self.bounds[0], powers), np.ldexp(self.bounds[1], powers)),
            cancelled=scaled(self.cancelled, 2 * powers),
        )


def _step(start: Moments, end: Moments) -> Array:
    """Return the difference of two means. Shifts that lie close subtract exactly."""
    here, there = start.exact_mean(), end.exact_mean()
    return (there.shift - here.shift) + (there.remainder - here.remainder)


def _common_unit(first: Moments, second: Moments) -> Array | None:
    with np.errstate(over="ignore", invalid="ignore"):
        if first.origin.unit is None and second.origin.unit is None:
            step = np.abs(_step(first, second))
            faint = (step > 0) & (step < _SAFE_STEP[0]) & (first.squares + second.squares == 0)
            if step.max() < _SAFE_STEP[1] and not faint.any():
                return None
    return _unit_for(first, second)


def _unit_for(*parts: Moments) -> Array:
    """Return a power of two for each column, from its largest mean or standard deviation."""
    with np.errstate(over="ignore", invalid="ignore"):
        sizes = [
            part.in_data_units(
                np.maximum(np.abs(part.rounded_mean()), np.sqrt(np.abs(part.squares) / part.rows))
            )
            for part in parts
        ]
    return units_for(np.max(sizes, axis=0).clip(max=np.finfo(DOUBLE).max))


def _pooled_scatter(first: Array, second: Array, factors: list[float], between: Array) -> Array:
    """Return the weighted sum of two scatter matrices and of `outer(between, between)`.

    It works in strips, so that each matrix crosses the memory bus once.
    """
    out = np.empty_like(first)
    step = max(1, _STRIP_CELLS // len(first))
    for start in range(0, len(first), step):
        rows = slice(start, start + step)
        strip = np.multiply(between[rows, None], between, out=out[rows])
        for matrix, factor in zip((first, second), factors, strict=True):
            strip += matrix[rows] if factor == 1 else factor * matrix[rows]
    return out
