"""Which columns of a table are measurements, and which name or label its rows."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from eigenlens.data.dense import Source
from eigenlens.errors import InputError, listed
from eigenlens.io.blocks import block_of, numeric_columns
from eigenlens.io.dataset import Dataset, Roles, rescaled_weights, resolved
from eigenlens.io.schema import Schema
from eigenlens.io.table import ColumnSelection, ReadOptions, Table, by_name
from eigenlens.io.totals import Totals
from eigenlens.support.messages import Decision, Option

_ID_NAME = re.compile(r"(?i:(.*[ _.])?id)|.*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(r"(?i)index|row|(.*[ _])?(no|nr)\.?|#|serial.*|unnamed: 0|column 1")
_DATE_NAME = re.compile(r"(?i)(.*(?<!to)[ _.])?date")
_CLASS_NAME = re.compile(r"(?i)(.*[ _.])?(class|label|target|group|type|category|species|code|y)")
_COUNTER_ROWS = 20  # in fewer, 1, 2, 3 may well be measurements
_TIMESTAMPS = 10**9  # seconds since 1970 may rise by 1 too
_SERIAL_ROWS, _SERIAL_START = 5, 100  # but hardly 101, 102, 103
_MOST_CLASSES = 12
_HEAD_ROWS = 200


def assign_roles(
    table: Table,
    roles: Roles,
    options: ReadOptions,
    decisions: list[Decision],
    *,
    transpose: bool = False,
    head_only: bool = False,
) -> tuple[Dataset, ColumnSelection, str | None]:
    """Return the dataset, the selection that reads more rows like it, and the weight column.

    With `head_only`, the table is only the first rows of the data.
    """

    def decide(kind: str, verdict: str, names: Collection[str], *options: Option) -> None:
        if names:
            decisions.append(Decision(kind, f"{verdict}: {listed(names)}", options, tuple(names)))

    frame = table.frame
    if frame.height == 0:
        raise InputError("The table has no rows of data. Check that the file was saved whole.")
    roles = resolved(roles, frame.columns)
    columns = by_name(frame)
    insist = [*roles.include, *filter(None, [roles.weight])]
    named = {roles.id, *roles.label, *roles.exclude}
    free = [name for name in columns if name not in named]
    numbers, mark = numeric_columns(table, free, insist, options, decisions)
    awaited = set(insist if head_only else ())  # their values may come further down
    empty = {
        name: None
        for name in free
        if name not in awaited and numbers.get(name, columns[name]).null_count() == frame.height
    }
    decide("empty", "Left out as empty", empty)
    if faulty := [name for name in insist if name in empty or name not in numbers]:
        raise InputError(f"Column {faulty[0]!r} holds no numbers. Name another column.")
    numbers = {name: column for name, column in numbers.items() if name not in empty}
    forced = set(insist)
    codes = [
        name for name, column in numbers.items() if name not in forced and _is_code(column, table)
    ]
    text = [name for name in free if name not in numbers and name not in empty]
    nested = [name for name in text if columns[name].dtype.is_nested()]
    decide("lists", "Left out, as their cells hold lists", nested, Option("label"))
    text = [name for name in text if name not in nested]
    id_column = roles.id or next(
        (name for name in text + codes if columns[name].n_unique() == frame.height), None
    )
    if id_column is not None and roles.id is None:
        role = "names the measurements" if transpose else "is the id of each row"
        decisions.append(Decision("id", f"{id_column!r} {role}", (Option("id"),), (id_column,)))
    labels = [name for name in text if name != id_column]
    decide("labels", "Set aside as labels, not measurements", labels, Option("include"))
    decide("codes", "Set aside as ids, counters or dates", codes, Option("include"))

    weights = None
    if roles.weight is not None:
        given = numbers.pop(roles.weight).cast(pl.Float64).to_numpy()
        weights = None if head_only else rescaled_weights(given, roles.weight)
        said = f"Rows are weighted by {roles.weight!r}, rescaled to a mean of 1"
        decisions.append(Decision("weight", said, (Option("weight"),), asked=True))
    for name in codes:
        del numbers[name]
    if not numbers:
        raise InputError(
            f"No column holds measurements; the table has {listed(frame.columns)}. If they were "
            "split wrongly, name the separator with ",
            Option("sep"),
            "; if they are numbers, name them with ",
            Option("include"),
            "; if they are lists, give each entry a column.",
        )
    aside = {*text, *codes, *roles.label}
    carried = list(
        dict.fromkeys([*filter(None, [id_column]), *filter(aside.__contains__, columns)])
    )
    choice = ColumnSelection(
        [name for name in columns if name not in table.row_names],
        {name: column.dtype for name, column in numbers.items()},
        carried,
        [name for name in empty if name not in table.row_names],
        mark,
        options.na,
    )
    block = block_of(
        pl.DataFrame(list((columns | numbers).values())), choice._replace(empty=(), na=())
    )
    ignored = [
        name for name in columns if name not in numbers and name not in aside and name != id_column
    ]
    schema = Schema(
        labels=carried,
        ignored=ignored,
        na=list(options.na),
        header=table.has_header,
        separator=table.separator or "",
        decimal=mark or "",
        id=id_column or "",
    )
    dataset = Dataset(block, list(numbers), schema, weights, kept=roles.include)
    if transpose:
        return dataset, choice, None
    said = f"Analysed: {listed(numbers, 12)}"
    decisions.append(Decision("analysed", said, (Option("exclude"),), tuple(numbers)))
    classes = [name for name in _class_codes(block, list(numbers)) if name not in forced]
    said = "Analysed, but with so few whole numbers they may be class codes"
    decide("classes", said, classes, Option("label"))
    if not head_only:
        totals = Totals()
        totals.add(block, (column[-1] for column in block.labels.values()))
        decisions += totals.notes()
    return dataset, choice, roles.weight


def _is_code(column: pl.Series, table: Table) -> bool:
    """Return whether a column names or counts the rows, or is of integers and called `id`."""
    name = column.name
    if name in table.row_names:
        return True
    called_code = _ID_NAME.fullmatch(name) or _DATE_NAME.fullmatch(name)
    first = column[0]
    if not called_code and (first is None or column[-1] != first + (len(column) - 1) or first % 1):
        return False
    values = column.cast(pl.Float64).drop_nulls().to_numpy()
    if called_code:
        return bool((values == np.rint(values)).all())
    if first >= _TIMESTAMPS:
        return False
    least = _SERIAL_ROWS if first >= _SERIAL_START else _COUNTER_ROWS
    counts = len(values) == len(column) > 1 and (np.diff(values) == 1).all()
    return bool(counts and (len(values) >= least or _COUNTER_NAME.fullmatch(name)))


def _class_codes(block: Source, names: list[str]) -> list[str]:
    """Return the columns of few distinct integers. If many are, as in a survey, go by name."""
    head = block.cells(slice(0, _HEAD_ROWS)).astype(float)
    small = np.flatnonzero(
        (np.isnan(head) | ((head == np.rint(head)) & (np.abs(head) < 100))).all(axis=0)
    )
    if len(small) > max(_MOST_CLASSES, len(names) / 2):
        small = np.array([at for at in small if _CLASS_NAME.fullmatch(names[at])], int)
    found = []
    for at in small[:100]:
        values = np.unique(block.cells(columns=slice(at, at + 1)))
        values = values[~np.isnan(values)]
        few = 2 <= len(values) <= min(_MOST_CLASSES, block.shape[0] / 3)
        if few and (values == np.rint(values)).all():
            found.append(names[at])
    many = len(found) > len(names) / 2
    return [name for name in found if not many or _CLASS_NAME.fullmatch(name)]
