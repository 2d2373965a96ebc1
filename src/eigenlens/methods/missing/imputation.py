"""Fit a table with missing values, by estimating the covariance that the whole table would have.

That is the covariance of the imputed table, plus the conditional covariance of its imputed cells.
The Gaussian that imputes has a full covariance matrix where the rows can support one at a fair
cost, and is otherwise of low rank plus noise. It does not depend on k, the scale or the solver.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from eigenlens.data.arrays import joined
from eigenlens.data.chunked import BLOCK_BYTES, ChunkedSource, Data
from eigenlens.engine.divisors import divisors
from eigenlens.engine.known_cells import FirstPass, Known, Request
from eigenlens.engine.solvers.planner import ONE_PASS_COLUMNS
from eigenlens.errors import InputError, NonFiniteError
from eigenlens.methods import classical
from eigenlens.methods.assembly import Fit
from eigenlens.methods.missing import full_covariance, low_rank
from eigenlens.methods.missing.reader import Reader, Table
from eigenlens.methods.settings import Settings
from eigenlens.methods.training_rows import gathered
from eigenlens.support.threads import serial_blas

_HELD_BYTES = 2 * BLOCK_BYTES
_NARROW = 128  # columns, up to which a full covariance matrix is always affordable
_AFFORDABLE = (3e7, 0.05)  # limits on `Known.cubes`: absolute, and relative to a complete fit


def fit(data: Data, sample_weight: object, settings: Settings) -> Fit:
    """Fit a table that may have missing values. A complete one costs no more than a plain fit."""
    passes_before = data.passes
    found = _fit_or_scan(data, sample_weight, settings)
    if isinstance(found, Table):
        with serial_blas(), np.errstate(under="ignore"):
            found = _fit_incomplete(found, sample_weight, settings)
    elif data.once or not data.stored:
        return found
    passes = max(data.passes - passes_before, found.plan.passes)
    return found._replace(plan=replace(found.plan, passes=passes))


def in_a_stream(fault: NonFiniteError) -> InputError:
    if not math.isnan(fault.value):
        return fault
    return InputError(
        f"{fault.place} is missing, and imputing it takes more than the one pass that a stream "
        'allows. Give fit a list of blocks or a path, or use missing="drop".'
    )


def _fit_or_scan(data: Data, sample_weight: object, settings: Settings) -> Fit | Table:
    if data.stored and not data.once:
        data, weights, *_ = gathered(data, sample_weight, settings)
        if weights is not None:
            sample_weight = weights.given
        elif data.columns.width <= ONE_PASS_COLUMNS and settings.route in ("auto", "covariance"):
            return _fit_or_scan_chunks(data, settings)
    if isinstance(data, ChunkedSource) or data.starts_finite():
        try:
            return classical.fit(data, sample_weight, settings)
        except NonFiniteError as fault:
            if data.once:
                raise in_a_stream(fault) from None
    data, own = data.weighted(sample_weight)
    known = data.reduce(partial(Known.of, skip_empty=settings.skip_empty), Known.merge, own)
    return Table(data, own, known, (data, own, None))


def _fit_or_scan_chunks(parts: Data, settings: Settings) -> Fit | Table:
    request = Request(settings.streamed(), _HELD_BYTES, settings.skip_empty)
    _, known, accumulator, held = parts.reduce(partial(FirstPass.of, request), FirstPass.merge)
    complete = accumulator and accumulator.moments()
    if known is None:
        assert complete is not None
        return classical.fit_moments(complete, settings, parts)
    known = known if complete is None else Known.of_complete(complete).merge(known)
    return Table(parts, None, known, (*joined(held), complete) if held else (parts, None, None))


def _fit_incomplete(table: Table, sample_weight: object, settings: Settings) -> Fit:
    known, data = table.known, table.data
    if settings.screen is not None:
        settings.screen(known)
    if not (known.cells.all() or settings.skip_empty):
        raise InputError(
            f"Every cell of {data.columns.name(int(known.cells.argmin()))} is missing, so there "
            "is nothing to impute it from. Leave the column out."
        )
    if known.rows < 2:
        raise InputError("Fewer than two rows have a value, and PCA needs two. Give more rows.")
    given = sample_weight if table.weights is None else table.weights.given
    if not known.missing.any():  # only rows that do not count are incomplete
        return classical.fit(data, given, settings._replace(drop=True))._replace(known=known)
    moments, columns = known.moments(), len(known.cells)
    settings.target((known.rows, columns), moments.weights)
    if not known.sdev.any():
        raise classical.no_variance(center=True)
    if settings.scales_by("mad") or settings.scales_by("range"):  # EM gives the other divisors
        scale = divisors(settings.scale, moments, settings.ddof, data, table.weights)
        settings = settings._replace(scale=scale)

    reader = Reader(moments)
    affordable = max(_AFFORDABLE[0], _AFFORDABLE[1] * known.rows * columns**2)
    tall = columns < known.rows and columns <= ONE_PASS_COLUMNS
    if tall and (columns <= _NARROW or known.cubes <= affordable):
        found = full_covariance.fit(table, reader, settings)
    else:
        found = low_rank.fit(table, reader, given, settings, tall=tall)
    model = replace(found.model, n_imputed=int(known.missing.sum()))
    return found._replace(model=model, known=known)
