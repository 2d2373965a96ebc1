"""Any input as the table that the estimators FAMD, MCA and CA take."""

import copy
from collections.abc import Collection
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from eigenlens.data.arrays import require_table
from eigenlens.data.chunked import Data, naming
from eigenlens.data.coded import Coded, encoded, level_name
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.data.indexes import index_of
from eigenlens.errors import InputError, InputTypeError, listed, quoted
from eigenlens.io.inputs import Opened, open_data
from eigenlens.io.new_rows import matched, options_for
from eigenlens.io.schema import Schema
from eigenlens.io.table import ColumnSelection, ReadOptions, Table, matches
from eigenlens.io.training_data import WHOLE_BYTES
from eigenlens.support.messages import Option
from eigenlens.support.precision import Array
from eigenlens.support.text import suggestion

_HEAD_ROWS = 1000


def open_variables(
    X: Any, kind: str, named: Any = (), missing: str = "impute"
) -> tuple[Data, Schema | None]:
    """Return the table that the method `kind` fits, with its schema if its columns have names.

    `named` has the names or the places of columns whose numbers are levels.
    """
    if kind != "ca" and (cells := _mixed_cells(X)) is not None:
        places = range(cells.shape[1]) if kind == "mca" else _places(named, Columns(cells.shape[1]))
        X = _of_cells(cells, places)
    found = _opened(X, ReadOptions())
    if isinstance(found, Data):
        data, schema = coded_matrix(found, kind, named), None
    else:
        data, schema = _of_table(found, kind, named, missing)
    return _with_index(data, X), schema


def matched_variables(
    X: Any, columns: Columns, schema: Schema | None, categories: list[int] | None
) -> Data:
    """Return a model's columns of new rows. `categories` are their places, or None for CA."""
    if schema is None or (categories is not None and _mixed_cells(X) is not None):
        if categories is None:
            return open_variables(X, "ca")[0]
        is_other = getattr(X, "shape", ())[1:] not in ((), (columns.width,))  # refused later
        return open_variables(X, "famd", () if is_other else categories)[0]
    options = options_for(columns, schema, ReadOptions())
    return _with_index(matched(_opened(X, options), columns, schema, options), X)


def _opened(X: Any, options: ReadOptions) -> Opened:
    """Open an input. A pandas frame's index comes off first, and `_with_index` puts it back."""
    is_frame = index_of(X) is not None and X.ndim == 2
    return open_data(X.reset_index(drop=True) if is_frame else X, options, [])


def _with_index(data: Data, X: object) -> Data:
    if isinstance(data, Source):
        data.index = index_of(X)
    return data


def coded_matrix(data: Data, kind: str, named: Any) -> Data:
    """Return a matrix with the `named` columns as categories or, for MCA, all of them."""
    if kind == "ca":
        return data
    if data.density is not None:
        raise InputTypeError(
            f"{kind.upper()} takes a dense table of levels, and not sparse data. For sparse counts "
            "or indicator columns, use CA."
        )
    width, places = data.columns.width, _places(named, data.columns)
    if kind == "mca":
        guessed, places = [at for at in range(width) if at not in places], list(range(width))
        data = data.through(partial(_whole_numbers, guessed), data.columns)
    places += getattr(data, "levels", ())
    return data.through(partial(Coded.of, categories=places), data.columns)


def _whole_numbers(columns: list[int], block: Source) -> Source:
    if block.dtype.kind == "f":
        head = block.cells(slice(0, _HEAD_ROWS))[:, columns]
        with np.errstate(invalid="ignore"):
            if len(faults := np.flatnonzero((head % 1 > 0).any(axis=0))):
                raise _fractions([columns[at] for at in faults.tolist()])
    return block


def _fractions(columns: list[Any]) -> InputError:
    return InputError(
        f"MCA takes categories, and these columns hold fractions: {listed(columns)}. Use FAMD, "
        "which takes measurements too. If the numbers are levels, name the columns in ",
        Option("categorical"),
        ".",
    )


def _of_table(found: Any, kind: str, named: Any, missing: str) -> tuple[Data, Schema | None]:
    from eigenlens.io.blocks import block_of

    if not isinstance(found, Table) and found.is_smaller(WHOLE_BYTES):
        found = found.whole()
    head = found if isinstance(found, Table) else found.head()
    names = [name for name in head.frame.columns if name not in head.row_names]
    require_table((head.frame.height, len(names)))
    chosen = [names[at] for at in _places(named, Columns(len(names), tuple(names)))]
    with naming(getattr(found, "name", None)):
        choice = _selection(head, names, kind, chosen)
    if head.separator and missing != "impute":  # else it is a level either way
        choice = choice._replace(na=("NA",))
    data = block_of(head.frame, choice) if head is found else found.parts(choice, keep=True)
    if not head.has_header:
        return data.through(_unnamed, Columns(data.columns.width)), None
    return data, Schema(
        labels=list(choice.labels),
        na=list(choice.na),
        separator=head.separator or "",
        decimal=choice.decimal or "",
        categories=[name for name in choice.variables if name not in choice.numbers],
    )


def _unnamed(block: Source) -> Source:
    block = copy.copy(block)
    block.columns = Columns(block.shape[1])
    return block


def _selection(head: Table, names: list[str], kind: str, chosen: list[str]) -> ColumnSelection:
    """Select every column: as numbers, as a category, or for CA as the name of the row."""
    import polars as pl

    from eigenlens.io.blocks import numeric_columns, without_trailing
    from eigenlens.io.levels import is_date_or_list

    frame, columns, names = head.frame, names, without_trailing(head, names)
    schema = frame.schema
    types = {name: schema[name] for name in names if name not in chosen}
    free = [name for name, own in types.items() if own.is_numeric() or head.separator]
    numbers: dict[str, Any] = {}
    if kind == "mca":
        mark = None
        if fractions := [name for name in free if _has_fractions(frame[name].head(_HEAD_ROWS))]:
            raise _fractions(fractions)
    else:
        insist = [name for name, own in types.items() if own == pl.Boolean and kind == "ca"]
        numbers, mark = numeric_columns(head, free + insist, insist, ReadOptions())
        # "None" marks a missing number only among numbers.
        numbers = {
            name: column
            for name, column in numbers.items()
            if column.count() or not frame[name].cast(str).str.contains("(?i)none").any()
        }
    if kind == "ca" and not numbers:
        raise InputError("CA takes a table of counts. For a table of categories, use MCA.")
    odd = [name for name in types if name not in numbers and is_date_or_list(frame[name])]
    if odd and kind != "ca":
        raise InputTypeError(
            f"These columns hold dates, times or lists: {listed(odd)}. Drop them, turn them into "
            "numbers, or name them in ",
            Option("categorical"),
            ".",
        )
    return ColumnSelection(
        columns,
        {name: numbers[name].dtype for name in names if name in numbers},
        [name for name in names if name not in numbers],
        decimal=mark,
        variables=() if kind == "ca" else names,
    ).spelled(head, ReadOptions())


def _has_fractions(column: Any) -> bool:
    numbers = column.cast(float, strict=False).drop_nans()
    return bool(2 * numbers.count() > column.count() and (numbers % 1 > 0).any())


def _places(named: Any, columns: Columns) -> list[int]:
    names = [str(name) for name in columns.names or ()]

    def place(given: Any) -> int:
        if isinstance(given, Integral) and -columns.width <= int(given) < columns.width:
            return int(given) % columns.width
        if (name := matches([given], names)[0]) is None:
            advice = suggestion(str(given), names) if names else "Give its place, counting from 0."
            raise InputError(
                Option("categorical"), f" names {quoted(given)}, which is no column. {advice}"
            )
        return names.index(name)

    return [place(given) for given in ([named] if np.isscalar(named) else named)]


def _mixed_cells(X: Any) -> Array | None:
    """Return an array or a list of rows as cells, if any of them may be text."""
    if isinstance(X, list | tuple) and X and isinstance(X[0], list | tuple):
        X = np.array(X, object)
    is_mixed = isinstance(X, np.ndarray) and X.ndim == 2 and X.size and X.dtype.kind in "OUT"
    return X if is_mixed else None


def _of_cells(cells: Array, categories: Collection[int]) -> Coded:
    """Return cells of any type, with these columns and those that hold text as categories."""
    values, levels = [], {}
    for at, column in enumerate(cells.T):
        names = [level_name(cell) for cell in column.tolist()]
        if at not in categories:
            try:
                values.append(np.array([float(name or "nan") for name in names]))
                continue
            except ValueError:
                pass
        codes, levels[at] = encoded(names)
        values.append(codes)
    return Coded(values, None, levels)
