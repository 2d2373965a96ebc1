"""Files that hold a bare matrix: NumPy's, SciPy's, Matrix Market, MATLAB's and HDF5."""

import io
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from eigenlens.data.arrays import as_block, as_source
from eigenlens.data.chunked import ChunkedSource, Data, Piece, naming
from eigenlens.data.dense import Source
from eigenlens.data.picture import Picture
from eigenlens.data.stores import is_store, of_store, row_ranges
from eigenlens.errors import (
    EigenlensError,
    InputError,
    MissingExtraError,
    TooLargeError,
    listed,
    quoted,
)
from eigenlens.io.chunks import unpacked
from eigenlens.io.mat_tags import require_numeric
from eigenlens.io.paths import Input
from eigenlens.support.memory import require_memory
from eigenlens.support.messages import Decision, Option
from eigenlens.support.precision import Array

_FETCH_BYTES = 2**18
_TOO_LARGE = "Save it as .npy files, which are read in parts."


def matrix_data(inputs: list[Input], key: str | None, notes: list[Decision]) -> Data:
    first = inputs[0]
    if first.format == "npy":
        return _npy_parts(inputs, notes)
    with naming(first.name):
        matrix = _matrix(first.path, first.format, key, notes)
        data = of_store(matrix) if is_store(matrix) else examples(matrix, notes)
    if len(inputs) == 1:
        return data
    pieces = [Piece(name, _blocks, (path.absolute(), kind, key)) for name, path, kind in inputs]
    return ChunkedSource(pieces, as_block(next(_blocks(first.path, first.format, key))), None)


def flattened(array: Any, notes: list[Decision]) -> Any:
    """Return an array of more than two dimensions as a matrix, with a row for each example."""
    if array.ndim <= 2:
        return array
    shape = " x ".join(map(str, array.shape[1:]))
    notes.append(Decision("flattened", f"Each {shape} example is one row"))
    return array.reshape(len(array), math.prod(array.shape[1:]))


def examples(array: Any, notes: list[Decision]) -> Source:
    """Return an array of any shape as rows, which keep the shape if they were pictures."""
    source = as_source(flattened(array, notes))
    source.picture = Picture.of(array)
    return source


def memory_mapped(path: Path) -> Array:
    with readable(path, ".npy file of numbers", "numpy.save"):
        return np.lib.format.open_memmap(path, mode="r")


def _npy_parts(inputs: list[Input], notes: list[Decision]) -> ChunkedSource:
    pieces, total = [], 0
    for name, path, _ in reversed(inputs):
        with naming(name):
            array = memory_mapped(path)
            first = as_block(flattened(array[:0], []) if array.ndim > 1 else array)
        total += len(array)
        for rows in reversed(row_ranges(len(array), first.shape[1] * array.itemsize)):
            own = (path.absolute(), rows)
            pieces.append(Piece(name, _npy_rows, own, rows.stop - rows.start, rows.start))
    flattened(array[:0], notes)
    in_place = len(inputs) == 1 and (array.ndim == 2 or array.flags.c_contiguous)
    whole = examples(array, []) if in_place else None
    first.picture = Picture.of(array) if whole is None else whole.picture
    return ChunkedSource(pieces[::-1], first, total, whole=whole)


def _npy_rows(path: Path, rows: slice) -> Iterator[Array]:
    """Yield rows from a memory map of their own, whose pages are freed with the block."""
    from concurrent.futures import ThreadPoolExecutor

    array: Any = memory_mapped(path)
    with ThreadPoolExecutor(1) as pool:
        if array.flags.c_contiguous and hasattr(os, "posix_fadvise"):
            start = array.offset + rows.stop * array.strides[0]
            pool.submit(_fetch, path, start, (rows.stop - rows.start) * array.strides[0])
        yield flattened(array[rows], [])


def _fetch(path: Path, start: int, size: int) -> None:
    """Have the disk read the next block during this one. Linux caps the size of each request."""
    with path.open("rb") as file:
        for at in range(start, start + size, _FETCH_BYTES):
            os.posix_fadvise(file.fileno(), at, _FETCH_BYTES, os.POSIX_FADV_WILLNEED)


def _blocks(path: Path, kind: str, key: str | None) -> Iterator[object]:
    matrix = _matrix(path, kind, key, [])
    if not is_store(matrix):
        yield flattened(matrix, [])
        return
    for piece in of_store(matrix).pieces:
        yield from piece.read(*piece.inputs)


def _matrix(path: Path, kind: str, key: str | None, notes: list[Decision]) -> Any:
    if kind == "npz":
        with readable(path, ".npz file", "numpy.savez or scipy.sparse.save_npz"):
            return _npz(path, key, notes)
    if kind == "mtx":
        with readable(path, "Matrix Market file", "scipy.io.mmwrite"):
            return _matrix_market(path)
    if kind == "mat":
        with readable(path, "MATLAB file", "save -v7"):
            return _matlab(path, key, notes)
    with readable(path, "HDF5 file", "h5py"):
        return _hdf5(path, key, notes)


def _npz(path: Path, key: str | None, notes: list[Decision]) -> Any:
    with zipfile.ZipFile(path) as archive:
        require_memory(sum(each.file_size for each in archive.infolist()), "The file", _TOO_LARGE)
        shapes = {}
        for name in archive.namelist():
            with archive.open(name) as member:
                wide = np.lib.format.read_magic(member) > (1, 0)
                read = (
                    np.lib.format.read_array_header_2_0
                    if wide
                    else np.lib.format.read_array_header_1_0
                )
                shapes[name.removesuffix(".npy")] = read(member)[0]
    if not {"format", "shape", "data"} <= set(shapes):
        with np.load(path, allow_pickle=False) as arrays:
            return arrays[chosen_key(shapes, key, notes)]
    from scipy import sparse

    with path.open("rb") as file:
        return checked_sparse(sparse.load_npz(file))


def _matrix_market(path: Path) -> Any:
    from scipy.io import mminfo, mmread

    with unpacked(path) as file:
        require_memory(32 * mminfo(io.BytesIO(file.read(2**20)))[2], "The matrix", _TOO_LARGE)
        file.seek(0)
        # SciPy's parser crashes on a NUL, and on a last line that does not end.
        return checked_sparse(
            mmread(io.BytesIO(file.read().replace(b"\0", b"?") + b"\n"), spmatrix=False)
        )


def _matlab(path: Path, key: str | None, notes: list[Decision]) -> Any:
    from scipy.io import matlab

    version = matlab.matfile_version(str(path))[0]
    if version == 2:  # -v7.3 is HDF5, stored by column
        array = _hdf5(path, key, notes)
        require_memory(array.nbytes, "The matrix", _TOO_LARGE)
        return array[()].T
    others = ("char", "cell", "struct", "object", "function", "opaque", "unknown")
    variables = matlab.whosmat(str(path))
    shapes = {name: shape for name, shape, kind in variables if kind not in others}
    name = chosen_key(shapes, key, notes)
    if version == 1:  # -v6 and -v7; SciPy reads -v4 in plain Python
        require_numeric(path, [each[0] for each in variables].index(name))
    return checked_sparse(matlab.loadmat(str(path), variable_names=[name], spmatrix=False)[name])


def _hdf5(path: Path, key: str | None, notes: list[Decision]) -> Any:
    try:
        import h5py
    except ImportError:
        raise MissingExtraError("Reading HDF5 and MATLAB 7.3 files", "hdf5") from None
    file, shapes = h5py.File(path, "r"), {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf" and name[0] != "#":
            shapes[name] = item.shape or ()

    file.visititems(note)
    return file[chosen_key(shapes, key and key.removeprefix("/"), notes)]


def chosen_key(
    shapes: Mapping[str, tuple[int, ...]], key: str | None, notes: list[Decision]
) -> str:
    if key in shapes:
        return str(key)
    tables = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]
    if key is None and len(tables) == 1:
        if len(shapes) > 1:
            said = f"Read {quoted(tables[0])}, the only matrix in the file"
            notes.append(Decision("key", said, (Option("key"),)))
        return tables[0]
    if not shapes:
        raise InputError(
            "It holds no dense or sparse matrix of numbers. Save the matrix on its own."
        )
    fault = (
        "It does not hold exactly one matrix"
        if key is None
        else f"It holds no matrix {quoted(key)}"
    )
    raise InputError(
        f"{fault}. Name one with ", Option("key"), f": {listed(tables or shapes, 12)}."
    )


def checked_sparse(matrix: Any) -> Any:
    """Return a matrix once its size and its sparse indices are checked, as SciPy trusts both."""
    require_memory(
        64 * max(matrix.shape, default=0), "The matrix", "Check the size that it claims."
    )
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # unchecked if it claims no entries
            raise ValueError("its index pointers are out of order")
    return matrix


@contextmanager
def readable(path: Path, kind: str, writer: str) -> Iterator[None]:
    with path.open("rb"):  # Python's errors name the cause more plainly
        pass
    try:
        yield
    except EigenlensError:
        raise
    except MemoryError:
        raise TooLargeError(
            f"It claims more memory than is free. Check that it is a whole {kind}. {_TOO_LARGE}"
        ) from None
    except Exception as error:  # each library has errors of its own, and lets others through
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise
        raise InputError(
            f"It is not a whole {kind} ({error}). Save it again with {writer}."
        ) from None
