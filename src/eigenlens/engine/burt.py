"""The moments of a table's numbers and indicator columns, from counts of pairs of levels.

Those counts are the Burt table. They take one pass, in which the levels are found as they come,
and the indicator matrix is never formed.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from eigenlens.data.chunked import merged
from eigenlens.data.coded import Coded
from eigenlens.data.origin import Origin
from eigenlens.data.weights import Weights
from eigenlens.engine.known_cells import Known
from eigenlens.engine.moment_pass import MomentSpec, measure
from eigenlens.engine.moments import Moments
from eigenlens.errors import NonFiniteError
from eigenlens.support.precision import DOUBLE, Array
from eigenlens.support.threads import THREAD_WORTHY, share_out

Level: TypeAlias = tuple[int, str | None]  # the index of its column, and its name

_PART_ROWS = 2**17
_PART_CELLS = 2**21
_ROWS_A_CELL = 8  # of a cross table; with fewer, unpacking it would cost more than filling it
_COUNT_OPERATIONS = 50  # what counting a row in a cross table costs, in those of a dense product


class LevelCounts(NamedTuple):
    """The counts of the levels, and the moments of the numbers. It merges as moments do."""

    counts: dict[Level, float]  # the weight of each level's rows
    weights: Weights
    known: Known | None  # of the numbers, if there are any
    moments: Moments | None  # of the numbers and then the levels, unless they cannot be had
    most_columns: float  # for which moments are taken

    @classmethod
    def of(cls, most_columns: float, block: Coded, weights: Weights) -> "LevelCounts":
        """Return a block's counts, with no moments if it is too wide, or a number is missing."""
        numbers, places = block.numbers(), sorted(block.levels)
        coded = [block.codes(at) for at in places]
        levels = [(at, name) for at, own in zip(places, coded, strict=True) for name in own[1]]
        codes, sizes = [own[0] for own in coded], [len(own[1]) for own in coded]
        width = block.shape[1] - len(places)
        paired, own, known = width + len(levels) <= most_columns, None, None
        if numbers is not None:
            try:
                own = measure(numbers, weights, DOUBLE, MomentSpec(paired, closely=True))
                known = Known.of_complete(own)
            except NonFiniteError:
                block.require_finite(allow_nan=True)
                paired, known = False, Known.of(numbers, weights, skip_empty=True)
        if paired:
            moments = _moments(block, codes, sizes, own, weights)
            counts = moments.remainder[width:] * weights.total
        else:
            each = map(np.bincount, codes, [weights.given] * len(codes), sizes)
            moments, counts = None, np.concatenate([np.empty(0), *each])
        found = dict(zip(levels, counts.tolist(), strict=True))
        return cls(found, weights.sums(), known, moments, most_columns)

    @property
    def width(self) -> int:
        """The number of columns that are not categories."""
        return 0 if self.known is None else len(self.known.sdev)

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        counts, moments = dict(self.counts), None
        for level, count in other.counts.items():
            counts[level] = counts.get(level, 0.0) + count
        if self.moments and other.moments and self.width + len(counts) <= self.most_columns:
            moments = self.moments_of(list(counts)).merge(other.moments_of(list(counts)))
        ours, theirs = self.weights, other.weights
        weights = Weights(ours.total + theirs.total, ours.rows + theirs.rows)
        known = merged(Known.merge, self.known, other.known)
        return LevelCounts(counts, weights, known, moments, self.most_columns)

    def moments_of(self, levels: Sequence[Level]) -> Moments:
        """Return the moments of the numbers and these levels, of which some may have no rows."""
        moments, width = self.moments, self.width
        assert moments is not None
        assert moments.scatter is not None
        own = {level: at for at, level in enumerate(self.counts, width)}
        places = [*range(width), *(own.get(level, -1) for level in levels)]

        def placed(values: Array | None, absent: float = 0.0) -> Any:
            return None if values is None else np.append(values, absent)[places]

        shift, unit, fine = moments.origin
        return moments._replace(
            origin=Origin(placed(shift), placed(unit, 1.0), placed(fine)),
            remainder=placed(moments.remainder),
            squares=placed(moments.squares),
            scatter=np.pad(moments.scatter, (0, 1))[np.ix_(places, places)],
            cancelled=placed(moments.cancelled),
        )


def _moments(
    block: Coded, codes: list[Array], sizes: list[int], own: Moments | None, weights: Weights
) -> Moments:
    """Return the moments of the block's numbers, which are `own`, and its indicator columns."""
    numbers, rows, count = block.numbers(), block.shape[0], sum(sizes)
    width = block.shape[1] - len(codes)
    step = min(rows, _PART_ROWS, _PART_CELLS // (width + 1) + 1)
    packing = Packing(sizes, step)

    def products(part: slice) -> Array:
        dense = np.empty((part.stop - part.start, 0))
        if numbers is not None and own is not None:
            dense = numbers.take_rows(part).read(own.origin)
            dense -= own.remainder
        factors = None if weights.given is None else weights.given[part] / weights.mean
        return packing.products([each[part] for each in codes], dense, factors)

    def work(parts: Iterable[slice]) -> Array:
        return reduce(np.add, map(products, parts))

    scatter = np.zeros((width + count, width + count))
    if codes:
        operations = rows * len(packing.groups) * (len(packing.groups) + width) * _COUNT_OPERATIONS
        workers = max(1, int(operations // THREAD_WORTHY // 8))
        scatter[width:] = sum(share_out(work, rows, step, workers, blas_helps=False))
        scatter[:width, width:] = scatter[width:, :width].T
    counts = scatter.diagonal()[width:].copy()
    scatter[width:, width:] -= np.outer(counts, counts) / rows
    origin, remainder = Origin(), counts / rows
    if own is not None:
        scatter[:width, :width], remainder = own.scatter, np.append(own.remainder, remainder)
        origin = Origin(
            *(
                None if part is None else np.append(part, np.full(count, absent))
                for part, absent in zip(own.origin, (0.0, 1.0, 0.0), strict=True)
            )
        )
    squares = np.maximum(scatter.diagonal(), 0.0)
    return Moments(origin, remainder, squares, scatter, DOUBLE, DOUBLE, rows, weights.sums())


class Packing:
    """Categories in groups, each of which acts as one category of its levels' combinations.

    With three in a group, a row is counted in a ninth as many cross tables.
    """

    def __init__(self, sizes: list[int], rows: int) -> None:
        from scipy import sparse

        self._sizes = sizes
        self.groups = list(_groups(sizes, math.sqrt(rows / _ROWS_A_CELL)))
        shapes = [[sizes[at] for at in group] for group in self.groups]
        self._combinations = [math.prod(shape) for shape in shapes]
        self._ends = np.cumsum([0, *self._combinations])
        starts = np.cumsum([0, *sizes])
        levels = [
            (np.indices(shape).reshape(len(shape), -1).T + starts[group]).ravel()
            for shape, group in zip(shapes, self.groups, strict=True)
        ]
        lengths = np.repeat([len(group) for group in self.groups], self._combinations)
        indices = np.concatenate([np.empty(0, int), *levels])
        # The indicator row of each combination.
        self._unpacking = sparse.csr_array(
            (np.ones(len(indices)), indices, np.cumsum([0, *lengths])), (len(lengths), starts[-1])
        )

    def products(self, codes: list[Array], dense: Array, weights: Array | None) -> Array:
        """Return `Z.T @ diag(weights) @ [dense, Z]`, where `Z` is the indicator matrix."""
        packed, sizes, ends = self._packed(codes), self._combinations, self._ends
        unpacking = self._unpacking
        burt = np.zeros((unpacking.shape[1],) * 2)
        start = 0
        for at, (own, size) in enumerate(zip(packed, sizes, strict=True)):
            # Below the diagonal, which the first of these tables holds, the rest is symmetric.
            tables = [np.diag(np.bincount(own, weights, size))] + [
                np.bincount(other * size + own, weights, size * count).reshape(count, size)
                for other, count in zip(packed[at + 1 :], sizes[at + 1 :], strict=True)
            ]
            stop = start + sum(self._sizes[each] for each in self.groups[at])
            strip = unpacking[ends[at] :, start:].T @ np.concatenate(tables)
            strip = strip @ unpacking[ends[at] : ends[at + 1], start:stop]
            burt[start:, start:stop], burt[start:stop, start:] = strip, strip.T
            start = stop
        if not dense.shape[1]:
            return burt
        sums = self._indicators(packed, weights).T @ dense
        return np.hstack([unpacking.T @ sums, burt])

    def _packed(self, codes: list[Array]) -> Array:
        packed = np.empty((len(self.groups), len(codes[0])), np.intp)
        for out, group, size in zip(packed, self.groups, self._combinations, strict=True):
            own = codes[group[0]].astype(np.min_scalar_type(size))
            for at in group[1:]:
                own *= self._sizes[at]
                np.add(own, codes[at], out=own, casting="unsafe")
            out[:] = own
        return packed

    def _indicators(self, packed: Array, weights: Array | None) -> Any:
        """Return the sparse indicator matrix of the combinations, with each row's weight."""
        from scipy import sparse

        count, rows = packed.shape
        indices = np.add(packed.T, self._ends[:-1], order="C", dtype=np.int32).ravel()
        values = np.ones(len(indices)) if weights is None else np.repeat(weights, count)
        starts = np.arange(0, len(indices) + 1, count, dtype=np.int32)
        return sparse.csr_array((values, indices, starts), (rows, self._ends[-1]))


def _groups(sizes: list[int], most: float) -> Iterator[list[int]]:
    """Yield runs of categories whose levels have at most `most` combinations, or single ones."""
    group: list[int] = []
    for at, size in enumerate(sizes):
        if group and math.prod(max(sizes[each], 2) for each in group) * size > most:
            yield group
            group = []
        group.append(at)
    if group:
        yield group
