"""Which rows at the top of a text table are its header, and the names that they give."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, takewhile
from typing import NamedTuple

import numpy as np

from eigenlens.errors import InputError, listed
from eigenlens.io.numbers import NARROW, is_missing
from eigenlens.io.table import ReadOptions, matches
from eigenlens.support.messages import Decision, Option
from eigenlens.support.text import counted

_MOST_COLUMNS = 300  # enough to judge by
_MOST_ROWS = 8  # in a header
_NUMERIC = re.compile(
    r"[<>≤≥]?=?\s?[-+−(]?[$€£¥]?\s?-?[.,]?\d[\d.,'\s]*([eEdD][-+]?\d+)?\s?[%$€£¥)]?"
    r"|[-+−]?\d*[.,]\d+\s?\*{1,3}"  # with the stars of a test's significance
)
_KEY = re.compile(r"\d{4}|\d+[-/.]\d+[-/.]\d+")  # as in a date
_CODE = re.compile(r"\d{0,2}(\.0+)?")
_RULE = re.compile(r"[-=_:+]*[-=_]{2}[-=_:+]*")  # drawn beneath the names
_MARKER = re.compile(r"[#%]|~\w+|\w+:")  # starts a header's line, and names no column
_NARROWED = str.maketrans(NARROW)


def looks_numeric(cell: str) -> bool:
    cell = cell if cell.isascii() else cell.translate(_NARROWED)
    return _NUMERIC.fullmatch(cell.strip()) is not None


class Body(NamedTuple):
    """What a table's rows of data are like."""

    numeric: list[int]  # the positions of the columns of numbers, among the first few hundred
    na: Sequence[str]

    @classmethod
    def of(cls, rows: list[list[str]], na: Sequence[str]) -> "Body":
        def is_numeric(cells: tuple[str, ...]) -> bool:
            with suppress(ValueError):  # far quicker, where all are plain numbers
                if math.isfinite(sum(map(float, cells))) and looks_numeric(cells[0]):
                    return True
            others = [cell for cell in cells if not looks_numeric(cell)]
            return len(cells) - len(others) > sum(not is_missing(cell, na) for cell in others)

        columns = zip(*(row[:_MOST_COLUMNS] for row in rows), strict=True)
        return cls([at for at, cells in enumerate(columns) if is_numeric(cells)], na)

    def filled(self, row: list[str]) -> list[str]:
        """Return what a row holds in the columns of numbers."""
        cells = (row[at] for at in self.numeric if at < len(row))
        return [cell for cell in cells if not is_missing(cell, self.na)]

    def words(self, row: list[str]) -> list[str]:
        return [cell for cell in self.filled(row) if not looks_numeric(cell)]


def unmarked(names: list[str], width: int) -> list[str]:
    """Return a header without a first cell such as `#` or `~A`, if the rows lack one for it."""
    return names[1:] if len(names) > width and _MARKER.fullmatch(names[0]) else names


def header_of(
    rows: list[list[str]], width: int, options: ReadOptions, notes: list[Decision]
) -> tuple[list[str], int]:
    """Return the columns' names, and the number of rows that the header takes."""
    names, below = list(rows[0]), rows[1:]
    names[0] = names[0].removeprefix("# ")  # as NumPy writes it
    count = 0 if options.header is False else options.header_rows
    if len(names) == width - 1 and any(any(cells[width - 1 :]) for cells in below) and count != 0:
        names = ["", *names]
        said = "The header is one name short, so the first column was taken for R's row names"
        notes.append(Decision("header", said, (Option("sep"), Option("header", False))))
    names += [""] * (width - len(names))
    full = [row for row in below if len(row) == len(names)]
    body = Body.of(full or [names], options.na)
    if count is None:
        count = int(options.header or _is_header(names, full, body, options, notes))
        if count and (further := _further_rows(names, below, body, options)):
            count += further
            first = (next(filter(None, row))[:30] for row in rows[1:count])
            said = (
                f"Took {counted(count, 'row')} for the header, the lower starting {listed(first)}"
            )
            notes.append(Decision("header", said, (Option("header_rows"),)))
    if count > len(rows):
        raise InputError(f"It has only {len(rows):,} rows. Lower ", Option("header_rows"), ".")
    return _joined([names, *rows[1:count]], body) if count else [""] * width, count


def _further_rows(names: list[str], rows: list[list[str]], body: Body, options: ReadOptions) -> int:
    """Return how many rows below the names hold units, descriptions, further levels or codes."""
    data = rows[min(_MOST_ROWS, len(rows) // 2) :]
    if not (data and body.numeric):
        return int(bool(rows) and _is_rule(rows[0]))
    needs_level = not _are_distinct(names, body)

    def is_further(place: int) -> bool:
        row, is_level = rows[place], needs_level and place == 0
        cells, words = body.filled(row), body.words(row)
        if _is_rule(row):
            return True
        if options.transposed and not is_level:
            return False  # such rows label the examples
        if 2 * len(words) > len(cells):
            return len(words) > 1 or len(words) == len(cells)
        if not cells:  # pandas names the index in a row of its own
            return place > 0 and _is_word(row[0]) and not any(row[1:])
        if is_level and len(row) == len(names):
            years, below = _values(cells[bool(names[0]) :]), _values(_numbers_in(data, body))
            if len(years) and _are_years(years) and not _are_years(below):
                return True
        return _is_row_of_codes(row, data, body)

    return len(list(takewhile(is_further, range(min(_MOST_ROWS, len(rows) - 1)))))


def _is_rule(row: list[str]) -> bool:
    return all(map(_RULE.fullmatch, filter(None, row))) and 2 * row.count("") <= len(row)


def _is_word(cell: str) -> bool:
    return bool(cell) and not re.search(r"\d", cell)


def _numbers_in(rows: list[list[str]], body: Body) -> list[str]:
    return [cell for row in rows for cell in body.filled(row)]


def _is_row_of_codes(row: list[str], data: list[list[str]], body: Body) -> bool:
    """Return whether a row holds small whole numbers under a title, both unlike the data's."""
    title, cells = row[0], body.filled(row)
    if not all(map(_CODE.fullmatch, cells[1:] or cells)):  # the first may be the title
        return False
    has_keys = all(_KEY.search(each[0]) or looks_numeric(each[0]) for each in data)
    is_title = _is_word(title) and not is_missing(title, body.na)
    is_unlike_keys = has_keys and (is_title or not title)
    has_own_colon = title.endswith(":") and not data[0][0].endswith(":")
    numbers = _numbers_in(data, body)
    is_alike = 4 * sum(bool(_CODE.fullmatch(cell)) for cell in numbers) >= 3 * len(numbers)
    return (is_unlike_keys or has_own_colon) and not is_alike


def _are_distinct(names: list[str], body: Body) -> bool:
    """Return whether most columns of numbers have a name of their own."""
    own = [names[at] for at in body.numeric if at]
    return 4 * len(set(own) - {""}) > 3 * len(own) or not own


def _joined(rows: list[list[str]], body: Body) -> list[str]:
    """Return the names in the first row, joined with those below if they are not distinct."""
    names, *lower = (row + [""] * (len(rows[0]) - len(row)) for row in rows)
    names = list(names)
    for row in lower:
        if row[0] and not any(row[1:]):
            names[0] = row[0]
        elif not (_are_distinct(names, body) or _is_rule(row)):
            if _are_distinct(row, body) and "" in names[1:]:
                spread = [""] * len(names)  # titles over some of the columns
            else:  # a name that spans columns may be written once
                spread = [names[0], *accumulate(names[1:], _or_left)]
            names = [
                name if own in ("", name) else f"{name} {own}".strip()
                for name, own in zip(spread, row, strict=False)
            ]
    return names


def _or_left(left: str, name: str) -> str:
    return name or left


def _is_header(
    first: list[str], rows: list[list[str]], body: Body, options: ReadOptions, notes: list[Decision]
) -> bool:
    """Return whether the first row holds names: words, or numbers unlike those beneath them."""
    if options.names and 2 * sum(map(bool, matches(options.names, first))) >= len(options.names):
        return True
    first, rows = first[:_MOST_COLUMNS], [row[:_MOST_COLUMNS] for row in rows]
    filled = [place for place in body.numeric if not is_missing(first[place], options.na)]
    tops = [place for place in filled if looks_numeric(first[place])]
    if 2 * len(tops) <= len(filled):
        return True
    has_words = len(tops) < len(filled)
    verdict: bool | None = False
    if rows and options.names is None:
        with np.errstate(all="ignore"):
            verdict = _are_names(first, rows, body.numeric, tops)
    if has_words and verdict is False:
        whole = all(first[place].isdigit() for place in tops)
        verdict = whole or None
    elif has_words:
        verdict = True
    if verdict is None:
        raise InputError(
            "The first row holds numbers, but is unlike the rows below, so it could be names or "
            "data. Say which with ",
            Option("header", True),
            " or ",
            Option("header", False),
            ".",
        )
    if not (verdict and has_words):
        said = "Took the first row as data, since it holds numbers"
        if verdict:
            said = "Took the numbers in the first row as column names"
        notes.append(Decision("header", said, (Option("header", not verdict),)))
    return verdict


def _are_names(
    first: list[str], body: list[list[str]], numeric: list[int], tops: list[int]
) -> bool | None:
    """Return whether the first row's numbers, at `tops`, are names, or None if it is unclear."""
    row = _values([first[place] for place in tops])
    below = np.array([_values([cells[place] for place in tops]) for cells in body])
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    reach = high - low if len(body) > 4 else 20 * np.fmax(np.abs(low), np.abs(high))
    unlike = np.mean((row < low - reach) | (row > high + reach)) > 0.5
    row_names = 0 not in numeric or all(cells[0].isdigit() for cells in body)
    blank_corner = not first[0] and row_names and len({cells[0] for cells in body}) == len(body)
    counts_up = _counts_up(row) and not any(map(_counts_up, below))
    years = len(set(row)) == len(row) > 1 and _are_years(row) and not _are_years(below)
    if blank_corner or counts_up or (unlike and (years or (np.diff(row) > 0).all())):
        return True
    if years:
        is_close = np.ptp(row) < 2 * len(row)
        return True if is_close or (below != np.rint(below)).mean() > 0.5 else None
    text = [place for place in range(len(first)) if place not in numeric]
    unlike_label = any(
        _is_unlike_labels(first[place], [row[place] for row in body]) for place in text
    )
    return None if unlike or unlike_label else False


def _are_years(values: np.ndarray) -> bool:
    return bool(np.isin(values[~np.isnan(values)], np.arange(1900, 2101)).all())


def _counts_up(row: np.ndarray) -> bool:
    steps = np.diff(row)
    if len(row) < 3:
        return list(row) == [0, 1]  # pandas' names for two columns
    return bool(steps[0] != 0 and np.allclose(steps, steps[0], rtol=1e-6, atol=0))


def _is_unlike_labels(cell: str, below: list[str]) -> bool:
    return bool(cell) and cell not in below and 5 * len(set(below)) < len(below)


def _values(cells: list[str]) -> np.ndarray:
    return np.array([_rough_value(cell) for cell in cells])


def _rough_value(cell: str) -> float:
    """Return a cell's value, well enough to compare sizes under either decimal mark."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan
