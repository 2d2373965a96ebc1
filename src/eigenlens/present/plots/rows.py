"""Figures of the rows: scores, the biplot and the outlier map."""

from functools import partial
from typing import Any

import numpy as np

from eigenlens.present.control import flagged_rows
from eigenlens.present.plots import points
from eigenlens.present.plots.canvas import add_caption, ink, label_axes, log_ticks, zero_lines
from eigenlens.present.plots.columns import arrow
from eigenlens.present.plots.point_labels import PointLabels
from eigenlens.present.scene import ALARM, Scene
from eigenlens.support.precision import Array

_NAMED_OUTLIERS = 8
_CROWD = 1000
_SAMPLED_UP_TO = 200_000  # rows; in fewer, their groups say more than their density
_LOG_FROM = 10  # times the limit


def scores(
    ax: Any,
    scene: Scene,
    components: list[int],
    color: object,
    *,
    shape: object,
    ellipses: bool | None,
    names: bool | None,
    arrows: int,
) -> None:
    rows, colouring, key = scene.rows, scene.colouring(color), points.Legend()
    shaping = scene.shaping(shape, color)
    places, moved = scene.points(components)
    titles = [scene.title(each, drivers=1 if len(components) == 3 else 3) for each in components]
    if len(components) == 1:
        titles.append(scene.second_axis)
    shown, captions = rows.sampled(), [moved]
    chosen = colouring is not None and (rows.rows <= _SAMPLED_UP_TO or not scene.is_auto(color))
    busy = colouring is not None and colouring.has_many_groups
    if rows.is_complete or chosen or shaping or len(places) == 3 or not scene.reads:
        points.scatter(ax, places, colouring, shown | rows.is_complete, key, shaping)
        if not rows.is_complete:
            captions.append(f"A sample of {np.count_nonzero(shown):,} of {rows.rows:,} rows.")
    else:
        place = partial(scene.coordinates, components)
        points.density(ax, scene, places, place, max(components) + 1, key)
        captions.append(f"All {rows.rows - rows.incomplete:,} rows.")
        if colouring is not None:
            points.name_groups(colouring, key)
    if ellipses is None:  # a second label splits the groups, which one Gaussian would not show
        ellipses = shaping is None
    if ellipses and colouring and len(components) > 1 and not (busy and len(components) == 3):
        drawn = points.ellipses(ax, places, colouring, shown)
        captions += [f"Ellipses hold {colouring.ellipse_level:.0%} of a Gaussian group."] * drawn
    extra = np.isin(rows.numbers, scene.study.dataset.supplementary)
    if extra.any():
        ax.scatter(
            *places[:, extra], s=55, marker="s", c="none", edgecolors=ink(), lw=0.6, zorder=3
        )
        key.add("supplementary", "s", ink(), hollow=True)
    captions.append(points.ring_outliers(ax, scene, places, ink() if busy else ALARM))
    labels = PointLabels(ax, crowded=rows.rows > _CROWD)
    if arrows > 0:
        captions.append(_arrows(ax, scene, components, places, shown, arrows, labels))
    points.name_rows(labels, scene, places, _named(scene, places, names))
    label_axes(ax, *titles)
    _frame(ax, places, equal=len(components) > 1 or bool(scene.model.dropped_sdev))
    if len(components) == 1 and scene.model.dropped_sdev:  # a distance has no negative side
        low, high = ax.dataLim.get_points()
        ax.set(ylim=(0, max(high[1], (high[0] - low[0]) / 2)), adjustable="box")
    add_caption(ax, *captions)
    key.draw(ax)


def _named(scene: Scene, places: Array, names: bool | None) -> Array:
    """Return the rows to name: the worst outliers, then any others from the outside in."""
    most = 0 if names is False else _NAMED_OUTLIERS if places.shape[1] <= _CROWD else 3
    worst = scene.outliers[:most]
    if names is None:
        names = scene.names_every_row and len(places) == 2
    outermost = np.argsort(-np.square(places).sum(axis=0), kind="stable")[: 300 * names]
    return np.append(worst, outermost[~np.isin(outermost, worst)])


def _arrows(
    ax: Any,
    scene: Scene,
    components: list[int],
    places: Array,
    shown: Array,
    most: int,
    names: PointLabels,
) -> str:
    """Draw the strongest columns' loadings, stretched to the points, and return a caption."""
    loadings = scene.loadings(components)
    columns = scene.strongest(loadings, most)
    lengths = np.linalg.norm(places[: len(components)], axis=0)
    reach = max(np.quantile(lengths[shown], 0.97), lengths.max() / 2)
    tips = loadings[:, columns].T
    tips *= 0.9 * (reach or scene.unit) / np.linalg.norm(tips, axis=1).max()
    tails = np.zeros_like(tips)
    if len(components) == 1:  # they would lie on top of each other
        heights = max(places[1].max(), reach / 2) * np.linspace(1.1 + len(tips) / 6, 1.1, len(tips))
        tips, tails = (np.column_stack([ends, heights]) for ends in (tips, tails))
    for name, tail, tip in zip(scene.names(columns, 24), tails, tips, strict=True):
        arrow(ax, names, name, tail, tip, ink())
    every = len(scene.study.columns)
    return (
        "Arrows are loadings" + f", of {len(tips)} of {every:,} columns" * (every > len(tips)) + "."
    )


def _frame(ax: Any, places: Array, *, equal: bool) -> None:
    if len(places) == 3:
        spans = np.ptp(np.reshape(ax.get_w_lims(), (3, 2)), axis=1)
        middles = np.reshape(ax.get_w_lims(), (3, 2)).mean(axis=1)
        spans = np.maximum(spans, spans.max() / 2.5)  # a thin box has no room for its titles
        for name, middle, span in zip("xyz", middles, spans, strict=True):
            getattr(ax, f"set_{name}lim")(middle - span / 2, middle + span / 2)
            getattr(ax, f"{name}axis").label.set_fontsize(8)
            getattr(ax, f"{name}axis").labelpad = 10
        ax.set_box_aspect(spans, zoom=0.8)
        return
    corners = ax.dataLim.get_points()  # equal scales would use up a plain margin
    ax.update_datalim(corners + 0.08 * np.ptp(corners, axis=0) * [[-1], [1]])
    ax.margins(0.01)
    zero_lines(ax)
    if equal:
        shared = any(
            len(axes.get_siblings(ax)) > 1
            for axes in (ax.get_shared_x_axes(), ax.get_shared_y_axes())
        )
        ax.set_aspect("equal", adjustable="box" if shared else "datalim")


def outliers(ax: Any, scene: Scene) -> None:
    rows, flagged, key = scene.rows, flagged_rows(scene.study), points.Legend()
    units = np.array([[1], [scene.unit**2]])
    limits = flagged.flagger.limits[:, None] * units
    alone = not flagged.statistics[1].any() or not scene.model.dropped_sdev
    logarithmic = flagged.flagger.ratios(flagged.statistics).max(axis=1, keepdims=True) > _LOG_FROM

    def placed(numbers: Array, statistics: Array) -> Array:
        values = (statistics * units).clip(limits * 1e-3 * logarithmic, limits * 1e30)
        return np.array([numbers + 1, values[0]]) if alone else values

    places = placed(rows.numbers, flagged.statistics)
    t2 = "T²: distance along the components"
    label_axes(
        ax, *(("Row", t2) if alone else (t2, f"Q: squared distance from them{scene.unit_note}"))
    )
    for name, wanted in zip("y" if alone else "xy", logarithmic[:, 0], strict=False):
        ax.set(**{f"{name}scale": "log" if wanted else "linear"})
        if wanted:
            log_ticks(getattr(ax, f"{name}axis"))
    if rows.is_complete:
        colouring = scene.colouring("auto")
        points.scatter(ax, places, colouring, np.ones(places.shape[1], bool), key)
    else:
        adjust = flagged.left_out.of
        points.density(ax, scene, places, lambda at, lines: placed(at, adjust(at, lines)), 0, key)
    for line, limit in zip(
        [ax.axhline] if alone else [ax.axvline, ax.axhline], limits, strict=False
    ):
        line(limit[0], color=ALARM, linewidth=0.9, linestyle="--", zorder=1.5)
    rings = points.ring_outliers(ax, scene, places)
    points.name_rows(PointLabels(ax), scene, places, scene.ringed[0][:12])
    ax.margins(0.08)
    add_caption(
        ax,
        f"Dashed: the control limit{'s' * (not alone)} at alpha = {scene.study.alpha:g}.",
        "No variance was dropped, so Q is 0." * alone,
        scene.leave_one_out_note,
        rings,
    )
    key.draw(ax)
