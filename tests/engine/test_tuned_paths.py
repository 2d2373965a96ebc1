"""The shortcuts that large inputs take, and the checks that catch them falling short."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_contract, with_spectrum

from eigenlens import PCA, covariance
from eigenlens.engine.solvers.planner import choose
from eigenlens.engine.solvers.spectrum_estimate import SpectrumEstimate
from eigenlens.errors import ConvergenceError
from eigenlens.methods import classical

DECAY = np.arange(1.0, 301) ** -0.5


@pytest.fixture
def misled(monkeypatch):
    """The planner's sample shows an easy spectrum, whatever the data has."""
    monkeypatch.setattr(
        classical,
        "sampled_estimate",
        lambda _, target, *__: SpectrumEstimate(target.count, drop=9, sampled=True),
    )


@pytest.mark.parametrize(
    ("shape", "k", "dtype", "route"),
    [
        ((1_000_000, 100), 10, "f4", "covariance"),
        ((500, 50_000), 20, "f8", "gram"),
        ((10_000, 5_000), 50, "f4", "krylov"),
        ((10_000, 5_000), 5_000, "f4", "covariance"),
        ((150, 4), 2, "f8", "covariance"),
    ],
)
def test_planner_follows_the_shape(shape, k, dtype, route):
    assert choose(shape, SpectrumEstimate(k), np.dtype(dtype)).route == route


@pytest.mark.parametrize(
    ("name", "route"),
    [("covariance_eigh", "covariance"), ("full", "svd"), ("arpack", "krylov"), ("gram", "gram")],
)
def test_plan_names_the_route_asked_for(name, route):
    plan = PCA(2, svd_solver=name).fit(with_spectrum(30, 9, DECAY[:9])[0]).plan_
    assert plan.route == route
    assert "svd_solver" in plan.reason
    assert plan.passes >= 1
    assert plan.residual <= 1e-6


@pytest.mark.parametrize(("shape", "route"), [((8000, 700), "covariance"), ((600, 9000), "gram")])
@pytest.mark.parametrize(("offset", "scale"), [(0, None), (1e6, "std")])
@pytest.mark.slow
def test_float64_from_float32_products(shape, route, offset, scale):
    X = with_spectrum(*shape, DECAY)[0] + offset
    pca = PCA(15, scale=scale, svd_solver=route).fit(X)
    assert pca.plan_.products == "float32"
    assert_contract(pca, X)


@pytest.mark.slow
def test_one_dominant_component_needs_no_second_start():
    """Photographs are like this: brightness has a thousand times the variance of most patterns."""
    X = with_spectrum(12_000, 700, np.r_[1, 0.12 * DECAY])[0]
    pca = PCA(15, svd_solver="covariance").fit(X)
    assert pca.plan_.products == "float32"
    assert_contract(pca, X)


@pytest.mark.parametrize("depth", [1e-4, 1e-6, 1e-8])
@pytest.mark.parametrize("fall", [0.97, 0.99999])
@pytest.mark.parametrize("columns", [60, 400])
def test_last_component_among_faint_neighbours(depth, fall, columns):
    X = with_spectrum(900, columns, np.r_[1, 0.5, depth * fall ** np.arange(columns - 2)])[0]
    assert_contract(PCA(8, svd_solver="covariance").fit(X), X)


@pytest.mark.slow
def test_flat_spectrum_near_zero_needs_no_second_start():
    X = np.random.default_rng(6).random((1200, 9000))
    pca = PCA(5, svd_solver="gram").fit(X)
    assert pca.plan_.products == "float32"
    assert_contract(pca, X)


def test_polishing_notices_a_spoiled_float32_matrix(misled):
    random = np.random.default_rng(8)
    X = random.standard_normal((8000, 1)) * np.resize([1, -1], 700)
    X += 0.01 * random.standard_normal(X.shape)
    X[[1, 2]] = [[3000], [-3000]]
    pca = PCA(2, svd_solver="covariance").fit(X)
    assert pca.plan_.products == "float64"
    assert "coarse" in pca.plan_.reason
    assert_contract(pca, X)


@pytest.mark.parametrize("seed", range(4))
def test_null_components_beside_barely_trusted_ones(seed):
    X = with_spectrum(2000, 120, np.r_[1, np.full(80, 2e-3)], seed)[0] + 2e-2
    assert_array_equal(PCA().fit(X).explained_variance_[81:], 0)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_repeats_that_converge_before_rounding_reveals_them(dtype):
    spreads = np.r_[np.full(11, 2.0), 1.5, 1.4, 1.3, 0.1 * 0.99 ** np.arange(300)]
    X = with_spectrum(1500, 1000, spreads)[0].astype(dtype)
    assert_contract(PCA(10, svd_solver="krylov").fit(X), X)


def test_steep_spectrum_goes_back_to_float64(misled):
    X = with_spectrum(8000, 700, 0.6 ** np.arange(40))[0]
    pca = PCA(15, svd_solver="covariance").fit(X)
    assert pca.plan_.products == "float64"
    assert "coarse" in pca.plan_.reason
    assert_contract(pca, X)


@pytest.mark.parametrize("route", ["covariance", "krylov"])
@pytest.mark.parametrize("size", [300, 3000, 10_000])
@pytest.mark.slow
def test_one_huge_row_does_not_swallow_its_neighbours(route, size):
    random = np.random.default_rng(0)
    X = random.standard_normal((60_000, 1)) * np.resize([1, -1], 64)
    X += 0.1 * random.standard_normal(X.shape)
    X[1] = size
    X = X.astype("f4")
    assert_contract(PCA(2, svd_solver=route).fit(X), X)


@pytest.mark.parametrize("step", [0.3, 0.03, 0.003])
def test_repeated_values_whose_rounding_errors_agree(step):
    bits = np.random.default_rng(1).choice([-0.7, 0.7], (20_000, 3))
    X = np.repeat(bits @ [[1, 1, 1], [step, -step, 0], [0, step, -step]], 50, axis=1).astype("f4")
    assert_contract(PCA(3, svd_solver="covariance").fit(X), X)


@pytest.mark.parametrize("dtype", ["u1", "i1", "?"])
def test_byte_products_are_exact(dtype):
    X = np.random.default_rng(2).choice([0, 1, 127, 128, 255], (9000, 40)).astype(dtype)
    X[:, 0] = X.max()
    whole = X.astype(object) * 1
    exact = (len(X) * (X.T.astype(int) @ X.astype(int)) - np.outer(*[whole.sum(axis=0)] * 2)) / (
        len(X) * (len(X) - 1)
    )
    assert_allclose(covariance(X), exact.astype(float), rtol=0, atol=1e-15 * exact.max())


@pytest.mark.parametrize("route", ["krylov", "gram"])
@pytest.mark.parametrize("values", [(0.1, 0.7), (0, 0.3), (0.9, 1.1)])
def test_float32_sums_of_repeated_values_near_zero(route, values):
    X = np.random.default_rng(9).choice(values, (700, 900)).astype("f4")
    X[:, :450] = X[:, :1]
    assert_contract(PCA(1, svd_solver=route).fit(X), X)


def test_krylov_grows_until_the_share_is_reached():
    X = with_spectrum(1500, 900, DECAY)[0]
    k = np.searchsorted(np.cumsum(DECAY**2), 0.7 * (DECAY**2).sum()) + 1
    pca = PCA(0.7, svd_solver="krylov").fit(X)
    assert pca.n_components_ == k
    assert_contract(pca, X)


@pytest.mark.slow
def test_flat_spectrum_leaves_the_krylov_route(misled):
    X = np.random.default_rng(3).standard_normal((6000, 1000), "f4")
    pca = PCA(5).fit(X)
    assert pca.plan_.route == "covariance"
    assert "slowly" in pca.plan_.reason
    assert_contract(pca, X)


def test_iteration_that_cannot_finish_raises(shrink):
    X = np.random.default_rng(4).standard_normal((2000, 1500))
    shrink("krylov budget")
    with pytest.raises(ConvergenceError, match="did not converge within 40 vectors"):
        PCA(5, svd_solver="krylov").fit(X)


@pytest.mark.parametrize("route", ["covariance", "gram", "krylov"])
def test_same_call_gives_the_same_bits(route):
    X = with_spectrum(1100, 1000, DECAY)[0].astype("f4")
    first, second = (PCA(9, svd_solver=route, random_state=seed).fit(X) for seed in (0, 1))
    assert_array_equal(first.components_, second.components_)


@pytest.mark.parametrize("rows", [1000, 10_000])
def test_offset_columns_hidden_by_a_large_one(rows):
    X = np.random.default_rng(7).standard_normal((rows, 30))
    X[:, 0] *= 1e9
    X[:, 1] += 1e6
    X[:, 2] = 0.1
    assert_contract(PCA(scale="std").fit(X), X)


def test_guess_at_the_mean_from_rows_that_are_not_typical():
    X = np.random.default_rng(5).standard_normal((200_000, 40)).astype("f4")
    X[:: (len(X) // 64) | 1] += 300
    pca = PCA(1, scale="std").fit(X)
    assert pca.plan_.passes == 2
    assert_allclose(pca.scale_, X.std(axis=0, ddof=1, dtype=float), rtol=1e-5)


@pytest.mark.parametrize(("dtype", "size"), [("f4", 1e-33), ("f4", 1e-24), ("f8", 1e-170)])
@pytest.mark.parametrize("shape", [(1600, 384), (384, 1600)])
@pytest.mark.parametrize("k", [5, None])
def test_columns_whose_squares_underflow(dtype, size, shape, k):
    """Real sentence embeddings have such columns."""
    X = np.random.default_rng(0).normal(size=shape) / np.arange(1, shape[1] + 1) ** 0.5
    X[:, [7, 99]] = size * (X[:, [7, 99]] - 0.3)
    X = X.astype(dtype)
    assert_contract(PCA(k).fit(X), X)
