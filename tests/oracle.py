"""Expected values by routes that share nothing with eigenlens, and the contract as a check."""

import json
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
REFERENCE = ROOT.parent / "shared" / "reference"
ROUTES = ["auto", "covariance", "gram", "svd", "krylov"]
M = np.array([[2, 3, 6], [3, -6, 2], [6, 2, -3]])

needs_reference = pytest.mark.skipif(
    not REFERENCE.is_dir(), reason="R's reference results are not beside this checkout"
)


def reference(name):
    return json.loads((REFERENCE / f"{name}.json").read_text())


def signs(n):
    """Three orthogonal columns of +1 and -1 with mean 0, for n a multiple of 8."""
    return 1 - 2 * ((np.arange(n)[:, None] >> np.arange(3)) & 1)


def known(n=64, w=(3, 2, 1)):
    """Its mean is 0, its axes are the rows of M / 7, and its variances are `known_variances`."""
    return (signs(n) * np.array(w, float)) @ M


def known_variances(n=64, w=(3, 2, 1)):
    return 49 * np.array(w, float) ** 2 * n / (n - 1)


def with_spectrum(rows, columns, spreads, seed=0):
    """Centred data with exactly these standard deviations, and its axes."""
    random = np.random.default_rng(seed)
    left = random.standard_normal((rows, len(spreads)))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    axes = np.linalg.qr(random.standard_normal((columns, len(spreads))))[0].T
    return (left * spreads * (rows - 1) ** 0.5) @ axes, axes


def standardised(X, scale=None, center=True, weights=None, ddof=1):
    """Every row, centred and scaled in extended precision, whatever its own weight."""
    X = np.asarray(X).astype(np.longdouble)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, float)
    used, weights = weights > 0, weights[:, None].astype(np.longdouble)
    deviations = X - X[used.argmax()]
    deviations -= (weights * deviations).sum(axis=0) / weights.sum()
    if isinstance(scale, str):
        std = np.sqrt((weights * deviations**2).sum(axis=0) / (weights.sum() - ddof))
        scale = {"std": std, "pareto": np.sqrt(std), "range": np.ptp(X[used], axis=0)}[scale]
    rows = deviations if center else X
    return rows if scale is None else rows / np.where(scale > 0, scale, 1)


def prepared(X, scale=None, center=True, weights=None, ddof=1):
    """(A, size): the covariance matrix is size² A.T @ A. Built in extended precision."""
    rows = standardised(X, scale, center, weights, ddof)
    weights = np.ones(len(rows)) if weights is None else np.asarray(weights, float)
    rows, weights = rows[weights > 0], weights[weights > 0, None].astype(np.longdouble)
    A = rows * np.sqrt(weights / (weights.sum() - ddof))
    size = np.abs(A).max()
    return (A / size).astype(float), size


def tolerances(X):
    """The contract for this type: on a variance, on its square root, and on a residual."""
    single = np.asarray(X).dtype.name in ("float32", "float16")
    return (1e-4, 1e-6, 1e-4) if single else (1e-8, 1e-13, 1e-6)


def assert_contract(pca, X, weights=None, once=False):
    """Variances, orthonormality and residuals are within the accuracy contract.

    A stream that is read `once` is held to the accuracy of a float64 covariance matrix.
    Returns the exact variances, as ratios of their sum.
    """
    single = np.asarray(X).dtype.name in ("float32", "float16")
    relative, floor, residual = tolerances(X)
    A, size = prepared(X, pca.scale, pca.center, weights, pca.ddof)
    every = np.linalg.svd(A, compute_uv=False)
    k = pca.n_components_
    exact = np.pad(every, (0, k))[:k]
    # Ratios stay in range where variances do not.
    found = np.sqrt(host(pca.explained_variance_ratio_).astype(float) * (every**2).sum())
    variances = host(pca.explained_variance_)
    tiny = np.finfo(variances.dtype).tiny
    in_range = np.isfinite(variances) & (variances > 1e8 * tiny)
    direct = np.where(in_range, np.sqrt(variances.astype(np.longdouble)) / size, exact)
    for spreads in (found, direct):
        close = np.abs(spreads**2 - exact**2) <= relative * exact**2
        close |= np.abs(spreads - exact) <= floor * exact[0]
        close |= once & (np.abs(spreads**2 - exact**2) <= 1e-13 * (every**2).sum())
        assert close.all(), (pca.plan_, np.flatnonzero(~close), spreads[~close], exact[~close])
    axes = host(pca.components_).astype(float)
    np.testing.assert_allclose(axes @ axes.T, np.eye(k), atol=2e-6 if single else 1e-11)
    misses = (axes @ A.T) @ A - exact[:, None] ** 2 * axes
    assert np.linalg.norm(misses, axis=1).max() <= residual * exact[0] ** 2, pca.plan_
    return every**2 / (every**2).sum()


def assert_scores(scores, pca, X, weights=None):
    """`scores` are the exact projections of X on components that `assert_contract` has passed.

    Each column may be off by what the contract allows its standard deviation: half the relative
    error of a variance, or the floor. Single components cannot be compared with an SVD's, as
    those of equal variances are not unique.
    """
    relative, floor, _ = tolerances(X)
    rows = standardised(X, pca.scale, pca.center, weights, pca.ddof)
    size = np.abs(rows).max()
    rows = (rows / size).astype(float)
    exact = rows @ host(pca.components_).astype(float).T
    exact[:, host(pca.explained_variance_ratio_) == 0] = 0  # a null component scores 0
    assert scores.shape == exact.shape
    lengths = np.linalg.norm(exact, axis=0)
    # A row of weight 0 can lie far outside the spread of the rest.
    largest = max(lengths.max(), np.linalg.norm(rows, axis=1).max())
    errors = np.linalg.norm((scores.astype(np.longdouble) / size).astype(float) - exact, axis=0)
    excess = errors / np.maximum(relative / 2 * lengths, floor * largest)
    assert (excess <= 1).all(), (f"scores of PC{excess.argmax() + 1}", excess.max(), pca.plan_)


def host(array):
    return array if isinstance(array, np.ndarray) else np.from_dlpack(array)


def aligned(axes, like):
    """`axes` with the signs of `like`."""
    return axes * np.sign(np.sum(axes * like, axis=1, keepdims=True))
