"""The planner: a pure function from the shape of a job to its solver."""

import math
from dataclasses import dataclass

from eigenlens.engine.solvers import costs
from eigenlens.engine.solvers.costs import IN_MEMORY, Storage
from eigenlens.engine.solvers.sampling import plan_sampling
from eigenlens.engine.solvers.spectrum_estimate import SpectrumEstimate
from eigenlens.errors import InputError, listed
from eigenlens.support.messages import Option
from eigenlens.support.precision import DOUBLE, SINGLE, DType, is_byte, result_type

SOLVERS = {
    "auto": "auto",
    "covariance": "covariance",
    "gram": "gram",
    "svd": "svd",
    "krylov": "krylov",
    "sample": "sample",
    "covariance_eigh": "covariance",
    "full": "svd",
    "arpack": "krylov",
    "randomized": "krylov",
}

ONE_PASS_COLUMNS = 2000  # stored data this narrow is read once, whatever a second pass might save

IN_BLOCKS = "one pass over the blocks gives the covariance matrix"
_FEW_COLUMNS = 64
_SMALL = 2e8  # operations; a job this small runs in float64 and is not worth planning
_POLISH_MUST_GAIN = 0.9
_DOUBLE_DIGITS = 1.3
_SINGLE_DEPTH = 3e-5  # float32 products seldom resolve a variance further below the largest
_RISKY_DEPTH = 2e-4
_NARROW = 16  # columns; float32 products of so few are no quicker
_BLIND_MUST_GAIN = 0.7  # on an unknown spectrum, iterating must promise this part of the time


@dataclass(frozen=True)
class Plan:
    """How a fit ran, and why.

    Attributes
    ----------
    route : str
        The solver: "covariance", "gram", "svd", "krylov" or "sample".
    reason : str
        Why it was chosen.
    products : str
        The type in which the large matrix products ran.
    passes : int
        The number of passes over the data.
    residual : float
        The largest ‖Cv - λv‖ / λ₁ of a component, measured or bounded.
    """

    route: str
    reason: str
    products: str = "float64"
    passes: int = 0
    residual: float = math.nan

    def __str__(self) -> str:
        passes = f"{self.passes} pass" + "es" * (self.passes != 1)
        return f"{self.route} solver, {passes} in {self.products}: {self.reason}"


def checked_route(svd_solver: object) -> str:
    if isinstance(svd_solver, str) and svd_solver in SOLVERS:
        return SOLVERS[svd_solver]
    raise InputError(
        Option("svd_solver", svd_solver),
        f" is not known. Use one of {listed(SOLVERS, len(SOLVERS))}.",
    )


def direct_solver(shape: tuple[int, int]) -> str:
    """Return "covariance" or "gram", whichever has the smaller matrix."""
    return "covariance" if shape[0] >= shape[1] else "gram"


def choose(
    shape: tuple[int, int],
    estimate: SpectrumEstimate,
    dtype: DType,
    solver: str = "auto",
    *,
    single: bool = True,
    iterate: bool = True,
    storage: Storage = IN_MEMORY,
) -> Plan:
    """Return the cheapest plan. `single` allows float32 products, and `iterate` thin ones."""
    rows, columns = shape
    asked = solver != "auto"
    direct = solver if solver in ("covariance", "gram") else direct_solver(shape)
    if asked:
        reason = "svd_solver asked for it"
    elif storage.stored:
        reason = IN_BLOCKS
    elif estimate.k + 1 < rows < columns <= _FEW_COLUMNS * (1 if storage.density is None else 2):
        direct, reason = "covariance", "there are few columns, and their matrix takes one pass"
    elif direct == "covariance":
        reason = "there are no fewer rows than columns, so the covariance matrix is the smaller"
    else:
        reason = "there are fewer rows than columns, so the Gram matrix is the smaller"
    if solver == "svd" or (rows * columns * min(shape) < _SMALL and not estimate.sampled):
        return Plan(solver if asked else direct, reason)

    single = single and estimate.depth > _SINGLE_DEPTH
    iteration_type = result_type(dtype) if single else DOUBLE
    if solver in ("krylov", "sample"):
        return Plan(solver, reason, iteration_type.name)
    cost, products = _direct_cost(shape, estimate, dtype, direct, single, storage)
    plan = Plan(direct, reason, products.name)
    if asked or not iterate or (storage.stored and columns <= ONE_PASS_COLUMNS):
        return plan
    vectors = _krylov_vectors(shape, estimate, iteration_type, storage)
    cost *= 1 if estimate.sampled or storage.stored else _BLIND_MUST_GAIN
    iterating = _krylov_cost(shape, estimate.k, vectors, dtype, iteration_type, storage)
    if iterating < cost:
        reason = "few components are wanted, so iterating costs less than forming a matrix"
        cost, plan = iterating, Plan("krylov", reason, iteration_type.name)
    sampling = plan_sampling(shape, estimate, dtype, iteration_type, storage)
    if sampling.cost < cost:
        reason = "few components are wanted, so thin passes correct the matrix of a row sample"
        return Plan("sample", reason, iteration_type.name)
    return plan


def krylov_budget(
    shape: tuple[int, int],
    estimate: SpectrumEstimate,
    dtype: DType,
    products: DType,
    storage: Storage,
) -> int:
    """Return the number of products at which iterating has cost as much as a direct solver."""
    single = products == result_type(dtype) and not storage.stored
    cost, _ = _direct_cost(shape, estimate, dtype, direct_solver(shape), single, storage)
    if storage.density is not None:  # what is slow on the data is slower still on its full matrix
        cost += costs.lapack_cost(min(shape), storage.serial_factor)
    vectors = math.ceil(1.5 * _krylov_vectors(shape, estimate, products, storage))
    while _krylov_cost(shape, estimate.k, vectors, dtype, products, storage) < cost:
        vectors += vectors // 8
    return vectors


def memory_needed(
    shape: tuple[int, int], estimate: SpectrumEstimate, solver: str, *, stored: bool = False
) -> float:
    """Return the bytes that a solver needs at its peak, beyond the data."""
    rows, columns = shape
    size = {"covariance": columns, "gram": rows}.get(solver, min(shape))
    components = 3 * estimate.k * columns
    if solver in ("krylov", "sample"):
        return 8 * (components + 3 * min(likely_basis(estimate.k, stored), size) * size)
    if solver == "svd":
        return 8 * (components + 3 * min(max(shape), 4 * size) * size + 7 * size**2)
    matrices = (3 if costs.matrix_iteration_pays(size, estimate) else 5) + stored
    return 8 * (components + matrices * size**2)


def likely_basis(count: int, stored: bool) -> float:
    """Return the number of vectors that the Krylov solver is likely to keep."""
    return costs.falling_vectors(count, costs.block_width(count, DOUBLE, Storage(stored=stored)))


def _krylov_vectors(
    shape: tuple[int, int], estimate: SpectrumEstimate, products: DType, storage: Storage
) -> float:
    width = costs.block_width(estimate.k, products, storage)
    quick = products == SINGLE or storage.stored  # its wide blocks gain many digits a step
    return costs.expected_vectors(min(shape), estimate, width, 1 if quick else _DOUBLE_DIGITS)


def _direct_cost(
    shape: tuple[int, int],
    estimate: SpectrumEstimate,
    dtype: DType,
    solver: str,
    single: bool,
    storage: Storage,
) -> tuple[float, DType]:
    cells = shape[0] * shape[1]
    size = shape[1] if solver == "covariance" else shape[0]
    count = estimate.k
    moment_pass = costs.pass_cost(cells, 8, dtype, result_type(dtype))
    shared = costs.matrix_cost(size, estimate, storage)
    if storage.density is not None:
        return shared + costs.sparse_matrix_cost(cells, size, storage), DOUBLE
    if solver == "gram":
        shared += moment_pass + costs.pass_cost(cells, 2 * count, dtype, result_type(dtype))
    rough = shared + costs.pass_cost(cells, size, dtype, SINGLE, storage)
    if solver == "covariance" and is_byte(dtype):
        return rough, DOUBLE
    plain = shared + moment_pass + costs.pass_cost(cells, size, dtype, DOUBLE, storage)
    if single and result_type(dtype) == SINGLE:
        rough += moment_pass  # the shift
        if estimate.depth < 0.1:
            rough += costs.step_cost(shape, costs.PROBES // 2, dtype, SINGLE, storage)  # the audit
        if estimate.depth < _RISKY_DEPTH:
            rough += plain / 2  # it may well fail, and all be done again
        return (rough, SINGLE) if rough < plain and size > _NARROW else (plain, DOUBLE)
    operations = 2 * (count + costs.SPARE_COMPONENTS / 2 + costs.PROBES)
    if solver == "gram":  # its last pass becomes the polishing one
        polished = rough + costs.product_cost(cells * (operations - 2 * count), DOUBLE)
    else:
        polished = rough + moment_pass + costs.pass_cost(cells, operations, dtype, DOUBLE)
    # Polishing needs a gap below the last component that is wider than the rounding.
    gap_is_likely = estimate.depth > (1e-3 if estimate.flat else _RISKY_DEPTH)
    if single and gap_is_likely and polished < _POLISH_MUST_GAIN * plain:
        return polished, SINGLE
    return plain, DOUBLE


def _krylov_cost(
    shape: tuple[int, int],
    count: int,
    vectors: float,
    dtype: DType,
    products: DType,
    storage: Storage,
) -> float:
    width = costs.block_width(count, products, storage)
    one_pass = costs.step_cost(shape, width, dtype, products, storage)
    upkeep = costs.upkeep_cost(min(shape), count, vectors, width, storage.serial_factor)
    return (vectors / width + 1.5) * one_pass + upkeep
