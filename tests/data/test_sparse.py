"""Sparse data gives the results of its dense form, and is never made dense."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import ROUTES, assert_contract, prepared
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from eigenlens import PCA, Scaler, analyze, covariance

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(np.geomspace(1, 0.01, 30), (200, 30))
WEIGHTS = RANDOM.integers(0, 4, 200)


def assert_as_dense(pca, matrix, X, weights=None):
    scores = pca.fit_transform(matrix, sample_weight=weights)
    assert_contract(pca, X, weights)
    deviations = X - X[0]
    if pca.center:
        deviations = deviations - np.average(deviations, axis=0, weights=weights)
    expected = ((deviations if pca.center else X) / pca.scale_) @ pca.components_.T
    tolerance = 1e-4 if X.dtype == "f4" else 1e-9
    assert type(scores) is np.ndarray
    assert_allclose(scores, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.filterwarnings("ignore:Constructing a DIA matrix")
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "u1", "?"])
def test_every_format_and_type(layout, kind, dtype):
    X = COUNTS.astype(dtype)
    assert_as_dense(
        PCA(4), getattr(sparse, f"{layout}_{kind}")(X), X if X.itemsize > 1 else X.astype(int)
    )


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("scale", [None, "std", "range", "pareto"])
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("rows", [200, 20])
def test_scaling_centring_and_weights(route, scale, center, rows):
    pca = PCA(3, scale=scale, center=center, svd_solver=route)
    assert_as_dense(pca, sparse.csr_array(COUNTS[:rows]), COUNTS[:rows], WEIGHTS[:rows])


def test_mad_scaling():
    deviations = 1.4826 * np.median(np.abs(COUNTS - np.median(COUNTS, axis=0)), axis=0)
    expected = np.where(deviations > 0, deviations, COUNTS.std(axis=0, ddof=1))
    assert 0 < np.count_nonzero(deviations) < 30
    expected[expected == 0] = 1
    assert_allclose(PCA(2, scale="mad").fit(sparse.csr_array(COUNTS)).scale_, expected)


@pytest.mark.parametrize("index_type", ["i4", "i8"])
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("width", [20, 500])
def test_duplicate_and_unsorted_entries_leave_the_matrix_unchanged(index_type, layout, width):
    values, indices = RANDOM.random(400), RANDOM.integers(20, size=400)
    shape = (20, width) if layout((1, 1)).format == "csr" else (width, 20)
    matrix = layout((values.copy(), indices.copy(), np.arange(0, 401, 20)), shape)
    matrix.indices = matrix.indices.astype(index_type)
    matrix.indptr = matrix.indptr.astype(index_type)
    X = np.zeros((20, width))
    np.add.at(X, (np.arange(400) // 20, indices), values)
    assert_as_dense(PCA(5, scale="std"), matrix, X if matrix.format == "csr" else X.T)
    assert_array_equal(matrix.data, values)
    assert_array_equal(matrix.indices, indices)


@pytest.mark.parametrize("route", ROUTES)
def test_share_of_variance(route):
    shares = np.cumsum(np.linalg.svd(prepared(COUNTS)[0], compute_uv=False) ** 2)
    pca = PCA(0.9, svd_solver=route).fit(sparse.csr_array(COUNTS))
    assert pca.n_components_ == np.searchsorted(shares / shares[-1], 0.9) + 1
    assert_contract(pca, COUNTS)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 1e8), ("f4", 1e6), ("i8", 2**60)])
@pytest.mark.parametrize("rows", [200, 20])
def test_full_column_far_from_zero(route, dtype, offset, rows):
    X = COUNTS[:rows].astype(dtype)
    X[:, 3] += X.dtype.type(offset)
    X[:, 7] = offset
    assert_as_dense(PCA(4, svd_solver=route), sparse.csr_array(X), X)


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_extreme_magnitudes(size):
    pca = PCA(3, whiten=True)
    scores = pca.fit_transform(sparse.csr_array(COUNTS * size))
    assert_contract(pca, COUNTS * size)
    assert_allclose(np.cov(scores.T), np.eye(3), atol=1e-9)


@pytest.mark.parametrize("dominant", [1, 1e9])
def test_errors_and_likelihoods(dominant):
    X = COUNTS * np.r_[dominant, np.ones(29)]
    matrix = sparse.csr_array(X)
    pca = PCA(3).fit(matrix)
    variances = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2 / 199
    assert_allclose(pca.noise_variance_, variances[3:].mean(), rtol=1e-6)
    assert_allclose(pca.reconstruction_error(matrix), variances[3:].sum() / variances.sum(), 1e-6)
    assert_allclose(pca.score_samples(matrix), pca.score_samples(X), rtol=1e-6)


def test_low_rank_data_has_nothing_left_over():
    X = COUNTS[:, :2] @ COUNTS[:2]
    pca = PCA(2).fit(sparse.csr_array(X))
    assert pca.noise_variance_ == 0
    assert pca.reconstruction_error(sparse.csr_array(X)) < 1e-25


def test_missing_cells():
    X = COUNTS.astype(float)
    X[17, 5] = np.nan
    with pytest.raises(ValueError, match=r"Row 17, column 5 .* missing"):
        PCA(2).fit(sparse.csc_array(X))
    pca = PCA(2, missing="drop")
    assert np.isnan(pca.fit_transform(sparse.csr_array(X))).sum(axis=0).tolist() == [1, 1]
    assert_contract(pca, np.delete(X, 17, axis=0))


def test_index_outside_the_shape_is_refused():
    matrix = sparse.csr_array(COUNTS)
    matrix.indices[-1] = 30
    with pytest.raises(ValueError, match="index outside"):
        PCA(2).fit(matrix)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("wide", [False, True])
def test_compiled_products_in_many_blocks_and_threads(shrink, dtype, wide):
    shrink("sparse blocks")
    X = RANDOM.poisson(np.geomspace(2, 0.01, 600), (1200, 600)).astype(dtype)
    X = X.T.copy() if wide else X
    X[:, 9] += 1000
    weights = RANDOM.integers(0, 3, len(X))
    assert_as_dense(PCA(20, svd_solver="krylov"), sparse.csr_array(X), X, weights)


@pytest.mark.parametrize("wide", [False, True])
def test_matrix_whose_dense_form_would_take_160_gigabytes(wide):
    rows, columns, entries = 200_000, 100_000, 300_000
    places = RANDOM.integers(rows, size=entries), RANDOM.zipf(1.3, entries) % columns
    matrix = sparse.csr_array((RANDOM.random(entries), places), (rows, columns))
    matrix = matrix.T if wide else matrix
    mean = matrix.mean(axis=0)
    scatter = LinearOperator(
        (len(mean),) * 2, lambda v: matrix.T @ (matrix @ v) - matrix.shape[0] * mean * (mean @ v)
    )
    expected = eigsh(scatter, 3, v0=np.ones(len(mean)))[0][::-1] / (matrix.shape[0] - 1)
    pca = PCA(3)
    assert_allclose(pca.fit_transform(matrix).var(axis=0, ddof=1), expected, rtol=1e-8)
    assert_allclose(pca.explained_variance_, expected, rtol=1e-8)
    assert_allclose(pca.reconstruction_error(matrix), 1 - pca.explained_variance_ratio_.sum())


def test_other_doors():
    matrix = sparse.csr_array(COUNTS)
    assert_allclose(covariance(matrix), np.cov(COUNTS.T), atol=1e-14)
    assert_contract(analyze(matrix, k=3).pca, COUNTS)
    with pytest.raises(TypeError, match="make sparse data dense"):
        Scaler().fit(matrix)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("spread", [0, 1e-7, 1e-4])
def test_narrow_blocks_on_a_thin_table_find_every_copy_of_a_variance(spread, dtype):
    random = np.random.default_rng(1)
    block = random.random((150, 90)) * (random.random((150, 90)) < 0.05)
    copies = [(block * (1 + spread * at)).astype(dtype) for at in range(9)]
    table = sparse.csr_array(sparse.block_diag(copies).toarray())
    pca = PCA(11, center=False, svd_solver="krylov").fit(table)
    exact = np.sort(np.linalg.svd(np.array(copies, float), compute_uv=False), axis=None)[::-1]
    assert_allclose(pca.singular_values_, exact[:11], rtol=5e-9 if dtype == "f8" else 5e-5)
