"""Figures of FAMD, MCA and CA: the map of the levels, and that of the variables."""

from typing import Any

import numpy as np

from eigenlens.diagnostics.overview import largest
from eigenlens.errors import InputError
from eigenlens.model.level_statistics import associations, categories_of, levels_of
from eigenlens.preprocess.indicators import MISSING
from eigenlens.present.plots.canvas import add_caption, ink, label_axes, zero_lines
from eigenlens.present.plots.point_labels import PointLabels
from eigenlens.present.plots.points import MARKERS, Legend
from eigenlens.present.scene import ALARM, COLOURS, GREY, Scene
from eigenlens.support.messages import Option
from eigenlens.support.precision import Array
from eigenlens.support.text import shortened

_COLOURED = 9  # variables


def require_method(scene: Scene, *kinds: str) -> None:
    if scene.study.fitted.kind not in kinds:
        raise InputError(
            "This figure needs categories. Analyse with ", Option("method", "famd"), "."
        )


def levels(ax: Any, scene: Scene, components: list[int], most: int) -> None:
    """Draw each level at its coordinates or, as FAMD does, at its rows' mean score."""
    study, key, names = scene.study, Legend(), PointLabels(ax)
    found, kind = levels_of(study.fitted), study.fitted.kind
    if not found.names:
        raise InputError("No column is a category. Name some with ", Option("categorical"), ".")
    points = _plane((found.scores if kind == "famd" else found.coordinates)[components])
    captions = study.full_captions[-len(found.names) :]
    titles = shortened(study.variable_captions, 24)
    parts = scene.model.ratios[components] @ found.contributions[components]
    named = largest(parts, most)
    sizes = 12 + 110 * found.masses / found.masses.max()
    colours = np.full(len(captions), GREY, object)
    # Among many levels, rare ones far out would shrink those that matter to a blur.
    is_drawn = np.isin(np.arange(len(parts)), largest(parts, 2 * most))
    variables = list(dict.fromkeys(found.variables[named].tolist()))
    if kind == "ca":
        colours[:] = ALARM
        ax.scatter(*points, s=sizes, c=ALARM, marker="^", linewidths=0, zorder=3)
        key.add("columns", "^", ALARM)
    else:
        for colour, marker, variable in zip(COLOURS[:_COLOURED], MARKERS, variables, strict=False):
            own = is_drawn & (found.variables == variable)
            colours[own] = colour
            ax.scatter(*points[:, own], s=sizes[own], c=colour, marker=marker, lw=0, zorder=3)
            key.add(titles[variable], marker, colour)
        if (rest := is_drawn & (colours == GREY)).any():
            ax.scatter(*points[:, rest], s=sizes[rest], c=GREY, alpha=0.6, linewidths=0, zorder=2)
            key.add("others", "o", GREY)
    texts = []
    bare = [level or MISSING for own in categories_of(study.fitted).values() for level in own]
    for at in named:
        # A colour tells the variable, unless the level's own name says too little.
        level = bare[at] if bare else ""
        is_clear = colours[at] != GREY and len(level) > 3 and level[0].isalpha()
        texts.append(level if is_clear else captions[at])
    for at, text in zip(named, shortened(texts, 30), strict=True):
        names.add(text, points[:, at], color=ink() if colours[at] == GREY else colours[at])
    names.avoid(points.T)
    if kind == "ca" and not study.once:
        _rows(ax, scene, components, names, most)
        key.add("rows", "o", COLOURS[0])
    _frame(ax, scene, components, equal=True)
    drawn = "" if kind == "ca" or is_drawn.all() else f", and the next {most} drawn"
    what = "column" if kind == "ca" else "level"
    add_caption(
        ax,
        f"A larger point is a {what} with more {'counts' if kind == 'ca' else 'rows'}.",
        f"Of {len(parts):,}, the {most} that contribute most are named{drawn}."
        * (len(parts) > most),
    )
    key.draw(ax)


def _rows(ax: Any, scene: Scene, components: list[int], names: PointLabels, most: int) -> None:
    points = _plane(scene.points(components)[0][: len(components)])
    size = 16 if points.shape[1] < 1000 else 3
    ax.scatter(*points, s=size, c=COLOURS[0], linewidths=0, zorder=2, rasterized=size < 16)
    names.avoid(points.T)
    parts = scene.study.weights_of(scene.rows.numbers) * np.square(points).sum(axis=0)
    for at in largest(parts, most):
        names.add(scene.study.row_name(at, 24), points[:, at], color=COLOURS[0])


def variables(ax: Any, scene: Scene, components: list[int], most: int) -> None:
    """Draw each variable at its r² or η² with two components."""
    study, key, names = scene.study, Legend(), PointLabels(ax)
    points = _plane(associations(study.fitted)[components])
    is_category = np.isin(np.arange(points.shape[1]), list(categories_of(study.fitted)))
    kinds = ((~is_category, "measurement, r²"), (is_category, "category, η²"))
    for (own, label), colour, marker in zip(kinds, COLOURS, MARKERS, strict=False):
        if own.any():
            ax.scatter(*points[:, own], s=28, c=colour, marker=marker, lw=0, zorder=3)
            key.add(label, marker, colour)
    titles = shortened(study.variable_captions, 24)
    for at in largest(points.sum(axis=0), most):
        names.add(titles[at], points[:, at], color=ink())
    names.avoid(points.T)
    _frame(ax, scene, components, equal=False)
    ends = np.array([-0.05, 1.08]) * min(1, 1.1 * points.max())
    ax.set(xlim=ends, ylim=ends, aspect="equal")
    add_caption(ax, "How much of each component's variance a variable explains on its own.")
    key.draw(ax)


def _plane(lines: Array) -> Array:
    """Return the points on two components, or along the only one."""
    return lines if len(lines) == 2 else np.vstack([lines, np.zeros_like(lines)])


def _frame(ax: Any, scene: Scene, components: list[int], *, equal: bool) -> None:
    label_axes(ax, *(scene.title(at, drivers=0) for at in components))
    corners = ax.dataLim.get_points()
    ax.update_datalim(corners + 0.1 * np.ptp(corners, axis=0).max() * np.array([[-1], [1]]))
    zero_lines(ax)
    if len(components) == 1:
        ax.set_yticks([])
    if equal:
        ax.set_aspect("equal", adjustable="datalim")
