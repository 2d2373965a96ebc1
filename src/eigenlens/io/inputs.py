"""The one way in: whatever users pass as data is opened here, by `_open`."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from itertools import chain, islice
from operator import add
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from eigenlens.data.arrays import (
    as_block,
    as_source,
    is_device_array,
    is_sparse,
    on_host,
    sent_home,
)
from eigenlens.data.chunked import ChunkedSource, Data, naming
from eigenlens.data.dense import Source
from eigenlens.data.frames import is_frame
from eigenlens.data.stores import Describe, drained, is_store, of_iterable, of_lazy_frame, of_store
from eigenlens.data.weights import Weights
from eigenlens.errors import InputError
from eigenlens.io import matrices
from eigenlens.io.paths import MATRIX_FORMATS, Input, inputs_of, names_files, paths_of, suffix_of
from eigenlens.io.table import ReadOptions, Table
from eigenlens.support.memory import new_output
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array, result_type

if TYPE_CHECKING:
    from eigenlens.io.files import Tables

Opened: TypeAlias = "Data | Table | Tables"


def open_data(data: Any, options: ReadOptions, notes: list[Decision]) -> Opened:
    """Open any input as a matrix, or as a table whose columns have yet to get their roles.

    Either is in memory or in parts. `notes` gains the decisions made on the way.
    """
    frames: list[Any] = []

    def in_memory(data: Any) -> Source | Table:
        if isinstance(data, np.ndarray):
            if not data.dtype.names:
                return matrices.examples(data, notes)
            import polars as pl

            data = pl.from_numpy(np.asarray(data))
        if not is_frame(data):
            return as_source(data)
        from eigenlens.io.user_frames import of_frame

        return of_frame(data)

    def describe(block: Any) -> Source:
        if not is_frame(block):
            return as_block(block)
        frames[:] = [block]  # it may hold text, so a stand-in gives its shape
        return Source(np.empty((min(block.shape[0], 1), 1)))

    found = _open(data, options, notes, in_memory, describe)
    if not isinstance(found, Data):
        return found
    if frames and isinstance(found, ChunkedSource):
        from eigenlens.io.user_frames import Frames

        return Frames(found, frames[0])
    return _without_missing_codes(found, options.na) if options.na else found


def as_data(data: Any, *, may_be_empty: bool = False) -> Data:
    """Open any input as a matrix, as the estimators do: every column must hold numbers."""
    in_memory = as_block if may_be_empty else as_source
    if type(data) is np.ndarray:
        return in_memory(data)
    try:
        found = _open(data, ReadOptions(), [], in_memory, None)
        if isinstance(found, Data):
            return found
        from eigenlens.io.blocks import every_column

        assert not isinstance(found, Table)  # only files come as tables here
        head = found.head()
        with naming(found.name):
            return found.parts(every_column(head))
    except InputError as error:
        if any(isinstance(part, Option) for part in error.args):
            error.args += (" eigenlens.analyze takes these options.",)
        raise


def _open(
    data: Any,
    options: ReadOptions,
    notes: list[Decision],
    in_memory: Callable[[Any], Source | Table],
    describe: Describe | None,
) -> Opened:
    """Hand an input to its reader. `describe` takes the first block of data that comes in parts."""
    if isinstance(data, Data):
        return data
    if isinstance(data, Iterator) and _holds_blocks(data):
        first = list(islice(data, 1))
        are_paths, data = names_files(first), chain(drained(first), data)
        data = sorted(data) if are_paths else data  # Path.glob's order is the disk's
    if names_files(data):
        inputs = inputs_of(data)
        options.require_suited(inputs[0].format, inputs[0].name)
        if inputs[0].format == "npy" and len(inputs) == 1:
            with naming(inputs[0].name):
                if (records := matrices.memory_mapped(inputs[0].path)).dtype.names:
                    return in_memory(records)
        return _open_files(inputs, options, notes)
    library = type(data).__module__.partition(".")[0]
    if _is_a(data, "anndata", "AnnData"):
        from eigenlens.io.anndata import of_anndata

        return of_anndata(data, options.key, notes, as_data)
    if _is_a(data, "xarray", "DataArray") or _is_a(data, "xarray", "Dataset"):
        from eigenlens.io.fields import is_field, of_field, variable_of

        array = variable_of(data, options.key, notes) if hasattr(data, "data_vars") else data
        # As in scikit-learn, an estimator's rows are the first dimension of any matrix.
        if is_field(array) and (array.ndim > 2 or in_memory not in (as_block, as_source)):
            return of_field(array, notes, as_data)
        return _open(array.data, options, notes, in_memory, describe)
    if library in ("dask", "dask_expr"):
        from eigenlens.data.distributed import of_collection

        return of_collection(data, describe)
    if _is_a(data, "polars", "LazyFrame"):
        return of_lazy_frame(data, describe)
    is_mapped_matrix = isinstance(data, np.memmap) and data.ndim == 2 and not data.dtype.names
    if (is_mapped_matrix or is_store(data)) and 0 not in data.shape:
        return of_store(data)
    return of_iterable(data, describe) if _holds_blocks(data) else in_memory(data)


def _is_a(data: object, library: str, kind: str) -> bool:
    """Return whether `data` is of a library's class, without importing the library."""
    return isinstance(data, getattr(sys.modules.get(library), kind, ()))


def is_annotated(data: object) -> bool:
    """Return whether `data` is AnnData or a field, whose columns a model finds by their names."""
    if names_files(data):
        return any(suffix_of(path) in (".h5ad", ".nc", ".nc4") for path in paths_of(data))
    kinds = [("anndata", "AnnData"), ("xarray", "DataArray"), ("xarray", "Dataset")]
    return any(_is_a(data, *kind) for kind in kinds)


def _open_files(inputs: list[Input], options: ReadOptions, notes: list[Decision]) -> Opened:
    if inputs[0].format == "picture":
        from eigenlens.io.pictures import picture_data

        return picture_data(inputs, notes)
    if len(inputs) > 1:
        notes.append(Decision("files", f"Read {len(inputs):,} files as one table"))
    if inputs[0].format == "anndata":
        from eigenlens.io.anndata import of_h5ad

        return of_h5ad(inputs, options.key, notes)
    if inputs[0].format == "netcdf":
        from eigenlens.io.fields import of_netcdf

        return of_netcdf(inputs, options.key, notes)
    if inputs[0].format in MATRIX_FORMATS:
        return matrices.matrix_data(inputs, options.key, notes)
    from eigenlens.io.files import Files

    return Files(inputs, options)


def _without_missing_codes(data: Data, na: Sequence[str]) -> Data:
    """Return a matrix with NaN in place of the codes for a missing value, such as -999."""
    from eigenlens.io.numbers import codes_among

    whole, codes = data.whole, codes_among(na)
    if not codes:
        return data
    if whole is None or whole.kind != "dense":
        raise InputError(
            Option("na"), " applies to tables and to one dense matrix. Put NaN in those cells."
        )
    cells = whole.cells()
    cells = np.where(np.isin(cells, codes), np.nan, cells)
    source = whole.changed(lambda _: Source(cells, whole.columns.names))
    source.picture, source.grid, source.index = whole.picture, whole.grid, whole.index
    return source


def require_rereadable(data: object) -> None:
    if isinstance(data, Iterator):
        raise InputError(
            "fit_transform reads the data twice, and an iterator can be read only once. Call fit "
            "on one iterator and transform on another, or pass a list of blocks."
        )


def mapped(data: Data, work: Callable[[Source], Any], width: int | None) -> Any:
    """Return `work` applied to every row. It gives `width` numbers a row, or with None one."""
    if isinstance(data, Source):
        return sent_home(work(data), data.home)
    dtype = result_type(data.dtype)
    shape = () if width is None else (width,)
    if hasattr(data, "lazy"):
        return data.lazy(work, shape, dtype)
    blocks = each_block(data, work)
    if data.home is not None:
        from eigenlens.data.device import concatenated

        return concatenated(list(blocks))
    if data.rows is None:
        return np.concatenate([np.empty((0, *shape), dtype), *map(on_host, blocks)])
    out, row = (
        new_output(data.rows, width or int(width is None), dtype).reshape(data.rows, *shape),
        0,
    )
    for block in map(on_host, blocks):
        out = out.astype(np.result_type(out, block), copy=False)
        out[row : row + len(block)] = block
        row += len(block)
    return out


def each_block(data: Data, work: Callable[[Source], Any]) -> Iterator[Any]:
    def delivered(source: Source) -> Any:
        return sent_home(work(source), source.home)

    return data.map(delivered)


def summed(data: Data, work: Callable[[Source], Array]) -> Array:
    return data.reduce(partial(_unweighted, work), add)


def _unweighted(work: Callable[[Source], Array], source: Source, weights: Weights) -> Array:
    return work(source)


def _holds_blocks(data: Any) -> bool:
    if isinstance(data, memoryview):  # a sequence whose rows cannot be indexed
        return False
    if isinstance(data, Sequence):  # or else it holds rows
        if len(data) and type(data[0]).__module__.startswith("dask"):
            raise InputError("Join Dask's pieces into one array or data frame, and pass that.")
        return len(data) > 0 and len(getattr(data[0], "shape", ())) == 2
    if hasattr(data, "__array__") or is_frame(data) or is_sparse(data) or is_device_array(data):
        return False
    return isinstance(data, Iterable) and not isinstance(data, Mapping | Set)
