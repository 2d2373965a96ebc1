"""CSV and its kin: find the table in the file, and read every cell as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import charset_normalizer
import polars as pl

from eigenlens.errors import InputError, listed
from eigenlens.tables.header import is_header, looks_numeric
from eigenlens.tables.table import TextOptions, distinct_names

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
_HEAD_RECORDS = 60
_SNIFF_CHARACTERS = 20_000


class _Record(NamedTuple):
    start: int  # in the text
    end: int
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    names: list[str]
    has_row_names: bool = False  # the first column has no name of its own
    padded_quotes: bool = False

    @property
    def needs_tidying(self) -> bool:
        return self.separator == " " or self.padded_quotes

    def tidied(self, text: str) -> str:
        if self.separator == " ":
            return re.sub(r'(?m)("[^"]*")|^ +| +$|( ) +', r"\1\2", text)
        return re.sub(r'("[^"]*")|(?<=[,;\t|]) +(?=")', r"\1", text) if self.padded_quotes else text


def find_table(text: str, options: TextOptions) -> tuple[Layout, str, int, list[str]]:
    """The layout, the text of the data rows, the lines above those, and the choices made."""
    declared = re.match(r'"?sep=(.)"?\n', text)  # Excel's way to name the separator
    if declared:
        text = text[declared.end() :]
    separator = options.sep or (declared[1] if declared else _separator_of(text))
    if len(separator.encode()) != 1:
        raise InputError(f"--sep takes one ASCII character, not {separator!r}.")
    layout = Layout(separator, [], padded_quotes=f'{separator} "' in text[:_SNIFF_CHARACTERS])
    text = layout.tidied(text)

    head = list(islice(_records(text, separator), _HEAD_RECORDS))
    if not head:
        raise InputError("It holds no table. Check that it was saved whole.")
    width = Counter(len(record.cells) for record in reversed(head)).most_common(1)[0][0]
    top = _table_top(head, width)
    first, body = head[top], [record.cells for record in head[top + 1 :]]
    notes = [f"Skipped {top} line{'s' * (top > 1)} of text above the table."] if top else []
    names = first.cells
    if (names[0] == "#" and len(names) > width) or names[0].startswith("# "):  # as NumPy writes one
        names = names[1:] if names[0] == "#" else [names[0][2:], *names[1:]]
    last_is_filled = any(any(cells[width - 1 :]) for cells in body)
    if len(names) == width - 1 and last_is_filled and options.header is not False:
        names = ["", *names]  # R writes no name over the row names
    names = names + [""] * (width - len(names))
    has_header = is_header(names, body, notes) if options.header is None else options.header
    layout = layout._replace(
        names=distinct_names(names if has_header else [""] * width),
        has_row_names=has_header and not names[0],
    )
    start = first.end if has_header else first.start
    return layout, text[start:], text.count("\n", 0, start) + bool(declared), notes


def decoded(data: bytes) -> str:
    match = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
    ).best()
    text = "\0" if match is None else str(match)
    if "\0" in text[:_SNIFF_CHARACTERS]:
        raise InputError(
            "It is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV, or give it "
            "the extension of its format (.parquet or .npy)."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff")


def _separator_of(text: str) -> str:
    sample = text[:_SNIFF_CHARACTERS]
    if "\n" in sample and len(text) > len(sample):
        sample = sample[: sample.rindex("\n")]
    lines = [line for line in re.sub(r'"[^"]*"', "x", sample).split("\n") if line.strip()]
    common = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in lines) >= len(lines)]
    if len(common) < 2 or not lines:
        spaced = 2 * sum(" " in line.strip() for line in lines) > len(lines)
        return common[0] if len(common) == 1 else " " if spaced else ","
    import clevercsv  # slow to import, so only where there is a choice to make

    dialect = clevercsv.Detector().detect("\n".join(lines[-_HEAD_RECORDS:]), delimiters=common)
    if dialect is None or not dialect.delimiter:
        raise InputError(
            f"The separator could be {common[0]!r} or {common[1]!r}. Say which with --sep."
        )
    return str(dialect.delimiter)


def _records(text: str, separator: str, lines_above: int = 0) -> Iterator[_Record]:
    """The records that are not empty."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in re.compile(r".*\n|.+").finditer(text):
            end = line.end()
            yield line[0]

    begin = 0
    try:
        for cells in csv.reader(lines(), delimiter=separator):
            stripped = list(map(str.strip, cells))
            if any(stripped):
                yield _Record(begin, end, stripped)
            begin = end
    except csv.Error as error:
        raise InputError(
            f"Line {lines_above + _line_at(text, begin):,} cannot be read ({error}). Look for an "
            "unclosed quote."
        ) from None


def _line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def _table_top(head: list[_Record], width: int) -> int:
    """The first record that is no title or comment."""
    fullest = max(len(record.cells) - record.cells.count("") for record in head)
    for place, (_, _, cells) in enumerate(head[:-1]):
        filled = [cell for cell in cells if cell]
        short = len(cells) < width - 1 or (len(cells) == 1 < width and len(filled[0].split()) > 1)
        sparse = cells[0] and 2 * len(filled) <= fullest and not any(map(looks_numeric, filled))
        following = head[place + 1].cells
        outdone = len(cells) != width == len(following) and not any(map(looks_numeric, following))
        comment = (
            cells[0].startswith("#")
            and following[0].startswith("#")
            and not any(map(looks_numeric, following))
        )
        if not (short or sparse or outdone or comment):
            return place
    return 0


def cells_of(text: str, layout: Layout, lines_above: int) -> pl.DataFrame:
    separator, names = layout.separator, layout.names
    try:
        # Polars takes the width from the first row, so an empty one of full width goes first.
        frame = pl.read_csv(
            io.BytesIO((separator * (len(names) - 1) + "\n" + text).encode()),
            has_header=False,
            separator=separator,
            schema=dict.fromkeys(names, pl.String),
        )
    except pl.exceptions.PolarsError:
        # Polars is strict about quotes and names no line; the csv module is slow, but does both.
        rows = [
            _fitted(text, record, len(names), lines_above)
            for record in _records(text, separator, lines_above)
        ]
        frame = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    suspects = frame.with_row_index("\0row").filter(
        pl.nth(-1).str.strip_chars().fill_null("") == ""
    )
    empty = [
        row for row, *cells in suspects.iter_rows() if not "".join(filter(None, cells)).strip()
    ]
    return frame[1:] if empty == [0] else frame.filter(~pl.int_range(pl.len()).is_in(empty))


def _fitted(text: str, record: _Record, width: int, lines_above: int) -> list[str | None]:
    if "\n" in "".join(record.cells) and text.count('"', record.start, record.end) % 2:
        raise InputError(
            f"A quote on line {lines_above + _line_at(text, record.start):,} is never closed. "
            "Close it."
        )
    if any(record.cells[width:]):
        raise InputError(
            f"Line {lines_above + _line_at(text, record.start):,} has {len(record.cells):,} cells, "
            f"and the table has {width:,} columns. Put quotes round a cell that holds the "
            "separator, or name the right separator with --sep."
        )
    return [cell or None for cell in (record.cells + [""] * width)[:width]]


def without_notes(frame: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Drop the last rows where they hold a little text and no number."""
    count = 0
    for back in range(1, min(_HEAD_RECORDS, frame.height - 1)):
        cells = frame.row(-back)
        filled = [cell for cell in cells if cell and cell.strip()]
        if 2 * len(filled) > frame.width or any(map(looks_numeric, filled)):
            break
        count += 1
    if count:
        texts = (next(filter(None, cells))[:40] for cells in frame.tail(count).iter_rows())
        notes.append(f"Skipped the lines at the end that hold no number: {listed(texts, 3)}.")
    return frame.head(frame.height - count)
