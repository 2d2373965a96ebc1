"""Rows to scores and back."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from eigenlens.errors import InputError
from eigenlens.memory import require_memory
from eigenlens.model import Model
from eigenlens.moments import Point
from eigenlens.precision import DOUBLE, SINGLE, Array, DType, result_type
from eigenlens.sources import Blocks, Origin, Source, units_for

Whiten: TypeAlias = bool | Literal["zca"]

# Rows are multiplied uncentred where that costs a score no more than this many roundings.
_UNCENTRED_ROUNDINGS = {SINGLE: 32, DOUBLE: 256}
_SINGLE_CONTRAST = 1e-3  # float32 products blur the scores of components smaller than this


def new_output(rows: int, columns: int, dtype: DType) -> Array:
    require_memory(
        rows * columns * dtype.itemsize,
        f"A result of {rows:,} rows and {columns:,} columns",
        "Pass fewer rows at a time.",
    )
    return np.empty((rows, columns), dtype)


def origin_near(point: Point, source: Source, lengths: Array) -> tuple[Origin, Array]:
    """Where to read `source` from, and what is then left of `point` to subtract.

    `lengths` are the sizes of the columns' deviations, to see whether units are needed.
    """
    shift = source.nearest_shift(point.value())
    remainder = (point.shift - shift) + point.remainder
    if lengths.min() > 1e-250 and lengths.max() < 1e250:
        return Origin(shift), remainder
    sizes = np.maximum(np.abs(shift), lengths).clip(1e-308, 1e308)
    unit = units_for(sizes)
    return Origin(shift / unit, unit), remainder / unit


def _column_lengths(model: Model) -> Array:
    with np.errstate(over="ignore"):
        return model.scale * model.total_spread


class Projection:
    """The map from rows of one type to their scores, prepared once."""

    def __init__(self, model: Model, whiten: Whiten, like: Source) -> None:
        self._result_type = result_type(like.dtype)
        lengths = _column_lengths(model)
        origin, remainder = origin_near(model.mean, like, lengths)
        real = model.spreads > 0
        matrix = model.axes.T * real  # a null component scores exactly 0
        matrix *= ((1.0 if origin.unit is None else origin.unit) / model.scale)[:, None]
        score_spreads = model.spreads
        if whiten:
            matrix /= np.where(real, model.spreads, 1.0)
            score_spreads = real * 1.0
        sizes = np.abs(matrix)

        dtype = self._result_type
        if dtype == SINGLE and not (
            origin.unit is None
            and (model.spreads[real] >= _SINGLE_CONTRAST * model.spreads[:1]).all()
            and 1e-25 < sizes.max(initial=1.0) < 1e25
            and lengths.min() > 1e-25
        ):
            dtype = DOUBLE
        if origin.unit is None:
            mean = model.mean.value()
            if (np.abs(mean) @ sizes <= _UNCENTRED_ROUNDINGS[dtype] * score_spreads).all():
                origin, remainder = Origin(), mean
        self._origin, self._dtype = origin, dtype
        self._matrix = np.ascontiguousarray(matrix, dtype)
        self._offset = (remainder @ matrix).astype(dtype)
        self._rotation = model.axes.astype(dtype) if whiten == "zca" else None

    def __call__(self, source: Source, *, allow_nan: bool = False) -> Array:
        columns, count = self._matrix.shape
        rotation = self._rotation
        out = new_output(source.shape[0], count if rotation is None else columns, self._result_type)
        in_place = rotation is None and self._dtype == out.dtype

        def work(blocks: Blocks) -> bool:
            finite = True
            for rows, block in blocks:
                scores = np.matmul(block, self._matrix, out=out[rows] if in_place else None)
                scores -= self._offset
                # A NaN or infinity in a row spoils every one of its scores.
                finite &= bool(np.isfinite(scores[:, :1].sum()))
                if not in_place:
                    out[rows] = scores if rotation is None else scores @ rotation
            return finite

        operations = count * (2 if rotation is None else 4)
        lines = (max(256, min(count, 1024)), 16384)
        if not all(
            source.scan(work, self._origin, self._dtype, operations=operations, lines=lines)
        ):
            source.require_finite(allow_nan=allow_nan)
        return out


def reconstruct(model: Model, whiten: Whiten, scores: Source, *, allow_nan: bool) -> Array:
    """Rows in their original units."""
    count, columns = model.axes.shape
    width = columns if whiten == "zca" else count
    if scores.shape[1] != width:
        raise InputError(
            f"inverse_transform takes the {width:,} columns that transform returns, and got "
            f"{scores.shape[1]:,}. Pass scores, not the original rows."
        )
    out = new_output(scores.shape[0], columns, result_type(scores.dtype))
    matrix = model.axes * (model.spreads[:, None] if whiten else 1.0) * model.scale
    dtype = out.dtype if 1e-25 < np.abs(matrix).max(initial=1.0) < 1e25 else DOUBLE
    matrix, mean = matrix.astype(dtype), model.mean.value().astype(dtype)
    rotation = model.axes.T.astype(dtype) if whiten == "zca" else None

    def work(blocks: Blocks) -> bool:
        finite = True
        for rows, block in blocks:
            whitened = block if rotation is None else block @ rotation
            rebuilt = np.matmul(whitened, matrix, out=out[rows])
            rebuilt += mean
            finite &= bool(np.isfinite(rebuilt[:, 0].sum()))
        return finite

    lines = max(128, 2**17 // columns)  # the block that must stay in cache is the output's
    operations = 2 * columns + 16 * columns / width
    if not all(scores.scan(work, Origin(), dtype, operations=operations, lines=(lines, lines))):
        scores.require_finite(allow_nan=allow_nan)
    return out


def map_split_rows(
    model: Model, source: Source, summary: Callable[[Array, Array], Array], *, allow_nan: bool
) -> Array:
    """`summary(scores, misses)` for each row, in units of the model's total standard deviation.

    A miss is the row's squared distance from the model's real axes.
    """
    origin, remainder = origin_near(model.mean, source, _column_lengths(model))
    factors = (1.0 if origin.unit is None else origin.unit) / model.scale / model.total_spread
    axes = model.axes[model.spreads > 0]
    parts: dict[int, Array] = {}

    def work(blocks: Blocks) -> None:
        for rows, block in blocks:
            block -= remainder
            block *= factors
            scores = block @ axes.T
            block -= scores @ axes
            parts[rows.start] = summary(scores, np.einsum("ij,ij->i", block, block))

    source.scan(work, origin, DOUBLE, operations=4 * len(axes), lines=(128, 4096), writable=True)
    results = np.concatenate([parts[start] for start in sorted(parts)])
    if not np.isfinite(results).all():
        source.require_finite(allow_nan=allow_nan)
    return results


def reconstruction_error(model: Model, source: Source, *, allow_nan: bool) -> float:
    """The squared projection error over the squared distance from the training mean."""

    def summary(scores: Array, misses: Array) -> Array:
        return np.column_stack([misses, np.einsum("ij,ij->i", scores, scores)])

    parts = map_split_rows(model, source, summary, allow_nan=allow_nan)
    if np.isnan(parts).all():
        return np.nan
    missed, kept = np.nansum(parts, axis=0)
    return float(missed / (missed + kept)) if missed else 0.0
