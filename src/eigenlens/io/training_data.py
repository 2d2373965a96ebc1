"""From what the user gave to a `Dataset`: whole where that is cheap, and else in parts."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenlens.data.chunked import ChunkedSource, Data, naming
from eigenlens.data.origin import Origin
from eigenlens.errors import InputError
from eigenlens.io.dataset import Dataset, Roles, of_bare, rescaled_weights
from eigenlens.io.inputs import Opened, open_data
from eigenlens.io.paths import names_files
from eigenlens.io.table import ColumnSelection, ReadOptions, Table
from eigenlens.support.messages import Decision, Option

if TYPE_CHECKING:
    from eigenlens.io.files import Tables

WHOLE_BYTES = 2**25  # up to here one file is read whole, so that every row has a say in the roles
MAPPED_BYTES = 2**28  # up to here a mapped file is fitted as if in memory


def load(
    data: Any,
    roles: Roles,
    options: ReadOptions,
    *,
    transpose: bool,
    whole: bool | None,
    decisions: list[Decision],
) -> Dataset:
    """Open training data and give its columns their roles.

    `whole` says whether files are read whole or in parts. With None, their size decides.
    """
    found = open_data(data, options, decisions)
    if (
        isinstance(found, ChunkedSource)
        and names_files(data)
        and found.whole
        and whole is not False
    ):
        found = found.whole if found.whole.values.nbytes <= MAPPED_BYTES else found
    return dataset_of(found, roles, options, transpose=transpose, whole=whole, decisions=decisions)


def dataset_of(
    found: Opened,
    roles: Roles,
    options: ReadOptions,
    *,
    transpose: bool,
    whole: bool | None,
    decisions: list[Decision],
) -> Dataset:
    if isinstance(found, Data):
        return of_bare(found, roles, transpose)
    from eigenlens.io.roles import assign_roles

    if not isinstance(found, Table):
        if not (found.is_smaller(WHOLE_BYTES) if whole is None else whole):
            return _in_parts(found, roles, options, decisions, keep=whole is None)
        found = found.whole()
    decisions += found.notes
    if not transpose:
        dataset = assign_roles(found, roles, options, decisions)[0]
        return replace(dataset, index=found.axes and found.axes[0])
    from eigenlens.io.transpose import label_rows, transposed

    if roles.weight is not None:
        raise InputError(
            Option("weight"),
            " cannot be used with ",
            Option("transpose", True),
            ". Leave one of them out.",
        )
    count = label_rows(found, options)
    rest = replace(found, frame=found.frame[count:])
    dataset = assign_roles(rest, roles, options, decisions, transpose=True)[0]
    index = None
    if found.axes is not None and not {*found.row_names}.intersection(dataset.names):
        kept = np.isin(found.frame.columns[len(found.row_names) :], dataset.names)
        index = found.axes[1] if kept.all() else found.axes[1][kept]  # a mask changes its type
    return replace(transposed(dataset, found.frame[:count], decisions), index=index)


def _in_parts(
    tables: "Tables", roles: Roles, options: ReadOptions, decisions: list[Decision], *, keep: bool
) -> Dataset:
    import polars as pl

    from eigenlens.io.roles import assign_roles

    head = tables.head()
    decisions += head.notes
    with naming(tables.name):
        dataset, choice, weight = assign_roles(head, roles, options, decisions, head_only=True)
    rows = head.frame.height
    said = f"The data is read in parts, so its first {rows:,} rows decided the columns' roles"
    decisions.append(Decision("parts", said, (Option("include"), Option("label"))))
    labelled = tables.parts(choice, keep=keep)
    source = labelled if labelled.cheap_labels else tables.parts(choice._replace(labels=()))
    weights = None
    if weight is not None:
        if source.once:
            raise InputError("A weight column takes a pass of its own. Give a list of frames.")
        only = ColumnSelection(
            choice.columns, {weight: pl.Float64}, decimal=choice.decimal, na=choice.na
        )
        column = tables.parts(only).map(lambda block: block.read(Origin())[:, 0])
        weights = rescaled_weights(np.concatenate(list(column)), weight)
    return replace(
        dataset, source=source, labelled=labelled, weights=weights, late_notes=tables.late_notes
    )


def on_cluster(source: Data) -> ChunkedSource:
    from eigenlens.data.distributed import DaskSource

    if not isinstance(source, ChunkedSource) or source.once:
        raise InputError(
            Option("scheduler"),
            " reads files or a Dask collection in parts. It cannot be used with data in memory, ",
            Option("transpose", True),
            " or ",
            Option("scale", "mad"),
            ".",
        )
    return source if isinstance(source, DaskSource) else DaskSource.of(source)
