"""One pass that keeps a bounded set of rows: a fair sample, the oddest, and those at the ends."""

import zlib
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from eigenlens.model import Model
from eigenlens.monitoring.statistics import measured
from eigenlens.parts.base import Data, Parts
from eigenlens.precision import Array
from eigenlens.sources.dense import Source
from eigenlens.viewing import pieces, standardised

SAMPLE = 20_000
EXTREMES = 1000  # by each statistic
ENDS = 2  # at each end of a component
DESCRIBED = 5  # components whose ends are found
SCORED = 10  # components whose scores are kept
NAMED = 3  # rows, by each statistic, whose cells are kept
PIECE_ROWS = 2**19


class Overview(NamedTuple):
    rows: int  # in the table
    incomplete: int  # of which these could not be measured
    numbers: Array  # of the rows kept, from 0, ascending
    keys: Array  # random; the sample has the least
    lines: Array  # T², Q and the leading scores, as `measured` gives them
    labels: dict[str, Array]  # as text
    cells: dict[int, Array]  # standardised, by row number

    @property
    def is_complete(self) -> bool:
        return len(self.numbers) == self.rows - self.incomplete

    def sampled(self) -> Array:
        """Whether each row that was kept belongs to the fair sample."""
        if len(self.keys) <= SAMPLE:
            return np.isfinite(self.keys)
        last = np.partition(self.keys, SAMPLE - 1)[SAMPLE - 1]
        return (self.keys <= last) & np.isfinite(self.keys)

    def merge(self, later: "Overview") -> "Overview":
        both = Overview(
            self.rows + later.rows,
            self.incomplete + later.incomplete,
            np.append(self.numbers, later.numbers + self.rows),
            np.append(self.keys, later.keys),
            np.hstack([self.lines, later.lines]),
            {name: np.append(own, later.labels[name]) for name, own in self.labels.items()},
            self.cells | {number + self.rows: cells for number, cells in later.cells.items()},
        )
        if len(both.numbers) <= SAMPLE and len(both.cells) <= 4 * NAMED:
            return both
        kept = np.union1d(np.flatnonzero(both.sampled()), _notable(both.lines))
        named = both.numbers[_oddest(both.lines, NAMED)].tolist()
        return both._replace(
            numbers=both.numbers[kept],
            keys=both.keys[kept],
            lines=both.lines[:, kept],
            labels={name: column[kept] for name, column in both.labels.items()},
            cells={number: both.cells[number] for number in named if number in both.cells},
        )


def overview_of(model: Model, data: Data, prepare: Callable[[Source], Source]) -> Overview:
    work = partial(_of_block, model, prepare)
    if not isinstance(data, Parts):
        return work(data)
    data.use(None, drop=False)
    return data.reduce(work, Overview.merge)


def _of_block(
    model: Model, prepare: Callable[[Source], Source], block: Source, _: object = None
) -> Overview:
    each = (_of_piece(model, piece.changed(prepare)) for _, piece in pieces(block, PIECE_ROWS))
    return reduce(Overview.merge, each)


def _of_piece(model: Model, source: Source) -> Overview:
    lines = measured(model, source, min(SCORED, len(model.spreads)))
    rows = count = source.shape[0]
    numbers = None
    if np.isnan(lines[0].sum()):
        numbers = np.flatnonzero(~np.isnan(lines[0]))
        lines, count = lines[:, numbers], len(numbers)
    # A piece does not know its place in the table, so its own values seed its draw.
    random = np.random.default_rng(zlib.crc32(lines[0, :64].clip(max=1e30).astype("f4").tobytes()))
    drawn = random.choice(count, min(count, SAMPLE), replace=False)
    kept = np.arange(count) if count <= SAMPLE else np.union1d(drawn, _notable(lines))
    keys = np.full(len(kept), np.inf)
    # These are distributed as the least of one exponential key a row.
    gaps = random.standard_exponential(len(drawn)) / (count - np.arange(len(drawn)))
    keys[np.searchsorted(kept, drawn)] = np.cumsum(gaps)
    lines, kept = lines[:, kept], kept if numbers is None else numbers[kept]
    named = kept[_oddest(lines, NAMED)]
    cells = standardised(model, source.take_rows(named)) if len(named) else np.empty(0)
    labels = texts_of(source, kept)
    named_cells = dict(zip(named.tolist(), cells, strict=True))
    return Overview(rows, rows - count, kept, keys, lines, labels, named_cells)


def texts_of(source: Source, rows: Array, names: list[str] | None = None) -> dict[str, Array]:
    labels = {name: each for name, each in source.labels.items() if names is None or name in names}
    if not labels:
        return {}
    from eigenlens.tables.cells import as_text

    return {
        name: np.array(as_text(column.gather(rows)).to_list(), object)
        for name, column in labels.items()
    }


def _oddest(lines: Array, count: int) -> Array:
    return np.union1d(largest(lines[0], count), largest(lines[1], count))


def _notable(lines: Array) -> Array:
    ends = (largest(side, ENDS) for line in lines[2 : 2 + DESCRIBED] for side in (line, -line))
    return np.concatenate([_oddest(lines, EXTREMES), *ends])


def largest(values: Array, count: int) -> Array:
    """Their places, largest first."""
    places = None
    if len(values) > 256 * count:  # a bound from a few of them spares sorting the rest
        some = values[:: 64 if count < 100 else 16]
        bound = np.partition(some, -count)[-count]
        places = np.flatnonzero(values > bound)
        if len(places) < count:
            places = np.append(places, np.flatnonzero(values == bound)[:count])
        values = values[places]
    best = np.argpartition(values, -count)[-count:] if len(values) > count else slice(None)
    best = np.arange(len(values))[best]
    best = best[np.lexsort((best, -values[best]))]
    return best if places is None else places[best]
