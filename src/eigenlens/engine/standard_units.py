"""A table as a model sees it: its gaps filled, and its cells centred and scaled."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from eigenlens.data.chunked import Data, Parts
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.engine.imputer import Filling
from eigenlens.engine.model import Model
from eigenlens.engine.moments import Point
from eigenlens.engine.projection import frame_of
from eigenlens.errors import NonFiniteError
from eigenlens.support.precision import Array
from eigenlens.support.threads import slices

T = TypeVar("T")

DENSE_CELLS = 2**21


def viewed(data: Data, change: Callable[[Source], Source], columns: Columns) -> Data:
    return data.through(change, columns) if isinstance(data, Parts) else data.changed(change)


def without_gaps(model: Model, data: Data) -> Data:
    """The training rows as they were fitted. A row with no value at all stays NaN."""
    return data if model.filling is None else viewed(data, partial(filled, model), data.columns)


def filled(model: Model, source: Source) -> Source:
    complete = source.require_finite(allow_nan=True).all()
    return source if complete else model.gap_filling().filled(source)


def standardised(model: Model, source: Source) -> Array:
    """Dense rows, centred and scaled, in units of the model's total standard deviation."""
    frame = frame_of(model, source)
    cells = source.read(frame.origin)
    with np.errstate(over="ignore"):
        cells -= frame.offset
        cells *= frame.factors
    return cells


def standard_filling(model: Model) -> Filling:
    """Return the model that imputes, for cells that come from `standardised`."""
    filling, total = model.gap_filling(), model.total_spread
    drift = (filling.mean.shift - model.mean.shift) + (
        filling.mean.remainder - model.mean.remainder
    )
    size = float(filling.spreads[0]) if len(filling.spreads) else filling.noise or 1.0
    return Filling(
        Point(drift / model.scale / total, np.zeros(len(drift))),
        filling.scale / model.scale * (size / total),
        filling.axes,
        filling.spreads / size,
        filling.noise / size,
    )


def pieces(source: Source, rows: int) -> Iterator[tuple[slice, Source]]:
    for part in slices(0, source.shape[0], max(1, rows)):
        yield part, source if rows >= source.shape[0] else source.part(part)


def by_block(data: Data, work: Callable[[Source], T]) -> Iterator[T]:
    return data.map(work) if isinstance(data, Parts) else map(work, [data])


def in_order(data: Data, rows: int | None, work: Callable[[slice, Source], T]) -> Iterator[T]:
    """One pass of `work` on so many rows at a time, or on whole blocks, and their places."""
    start = 0

    def of_block(source: Source) -> Iterator[T]:
        nonlocal start
        for part, piece in pieces(source, source.shape[0] if rows is None else rows):
            try:
                yield work(slice(start + part.start, start + part.stop), piece)
            except NonFiniteError as fault:
                raise fault.inside(None, part.start) from None
        start += source.shape[0]

    return data.flat_map(of_block) if isinstance(data, Parts) else of_block(data)


def row_count(data: Data) -> int:
    return data.count_rows() if isinstance(data, Parts) else data.shape[0]


def chosen_rows(data: Data, numbers: Array) -> Iterator[Source]:
    """The rows with these ascending numbers, in small blocks."""
    step = DENSE_CELLS // data.columns.width + 1

    def chosen(place: slice, source: Source) -> list[Source]:
        own = numbers[slice(*np.searchsorted(numbers, [place.start, place.stop]))] - place.start
        return [source.take_rows(own[part]) for part in slices(0, len(own), step)]

    return (block for blocks in in_order(data, None, chosen) for block in blocks)
