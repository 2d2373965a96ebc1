"""The textbook method, against closed forms and plain NumPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import ROUTES, assert_contract, known, known_variances
from scipy.stats import median_abs_deviation, multivariate_normal

from eigenlens import PCA, Scaler, covariance

RANDOM = np.random.default_rng(0)
TRAIN, NEW = np.split(RANDOM.gamma(2, size=(80, 6)) @ RANDOM.standard_normal((6, 6)) + 10, [60])
WEIGHTS = RANDOM.integers(0, 4, 60)
SCALES = [None, "std", "range", "pareto", "mad", [1, 2, 3, 4, 5, 6]]


def test_textbook_mean():
    assert_array_equal(PCA().fit([[80, 60], [90, 70], [70, 80]]).mean_, [80, 70])


def test_textbook_scaling():
    X = [[60], [70], [80], [90], [100]]
    assert_array_equal(Scaler("minmax").fit_transform(X).ravel(), [0, 0.25, 0.5, 0.75, 1])
    both_ways = Scaler("minmax", bounds=(-1, 1)).fit_transform(X).ravel()
    assert_array_equal(both_ways, [-1, -0.5, 0, 0.5, 1])
    assert_allclose(Scaler("range").fit_transform(X).ravel(), np.arange(-2, 3) / 4)
    assert_allclose(Scaler().fit_transform(X).ravel(), np.arange(-2, 3) / 2**0.5)
    assert_allclose(Scaler("range", with_mean=False).fit_transform(X), np.divide(X, 40))
    assert_allclose(Scaler(ddof=1).fit_transform(X).ravel(), np.arange(-2, 3) / 2.5**0.5)


def test_textbook_covariance():
    X = [[2, 4], [4, 6], [6, 8]]
    assert_allclose(covariance(X, ddof=0), np.full((2, 2), 8 / 3))
    assert_allclose(covariance(X), np.full((2, 2), 4))


@pytest.mark.parametrize("route", ROUTES)
def test_textbook_pca(route):
    X = [[2, 4], [4, 6], [6, 8], [8, 10]]
    pca = PCA(scale="std", ddof=0, svd_solver=route).fit(X)
    assert_allclose(pca.explained_variance_, [2, 0])
    assert_allclose(pca.components_[0], [0.5**0.5] * 2)
    assert_allclose(pca.transform(X), np.outer([-3, -1, 1, 3], [0.4**0.5, 0]))


@pytest.mark.parametrize(
    ("scale", "divisors"),
    [
        (None, 1),
        ("std", TRAIN.std(axis=0, ddof=1)),
        ("range", np.ptp(TRAIN, axis=0)),
        ("pareto", TRAIN.std(axis=0, ddof=1) ** 0.5),
        ("mad", 1.4826 * median_abs_deviation(TRAIN)),
        (SCALES[-1], SCALES[-1]),
    ],
)
def test_new_rows_get_the_training_mean_and_scale(scale, divisors):
    pca = PCA(3, scale=scale).fit(TRAIN)
    assert_allclose(pca.scale_, divisors)
    expected = np.linalg.eigvalsh(np.cov((TRAIN / divisors).T))[:2:-1]
    assert_allclose(pca.explained_variance_, expected)
    assert_allclose(pca.transform(NEW), (NEW - TRAIN.mean(axis=0)) / divisors @ pca.components_.T)


@pytest.mark.parametrize("rows", [60, 30_000])
def test_mad_beside_a_huge_outlier(rows):
    X = np.random.default_rng(1).standard_normal((rows, 5))
    X[0, 0] = 1e20
    assert_allclose(PCA(1, scale="mad").fit(X).scale_, 1.4826 * median_abs_deviation(X), rtol=1e-12)


def test_divisors_are_matched_by_name():
    frame = pd.DataFrame(TRAIN, columns=list("abcdef"))
    assert_allclose(PCA(scale=frame.std()[::-1]).fit(frame).scale_, frame.std())


def test_fractional_weights_keep_every_component():
    assert PCA(ddof=0).fit(TRAIN, sample_weight=np.full(60, 1 / 60)).n_components_ == 6


@pytest.mark.parametrize("seed", range(20))
def test_uncentred_gram_matrix_beside_an_outlier(seed):
    random = np.random.default_rng(seed)
    X, weights = random.standard_normal((150, 30)) + 10, random.integers(1, 4, 150)
    X[-1, 11] = 1e9
    assert_contract(PCA(2, center=False, svd_solver="gram").fit(X, None, weights), X, weights)


def test_mad_of_zero_falls_back_on_the_standard_deviation():
    X = np.column_stack([TRAIN[:, 0], np.arange(60) > 50])
    assert PCA(scale="mad").fit(X).scale_[1] == pytest.approx(X[:, 1].std(ddof=1))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("center", [True, False])
def test_whole_weights_equal_repeated_rows(route, scale, center):
    X = np.where(WEIGHTS[:, None] == 0, 1e30, TRAIN)
    weighted = PCA(scale=scale, center=center, svd_solver=route).fit(X, sample_weight=WEIGHTS)
    repeated = PCA(scale=scale, center=center).fit(np.repeat(X, WEIGHTS, axis=0))
    for name in ("explained_variance_", "singular_values_", "mean_", "scale_", "n_samples_"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), rtol=1e-8)
    assert_allclose(weighted.transform(NEW), repeated.transform(NEW), atol=1e-8)


def test_weights_can_stand_for_more_rows_than_there_are():
    pca = PCA().fit(TRAIN[:3], sample_weight=[2, 1, 2])
    assert pca.n_components_ == 5
    assert_contract(pca, TRAIN[:3], [2, 1, 2])


@pytest.mark.parametrize("route", ROUTES)
def test_uncentred(route):
    pca = PCA(center=False, svd_solver=route).fit(TRAIN)
    assert_allclose(pca.singular_values_, np.linalg.svd(TRAIN, compute_uv=False))
    assert_array_equal(pca.mean_, 0)
    assert_allclose(pca.transform(NEW), NEW @ pca.components_.T)


@pytest.mark.parametrize("whiten", [False, True, "zca"])
@pytest.mark.parametrize("scale", SCALES)
def test_all_components_lose_nothing(whiten, scale):
    pca = PCA(scale=scale, whiten=whiten).fit(TRAIN)
    assert_allclose(pca.inverse_transform(pca.transform(NEW)), NEW)


def test_all_components_keep_lengths():
    lengths = np.linalg.norm(PCA().fit(TRAIN).transform(NEW), axis=1)
    assert_allclose(lengths, np.linalg.norm(NEW - TRAIN.mean(axis=0), axis=1))


def test_zca_is_the_inverse_root_of_the_covariance():
    values, vectors = np.linalg.eigh(np.cov(TRAIN.T))
    expected = (NEW - TRAIN.mean(axis=0)) @ (vectors / values**0.5) @ vectors.T
    assert_allclose(PCA(whiten="zca").fit(TRAIN).transform(NEW), expected, atol=1e-10)


@pytest.mark.parametrize("whiten", [False, True, "zca"])
def test_reconstruction_is_the_projection(whiten):
    pca = PCA(2, scale="std", whiten=whiten).fit(TRAIN)
    scaled = (NEW - pca.mean_) / pca.scale_
    projected = scaled @ pca.components_.T @ pca.components_
    assert_allclose(pca.inverse_transform(pca.transform(NEW)), projected * pca.scale_ + pca.mean_)
    expected = ((scaled - projected) ** 2).sum() / (scaled**2).sum()
    assert pca.reconstruction_error(NEW) == pytest.approx(expected)


def test_training_error_is_the_dropped_share():
    assert PCA(1).fit(known()).reconstruction_error(known()) == pytest.approx(5 / 14)


def test_truncate_makes_a_new_model():
    whole = PCA().fit(known())
    for smaller in (whole.truncate(2), whole.truncate(0.9)):
        assert_allclose(smaller.explained_variance_, known_variances()[:2])
        assert smaller.noise_variance_ == pytest.approx(known_variances()[2])
        assert_allclose(smaller.transform(known()), whole.transform(known())[:, :2])
    assert whole.n_components_ == 3


@pytest.mark.parametrize("wanted", [3, 0.99, 1.0])
def test_truncate_cannot_add_components(wanted):
    with pytest.raises(ValueError, match="fit again"):
        PCA(2).fit(known()).truncate(wanted)


@pytest.mark.parametrize("k", [0, 2, 6])
@pytest.mark.parametrize("scale", [None, "std"])
def test_likelihood_is_that_of_a_gaussian(k, scale):
    pca = PCA(k, scale=scale).fit(TRAIN)
    gaussian = multivariate_normal(TRAIN.mean(axis=0), pca.get_covariance())
    assert_allclose(pca.score_samples(NEW), gaussian.logpdf(NEW))
    assert_allclose(pca.get_precision() @ pca.get_covariance(), np.eye(6), atol=1e-9)
    if k == 6:
        assert_allclose(pca.get_covariance(), np.cov(TRAIN.T))


def test_likelihood_of_a_singular_model():
    X = np.column_stack([TRAIN[:, :2], TRAIN[:, 0] - TRAIN[:, 1]])
    pca = PCA(scale="std").fit(X)
    gaussian = multivariate_normal(X.mean(axis=0), np.cov(X.T), allow_singular=True)
    assert_allclose(pca.score_samples(X), gaussian.logpdf(X))
    assert pca.score(NEW[:, :3]) == -np.inf


def test_incomplete_rows_can_be_dropped():
    X = TRAIN.copy()
    X[[3, 7], [0, 4]] = np.nan
    pca = PCA(2, missing="drop").fit(X)
    assert_contract(pca, np.delete(TRAIN, [3, 7], axis=0))
    rebuilt = pca.inverse_transform(pca.transform(X))
    assert np.flatnonzero(np.isnan(rebuilt).all(axis=1)).tolist() == [3, 7]
    assert np.isnan(pca.reconstruction_error(X[[3, 7]]))


@pytest.mark.parametrize("method", ["zscore", "range", "minmax"])
def test_scaler_inverse_weights_and_constant_columns(method):
    X = np.column_stack([TRAIN, np.full(60, 0.1)])
    scaler = Scaler(method, bounds=(-1, 1)).fit(X, sample_weight=WEIGHTS)
    repeated = Scaler(method, bounds=(-1, 1)).fit(np.repeat(X, WEIGHTS, axis=0))
    assert_allclose(scaler.transform(X), repeated.transform(X), atol=1e-12)
    assert_array_equal(scaler.transform(X)[:, -1], -1 if method == "minmax" else 0)
    assert_allclose(scaler.inverse_transform(scaler.transform(X + 1)), X + 1)


@pytest.mark.parametrize("X", [known() + 1.7e15, known().astype("i8") + 2**60])
def test_scaler_and_covariance_far_from_zero(X):
    assert_allclose(Scaler().fit_transform(X), known() / known().std(axis=0), atol=1e-14)
    assert_allclose(covariance(X), np.cov(known().T))


def test_weighted_covariance():
    assert_allclose(covariance(TRAIN, sample_weight=WEIGHTS), np.cov(TRAIN.T, fweights=WEIGHTS))
