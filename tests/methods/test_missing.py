"""The covariance of a table with missing values, and scores of incomplete rows."""

import array_api_strict as strict
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from decisions import decided
from numpy.testing import assert_allclose, assert_array_equal
from oracle import REFERENCE, ROUTES, needs_reference
from scipy import sparse

from eigenlens import PCA, analyze

NOISE = 0.1


def low_rank(rows, columns, noise=NOISE, share=0.2):
    """The table, the same with gaps, and where those are."""
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, 3)) @ random.standard_normal((3, columns))
    X += noise * random.standard_normal(X.shape) + 5
    gaps = random.random(X.shape) < share
    return X, np.where(gaps, np.nan, X), gaps


X, HOLED, GAPS = low_rank(300, 20)


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def conditional_means(holed, mean, covariance):
    """Also the sum of the conditional covariances."""
    filled, added = holed.copy(), np.zeros_like(covariance)
    keys = np.isnan(holed) @ np.random.default_rng(0).integers(2**40, size=len(mean))
    for key in np.unique(keys):
        rows = np.flatnonzero(keys == key)
        gaps = np.isnan(holed[rows[0]])
        slopes = np.linalg.solve(covariance[~gaps][:, ~gaps], covariance[~gaps][:, gaps])
        filled[np.ix_(rows, gaps)] = mean[gaps] + (holed[rows] - mean)[:, ~gaps] @ slopes
        rest = covariance[gaps][:, gaps] - covariance[gaps][:, ~gaps] @ slopes
        added[np.ix_(gaps, gaps)] += len(rows) * rest
    return filled, added


def textbook_em(holed, iterations=60):
    mean, covariance = np.nanmean(holed, 0), np.diag(np.nanvar(holed, 0))
    for _ in range(iterations):
        filled, added = conditional_means(holed, mean, covariance)
        mean, covariance = filled.mean(0), np.cov(filled.T, ddof=0) + added / len(holed)
    return mean, covariance


def variances(table):
    return np.linalg.svd(table - table.mean(0), compute_uv=False) ** 2 / (len(table) - 1)


def factor_table(seed, rows, columns, rank, noise, gaps):
    """The table, the same with gaps, and the best possible imputation. `gaps` may be a share."""
    random = np.random.default_rng(seed)
    loadings = random.standard_normal((rank, columns))
    table = random.standard_normal((rows, rank)) @ loadings
    table += noise * random.standard_normal(table.shape)
    if np.isscalar(gaps):
        gaps = random.random(table.shape) < gaps
        gaps[gaps.all(axis=1)] = False
    holed = np.where(gaps, np.nan, table)
    covariance = loadings.T @ loadings + noise**2 * np.eye(columns)
    return table, holed, conditional_means(holed, np.zeros(columns), covariance)[0]


@pytest.mark.parametrize("columns", [5, 40])
def test_it_is_the_estimate_of_textbook_em(columns):
    """At 40 columns the rows share a few patterns. The prior is slight beside 20,000 rows."""
    random = np.random.default_rng(0)
    table = random.standard_normal((20_000, columns)) + random.standard_normal((20_000, 1)) + 3
    patterns = (random.random((12, columns)) < 0.25) & (np.arange(columns) > 0)
    gaps = patterns[random.integers(12, size=20_000)]
    holed = np.where(gaps, np.nan, table)
    mean, covariance = textbook_em(holed, 25)
    pca = PCA(ddof=0, missing="impute").fit(holed)
    assert_allclose(pca.mean_, mean, atol=3e-4)
    assert_allclose(pca.get_covariance(), covariance, atol=2e-3)
    filled = pca.impute(holed)
    assert rmse((filled - conditional_means(holed, mean, covariance)[0])[gaps]) < 1e-3
    assert_array_equal(filled[~gaps], holed[~gaps])
    assert pca.n_imputed_ == gaps.sum()
    assert_allclose(pca.transform(holed), pca.transform(filled), atol=1e-12)


def test_a_column_that_starts_late_has_andersons_closed_form():
    """Its known rows lie at one end, so their own mean and variance are far off."""
    x = np.linspace(0, 10, 5000)
    y = 2 * x + np.random.default_rng(0).standard_normal(5000)
    slope, intercept = np.polyfit(x[3500:], y[3500:], 1)
    residual = np.var(y[3500:] - slope * x[3500:])
    pca = PCA(ddof=0, missing="impute").fit(np.column_stack([x, np.where(x < x[3500], np.nan, y)]))
    assert_allclose(pca.mean_, [5, intercept + 5 * slope], rtol=1e-3)
    expected = x.var() * np.outer([1, slope], [1, slope]) + np.diag([0, residual])
    assert_allclose(pca.get_covariance(), expected, rtol=1e-3)


@pytest.mark.parametrize("share", [0.45, 0.6])
@pytest.mark.parametrize(
    ("rows", "columns", "rank"), [(1000, 12, 3), (1000, 30, 5), (600, 140, 5), (150, 200, 3)]
)
def test_many_missing_cells_cost_little_accuracy(rows, columns, rank, share):
    table, holed, best = factor_table(0, rows, columns, rank, 0.3, share)
    pca = PCA(missing="impute").fit(holed)
    assert rmse(pca.impute(holed) - table) < 1.15 * rmse(best - table)
    expected = variances(table)
    assert_allclose(pca.explained_variance_[:rank], expected[:rank], rtol=0.1)
    assert pca.explained_variance_[rank:].sum() == pytest.approx(expected[rank:].sum(), rel=0.15)


@pytest.mark.parametrize(("rows", "columns"), [(200, 30), (90, 150)])
def test_columns_that_are_never_known_together(rows, columns):
    gaps, third = np.zeros((rows, columns), bool), columns // 3
    gaps[: rows // 2, :third] = gaps[rows // 2 :, third : 2 * third] = True
    table, holed, best = factor_table(0, rows, columns, 3, 0.03, gaps)
    pca = PCA(3, missing="impute").fit(holed)
    assert "EM converged" in pca.plan_.reason
    assert rmse(pca.impute(holed) - table) < 1.15 * rmse(best - table)
    assert_allclose(pca.explained_variance_, variances(table)[:3], rtol=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_median_scaling_of_a_tiny_table_uses_the_known_cells(seed):
    holed = factor_table(seed, 9, 4, 1, 0.5, 0.2)[1]
    expected = 1.4826 * np.nanmedian(np.abs(holed - np.nanmedian(holed, 0)), 0)
    assert_allclose(PCA(2, scale="mad", missing="impute").fit(holed).scale_, expected)


@pytest.mark.parametrize("shape", [(300, 20), (40, 300), (400, 150)])
def test_scaled_columns_have_the_scale_that_was_asked_for(shape):
    holed = low_rank(*shape, noise=1, share=0.4)[1]
    pca = PCA(scale="std", missing="impute").fit(holed)
    assert pca.explained_variance_.sum() == pytest.approx(shape[1])
    ranges = np.nanmax(holed, 0) - np.nanmin(holed, 0)
    for data in (holed, np.split(holed, 4)):
        assert_allclose(PCA(2, scale="range", missing="impute").fit(data).scale_, ranges)


def test_a_share_of_a_wide_table_counts_the_noise_of_its_missing_cells():
    table, holed, _ = low_rank(60, 400, noise=1, share=0.3)
    pca = PCA(0.9, missing="impute").fit(holed)
    held = np.cumsum(pca.explained_variance_ratio_)
    assert held[-2] < 0.9 <= held[-1]
    expected = np.cumsum(variances(table)) / variances(table).sum()
    assert held[2] == pytest.approx(expected[2], abs=0.01)


def test_columns_that_repeat_others_exactly_do_not_break_it():
    """Series beside their own lags and differences, with cells missing at the start."""
    levels = np.cumsum(np.random.default_rng(0).standard_normal((124, 4)), axis=0).round(2)
    lags = [np.vstack([np.full((lag, 4), np.nan), levels[: len(levels) - lag]]) for lag in range(3)]
    holed = np.hstack([*lags, lags[0] - lags[1], lags[1] - lags[2], levels - levels[:, ::-1]])
    filled = PCA(scale="std", missing="impute").fit(holed).impute(holed)
    assert_allclose(filled[:, 12:16], filled[:, :4] - filled[:, 4:8], atol=1e-4)


@needs_reference
def test_air_quality_beats_column_means_by_a_tenth():
    table = pd.read_csv(REFERENCE / "airquality.csv").iloc[:, :4].to_numpy(float)
    errors = []
    for seed in range(20):
        hidden = (np.random.default_rng(seed).random(table.shape) < 0.1) & ~np.isnan(table)
        holed = np.where(hidden, np.nan, table)
        holed, hidden, truth = (
            each[~np.isnan(holed).all(axis=1)] for each in (holed, hidden, table)
        )
        pca = PCA(2, scale="std", missing="impute").fit(holed)
        guesses = (
            np.nanmean(holed, 0),
            pca.impute(holed),
            pca.inverse_transform(pca.transform(holed)),
        )
        errors.append([rmse(((each - truth) / np.nanstd(table, 0))[hidden]) for each in guesses])
    means, filled, rebuilt = np.mean(errors, axis=0)
    assert max(filled, rebuilt) < 0.9 * means


@pytest.mark.parametrize("k", [3, 10, 0.99, None, "mle"])
def test_close_to_the_noise_level_whatever_k(k):
    filled = PCA(k, missing="impute").fit(HOLED).impute(HOLED)
    assert rmse((filled - X)[GAPS]) < 1.2 * NOISE


@pytest.mark.parametrize("shape", [(300, 20), (40, 300)])
def test_noiseless_data_is_recovered(shape):
    table, holed, _ = low_rank(*shape, noise=0)
    assert_allclose(PCA(3, missing="impute").fit(holed).impute(holed), table, atol=1e-6)


@pytest.mark.parametrize(
    "contain",
    [
        np.asfortranarray,
        pd.DataFrame,
        lambda table: pd.DataFrame(table).astype("Float64"),
        lambda table: np.ma.masked_array(np.nan_to_num(table), np.isnan(table)),
        lambda table: np.split(table, [1, 100, 100]),
        lambda table: da.from_array(table, (70, 8)),
        sparse.csc_array,
        lambda table: strict.asarray(table, device=strict.Device("device1")),
    ],
)
@pytest.mark.parametrize("scale", [None, "range"])
def test_every_container_gives_the_same_answer(contain, scale):
    pca, data = PCA(3, missing="impute", scale=scale), contain(HOLED)
    expected = pca.fit_transform(HOLED)
    scores = pca.fit_transform(data)
    scores = np.from_dlpack(scores) if hasattr(scores, "__dlpack__") else scores.compute()
    assert_allclose(scores, expected, atol=1e-6)


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_and_row_order(route):
    expected = PCA(3, missing="impute").fit(HOLED).components_
    pca = PCA(3, missing="impute", svd_solver=route).fit(HOLED[::-1])
    assert_allclose(pca.components_, expected, atol=1e-7)


def test_parts_with_few_gaps_are_read_once_and_with_many_again(shrink):
    once = PCA(3, missing="impute").fit(np.split(HOLED, 5))
    shrink("held incomplete rows")
    again = PCA(3, missing="impute").fit(np.split(HOLED, 5))
    assert once.plan_.passes == 1 < again.plan_.passes
    assert_allclose(again.components_, once.components_, atol=1e-7)
    assert PCA(3, missing="impute").fit(np.split(X, 5)).plan_.passes == 1


@pytest.mark.parametrize(("size", "offset"), [(1, 1.7e12), (1e200, 0), (1e-200, 0)])
def test_offsets_and_magnitudes(size, offset):
    expected = PCA(3, missing="impute").fit_transform(HOLED)
    scores = PCA(3, missing="impute").fit_transform(HOLED * size + offset)
    assert_allclose(scores / size, expected, atol=1e-3 if offset else 1e-6)


def test_float32_and_long_integers():
    expected = PCA(3, missing="impute").fit_transform(HOLED)
    scores = PCA(3, missing="impute").fit_transform(HOLED.astype("f4"))
    assert scores.dtype == "f4"
    assert_allclose(scores, expected, atol=1e-3)
    frame, steps = pd.DataFrame(HOLED).add_prefix("x"), np.arange(300) % 5
    near, far = (
        PCA(3, missing="impute").fit_transform(frame.assign(t=steps + at)) for at in (0, 2**60)
    )
    assert_allclose(far, near, atol=1e-6)


def test_constant_column_with_gaps_stays_constant():
    holed = np.column_stack([HOLED, np.where(GAPS[:, 0], np.nan, 1e9 + 0.1)])
    assert_array_equal(PCA(3, missing="impute", scale="std").fit(holed).components_[:, -1], 0)


@pytest.mark.parametrize("shape", [(300, 20), (30, 200)])
def test_weights_count_repeats(shape):
    holed, weights = low_rank(*shape)[1], np.arange(shape[0]) % 3 * 2
    pca = PCA(3, missing="impute").fit(holed, sample_weight=weights)
    repeated = PCA(3, missing="impute").fit(np.repeat(holed, weights, axis=0))
    assert_allclose(pca.explained_variance_, repeated.explained_variance_, rtol=1e-3)
    spoiled = np.where(weights[:, None] == 0, holed * 100, holed)
    other = PCA(3, missing="impute").fit(spoiled, sample_weight=weights)
    assert_allclose(other.components_, pca.components_, atol=1e-9)


@pytest.mark.parametrize("k", [2, 3, 20])
def test_model_of_complete_data_gives_conditional_means(k):
    pca = PCA(k, scale="std", missing="impute").fit(X)
    covariance = np.cov(X.T) if k == 20 else pca.get_covariance()
    for row, gaps, filled in zip(HOLED[:40], GAPS, pca.impute(HOLED[:40]), strict=False):
        slopes = np.linalg.solve(covariance[~gaps][:, ~gaps], covariance[~gaps][:, gaps])
        assert_allclose(filled[gaps], pca.mean_[gaps] + (row - pca.mean_)[~gaps] @ slopes, 1e-8)


def test_a_row_scores_the_same_alone_and_in_a_smaller_model():
    pca = PCA(3, missing="impute").fit(HOLED)
    scores = pca.transform(HOLED)
    assert_allclose(pca.transform(HOLED[5:6]), scores[5:6], atol=1e-9)
    assert_allclose(pca.truncate(2).transform(HOLED), scores[:, :2], atol=1e-12)
    assert np.isfinite([pca.score(HOLED), pca.reconstruction_error(HOLED)]).all()


@pytest.mark.parametrize("rows", [300, 12])
@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (np.s_[7], np.nan, r"Row 7 \(counting from 0\) is empty"),
        (np.s_[:, 4], np.nan, "Every cell of column 4 is missing"),
        (np.s_[7, 4], np.inf, r"Row 7, column 4 \(counting from 0\) is infinite"),
    ],
)
def test_what_cannot_be_filled_is_named(rows, place, value, message):
    holed = HOLED[:rows].copy()
    holed[place] = value
    with pytest.raises(ValueError, match=message):
        PCA(3, missing="impute").fit(holed)


def test_empty_row_has_no_scores_and_analyze_leaves_it_out():
    holed = np.vstack([np.full(20, np.nan), HOLED])
    result = analyze(holed, k=3)
    assert (result.rows, result.pca.n_imputed_) == (300, GAPS.sum())
    assert "1 of 301" in decided(result, "missing")[0].text
    assert f"{GAPS.sum():,}" in decided(result, "imputed")[0].text
    assert np.isnan(result.scores[0]).all()
    assert_allclose(result.scores[1:], PCA(3, missing="impute").fit_transform(HOLED), atol=1e-6)


def test_streams_cannot_be_filled():
    for attempt in (
        PCA(missing="impute").partial_fit,
        lambda X: PCA(missing="impute").fit(iter([X])),
    ):
        attempt(X)
        with pytest.raises(ValueError, match="more than the one pass"):
            attempt(HOLED)


@pytest.mark.parametrize("seed", range(60))
def test_awkward_tables_are_filled_within_reason(seed):
    random = np.random.default_rng(seed)
    rows, columns = random.integers(3, 40), random.integers(1, 12)
    table = random.standard_normal((rows, 2)) @ random.standard_normal((2, columns))
    table += random.choice([0, 0.1, 3]) * random.standard_normal(table.shape)
    table = (table * 10.0 ** random.uniform(-3, 3, columns)).astype(random.choice(["f4", "f8"]))
    gaps = random.random(table.shape) < random.choice([0.02, 0.2, 0.5])
    gaps[:2] = gaps[np.arange(rows), random.integers(columns, size=rows)] = False
    holed = np.where(gaps, np.nan, table)
    pca = PCA([None, 1, 0.9][seed % 3], scale=[None, "std"][seed % 2], missing="impute")
    errors = (pca.fit(holed).impute(holed) - table) / table.std(axis=0)
    assert np.abs(errors).max() < 10


@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-6), ("f4", 1e-3)])
def test_large_table_iterates_on_a_sample_to_the_same_estimate(dtype, tolerance):
    table, holed, gaps = low_rank(60_000, 40)
    holed = holed.astype(dtype)
    pca = PCA(missing="impute").fit(holed)
    filled = pca.impute(holed)
    assert_allclose(pca.explained_variance_[:3], variances(table)[:3], rtol=2e-4)
    assert_allclose(pca.explained_variance_[3:], NOISE**2, rtol=0.08)
    assert rmse((filled - table)[gaps]) < 1.1 * NOISE
    assert_allclose(pca.impute(holed[:9]), filled[:9], atol=tolerance)
    in_parts = PCA(missing="impute").fit(np.split(holed[::-1], 3))
    # A tenth of a variance's standard error.
    assert_allclose(in_parts.explained_variance_, pca.explained_variance_, rtol=5e-4)


def test_a_large_table_that_its_sample_misrepresents():
    """A few rows hold nearly all of one column's variance."""
    random = np.random.default_rng(0)
    table = random.standard_normal((210_000, 10)) + random.standard_normal((210_000, 1))
    table[::20_000, :2] *= 3000
    holed = np.where(random.random(table.shape) < [0, 0.2, 0.2] + [0] * 7, np.nan, table)
    expected = np.linalg.eigvalsh(textbook_em(holed, 8)[1])[::-1]
    found = PCA(ddof=0, missing="impute").fit(holed).explained_variance_
    assert_allclose(found, expected, rtol=2e-3)


@pytest.mark.parametrize("seed", [7, 9, 11])
def test_spare_axes_on_data_with_no_noise_settle(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(2500, 2)) @ random.normal(size=(2, 5))
    holed = np.where(random.random(X.shape) < 0.03, np.nan, X)
    pca = PCA(scale="std", missing="impute").fit(holed)
    assert pca.explained_variance_ratio_[:2].sum() > 0.99
    np.testing.assert_allclose(
        pca.explained_variance_[:2], np.linalg.eigvalsh(np.corrcoef(X.T))[:2:-1], rtol=0.02
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_weightless_row_does_not_stir_a_constant_column(seed):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=(30, 60)), np.zeros(30)])
    X[0, -1], X[5, -1] = 0.7, np.nan
    weights = np.append(0, random.uniform(1, 2, 29))
    pca = PCA(2, scale="std", missing="impute").fit(X, sample_weight=weights)
    assert not pca.components_[:, -1].any()


@pytest.mark.parametrize("columns", [12, 600])
def test_groups_of_columns_that_no_row_joins_are_refused(columns):
    holed = low_rank(400, columns, share=0)[0]
    holed[:200, : columns // 2] = holed[200:, columns // 2 :] = np.nan
    with pytest.raises(ValueError, match=r"Columns 0, 1, .* never known in the same row as"):
        PCA(2, missing="impute").fit(holed)


@pytest.mark.parametrize("shape", [(50, 300), (300, 20)])
def test_long_integers_with_missing_cells_keep_their_digits(shape):
    whole = pd.DataFrame((10 * low_rank(*shape, noise=0.4)[1]).round()).astype("Int64")
    near, far = (PCA(3, missing="impute").fit(whole + offset) for offset in (0, 2**60))
    assert_allclose(far.explained_variance_, near.explained_variance_, rtol=1e-3)
    assert_allclose(far.transform(whole + 2**60), near.transform(whole), atol=0.5)
