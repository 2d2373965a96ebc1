"""Rows as points, or as their density."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.lines import Line2D
from matplotlib.offsetbox import HPacker
from matplotlib.ticker import FuncFormatter

from eigenlens.data.blockwise import DENSE_CELLS, in_order
from eigenlens.data.dense import Source
from eigenlens.diagnostics.statistics import row_statistics
from eigenlens.present.plots.canvas import BESIDE, DATES, colour_bar, ink
from eigenlens.present.plots.fonts import legend
from eigenlens.present.plots.point_labels import PointLabels
from eigenlens.present.scene import ALARM, COLOURS, GREY, Colouring, Scene
from eigenlens.support.distributions import chi2_limit
from eigenlens.support.precision import Array
from eigenlens.support.text import short

MARKERS = "os^DvPX<>*phd8Ho"
_SHAPES = MARKERS + "."  # the last is for rows with no group
_BINS = 240
_LEAST_IN_ELLIPSE = 5
_RASTER_FROM = 3000  # points; more would make a PDF slow to open


class Legend:
    """The entries of a legend, which is drawn last so that it can avoid a colour bar."""

    def __init__(self) -> None:
        self._entries: list[tuple[Any, str]] = []
        self._headings: list[int] = []
        self.title = ""
        self.has_bar = False

    def add(self, label: str, marker: str, colour: str, *, hollow: bool = False) -> None:
        face = "none" if hollow else colour
        handle = Line2D([], [], linestyle="", marker=marker, color=colour, markerfacecolor=face)
        self._entries.append((handle, label))

    def heading(self, title: str) -> None:
        """Start the entries of another label."""
        if not self._entries:
            self.title = title
        elif title:
            self._headings.append(len(self._entries))
            self.add(title, "", GREY)

    def draw(self, ax: Any) -> None:
        if not self._entries:
            return
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.11), "ncols": 4}
        beside = BESIDE | ({"bbox_to_anchor": (-0.15, 1)} if ax.name == "3d" else {})
        legend(ax, self._entries, self.title, **(below if self.has_bar else beside))
        for at in self._headings:  # in line with the title, over the markers
            text = ax.get_legend().get_texts()[at]
            text.set_fontweight("bold")
            row = ax.get_legend().findobj(lambda each, text=text: _holds(each, text))[0]
            row.get_children()[0].set_visible(False)

    def bar(self, ax: Any, artist: Any, title: str, **options: Any) -> None:
        colour_bar(ax, artist, title, shrink=0.6, **options).solids.set_alpha(1)
        self.has_bar = True


def _holds(box: Any, text: Any) -> bool:
    """Return whether a box is the row of a legend that has this text."""
    return isinstance(box, HPacker) and text in box.get_children()[-1].get_children()


def scatter(
    ax: Any,
    points: Array,
    colouring: Colouring | None,
    shown: Array,
    key: Legend,
    shaping: Colouring | None = None,
) -> None:
    """Draw the rows. With no `shaping`, each group of the colouring has a marker of its own."""
    count = int(np.count_nonzero(shown))
    style = {
        "s": float(np.clip(220 / count**0.5, 2.5, 26)) * (1 if shaping is None else 1.7),
        "alpha": 0.85 if count < 1000 else 0.6,
        "linewidths": 0,
        "rasterized": count > _RASTER_FROM,
        "zorder": 2,
    } | ({"depthshade": False} if len(points) == 3 else {})

    def draw(rows: Array, marker: str = "o", values: Array | None = None, **look: Any) -> Any:
        parts = [(rows, marker)]
        if shaping is not None:
            codes = np.unique(shaping.values[rows])
            parts = [(rows & (shaping.values == at), _SHAPES[at]) for at in codes]
        dots = None
        for own, form in parts:
            colours = {} if values is None else {"c": values[own]}
            dots = ax.scatter(*points[:, own], marker=form, **colours, **look, **style)
        return dots

    if colouring is None:
        draw(shown, color=COLOURS[0])
    else:
        _coloured(ax, draw, colouring, shown, key, shaped=shaping is None)
    if shaping is not None:
        key.heading(short(shaping.title, 30))
        for name, marker in zip(shaping.groups or (), MARKERS, strict=False):
            key.add(name, marker, ink())
        if (shown & (shaping.values < 0)).any():
            key.add(shaping.rest, _SHAPES[-1], ink())


def _coloured(
    ax: Any, draw: Callable[..., Any], colouring: Colouring, shown: Array, key: Legend, shaped: bool
) -> None:
    values, groups = colouring.values, colouring.groups
    known = ~np.isnan(values) if groups is None else values >= 0
    if (shown & ~known).any():
        draw(shown & ~known, color=GREY)
    if groups is None and (own := shown & known).any():
        low, high = colouring.ends()
        options: dict[str, Any] = {}
        if low > values[own].min() or high < values[own].max():
            options["extend"] = "both"
        if colouring.dated:
            options |= _date_ticks(low, high)
        dots = draw(own, values=values, cmap="viridis", vmin=low, vmax=high)
        key.bar(ax, dots, short(colouring.title), **options)
    # Many groups are drawn in turns, or the last would cover the others.
    turns = np.arange(len(values)) % (1 if np.count_nonzero(shown) < 1000 else 8)
    for turn in np.unique(turns):
        for at in range(len(groups or ())):
            draw(shown & (values == at) & (turns == turn), MARKERS[at], color=COLOURS[at])
    name_groups(colouring, key, shaped=shaped)
    if (shown & ~known).any():
        key.add(colouring.rest, "o", GREY)


def _date_ticks(low: float, high: float) -> dict[str, Any]:
    """Return a colour bar's ticks at round dates, and their format."""
    ticks = [low]
    if high > low:
        ends = DATES.num2date(
            DATES.date2num(np.array([low, high + 1]).astype(np.int64).astype("M8[s]"))
        )
        days = DATES.AutoDateLocator(minticks=3, maxticks=8).tick_values(*ends)
        ticks = [each.timestamp() for each in DATES.num2date(days)]
    yearly = high - low > 4 * 366 * 86400
    return {
        "ticks": ticks,
        "format": FuncFormatter(lambda at, _: _date_label(at, high - low)[: 4 if yearly else None]),
    }


def _date_label(seconds: float, span: float) -> str:
    unit: Any = "D" if span > 8 * 86400 else "m" if span > 600 else "s"
    return str(np.datetime64(round(seconds), "s").astype(f"M8[{unit}]")).replace("T", "\n")


def name_groups(colouring: Colouring, key: Legend, *, shaped: bool = True) -> None:
    for at, name in enumerate(colouring.groups or ()):
        key.title = short(colouring.title, 30)
        key.add(name, MARKERS[at] if shaped else "o", COLOURS[at])


def ellipses(ax: Any, points: Array, colouring: Colouring, shown: Array) -> bool:
    """Draw each group's Gaussian ellipse, or three rings in 3D. Return whether any was drawn."""
    angles = np.linspace(0, 2 * np.pi, 120)
    radius, drawn = chi2_limit(len(points), 1 - colouring.ellipse_level) ** 0.5, False
    for at in range(len(colouring.groups or ())):
        own = points[:, shown & (colouring.values == at)]
        if own.shape[1] < _LEAST_IN_ELLIPSE:
            continue
        variances, axes = np.linalg.eigh(np.cov(own))
        axes *= radius * np.sqrt(variances.clip(0))
        for pair in zip(*np.triu_indices(len(points), 1), strict=True):
            ring = own.mean(axis=1)[:, None] + axes[:, pair] @ [np.cos(angles), np.sin(angles)]
            ax.plot(*ring, color=COLOURS[at], linewidth=1.1 if len(points) == 2 else 0.6, zorder=3)
        drawn = True
    return drawn


def density(
    ax: Any,
    scene: Scene,
    known: Array,
    place: Callable[[Array, Array], Array],
    leading: int,
    key: Legend,
) -> None:
    """Draw a 2-D histogram of every row, in one pass over the data.

    `place` maps row numbers and their `row_statistics` to points. The `known` points span the
    picture, with bins that are even on the axes' own scales.
    """
    scales = [axis.get_transform() for axis in (ax.xaxis, ax.yaxis)]

    def evened(points: Array) -> Array:
        return np.array([scale.transform(line) for scale, line in zip(scales, points, strict=True)])

    lows, highs = evened(known).min(axis=1), evened(known).max(axis=1)
    spans = np.where(highs > lows, highs - lows, 1.0)
    lows, spans = lows - 0.01 * spans, 1.02 * spans

    def counted(rows: slice, piece: Source) -> Array:
        lines = row_statistics(
            scene.viewed if leading else scene.model, scene.study.found.prepare(piece), leading
        )
        cells = evened(place(np.arange(rows.start, rows.stop), lines))
        cells = (cells - lows[:, None]) / spans[:, None] * _BINS
        x, y = cells[:, ((cells >= 0) & (cells < _BINS)).all(axis=0)].astype(int)
        return np.bincount(y * _BINS + x, minlength=_BINS**2)

    counts = np.zeros(_BINS**2)
    for each in in_order(scene.study.found.data, DENSE_CELLS // (leading + 2), counted):
        counts += each
    edges = (
        scale.inverted().transform(np.linspace(low, low + span, _BINS + 1))
        for scale, low, span in zip(scales, lows, spans, strict=True)
    )
    mesh = ax.pcolormesh(
        *edges,
        np.ma.masked_equal(counts.reshape(_BINS, _BINS), 0),
        cmap=ListedColormap(colormaps["Blues"](np.linspace(0.35, 1, 128))),
        norm=LogNorm(1, max(counts.max(), 10)),
        rasterized=True,
        zorder=1,
    )
    ax.use_sticky_edges = False
    key.bar(ax, mesh, "Rows in a bin", format="{x:,.0f}")


def ring_outliers(ax: Any, scene: Scene, points: Array, colour: str = ALARM) -> str:
    """Draw a ring around each of the worst outliers, and return a caption."""
    ringed, name = scene.ringed
    if not len(ringed):
        return ""
    style = {"depthshade": False} if len(points) == 3 else {}
    size = 70 if points.shape[1] < 1000 else 35
    ax.scatter(*points[:, ringed], s=size, c="none", edgecolors=colour, lw=0.9, zorder=3, **style)
    return f"Ringed: {name}."


def name_rows(names: PointLabels, scene: Scene, points: Array, places: Array) -> None:
    names.avoid(points.T)
    for place in places.tolist():
        names.add(scene.study.row_name(place, 24), points[:, place], alpha=0.8, fontsize=7)
