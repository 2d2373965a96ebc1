"""Users' data frames as tables: one in memory, or many from an iterable, a query or Dask."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eigenlens.data.chunked import ChunkedSource
from eigenlens.data.dense import Source
from eigenlens.data.frames import column_values, is_frame, is_plain
from eigenlens.data.lists import list_matrix
from eigenlens.errors import InputError
from eigenlens.io.blocks import block_of, no_rows
from eigenlens.io.lists import expanded, expanded_like
from eigenlens.io.table import ColumnSelection, Table, distinct_names
from eigenlens.support.forks import require_polars_threads
from eigenlens.support.messages import Decision

_SHORT_COLUMN = 4096


class Frames:
    """A table whose blocks, in `raw`, are data frames. `first` is the first that has rows."""

    name: str | None = None

    def __init__(self, raw: ChunkedSource, first: Any) -> None:
        self._raw, self._head = raw, of_frame(first, is_part=True)

    def is_smaller(self, size: int) -> bool:
        return False

    def whole(self) -> Table:
        pieces = (
            block for piece in self._raw.local_pieces() for block in piece.read(*piece.inputs)
        )
        frames = [of_frame(block, is_part=True).frame for block in pieces]
        return replace(self._head, frame=pl.concat(frames, how="diagonal_relaxed"))

    def head(self) -> Table:
        return self._head

    def parts(self, choice: ColumnSelection, *, keep: bool = False) -> ChunkedSource:
        parts = self._raw.reading(partial(_blocks, choice))
        parts.describe(no_rows(choice))
        return parts

    def late_notes(self) -> list[Decision]:
        return []


def _blocks(
    choice: ColumnSelection, read: Callable[..., Iterable[Any]], *inputs: Any
) -> Iterator[Source]:
    for block in read(*inputs):
        if not is_frame(block):
            raise InputError(
                "It is no data frame, and the first block is. Give blocks of one kind."
            )
        table = _as_stored(block, is_part=True)
        frame = expanded_like(table.frame, choice)
        frame.columns = choice.spellings(frame.columns, table.row_names)
        yield block_of(frame, choice)


def of_frame(data: Any, *, is_part: bool = False) -> Table:
    """Return a data frame as a table, sharing its numbers. A meaningful pandas index is first."""
    table = _as_stored(data, is_part=is_part)
    frame = expanded(table.frame, table.notes)
    if table.axes and frame is not table.frame:
        import pandas

        axes = (table.axes[0], pandas.Index(frame.columns[len(table.row_names) :]))
        table = replace(table, has_header=True, axes=axes)
    return replace(table, frame=frame)


def _as_stored(data: Any, *, is_part: bool) -> Table:
    require_polars_threads()
    if isinstance(data, pl.DataFrame):
        frame = data.clone()
        frame.columns = distinct_names(data.columns)
        if any(isinstance(kind, pl.BaseExtension) for kind in frame.dtypes):
            frame = pl.DataFrame(list(map(_without_extension, frame)))
        return Table(frame)
    keys: dict[object, pl.Series] = {}
    has_header, axes, is_pandas = True, None, nw.dependencies.is_pandas_dataframe(data)
    own = data.columns.tolist() if is_pandas else nw.from_native(data, eager_only=True).columns
    if is_pandas:
        index = data.index
        axes = None if is_part else (index.copy(deep=True), data.columns.copy(deep=True))
        counts = (
            index.dtype.kind in "iu" if is_part else index.equals(data.reset_index(drop=True).index)
        )
        if list(index.names) != [None] or not counts:
            keys[index.name or "index"] = pl.Series(list(map(str, index)), dtype=pl.String)
        has_header, own = own != list(range(len(own))), distinct_names(own)
    names = distinct_names([*keys, *own])
    row_names, names = names[: len(keys)], names[len(keys) :]
    columns = _plain_columns(data, names) if is_pandas else {}
    if len(columns) < len(names):
        frame = nw.from_native(data.set_axis(own, axis=1) if is_pandas else data, eager_only=True)
        for stored, name in zip(own, names, strict=True):
            if name not in columns:
                columns[name] = pl.Series(name, _cells_of(frame[stored], is_part))
    table = pl.DataFrame(
        [*map(pl.Series.alias, keys.values(), row_names), *map(columns.get, names)]
    )
    return Table(table, row_names=row_names, has_header=has_header, axes=axes)


def _without_extension(column: pl.Series) -> pl.Series:
    if not isinstance(column.dtype, pl.BaseExtension):
        return column
    from eigenlens.io.arrow_types import converters

    table = column.to_frame().to_arrow()
    return converters(table.schema)[column.name](table[0]).alias(column.name)


def _plain_columns(data: Any, names: list[str]) -> dict[str, pl.Series]:
    """Return a short pandas frame's NumPy columns, taken by type: far quicker than singly."""
    places, rows = defaultdict(list), len(data)
    for at, kind in enumerate(data.dtypes.tolist() if rows < _SHORT_COLUMN else ()):
        if is_plain(kind):
            places[kind].append(at)
    found = {}
    for own in places.values():
        alike = data if len(own) == len(names) else data.take(own, axis=1)
        joined = pl.Series(alike.to_numpy().ravel("F"))
        for count, at in enumerate(own):
            found[names[at]] = joined.slice(count * rows, rows).alias(names[at])
    return found


def _cells_of(column: Any, is_part: bool) -> Any:
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        values = column_values(column)
        if values.itemsize <= 8 or not column.dtype.is_integer():
            return values
        missing = np.isnan(values)  # Polars has nulls in place of such long floats
        whole = np.where(missing, 0, values).astype(
            np.uint64 if column.dtype == nw.UInt64 else np.int64
        )
        return pl.Series(whole).scatter(np.flatnonzero(missing), None)
    native = column.to_native()
    is_pandas = nw.dependencies.is_pandas_series(native)
    kind: Any
    if is_pandas and native.dtype == "category":
        levels = [str(level) for level in native.cat.categories]
        # An Enum is quicker, but those of two parts could not be joined.
        kind = pl.Categorical if is_part else pl.Enum(list(dict.fromkeys(levels)))
        return pl.Series([*levels, None], dtype=kind).gather(native.cat.codes.to_numpy())
    if column.dtype == nw.String and not (is_pandas and native.dtype == object):  # it may be mixed
        return pl.Series(column.to_arrow())
    if (matrix := list_matrix(column)) is not None:
        return pl.Series(matrix)
    missing, cells = column.is_null().to_list(), column.to_list()
    cells = [None if absent else cell for absent, cell in zip(missing, cells, strict=True)]
    if column.dtype in (nw.Categorical, nw.Enum):
        kind = pl.Categorical
    elif column.dtype != nw.String and all(
        cell is None or isinstance(cell, Real | Decimal) for cell in cells
    ):
        return column_values(column)
    elif not all(missing) and all(isinstance(cell, list | np.ndarray | None) for cell in cells):
        texts = [None if cell is None else list(map(str, cell)) for cell in cells]
        return pl.Series(texts, dtype=pl.List(pl.String))
    else:
        kind = pl.String
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=kind)
