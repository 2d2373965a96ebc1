"""Whether the first row of a text table names the columns."""

import re
from collections.abc import Sequence

import numpy as np

from eigenlens.errors import InputError
from eigenlens.tables.numbers import missing_marks

_MOST_COLUMNS = 300  # enough to judge by
_NUMERIC = re.compile(r"[-+−(]?[$€£¥]?\s?-?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s?[%$€£¥)]?")


def looks_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell.strip()) is not None


def is_header(first: list[str], body: list[list[str]], na: Sequence[str], notes: list[str]) -> bool:
    """Words over numbers are names. So are numbers, such as years, unlike those beneath them."""
    marks = missing_marks(na)
    body = [row[:_MOST_COLUMNS] for row in body if len(row) == len(first)]
    first = first[:_MOST_COLUMNS]
    numeric = [
        place
        for place in range(len(first))
        if 2 * sum(looks_numeric(row[place]) for row in body)
        > sum(row[place].lower() not in marks for row in body)
    ]
    tops = [place for place in numeric if first[place].lower() not in marks]
    if not tops or not all(looks_numeric(first[place]) for place in tops):
        return True
    row = np.array([_rough_value(first[place]) for place in tops])
    below = np.array([[_rough_value(cells[place]) for place in tops] for cells in body])
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    unlike = np.mean((row < 2 * low - high) | (row > 2 * high - low)) > 0.5
    blank_corner = not first[0] and all(cells[0] for cells in body)
    counts_up = _counts_up(row) and not any(map(_counts_up, below))
    if blank_corner or counts_up or (unlike and len(body) > 4 and (np.diff(row) > 0).all()):
        notes.append("Took the numbers in the first row as column names (--no-header overrides).")
        return True
    text = [place for place in range(len(first)) if place not in numeric]
    odd_label = any(_is_odd_label(first[place], [row[place] for row in body]) for place in text)
    if (unlike or odd_label) and len(body) > 4:
        raise InputError(
            "The first row holds numbers, but is unlike the rows below, so it could be names or "
            "data. Say which with --header or --no-header."
        )
    notes.append("Took the first row as data, since it holds numbers (--header overrides).")
    return False


def _counts_up(row: np.ndarray) -> bool:
    steps = np.diff(row)
    if len(row) < 3:
        return list(row) == [0, 1]  # pandas' names for two columns
    return bool(steps[0] != 0 and np.allclose(steps, steps[0], rtol=1e-6, atol=0))


def _is_odd_label(cell: str, below: list[str]) -> bool:
    return bool(cell) and cell not in below and 5 * len(set(below)) < len(below)


def _rough_value(cell: str) -> float:
    """Good enough to compare sizes, whichever mark is the decimal one."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan
