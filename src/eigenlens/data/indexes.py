"""Match values that have a pandas index to the rows that they belong to."""

from typing import Any

import numpy as np

from eigenlens.data.arrays import on_host
from eigenlens.errors import InputError, listed
from eigenlens.support.precision import Array


def index_of(values: object) -> Any:
    """Return the pandas index of a Series or a frame, and None for anything else."""
    index = getattr(values, "index", None)
    return index if hasattr(index, "get_indexer") else None


def is_default(index: Any) -> bool:
    """Return whether a pandas index only numbers its rows from 0, and so holds no ids."""
    unnamed = index.name is None and index.dtype.kind in "iu"
    return bool(unnamed and np.array_equal(index, np.arange(len(index))))


def places_in(index: Any, keys: Any) -> Array | None:
    """Return the place of each key in a pandas index, or None unless each has exactly one."""
    if index.equals(keys):
        return np.arange(len(index))
    if not index.is_unique or index.nlevels != keys.nlevels:
        return None
    places = index.get_indexer(keys)
    return places if (places >= 0).all() else None


def mismatch(name: str, index: Any, keys: Any) -> InputError:
    """Return the error for values whose index cannot be matched to the rows' `keys`."""
    fault = f"has {listed(index[:3].tolist())}" if index.is_unique else "repeats some"
    return InputError(
        f"The ids do not match: {name} has another index than the table. The rows have "
        f"{listed(keys[:3].tolist())}, and {name} {fault}. Give it one value for every id, or pass "
        f"{name}.values to go by position."
    )


def ambiguity(name: str) -> InputError:
    """Return the error for a default index whose numbers are also the ids of other rows."""
    return InputError(
        f"The index of {name} counts from 0, and the rows have those ids in another order. Pass "
        f'{name}.rename_axis("id") to go by id, or {name}.values to go by position.'
    )


def aligned_weights(sample_weight: Any, data: object) -> Any:
    """Return the weights in main memory and, if both have a pandas index, in the rows' order."""
    own, rows = index_of(sample_weight), index_of(data)
    if own is None or rows is None or own.equals(rows):
        return on_host(sample_weight)
    places = places_in(own, rows)
    if is_default(own) and len(own) == len(rows):
        if places is not None:
            raise ambiguity("sample_weight")
        return sample_weight
    if places is None:
        raise mismatch("sample_weight", own, rows)
    return sample_weight.iloc[places]
