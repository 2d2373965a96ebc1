"""Refuse a job that cannot fit in memory before it starts, and allocate large arrays."""

import numpy as np

from eigenlens.errors import TooLargeError
from eigenlens.support.precision import Array, DType

LINE_BYTES = 64  # of the cache, and of the widest registers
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


def aligned_rows(rows: int, columns: int, dtype: DType) -> Array:
    """Return an empty array whose rows start on cache lines, so that no load straddles two."""
    lines = -(-columns * dtype.itemsize // LINE_BYTES) | 1  # odd, to use every set of the cache
    memory = np.empty((rows * lines + 1) * LINE_BYTES, np.uint8)
    start = -memory.__array_interface__["data"][0] % LINE_BYTES
    return np.ndarray((rows, columns), dtype, memory, start, (lines * LINE_BYTES, dtype.itemsize))
