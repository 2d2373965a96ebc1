"""Correct Q for masking: an outlying cell inflates its column's divisor, so scales to at most √m.

Leave-one-out on the components alone does not undo this, and in a wide table a value of that size
is lost among the other columns' residuals.
"""

from functools import partial

import numpy as np

from eigenlens.data.blockwise import DENSE_CELLS, pieces
from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.data.weights import Weights
from eigenlens.engine.divisors import sdev_power
from eigenlens.engine.model import Model
from eigenlens.engine.moment_pass import extremes
from eigenlens.engine.projection import frame_of
from eigenlens.engine.standard_units import standardised
from eigenlens.support.precision import Array, norm

_FARTHEST = 1e100  # standard deviations; the square of more could overflow
_MOST_CELLS = 8 * DENSE_CELLS  # of the columns that are read again


def masked_q(model: Model, data: Data, weights: Array | None, scale: object) -> Array | None:
    """Return the rise in each row's Q when the columns are scaled without it, or None for none."""
    rows, columns = model.count, len(model.scale)
    kept = np.count_nonzero(model.sdev)
    if not isinstance(scale, str) or scale == "mad" or 2 * columns < rows or kept == columns:
        return None
    # No Gaussian table is likely to have a cell that raises a variance by more than this.
    least = max(2, (100 * rows * columns) ** (2 / (rows - 2)))
    peaks = np.max(list(data.map(partial(_peaks, model))), axis=0)
    sizes = np.where(model.column_sdev > 0, model.column_sdev / model.total_sdev, np.inf)
    with np.errstate(over="ignore"):
        held = np.square(peaks / sizes) * (1 if weights is None else weights.max()) / (rows - 2)
    # A column with missing cells has fewer rows to share its variance.
    suspects = np.flatnonzero(held >= (1 - 1 / least) / (4 if model.n_imputed else 1))
    if len(suspects) == 0:
        return None
    suspects = suspects[np.argsort(-held[suspects])][: int(_MOST_CELLS / rows) + 1]
    read = data.map(lambda block: block.take_columns(suspects).read(Origin()))
    cells = np.concatenate(list(read))
    weights = np.ones(len(cells)) if weights is None else weights
    gains = np.zeros(len(cells))
    for at, column in zip(suspects, cells.T, strict=True):
        known = np.flatnonzero(~np.isnan(column) & (weights > 0))
        values = (column[known] - np.median(column[known])) / model.scale[at] / model.total_sdev
        top = int(np.abs(values).argmax())
        others = np.delete(values, top), np.delete(weights[known], top)
        growth = min(_sdev(values, weights[known]) / (_sdev(*others) or np.inf), _FARTHEST)
        if growth**2 > least:
            if scale == "range":
                growth = min(np.ptp(values) / np.ptp(others[0]), _FARTHEST)
            ratio = growth ** (2 * sdev_power(scale))
            gains[known[top]] += values[top] ** 2 * (ratio - 1) * (1 - kept / columns)
    return gains


def _peaks(model: Model, block: Source) -> Array:
    """Return each column's largest standardised magnitude, among its known cells."""
    frame = frame_of(model, block)
    bounds = extremes(block, Weights.of(None, block.shape[0]), frame.origin)
    with np.errstate(over="ignore"):
        peaks = np.abs(np.array(bounds) - frame.offset).max(axis=0) * frame.factors
    if not np.isnan(peaks).any():
        return peaks
    each = (standardised(model, piece) for _, piece in pieces(block, DENSE_CELLS // len(peaks)))
    return np.max([np.fmax.reduce(np.abs(cells), initial=0.0) for cells in each], axis=0)


def _sdev(values: Array, weights: Array) -> float:
    if not np.ptp(values):
        return 0.0
    return norm((values - np.average(values, 0, weights)) * np.sqrt(weights / weights.sum()))
