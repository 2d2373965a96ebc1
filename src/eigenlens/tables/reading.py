"""A file, a data frame or an array as a `Table`."""

import math
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenlens.arrays import as_source
from eigenlens.errors import InputError
from eigenlens.frames import column_values
from eigenlens.parts.base import Parts, naming
from eigenlens.tables.npy import mapped, npy_parts
from eigenlens.tables.paths import paths_of
from eigenlens.tables.table import Table, TextOptions, distinct_names

if TYPE_CHECKING:
    from eigenlens.tables.files import Files

_FORMATS = {".npy": "npy", ".parquet": "parquet", ".pq": "parquet"}
_OTHER_FORMATS = {
    *(".xlsx", ".xls", ".ods", ".json", ".jsonl", ".npz", ".mat", ".mtx", ".arrow", ".feather"),
    *(".h5", ".hdf5", ".gz", ".zip", ".pkl"),
}


def format_of(paths: list[Path]) -> str:
    kinds: dict[str, Path] = {}
    for path in paths:
        suffix = path.suffix.lower()
        if suffix in _OTHER_FORMATS:
            raise InputError(
                f"{suffix} files cannot be read. Save the table as CSV, Parquet or .npy."
            )
        kinds.setdefault(_FORMATS.get(suffix, "text"), path)
    if len(kinds) > 1:
        first, second, *_ = map(str, kinds.values())
        raise InputError(f"{first!r} and {second!r} differ in format. Give files of one format.")
    return next(iter(kinds))


def open_files(paths: list[Path], options: TextOptions) -> "Files":
    from eigenlens.tables.files import Files

    return Files(paths, options, parquet=format_of(paths) == "parquet")


def file_parts(data: object) -> Parts:
    """Every column of the files that `data` names."""
    paths = paths_of(data)
    if format_of(paths) == "npy":
        return npy_parts(paths)
    files = open_files(paths, TextOptions())
    return files.parts(files.every_column())


def read_npy(paths: list[Path], *, whole: bool) -> Table:
    with naming(repr(str(paths[0]))):
        array = mapped(paths[0])
        if array.dtype.names or (whole and len(paths) == 1):
            if len(paths) > 1:
                raise InputError("Arrays with named fields are read one at a time. Give one file.")
            return of_array(array)
    return Table(npy_parts(paths), _flattening_notes(array))


def of_array(data: Any) -> Table:
    if data.dtype.names:
        import polars as pl

        return of_frame(pl.from_numpy(np.asarray(data)))
    flat = data.reshape(len(data), math.prod(data.shape[1:])) if data.ndim > 2 else data
    return Table(as_source(flat), _flattening_notes(data))


def _flattening_notes(array: Any) -> list[str]:
    return [f"Each {' x '.join(map(str, array.shape[1:]))} example is one row."] * (array.ndim > 2)


def of_frame(data: Any) -> Table:
    """Numbers keep their types and their memory. A pandas index that says something comes first."""
    import narwhals as nw
    import polars as pl

    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return Table(
            data.rename(dict(zip(data.columns, distinct_names(data.columns), strict=True)))
        )
    index = None
    if nw.dependencies.is_pandas_dataframe(data):
        if list(data.index.names) != [None] or not data.index.equals(
            data.reset_index(drop=True).index
        ):
            index = (data.index.name or "index", [str(key) for key in data.index])
        data = data.set_axis(distinct_names(data.columns), axis=1)
    columns: list[tuple[object, object]] = [] if index is None else [index]
    for column in nw.from_native(data, eager_only=True).iter_columns():
        columns.append((column.name, _cells_of(column)))
    names = distinct_names(name for name, _ in columns)
    return Table(pl.DataFrame(dict(zip(names, (cells for _, cells in columns), strict=True))))


def _cells_of(column: Any) -> object:
    import narwhals as nw
    import polars as pl

    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return column_values(column)
    gaps, cells = column.is_null().to_list(), column.to_list()
    cells = [None if gap else cell for gap, cell in zip(gaps, cells, strict=True)]
    if column.dtype in (nw.Categorical, nw.Enum):
        kind: Any = pl.Categorical
    elif all(cell is None or isinstance(cell, Real | Decimal) for cell in cells):
        return column_values(column)
    else:
        kind = pl.String
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=kind)
