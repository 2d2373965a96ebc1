"""Spread blocks over our own threads, each with a single-threaded BLAS.

A threaded BLAS shares out one small product badly, and leaves the centring to one core.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from eigenlens.support.blas import Blas, libraries

T = TypeVar("T")

BATCH_ROWS = 48  # of a block, that are multiplied together
THREAD_WORTHY = 3e7  # operations that pay for starting a thread; about a millisecond


@cache
def blas_kernels() -> frozenset[str]:
    """Return OpenBLAS's names for the processors whose code it runs."""
    return frozenset(library.architecture for library in libraries())


class _Hold(NamedTuple):
    cores: int  # the number of threads that the user allows
    own: dict[Blas, int]  # what restores the counts that apply to this thread alone


class _BlasLimit:
    """Each holder restores its own thread's counts, and the last one the process-wide counts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: dict[int, _Hold] = {}
        self._shared: dict[Blas, int] = {}
        self._helpers = 0  # threads that the holders have started

    @property
    def cores(self) -> int:
        """The number of threads that the user allows this thread, which must have a hold."""
        return self._holders[threading.get_ident()].cores

    def hold(self, wanted: bool, *, unless_busy: bool = False) -> bool:
        """Take or give up this thread's hold, and return whether it had one.

        With `unless_busy`, the thread holds anyway while another does.
        """
        thread = threading.get_ident()
        with self._lock:
            had = thread in self._holders
            wanted = wanted or (unless_busy and len(self._holders) > had)
            if wanted and not had:
                self._holders[thread] = self._serialise()
            elif had and not wanted:
                _restore(self._holders.pop(thread).own)
                if not self._holders:
                    _restore(self._shared)
        return had

    def serialise_helper(self) -> None:
        """Lower the counts of a new thread, which inherits none and takes its own with it."""
        with self._lock:
            if self._holders:  # Ctrl-C may have ended the fit, and then nobody would restore
                self._serialise()

    def _serialise(self) -> _Hold:
        allowed, own = [], dict[Blas, int]()
        for library in libraries():
            threads = library.threads()
            if threads > 1:
                before, process_wide = library.serialise()
                (self._shared if process_wide else own)[library] = before
            allowed.append(self._shared.get(library, threads))
        return _Hold(min(allowed), own)

    @contextmanager
    def spare_cores(self, wanted: int) -> Iterator[int]:
        """Reserve up to `wanted` cores that no other fit, as in joblib's threads, is using."""
        with self._lock:
            granted = max(0, min(wanted, self.cores - len(self._holders) - self._helpers))
            self._helpers += granted
        try:
            yield granted
        finally:
            with self._lock:
                self._helpers = max(0, self._helpers - granted)

    def before_fork(self) -> None:
        self._lock.acquire()

    def after_fork_in_parent(self) -> None:
        self._lock.release()

    def after_fork_in_child(self) -> None:
        """Restore the thread counts, since the threads that held them do not exist here."""
        if hold := self._holders.get(threading.get_ident()):
            _restore(hold.own)
        _restore(self._shared)
        self._holders, self._helpers = {}, 0
        self._lock.release()


def _restore(counts: dict[Blas, int]) -> None:
    while counts:
        library, before = counts.popitem()
        if library.threads() == 1:  # or else the user has set another count since
            library.set(before)


_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_limit.before_fork,
        after_in_parent=_limit.after_fork_in_parent,
        after_in_child=_limit.after_fork_in_child,
    )


@contextmanager
def serial_blas(serial: bool = True) -> Iterator[None]:
    """Keep the BLAS to one thread or, with False, give it back its own for one large call.

    Its threads spin for a while after any call, and would take the cores from ours. While
    another fit is using the cores, it stays at one.
    """
    had = _limit.hold(serial, unless_busy=True)
    try:
        yield
    finally:
        _limit.hold(had)


def slices(start: int, stop: int, step: int) -> list[slice]:
    """Return nearly equal slices of at most `step`. Long ones hold whole batches."""
    unit = BATCH_ROWS if 4 * BATCH_ROWS <= step < stop - start else 1
    units = -(-(stop - start) // unit)
    count = max(1, -(-units // (step // unit)))
    step = unit * max(1, -(-units // count))
    return [slice(at, min(at + step, stop)) for at in range(start, stop, step)]


_alone: ContextVar[bool] = ContextVar("alone", default=False)


@contextmanager
def alone() -> Iterator[None]:
    """Start no threads, inside a task whose scheduler already keeps the cores busy."""
    token = _alone.set(True)
    try:
        with serial_blas():
            yield
    finally:
        _alone.reset(token)


def allowed_cores() -> int:
    with serial_blas():
        return 1 if _alone.get() else _limit.cores


def share_out(
    work: Callable[[Iterable[slice]], T],
    length: int,
    step: int,
    most_workers: int,
    *,
    blas_helps: bool = True,
) -> list[T]:
    """Call `work` once a thread, on that thread's slices of `range(length)`.

    The shares are fixed and come back in order, so that sums do not depend on timing.
    """
    if _alone.get():
        return [work(slices(0, length, step))]
    with serial_blas():
        workers = min(most_workers, _limit.cores)
        if not blas_helps:
            return _in_threads(work, length, step, workers)
        workers = min(workers, -(-length // step))
        if workers > 1 and 2 * workers > _limit.cores:
            return _in_threads(work, length, step, workers)
    with serial_blas(False):  # with half the cores idle, the BLAS's own threads do better
        return [work(slices(0, length, step))]


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Make each item but the first in another thread, while the caller uses the one before."""
    drawn = list(islice(items, 1))
    if _alone.get():
        yield from chain(drawn, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        while drawn:
            coming = pool.submit(list, islice(items, 1))
            yield drawn.pop()
            drawn = coming.result()


def _in_threads(
    work: Callable[[Iterable[slice]], T], length: int, step: int, workers: int
) -> list[T]:
    results: dict[int, T] = {}
    failures: list[BaseException] = []

    waiting = iter(range(workers))

    def run(new_thread: bool = False) -> None:
        """Work on shares until none is left. The sums are the same whoever takes which."""
        try:
            if new_thread:
                _limit.serialise_helper()
            for at in waiting:
                share = slices(length * at // workers, length * (at + 1) // workers, step)
                if failures:
                    return
                results[at] = work(part for part in share if not failures)
        except BaseException as failure:  # Ctrl-C too: the others stop at their next block
            failures.append(failure)

    with _limit.spare_cores(workers - 1) as spare:
        helpers = [threading.Thread(target=run, args=(True,)) for _ in range(spare)]
        try:
            for helper in helpers:
                helper.start()
            run()
            for helper in helpers:
                helper.join()
        except BaseException as failure:  # Ctrl-C while this thread was waiting
            failures.append(failure)
    if failures:
        raise failures[0]
    return [results[worker] for worker in range(workers)]
