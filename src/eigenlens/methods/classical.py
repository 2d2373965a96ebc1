"""Classical PCA: plan, take moments, solve, and start again on a safer plan if one falls short."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.data.weights import Weights
from eigenlens.engine.divisors import divisors, mad_needs_memory
from eigenlens.engine.moment_pass import MomentSpec
from eigenlens.engine.moments import Moments
from eigenlens.engine.operator import Operator
from eigenlens.engine.rank_target import RankTarget, rank_target
from eigenlens.engine.solvers.costs import Storage
from eigenlens.engine.solvers.direct import solve_direct
from eigenlens.engine.solvers.krylov import solve_krylov
from eigenlens.engine.solvers.planner import (
    IN_BLOCKS,
    Plan,
    choose,
    direct_solver,
    krylov_budget,
    memory_needed,
)
from eigenlens.engine.solvers.sample import solve_sample
from eigenlens.engine.solvers.sampling import plan_sampling
from eigenlens.engine.solvers.spectrum import Spectrum, Task, TooCoarse, TooSlow
from eigenlens.engine.solvers.spectrum_estimate import (
    SpectrumEstimate,
    default_estimate,
    sampled_estimate,
)
from eigenlens.engine.solvers.svd import solve_svd
from eigenlens.errors import ConvergenceError, InputError, NoVarianceError
from eigenlens.methods.assembly import Fit, model_of
from eigenlens.methods.settings import Settings
from eigenlens.methods.small_pca import fit_small
from eigenlens.methods.training_rows import (
    Job,
    gathered,
    moments_and_sample,
    moments_of,
    weighted_moments,
)
from eigenlens.support import memory, progress
from eigenlens.support.messages import Option
from eigenlens.support.precision import CONTRACTS, DOUBLE, SINGLE, result_type
from eigenlens.support.threads import THREAD_WORTHY, allowed_cores, serial_blas

MOST_PRODUCTS = 20_000  # noise takes about a thousand


def fit(data: Data, sample_weight: object, settings: Settings) -> Fit:
    if data.once:
        spec = stream_spec(data.columns.width, settings)
        return fit_moments(
            weighted_moments(data, sample_weight, spec, drop=settings.drop), settings
        )
    if isinstance(data, Source) and sample_weight is None:
        rows_with_values = data.take_rows(slice(data.blank, None)) if data.blank else data
        if small := fit_small(rows_with_values, settings):
            return small
    passes_before = data.passes
    job = gathered(data, sample_weight, settings)
    rows, columns = job.shape
    large = rows * columns * min(rows, columns) > THREAD_WORTHY
    with serial_blas() if large else nullcontext(), np.errstate(under="ignore"):
        cores = allowed_cores() if large else 1
        return _fit_by_plans(
            job, settings, cores, passes_before if job.read is data or job.read.stored else 0
        )


def stream_spec(columns: int, settings: Settings) -> MomentSpec:
    """Return the moments that a stream must keep, or refuse at once one that cannot be fitted."""
    if settings.scales_by("mad"):
        raise mad_needs_memory()
    refuse_rereading(settings)
    target = rank_target(settings.n_components, (None, columns))
    memory.require_memory(
        memory_needed(
            (columns, columns), default_estimate(target, columns), "covariance", stored=True
        ),
        f"A stream that is read once must keep a covariance matrix, which for {columns:,} columns",
        "Give fit data that it can read several times, and it uses the multi-pass Krylov solver: "
        "a list of blocks, a path or glob, a memory map, an HDF5 or Zarr array, or a Dask array.",
    )
    return settings.streamed()


def refuse_rereading(settings: Settings) -> None:
    if settings.robust or settings.cross_validates():
        feature = "A robust fit" if settings.robust else "Cross-validation"
        raise InputError(
            f"{feature} reads the rows again, and a stream is read only once. Give fit an array, "
            "a list of blocks or a path."
        )


def fit_moments(moments: Moments, settings: Settings, data: Data | None = None) -> Fit:
    """Fit from the scatter matrix. With no `data`, what rounding lost cannot be measured again."""
    target = settings.target((moments.rows, len(moments.squares)), moments.weights)
    reason = (
        "a stream is read once, so its covariance matrix is kept" if data is None else IN_BLOCKS
    )
    plan = Plan("covariance", reason, passes=1)
    with serial_blas():
        return _solved(plan, solve_direct, data, moments.weights, moments, settings, target)


def _fit_by_plans(job: Job, settings: Settings, cores: int, passes_before: int) -> Fit:
    data = job.data
    storage = Storage(data.density, data.stored, cores)
    if isinstance(data, Source):
        estimate = sampled_estimate(data, _sought(job.target), settings.scale, settings.center)
        single = data.product_type(SINGLE) == SINGLE
    else:
        estimate, single = default_estimate(_sought(job.target), min(job.shape)), False
    if settings.keeps_moments:  # polished float32 products would leave no scatter matrix
        single &= result_type(data.dtype) == SINGLE
    iterate = not (settings.wants_matrix or settings.keeps_moments)
    if job.weights is not None and job.weights.roots is not None:  # a sample counts for less
        estimate = estimate._replace(tail=estimate.tail * float(np.mean(job.weights.roots**4)))
    setbacks = ""
    if data.home is not None or data.density is not None:  # the costs are of dense CPU products
        estimate, settings = _without_sample(estimate, settings)
    while True:
        plan = choose(
            job.shape,
            estimate,
            data.dtype,
            settings.route,
            single=single,
            iterate=iterate,
            storage=storage,
        )
        try:
            found = _run_plan(plan, job, estimate, storage, settings)
            break
        except TooCoarse:
            single = False
            setbacks += "; float32 products proved too coarse for this data"
        except TooSlow:
            if plan.route == "sample":
                estimate, settings = _without_sample(estimate, settings)
                setbacks += "; a sample of the rows proved a poor guide to this data"
            else:
                iterate = False
                setbacks += "; the Krylov solver converged too slowly on this spectrum"
    passes = job.read.passes - passes_before
    return found._replace(plan=replace(found.plan, reason=plan.reason + setbacks, passes=passes))


def _without_sample(
    estimate: SpectrumEstimate, settings: Settings
) -> tuple[SpectrumEstimate, Settings]:
    """Rule out the sample solver, also where it was asked for."""
    route = "auto" if settings.route == "sample" else settings.route
    return estimate._replace(tail=math.inf), settings._replace(route=route)


def _run_plan(
    plan: Plan, job: Job, estimate: SpectrumEstimate, storage: Storage, settings: Settings
) -> Fit:
    data, weights, (rows, columns), target, _ = job
    needed = memory_needed(job.shape, estimate, plan.route, stored=storage.stored)
    if not memory.fits(needed):
        size = (
            f"{columns:,} columns" if storage.stored else f"{rows:,} rows and {columns:,} columns"
        )
        forced = () if settings.route == "auto" else (", with ", Option("svd_solver", "auto"))
        job_name = f"The {plan.route} solver on {size}"
        memory.require_memory(needed, job_name, "Ask for fewer components", *forced, ".")
    products = np.dtype(plan.products)
    polished = products == SINGLE and result_type(data.dtype) == DOUBLE
    spec = settings.wanted(pairs=plan.route == "covariance" and not polished)
    solve: Callable[[Task], Spectrum] = solve_svd if plan.route == "svd" else solve_direct
    if plan.route == "sample":
        sampling = plan_sampling(job.shape, estimate, data.dtype, products, storage)
        moments, sample = moments_and_sample(data, weights, products, spec, sampling)
        most = sampling.most_vectors if settings.route == "auto" else 30 * (estimate.k + 16)
        solve = partial(solve_sample, sample=sample, most_vectors=most)
    else:
        moments = moments_of(data, weights, DOUBLE if polished else products, spec)
    if weights is None:
        weights = moments.weights
        target = settings.target((moments.rows, columns), weights)
    if plan.route == "krylov":
        solve = partial(_iterate, job=job, storage=storage, may_give_up=settings.route == "auto")
    transposed = plan.route == "gram" or (plan.route in ("krylov", "svd") and rows < columns)
    return _solved(
        plan, solve, data, weights, moments, settings, target, estimate, transposed=transposed
    )


def _sought(target: RankTarget) -> RankTarget:
    """Return the target for the solver, which must find a component even where k is 0."""
    return target if target.count else RankTarget(1)


def _solved(
    plan: Plan,
    solve: Callable[[Task], Spectrum],
    data: Data | None,
    weights: Weights,
    moments: Moments,
    settings: Settings,
    target: RankTarget,
    estimate: SpectrumEstimate | None = None,
    *,
    transposed: bool = False,
) -> Fit:
    """Scale the columns, run the solver, and assemble the model."""
    progress.begin("Decomposing", None)
    scale = divisors(settings.scale, moments, settings.ddof, data, weights)
    operator = Operator(
        data, weights, moments, scale, center=settings.center, transposed=transposed
    )
    if operator.rank_bound == 0:
        raise no_variance(center=settings.center)
    products = np.dtype(plan.products)
    if products == SINGLE and not operator.suits_single():
        raise TooCoarse
    contract = CONTRACTS[result_type(moments.data_type)]
    estimate = estimate or default_estimate(_sought(target), operator.size)
    task = Task(operator, _sought(target), contract, products, estimate)
    spectrum = solve(task)
    model = model_of(task, spectrum, moments, scale, settings)
    plan = replace(plan, residual=float(spectrum.residual))
    return Fit(model if target.count else model.truncated(0), plan, moments, spectrum.matrix)


def no_variance(*, center: bool) -> NoVarianceError:
    return NoVarianceError(
        f"Every column is {'constant' if center else 'zero'}, so there is no variance to analyse. "
        "Check that the rows differ, and that the right columns were chosen."
    )


def _iterate(task: Task, job: Job, storage: Storage, *, may_give_up: bool) -> Spectrum:
    direct = memory_needed(
        job.shape, task.estimate, direct_solver(job.shape), stored=storage.stored
    )
    if may_give_up and memory.fits(direct):
        budget = krylov_budget(job.shape, task.estimate, job.data.dtype, task.dtype, storage)
        return solve_krylov(task, storage, budget, may_give_up=True)
    most = MOST_PRODUCTS + 100 * task.target.count
    try:
        return solve_krylov(task, storage, most, may_give_up=False)
    except TooSlow:
        raise ConvergenceError(
            f"The Krylov solver did not converge within {most:,} vectors, as too many variances "
            "lie close to the last one kept. Ask for another number of components."
        ) from None
