"""How many rows the sample solver should take, and what it is then likely to cost."""

import math
from typing import NamedTuple

from eigenlens.engine.solvers import costs
from eigenlens.engine.solvers.costs import PROBES, Storage
from eigenlens.engine.solvers.spectrum_estimate import SpectrumEstimate
from eigenlens.support.precision import CONTRACTS, SINGLE, DType, result_type

# Primes, and none that days, hours or ten classes in turn would fall in with.
_STEPS = (11, 17, 23, 31, 41, 59, 83, 113, 163, 233, 331, 467, 661, 937)
_LEAST_ROWS = 1000  # fewer are too easily unlike the rest
_MOST_BYTES = 2**28  # of the sample of a table that is not in memory
_MOST_PASSES = 8


class Sampling(NamedTuple):
    step: int  # between the rows that are taken
    rows: int
    most_vectors: float  # that it may multiply the data by, before it hands over
    cost: float


def plan_sampling(
    shape: tuple[int, int],
    estimate: SpectrumEstimate,
    dtype: DType,
    products: DType,
    storage: Storage,
) -> Sampling:
    """Return the cheapest balance of rows against passes. Its cost is inf if none would work."""
    rows, columns = shape
    least_step = rows * columns * dtype.itemsize / _MOST_BYTES if storage.stored else 0
    steps = [step for step in _STEPS if least_step <= step <= rows / _LEAST_ROWS]
    steps = steps or [max(_STEPS[0], math.ceil(least_step) | 1)]
    plans = (_sampling(step, shape, estimate, dtype, products, storage) for step in steps)
    return min(plans, key=lambda plan: plan.cost)


def _sampling(
    step: int,
    shape: tuple[int, int],
    estimate: SpectrumEstimate,
    dtype: DType,
    products: DType,
    storage: Storage,
) -> Sampling:
    (length, size), count = shape, estimate.k
    rows = -(-length // step)
    widths = _pass_widths(rows, estimate, dtype)
    if len(widths) > _MOST_PASSES or rows < _LEAST_ROWS or 4 * widths[0] > min(size, rows):
        return Sampling(step, rows, 0, math.inf)
    cost = costs.pass_cost(length * size, 8, dtype, products, storage)  # the moments
    widths = [max(width, costs.NARROWEST_PASS) for width in widths]
    cost += sum(costs.step_cost(shape, width, dtype, products, storage) for width in widths)
    vectors = costs.sample_products(count) * (len(widths) + 2) / 4
    if costs.sample_matrix_pays(size, count):
        cost += costs.pass_cost(rows * size, size, dtype, SINGLE)
        cost += 3 * storage.serial_factor * size**2 + vectors * costs.matrix_vector_cost(size) / 2
    else:
        cost += vectors / 16 * costs.step_cost((rows, size), 16, dtype, SINGLE, costs.IN_MEMORY)
    cost += costs.upkeep_cost(size, count, vectors / 4, 8, storage.serial_factor)
    cost += costs.correction_cost(len(widths), storage.serial_factor)
    # A direction that the sample missed calls for a new start, unless the whole matrix costs less.
    planned = sum(widths)
    return Sampling(step, rows, max(1.6 * planned, min(3 * planned, size / 5)), cost)


def _pass_widths(rows: int, estimate: SpectrumEstimate, dtype: DType) -> list[int]:
    """Return the likely width of each pass, from the perturbation theory of a Gaussian sample."""
    count, contract = estimate.k, CONTRACTS[result_type(dtype)]
    # The angle by which the last component is off. Each pass shrinks it by `rate`.
    angle = math.sqrt(2 * estimate.tail / rows * (1 + count / 64))
    rate = min(0.4 * angle, 1)
    hidden = 12 * estimate.tail**2 / rows  # over 1, the probes cannot yet rule out a direction
    widths = [costs.sample_width(count / costs.SAMPLE_GAP) + PROBES]
    while len(widths) <= _MOST_PASSES:
        residual = 3 * angle * rate
        excess = max(
            2 * residual * angle / contract.variance, residual * estimate.depth / contract.residual
        )
        if max(excess, hidden) <= 1:
            break
        widths.append(costs.full_width(count * min(excess / 10, 1) + PROBES * (hidden > 1)))
        angle, hidden = angle * rate, hidden * 5 * rate**2
    return widths
