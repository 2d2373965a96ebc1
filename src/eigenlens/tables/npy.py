""".npy files. They are mapped, never loaded."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from eigenlens.arrays import as_block, as_source
from eigenlens.errors import InputError
from eigenlens.parts.base import Parts, Piece, naming
from eigenlens.parts.blocks import row_ranges
from eigenlens.precision import Array


def mapped(path: Path) -> Array:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(
            f"It is not a whole .npy file of numbers ({error}). Save the array again with "
            "numpy.save."
        ) from None


def npy_parts(paths: list[Path]) -> Parts:
    pieces, total = [], 0
    for path in paths:
        with naming(repr(str(path))):
            array = mapped(path)
            none = as_block(_flat(array[:0] if array.ndim else array))
        if path is paths[0]:
            first = none
        total += len(array)
        for rows in row_ranges(len(array), none.shape[1] * array.itemsize):
            inputs = (path.absolute(), rows)
            pieces.append(Piece(repr(str(path)), _rows, inputs, rows.stop - rows.start, rows.start))
    whole = as_source(array) if len(paths) == 1 and array.ndim == 2 else None
    return Parts(pieces, first, total, whole=whole)


def _rows(path: Path, rows: slice) -> Iterator[Array]:
    """A map of its own, whose pages are given back when the block is done with."""
    yield _flat(mapped(path)[rows])


def _flat(array: Array) -> Array:
    return array.reshape(len(array), math.prod(array.shape[1:])) if array.ndim > 2 else array
