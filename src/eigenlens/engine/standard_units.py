"""A table in a model's own terms: imputed, centred and scaled."""

from functools import partial

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.data.dense import Source
from eigenlens.engine.imputer import Imputer
from eigenlens.engine.model import Model
from eigenlens.engine.moments import Point
from eigenlens.engine.projection import frame_of
from eigenlens.support.precision import Array


def imputed_view(model: Model, data: Data) -> Data:
    """Return the training rows, imputed as in the fit. A row with no value at all stays NaN."""
    return (
        data if model.imputer is None else data.through(partial(imputed_block, model), data.columns)
    )


def imputed_block(model: Model, source: Source) -> Source:
    complete = source.require_finite(allow_nan=True).all()
    return source if complete else model.any_imputer().impute(source)


def standardised(model: Model, source: Source) -> Array:
    """Return dense rows, centred and scaled, in units of the model's total standard deviation."""
    frame = frame_of(model, source)
    cells = source.read(frame.origin)
    with np.errstate(over="ignore"):
        cells -= frame.offset
        cells *= frame.factors
    return cells


def standard_imputer(model: Model) -> Imputer:
    """Return the model that imputes, for cells that come from `standardised`."""
    imputer, total = model.any_imputer(), model.total_sdev
    drift = (imputer.mean.shift - model.mean.shift) + (
        imputer.mean.remainder - model.mean.remainder
    )
    size = float(imputer.sdev[0]) if len(imputer.sdev) else imputer.noise or 1.0
    return Imputer(
        Point(drift / model.scale / total, np.zeros(len(drift))),
        imputer.scale / model.scale * (size / total),
        imputer.components,
        imputer.sdev / size,
        imputer.noise / size,
    )
