"""Spread blocks over our own threads, each with a single-threaded BLAS.

A threaded BLAS shares out one small product badly, and leaves the centring to one core.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _BlasHold:
    """BLAS limits are process-wide: the first holder sets them and the last restores them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._cores = 1
        self._limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[int]:
        with self._lock:
            if self._holders == 0:
                self._cores = min((lib.num_threads for lib in _blas().lib_controllers), default=1)
                self._limit = _blas().limit(limits=1)
            self._holders += 1
        try:
            yield self._cores
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._limit.restore_original_limits()

    def reset_in_child(self) -> None:
        """The threads that held the limit do not exist after a fork."""
        if self._holders:
            self._limit.restore_original_limits()
        self._lock = threading.Lock()
        self._holders = 0


# `with serial_blas() as cores:` gives the number of threads that the user allows.
serial_blas = _BlasHold()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.reset_in_child)


def _slices(start: int, stop: int, step: int) -> list[slice]:
    """Equal slices of at most `step`, so that no short one is left over."""
    count = max(1, -(-(stop - start) // step))
    step = max(1, -(-(stop - start) // count))
    return [slice(at, min(at + step, stop)) for at in range(start, stop, step)]


def share_out(
    work: Callable[[Iterable[slice]], T], length: int, step: int, most_workers: int
) -> list[T]:
    """Call `work` once a thread, on that thread's slices of `range(length)`.

    The shares are fixed and come back in order, so that sums do not depend on timing.
    """
    most_workers = min(most_workers, -(-length // step))
    if most_workers > 1:
        with serial_blas() as cores:
            # With fewer than half the cores at work, the BLAS's own threads do better.
            if cores > 1 and 2 * most_workers > cores:
                return _in_threads(work, length, step, min(cores, most_workers))
    return [work(_slices(0, length, step))]


def _in_threads(
    work: Callable[[Iterable[slice]], T], length: int, step: int, workers: int
) -> list[T]:
    results: dict[int, T] = {}
    failures: list[BaseException] = []

    def run(worker: int) -> None:
        share = _slices(length * worker // workers, length * (worker + 1) // workers, step)
        try:
            results[worker] = work(part for part in share if not failures)
        except BaseException as failure:  # Ctrl-C too: the others stop at their next block
            failures.append(failure)

    helpers = [threading.Thread(target=run, args=(worker,)) for worker in range(1, workers)]
    for helper in helpers:
        helper.start()
    run(0)
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]
    return [results[worker] for worker in range(workers)]
