"""Refuse a job that cannot fit in memory, before it starts."""

import numpy as np

from eigenlens.errors import TooLargeError
from eigenlens.support.precision import Array, DType

_ALWAYS_FITS = 128 * 2**20  # below this, asking the system costs more than it tells


def free_bytes() -> int:
    """Return the memory that this process can still take, on the machine and in its cgroups."""
    import psutil

    from eigenlens.support.cgroups import headrooms

    return max(0, min([int(psutil.virtual_memory().available), *headrooms()]))


def fits(needed: float) -> bool:
    return needed <= _ALWAYS_FITS or needed <= free_bytes()


def require_memory(needed: float, job: str, *advice: object) -> None:
    """Raise `TooLargeError` unless `needed` bytes are free. `advice` is text and options."""
    if not fits(needed):
        raise TooLargeError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and "
            f"{free_bytes() / 1e9:,.1f} GB is free. ",
            *advice,
        )


def new_output(rows: int, columns: int, dtype: DType) -> Array:
    require_memory(
        rows * columns * dtype.itemsize,
        f"A result of {rows:,} rows and {columns:,} columns",
        "Pass fewer rows at a time.",
    )
    return np.empty((rows, columns), dtype)
