"""Inputs on which widely used PCA code is silently wrong. The right values are closed forms."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import ROUTES, M, assert_contract, known, known_variances, signs, with_spectrum

from eigenlens import PCA, Scaler, analyze

AXES = M / 7 * [[1], [-1], [1]]  # the largest entry of each is positive
SCORES = signs(64) * [21, -14, 7]


@pytest.fixture(params=ROUTES)
def make(request):
    return lambda *args, **kwargs: PCA(*args, svd_solver=request.param, **kwargs)


@pytest.mark.parametrize(
    ("X", "tolerance"),
    [
        (known() + 1.7e12, 1e-10),
        ((known() + 1e5).astype("f4"), 1e-5),
        (known().astype("i8") + 2**60, 1e-10),
        (known().astype("i8") - 2**62, 1e-10),
        ((known() + 100).astype("u8") + np.uint64(2**64 - 1000), 1e-10),
        (pd.DataFrame(known()).astype({0: "i8", 2: "f4"}).add([2**60, 0, 0]), 1e-10),
    ],
    ids=["timestamps", "float32", "int64", "negative", "uint64", "mixed-frame"],
)
def test_far_from_zero(make, X, tolerance):
    pca = make().fit(X)
    assert_allclose(pca.explained_variance_, known_variances(), rtol=tolerance)
    assert_allclose(pca.components_, AXES, atol=tolerance)
    assert_allclose(pca.transform(X), SCORES, rtol=tolerance)


def test_mean_that_no_float_can_hold(make):
    X = np.vstack([known(), [[1, 0, 0]]])
    assert_allclose(make().fit_transform(X + 2.0**50), PCA().fit_transform(X), atol=1e-11)


def test_float32_mean_of_a_million_rows():
    pca = PCA().fit((known(2**20) + 1000).astype("f4"))
    assert_array_equal(pca.mean_, 1000)
    assert_allclose(pca.explained_variance_, known_variances(2**20), rtol=1e-6)


def test_small_variances_beside_a_huge_one(make):
    w = (1e9, 1, 0.5)
    found = np.sqrt(make().fit(known(64, w)).explained_variance_)
    assert_allclose(found, np.sqrt(known_variances(64, w)), rtol=0, atol=1e-13 * 7e9)


def test_noise_variance_beside_a_huge_variance(make):
    w = (1e9, 1, 0.5)
    pca = make(1).fit(known(64, w))
    assert pca.noise_variance_ == pytest.approx(known_variances(64, w)[1:].mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("size", "dtype"),
    [(1e200, "f8"), (1e-200, "f8"), (1e306, "f8"), (2.0**-1040, "f8"), (1e30, "f4"), (1e-30, "f4")],
)
def test_extreme_magnitudes(make, size, dtype):
    X = (known() * size).astype(dtype)
    tolerance = 1e-9 if dtype == "f8" else 1e-5
    pca = make().fit(X)
    assert_allclose(pca.components_, AXES, atol=tolerance)
    assert_allclose(pca.explained_variance_ratio_, np.array([9, 4, 1]) / 14, rtol=tolerance)
    assert_allclose(pca.transform(X) / size, SCORES, rtol=tolerance)
    assert_array_equal(pca.explained_variance_, np.inf if size > 1 else 0)
    assert_allclose(make(whiten=True).fit_transform(X).std(axis=0, ddof=1), 1, rtol=tolerance)


def test_standardising_columns_of_opposite_extremes(make):
    expected = np.linalg.eigvalsh(np.corrcoef(known().T))[::-1]
    pca = make(scale="std").fit(known() * [1e200, 1, 1e-200])
    assert_allclose(pca.explained_variance_, expected, rtol=1e-10)


def test_whitening_tiny_float32(make):
    scores = make(whiten=True).fit_transform((known() * 1e-9).astype("f4"))
    assert_allclose(scores.var(axis=0, ddof=1), 1, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_null_component_scores_zero(make, dtype):
    X = (known() * 0.1).astype(dtype)
    X = np.column_stack([X, X[:, 0] + X[:, 1]])
    pca = make(whiten=True).fit(X)
    assert_allclose(pca.transform(X)[:, :3].var(axis=0, ddof=1), 1, rtol=1e-5)
    assert pca.explained_variance_[3] == 0
    assert_array_equal(pca.transform(X + np.arange(4))[:, 3], 0)
    assert_allclose(np.abs(pca.components_[3]), np.array([1, 1, 0, 1]) / 3**0.5, atol=1e-6)


def test_small_float32_column_is_not_taken_for_noise(make):
    X = (signs(64) * [1e8, 1, 0.5]).astype("f4")
    assert_allclose(make().fit(X).explained_variance_[1:], np.array([64, 16]) / 63, rtol=1e-4)


@pytest.mark.parametrize("scale", [None, "std", "range", "pareto", "mad"])
def test_constant_column_weighs_nothing(make, scale):
    pca = make(scale=scale).fit(np.column_stack([known(), np.full(64, 1e9 + 0.1)]))
    assert_array_equal(pca.components_[:3, 3], 0)
    assert_array_equal(pca.components_[3], [0, 0, 0, 1])
    assert pca.explained_variance_[3] == 0


@pytest.mark.parametrize("weights", [None, np.arange(64) % 3 * 0.7])
def test_constant_integer_that_no_float_can_hold(make, weights):
    X = np.column_stack([known().astype("i8"), np.full(64, 2**60 + 53)])
    pca = make(scale="std").fit(X, sample_weight=weights)
    assert_array_equal(pca.components_[3], [0, 0, 0, 1])
    assert pca.explained_variance_.sum() == pytest.approx(3)
    assert_array_equal(Scaler().fit_transform(X, sample_weight=weights)[:, 3], 0)


def test_no_variance_is_an_error(make):
    with pytest.raises(ValueError, match="Every column is constant"):
        make().fit(np.full((9, 3), 0.1))
    with pytest.raises(ValueError, match="one row"):
        make().fit(known()[:1])


def test_white_noise(make):
    X = np.random.default_rng(0).standard_normal((600, 520))
    assert_contract(make(5).fit(X), X)


@pytest.mark.parametrize("spread", [0, 1e-7, 1e-4])
@pytest.mark.parametrize(("repeats", "k"), [(11, 12), (40, 45), (40, 30)])
def test_every_repeat_is_found(make, repeats, k, spread):
    spreads = np.r_[2 + np.linspace(spread, 0, repeats), 0.9 ** np.arange(200)]
    pca = make(k).fit(with_spectrum(500, 400, spreads)[0])
    assert_allclose(pca.explained_variance_, spreads[:k] ** 2, rtol=1e-8)


def test_one_variance_just_above_a_large_cluster():
    spreads = np.r_[1 + 1e-6, np.ones(600)]
    pca = PCA(1, svd_solver="krylov").fit(with_spectrum(1500, 1000, spreads)[0])
    assert_allclose(pca.explained_variance_, spreads[:1] ** 2, rtol=1e-8)


def test_fit_transform_is_fit_then_transform(make):
    X = np.random.default_rng(1).standard_normal((90, 70))
    assert_array_equal(make(4).fit_transform(X), make(4).fit(X).transform(X))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_tied_entries_get_the_same_signs(make, dtype):
    random = np.random.default_rng(2)
    X = (random.standard_normal((50, 2)) @ [[1, -0.5], [0, 1]]).astype(dtype)
    for _ in range(10):
        axes = make(scale="std").fit(random.permutation(X)).components_
        assert_allclose(axes * 2**0.5, [[1, -1], [1, 1]], atol=1e-6)


def test_whitening_stays_out_of_the_probabilistic_model(make):
    plain, white = make(2).fit(known()), make(2, whiten=True).fit(known())
    assert_array_equal(white.get_covariance(), plain.get_covariance())
    assert white.score(known()) == plain.score(known())


def test_noise_variance_keeps_the_total_on_wide_data(make):
    X = np.random.default_rng(3).standard_normal((20, 200))
    pca = make(5).fit(X)
    dropped = (np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[5:] ** 2).sum() / 19
    assert pca.noise_variance_ == pytest.approx(dropped / 195, rel=1e-9)
    assert pca.get_covariance().trace() == pytest.approx(X.var(axis=0, ddof=1).sum(), rel=1e-9)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(("share", "k"), [(1.0, 4), (0.95, 3), (0.951, 4), (0.8, 2), (0.5, 1)])
def test_share_met_exactly(make, share, k, dtype):
    for seed in range(5):
        X = with_spectrum(40, 4, np.sqrt([5, 3, 1.5, 0.5]), seed)[0].astype(dtype)
        assert make(share).fit(X).n_components_ == k
        assert make().fit(X).truncate(share).n_components_ == k


def test_mle_ignores_units(make):
    random = np.random.default_rng(4)
    X = random.standard_normal((300, 3)) @ random.standard_normal((3, 12))
    X += 0.1 * random.standard_normal(X.shape)
    assert [make("mle").fit(X * unit).n_components_ for unit in (1, 1e-9, 1e150)] == [3, 3, 3]


@pytest.mark.parametrize(("value", "word"), [(np.nan, "missing"), (-np.inf, "infinite")])
def test_bad_cell_is_named(make, value, word):
    X = known()
    X[41, 2] = value
    with pytest.raises(ValueError, match=f"Row 41, column 2 .* is {word}"):
        make().fit(X)


def test_masked_cells_are_missing(make):
    X = np.ma.array(known().astype(int))
    X[5, 1] = np.ma.masked
    with pytest.raises(ValueError, match=r"Row 5, column 1 .* is missing"):
        make().fit(X)
    assert make(missing="drop").fit(X).n_samples_ == 63


@pytest.mark.parametrize("names", [["a", "b", "c"], [0, 1, 2], [10, 5, 7]])
def test_reordered_columns_are_refused(names):
    frame = pd.DataFrame(known(), columns=names)
    with pytest.raises(ValueError, match="order differs"):
        PCA().fit(frame).transform(frame[names[::-1]])


def test_read_only_memory_map(make, tmp_path):
    np.save(tmp_path / "x.npy", known() + 5)
    X = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert_allclose(make(copy=False).fit_transform(X), SCORES, rtol=1e-10)
    assert_array_equal(X, known() + 5)


NANOSECONDS = [1_700_000_000_000_000_000 + step for step in (0, 30, 10, 70, 50)]
has_long_floats = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="no such type")


@has_long_floats
@pytest.mark.parametrize("kind", ["polars", "pandas", "csv", "parquet"])
def test_long_integers_keep_their_digits_beside_a_gap(kind, tmp_path):
    data = pl.DataFrame({"t": [None, *NANOSECONDS], "b": [3, 1, 2, 4, 3, 5]})
    if kind == "pandas":
        data = pd.DataFrame(data.to_dict(as_series=False), dtype="Int64")
    elif kind != "polars":
        getattr(data, f"write_{kind}")(tmp_path / f"t.{kind}")
        data = tmp_path / f"t.{kind}"
    exact = np.linalg.eigvalsh([[820, 20], [20, 2.5]])[::-1]
    assert_allclose(PCA(missing="drop").fit(data).explained_variance_, exact, rtol=1e-9)
    assert_allclose(analyze(data, scale="none", missing="drop").variances, exact, rtol=1e-9)
    # The fill lies among the known cells, whose squares about their mean sum to 3,280.
    assert 3280 / 5 <= PCA(1, missing="impute").fit(data).explained_variance_[0] <= 4500 / 5


def test_short_integers_with_a_gap_give_float64():
    frame = pl.DataFrame({"a": [1, 5, 2, None], "b": [3, 1, 9, 4]}).cast(pl.Int16)
    assert PCA(1, missing="drop").fit(frame).components_.dtype == np.float64


@has_long_floats
def test_extended_precision_is_centred_before_it_is_rounded():
    column = np.array([[0], [1], [5]], np.longdouble) / 64 + 10**15
    assert_allclose(PCA().fit(column).explained_variance_, [7 / 64**2], rtol=1e-12)


def test_no_components_rebuild_the_mean():
    pca = PCA(0).fit(known() + 5)
    assert_allclose(pca.inverse_transform(pca.transform(known())), np.full((64, 3), 5))


def test_stream_that_starts_with_an_outlier():
    X = np.random.default_rng(0).normal(size=(60, 5))
    X[0] = 5e6
    assert_contract(PCA().fit(X[:30]).partial_fit(X[30:]), X, once=True)


def test_harmless_underflow_is_no_error():
    X = np.random.default_rng(0).normal(size=(2500, 400)) * 1e-160
    X[0, 0] = 1
    with np.errstate(all="raise"):
        pca = PCA(1).fit(X)
    assert_allclose(pca.explained_variance_, [1 / 2500])
