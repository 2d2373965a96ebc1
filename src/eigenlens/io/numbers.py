"""Columns of text as numbers, however the numbers are spelled."""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from eigenlens.errors import InputError
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array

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
    """One column of text, parsed under both decimal marks."""

    text: pl.Series
    filled: Array
    by_mark: dict[str, Array]  # NaN where a cell is missing, or no number under that mark
    counts: dict[str, int]  # of the numbers
    cells: int  # that are not missing
    has_commas: bool
    percents: Array  # whether each cell has that sign

    def best_marks(self) -> list[str]:
        most = max(self.counts.values())
        return [mark for mark, count in self.counts.items() if count == most]

    def is_numeric(self) -> bool:
        return 2 * max(self.counts.values()) >= self.cells


class Spelling(NamedTuple):
    separator: str | None  # of the text file, if it is one
    decimal: str | None = None  # the mark, if it is known
    usual: str | None = None  # the mark to take where the cells leave it open
    na: Sequence[str] = ()  # further marks for a missing value


def missing_marks(na: Sequence[str]) -> list[str]:
    return [*MISSING_MARKS, *(mark.strip().lower() for mark in na)]


def codes_among(na: Sequence[str]) -> list[float]:
    """Return the missing-value marks that are numbers, so that -999 also matches -999.0."""
    return pl.Series(na, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()


def without_codes(column: pl.Series, na: Sequence[str]) -> pl.Series:
    if not na or not column.dtype.is_numeric():
        return column
    coded = column.cast(pl.Float64).is_in(codes_among(na))
    return column.clone().scatter(coded.arg_true(), None) if coded.any() else column


def parse_numbers(
    frame: pl.DataFrame,
    insist: Collection[str],
    spelling: Spelling,
    notes: list[Decision],
    first_row: int = 0,
) -> tuple[dict[str, pl.Series], str | None]:
    """Parse the text columns that hold numbers or are in `insist`. Also return any decimal mark.

    A word in a column that is mostly numbers is an error, or it would quietly become a label.
    """
    separator, decimal, usual, na = spelling
    codes = set(zero_padded(frame)).difference(insist)
    text = {column.name: column for column in frame.get_columns() if column.name not in codes}
    numbers = {name: column.cast(pl.Float64, strict=False) for name, column in text.items()}
    unparsed = [name for name in text if numbers[name].null_count() > text[name].null_count()]
    required = [name for name in unparsed if name in insist]
    for name in compress(required, _matches([text[name] for name in required], "(?i)true|false")):
        if numbers[name].drop_nulls().is_in([0.0, 1.0]).all():
            numbers[name] = numbers[name].fill_null(_truth_values(text[name]))
    unparsed = [name for name in unparsed if numbers[name].null_count() > text[name].null_count()]
    readings = _readings([text[name] for name in unparsed], na)
    for name in unparsed:
        if not (name in insist or readings[name].is_numeric()):
            del readings[name], numbers[name]
    marks = {best[0] for each in readings.values() if len(best := each.best_marks()) == 1}
    columns = [text[name] for name in numbers]
    if _matches([column.head(_HEAD_ROWS) for column in columns], _DECIMAL_POINT).any():
        marks.add(".")
    in_doubt = not (marks or decimal) and _points_may_group(columns, separator)
    if in_doubt and _matches(columns, _DECIMAL_POINT).any():
        marks, in_doubt = {"."}, False
    if not marks and usual is not None:
        marks = {usual}
    commas = decimal == "," or (decimal is None and "," in marks)
    known_mark = decimal or ("," if commas else "." if marks else None)
    if commas:
        notes.append(Decision("decimal", "Read commas as decimal marks", (Option("decimal"),)))
    if commas or in_doubt:
        readings |= _readings([text[name] for name in numbers if name not in readings], na)
    elif not any(reading.has_commas for reading in readings.values()):
        marks = {"."}
    for name, reading in readings.items():
        numbers[name] = _as_numbers(reading, decimal, marks, first_row)
    return _with_long_integers(text, numbers), known_mark


def filled(column: pl.Series) -> pl.Series:
    """Return whether each cell holds anything but a mark for a missing value."""
    if column.dtype != pl.String:
        return column.is_not_null()
    return ~column.str.strip_chars().str.to_lowercase().is_in(MISSING_MARKS).fill_null(True)


def zero_padded(frame: pl.DataFrame) -> list[str]:
    """Return the columns of codes such as 007, which are no quantities."""
    head = (frame.head(_HEAD_ROWS) if frame.height > _HEAD_ROWS else frame).get_columns()
    padded = list(compress(head, _matches(head, r"^\s*0\d\d+\s*$")))
    return [column.name for column in compress(padded, ~_matches(padded, r"[^\d\s]"))]


def _matches(columns: list[pl.Series], pattern: str) -> Array:
    """Return whether each column has a matching cell. They are joined, which is far quicker."""
    if not columns:
        return np.zeros(0, bool)
    found = pl.concat(columns, rechunk=True).str.contains(pattern).fill_null(False)
    return np.asarray(found.to_numpy().reshape(len(columns), -1).any(axis=1))


def _readings(columns: list[pl.Series], na: Sequence[str]) -> dict[str, _Reading]:
    if not columns:
        return {}
    rows = len(columns[0])
    cell = pl.first().str.strip_chars()
    text = pl.concat(columns, rechunk=True).alias("cell").to_frame()
    text = text.select(pl.when(~cell.str.to_lowercase().is_in(missing_marks(na))).then(cell))
    bare = (
        pl.first()
        .str.replace_all("−", "-", literal=True)
        .str.replace(rf"\s*{_SIGNS}\s*", "")
        .str.replace(r"^\((.*)\)$|^(.*\d)-$", "-$1$2")
        .str.replace(r"(?i)^([-+]?)inf(inity)?$", "${1}1e999")
    )
    parsed = text.select(bare).select(
        pl.when(pl.first().str.contains(pattern))
        .then(pl.first().str.replace_all(grouping, "").str.replace(",", ".", literal=True))
        .cast(pl.Float64, strict=False)
        .alias(mark)
        for mark, (pattern, grouping) in _SPELLINGS.items()
    )

    cells = text.to_series()
    signs = (cells.str.contains(sign, literal=True).fill_null(False) for sign in ",%")
    present, commas, percents = (
        each.to_numpy().reshape(len(columns), rows) for each in (cells.is_not_null(), *signs)
    )
    values = {each.name: each.to_numpy().reshape(len(columns), rows) for each in parsed}
    counts = {mark: (~np.isnan(each)).sum(axis=1).tolist() for mark, each in values.items()}
    sizes, has_commas = present.sum(axis=1).tolist(), np.asarray(commas.any(axis=1)).tolist()
    return {
        column.name: _Reading(
            column,
            present[at],
            {mark: each[at] for mark, each in values.items()},
            {mark: each[at] for mark, each in counts.items()},
            sizes[at],
            has_commas[at],
            percents[at],
        )
        for at, column in enumerate(columns)
    }


def _truth_values(column: pl.Series) -> pl.Series:
    words = column.str.strip_chars().str.to_lowercase()
    return words.replace_strict({"false": 0, "true": 1}, default=None, return_dtype=pl.Float64)


def _points_may_group(columns: list[pl.Series], separator: str | None) -> bool:
    """Return whether 51.695 could mean 51695: beside semicolons, or among whole numbers."""
    if separator in (None, ","):
        return False
    grouped = _matches(columns, r"^\s*-?[1-9]\d{0,2}\.\d{3}\s*$")
    return bool(
        (grouped if separator == ";" else grouped & _matches(columns, r"^\s*-?\d+\s*$")).any()
    )


def _as_numbers(
    reading: _Reading, decimal: str | None, file_marks: set[str], first_row: int
) -> pl.Series:
    text, by_mark = reading.text, reading.by_mark
    marks = [decimal] if decimal else reading.best_marks()
    if len(marks) == 2 and len(file_marks) == 1:
        marks = list(file_marks)
    if len(marks) == 2:
        differing = np.flatnonzero(
            (by_mark["."] < by_mark[","]) | (by_mark["."] > by_mark[","])
        ).tolist()
        if len(differing):
            raise InputError(
                f"Column {text.name!r} holds {text[differing[0]]!r}, where the mark could be a "
                "decimal one or a thousands separator. Say which is the decimal mark, with ",
                Option("decimal", "."),
                " or ",
                Option("decimal", ","),
            )
    numbers = by_mark[marks[0]]
    if reading.counts[marks[0]] < reading.cells:
        strays = np.flatnonzero(np.isnan(numbers) & reading.filled).tolist()
        hint: tuple[object, ...] = ()
        if strays[0] == len(text) - 1:
            hint = (" If that row is a total, use ", Option("skip_footer", 1), ".")
        elif first_row + strays[0] < 5:
            hint = (" If the table starts lower down, use ", Option("skip"), ".")
        raise InputError(
            f"Data row {first_row + strays[0] + 1:,} of column {text.name!r} holds "
            f"{text[strays[0]][:60]!r}, which is not a number. Correct the cell, have it read as "
            "missing with ",
            Option("na"),
            ", or set the column aside with ",
            Option("id"),
            ", ",
            Option("label"),
            " or ",
            Option("exclude"),
            ".",
            *hint,
        )
    if reading.percents.any():
        _require_no_fractions(reading, numbers)
    return pl.Series(text.name, numbers, nan_to_null=reading.cells < len(numbers))


def _require_no_fractions(reading: _Reading, numbers: Array) -> None:
    """Refuse a column with both 12% and 0.15, which could mean 15% or 0.15%."""
    fractions = np.flatnonzero(~reading.percents & (numbers != 0) & (np.abs(numbers) < 1)).tolist()
    if fractions:
        text = reading.text
        raise InputError(
            f"Column {text.name!r} holds both {text[int(reading.percents.argmax())]!r} and "
            f"{text[fractions[0]]!r}, which could be a fraction or a percentage. Write them all "
            "in one way."
        )


def _with_long_integers(
    text: dict[str, pl.Series], numbers: dict[str, pl.Series]
) -> dict[str, pl.Series]:
    """Parse as integers the columns too long for a float, such as nanosecond timestamps."""
    for name, column in numbers.items():
        known = column.drop_nulls() if column.has_nulls() else column
        if len(known) and abs(known[0]) > _EXACT_IN_FLOAT:
            whole = text[name].str.strip_chars().cast(pl.Int64, strict=False)
            if whole.null_count() == column.null_count():
                numbers[name] = whole
    return numbers
