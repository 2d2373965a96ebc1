"""Polars' thread pool does not survive a fork, and a query in the child waits for it for ever."""

import os
import re
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from eigenlens.errors import EigenlensError

_FIRST_PROCESS = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # among the flags that Linux keeps for a process
_PATIENCE = 1.0  # seconds, for a query that takes a millisecond


def require_polars_threads() -> None:
    """Raise `EigenlensError` where Polars would hang. Call it before work that Polars does."""
    if not polars_has_threads():
        raise EigenlensError(
            "This needs Polars, which cannot run in a process that was forked after its parent "
            'used Polars. Start the workers with the "spawn" start method, as in '
            'multiprocessing.get_context("spawn").Pool(), or give them NumPy arrays.'
        )


def polars_has_threads() -> bool:
    """Return whether Polars can use its thread pool in this process."""
    return _has_threads(os.getpid())


@cache
def _has_threads(process: int) -> bool:
    if process == _FIRST_PROCESS and not _forked_before_import():
        return True
    import polars as pl

    pl.thread_pool_size()  # starts the pool, unless the parent did
    trial = threading.Thread(target=pl.read_csv, args=(b"a\n1\n",), daemon=True)
    trial.start()
    trial.join(_PATIENCE)
    # On a busy machine a sound pool may be late, but Linux then lists its threads.
    return not trial.is_alive() or any(
        re.fullmatch(rb"polars-\d+\n", _read(name))
        for name in Path("/proc/self/task").glob("*/comm")
    )


def _forked_before_import() -> bool:
    fields = _read(Path("/proc/self/stat")).rpartition(b")")[2].split()
    return len(fields) > 6 and bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""
