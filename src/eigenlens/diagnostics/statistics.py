"""Hotelling's T² and the residual Q of each row, and each column's contribution to them."""

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.engine.model import Model
from eigenlens.engine.projection import frame_of
from eigenlens.engine.residuals import split_rows
from eigenlens.engine.standard_units import standard_imputer
from eigenlens.support.precision import DOUBLE, SINGLE, Array, DType

NAMES = ("T2", "Q")
_ROUGH_CELLS = 2**17
_ROUGH_SHARE = 1e-4  # of the variance; float32 sums resolve a smaller part only to a percent


def row_statistics(
    model: Model,
    source: Source,
    leading: int = 0,
    *,
    allow_nan: bool = True,
    exactly: bool = False,
    compact: bool = False,
) -> Array:
    """Return rows of T², Q and the `leading` scores, in units of the total standard deviation.

    A row with a missing cell gets NaN. Unless `exactly`, a large table gets about four digits,
    which with `compact` stay in float32.
    """
    if (axes := model.subspace) is not model:
        lines = row_statistics(axes, source, len(axes.sdev), allow_nan=allow_nan, exactly=exactly)
        return np.vstack([lines[:2], model.score_weights[:leading] @ axes.components.T @ lines[2:]])
    frame = frame_of(model, source)
    ratios = model.ratios[model.sdev > 0]
    dropped = model.dropped_ratio
    complete = len(ratios) == source.shape[1]
    known = min(leading, len(ratios))

    def measured(dtype: DType, *, roughly: bool) -> tuple[Array, bool]:
        out = np.zeros((2 + leading, source.shape[0]), dtype)

        def store(rows: slice, scores: Array, residuals: Array) -> None:
            out[2 : 2 + known, rows] = scores[:, :known].T
            out[0, rows] = np.square(scores, out=scores) @ (1 / ratios).astype(scores.dtype)
            out[1, rows] = 0 * residuals if complete else residuals

        split_rows(source, frame, store, roughly=roughly)
        return out, bool(np.isfinite(out[:2].max(initial=0)))

    if (
        not exactly
        and source.kind == "dense"
        and source.shape[0] * source.shape[1] > _ROUGH_CELLS
        and ratios.min(initial=1.0) > _ROUGH_SHARE**2
        and (complete or dropped > 10 * _ROUGH_SHARE)
        and frame.suits_single()
    ):
        out, is_finite = measured(SINGLE if compact else DOUBLE, roughly=True)
        if is_finite:
            return out
    out, is_finite = measured(DOUBLE, roughly=False)
    if not is_finite:
        finite = source.require_finite(allow_nan=allow_nan)
        out[:2, finite] = np.nan_to_num(out[:2, finite], nan=np.inf, posinf=np.inf)  # overflow
        out[:, ~finite] = np.nan
    return out


def contributions(model: Model, cells: Array, by_residual: Array, fitted: Array | bool) -> Array:
    """Return each column's contribution to T², or to Q where `by_residual`, for standardised rows.

    A fault in one column smears over the residuals of correlated columns. So contributions to Q
    are reconstruction-based, unless the reconstructed cell would be more extreme than the real one.
    `fitted` says which rows were used in the fit. A missing value contributes nothing.
    """
    model = model.subspace
    real = model.sdev > 0
    components, ratios = model.components[real], model.ratios[real]
    missing = np.isnan(cells)
    if missing.any():
        cells = standard_imputer(model).impute(Source(cells.clip(-1e150, 1e150))).values
    cells = np.nan_to_num(cells)
    sizes = np.maximum(np.abs(cells).max(axis=1, keepdims=True), 1e-300)
    cells = cells / sizes
    scores = cells @ components.T
    parts = (scores / ratios) @ components
    rows = np.flatnonzero(by_residual)
    dropped = model.dropped_ratio or 1e-12 * ratios.min(initial=1.0)
    noise = dropped / max(components.shape[1] - len(components), 1)
    # In wide data a fitted row's residual lies among few directions, each with much variance.
    own_noise = dropped / max(min(components.shape[1], model.count - 1) - len(components), 1)
    noises = np.where(np.broadcast_to(fitted, len(cells))[rows], own_noise, noise)
    squares = np.square(components)
    precisions = np.maximum(1 - squares.sum(axis=0), 1e-15) + (noise / ratios) @ squares
    errors = cells[rows] - scores[rows] @ components + noises[:, None] * parts[rows]
    usual = 3 * model.column_sdev / model.total_sdev / sizes[rows]
    is_plausible = np.abs(cells[rows] - errors / precisions) <= np.maximum(
        np.abs(cells[rows]), usual
    )
    parts *= cells
    parts[rows] = np.square(errors) / np.where(is_plausible, precisions, 1)
    parts[missing] = 0
    return np.maximum(parts, 0, out=parts)
