"""Whatever users pass as data, as a table in memory or in parts, and work done row by row on it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from itertools import chain, islice
from operator import add
from typing import Any

import numpy as np

from eigenlens.data.arrays import (
    as_block,
    as_source,
    is_device_array,
    is_sparse,
    on_host,
    sent_home,
)
from eigenlens.data.blockwise import by_block
from eigenlens.data.chunked import ChunkedSource, Data
from eigenlens.data.dense import Source
from eigenlens.data.frames import is_frame
from eigenlens.data.stores import Describe, drained, is_store, of_iterable, of_lazy_frame, of_store
from eigenlens.data.weights import Weights
from eigenlens.errors import InputError
from eigenlens.io.paths import names_files
from eigenlens.io.readers import file_data
from eigenlens.support.memory import new_output
from eigenlens.support.precision import Array, result_type


def as_data(data: Any, *, may_be_empty: bool = False, describe: Describe | None = None) -> Data:
    in_memory = as_block if may_be_empty else as_source
    if type(data) is np.ndarray:
        return in_memory(data)
    if isinstance(data, Source | ChunkedSource):
        return data
    if names_files(data):
        return file_data(data)
    library = type(data).__module__.partition(".")[0]
    if library == "xarray" and hasattr(data, "variable"):
        return as_data(data.data)
    if library in ("dask", "dask_expr"):
        from eigenlens.data.distributed import of_collection

        return of_collection(data, describe)
    if "polars" in sys.modules and isinstance(data, sys.modules["polars"].LazyFrame):
        return of_lazy_frame(data, describe)
    if (isinstance(data, np.memmap) or is_store(data)) and 0 not in data.shape:
        return of_store(data)
    if not _holds_blocks(data):
        return describe(data) if describe and is_frame(data) else in_memory(data)
    if isinstance(data, Iterator):  # such as that of Path.glob, whose order is the disk's
        first = list(islice(data, 1))
        names_paths, data = names_files(first), chain(drained(first), data)
        if names_paths:
            return file_data(sorted(data))
    return of_iterable(data, describe)


def require_rereadable(data: object) -> None:
    if isinstance(data, Iterator):
        raise InputError(
            "fit_transform reads the data twice, and an iterator can be read only once. Call fit "
            "on one iterator and transform on another, or pass a list of blocks."
        )


def mapped(data: Data, work: Callable[[Source], Any], width: int | None) -> Any:
    """`work` on every row. It gives `width` numbers a row, or with None one."""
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

    return by_block(data, delivered)


def summed(data: Data, work: Callable[[Source], Array]) -> Array:
    if isinstance(data, Source):
        return work(data)
    data.use(None, drop=False)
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
