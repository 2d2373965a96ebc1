"""Moments that grow block by block."""

from typing import NamedTuple

import numpy as np

from eigenlens.arrays import joined
from eigenlens.measuring import Wanted, measure
from eigenlens.moments import Moments
from eigenlens.parts.base import merged
from eigenlens.precision import DOUBLE
from eigenlens.sources.dense import Source
from eigenlens.weights import Weights

_FEW_CELLS = 2**16
_MOST_WAITING_ROWS = 1024


class Tally(NamedTuple):
    """Never changed. Small blocks wait, as copies, until there are enough to pay for a merge."""

    wanted: Wanted
    measured: Moments | None = None
    waiting: tuple[tuple[Source, Weights], ...] = ()
    waiting_rows: int = 0

    @classmethod
    def of(cls, wanted: Wanted, source: Source, weights: Weights) -> "Tally":
        """A bad block fails here, before anything is merged."""
        if source.home is not None or _pays(wanted, *source.shape):
            return cls(wanted, measure(source, weights, DOUBLE, wanted))
        source.require_finite()
        if weights.given is None:
            kept = np.arange(source.shape[0])
        else:
            kept = np.flatnonzero(weights.given)
            weights = Weights.of(weights.given[kept], len(kept))
        return cls(wanted, None, ((source.take_rows(kept), weights),), len(kept))

    def merge(self, other: "Tally") -> "Tally":
        first = self
        if self.waiting and other.waiting and _layout(self) != _layout(other):
            first = self.settled()
        tally = Tally(
            self.wanted,
            merged(Moments.merge, first.measured, other.measured),
            first.waiting + other.waiting,
            first.waiting_rows + other.waiting_rows,
        )
        crowded = len(tally.waiting) >= _MOST_WAITING_ROWS
        if crowded or (tally.waiting and _pays(self.wanted, tally.waiting_rows, _layout(tally)[0])):
            return tally.settled()
        return tally

    def settled(self) -> "Tally":
        """With no block left waiting."""
        if not self.waiting:
            return self
        source, weights = joined(self.waiting)
        moments = measure(source, weights, DOUBLE, self.wanted)
        return Tally(self.wanted, merged(Moments.merge, self.measured, moments))

    def moments(self) -> Moments:
        moments = self.settled().measured
        assert moments is not None
        return moments

    def weight(self) -> float:
        """The rows so far, or the sum of their weights."""
        measured = 0 if self.measured is None else self.measured.weights.total
        return measured + sum(weights.total for _, weights in self.waiting)


def _pays(wanted: Wanted, rows: int, columns: int) -> bool:
    least_rows = min(columns, _MOST_WAITING_ROWS) if wanted.pairs else 1
    return rows * columns >= _FEW_CELLS and rows >= least_rows


def _layout(tally: Tally) -> tuple[int, object]:
    """Blocks can be joined without rounding only if their columns have the same types."""
    source = tally.waiting[0][0]
    by_column = isinstance(source.values, list)
    types = [column.dtype for column in source.values] if by_column else source.dtype.str
    return source.shape[1], (source.kind, types)
