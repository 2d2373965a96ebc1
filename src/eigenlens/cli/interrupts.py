"""A signal ends the command at once, even during a long call into LAPACK, and leaves no drafts."""

import contextvars
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from eigenlens.support.drafts import between_commits, remove_all

T = TypeVar("T")

# Those by which a terminal, `kill`, a scheduler or a limit ends a process. Windows has few of them.
_ENDING = ("INT", "TERM", "HUP", "QUIT", "BREAK", "ALRM", "USR1", "USR2", "XCPU")


class Stopped(BaseException):
    """The process was asked to end, by the signal whose number is the argument."""


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Remove drafts and scratch files however the code inside ends, by a signal too."""

    def stop(number: int, _: object) -> NoReturn:
        for each in before:  # a closing terminal sends two, and the second must not unwind
            signal.signal(each, lambda *_: _exit(number))
        raise Stopped(number)

    before = {number: signal.getsignal(number) for number in _fatal_signals()}
    try:
        for number in before:
            signal.signal(number, stop)
        yield
    except Stopped as reason:
        print("Interrupted.", file=sys.stderr)
        _exit(*reason.args)
    finally:
        remove_all()
        for number, handler in before.items():
            signal.signal(number, handler)


def interruptible(work: Callable[[], T]) -> T:
    """Run the work in a thread, since Python sees a signal only between its main thread's calls."""
    results: list[T] = []
    failures: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except KeyboardInterrupt:  # Polars watches for Ctrl-C itself
            failures.append(Stopped(signal.SIGINT))
        except BaseException as failure:
            failures.append(failure)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)
    if failures:
        raise failures[0]
    return results[0]


def _fatal_signals() -> list[int]:
    """Return the signals that would end the process now, and so none that nohup ignores."""
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers = (getattr(signal, f"SIG{name}", None) for name in _ENDING)
    defaults = (signal.SIG_DFL, signal.default_int_handler)
    return [each for each in numbers if each and signal.getsignal(each) in defaults]


def _exit(number: int) -> NoReturn:
    """End the process without waiting for the work, which is still running."""

    def hold_the_work(*_: object) -> None:
        if threading.current_thread() is not threading.main_thread():
            threading.Event().wait()

    with between_commits():  # holding a commit halfway would leave only some of the outputs
        # Python calls this before any file is made or renamed, so the work cannot refill a draft
        # folder while it is being removed, nor give what is left of it the output's name.
        sys.addaudithook(hold_the_work)
        remove_all()
        os._exit(128 + number)
