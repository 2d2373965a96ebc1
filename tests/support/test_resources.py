"""Inputs, threads and imports are left as they were found."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import ROUTES
from threadpoolctl import threadpool_info, threadpool_limits

from eigenlens import PCA, Scaler, covariance
from eigenlens.data.arrays import as_source
from eigenlens.data.dense import Source
from eigenlens.support import threads

X = np.random.default_rng(0).standard_normal((30_000, 80)) * np.linspace(3, 1, 80)
VARIANCES = np.linalg.eigvalsh(np.cov(X.T))[:-4:-1]


@pytest.fixture(autouse=True)
def cores():
    """Take the cores from a real BLAS of two threads, in place of conftest's fixed number."""
    with threadpool_limits(2):
        yield


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("scale", [None, "mad"])
def test_input_is_never_changed(route, scale):
    data, weights = X[:300].copy(), np.arange(300.0)
    pca = PCA(3, scale=scale, svd_solver=route, whiten=True, copy=False)
    scores = pca.fit_transform(data, sample_weight=weights)
    before = scores.copy()
    pca.inverse_transform(scores), pca.score(data), pca.reconstruction_error(data)
    Scaler().fit_transform(data), covariance(data)
    assert_array_equal(data, X[:300])
    assert_array_equal(weights, np.arange(300))
    assert_array_equal(scores, before)


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        lambda X: X.astype(">f8"),
        lambda X: X.astype(np.longdouble),
        pd.DataFrame,
        lambda X: pd.concat([pd.Series(column) for column in X.T], axis=1),
        lambda X: pd.DataFrame(X).astype("Float64"),
        pl.from_numpy,
        lambda X: pl.concat([pl.from_numpy(part) for part in np.split(X, 3)], rechunk=False),
    ],
)
def test_layouts_and_containers_agree(convert):
    data = convert(X)
    pca = PCA(3).fit(data)
    assert_allclose(pca.explained_variance_, VARIANCES, rtol=1e-9)
    assert_allclose(pca.transform(data), (X - X.mean(axis=0)) @ pca.components_.T, atol=1e-10)


def test_large_frames_are_read_in_place():
    assert np.shares_memory(as_source(pd.DataFrame(X, copy=False)).values, X)
    frame = pl.from_numpy(X)
    assert np.shares_memory(as_source(frame).values[0], frame[:, 0].to_numpy())


def test_blas_limits_survive_fits_in_several_threads():
    before = blas_threads()
    with ThreadPoolExecutor(4) as pool:
        for pca in pool.map(lambda _: PCA(3).fit(X), range(8)):
            assert_allclose(pca.explained_variance_, VARIANCES, rtol=1e-9)
    with pytest.raises(ValueError, match="missing"):
        PCA(3).fit(X * np.nan)
    assert blas_threads() == before


def test_users_thread_limit_is_respected(monkeypatch):
    monkeypatch.setattr(threads.threading, "Thread", None)  # starting one would fail
    with threadpool_limits(1):
        assert_allclose(PCA(3).fit(X).explained_variance_, VARIANCES, rtol=1e-9)
        assert set(blas_threads()) == {1}


def in_joblib(job, count):
    return joblib.Parallel(count, prefer="threads")(joblib.delayed(job)() for _ in range(count))


def in_dask(job, count):
    return dask.compute(*(dask.delayed(job)() for _ in range(count)), num_workers=count)


@pytest.mark.parametrize("run", [in_joblib, in_dask])
def test_workers_that_fill_the_cores_start_no_threads_and_get_the_same_bits(run, monkeypatch):
    ran_in, scan = set(), Source.scan
    together = threading.Barrier(2, timeout=60)

    def spy(source, work, *arguments, **options):
        def watched(blocks):
            ran_in.add(threading.current_thread())
            return work(blocks)

        return scan(source, watched, *arguments, **options)

    def job():
        with threads.serial_blas():  # both fits are under way from start to end
            together.wait()
            axes = PCA(3).fit(X).components_
            together.wait()
        return threading.current_thread(), axes

    monkeypatch.setattr(Source, "scan", spy)
    with threadpool_limits(2):
        alone = PCA(3).fit(X).components_
        ran_in.clear()
        workers, results = zip(*run(job, 2), strict=True)
    assert ran_in == set(workers)
    assert_array_equal(results, [alone, alone])


def limits_around_a_fit():
    return blas_threads(), PCA(3).fit(X).explained_variance_, blas_threads()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_child_forked_during_a_fit_has_the_users_limits():
    with threadpool_limits(2):
        before = blas_threads()
        with threads.serial_blas(), multiprocessing.get_context("fork").Pool(1) as pool:
            at_first, variances, at_last = pool.apply_async(limits_around_a_fit).get(60)
        assert at_first == at_last == blas_threads() == before
    assert_allclose(variances, VARIANCES, rtol=1e-9)


@pytest.mark.parametrize("shape", [(18_000, 120), (120, 18_000)])
@pytest.mark.parametrize("scale", [None, "mad"])
@pytest.mark.slow
def test_polars_frame_of_many_columns(shape, scale, shrink):
    shrink("copied frames")
    table = np.random.default_rng(0).normal(1e4, np.linspace(3, 1, shape[1]), shape)
    table[:, 5], table[7, 9] = 3, np.nan
    frame = pl.concat(map(pl.from_numpy, np.split(table, 3)), rechunk=False).fill_nan(None)
    ours, plain = (PCA(2, scale=scale, missing="drop").fit(each) for each in (frame, table))
    assert_allclose(ours.explained_variance_, plain.explained_variance_, rtol=1e-8)
    assert_allclose(ours.transform(frame), ours.transform(table), atol=1e-9)


def test_failure_in_a_thread_reaches_the_caller():
    def work(parts):
        if any(part.stop == 100 for part in parts):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        threads.share_out(work, 100, 10, most_workers=64)


def test_numpy_is_the_only_library_imported():
    script = (
        "import sys, numpy, eigenlens\n"
        "pca = eigenlens.PCA(1).fit(numpy.eye(3))\n"
        "pca.inverse_transform(pca.transform(numpy.eye(3))), repr(pca), pca.get_params()\n"
        "print(*{name.split('.')[0] for name in sys.modules})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "numpy" in loaded
    assert not loaded & {"sklearn", "scipy", "pandas", "polars", "narwhals", "click", "rich"}
