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

from eigenlens.errors import InputError
from eigenlens.parts.blocks import block_rows
from eigenlens.tables.table import Choice, Stretch, Table, distinct_names

_HEAD_CELLS = 2**18
_CELL_BYTES = 8
_COLUMN_BYTES = 2**22  # what the reader holds of a column at most: a dictionary and a page or two
_READER_BYTES = 2**26


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with self._opened() as file:
            schema, notes = file.schema_arrow, file.metadata
            self._group_rows = [notes.row_group(at).num_rows for at in range(notes.num_row_groups)]
            index = (schema.pandas_metadata or {}).get("index_columns", ())
        index = [name for name in index if name in schema.names]
        order = list(dict.fromkeys([*index, *schema.names]))
        if len(order) < len(schema.names):
            raise InputError("Its column names repeat. Save it again with distinct ones.")
        self._stored = dict(zip(distinct_names(order), order, strict=True))
        self.names = list(self._stored)
        self.row_names = self.names[: len(index)]
        self.rows = self.likely_rows = sum(self._group_rows)
        self.size = self.rows * len(order) * _CELL_BYTES

    def head(self) -> Table:
        if not self.rows:
            return self.whole()
        rows = max(64, _HEAD_CELLS // len(self.names))
        group = next(at for at, count in enumerate(self._group_rows) if count)
        panels = self._panels(self.names, self._group_rows[group])
        with self._opened() as file:
            firsts = [next(file.iter_batches(rows, [group], panel)) for panel in panels]
            return Table(self._frame(firsts, self.names))

    def whole(self) -> Table:
        with self._opened() as file:
            return Table(self._frame([file.read()], self.names))

    def stretches(self, choice: Choice) -> list[Stretch]:
        """Runs of whole row groups, since a reader cannot start in the middle of one."""
        most = block_rows(_CELL_BYTES * len(choice.names))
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

    def frames(self, choice: Choice, stretch: Stretch) -> Iterator[pl.DataFrame]:
        names, rows, groups = choice.names, stretch.rows or 0, list(stretch.groups)
        step = block_rows(_CELL_BYTES * len(names))
        panels = self._panels(names, rows)
        with self._opened() as file:
            if rows <= 2 * step:
                yield self._frame([file.read_row_groups(groups, each) for each in panels], names)
                return
            readers = (file.iter_batches(step, groups, panel) for panel in panels)
            for pieces in zip(next(readers)) if len(panels) == 1 else _by_rows(readers):
                yield self._frame(pieces, names)
                del pieces  # before the next are read

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with self._path.open("rb"):  # Python's errors name the cause more plainly
            pass
        try:
            with pq.ParquetFile(
                pa.OSFile(str(self._path)), buffer_size=2**16, pre_buffer=False
            ) as file:
                yield file
        except (pa.ArrowException, OSError, pl.exceptions.PolarsError) as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise InputError(
                f"It is not a whole Parquet file ({error}). Copy or save it again."
            ) from None

    def _panels(self, names: list[str], rows: int) -> list[list[str]]:
        """As many columns at a time as the reader can hold of a row group."""
        step = max(1, _READER_BYTES // min(_COLUMN_BYTES, 2 * _CELL_BYTES * rows))
        stored = [self._stored[name] for name in names]
        return [stored[start : start + step] for start in range(0, len(names), step)]

    def _frame(self, panels: Iterable[Any], names: list[str]) -> pl.DataFrame:
        """Arrow's tables or batches, side by side."""
        columns = {
            name: column
            for panel in panels
            for name, column in zip(panel.column_names, panel.columns, strict=True)
        }
        frame = pl.DataFrame(pa.table([columns[self._stored[name]] for name in names], names))
        as_text = [name for name in self.row_names if name in names]
        return frame.cast(dict.fromkeys(as_text, pl.String)) if as_text else frame


def _by_rows(panels: Iterable[Iterator[Any]]) -> Iterator[list[Any]]:
    """A row group too large for memory goes through a scratch file, a few columns at a time.

    Reading all its columns side by side would hold megabytes of each.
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
