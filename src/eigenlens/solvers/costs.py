"""What each step costs, in nanoseconds on one core. Only the ratios matter."""

from eigenlens.precision import DOUBLE, DType
from eigenlens.rank import Goal

MATRIX_BLOCK_WIDTH = 8
PROBES = 8  # random vectors by which a pass measures an error
SPARE_AXES = 8  # carried through a polishing pass, to open a gap below the last one kept

_OPERATIONS_PER_BYTE_NS = 344  # 43 float64 operations a nanosecond, and twice that in float32
_BYTES_PER_NS = 12


def product_cost(operations: float, dtype: DType) -> float:
    return operations * dtype.itemsize / _OPERATIONS_PER_BYTE_NS


def pass_cost(cells: float, operations: float, data: DType, dtype: DType) -> float:
    """Read each cell, convert it if need be, and spend `operations` on it in `dtype`."""
    moved = data.itemsize + (0 if data == dtype else dtype.itemsize)
    return cells * (moved / _BYTES_PER_NS + product_cost(operations, dtype))


def eigh_cost(size: float) -> float:
    return 0.1 * size**3 + 70 * size**2


def block_width(count: int) -> int:
    """Narrow blocks need fewer vectors in all; wide ones need fewer passes."""
    return 8 if count <= 12 else 16 if count <= 128 else 32


def expected_count(goal: Goal, size: int) -> int:
    """k, or a guess at it where a share of the variance decides."""
    if goal.share is None:
        return min(goal.count, size)
    return min(max(8, round(size * goal.share**4 / 4)), size)


def expected_vectors(count: int) -> float:
    """The size of a Krylov basis at convergence, on a spectrum that falls as 1/i."""
    return 2.5 * count + 6 * block_width(count)


def matrix_vector_cost(size: int) -> float:
    """To grow the basis by one vector, when iterating on a matrix."""
    return product_cost(3 * size**2, DOUBLE) + 30 * size + 1e4


def _matrix_iteration_cost(size: int, count: int) -> float:
    vectors = 3 * count + 10 * MATRIX_BLOCK_WIDTH
    upkeep = product_cost(3 * size * vectors**2, DOUBLE) + 3 * eigh_cost(vectors)
    return vectors * matrix_vector_cost(size) + upkeep


def matrix_iteration_pays(size: int, count: int) -> bool:
    return size > 128 and _matrix_iteration_cost(size, count) < 0.7 * eigh_cost(size)


def matrix_cost(size: int, count: int) -> float:
    """To take `count` eigenpairs of a matrix."""
    if matrix_iteration_pays(size, count):
        return _matrix_iteration_cost(size, count)
    return eigh_cost(size)
