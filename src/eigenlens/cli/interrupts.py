"""Ctrl-C ends the command at once, even during a long call into LAPACK."""

import contextvars
import os
import sys
import threading
from collections.abc import Callable
from typing import NoReturn, TypeVar

T = TypeVar("T")

_INTERRUPTED = 130  # the shell's status for SIGINT


def interruptible(work: Callable[[], T]) -> T:
    """Python sees a signal only between calls in its main thread, so that thread only waits.

    `work` is left running on Ctrl-C, and so must have nothing to clean up.
    """
    results: list[T] = []
    failures: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as failure:
            failures.append(failure)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)
    if failures:
        raise failures[0]
    return results[0]


def stop_now() -> NoReturn:
    """An orderly exit would wait for the BLAS."""
    print("Interrupted.", file=sys.stderr, flush=True)
    os._exit(_INTERRUPTED)
