"""A table whose columns have been given their roles."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from eigenlens.arrays import as_source
from eigenlens.errors import InputError, listed
from eigenlens.parts.base import Data, Parts
from eigenlens.precision import Array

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
    source: Data
    names: list[str]
    has_named_columns: bool
    labels: dict[str, "pl.Series"] = field(default_factory=dict)  # the id first, if there is one
    weights: Array | None = None
    labelled: Parts | None = None  # for files in parts: the same rows, each block with its labels


def resolved(roles: Roles, columns: Sequence[str]) -> Roles:
    """The user's names as the table spells them."""
    by_case = {name.casefold(): name for name in reversed(columns)}
    seen: set[str] = set()

    def find(given: object) -> str:
        typed = str(given).strip()
        name = typed if typed in columns else by_case.get(typed.casefold())
        if name is None:
            close = difflib.get_close_matches(typed, columns[:2000], 1)
            advice = (
                f"Did you mean {close[0]!r}?" if close else f"Choose from {listed(columns, 12)}."
            )
            raise InputError(f"There is no column {typed!r}. {advice}")
        if name in seen:
            raise InputError(f"Column {name!r} is named twice. Give it one role.")
        seen.add(name)
        return name

    def find_all(names: Sequence[str]) -> list[str]:
        whole = (str(name) for name in names)
        return [
            find(part)
            for name in whole
            for part in ([name] if name in columns else name.split(","))
        ]

    return Roles(
        None if roles.id is None else find(roles.id),
        find_all(roles.label),
        find_all(roles.exclude),
        find_all(roles.include),
        None if roles.weight is None else find(roles.weight),
    )


def of_bare(data: Data, roles: Roles, transpose: bool) -> Dataset:
    """Every column is a measurement."""
    if roles != Roles():
        raise InputError(
            "A bare array or a Dask frame has no columns for --id, --label, --exclude, --include "
            "or --weight to refer to. Leave them out, or use a CSV or Parquet file."
        )
    if transpose:
        whole = data.whole if isinstance(data, Parts) else data
        if whole is None:
            raise InputError("--transpose needs one array or file. Transpose the parts first.")
        data = as_source(whole.values.T)
    width, names = data.columns
    given = [f"x{at}" for at in range(width)] if names is None else list(map(str, names))
    return Dataset(data, given, names is not None)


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
