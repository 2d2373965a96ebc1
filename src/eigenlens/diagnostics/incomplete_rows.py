"""T² and Q of rows with missing cells, on the scale of complete rows.

An imputed cell agrees with the model, so an incomplete row's statistics have fewer degrees of
freedom. Each is replaced by the value that a complete row would exceed as rarely.
"""

from collections.abc import Iterator

import numpy as np

from eigenlens.data.blockwise import DENSE_CELLS
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.diagnostics.statistics import row_statistics
from eigenlens.engine.conditional import batches, half_covariances
from eigenlens.engine.imputer import DIRECT_CELLS, Imputer
from eigenlens.engine.model import Model
from eigenlens.engine.standard_units import standard_imputer
from eigenlens.support.precision import Array
from eigenlens.support.threads import slices

_LEAST_SHARE = 0.1  # of a statistic's mean; a floor, so that very sparse rows are seldom flagged


def least_known(columns: int) -> int:
    """Return the number of known cells that a row needs to be checked."""
    return max(min(2, columns), -(-columns // 3))


def dense_batches(rows: Array, source: Source) -> Iterator[Array]:
    return (rows[part] for part in slices(0, len(rows), DENSE_CELLS // source.shape[1] + 1))


def imputed_statistics(
    model: Model,
    source: Source,
    leading: int = 0,
    *,
    missing: str,
    least: int = 1,
    compact: bool = False,
) -> Array:
    """Return `row_statistics`. If `missing` is "impute", rows with `least` cells get them too."""
    lines = row_statistics(model, source, leading, allow_nan=missing != "error", compact=compact)
    if missing != "impute" or not np.isnan(lines[0].max(initial=0)):
        return lines
    for incomplete in dense_batches(np.flatnonzero(np.isnan(lines[0])), source):
        rows = source.take_rows(incomplete)
        is_missing = np.isnan(rows.read(Origin()))
        own = row_statistics(model, model.any_imputer().impute(rows), leading)
        own[:2] = _equivalents(own[:2], *_expectations(model, is_missing))
        own[:, source.shape[1] - is_missing.sum(axis=1) < least] = np.nan
        lines[:, incomplete] = own
    return lines


def _equivalents(statistics: Array, means: Array, freedom: Array, shares: Array) -> Array:
    """Match the quantiles of two scaled chi-squares, by Wilson and Hilferty's cube root.

    `means` and `freedom` are a complete row's, and `shares` the part of them that each row has.
    """
    means, freedom = np.maximum(means, 1e-300)[:, None], freedom[:, None]
    shares = shares.clip(_LEAST_SHARE, 1)
    whole, own = 2 / (9 * freedom), 2 / (9 * np.maximum(freedom * shares, 1))
    with np.errstate(over="ignore"):
        normal = (np.cbrt(statistics / (means * shares)) - 1 + own) / np.sqrt(own)
        equivalents = means * np.maximum(1 - whole + normal * np.sqrt(whole), 0) ** 3
    return np.where(means > 1e-300, equivalents, statistics)


def _expectations(model: Model, is_missing: Array) -> tuple[Array, Array, Array]:
    """Return the means and degrees of freedom of T² and Q, and each row's share of both."""
    axes = model.subspace
    real, columns = axes.sdev > 0, is_missing.shape[1]
    components, variances = axes.components[real], axes.ratios[real]
    means = np.array([len(components), axes.dropped_ratio])
    if columns > DIRECT_CELLS:  # residuals are then about independent, and scores precise
        residuals = np.square(model.column_sdev / model.total_sdev) - variances @ np.square(
            components
        )
        residuals = np.maximum(residuals, 1e-100)
        known = columns - is_missing.sum(axis=1)
        shares = [known / max(len(components), 1), 1 - is_missing @ residuals / residuals.sum()]
        freedom = [max(len(components), 1), residuals.sum() ** 2 / (residuals @ residuals)]
        return means, np.array(freedom), np.array(shares)
    imputer = standard_imputer(model)
    units = imputer.scale * (imputer.noise or 1.0) * (model.column_sdev > 0)
    forms = np.array(
        [components.T / variances @ components, np.eye(columns) - components.T @ components]
    )
    forms *= units * units[:, None]
    products = forms @ np.linalg.inv(imputer.precision[:-1, :-1] + 1e-15 * np.eye(columns))
    totals = np.maximum(np.trace(products, axis1=1, axis2=2), 1e-100)
    freedom = totals**2 / np.maximum(
        np.einsum("sij,sji->s", products, products), totals**2 / columns
    )
    shares = 1 - _unknown_parts(imputer, forms, is_missing) / totals[:, None]
    return means, np.maximum(freedom, 1), shares


def _unknown_parts(imputer: Imputer, forms: Array, is_missing: Array) -> Array:
    """Return the mean of each quadratic form over the errors of each row's imputed cells."""
    parts = np.zeros((len(forms), len(is_missing)))
    flat = np.pad(forms, ((0, 0), (0, 1), (0, 1))).reshape(len(forms), -1)
    for batch in batches(np.where(is_missing, np.nan, 0.0)):
        pairs = batch.pairs()
        errors = half_covariances(batch.impute(imputer.precision, pairs))
        parts[:, batch.rows] = 2 * np.einsum("sabn,abn->sn", flat.take(pairs, axis=1), errors)
    return parts
