"""Figures of the scores beside the rows' own columns: over time, and by what labels explain."""

from typing import Any

import numpy as np

from eigenlens.errors import InputError
from eigenlens.present.plots.canvas import (
    BESIDE,
    FAINT,
    add_caption,
    date_ticks,
    label_axes,
)
from eigenlens.present.plots.fonts import legend, style_for
from eigenlens.present.scene import COLOURS, INK, Scene
from eigenlens.support.text import short, shortened


def over_time(ax: Any, scene: Scene, components: list[int]) -> None:
    dates, rows = scene.dates, scene.rows
    if dates is None:
        raise InputError(
            "No column holds the rows' dates. Give one that is spelled alike throughout, such as "
            "2024-03-31, 31/03/2024, Mar 2024 or 2024Q1."
        )
    order = np.flatnonzero(~np.isnan(dates.values) & (rows.sampled() | rows.is_complete))
    order = order[np.argsort(dates.values[order], kind="stable")]
    times = (1000 * dates.values[order]).astype(np.int64).astype("M8[ms]")
    style: dict[str, Any] = {"lw": 1.1 if len(order) < 1000 else 0.6}
    if scene.dates_repeat:  # a line would zigzag between the rows of one date
        style = {"ls": "", "marker": "o", "mew": 0, "ms": 3, "alpha": 0.6, "rasterized": True}
    scores, moved = scene.points(components)
    entries = []
    for turn, (at, line) in enumerate(zip(components, scores, strict=False)):
        colour = COLOURS[turn % len(COLOURS)]
        handle = ax.plot(times, line[order], color=colour, zorder=3 - turn / 100, **style)[0]
        entries.append((handle, scene.name(at)))
    ax.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    date_ticks(ax.xaxis)
    ax.margins(x=0.01)
    label_axes(ax, short(dates.title), f"Score{scene.unit_note}")
    add_caption(
        ax, f"A sample of {len(order):,} of {rows.rows:,} rows." * (not rows.is_complete), moved
    )
    legend(ax, entries, **BESIDE)


def labels(ax: Any, scene: Scene, components: list[int]) -> None:
    explained = scene.label_explained(max(components) + 1)
    if not explained:
        raise InputError(
            "No label has groups or numbers. Name some with label=, or join metadata=."
        )
    ratios = np.array([each[components] for each in explained.values()])
    ax.imshow(ratios, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), ratio in np.ndenumerate(ratios):
        colour = "white" if ratio > 0.55 else INK
        ax.text(column, row, f"{ratio:.0%}", ha="center", va="center", size=8.5, color=colour)
    names = shortened(explained, 28)
    ax.set_yticks(range(len(names)), names, **style_for("".join(names)))
    ax.set_xticks(range(len(components)), [scene.name(at, "\n") for at in components])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    sampled = "From a sample of the rows." * (not scene.rows.is_complete)
    add_caption(ax, "How much of each component a label explains: η² for groups, else r².", sampled)
