"""Gridded fields, from xarray or NetCDF: a row for each time step, and a column for each cell.

A column is named after its cell's coordinates, so a model finds its cells in any field that has
them, whatever the order of the dimensions or the direction of the axes.
"""

import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eigenlens.data.chunked import Data, naming
from eigenlens.data.columns import Columns
from eigenlens.data.grid import Grid
from eigenlens.errors import InputError, MissingExtraError, quoted
from eigenlens.io.annotated import Stored, annotated, stacked
from eigenlens.io.matrices import chosen_key, readable
from eigenlens.io.paths import Input
from eigenlens.io.table import distinct_names
from eigenlens.support.forks import require_polars_threads
from eigenlens.support.messages import Decision

_TIME = re.compile(r"(?i)(.*_)?time(_.*|\d*)|t|dates?|years?|months?|days?")
_LATITUDE = re.compile(r"(?i)(.*_|[xtuv])?lat(itude|s)?(_.*)?|degrees?_?n(orth)?")
_LONGITUDE = re.compile(r"(?i)(.*_|[xtuv])?lon(gitude|g|s)?(_.*)?|degrees?_?e(ast)?")
_BOUNDS = re.compile(r"(?i).*(bnds|bounds?)|bounds_.*")


def variable_of(dataset: Any, key: str | None, notes: list[Decision]) -> Any:
    """Return the variable of a Dataset that `key` names, or else its only field."""
    numeric = {
        str(name): each
        for name, each in dataset.data_vars.items()
        if each.dtype.kind in "biuf" and (name == key or not _BOUNDS.fullmatch(str(name)))
    }
    # One time step is a field too, and a mask or the cells' areas beside a field are none.
    timed = {name: each for name, each in numeric.items() if _time_of(each) or name == key}
    shapes = {name: (2, *each.shape[1:]) for name, each in (timed or numeric).items()}
    return numeric[chosen_key(shapes, key, notes)]


def is_field(array: Any) -> bool:
    """Return whether a DataArray has times or latitudes, and so is more than its bare array."""
    return array.ndim > 1 and bool(_time_of(array) or _coordinate(array, _LATITUDE) is not None)


def of_field(array: Any, notes: list[Decision], open_matrix: Callable[[Any], Data]) -> Data:
    field = _time_first(array)
    if field.chunks:
        field = field.chunk(dict.fromkeys(field.dims, -1) | {field.dims[0]: "auto"})
    return _on_grid(open_matrix(_flat(field.data)), _grid_of(field), notes)


def of_netcdf(inputs: list[Input], key: str | None, notes: list[Decision]) -> Data:
    matrices, grids = [], []
    for name, path, _ in inputs:
        with naming(name), _opened(path) as dataset:
            field = _time_first(variable_of(dataset, key, notes))
            key, grid = str(field.name), _grid_of(field)
            read = partial(_steps, path.absolute(), key)
            columns = Columns(len(grid.names), tuple(grid.names))
            chunk_rows = field.encoding.get("preferred_chunks", {}).get(field.dims[0], 1)
            matrices.append(Stored(name, read, len(field), columns, field.nbytes, chunk_rows))
            grids.append(grid)
    import xarray

    times = xarray.concat([each.times for each in grids], grid.times.dims[0])
    return _on_grid(stacked(matrices), Grid(**vars(grid) | {"times": times}), notes)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        import xarray
    except ImportError:
        raise MissingExtraError("Reading NetCDF files", "xarray") from None
    with readable(path, "NetCDF file", "xarray's to_netcdf"), warnings.catch_warnings():
        warnings.simplefilter("ignore", xarray.SerializationWarning)
        options: dict[str, Any] = {"cache": False, "decode_timedelta": False}
        try:
            dataset = xarray.open_dataset(path, **options)
        except ValueError:  # "months since 1960" has no calendar, and stays a count
            dataset = xarray.open_dataset(path, decode_times=False, **options)
        with dataset:
            yield dataset


def _steps(path: Path, key: str, rows: slice) -> Any:
    with _opened(path) as dataset:
        return _flat(_time_first(dataset[key])[rows].values)


def _flat(steps: Any) -> Any:
    return steps.reshape(len(steps), math.prod(steps.shape[1:]))


def _time_of(array: Any) -> Any:
    """Return the name of the time dimension or, for a single step, of its coordinate."""

    def is_dated(name: Any) -> bool:
        each = array[name]
        is_cftime = each.dtype == object and each.size and hasattr(each.values.flat[0], "calendar")
        marked = each.attrs.get("axis") == "T" or " since " in str(each.attrs.get("units"))
        return bool(each.dtype.kind == "M" or is_cftime or marked)

    longest_first = sorted(array.dims, key=lambda name: -array.sizes[name])
    scalars = [name for name, each in array.coords.items() if not each.ndim]
    found = [name for name in longest_first if is_dated(name)]
    found += [name for name in array.dims if _TIME.fullmatch(str(name))]
    return next(iter(found or filter(is_dated, scalars)), None)


def _coordinate(array: Any, pattern: re.Pattern[str]) -> Any:
    """Return the latitude or the longitude in degrees, known by its name or its units, or None."""
    for name in [*array.dims, *array.coords]:  # a rotated grid's own latitude gives its areas
        each = array.coords.get(name) if name in array.coords else None
        if each is None or not each.ndim or each.dtype.kind not in "iuf":
            continue
        units = str(each.attrs.get("units"))
        if any(map(pattern.fullmatch, (str(name), units, str(each.attrs.get("standard_name"))))):
            degrees = each.reset_coords(drop=True).astype(float).compute().fillna(0)
            degrees = np.rad2deg(degrees) if units.startswith("rad") else degrees
            if pattern is _LONGITUDE or abs(degrees).max() <= 90:
                return degrees
    return None


def _time_first(array: Any) -> Any:
    """Return the field with its rows' dimension first, and with no other of length 1."""
    time = _time_of(array)
    if time is None:  # members of an ensemble, for example
        places = (_coordinate(array, each) for each in (_LATITUDE, _LONGITUDE))
        spatial = {name for each in places if each is not None for name in each.dims}
        time = next((name for name in array.dims if name not in spatial), "time")
    if time not in array.dims:
        array = array.expand_dims(time)
    lone = [name for name in array.dims if array.sizes[name] == 1 and name != time]
    field = array.squeeze(lone[: array.ndim - 2]).transpose(time, ...)
    if field.ndim < 2:
        raise InputError(
            f"{quoted(array.name)} has only the dimension {quoted(time)}. Give a field with cells."
        )
    return field


def _grid_of(field: Any) -> Grid:
    time, *dims = field.dims

    def with_coordinates(own: list[Any]) -> Any:
        shape = [field.sizes[name] for name in own]
        coords = {
            name: each.variable.compute().copy()
            for name, each in field.coords.items()
            if each.ndim and {*each.dims} <= {*own}
        }
        return type(field)(np.broadcast_to(0, shape), coords, own, field.name, dict(field.attrs))

    cells = with_coordinates(dims)
    latitude, longitude = (_coordinate(cells, each) for each in (_LATITUDE, _LONGITUDE))
    names = _cell_names(cells, latitude, longitude)
    return Grid(cells, with_coordinates([time]), names, latitude, longitude)


def _cell_names(cells: Any, latitude: Any, longitude: Any) -> list[str]:
    """Return names such as "level=500 52.5°N 10°W", in C order, with the words in a fixed order."""

    def words(dim: Any) -> tuple[tuple[int, str], list[str]]:
        for rank, (degrees, signs) in enumerate([(latitude, "NS"), (longitude, "EW")], start=1):
            is_rotated = str(cells[dim].attrs.get("standard_name")).startswith("grid_")
            if degrees is not None and degrees.name == dim and not is_rotated:
                turned = (180 - (180 - degrees.values) % 360).round(4).tolist()
                return (rank, ""), [f"{abs(each):.7g}°{signs[each < 0]}" for each in turned]
        values = cells[dim].values
        if values.dtype.kind in "iuf":
            return (0, str(dim)), [f"{dim}={_number(each)}" for each in values]
        texts = [each.decode() if isinstance(each, bytes) else str(each) for each in values]
        return (0, str(dim)), texts

    ranks, axes = zip(*map(words, cells.dims), strict=True)
    order = sorted(range(len(ranks)), key=ranks.__getitem__)
    pattern = " ".join(f"{{{at}}}" for at in order)
    return [pattern.format(*each) for each in product(*map(distinct_names, axes))]


def _number(value: Any) -> str:
    """Return a coordinate with float32's digits, so that it reads the same in either precision."""
    return f"{value:.7g}" if value % 1 else str(int(value))


def _on_grid(data: Data, grid: Grid, notes: list[Decision]) -> Data:
    require_polars_threads()
    time = grid.times.dims[0]
    names = dict.fromkeys([time, *grid.times.coords])
    data = annotated(data, grid.names, {str(name): _label(grid.times[name]) for name in names})
    data.grid = grid
    shape = " x ".join(f"{size:,} {name}" for name, size in grid.cells.sizes.items())
    notes.append(Decision("grid", f"Each step along {quoted(time)} is one row, of {shape} cells"))
    return data


def _label(coordinate: Any) -> pl.Series:
    values = coordinate.values
    if values.dtype.kind == "M":
        days = values.astype("M8[D]")
        return pl.Series(days if (days == values).all() else values.astype("M8[ms]"))
    if values.dtype.kind in "biuf":
        return pl.Series(values.astype(values.dtype.newbyteorder("=")))
    return pl.Series([str(each).removesuffix(" 00:00:00") for each in values], dtype=pl.String)
