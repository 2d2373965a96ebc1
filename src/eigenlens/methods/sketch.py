"""Rough leading loadings of a large table, from a few passes, by which k is chosen cheaply.

Exact components inside the noise take hundreds of passes, only to be dropped.
"""

from collections.abc import Iterator

import numpy as np

from eigenlens.data.chunked import Data
from eigenlens.engine.divisors import divisors
from eigenlens.engine.noise_floor import count_and_reach
from eigenlens.engine.operator import Operator
from eigenlens.errors import NonFiniteError
from eigenlens.methods.settings import Settings
from eigenlens.methods.training_rows import gathered, moments_of
from eigenlens.support import progress
from eigenlens.support.linalg import descending_eigh, extend_basis
from eigenlens.support.precision import DOUBLE, SINGLE, Array, DType, result_type
from eigenlens.support.threads import serial_blas

_WIDTH = 16
_LEAST, _MOST = 4, 13  # passes; the last holds twice the most components that "auto" keeps
_RESOLVED = {SINGLE: 1e-5, DOUBLE: 1e-12}  # of the largest variance


def sketched_count(data: Data, weights: Array | None, settings: Settings) -> int | None:
    """Return how many components stand above noise, or None if a sketch cannot tell.

    It cannot where they are many, where values are missing, or where rounding hides the noise.
    """
    progress.begin("Choosing k", None)
    job = gathered(data, weights, settings._replace(n_components=1))
    dtype = result_type(job.data.dtype)
    with serial_blas(), np.errstate(under="ignore"):
        try:
            moments = moments_of(job.data, job.weights, dtype, settings.wanted(pairs=False))
        except NonFiniteError:
            return None
        scale = divisors(settings.scale, moments, settings.ddof)
        own = job.weights or moments.weights
        operator = Operator(job.data, own, moments, scale, center=True, transposed=False)
        if operator.rank_bound <= 2 * _WIDTH * _MOST:
            return None
        rows = own.rows if weights is None else weights.sum() ** 2 / (weights @ weights)
        for loadings in _sketches(operator, dtype if operator.suits_single() else DOUBLE):
            most = len(loadings) // 2
            count, reach = count_and_reach(loadings, operator.column_sizes, rows, most)
            if reach <= most:
                return count
            if reach > min(len(loadings) - _WIDTH / 2, _WIDTH * _MOST / 2):
                break  # no noise is in sight, or none that the last pass could confirm
    return None


def _sketches(operator: Operator, dtype: DType) -> Iterator[Array]:
    """Yield the loadings in a growing block Krylov space, while rounding leaves them clear."""
    random = np.random.default_rng(0)
    basis = products = np.empty((0, operator.size))
    block = random.standard_normal((_WIDTH, operator.size))
    for passes in range(1, _MOST + 1):
        block = extend_basis(basis, block, random)
        basis = np.vstack([basis, block])
        block = operator.sweep(block, dtype, returns=True).returns
        products = np.vstack([products, block])
        variances, mixtures = descending_eigh(products @ basis.T)
        if variances[-1] < _RESOLVED[dtype] * variances[0]:
            if dtype == SINGLE:
                yield from _sketches(operator, DOUBLE)
            return
        if passes >= _LEAST:
            # Nyström's form: each column's covariance with unit scores, so none is overdrawn.
            yield operator.expand(mixtures / np.sqrt(variances)[:, None] @ products)
