"""Names beside their points. They are placed at each drawing, so that they never overlap."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from matplotlib.transforms import IdentityTransform
from mpl_toolkits.mplot3d import proj3d

from eigenlens.present.plots.canvas import paper
from eigenlens.present.plots.fonts import literal
from eigenlens.present.scene import GREY
from eigenlens.support.precision import Array

_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 315, 225, 22, 158, 338, 202])
_GAPS = (5, 14, 25)  # typographic points; all but the first get a line
_MOST_OBSTACLES = 1500


class PointLabels(Artist):
    """Labels that are placed in the order they were added. One that finds no room is hidden."""

    zorder = 4

    def __init__(self, ax: Any, *, crowded: bool = False) -> None:
        """Add the labels to `ax`. Over `crowded` points, each is outlined in the background."""
        super().__init__()
        self._ax, self.crowded = ax, crowded
        self._entries: list[tuple[Any, Array, Array | None]] = []
        self._obstacles: list[Array] = []
        self.set_in_layout(False)
        ax.add_artist(self)

    def add(self, words: str, point: Array, tail: Array | None = None, **style: Any) -> None:
        """Label a point or, with a `tail`, the tip of an arrow that other labels then avoid."""
        text = self._ax.annotate(
            "",
            point[:2],
            (0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            zorder=100,
            in_layout=False,
            annotation_clip=False,
            **{"fontsize": 8} | style,
        )
        if style.get("fontweight") == "bold" or self.crowded:
            text.set_path_effects([withStroke(linewidth=2.5, foreground=paper())])
        self._entries.append((literal(text, words), point, tail))
        if tail is not None:
            self.avoid(np.linspace(tail, point, 30))

    def avoid(self, points: Array) -> None:
        self._obstacles.append(points[:: len(points) // _MOST_OBSTACLES + 1])

    def draw(self, renderer: Any) -> None:
        if not self._entries:
            return
        pixel, frame = renderer.points_to_pixels(1), self._ax.bbox.get_points()
        anchors = np.array([point for _, point, _ in self._entries])
        obstacles = self._ax.transData.transform(self._flat(np.vstack([anchors, *self._obstacles])))
        gaps = np.repeat(_GAPS, len(_ANGLES))[:, None] * pixel
        ways = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_GAPS), 1))
        taken, leaders = np.empty((0, 2, 2)), []
        for (text, point, tail), spot in zip(self._entries, obstacles, strict=False):
            text.xy = self._flat(point[None])[0]
            text.set_visible(True)
            half = text.get_window_extent(renderer).size / 2 + pixel / 2
            centres = spot + ways * gaps + (1.5 * ways).clip(-1, 1) * half
            costs = gaps[:, 0] / pixel / 6 + np.arange(len(ways)) / 1000
            covers = (np.abs(centres[:, None] - obstacles) < half + 2 * pixel).all(axis=2)
            costs += 2.5 * np.sqrt(covers.sum(axis=1))
            if tail is not None:
                away = spot - self._ax.transData.transform(self._flat(tail[None]))[0]
                costs -= ways @ away / (np.hypot(*away) or 1)
            clashes = (np.abs(centres[:, None] - taken[:, 0]) < half + taken[:, 1]).all(axis=2)
            outside = (centres - half < frame[0]) | (centres + half > frame[1])
            costs[clashes.any(axis=1) | outside.any(axis=1)] = np.inf
            best = int(costs.argmin())
            if costs[best] == np.inf or not self._ax.bbox.contains(*spot):
                text.set_visible(False)
                continue
            text.xyann = (centres[best] - spot) / pixel
            taken = np.append(taken, [[centres[best], half]], axis=0)
            if best >= len(_ANGLES):
                leaders.append([spot + ways[best] * 3 * pixel, spot + ways[best] * gaps[best]])
        lines = LineCollection(leaders, colors=GREY, linewidths=0.5, transform=IdentityTransform())
        lines.set_figure(self._ax.figure)
        lines.draw(renderer)

    def _flat(self, points: Array) -> Array:
        if points.shape[1] == 2:
            return points
        return np.column_stack(proj3d.proj_transform(*points.T, self._ax.get_proj())[:2])
