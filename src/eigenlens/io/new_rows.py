"""New rows for a fitted model: the model's columns of an input that has been opened."""

from collections.abc import Sequence
from dataclasses import replace

from eigenlens.data.arrays import as_source
from eigenlens.data.chunked import Data, naming
from eigenlens.data.columns import Columns
from eigenlens.data.picture import Picture
from eigenlens.errors import InputError
from eigenlens.io.annotated import by_name
from eigenlens.io.inputs import Opened
from eigenlens.io.schema import Schema, has_names, matching_selection
from eigenlens.io.table import ReadOptions, Table


def options_for(columns: Columns, schema: Schema | None, options: ReadOptions) -> ReadOptions:
    """Return the options for new rows, with the training table's names and missing-value codes."""
    names = tuple(map(str, columns.names or ())) if has_names(columns, schema) else ()
    transposed = bool(schema and schema.transposed)
    na = (*options.na, *(schema.na if schema else ()))
    return replace(options, names=None if transposed else names, na=na, transposed=transposed)


def matched(
    data: Opened,
    columns: Columns,
    schema: Schema | None,
    options: ReadOptions,
    labels: Sequence[str] = (),
    excluded: Sequence[str] = (),
) -> Data:
    """Return the model's columns of the data, in its order. A table's blocks carry their labels."""
    if isinstance(data, Data):
        data = by_name(data, columns) if has_names(columns, schema) else data
        if data.columns.width != columns.width:
            raise InputError(
                f"The model takes {columns.width:,} columns, and the data has "
                f"{data.columns.width:,}. Give it the columns that it was fitted on."
            )
        return data
    if isinstance(data, Table):
        from eigenlens.io.blocks import block_of

        selection = matching_selection(data, columns, schema, options, labels, excluded)
        return as_source(block_of(data.frame, selection))
    head = data.head()
    with naming(data.name):
        return data.parts(matching_selection(head, columns, schema, options, labels, excluded))


def require_pictures(data: Data, picture: Picture | None) -> Data:
    """Refuse pictures of another shape than the model's, even with as many pixels."""
    if picture and data.picture and picture.shape[:2] != data.picture.shape[:2]:
        raise InputError(
            f"The model takes {picture} pictures, and these are {data.picture}. Resize them."
        )
    return data
