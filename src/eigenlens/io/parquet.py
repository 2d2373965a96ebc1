"""Parquet files, whole or a few row groups at a time."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from eigenlens.data.stores import block_rows
from eigenlens.io.arrow import CELL_BYTES, StoredColumns, readable
from eigenlens.io.arrow_types import TEXTS
from eigenlens.io.table import ColumnSelection, Stretch, Table, picked
from eigenlens.support.messages import Decision

_COLUMN_BYTES = 2**22  # what the reader holds of a column at most: a dictionary and a page or two
_READER_BYTES = 2**26


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self.notes: list[Decision] = []
        with self._opened() as file:
            metadata, schema = file.metadata, file.schema_arrow
            self._schema = StoredColumns(
                schema, lambda: metadata.num_rows, lambda: _entries(metadata)
            )
            self._group_rows = [
                metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)
            ]
            self._texts = {field.name for field in schema if field.type in TEXTS}
        self.is_wide = self._schema.is_wide
        self.rows = self.likely_rows = sum(self._group_rows)
        self.size: float = self.rows * self._schema.width * CELL_BYTES
        # Arrow takes four times as long over each column, but Polars reads whole row groups.
        self._suits_polars = self.is_wide and not self._schema.converters
        is_block = self.rows <= block_rows(CELL_BYTES * self._schema.width)
        self._is_one_wide_block = self._suits_polars and is_block and not self._schema.lists

    def head(self) -> Table:
        if self.rows <= self._schema.head_rows:
            return self.whole()
        if self._is_one_wide_block:
            return self._schema.table(
                self._by_polars(self._schema.stored)[: self._schema.head_rows]
            )
        group = next(at for at, count in enumerate(self._group_rows) if count)
        rows = self._schema.head_rows
        panels = _panels(self._schema.stored, self._group_rows[group])
        with self._opened() as file:
            return self._schema.first_rows(
                [next(file.iter_batches(rows, [group], each)) for each in panels]
            )

    def whole(self) -> Table:
        if self._suits_polars:
            return self._schema.table(self._by_polars(self._schema.stored))
        with self._opened() as file:
            return self._schema.first_rows([file.read()])

    def stretches(self, choice: ColumnSelection) -> list[Stretch]:
        """Return runs of whole row groups, since a reader cannot start in the middle of one."""
        most = block_rows(CELL_BYTES * len(choice.names))
        runs: list[Stretch] = []
        row = 0
        for group, rows in enumerate(self._group_rows):
            if runs and row + rows - runs[-1].start <= most:
                start, _, groups = runs.pop()
                runs.append(Stretch(start, row + rows - start, (*groups, group)))
            else:
                runs.append(Stretch(row, rows, (group,)))
            row += rows
        return [run for run in runs if run.rows]

    def frames(self, choice: ColumnSelection, stretch: Stretch) -> Iterator[pl.DataFrame]:
        rows, groups = stretch.rows or 0, list(stretch.groups)
        step = block_rows(CELL_BYTES * len(choice.names))
        stored = self._schema.chosen(choice)
        if self._is_one_wide_block:
            yield self._by_polars(stored)
            return
        panels = _panels(stored, rows)
        # Text that is fitted by level stays codes, in a fraction of the time and memory.
        coded = [stored[name] for name in choice.variables if stored.get(name) in self._texts]
        blocks: Iterable[Iterable[Any]]
        with self._opened([name for name in coded if name not in choice.numbers]) as file:
            if rows <= 2 * step:
                blocks = [(file.read_row_groups(groups, each) for each in panels)]
            else:
                readers = (file.iter_batches(step, groups, panel) for panel in panels)
                blocks = zip(next(readers)) if len(panels) == 1 else _by_rows(readers)
            yield from self._schema.parts(blocks, choice, stretch.start)

    def _by_polars(self, stored: dict[str, str]) -> pl.DataFrame:
        with readable(self._path, "Parquet"), self._path.open("rb") as file:
            frame = picked(pl.read_parquet(file), stored.values())
        frame.columns = list(stored)
        return self._schema.with_row_names(frame, 0)

    @contextmanager
    def _opened(self, coded: list[str] | None = None) -> Iterator[Any]:
        with readable(self._path, "Parquet"), pa.OSFile(str(self._path)) as file:
            yield pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False, read_dictionary=coded)


def _entries(metadata: Any) -> float:
    """Return the mean number of values in a row, counting each entry of a list."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    values = (group.column(at).num_values for group in groups for at in range(group.num_columns))
    return sum(values) / max(1, metadata.num_rows)


def _panels(stored: dict[str, str], rows: int) -> list[list[str]]:
    """Split the columns into sets of which the reader can hold a row group."""
    step = max(1, _READER_BYTES // min(_COLUMN_BYTES, 2 * CELL_BYTES * rows))
    names = list(stored.values())
    return [names[start : start + step] for start in range(0, len(names), step)]


def _by_rows(panels: Iterable[Iterator[Any]]) -> Iterator[list[Any]]:
    """Yield blocks of a row group too large for memory, by way of a scratch file.

    It is read a few columns at a time: all side by side would hold megabytes of each.
    """
    places: dict[int, list[slice]] = defaultdict(list)
    with tempfile.TemporaryFile() as scratch:
        for panel in panels:
            for block, batch in enumerate(panel):
                start = scratch.tell()
                with pa.ipc.new_stream(scratch, batch.schema) as writer:
                    writer.write(batch)
                places[block].append(slice(start, scratch.tell()))

        def stored(span: slice) -> Any:
            buffer = pa.allocate_buffer(span.stop - span.start)
            scratch.seek(span.start)
            scratch.readinto(buffer)
            return pa.ipc.open_stream(buffer).read_all()

        for spans in places.values():
            yield [stored(span) for span in spans]
