"""`result.plot`: one call a figure."""

from collections.abc import Callable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure

from eigenlens.errors import InputError
from eigenlens.present.control import training_chart
from eigenlens.present.plots import columns, maps, rows, series
from eigenlens.present.plots import levels as level_maps
from eigenlens.present.plots.canvas import (
    SIZE,
    NewFigure,
    axes_of,
    on_screen,
)
from eigenlens.present.plots.control import control
from eigenlens.present.scene import MOST_ARROWS, MOST_BARS, Scene
from eigenlens.present.views import view_of
from eigenlens.support.drafts import written_whole

Components: TypeAlias = int | Sequence[int] | None

_DOTS_AN_INCH = 200


class Plotter:
    """The figures of an analysis, as `result.plot`.

    Each method draws on the Matplotlib axes `ax`, or on a new figure, and returns the axes.
    Its `components` count from 1, so (1, 3) draws PC1 and PC3.

    Examples
    --------
    >>> result = eigenlens.analyze("examples/iris.csv")
    >>> result.plot.scree().figure.savefig("scree.png")
    """

    def __init__(self, scene: Scene, new_figure: NewFigure = on_screen) -> None:
        self._scene, self._new_figure = scene, new_figure

    def scree(self, *, ax: Any = None) -> Any:
        """Draw each component's explained variance, the k of each rule, and the noise line."""
        ax = axes_of(ax, self._new_figure)
        columns.scree(ax, self._scene)
        return ax

    def scores(
        self,
        components: Components = None,
        *,
        color: object = "auto",
        shape: object = "auto",
        ellipses: bool | None = None,
        names: bool | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw the rows on two components, or on three such as (1, 2, 3).

        Parameters
        ----------
        components : sequence of int or None
            By default, (1, 2).
        color : str, array, Series or None
            The name of a label or a column, or one value for each row. A pandas Series is matched
            to the rows by id. "auto" takes the label whose groups lie furthest apart, or else the
            dates.
        shape : str, array, Series or None
            A second label, shown by the markers. If the colour is automatic too, "auto" takes the
            next best label, for up to 1,000 rows.
        ellipses : bool or None
            Whether to surround each colour's group. By default it is done unless there are shapes.
        names : bool or None
            Whether to write the rows' ids. By default it is done for up to 60 rows.
        ax : matplotlib.axes.Axes or None
            Where to draw. By default it is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> result = eigenlens.analyze("examples/iris.csv")
        >>> ax = result.plot.scores(color="Species", ellipses=False)
        """
        return self.biplot(
            components, color=color, shape=shape, ellipses=ellipses, names=names, arrows=0, ax=ax
        )

    def biplot(
        self,
        components: Components = None,
        *,
        color: object = "auto",
        shape: object = "auto",
        ellipses: bool | None = None,
        names: bool | None = None,
        arrows: int = MOST_ARROWS,
        ax: Any = None,
    ) -> Any:
        """Draw `scores`, with an arrow for the loadings of each of the strongest columns.

        Parameters
        ----------
        components, color, shape, ellipses, names, ax
            As in `scores`.
        arrows : int
            The most columns to draw.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> result = eigenlens.analyze("examples/iris.csv")
        >>> ax = result.plot.biplot(arrows=3)
        """
        usual = 3 if getattr(ax, "name", "") == "3d" else 2
        chosen = self._chosen(components, usual, 3, self._scene.depth)
        is_ours, ax = ax is None, axes_of(ax, self._new_figure, three_d=len(chosen) == 3)
        rows.scores(
            ax,
            self._scene,
            chosen,
            color,
            shape=shape,
            ellipses=ellipses,
            names=names,
            arrows=arrows,
        )
        if is_ours:  # equal scales change the ticks after a layout, so it takes two
            ax.figure.get_layout_engine().execute(ax.figure)
        return ax

    def correlations(
        self, components: Components = None, *, arrows: int = MOST_ARROWS, ax: Any = None
    ) -> Any:
        """Draw the circle of correlations between the columns and two components."""
        chosen = self._chosen(components, 2, most=2)
        size = (6.2, 5.6) if len(chosen) == 2 else self._bar_size(1)
        ax = axes_of(ax, self._new_figure, size)
        columns.correlations(ax, self._scene, chosen, max(1, arrows))
        return ax

    def loadings(
        self, components: Components = None, *, rotated: bool = False, ax: Any = None
    ) -> Any:
        """Draw bars for the strongest columns or, where the columns are ordered, curves.

        A field's are its `maps`.

        Parameters
        ----------
        components : int, sequence of int or None
            The components to draw.
        rotated : bool
            Whether to draw the rotated loadings, which need `analyze(rotate=...)`.
        ax : matplotlib.axes.Axes or None
            Where to draw. By default it is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> result = eigenlens.analyze("examples/iris.csv")
        >>> ax = result.plot.loadings(1)
        """
        if self._scene.map is not None and not rotated:
            return self.maps(components, ax=ax)
        if rotated:
            chosen = self._chosen(components, 10)
        else:
            usual = min(3, self._scene.loading_count)
            chosen = self._chosen(components, usual, count=self._scene.depth)
        most = columns.MOST_ROTATED_BARS if rotated else MOST_BARS
        ax = axes_of(ax, self._new_figure, self._bar_size(len(chosen), most))
        columns.loadings(ax, self._scene, chosen, rotated=rotated)
        return ax

    def levels(self, components: Components = None, *, names: int = 30, ax: Any = None) -> Any:
        """Draw the map of the levels of FAMD or MCA, or that of the rows and columns of CA.

        The `names` that contribute most are written.
        """
        level_maps.require_method(self._scene, "famd", "mca", "ca")
        ax = axes_of(ax, self._new_figure, (8.0, 6.0))
        level_maps.levels(ax, self._scene, self._chosen(components, 2, most=2), max(1, names))
        return ax

    def variables(
        self, components: Components = None, *, names: int = MOST_BARS, ax: Any = None
    ) -> Any:
        """Draw each variable of FAMD or MCA at its r² or η² with two components."""
        level_maps.require_method(self._scene, "famd", "mca")
        ax = axes_of(ax, self._new_figure)
        level_maps.variables(ax, self._scene, self._chosen(components, 2, most=2), max(1, names))
        return ax

    def maps(self, components: Components = None, *, ax: Any = None) -> Any:
        """Draw a field's first three components as maps, and return the first one's axes.

        Each shows the change in the field for one standard deviation of the score. An `ax` takes
        one component.
        """
        grid = maps.required_map(self._scene)
        chosen = self._chosen(components, *((3, 12) if ax is None else (1, 1)))
        panels = [ax]
        if ax is None:
            shape, size = maps.layout(grid, len(chosen))
            figure = self._new_figure(figsize=size, layout="compressed")
            panels = [figure.add_subplot(*shape, at + 1) for at in range(len(chosen))]
        for panel, at in zip(panels, chosen, strict=True):
            maps.draw(axes_of(panel, self._new_figure), self._scene, at)
        return panels[0]

    def over_time(self, components: Components = None, *, ax: Any = None) -> Any:
        """Draw the first three components' scores against the rows' dates."""
        usual = min(3, self._scene.loading_count)
        chosen = self._chosen(components, usual, count=self._scene.depth)
        ax = axes_of(ax, self._new_figure, (8.0, 3.6))
        series.over_time(ax, self._scene, chosen)
        return ax

    def labels(self, components: Components = None, *, ax: Any = None) -> Any:
        """Draw how much of each of the first eight components each label explains."""
        chosen = self._chosen(components, 8)
        height = 1 + 0.36 * len(self._scene.label_explained())
        ax = axes_of(ax, self._new_figure, (max(5, 1.6 + 0.7 * len(chosen)), height))
        series.labels(ax, self._scene, chosen)
        return ax

    def outliers(self, *, ax: Any = None) -> Any:
        """Draw T² against Q, with their control limits."""
        ax = axes_of(ax, self._new_figure)
        rows.outliers(ax, self._scene)
        return ax

    def control(self, *, ax: Any = None) -> Any:
        """Draw T² above Q, in the order of the rows or of their dates, and return the first axes.

        An `ax` takes both, each as a multiple of its limit.
        """
        return control(training_chart(self._scene.study), ax, self._new_figure)

    def images(
        self, shape: Sequence[int] | None = None, components: Components = None, *, ax: Any = None
    ) -> Any:
        """Draw the first 12 components as pictures of shape (height, width[, channels])."""
        if self._scene.map is not None and shape is None:
            return self.maps(components, ax=ax)
        shape = self._scene.study.picture or () if shape is None else shape
        chosen, sides = self._chosen(components, 12), columns.checked_shape(self._scene, shape)
        down, across = columns.grid_of(len(chosen), sides)
        width = min(SIZE[0], 2.4 * across * max(1, sides[1] / sides[0]))
        height = 0.4 + width * 1.15 * down * sides[0] / (across * sides[1])
        ax = axes_of(ax, self._new_figure, (width, min(height, 10)))
        columns.images(ax, self._scene, chosen, sides)
        return ax

    def _bar_size(self, count: int, most: int = MOST_BARS) -> tuple[float, float]:
        study = self._scene.study
        bars = min(len(study.columns), most) * max(0.25, min(0.11 * count, 0.35))
        return SIZE[0], 4.0 if self._scene.ordered else max(2.4, 1 + bars)

    def _chosen(
        self, components: Components, usual: int, most: int = 100, count: int = 0
    ) -> list[int]:
        """Check the user's components, or take the first `usual`, and count them from 0."""
        count = count or self._scene.count
        if components is None:
            return list(range(min(usual, count)))
        numbers = np.atleast_1d(components).tolist()
        valid = all(isinstance(each, Integral) and 1 <= int(each) <= count for each in numbers)
        if not (valid and 0 < len(set(numbers)) == len(numbers) <= most):
            raise InputError(
                f"components={components!r} is not valid. Give up to {min(most, count)} different "
                f"numbers from 1 to {count:,}, or keep more components with k."
            )
        return [number - 1 for number in numbers]


def figures(scene: Scene) -> dict[str, Callable[[], Any]]:
    """Return a maker for each figure of this analysis, by file name. None needs a screen."""
    plot, study = Plotter(scene, Figure), scene.study
    every: dict[str, Callable[[], Any]] = {"scree": plot.scree, "loadings": plot.loadings}
    if scene.map is None:
        every["correlations"] = plot.correlations
    else:
        every["maps"] = every.pop("loadings")
    if study.rotation is not None:
        every["rotated-loadings"] = lambda: plot.loadings(rotated=True)
    if study.picture is not None:
        every["images"] = plot.images
    if not study.once:
        every["scores"] = plot.scores
        if scene.map is None:
            every["biplot"] = plot.biplot
        if scene.dates is not None:
            every["over-time"] = plot.over_time
        if scene.label_explained():
            every["labels"] = plot.labels
        if scene.depth > 2:
            every["scores-3d"] = lambda: plot.scores((1, 2, 3))
    if study.outliers is not None:
        every["outliers"] = plot.outliers
        if scene.dates is not None:
            every["control"] = plot.control
    view = view_of(study)
    every |= {name: getattr(plot, name) for name in view.figures}
    return {name: draw for name, draw in every.items() if name not in view.omitted}


def save(draw: Callable[[], Any], path: Path) -> None:
    with written_whole(path) as file:
        draw().figure.savefig(file, format="png", dpi=_DOTS_AN_INCH)
