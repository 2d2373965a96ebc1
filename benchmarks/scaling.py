"""Each feature at a usual size and at ten times that, then a memory map of over 2³¹ cells.

It needs 2.2 GB of disk. The exit status is 1 if a cost grows too fast, or a result is wrong.
"""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.data import counts, spiked
from benchmarks.timing import best_seconds, milliseconds, print_header, print_machine, print_row
from benchmarks.wider.contest import Table
from eigenlens import PCA, analyze

TIME_LIMIT, MEMORY_LIMIT = 15, 11  # the smaller input stays in cache, which the larger cannot
TALL, WIDE = Table(spiked, 200_000, 40), Table(spiked, 200, 30_000)


def with_imputation(X: Any) -> PCA:
    X[::7, 3] = X[::11, 5] = np.nan
    return PCA(5, missing="impute").fit(X)


def streamed(X: Any) -> Any:
    pca = PCA(5)
    for start in range(0, len(X), 500):
        pca.partial_fit(X[start : start + 500])
    return pca.components_


def reported(X: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        analyze(X, k=5).report(Path(folder, "report.html"))


JOBS: dict[str, tuple[Table, Callable[[Any], object]]] = {
    "fit, tall": (TALL, PCA(5).fit),
    "fit, wide": (WIDE, PCA(5).fit),
    "fit, Krylov": (Table(spiked, 4000, 3000, "f4"), PCA(5).fit),
    "fit, sparse": (Table(counts, 6000, 5000, "f4"), PCA(10).fit),
    "fit_transform": (TALL, PCA(5, scale="std", whiten=True).fit_transform),
    "MAD scaling": (TALL, PCA(5, scale="mad").fit),
    "cross-validated k": (TALL, PCA("cv").fit),
    "stream": (TALL, streamed),
    "missing cells": (TALL, with_imputation),
    "robust": (TALL, PCA(5, robust=True).fit),
    "analyze, pandas": (TALL, lambda X: str(analyze(pd.DataFrame(X, copy=False), k=5))),
    "report, tall": (TALL, reported),
    "report, wide": (WIDE, reported),
}


def peak_bytes(call: Callable[[], object]) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def grows_slowly(name: str, table: Table, job: Callable[[Any], object]) -> bool:
    side = "rows" if table.rows > table.columns else "columns"
    larger = table._replace(**{side: 10 * getattr(table, side)})
    calls = [partial(job, each()) for each in (table, larger)]
    seconds, peaks = best_seconds(calls, 3), [peak_bytes(call) for call in calls]
    slower, fuller = seconds[1] / seconds[0], peaks[1] / peaks[0]
    print_row(
        *(name, str(table), milliseconds(seconds[0]), f"{slower:.1f}x"),
        *(f"{peaks[0] / 1e6:.0f}", f"{fuller:.1f}x"),
    )
    return slower <= TIME_LIMIT and fuller <= MEMORY_LIMIT


def huge_map_is_right(folder: Path) -> bool:
    """Copies of one tile, each moved by its number, have a covariance matrix in closed form."""
    tile, copies = Table(spiked, 200_000, 100, "u1")() // 2, 110
    mapped = np.memmap(folder / "huge", "u1", "w+", shape=(copies * len(tile), 100))
    for number, rows in enumerate(np.split(mapped, copies)):
        rows[:] = tile + np.uint8(number)
    matrix = (np.cov(tile.T, ddof=0) + np.arange(copies).var()) * len(mapped) / (len(mapped) - 1)
    exact = np.linalg.eigvalsh(matrix)[:-4:-1]
    right = mapped.size > 2**31
    for name, data in (("memory map", mapped), ("plain array", np.asarray(mapped))):
        start = time.perf_counter()
        pca = PCA(3).fit(data)
        seconds = time.perf_counter() - start
        variances = [pca.explained_variance_, pca.transform(data).var(axis=0, ddof=1)]
        error = np.abs(variances / exact - 1).max()
        print(f"{mapped.size:,} cells as a {name}: {seconds:.1f} s, error {error:.0e}")
        right &= error <= 1e-8
    return right


def main() -> int:
    print_machine()
    print_header("job", "usual input", "ms", "growth", "MB", "growth")
    passed = [grows_slowly(name, *job) for name, job in JOBS.items()]
    print()
    with tempfile.TemporaryDirectory() as folder:
        return 0 if huge_map_is_right(Path(folder)) and all(passed) else 1


if __name__ == "__main__":
    raise SystemExit(main())
