"""The edge: check what users pass as data, and take its labels off."""

import sys
from typing import Any

import numpy as np

from eigenlens.errors import InputError, InputTypeError
from eigenlens.frames import frame_source, is_frame, numbers_of
from eigenlens.precision import Array, result_type
from eigenlens.sources import Source


def as_source(data: object) -> Source:
    """A view of `data` as a table of real numbers with at least one row and one column.

    NaN and infinity are left for the passes to notice, which costs them nothing.
    """
    if isinstance(data, Source):
        source = data
    else:
        source = frame_source(data) if is_frame(data) else Source(_as_array(data))
    rows, columns = source.shape
    if rows == 0:
        raise InputError(
            f"The data has no rows (shape={source.shape}). Check the file or the filter that it "
            "came through."
        )
    if columns == 0:
        raise InputError(
            f"The data has 0 feature(s) (shape={source.shape}) while a minimum of 1 is required. "
            "Give at least one column of numbers."
        )
    return source


def _as_array(data: Any) -> Array:
    sparse = sys.modules.get("scipy.sparse")
    if type(data) is not np.ndarray and sparse is not None and sparse.issparse(data):
        raise InputTypeError("Sparse data is not supported. Pass its toarray() instead.")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"Every row must have the same number of values. {error}") from None
    if array.ndim != 2:
        raise _wrong_dimensions(data, array)
    kind = array.dtype.kind
    if kind == "c":
        raise InputTypeError(
            "Complex data not supported. Put the real and imaginary parts in separate columns."
        )
    if kind in "mM":
        raise InputTypeError(
            'The data holds dates or times. Turn them into numbers, as astype("int64") does.'
        )
    if kind not in "biuf":
        array = numbers_of(array, None)
    if hasattr(data, "mask") and np.ma.is_masked(data):
        array = array.astype(result_type(array.dtype))
        array[np.ma.getmaskarray(data)] = np.nan
    return array


def _wrong_dimensions(data: object, array: Array) -> InputError:
    if array.ndim == 0:
        advice = " To read a file, use eigenlens.analyze." if isinstance(data, str) else ""
        return InputTypeError(
            f"Expected a table of numbers, such as a 2-D array or a data frame, and got "
            f"{type(data).__name__}.{advice}"
        )
    if array.ndim == 1:
        advice = "reshape(1, -1) makes it one row, and reshape(-1, 1) one column"
    else:
        advice = "X.reshape(len(X), -1) gives one row an example"
    return InputError(
        f"Expected a 2-D table, and got shape {array.shape}. Reshape your data: {advice}."
    )
