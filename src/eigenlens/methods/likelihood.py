"""Probabilistic PCA (Tipping and Bishop, 1999), in the data's own units.

The model is a Gaussian with the fitted variance along each axis and one noise variance in all
other directions. Where that is 0, the Gaussian lives on the subspace of the real axes.
"""

import math

import numpy as np

from eigenlens.data.dense import Source
from eigenlens.engine.model import Model
from eigenlens.engine.projection import map_split_rows
from eigenlens.support.memory import new_output
from eigenlens.support.precision import CONTRACTS, Array, result_type


def covariance_matrix(model: Model) -> Array:
    with np.errstate(over="ignore"):
        return _spectral_matrix(model, model.spreads, model.noise_spread, model.scale)


def precision_matrix(model: Model) -> Array:
    """The inverse of the covariance matrix; where that is singular, its inverse on the axes."""
    inverses = np.divide(
        1, model.spreads, out=np.zeros(len(model.spreads)), where=model.spreads > 0
    )
    noise = 1 / model.noise_spread if model.noise_spread else 0.0
    with np.errstate(over="ignore"):
        return _spectral_matrix(model, inverses, noise, 1 / model.scale)


def _spectral_matrix(model: Model, roots: Array, noise_root: float, factors: Array) -> Array:
    """Eigenvalues `roots²` on the axes and `noise_root²` elsewhere, between column factors."""
    columns = model.axes.shape[1]
    matrix = new_output(columns, columns, model.axes.dtype)
    size = max(roots.max(initial=0.0), noise_root)
    noise = (noise_root / size) ** 2
    np.matmul(model.axes.T * ((roots / size) ** 2 - noise), model.axes, out=matrix)
    matrix.flat[:: columns + 1] += noise
    matrix *= factors * size
    matrix *= factors[:, None] * size
    return matrix.astype(model.dtype, copy=False)


def log_likelihoods(model: Model, source: Source, *, allow_nan: bool) -> Array:
    total = model.total_spread
    spreads = model.spreads[model.spreads > 0] / total
    noise = model.noise_spread / total
    columns = model.axes.shape[1]
    dimensions = columns if noise else len(spreads)
    log_volume = np.log(spreads).sum() + dimensions * (math.log(total) + math.log(math.tau) / 2)
    if noise:
        log_volume += (columns - len(spreads)) * math.log(noise)
    if dimensions == columns:
        log_volume += np.log(model.scale).sum()
    else:
        stretched = model.axes[: len(spreads)] * model.scale
        log_volume += np.log(np.linalg.svd(stretched, compute_uv=False)).sum()
    off_subspace = CONTRACTS[model.dtype].variance

    def summary(scores: Array, misses: Array) -> Array:
        distances = np.square(scores / spreads).sum(axis=1)
        if noise:
            distances += misses / noise**2
        elif dimensions < columns:
            distances[misses > off_subspace] = np.inf
        return np.asarray(-distances / 2 - log_volume)

    each = map_split_rows(model, source, summary, allow_nan=allow_nan)
    return each.astype(result_type(source.dtype), copy=False)


def summed_log_likelihoods(model: Model, source: Source, *, allow_nan: bool) -> Array:
    """The sum over the complete rows, and their number."""
    each = log_likelihoods(model, source, allow_nan=allow_nan)
    return np.array([np.nansum(each, dtype=float), np.count_nonzero(~np.isnan(each))])
