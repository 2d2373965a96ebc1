"""Probabilistic PCA (Tipping and Bishop, 1999), in the data's own units.

The model is a Gaussian with the fitted variance along each component and one noise variance in all
other directions. Where that is 0, the Gaussian lives on the subspace of the non-null components.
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
        return _spectral_matrix(model, model.sdev, model.noise_sdev, model.scale)


def precision_matrix(model: Model) -> Array:
    """Return the inverse of the covariance matrix, or if singular, that within its subspace."""
    inverses = np.divide(1, model.sdev, out=np.zeros(len(model.sdev)), where=model.sdev > 0)
    noise = 1 / model.noise_sdev if model.noise_sdev else 0.0
    with np.errstate(over="ignore"):
        return _spectral_matrix(model, inverses, noise, 1 / model.scale)


def _spectral_matrix(model: Model, roots: Array, noise_root: float, factors: Array) -> Array:
    """Return the matrix with eigenvalues `roots²`, then `noise_root²`, scaled by `factors`."""
    columns = model.components.shape[1]
    matrix = new_output(columns, columns, model.components.dtype)
    size = max(roots.max(initial=0.0), noise_root)
    noise = (noise_root / size) ** 2
    np.matmul(model.components.T * ((roots / size) ** 2 - noise), model.components, out=matrix)
    matrix.flat[:: columns + 1] += noise
    matrix *= factors * size
    matrix *= factors[:, None] * size
    return matrix.astype(model.dtype, copy=False)


def log_likelihoods(model: Model, source: Source, *, allow_nan: bool) -> Array:
    total = model.total_sdev
    sdev = model.sdev[model.sdev > 0] / total
    noise = model.noise_sdev / total
    columns = model.components.shape[1]
    dimensions = columns if noise else len(sdev)
    log_volume = np.log(sdev).sum() + dimensions * (math.log(total) + math.log(math.tau) / 2)
    if noise:
        log_volume += (columns - len(sdev)) * math.log(noise)
    if dimensions == columns:
        log_volume += np.log(model.scale).sum()
    else:
        stretched = model.components[: len(sdev)] * model.scale
        log_volume += np.log(np.linalg.svd(stretched, compute_uv=False)).sum()
    off_subspace = CONTRACTS[model.dtype].variance

    def summary(scores: Array, q: Array) -> Array:
        distances = np.square(scores / sdev).sum(axis=1)
        if noise:
            distances += q / noise**2
        elif dimensions < columns:
            distances[q > off_subspace] = np.inf
        return np.asarray(-distances / 2 - log_volume)

    each = map_split_rows(model, source, summary, allow_nan=allow_nan)
    return each.astype(result_type(source.dtype), copy=False)


def summed_log_likelihoods(model: Model, source: Source, *, allow_nan: bool) -> Array:
    """Return the summed log-likelihood of the complete rows, and their number."""
    each = log_likelihoods(model, source, allow_nan=allow_nan)
    return np.array([np.nansum(each, dtype=float), np.count_nonzero(~np.isnan(each))])
