"""Results as a notebook shows them: HTML with no script and no request."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from importlib.util import find_spec
from typing import Any

import numpy as np

from eigenlens.diagnostics.outliers import Outlier
from eigenlens.diagnostics.overview import largest
from eigenlens.diagnostics.study import Study
from eigenlens.errors import printable
from eigenlens.methods.bootstrap import Intervals
from eigenlens.present.findings import decisions, findings, headline
from eigenlens.present.phrases import STATISTICS
from eigenlens.present.scene import Scene, in_reading_order
from eigenlens.present.summary import notes, variance_rows
from eigenlens.present.views import view_of
from eigenlens.support.text import numbered, shortened, times

_MOST_COMPONENTS, _MOST_VARIANCES, _MOST_COLUMNS, _MOST_OUTLIERS = 5, 10, 12, 30
_DOTS_AN_INCH = 130


class Explanation(str):
    """A headline and findings, one a line, which a notebook shows without quotes or escapes."""

    __slots__ = ()

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        first, *rest = self.split("\n")
        return _whole(_headline(first), _list(rest))


class LabelledIntervals(Intervals):
    """Bootstrap intervals, which a notebook shows by component and column."""

    _columns: Sequence[str] = ()  # lost by `_replace`

    @classmethod
    def of(cls, intervals: Intervals, columns: Sequence[str]) -> "LabelledIntervals":
        """Return a copy of the intervals that knows the columns' names."""
        labelled = cls(intervals.variances.copy(), intervals.loadings.copy(), *intervals[2:])
        labelled._columns = columns
        return labelled

    def _repr_html_(self) -> str:
        _, count, width = self.loadings.shape
        names = self._columns or range(width)
        loadings = self.loadings[:, :_MOST_COMPONENTS]
        shown = np.sort(largest(np.abs(loadings).max(axis=(0, 1)), _MOST_COLUMNS))

        def spans(ends: Any) -> list[str]:
            return [f"{low:.4g} to {high:.4g}" for low, high in ends.T[:_MOST_COMPONENTS]]

        rows = [["", *numbered(loadings.shape[1])], ["variance", *spans(self.variances)]]
        rows += [[f"loading of {names[at]}", *spans(loadings[..., at])] for at in shown]
        return _whole(
            _headline(f"{100 * self.level:g}% intervals, from {self.resamples:,} resamples."),
            _table(rows),
            _paragraph(_cut(loadings.shape[1], count, len(shown), width)),
        )


def analysis_html(study: Study) -> str:
    count, width = len(study.model.sdev), len(study.columns)
    correlations = study.correlations(slice(min(count, _MOST_COMPONENTS)))
    shown = np.sort(largest(np.square(correlations).sum(axis=0), _MOST_COLUMNS))
    columns = [["correlation with", *numbered(len(correlations))]]
    columns += [[study.captions[at], *map("{:+.2f}".format, correlations[:, at])] for at in shown]
    tables, cut = [_table(variance_rows(study, _MOST_VARIANCES))], ""
    if study.fitted.kind not in ("ca", "mca"):  # their levels have coordinates instead
        tables.append(_table(columns))
        cut = _cut(len(correlations), count, len(shown), width)
    return _whole(
        _headline(headline(study)),
        _list(findings(study)),
        _side_by_side(_figures(study)),
        _side_by_side(tables),
        _paragraph(cut, *notes(study)),
        f"<details><summary>Decisions</summary>{_list(decisions(study))}</details>",
    )


def check_html(
    leads: list[str], outliers: list[Outlier], columns: Sequence[str], remarks: list[str]
) -> str:
    """Return the verdict of `check`, and a table of its most extreme outliers."""
    shown = outliers[:_MOST_OUTLIERS]
    ids = shortened(each.id or "" for each in shown)
    names = dict(zip(columns, shortened(columns), strict=True))
    rows = [["row", "id", "statistic", "times its limit", "largest contributions"]]
    for each, id in zip(shown, ids, strict=True):
        led = [names.get(name) or shortened([name])[0] for name in each.variables[:3]]
        if each.moved:
            cells = ["a constant moved", "", ", ".join(led)]
        else:
            parts = (f"{name} ({part:.0%})" for name, part in zip(led, each.parts, strict=False))
            cells = [STATISTICS[each.statistic], times(each.ratio), ", ".join(parts)]
        rows.append([f"{each.row:,}", id, *cells])
    rows = rows if any(ids) else [[row[0], *row[2:]] for row in rows]
    rest = len(outliers) - len(shown)
    return _whole(
        *map(_headline, leads),
        _table(rows) * bool(shown),
        _paragraph(f"{rest:,} more, which outliers lists." * bool(rest), *remarks),
    )


def _figures(study: Study) -> list[str]:
    """Return the score plot and the scree plot as images, without reading the data again."""
    if find_spec("matplotlib") is None:  # the small install
        return []
    from matplotlib.figure import Figure

    from eigenlens.present.plots.plotter import Plotter

    plot = Plotter(Scene(study, reads=False), Figure)
    drawn: dict[str, Any] = {} if study.once else {"Score plot": plot.scores}
    if "levels" in view_of(study).figures:
        drawn["Map of the levels"] = plot.levels
    images = []
    for title, draw in (drawn | {"Scree plot": plot.scree}).items():
        file = io.BytesIO()
        draw().figure.savefig(file, format="png", dpi=_DOTS_AN_INCH)
        images.append(
            f'<img alt="{title}" style="flex:1 1 26em;min-width:0;max-width:36em" '
            f'src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}">'
        )
    return images


def _cut(components: int, count: int, columns: int, width: int) -> str:
    """Say which components and columns a table is limited to, if any are left out."""
    parts = [f"the first {components} of {count:,} components"] * (components < count)
    parts += [f"the {columns} strongest of {width:,} columns"] * (columns < width)
    return f"Shown: {', and '.join(parts)}." * bool(parts)


def _whole(*parts: str) -> str:
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _side_by_side(parts: Iterable[str]) -> str:
    style = "display:flex;flex-wrap:wrap;gap:1em 2em;align-items:flex-start;margin:1em 0"
    return f'<div style="{style}">{"".join(parts)}</div>'


def _text(text: str) -> str:
    return escape(in_reading_order(printable(text))).replace("$", "<span>$</span>")


def _headline(text: str) -> str:
    return f"<p><strong>{_text(text)}</strong></p>"


def _paragraph(*sentences: str) -> str:
    return f"<p>{_text(' '.join(filter(None, sentences)))}</p>" * any(sentences)


def _list(items: list[str]) -> str:
    return "<ul>" + "".join(f"<li>{_text(item)}</li>" for item in items) + "</ul>"


def _table(rows: list[list[str]]) -> str:
    def row(cells: list[str], tag: str) -> str:
        rest = "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells[1:])
        return f"<tr><th>{_text(cells[0])}</th>{rest}</tr>"

    body = "".join(row(cells, "td") for cells in rows[1:])
    return f"<table><thead>{row(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"
