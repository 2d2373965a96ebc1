"""Standard output that takes every byte or fails, and standard error that never fails."""

import io
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any

from eigenlens.errors import InputError


class WholeWriter(io.RawIOBase):
    """Writes all that it is given to the file beneath a text stream, which is None if closed.

    Python's own streams drop the rest of a short write if they are unbuffered, and otherwise keep
    what failed until the process ends, too late for a message.
    """

    def __init__(self, stream: Any) -> None:
        self._file: Any = None
        if stream is not None:
            stream.flush()
            self._file = getattr(stream.buffer, "raw", stream.buffer)

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._file is not None and self._file.isatty()

    def fileno(self) -> int:
        return super().fileno() if self._file is None else self._file.fileno()

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        while rest:
            if self._file is None:
                raise _unwritable("it is closed")
            try:
                written = self._file.write(rest)
            except BrokenPipeError:  # the reader has had enough, which needs no message
                raise
            except OSError as error:
                raise _unwritable(error.strerror or str(error)) from None
            if written is None:  # a non-blocking pipe is full
                select.select([], [self._file], [])
            rest = rest[written or 0 :]
        return len(whole)


class _MessageWriter(WholeWriter):
    """A message that cannot be shown changes neither the results nor the exit status."""

    def write(self, data: Any) -> int:
        with suppress(InputError, BrokenPipeError):
            super().write(data)
        return len(data)


@contextmanager
def checked_streams() -> Iterator[None]:
    """Send all that is printed inside, by any library, through the writers above."""
    with (
        redirect_stdout(_as_text(sys.stdout, WholeWriter)),
        redirect_stderr(_as_text(sys.stderr, _MessageWriter)),
    ):
        yield


def _as_text(stream: Any, writer: type[WholeWriter]) -> Any:
    if stream is None:
        return io.TextIOWrapper(writer(None), "utf-8", "backslashreplace", write_through=True)
    if not hasattr(stream, "buffer"):  # a StringIO, or a notebook's cell
        return stream
    return io.TextIOWrapper(writer(stream), stream.encoding, stream.errors, write_through=True)


def _unwritable(cause: str) -> InputError:
    return InputError(
        f"Cannot write to standard output: {cause}. The output is incomplete, so send it to "
        "another place."
    )
