"""Arrow files, and what Parquet files share with them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from eigenlens.data.stores import block_rows
from eigenlens.errors import InputError
from eigenlens.io.arrow_types import converters
from eigenlens.io.cells import POLARS_ERRORS, as_text
from eigenlens.io.lists import entries_among, expanded, expanded_like
from eigenlens.io.table import (
    WIDE_ROW_BYTES,
    ColumnSelection,
    Stretch,
    Table,
    by_name,
    distinct_names,
)
from eigenlens.support.limits import COLUMNS, require_within
from eigenlens.support.messages import Decision

CELL_BYTES = 8
_HEAD_CELLS = 2**18


class StoredColumns:
    """The columns of an Arrow or Parquet file. Those of a pandas index come first, as text."""

    def __init__(self, schema: Any, rows: Callable[[], int], entries: Callable[[], float]) -> None:
        """Read a schema. If needed, `rows` counts the rows and `entries` the values in one."""
        stored = schema.names
        require_within(COLUMNS, len(stored))
        if not stored:
            raise InputError("It has no columns. Check how it was saved.")
        if len(set(stored)) < len(stored):
            raise InputError("Its column names repeat. Save it again with distinct ones.")
        described = schema.pandas_metadata or {}
        levels = described.get("index_columns", ())
        index = [name for name in levels if name in stored]
        order = list(dict.fromkeys([*index, *stored]))
        self.stored = dict(zip(distinct_names(order), order, strict=True))
        self.row_names = list(self.stored)[: len(index)]
        self._serials = None  # a RangeIndex, of which pandas stores only the ends
        if len(levels) == 1 and isinstance(level := levels[0], dict) and level.get("name"):
            name, serials = str(level["name"]), range(level["start"], level["stop"], level["step"])
            if name not in self.stored and len(serials) == rows():  # else it was filtered since
                self._serials, self.row_names = serials, [name]
        self.converters = converters(schema, described.get("columns", ()))
        kinds: dict[str, Any] = dict(zip(stored, schema.types, strict=True))
        self.lists = [
            name
            for name, own in self.stored.items()
            if getattr(kinds[own], "storage_type", kinds[own]).num_fields
        ]
        self.width = max(len(order), int(entries()) if self.lists else 0)
        self.head_rows = max(64, _HEAD_CELLS // self.width)
        self.is_wide = CELL_BYTES * len(order) >= WIDE_ROW_BYTES

    def chosen(self, choice: ColumnSelection) -> dict[str, str]:
        """Return the stored name of each selected column. The rows' names may be absent."""
        entries = entries_among(choice.columns, self.lists)
        plain = [name for name in self.stored if name not in entries]
        names = choice.spellings([*plain, *chain(*entries.values())], self.row_names)
        stored = {name: self.stored[own] for name, own in zip(names, plain, strict=False)}
        wanted = choice.names
        lists = [name for name, own in entries.items() if not set(own).isdisjoint(wanted)]
        return {name: stored[name] for name in wanted if name in stored} | {
            name: self.stored[name] for name in lists
        }

    def frame(self, panels: Iterable[Any], stored: dict[str, str], start: int) -> pl.DataFrame:
        """Return the rows from `start` on, from Arrow tables that each hold some of the columns."""
        columns = {
            name: column
            for panel in panels
            for name, column in zip(panel.column_names, panel.columns, strict=True)
        }
        table = pa.table([columns[name] for name in stored.values()], list(stored))
        table.validate(full=True)  # Polars trusts the offsets that it is given
        converted = {
            name: self.converters[own](table[name]).alias(name)
            for name, own in stored.items()
            if own in self.converters
        }
        frame = pl.DataFrame(table.drop_columns(list(converted)) if converted else table)
        if converted:
            every = by_name(frame) | converted
            frame = pl.DataFrame([every[name] for name in stored])
        return self.with_row_names(frame, start)

    def with_row_names(self, frame: pl.DataFrame, start: int) -> pl.DataFrame:
        if not self.row_names:
            return frame
        columns = frame.get_columns()
        if self._serials is not None:
            columns.insert(0, pl.Series(self.row_names[0], self._serials[start:][: frame.height]))
        return pl.DataFrame(
            [as_text(each) if each.name in self.row_names else each for each in columns]
        )

    def table(self, frame: pl.DataFrame) -> Table:
        notes: list[Decision] = []
        return Table(expanded(frame, notes) if self.lists else frame, notes, None, self.row_names)

    def first_rows(self, panels: Iterable[Any]) -> Table:
        return self.table(self.frame(panels, self.stored, 0))

    def parts(
        self, blocks: Iterable[Iterable[Any]], choice: ColumnSelection, start: int
    ) -> Iterator[pl.DataFrame]:
        """Yield the selected columns of each block of panels."""
        stored = self.chosen(choice)
        for panels in blocks:
            frame = self.frame(panels, stored, start)
            start += frame.height
            del panels
            yield expanded_like(frame, choice) if self.lists else frame
            del frame  # before the next is read


@contextmanager
def readable(path: Path, kind: str) -> Iterator[None]:
    with path.open("rb"):  # Python's errors name the cause more plainly
        pass
    try:
        yield
    except InputError:
        raise
    except pa.ArrowMemoryError as error:
        raise InputError(
            f"It is damaged, or a batch of it outgrows the memory ({error})."
        ) from None
    except (pa.ArrowException, OSError, ValueError, *POLARS_ERRORS) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(
            f"It is not a whole {kind} file ({error}). Copy or save it again."
        ) from None


class ArrowFile:
    """A file in Feather or in Arrow's stream format, which is read a batch at a time."""

    rows = None

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self.notes: list[Decision] = []
        with self._batches() as (schema, _):
            self._schema = StoredColumns(schema, self._count_rows, self._entries)
        self.is_wide = self._schema.is_wide
        self.size = 4.0 * path.stat().st_size  # it may be compressed

    @cached_property
    def likely_rows(self) -> float:
        return self.size / 4 / CELL_BYTES / self._schema.width

    def head(self) -> Table:
        rows = self._schema.head_rows
        with self._batches() as (schema, batches):
            return self._schema.first_rows([next(_tables(batches, rows), schema.empty_table())])

    def whole(self) -> Table:
        with self._batches() as (schema, batches):
            return self._schema.first_rows([pa.Table.from_batches(batches, schema)])

    def stretches(self, choice: ColumnSelection) -> list[Stretch]:
        return [Stretch()]

    def frames(self, choice: ColumnSelection, stretch: Stretch) -> Iterator[pl.DataFrame]:
        with self._batches() as (_, batches):
            tables = _tables(batches, block_rows(CELL_BYTES * self._schema.width))
            yield from self._schema.parts(zip(tables), choice, 0)

    def _count_rows(self) -> int:
        with self._batches() as (_, batches):
            return sum(map(len, batches))

    def _entries(self) -> float:
        with self._batches() as (_, batches):
            return next(
                (each.get_total_buffer_size() / 4 / len(each) for each in batches if len(each)), 0
            )

    @contextmanager
    def _batches(self) -> Iterator[tuple[Any, Iterator[Any]]]:
        with readable(self._path, "Arrow"), pa.OSFile(str(self._path)) as file:
            is_stream = file.read(6) != b"ARROW1"
            file.seek(0)
            if is_stream:
                reader = pa.ipc.open_stream(file)
                yield reader.schema, iter(reader)
            else:
                reader = pa.ipc.open_file(file)
                yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))


def _tables(batches: Iterable[Any], rows: int) -> Iterator[Any]:
    """Yield the batches joined or cut into tables of about this many rows."""
    held, count = [], 0
    for batch in batches:
        batch.validate()
        for start in range(0, len(batch), rows):
            held.append(batch.slice(start, rows))
            count += len(held[-1])
            if 2 * count > rows:
                yield pa.Table.from_batches(held)
                held, count = [], 0
    if held:
        yield pa.Table.from_batches(held)
