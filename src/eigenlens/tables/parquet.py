"""Parquet files, whole or a range of rows at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from eigenlens.errors import InputError
from eigenlens.parts.blocks import row_ranges
from eigenlens.tables.table import Choice, Stretch, Table, distinct_names

_HEAD_CELLS = 2**18
_CELL_BYTES = 8


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with _readable(), path.open("rb") as file:
            notes = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
            stored = self._scan().collect_schema().names()
            self.rows: int | None = self._scan().select(pl.len()).collect().item()
        index = [name for name in notes.get("index_columns", ()) if name in stored]
        order = list(dict.fromkeys([*index, *stored]))
        self._stored = dict(zip(distinct_names(order), order, strict=True))
        self.names = list(self._stored)
        self.row_names = self.names[: len(index)]
        self.likely_rows = float(self.rows or 0)
        self.size = self.likely_rows * len(stored) * _CELL_BYTES

    def head(self) -> Table:
        return Table(self._read(self.names, slice(0, max(64, _HEAD_CELLS // len(self.names)))))

    def whole(self) -> Table:
        return Table(self._read(self.names, slice(0, self.rows)))

    def stretches(self, choice: Choice) -> list[Stretch]:
        ranges = row_ranges(self.rows or 0, len(choice.names) * _CELL_BYTES)
        return [Stretch(rows.start, rows.stop - rows.start) for rows in ranges]

    def frames(self, choice: Choice, stretch: Stretch) -> Iterator[pl.DataFrame]:
        start, rows = stretch
        yield self._read(choice.names, slice(start, start + (rows or 0)))

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self._path, glob=False, hive_partitioning=False)

    def _read(self, names: list[str], rows: slice) -> pl.DataFrame:
        """Polars decodes only the pages that hold these rows, however large their row group."""
        with _readable():
            scan = self._scan()
            if len(names) < len(self.names):
                scan = scan.drop(self._stored[name] for name in set(self.names) - set(names))
            frame = scan.slice(rows.start, rows.stop - rows.start).collect()
        columns = [frame[self._stored[name]].alias(name) for name in names]
        return pl.DataFrame(
            [each.cast(pl.String) if each.name in self.row_names else each for each in columns]
        )


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"It is not a whole Parquet file ({error}). Copy or save it again."
        ) from None
