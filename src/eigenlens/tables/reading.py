"""A file, a data frame or an array as a `Table`."""

import json
import math
import os
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from eigenlens.arrays import as_source
from eigenlens.errors import InputError
from eigenlens.frames import column_values, is_frame
from eigenlens.tables.table import Table, TextOptions, distinct_names

_OTHER_FORMATS = {
    *(".xlsx", ".xls", ".ods", ".json", ".jsonl", ".npz", ".mat", ".mtx", ".arrow", ".feather"),
    *(".h5", ".hdf5", ".gz", ".zip", ".pkl"),
}


def read_table(data: object, options: TextOptions) -> Table:
    if isinstance(data, str | os.PathLike):
        return _read_file(Path(data).expanduser(), options)
    return _of_frame(data) if is_frame(data) else _of_array(data)


def _read_file(path: Path, options: TextOptions) -> Table:
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(f"{suffix} files cannot be read. Save the table as CSV, Parquet or .npy.")
    try:
        if suffix == ".npy":
            return _read_npy(path)
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path)
        from eigenlens.tables.delimited import read_delimited

        return read_delimited(path, options)
    except OSError as error:
        raise InputError(
            f"Cannot read {str(path)!r}: {error.strerror or error}. Check the path."
        ) from None


def _read_npy(path: Path) -> Table:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(
            f"{str(path)!r} is not a whole .npy file of numbers ({error}). Save the array again "
            "with numpy.save."
        ) from None
    return _of_array(array)


def _read_parquet(path: Path) -> Table:
    import polars as pl

    try:
        with path.open("rb") as file:  # as a path, Polars would expand a * or [ in the name
            frame = pl.read_parquet(file)
            pandas_notes = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{str(path)!r} is not a whole Parquet file ({error}). Copy or save it again."
        ) from None
    index = [name for name in pandas_notes.get("index_columns", ()) if name in frame.columns]
    return _of_frame(frame.select(pl.col(index).cast(pl.String), pl.exclude(index)))


def _of_array(data: Any) -> Table:
    if getattr(getattr(data, "dtype", None), "names", None):
        import polars as pl

        return _of_frame(pl.from_numpy(np.asarray(data)))
    notes = []
    if getattr(data, "ndim", 0) > 2:
        notes.append(f"Each {' x '.join(map(str, data.shape[1:]))} example is one row.")
        data = data.reshape(len(data), math.prod(data.shape[1:]))
    values = as_source(data).values
    assert isinstance(values, np.ndarray)
    return Table(values, notes)


def _of_frame(data: Any) -> Table:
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
