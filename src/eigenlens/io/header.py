"""Whether the first row of a text table names the columns."""

import re

import numpy as np

from eigenlens.errors import InputError
from eigenlens.io.numbers import missing_marks
from eigenlens.io.table import ReadOptions, matches
from eigenlens.support.messages import Decision, Option

_MOST_COLUMNS = 300  # enough to judge by
_NUMERIC = re.compile(r"[-+−(]?[$€£¥]?\s?-?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s?[%$€£¥)]?")


def looks_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell.strip()) is not None


def is_header(
    first: list[str], body: list[list[str]], options: ReadOptions, notes: list[Decision]
) -> bool:
    """Return whether the first row holds names: words, or numbers unlike those beneath them."""
    marks = missing_marks(options.na)
    body = [row[:_MOST_COLUMNS] for row in body if len(row) == len(first)]
    if options.names and 2 * sum(map(bool, matches(options.names, first))) >= len(options.names):
        return True
    first = first[:_MOST_COLUMNS]
    numeric = [
        place
        for place in range(len(first))
        if 2 * sum(looks_numeric(row[place]) for row in body or [first])
        > sum(row[place].lower() not in marks for row in body or [first])
    ]
    filled = [place for place in numeric if first[place].lower() not in marks]
    tops = [place for place in filled if looks_numeric(first[place])]
    if 2 * len(tops) <= len(filled):
        return True
    has_words = len(tops) < len(filled)
    verdict: bool | None = False
    if body and options.names is None:
        with np.errstate(all="ignore"):
            verdict = _are_names(first, body, numeric, tops)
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
    row = np.array([_rough_value(first[place]) for place in tops])
    below = np.array([[_rough_value(cells[place]) for place in tops] for cells in body])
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
        return (
            True if (below != np.rint(below)).mean() > 0.5 or np.ptp(row) < 2 * len(row) else None
        )
    text = [place for place in range(len(first)) if place not in numeric]
    unlike_label = any(
        _is_unlike_labels(first[place], [row[place] for row in body]) for place in text
    )
    return None if unlike or unlike_label else False


def _are_years(values: np.ndarray) -> bool:
    return bool(
        (
            np.isnan(values) | ((values >= 1900) & (values <= 2100) & (values == np.rint(values)))
        ).all()
    )


def _counts_up(row: np.ndarray) -> bool:
    steps = np.diff(row)
    if len(row) < 3:
        return list(row) == [0, 1]  # pandas' names for two columns
    return bool(steps[0] != 0 and np.allclose(steps, steps[0], rtol=1e-6, atol=0))


def _is_unlike_labels(cell: str, below: list[str]) -> bool:
    return bool(cell) and cell not in below and 5 * len(set(below)) < len(below)


def _rough_value(cell: str) -> float:
    """Return a cell's value, well enough to compare sizes under either decimal mark."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan
