"""From what the user gave to a `Dataset`: whole where that is cheap, and else in parts."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenlens.analysis.dataset import Dataset, Roles, of_bare, rescaled_weights
from eigenlens.errors import InputError
from eigenlens.estimator.inputs import as_data
from eigenlens.frames import is_frame
from eigenlens.parts.base import Parts
from eigenlens.sources.origin import Origin
from eigenlens.tables.paths import names_files, paths_of
from eigenlens.tables.reading import format_of, of_array, of_frame, open_files, read_npy
from eigenlens.tables.table import Table, TextOptions

if TYPE_CHECKING:
    from eigenlens.tables.files import Files

# Bytes up to which files are read whole, so that every row has a say in the columns' roles.
WHOLE_BYTES = {"text": 2**25, "parquet": 2**27, "npy": 2**28}


def load(
    data: Any,
    roles: Roles,
    options: TextOptions,
    *,
    transpose: bool,
    whole: bool | None,
    decisions: list[str],
) -> Dataset:
    """`whole` says whether files must be read whole or in parts; None goes by their size."""
    if names_files(data):
        paths = paths_of(data)
        kind = format_of(paths)
        if len(paths) > 1:
            decisions.append(f"Read {len(paths):,} files as one table.")
        if kind == "npy":
            if whole is None:
                whole = len(paths) == 1 and not _is_larger(paths[0], WHOLE_BYTES[kind])
            table = read_npy(paths, whole=whole)
        else:
            files = open_files(paths, options)
            if not (files.size <= WHOLE_BYTES[kind] if whole is None else whole):
                return _in_parts(files, roles, options, decisions)
            table = files.whole()
    elif is_frame(data) and not type(data).__module__.startswith("dask"):
        table = of_frame(data)
    else:
        table = of_array(data) if _is_plain_array(data) else Table(as_data(data))
    decisions += table.notes
    if not table.is_frame:
        return of_bare(table.cells, roles, transpose)
    from eigenlens.analysis.roles import assign_roles

    return assign_roles(table, roles, options.decimal, decisions, transpose=transpose)[0]


def _is_larger(path: Any, size: int) -> bool:
    return path.is_file() and path.stat().st_size > size


def _is_plain_array(data: object) -> bool:
    return isinstance(data, np.ndarray) and (data.ndim != 2 or data.dtype.names is not None)


def _in_parts(files: "Files", roles: Roles, options: TextOptions, decisions: list[str]) -> Dataset:
    from eigenlens.analysis.roles import assign_roles

    head = files.head()
    decisions += head.notes
    dataset, choice = assign_roles(head, roles, options.decimal, decisions, head_only=True)
    decisions.append(
        f"The data is read in parts, so its first {len(head.cells):,} rows decided the columns' "
        "roles."
    )
    weights = None
    if choice.weight is not None:
        column = files.parts(choice.only_weight()).map(lambda source: source.read(Origin())[:, 0])
        weights = rescaled_weights(np.concatenate(list(column)), choice.weight)
    return replace(
        dataset,
        source=files.parts(choice._replace(labels=())),
        labels={},
        labelled=files.parts(choice),
        weights=weights,
    )


def on_cluster(dataset: Dataset) -> Dataset:
    from eigenlens.parts.distributed import DaskParts

    source = dataset.source
    if not isinstance(source, Parts) or source.once:
        raise InputError(
            "--scheduler reads files or a Dask collection in parts. It cannot be used with data "
            "in memory, --transpose or --scale mad."
        )
    return (
        dataset if isinstance(source, DaskParts) else replace(dataset, source=DaskParts.of(source))
    )
