"""A delimited text file, whole or a chunk at a time."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

import polars as pl

from eigenlens.io.chunks import Chunk, ChunkedFile
from eigenlens.io.delimited import cells_of, require_short, without_footer
from eigenlens.io.layout import Layout, find_table
from eigenlens.io.numbers import Spelling, mark_decisions, parse_cells
from eigenlens.io.table import ColumnSelection, ReadOptions, Stretch, Table, picked
from eigenlens.support.ahead import mapped_ahead
from eigenlens.support.messages import Decision
from eigenlens.support.threads import read_ahead

_COMMON_MARKS = ["NA", "N/A", "#N/A", "null", "NULL", "None", "?", "-", ".", ".."]


class TextFile(ChunkedFile):
    def __init__(self, contents: Path | bytes, options: ReadOptions, *notes: Decision) -> None:
        super().__init__(contents, options)
        self._first_notes = notes

    def frames(self, choice: ColumnSelection, stretch: Stretch) -> Iterator[pl.DataFrame]:
        frames = self._frames(choice)
        yield from islice(frames, 1)  # some callers want no more
        yield from read_ahead(frames)

    def _frames(self, choice: ColumnSelection) -> Iterator[pl.DataFrame]:
        options, chunks, row = self._options, self._chunks(), 0
        mark = options.decimal  # `choice` has that of the first file, which only breaks a tie
        self.notes = notes = list(self._first_notes)
        chunk = next(chunks)
        text: str | None
        layout, text, line = find_table(chunk.text(), options, notes)
        row_names = layout.names[: layout.has_row_names]
        layout = layout._replace(names=choice.spellings(layout.names, row_names))

        def typed(chunk: Chunk) -> tuple[Chunk, str | None, pl.DataFrame | None]:
            """Return the chunk, the decimal mark as known so far, and the cells under that mark."""
            known, has_footer = mark, chunk.last and options.skip_footer
            return chunk, known, None if has_footer else _typed_cells(chunk, layout, choice, known)

        below_header = chain([chunk._replace(data=text.encode())], chunks)
        for chunk, known, frame in mapped_ahead(typed, below_header):
            if known != mark:
                frame = typed(chunk)[2]
            data, last = chunk.data, chunk.last
            notes += chunk.notes if last else ()
            if frame is not None:
                lines = frame.height
            else:
                lines = data.count(b"\n") or data.count(b"\r")
                if text is None:
                    text = layout.dialect.standardised(chunk.text(), notes)
                frame, last = self._text_cells(text, layout, line, row, last, notes)
                spelling = Spelling(layout.separator, mark, choice.decimal, options.na)
                frame, mark = _with_plain_numbers(frame, choice, spelling)
                notes += [each for each in mark_decisions(mark) if each not in notes]
            line, row = line + lines, row + frame.height
            text = None
            del chunk, data
            yield frame
            if last:
                return

    def _table(self, chunk: Chunk) -> Table:
        notes = [*self._first_notes, *chunk.notes]
        layout, text, line = find_table(chunk.text(), self._options, notes)
        frame = self._text_cells(text, layout, line, 0, chunk.last, notes)[0]
        row_names = layout.names[: layout.has_row_names]
        return Table(frame, notes, layout.separator, row_names, layout.has_header)

    def _text_cells(
        self, text: str, layout: Layout, line: int, row: int, last: bool, notes: list[Decision]
    ) -> tuple[pl.DataFrame, bool]:
        """Return the cells of a chunk from `line` and `row`, and whether they are the last."""
        text, ended = layout.own_rows(text, line, notes)
        if last and self._options.skip_footer != 0:
            text = layout.without_notes(text, notes)
        frame = cells_of(text, layout, line, notes)
        if last or ended:
            frame = without_footer(frame, layout, self._options.skip_footer, notes)
        layout.require_full_rows(frame, row)
        return frame, last or ended


def _with_plain_numbers(
    frame: pl.DataFrame, choice: ColumnSelection, spelling: Spelling
) -> tuple[pl.DataFrame, str | None]:
    """Return the frame with numbers in place of text where no more need be known, and the mark."""
    parsed = parse_cells(picked(frame, choice.numbers).get_columns(), choice.numbers, spelling)
    left = {name for name, reading in parsed.readings.items() if not reading.is_plain()}
    columns = [each if each.name in left else parsed.numbers.get(each.name, each) for each in frame]
    return pl.DataFrame(columns), parsed.mark


def _typed_cells(
    chunk: Chunk, layout: Layout, choice: ColumnSelection, mark: str | None
) -> pl.DataFrame | None:
    """Parse plain numbers with Polars, several times as fast. Return None if there are others."""
    data, separator = chunk.data, layout.separator
    commas = mark == ","
    points_are_decimal = mark == "." or (separator == "," and not commas)
    if not layout.dialect.is_standard or (commas and separator == ","):
        return None
    if not points_are_decimal and b"." in data:
        return None
    if chunk.last and data[-3:].count(b"\n") > 1:
        data = data.rstrip(b"\r\n")
    read = partial(
        pl.read_csv,
        data,
        has_header=False,
        separator=separator,
        schema={name: choice.numbers.get(name, pl.String) for name in layout.names},
        decimal_comma=commas,
        quote_char='"' if b'"' in data else None,
    )
    for marks in (None, [*_COMMON_MARKS, *choice.na]):
        with suppress(pl.exceptions.PolarsError):
            frame = read(null_values=marks)
            break
    else:
        return None
    missing = {column.name: column.null_count() for column in frame.get_columns()}
    if marks and any(missing[name] for name in choice.labels):  # a label NA may mean Namibia
        return None
    if b'"' in data and _quotes_join_cells(frame, data, separator):
        return None
    require_short(frame)
    # Rows with nothing in these columns may be empty ones, titles or notes.
    telling = choice.numbers or layout.names[1:] or layout.names
    if frame.height == 0 or not all(missing[name] for name in telling):
        return frame if frame.height else None
    empty = picked(frame, telling).select(pl.all_horizontal(pl.all().is_null()).any())
    return None if empty.item() else frame


def _quotes_join_cells(frame: pl.DataFrame, data: bytes, separator: str) -> bool:
    """Return whether quotes enclose a line end or a lone separator, as stray ones would."""
    text = [column for column in frame.get_columns() if column.dtype == pl.String]
    return frame.height < data.count(b"\n") or any((each == separator).any() for each in text)
