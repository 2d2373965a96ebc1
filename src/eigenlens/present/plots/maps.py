"""A field's components as maps, with north up and a colour bar in the field's own units."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import FuncFormatter, MaxNLocator

from eigenlens.data.grid import Grid
from eigenlens.errors import InputError
from eigenlens.present.plots.canvas import SIZE, colour_bar, label_axes
from eigenlens.present.plots.fonts import literal
from eigenlens.present.scene import Scene
from eigenlens.support.precision import Array
from eigenlens.support.text import short

_MASKED = "#B8BCC0"
_PRESSURES = ("pa", "hpa", "mb", "mbar", "millibar", "millibars")


class _Side(NamedTuple):
    """One axis of a map."""

    dim: Any
    places: Array  # of the cells, in their stored order
    signs: str = ""  # "NS" for latitudes, and "EW" for longitudes
    reversed: bool = False

    def tick(self, value: float, _: object) -> str:
        value = 180 - (180 - value) % 360
        return f"{abs(value):g}°{self.signs[int(value < 0)] * bool(value % 180)}"


def required_map(scene: Scene) -> Grid:
    if scene.map is None:
        raise InputError("Maps need a field with two dimensions beside time. Draw the loadings.")
    return scene.map


def layout(grid: Grid, count: int) -> tuple[tuple[int, int], tuple[float, float]]:
    """Return the rows and columns of panels for `count` maps, and the figure's size."""
    up, across = _sides(grid)
    aspect = _aspect(up, across)
    tallness = aspect * np.ptp(up.places) / np.ptp(across.places) if aspect else 0.6
    columns = 1 + (count > 3 or (count > 1 and tallness > 0.7))
    rows, width = -(-count // columns), SIZE[0] * (1 + 0.4 * (columns > 1))
    return (rows, columns), (width, rows * (0.7 + min(4.5, tallness * (width / columns - 1.6))))


def draw(ax: Any, scene: Scene, component: int) -> None:
    grid, model, title = required_map(scene), scene.linear, scene.name(component)
    line = model.components[component] * model.sdev[component] * model.scale
    field = grid.cells.copy(data=grid.folded(line[None], scene.study.columns)[0])
    up, across = _sides(grid)
    for dim in (each for each in grid.cells.dims if each not in (up.dim, across.dim)):
        squares = np.square(field).sum([each for each in field.dims if each != dim])
        at = int(squares.values.argmax())  # of several levels, the one where it is strongest
        title += f", {short(str(dim))} = {short(str(field[dim].values[at]))}"
        field = field.isel({dim: at})
    rows, columns = np.argsort(up.places), np.argsort(across.places)
    values = field.transpose(up.dim, across.dim).values[np.ix_(rows, columns)]
    reach = np.nanmax(np.abs(values))
    mesh = ax.pcolormesh(
        across.places[columns],
        up.places[rows],
        values,
        shading="nearest",
        cmap="RdBu_r",
        vmin=-reach,
        vmax=reach,
        rasterized=True,
    )
    ax.set(facecolor=_MASKED, aspect=_aspect(up, across) or "auto")
    for axis, side in ((ax.xaxis, across), (ax.yaxis, up)):
        axis.set_inverted(side.reversed)
        if side.signs:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 3, 6, 10]))
            axis.set_major_formatter(FuncFormatter(side.tick))
    label_axes(ax, *("" if side.signs else short(str(side.dim)) for side in (across, up)))
    literal(ax.set_title("", loc="left", fontsize=9.5), title)
    name = short(str(field.name or ""), 24)
    units = short(grid.units(scene.study.fitted.parameters.preprocess), 24)
    what = f"{name} ({units})" if name and units else name or units or "Change"
    colour_bar(ax, mesh, f"{what}\nper s.d. of PC{component + 1}")


def _sides(grid: Grid) -> tuple[_Side, _Side]:
    """Return the upright axis and the other. A curved grid is drawn by its own rows and columns."""
    cells, latitude, longitude = grid.cells, grid.latitude, grid.longitude
    north, east = (None if each is None else _steepest(each) for each in (latitude, longitude))
    if north is None or east in (None, north):  # a section has its one horizontal axis across
        east = east or north or ("x" if "x" in cells.dims else cells.dims[-1])
        north = [dim for dim in cells.dims if dim != east][-1]

    def side(dim: Any, degrees: Any) -> _Side:
        own = cells[dim]
        if latitude is not None and latitude.dims == (dim,):
            return _Side(dim, latitude.values, "NS")
        if longitude is not None and longitude.dims == (dim,):
            return _Side(dim, _unbroken(longitude.values), "EW")
        places = own.values.astype(float) if own.dtype.kind in "iuf" else np.arange(own.size)
        if degrees is not None and dim in degrees.dims:
            return _Side(dim, places, "", _rise(degrees, dim) * (places[-1] - places[0]) < 0)
        is_pressure = str(own.attrs.get("units")).lower() in _PRESSURES
        return _Side(dim, places, "", is_pressure or own.attrs.get("positive") == "down")

    return side(north, latitude), side(east, longitude)


def _rise(degrees: Any, dim: Any) -> float:
    """Return the mean step of latitude or longitude along a dimension."""
    steps = np.diff(degrees.values, axis=degrees.get_axis_num(dim))
    return float(((steps + 180) % 360 - 180).mean())


def _steepest(degrees: Any) -> Any:
    return max(degrees.dims, key=lambda dim: abs(_rise(degrees, dim)))


def _unbroken(longitudes: Array) -> Array:
    """Return longitudes so that a region across 0° or 180° is in one piece."""
    ordered = np.sort(longitudes)
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    if gaps.max() < 1.5 * np.median(gaps):
        return longitudes
    return longitudes + 360 * (longitudes < ordered[gaps.argmax()])


def _aspect(up: _Side, across: _Side) -> float | None:
    """Return the scale that keeps shapes at the middle latitude, up to 60°. A section has none."""
    if not (up.signs and across.signs):
        return None
    return float(1 / max(np.cos(np.deg2rad(up.places.mean())), 0.5))
