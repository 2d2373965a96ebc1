"""An iterable of blocks, and an array in a store: a memory map, HDF5, Zarr and their like."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from eigenlens.data.arrays import as_block, as_source, require_table
from eigenlens.data.chunked import BLOCK_BYTES, ChunkedSource, Piece, naming
from eigenlens.data.dense import Source
from eigenlens.errors import InputError
from eigenlens.support.forks import require_polars_threads

Describe: TypeAlias = Callable[[Any], Source]  # takes the place of `as_block` on the first block

_LEAST_ROWS = 16


class _Numbered:
    def __init__(self, blocks: Iterable[object], begun: Iterator[object] | None = None) -> None:
        """Number the blocks. The first pass continues `begun`, as a restart could lose some."""
        self._blocks, self._begun = blocks, begun

    def __iter__(self) -> Iterator[Piece]:
        blocks, self._begun = self._begun or self._blocks, None
        for number, block in enumerate(blocks):
            yield Piece(block_name(number), iter, ([block],))


def block_name(number: int) -> str:
    return f"block {number}"


def of_iterable(blocks: Iterable[object], describe: Describe | None) -> ChunkedSource:
    """Return a source over blocks. An iterator is read once, anything else at each pass."""
    iterator = iter(blocks)
    seen: list[object] = []
    for block in iterator:
        seen.append(block)
        with naming(block_name(len(seen) - 1)):
            first = (describe or as_block)(block)
        if first.shape[0]:
            break
    else:
        raise InputError(
            "The iterable gave no rows. If it is a generator that was used before, make a new one."
        )
    rows = None
    if isinstance(blocks, list | tuple) and all(
        isinstance(getattr(each, "shape", 0), tuple) and each.shape for each in blocks
    ):
        rows = sum(each.shape[0] for each in blocks)
    chunked = ChunkedSource(_Numbered(blocks, chain(drained(seen), iterator)), first, rows)
    chunked.once = iterator is blocks
    return chunked


class _Batches:
    def __init__(self, frame: Any, rows: int) -> None:
        self._frame, self._rows = frame, rows

    def __iter__(self) -> Iterator[object]:
        require_polars_threads()
        return iter(self._frame.collect_batches(chunk_size=self._rows))


def of_lazy_frame(frame: Any, describe: Describe | None) -> ChunkedSource:
    """Return a source over a lazy Polars frame, whose query runs again for each pass."""
    require_polars_threads()
    schema = frame.collect_schema()
    has_lists = any(kind.is_nested() for kind in schema.values())  # only rows tell their length
    sample = (frame.head(_LEAST_ROWS) if has_lists else frame.clear()).collect()
    rows = block_rows(16 * len(schema) + 2 * sample.estimated_size() // _LEAST_ROWS)
    first = describe(frame.head(rows).collect()) if describe else as_block(sample)
    return ChunkedSource(_Numbered(_Batches(frame, rows)), first, None)


def drained(blocks: list[object]) -> Iterator[object]:
    while blocks:
        yield blocks.pop(0)


def is_store(data: Any) -> bool:
    """Return whether `data` is an array in a chunked store, such as HDF5 or Zarr."""
    if not hasattr(type(data), "chunks"):
        return False
    if hasattr(type(data), "id") and not data.id:
        raise InputError(
            "The HDF5 data set's file is closed. Keep it open while the data is in use."
        )
    return isinstance(getattr(data, "dtype", None), np.dtype)


def of_store(array: Any) -> ChunkedSource:
    require_table(array.shape)
    rows, columns = array.shape
    chunks = getattr(array, "shards", None) or getattr(array, "chunks", None) or (1,)
    pieces = [
        Piece("the array", _slab, (array, part), part.stop - part.start, part.start)
        for part in row_ranges(rows, columns * array.dtype.itemsize, chunks[0])
    ]
    whole = as_source(array) if isinstance(array, np.ndarray) else None
    return ChunkedSource(pieces, as_block(np.empty((0, columns), array.dtype)), rows, whole=whole)


def in_parts(source: Source, row_bytes: int) -> ChunkedSource:
    """Return a table in memory as blocks, for work that takes `row_bytes` for each row."""
    pieces = [
        Piece(None, _part, (source, rows), rows.stop - rows.start, rows.start)
        for rows in row_ranges(source.shape[0], row_bytes)
    ]
    return ChunkedSource(pieces, source, source.shape[0])


def _part(source: Source, rows: slice) -> Iterator[Source]:
    part = source.part(rows)
    part.index = None if source.index is None else source.index[rows]
    yield part


def block_rows(row_bytes: int) -> int:
    return max(_LEAST_ROWS, BLOCK_BYTES // max(1, row_bytes))


def row_ranges(rows: int, row_bytes: int, chunk_rows: int = 1) -> list[slice]:
    """Split the rows into blocks of whole chunks, unless one chunk would be several blocks."""
    step = block_rows(row_bytes)
    if chunk_rows <= 4 * step:
        step = chunk_rows * max(1, step // chunk_rows)
    else:
        step = math.ceil(chunk_rows / math.ceil(chunk_rows / (4 * step)))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def _slab(array: Any, rows: slice) -> Iterator[Source]:
    try:
        cells = array[rows]
    except MemoryError:
        raise
    except Exception as error:  # each store and each codec has errors of its own
        raise InputError(
            f"Rows {rows.start:,} to {rows.stop - 1:,} cannot be read ({error}). "
            "Check that its file is open and whole."
        ) from error
    yield as_block(cells)
