"""What each step costs, in nanoseconds on one core. Only the ratios matter."""

import math
from typing import NamedTuple

from eigenlens.data.algebra import COMPILED_ENTRIES
from eigenlens.engine.products import SPARSE_PRODUCT_DENSITY
from eigenlens.engine.solvers.spectrum_estimate import SpectrumEstimate
from eigenlens.support.precision import DOUBLE, DType

PROBES = 8  # random vectors by which a pass measures an error
SPARE_COMPONENTS = 8  # carried through a polishing pass, to open a gap below the last one kept

NARROWEST_PASS = 12  # fewer vectors save little, as the data must still be fetched
SAMPLE_GAP = 0.68  # the first pass takes a sample's components down to this part of the last one

_OPERATIONS_PER_BYTE_NS = 840  # 105 float64 operations a nanosecond, and twice that in float32
_BYTES_PER_NS = 12
_LARGEST_SAMPLE_MATRIX = 2500  # a wider one would take far more memory than the Krylov solver
_STORED_CELL_NS = 4
_STEP_NS = 1.5e5  # the calls that a pass or an iteration makes, whatever its size
_SPARSE_OPERATION_NS = 0.14, 0.05  # in SciPy's products, and in our compiled ones
_DENSE_LINE_NS = 40  # of a thin pass, for each line on the longer side
_SPARSE_LINE_NS = 5  # for each vector, on the longer side
_SPARSE_PAIR_NS = 22  # for each pair of entries in a row


class Storage(NamedTuple):
    """How the cells are kept, and how many threads read them."""

    density: float | None = None  # of sparse data
    stored: bool = False  # each pass must fetch or compute them again
    cores: int = 2

    @property
    def serial_factor(self) -> float:
        """The cost of a serial step over a threaded one. Past a few cores, memory limits a pass."""
        return min(self.cores, 4)


IN_MEMORY = Storage()


def product_cost(operations: float, dtype: DType) -> float:
    return operations * dtype.itemsize / _OPERATIONS_PER_BYTE_NS


def pass_cost(
    cells: float, operations: float, data: DType, dtype: DType, storage: Storage = IN_MEMORY
) -> float:
    """Return the cost of reading each cell, converting it, and `operations` on it in `dtype`."""
    moved = max(data.itemsize, dtype.itemsize) + (data != dtype)  # a conversion stays in cache
    moved = min(moved, 3 * data.itemsize + 1)  # and narrow integers leave the memory bus idle
    working = product_cost(operations, dtype)
    if storage.density is not None:
        cells, moved = cells * storage.density, moved + 4
        working = operations * _SPARSE_OPERATION_NS[cells >= COMPILED_ENTRIES]
    return cells * (_STORED_CELL_NS * storage.stored + moved / _BYTES_PER_NS + working)


def step_cost(
    shape: tuple[int, int], width: int, data: DType, dtype: DType, storage: Storage
) -> float:
    """Return the cost of multiplying the data by a block of vectors, and back."""
    cost = pass_cost(shape[0] * shape[1], 4 * width, data, dtype, storage)
    if storage.density is None:
        cost += _DENSE_LINE_NS * max(shape)
    else:
        cost += storage.serial_factor * _SPARSE_LINE_NS * width * max(shape)
    return cost + storage.serial_factor * _STEP_NS


def sparse_matrix_cost(cells: float, size: int, storage: Storage) -> float:
    """Return the cost of multiplying sparse data by itself."""
    assert storage.density is not None
    reading = pass_cost(cells, 8, DOUBLE, DOUBLE, storage)
    if storage.density < SPARSE_PRODUCT_DENSITY:
        return reading + _SPARSE_PAIR_NS * cells * size * storage.density**2
    return reading + pass_cost(cells, size + 350, DOUBLE, DOUBLE)


def eigh_cost(size: float) -> float:
    return 0.06 * size**3 + 45 * size**2


def block_width(count: int, dtype: DType, storage: Storage) -> int:
    """Return the Krylov block width: narrow blocks need fewer vectors, wide ones fewer passes."""
    if storage.stored:
        return min(16 * (count // 16 + 2), 256)
    narrow = count <= 12 and (dtype == DOUBLE or storage.density is not None)
    return 8 if narrow else 16 if count <= 128 else 32


def expected_vectors(size: int, estimate: SpectrumEstimate, width: int, digits: float = 1) -> float:
    """Return the products that Lanczos should take to converge. float64 needs more `digits`."""
    count = estimate.k
    if estimate.flat:
        # A residual is measured against the largest variance, which is easier far beneath it.
        return bulk_vectors(size, count, width) * digits * (1 if estimate.depth > 1e-3 else 0.75)
    falling = falling_vectors(count, width) * digits
    if estimate.drop < 2:
        # Several leading variances that are nearly equal are slow to come apart.
        crowded = estimate.sampled and count <= 12
        return (falling + bulk_vectors(size, count, width) * digits) / 2 if crowded else falling
    # Each step gains what a Chebyshev polynomial does across the gap.
    return min(falling, count + width * (2 + 11 * digits / math.acosh(2 * estimate.drop - 1)))


def falling_vectors(count: int, width: int) -> float:
    """Return the products that Lanczos takes where the variances fall as 1/i."""
    return 2.5 * count + 6 * width


def bulk_vectors(size: int, count: int, width: int) -> float:
    """Return the products that Lanczos takes where the variances are all alike, as in noise."""
    return min((3 * count + 27 * width) * (size / 2000) ** 0.15, size)


def basis_limit(count: int, width: int) -> int:
    """Return the size at which a Krylov basis is restarted from its best vectors."""
    return 5 * count + 12 * width


def full_width(count: float) -> int:
    """Return the most vectors that a pass multiplies about as quickly as `count`."""
    whole, rest = divmod(math.ceil(count), 16)  # the float32 lanes of the widest registers
    return 16 * whole + (0 if not rest else 4 if rest <= 4 and whole < 2 else 16)


def sample_width(count: float) -> int:
    """Return how many of a sample's components go into the first pass, if `count` must."""
    return full_width(count + PROBES) - PROBES


def sample_products(count: int) -> int:
    """Return the vectors that the sample solver is likely to multiply by the sample's matrix."""
    return 12 * sample_width(count / SAMPLE_GAP) + 100


def correction_cost(passes: int, serial_factor: float) -> float:
    """Return the cost of the sample solver's many small calls, whatever their size."""
    return 4 * (passes + 2) * serial_factor * _STEP_NS


def sample_matrix_pays(size: int, count: int) -> bool:
    """Return whether to form a sample's matrix, rather than multiply by its rows each time."""
    return size < min(5 * sample_products(count), _LARGEST_SAMPLE_MATRIX)


def matrix_block_width(size: int, count: int) -> int:
    """Return the block width on a matrix: wider where each block must fetch it from memory."""
    return 16 if size > 1400 and count > 12 else 8


def matrix_vector_cost(size: int) -> float:
    """Return the cost of growing the basis by one vector, when iterating on a matrix."""
    return product_cost(3.5 * size**2, DOUBLE) + 2e3


def _matrix_iteration_cost(size: int, estimate: SpectrumEstimate, serial_factor: float) -> float:
    width = matrix_block_width(size, estimate.k)
    vectors = expected_vectors(size, estimate, width, 1.5 if estimate.flat else 1.15) + width
    products = vectors * matrix_vector_cost(size) * (1 if size > 1200 else serial_factor)
    return products + upkeep_cost(size, estimate.k, vectors, width, serial_factor)


def upkeep_cost(size: int, count: int, vectors: float, width: int, serial_factor: float) -> float:
    """Return the cost of keeping a Krylov basis orthogonal, and of testing its convergence."""
    basis = min(vectors, basis_limit(count, width))
    serial = _STEP_NS / width + 24 * size + 0.7 * eigh_cost(basis) / basis
    projecting = 0.12 * size * basis * (1 if size * basis > 10**6 else serial_factor)
    return vectors * (serial_factor * serial + projecting)


def lapack_cost(size: int, serial_factor: float) -> float:
    return (0.6 + 0.55 * serial_factor) * eigh_cost(size)  # it gains a little from threads


def matrix_iteration_pays(size: int, estimate: SpectrumEstimate) -> bool:
    factor = IN_MEMORY.serial_factor
    return size > 128 and _matrix_iteration_cost(size, estimate, factor) < lapack_cost(size, factor)


def matrix_cost(size: int, estimate: SpectrumEstimate, storage: Storage) -> float:
    """Return the cost of adding up and centring a matrix, and of its wanted eigenpairs."""
    factor = storage.serial_factor
    if matrix_iteration_pays(size, estimate):
        return 3 * factor * size**2 + _matrix_iteration_cost(size, estimate, factor)
    return 3 * factor * size**2 + lapack_cost(size, factor)
