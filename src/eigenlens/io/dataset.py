"""A table whose columns have been given their roles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from operator import and_
from typing import Any

import numpy as np

from eigenlens.data.arrays import as_source
from eigenlens.data.chunked import ChunkedSource, Data
from eigenlens.data.dense import Source
from eigenlens.data.grid import Grid
from eigenlens.errors import InputError, quoted
from eigenlens.io.annotated import chosen, named
from eigenlens.io.schema import Schema
from eigenlens.io.table import distinct_names
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array
from eigenlens.support.text import suggestion


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named."""

    id: str | None = None
    label: Sequence[str] = ()
    exclude: Sequence[str] = ()
    include: Sequence[str] = ()
    weight: str | None = None
    columns: Sequence[str] | None = None  # names for the columns of a matrix
    categorical: Sequence[str] = ()  # once resolved, these are among the labels too
    method: str | None = "pca"  # with None, the columns decide between PCA, FAMD and MCA
    imputes: bool = True  # if not, a category's NA in a text file is missing, and no level


@dataclass(frozen=True)
class Dataset:
    source: Data  # in memory, a table's source carries its labels
    names: list[str]
    schema: Schema | None = None  # None for a bare array
    weights: Array | None = None
    kept: Sequence[str] = ()  # columns to analyse even if they are constant
    labelled: ChunkedSource | None = None  # a table in parts, with each block's labels
    confirm: Callable[[], object] = list  # raises if its rows contradict provisional roles
    supplementary: Array = field(default_factory=lambda: np.empty(0, int))  # rows, from 0
    index: Any = None  # pandas' own names for the rows, where the input was a pandas frame
    grid: Grid | None = None  # where the columns are its cells
    method: str = "pca"  # under which the columns got their roles

    @property
    def id(self) -> str | None:
        """The name of the column that identifies the rows."""
        if self.schema is None:  # a matrix's first label: a picture's file, or a field's time
            return next(iter(self.source.labels), None)
        return "id" if self.schema.transposed else self.schema.id or None


def resolved(roles: Roles, columns: Sequence[str]) -> Roles:
    """Return the roles with each column's name spelled as the table spells it."""
    if roles.columns is not None:
        raise InputError(
            Option("columns"),
            " names the columns of a matrix, and a table has its own. Leave it out.",
        )
    by_case = {name.casefold(): name for name in reversed(columns)}
    seen: set[str] = set()

    def find(given: object) -> str:
        typed = str(given).strip()
        name = typed if typed in columns else by_case.get(typed.casefold())
        if name is None:
            raise InputError(f"There is no column {quoted(typed)}. {suggestion(typed, columns)}")
        if name in seen:
            raise InputError(f"Column {quoted(name)} is named twice. Give it one role.")
        seen.add(name)
        return name

    def entries(name: str) -> list[str]:  # of a column of lists, which was expanded
        stem = f"{name.strip()}["
        is_list = name not in columns and f"{stem}0]" in columns
        return [each for each in columns if each.startswith(stem)] if is_list else [name]

    def find_all(names: Sequence[str]) -> list[str]:
        whole = (str(name) for name in names)
        return [
            find(each)
            for name in whole
            for part in ([name] if name in columns else name.split(","))
            for each in entries(part)
        ]

    categorical = find_all(roles.categorical)
    return Roles(
        None if roles.id is None else find(roles.id),
        [*find_all(roles.label), *categorical],
        find_all(roles.exclude),
        find_all(roles.include),
        None if roles.weight is None else find(roles.weight),
        categorical=categorical,
        method=roles.method,
        imputes=roles.imputes,
    )


def of_bare(data: Data, roles: Roles, transpose: bool, decisions: list[Decision]) -> Dataset:
    """Return the dataset of a matrix, in which every column is a measurement."""
    grid, index = data.grid, data.index
    if transpose:
        data = _transposed(data)
    if roles.columns is not None:
        if len(roles.columns) != data.columns.width:
            raise InputError(
                Option("columns"),
                f" has {len(roles.columns):,} names, and the data has {data.columns.width:,} "
                "columns. Give one name for each.",
            )
        if grid is not None:
            raise InputError(
                "A grid's coordinates name its cells. Leave out ", Option("columns"), "."
            )
        data = named(data, distinct_names(roles.columns))
    width, given = data.columns.width, data.columns.titles()
    excluded = _excluded(data, roles, given)
    left_out = np.isin(given, excluded) if excluded else np.zeros(width, bool)
    if grid is not None and (masked := data.reduce(_empty_columns, and_)).any():
        said = f"Left out as masked: {np.count_nonzero(masked):,} of {width:,} cells"
        decisions.append(Decision("masked", said))
        left_out |= masked
    if left_out.any():
        places = np.flatnonzero(~left_out)
        if not len(places):
            raise InputError("Every column is masked or excluded. Check the data that was chosen.")
        given = [given[at] for at in places]
        data = chosen(data, places, given)
    return Dataset(data, given, index=index, grid=grid)


def _transposed(data: Data) -> Data:
    whole, option = data.whole, Option("transpose", True)
    if data.columns.names is not None and data.labels:
        raise InputError(
            option, " does not apply, as the data says what its rows are. Leave it out."
        )
    if whole is None:
        raise InputError(option, " needs one array or file. Transpose the parts first.")
    return as_source(whole.values.T)


def _excluded(data: Data, roles: Roles, names: list[str]) -> Sequence[str]:
    """Return the columns of a matrix to leave out, and refuse the roles that it cannot give."""
    has_names = data.columns.names is not None
    others = replace(
        roles,
        id=None if roles.id == next(iter(data.labels), None) else roles.id,
        label=[name for name in roles.label if name not in data.labels],
        exclude=() if has_names else roles.exclude,
    )
    kinds = ("id", "label", "exclude", "include", "weight")
    if asked := [role for role in kinds if getattr(others, role) not in (None, (), [])]:
        fault = "A bare array has no column names for ", Option(asked[0]), " to refer to"
        if has_names:
            fault = (
                "Every column of a matrix is measured, so ",
                Option(asked[0]),
                " cannot name one",
            )
        raise InputError(*fault, ". Leave it out, or use a CSV or Parquet file.")
    return roles.exclude and resolved(Roles(exclude=roles.exclude), names).exclude


def _empty_columns(block: Source, _: object) -> Array:
    cells = block.cells()
    empty = np.isnan(cells[0])
    return np.isnan(np.fmax.reduce(cells)) if empty.any() else empty


def rescaled_weights(weights: Array, name: str) -> Array:
    faults = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))
    if len(faults):
        raise InputError(
            f"Data row {faults[0] + 1:,} of the weight column {quoted(name)} holds "
            f"{weights[faults[0]]}. Give every row a weight of zero or more."
        )
    if not weights.any():
        raise InputError(
            f"Every weight in {quoted(name)} is zero. Choose another column with ",
            Option("weight"),
            ".",
        )
    return np.asarray(weights / weights.mean())
