"""Make a model: plan, measure, solve, and start again on a safer plan where one falls short."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from eigenlens import memory
from eigenlens.axes import above_single_rounding, completed, real_axes, with_signs
from eigenlens.errors import ConvergenceError, InputError
from eigenlens.model import Model
from eigenlens.moments import Moments, Point, measure
from eigenlens.operator import Operator
from eigenlens.precision import CONTRACTS, DOUBLE, SINGLE, Array, result_type
from eigenlens.rank import Goal, apply_rule, goal_of
from eigenlens.scaling import Scale, divisors
from eigenlens.solvers.direct import solve_direct
from eigenlens.solvers.krylov import solve_krylov
from eigenlens.solvers.plan import Plan, choose, direct_route, krylov_budget, memory_needed
from eigenlens.solvers.spectrum import Spectrum, Task, TooCoarse, TooSlow
from eigenlens.solvers.svd import solve_svd
from eigenlens.sources import Source
from eigenlens.threads import THREAD_WORTHY, serial_blas
from eigenlens.weights import Weights

# A dropped variance under this share of the total is lost when found by subtraction.
_SUBTRACTION_LIMIT = {SINGLE: 1e-3, DOUBLE: 1e-7}


class Settings(NamedTuple):
    n_components: object = None
    scale: Scale = None
    center: bool = True
    ddof: float = 1
    route: str = "auto"


class _Solution(NamedTuple):
    task: Task
    moments: Moments
    scale: Array | None
    spectrum: Spectrum


def fit(source: Source, weights: Weights, settings: Settings) -> tuple[Model, Plan]:
    rows, columns = source.shape
    if rows == 1:
        raise InputError(
            "The data has one row (n_samples=1), and one row has no variance. Give at least two "
            "rows. If your examples are stored as columns, transpose the data."
        )
    weights.divisor(settings.ddof, rows)
    goal = goal_of(settings.n_components, source.shape, max(weights.total, weights.rows))
    with serial_blas() if rows * columns * min(rows, columns) > THREAD_WORTHY else nullcontext():
        return _fit_by_plans(source, weights, settings, goal)


def _fit_by_plans(
    source: Source, weights: Weights, settings: Settings, goal: Goal
) -> tuple[Model, Plan]:
    sought = goal if goal.count else Goal(1)
    single = iterate = True
    setbacks = ""
    passes_before = source.passes
    while True:
        plan = choose(
            source.shape, sought, source.dtype, settings.route, single=single, iterate=iterate
        )
        try:
            solution = _solve(source, weights, settings, sought, plan)
            break
        except TooCoarse:
            single = False
            setbacks += "; float32 products proved too coarse for this data"
        except TooSlow:
            iterate = False
            setbacks += "; the Krylov route converged too slowly on this spectrum"
    model = _model(solution, weights, settings, goal)
    return model, Plan(
        plan.route,
        plan.reason + setbacks,
        plan.products,
        source.passes - passes_before,
        float(solution.spectrum.residual),
    )


def _solve(
    source: Source, weights: Weights, settings: Settings, goal: Goal, plan: Plan
) -> _Solution:
    rows, columns = source.shape
    needed = memory_needed(source.shape, goal, plan.route)
    if not memory.fits(needed):
        job = f"The {plan.route} route on {rows:,} rows and {columns:,} columns"
        route = "" if settings.route == "auto" else ', with svd_solver="auto"'
        memory.require_memory(needed, job, f"Ask for fewer components{route}.")
    products = SINGLE if plan.products == "float32" else DOUBLE
    precision = result_type(source.dtype)
    polished = products == SINGLE and precision == DOUBLE
    moments = measure(
        source,
        weights,
        DOUBLE if polished else products,
        pairs=plan.route == "covariance" and not polished,
        every_column=settings.scale is not None,
    )
    scale = None
    if settings.scale is not None:
        scale = divisors(settings.scale, source, weights, moments, settings.ddof)
    transposed = plan.route == "gram" or (plan.route != "covariance" and rows < columns)
    operator = Operator(
        source, weights, moments, scale, center=settings.center, transposed=transposed
    )
    if operator.rank_bound == 0:
        raise InputError(
            f"Every column is {'constant' if settings.center else 'zero'}, so there is no variance "
            "to analyse. Check that the rows differ, and that the right columns were chosen."
        )
    if products == SINGLE and not operator.suits_single():
        raise TooCoarse
    task = Task(operator, goal, CONTRACTS[precision], products)
    if plan.route == "krylov":
        spectrum = _iterate(task, may_give_up=settings.route == "auto")
    else:
        spectrum = solve_svd(task) if plan.route == "svd" else solve_direct(task)
    return _Solution(task, moments, scale, spectrum)


def _iterate(task: Task, *, may_give_up: bool) -> Spectrum:
    source, size = task.operator.source, task.operator.size
    direct = direct_route(source.shape)
    if may_give_up and memory.fits(memory_needed(source.shape, task.goal, direct)):
        return solve_krylov(task, krylov_budget(source.shape, task.goal, source.dtype, task.dtype))
    vector_bytes = 64 * size  # the basis, its growing copy, and the small eigenproblem
    most = size if memory.fits(vector_bytes * size) else memory.free_bytes() // vector_bytes
    try:
        return solve_krylov(task, most)
    except TooSlow:
        raise ConvergenceError(
            f"The Krylov route did not converge within {most:,} vectors, which is all that the "
            "free memory holds. Ask for fewer components, or free some memory."
        ) from None


def _model(solution: _Solution, weights: Weights, settings: Settings, goal: Goal) -> Model:
    task, moments, scale, spectrum = solution
    operator = task.operator
    rows, columns = operator.source.shape
    dtype = result_type(operator.source.dtype)
    singular_values, axes = real_axes(task, spectrum)
    if dtype == SINGLE:
        real = above_single_rounding(singular_values, axes, operator.raw_sizes)
        singular_values, axes = singular_values[:real], axes[:real]
    dropped = _dropped_squares(task, spectrum, len(singular_values))

    count = len(singular_values) if goal.share or goal.rule else task.goal.count
    to_spread = operator.magnitude / weights.divisor(settings.ddof, rows) ** 0.5
    spreads = np.zeros(count)
    spreads[: len(singular_values)] = singular_values * to_spread
    zeros = np.zeros(columns)
    model = Model(
        mean=moments.point(moments.remainder) if settings.center else Point(zeros, zeros),
        scale=zeros + 1 if scale is None else scale,
        axes=with_signs(completed(axes, count, operator.column_sizes), dtype),
        spreads=spreads,
        dropped_spread=dropped**0.5 * to_spread,
        column_spreads=operator.column_sizes * to_spread,
        count=weights.total,
        ddof=settings.ddof,
        dtype=dtype,
    )
    if goal.rule is not None:
        return model.truncated(apply_rule(goal.rule, spreads, columns, weights.total))
    return model if goal.count else model.truncated(0)


def _dropped_squares(task: Task, spectrum: Spectrum, real: int) -> float:
    """The sum of squares off the kept axes."""
    operator = task.operator
    if real < len(spectrum.values) or real == operator.rank_bound:
        return 0.0
    dropped = operator.total - float(spectrum.values.sum())
    if dropped > _SUBTRACTION_LIMIT[task.dtype] * operator.total:
        return dropped
    vectors = spectrum.vectors

    def work(blocks: Iterator[Array]) -> float:
        misses = (block - (block @ vectors.T) @ vectors for block in blocks)
        return sum(float(np.einsum("ij,ij->", miss, miss)) for miss in misses)

    dropped = sum(operator.scan(work, operations=4 * real, least_rows=64))
    return dropped if dropped > task.null_level(spectrum.values[0]) else 0.0
