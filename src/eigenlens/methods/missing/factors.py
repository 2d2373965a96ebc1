"""Fit a low-rank-plus-noise model to incomplete rows, with a noise variance for each column.

It alternates two regressions, each on the known cells alone: of the rows on the loadings, and of
the columns on the scores. The rank grows while components stand above the noise.
"""

from typing import NamedTuple

import numpy as np

from eigenlens.engine.imputer import Regressions
from eigenlens.methods.missing.em import shrinkage
from eigenlens.support import progress
from eigenlens.support.linalg import descending_eigh, orthonormalise
from eigenlens.support.precision import DOUBLE, SINGLE, Array, DType

MOST_FACTORS = 100
MOST_ITERATIONS = 100
_SPARE = 8  # directions in which further factors are sought
_MARGIN = 1.1  # over the largest variance that noise would give
_CELLS_A_FACTOR = 3  # known ones, in a typical row and a typical column
_POOLED = 4  # pseudo-cells that pull each column's noise towards the median
_LEAST_NOISE = 1e-14  # of a column's variance
_CONVERGED = 0.1  # the remaining change in an imputed value, in noise standard deviations


class Factors(NamedTuple):
    """Rows are `mean`, plus independent unit scores times `loadings`, plus noise."""

    mean: Array
    loadings: Array
    noise: Array  # variances
    iterations: int
    converged: bool

    def shrunk(self, known: Array, rows: float) -> "Factors":
        """Return the model with the loadings of rare columns shrunk, and their variances kept."""
        signal = np.square(self.loadings).sum(axis=0)
        factors = shrinkage(self.noise / (signal + self.noise), len(self.loadings), known, rows)
        noise = self.noise + (1 - factors**2) * signal
        return self._replace(loadings=self.loadings * factors, noise=noise)

    def whitened(self) -> tuple[Array, Array]:
        """Return the components and their signal variances, with the noise scaled to 1."""
        loadings = self.loadings / np.sqrt(self.noise)
        variances, rotation = descending_eigh(loadings @ loadings.T)
        real = variances > max(1e-8, 1e-13 * variances.max(initial=0.0))
        return orthonormalise(rotation[real] @ loadings), variances[real]


def fitted_factors(cells: Array, weights: Array, variances: Array) -> Factors:
    """Fit the factor model, overwriting `cells`: rows of a table with these column `variances`."""
    cells, weights = _distinct(cells, weights)
    rows, columns = cells.shape
    weights = weights * weights.sum() / (weights @ weights)  # a repeat is no further evidence
    count, roots = weights.sum(), np.sqrt(weights / weights.sum())
    missing = np.isnan(cells)
    nans, nans_by_column = np.flatnonzero(missing), np.flatnonzero(missing.T)
    nan_rows, nan_columns = np.divmod(nans, columns)
    known = np.maximum(count - np.bincount(nan_columns, weights[nan_rows], columns), 1)
    coverage = 1 - len(nans) / cells.size
    most = min(MOST_FACTORS, int(coverage * min(rows - 1, columns) / _CELLS_A_FACTOR + 0.5))
    fullest_row = columns - np.bincount(nan_rows, minlength=rows).min()
    edge = _MARGIN * (known.max() ** 0.5 + fullest_row**0.5) ** 2 / count

    cells.ravel()[nans] = 0
    cells *= roots[:, None]  # a row is its cells, and a 1 for the mean, times this
    mean = roots @ cells * count / known
    cells -= roots[:, None] * mean
    cells.ravel()[nans] = 0
    seen = np.einsum("ij,ij->j", cells, cells) * count / known
    unseen = np.where(2 * seen < variances, variances - seen, 0.0)  # as in a column of rare events
    model = Factors(np.zeros(columns), np.empty((0, columns)), variances, 0, False)
    random, scratch = np.random.default_rng(0), np.empty_like(cells)
    components, rank, last_change = np.empty((0, columns)), 0, np.inf
    imputations = np.zeros(len(nans))
    for iteration in range(1, MOST_ITERATIONS + 1):
        progress.begin(f"Imputing: iteration {iteration}", None)
        np.copyto(scratch, cells)
        scratch.ravel()[nans] = imputations
        spare = min(2 * rank + _SPARE, most) - len(components)
        components = np.vstack([components, random.standard_normal((spare, columns))])
        scores, sizes, components = _leading(
            scratch, roots, model.noise, components, 1 + (spare > 0) + (iteration == 1)
        )
        # At first the noise is taken to be all of the variance, that of the strongest factor too.
        level = 1 - sizes[:1].sum() / (coverage * columns) * (iteration == 1)
        above = int(np.count_nonzero(sizes > edge)) or int((sizes > edge * level).any())
        rank, last_rank = max(rank, above), rank

        # The loadings of a factor are presumed to be of about one size, in standardised columns.
        signal = np.maximum(sizes[:rank] - (1 + columns / count) * coverage, 1e-3 * edge)
        typical = signal * (np.square(components[:rank]) @ (model.noise / variances)) / columns
        ridge = np.zeros((rank + 1, columns))
        ridge[1:] = model.noise / variances / count / typical[:, None]
        basis = np.vstack([roots, scores[:rank]])
        quiet = float(np.sqrt(model.noise / variances).min())
        types = [DOUBLE if quiet < 1e-3 else SINGLE]
        slopes = Regressions(basis, ridge, nans_by_column).solved(
            basis @ cells / np.sqrt(model.noise), 0.3 * _CONVERGED / count**0.5, types
        ) * np.sqrt(model.noise)
        np.subtract(cells, np.matmul(basis.T, slopes, out=scratch), out=scratch)
        scratch.ravel()[nans] = 0
        freedom = np.maximum(known - (1 / (1 + ridge * count / known)).sum(axis=0), 0.5)
        freedom *= np.maximum(1 - np.square(components[:rank]).sum(axis=0) / coverage, 0.1)
        own = np.einsum("ij,ij->j", scratch, scratch) * count / variances
        noise = (own + _POOLED * np.median(own / freedom)) / (freedom + _POOLED)
        noise = variances * np.maximum(noise, _LEAST_NOISE) + unseen
        model = Factors(slopes[0], slopes[1:], noise, iteration, False)

        before, imputations = imputations, _imputed(model, cells, roots, nans, scratch, types)
        moves = np.square(imputations - before) @ (1 / noise[nan_columns])
        change = (moves / max(np.square(roots[nan_rows]).sum(), 1e-300)) ** 0.5
        remaining = change * min(1, 2 * change / last_change) if iteration > 2 else change
        if rank <= _MARGIN * last_rank and remaining <= _CONVERGED:
            return model._replace(mean=mean + model.mean, converged=True)
        last_change = change
    return model._replace(mean=mean + model.mean)


def _distinct(cells: Array, weights: Array) -> tuple[Array, Array]:
    """Merge repeated rows, whose noise would pass for a factor."""
    some = cells[:, :: cells.shape[1] // 64 + 1]
    if len({row.tobytes() for row in some}) == len(cells):
        return cells, weights
    places: dict[bytes, int] = {}
    firsts = [places.setdefault(row.tobytes(), at) for at, row in enumerate(cells)]
    kept = list(places.values())
    return cells[kept], np.bincount(firsts, weights)[kept]


def _leading(
    cells: Array, roots: Array, noise: Array, components: Array, steps: int
) -> tuple[Array, Array, Array]:
    """Return orthonormal scores, variances and components, by whitened subspace iteration."""
    factors = noise**-0.5
    for _ in range(steps):
        images = np.column_stack([roots, cells @ (components * factors).T])
        scores = np.linalg.qr(images)[0].T[1:]  # which centres them
        loadings = scores @ cells * factors
        variances, rotation = descending_eigh(loadings @ loadings.T)
        components = rotation @ loadings
        variances = np.einsum("ij,ij->i", components, components)
        components /= np.sqrt(np.maximum(variances, 1e-300))[:, None]
    return rotation @ scores, variances, components


def _imputed(
    model: Factors, cells: Array, roots: Array, nans: Array, scratch: Array, types: list[DType]
) -> Array:
    """Return the conditional mean of each missing cell."""
    components, signal = model.whitened()
    deviations = np.sqrt(model.noise)
    np.subtract(cells, roots[:, None] * model.mean, out=scratch).ravel()[nans] = 0
    targets = components / deviations @ scratch.T / roots
    scores = Regressions(components, 1 / signal[:, None], nans).solved(
        targets, 0.3 * _CONVERGED, types
    )
    scores = np.vstack([scores * roots, roots])
    return np.matmul(
        scores.T, np.vstack([components * deviations, model.mean]), out=scratch
    ).ravel()[nans]
