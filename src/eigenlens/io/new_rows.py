"""Data whose columns have yet to be chosen: files and frames that also hold text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from eigenlens.data.arrays import as_block, as_source
from eigenlens.data.chunked import ChunkedSource, Data, naming
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.data.frames import is_frame
from eigenlens.data.picture import Picture
from eigenlens.errors import InputError
from eigenlens.io.inputs import as_data
from eigenlens.io.matrices import examples, mapped
from eigenlens.io.paths import inputs_of, names_files
from eigenlens.io.readers import opened
from eigenlens.io.schema import Schema, has_names, matching_choice
from eigenlens.io.table import ReadOptions, Table

if TYPE_CHECKING:
    from eigenlens.io.files import Tables

Opened: TypeAlias = "Data | Table | Tables"


def open_data(data: Any, options: ReadOptions, notes: list[str]) -> Opened:
    """Bare numbers, one table of named columns, or such a table in parts."""
    if names_files(data):
        inputs = inputs_of(data)
        with naming(inputs[0].name):
            fields = (
                inputs[0].format == "npy"
                and len(inputs) == 1
                and mapped(inputs[0].path).dtype.names
            )
        if not fields:
            return _without_codes(opened(inputs, options, notes), options.na)
        data = mapped(inputs[0].path)
    if isinstance(data, np.ndarray) and data.dtype.names:
        import polars as pl

        data = pl.from_numpy(np.asarray(data))
    if isinstance(data, np.ndarray):
        return _without_codes(examples(data, notes) if data.ndim > 2 else as_data(data), options.na)
    frames: list[Any] = []

    def described(block: Any) -> Source:
        if not is_frame(block):
            return as_block(block)
        frames[:] = [block]
        return Source(np.empty((min(block.shape[0], 1), 1)))

    numbers = as_data(data, describe=described)
    if not frames:
        return _without_codes(numbers, options.na)
    from eigenlens.io.user_frames import Frames, of_frame

    return Frames(numbers, frames[0]) if isinstance(numbers, ChunkedSource) else of_frame(data)


def options_for(columns: Columns, notes: Schema | None, options: ReadOptions) -> ReadOptions:
    """What the model knows of its table settles the same questions about a new one."""
    names = tuple(map(str, columns.names or ())) if has_names(columns, notes) else ()
    known = None if notes and notes.transposed else names
    return replace(options, names=known, na=(*options.na, *(notes.na if notes else ())))


def matched(
    data: Opened,
    columns: Columns,
    notes: Schema | None,
    options: ReadOptions,
    labels: Sequence[str] = (),
    excluded: Sequence[str] = (),
) -> Data:
    """The model's columns, in its order. Blocks of a table carry their labels."""
    if isinstance(data, Source | ChunkedSource):
        if data.columns.width != columns.width:
            raise InputError(
                f"The model takes {columns.width:,} columns, and the data has "
                f"{data.columns.width:,}. Give it the columns that it was fitted on."
            )
        return data
    if isinstance(data, Table):
        from eigenlens.io.blocks import block_of

        choice = matching_choice(data, columns, notes, options, labels, excluded)
        return as_source(block_of(data.frame, choice))
    head = data.head()
    with naming(data.name):
        return data.parts(matching_choice(head, columns, notes, options, labels, excluded))


def require_pictures(data: Data, picture: Picture | None) -> Data:
    """As many pixels in another shape would give wrong scores."""
    if picture and data.picture and picture.shape[:2] != data.picture.shape[:2]:
        raise InputError(
            f"The model takes {picture} pictures, and these are {data.picture}. Resize them."
        )
    return data


def _without_codes(data: Opened, na: Sequence[str]) -> Opened:
    """A bare matrix with NaN for the numbers that stand for a missing cell."""
    if not na or not isinstance(data, Source | ChunkedSource):
        return data
    from eigenlens.io.numbers import codes_among

    whole, codes = data.whole if isinstance(data, ChunkedSource) else data, codes_among(na)
    if not codes:
        return data
    if whole is None or whole.kind != "dense":
        raise InputError("--na applies to tables and to one dense matrix. Put NaN in those cells.")
    cells = whole.cells()
    source = whole.changed(lambda _: Source(np.where(np.isin(cells, codes), np.nan, cells)))
    source.picture = whole.picture
    return source
