"""Settings such as `Sample,ABC` above a table, where neither a gap nor a width parts the two."""

import re
from collections.abc import Callable
from itertools import takewhile

from eigenlens.errors import InputError, quoted
from eigenlens.io.header import Body, looks_numeric
from eigenlens.io.numbers import is_missing
from eigenlens.io.table import ReadOptions
from eigenlens.support.messages import Option

_UNIT = re.compile(
    r"(?i)\s*([(\[].*[)\]]|[%°].*|deg\w*|[pnuµμmckg]?(m|s|g|l|v|a|w|j|n|k|hz|pa|ev|mol|au|sec)|"
    r"\S{1,4}(/\S{1,4}|\^?-\d)|min|h|a\.u\.|pp[mb]|cps|counts?|seconds?|volts?|-?)\s*"
)


def below_settings(rows: list[list[str]], lines: Callable[[int], int], options: ReadOptions) -> int:
    """Return the position of the first row below the names and values that `rows` start with.

    `lines` counts the file's lines above each row.
    """
    pairs = list(takewhile(lambda row: _is_pair(row, options), rows))
    if len(pairs) > len(rows) - 2:  # the table's own rows start with a word too
        first = next((at for at, row in enumerate(pairs) if _are_names(row[:2])), len(pairs))
        rest = takewhile(lambda row: not any(map(looks_numeric, row)), pairs[first:])
        pairs = pairs[: first + len(list(rest))]
    count = len(pairs)
    if not 0 < count < len(rows) or len({row[0] for row in pairs}) < count:
        return 0
    top = rows[count]
    body = Body.of([row for row in rows[count + 1 :] if len(row) == len(top)], options.na)
    if len(body.words(top)) == len(body.numeric) > 1 and any(top[2:]):
        return count  # the header of a wider table, to whose width they were padded
    if count == 1 or 1 not in body.numeric or any(any(row[2:]) for row in rows[count:]):
        return 0
    return _header_among([[*row, ""][:2] for row in pairs], 0 in body.numeric, lines, options)


def _header_among(
    pairs: list[list[str]],
    has_numeric_keys: bool,
    lines: Callable[[int], int],
    options: ReadOptions,
) -> int:
    """Return where a table of two columns starts, given the rows of text above its numbers."""
    at = len(pairs) - 1
    if all(map(_UNIT.fullmatch, pairs[at])) and _are_names(pairs[at - 1]):
        at -= 1
    elif not _are_names(pairs[at]):  # the table has no header, unless the last rows are data
        is_dated = re.match(r"\d+[-/:]\d", pairs[at][1])
        return len(pairs) if is_dated or (has_numeric_keys and _is_setting(*pairs[0])) else 0
    if at == 0 or any(_is_setting(*row) for row in pairs[:at]):
        return at
    if options.header_rows is not None or options.header is False:
        return 0
    raise InputError(
        f"The columns' names could start with {quoted(pairs[at][0])}, below lines of settings, or "
        f"with {quoted(pairs[0][0])}, above lines that describe them. Say which with ",
        Option("skip", lines(at)),
        " or ",
        Option("header_rows", len(pairs)),
        ".",
    )


def _is_pair(row: list[str], options: ReadOptions) -> bool:
    return _is_name(row[0]) and row[0] not in options.na and not any(row[2:])


def _is_setting(name: str, value: str) -> bool:
    """Return whether a pair is unlike a header or its units, as `Scans,32` is."""
    return name.endswith(":") or not (_is_name(value) or is_missing(value, ()))


def _are_names(cells: list[str]) -> bool:
    return len(set(cells)) == 2 and all(map(_is_name, cells))


def _is_name(cell: str) -> bool:
    """Return whether a cell has a letter, and is no number, date or mark of a missing value."""
    return bool(re.search(r"[^\W\d]", cell)) and not (
        looks_numeric(cell) or is_missing(cell, ()) or re.match(r"\d+[-/.:]\w+[-/.:]", cell)
    )
