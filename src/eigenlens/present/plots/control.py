"""The control chart: T² and Q in the order of the rows or of their dates."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from eigenlens.present.control import Chart
from eigenlens.present.plots.canvas import (
    NewFigure,
    add_caption,
    axes_of,
    date_ticks,
    label_axes,
    log_ticks,
    on_screen,
)
from eigenlens.present.scene import ALARM, COLOURS
from eigenlens.support.precision import Array
from eigenlens.support.text import short

_TITLES = ("T²", "Q")
_LOG_FROM = 10  # times the limit


class ControlPlotter:
    """The figures of a `check`."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart

    def control(self, *, ax: Any = None) -> Any:
        """Draw T² above Q, in the order of the rows or of their dates, and return the first axes.

        An `ax` takes both, each as a multiple of its limit.
        """
        return control(self._chart, ax, on_screen)


def control(chart: Chart, ax: Any, new_figure: NewFigure) -> Any:
    """Draw T² above Q or, on one given axes, each over its limit. Return the first axes."""
    statistics, limits = chart.lines[::2], chart.lines[1::2, 0]
    places, title = _places(chart)
    order = np.argsort(places, kind="stable")
    order = order[~np.isnan(places[order])]  # a row with no date has no place
    if ax is None:
        figure = new_figure(figsize=(8.0, 5.0), layout="constrained")
        panels = [axes_of(each, new_figure) for each in figure.subplots(2, sharex=True)]
        for at, panel in enumerate(panels):
            _draw(panel, places[order], statistics[at : at + 1, order], limits[at], at)
            label_axes(panel, title * at, _TITLES[at])
    else:
        panels = [axes_of(ax, new_figure)]
        _draw(ax, places[order], statistics[:, order] / limits[:, None], 1.0, 0)
        label_axes(ax, title, "Multiple of the control limit")
        ax.legend(frameon=False, fontsize="small")
    axis = panels[-1].xaxis
    if chart.dates is None:
        axis.set_major_locator(MaxNLocator(integer=True))
    else:
        date_ticks(axis)
    endless = "Triangles: a column that was constant has moved, or a value is out of range."
    add_caption(panels[0], chart.caption, endless * bool(np.isinf(statistics).any()))
    return panels[0]


def _places(chart: Chart) -> tuple[Array, str]:
    if chart.dates is None:
        return chart.numbers + 1, "Row"
    times = np.datetime64(0, "ms") + (1000 * chart.dates.seconds).astype("m8[ms]")
    return times, short(chart.dates.name)


def _draw(ax: Any, places: Array, lines: Array, limit: float, first: int) -> None:
    """Draw statistics that share a limit, with a mark on each row beyond it."""
    finite = np.isfinite(lines)
    if lines[finite].max(initial=0) > _LOG_FROM * limit:
        ax.set_yscale("log")
        log_ticks(ax.yaxis)
        lines = lines.clip(limit * 1e-3)
    is_long = len(places) > 1000
    style = {"lw": 0.5, "rasterized": True} if is_long else {"lw": 0.9, "marker": ".", "ms": 3}
    for at, (line, known) in enumerate(zip(lines, finite, strict=True), first):
        ax.plot(
            places, np.where(known, line, np.nan), c=COLOURS[2 * at], label=_TITLES[at], **style
        )
        over, endless = known & (line > limit), np.isinf(line)
        ax.plot(
            places[over], line[over], "o", c=ALARM, ms=2.5 if is_long else 4, rasterized=is_long
        )
        top = np.full(np.count_nonzero(endless), 0.97)
        ax.plot(places[endless], top, "^", c=ALARM, ms=5, transform=ax.get_xaxis_transform())
    ax.axhline(limit, color=ALARM, linewidth=0.9, linestyle="--")
    ax.margins(x=0.01, y=0.1)
