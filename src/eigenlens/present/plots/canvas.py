"""The look that all figures share. No global setting of Matplotlib's is touched."""

import math
from collections.abc import Callable
from textwrap import fill
from typing import Any, TypeAlias

from matplotlib import dates, rcParams
from matplotlib.ticker import Locator, MaxNLocator, NullLocator

from eigenlens.errors import InputError
from eigenlens.present.plots.fonts import literal
from eigenlens.present.scene import GREY

NewFigure: TypeAlias = Callable[..., Any]
DATES: Any = dates  # the module has no types
SIZE = (7.0, 5.2)
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
FAINT = "#80868C40"  # half transparent, to suit a dark style too
_LETTERS_AN_INCH = 14  # at 9.5 points


def on_screen(**options: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.figure(**options)


def ink() -> Any:
    return rcParams["text.color"]


def paper() -> Any:
    return rcParams["axes.facecolor"]


def _letters(ax: Any, side: int) -> int:
    """Return about how many letters fit along the x axis (0) or the y axis (1)."""
    return round(_LETTERS_AN_INCH * ax.bbox.size[side] / ax.figure.dpi)


def axes_of(
    ax: Any, new_figure: NewFigure, size: tuple[float, float] = SIZE, *, three_d: bool = False
) -> Any:
    if ax is None:
        figure = new_figure(figsize=size, layout="constrained")
        ax = figure.add_subplot(projection="3d" if three_d else None)
    if (ax.name == "3d") != three_d:
        made = 'with projection="3d"' if three_d else "with no projection"
        raise InputError(f"This figure needs axes that were made {made}. Or leave ax out.")
    ax.tick_params(labelsize="small", color=GREY)
    if three_d:
        ax.computed_zorder = False
        for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
            axis.set_pane_color("#80868C08")
            axis.get_major_locator().set_params(nbins=5)
            axis._axinfo["grid"].update(color=FAINT)  # noqa: SLF001 (there is no public setter)
    else:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[:].set_color(GREY)
    return ax


def label_axes(ax: Any, *titles: str) -> None:
    for side, (name, title) in enumerate(zip("xyz", titles, strict=False)):
        if ax.name == "3d" or len(title) > _letters(ax, side):
            title = title.replace(": ", "\n", 1)
        literal(getattr(ax, f"set_{name}label")("", fontsize=9.5), title)


def add_caption(ax: Any, *sentences: str) -> None:
    """Write the sentences that are not empty above the plot, in small print."""
    if words := " ".join(filter(None, sentences)):
        literal(
            ax.set_title("", loc="left", fontsize=8, alpha=0.7),
            fill(words, max(30, round(1.25 * _letters(ax, 0)))),
        )


class _LogTicks(Locator):
    """A few round ticks on a log axis, whether it spans sixty decades or a part of one."""

    def __call__(self) -> Any:
        low, high = sorted(self.axis.get_view_interval())  # type: ignore[union-attr]
        decades = math.log10(high / low)
        if decades < 1:
            return MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        stride, leads = math.ceil(decades / 7), (1, 2, 5) if decades < 2.5 else (1,)
        return [lead * 10.0**power for power in powers if not power % stride for lead in leads]


def log_ticks(axis: Any) -> None:
    """Label a log axis with plain numbers, which stay readable when it is zoomed."""
    axis.set_major_locator(_LogTicks())
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_locator(NullLocator())


def date_ticks(axis: Any) -> None:
    axis.set_major_locator(locator := DATES.AutoDateLocator())
    axis.set_major_formatter(DATES.ConciseDateFormatter(locator))


def colour_bar(ax: Any, artist: Any, title: str, **options: Any) -> Any:
    bar = ax.figure.colorbar(artist, ax=ax, pad=0.1 if ax.name == "3d" else 0.02, **options)
    bar.outline.set_visible(False)
    bar.ax.tick_params(labelsize="small")
    literal(bar.ax.set_ylabel("", fontsize="small"), title)
    return bar


def zero_lines(ax: Any) -> None:
    for line in (ax.axhline, ax.axvline):
        line(0, color=FAINT, linewidth=0.8, zorder=0)
