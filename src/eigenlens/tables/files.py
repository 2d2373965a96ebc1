"""CSV or Parquet files with the same columns, as one table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import polars as pl

from eigenlens.arrays import as_block
from eigenlens.errors import InputError, listed
from eigenlens.parts.base import Parts, Piece, naming
from eigenlens.sources.dense import Source
from eigenlens.tables.numbers import parse_numbers
from eigenlens.tables.table import Choice, Stretch, Table, TextOptions


class TableFile(Protocol):
    @property
    def names(self) -> list[str]: ...
    @property
    def row_names(self) -> list[str]:
        """Columns that pandas or R wrote for the rows' names."""

    @property
    def rows(self) -> int | None: ...
    @property
    def likely_rows(self) -> float: ...
    @property
    def size(self) -> float:
        """Roughly its bytes in memory."""

    def head(self) -> Table: ...
    def whole(self) -> Table: ...
    def stretches(self, choice: Choice) -> list[Stretch]: ...
    def frames(self, choice: Choice, stretch: Stretch) -> Iterator[pl.DataFrame]: ...


class LabelledSource(Source):
    labels: dict[str, pl.Series]


class Files:
    def __init__(self, paths: list[Path], options: TextOptions, *, parquet: bool) -> None:
        self._files: list[tuple[str, TableFile]] = []
        for path in paths:
            name = repr(str(path))
            with naming(name):
                self._files.append((name, _opened(path, options, parquet)))
        self.is_text = not parquet
        self.size = sum(file.size for _, file in self._files)

    def head(self) -> Table:
        """The first rows that there are."""
        for name, file in self._files:
            with naming(name):
                table = file.head()
            if len(table.cells):
                break
        return table

    def whole(self) -> Table:
        tables: list[Table] = []
        for name, file in self._files:
            with naming(name):
                tables.append(file.whole())
                Choice(tables[0].frame.columns, {}).require_columns(tables[-1].frame.columns)
        first = tables[0]
        if len(tables) == 1:
            return first
        frames = [table.frame.select(first.frame.columns) for table in tables]
        notes = list(dict.fromkeys(note for table in tables for note in table.notes))
        return Table(pl.concat(frames, how="vertical_relaxed"), notes, first.separator)

    def every_column(self) -> Choice:
        """For a fit on all the columns but the rows' names, which must then hold numbers."""
        name, first = self._files[0]
        head = self.head()
        frame = head.frame.drop(first.row_names)
        numbers, decimal = {column.name: column for column in frame}, None
        with naming(name):
            if self.is_text and frame.width:
                numbers, decimal = parse_numbers(frame, (), None, head.separator, [])
                last = frame.columns[-1]  # a separator at the end of each line makes no column
                if last == f"column {head.frame.width}" and not frame[last].count():
                    frame = frame.drop(last)
            words = [
                each
                for each in frame.columns
                if each not in numbers
                or not (numbers[each].dtype.is_numeric() or numbers[each].dtype == pl.Boolean)
            ]
            if words:
                raise InputError(
                    f"Every column is fitted, and these hold no numbers: {listed(words)}. Use "
                    "eigenlens.analyze, which sets them aside, or pass a lazy frame without them, "
                    "such as polars.scan_csv(path).drop(...)."
                )
        types = {each: numbers[each].dtype for each in frame.columns}
        return Choice(head.frame.columns, types, decimal=decimal)

    def parts(self, choice: Choice) -> Parts:
        pieces = []
        for name, file in self._files:
            with naming(name):
                if not self.is_text:  # a text file is not opened until its turn
                    choice.require_columns(file.names)
                for stretch in file.stretches(choice):
                    inputs = (file, choice, stretch)
                    pieces.append(Piece(name, _blocks, inputs, stretch.rows, stretch.start))
        first = self._files[0][1]
        rows = None
        if len(self._files) == 1 or not self.is_text:
            counts = [file.rows for _, file in self._files]
            rows = None if None in counts else sum(filter(None, counts))
        likely_rows = first.likely_rows * self.size / max(first.size, 1)
        empty = as_block(pl.DataFrame(schema=dict(choice.numbers)))
        return Parts(pieces, empty, rows, likely_rows=likely_rows)


def _opened(path: Path, options: TextOptions, parquet: bool) -> TableFile:
    if parquet:
        from eigenlens.tables.parquet import ParquetFile

        return ParquetFile(path)
    from eigenlens.tables.text_file import TextFile

    return TextFile(path, options)


def _blocks(file: TableFile, choice: Choice, stretch: Stretch) -> Iterator[Source]:
    row = stretch.start
    for frame in file.frames(choice, stretch):
        choice.require_still_empty(frame, row)
        columns = {column.name: column for column in frame}
        numbers = [columns[name] for name in choice.numbers]
        if text := [column for column in numbers if column.dtype == pl.String]:
            parsed, _ = parse_numbers(
                pl.DataFrame(text), choice.numbers, choice.decimal, None, [], row
            )
            numbers = [parsed.get(column.name, column) for column in numbers]
        block = as_block(pl.DataFrame(numbers))
        source = LabelledSource(block.values, block.columns.names)
        source.labels = {name: columns[name] for name in choice.labels}
        row += frame.height
        del frame, columns, numbers, block
        yield source
        del source
