"""Arrow files, and what Parquet files share with them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from eigenlens.data.stores import block_rows
from eigenlens.errors import InputError
from eigenlens.io.cells import POLARS_ERRORS, as_text
from eigenlens.io.table import WIDE_ROW_BYTES, ColumnSelection, Stretch, Table, distinct_names
from eigenlens.support.limits import COLUMNS, require_within
from eigenlens.support.messages import Decision

CELL_BYTES = 8
_HEAD_CELLS = 2**18


class StoredColumns:
    """The columns of an Arrow or Parquet file. Those of a pandas index come first, as text."""

    def __init__(self, schema: Any) -> None:
        stored = schema.names
        require_within(COLUMNS, len(stored))
        if not stored:
            raise InputError("It has no columns. Check how it was saved.")
        if len(set(stored)) < len(stored):
            raise InputError("Its column names repeat. Save it again with distinct ones.")
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        index = [name for name in index if name in stored]
        order = list(dict.fromkeys([*index, *stored]))
        self.stored = dict(zip(distinct_names(order), order, strict=True))
        self.row_names = list(self.stored)[: len(index)]
        self.head_rows = max(64, _HEAD_CELLS // len(order))
        self.is_wide = CELL_BYTES * len(order) >= WIDE_ROW_BYTES

    def chosen(self, choice: ColumnSelection) -> dict[str, str]:
        """Return the stored name of each selected column. The rows' names may be absent."""
        names = choice.spellings(list(self.stored), self.row_names)
        stored = dict(zip(names, self.stored.values(), strict=True))
        return {name: stored[name] for name in choice.names if name in stored}

    def frame(self, panels: Iterable[Any], stored: dict[str, str]) -> pl.DataFrame:
        """Return one frame from Arrow tables or batches that each hold some of the columns."""
        columns = {
            name: column
            for panel in panels
            for name, column in zip(panel.column_names, panel.columns, strict=True)
        }
        table = pa.table([columns[name] for name in stored.values()], list(stored))
        table.validate(full=True)  # Polars trusts the offsets that it is given
        return self.with_row_names(pl.DataFrame(table))

    def with_row_names(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not self.row_names:
            return frame
        return pl.DataFrame(
            [as_text(each) if each.name in self.row_names else each for each in frame]
        )

    def table(self, panels: Iterable[Any]) -> Table:
        return Table(self.frame(panels, self.stored), row_names=self.row_names)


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
            self._schema = StoredColumns(schema)
        self.is_wide = self._schema.is_wide
        self.size = 4.0 * path.stat().st_size  # it may be compressed

    @cached_property
    def likely_rows(self) -> float:
        return self.size / 4 / CELL_BYTES / len(self._schema.stored)

    def head(self) -> Table:
        rows = self._schema.head_rows
        with self._batches() as (schema, batches):
            return self._schema.table([next(_tables(batches, rows), schema.empty_table())])

    def whole(self) -> Table:
        with self._batches() as (schema, batches):
            return self._schema.table([pa.Table.from_batches(batches, schema)])

    def stretches(self, choice: ColumnSelection) -> list[Stretch]:
        return [Stretch()]

    def frames(self, choice: ColumnSelection, stretch: Stretch) -> Iterator[pl.DataFrame]:
        stored = self._schema.chosen(choice)
        with self._batches() as (schema, batches):
            for table in _tables(batches, block_rows(CELL_BYTES * len(schema))):
                yield self._schema.frame([table], stored)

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
