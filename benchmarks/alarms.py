"""The share of clean new rows that `check` flags, where 1% is due."""

from collections.abc import Callable

import numpy as np

from benchmarks.data import fashion
from benchmarks.timing import print_row
from eigenlens import analyze, check
from eigenlens.support.precision import Array

NEW_CELLS = 4_000_000


def table(rows: int, columns: int, heavy: bool, seed: int) -> Array:
    """Three causes and white noise: Gaussian, or Student's with six degrees of freedom."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3)) * [2, 1.5, 1] @ random.normal(size=(3, columns))
    X += random.normal(size=X.shape)
    return X / np.sqrt(random.chisquare(6, (rows, 1))) if heavy else X


def flagged(make: Callable[[int], Array], rows: int, tables: int, k: int | None, scale: str) -> str:
    shares = []
    for seed in range(tables):
        training, new = np.split(make(seed), [rows])
        shares.append(len(check(analyze(training, k=k, scale=scale), new).outliers) / len(new))
    return f"{np.mean(shares):.1%}"


def main() -> None:
    for heavy in (False, True):
        for rows, columns in ((50, 10), (60, 400), (200, 10), (5000, 20)):

            def make(
                seed: int, shape: tuple[int, int] = (rows, columns), heavy: bool = heavy
            ) -> Array:
                return table(shape[0] + min(20_000, NEW_CELLS // shape[1]), shape[1], heavy, seed)

            kind = "heavy tails" if heavy else "Gaussian"
            print_row(f"{kind}, {rows:,} × {columns}, k = 3", flagged(make, rows, 40, 3, "std"))
    for rows, columns in ((1000, 12), (60, 400)):

        def holed(seed: int, rows: int = rows, columns: int = columns) -> Array:
            X = table(rows + min(20_000, NEW_CELLS // columns), columns, False, seed)
            X[:rows][np.random.default_rng(seed).random((rows, columns)) < 0.3] = np.nan
            return X

        name = f"Gaussian, {rows:,} × {columns}, k = 3, 30% missing in training"
        print_row(name, flagged(holed, rows, 40, 3, "std"))
    pictures = fashion("u1")
    print_row("Fashion-MNIST, 40,000 rows", flagged(lambda _: pictures, 40_000, 1, None, "none"))


if __name__ == "__main__":
    main()
