"""Put values that a user gives for each row, such as colours, in the order of the rows."""

from typing import Any

import numpy as np

from eigenlens.data.indexes import ambiguity, index_of, is_default, mismatch, places_in
from eigenlens.errors import InputError
from eigenlens.io.dataset import Dataset
from eigenlens.support.messages import Option
from eigenlens.support.precision import Array


def places_by_id(
    given: object, name: str, dataset: Dataset, rows: int, numbers: Array, ids: Array | None
) -> Array | None:
    """Return where a pandas Series holds the values of some rows, or None to go by position.

    Of the table's `rows`, those wanted have these `numbers`, and these `ids` as text.
    """
    own, index = index_of(given), dataset.index
    if own is None or (dataset.schema is None and ids is None):  # a bare array has only positions
        return None
    by_index = None if index is None else places_in(own, index)
    # A frame can have an id column beside its index. The Series' name for its own then decides.
    if by_index is not None and (own.name in (None, index.name) or own.name != dataset.id):
        return by_index[numbers]
    usual = numbers if len(own) == rows else None
    by_id = None if ids is None else _places_of_texts(own, ids, usual)
    if index is None and is_default(own) and len(own) == rows:
        if by_id is not None and not np.array_equal(by_id, numbers):
            raise ambiguity(name)
        return None
    if by_id is not None:
        return by_id
    if by_index is not None:
        return by_index[numbers]
    if ids is not None or index is not None:
        raise mismatch(name, own, index if ids is None else ids)
    raise InputError(
        f"The ids do not match: {name} has an index, and no column names the table's rows. Name "
        "one with ",
        Option("id"),
        f", or pass {name}.values to go by position.",
    )


def _places_of_texts(index: Any, ids: Array, usual: Array | None) -> Array | None:
    """Return the places of ids in a pandas index. Repeated ones must be in their `usual` places."""
    import pandas as pd

    keys = pd.Index([each and each.strip() for each in ids], dtype=object)
    if index.dtype.kind in "iufMm":  # pandas reads "007" as 7, and gives a date a time of day
        try:
            keys = keys.astype(index.dtype)
        except (TypeError, ValueError, OverflowError):
            return None
    else:
        index = pd.Index([str(key).strip() for key in index], dtype=object)
    if usual is not None and index[usual].equals(keys):
        return usual
    return places_in(index, keys) if index.is_unique else None
