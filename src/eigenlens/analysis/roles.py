"""Which columns of a table are measurements, and which name or label its rows."""

import re

import numpy as np
import polars as pl

from eigenlens.analysis.dataset import Dataset, Roles, rescaled_weights, resolved
from eigenlens.arrays import as_source
from eigenlens.errors import InputError, listed
from eigenlens.sources.dense import Source
from eigenlens.tables.numbers import parse_numbers, zero_padded
from eigenlens.tables.table import Choice, Table, distinct_names

_ID_NAME = re.compile(r"(?i:(.*[ _.])?id)|.*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(r"(?i)index|row|no\.?|#|unnamed: 0|column 1")
_DATE_NAME = re.compile(r"(?i)(.*(?<!to)[ _.])?date")
_COUNTER_ROWS = 20  # in fewer, 1, 2, 3 may well be measurements


def assign_roles(
    table: Table,
    roles: Roles,
    decimal: str | None,
    decisions: list[str],
    *,
    transpose: bool = False,
    head_only: bool = False,
) -> tuple[Dataset, Choice]:
    """The table's dataset, and how to read more rows like these. With `head_only`, some follow."""
    frame = table.frame
    if frame.height == 0:
        raise InputError("The table has no rows of data. Check that the file was saved whole.")
    roles = resolved(roles, frame.columns)
    insist = [*roles.include, *filter(None, [roles.weight])]
    named = {roles.id, *roles.label, *roles.exclude}
    awaited = insist if head_only else []  # their values may come further down
    blank = [
        column.name
        for column in frame
        if column.null_count() == frame.height and column.name not in awaited
    ]
    free = frame.drop({*filter(None, named), *blank})
    numbers, decimal = _numeric_columns(free, insist, table.separator, decimal, decisions)
    blank += [name for name, column in numbers.items() if column.null_count() == frame.height]
    empty = dict.fromkeys(name for name in blank if name not in named and name not in awaited)
    if empty:
        decisions.append(f"Left out as empty: {listed(empty)}.")
    if faulty := [name for name in insist if name in empty or name not in numbers]:
        raise InputError(f"Column {faulty[0]!r} holds no numbers. Name another column.")
    numbers = {name: column for name, column in numbers.items() if name not in empty}
    codes = [name for name, column in numbers.items() if name not in insist and _is_code(column)]
    text = [name for name in free.columns if name not in numbers and name not in empty]
    id_column = roles.id or next(
        (name for name in text + codes if frame[name].n_unique() == frame.height), None
    )
    if id_column is not None and roles.id is None:
        decisions.append(f"{id_column!r} is the id of each row (--id overrides).")
    if labels := [name for name in text if name != id_column]:
        decisions.append(
            f"Set aside as labels, not measurements: {listed(labels)} (--include overrides)."
        )
    if codes:
        decisions.append(
            f"Set aside as ids, counters or dates: {listed(codes)} (--include overrides)."
        )

    weights = None
    if roles.weight is not None:
        given = numbers.pop(roles.weight).cast(pl.Float64).to_numpy()
        weights = None if head_only else rescaled_weights(given, roles.weight)
        decisions.append(f"Rows are weighted by {roles.weight!r}, rescaled to a mean of 1.")
    for name in codes:
        del numbers[name]
    measurements = pl.DataFrame(list(numbers.values()))
    if measurements.width == 0:
        raise InputError(
            f"No column holds measurements; the table has {listed(frame.columns)}. If they were "
            "split wrongly, name the separator with --sep; "
            "if they are numbers, name them with --include."
        )
    if not transpose:
        decisions.append(f"Analysed: {listed(measurements.columns, 12)} (--exclude overrides).")
    if not head_only and _ends_in_totals(measurements):
        decisions.append(
            "The last row is the sum of the others, and was analysed with them. If it is a total, "
            "delete it: it outweighs every real row."
        )
    aside = {*text, *codes, *roles.label}
    carried = [*filter(None, [id_column]), *(name for name in frame.columns if name in aside)]
    printable = {name: frame[name] for name in carried if not frame[name].dtype.is_nested()}
    choice = Choice(
        frame.columns, measurements.schema, list(printable), list(empty), roles.weight, decimal
    )
    if transpose:
        if weights is not None:
            raise InputError("--weight cannot be used with --transpose. Leave one of them out.")
        return _transposed(measurements, None if id_column is None else frame[id_column]), choice
    return Dataset(as_source(measurements), measurements.columns, True, printable, weights), choice


def _numeric_columns(
    frame: pl.DataFrame,
    insist: list[str],
    separator: str | None,
    decimal: str | None,
    notes: list[str],
) -> tuple[dict[str, pl.Series], str | None]:
    text = frame.select(pl.col(pl.String))
    parsed: dict[str, pl.Series] = {}
    if text.width:
        text = text.drop([name for name in zero_padded(text) if name not in insist])
    if text.width:
        parsed, decimal = parse_numbers(text, insist, decimal, separator, notes)
    numbers = {}
    for column in frame:
        if column.dtype.is_numeric() or (column.dtype == pl.Boolean and column.name in insist):
            numbers[column.name] = column
        elif column.name in parsed and (separator is not None or column.name in insist):
            numbers[column.name] = parsed[column.name]  # a typed table means its text as text
    return numbers, decimal


def _is_code(column: pl.Series) -> bool:
    """Whether it counts the rows, or holds whole numbers under a name such as `id` or `date`."""
    called_code = _ID_NAME.fullmatch(column.name) or _DATE_NAME.fullmatch(column.name)
    if not called_code and column[0] not in (0, 1):
        return False
    values = column.cast(pl.Float64).drop_nulls().to_numpy()
    if called_code:
        return bool((values == np.rint(values)).all())
    counts = len(values) == len(column) and (np.diff(values) == 1).all()
    return bool(counts and (len(values) >= _COUNTER_ROWS or _COUNTER_NAME.fullmatch(column.name)))


def _ends_in_totals(measurements: pl.DataFrame) -> bool:
    if measurements.height < 4:
        return False
    first = measurements.select(pl.nth(range(min(measurements.width, 20))).cast(pl.Float64))
    last, whole = first.tail(1).to_numpy(), first.sum().to_numpy()
    return bool(np.mean(np.isclose(2 * last, whole, rtol=1e-3, atol=0) & (last != 0)) > 0.5)


def _transposed(measurements: pl.DataFrame, ids: pl.Series | None) -> Dataset:
    """The id column names the measurements, and the header names the examples."""
    if ids is None:
        names = [f"x{at}" for at in range(measurements.height)]
    else:
        names = distinct_names(ids.cast(pl.String).fill_null(""))
    source = Source(measurements.to_numpy().T, names)
    return Dataset(source, names, True, {"id": pl.Series(measurements.columns)})
