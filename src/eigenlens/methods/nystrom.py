"""Kernel PCA within the span of some landmark rows (Nyström's method; Williams and Seeger, 2001).

One pass takes the covariance of the kernel's own columns. It is then turned to an orthonormal
basis of the span, which spares a product of every row with that basis.
"""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np

from eigenlens.data.arrays import as_block, is_sparse
from eigenlens.data.dense import Source
from eigenlens.data.weights import Weights
from eigenlens.engine.kernel_matrix import ROUNDING
from eigenlens.engine.kernels import TILE, Kernel, KernelRows, cells_of, require_finite_kernel
from eigenlens.engine.rank_target import RankTarget
from eigenlens.engine.solvers.planner import Plan
from eigenlens.methods.eigenvectors import with_signs
from eigenlens.methods.kernel_pca import KernelFit, real_count
from eigenlens.support import memory, progress
from eigenlens.support.linalg import descending_eigh
from eigenlens.support.messages import Option
from eigenlens.support.precision import CONTRACTS, DOUBLE, SINGLE, Array, DType
from eigenlens.support.thin_products import multiply
from eigenlens.support.threads import slices

_RESOLVED = 1e-11  # of the landmarks' largest eigenvalue; smaller ones would magnify rounding
_BLOCK_ROWS = 1536
_JUDGED_ROWS = 1000  # whose every pair shows what the landmarks miss
_BYTES_A_CELL = 100  # of the landmarks' matrix, over all its copies


def fit_landmarks(
    kernel: Kernel,
    landmarks: Any,
    sample: Any,
    over_rows: Callable[..., Array],
    target: RankTarget,
    dtype: DType,
    scored: int = 0,
) -> tuple[KernelFit, float, KernelFit | None]:
    """Return the fit and the rows' total weight. `sample` is a random one, to judge it by.

    `over_rows(work, merge)` makes one pass over the training rows. If it is over one unweighted
    block of `scored` rows, the fit may come a second time, with the scores of them all.
    """
    size = landmarks.shape[0]
    memory.require_memory(
        _BYTES_A_CELL * size**2, f"A fit on {size:,} landmarks", "Lower ", Option("landmarks"), "."
    )
    rows = KernelRows(kernel, landmarks)
    inner = rows.matrix(rows.own)
    require_finite_kernel(inner)
    centre = inner.mean(axis=0)
    basis = _basis(inner - centre - centre[:, None] + centre.mean(), np.abs(inner).max() * size)
    quick = _in_single(rows, inner, basis, target) if dtype == SINGLE else rows

    # Beside long rows, the kernel's columns take little room and much time to compute again.
    kept = None
    if scored and size <= 2 * quick.width and memory.fits(2 * scored * size * quick.dtype.itemsize):
        kept = np.empty((scored, size + 2), quick.dtype)
    sums = over_rows(partial(_sums, quick, centre, kept), iadd)
    require_finite_kernel(sums)
    progress.begin("Decomposing", None)
    count, shift = sums[-1, -1], sums[-1, :size] / sums[-1, -1]
    Weights(count, size).divisor(1, round(count))
    covariance = (sums[:size, :size] - count * np.outer(shift, shift)) / (count - 1)
    values, vectors = descending_eigh(basis @ covariance @ basis.T)
    means, diagonal = centre + shift, sums[-1, -2] / count
    mean = 1 / size + (basis @ shift) @ basis
    total = (diagonal - means @ mean) * count / (count - 1)
    magnitude = max(abs(diagonal), np.abs(means).max())
    real = real_count(np.append(values, 0), magnitude, total, target, CONTRACTS[dtype])

    components = vectors[:real] @ basis
    own_scores = components @ (inner - means).T
    components *= np.sign((with_signs(own_scores.copy(), dtype) * own_scores).sum(axis=1))[:, None]
    coefficients = np.column_stack([components.T, mean])
    offsets, points = means @ coefficients, quick.points(sample)
    columns = quick.matrix(points)
    products = columns @ coefficients - offsets
    scores, squares = products[:, :-1], quick.diagonal(points) - 2 * products[:, -1] - offsets[-1]
    reason = f"one pass gives the covariance of the kernel with {size:,} landmarks"
    few = slice(None, None, -(-len(scores) // _JUDGED_ROWS))
    errors = _shortfalls(quick, sample[few], (columns[few] - centre) @ basis.T, scores[few], count)
    plan = Plan("covariance", reason, products=quick.dtype.name, residual=ROUNDING[quick.dtype])
    variances = values[:real]
    errors /= variances + errors
    fit = KernelFit(
        coefficients, offsets, rows.shift, variances, total, scores, squares, plan, errors
    )
    if kept is None:
        return fit, count, None
    products = multiply(kept[:, :-2], coefficients.astype(kept.dtype))
    products = products + (centre.astype(kept.dtype) - means) @ coefficients
    squares = kept[:, -2] - 2 * products[:, -1] - offsets[-1]
    return fit, count, fit._replace(scores=products[:, :-1], squares=squares)


def _basis(centred: Array, magnitude: float) -> Array:
    """Return mixtures of the landmarks that are orthonormal in feature space, one a row."""
    values, vectors = descending_eigh(centred)
    # An eigenvalue no larger than a negative one is as likely a fault of the kernel.
    kept = values > max(_RESOLVED * values[0], ROUNDING[DOUBLE] * magnitude, -values[-1])
    vectors = vectors[kept] - vectors[kept].mean(axis=1, keepdims=True)
    return np.divide(vectors, np.sqrt(values[kept, None]))


def _in_single(rows: KernelRows, inner: Array, basis: Array, target: RankTarget) -> KernelRows:
    """Return the rows for float32 entries, unless the basis would magnify their rounding."""
    # With room to spare in the span, each variance is near its eigenvalue among the landmarks.
    if rows.kernel.function != "rbf" or not rows.suits_single or 2 * target.count > len(basis):
        return rows
    single = KernelRows(rows.kernel, rows.rows, SINGLE, shift=rows.shift)
    values = 1 / np.einsum("ij,ij->i", basis, basis)
    weakest = values[target.count - 1] * values[-1]
    entries = np.abs(single.matrix(single.own) - inner).max() * (rows.size / weakest) ** 0.5
    products = np.finfo(SINGLE).eps * (values @ values) / rows.size**0.5 / weakest
    return single if entries + products < CONTRACTS[SINGLE].variance else rows


def _sums(
    rows: KernelRows, centre: Array, kept: Array | None, block: Source, weights: Weights
) -> Array:
    """Return the weighted products of the columns [kernel - centre, its diagonal, 1].

    The columns themselves go to `kept`.
    """
    block.require_finite()
    advance = progress.begin("Kernel", block.shape[0])
    centre = centre.astype(rows.dtype)
    # Weights may lie beyond the range of float32.
    unit = 1.0 if weights.given is None else float(weights.given.max(initial=0)) or 1.0

    def work(parts: Iterable[slice]) -> Array:
        sums = np.zeros((rows.size + 2, rows.size + 2))
        product = np.empty_like(sums, rows.dtype)
        buffer = np.empty((min(_BLOCK_ROWS, block.shape[0]), rows.size + 2), rows.dtype)
        for part in parts:
            lines = buffer[: part.stop - part.start] if kept is None else kept[part]
            points = rows.points(cells_of(block, part))
            if is_sparse(rows.rows):
                lines[:, :-2] = rows.matrix(points)
            else:  # few rows stay in cache, and more repay the BLAS for copying long landmarks
                for few in slices(0, len(lines), min(max(96, 2 * rows.width), TILE)):
                    rows.tile(points, few, slice(None), lines[few, :-2])
            lines[:, :-2] -= centre
            lines[:, -2], lines[:, -1] = rows.diagonal(points), 1
            if weights.given is not None:
                lines *= np.sqrt(weights.given[part, None] / unit)
            sums += np.matmul(lines.T, lines, out=product)
            if advance:
                advance(len(lines))
        return sums * unit

    return reduce(iadd, rows.shared(work, block.shape[0], _BLOCK_ROWS, block.shape[0] * rows.size))


def _shortfalls(
    like: KernelRows, sample: Any, features: Array, scores: Array, count: float
) -> Array:
    """Estimate what each variance lacks: to first order, the missed kernel's mean along it."""
    size, units = len(scores), scores - scores.mean(axis=0)
    units /= np.maximum(units.std(axis=0), 1e-300)
    vectors = np.column_stack([units, np.full(size, 1 / size)])
    missed, diagonal = KernelRows(like.kernel, sample, like.dtype).times(as_block(sample), vectors)
    missed -= features @ (features.T @ vectors)
    diagonal -= np.einsum("ij,ij->i", features, features) + 2 * missed[:, -1] - missed[:, -1].mean()
    alone = diagonal @ np.square(units)
    pairs = np.einsum("ij,ij->j", units, missed[:, :-1]) - alone
    return np.maximum(pairs / (size * (size - 1)) + alone / (size * (count - 1)), 0)
