"""The products that are quicker in batches, checked on any BLAS against whole numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_contract, with_spectrum

from eigenlens import PCA
from eigenlens.data.dense import Source
from eigenlens.data.origin import Origin
from eigenlens.engine.products import self_product
from eigenlens.support import strips, thin_products
from eigenlens.support.threads import alone


@pytest.fixture(autouse=True)
def in_place(monkeypatch):
    for module in (strips, thin_products):
        monkeypatch.setattr(module, "multiplies_in_place", lambda: True)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "shape", [(960, 500, 2), (301, 2100, 64), (230, 800, 112), (49, 3000, 9), (5000, 40, 5)]
)
def test_batched_products_equal_whole_ones(order, shape):
    rows, terms, count = shape
    random = np.random.default_rng(0)
    block = np.asarray(random.integers(-9, 9, (rows, terms)), "f4", order)
    vectors = random.integers(-9, 9, (terms, count)).astype("f4")
    exact = block.astype(int) @ vectors.astype(int)
    assert_array_equal(thin_products.multiply(block, vectors), exact)
    assert_array_equal(thin_products.multiply(vectors.T, block.T), exact.T)
    out = np.zeros((rows, 2 * count), "f4")
    thin_products.multiply(block, vectors, out[:, ::2])
    assert_array_equal(out[:, ::2], exact)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("rows", "columns", "dtype"),
    [(1000, 160, "f8"), (1501, 161, "f8"), (2003, 225, "f8"), (1100, 641, "f4"), (9000, 705, "f4")],
)
def test_a_product_by_strips_equals_the_whole_one(rows, columns, dtype, weighted, transposed):
    random = np.random.default_rng(0)
    table = random.integers(-9, 9, (rows, columns)).astype(dtype)
    factors = random.integers(3, size=rows).astype(float) if weighted else None
    exact = table * (np.ones(rows) if factors is None else factors)[:, None]
    source = Source(table.T if transposed else table)
    product, sums = self_product(
        source, Origin(), table.dtype, factors, None, transposed=transposed
    )
    assert_array_equal(product, exact.T @ exact)
    assert_array_equal(sums, exact.sum(axis=0))


def test_strips_of_extreme_bytes_are_exact():
    table = np.random.default_rng(0).choice(np.array([0, 1, 255], "u1"), (6000, 650))
    with alone():
        found = PCA().fit(table).explained_variance_
    assert_allclose(found, np.linalg.eigvalsh(np.cov(table.T))[::-1], rtol=1e-11)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_strips_keep_the_contract_far_from_zero(dtype):
    table = (1e3 + with_spectrum(2500, 660, 30 / np.arange(1, 661) ** 0.5)[0]).astype(dtype)
    assert_contract(PCA(20, svd_solver="covariance").fit(table), table)
