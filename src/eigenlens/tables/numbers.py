"""Columns of text as numbers, however the numbers are spelled."""

from collections.abc import Collection
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from eigenlens.errors import InputError
from eigenlens.precision import Array

MISSING_MARKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "–", "—", ".")

_SIGNS = r"[$€£¥%]"
_SPELLINGS = {  # by decimal mark: a whole number, and the marks that group its thousands
    ".": (
        r"^[-+]?([1-9]\d{0,2}(\d?,\d{2})*([,'’\s]\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?$",
        r"[,'’\s]",
    ),
    ",": (r"^[-+]?([1-9]\d{0,2}([.'’\s]\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?$", r"[.'’\s]"),
}
_DECIMAL_POINT = r"^[^.,]*\.(\d{1,2}|\d{4,})([eE].*)?\s*$|^\s*-?(0|\d{4,})?\.\d"
_EXACT_IN_FLOAT = 2.0**53
_HEAD_ROWS = 200


class _Reading(NamedTuple):
    """One column under both decimal marks."""

    text: pl.Series  # null where a cell is missing
    by_mark: dict[str, pl.Series]

    def best_marks(self) -> list[str]:
        fewest = min(numbers.null_count() for numbers in self.by_mark.values())
        return [mark for mark, numbers in self.by_mark.items() if numbers.null_count() == fewest]

    def is_numeric(self) -> bool:
        return 2 * self.by_mark[self.best_marks()[0]].count() >= self.text.count()


def parse_numbers(
    frame: pl.DataFrame,
    insist: Collection[str],
    decimal: str | None,
    separator: str | None,
    notes: list[str],
    first_row: int = 0,
) -> tuple[dict[str, pl.Series], str | None]:
    """The columns of an all-text frame that hold numbers or must, and its decimal mark if known.

    A column that is mostly numbers may hold no word: that would quietly turn it into a label.
    """
    plain = frame.select(pl.all().cast(pl.Float64, strict=False))
    plain = plain.with_columns(
        column.fill_null(_truth_values(frame[column.name]))
        for column in plain
        if column.null_count() and column.name in insist
    )
    gaps = zip(frame.columns, frame.null_count().row(0), plain.null_count().row(0), strict=True)
    readings = _read(frame, [name for name, before, after in gaps if after > before])
    words = {name for name, reading in readings.items() if not reading.is_numeric()} - set(insist)
    readings = {name: reading for name, reading in readings.items() if name not in words}
    numbers = {column.name: column for column in plain if column.name not in words}
    head = [frame[name].head(_HEAD_ROWS) for name in numbers]
    marks = {best[0] for each in readings.values() if len(best := each.best_marks()) == 1}
    if _matches(head, _DECIMAL_POINT).any():
        marks.add(".")
    commas = decimal == "," or (decimal is None and "," in marks)
    known_mark = decimal or ("," if commas else "." if marks else None)
    if commas:
        notes.append("Read commas as decimal marks (--decimal overrides).")
    if commas or (not (marks or decimal) and _points_may_group(head, separator)):
        readings |= _read(frame, [name for name in numbers if name not in readings])
    elif not any(reading.text.str.contains(",").any() for reading in readings.values()):
        marks = {"."}
    for name, reading in readings.items():
        numbers[name] = _chosen(reading, decimal, marks, first_row)
    return _with_long_integers(frame, numbers), known_mark


def filled(column: pl.Series) -> pl.Series:
    """Whether each cell holds anything but a mark for a missing value."""
    if column.dtype != pl.String:
        return column.is_not_null()
    return ~column.str.strip_chars().str.to_lowercase().is_in(MISSING_MARKS).fill_null(True)


def zero_padded(frame: pl.DataFrame) -> list[str]:
    """Columns of codes such as 007, which are no quantities."""
    head = frame.head(_HEAD_ROWS).get_columns()
    padded = _matches(head, r"^\s*0\d\d+\s*$") & ~_matches(head, r"[^\d\s]")
    return list(compress(frame.columns, padded))


def _matches(columns: list[pl.Series], pattern: str) -> Array:
    """Whether each column has such a cell. One long column is far quicker than many short."""
    if not columns:
        return np.zeros(0, bool)
    found = pl.concat(columns, rechunk=True).str.contains(pattern).fill_null(False)
    return np.asarray(found.to_numpy().reshape(len(columns), -1).any(axis=1))


def _read(frame: pl.DataFrame, names: list[str]) -> dict[str, _Reading]:
    if not names:
        return {}
    cell = pl.first().str.strip_chars()
    text = pl.concat([frame[name] for name in names], rechunk=True).to_frame()
    text = text.select(pl.when(~cell.str.to_lowercase().is_in(MISSING_MARKS)).then(cell))
    bare = (
        pl.first()
        .str.replace_all("−", "-", literal=True)
        .str.replace(r"^\((.*)\)$", "-$1")
        .str.replace(rf"\s*{_SIGNS}\s*", "")
        .str.replace(r"(?i)^([-+]?)inf(inity)?$", "${1}1e999")
    )
    parsed = text.select(bare).select(
        pl.when(pl.first().str.contains(pattern))
        .then(pl.first().str.replace_all(grouping, "").str.replace(",", ".", literal=True))
        .cast(pl.Float64, strict=False)
        .alias(mark)
        for mark, (pattern, grouping) in _SPELLINGS.items()
    )

    def own(cells: pl.Series, place: int) -> pl.Series:
        return cells.slice(place * frame.height, frame.height).alias(names[place])

    return {
        name: _Reading(own(text.to_series(), at), {cells.name: own(cells, at) for cells in parsed})
        for at, name in enumerate(names)
    }


def _truth_values(column: pl.Series) -> pl.Series:
    words = column.str.strip_chars().str.to_lowercase()
    return words.replace_strict({"false": 0, "true": 1}, default=None, return_dtype=pl.Float64)


def _points_may_group(head: list[pl.Series], separator: str | None) -> bool:
    """Whether 51.695 could mean 51695: beside semicolons, or among whole numbers."""
    if separator in (None, ","):
        return False
    grouped = _matches(head, r"^\s*-?[1-9]\d{0,2}\.\d{3}\s*$")
    return bool((grouped if separator == ";" else grouped & _matches(head, r"^\s*-?\d+\s*$")).any())


def _chosen(
    reading: _Reading, decimal: str | None, file_marks: set[str], first_row: int
) -> pl.Series:
    text, by_mark = reading
    marks = [decimal] if decimal else reading.best_marks()
    if len(marks) == 2 and len(file_marks) == 1:
        marks = list(file_marks)
    if len(marks) == 2:
        differing = (by_mark["."] != by_mark[","]).arg_true()
        if len(differing):
            raise InputError(
                f"Column {text.name!r} holds {text[differing[0]]!r}, where the mark could be a "
                "decimal one or a thousands separator. Say which is the decimal mark, with "
                "--decimal . or --decimal ,"
            )
    numbers = by_mark[marks[0]]
    strays = (numbers.is_null() & text.is_not_null()).arg_true()
    if len(strays):
        raise InputError(
            f"Data row {first_row + strays[0] + 1:,} of column {text.name!r} holds "
            f"{text[strays[0]][:60]!r}, which is not a number. Correct or empty the cell, or set "
            "the column aside with --id, --label or --exclude."
        )
    return numbers


def _with_long_integers(frame: pl.DataFrame, numbers: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Nanosecond timestamps, for one, have more digits than a float."""
    for name, column in numbers.items():
        if len(column) and abs(column[0] or 0) > _EXACT_IN_FLOAT:
            whole = frame[name].str.strip_chars().cast(pl.Int64, strict=False)
            if not whole.null_count():
                numbers[name] = whole
    return numbers
