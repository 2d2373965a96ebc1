"""Matrices whose columns have names and whose rows have labels, as AnnData and grids give."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from eigenlens.data.arrays import as_block, as_source, require_table
from eigenlens.data.chunked import ChunkedSource, D, Data, Piece, naming
from eigenlens.data.columns import Columns
from eigenlens.data.dense import Source
from eigenlens.data.stores import row_ranges
from eigenlens.io.schema import found_names
from eigenlens.support.precision import Array

WHOLE_BYTES = 2**28  # up to here, files are read into memory once


class Stored(NamedTuple):
    """A matrix in a file."""

    name: str  # for messages
    read: Callable[[slice], Any]  # opens the file, and returns these rows
    rows: int
    columns: Columns
    size: int  # in bytes
    chunk_rows: int = 1


def stacked(matrices: Sequence[Stored]) -> Data:
    """Return matrices one below another: in memory if they are small, and else in parts."""
    first, pieces = matrices[0], []
    rows = sum(each.rows for each in matrices)
    for name, read, length, columns, size, chunk_rows in matrices:
        with naming(name):
            first.columns.require_names(columns, "of the first file")
            require_table((length, columns.width))
        pieces += [
            Piece(name, _read, (read, part), part.stop - part.start, part.start)
            for part in row_ranges(length, size // length, chunk_rows)
        ]
    if sum(each.size for each in matrices) > WHOLE_BYTES:
        with naming(first.name):
            return ChunkedSource(pieces, as_block(first.read(slice(0, min(first.rows, 64)))), rows)
    blocks = []
    for each in matrices:
        with naming(each.name):
            blocks.append(as_source(each.read(slice(0, each.rows))))
    if len(blocks) == 1:
        return blocks[0]
    if any(block.kind == "sparse" for block in blocks):
        from eigenlens.data.sparse import SparseSource

        return SparseSource.joined(blocks)
    return Source(np.concatenate([block.values for block in blocks]))


def _read(read: Callable[[slice], Any], rows: slice) -> Iterator[Any]:
    yield read(rows)


def named(data: Data, names: Sequence[str]) -> Data:
    """Return the same matrix, with these names for its columns."""
    columns = Columns(len(names), tuple(names))
    return data.through(partial(_with_columns, columns), columns)


def annotated(data: Data, names: Sequence[str], labels: Mapping[str, Any]) -> Data:
    """Return a matrix with names for its columns, and Polars columns that label its rows.

    The first label is the id. A matrix in parts must know how many rows each piece has.
    """
    data = named(data, names)
    if isinstance(data, Source):
        data.labels = dict(labels)
        return data
    pieces, start = [], 0
    for piece in data.pieces:
        own = {name: column.slice(start, piece.rows) for name, column in labels.items()}
        pieces.append(piece._replace(read=partial(_labelled, own, piece.read)))
        start += piece.rows or 0
    data.pieces, data.labels = pieces, tuple(labels)
    return data


def _with_columns(columns: Columns, block: Source) -> Source:
    own = copy.copy(block)
    own.columns = columns
    return own


def _labelled(
    labels: Mapping[str, Any], read: Callable[..., Iterable[Any]], *inputs: Any
) -> Iterator[Source]:
    for block in read(*inputs):  # a piece is one block
        block.labels = labels
        yield block


def chosen(data: D, places: Array, names: Sequence[Any]) -> D:
    """Return the columns at these places, under these names."""
    columns = Columns(len(places), tuple(names))
    return cast(D, data.through(partial(_chosen, places, columns), columns))


def _chosen(places: Array, columns: Columns, block: Source) -> Source:
    if isinstance(block.values, np.ndarray):  # a view of each column would be slow to read
        return Source(block.values.take(places, axis=1), columns.names)
    return _with_columns(columns, block.take_columns(places))


def by_name(data: Data, columns: Columns) -> Data:
    """Return a model's columns of a matrix, in the model's order, if both have names."""
    names = data.columns.names
    if names is None or columns.names in (None, names):
        return data
    places = {str(name): at for at, name in enumerate(names)}
    found = found_names(columns.names or (), list(places))
    return chosen(data, np.array([places[name] for name in found]), columns.names or ())
