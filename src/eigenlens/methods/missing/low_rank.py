"""Fit a table with missing values under a model of low rank plus noise."""

from dataclasses import replace

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.engine.divisors import divisors
from eigenlens.engine.model import Model
from eigenlens.engine.rank_target import rank_target
from eigenlens.methods import classical
from eigenlens.methods.assembly import Fit
from eigenlens.methods.missing.factors import fitted_factors
from eigenlens.methods.missing.reader import Reader, Table
from eigenlens.methods.settings import Settings
from eigenlens.methods.training_rows import weighted_moments
from eigenlens.support.precision import Array, norm
from eigenlens.support.threads import serial_blas

_SAMPLED = 3000  # known cells of each column, on which the model is fitted


def fit(table: Table, reader: Reader, given: object, settings: Settings, *, tall: bool) -> Fit:
    """Impute by a factor model, then fit. `tall` says that the covariance matrix can be formed."""
    known, varying = table.known, reader.varying
    sample = reader.sample(table.data, table.weights, table.sample_share(_SAMPLED))
    if not settings.resampled:
        table.require_linked(sample)
    with serial_blas(False):
        factors = fitted_factors(sample.cells, sample.weights, reader.variances)
    del sample
    factors = factors.shrunk(known.cells[varying], known.rows)
    components, signal = factors.whitened()
    imputer = reader.imputer(
        factors.mean, np.sqrt(factors.noise), components, np.sqrt(1 + signal), 1.0
    )
    imputed = table.data.through(imputer.impute, table.data.columns)
    drop = known.empty_rows > 0 or given is not None  # an empty row may weigh nothing
    moments = weighted_moments(imputed, given, settings.wanted(pairs=tall), drop=drop)
    # With so many columns, the uncertainty of a row's scores is negligible beside the noise.
    added = np.zeros(len(known.cells))
    added[varying] = (
        imputer.scale[varying] * np.sqrt((1 - known.weight / known.total).clip(0))[varying]
    )
    own = moments.rows * np.square(added / moments.in_data_units(np.ones(len(added))))
    moments = moments._replace(squares=moments.squares + own)
    if moments.scatter is not None:
        found = classical.fit_moments(
            moments._replace(scatter=moments.scatter + np.diag(own)), settings
        )
    else:
        if isinstance(settings.scale, str):
            settings = settings._replace(scale=divisors(settings.scale, moments, settings.ddof))
        found = _with_added_variance(imputed, given, settings._replace(drop=drop), added)
    form = f"rank {len(components)} plus noise"
    return found.imputed(imputer, form, factors.iterations, factors.converged)


def _with_added_variance(imputed: Data, weights: object, settings: Settings, added: Array) -> Fit:
    """Fit the imputed table, whose columns lack independent noise of standard deviation `added`."""
    wanted = settings.n_components
    share = rank_target(wanted, (None, len(added))).share
    while True:
        found = classical.fit(imputed, weights, settings)
        kept, rank = len(found.model.sdev), found.moments.weights.rows - settings.center
        model = _corrected(found.model, added, rank)
        count = kept if share is None else model.count_for(share)
        if count <= kept or kept >= min(rank, len(added)):
            break
        settings = settings._replace(n_components=min(2 * count, rank, len(added)))
    product = _corrected_product(found, model)
    return found._replace(model=model.truncated(min(count, kept)), product=product)


def _corrected(model: Model, added: Array, rank: int) -> Model:
    """Return the model with independent noise of standard deviation `added` in each column.

    A wide table's `rank` cannot grow, so its components also share the noise outside their span.
    """
    total = model.total_sdev
    noise = np.square(added / model.scale / total) * model.count / (model.count - model.ddof)
    columns = int(np.count_nonzero(model.column_sdev))
    rank = min(rank, columns)
    kept = min(len(model.sdev), rank)
    along = np.square(model.components[:kept]) @ noise
    elsewhere = max(noise.sum() - along.sum(), 0.0)
    outside = elsewhere * (columns - rank) / max(columns - kept, 1)
    variances = model.ratios
    variances[:kept] += along + outside / rank
    order = np.argsort(-variances, kind="stable")
    dropped = max(elsewhere - outside * kept / rank, 0.0) * (kept < rank)
    return replace(
        model,
        components=model.components[order],
        sdev=total * np.sqrt(variances[order]),
        dropped_sdev=norm(np.array([model.dropped_sdev, total * dropped**0.5])),
        column_sdev=np.hypot(model.column_sdev, total * np.sqrt(noise)),
    )


def _corrected_product(found: Fit, model: Model) -> Array | None:
    """Return the expected Gram matrix. A covariance matrix this large is not worth a copy."""
    gram = found.product
    if gram is None or found.plan.route != "gram":
        return None
    size, gain = len(gram), (model.total_sdev / found.model.total_sdev) ** 2 - 1
    return gram + (np.eye(size) - 1 / size) * (gain * np.trace(gram) / (size - 1))
