"""From a frame to a block: its chosen columns as numbers, with its labels beside them."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from eigenlens.data.arrays import as_block
from eigenlens.data.dense import Source
from eigenlens.errors import InputError, listed, quoted
from eigenlens.io.levels import coded_block
from eigenlens.io.numbers import (
    Parsed,
    Spelling,
    filled,
    numeric_text,
    parse_cells,
    without_codes,
    zero_padded,
)
from eigenlens.io.table import Codes, ColumnSelection, ReadOptions, Table, by_name
from eigenlens.support.messages import Option

FRAME = ""  # the one label of a raw block
_TEXT = (pl.String, pl.Categorical, pl.Enum)


def block_of(frame: pl.DataFrame, choice: ColumnSelection, first_row: int = 0) -> Source:
    if absent := set(choice.labels).difference(frame.columns):  # another file's row names
        blank = pl.Series(dtype=pl.String).extend_constant(None, frame.height)
        frame = frame.hstack([blank.alias(name) for name in absent])
    if choice.raw:
        source = Source(np.broadcast_to(False, (frame.height, 1)))
        source.labels = {FRAME: frame}
        return source
    columns = by_name(frame)
    for name in choice.empty:
        rows = filled(columns[name], choice.na).arg_true()
        if len(rows):
            raise InputError(
                f"Column {quoted(name)} is empty in the first rows, but not in data row "
                f"{first_row + rows[0] + 1:,}. Analyse it with ",
                Option("include"),
                ", or leave it out with ",
                Option("exclude"),
                ".",
            )
    numbers = {name: columns[name] for name in choice.numbers}
    if text := [each.cast(pl.String) for each in numbers.values() if type(each.dtype) in _TEXT]:
        numbers |= numeric_text(pl.DataFrame(text), choice.numbers, _spelling(choice), first_row)
    cells = pl.DataFrame(list(uncoded(numbers, choice.na, choice.codes).values()))
    source = coded_block(cells, columns, choice) if choice.variables else as_block(cells)
    source.labels = {name: columns[name] for name in choice.labels}
    return source


def no_rows(choice: ColumnSelection) -> Source:
    if choice.raw:
        return Source(np.empty((0, 1), bool))
    kinds = {str(kind): kind for kind in set(choice.numbers.values())}
    dtype = float if choice.variables else as_block(pl.DataFrame(schema=kinds)).dtype
    names = list(choice.variables or choice.numbers)
    source = Source(np.empty((0, len(names)), dtype), names)
    source.labels = dict.fromkeys(choice.labels)
    return source


def uncoded(numbers: dict[str, pl.Series], na: Sequence[str], codes: Codes) -> dict[str, pl.Series]:
    """Return the columns with null for the codes in `na`, and for their own `codes`."""
    if na:
        numbers = {name: without_codes(column, na) for name, column in numbers.items()}
    for code, names in codes:
        numbers = numbers | {
            name: without_codes(numbers[name], [code]) for name in names if name in numbers
        }
    return numbers


def parse_columns(
    table: Table, names: Sequence[str], insist: Collection[str], choice: ColumnSelection
) -> Parsed:
    """Return what numbers the named columns hold. In `insist`, any type may hold some."""
    every = by_name(table.frame)
    text, typed = [], {}
    for name in names:
        column, kind = every[name], every[name].dtype
        if kind.is_numeric() or (kind == pl.Boolean and name in insist):
            typed[name] = column
        elif kind == pl.Null:
            typed[name] = column.cast(pl.Float64)
        elif kind == pl.String:
            text.append(column)
        elif kind in _TEXT and name in insist:
            text.append(column.cast(pl.String).replace(table.codes.get(name, {})))
    parsed = parse_cells(text, insist, _spelling(choice))
    return parsed._replace(numbers=uncoded(parsed.numbers | typed, choice.na, ()))


def numeric_columns(
    table: Table,
    names: list[str],
    insist: list[str],
    options: ReadOptions,
    usual: str | None = None,
) -> tuple[dict[str, pl.Series], str | None]:
    """Return those of `names` that hold numbers or are in `insist`, and any decimal mark seen."""
    required, choice = set(insist), ColumnSelection(names, {}, decimal=usual)
    parsed = parse_columns(table, names, required, choice.spelled(table, options))
    codes = text_codes(table).difference(insist)
    names = [name for name in names if name in parsed.numbers and name not in codes]
    return parsed.checked(n for n in names if n in required or parsed.is_numeric(n)), parsed.mark


def text_codes(table: Table) -> set[str]:
    """Return the columns of digits that are meant as text.

    They have leading zeros, or are text in a format that has a type for numbers.
    """
    frame = table.frame
    text = [frame.to_series(at) for at, kind in enumerate(frame.dtypes) if type(kind) is pl.String]
    text = [each for each in text if len(each) and not re.search(r"[^\d\s]", each[0] or "")]
    if not text:  # the first cell rules most columns out, and each search takes Polars a while
        return set()
    codes = set(zero_padded(pl.DataFrame(text)))
    if not table.separator:
        codes.update(each.name for each in text if each.count() and _all_digits(each))
    return codes


def every_column(head: Table) -> ColumnSelection:
    """Select every column but the rows' names. Each must hold numbers."""
    frame = head.frame
    columns = [name for name in frame.columns if name not in head.row_names]
    names = without_trailing(head, columns)
    insist = [each.name for each in frame if each.dtype == pl.Boolean or not each.count()]
    numbers, mark = numeric_columns(head, names, insist, ReadOptions())
    if words := [name for name in names if name not in numbers]:
        raise InputError(
            f"Every column is fitted, and these hold no plain numbers: {listed(words)}. Use "
            "eigenlens.analyze, which sets them aside, or pass a lazy frame without them, such as "
            "polars.scan_csv(path).drop(...)."
        )
    return ColumnSelection(
        columns, {name: column.dtype for name, column in numbers.items()}, decimal=mark
    ).spelled(head, ReadOptions())


def without_trailing(head: Table, names: list[str]) -> list[str]:
    """Return the names without the empty column that a separator at the end of each line makes."""
    is_unnamed = head.separator and names[-1:] == [f"column {head.frame.width}"]
    return names[:-1] if is_unnamed and not head.frame[:, -1].count() else names


def _spelling(choice: ColumnSelection) -> Spelling:
    return Spelling(choice.separator, choice.given_decimal, choice.decimal, choice.na)


def _all_digits(column: pl.Series) -> bool:
    return bool(column.str.contains(r"^\d+$").all())
