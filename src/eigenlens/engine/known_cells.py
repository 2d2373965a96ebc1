"""Column statistics of a table with missing values, from one pass over its known cells."""

import math
from contextlib import suppress
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from eigenlens.data.chunked import Data, merged
from eigenlens.data.dense import Blocks, Source
from eigenlens.data.origin import Origin, units_for
from eigenlens.data.weights import Weights
from eigenlens.engine.accumulator import MomentAccumulator
from eigenlens.engine.moment_pass import MomentSpec
from eigenlens.engine.moments import Moments, Point
from eigenlens.errors import NonFiniteError
from eigenlens.support.precision import DOUBLE, Array, DType

_SHORT_ROW = 32
_FIRST_ROWS = 16  # in which a known cell of each column is sought first


class Known(NamedTuple):
    """Statistics of each column's known cells. Empty and weightless rows do not count."""

    rows: int
    total: float  # their weight
    cells: Array  # the number that are known
    weight: Array  # the total weight of those
    mean: Point
    sdev: Array  # exactly 0 in a constant column
    bounds: Array  # two rows: the least and the greatest value, less the mean's shift
    dtype: DType
    empty_rows: int = 0
    cubes: float = 0.0  # the sum over rows of the cubed number of missing cells

    @classmethod
    def of(cls, source: Source, weights: Weights, skip_empty: bool) -> "Known":
        """Measure a block. An infinity raises, and so does an empty row unless `skip_empty`."""
        shift, empty = _known_values(source, weights), np.zeros(source.shape[0], bool)

        def of_block(part: slice, block: Array) -> "Known":
            # NumPy reduces slowly across short rows.
            block = np.asfortranarray(block) if block.shape[1] < _SHORT_ROW else block
            is_known = block == block
            counts = source.shape[1] - is_known.sum(axis=1, dtype=np.int32)
            empty[part] = counts == source.shape[1]
            given = np.ones(len(block)) if weights.given is None else weights.given[part]
            used = (given > 0) & ~empty[part]
            if not used.all():
                block, is_known, given = block[used], is_known[used], given[used]
            low = np.fmin.reduce(block, initial=np.inf)
            high = np.fmax.reduce(block, initial=-np.inf)
            count = is_known.sum(axis=0, dtype=np.int32).astype(int)
            weight = count * 1.0 if weights.given is None else given @ is_known
            size = np.where(high > low, high - low, 1.0)
            block -= low
            block /= size
            np.fmax(block, 0, out=block)  # which makes the missing cells 0
            mean = given @ block / weight
            variances = np.maximum(given @ np.square(block, out=block) / weight - mean**2, 0)
            return cls(
                len(block),
                float(given.sum()),
                count,
                weight,
                Point(shift, np.where(count > 0, low + mean * size, 0.0)),
                np.where(count > 0, np.sqrt(variances) * size, 0.0),
                np.array([low, high]),
                source.dtype,
                int(np.count_nonzero(empty[part])),
                float(np.square(counts, dtype=float) @ (counts * used)),
            )

        def work(blocks: Blocks) -> "Known":
            return reduce(cls.merge, (of_block(*each) for each in blocks))

        shares = source.scan(
            work, Origin(shift), DOUBLE, operations=100, lines=(64, 2**16), writable=True
        )
        known = reduce(cls.merge, shares)
        if not np.isfinite(known.bounds[:, known.cells > 0]).all():
            source.require_finite(allow_nan=True)
        if empty.any() and not skip_empty:
            raise NonFiniteError(int(empty.argmax()), 0, "", np.nan)
        return known

    @classmethod
    def of_complete(cls, moments: Moments) -> "Known":
        weights, ones = moments.weights, np.ones(len(moments.squares))
        mean, sdev = moments.point(moments.remainder), np.sqrt(moments.squares / moments.rows)
        bounds = np.array(moments.bounds or (moments.remainder,) * 2) - moments.remainder
        return cls(
            weights.rows,
            weights.total,
            weights.rows * ones.astype(int),
            weights.total * ones,
            mean,
            moments.in_data_units(sdev),
            mean.remainder + moments.in_data_units(bounds),
            moments.data_type,
        )

    def merge(self, other: "Known") -> "Known":
        shift = np.where(self.cells > 0, self.mean.shift, other.mean.shift)
        weight = self.weight + other.weight
        with np.errstate(all="ignore"):
            share = np.where(other.cells > 0, other.weight / weight, 0.0)
            apart = np.where(other.cells > 0, other.mean.shift - shift, 0.0)
            step = apart + other.mean.remainder - self.mean.remainder
            within = np.hypot(self.sdev * np.sqrt(1 - share), other.sdev * np.sqrt(share))
            bounds = np.array([self.bounds, other.bounds + apart])
            return Known(
                self.rows + other.rows,
                self.total + other.total,
                self.cells + other.cells,
                weight,
                Point(shift, self.mean.remainder + share * step),
                np.hypot(within, step * np.sqrt(share * (1 - share))),
                np.array([bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)]),
                np.result_type(self.dtype, other.dtype),
                self.empty_rows + other.empty_rows,
                self.cubes + other.cubes,
            )

    @property
    def missing(self) -> Array:
        return self.rows - self.cells

    @property
    def pair_coverage(self) -> float:
        """The fraction of rows complete in a pair of columns, if those go missing independently.

        It is the harmonic mean over the pairs of non-constant columns.
        """
        rarities = self.total / self.weight[self.sdev > 0]
        pairs = len(rarities) * (len(rarities) - 1)
        return float(pairs / (rarities.sum() ** 2 - rarities @ rarities)) if pairs else 1.0

    def moments(self) -> Moments:
        """Return the moments of a complete table with these statistics, roughly standardised."""
        shift = self.mean.value()
        if self.dtype.kind != "f":
            shift = np.rint(shift)
        unit = units_for(np.where(self.sdev > 0, self.sdev, np.maximum(np.abs(shift), 1)))
        apart = self.mean.shift - shift
        low, high = np.where(self.cells > 0, self.bounds + apart, 0.0) / unit
        return Moments(
            Origin(shift / unit, unit),
            (apart + self.mean.remainder) / unit,
            self.rows * np.square(self.sdev / unit),
            None,
            DOUBLE,
            self.dtype,
            self.rows,
            Weights(self.total, self.rows, self.total / self.rows),
            (low, high),
        )


def known_of(data: Data, sample_weight: object) -> Known:
    """Return the statistics of the known cells, in one pass that skips empty rows."""
    data, weights = data.weighted(sample_weight)
    return data.reduce(partial(Known.of, skip_empty=True), Known.merge, weights)


def _known_values(source: Source, weights: Weights) -> Array:
    """Return one known value of each column, as a shift that prevents cancellation."""
    rows = np.arange(source.shape[0]) if weights.given is None else np.flatnonzero(weights.given)
    values = np.fmax.reduce(source.take_rows(rows[:_FIRST_ROWS]).read(Origin()))
    late = np.flatnonzero(np.isnan(values))
    if len(late):
        values[late] = np.fmax.reduce(source.take_columns(late).read(Origin())[rows])
    return source.nearest_shift(np.nan_to_num(values, posinf=0, neginf=0))


class Request(NamedTuple):
    wanted: MomentSpec  # of the complete rows
    most_bytes: float  # of incomplete rows to hold
    skip_empty: bool


class FirstPass(NamedTuple):
    """What one pass keeps of a chunked table, so that EM rereads it only if much is missing."""

    request: Request
    known: Known | None  # of the incomplete rows, if there are any
    complete: MomentAccumulator | None
    held: tuple[tuple[Source, Weights], ...] | None  # copies of the incomplete, unless too many

    @classmethod
    def of(cls, request: Request, source: Source, weights: Weights) -> "FirstPass":
        if source.starts_finite():
            with suppress(NonFiniteError):
                return cls(request, None, MomentAccumulator.of(request.wanted, source, weights), ())
        is_complete = source.require_finite(allow_nan=True)
        counted = np.ones(len(is_complete), bool) if weights.given is None else weights.given > 0
        complete, incomplete = (
            _rows(source, weights, counted & rows) for rows in (is_complete, ~is_complete)
        )
        try:
            known = incomplete and Known.of(*incomplete, request.skip_empty)
        except NonFiniteError as fault:
            row = int(np.flatnonzero(counted & ~is_complete)[fault.row])
            raise fault.inside(None, row - fault.row) from None
        accumulator = complete and MomentAccumulator.of(request.wanted, *complete)
        return cls(request, known, accumulator, (incomplete,) if incomplete else ())

    def merge(self, other: "FirstPass") -> "FirstPass":
        held = None if self.held is None or other.held is None else self.held + other.held
        if (
            held
            and 8 * sum(math.prod(source.shape) for source, _ in held) > self.request.most_bytes
        ):
            held = None
        known = merged(Known.merge, self.known, other.known)
        complete = merged(MomentAccumulator.merge, self.complete, other.complete)
        return FirstPass(self.request, known, complete, held)


def _rows(source: Source, weights: Weights, chosen: Array) -> tuple[Source, Weights] | None:
    if not chosen.any():
        return None
    given = None if weights.given is None else weights.given[chosen]
    return source.take_rows(np.flatnonzero(chosen)).rows_in_use(given)
