"""CSV and its kin: find the table in the file, and read every cell as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from eigenlens.errors import InputError, listed
from eigenlens.io.header import is_header, looks_numeric
from eigenlens.io.numbers import MISSING_MARKS
from eigenlens.io.table import ReadOptions, distinct_names
from eigenlens.support.limits import CELL_CHARACTERS, COLUMNS, require_within
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array
from eigenlens.support.text import counted

_DECIMAL_COMMA = re.compile(r"[-+−]?[\d.]+,\d+([eE][-+]?\d+)?%?")
_SEPARATORS = ",;\t|"
_EMPTY_ROWS = Decision("empty", "Skipped the empty rows within the table")
_HEAD_RECORDS = 60
_WIDE_RECORDS, _HEAD_CELLS = 16, 2**19  # fewer records, where these are very long
_SNIFF_CHARACTERS = 20_000


class _Record(NamedTuple):
    start: int  # in the text
    end: int
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    names: list[str]
    has_row_names: bool = False  # the first column has no name of its own
    has_header: bool = True
    padded_quotes: bool = False

    @property
    def needs_tidying(self) -> bool:
        return self.separator == " " or self.padded_quotes

    def require_full_rows(self, frame: pl.DataFrame, first_row: int) -> None:
        """Refuse a short row between spaces, where an empty cell would shift the later ones."""
        short = frame[:, -1].is_null().arg_true()
        if len(short) and self.separator == " ":
            raise InputError(
                f"Data row {first_row + short[0] + 1:,} has fewer cells than the {frame.width:,} "
                "columns, and spaces do not show which is empty. Write NA in empty cells and put "
                "quotes round names that hold a space, or name another separator with ",
                Option("sep"),
                ".",
            )

    def tidied(self, text: str) -> str:
        if self.separator == " ":
            return re.sub(r'(?m)("[^"]*")|^ +| +$|( ) +', r"\1\2", text)
        return re.sub(r'("[^"]*")|(?<=[,;\t|]) +(?=")', r"\1", text) if self.padded_quotes else text


def find_table(text: str, options: ReadOptions, notes: list[Decision]) -> tuple[Layout, str, int]:
    """Return the layout, the text of the data rows, and the number of lines above those."""
    above = min(options.skip or 0, len(text))
    if above:
        *skipped, text = text.split("\n", above)
        if len(skipped) < above:
            raise InputError(f"It has fewer than {above + 1:,} lines. Lower ", Option("skip"), ".")
    # Excel's way to name the separator
    declared = re.match(r'(?i)"?sep=([\t -!#-~])"?[,;\t]*\n', text)
    if declared:
        text = text[declared.end() :]
    separator = options.sep or (declared[1] if declared else _separator_of(text, options.decimal))
    layout = Layout(separator, [], padded_quotes=f'{separator} "' in text[:_SNIFF_CHARACTERS])
    text = layout.tidied(text)

    above += bool(declared)
    head = []
    for record in islice(_records(text, separator, above), _HEAD_RECORDS):
        require_within(COLUMNS, len(record.cells))
        head.append(record)
        if len(head) >= _WIDE_RECORDS and len(head) * len(record.cells) > _HEAD_CELLS:
            break
    if not head:
        raise InputError("It holds no table. Check that it was saved whole.")
    width = Counter(len(record.cells) for record in reversed(head)).most_common(1)[0][0]
    top = _table_top(head, width) if options.skip is None else 0
    first, body = head[top], [record.cells for record in head[top + 1 :]]
    if top:
        said = f"Skipped {counted(top, 'line')} of text above the table"
        notes.append(Decision("skip", said, (Option("skip"),)))
    names = first.cells
    if (names[0] == "#" and len(names) > width) or names[0].startswith("# "):  # as NumPy writes one
        names = names[1:] if names[0] == "#" else [names[0][2:], *names[1:]]
    last_is_filled = any(any(cells[width - 1 :]) for cells in body)
    if len(names) == width - 1 and last_is_filled and options.header is not False:
        names = ["", *names]
        said = "The header is one name short, so the first column was taken for R's row names"
        notes.append(Decision("header", said, (Option("sep"), Option("header", False))))
    names = names + [""] * (width - len(names))
    has_header = (
        is_header(names, body, options, notes) if options.header is None else options.header
    )
    layout = layout._replace(
        names=distinct_names(names if has_header else [""] * width),
        has_row_names=has_header and not names[0],
        has_header=has_header,
    )
    start = first.end if has_header else first.start
    return layout, text[start:], text.count("\n", 0, start) + above


def _separator_of(text: str, decimal: str | None) -> str:
    sample = text[:_SNIFF_CHARACTERS]
    if "\n" in sample and len(text) > len(sample):
        sample = sample[: sample.rindex("\n")]
    lines = [line for line in re.sub(r'"[^"]*"', "x", sample).split("\n") if line.strip()]
    common = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in lines) >= len(lines)]
    spaced = 2 * sum(" " in line.strip() for line in lines) > len(lines)
    if "," in common and (spaced or len(common) > 1) and _has_decimal_commas(lines, decimal):
        common.remove(",")
    if len(common) < 2 or not lines:
        return common[0] if len(common) == 1 else " " if spaced else ","
    import clevercsv  # slow to import, so only where there is a choice to make

    dialect = clevercsv.Detector().detect("\n".join(lines[-_HEAD_RECORDS:]), delimiters=common)
    if dialect is None or not dialect.delimiter:
        raise InputError(
            f"The separator could be {common[0]!r} or {common[1]!r}. Say which with ",
            Option("sep"),
            ".",
        )
    return str(dialect.delimiter)


def _has_decimal_commas(lines: list[str], decimal: str | None) -> bool:
    """Return whether, in most lines, each comma stands alone within a number."""
    words = ([word for word in re.split(r"[\s;|]", line) if "," in word] for line in lines)
    alone = [all(map(_DECIMAL_COMMA.fullmatch, each)) for each in words if each]
    return 3 * sum(alone) >= (1 if decimal == "," else 2) * len(alone)


def _records(text: str, separator: str, lines_above: int = 0) -> Iterator[_Record]:
    """Yield the records that are not empty."""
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
            f"Line {lines_above + _line_at(text, begin):,} cannot be read ({error}). A cell may "
            f"hold {CELL_CHARACTERS.most:,} characters. Look for an unclosed quote."
        ) from None


def _line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def _table_top(head: list[_Record], width: int) -> int:
    """Return the position of the first record that is no title or comment."""
    fullest = max(len(record.cells) - record.cells.count("") for record in head)
    for place, (_, _, cells) in enumerate(head[:-1]):  # lines such as `Run,5,,` above a header
        if 2 * (len(cells) - cells.count("")) > fullest:
            named = not any(map(looks_numeric, cells)) and cells.count("") <= 1
            if (
                place
                and named
                and len(cells) >= width - 1
                and any(map(looks_numeric, head[place + 1].cells))
            ):
                return place
            break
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


def cells_of(text: str, layout: Layout, lines_above: int, notes: list[Decision]) -> pl.DataFrame:
    frame = _wide_cells(text, layout)
    if frame is None:
        frame = _any_cells(text, layout, lines_above)
    empty = _is_blank(frame[:, -1])
    if empty.any():
        cells = pl.concat(frame.filter(empty).get_columns(), rechunk=True)
        empty[empty] = _is_blank(cells).reshape(frame.width, -1).all(axis=0)
    if not empty.any():
        return frame
    if (empty[:-1] & ~empty[1:]).any() and _EMPTY_ROWS not in notes:
        notes.append(_EMPTY_ROWS)
    return frame.filter(~empty)


def _wide_cells(text: str, layout: Layout) -> pl.DataFrame | None:
    """Return a wide table's cells, read as one column: Polars takes kilobytes for each.

    Return None unless there are fewer lines than columns, and each has all its cells.
    """
    separator, width = layout.separator, len(layout.names)
    lines = text.split("\n", width)
    if len(lines) > width:
        return None
    while lines and not lines[-1]:
        lines.pop()
    if {line.count(separator) for line in lines} != {width - 1}:
        return None
    rows = len(lines)
    data = "\n".join(["cell", *lines, "end"]).encode().replace(separator.encode(), b"\n")
    del lines
    try:
        cells = pl.read_csv(data, infer_schema=False, separator=separator).to_series()[:-1]
    except pl.exceptions.PolarsError:
        return None
    if len(cells) != rows * width:  # quotes held a separator or a line end
        return None
    require_short(cells.to_frame())
    cells = cells.rechunk().gather(np.arange(rows * width).reshape(rows, width).T.ravel())
    return pl.DataFrame(
        [cells.slice(at * rows, rows).alias(name) for at, name in enumerate(layout.names)]
    )


def _any_cells(text: str, layout: Layout, lines_above: int) -> pl.DataFrame:
    separator, names = layout.separator, layout.names
    try:
        # Polars takes the width from the first row, so an empty one of full width goes first.
        frame = pl.read_csv(
            io.BytesIO((separator * (len(names) - 1) + "\n" + text).encode()),
            has_header=False,
            separator=separator,
            schema=dict.fromkeys(names, pl.String),
        )[1:]
    except pl.exceptions.PolarsError:
        # Polars is strict about quotes and names no line; the csv module is slow, but does both.
        rows = [
            _padded_row(text, _with_joined_name(record, layout), len(names), lines_above)
            for record in _records(text, separator, lines_above)
        ]
        frame = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    require_short(frame)
    return frame


def _is_blank(cells: pl.Series) -> Array:
    return (cells.str.strip_chars().fill_null("") == "").to_numpy(writable=True)


def require_short(frame: pl.DataFrame) -> None:
    if text := [column for column in frame.get_columns() if column.dtype == pl.String]:
        cells = pl.concat(text)
        if (cells.str.len_bytes() > CELL_CHARACTERS.most).any():
            require_within(CELL_CHARACTERS, cells.str.len_chars().max())  # type: ignore[arg-type]


def _with_joined_name(record: _Record, layout: Layout) -> _Record:
    """Join the words before the numbers of a space-separated row, as in `New York 11.1`."""
    cells, words = record.cells, len(record.cells) - len(layout.names) + 1
    if (
        layout.separator != " "
        or not 1 < words < len(cells)
        or any(map(looks_numeric, cells[:words]))
    ):
        return record
    if not (looks_numeric(cells[words]) or cells[words].lower() in MISSING_MARKS):
        return record
    return record._replace(cells=[" ".join(cells[:words]), *cells[words:]])


def _padded_row(text: str, record: _Record, width: int, lines_above: int) -> list[str | None]:
    if "\n" in "".join(record.cells) and text.count('"', record.start, record.end) % 2:
        raise InputError(
            f"A quote on line {lines_above + _line_at(text, record.start):,} is never closed. "
            "Close it."
        )
    if any(record.cells[width:]):
        raise InputError(
            f"Line {lines_above + _line_at(text, record.start):,} has {len(record.cells):,} "
            f"cells, and the table has {width:,} columns. Put quotes round a cell that holds the "
            "separator, or name the right separator with ",
            Option("sep"),
            ".",
        )
    return [cell or None for cell in (record.cells + [""] * width)[:width]]


def without_footer(frame: pl.DataFrame, rows: int | None, notes: list[Decision]) -> pl.DataFrame:
    """Drop the footnotes and then the last `rows` rows. With `rows` 0, drop nothing."""
    if rows == 0:
        return frame
    frame = _without_notes(frame, notes)
    if rows is not None:
        said = f"Left out the last {counted(rows, 'row')} of data"
        notes.append(Decision("footer", said, (Option("skip_footer"),), asked=True))
    return frame.head(max(0, frame.height - (rows or 0)))


def _without_notes(frame: pl.DataFrame, notes: list[Decision]) -> pl.DataFrame:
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
        said = f"Skipped the lines at the end that hold no number: {listed(texts, 3)}"
        notes.append(Decision("footer", said, (Option("skip_footer", 0),)))
    return frame.head(frame.height - count)
