"""A table whose columns have been given their roles."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from eigenlens.errors import InputError, listed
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
