"""Rows at the ends of a table that sum or average the others."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from eigenlens.errors import listed, quoted
from eigenlens.io.places import Place
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array

LAST_ROWS = 8  # a block of summaries, such as the sum, mean and deviation, is no longer
_JUDGED = 32  # columns at each side
_LEAST_OTHERS = 3
_SUM = r"totals?|totale|totaal|sum|summe|suma|gesamt|insgesamt|合計|合计|总计|итого"
_MEAN = r"mean|average|avg|mittelwert|moyenne|media|平均"
_OTHER = r"median|count|n|min|max|minimum|maximum|sd|std|stdev|std\.? dev\.?|variance|se"
_GRADE = re.compile(r"low|high|good|poor|bad|fair|small|large|(below|above).*")  # beside average
_TITLE = re.compile(
    rf"(?i)\W*(?:(?:grand|overall|column)\s+)?"
    rf"(?:(?P<sum>{_SUM})(?:\W.*)?|(?P<mean>{_MEAN})(?:\W.*)?|(?P<other>{_OTHER}))\W*"
)


class Edge(NamedTuple):
    """A row at one end of a table."""

    place: Place
    values: Array  # of the judged columns
    words: Mapping[str, str]  # its first cells of text, by column


class Ends(NamedTuple):
    """A table's first and last rows, with the sums and counts of its judged columns."""

    rows: int
    sums: Array
    counts: Array
    first: Edge
    last: Sequence[Edge]

    @classmethod
    def of(
        cls,
        cells: Array,
        sums: Array,
        counts: Array,
        rows: int,
        start: Place,
        text: Sequence[Any] = (),
    ) -> "Ends":
        """Return the ends of a block, from the `cells` of its `edge_rows` and its Polars `text`."""
        places = edge_rows(rows)
        words = {column.name: column[places].to_list() for column in text}
        first, *last = (
            Edge(
                start._replace(row=start.row + row),
                cells[at],
                {name: each[at] for name, each in words.items() if each[at]},
            )
            for at, row in enumerate(places)
        )
        return cls(rows, sums, counts, first, last)

    def merged(self, later: "Ends") -> "Ends":
        return Ends(
            self.rows + later.rows,
            self.sums + later.sums,
            self.counts + later.counts,
            self.first,
            [*self.last, *later.last][-LAST_ROWS:],
        )


def judged_columns(width: int) -> list[slice]:
    """Return the columns by which a row is judged: all, or some at each side of a wide table."""
    if width <= 2 * _JUDGED:
        return [slice(0, width)]
    return [slice(0, _JUDGED), slice(width - _JUDGED, width)]


def edge_rows(rows: int) -> list[int]:
    return [0, *range(max(0, rows - LAST_ROWS), rows)]


class Totals(NamedTuple):
    """The rows that summarise the others."""

    rows: Sequence[Edge] = ()
    decisions: Sequence[Decision] = ()
    is_first: bool = False


def find_totals(ends: Ends, levels: Callable[[str], list[str]], *, named: bool = False) -> Totals:
    """Return a first or last row that sums the others, or that is their mean and is named so.

    Summaries below such a row go with it. `levels` gives some cells of a column of text, in lower
    case, among which a title must be unique. With `named`, a sum too must have a title.
    """

    def title(edge: Edge) -> tuple[str | None, str]:
        for column, word in edge.words.items():
            if match := _TITLE.fullmatch(word):
                others = levels(column)
                is_grade = match.lastgroup == "mean" and any(map(_GRADE.fullmatch, others))
                if others.count(word.strip().lower()) <= 1 and not is_grade:
                    return match.lastgroup, word.strip()
        return None, ""

    last = list(ends.last)
    titled = len(list(takewhile(lambda edge: title(edge)[0], reversed(last))))
    # The longest block of titled rows comes first. A single row needs no title.
    candidates = [("last", last[-count:]) for count in range(max(1, titled), 0, -1)]
    for end, edges in [*candidates, ("first", [ends.first])]:
        values = np.array([edge.values for edge in edges])
        if ends.rows - len(edges) < _LEAST_OTHERS or (named and not title(edges[0])[0]):
            continue
        with np.errstate(all="ignore"):
            sums = ends.sums - np.nansum(values, axis=0)
            counts = ends.counts - (~np.isnan(values)).sum(axis=0)
            kinds = (_summary(each.values, title(each)[0], sums, counts) for each in edges)
            kind = next(filter(None, kinds), None)
        if kind:
            names = [title(edge)[1] or next(iter(edge.words.values()), "") for edge in edges]
            return Totals(edges, [_left_out(names, end, kind)], end == "first")
    kind, word = title(last[-1])
    if kind in ("sum", "mean") and ends.rows > _LEAST_OTHERS:
        text = (
            f"The last row is named {quoted(word)}, but it is not the {kind} of the others, so it "
            "was analysed with them. If it is a summary all the same, leave it out"
        )
        return Totals((), [Decision("doubt", text, (Option("skip_footer", 1),))])
    return Totals()


def _left_out(names: list[str], end: str, kind: str) -> Decision:
    called = f" ({listed(names)})" if all(names) else ""
    text = f"Left out the {end} row{called}, which is the {kind} of the others"
    if len(names) > 1:
        text = f"Left out the last {len(names)} rows{called}, which summarise the others"
    return Decision("total", text, (Option("keep", "totals"),))


def _summary(values: Array, title: str | None, sums: Array, counts: Array) -> str | None:
    """Return "sum" or "mean" if a row is that of the others in most columns."""
    telling = np.isfinite(values) & (counts > 0) & ((values != 0) | (sums != 0))
    values, sums, counts = values[telling], sums[telling], counts[telling]
    rounding = np.array([_last_digit(value) for value in values]) / 2
    is_sum = np.abs(values - sums) <= 1e-3 * np.abs(sums) + rounding * np.sqrt(counts) * bool(title)
    is_sum &= counts > 1
    is_mean = np.abs(values - sums / counts) <= 1e-6 * np.abs(values) + 1.01 * rounding
    if title in ("sum", "mean") and 2 * is_mean.sum() > max(len(values), 2 * is_sum.sum()):
        return "mean"
    if title == "sum":  # beside sums, such a row may hold averages and rates
        return "sum" if 3 * is_sum.sum() >= len(values) > 0 else None
    return "sum" if 2 * is_sum.sum() > max(2, len(values)) else None


def _last_digit(value: float) -> float:
    """Return the unit of the last decimal that a value was written with."""
    return 10.0 ** -len(np.format_float_positional(value, 12, fractional=False).partition(".")[2])
