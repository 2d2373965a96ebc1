"""A table whose columns have been given their roles."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from eigenlens.errors import InputError
from eigenlens.precision import Array
from eigenlens.sources import Source

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named."""

    id: str | None = None
    label: Sequence[str] = ()
    exclude: Sequence[str] = ()
    include: Sequence[str] = ()
    weight: str | None = None


@dataclass(frozen=True)
class Dataset:
    source: Source
    names: list[str]
    has_named_columns: bool
    labels: dict[str, "pl.Series"] = field(default_factory=dict)  # the id first, if there is one
    weights: Array | None = None


def of_array(array: Array, roles: Roles, transpose: bool) -> Dataset:
    if roles != Roles():
        raise InputError(
            "A bare array has no column names for --id, --label, --exclude, --include or "
            "--weight to refer to. Leave them out, or use a CSV or Parquet file."
        )
    array = array.T if transpose else array
    return Dataset(Source(array), [f"x{at}" for at in range(array.shape[1])], False)


def rescaled_weights(weights: Array, name: str) -> Array:
    faults = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))
    if len(faults):
        raise InputError(
            f"Data row {faults[0] + 1:,} of the weight column {name!r} holds {weights[faults[0]]}. "
            "Give every row a weight of zero or more."
        )
    if not weights.any():
        raise InputError(f"Every weight in {name!r} is zero. Choose another column with --weight.")
    return np.asarray(weights / weights.mean())
