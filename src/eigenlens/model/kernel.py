"""Kernel PCA as a `Fitted`: a step that gives the scores, and a model that passes them on."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from eigenlens.data.arrays import as_block, is_sparse, joined
from eigenlens.data.blockwise import chosen_rows
from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.data.weights import Weights, checked_weights
from eigenlens.engine.divisors import divisors
from eigenlens.engine.kernels import NAMES, UNSHIFTED, Kernel, KernelRows, cells_of, median_gamma
from eigenlens.engine.model import Model
from eigenlens.engine.moments import Point
from eigenlens.engine.rank_target import RankTarget
from eigenlens.errors import InputError, NonFiniteError, StepError, listed
from eigenlens.methods.kernel_pca import KernelFit, fit_exact
from eigenlens.methods.nystrom import fit_landmarks
from eigenlens.methods.settings import Settings
from eigenlens.methods.training_rows import moments_of
from eigenlens.model.fitted import Fitted
from eigenlens.model.parameters import Parameters
from eigenlens.preprocess.kernel_scores import KernelScores, distances
from eigenlens.preprocess.step import Training
from eigenlens.support import memory
from eigenlens.support.linalg import factorise
from eigenlens.support.messages import Option
from eigenlens.support.precision import DOUBLE, Array, DType, result_type
from eigenlens.support.threads import serial_blas, slices

_SAMPLE_ROWS = 2000  # by which a fit on landmarks is judged
_MEDIAN_ROWS = 1000
_SPARSE_DENSITY = 0.05  # fuller rows are multiplied faster as dense ones
_ASYMMETRY = 1e-5


class KernelOptions(NamedTuple):
    kernel: str | Callable[..., float] = "rbf"
    gamma: float | str | None = "median"
    degree: float = 3
    coef0: float = 1
    landmarks: int | None = None
    seed: int = 0  # of the choice of landmarks
    ridge: float | None = None  # of the regression that gives pre-images, if they are wanted
    keeps_null: bool = False  # components, where the count asked for is beyond the rank
    dense: bool = False  # LAPACK must find every eigenpair
    scores: bool = False  # those of the training rows will be wanted

    def check(self) -> None:
        if not (callable(self.kernel) or (isinstance(self.kernel, str) and self.kernel in NAMES)):
            raise InputError(
                Option("kernel", self.kernel),
                f" is not known. Use {listed(NAMES)}, or a function of two rows.",
            )
        if self.gamma is not None and not (isinstance(self.gamma, str) and self.gamma == "median"):
            _require_number("gamma", self.gamma, 0, 'a number of 0 or more, or "median"')
        _require_number("degree", self.degree, 0, "a number of 0 or more")
        _require_number("coef0", self.coef0, -math.inf, "a finite number")
        _require_number("alpha", self.ridge or 0, 0, "a number of 0 or more")
        if self.landmarks is not None:
            advice = "a count of 2 or more, such as 1000"
            _require_number("landmarks", self.landmarks, 2, advice, Integral)


class KernelFitted(NamedTuple):
    fitted: Fitted
    cells: Array  # what the step gives for the training rows or, with landmarks, for a sample
    every_score: Array | None  # of those rows on all components, where all were found
    of_rows: Array | None  # what the step gives for every row of a `Source`, if it is at hand


def kernel_step(fitted: Fitted) -> KernelScores:
    step = fitted.steps[-1] if fitted.steps else None
    if not isinstance(step, KernelScores):
        raise InputError("The model has no kernel, so its file is damaged. Save it again.")
    return step


def rows_held(step: KernelScores) -> str:
    """Return the sentence, less its full stop, that says which rows a model file holds."""
    which = "all" if step.errors is None else "a sample of"
    return (
        f"The model file holds {which} {len(step.coefficients):,} training rows, since kernel PCA "
        "compares new rows with them. Share it only as you would the data"
    )


def fit_kernel(
    data: Data, sample_weight: object, parameters: Parameters, options: KernelOptions
) -> KernelFitted:
    options.check()
    settings = parameters.settings(data.columns)
    _refuse_conflicts(data, settings, options)
    dtype, passes = result_type(data.dtype), data.passes
    with serial_blas(), _advising_drop():
        if options.landmarks is None:
            source, weights, kept = _in_memory(data, sample_weight, settings, options)
            rows, count = _held(source, settings), weights.total
            kernel = _kernel(options, settings, source, weights.given, rows)
            target = _target(settings.n_components, rows.shape[0])
            fit = fit_exact(kernel, rows, weights, target, dtype, dense=options.dense)
            whole = fit if isinstance(data, Source) and rows.shape[0] == data.shape[0] else None
        else:
            rows, sample = _drawn(data, sample_weight, settings, options)
            weights, kept = Weights.of(None, rows.shape[0]), None
            kernel = _kernel(options, settings, data, sample_weight, sample)
            target = _target(settings.n_components, rows.shape[0])
            over_rows = Training(data, sample_weight, settings.drop).reduce
            plain = options.scores and sample_weight is None and not settings.drop
            scored = data.shape[0] if plain and isinstance(data, Source) else 0
            fit, count, whole = fit_landmarks(
                kernel, rows, sample, over_rows, target, dtype, scored
            )
            fit = fit._replace(plan=replace(fit.plan, passes=data.passes - passes + 1))
    if options.keeps_null and isinstance(settings.n_components, Integral):
        fit, whole = fit.cut(target.count), whole and whole.cut(target.count)
    step = _step(kernel, rows, data.columns.width, fit, kept)
    if options.ridge is not None:
        own = fit.scores if options.landmarks is None else step(as_block(rows)).cells()[:, :-1]
        step = _with_preimages(step, own, options.ridge, weights)
    if not isinstance(parameters.scale, str | None):
        parameters = parameters._replace(scale=None)  # the step holds the divisors
    model = _model(fit, count, dtype)
    fitted = Fitted(parameters, data.columns, model, fit.plan, steps=(step,), kind="kernel")
    return KernelFitted(fitted, _cells(fit), fit.every_score, whole and _cells(whole))


def _cells(fit: KernelFit) -> Array:
    return np.column_stack([fit.scores, distances(fit.scores, fit.squares)])


@contextmanager
def _advising_drop() -> Iterator[None]:
    """Keep the error for a missing value from advising imputation, which only PCA has."""
    try:
        yield
    except NonFiniteError as fault:
        if not math.isnan(fault.value):
            raise
        problem = ("is missing (NaN). Leave such rows out with ", Option("missing", "drop"), ".")
        raise StepError(fault.row, fault.column, fault.column_name, problem, fault.within) from None


def _require_number(name: str, value: Any, least: float, advice: str, kind: type = Real) -> None:
    if not (isinstance(value, kind) and least <= value and math.isfinite(value)):  # type: ignore[operator,arg-type]
        raise InputError(Option(name, value), f" is not valid. Give {advice}.")


def _refuse_conflicts(data: Data, settings: Settings, options: KernelOptions) -> None:
    if settings.impute:
        raise InputError("Kernel PCA imputes no values. Use ", Option("missing", "drop"), ".")
    if data.once and options.landmarks is not None:
        raise InputError(
            "Landmarks are drawn from all the rows before the fit, and a stream is read only "
            "once. Give an array, a list of blocks or a path."
        )
    conflicts = {
        "scale": settings.scale is not None,
        "landmarks": options.landmarks is not None,
        "fit_inverse_transform": options.ridge is not None,
        "missing": settings.drop,
    }
    for name, given in conflicts.items():
        if given and options.kernel == "precomputed":
            raise InputError(
                Option(name), " needs the rows, and a precomputed kernel has none. Leave it out."
            )


def _target(asked: Any, size: int) -> RankTarget:
    if size == 1:
        raise InputError("One row (n_samples=1) has no variance. Give at least two that count.")
    if asked is None or (isinstance(asked, float) and asked == 1):
        return RankTarget(size)
    if isinstance(asked, Integral) and not isinstance(asked, bool) and int(asked) > 0:
        return RankTarget(min(int(asked), size))
    if isinstance(asked, Real) and 0 < float(asked) < 1:
        return RankTarget(size, float(asked))
    raise InputError(
        Option("n_components", asked),
        " is not valid for kernel PCA. Give a count, or a fraction of the variance such as 0.8.",
    )


def _in_memory(
    data: Data, sample_weight: object, settings: Settings, options: KernelOptions
) -> tuple[Source, Weights, Array | None]:
    """Return the rows that count, their weights, and the columns of a precomputed kernel in use."""
    data, given_weights = data.weighted(sample_weight, settings.drop)
    source, weights = data.collected(given_weights, allow_nan=False)
    precomputed = options.kernel == "precomputed"
    if precomputed:
        _require_symmetric(source)
    if weights.given is None or weights.given.all():
        return source, weights, None
    kept = np.flatnonzero(weights.given)
    given = weights.given[kept]
    source = source.take_rows(kept)
    weights = Weights.of(None if (given == 1).all() else given, len(kept))
    return (source.take_columns(kept), weights, kept) if precomputed else (source, weights, None)


def _require_symmetric(matrix: Source) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"A precomputed kernel must be a square matrix, and this has shape {matrix.shape}. "
            "Give the kernel of each training row with each."
        )
    for part in slices(0, matrix.shape[0], 256):
        rows, columns = matrix.cells(part) * 1.0, matrix.cells(slice(None), part).T
        if np.abs(rows - columns).max() > _ASYMMETRY * np.abs(rows).max():
            raise InputError("A precomputed kernel must be symmetric. Give (K + K.T) / 2.")


def _drawn(
    data: Data, sample_weight: object, settings: Settings, options: KernelOptions
) -> tuple[Any, Any]:
    """Return the landmarks and another random sample, which no division into blocks changes."""
    assert options.landmarks is not None
    rows = data.count_rows()
    chances = checked_weights(sample_weight, rows)
    if settings.drop or settings.preprocess:  # a step may leave the first rows blank
        complete = np.concatenate(list(data.map(lambda block: block.finite_rows())))
        chances = complete * (1.0 if chances is None else chances)
    usable = rows if chances is None else int(np.count_nonzero(chances))
    if not usable:
        raise InputError("No row is complete and has a weight above zero. Give more rows.")
    random = np.random.default_rng(options.seed)
    p = None if chances is None else chances / chances.sum()
    draws = [
        np.sort(random.choice(rows, min(count, usable), replace=False, p=p))
        for count in (options.landmarks, _SAMPLE_ROWS)
    ]
    both = np.union1d(*draws)
    source, _ = joined([each.weighted(None) for each in chosen_rows(data, both)])
    if not source.finite_rows().all():
        list(data.map(lambda block: block.require_finite()))  # which names the cell
    cells = _held(source, settings)
    return cells[np.searchsorted(both, draws[0])], cells[np.searchsorted(both, draws[1])]


def _held(source: Source, settings: Settings) -> Any:
    cells = cells_of(source)
    if source.density is None or (source.density < _SPARSE_DENSITY and settings.scale is None):
        return cells
    advice = "Leave out ", Option("scale"), ", or give fewer rows."
    memory.require_memory(24 * math.prod(source.shape), "Making the rows dense", *advice)
    return cells.toarray()


def _kernel(
    options: KernelOptions, settings: Settings, data: Data, sample_weight: object, rows: Any
) -> Kernel:
    """Return the kernel, with the scale of `data` and any median distance of `rows`."""
    kernel = Kernel(options.kernel, 1 / rows.shape[1], float(options.degree), float(options.coef0))
    if settings.scale is not None:
        data, weights = data.weighted(sample_weight, settings.drop)
        moments = moments_of(data, weights, DOUBLE, settings.wanted(pairs=False))
        scale = divisors(settings.scale, moments, 1, data, weights)
        kernel = kernel._replace(mean=moments.point(moments.remainder).value(), scale=scale)
    if isinstance(options.gamma, str) and options.kernel != "precomputed":
        sample = np.random.default_rng(0).permutation(rows.shape[0])[:_MEDIAN_ROWS]
        return kernel._replace(gamma=median_gamma(kernel, rows[sample]))
    return (
        kernel._replace(gamma=float(options.gamma)) if isinstance(options.gamma, Real) else kernel
    )


def _step(
    kernel: Kernel, rows: Any, width: int, fit: KernelFit, kept: Array | None
) -> KernelScores:
    coefficients = fit.coefficients
    if kept is not None:
        coefficients = np.zeros((width, coefficients.shape[1]))
        coefficients[kept] = fit.coefficients
    if kernel.function == "precomputed":
        rows = np.empty((0, width))
    if sparse := is_sparse(rows):
        entries = rows.tocoo()
        rows = np.column_stack([entries.row, entries.col, entries.data])
    return KernelScores(
        *kernel,
        np.array(rows),
        sparse,
        width,
        coefficients,
        fit.offsets,
        *fit.shift,
        fit.plan.products,
        fit.errors,
    )


def _with_preimages(
    step: KernelScores, scores: Array, ridge: float, weights: Weights
) -> KernelScores:
    """Return the step with a regression of its rows on their scores (Bakır et al., 2004)."""
    size, rows = len(scores), step.held_rows
    memory.require_memory(
        16 * size * (size + 2 * step.width),
        f"fit_inverse_transform on {size:,} rows",
        "Use ",
        Option("landmarks", 1000),
        ", so that the inverse is learned from those rows alone.",
    )
    scores, kernel = scores.astype(DOUBLE), step.kernel_rows.kernel
    known = KernelRows(kernel._replace(mean=None, scale=None), scores, shift=UNSHIFTED)
    matrix = known.matrix(known.own)
    matrix.flat[:: size + 1] += ridge if weights.given is None else ridge / weights.given
    targets = kernel.standard(rows.toarray() if step.sparse else rows.astype(DOUBLE))
    try:
        dual_coef = factorise(lambda matrix: np.linalg.solve(matrix, targets), matrix)
    except np.linalg.LinAlgError:
        raise InputError(Option("alpha", ridge), " gives no single pre-image. Raise it.") from None
    return replace(step, row_scores=scores, dual_coef=dual_coef)


def _model(fit: KernelFit, count: float, dtype: DType) -> Model:
    """Return the model whose components are the step's scores, and whose residual its distance."""
    kept, zeros = len(fit.variances), np.zeros(len(fit.offsets))
    dropped = fit.total - float(fit.variances.sum())
    sdev = np.sqrt(np.append(fit.variances, dropped * (dropped > 1e-12 * abs(fit.total)) + 0.0))
    components, mean = np.eye(kept, kept + 1), Point(zeros, zeros)
    return Model(mean, zeros + 1, components, sdev[:-1], float(sdev[-1]), sdev, count, 1, dtype)
