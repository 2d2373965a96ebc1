"""Select the rows that a fit uses, and load a chunked table into memory where that is better."""

from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from eigenlens.data.arrays import joined
from eigenlens.data.chunked import BLOCK_BYTES, ChunkedSource, Data
from eigenlens.data.dense import Source
from eigenlens.data.weights import Weights
from eigenlens.engine.accumulator import MomentAccumulator
from eigenlens.engine.divisors import mad_needs_memory
from eigenlens.engine.moment_pass import MomentSpec, measure
from eigenlens.engine.moments import Moments
from eigenlens.engine.rank_target import RankTarget, rank_target
from eigenlens.engine.solvers.planner import ONE_PASS_COLUMNS, likely_basis
from eigenlens.engine.solvers.sampling import Sampling
from eigenlens.engine.solvers.spectrum_estimate import default_estimate
from eigenlens.methods.settings import Settings
from eigenlens.support import memory
from eigenlens.support.messages import Option
from eigenlens.support.precision import DOUBLE, Array, DType

LIKELY_ROWS = 10**6  # for planning, where they have not been counted

Weighted: TypeAlias = tuple[Source, Weights]
_Sampled: TypeAlias = tuple[MomentAccumulator, list[Weighted]]


class Job(NamedTuple):
    data: Data
    weights: Weights | None  # chunks carry their own
    shape: tuple[int, int]  # to plan by; chunks are always solved on the side of their columns
    target: RankTarget
    read: Data  # whose passes are reported


def gathered(data: Data, sample_weight: object, settings: Settings) -> Job:
    if isinstance(data, Source):
        return _in_memory(*data.weighted(sample_weight, settings.drop), settings)
    columns = data.columns.width
    target = rank_target(settings.n_components, (None, columns))
    data, _ = data.weighted(sample_weight, settings.drop)
    rows = data.count_rows() if columns > ONE_PASS_COLUMNS else data.rows or LIKELY_ROWS
    by_columns = settings.route == "gram" or settings.scales_by("mad")
    if data.whole is not None and (by_columns or rows < columns):
        return gathered(data.whole, sample_weight, settings)
    if settings.scales_by("mad"):
        raise mad_needs_memory()
    row_bytes = columns * (data.dtype.itemsize if data.density is None else 16 * data.density)
    basis_bytes = 8 * columns * likely_basis(default_estimate(target, columns).k, stored=True)
    # Few rows take no more room than the Krylov basis would, and need one pass.
    if by_columns or (rows < columns and rows * row_bytes <= max(basis_bytes, 2 * BLOCK_BYTES)):
        memory.require_memory(
            2 * data.count_rows() * row_bytes,
            "The Gram solver",
            "Use ",
            Option("svd_solver", "auto"),
            ".",
        )
        source, weights = data.collected(None, allow_nan=settings.impute)
        source.home, source.columns = data.home, data.columns
        return _in_memory(source, weights, settings)._replace(read=data)
    return Job(data, None, (max(rows, columns), columns), target, data)


def moments_of(data: Data, weights: Weights | None, dtype: DType, spec: MomentSpec) -> Moments:
    """Return the moments of any table. Chunks are measured in float64, so one pass is enough."""
    if isinstance(data, ChunkedSource):
        return data.reduce(partial(MomentAccumulator.of, spec), MomentAccumulator.merge).moments()
    assert weights is not None
    return measure(data, weights, dtype, spec)


def moments_and_sample(
    data: Data, weights: Weights | None, dtype: DType, spec: MomentSpec, sampling: Sampling
) -> tuple[Moments, Weighted | None]:
    """Return the moments, and evenly spaced rows unless none has weight, from the same pass."""
    if isinstance(data, ChunkedSource):
        accumulator, blocks = data.reduce(
            partial(_with_sample, spec, sampling.step), partial(_merged_samples, 2 * sampling.rows)
        )
        return accumulator.moments(), joined(blocks) if blocks else None
    assert weights is not None
    sample = _rows_of(data, weights, slice(None, None, sampling.step))
    return measure(data, weights, dtype, spec), sample


def weighted_moments(
    data: Data,
    sample_weight: object,
    spec: MomentSpec,
    dtype: DType = DOUBLE,
    *,
    drop: bool = False,
) -> Moments:
    data, weights = data.weighted(sample_weight, drop)
    return moments_of(data, weights, dtype, spec)


def _in_memory(source: Source, weights: Weights, settings: Settings) -> Job:
    return Job(source, weights, source.shape, settings.target(source.shape, weights), source)


def _rows_of(source: Source, weights: Weights, rows: Array | slice) -> Weighted | None:
    given = None if weights.given is None else weights.given[rows]
    return source.take_rows(rows).rows_in_use(given)


def _with_sample(spec: MomentSpec, step: int, source: Source, weights: Weights) -> _Sampled:
    sample = _rows_of(source, weights, np.arange(0, source.shape[0], step))  # a copy
    return MomentAccumulator.of(spec, source, weights), [sample] if sample else []


def _merged_samples(most_rows: int, first: _Sampled, second: _Sampled) -> _Sampled:
    """Merge two results. Every block gives a row, so short ones would make the sample too large."""
    full = sum(source.shape[0] for source, _ in first[1]) >= most_rows
    return first[0].merge(second[0]), first[1] + ([] if full else second[1])
