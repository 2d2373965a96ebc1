"""A fit with a tenth of the cells missing, against the same fit on complete data."""

from functools import partial

import numpy as np

from benchmarks.data import decay
from benchmarks.timing import best_seconds, print_header, print_machine, print_row
from eigenlens import PCA

ROWS, COLUMNS, K = 100_000, 100, 10
LIMIT = 30
ROUNDS = 9


def main() -> int:
    print_machine()
    random = np.random.default_rng(0)
    low_rank = random.standard_normal((ROWS, K)) @ random.standard_normal((K, COLUMNS))
    low_rank += 0.1 * random.standard_normal(low_rank.shape)
    tables = {
        "decay": decay(ROWS, COLUMNS, "f8"),
        "rank 10 and noise": low_rank,
        "the same, float32": low_rank.astype("f4"),
    }
    print_header("data", "complete ms", "with missing ms", "ratio", "limit")
    ratios = []
    for name, table in tables.items():
        holed = np.where(random.random(table.shape) < 0.1, np.nan, table)
        fits = [partial(PCA(K).fit, table), partial(PCA(K, missing="impute").fit, holed)]
        best = best_seconds(fits, ROUNDS)
        ratios.append(best[1] / best[0])
        print_row(name, *(f"{each * 1e3:.0f}" for each in best), f"{ratios[-1]:.0f}x", f"{LIMIT}x")
    return 0 if max(ratios) < LIMIT else 1


if __name__ == "__main__":
    raise SystemExit(main())
