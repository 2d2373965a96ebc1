"""Where the table lies in a delimited file: below any preamble, and above any other table."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import filterfalse, groupby, islice
from typing import NamedTuple

import polars as pl

from eigenlens.errors import InputError, listed
from eigenlens.io.dialect import (
    COMMENT_MARKS,
    Dialect,
    Record,
    dialect_of,
    line_at,
    lines_of,
    literal,
)
from eigenlens.io.header import Body, header_of, looks_numeric, unmarked
from eigenlens.io.settings import below_settings
from eigenlens.io.table import ReadOptions, distinct_names, plain_name
from eigenlens.support.limits import COLUMNS, require_within
from eigenlens.support.messages import Decision, Option
from eigenlens.support.text import counted

_BODY_RECORDS = 60
_WIDE_RECORDS, _BODY_CELLS = 16, 2**19  # fewer records, where these are very long
_PREAMBLE_RECORDS = 300
_RUN = 5  # rows of numbers that make a table, and no list of settings
_TITLE_LINES = 4  # at most, above a second table
_NOTE_LINES = 60  # at most, below a table
_NUMBER = r'[ "]*[-+−($€£¥<]*[.,]?\d[\d.,]*([eE][-+]?\d+)?[ %)$€£¥"*]*'
_COMMENTS = Decision("comments", "Skipped the comments within the table")
_REPEATED_HEADER = Decision("header", "Skipped the rows that repeat the header")


class Layout(NamedTuple):
    dialect: Dialect
    names: list[str]
    body: Body
    has_row_names: bool = False  # the first column has no name of its own
    has_header: bool = True
    header: tuple[str, ...] = ()  # its lines, as the file has them

    @property
    def separator(self) -> str:
        return self.dialect.separator

    def require_full_rows(self, frame: pl.DataFrame, first_row: int) -> None:
        """Refuse a short row between spaces, where an empty cell would shift the later ones."""
        short = frame[:, -1].is_null().arg_true()
        if len(short) and self.separator == " ":
            raise InputError(
                f"Data row {first_row + short[0] + 1:,} has fewer cells than the {frame.width:,} "
                "columns, and spaces do not show which is empty. Write NA in empty cells and put "
                "quotes round names that hold a space, or name another separator with ",
                Option("sep"),
                ". If the table starts further down, count the lines above it with ",
                Option("skip"),
                ".",
            )

    def own_rows(self, text: str, lines_above: int, notes: list[Decision]) -> tuple[str, bool]:
        """Return standardised text without repeats of the header, and whether the table ends in it.

        It ends at an empty line or a title that a header and a row of numbers follow. Comments
        are left out too.
        """
        if not self.body.numeric:
            return text, False
        lines = lines_of(text)
        wordy = self._wordy_lines(lines, has_quotes='"' in text)
        end, second = self._second_table(lines, wordy) or (len(lines), None)
        if second is not None:
            above = lines_above + second
            said = (
                f"Read only the first table, and not the one whose header is on line {above + 1:,}"
            )
            notes.append(Decision("stacked", said, (Option("skip", above),)))
        wordy = [at for at in wordy if at < end]
        repeats = [at for at in wordy if lines[at] in self.header]
        comments = [at for at in wordy if lines[at].startswith("# ") and at not in repeats]
        for note, places in ((_REPEATED_HEADER, repeats), (_COMMENTS, comments)):
            if places and note not in notes:
                notes.append(note)
        if second is None and not (repeats or comments):
            return text, False
        kept = lines.scatter(sorted(repeats + comments), None).head(end).fill_null("")
        return kept.str.join("\n").item(), second is not None

    def _wordy_lines(self, lines: pl.Series, *, has_quotes: bool) -> list[int]:
        """Return the positions of the lines that start a record, and are no row of numbers."""
        mark = literal(self.separator)
        wordy = ~lines.str.contains(f"(^|{mark}){_NUMBER}({mark}|$)")
        wordy |= lines.is_in(list(self.header))
        if self.separator == " ":  # between spaces, a comment's numbers look like cells
            wordy |= lines.str.contains(r"^# [^\d\s.+-]")
        if has_quotes:
            is_closed = lines.str.count_matches('"', literal=True).cum_sum() % 2 == 0
            wordy &= is_closed.shift(1, fill_value=True)
        return wordy.arg_true().to_list()

    def _second_table(self, lines: pl.Series, wordy: list[int]) -> tuple[int, int] | None:
        """Return the line at which the first table ends, and that of the next one's header."""
        # A row's numbers are in its first line, so any other table starts in a run of wordy lines.
        for _, run in groupby(enumerate(wordy), lambda pair: pair[1] - pair[0]):
            places = [at for _, at in run][-_TITLE_LINES - len(self.header) - 2 :]
            if places[-1] + 1 == len(lines):
                break
            end = None
            for at in places:
                cells = self._cells(lines[at])
                if lines[at] in self.header or self._heads(cells):
                    if end is not None and not lines[at].startswith("# "):
                        return end, at
                    break
                if end is None and sum(map(bool, cells)) <= 1:
                    end = at
        return None

    def without_notes(self, text: str, notes: list[Decision]) -> str:
        """Return a table's last text without the notes that an empty line parts from its rows."""
        lines = text.rstrip().rsplit("\n", _NOTE_LINES)[1:]
        below: list[list[str]] = []
        for line in reversed(lines if self.body.numeric else []):
            cells = self._cells(line)
            if cells and not self._is_note(cells):
                break
            below.insert(0, cells)
        filled = [cells for cells in below if cells]
        if not filled or below[0] or not self._is_title(filled[0]):
            return text
        texts = (next(filter(None, cells))[:40] for cells in filled)
        said = f"Skipped the notes below the table: {listed(texts, 3)}"
        notes.append(Decision("footer", said, (Option("skip_footer", 0),)))
        return text.rstrip().rsplit("\n", len(below))[0] + "\n"

    def _is_title(self, cells: list[str]) -> bool:
        if filled := self.body.filled(cells):
            return 2 * len(self.body.words(cells)) >= len(filled)
        return 2 * sum(map(bool, cells)) <= len(self.names)

    def _is_note(self, cells: list[str]) -> bool:
        """Return whether a record is a sentence, or a name and a value beneath a wider table."""
        return self._is_title(cells) or sum(map(bool, cells)) <= 2 < len(self.names)

    def _cells(self, line: str) -> list[str]:
        return next(self.dialect.records(line), Record(0, 0, [])).cells

    def _heads(self, cells: list[str]) -> bool:
        """Return whether a row could head a table, with different words over its numbers."""
        words = set(map(plain_name, self.body.words(cells)))
        return len(words) > 1 or (len(words) == len(self.body.numeric) and len(cells) > 1)


def find_table(text: str, options: ReadOptions, notes: list[Decision]) -> tuple[Layout, str, int]:
    """Return the layout, the standardised text below the header, and the lines above that."""
    above = min(options.skip or 0, len(text))
    if above:
        *skipped, text = text.split("\n", above)
        if len(skipped) < above:
            raise InputError(f"It has fewer than {above + 1:,} lines. Lower ", Option("skip"), ".")
    # Excel's way to name the separator
    if declared := re.match(r'(?i)"?sep=([\t -!#-~])"?[,;\t]*\n', text):
        text, above = text[declared.end() :], above + 1
    dialect = dialect_of(text, options, declared[1] if declared else None)
    raw, text = text, dialect.standardised(text, notes)
    head, anchor = _head(dialect.records(text, above))
    if not head:
        raise InputError("It holds no table. Check that it was saved whole.")
    width = Counter(len(each.cells) for each in reversed(head[anchor:])).most_common(1)[0][0]

    def body_from(first: int) -> Body:
        return Body.of([row.cells for row in head[first:] if len(row.cells) == width], options.na)

    def lines_above(at: int) -> int:
        return above + line_at(text, head[at].start) - 1

    body = body_from(anchor)
    top = 0
    if options.skip is None:
        top = _below_preamble(head, anchor, body, width)
        top += _below_titles(head[top:], width)
        rows = [record.cells for record in head[top:]]
        if settings := below_settings(rows, lambda at: lines_above(top + at), options):
            top += settings
            body = body_from(max(anchor, top))
    if top:
        said = f"Skipped {counted(top, 'line')} of text above the table"
        notes.append(Decision("skip", said, (Option("skip"),)))
    rows = [record.cells for record in head[top:]]
    if dialect.separator == " " and options.header is not False:
        rows[0] = _spaced_names(
            unmarked(rows[0], width), raw, line_at(text, head[top].start), width
        )
        if len(rows[0]) > max(map(len, rows[1:] or rows)):
            raise _too_many_names(len(rows[0]), width, lines_above(max(anchor, top + 1)))
    names, count = header_of(rows, width, options, notes)
    start = head[top + count - 1].end if count else head[top].start
    layout = Layout(
        dialect._replace(width=len(names)),
        distinct_names(names),
        body,
        bool(count) and not names[0],
        bool(count),
        tuple(filter(None, text[head[top].start : start].split("\n"))),
    )
    return layout, text[start:], line_at(text, start) - 1 + above


def _spaced_names(words: list[str], text: str, line: int, width: int) -> list[str]:
    """Return the names on a line of aligned text, in which single spaces may be part of a name."""
    names = re.split(r"\s{2,}|\t", text.split("\n", line)[line - 1].strip())
    return names if len(names) == width < len(words) else words


def _too_many_names(names: int, width: int, lines_above: int) -> InputError:
    return InputError(
        f"The header has {names:,} words and the rows have {width:,} cells, and spaces do not show "
        "which belong together. Put quotes round names that hold a space, or do without names: ",
        Option("skip", lines_above),
        ".",
    )


def _head(records: Iterator[Record]) -> tuple[list[Record], int]:
    """Return the first records, and where among them the first run of rows of numbers starts."""
    head: list[Record] = []
    anchor = run = 0
    for record in islice(records, _PREAMBLE_RECORDS):
        cells = record.cells
        require_within(COLUMNS, len(cells))
        if run >= _RUN and record.after_gap:
            break
        if run < _RUN:
            numbers = len(list(islice(filter(looks_numeric, cells), 2)))
            if numbers < 2 or _is_comment(cells):
                run = 0
            elif run and len(cells) == len(head[-1].cells):
                run += 1
            else:
                anchor, run = len(head), 1
        head.append(record)
        below = len(head) - anchor * bool(run)
        is_wide = below >= _WIDE_RECORDS and below * len(cells) > _BODY_CELLS
        if is_wide or (run >= _RUN and below >= _BODY_RECORDS):
            break
    if run < _RUN:  # a short table, or one with hardly any numbers
        anchor = _comments(head) % max(1, len(head))
    return head, anchor


def _comments(head: list[Record]) -> int:
    return next((at for at, each in enumerate(head) if not _is_comment(each.cells)), len(head))


def _below_preamble(head: list[Record], anchor: int, body: Body, width: int) -> int:
    """Return the position of the first record below comments and lists of settings."""
    rows = [record.cells for record in head]

    def fits(at: int) -> bool:
        return width - 1 <= len(rows[at]) <= width + 1

    def is_header(at: int) -> bool:
        return fits(at) and 2 * len(body.words(rows[at])) > len(body.numeric)

    def is_cut_off(at: int) -> bool:
        above = rows[at - 1]
        is_preamble = _is_comment(above) or _is_setting(above) or _is_banner(above, rows[at:])
        return (head[at].after_gap or is_preamble or not fits(at - 1)) and not _is_comment(rows[at])

    headers = [at for at in range(1, min(anchor + 1, len(head))) if is_header(at)]
    for at in range(headers[-1] if headers else 0, 0, -1):
        if is_cut_off(at) and fits(at):
            return at
    if anchor and len(rows[anchor - 1]) < width - 1 and width not in map(len, rows[:anchor]):
        return anchor  # the table has no header
    comments = _comments(head)
    if comments in (0, len(head)):
        return 0
    if not fits(comments - 1):
        return comments
    # The header is a comment too, as NumPy writes it, or the first of those such as `#YY`, `#yr`.
    top = comments - 1
    while top and is_header(top - 1) and re.match(r"#\w", rows[top - 1][0]):
        top -= 1
    return top


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(COMMENT_MARKS)


def _is_setting(cells: list[str]) -> bool:
    """Return whether a record is one such as `Voltage:,40`, or the size of a wider table."""
    is_size = len(cells) > 2 and cells[0].isdigit() and cells[1].isdigit()
    return not any(cells[2:]) and (cells[0].endswith(":") or is_size)


def _is_banner(cells: list[str], below: list[list[str]]) -> bool:
    """Return whether a padded record with a number in it ends elsewhere than the table below."""
    names = list(filter(None, below[0]))
    if len(cells) != len(below[0]) or not 1 < len(names) == len(set(names)):
        return False
    is_headed = len(names) == max(map(_extent, below)) and not any(map(looks_numeric, names))
    return is_headed and _extent(cells) != len(names) and any(map(looks_numeric, cells))


def _extent(cells: list[str]) -> int:
    return next(at for at in range(len(cells), 0, -1) if cells[at - 1])


def _below_titles(head: list[Record], width: int) -> int:
    """Return the position of the first record that is no title."""
    rows = [record.cells for record in head]
    filled = [list(filter(None, cells)) for cells in rows]
    fullest = max(map(len, filled))

    def has_numbers(at: int) -> bool:
        return any(map(looks_numeric, filled[at]))

    def is_sparse(at: int) -> bool:
        return 2 * len(filled[at]) <= fullest

    def is_plain_header(at: int) -> bool:
        cells = rows[at]
        are_distinct = len(set(cells)) == len(cells) >= width - 1
        return are_distinct and not has_numbers(at) and has_numbers(at + 1)

    def is_title(at: int) -> bool:
        cells, following = rows[at], filled[at + 1]
        is_sentence = len(cells) == 1 < width and len(cells[0].split()) > 1
        spans_repeats = len(filled[at]) > 1 and len(set(following)) < len(following)
        is_heading = bool(cells[0]) and is_sparse(at) and not (has_numbers(at) or spans_repeats)
        is_outdone = len(cells) != width == len(rows[at + 1]) and not has_numbers(at + 1)
        return len(cells) < width - 1 or is_sentence or is_heading or is_outdone

    places = range(len(rows) - 1)
    first_full = next(filterfalse(is_sparse, places), 0)
    if first_full and is_plain_header(first_full):  # below lines such as `Run,5,,`
        return first_full
    return next(filterfalse(is_title, places), 0)
