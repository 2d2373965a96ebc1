"""Check the arrays, frames and tensors that users pass, and wrap them as sources."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.data.frames import frame_source, is_frame, numbers_of
from eigenlens.data.lists import stacked
from eigenlens.data.weights import Weights
from eigenlens.errors import InputError, InputTypeError
from eigenlens.support.precision import Array, result_type

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_MOST_DIMENSIONS = 64  # NumPy's own limit


def as_source(data: object) -> Source:
    """Return a view of `data` as a table of real numbers with at least one row and one column.

    NaN and infinity are left for the passes to notice, which costs them nothing.
    """
    source = as_block(data)
    if source.shape[0] == 0:
        require_table(source.shape)
    return source


def as_block(data: Any) -> Source:
    """Return a view of one block of a table, which unlike a whole table may have no rows."""
    if type(data) is np.ndarray:
        source = Source(_as_array(data))
    elif isinstance(data, Source):
        source = data
    elif is_frame(data):
        source = frame_source(data)
        source.index = getattr(data, "index", None)
    elif is_sparse(data):
        from eigenlens.data.sparse import SparseSource

        _require_real_table(data.shape, data.dtype.kind)
        source = SparseSource(data if hasattr(data, "toarray") else _from_pydata(data))
    elif is_device_array(data):
        from eigenlens.data.device import device_source

        _require_real_table(tuple(data.shape), "f")
        source = device_source(data)
    else:
        source = Source(_as_array(_known(data)))
    if source.shape[1] == 0:
        require_table(source.shape)
    return source


def is_sparse(data: object) -> bool:
    """Return whether `data` is a sparse array of SciPy or of the sparse package, as in Dask."""
    scipy, pydata = sys.modules.get("scipy.sparse"), sys.modules.get("sparse")
    return (scipy is not None and scipy.issparse(data)) or isinstance(
        data, getattr(pydata, "SparseArray", ())
    )


def is_device_array(data: object) -> bool:
    if isinstance(data, np.ndarray) or not hasattr(type(data), "__dlpack__"):
        return False
    import array_api_compat

    return array_api_compat.is_array_api_obj(data)


def on_host(values: Any) -> Any:
    """Return weights, divisors or targets in a form that NumPy can read, even from a GPU."""
    if not is_device_array(values):
        return _known(values)
    from eigenlens.data.device import to_host

    return to_host(values)


def sent_home(values: Any, home: Any) -> Any:
    """Return a result in the library and on the device that its data came from."""
    if home is None or not isinstance(values, np.ndarray):
        return values
    from eigenlens.data.device import to_device

    return to_device(values, home)


def require_table(shape: tuple[int, ...]) -> None:
    _require_real_table(shape, "f")
    if shape[0] == 0:
        raise InputError(
            f"The data has no rows (shape={shape}). Check the file or the filter that it "
            "came through."
        )
    if shape[1] == 0:
        raise InputError(
            f"The data has 0 feature(s) (shape={shape}) while a minimum of 1 is required. "
            "Give at least one column of numbers."
        )


def joined(blocks: Sequence[tuple[Source, Weights]]) -> tuple[Source, Weights]:
    """Return the blocks as one table in main memory."""
    sources = [source for source, _ in blocks]
    if any(source.kind == "sparse" for source in sources):
        from eigenlens.data.sparse import SparseSource

        whole: Source = SparseSource.joined(sources)
    elif all(isinstance(source.values, list) for source in sources):
        by_column = zip(*(source.values for source in sources), strict=True)
        whole = Source([np.concatenate([part[:] for part in parts]) for parts in by_column])
    else:
        whole = Source(np.concatenate([source.cells() for source in sources]))
    given = None
    if any(weights.given is not None for _, weights in blocks):
        given = np.concatenate(
            [np.ones(each.rows) if each.given is None else each.given for _, each in blocks]
        )
    return whole, Weights.of(given, whole.shape[0])


def _from_pydata(array: Any) -> Any:
    if array.fill_value != 0:
        raise InputError("The sparse array's fill_value is not 0. Subtract it first.")
    return array.asformat("coo").tocsr()


def _known(data: Any) -> Any:
    """Return `data`, unless it, its first row or its first cell is a container of unknown kind.

    NumPy would index one of those item by item, and without end if its items are such containers.
    """
    item = data
    for _ in range(_MOST_DIMENSIONS):
        if not hasattr(type(item), "__getitem__") or _is_read_at_once(item):
            return data
        if not isinstance(item, Sequence):
            break
        item = next(iter(item), None)
    raise _unknown(item, "" if item is data else f"{type(data).__name__} of ")


def _is_read_at_once(data: Any) -> bool:
    """Return whether NumPy takes `data` for an array or for one value, with no indexing."""
    if isinstance(data, str | Mapping) or any(hasattr(data, name) for name in _ARRAY_PROTOCOLS):
        return True
    try:
        memoryview(data)
    except TypeError:
        return False
    return True


def _unknown(data: object, within: str = "") -> InputTypeError:
    example = ", such as its .X" * hasattr(type(data), "X")  # AnnData
    return InputTypeError(
        "Expected a table of numbers, such as a 2-D array, a data frame or a sparse matrix, and "
        f"got {within}{type(data).__name__}. Pass the array that it holds{example}, or convert it."
    )


def _as_array(data: Any) -> Array:
    if isinstance(data, list | tuple) and data and len(getattr(data[0], "shape", ())) == 2:
        raise InputError("Expected a table, and got a list of them. Of a batch (X, y), pass X.")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"Every row must have the same number of values. {error}") from None
    except TypeError as error:  # it refuses to be converted, as xarray's Dataset does
        raise _unknown(data) from error
    if array.ndim == 0 or (array.ndim == 1 and isinstance(data, Mapping)):  # its keys
        raise _unknown(data)
    if array.ndim == 1 and array.dtype == object and (rows := stacked(array)) is not None:
        array = rows
    kind = array.dtype.kind
    _require_real_table(array.shape, kind)
    if kind not in "biuf":
        array = numbers_of(array, None)
    if hasattr(data, "mask") and np.ma.is_masked(data):
        array = array.astype(result_type(array.dtype))
        array[np.ma.getmaskarray(data)] = np.nan
    return array


def _require_real_table(shape: tuple[int, ...], kind: str) -> None:
    if len(shape) != 2:
        advice = "X.reshape(len(X), -1) gives one row an example"
        if len(shape) < 2:
            advice = "reshape(1, -1) makes it one row, and reshape(-1, 1) one column"
        raise InputError(
            f"Expected a 2-D table, and got shape {shape}. Reshape your data: {advice}."
        )
    if kind == "c":
        raise InputTypeError(
            "Complex data not supported. Put the real and imaginary parts in separate columns."
        )
    if kind in "mM":
        raise InputTypeError(
            'The data holds dates or times. Turn them into numbers, as astype("int64") does.'
        )
