"""What a sample tells the planner, and the shortcuts that skip it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import assert_contract, known, with_spectrum
from scipy.sparse import csr_array

from eigenlens import PCA, analyze
from eigenlens.data.dense import Source
from eigenlens.engine.rank_target import RankTarget
from eigenlens.engine.solvers import planner
from eigenlens.engine.solvers.spectrum_estimate import sampled_estimate
from eigenlens.methods import classical

NOISE = np.random.default_rng(0).standard_normal((3000, 1200), "f4")
SPIKED = NOISE + with_spectrum(3000, 1200, [90, 80, 70, 60])[0].astype("f4")


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_sample_tells_components_from_noise(turn):
    def estimate(table, target):
        return sampled_estimate(Source(turn(table)), target, None, True)

    assert estimate(NOISE, RankTarget(4)).flat
    assert not estimate(SPIKED, RankTarget(4)).flat
    assert estimate(SPIKED, RankTarget(9)).flat
    assert estimate(SPIKED, RankTarget(1200, 0.88)).k == 4  # three hold 80%, and four 95%


def test_heavy_tails_call_for_a_larger_sample():
    X = with_spectrum(20_000, 400, np.arange(1.0, 401) ** -0.5)[0]
    sizes = np.random.default_rng(0).choice([0.2, 1], (len(X), 1), p=[0.8, 0.2])  # kurtosis 3.7
    plain, heavy = (sampled_estimate(Source(T), RankTarget(5), None, True) for T in (X, X * sizes))
    assert heavy.tail > 2 * plain.tail


def test_route_follows_the_spectrum_with_no_false_start():
    noise, spiked = PCA(4).fit(NOISE[:, :700]), PCA(0.88).fit(SPIKED)
    assert (noise.plan_.route, spiked.plan_.route) == ("covariance", "krylov")
    assert ";" not in noise.plan_.reason + spiked.plan_.reason
    assert_contract(spiked, SPIKED)


def test_findings_of_a_modest_table_do_not_hang_on_the_route(monkeypatch):
    monkeypatch.setattr(planner, "_krylov_cost", lambda *_: 0)
    monkeypatch.setattr(classical, "krylov_budget", lambda *_: 480)
    table = SPIKED[:, :480]
    assert PCA(4, missing="impute").fit(table).plan_.route == "krylov"
    assert analyze(table, k=4).rules["gavish-donoho"] == 4


def test_sample_that_misses_everything_changes_no_result():
    table = np.zeros((4000, 600))
    table[[1, 2, 4]] = NOISE[:3, :600]
    assert_contract(PCA(2).fit(table), table)


@pytest.mark.parametrize("rows", [64, 2**15])
@pytest.mark.parametrize("k", [2, 0.9, None])
@pytest.mark.parametrize("scale", [None, "std"])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_small_table_skips_the_planner(rows, k, scale, offset):
    table = known(rows) + offset
    pca = PCA(k, scale=scale).fit(table)
    assert "small" in pca.plan_.reason
    assert_contract(pca, table)
    general = PCA(k, scale=scale, svd_solver="covariance").fit(table)
    assert_allclose(pca.get_covariance(), general.get_covariance(), rtol=1e-12)


@pytest.mark.parametrize(
    "table",
    [
        known(w=(1, 1e-5, 1e-7)),
        known() * 1e200,
        known() * 1e-200,
        known() * [1, 1e-170, 1],
        known().astype("i8") + 2**60,
    ],
)
def test_small_table_that_needs_care_gets_it(table):
    for scale in (None, "std"):
        assert_contract(PCA(scale=scale).fit(table), table)


def test_krylov_fits_sparse_blocks_whose_first_is_empty():
    table = np.vstack([np.zeros((10, 60)), with_spectrum(200, 60, [9, 7, 5, 3])[0]])
    blocks = [csr_array(table[:10]), csr_array(table[10:])]
    assert_contract(PCA(2, svd_solver="krylov").fit(blocks), table)
