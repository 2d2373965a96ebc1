"""A check of the tags in a level 5 MAT-file. SciPy's reader trusts them, and crashes on a bad one.

After a header, each variable is a tag and its elements, or those compressed. A tag gives a type
and a size. A variable's elements are its flags, its shape, its name and its arrays of numbers.
"""

import struct
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

_HEADER_BYTES, _TAG_BYTES, _READ_BYTES = 128, 8, 2**14
_COMPRESSED, _NUMBER_TYPES = 15, {1, 2, 3, 4, 5, 6, 7, 9, 12, 13}
_SPARSE_CLASS, _DENSE_CLASSES, _COMPLEX_FLAG = 5, range(6, 16), 2**11


def require_numeric(path: Path, position: int) -> None:
    """Raise ValueError unless the file's variable at `position` is made of arrays of numbers."""
    with path.open("rb") as file:
        pair = struct.Struct("<II" if file.read(_HEADER_BYTES).endswith(b"IM") else ">II")
        for _ in range(position):
            file.seek(pair.unpack(file.read(_TAG_BYTES))[1], 1)
        kind, size = pair.unpack(file.read(_TAG_BYTES))
        chunks: Iterator[bytes] = iter(partial(file.read, _READ_BYTES), b"")
        if compressed := kind == _COMPRESSED:
            chunks = map(zlib.decompressobj().decompress, islice(chunks, size // _READ_BYTES + 1))
        # The flags come after a tag, which SciPy skips unread, and compression adds one more.
        reader = _Reader(chunks, pair)
        flags = reader.pair_after(_TAG_BYTES * (1 + compressed))[0]
        if flags & 0xFF != _SPARSE_CLASS and flags & 0xFF not in _DENSE_CLASSES:
            raise ValueError("the matrix is not of a numeric class")
        arrays = (3 if flags & 0xFF == _SPARSE_CLASS else 1) + bool(flags & _COMPLEX_FLAG)
        if not _NUMBER_TYPES.issuperset(islice(reader.types(), 2, 2 + arrays)):
            raise ValueError("the matrix's numbers are of no known type")


class _Reader:
    """Reads tags from chunks of bytes, and holds one chunk at a time."""

    def __init__(self, chunks: Iterator[bytes], pair: struct.Struct) -> None:
        self._chunks, self._pair, self._held = chunks, pair, b""

    def pair_after(self, skipped: int) -> tuple[int, int]:
        """Return the two 32-bit integers that follow so many bytes."""
        while len(self._held) < skipped + _TAG_BYTES:
            if (chunk := next(self._chunks, None)) is None:
                raise ValueError("it ends inside the matrix")
            self._held, skipped = self._held[skipped:] + chunk, max(0, skipped - len(self._held))
        found = self._pair.unpack_from(self._held, skipped)
        self._held = self._held[skipped + _TAG_BYTES :]
        return found

    def types(self) -> Iterator[int]:
        """Yield each element's type. Its contents are read only if the next is asked for."""
        skipped = 0
        while True:
            kind, size = self.pair_after(skipped)
            yield kind & 0xFFFF
            # A small element lies within its tag. Others are padded to a whole number of tags.
            skipped = 0 if kind >> 16 else size + -size % _TAG_BYTES
