"""A delimited text file, whole or a chunk at a time."""

import codecs
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from eigenlens.errors import InputError
from eigenlens.tables.delimited import Layout, cells_of, decoded, find_table, without_notes
from eigenlens.tables.numbers import parse_numbers
from eigenlens.tables.table import Choice, Stretch, Table, TextOptions

HEAD_BYTES = 2**19
CHUNK_BYTES = 2**24
_HEAD_LINES = 64
_MARGIN = 2**17  # bytes: the longest cell that spans lines, and the longest notes at the end
_COMMON_MARKS = ["NA", "N/A", "#N/A", "null", "NULL", "None", "?", "-", "."]


class _Chunk(NamedTuple):
    """Whole records."""

    data: bytes
    last: bool


class TextFile:
    """Its first chunk shows how it is laid out."""

    def __init__(self, path: Path, options: TextOptions) -> None:
        self._path, self._options = path.absolute(), options
        self.size = float(path.stat().st_size)

    @property
    def names(self) -> list[str]:
        return self._start[0].names

    @property
    def row_names(self) -> list[str]:
        return self.names[: self._start[0].has_row_names]

    @property
    def rows(self) -> int | None:
        return len(self.head().cells) if self._start[2] == 1 else None

    @property
    def likely_rows(self) -> float:
        return len(self.head().cells) / self._start[2]

    def head(self) -> Table:
        table = self._start[1]
        return Table(table.cells, list(table.notes), table.separator)

    def whole(self) -> Table:
        return self._table(_Chunk(self._path.read_bytes(), last=True))[1]

    def stretches(self, choice: Choice) -> list[Stretch]:
        return [Stretch(0, None)]  # only a reading from the start can tell where a record begins

    def frames(self, choice: Choice, stretch: Stretch) -> Iterator[pl.DataFrame]:
        layout = None
        line = row = 0
        for data, last in _chunks(self._path):
            if layout is None:
                layout, text, line, _ = find_table(decoded(data), self._options)
                choice.require_columns(layout.names)
                data = text.encode()
            frame = _typed_cells(_Chunk(data, last), layout, choice)
            if frame is not None and b'"' not in data:
                lines = frame.height
            else:
                lines = data.count(b"\n") or data.count(b"\r")
            if frame is None:
                frame = cells_of(layout.tidied(decoded(data)), layout, line)
                frame = without_notes(frame, []) if last else frame
                text_cells = frame.select(list(choice.numbers))
                numbers, mark = parse_numbers(
                    text_cells, choice.numbers, choice.decimal, layout.separator, [], row
                )
                choice = choice._replace(decimal=mark)
                frame = frame.with_columns(list(numbers.values()))
            line, row = line + lines, row + frame.height
            del data
            yield frame.rechunk()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_start"}

    @cached_property
    def _start(self) -> tuple[Layout, Table, float]:
        """The layout, the first rows, and their share of the file."""
        with closing(_chunks(self._path)) as chunks:
            chunk = next(chunks)
        return *self._table(chunk), 1.0 if chunk.last else min(len(chunk.data) / self.size, 0.99)

    def _table(self, chunk: _Chunk) -> tuple[Layout, Table]:
        layout, text, line, notes = find_table(decoded(chunk.data), self._options)
        frame = cells_of(text, layout, line)
        frame = without_notes(frame, notes) if chunk.last else frame
        return layout, Table(frame, notes, layout.separator)


def _typed_cells(chunk: _Chunk, layout: Layout, choice: Choice) -> pl.DataFrame | None:
    """Polars reads plain numbers several times as fast. None, where the chunk has any other."""
    data, separator = chunk.data, layout.separator
    commas = choice.decimal == ","
    points_are_decimal = choice.decimal == "." or (separator == "," and not commas)
    if layout.needs_tidying or (commas and separator == ","):
        return None
    if not points_are_decimal and b"." in data:
        return None
    try:
        frame = pl.read_csv(
            data.rstrip(b"\r\n") if chunk.last and data[-3:].count(b"\n") > 1 else data,
            has_header=False,
            separator=separator,
            schema={name: choice.numbers.get(name, pl.String) for name in layout.names},
            decimal_comma=commas,
            null_values=None if choice.labels else _COMMON_MARKS,  # a label may well be NA
        )
    except pl.exceptions.PolarsError:
        return None
    numbers = frame.select(list(choice.numbers))
    if frame.height == 0 or min(numbers.null_count().row(0)) == 0:
        perhaps_empty_row = frame.height == 0
    else:
        perhaps_empty_row = numbers.select(pl.all_horizontal(pl.all().is_null()).any()).item()
    return None if perhaps_empty_row else frame


def _chunks(path: Path) -> Generator[_Chunk, None, None]:
    """In UTF-8, or in the file's own 8-bit encoding."""
    with path.open("rb") as raw:
        file: IO[bytes] | codecs.StreamRecoder = raw
        if b"\0" in raw.peek(4)[:4] or raw.peek(2)[:2] in (codecs.BOM_LE, codecs.BOM_BE):
            file = codecs.EncodedFile(raw, "utf-8", "utf-16")
        data, size, least_lines = b"", HEAD_BYTES, _HEAD_LINES
        while True:
            try:
                data += file.read(size)
                ahead = file.read(_MARGIN)
            except UnicodeError as error:
                raise InputError(f"It is not text in UTF-16 ({error}). Save it as UTF-8.") from None
            if len(ahead) < _MARGIN // 4:
                yield _Chunk(data + ahead, last=True)
                return
            cut = _last_record_end(data)
            if least_lines and max(data.count(b"\n"), data.count(b"\r")) < least_lines:
                cut = cut if len(data) >= CHUNK_BYTES else 0
            chunk, data = data[:cut], data[cut:] + ahead
            if cut:
                size, least_lines = CHUNK_BYTES, 0
                yield _Chunk(chunk, last=False)


def _last_record_end(data: bytes) -> int:
    """The last line end outside quotes. A stray quote makes none seem so; then the very last."""
    mark = b"\n" if b"\n" in data else b"\r"
    last = end = data.rfind(mark) + 1
    odd = b'"' in data and data.count(b'"', 0, end) % 2
    while odd and end > max(0, last - _MARGIN):
        before = data.rfind(mark, 0, end - 1) + 1
        odd ^= data.count(b'"', before, end) % 2
        end = before
    return last if odd else end
