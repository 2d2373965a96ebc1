"""What every job shares: the pause, the outcome and the table."""

import math
import os
import platform
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import NamedTuple

from threadpoolctl import threadpool_info

PAUSE = 0.25  # seconds; BLAS threads spin for a while after a call


class Outcome(NamedTuple):
    peer: str
    peer_seconds: float
    our_seconds: float
    peer_error: float
    our_error: float
    within_contract: bool
    memory: float
    memory_limit: float
    route: str


def best_seconds(calls: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """The calls take turns, each after a pause."""
    best = [math.inf] * len(calls)
    for _ in range(rounds):
        for at, call in enumerate(calls):
            time.sleep(PAUSE)
            start = time.perf_counter()
            call()
            best[at] = min(best[at], time.perf_counter() - start)
    return best


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_machine() -> None:
    packages = ("numpy", "scipy", "numba", "scikit-learn", "faiss-cpu", "dask", "dask-ml", "polars")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()},")
    print(", ".join(f"{package} {version(package)}" for package in packages))
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            owner = os.path.basename(os.path.dirname(pool["filepath"]))
            print(
                f"{owner}: {pool['internal_api']} {pool['version']}, "
                f"{pool.get('architecture', 'unknown')} kernel, {pool['num_threads']} threads"
            )
    print()
