"""A checksum of a block's cells and labels, which tells whether it has been edited."""

import mmap
from collections.abc import Iterable
from typing import Any

import numpy as np

from eigenlens.data.dense import Blocks, Source
from eigenlens.data.origin import Origin
from eigenlens.errors import InputError
from eigenlens.support.precision import DOUBLE, Array
from eigenlens.support.threads import share_out, slices

_CHUNK_BYTES = 2**20
_THREAD_BYTES = 2**23  # that pay for starting a thread


def checksum(source: Source) -> int:
    """Return a 64-bit hash of a block's cells and labels, whatever the number of threads.

    A sum would be quicker, but misses rows that swap places and signs that flip in pairs.
    """
    if source.kind == "device":
        return _of_arrays(_row_sums(source))
    values = source.values
    if source.kind == "sparse":
        arrays = [values.data, values.indices, values.indptr]
    elif isinstance(values, np.ndarray):
        arrays = [values.T if source.by_column() else values]
    elif source.by_column():
        arrays = source.take_columns(np.arange(source.shape[1])).values
    else:
        arrays = [source.cells()]
    return _hash_of_hashes(
        [_of_arrays(arrays), *map(_hash, map(_label_bytes, source.labels.values()))]
    )


def _hash(content: bytes | memoryview) -> int:
    """Return the XXH3 hash, which keeps up with main memory as a CRC does not."""
    from xxhash import xxh3_64

    return xxh3_64(content).intdigest()


def _hash_of_hashes(hashes: list[int]) -> int:
    return _hash(np.array(hashes, np.uint64).tobytes())


def _of_arrays(arrays: list[Any]) -> int:
    chunks, size = [], 0
    for array in arrays:
        _require_whole_file(array)
        line = array.dtype.itemsize * (array.shape[1] if getattr(array, "ndim", 1) > 1 else 1)
        step = _CHUNK_BYTES // line + 1
        chunks += [(array, slice(at, at + step)) for at in range(0, len(array), step)]
        size += line * len(array)

    def work(parts: Iterable[slice]) -> list[int]:
        return [_of_cells(array[rows]) for part in parts for array, rows in chunks[part]]

    if size < 2 * _THREAD_BYTES:
        shares = [work(slices(0, len(chunks), 1))]
    else:
        shares = share_out(work, len(chunks), 1, size // _THREAD_BYTES, blas_helps=False)
    return _hash_of_hashes([each for share in shares for each in share])


def _of_cells(cells: Array) -> int:
    if cells.itemsize > 8:  # a long double is padded with arbitrary bytes
        with np.errstate(all="ignore"):
            rounded = cells.astype(DOUBLE)
            cells = np.array([rounded, cells - rounded], DOUBLE)
    return _hash(np.ascontiguousarray(cells).view(np.uint8).data)


def _label_bytes(column: Any) -> bytes:
    if column.dtype.is_nested() or column.dtype.is_object():
        return repr(column.to_list()).encode(errors="replace")
    texts = column.to_physical() if column.dtype.is_temporal() else column
    texts = texts.bin.encode("hex") if column.dtype.to_python() is bytes else texts.cast(str)
    return texts.fill_null("").str.join("\0").item().encode()


def _row_sums(source: Source) -> list[Array]:
    """Return a randomly weighted sum of each row, so that the cells stay on their device."""
    algebra = source.algebra
    weights = algebra.put(np.random.default_rng(0).uniform(1, 2, source.shape[1]))

    def work(blocks: Blocks) -> list[Array]:
        xp = algebra.xp
        known = (xp.where(xp.isnan(block), weights, block) for _, block in blocks)
        return [algebra.get(block @ weights) for block in known]

    return source.scan(work, Origin(), DOUBLE, native=True)[0]


def _require_whole_file(array: Any) -> None:
    """Raise if a memory map's file has been cut short: reading it would kill the process."""
    while isinstance(getattr(array, "base", None), np.ndarray):
        array = array.base
    mapped = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    if mapped and array.base.size() < array.offset + array.nbytes:
        raise InputError("Its file is shorter than it was.")
