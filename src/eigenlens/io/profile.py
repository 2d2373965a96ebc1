"""What a table's columns hold, summed up so that the profiles of its parts merge to the whole's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from eigenlens.io.cells import as_text
from eigenlens.io.column_names import is_class_name, is_counter_name, is_id_name, is_unit_name
from eigenlens.io.missing_codes import Extremes
from eigenlens.io.numbers import Parsed, are_fractions, holds_numbers
from eigenlens.io.places import Place
from eigenlens.io.runs import Runs
from eigenlens.io.totals import Ends, edge_rows, judged_columns
from eigenlens.support.precision import Array

MOST_CLASSES = 50
KEYS = 2**20  # hashes that are kept of a column, the least of them, to find a repeat
KEY_COLUMNS = 32  # that might be the id
_TITLE_COLUMNS = 8  # in which a total might be named
_PANEL_CELLS = 2**19  # they stay in the cache for one statistic after another
_SAMPLE = 16  # rows, which show that most columns neither count nor rise

# How each statistic merges, and its value in a column with no numbers.
_STATISTICS: dict[str, tuple[Any, Any]] = {
    "cells": (np.add, 0),
    "numbers": (np.add, 0),
    "limits": (np.add, 0),
    "sums": (np.add, 0.0),
    "are_whole": (np.logical_and, True),
    "fraction": (lambda first, later: np.where(np.isnan(first), later, first), np.nan),
    "first": (lambda first, _: first, np.nan),
    "last": (lambda _, later: later, np.nan),
    "least_step": (np.minimum, np.nan),
    "most_step": (np.maximum, np.nan),
}


@dataclass(frozen=True)
class Profile:
    """Statistics of some rows. Each array has an entry for each of `names`."""

    names: Sequence[str]
    rows: int
    cells: Array  # that are not missing
    numbers: Array  # among those
    limits: Array  # among those, such as <0.5
    sums: Array
    are_whole: Array
    fraction: Array  # the first number under 1 with no percent sign, or NaN
    first: Array
    last: Array
    least_step: Array  # from row to row; NaN unless the column is seen to rise or fall
    most_step: Array
    extremes: Extremes
    types: dict[str, Any]  # of the numbers
    percentages: dict[str, str]  # the first in each column that has any
    keys: dict[str, Array | None]  # of the columns that might be the id; None after a repeat
    classes: dict[str, set[float]]  # the first few values of each column that is named like a class
    runs: dict[str, Runs]  # of whole numbers that are named like a counter or a panel's unit
    marks: frozenset[str]  # decimal ones
    is_ambiguous: bool  # some value depends on a decimal mark that its part did not show
    files: list[tuple[str | None, Ends]]

    @classmethod
    def of(
        cls, frame: pl.DataFrame, parsed: Parsed, codes: Sequence[str], start: Place
    ) -> "Profile":
        """Return the profile of the rows from `start`. Numbers in `codes` might be the id."""
        names, rows = frame.columns, frame.height
        found = {name: np.full(len(names), empty) for name, (_, empty) in _STATISTICS.items()}
        low, high, least = np.full((3, len(names)), np.nan)
        extremes = Extremes(low, high, Counter(), least, np.zeros(len(names), int))
        edges = np.full((len(edge_rows(rows)), len(names)), np.nan)
        readings = parsed.readings
        numbers = {
            at: parsed.numbers[name]
            for at, name in enumerate(names)
            if name in parsed.numbers and (name not in readings or readings[name].count)
        }
        with np.errstate(all="ignore"):
            for places, cells in _panels(numbers, rows):
                own = Extremes.of(cells, places)
                low[places], high[places], least[places] = own.low, own.high, own.least_positive
                extremes.zeros[places] = own.zeros
                extremes.codes.update(own.codes)
                edges[:, places] = cells[:, edge_rows(rows)].T
                for name, values in _statistics(cells, own).items():
                    found[name][places] = values
        percentages, text = {}, []
        found["cells"][:] = found["numbers"]
        for at, name in enumerate(names):
            if reading := readings.get(name):
                found["cells"][at], found["limits"][at] = reading.cells, reading.limits
                found["numbers"][at] = reading.count
                if reading.percents.any():
                    percentages[name] = reading.text[int(reading.percents.argmax())]
                    bare = reading.numbers[~reading.percents]
                    found["fraction"][at] = next(iter(bare[are_fractions(bare)]), np.nan)
            elif name not in parsed.numbers:
                found["cells"][at] = frame.to_series(at).count()
            if found["cells"][at] > found["numbers"][at]:
                text.append(name)
        counted = {names[at]: column for at, column in numbers.items() if found["numbers"][at]}
        keyed = {*text[:KEY_COLUMNS], *codes[:KEY_COLUMNS], *filter(is_id_name, names)}
        judged = np.r_[*judged_columns(len(names))]
        words = [frame.get_column(name) for name in text[:_TITLE_COLUMNS]]
        ends = Ends.of(
            edges[:, judged],
            found["sums"][judged],
            found["numbers"][judged],
            rows,
            start,
            [each for each in words if each.dtype in (pl.String, pl.Categorical, pl.Enum)],
        )
        return cls(
            names,
            rows,
            **found,
            extremes=extremes,
            types={name: column.dtype for name, column in counted.items()},
            percentages=percentages,
            keys={name: _keys(frame.get_column(name)) for name in keyed},
            classes={
                name: set(
                    column.drop_nulls().unique().cast(pl.Float64).drop_nans().head(MOST_CLASSES + 1)
                )
                for name, column in counted.items()
                if is_class_name(name)
            },
            runs={
                name: Runs.of(counted[name].cast(pl.Float64).drop_nulls().drop_nans().to_numpy())
                for name in compress(names, found["are_whole"].tolist())
                if name in counted and (is_counter_name(name) or is_unit_name(name))
            },
            marks=frozenset(filter(None, [parsed.mark])),
            is_ambiguous=any(
                each.ambiguous_rows() for name, each in readings.items() if parsed.is_numeric(name)
            ),
            files=[(start.file, ends)],
        )

    def merged(self, later: "Profile") -> "Profile":
        """Return the profile of these rows and the ones that follow them."""
        with np.errstate(all="ignore"):
            found = {
                name: merge(getattr(self, name), getattr(later, name))
                for name, (merge, _) in _STATISTICS.items()
            }
            for name in ("least_step", "most_step"):
                found[name] = _STATISTICS[name][0](found[name], later.first - self.last)
            (file, ends), (next_file, next_ends) = self.files[-1], later.files[0]
            files = [*self.files, *later.files]
            if file == next_file:
                files = [*self.files[:-1], (file, ends.merged(next_ends)), *later.files[1:]]
        keys = self.keys | later.keys
        for name in self.keys.keys() & later.keys.keys():
            keys[name] = _joined_keys(self.keys[name], later.keys[name])
        classes = self.classes | later.classes
        for name in self.classes.keys() & later.classes.keys():
            classes[name] = set(list(self.classes[name] | classes[name])[: MOST_CLASSES + 1])
        runs = self.runs | later.runs
        for name in self.runs.keys() & later.runs.keys():
            runs[name] = self.runs[name].merged(later.runs[name])
        return Profile(
            self.names,
            self.rows + later.rows,
            **found,
            extremes=self.extremes.merged(later.extremes),
            types=later.types | self.types,
            percentages=later.percentages | self.percentages,
            keys=keys,
            classes=classes,
            runs=runs,
            marks=self.marks | later.marks,
            is_ambiguous=self.is_ambiguous or later.is_ambiguous,
            files=files,
        )

    @property
    def are_numeric(self) -> Array:
        return np.asarray(holds_numbers(self.cells, self.numbers, self.limits)) & (self.cells > 0)

    @property
    def ends(self) -> Ends:
        with np.errstate(all="ignore"):
            return reduce(Ends.merged, (ends for _, ends in self.files))


def _panels(numbers: dict[int, pl.Series], rows: int) -> Iterator[tuple[Array, Array]]:
    """Yield the positions of a few columns at a time, and those columns as the rows of an array."""
    places, step = list(numbers), max(1, _PANEL_CELLS // rows)
    for start in range(0, len(places), step):
        some = places[start : start + step]
        columns = [numbers[at] for at in some]
        columns = [each if each.dtype == pl.Float64 else each.cast(pl.Float64) for each in columns]
        cells = pl.DataFrame(columns).to_numpy().T if columns[1:] else columns[0].to_numpy()[None]
        yield np.array(some), cells


def _statistics(cells: Array, extremes: Extremes) -> dict[str, Array]:
    """Return the statistics of each row of `cells`. A sample settles most of them for most rows."""
    (count, length), sample = cells.shape, cells[:, :_SAMPLE]
    sums, numbers = cells.sum(axis=1), np.full(count, length)
    if (gaps := np.isnan(sums)).any():
        known = ~np.isnan(cells[gaps])
        sums[gaps], numbers[gaps] = cells[gaps].sum(axis=1, where=known), known.sum(axis=1)
    are_whole = _are_whole(sample)
    if are_whole.any():
        are_whole[are_whole] = _are_whole(cells[are_whole])
    fraction = np.full(count, np.nan)
    for some in (sample, cells):
        open_ = np.isnan(fraction) & ~are_whole & (extremes.low < 1) & (extremes.high > -1)
        if open_.any():
            hit = are_fractions(part := some[open_])
            first = part[np.arange(len(part)), hit.argmax(axis=1)]
            fraction[open_] = np.where(hit.any(axis=1), first, np.nan)
    least, most = np.full((2, count), np.nan)
    steps = np.diff(sample)
    if (ordered := (steps > 0).all(axis=1) | (steps < 0).all(axis=1)).any():
        steps = np.diff(cells[ordered])
        least[ordered], most[ordered] = steps.min(1, initial=np.inf), steps.max(1, initial=-np.inf)
    return {
        "numbers": numbers,
        "sums": sums,
        "are_whole": are_whole,
        "fraction": fraction,
        "first": cells[:, 0],
        "last": cells[:, -1],
        "least_step": least,
        "most_step": most,
    }


def _are_whole(cells: Array) -> Array:
    return np.asarray(~(np.abs(cells - np.rint(cells)) > 0).any(axis=1))


def _keys(column: pl.Series) -> Array | None:
    """Return the least hashes of a column's cells, or None if a cell is repeated."""
    if column.dtype.is_nested() or (head := as_text(column.head(64))).n_unique() < len(head):
        return None
    return _joined_keys(as_text(column).hash().to_numpy(), np.empty(0, np.uint64))


def _joined_keys(first: Array | None, later: Array | None) -> Array | None:
    if first is None or later is None:
        return None
    if len(first) == KEYS:
        later = later[later <= first.max()]
    keys = np.sort(np.concatenate([first, later]))
    return None if (keys[1:] == keys[:-1]).any() else keys[:KEYS].copy()
