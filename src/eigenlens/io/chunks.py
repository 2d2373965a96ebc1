"""A text file, unpacked, recoded as UTF-8 and cut into chunks at the ends of records."""

import codecs
import gzip
import io
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from eigenlens.errors import InputError
from eigenlens.io.table import WIDE_ROW_BYTES, ColumnSelection, ReadOptions, Stretch, Table
from eigenlens.support.limits import LINE_BYTES, require_within
from eigenlens.support.messages import Decision, Option

HEAD_BYTES = 2**19
CHUNK_BYTES = 2**23
MARGIN = 2**18  # bytes: the longest cell that spans lines, and the longest notes at the end
_HEAD_LINES = 64
_WIDE_LINES = 256  # a chunk's cost is by the column, so a wide one needs more rows
_SAMPLE_BYTES = 2**25
_USUAL = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gbk", "cp949", "cp950"]
# Without a whole word outside ASCII, a table's few signs decide nothing: € is a Cyrillic letter.
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")


class Chunk(NamedTuple):
    """Whole records of a text file, in UTF-8."""

    data: bytes
    last: bool
    notes: tuple[Decision, ...] = ()  # on the encoding, as far as the file has been read

    def text(self) -> str:
        """Return the records with "\\n" for every line end, and no byte-order mark."""
        text = self.data.decode()
        if "\r" in text:  # far quicker to find than two characters
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return text.removeprefix("\ufeff")


class ChunkedFile(ABC):
    """A text file whose first chunk shows how it is laid out."""

    quoted = True  # a record may hold line ends, between quotes

    def __init__(self, contents: Path | bytes, options: ReadOptions) -> None:
        self._contents = contents.absolute() if isinstance(contents, Path) else contents
        self._options = options
        self.size = _unpacked_size(contents)
        self.notes: list[Decision] = []

    @property
    def rows(self) -> int | None:
        return self.head().frame.height if self._start[1] == 1 else None

    @property
    def likely_rows(self) -> float:
        return self.head().frame.height / self._start[1]

    @property
    def is_wide(self) -> bool:
        with unpacked(self._contents) as file:
            return not _has_lines([file.read(8 * WIDE_ROW_BYTES)], 8)

    def head(self) -> Table:
        return replace(self._start[0], notes=list(self._start[0].notes))

    def whole(self) -> Table:
        chunks = list(self._chunks())
        chunks = [chunks[-1]._replace(data=b"".join(chunk.data for chunk in chunks))]
        return self._table(chunks[0])

    def stretches(self, choice: ColumnSelection) -> list[Stretch]:
        return [Stretch()]  # only a reading from the start can tell where a record begins

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_start"}

    def _chunks(self) -> Generator[Chunk, None, None]:
        return _chunks(self._contents, self._options.encoding, quoted=self.quoted)

    @cached_property
    def _start(self) -> tuple[Table, float]:
        """The table of the first chunk, and the fraction of the file that it covers."""
        with closing(self._chunks()) as each:
            chunk = next(each)
        return self._table(chunk), 1.0 if chunk.last else min(len(chunk.data) / self.size, 0.99)

    @abstractmethod
    def _table(self, chunk: Chunk) -> Table:
        """Return the table in a chunk that starts where the file does."""


@contextmanager
def unpacked(contents: Path | bytes) -> Iterator[Any]:
    file = io.BytesIO(contents) if isinstance(contents, bytes) else contents.open("rb")
    with file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        try:
            yield gzip.GzipFile(fileobj=file) if packed else file
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"It is not a whole gzip file ({error}). Copy it again.") from None


def _unpacked_size(contents: Path | bytes) -> float:
    """Return a file's size once unpacked. For a large gzipped file it is an estimate."""
    stored = len(contents) if isinstance(contents, bytes) else contents.stat().st_size
    with unpacked(contents) as file:
        if not isinstance(file, gzip.GzipFile):
            return stored
        size = sum(len(file.read(2**20)) for _ in range(_SAMPLE_BYTES // 2**20 + 1))
        packed: Any = file.fileobj
        return size * stored / max(1, packed.tell())


def _chunks(
    contents: Path | bytes, encoding: str | None, *, quoted: bool
) -> Generator[Chunk, None, None]:
    """Yield a file's chunks. The first is short, as it only has to show the layout."""
    with unpacked(contents) as raw:
        file = _Utf8Reader(raw, encoding)
        held: list[bytes] = []  # from the start of a record
        size, least_lines = HEAD_BYTES, _HEAD_LINES
        while True:
            data, ahead = file.read(size), file.read(MARGIN)
            if file.ended:
                data = b"".join([*held, data, ahead])
                if b"\x1a" in data[-3:]:  # DOS's end-of-file mark
                    data = data.rstrip(b"\x1a\r\n")
                yield Chunk(data, last=True, notes=file.notes)
                return
            require_within(LINE_BYTES, _unbroken_length([*held, data]))
            quotes = sum(each.count(b'"') for each in held if b'"' in each)
            cut = _last_record_end(data, quoted, in_quotes=quotes % 2 == 1)
            enough = sum(map(len, held)) >= 3 * CHUNK_BYTES or _has_lines(
                [*held, data], least_lines
            )
            if cut and enough:
                data, held = b"".join([*held, memoryview(data)[:cut]]), [data[cut:], ahead]
                size, least_lines = CHUNK_BYTES, _WIDE_LINES
                yield Chunk(data, last=False, notes=file.notes)
            else:
                held += [data, ahead]
                size = min(2 * size, CHUNK_BYTES)


class _Utf8Reader:
    """Reads a file as UTF-8, from the given encoding or else from the likeliest."""

    def __init__(self, file: IO[bytes], encoding: str | None) -> None:
        self._file, self._undecided = file, encoding is None
        self._decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
        self.notes: tuple[Decision, ...] = ()
        self.ended = False

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self.ended = len(data) < size
        if self._undecided:
            if data.isascii() and b"\0" not in data:  # the same in UTF-8 and in any code page
                return data
            name, self._undecided = _encoding_of(data), False
            self._decoder = codecs.getincrementaldecoder(name)("backslashreplace")
            if not name.startswith("utf"):
                self.notes = (
                    Decision("encoding", f"Read the text as {name}", (Option("encoding"),)),
                )
        try:
            text = self._decoder.decode(data, final=self.ended)
            if "\0" in text[: 2**16]:
                raise UnicodeError("it holds zero bytes")
            return text.encode()
        except UnicodeError as error:
            raise InputError(
                f"It is not text ({error}). Name its encoding with ",
                Option("encoding"),
                ", or give it the extension of its format, such as .xlsx or .parquet.",
            ) from None


def _encoding_of(data: bytes) -> str:
    """Return the likeliest encoding, by the lines that are not ASCII: digits would drown them."""
    import chardet

    if b"\0" not in data:  # UTF-16 has no such lines
        data = b"".join(line for line in data.splitlines(keepends=True) if not line.isascii())
    allowed = _USUAL + _OTHER_SCRIPTS * bool(_FOREIGN_WORD.search(data))
    found = chardet.detect(data, include_encodings=allowed, max_bytes=len(data), compat_names=False)
    return found["encoding"] or "utf-8"  # it names none for a binary file


def _has_lines(pieces: list[bytes], count: int) -> bool:
    mark = b"\n" if any(b"\n" in piece for piece in pieces) else b"\r"
    ends = (match for piece in pieces for match in re.finditer(mark, piece))
    return next(islice(ends, count - 1, None), None) is not None


def _unbroken_length(pieces: list[bytes]) -> int:
    length = 0
    for piece in reversed(pieces):
        end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r") + 1
        length += len(piece) - end
        if end:
            break
    return length


def _last_record_end(data: bytes, quoted: bool, in_quotes: bool) -> int:
    """Return the last line end outside quotes, or the very last if a stray quote hides them all."""
    mark = b"\n" if b"\n" in data or data.endswith(b"\r") else b"\r"
    last = end = data.rfind(mark) + 1
    odd = quoted and (in_quotes + (b'"' in data and data.count(b'"', 0, end))) % 2
    while odd and end > max(0, last - MARGIN):
        before = data.rfind(mark, 0, end - 1) + 1
        odd ^= data.count(b'"', before, end) % 2
        end = before
    return last if odd else end
