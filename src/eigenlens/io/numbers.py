"""Columns of text as numbers, however the numbers are spelled."""

from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from eigenlens.errors import InputError, quoted
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array

MISSING_MARKS = (
    *("na", "n/a", "n.a.", "(na)", "<na>", "nan", "null", "none", "missing"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
)
NARROW = {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,+-%$<>()"} | {"−": "-"}

_FILLERS = "*.…-–—_?:#"  # a cell of nothing but these is missing
_SIGNS = r"[$€£¥%]"
_LIMIT = r"^[<>≤≥]=?\s*"
_MAYBE_NUMBER = r"(?i)^[\W\d]*\d[\d.,．，'’\s]*([ed][-+−]?\d+)?\W*$|^\W*inf(inity)?$"
_SPELLINGS = {  # by decimal mark: a whole number, and the marks that group its thousands
    ".": (
        r"^[-+]?([1-9]\d{0,2}(\d?,\d{2})*([,'’\s]\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?$",
        r"[,'’\s]",
    ),
    ",": (r"^[-+]?([1-9]\d{0,2}([.'’\s]\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?$", r"[.'’\s]"),
}
_DECIMAL_POINT = r"^[^.,]*\.(\d{1,2}|\d{4,})([eE].*)?\s*$|^\s*-?(0|\d{4,})?\.\d"
_EXACT_IN_FLOAT = 2.0**53
HEAD_ROWS = 200


class Reading(NamedTuple):
    """One column of text, parsed under both decimal marks."""

    text: pl.Series
    filled: Array
    by_mark: dict[str, Array]  # NaN where a cell is missing, or no number under that mark
    counts: dict[str, int]  # of the numbers
    cells: int  # that are not missing
    limits: int  # numbers such as <0.5
    has_commas: bool
    percents: Array  # whether each cell has that sign
    marks: Sequence[str] = ()  # that are still possible, given the other columns

    @property
    def numbers(self) -> Array:
        return self.by_mark[self.marks[0]]

    @property
    def count(self) -> int:  # type: ignore[override]
        return max(self.counts.values())

    def best_marks(self) -> list[str]:
        return [mark for mark, count in self.counts.items() if count == self.count]

    def is_plain(self) -> bool:
        """Return whether each cell is a number that says all there is to say of it."""
        remarkable = self.limits or self.percents.any() or self.ambiguous_rows()
        return self.counts[self.marks[0]] == self.cells and not remarkable

    def ambiguous_rows(self) -> list[int]:
        """Return the rows whose value depends on a decimal mark that is still open."""
        if len(self.marks) == 1:
            return []
        point, comma = self.by_mark.values()
        return np.flatnonzero((point < comma) | (point > comma)).tolist()


class Spelling(NamedTuple):
    separator: str | None  # of the text file, if it is one
    decimal: str | None = None  # the mark, if it is known
    usual: str | None = None  # the mark to take where the cells leave it open
    na: Sequence[str] = ()  # further marks for a missing value


class Parsed(NamedTuple):
    """Columns as numbers, with nothing refused yet."""

    numbers: dict[str, pl.Series]  # null where a cell is missing, or no number
    readings: dict[str, Reading]  # of the columns that hold more than plain numbers
    mark: str | None  # the decimal mark, if it is known

    def is_numeric(self, name: str) -> bool:
        if reading := self.readings.get(name):
            return bool(holds_numbers(reading.cells, reading.count, reading.limits))
        return name in self.numbers

    def checked(self, names: Iterable[str], first_row: int = 0) -> dict[str, pl.Series]:
        """Return the named columns, refusing a word or an ambiguous number in any of them."""
        numbers = {name: self.numbers[name] for name in names}
        for name, reading in self.readings.items():
            if name in numbers:
                _require_numbers(reading, first_row)
        return numbers


def holds_numbers(cells: Array | int, numbers: Array | int, limits: Array | int) -> Array | bool:
    """Return whether columns with these counts are numeric. Limits alone, as in `<18`, are not."""
    return (2 * numbers >= cells) & ((numbers > limits) | (cells == 0))


def missing_marks(na: Sequence[str]) -> list[str]:
    return [*MISSING_MARKS, *(mark.strip().lower() for mark in na)]


def is_missing(cell: str, na: Sequence[str] = ()) -> bool:
    text = cell.strip().lower()
    return not text.strip(_FILLERS) or text in missing_marks(na)


def filled(column: pl.Series, na: Sequence[str] = ()) -> pl.Series:
    """Return whether each cell holds anything but a mark for a missing value."""
    if column.dtype != pl.String:
        return column.is_not_null()
    marks = "|".join(map(pl.escape_regex, missing_marks(na)))
    pattern = rf"(?i)^\s*({marks}|[{pl.escape_regex(_FILLERS)}]*)\s*$"
    return ~column.str.contains(pattern).fill_null(True)


def codes_among(na: Sequence[str]) -> list[float]:
    """Return the missing-value marks that are numbers, so that -999 also matches -999.0."""
    return pl.Series(na, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()


def without_codes(column: pl.Series, na: Sequence[str]) -> pl.Series:
    if not na or not column.dtype.is_numeric():
        return column
    kind = pl.Float32 if column.dtype == pl.Float32 else pl.Float64  # which rounds -99.99
    coded = column.cast(kind).is_in(pl.Series(codes_among(na), dtype=kind).implode())
    return column.clone().scatter(coded.arg_true(), None) if coded.any() else column


def numeric_text(
    frame: pl.DataFrame,
    insist: Collection[str],
    spelling: Spelling,
    first_row: int = 0,
) -> dict[str, pl.Series]:
    """Parse the text columns that hold numbers or are in `insist`.

    A word in a column that is mostly numbers is an error, or it would quietly become a label.
    """
    parsed, codes = parse_cells(frame.get_columns(), insist, spelling), zero_padded(frame)
    names = [
        name
        for name in frame.columns
        if name in insist or (parsed.is_numeric(name) and name not in codes)
    ]
    return parsed.checked(names, first_row)


def parse_cells(columns: list[pl.Series], insist: Collection[str], spelling: Spelling) -> Parsed:
    """Parse what numbers there are in columns of text. In `insist`, truth values are numbers."""
    decimal, na = spelling.decimal, spelling.na
    text = {column.name: column for column in columns}
    numbers = {name: column.cast(pl.Float64, strict=False) for name, column in text.items()}
    unparsed = [name for name in text if numbers[name].null_count() > text[name].null_count()]
    required = [name for name in unparsed if name in insist]
    for name in compress(required, _matches([text[name] for name in required], "(?i)true|false")):
        if numbers[name].drop_nulls().is_in([0.0, 1.0]).all():
            numbers[name] = numbers[name].fill_null(_truth_values(text[name]))
    unparsed = [name for name in unparsed if numbers[name].null_count() > text[name].null_count()]
    readings = _readings([text[name] for name in unparsed], na)
    so_far = Parsed(numbers, readings, None)
    numeric = [name for name in text if name in insist or so_far.is_numeric(name)]
    spelled = [readings[name] for name in numeric if name in readings]
    columns, has_commas = [text[name] for name in numeric], any(r.has_commas for r in spelled)
    marks, in_doubt = _marks_shown(columns, spelled, spelling)
    commas = decimal == "," or (decimal is None and "," in marks)
    known_mark = decimal or ("," if commas else "." if marks else None)
    if commas or in_doubt:
        readings |= _readings([text[name] for name in numeric if name not in readings], na)
    elif not has_commas:
        marks = {"."}
    for name, reading in readings.items():
        own = [decimal] if decimal else reading.best_marks()
        own = list(marks) if len(own) == 2 and len(marks) == 1 else own
        readings[name] = reading = reading._replace(marks=own)
        has_gaps = reading.counts[own[0]] < len(reading.text)
        numbers[name] = pl.Series(name, reading.numbers, nan_to_null=has_gaps)
    return Parsed(_with_long_integers(text, numbers), readings, known_mark)


def _marks_shown(
    columns: list[pl.Series], spelled: list[Reading], spelling: Spelling
) -> tuple[set[str], bool]:
    """Return the decimal marks that the columns show, and whether points may group thousands."""
    marks = {best[0] for each in spelled if len(best := each.best_marks()) == 1}
    if _matches([column.head(HEAD_ROWS) for column in columns], _DECIMAL_POINT).any():
        marks.add(".")
    if marks:
        return marks, False
    in_doubt = not spelling.decimal and _points_may_group(columns, spelling.separator)
    is_open = in_doubt or any(reading.has_commas for reading in spelled)
    if is_open and _matches(columns, _DECIMAL_POINT).any():  # only then are all rows searched
        return {"."}, False
    return set(spelling.usual or ""), in_doubt


def mark_decisions(mark: str | None) -> list[Decision]:
    if mark != ",":
        return []
    return [Decision("decimal", "Read commas as decimal marks", (Option("decimal"),))]


def zero_padded(frame: pl.DataFrame) -> list[str]:
    """Return the columns of codes such as 007, which are no quantities."""
    head = (frame.head(HEAD_ROWS) if frame.height > HEAD_ROWS else frame).get_columns()
    padded = list(compress(head, _matches(head, r"^\s*0\d\d+\s*$")))
    return [column.name for column in compress(padded, ~_matches(padded, r"[^\d\s]"))]


def _matches(columns: list[pl.Series], pattern: str) -> Array:
    """Return whether each column has a matching cell. They are joined, which is far quicker."""
    if not columns:
        return np.zeros(0, bool)
    found = pl.concat(columns, rechunk=True).str.contains(pattern).fill_null(False)
    return np.asarray(found.to_numpy().reshape(len(columns), -1).any(axis=1))


def _readings(columns: list[pl.Series], na: Sequence[str]) -> dict[str, Reading]:
    if not columns:
        return {}
    shape = len(columns), len(columns[0])
    if shape[0] > 1 and shape[0] * shape[1] > 2**20:  # joined, they would take much memory
        half = shape[0] // 2
        return _readings(columns[:half], na) | _readings(columns[half:], na)
    cells = pl.concat(columns, rechunk=True)
    present = filled(cells, na)
    likely = (present & cells.str.contains(_MAYBE_NUMBER)).fill_null(False)
    places = np.flatnonzero(likely.to_numpy())
    values = {mark: np.full(shape, np.nan) for mark in _SPELLINGS}
    below, limits, commas, percents = signs = [np.zeros(shape, bool) for _ in range(4)]
    if len(places):  # labels have none
        for whole, own in zip(
            [*values.values(), *signs], _spelled(cells.filter(likely)), strict=True
        ):
            whole.flat[places] = own.to_numpy()
    for each in values.values():
        each[below] /= 2  # the usual stand-in for a result below the detection limit
    counts = {mark: (~np.isnan(each)).sum(axis=1).tolist() for mark, each in values.items()}
    is_filled = present.to_numpy().reshape(shape)
    sizes, bounds, has_commas = (each.sum(axis=1).tolist() for each in (is_filled, limits, commas))
    return {
        column.name: Reading(
            column,
            is_filled[at],
            {mark: each[at] for mark, each in values.items()},
            {mark: each[at] for mark, each in counts.items()},
            sizes[at],
            bounds[at],
            bool(has_commas[at]),
            percents[at],
        )
        for at, column in enumerate(columns)
    }


def _spelled(cells: pl.Series) -> list[pl.Series]:
    """Return the cells' values by each decimal mark, and which have `<`, a limit, `,` and `%`."""
    text = cells.alias("cell").str.strip_chars().str.replace_many(NARROW)
    bare = (
        pl.first()
        .str.replace(_LIMIT, "")
        .str.replace(r"([.,]\d+)\s?\*{1,3}$", "$1")  # the stars of a test's significance
        .str.replace(rf"\s*{_SIGNS}\s*", "")
        .str.replace(r"^\((.*)\)$|^(.*\d)-$", "-$1$2")
        .str.replace(r"(?i)^([-+]?)inf(inity)?$", "${1}1e999")
        .str.replace("[dD]", "e")  # Fortran's exponent
    )
    parsed = (
        text.to_frame()
        .select(bare)
        .select(
            pl.when(pl.first().str.contains(pattern))
            .then(pl.first().str.replace_all(grouping, "").str.replace(",", ".", literal=True))
            .cast(pl.Float64, strict=False)
            .alias(mark)
            for mark, (pattern, grouping) in _SPELLINGS.items()
        )
    )
    return [*parsed, *(text.str.contains(sign) for sign in ("^[<≤]", _LIMIT, ",", "%"))]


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


def _require_numbers(reading: Reading, first_row: int) -> None:
    text, numbers = reading.text, reading.numbers
    if differing := reading.ambiguous_rows():
        raise InputError(
            f"Column {quoted(text.name)} holds {quoted(text[differing[0]])}, where the mark could "
            "be a decimal one or a thousands separator. Say which is the decimal mark, with ",
            Option("decimal", "."),
            " or ",
            Option("decimal", ","),
        )
    if reading.counts[reading.marks[0]] < reading.cells:
        stray = int((np.isnan(numbers) & reading.filled).argmax())
        hint: tuple[object, ...] = ()
        if stray == len(text) - 1:
            hint = (" If that row is no data, use ", Option("skip_footer", 1), ".")
        elif first_row + stray < 20:
            hint = (
                " If that row belongs to the header, count its rows with ",
                Option("header_rows"),
                ". If it is a setting above the table, count the lines there with ",
                Option("skip"),
                ".",
            )
        raise InputError(
            f"Data row {first_row + stray + 1:,} of column {quoted(text.name)} holds "
            f"{quoted(text[stray][:60])}, which is not a number. Correct the cell, have it read as "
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
    if reading.percents.any() and (fractions := are_fractions(numbers) & ~reading.percents).any():
        raise mixed_percentages(
            text.name, text[int(reading.percents.argmax())], numbers[fractions][0]
        )


def are_fractions(numbers: Array) -> Array:
    return np.asarray((numbers != 0) & (np.abs(numbers) < 1))


def mixed_percentages(name: str, percentage: str, fraction: float) -> InputError:
    """Return the error for a column with both 12% and 0.15, which could mean 15% or 0.15%."""
    return InputError(
        f"Column {quoted(name)} holds both {quoted(percentage)} and '{fraction:g}', which could be "
        "a fraction or a percentage. Write them all in one way."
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
