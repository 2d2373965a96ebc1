"""From what the user gave to a `Dataset`: whole where that is cheap, and else in parts."""

from dataclasses import replace
from typing import Any

from eigenlens.data.chunked import ChunkedSource, Data
from eigenlens.errors import InputError
from eigenlens.io.dataset import Dataset, Roles, of_bare
from eigenlens.io.inputs import Opened, open_data
from eigenlens.io.matrix_totals import without_totals
from eigenlens.io.paths import names_files
from eigenlens.io.table import ChangedColumnsError, ReadOptions, Table
from eigenlens.support.messages import Decision, Option

WHOLE_BYTES = 2**25  # up to here one file is read whole, which is quicker
_MOST_WHOLE_BYTES = 2**30  # of a file that cannot be read in parts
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
    options = replace(options, transposed=transpose)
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
        dataset = of_bare(found, roles, transpose, decisions)
    else:
        from eigenlens.io.table_dataset import of_parts, of_table

        if not isinstance(found, Table):
            if whole is False:
                return of_parts(found, roles, options, decisions, on_cluster, keep=False)
            if whole is None and not found.is_smaller(WHOLE_BYTES):
                earlier = len(decisions)
                try:
                    return of_parts(found, roles, options, decisions, lambda data: data, keep=True)
                except ChangedColumnsError:
                    if not found.is_smaller(_MOST_WHOLE_BYTES):
                        raise
                del decisions[earlier:]
            found = found.whole()
        if not transpose:
            return of_table(found, roles, options, decisions)
        from eigenlens.io.transpose import of_transposed

        dataset = of_transposed(found, roles, options, decisions)
    return dataset if "totals" in options.keep else without_totals(dataset, decisions)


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
