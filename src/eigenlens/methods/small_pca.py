"""PCA of a small, tall array in one product, where planning would cost most of the time."""

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin, long_integer_shift
from eigenlens.data.weights import Weights
from eigenlens.engine.divisors import divisors
from eigenlens.engine.moment_pass import SAFE_SQUARES, near_zero
from eigenlens.engine.moments import Moments
from eigenlens.engine.solvers.planner import Plan
from eigenlens.methods.assembly import SUBTRACTION_LIMIT, Fit, assemble
from eigenlens.methods.settings import Settings
from eigenlens.support.linalg import descending_eigh
from eigenlens.support.precision import CONTRACTS, DOUBLE, PRODUCT_NOISE, Array, result_type

_MOST_CELLS = 2**18
_MOST_COLUMNS = 128
_COPY_IS_FREE = 2**15  # cells
_ONES = np.ones(4096)  # a slice of these takes a tenth of the time of new ones
_REASON = "the table is small, with more rows than columns, so the covariance matrix is the smaller"
_PLANS = [
    Plan("covariance", _REASON, "float64", passes, PRODUCT_NOISE[DOUBLE]) for passes in (1, 2, 3)
]


def fit_small(source: Source, settings: Settings) -> Fit | None:
    """Fit the table, or return None to leave it to the planner if it needs any repair or error."""
    cells, (rows, columns) = source.values, source.shape
    if not (
        type(cells) is np.ndarray
        and columns < rows
        and columns <= _MOST_COLUMNS
        and cells.size <= _MOST_CELLS
        and cells.itemsize <= 8
        and settings.center
        and settings.route == "auto"
        and (settings.scale is None or settings.scales_by("std"))
        and not settings.drop
    ):
        return None
    weights = Weights(rows, rows)
    target = settings.target(source.shape, weights)
    if target.rule or not target.count:
        return None
    with np.errstate(all="ignore"):
        moments, uncentred, passes = _moments(cells, weights)
        squares, matrix = moments.squares, moments.scatter
        assert matrix is not None
        listed, (low, high) = squares.tolist(), SAFE_SQUARES[DOUBLE]
        live = [at for at, each in enumerate(listed) if each > low * rows]
        total = sum(listed)
        if not (live and total < high and len(live) + listed.count(0) == columns):
            return None
        scale = None
        if settings.scale is not None:
            if len(live) < columns:  # an underflow would pass for a constant
                return None
            scale = divisors("std", moments, settings.ddof)
            matrix = matrix / scale / scale[:, None]
            squares, uncentred = matrix.diagonal(), uncentred / scale**2
            total = sum(squares.tolist())
    if len(live) < columns:
        matrix = matrix.take(live, 0).take(live, 1)
    values, vectors = descending_eigh(matrix)
    count = target.needed(values, total, CONTRACTS[result_type(cells.dtype)])
    if count > len(live):
        return None
    kept = values[:count].tolist()
    dropped = total - sum(kept) if count < len(live) else 0.0
    if PRODUCT_NOISE[DOUBLE] * sum(uncentred.tolist()) > CONTRACTS[DOUBLE].variance * kept[-1] or (
        count < len(live) and dropped <= SUBTRACTION_LIMIT[DOUBLE] * total
    ):
        return None
    if len(live) < columns:
        components = np.zeros((count, columns))
        components[:, live] = vectors[:count]
    else:
        components = vectors[:count].copy()
    model = assemble(
        moments, scale, settings, components, np.sqrt(values[:count]), dropped, np.sqrt(squares)
    )
    return Fit(model, _PLANS[passes - 1], moments, matrix)


def _moments(cells: Array, weights: Weights) -> tuple[Moments, Array, int]:
    """Return the moments, each column's sum of squares about the shift, and the passes taken.

    `moment_pass.measure` finds the same, but would add two thirds to the time of the fit.
    """
    rows, passes = len(cells), 0
    ones = _ONES[:rows] if rows <= len(_ONES) else np.ones(rows)
    in_place = cells.size > _COPY_IS_FREE and cells.dtype == DOUBLE and cells.flags.forc
    shift = None if in_place else cells[0].astype(DOUBLE)
    while True:
        table, passes = cells if shift is None else cells - shift, passes + 1
        if long_integer_shift(cells.dtype, shift, None) is not None:
            table[:] = np.nan  # the cast lost digits, so the planner must take over
        product, sums = table.T.dot(table), ones.dot(table)
        remainder = sums / float(rows)
        scatter = product - sums[:, None] * remainder
        squares, uncentred = scatter.diagonal(), product.diagonal()
        if shift is None:
            better = None if near_zero(remainder, squares / rows) else cells[0].astype(DOUBLE)
        else:  # the first row may be an outlier
            far = sum(uncentred.tolist()) > 8 * sum(squares.tolist())
            better = shift + remainder if far and passes <= 1 + in_place else None
        if better is None:
            moments = Moments(
                Origin(shift), remainder, squares, scatter, DOUBLE, cells.dtype, rows, weights
            )
            return moments, uncentred, passes
        shift = better
