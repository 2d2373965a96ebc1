"""One pass that keeps a bounded set of rows: a random sample, outliers and extreme scores."""

import zlib
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from eigenlens.data.blockwise import pieces
from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.diagnostics.incomplete_rows import imputed_statistics
from eigenlens.engine.model import Model
from eigenlens.engine.standard_units import standardised
from eigenlens.support.precision import Array
from eigenlens.support.threads import serial_blas

SAMPLE = 20_000
EXTREMES = 1000  # by each statistic
ENDS = 2  # at each end of a component
DESCRIBED = 5  # components whose extreme scores are found
SCORED = 10  # components whose scores are kept
_CELLS, _ROWS = 2**18, (16, 2000)  # in the part of the sample whose cells are kept
PIECE_ROWS = 2**19
_THINNING = 16


def described_rows(columns: int) -> int:
    """Return how many of the worst outliers have their columns' contributions worked out."""
    return int(np.clip(_CELLS // 2 // columns, _ROWS[0], EXTREMES))


class Overview(NamedTuple):
    rows: int  # in the table
    incomplete: int  # rows that have no statistics, for missing values
    numbers: Array  # of the rows kept, from 0, ascending
    keys: Array  # a random order for the sample, and infinite for the other rows
    lines: Array  # T², Q and the leading scores, as `imputed_statistics` gives them
    labels: dict[str, Array]  # as text
    cells: dict[int, Array]  # of the most outlying rows: standardised, by row number
    sample: tuple[Array, Array]  # the numbers and cells of a smaller random sample
    categorical: frozenset[str] = frozenset()  # labels whose type says so, even of numbers

    @property
    def is_complete(self) -> bool:
        return len(self.numbers) == self.rows - self.incomplete

    def sampled(self) -> Array:
        """Return whether each kept row belongs to the random sample."""
        return np.isfinite(self.keys)

    def merge(self, later: "Overview") -> "Overview":
        both = Overview(
            self.rows + later.rows,
            self.incomplete + later.incomplete,
            np.append(self.numbers, later.numbers + self.rows),
            np.append(self.keys, later.keys),
            np.hstack([self.lines, later.lines]),
            {name: np.append(own, later.labels[name]) for name, own in self.labels.items()},
            self.cells | {number + self.rows: cells for number, cells in later.cells.items()},
            (
                np.append(self.sample[0], later.sample[0] + self.rows),
                np.vstack([self.sample[1], later.sample[1]]),
            ),
            self.categorical,
        )
        most = described_rows(self.sample[1].shape[1])
        if np.count_nonzero(~both.sampled()) <= 10 * EXTREMES and len(both.cells) <= 6 * most:
            return both
        kept = both.sampled()
        kept[_notable(both.lines)] = True
        named = both.numbers[_most_outlying(both.lines, most)].tolist()
        return both._replace(
            numbers=both.numbers[kept],
            keys=both.keys[kept],
            lines=both.lines.compress(kept, 1),
            labels={name: column[kept] for name, column in both.labels.items()},
            cells={number: both.cells[number] for number in named if number in both.cells},
        )


def overview_of(
    model: Model, data: Data, rows: int, select: Callable[[Source], Source], missing: str
) -> Overview:
    """Return the overview of a table. `select` takes the model's columns from a block."""
    work = partial(_of_block, partial(_of_piece, model, rows, missing), select)
    return data.reduce(work, Overview.merge)


def _of_block(
    of_piece: Callable[[Source], Overview],
    select: Callable[[Source], Source],
    block: Source,
    _: object = None,
) -> Overview:
    each = (of_piece(piece.changed(select)) for _, piece in pieces(block, PIECE_ROWS))
    with serial_blas():  # its idle threads would spin while the next block is read
        return reduce(Overview.merge, each)


def _of_piece(model: Model, every: int, missing: str, source: Source) -> Overview:
    share, width = min(1.0, SAMPLE / every), source.shape[1]
    lines = imputed_statistics(
        model, source, min(SCORED, len(model.sdev)), missing=missing, compact=True
    )
    rows = count = source.shape[0]
    numbers = None
    if np.isnan(lines[0].max(initial=0)):
        numbers = np.flatnonzero(~np.isnan(lines[0]))
        lines, count = lines[:, numbers], len(numbers)
    # A piece does not know its place in the table, so its own values seed its draw.
    random = np.random.default_rng(zlib.crc32(lines[0, :64].clip(max=1e30).astype("f4").tobytes()))
    drawn = random.choice(count, min(count, int(share * count + random.random())), replace=False)
    kept = _union(drawn, _notable(lines))
    keys = np.full(len(kept), np.inf)
    keys[np.searchsorted(kept, drawn)] = random.random(len(drawn))
    lines, kept = (
        lines.take(kept, 1).astype(float, copy=False),
        kept if numbers is None else numbers[kept],
    )
    named = kept[_most_outlying(lines, described_rows(width))]
    cells = standardised(model, source.take_rows(named)) if len(named) else np.empty(0)
    # Labels are looked for on the components that were not kept, which takes more rows.
    wanted = np.clip(_CELLS * (8 if len(source.labels) > 1 else 1) // width, *_ROWS)
    few = kept[keys < wanted / (share * every)]
    sample = few, source.take_rows(few).read(Origin()) if len(few) else np.empty((0, width))
    labels = texts_of(source, kept)
    named_cells = dict(zip(named.tolist(), cells, strict=True))
    typed = frozenset(
        name for name, each in source.labels.items() if hasattr(each.dtype, "categories")
    )
    return Overview(rows, rows - count, kept, keys, lines, labels, named_cells, sample, typed)


def texts_of(source: Source, rows: Array, names: list[str] | None = None) -> dict[str, Array]:
    labels = {name: each for name, each in source.labels.items() if names is None or name in names}
    if not labels:
        return {}
    from eigenlens.io.cells import as_text

    return {
        name: np.array(as_text(column.gather(rows)).to_list(), object)
        for name, column in labels.items()
    }


def _union(first: Array, second: Array) -> Array:
    """Return `np.union1d` of indices, whose hashing takes many times as long as a sort."""
    both = np.sort(np.append(first, second))
    return both[np.diff(both, prepend=-1) > 0]


def _most_outlying(lines: Array, count: int) -> Array:
    return _union(_above(lines[0], count), _above(lines[1], count))


def _notable(lines: Array) -> Array:
    outlying = (_above(line, EXTREMES) for line in lines[:2])
    return np.concatenate([*outlying, *map(_ends, lines[2 : 2 + DESCRIBED])])


def _ends(scores: Array) -> Array:
    """Return indices that include the `ENDS` lowest and highest scores, by searching in chunks."""
    if len(scores) < 2**16:
        return np.append(_above(scores, ENDS), _above(-scores, ENDS))
    stretches = scores[: len(scores) // 32 * 32].reshape(32, -1)
    places = np.arange(stretches.size, len(scores))
    for sign, peaks in ((1, stretches.max(axis=1)), (-1, -stretches.min(axis=1))):
        for stretch in np.argsort(peaks)[-ENDS:]:
            own = _above(sign * stretches[stretch], ENDS)
            places = np.append(places, own + stretch * stretches.shape[1])
    return places


def largest(values: Array, count: int) -> Array:
    """Return the indices of the `count` largest values, largest first."""
    best = _above(values, count)
    return best[np.lexsort((best, -values[best]))]


def _above(values: Array, count: int) -> Array:
    """Return the indices of the `count` largest values, unsorted."""
    if len(values) <= count:
        return np.arange(len(values))
    if len(values) > _THINNING**2 * count:  # every so many values give a bound that most are under
        places = np.flatnonzero(values >= np.partition(values[::_THINNING], -count)[-count])
        if count <= len(places) < len(values) // 2:
            return places[_above(values[places], count)]
    bound = np.partition(values, -count)[-count]
    places = np.flatnonzero(values >= bound)
    if len(places) == count:
        return places
    tied = np.flatnonzero(values[places] == bound)
    return np.delete(places, tied[len(tied) - (len(places) - count) :])
