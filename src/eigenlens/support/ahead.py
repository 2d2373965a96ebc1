"""Work on a stream's next items in other threads, while the caller uses the one before."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from eigenlens.support.threads import allowed_cores

S = TypeVar("S")
T = TypeVar("T")

_WORKERS = 2  # each holds a block; Polars has threads of its own for more cores


def mapped_ahead(work: Callable[[S], T], items: Iterator[S]) -> Iterator[T]:
    """Yield `work` of each item, in order. A caller that takes only the first starts no thread."""
    yield from map(work, islice(items, 1))
    if allowed_cores() == 1:
        yield from map(work, items)
        return
    coming: list[Future[T]] = []
    with ThreadPoolExecutor(_WORKERS) as pool:
        for item in items:
            coming.append(pool.submit(work, item))
            del item
            if len(coming) > _WORKERS:
                yield coming.pop(0).result()
        while coming:
            yield coming.pop(0).result()
