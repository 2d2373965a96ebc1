"""Fit a table with missing values under a full covariance matrix."""

import numpy as np

from eigenlens.engine.known_cells import Known
from eigenlens.methods import classical
from eigenlens.methods.assembly import Fit
from eigenlens.methods.missing import em
from eigenlens.methods.missing.expectation import Nesting, Rows, Sums
from eigenlens.methods.missing.reader import SAMPLE_CELLS, Reader, Table
from eigenlens.methods.settings import Settings
from eigenlens.support.linalg import descending_eigh
from eigenlens.support.precision import Array

_CONVERGED = 0.02  # the remaining change in the covariance matrix, in its standard errors
_CLOSE_ENOUGH = 0.4  # the same, where a pass over all rows is costly
_CHEAP_CELLS = 2 * 10**6  # up to which every iteration takes every row
_WORTH_SAMPLING = 0.3  # of the rows
_SAMPLED = 1000  # known cells of each column, at least
_LEAST_VARIANCE = 1e-14  # of the correlation matrix's eigenvalues


def fit(table: Table, reader: Reader, settings: Settings) -> Fit:
    known, varying = table.known, reader.varying
    moments, sums, iterations, converged = _estimate(table, reader, settings)
    mean, covariance = em.mean_and_covariance(sums.second_moments())
    scatter = np.zeros((len(known.cells),) * 2)
    scatter[np.ix_(varying, varying)] = covariance * known.rows
    expected = reader.known._replace(
        remainder=reader.expanded(mean, reader.known.remainder),
        squares=scatter.diagonal().copy(),
        scatter=scatter,
    )
    mean, covariance = em.mean_and_covariance(moments)
    scale = np.sqrt(covariance.diagonal())
    values, components = descending_eigh(covariance / scale / scale[:, None])
    sdev = np.sqrt(np.maximum(values, _LEAST_VARIANCE))
    imputer = reader.imputer(mean, scale, components, sdev, float(sdev[-1]))
    found = classical.fit_moments(expected, settings)
    imputed = found.imputed(imputer, "a full covariance matrix", iterations, converged)
    # The pseudo-rows steady the estimate as real ones would.
    return imputed._replace(coverage=1 - (1 - known.pair_coverage) * (1 - _prior(known) / 2))


def _prior(known: Known) -> float:
    """Return the prior's pseudo-rows for each real row: more where complete pairs are scarce."""
    columns, count = int(np.count_nonzero(known.sdev)), max(known.rows, known.total)
    return min(max(8 * columns**2 / (count * known.pair_coverage), 1), 2 * columns, count) / count


def _estimate(table: Table, reader: Reader, settings: Settings) -> em.Estimate:
    known, (data, weights, complete), varying = table.known, table.held, reader.varying
    columns, count, prior = len(varying), max(known.rows, known.total), _prior(known)
    products = 0.0 if complete is None else reader.products_of(complete)
    start = em.second_moments(reader.known.remainder[varying], np.diag(reader.variances))

    # A sample of this size leaves about the error that is allowed after one pass over all rows.
    cells = max(_SAMPLED, 2 * known.missing.sum() ** 0.5 / _CLOSE_ENOUGH)
    share = table.sample_share(cells)
    size = data.count_rows() * columns
    if size <= _CHEAP_CELLS or (size <= SAMPLE_CELLS and share > _WORTH_SAMPLING):
        share = 1.0
    sample = reader.sample(data, weights, share)
    if complete is None and not settings.resampled:
        table.require_linked(sample)
    nesting = Nesting.of(np.isnan(sample.cells))
    rows = Rows.of(nesting, sample.cells, sample.weights / share)
    of_sample = rows._replace(complete=rows.complete + products).expected
    del sample

    def of_all(precision: Array) -> Sums:
        if share == 1:
            return of_sample(precision)
        sums = reader.expected(data, weights, nesting, precision)
        sums.products[0] += products
        return sums

    if share == 1:
        found = em.estimate(of_all, nesting, start, prior, _CONVERGED / known.rows**0.5)
    else:
        found = em.estimate(of_sample, nesting, start, prior, _CLOSE_ENOUGH / cells**0.5)
        likeness = min((known.missing.sum() / known.rows / cells) ** 0.5 / 2, 1)
        tolerance = _CLOSE_ENOUGH / known.rows**0.5
        found = em.refined(found, of_all, of_sample, nesting, prior, tolerance, likeness)
    if known.weight[varying].min() >= em.RARE * known.total:
        return found
    moments = em.shrunk(found.moments, known.weight[varying] * count / known.total, count)
    return found._replace(moments=moments, sums=of_all(em.precision_of(moments)))
